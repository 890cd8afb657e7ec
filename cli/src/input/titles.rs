//! Lines ahead of the first value, held until it is clear whether a header follows them.

use super::{
    cell,
    dialect::Dialect,
    header,
    sink::{Sink, at_line},
};
use crate::{
    console::{self, Quoted},
    failure::Failure,
};

/// A title has at most this many lines.
pub(super) const MAX_LINES: usize = 32;

#[derive(Default)]
pub(super) struct Titles {
    /// Each line's number, its text, and why it is not a value.
    held: Vec<(u64, String, String)>,
    /// A line was skipped although no header followed it.
    has_guessed: bool,
}

impl Titles {
    /// Holds a line, and returns whether it could still be a title.
    pub(super) fn hold(&mut self, number: u64, line: &str, why: String) -> bool {
        self.held.push((number, line.to_owned(), why));
        self.held.len() <= MAX_LINES && !cell::has_long_number(line)
    }

    pub(super) fn len(&self) -> usize {
        self.held.len()
    }

    pub(super) fn has_guessed(&self) -> bool {
        self.has_guessed
    }

    /// Drops the held lines as titles, because a header has followed them.
    pub(super) fn skip(&mut self) {
        for (number, line, _) in self.held.drain(..) {
            console::note(format_args!("line {number}: skipped {} as a title", Quoted(&line)));
        }
    }

    /// Fails if the held lines are a table that lacks the column to read. That gives one error, not
    /// one for each row.
    pub(super) fn check_for_table(&self, wanted: Option<&str>) -> Result<(), Failure> {
        let Some(((last, row, _), above)) = self.held.split_last() else { return Ok(()) };
        let split = |line: &str| Dialect::candidates(line).find_map(|dialect| dialect.cells(line));
        let width = split(row).map_or(1, |cells| cells.len());
        let is_header = |names: &Vec<String>| {
            let named = names.iter().filter(|name| cell::starts_with_letter(name)).count();
            names.len() == width && 2 * named >= width && (width > 1 || wanted.is_some())
        };
        let found = above.iter().rev().filter_map(|(number, line, _)| {
            let names = split(line).or_else(|| Dialect::List.cells(line)).filter(is_header)?;
            Some((names.iter().filter(|name| cell::is_name(name)).count(), *number, names))
        });
        match (found.max_by_key(|(named, ..)| *named), wanted) {
            (Some((_, number, names)), _) => {
                Err(at_line(number)(header::no_column(&names, wanted)))
            }
            (None, Some(wanted)) => Err(Failure::Other(format!(
                "line {last}: no header so far has a column called {}",
                Quoted(wanted)
            ))),
            (None, None) => Ok(()),
        }
    }

    /// Deals with the held lines when no header has followed them. A line that looks like a name is
    /// skipped as a header, and the others are reported as bad values.
    pub(super) fn settle(&mut self, sink: &mut Sink<'_>) -> Result<(), Failure> {
        for (number, line, why) in self.held.drain(..) {
            let text = cell::alone(&line);
            if cell::is_name(text) {
                console::note(format_args!("line {number}: skipped {} as a header", Quoted(text)));
                self.has_guessed = true;
            } else {
                sink.reject(format_args!("line {number}: {why}"))?;
            }
        }
        Ok(())
    }
}
