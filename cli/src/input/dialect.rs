//! How a table's rows split into cells.

use std::io::Read;

use csv::{ByteRecord, Reader, ReaderBuilder};

use super::cell;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    /// CSV, with any separator.
    Delimited(Delimited),
    /// A console's or Markdown's table: padded cells between bars, with no quoting.
    Framed { bar: char, has_edges: bool },
    /// One value a line.
    List,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Delimited {
    pub(super) separator: u8,
    /// A space follows each separator, as when a person types a table.
    is_spaced: bool,
}

impl Dialect {
    /// The dialects in which `line` may have several cells. The order matters: a cell of an earlier
    /// dialect may contain the separator of a later one.
    pub(super) fn candidates(line: &str) -> impl Iterator<Item = Dialect> {
        let edges = cell::trim(line);
        let is_edged = move |bar: char| edges.starts_with(bar) && edges.ends_with(bar);
        let framed = ['│', '|'].into_iter().filter_map(move |bar| {
            let has_edges = is_edged(bar);
            let is_padded = line.contains(if bar == '|' { " | " } else { "│" });
            (has_edges || is_padded).then_some(Dialect::Framed { bar, has_edges })
        });
        let separators: &[u8] = if is_edged('|') { b"" } else { b"|\t;," };
        let delimited = separators.iter().filter(|&&byte| line.contains(char::from(byte)));
        framed.chain(delimited.map(|&separator| {
            let is_spaced = line.split(char::from(separator)).skip(1).all(|s| s.starts_with(' '));
            Dialect::Delimited(Delimited { separator, is_spaced })
        }))
    }

    /// The cleaned cells of `text`, unless it is more than one row.
    pub(super) fn cells(self, text: &str) -> Option<Vec<String>> {
        let clean = |text: &str| cell::clean(text).to_owned();
        match self {
            Dialect::Delimited(delimited) => {
                let mut csv = Vec::new();
                delimited.append(text.as_bytes(), &mut csv);
                let mut rows = delimited.reader(&csv[..], true).into_records();
                let row = rows.next()?.ok()?;
                let is_whole = rows.next().is_none() && is_well_quoted(row.as_byte_record(), &csv);
                is_whole.then(|| row.iter().map(clean).collect())
            }
            _ if text.contains('\n') => None,
            Dialect::Framed { bar, has_edges } => {
                Some(framed(text, bar, has_edges).map(clean).collect())
            }
            Dialect::List => Some(vec![cell::alone(text).to_owned()]),
        }
    }
}

/// The trimmed cells of a row of a framed table.
pub(super) fn framed(line: &str, bar: char, has_edges: bool) -> impl Iterator<Item = &str> {
    let inner = cell::trim(line).strip_prefix(bar).and_then(|rest| rest.strip_suffix(bar));
    inner.filter(|_| has_edges).unwrap_or(line).split(bar).map(cell::trim)
}

impl Delimited {
    pub(super) const COMMAS: Delimited = Delimited { separator: b',', is_spaced: false };

    pub(super) fn reader<R: Read>(self, source: R, has_quoting: bool) -> Reader<R> {
        let mut builder = ReaderBuilder::new();
        builder.delimiter(self.separator).quoting(has_quoting).has_headers(false).flexible(true);
        builder.from_reader(source)
    }

    /// Whether a quote may be plain text. With tabs or bars as separators, spreadsheets quote cells
    /// but `mysql` and `psql` do not.
    pub(super) fn may_lack_quoting(self) -> bool {
        matches!(self.separator, b'\t' | b'|')
    }

    /// Appends a line to `csv`, without the space after each separator. The CSV reader sees a quote
    /// only if it is the first byte of its cell.
    pub(super) fn append(self, line: &[u8], csv: &mut Vec<u8>) {
        if !self.is_spaced {
            return csv.extend_from_slice(line);
        }
        for &byte in line {
            if byte != b' ' || csv.last() != Some(&self.separator) {
                csv.push(byte);
            }
        }
    }
}

/// Whether each cell of `row` that has a line break is properly quoted in `csv`, its source.
///
/// The CSV reader never fails, so a stray quote would make it swallow the rows that follow.
pub(super) fn is_well_quoted(row: &ByteRecord, csv: &[u8]) -> bool {
    if !row.as_slice().contains(&b'\n') {
        return true;
    }
    let csv = String::from_utf8_lossy(csv);
    let mut rest = &*csv;
    row.iter().filter(|cell| cell.contains(&b'\n')).all(|cell| {
        let quoted = format!("\"{}\"", String::from_utf8_lossy(cell).replace('"', "\"\""));
        rest.split_once(&quoted).map(|(_, after)| rest = after).is_some()
    })
}
