//! The SQL dialects, and how each quotes names and text.

pub(super) use tickflake::__private::{anonymous_block, literal};

use crate::{console::Quoted, failure::Failure};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Dialect {
    Postgres,
    Mysql,
}

impl Dialect {
    /// Quotes `NAME` or `SCHEMA.NAME`, with `suffix` added to the name.
    pub(super) fn qualified(self, name: &str, suffix: &str) -> Result<String, Failure> {
        let (schema, name) = split_name(name)?;
        let schema = schema.map(|schema| self.quoted(schema)).transpose()?;
        let name = self.quoted(&format!("{name}{suffix}"))?;
        Ok(schema.map_or(name.clone(), |schema| format!("{schema}.{name}")))
    }

    /// Quotes one identifier, so that the server takes it letter for letter.
    pub(super) fn quoted(self, name: &str) -> Result<String, Failure> {
        // PostgreSQL cuts a longer name short, which could give two partitions the same one.
        let (quote, len, limit, unit) = match self {
            Dialect::Postgres => ("\"", name.len(), 63, "bytes"),
            Dialect::Mysql => ("`", name.chars().count(), 64, "characters"),
        };
        let shown = Quoted(name);
        if !(1..=limit).contains(&len) {
            let why = format!("the name {shown} has {len} {unit}: use 1 to {limit}");
            return Err(Failure::Usage(why));
        }
        // A line break would end a comment, and psql and mysql take a backslash as the start of one
        // of their own commands.
        if let Some(c) = name.chars().find(|&c| c.is_control() || c == '\\') {
            return Err(Failure::Usage(format!("the name {shown} may not have {c:?} in it")));
        }
        Ok(format!("{quote}{}{quote}", name.replace(quote, &quote.repeat(2))))
    }
}

/// The two parts of `NAME` or `SCHEMA.NAME`.
pub(super) fn split_name(name: &str) -> Result<(Option<&str>, &str), Failure> {
    match name.split('.').collect::<Vec<_>>()[..] {
        [name] if !name.is_empty() => Ok((None, name)),
        [schema, name] if !name.is_empty() => Ok((Some(schema), name)),
        _ => Err(Failure::Usage(format!(
            "{} is not a name: write NAME or SCHEMA.NAME",
            Quoted(name)
        ))),
    }
}
