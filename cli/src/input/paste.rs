//! Lists and console sessions, line by line. A header that begins CSV hands over to `delimited`.

use super::{
    cell, delimited,
    dialect::{self, Delimited, Dialect},
    entry::Place,
    furniture,
    header::{self, Header},
    keep::Row,
    lines::{self, Line, Lines, MAX_RECORD},
    sink::{Sink, Values, at_line},
    titles::Titles,
    vertical,
};
use crate::{console::Quoted, failure::Failure};

/// Outside a table, how many lines are searched for the end of a quote that a line leaves open.
const MAX_QUOTED_LINES: usize = 64;

pub(super) fn read(lines: &mut Lines, sink: &mut Sink<'_>) -> Result<(), Failure> {
    let mut paste = Paste {
        lines,
        sink,
        titles: Titles::default(),
        prompt: None,
        in_statement: false,
        section: Section::default(),
        has_data: false,
    };
    let mut line = Line::default();
    while paste.lines.read(&mut line, paste.sink)? {
        if !line.is_rest {
            paste.line(&line)?;
        }
    }
    paste.end_section()?;
    if paste.titles.has_guessed() && !paste.has_data && !sink.has_failed() {
        sink.reject("the input has no value, only text that was taken for a header")?;
    }
    Ok(())
}

struct Paste<'a, 'b> {
    lines: &'a mut Lines,
    sink: &'a mut Sink<'b>,
    titles: Titles,
    /// The first word of the latest prompt.
    prompt: Option<String>,
    /// The last line was part of a statement, and lacked the `;` that ends it.
    in_statement: bool,
    section: Section,
    /// The input has had a value, or a table of several columns.
    has_data: bool,
}

/// The list or the table that is being read. A console session has one for each statement.
#[derive(Default)]
struct Section {
    header: Option<Header>,
    has_values: bool,
    /// A horizontal rule or an empty line has followed the values, so another table may begin.
    is_after_gap: bool,
    /// A cell of the last row continues on the next line.
    is_wrapped: bool,
}

impl Paste<'_, '_> {
    fn line(&mut self, line: &Line) -> Result<(), Failure> {
        let (number, bytes) = (line.number, line.content());
        let frame = self.section.header.as_ref().and_then(|header| match header.dialect {
            Dialect::Framed { bar, has_edges } => Some((bar, has_edges, header.names.len())),
            _ => None,
        });
        let is_number = !bytes.is_empty() && bytes.iter().all(u8::is_ascii_digit);
        if frame.is_none() && (is_number || line.is_too_long()) {
            return self.value(number, bytes);
        }
        if line.is_too_long() {
            let why = format_args!("the row is too long: the limit is {MAX_RECORD} bytes");
            return self.sink.reject(format_args!("line {number}: {why}"));
        }

        let text = String::from_utf8_lossy(bytes);
        let cells: Option<Vec<_>> =
            frame.map(|(bar, has_edges, _)| dialect::framed(&text, bar, has_edges).collect());
        // In a table with one column and no border, only the indent tells a row from a footer such
        // as `(3 rows)`.
        let fits = cells.as_ref().zip(frame).is_some_and(|(cells, (.., width))| {
            cells.len() == width && (width > 1 || text.starts_with([' ', '|', '│']))
        });
        if self.skip_furniture(&text, fits)? {
            return Ok(());
        }
        if furniture::record_number(cell::trim(&text)).is_some() {
            self.titles.skip();
            (self.section, self.has_data) = (Section::default(), true);
            return vertical::read(line, self.lines, self.sink);
        }
        if let Some(cells) = cells {
            return self.framed_row(line, &text, &cells);
        }
        let joined = self.join_quoted(line)?;
        let source = joined.as_deref().map_or(bytes, lines::without_ending);
        let found = Header::find(&String::from_utf8_lossy(source), self.sink.wanted);
        match found.map_err(at_line(number))? {
            Some(header) => self.begin(number, header, source),
            None => self.value(number, source),
        }
    }

    /// Skips the line if it is empty or is a console's prompt, border or footer, and returns
    /// whether it did.
    ///
    /// A line that `fits` the open table is a row of it, whatever its first cell says.
    fn skip_furniture(&mut self, text: &str, fits: bool) -> Result<bool, Failure> {
        let line = cell::trim(text);
        let was_in_statement = std::mem::take(&mut self.in_statement);
        let is_known =
            |prompt: &&str| self.prompt.as_deref() == Some(prompt) && text.starts_with(prompt);
        let prompt = furniture::prompt(line).filter(|prompt| !fits || is_known(prompt));
        let is_at_start = self.section.header.is_none() && !self.section.has_values;
        if prompt.is_some()
            || (furniture::is_continuation(line) && (was_in_statement || is_at_start))
        {
            self.prompt = prompt.map(str::to_owned).or(self.prompt.take());
            self.in_statement = !line.ends_with(';');
            self.end_section()?;
        } else if !fits && furniture::is_footer(line) {
            self.end_section()?;
        } else if cell::alone(line).is_empty() || furniture::is_rule(line) {
            self.section.is_after_gap = self.section.has_values;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// Joins `line` with the lines after it, if a quoted cell spans them. That happens when a
    /// spreadsheet wraps a column's name, or when a table with no header has text of several lines,
    /// which must not be read as values.
    fn join_quoted(&mut self, line: &Line) -> Result<Option<Vec<u8>>, Failure> {
        let is_odd = |line: &Line| line.bytes.iter().filter(|&&byte| byte == b'"').count() % 2 == 1;
        if !is_odd(line) || self.lines.is_typed() {
            return Ok(None);
        }
        let (mut joined, mut next) = (line.bytes.clone(), Line::default());
        for _ in 1..MAX_QUOTED_LINES {
            let has_line = self.lines.read(&mut next, self.sink)?;
            joined.extend_from_slice(&next.bytes);
            if !has_line || joined.len() > MAX_RECORD {
                break;
            }
            if is_odd(&next) {
                let text = String::from_utf8_lossy(lines::without_ending(&joined));
                let is_one_row = |dialect: Dialect| dialect.cells(&text).is_some();
                if Dialect::candidates(&text).any(is_one_row)
                    || is_one_row(Dialect::Delimited(Delimited::COMMAS))
                {
                    return Ok(Some(joined));
                }
                break;
            }
        }
        self.lines.unread(line.number + 1, &joined[line.bytes.len()..]);
        Ok(None)
    }

    fn begin(&mut self, number: u64, mut header: Header, source: &[u8]) -> Result<(), Failure> {
        // A list's values are trimmed and unquoted, which would change a text key. So even a single
        // column of text keys is read as a table. A list may also skip its first value as a title.
        let needs_table = self.sink.values == Values::Verbatim || self.sink.needs_table();
        if header.dialect == Dialect::List && needs_table {
            let first = String::from_utf8_lossy(source).chars().next();
            header.dialect = match first {
                Some(bar @ ('|' | '│')) => Dialect::Framed { bar, has_edges: true },
                Some(' ') => Dialect::Framed { bar: '│', has_edges: false },
                _ => Dialect::Delimited(Delimited::COMMAS),
            };
        }
        self.titles.skip();
        self.sink.header(number, &header, source)?;
        self.section = Section::default();
        self.has_data |= header.dialect != Dialect::List;
        if let Dialect::Delimited(delimited) = header.dialect {
            let table = delimited::Table::new(&header, delimited, self.prompt.as_deref());
            return table.read(self.lines, self.sink);
        }
        self.section.header = Some(header);
        Ok(())
    }

    fn framed_row(&mut self, line: &Line, text: &str, cells: &[&str]) -> Result<(), Failure> {
        let Section { header: Some(header), has_values, is_after_gap, is_wrapped } =
            &mut self.section
        else {
            return Ok(());
        };
        let may_begin = std::mem::take(is_after_gap);
        let next = match Header::find(text, self.sink.wanted) {
            Err(failure) if may_begin => return Err(at_line(line.number)(failure)),
            found => found.ok().flatten(),
        };
        let begins =
            |next: &Header| (may_begin && next.is_all_names()) || header.is_repeated_by(next);
        if let Some(next) = next.filter(begins) {
            return self.begin(line.number, next, line.content());
        }

        let was_wrapped = std::mem::replace(is_wrapped, furniture::is_wrapped(text));
        *has_values = true;
        match cells.get(header.column).filter(|_| cells.len() == header.names.len()) {
            None => self.sink.reject(format_args!(
                "line {}: {}",
                line.number,
                header.misfit(cells.len())
            )),
            Some(&"") if was_wrapped && !self.sink.keeps_rows() => Ok(()),
            Some(chosen) => {
                let get_cell = |index: usize| cells.get(index).map(|cell| cell.as_bytes());
                self.sink.submit_row(line.number, chosen.as_bytes(), get_cell, Row::Text(cells))
            }
        }
    }

    /// A line of a list, or one that may be a title.
    fn value(&mut self, number: u64, bytes: &[u8]) -> Result<(), Failure> {
        let line = cell::text(bytes);
        let wanted = self.sink.wanted.filter(|_| self.section.header.is_none());
        if self.section.has_values && wanted.is_none() {
            return self.sink.value(Place::Line(number), line.map(cell::alone));
        }
        let why = match (&line, wanted) {
            (Ok(line), None) => match self.offer(number, cell::alone(line))? {
                Some(why) => why,
                None => return Ok(()),
            },
            (Ok(line), Some(wanted)) if line.contains(" = ") && !self.sink.needs_table() => {
                return self.labelled(number, line, wanted);
            }
            (Ok(_), Some(wanted)) => {
                format!("no header above has a column called {}", Quoted(wanted))
            }
            (Err(why), _) => why.clone(),
        };

        if self.section.has_values {
            return self.sink.reject(format_args!("line {number}: {why}"));
        }
        let may_be_title = self.titles.hold(number, &String::from_utf8_lossy(bytes), why);
        if !may_be_title || (self.lines.is_typed() && wanted.is_none()) {
            self.titles.check_for_table(wanted)?;
            self.titles.settle(self.sink)?;
        }
        Ok(())
    }

    /// A line of sqlite3's line mode, which has a `name = value` for each column and no header.
    fn labelled(&mut self, number: u64, line: &str, wanted: &str) -> Result<(), Failure> {
        let (name, value) = cell::labelled(line).unwrap_or_default();
        if header::is_called(name, wanted) {
            self.titles = Titles::default();
            (self.section.has_values, self.has_data) = (true, true);
            self.sink.cell(number, value.as_bytes(), Row::Text(&[value]))
        } else if self.section.has_values
            || self.titles.hold(number, name, "it is another column".to_owned())
        {
            Ok(())
        } else {
            self.titles.check_for_table(Some(wanted))
        }
    }

    /// Tries a line as the section's first value.
    fn offer(&mut self, number: u64, value: &str) -> Result<Option<String>, Failure> {
        let refusal = self.sink.offer(number, value)?;
        if refusal.is_none() {
            (self.section.has_values, self.has_data) = (true, true);
            self.titles.settle(self.sink)?;
        }
        Ok(refusal)
    }

    fn end_section(&mut self) -> Result<(), Failure> {
        let ended = std::mem::take(&mut self.section);
        // A single line is a console's reply, such as `SET`.
        if self.titles.len() > 1 {
            self.titles.check_for_table(self.sink.wanted.filter(|_| ended.header.is_none()))?;
        }
        self.titles.settle(self.sink)
    }
}
