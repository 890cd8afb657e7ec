//! The `tickflake` command. Each subcommand is a module with an `Args` and a `run`.

use std::{io::Write, process::ExitCode};

use clap::{CommandFactory, Parser, Subcommand};

// Shared by the subcommands.
mod args;
mod console;
mod decoded;
mod failure;
mod input;
mod issuer;
mod job;
mod redis;
mod store;
mod when;

mod backfill;
mod decode;
mod layout;
mod lock;
mod next;
mod pool;
mod public;
mod range;
mod route;
#[cfg(unix)]
mod run;
#[cfg(feature = "serve")]
mod serve;
mod sql;

use failure::Failure;

/// Generate, decode and route Snowflake IDs.
#[derive(Parser)]
#[command(name = "tickflake", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXAMPLES: &str = "\
Examples:
  tickflake next --local -n 5
  tickflake decode --layout discord 175928847299117063
  tickflake range 2024-09-01 2024-10-01

Exit status: 0 on success, 2 for bad usage, 1 for any other failure.";

#[derive(Subcommand)]
enum Command {
    Next(next::Args),
    #[cfg(feature = "serve")]
    Serve(serve::Args),
    #[cfg(unix)]
    Run(run::Args),
    Backfill(backfill::Args),
    Decode(decode::Args),
    Range(range::Args),
    Route(route::Args),
    Conceal(public::ConcealArgs),
    Reveal(public::RevealArgs),
    Sql(sql::Args),
    Layout(layout::Args),
    Pool(pool::Args),
    Lock(lock::Args),
    /// Print a completion script for a shell
    #[command(after_help = "Examples:
  source <(tickflake completions bash)
  tickflake completions fish > ~/.config/fish/completions/tickflake.fish")]
    Completions {
        /// The shell that will read the script
        shell: clap_complete::Shell,
    },
}

fn main() -> ExitCode {
    #[cfg(unix)]
    if let Some(exit_code) = job::watchdog::run_if_requested() {
        return exit_code;
    }
    console::init();
    let outcome = match parse().command {
        Command::Next(args) => next::run(args),
        #[cfg(feature = "serve")]
        Command::Serve(args) => serve::run(args),
        #[cfg(unix)]
        Command::Run(args) => run::run(args),
        Command::Backfill(args) => backfill::run(args),
        Command::Decode(args) => decode::run(args),
        Command::Range(args) => range::run(args),
        Command::Route(args) => route::run(args),
        Command::Conceal(args) => public::conceal(args),
        Command::Reveal(args) => public::reveal(args),
        Command::Sql(args) => sql::run(args),
        Command::Layout(args) => layout::run(args),
        Command::Pool(args) => pool::run(args),
        Command::Lock(args) => lock::run(args),
        Command::Completions { shell } => completions(shell),
    };
    outcome.map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}

/// Like `Cli::parse`, but an error never quotes a URL, which may hold a password.
fn parse() -> Cli {
    Cli::try_parse().unwrap_or_else(|error| {
        if error.context().any(|(_, value)| value.to_string().contains("://")) {
            Cli::command()
                .error(
                    error.kind(),
                    "a URL is out of place: put it after --store, or for lock after --redis",
                )
                .exit();
        }
        error.exit()
    })
}

fn completions(shell: clap_complete::Shell) -> Result<(), Failure> {
    // Into memory first, because `generate` panics if a write fails.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "tickflake", &mut script);
    Ok(std::io::stdout().write_all(&script)?)
}
