//! Finding a table's header when no column name is known, for `next --keep`.

use super::{
    cell,
    dialect::Dialect,
    furniture,
    lines::{Line, Lines, MAX_RECORD},
    sink::Output,
    titles,
};
use crate::{console::Quoted, failure::Failure};

/// A line with content, split into cells.
struct SplitLine {
    number: u64,
    cells: Vec<String>,
}

impl SplitLine {
    /// Whether it has content after its first cell. A title has none, even if it is padded with
    /// separators.
    fn has_several_columns(&self) -> bool {
        self.cells.iter().skip(1).any(|cell| !cell.is_empty())
    }
}

/// Returns the name of one column of the first header, and leaves the input unread.
pub(super) fn peek_column_name(lines: &mut Lines, out: &mut Output) -> Result<String, Failure> {
    let (mut line, mut peeked_bytes, mut split_lines) = (Line::default(), Vec::new(), Vec::new());
    while line.number <= titles::MAX_LINES as u64
        && peeked_bytes.len() <= MAX_RECORD
        && lines.read(&mut line, out)?
    {
        peeked_bytes.extend_from_slice(&line.bytes);
        let cells = split_cells(&String::from_utf8_lossy(line.content()));
        split_lines.extend(cells.map(|cells| SplitLine { number: line.number, cells }));
    }
    lines.unread(1, &peeked_bytes);

    let SplitLine { number, cells } = select_header(&split_lines).ok_or_else(|| {
        Failure::Other("--keep needs a table on standard input, but the input is empty".to_owned())
    })?;
    let first_cell = cells.iter().find(|cell| !cell.is_empty()).map_or("", String::as_str);
    if !cell::starts_with_letter(first_cell) {
        return Err(Failure::Other(format!(
            "line {number}: {} is not a column name; add a header row",
            Quoted(first_cell)
        )));
    }
    let is_unique = |name: &&String| cells.iter().filter(|other| other == name).count() == 1;
    let unique_name = cells.iter().filter(|name| cell::starts_with_letter(name)).find(is_unique);
    Ok(unique_name.map_or(first_cell, String::as_str).to_owned())
}

/// Returns the cells of `text`, or `None` if it is empty or is a console's prompt or border.
fn split_cells(text: &str) -> Option<Vec<String>> {
    let line = cell::trim(text);
    if cell::alone(line).is_empty()
        || furniture::is_rule(line)
        || furniture::is_footer(line)
        || furniture::is_continuation(line)
        || furniture::prompt(line).is_some()
    {
        return None;
    }
    let mut splits = Dialect::candidates(text).filter_map(|dialect| dialect.cells(text));
    splits.find(|cells| cells.len() > 1).or_else(|| Dialect::List.cells(text))
}

/// The header is the first line, unless that is a title above a table of several columns.
///
/// A row that is mistaken for a title would get no ID. So a later line is the header only if it
/// has nothing but names, has more columns than every line above it, and as many as the next.
fn select_header(split_lines: &[SplitLine]) -> Option<&SplitLine> {
    let is_header_under_title = |index: usize| {
        let (above, candidate) = (&split_lines[..index], &split_lines[index]);
        let column_count = candidate.cells.len();
        let is_title =
            |line: &SplitLine| !line.has_several_columns() || line.cells.len() < column_count;
        candidate.has_several_columns()
            && candidate.cells.iter().all(|name| name.is_empty() || cell::is_name(name))
            && above.iter().all(is_title)
            && split_lines.get(index + 1).is_some_and(|next| next.cells.len() == column_count)
            && !matches!(above, [first, second, ..]
                if first.has_several_columns() && first.cells.len() == second.cells.len())
    };
    split_lines.get((1..split_lines.len()).find(|&index| is_header_under_title(index)).unwrap_or(0))
}
