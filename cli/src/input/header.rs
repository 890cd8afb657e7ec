//! Recognising a header, and choosing its column.

use super::{cell, dialect::Dialect};
use crate::{console::Quoted, failure::Failure};

/// What the header of a table says about the rows under it.
#[derive(Clone)]
pub(super) struct Header {
    pub(super) dialect: Dialect,
    pub(super) names: Vec<String>,
    pub(super) column: usize,
}

impl Header {
    /// Reads `text` as a header, if it has the `wanted` column, or by default one named like `id`.
    ///
    /// It fails if several columns match.
    pub(super) fn find(text: &str, wanted: Option<&str>) -> Result<Option<Header>, Failure> {
        // Most lines are ruled out here, without the cost of splitting them.
        let word = wanted.map_or("id", |name| name.split('"').next().unwrap_or(name));
        if (wanted.is_none() && cell::has_long_number(text))
            || !folded(text).contains(&folded(word))
        {
            return Ok(None);
        }
        for dialect in Dialect::candidates(text) {
            let Some(names) = dialect.cells(text).filter(|names| names.len() > 1) else { continue };
            // `id | 189` is a label and its value.
            if matches!(dialect, Dialect::Framed { has_edges: false, .. })
                && matches!(&names[..], [_, value] if value.starts_with(char::is_numeric))
            {
                return Ok(None);
            }
            if let Some(column) = choose(&names, wanted)? {
                return Ok(Some(Header { dialect, names, column }));
            }
        }
        let names = Dialect::List.cells(text).unwrap_or_default();
        // An ID in base62 with its leading zero left off may end in "Id".
        let may_be_id = |name: &String| name.len() >= 10 && name.chars().all(char::is_alphanumeric);
        let column = choose(&names, wanted)?.filter(|_| wanted.is_some() || !may_be_id(&names[0]));
        Ok(column.map(|column| Header { dialect: Dialect::List, names, column }))
    }

    pub(super) fn name(&self) -> &str {
        &self.names[self.column]
    }

    /// Whether the chosen column is the only one with a name.
    pub(super) fn has_one_name(&self) -> bool {
        self.names.iter().filter(|name| !name.is_empty()).count() == 1
    }

    pub(super) fn is_all_names(&self) -> bool {
        self.names.iter().all(|name| cell::starts_with_letter(name))
    }

    /// Whether `next`, met among this table's rows, is beyond doubt the header of a joined file.
    pub(super) fn is_repeated_by(&self, next: &Header) -> bool {
        let cannot_be_a_row = next.names.len() != self.names.len()
            || next.column == self.column
            || next.names.iter().all(|name| self.names.contains(name));
        next.names == self.names
            || (next.name() == self.name() && next.is_all_names() && cannot_be_a_row)
    }

    /// Whether this line was really a title, such as `Orders by id,,`, and `next`, right under it,
    /// is the header.
    pub(super) fn is_title_of(&self, next: &Header) -> bool {
        let is_id = |header: &Header| is_plain_id(header.name());
        let is_better = next.names.len() != self.names.len() || (is_id(next) && !is_id(self));
        (self.has_one_name() && self.column == 0) || (next.is_all_names() && is_better)
    }

    pub(super) fn misfit(&self, cells: usize) -> String {
        let columns = self.names.len();
        format!("the row has {cells} columns, but the header has {columns}")
    }
}

/// The column called `wanted`; or else `id`, or the only one with a name like `order_id`.
///
/// Of a pair such as `id` and `id_str`, the default is the second, since the first may be rounded.
pub(super) fn choose(names: &[String], wanted: Option<&str>) -> Result<Option<usize>, Failure> {
    let has_twin = |name: &str| {
        names.iter().filter_map(|twin| twin.strip_suffix("_str")).any(|stem| stem == name)
    };
    let tests: &[&dyn Fn(&str) -> bool] = match wanted {
        Some(wanted) => &[
            &move |name| name == wanted,
            &move |name| name.to_lowercase() == wanted.to_lowercase(),
            &move |name| is_called(name, wanted),
        ],
        None => &[&|name| is_plain_id(name) && !has_twin(name), &|name| {
            cell::names_ids(name) && !has_twin(name)
        }],
    };
    for test in tests {
        let found: Vec<_> = (0..names.len()).filter(|&index| test(&names[index])).collect();
        match found[..] {
            [] => {}
            [index] => return Ok(Some(index)),
            [first, second, ..] => {
                let advice = match names[first] == names[second] {
                    true if wanted.is_some() => "rename one",
                    true => "rename one, or choose another with --column",
                    false if wanted.is_some() => "give the exact name of one",
                    false => "choose one with --column",
                };
                let found = listed(found.iter().map(|&index| &names[index]));
                let message =
                    format!("several columns could be the one to read: {found}; {advice}");
                return Err(Failure::Other(message));
            }
        }
    }
    Ok(None)
}

fn is_plain_id(name: &str) -> bool {
    name.strip_suffix("_str").unwrap_or(name).eq_ignore_ascii_case("id")
}

/// Whether two names are one but for their style, as `user_id`, `User Id` and `userId` are.
pub(super) fn is_called(name: &str, wanted: &str) -> bool {
    let name = folded(name);
    !name.is_empty() && name == folded(wanted)
}

fn folded(name: &str) -> String {
    name.to_lowercase().replace(|c: char| c.is_whitespace() || "_-.".contains(c), "")
}

/// The error for a table whose header has `names`, of which none is the one to read.
pub(super) fn no_column(names: &[String], wanted: Option<&str>) -> Failure {
    let names = listed(names.iter().filter(|name| !name.is_empty()));
    Failure::Other(match wanted {
        Some(wanted) => format!("no column is called {}; the header has {names}", Quoted(wanted)),
        None => format!("no column has a name like \"id\"; choose one of {names} with --column"),
    })
}

fn listed<'a>(mut names: impl Iterator<Item = &'a String>) -> String {
    const SHOWN: usize = 30;
    let shown: Vec<_> = names.by_ref().take(SHOWN).map(|name| Quoted(name).to_string()).collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
