//! `tickflake conceal` and `tickflake reveal`

use std::{env, io::Write};

use tickflake::{Encoding, Id, public_id::Codec};

use crate::{
    args::FormatArg,
    failure::Failure,
    input::{self, ExactArg, Input, Values},
};

/// The keys come from a variable and not a flag, since other users can see a command's arguments.
const KEYS: &str = "TICKFLAKE_KEYS";

const HELP: &str = "\
Examples:
  export TICKFLAKE_KEYS=000102030405060708090a0b0c0d0e0f
  tickflake conceal ord 809402089079287825
  tickflake reveal ord ord_1j2Jbk67NIJzGQazQjlsHX

TICKFLAKE_KEYS holds the secret keys: 32 hex digits each, with commas between. conceal uses the
first, and reveal tries each in turn. Make your own with `openssl rand -hex 16`.
A bad value is reported and the other values are still read; the exit status is then 1.";

/// Encrypt IDs for use in URLs, so that they reveal neither their time nor their node
#[derive(clap::Args)]
#[command(after_help = HELP)]
pub(crate) struct ConcealArgs {
    /// The prefix of the public IDs, such as ord for orders: 1 to 32 characters of a-z, 0-9 and _,
    /// with no _ at either end
    prefix: String,
    /// The IDs [default: read standard input]
    #[arg(value_name = "ID", allow_negative_numbers = true)]
    ids: Vec<String>,
    /// The column of a table to read [default: id, or the only one with a name like order_id]
    #[arg(long, value_name = "NAME", conflicts_with = "ids")]
    column: Option<String>,
    #[command(flatten)]
    format: FormatArg,
    #[command(flatten)]
    exact: ExactArg,
}

/// Decrypt the public IDs that conceal printed
#[derive(clap::Args)]
#[command(after_help = HELP)]
pub(crate) struct RevealArgs {
    /// The prefix that they were concealed with
    prefix: String,
    /// The public IDs [default: the lines of standard input]
    #[arg(value_name = "TEXT")]
    texts: Vec<String>,
    /// Read this column of a table, rather than whole lines
    #[arg(long, value_name = "NAME", conflicts_with = "texts")]
    column: Option<String>,
    #[command(flatten)]
    format: FormatArg,
}

pub(crate) fn conceal(args: ConcealArgs) -> Result<(), Failure> {
    let codec = codec(&args.prefix)?;
    let (format, column) = (args.format.format, args.column.as_deref());
    let is_exact = args.exact.exact || format != Encoding::Decimal;
    let input = Input { args: &args.ids, values: Values::Pasted, column, is_exact };
    input.for_each(&mut input::output(), |text, out| {
        let id = Id::parse(text, format).map_err(|error| input::refusal(text, error))?;
        Ok(writeln!(out, "{}", codec.conceal(id))?)
    })
}

pub(crate) fn reveal(args: RevealArgs) -> Result<(), Failure> {
    let codec = codec(&args.prefix)?;
    // With `Values::Pasted`, an invalid first line would be skipped as a header and not reported.
    let (values, column) = (Values::Verbatim, args.column.as_deref());
    let input = Input { args: &args.texts, values, column, is_exact: true };
    input.for_each(&mut input::output(), |text, out| {
        let id = codec.reveal(text.trim().trim_matches(['"', '\'']))?;
        Ok(writeln!(out, "{}", id.encode(args.format.format))?)
    })
}

fn codec(prefix: &str) -> Result<Codec, Failure> {
    let keys = env::var_os(KEYS).ok_or_else(|| {
        Failure::Usage(format!("{KEYS} is not set: put a key in it, from `openssl rand -hex 16`"))
    })?;
    let keys = keys.to_string_lossy().parse();
    let keys = keys.map_err(|error| Failure::Usage(format!("{KEYS}: {error}")))?;
    Ok(Codec::new(prefix, &keys)?)
}
