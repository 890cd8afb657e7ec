//! A value on its way to the subcommand, and a queue for those that have to wait.

use std::fmt;

use super::{keep::Row, rounding::Look};

/// The most entries and bytes that wait. A file may begin with thousands of rows for one key.
const MAX_WAITING: (usize, usize) = (4096, 4 << 20);

#[derive(Clone, Copy)]
pub(super) enum Place {
    Argument(u64),
    Line(u64),
    /// The chosen cell of the row on this line.
    Cell(u64),
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Place::Argument(number) => write!(f, "argument {number}"),
            Place::Line(number) | Place::Cell(number) => write!(f, "line {number}"),
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Entry<'a> {
    pub(super) place: Place,
    /// The value, or why there is none.
    pub(super) value: Result<&'a str, &'a str>,
    pub(super) look: Look,
    /// The row's cell in the time column, for `backfill`. It is empty for other subcommands.
    pub(super) time: &'a [u8],
    pub(super) row: Row<'a>,
}

/// Copies of entries, in their order.
#[derive(Default)]
pub(super) struct Queue {
    entries: Vec<Owned>,
    bytes: usize,
}

struct Owned {
    place: Place,
    value: Result<String, String>,
    look: Look,
    time: Vec<u8>,
    row: OwnedRow,
}

enum OwnedRow {
    Csv(Vec<u8>, usize),
    Text(Vec<String>),
}

impl Queue {
    pub(super) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub(super) fn is_full(&self) -> bool {
        self.entries.len() >= MAX_WAITING.0 || self.bytes >= MAX_WAITING.1
    }

    pub(super) fn push(&mut self, Entry { place, value, look, time, row }: Entry<'_>) {
        let (bytes, row) = match row {
            Row::Csv(source, lacking) => (source.len(), OwnedRow::Csv(source.to_vec(), lacking)),
            Row::Text(cells) => (
                cells.iter().map(|cell| cell.len() + size_of::<String>()).sum(),
                OwnedRow::Text(cells.iter().map(|&cell| cell.to_owned()).collect()),
            ),
        };
        let value = value.map(str::to_owned).map_err(str::to_owned);
        self.entries.push(Owned { place, value, look, time: time.to_vec(), row });
        self.bytes += bytes;
    }

    pub(super) fn try_for_each<E>(
        self,
        mut handle: impl FnMut(Entry<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        self.entries.iter().try_for_each(|Owned { place, value, look, time, row }| {
            let cells: Vec<_>;
            let row = match row {
                OwnedRow::Csv(source, lacking) => Row::Csv(source, *lacking),
                OwnedRow::Text(texts) => {
                    cells = texts.iter().map(String::as_str).collect();
                    Row::Text(&cells)
                }
            };
            let value = value.as_deref().map_err(String::as_str);
            handle(Entry { place: *place, value, look: *look, time, row })
        })
    }
}
