//! Counting the IDs that were issued, and the rows that were stored.

use std::{
    collections::{BTreeMap, HashSet},
    fmt,
};

use crate::Result;

#[derive(Default)]
pub(crate) struct Tally {
    seen: HashSet<u64>,
    /// The IDs and the rows of each writer.
    writers: BTreeMap<String, (usize, usize)>,
    duplicates: usize,
    /// Rows whose ID is in no log. Any would mean that the logs can miss a duplicate.
    unlogged: usize,
}

impl Tally {
    /// Counts the IDs that follow `marker` in the lines of `log`.
    pub(crate) fn add_log(&mut self, writer: &str, log: &str, marker: &str) -> Result<()> {
        // A kill can cut the last line short.
        let whole = log.rsplit_once('\n').unwrap_or_default().0;
        let (issued, _) = self.writers.entry(writer.to_owned()).or_default();
        for (_, id) in whole.lines().filter_map(|line| line.split_once(marker)) {
            *issued += 1;
            self.duplicates += usize::from(!self.seen.insert(id.parse()?));
        }
        Ok(())
    }

    /// Counts lines of `writer|id`, once all the logs are in.
    pub(crate) fn add_rows(&mut self, rows: &str) -> Result<()> {
        for (writer, id) in rows.lines().filter_map(|row| row.split_once('|')) {
            self.writers.entry(writer.to_owned()).or_default().1 += 1;
            self.unlogged += usize::from(!self.seen.contains(&id.parse()?));
        }
        Ok(())
    }

    pub(crate) fn is_sound(&self) -> bool {
        self.duplicates + self.unlogged == 0
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:8}{:>12}{:>12}", "writer", "IDs issued", "rows")?;
        for (writer, (issued, rows)) in &self.writers {
            writeln!(f, "{writer:8}{issued:>12}{rows:>12}")?;
        }
        write!(
            f,
            "\nrows missing from the logs: {}\nduplicates: {}",
            self.unlogged, self.duplicates
        )
    }
}

#[test]
fn a_duplicate_is_counted_though_it_never_became_a_row() {
    let mut tally = Tally::default();
    tally.add_log("node", "11\n12\n1", "").unwrap();
    tally.add_rows("node|11").unwrap();
    assert!(tally.is_sound());
    tally.add_log("sql", "LOG: ready\nLOG: issued 12\n", "issued ").unwrap();
    assert_eq!((tally.duplicates, tally.is_sound()), (1, false));
}
