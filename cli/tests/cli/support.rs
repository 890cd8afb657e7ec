//! Starting the binary, away from the real home directory.

use std::{
    io::Write,
    path::Path,
    process::{Command, Output, Stdio},
    thread,
};

use tempfile::TempDir;

/// A home directory that is deleted on drop.
pub(crate) struct Sandbox(TempDir);

impl Sandbox {
    pub(crate) fn new() -> Sandbox {
        Sandbox(tempfile::tempdir().unwrap())
    }

    pub(crate) fn path(&self) -> &Path {
        self.0.path()
    }

    /// The binary, with this as its home and working directory, and its output piped.
    pub(crate) fn command(&self, args: &[&str]) -> Command {
        self.program(env!("CARGO_BIN_EXE_tickflake"), args)
    }

    /// Another program, with the same home, working directory and environment.
    pub(crate) fn program(&self, program: &str, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(args).current_dir(self.path());
        command.env("HOME", self.path()).env("LOCALAPPDATA", self.path());
        command.env_remove("TICKFLAKE_TOKEN").env_remove("TICKFLAKE_STORE_URL");
        command.env_remove("TICKFLAKE_EXTRA_TOKEN").env_remove("TICKFLAKE_METRICS_TOKEN");
        command
            .env_remove("TICKFLAKE_POOL")
            .env_remove("TICKFLAKE_LAYOUT")
            .env_remove("TICKFLAKE_TTL");
        command.env_remove("XDG_STATE_HOME").env_remove("TICKFLAKE_REDIS_URL");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub(crate) fn run(&self, args: &[&str]) -> Ran {
        self.command(args).output().unwrap().into()
    }
}

/// Runs the binary in a sandbox of its own.
pub(crate) fn run(args: &[&str]) -> Ran {
    Sandbox::new().run(args)
}

/// Like [`run`], with `input` on standard input.
pub(crate) fn pipe(args: &[&str], input: impl AsRef<[u8]>) -> Ran {
    let (sandbox, input) = (Sandbox::new(), input.as_ref());
    let mut child = sandbox.command(args).stdin(Stdio::piped()).spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    thread::scope(|scope| {
        // The write fails if the child refuses its arguments, which the caller will see.
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output().unwrap().into()
    })
}

/// What a finished run left behind.
#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) status: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Ran {
    /// Asserts success, and returns standard output.
    #[track_caller]
    pub(crate) fn ok(self) -> String {
        assert_eq!(self.status, Some(0), "{self:#?}");
        self.stdout
    }

    /// Asserts the exit status and that standard error mentions `cause`, and returns the output.
    #[track_caller]
    pub(crate) fn fails(self, status: i32, cause: &str) -> String {
        assert_eq!(self.status, Some(status), "{self:#?}");
        assert!(self.stderr.contains(cause), "no {cause:?} in {self:#?}");
        self.stdout
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Ran {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ran {
            status: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}
