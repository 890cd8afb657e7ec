//! Everything that goes to standard error: messages, the library's log, and progress.

use std::{
    fmt,
    io::{self, IsTerminal, Write},
    sync::{Mutex, OnceLock, PoisonError, mpsc},
    thread,
    time::{Duration, Instant},
};

use indicatif::{ProgressBar, ProgressStyle};
use tickflake::__private::without_password;

/// A run shorter than this is over before a bar could be read.
const LONG_RUN: Duration = Duration::from_millis(500);

/// The progress bar, once there is one. It is hidden while a message is written.
static BAR: OnceLock<ProgressBar> = OnceLock::new();

/// Where messages go during [`without_blocking`].
static QUEUE: Mutex<Option<mpsc::Sender<String>>> = Mutex::new(None);

/// Prints the library's log: warnings, such as why it is waiting, and notes that it has recovered.
pub(crate) fn init() {
    if log::set_logger(&Logger).is_ok() {
        log::set_max_level(log::LevelFilter::Info);
    }
}

pub(crate) fn error(message: impl fmt::Display) {
    say("error", message);
}

pub(crate) fn warning(message: impl fmt::Display) {
    say("warning", message);
}

pub(crate) fn note(message: impl fmt::Display) {
    say("note", message);
}

/// Runs `work` with messages written by another thread, so that a full stderr cannot hold it up.
pub(crate) fn without_blocking<T>(work: impl FnOnce() -> T) -> T {
    let set_queue = |queue| *QUEUE.lock().unwrap_or_else(PoisonError::into_inner) = queue;
    let (queue, lines) = mpsc::channel();
    thread::scope(|scope| {
        if thread::Builder::new().spawn_scoped(scope, || lines.into_iter().for_each(write)).is_ok()
        {
            set_queue(Some(queue));
        }
        let result = work();
        set_queue(None);
        result
    })
}

fn say(level: &str, message: impl fmt::Display) {
    let line = format!("{level}: {message}\n");
    let queue = QUEUE.lock().unwrap_or_else(PoisonError::into_inner).clone();
    match queue {
        Some(queue) => drop(queue.send(line)),
        None => write(line),
    }
}

fn write(line: String) {
    // There is nowhere to report a failure to, and `eprintln!` would panic.
    let write = || drop(io::stderr().write_all(line.as_bytes()));
    match BAR.get() {
        Some(bar) => bar.suspend(write),
        None => write(),
    }
}

struct Logger;

impl log::Log for Logger {
    fn enabled(&self, metadata: &log::Metadata<'_>) -> bool {
        metadata.level() <= log::Level::Info && metadata.target().starts_with("tickflake")
    }

    fn log(&self, record: &log::Record<'_>) {
        if self.enabled(record.metadata()) {
            say(if record.level() == log::Level::Info { "note" } else { "warning" }, record.args());
        }
    }

    fn flush(&self) {}
}

/// Shows how far a long run has come, if standard error is a terminal and standard output is not.
pub(crate) struct Progress {
    /// When the run began, or `None` if nothing is to be shown.
    began: Option<Instant>,
    total: Option<u64>,
}

impl Progress {
    pub(crate) fn new(total: Option<u64>) -> Progress {
        let is_watched = io::stderr().is_terminal() && !io::stdout().is_terminal();
        Progress { began: is_watched.then(Instant::now), total }
    }

    pub(crate) fn set(&self, lines: u64) {
        if self.began.is_some_and(|began| began.elapsed() >= LONG_RUN) {
            BAR.get_or_init(|| self.bar(lines)).set_position(lines);
        }
    }

    fn bar(&self, lines: u64) -> ProgressBar {
        let (bar, template) = match self.total {
            Some(total) => {
                (ProgressBar::new(total), "{wide_bar} {human_pos}/{human_len}, {eta} left")
            }
            None => (ProgressBar::no_length(), "{spinner} {human_pos} lines"),
        };
        let style = ProgressStyle::with_template(template).expect("the templates are valid");
        let bar = bar.with_style(style).with_position(lines);
        // Otherwise the estimate would count the lines so far as having taken no time.
        bar.reset_eta();
        bar
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some(bar) = BAR.get() {
            bar.finish_and_clear();
        }
    }
}

/// Shows a user's text in a message: quoted, escaped, and cut short if it is long.
pub(crate) struct Quoted<'a>(pub(crate) &'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = without_password(self.0);
        let shown: String = text.chars().take(48).collect();
        write!(f, "{shown:?}{}", if shown.len() < text.len() { "..." } else { "" })
    }
}
