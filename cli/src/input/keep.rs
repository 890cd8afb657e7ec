//! Printing a table again, with columns added.

use std::io::{self, Write};

use super::{dialect::Dialect, header::Header};
use crate::failure::Failure;

/// The cells that came with a value.
#[derive(Clone, Copy)]
pub(super) enum Row<'a> {
    /// A row of CSV as it was written, and how many empty cells it lacks at its end.
    Csv(&'a [u8], usize),
    /// Cells that were not CSV.
    Text(&'a [&'a str]),
}

/// The columns to add.
#[derive(Clone, Copy)]
pub(super) enum AddedColumns<'a> {
    /// Suffixes to the name of the column that is read: `time` gives `order_id_time`.
    Suffixes(&'a dyn Fn() -> Vec<String>),
    /// `new_id`, or `new_id_2` and so on if the table has that column already.
    NewId,
}

impl AddedColumns<'_> {
    fn build_names(self, header: &Header) -> Vec<String> {
        match self {
            AddedColumns::Suffixes(suffixes) => {
                suffixes().iter().map(|suffix| format!("{}_{suffix}", header.name())).collect()
            }
            AddedColumns::NewId => {
                let numbered = (2..).map(|number| format!("new_id_{number}"));
                let mut names = ["new_id".to_owned()].into_iter().chain(numbered);
                Vec::from_iter(names.find(|name| !header.names.contains(name)))
            }
        }
    }
}

pub(super) struct Keeper<'a> {
    added: AddedColumns<'a>,
    /// How many columns were added to the header, once it is printed.
    added_count: usize,
    /// The header as it was written, if it is CSV. It is printed with the first row.
    source: Vec<u8>,
    /// The columns that were printed, and the separator between them.
    printed: Option<(Vec<String>, u8)>,
}

impl<'a> Keeper<'a> {
    pub(super) fn new(added: AddedColumns<'a>) -> Keeper<'a> {
        Keeper { added, added_count: 0, source: Vec::new(), printed: None }
    }

    /// Records a header. Once a row has been printed, a later header must have the same columns.
    pub(super) fn header(&mut self, header: &Header, source: &[u8]) -> Result<(), Failure> {
        source.clone_into(&mut self.source);
        match &self.printed {
            Some(printed) if *printed != shape(header) => Err(Failure::Other(
                "cannot join tables whose columns differ; process each table separately".to_owned(),
            )),
            _ => Ok(()),
        }
    }

    /// Prints the header, unless it has been printed, and returns the separator.
    pub(super) fn begin(
        &mut self,
        header: Option<&Header>,
        out: &mut impl Write,
    ) -> io::Result<u8> {
        if let Some((_, separator)) = self.printed {
            return Ok(separator);
        }
        let unnamed = Header { dialect: Dialect::List, names: vec!["id".to_owned()], column: 0 };
        let header = header.unwrap_or(&unnamed);
        let names: Vec<_> = header.names.iter().map(String::as_str).collect();
        let row = match header.dialect {
            Dialect::Delimited(_) => Row::Csv(&self.source, 0),
            _ => Row::Text(&names),
        };
        let added = self.added.build_names(header);
        self.added_count = added.len();
        let &mut (_, separator) = self.printed.insert(shape(header));
        write(row, &added, separator, out)?;
        Ok(separator)
    }

    /// Prints `row` and the `added` cells, which are left empty for a value that was refused.
    pub(super) fn row(
        &mut self,
        header: Option<&Header>,
        row: Row<'_>,
        added: Option<Vec<String>>,
        out: &mut impl Write,
    ) -> io::Result<()> {
        let separator = self.begin(header, out)?;
        let added = added.unwrap_or_else(|| vec![String::new(); self.added_count]);
        write(row, &added, separator, out)
    }
}

fn shape(header: &Header) -> (Vec<String>, u8) {
    match header.dialect {
        Dialect::Delimited(delimited) => (header.names.clone(), delimited.separator),
        _ => (header.names.clone(), b','),
    }
}

/// CSV is copied byte for byte, so that a spreadsheet reads each cell as it did before.
fn write(row: Row<'_>, added: &[String], separator: u8, out: &mut impl Write) -> io::Result<()> {
    let mut builder = csv::WriterBuilder::new();
    let mut cells = builder.delimiter(separator).buffer_capacity(256).from_writer(Vec::new());
    match row {
        Row::Csv(source, lacking) => {
            out.write_all(source)?;
            // One extra empty cell makes the writer put a separator after `source`.
            (0..=lacking).try_for_each(|_| cells.write_field(""))?;
        }
        Row::Text(texts) => texts.iter().try_for_each(|text| cells.write_field(as_text(text)))?,
    }
    cells.write_record(added.iter().map(|text| as_text(text)))?;
    out.write_all(&cells.into_inner().map_err(|error| error.into_error())?)
}

/// Puts a `'` before text that a spreadsheet would otherwise run as a formula.
fn as_text(cell: &str) -> String {
    let is_number = cell.ends_with(|c: char| c.is_ascii_digit()) && cell.parse::<f64>().is_ok();
    let is_formula = cell.trim_start().starts_with(['=', '+', '-', '@']) && !is_number;
    format!("{}{cell}", if is_formula { "'" } else { "" })
}
