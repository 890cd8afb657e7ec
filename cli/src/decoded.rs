//! A decoded ID, as `decode` and `serve` print it.

use std::{
    fmt::{self, Display},
    io::{self, Write},
};

use jiff::{Timestamp, tz::TimeZone};
use tickflake::{Id, Layout, Parts};

use crate::{failure::Failure, when};

pub(crate) struct Decoded {
    pub(crate) id: Id,
    pub(crate) parts: Parts,
    pub(crate) time: Timestamp,
}

impl Decoded {
    pub(crate) fn new(id: Id, parts: Parts) -> Result<Decoded, Failure> {
        let time = when::from_unix_ms(parts.unix_ms()).ok_or_else(|| {
            Failure::Other(format!("ID {id} has a time past the year 9999; check --layout"))
        })?;
        Ok(Decoded { id, parts, time })
    }

    /// It is empty if the ID is from a link, and its site's layout has no such field.
    fn field(&self, name: &str) -> impl Display {
        struct Field(Option<u64>);
        impl Display for Field {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.map_or(Ok(()), |value| value.fmt(f))
            }
        }
        Field(self.parts.field(name))
    }
}

/// Writes decoded IDs as plain text, CSV or JSON. Nothing needs escaping, because a field's name is
/// made of `a-z`, `0-9` and `_`.
pub(crate) struct Printer {
    zone: TimeZone,
    node_fields: Vec<String>,
    /// The label and the field of each column after `node`.
    columns: Vec<(String, String)>,
}

impl Printer {
    pub(crate) fn new(layout: &Layout, zone: TimeZone) -> Printer {
        let names = || layout.fields().skip(1).map(|(name, _)| name);
        let node_fields = names().filter(|&name| name != "sequence" && name != "gene");
        let node_fields: Vec<_> = node_fields.map(str::to_owned).collect();
        let column = |name: &str| match name {
            "node" if node_fields.len() == 1 => None,
            "id" | "unix_ms" | "node" => Some((format!("fields.{name}"), name.to_owned())),
            _ => Some((name.to_owned(), name.to_owned())),
        };
        let columns = names().filter_map(column).collect();
        Printer { zone, node_fields, columns }
    }

    pub(crate) fn plain(&self, row: &Decoded, out: &mut impl Write) -> io::Result<()> {
        let time = when::show(row.time, &self.zone);
        write!(out, "{}\t{time}\tnode={}", row.id, row.parts.node())?;
        for (label, name) in &self.columns {
            write!(out, "\t{label}={}", row.field(name))?;
        }
        writeln!(out)
    }

    /// The names of the columns that follow the ID in CSV.
    pub(crate) fn labels(&self) -> Vec<String> {
        let fields = self.columns.iter().map(|(label, _)| label.as_str());
        ["unix_ms", "time", "node"].into_iter().chain(fields).map(str::to_owned).collect()
    }

    /// A cell for each of the [`labels`](Printer::labels).
    pub(crate) fn cells(&self, row: &Decoded) -> Vec<String> {
        let time = when::show(row.time, &self.zone).to_string();
        let fields = self.columns.iter().map(|(_, name)| row.field(name).to_string());
        [row.parts.unix_ms().to_string(), time, row.parts.node().to_string()]
            .into_iter()
            .chain(fields)
            .collect()
    }

    pub(crate) fn csv(&self, row: &Decoded, out: &mut impl Write) -> io::Result<()> {
        let time = when::show(row.time, &self.zone);
        write!(out, "{},{},{time},{}", row.id, row.parts.unix_ms(), row.parts.node())?;
        for (_, name) in &self.columns {
            write!(out, ",{}", row.field(name))?;
        }
        writeln!(out)
    }

    pub(crate) fn json(&self, row: &Decoded, out: &mut impl Write) -> io::Result<()> {
        let Decoded { id, parts, time } = row;
        let time = when::show(*time, &self.zone);
        write!(out, r#"{{"id":"{id}","unix_ms":{},"time":"{time}","#, parts.unix_ms())?;
        write!(out, r#""node":{},"sequence":{},"#, parts.node(), parts.sequence())?;
        if let Some(gene) = parts.gene() {
            write!(out, r#""gene":{gene},"#)?;
        }
        write!(out, r#""fields":{{"#)?;
        for (index, name) in self.node_fields.iter().enumerate() {
            let comma = if index == 0 { "" } else { "," };
            write!(out, r#"{comma}"{name}":{}"#, row.field(name))?;
        }
        writeln!(out, "}}}}")
    }
}
