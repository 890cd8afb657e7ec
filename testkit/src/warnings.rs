//! A logger that remembers.

use std::{
    sync::{Mutex, Once},
    thread,
    time::Duration,
};

/// The logger does not return from a message that has these words.
pub const STALLS_THE_LOGGER: &str = "stalls the logger";

struct Recorder(Mutex<Vec<String>>);

impl log::Log for Recorder {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        let line = record.args().to_string();
        self.0.lock().unwrap().push(line.clone());
        if line.contains(STALLS_THE_LOGGER) {
            thread::sleep(Duration::from_secs(600));
        }
    }

    fn flush(&self) {}
}

/// How many warnings of any test have all of `words`. The first call starts the recording.
pub fn warnings(words: &[&str]) -> usize {
    static RECORDER: Recorder = Recorder(Mutex::new(Vec::new()));
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        log::set_logger(&RECORDER).unwrap();
        log::set_max_level(log::LevelFilter::Warn);
    });
    let lines = RECORDER.0.lock().unwrap();
    lines.iter().filter(|line| words.iter().all(|word| line.contains(word))).count()
}
