//! The rows of a table in CSV, under a header that has been read.

use std::io::{self, Read};

use csv::ByteRecord;

use super::{
    cell,
    dialect::{self, Delimited},
    furniture,
    header::Header,
    keep::Row,
    lines::{self, Line, Lines, MAX_RECORD},
    sink::Sink,
};
use crate::failure::Failure;

pub(super) struct Table<'a> {
    header: &'a Header,
    delimited: Delimited,
    /// The prompt of the console that printed the table, if one was seen.
    prompt: Option<&'a str>,
    has_quoting: bool,
    has_rows: bool,
}

impl<'a> Table<'a> {
    pub(super) fn new(
        header: &'a Header,
        delimited: Delimited,
        prompt: Option<&'a str>,
    ) -> Table<'a> {
        let has_quoting = prompt.is_none() || !delimited.may_lack_quoting();
        Table { header, delimited, prompt, has_quoting, has_rows: false }
    }

    /// Reads to the end of the input, or to a line that cannot be a row, which is left unread.
    pub(super) fn read(mut self, lines: &mut Lines, sink: &mut Sink<'_>) -> Result<(), Failure> {
        let feed = Feed {
            lines,
            sink,
            delimited: self.delimited,
            line: Line::default(),
            row: Source::default(),
            failure: None,
        };
        let mut reader = self.delimited.reader(feed, self.has_quoting);
        let mut cells = ByteRecord::new();
        loop {
            reader.get_mut().row.clear();
            // The CSV reader accepts any bytes. Its only errors come from `Feed`, and are handled
            // below.
            let has_row = reader.read_byte_record(&mut cells).unwrap_or(false);
            let Feed { lines, sink, row, line, failure, .. } = reader.get_mut();
            if let Some(failure) = failure.take() {
                return Err(failure);
            }

            let is_too_long = row.is_too_long();
            let is_broken = is_too_long || !dialect::is_well_quoted(&cells, &row.csv);
            if is_broken && self.has_quoting && self.delimited.may_lack_quoting() {
                // An unclosed quote shows that the program that wrote this table does not quote
                // cells. Read the row again with quotes as plain text.
                lines.unread(row.number, &row.bytes);
                self.has_quoting = false;
                reader = self.delimited.reader(reader.into_inner(), false);
            } else if is_too_long {
                return Err(Failure::Other(format!(
                    "line {}: the row is too long, or a quote in it is not closed: the limit is \
                     {MAX_RECORD} bytes",
                    row.number
                )));
            } else if !has_row {
                return Ok(());
            } else if is_broken {
                let (first, last) = (row.number, line.number - u64::from(line.bytes.is_empty()));
                sink.reject(format_args!(
                    "line {first}: a quote is not closed at the end of its cell, so nothing up to \
                     line {last} was read"
                ))?;
            } else if self.ends_at(&cells, row.content(), sink.wanted) {
                lines.unread(row.number, &row.bytes);
                return Ok(());
            } else {
                self.row(&cells, row, sink)?;
            }
        }
    }

    fn row(
        &mut self,
        cells: &ByteRecord,
        row: &Source,
        sink: &mut Sink<'_>,
    ) -> Result<(), Failure> {
        let (header, columns) = (self.header, self.header.names.len());
        let filled = || cells.iter().filter(|cell| !cell.trim_ascii().is_empty()).count();
        let chosen = cells.get(header.column).unwrap_or_default();
        let is_chosen_empty = chosen.trim_ascii().is_empty();
        if is_chosen_empty && filled() == 0 {
            return Ok(());
        }
        self.has_rows = true;
        // If a row has more or fewer cells than the header, the chosen cell may be the wrong one.
        // Such a row is accepted only if the table has one named column and the row has one value.
        if cells.len() != columns && (!header.has_one_name() || is_chosen_empty || filled() > 1) {
            return sink.reject(format_args!(
                "line {}: {}",
                row.number,
                header.misfit(cells.len())
            ));
        }
        let extra = cells.len().saturating_sub(columns);
        let source =
            row.content().rsplitn(extra + 1, |&byte| byte == self.delimited.separator).last();
        let lacking = columns.saturating_sub(cells.len());
        let kept = Row::Csv(source.unwrap_or_default(), lacking);
        sink.submit_row(row.number, chosen, |index| cells.get(index), kept)
    }

    /// Whether a line is the header of the next file, or a prompt or footer after the last row.
    fn ends_at(&self, cells: &ByteRecord, source: &[u8], wanted: Option<&str>) -> bool {
        let fits = cells.len() == self.header.names.len();
        let is_number = |cell: &[u8]| cell.first().is_some_and(u8::is_ascii_digit);
        if fits && cells.get(self.header.column).is_some_and(is_number) {
            return false;
        }
        let text = String::from_utf8_lossy(source);
        let line = cell::trim(&text);
        if let Some(prompt) = furniture::prompt(line) {
            return !fits || self.prompt == Some(prompt);
        }
        if !fits && cells.len() == 1 && (furniture::is_footer(line) || line.starts_with("```")) {
            return true;
        }
        Header::find(&text, wanted).ok().flatten().is_some_and(|next| {
            self.header.is_repeated_by(&next) || (!self.has_rows && self.header.is_title_of(&next))
        })
    }
}

/// The lines of the row that is being read.
#[derive(Default)]
struct Source {
    /// The number of the row's first line.
    number: u64,
    /// The lines as they were written.
    bytes: Vec<u8>,
    /// The lines as the CSV reader gets them. It has read the first `fed` bytes.
    csv: Vec<u8>,
    fed: usize,
}

impl Source {
    fn clear(&mut self) {
        self.bytes.clear();
        self.csv.clear();
        self.fed = 0;
    }

    fn content(&self) -> &[u8] {
        lines::without_ending(&self.bytes)
    }

    fn is_too_long(&self) -> bool {
        self.content().len() > MAX_RECORD
    }
}

/// Gives the CSV reader one line at a time, so that it never holds more than the row it is on.
/// That bounds its memory, and tells which lines a row came from.
struct Feed<'a, 'b> {
    lines: &'a mut Lines,
    sink: &'a mut Sink<'b>,
    delimited: Delimited,
    line: Line,
    row: Source,
    failure: Option<Failure>,
}

impl Read for Feed<'_, '_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Feed { line, row, .. } = self;
        while row.fed == row.csv.len() {
            match self.lines.read(line, self.sink) {
                Ok(true) if row.bytes.is_empty() && line.content().is_empty() => continue,
                Ok(true) => {}
                Ok(false) => return Ok(0),
                Err(failure) => {
                    self.failure = Some(failure);
                    return Err(io::ErrorKind::Other.into());
                }
            }
            if row.bytes.is_empty() {
                row.number = line.number;
            }
            row.bytes.extend_from_slice(&line.bytes);
            if row.is_too_long() {
                return Err(io::ErrorKind::FileTooLarge.into());
            }
            self.delimited.append(line.content(), &mut row.csv);
            row.csv.push(b'\n');
        }
        let len = (&row.csv[row.fed..]).read(buffer)?;
        row.fed += len;
        Ok(len)
    }
}
