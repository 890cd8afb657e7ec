//! The cells that a row's new ID depends on, for `backfill` and `next --keep`.

use super::{
    cell,
    header::{self, Header},
};
use crate::{console::Quoted, failure::Failure};

/// One row's values. Each is empty if its column was not requested.
pub(crate) struct RowValues<'a> {
    pub(crate) key: &'a str,
    pub(crate) time: &'a str,
}

type IssueId<'a> = &'a mut dyn FnMut(RowValues<'_>) -> Result<String, Failure>;

pub(super) struct IdColumn<'a> {
    /// Whether the header's chosen column has keys. If not, it only identifies the header.
    pub(super) has_key: bool,
    time_name: Option<&'a str>,
    /// The time column's index in the latest header.
    time_index: Option<usize>,
    issue_id: IssueId<'a>,
}

impl<'a> IdColumn<'a> {
    pub(super) fn new(has_key: bool, time_name: Option<&'a str>, issue_id: IssueId<'a>) -> Self {
        IdColumn { has_key, time_name, time_index: None, issue_id }
    }

    /// Finds the time column in `header`, if one was requested.
    pub(super) fn locate_columns(&mut self, header: &Header) -> Result<(), Failure> {
        if self.time_name.is_some() {
            let index = header::choose(&header.names, self.time_name)?;
            self.time_index =
                Some(index.ok_or_else(|| header::no_column(&header.names, self.time_name))?);
        }
        Ok(())
    }

    /// Says which columns of `header` are read.
    pub(super) fn describe_columns(&self, header: &Header) -> String {
        let key_name = Quoted(header.name());
        match self.time_index.map(|index| Quoted(&header.names[index])) {
            Some(time_name) if self.has_key => {
                format!("reading times from {time_name} and keys from {key_name}")
            }
            Some(time_name) => format!("reading times from {time_name}"),
            None => "using this line as the header".to_owned(),
        }
    }

    pub(super) fn get_time_index(&self) -> Option<usize> {
        self.time_index
    }

    /// Returns the text of the ID for a row with this `key` and `time_cell`.
    pub(super) fn issue_id(&mut self, key: &str, time_cell: &[u8]) -> Result<String, Failure> {
        let time = cell::clean(cell::text(time_cell).map_err(Failure::Other)?);
        if let Some(name) = self.time_name.filter(|_| time.is_empty()) {
            return Err(Failure::Other(format!("the {} cell is empty", Quoted(name))));
        }
        // pandas writes a column of Unix times as floats if it has a missing value.
        let time = cell::whole_number(time, &['.', ','], false).unwrap_or(time);
        (self.issue_id)(RowValues { key, time })
    }
}
