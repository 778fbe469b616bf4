//! What the staged kernels tell each other, as 32-bit words.
//!
//! A shard's offer is its bar and then its *records*, best first. A record leaves out the parts
//! that are not needed. The news of a pass is the candidates that it has *settled*, by picking or
//! barring them, and the picks as geometry needs them.
//!
//! ```text
//! offer    │ bar │ record │ record │ …
//! record   │ score │ index │ class │ row │
//!          └───── key ─────┘
//! news     │ settled │ picks │ plain │ the index of each that is settled … │ the picks … │
//! ```

use bytemuck::{bytes_of, cast_slice, cast_slice_mut, pod_read_unaligned};

use crate::nms::geometry::{Pick, PickList, Picks, pick_words};
use crate::nms::key::Key;
use crate::nms::layout::Layout;
use crate::nms::numbers::copy_row;
use crate::nms::real::{Real, words_of};
use crate::nms::rules::Rules;

/// The most records of an offer.
pub const MOST_OFFERED: usize = 8;

/// The size and the parts of an offer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OfferForm {
    records: u32,
    key_words: u32,
    class_words: u32,
    row_words: u32,
}

impl OfferForm {
    /// An offer of from 1 to [`MOST_OFFERED`] records. A record needs a class if classes are given,
    /// and a row unless that is fetched from a copy.
    pub fn new(records: usize, layout: &Layout, has_class: bool, has_row: bool) -> Self {
        let row_words = layout.row_bytes().div_ceil(4) as u32;
        Self {
            records: records.clamp(1, MOST_OFFERED) as u32,
            key_words: words_of(layout.score_type) as u32 + 1,
            class_words: has_class.into(),
            row_words: if has_row { row_words } else { 0 },
        }
    }

    /// How many records it has room for.
    #[inline(always)]
    pub fn records(&self) -> usize {
        self.records as usize
    }

    /// The words of a key.
    #[inline(always)]
    pub fn key_words(&self) -> usize {
        self.key_words as usize
    }

    /// The words of a record.
    #[inline(always)]
    pub fn record_words(&self) -> usize {
        (self.key_words + self.class_words + self.row_words) as usize
    }

    /// The words of the whole offer.
    #[inline(always)]
    pub fn words(&self) -> usize {
        self.key_words() + self.records() * self.record_words()
    }

    /// Where a record starts in an offer.
    #[inline(always)]
    pub(super) fn record_start(&self, number: usize) -> usize {
        self.key_words() + number * self.record_words()
    }

    #[inline(always)]
    pub(super) fn record<'a>(&self, offer: &'a [u32], number: usize) -> &'a [u32] {
        &offer[self.record_start(number)..][..self.record_words()]
    }

    /// The keys of an offer's records that beat a bar, best first.
    #[inline(always)]
    pub(super) fn keys_above<P: Real>(
        self,
        offer: &[u32],
        bar: Key<P>,
    ) -> impl Iterator<Item = Key<P>> {
        let keys = (0..self.records()).map(move |number| read_key(self.record(offer, number)));
        keys.take_while(move |key: &Key<P>| key.beats(bar))
    }

    #[inline(always)]
    pub(super) fn write_record<P: Real>(
        &self,
        offer: &mut [u32],
        number: usize,
        key: Key<P>,
        class: i32,
        row: &[u8],
    ) {
        let record = &mut offer[self.record_start(number)..];
        write_key(record, key);
        if self.class_words > 0 {
            record[self.key_words()] = class as u32;
        }
        if self.row_words > 0 {
            copy_row(row, cast_slice_mut(&mut record[self.row_start()..]));
        }
    }

    /// A record's class, if it has one.
    #[inline(always)]
    pub(super) fn class(&self, record: &[u32]) -> Option<i32> {
        (self.class_words > 0).then(|| record[self.key_words()] as i32)
    }

    /// The bytes that start with a record's row, if it has one.
    #[inline(always)]
    pub(super) fn row<'a>(&self, record: &'a [u32]) -> &'a [u8] {
        cast_slice(&record[self.row_start()..])
    }

    #[inline(always)]
    fn row_start(&self) -> usize {
        (self.key_words + self.class_words) as usize
    }
}

/// The key at the start of some words.
#[inline(always)]
pub(super) fn read_key<P: Real>(words: &[u32]) -> Key<P> {
    pod_read_unaligned(cast_slice(&words[..size_of::<Key<P>>() / 4]))
}

#[inline(always)]
pub(super) fn write_key<P: Real>(words: &mut [u32], key: Key<P>) {
    cast_slice_mut(&mut words[..size_of::<Key<P>>() / 4]).copy_from_slice(bytes_of(&key));
}

/// The words at the start of the news: two counts, and whether the picks are all plain.
const COUNT_WORDS: usize = 3;

/// The words of the news about a shortlist of so many candidates.
pub fn news_words(shortlist: usize, layout: &Layout) -> usize {
    COUNT_WORDS + shortlist + pick_words(shortlist, layout)
}

/// The news of a pass, as a shard reads it.
pub(super) struct News<'a, C> {
    pub(super) settled: &'a [u32],
    pub(super) picks: Picks<'a, C>,
}

impl<'a, C: Real> News<'a, C> {
    /// `rows` are those of the shortlist.
    #[inline(always)]
    pub(super) fn read(words: &'a [u32], rows: &'a [u8], shortlist: usize) -> Self {
        let (counts, rest) = words.split_at(COUNT_WORDS);
        let (settled, picks) = rest.split_at(shortlist);
        Self {
            settled: &settled[..counts[0] as usize],
            picks: Picks::read(picks, counts[1] as usize, counts[2] != 0, rows),
        }
    }
}

/// The news of a pass, while it is being written.
pub(super) struct NewsDraft<'a, C> {
    counts: &'a mut [u32],
    settled: &'a mut [u32],
    picks: PickList<'a, C>,
}

impl<'a, C: Real> NewsDraft<'a, C> {
    /// News of nothing.
    pub(super) fn new(words: &'a mut [u32], shortlist: usize) -> Self {
        words.fill(0);
        let (counts, rest) = words.split_at_mut(COUNT_WORDS);
        let (settled, picks) = rest.split_at_mut(shortlist);
        Self {
            counts,
            settled,
            picks: PickList::new(picks),
        }
    }

    pub(super) fn settle(&mut self, index: u32) {
        self.settled[self.counts[0] as usize] = index;
        self.counts[0] += 1;
    }

    /// Settles a candidate, unless it is among the first `picks` that were.
    pub(super) fn settle_once(&mut self, index: u32, picks: usize) {
        if !self.settled[..picks].contains(&index) {
            self.settle(index);
        }
    }

    pub(super) fn add_pick<P>(&mut self, pick: &Pick<'_, C>, rules: &Rules<C, P>) {
        self.picks.push(pick, rules);
        self.counts[1] = self.picks.len as u32;
        self.counts[2] = self.picks.are_plain.into();
    }
}
