//! `next --keys`: one ID for each key on standard input.

use std::{panic, sync::mpsc, thread};

use tickflake::{Encoding, Generator, Id};

use super::print::{self, Wanted};
use crate::{
    failure::Failure,
    input::{
        self, Input,
        key::{self, Hash},
    },
};

/// The keys and their IDs are held in memory, at up to 16 bytes for each key.
const MAX_KEYS: usize = 50_000_000;

/// While keys are read, IDs are issued in batches that take about this long.
const EARLY_BATCH_MS: u64 = 4;

pub(super) struct Keys<'a> {
    pub(super) hash: Option<Hash>,
    pub(super) column: Option<&'a str>,
    pub(super) is_exact: bool,
}

impl Keys<'_> {
    /// Reads every key before any ID is printed, since leaving a bad one out would pair all later IDs
    /// with the wrong keys. Meanwhile a second thread issues as many of the IDs as it can.
    pub(super) fn print(&self, generator: &Generator, format: Encoding) -> Result<(), Failure> {
        let per_ms = generator.layout().max_ids_per_second() / 1000;
        let batch_len = (per_ms * EARLY_BATCH_MS).clamp(1, 1 << 16) as usize;
        let (sender, batches) = mpsc::sync_channel::<Vec<u64>>(1);
        // After an error it stops. The printing then meets the same error, if that has lasted.
        let issue = |keys: Vec<u64>| {
            let mut ids = vec![Id::default(); keys.len()];
            generator.fill_for_keys(&keys, &mut ids).ok().map(|()| ids)
        };
        let (keys, issued) = thread::scope(|scope| {
            let issuer = scope.spawn(|| batches.into_iter().map_while(issue).flatten().collect());
            let mut sent = 0;
            let keys = self.read(move |keys| {
                if keys.len().is_multiple_of(batch_len)
                    && sender.try_send(keys[sent..][..batch_len].to_vec()).is_ok()
                {
                    sent += batch_len;
                }
            });
            (keys, issuer.join().unwrap_or_else(|cause| panic::resume_unwind(cause)))
        });
        print::ids(generator, &Wanted::ForKeys { keys: keys?, issued }, format)
    }

    /// After each key, `watch` is shown all of them so far.
    fn read(&self, mut watch: impl FnMut(&[u64])) -> Result<Vec<u64>, Failure> {
        let mut keys = Vec::new();
        let outcome = self.input().for_each(&mut input::output(), |text, _| {
            if keys.len() == MAX_KEYS {
                let why = format!("there are over {MAX_KEYS} keys; split the input, or add --keep");
                return Err(Failure::Usage(why));
            }
            keys.push(key::parse(text, self.hash)?);
            watch(&keys);
            Ok(())
        });
        match outcome {
            Err(Failure::Status(_)) => Err(Failure::Other(
                "no ID was printed, since some keys are bad; correct them, or add --keep"
                    .to_owned(),
            )),
            outcome => outcome.map(|()| keys),
        }
    }

    /// Prints the input's rows, each with its new ID. A bad key's row gets an empty cell.
    pub(super) fn keep(&self, generator: &Generator, format: Encoding) -> Result<(), Failure> {
        self.input().extend(&|| vec!["new_id".to_owned()], &mut input::output(), |text| {
            let id = print::unless_closed(generator.next_id_for(key::parse(text, self.hash)?));
            Ok(vec![id?.encode(format).to_string()])
        })
    }

    fn input(&self) -> Input<'_> {
        Input {
            args: &[],
            values: key::values(self.hash),
            column: self.column,
            is_exact: self.is_exact,
        }
    }
}
