//! The records of psql's `\x` and mysql's `\G`, which have a line for each column.

use super::{
    cell,
    dialect::Dialect,
    furniture,
    header::{self, Header},
    keep::Row,
    lines::{Line, Lines, MAX_RECORD},
    sink::{Sink, at_line},
};
use crate::failure::Failure;

/// Reads the records from the one that `marker` begins, up to the end of the result.
pub(super) fn read(marker: &Line, lines: &mut Lines, sink: &mut Sink<'_>) -> Result<(), Failure> {
    if sink.keeps_rows() {
        let message = "cannot add a column to vertical output; print the table without \\x or \\G";
        return Err(at_line(marker.number)(Failure::Other(message.to_owned())));
    }
    // mysql prints a cell's line breaks as they are, so an empty line ends only psql's result.
    let ends_at_gap = !marker.bytes.contains(&b'*');
    let (mut line, mut chosen) = (Line::default(), None);
    let (mut record, mut size) = (Record::at(marker.number), 0);
    loop {
        let has_line = lines.read(&mut line, sink)?;
        let text = String::from_utf8_lossy(line.content());
        let trimmed = cell::trim(&text);
        let marked = furniture::record_number(trimmed);
        let is_over = !has_line
            || marked == Some(1)
            || (ends_at_gap && trimmed.is_empty())
            || trimmed.starts_with("+--")
            || trimmed.starts_with('└')
            || furniture::is_footer(trimmed)
            || furniture::prompt(&text).is_some();
        if is_over || marked.is_some() {
            record.offer(&mut chosen, sink)?;
            (record, size) = (Record::at(line.number), 0);
        } else if let Some((name, value)) = cell::labelled(without_edges(&text)) {
            record.names.push(name.to_owned());
            record.values.push((line.number, value.to_owned()));
            size += line.bytes.len();
        }
        if is_over {
            lines.unread(line.number, &line.bytes);
            return Ok(());
        }
        if size > MAX_RECORD {
            let message = format!("the record is too long: the limit is {MAX_RECORD} bytes");
            return Err(at_line(record.number)(Failure::Other(message)));
        }
    }
}

/// Removes the bars that psql draws at both ends of a line with `\pset border 2`.
fn without_edges(line: &str) -> &str {
    let inner = line.strip_prefix(['|', '│']).and_then(|line| line.strip_suffix(['|', '│']));
    inner.unwrap_or(line)
}

struct Record {
    number: u64,
    names: Vec<String>,
    values: Vec<(u64, String)>,
}

impl Record {
    fn at(number: u64) -> Record {
        Record { number, names: Vec::new(), values: Vec::new() }
    }

    /// The first record serves as the header, and sets `chosen`.
    fn offer(self, chosen: &mut Option<String>, sink: &mut Sink<'_>) -> Result<(), Failure> {
        let Record { number, names, values } = self;
        let wanted = chosen.as_deref().or(sink.wanted);
        let column = header::choose(&names, wanted)
            .and_then(|column| column.ok_or_else(|| header::no_column(&names, wanted)))
            .map_err(at_line(number))?;
        let (number, value) = &values[column];
        if chosen.replace(names[column].clone()).is_none() {
            sink.header(*number, &Header { dialect: Dialect::List, names, column }, b"")?;
        }
        sink.cell(*number, value.as_bytes(), Row::Text(&[value]))
    }
}
