//! The values that a subcommand works on: its arguments, or else standard input.
//!
//! `paste` reads lines until it meets a header, which decides what the input is. CSV goes to
//! `delimited` from there on, so the rules for consoles never see its rows.

use std::io::{self, BufWriter};

use crate::{console, failure::Failure};

// Each module imports only from the groups above its own.
mod furniture;
mod lines;
mod link;
mod rounding;

mod cell;

mod dialect;
mod ids;

mod header;

mod id_column;
mod keep;

mod entry;

mod sink;

mod delimited;
mod titles;
mod vertical;

mod first_header;
mod paste;

pub(crate) mod key;

pub(crate) use cell::whole_number;
use entry::Place;
use id_column::IdColumn;
pub(crate) use id_column::RowValues;
pub(crate) use ids::{IdReader, is_small, refusal, too_small};
use keep::{AddedColumns, Keeper};
pub(crate) use lines::{Line, Lines, MAX_RECORD};
use link::Link;
pub(crate) use sink::{Output, Values};
use sink::{Sink, Task};

/// Buffered standard output. Flush it, or a failed write goes unnoticed.
pub(crate) fn output() -> Output {
    BufWriter::with_capacity(1 << 16, io::stdout().lock())
}

/// Whether a run read all of its input, bad lines or not. Only then is a summary worth printing.
pub(crate) fn reached_the_end(outcome: &Result<(), Failure>) -> bool {
    matches!(outcome, Ok(()) | Err(Failure::Status(_)))
}

/// Reports a failure that is not the fault of one row, and returns the failure that ends the run.
pub(crate) fn abort_reading(failure: impl Into<Failure>) -> Failure {
    match failure.into() {
        Failure::Other(message) => {
            console::error(message);
            Failure::Status(1)
        }
        failure => failure,
    }
}

#[derive(clap::Args)]
pub(crate) struct ExactArg {
    /// Take each number as it is, even if it looks rounded, or like a date
    #[arg(long)]
    pub(crate) exact: bool,
}

/// Where the values are.
#[derive(Clone, Copy)]
pub(crate) struct Input<'a> {
    /// If there are none, standard input is read.
    pub(crate) args: &'a [String],
    pub(crate) values: Values,
    /// The column of a table to read, in place of the one with a name like `id`.
    pub(crate) column: Option<&'a str>,
    /// Whether to take every number as it is, without asking if it was rounded.
    pub(crate) is_exact: bool,
}

impl Input<'_> {
    /// Calls `handle` on each value.
    ///
    /// `handle` must not write anything before it fails. A value that it fails on is reported, the
    /// other values are still handled, and the result is `Failure::Status(1)`. Any other `Failure`
    /// means that the run ended early, as it does if `handle` gives `Usage`, `Output` or `Status`.
    pub(crate) fn for_each(
        self,
        out: &mut Output,
        mut handle: impl FnMut(&str, &mut Output) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        self.run(Sink::new(self.values, self.column, self.is_exact, Task::Print(&mut handle), out))
    }

    /// Prints the input as CSV, with the cells that `handle` gives under the `added` columns.
    /// Their names are asked for when the first row is printed.
    ///
    /// Failures are as for [`for_each`](Input::for_each).
    pub(crate) fn extend(
        self,
        added: &dyn Fn() -> Vec<String>,
        out: &mut Output,
        mut handle: impl FnMut(&str) -> Result<Vec<String>, Failure>,
    ) -> Result<(), Failure> {
        let task = Task::Extend(&mut handle, Keeper::new(AddedColumns::Suffixes(added)));
        self.run(Sink::new(self.values, self.column, self.is_exact, task, out))
    }

    /// Prints the table on standard input as CSV, with the IDs from `issue_id` in an added column.
    /// `column` is that of the keys, if there is one.
    ///
    /// Failures are as for [`for_each`](Input::for_each).
    pub(crate) fn add_id_column(
        self,
        time_column: Option<&str>,
        out: &mut Output,
        mut issue_id: impl FnMut(RowValues<'_>) -> Result<String, Failure>,
    ) -> Result<(), Failure> {
        let mut lines = Lines::stdin();
        // The reader recognizes a header by the name of one of its columns.
        let header_name = match self.column.or(time_column) {
            Some(name) => name.to_owned(),
            None => first_header::peek_column_name(&mut lines, out)?,
        };
        let id_column = IdColumn::new(self.column.is_some(), time_column, &mut issue_id);
        let task = Task::AddId(id_column, Keeper::new(AddedColumns::NewId));
        let mut sink = Sink::new(self.values, Some(&header_name), self.is_exact, task, out);
        let read = paste::read(&mut lines, &mut sink);
        sink.finish(read)
    }

    fn run(self, mut sink: Sink<'_>) -> Result<(), Failure> {
        let read = match (self.args, self.values, self.column) {
            ([], Values::Verbatim, None) => whole_lines(&mut Lines::stdin(), &mut sink),
            ([], ..) => paste::read(&mut Lines::stdin(), &mut sink),
            (args, ..) => arguments(args, &mut sink),
        };
        sink.finish(read)
    }
}

fn arguments(args: &[String], sink: &mut Sink<'_>) -> Result<(), Failure> {
    for (arg, number) in args.iter().zip(1u64..) {
        let value = if sink.values == Values::Pasted { cell::alone(arg) } else { arg };
        sink.value(Place::Argument(number), Ok(value))?;
    }
    Ok(())
}

fn whole_lines(lines: &mut Lines, sink: &mut Sink<'_>) -> Result<(), Failure> {
    let mut line = Line::default();
    while lines.read(&mut line, sink)? {
        if line.is_rest || line.content().is_empty() {
            continue;
        }
        sink.value(Place::Line(line.number), cell::text(line.content()))?;
    }
    Ok(())
}
