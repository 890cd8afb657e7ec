//! Standard input as numbered lines, in constant memory.

use std::{
    collections::VecDeque,
    io::{self, BufRead, IsTerminal, Read, Write},
    sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender},
    thread,
    time::Duration,
};

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::{
    console::{self, Progress},
    failure::Failure,
};

/// The longest row of a table or line of a log, in bytes of UTF-8.
pub(crate) const MAX_RECORD: usize = 1 << 20;

/// How long the input is silent before its writer is taken to be waiting for an answer.
const PAUSE: Duration = Duration::from_millis(500);

/// Whoever answers the lines.
pub(crate) trait Answers {
    /// What to flush before waiting for input, so that answers to slow input are not held back.
    fn out(&mut self) -> &mut dyn Write;

    /// The input has paused, so whatever was waiting for more of it should be answered.
    fn on_pause(&mut self) -> Result<(), Failure> {
        Ok(())
    }
}

#[derive(Default)]
pub(crate) struct Line {
    pub(crate) number: u64,
    /// With the line's ending, if it has one.
    pub(crate) bytes: Vec<u8>,
    /// A line over [`MAX_RECORD`] comes in pieces. This is set on all but the first.
    pub(crate) is_rest: bool,
}

impl Line {
    pub(crate) fn content(&self) -> &[u8] {
        without_ending(&self.bytes)
    }

    /// Whether this is a line that is too long, or a piece of one.
    pub(crate) fn is_too_long(&self) -> bool {
        self.is_rest || self.content().len() > MAX_RECORD
    }
}

pub(super) fn without_ending(bytes: &[u8]) -> &[u8] {
    let bytes = bytes.strip_suffix(b"\n").unwrap_or(bytes);
    bytes.strip_suffix(b"\r").unwrap_or(bytes)
}

/// Splits UTF-8, or UTF-16 with a byte-order mark, at LF, CRLF or CR.
pub(crate) struct Lines {
    /// From a thread, since a read of standard input cannot time out.
    chunks: Receiver<io::Result<Vec<u8>>>,
    /// What has arrived or was put back by `unread`, and has yet to be read.
    pending: VecDeque<u8>,
    number: u64,
    is_mid_line: bool,
    /// `None` when a person types the input.
    progress: Option<Progress>,
}

impl Lines {
    pub(crate) fn stdin() -> Lines {
        let is_typed = io::stdin().is_terminal();
        if is_typed {
            console::note("reading lines from the terminal; Ctrl-D ends it");
        }
        let (sender, chunks) = mpsc::sync_channel(1);
        thread::spawn(move || send_stdin(&sender));
        Lines {
            chunks,
            pending: VecDeque::new(),
            number: 0,
            is_mid_line: false,
            progress: (!is_typed).then(|| Progress::new(None)),
        }
    }

    pub(super) fn is_typed(&self) -> bool {
        self.progress.is_none()
    }

    /// Reads the next line into `line`, and returns whether there was one.
    pub(crate) fn read(&mut self, line: &mut Line, to: &mut impl Answers) -> Result<bool, Failure> {
        line.bytes.clear();
        line.is_rest = std::mem::take(&mut self.is_mid_line);
        loop {
            let chunk = self.chunk(to)?;
            let end = chunk.iter().position(|byte| matches!(byte, b'\n' | b'\r'));
            let len = end.map_or(chunk.len(), |end| end + 1);
            line.bytes.extend_from_slice(&chunk[..len]);
            self.pending.consume(len);
            self.is_mid_line = end.is_none() && line.bytes.len() > MAX_RECORD;
            if end.is_some() || len == 0 || self.is_mid_line {
                break;
            }
        }
        if line.bytes.ends_with(b"\r") && self.chunk(to)?.starts_with(b"\n") {
            line.bytes.push(b'\n');
            self.pending.consume(1);
        }

        self.number += u64::from(!line.is_rest);
        line.number = self.number;
        if let Some(progress) = self.progress.as_ref().filter(|_| line.number.is_multiple_of(256)) {
            progress.set(line.number);
        }
        Ok(!line.bytes.is_empty())
    }

    /// Puts back the lines that were read last, from line `number` on, to be read again.
    pub(super) fn unread(&mut self, number: u64, bytes: &[u8]) {
        for &byte in bytes.iter().rev() {
            self.pending.push_front(byte);
        }
        (self.number, self.is_mid_line) = (number - 1, false);
    }

    /// The next bytes. They are empty only at the end of the input.
    fn chunk(&mut self, to: &mut impl Answers) -> Result<&[u8], Failure> {
        if self.pending.is_empty() {
            to.out().flush()?;
            let mut next = self.chunks.recv_timeout(PAUSE);
            if let Err(RecvTimeoutError::Timeout) = next {
                to.on_pause()?;
                to.out().flush()?;
                next = self.chunks.recv().map_err(Into::into);
            }
            let unreadable = |error| Failure::Other(format!("cannot read the input: {error}"));
            self.pending = next.unwrap_or(Ok(Vec::new())).map_err(unreadable)?.into();
        }
        Ok(self.pending.as_slices().0)
    }
}

/// Sends standard input as UTF-8, until it ends or fails, or nobody wants more.
fn send_stdin(sender: &SyncSender<io::Result<Vec<u8>>>) {
    let mut decoder = DecodeReaderBytesBuilder::new();
    let mut text = decoder.utf8_passthru(true).strip_bom(true).build(io::stdin().lock());
    let mut buffer = vec![0; 1 << 16];
    loop {
        let chunk = match text.read(&mut buffer) {
            Ok(0) => return,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            read => read.map(|len| buffer[..len].to_vec()),
        };
        let has_failed = chunk.is_err();
        if sender.send(chunk).is_err() || has_failed {
            return;
        }
    }
}
