//! Many IDs in one call, with one compare-and-swap for each tick, node and gene.

use std::ops::Range;

use super::{
    Generator,
    issue::IdRange,
    retry::{Retry, WaitMode},
};
use crate::{
    error::{Error, err},
    id::Id,
    sys::sync,
};

/// 2 GiB of IDs.
const MAX_BATCH_SIZE: usize = 1 << 28;

impl Generator {
    /// Issues `count` increasing IDs, as [`fill`](Generator::fill) does.
    ///
    /// ```
    /// # let ids = tickflake::Generator::builder().node(1).build()?;
    /// assert!(ids.next_ids(10_000)?.is_sorted());
    /// # Ok::<(), tickflake::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If `count` is over 2^28 or cannot be allocated, and as for `fill`.
    pub fn next_ids(&self, count: usize) -> Result<Vec<Id>, Error> {
        let mut ids = Vec::new();
        if count > MAX_BATCH_SIZE || ids.try_reserve_exact(count).is_err() {
            return Err(err!(
                InvalidInput,
                "count is {count}, but a batch must fit in memory and have at most {MAX_BATCH_SIZE} \
                 IDs; use several batches"
            ));
        }
        self.0.get_last_id(None)?;
        while ids.len() < count {
            let range =
                self.0.reserve_range(None, (count - ids.len()) as u64, WaitMode::Bounded)?;
            ids.extend(range.iter_ids(self.0.transition.sequence_unit));
        }
        Ok(ids)
    }

    /// Fills `buffer` with increasing IDs, using one compare-and-swap for each tick and node.
    ///
    /// ```
    /// # use tickflake::Id;
    /// # let ids = tickflake::Generator::builder().node(1).build()?;
    /// let mut batch = vec![Id::default(); 10_000];
    /// ids.fill(&mut batch)?;
    /// assert!(batch.is_sorted());
    /// # Ok::<(), tickflake::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`next_id`](Generator::next_id), whose bounds hold for each tick. After an error,
    /// use none of the buffer.
    pub fn fill(&self, buffer: &mut [Id]) -> Result<(), Error> {
        self.fill_buffer(None, buffer)
    }

    /// Like [`fill`](Generator::fill), with the low bits of `key` as every ID's gene.
    ///
    /// ```
    /// use tickflake::{Generator, Id, Layout};
    ///
    /// let orders = Generator::builder().layout(Layout::GENE).node(1).build()?;
    /// let mut basket = [Id::default(); 3];
    /// orders.fill_for(189, &mut basket)?;
    /// assert_eq!(Layout::GENE.decode(basket[2])?.gene(), Some(189 % 128));
    /// # Ok::<(), tickflake::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for `fill`, but here the layout must have a gene.
    pub fn fill_for(&self, key: u64, buffer: &mut [Id]) -> Result<(), Error> {
        self.fill_buffer(Some(key), buffer)
    }

    /// Fills `buffer` so that `buffer[i]` has the gene of `keys[i]`.
    ///
    /// When one gene has exhausted its tick, the others go on. So this is much faster than a loop of
    /// [`next_id_for`](Generator::next_id_for). The IDs of each gene increase along the buffer.
    ///
    /// ```
    /// use tickflake::{Generator, Id, Layout};
    ///
    /// let orders = Generator::builder().layout(Layout::GENE).node(1).build()?;
    /// let (users, mut ids) = ([189, 7, 189], [Id::default(); 3]);
    /// orders.fill_for_keys(&users, &mut ids)?;
    /// assert_eq!(Layout::GENE.decode(ids[1])?.gene(), Some(7));
    /// assert!(ids[0] < ids[2]);
    /// # Ok::<(), tickflake::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the two lengths differ, and as for [`fill_for`](Generator::fill_for). After an error, use
    /// none of the buffer.
    pub fn fill_for_keys(&self, keys: &[u64], buffer: &mut [Id]) -> Result<(), Error> {
        let inner = &*self.0;
        let gene_count = self.layout().gene_count().ok_or_else(|| inner.make_key_error())?;
        if keys.len() != buffer.len() {
            let (key_count, id_count) = (keys.len(), buffer.len());
            return Err(err!(
                InvalidInput,
                "there are {key_count} keys, but the buffer has room for {id_count} IDs; make them equal"
            ));
        }

        let (indexes, mut groups) = group_by_gene(keys, gene_count as usize);
        let mut retry = Retry::default();
        while !groups.is_empty() {
            let (mut first_stall, mut has_issued) = (None, false);
            for (gene, pending) in &mut groups {
                let (key, count) = (Some(*gene as u64), pending.len() as u64);
                match inner.try_reserve_range(
                    inner.get_last_id(key)?,
                    key,
                    count,
                    WaitMode::Bounded,
                ) {
                    Ok(range) => {
                        // In this order, `zip` stops at the end of the range without taking one more
                        // index from `pending`.
                        for (id, at) in range.iter_ids(inner.transition.sequence_unit).zip(pending)
                        {
                            buffer[indexes[at]] = id;
                        }
                        has_issued = true;
                    }
                    Err(stall) => first_stall = first_stall.or(Some(stall)),
                }
            }
            groups.retain(|(_, pending)| !pending.is_empty());
            match first_stall {
                Some(stall) if !has_issued => sync::sleep(retry.get_next_delay(inner, stall)?),
                _ => retry = Retry::default(),
            }
        }
        Ok(())
    }

    fn fill_buffer(&self, key: Option<u64>, mut buffer: &mut [Id]) -> Result<(), Error> {
        // The wrong kind of call is an error even with an empty buffer.
        self.0.get_last_id(key)?;
        while !buffer.is_empty() {
            let range = self.0.reserve_range(key, buffer.len() as u64, WaitMode::Bounded)?;
            buffer = range.write_ids(buffer, self.0.transition.sequence_unit);
        }
        Ok(())
    }
}

impl IdRange {
    #[inline(always)]
    fn iter_ids(self, unit: u64) -> impl Iterator<Item = Id> {
        let mut next_id = self.first_id;
        // A running sum vectorises best. It can wrap only after the last ID, where it is unused.
        (0..self.count as usize).map(move |_| {
            let id = Id::new(next_id);
            next_id = next_id.wrapping_add(unit);
            id
        })
    }

    /// Writes the IDs to the start of `buffer`, and returns the rest of it.
    pub(super) fn write_ids(self, buffer: &mut [Id], unit: u64) -> &mut [Id] {
        let (filled, rest) = buffer.split_at_mut(self.count as usize);
        #[cfg(target_arch = "x86_64")]
        {
            /// Below this, wider stores save less than some CPUs spend on powering up their wider units.
            const MIN_AVX2_COUNT: u64 = 256;

            #[target_feature(enable = "avx2")]
            fn copy_with_avx2(range: IdRange, buffer: &mut [Id], unit: u64) {
                range.copy_ids(buffer, unit);
            }

            if self.count >= MIN_AVX2_COUNT && is_x86_feature_detected!("avx2") {
                #[allow(unsafe_code)]
                // SAFETY: the function is safe code that needs only AVX2, which this CPU has.
                unsafe {
                    copy_with_avx2(self, filled, unit)
                };
                return rest;
            }
        }
        self.copy_ids(filled, unit);
        rest
    }

    #[inline(always)]
    fn copy_ids(self, buffer: &mut [Id], unit: u64) {
        buffer.iter_mut().zip(self.iter_ids(unit)).for_each(|(slot, id)| *slot = id);
    }
}

/// The indexes of `keys` sorted by gene, and each gene that occurs with its range of that list.
fn group_by_gene(keys: &[u64], gene_count: usize) -> (Vec<usize>, Vec<(usize, Range<usize>)>) {
    let get_gene = |key: u64| key as usize & (gene_count - 1);
    let mut groups = vec![0..0; gene_count];
    keys.iter().for_each(|&key| groups[get_gene(key)].end += 1);
    let mut start = 0;
    for group in &mut groups {
        start += std::mem::replace(group, start..start).end;
    }

    let mut indexes = vec![0; keys.len()];
    for (index, &key) in keys.iter().enumerate() {
        let group = &mut groups[get_gene(key)];
        indexes[group.end] = index;
        group.end += 1;
    }
    (indexes, groups.into_iter().enumerate().filter(|(_, group)| !group.is_empty()).collect())
}
