//! Where every reader sends its values and its errors.
//!
//! A value that may have been rounded waits here, with those after it, until later ones show whether
//! it was.

use std::{
    fmt,
    io::{self, BufWriter, StdoutLock, Write},
};

use super::{
    cell,
    entry::{Entry, Place, Queue},
    header::Header,
    id_column::IdColumn,
    keep::{Keeper, Row},
    lines::Answers,
    rounding::{Look, Rounding},
};
use crate::{
    console::{self, Quoted},
    failure::Failure,
};

const ONE_COLUMN: &str =
    "give one column with no digit grouping, or add a header that names the ID column \"id\"";

pub(crate) type Output = BufWriter<StdoutLock<'static>>;

/// What the values are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Values {
    /// IDs, numbers or dates. Quotes, padding, headers and a console's frame are left out.
    Pasted,
    /// Any text, so every byte of a line or a cell counts.
    Verbatim,
}

/// What the subcommand does with a value.
pub(super) enum Task<'a> {
    Print(&'a mut dyn FnMut(&str, &mut Output) -> Result<(), Failure>),
    /// For `--keep`: the function returns cells to add to the value's row.
    Extend(&'a mut dyn FnMut(&str) -> Result<Vec<String>, Failure>, Keeper<'a>),
    /// For `backfill` and `next --keep`: each row of a table gets a new ID.
    AddId(IdColumn<'a>, Keeper<'a>),
}

impl<'a> Task<'a> {
    fn get_keeper(&mut self) -> Option<&mut Keeper<'a>> {
        match self {
            Task::Print(_) => None,
            Task::Extend(_, keeper) | Task::AddId(_, keeper) => Some(keeper),
        }
    }
}

pub(super) struct Sink<'a> {
    pub(super) values: Values,
    /// The column that the user named.
    pub(super) wanted: Option<&'a str>,
    pub(super) out: &'a mut Output,
    task: Task<'a>,
    header: Option<Header>,
    has_failed: bool,
    /// Whether no number is suspected of having been rounded.
    is_exact: bool,
    rounding: Rounding,
    waiting: Queue,
}

impl<'a> Sink<'a> {
    pub(super) fn new(
        values: Values,
        wanted: Option<&'a str>,
        is_exact: bool,
        task: Task<'a>,
        out: &'a mut Output,
    ) -> Sink<'a> {
        let (rounding, waiting) = Default::default();
        let (header, has_failed) = (None, false);
        Sink { values, wanted, out, task, header, has_failed, is_exact, rounding, waiting }
    }

    pub(super) fn keeps_rows(&self) -> bool {
        !matches!(self.task, Task::Print(_))
    }

    /// Whether the input must be a table with a header, so that no line under it is skipped.
    pub(super) fn needs_table(&self) -> bool {
        matches!(self.task, Task::AddId(..))
    }

    pub(super) fn has_failed(&self) -> bool {
        self.has_failed
    }

    pub(super) fn header(
        &mut self,
        number: u64,
        header: &Header,
        source: &[u8],
    ) -> Result<(), Failure> {
        self.conclude()?;
        if let Some(keeper) = self.task.get_keeper() {
            keeper.header(header, source).map_err(at_line(number))?;
        }
        let description = match &mut self.task {
            Task::AddId(id_column, _) => {
                id_column.locate_columns(header).map_err(at_line(number))?;
                id_column.describe_columns(header)
            }
            _ => format!("reading the column {}", Quoted(header.name())),
        };
        console::note(format_args!("line {number}: {description}"));
        self.header = Some(header.clone());
        Ok(())
    }

    /// Runs the task on a line that may be a title, and returns why it was refused, if it was.
    pub(super) fn offer(&mut self, number: u64, text: &str) -> Result<Option<String>, Failure> {
        let (row, place) = ([text], Place::Line(number));
        let entry = self.entry(place, Ok(text), Row::Text(&row));
        if entry.look != Look::Short {
            return self.submit(entry).map(|()| None);
        }
        self.conclude()?;
        self.attempt(entry)
    }

    /// Runs the task on a value that is not part of a row, and reports the value if it is refused.
    pub(super) fn value(
        &mut self,
        place: Place,
        text: Result<&str, String>,
    ) -> Result<(), Failure> {
        let text = text.as_ref().copied().map_err(String::as_str);
        self.submit(self.entry(place, text, Row::Text(&[text.unwrap_or_default()])))
    }

    /// Runs the task on the chosen cell of a row, and reports the cell if it is refused.
    pub(super) fn cell(&mut self, number: u64, bytes: &[u8], row: Row<'_>) -> Result<(), Failure> {
        self.submit_row(number, bytes, |_| None, row)
    }

    /// Like [`cell`](Sink::cell), for a row whose other cells `get_cell` returns by their index.
    pub(super) fn submit_row<'b>(
        &mut self,
        number: u64,
        bytes: &[u8],
        get_cell: impl Fn(usize) -> Option<&'b [u8]>,
        row: Row<'_>,
    ) -> Result<(), Failure> {
        let (place, mut time) = (Place::Cell(number), &b""[..]);
        if let Task::AddId(id_column, _) = &self.task {
            time = id_column.get_time_index().and_then(get_cell).unwrap_or_default();
            if !id_column.has_key {
                return self.answer(Entry { place, value: Ok(""), look: Look::Short, time, row });
            }
        }
        let is_pasted = self.values == Values::Pasted;
        let text =
            match cell::text(bytes).map(|text| if is_pasted { cell::clean(text) } else { text }) {
                Ok("") => Err(format!(
                    "the {} cell is empty",
                    Quoted(self.header.as_ref().map_or("", Header::name))
                )),
                text => text,
            };
        let text = text.as_ref().copied().map_err(String::as_str);
        self.submit(Entry { time, ..self.entry(place, text, row) })
    }

    fn entry<'b>(&self, place: Place, text: Result<&'b str, &'b str>, row: Row<'b>) -> Entry<'b> {
        // Outside a table's cell, a comma more likely stands between two columns.
        let points: &[char] = if matches!(place, Place::Cell(_)) { &['.', ','] } else { &['.'] };
        let value = text.map(|text| match self.values {
            Values::Pasted => cell::whole_number(text, points, self.is_exact).unwrap_or(text),
            Values::Verbatim => text,
        });
        let look = value.ok().filter(|_| !self.is_exact).map_or(Look::Short, Look::of);
        Entry { place, value, look, time: b"", row }
    }

    fn submit(&mut self, entry: Entry<'_>) -> Result<(), Failure> {
        self.rounding.add(entry.look);
        if !self.rounding.is_in_doubt(entry.look) {
            self.release()?;
        } else if entry.look.is_rounded() || !self.waiting.is_empty() {
            self.waiting.push(entry);
            return if self.waiting.is_full() { self.conclude() } else { Ok(()) };
        }
        self.answer(entry)
    }

    /// Answers or refuses the values that wait, on the evidence that there is.
    fn conclude(&mut self) -> Result<(), Failure> {
        self.rounding.conclude();
        self.release()
    }

    fn release(&mut self) -> Result<(), Failure> {
        match self.waiting.is_empty() {
            true => Ok(()),
            false => std::mem::take(&mut self.waiting).try_for_each(|entry| self.answer(entry)),
        }
    }

    fn answer(&mut self, entry: Entry<'_>) -> Result<(), Failure> {
        let Some(why) = self.attempt(entry)? else { return Ok(()) };
        if let (Some(keeper), Place::Cell(_)) = (self.task.get_keeper(), entry.place) {
            keeper.row(self.header.as_ref(), entry.row, None, self.out)?;
        }
        self.reject(format_args!("{}: {why}", entry.place))
    }

    /// Runs the task, and returns why the value was refused, if it was.
    fn attempt(&mut self, entry: Entry<'_>) -> Result<Option<String>, Failure> {
        let value = match entry.value {
            Ok(value) if self.rounding.refuses(entry.look) => {
                return Ok(Some(format!(
                    "{value} is one of several IDs that a spreadsheet or JavaScript seems to have \
                     rounded; export the column as text, or add --exact if they are right"
                )));
            }
            Ok(value) => value,
            Err(why) => return Ok(Some(why.to_owned())),
        };
        let outcome = match &mut self.task {
            Task::Print(handle) => handle(value, self.out),
            Task::Extend(handle, keeper) => handle(value).and_then(|added| {
                Ok(keeper.row(self.header.as_ref(), entry.row, Some(added), self.out)?)
            }),
            Task::AddId(id_column, keeper) => {
                id_column.issue_id(value, entry.time).and_then(|id| {
                    Ok(keeper.row(self.header.as_ref(), entry.row, Some(vec![id]), self.out)?)
                })
            }
        };
        let is_listed = matches!((entry.place, self.values), (Place::Line(_), Values::Pasted));
        match outcome {
            Ok(()) => Ok(None),
            Err(end @ (Failure::Output(_) | Failure::Usage(_) | Failure::Status(_))) => Err(end),
            Err(why) if is_listed && cell::has_separators(value) => {
                Ok(Some(format!("{why}; {ONE_COLUMN}")))
            }
            Err(why) => Ok(Some(why.to_string())),
        }
    }

    pub(super) fn reject(&mut self, message: impl fmt::Display) -> Result<(), Failure> {
        // Flushed first, so that on a terminal the message stands where the answer would have.
        self.out.flush()?;
        self.has_failed = true;
        console::error(message);
        Ok(())
    }

    /// The outcome of the whole run, given that of the reading.
    pub(super) fn finish(mut self, read: Result<(), Failure>) -> Result<(), Failure> {
        let read = match read {
            Ok(()) | Err(Failure::Other(_)) => self.conclude().and(read),
            Err(_) => read,
        };
        let outcome = read.and_then(|()| {
            if self.needs_table() && self.header.is_none() {
                let name = Quoted(self.wanted.unwrap_or_default());
                return Err(Failure::Other(format!(
                    "the input has no header with a column called {name}"
                )));
            }
            if let Some(keeper) = self.task.get_keeper() {
                keeper.begin(self.header.as_ref(), self.out)?;
            }
            Ok(self.out.flush()?)
        });
        match outcome {
            Ok(()) if self.has_failed => Err(Failure::Status(1)),
            // A closed pipe would give status 0, but an earlier bad line must still give 1.
            Err(Failure::Output(error))
                if self.has_failed && error.kind() == io::ErrorKind::BrokenPipe =>
            {
                Err(Failure::Status(1))
            }
            outcome => outcome,
        }
    }
}

impl Answers for Sink<'_> {
    fn out(&mut self) -> &mut dyn Write {
        self.out
    }

    fn on_pause(&mut self) -> Result<(), Failure> {
        self.conclude()
    }
}

impl Answers for Output {
    fn out(&mut self) -> &mut dyn Write {
        self
    }
}

/// Puts a line's number in front of a failure that ends the run.
pub(super) fn at_line(number: u64) -> impl Fn(Failure) -> Failure {
    move |failure| Failure::Other(format!("line {number}: {failure}"))
}
