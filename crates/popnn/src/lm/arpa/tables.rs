//! The hash tables of a model under construction, in the form that [`probing`] queries.
//!
//! They lie end to end in one vector, which becomes the model's bytes without a copy:
//!
//! ```text
//! │ 2-grams │ 3-grams │ … │ 1-grams, added last │
//! ```

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use codelets::ngram::WordId;
use codelets::ngram::probing::{self, EMPTY_KEY, HashTable, Probing, Weights};
use codelets::table::Table;

use crate::lm::contents::Storage;

/// Most of a search's probes fail. In a table that is half full, one that fails reads 2.5 buckets
/// on average, against 5 at KenLM's two thirds (Knuth's ½ + ½ / (1 − load)²).
const BUCKETS_PER_NGRAM: usize = 2;
/// A table that links have filled beyond this share is built anew.
const MAX_LOAD_PERCENT: usize = 67;
/// How many n-grams ahead of its insertion a bucket is fetched.
const FETCH_AHEAD: usize = 16;

/// The highest order has the same buckets as the others, so that none straddles a cache line.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Bucket {
    pub(super) key: u64,
    pub(super) weights: Weights,
}

/// The place of an n-gram among all the buckets, which holds until the next insertion.
#[derive(Clone, Copy)]
pub(super) struct BucketId(usize);

#[derive(Default)]
pub(super) struct Tables {
    buckets: Vec<Bucket>,
    /// The 2-grams' table, the 3-grams' and so on.
    orders: Vec<Extent>,
}

/// One table's share of the buckets.
struct Extent {
    range: Range<usize>,
    table: HashTable,
    filled: usize,
}

impl Extent {
    fn new(start: usize, len: usize, filled: usize) -> Self {
        let bucket_bytes = size_of::<Bucket>();
        Self {
            range: start..start + len,
            table: HashTable::new(start * bucket_bytes, len, bucket_bytes as u8),
            filled,
        }
    }

    /// An empty table with room for `ngrams`. Its length is odd, so that a bucket depends on all
    /// the bits of a key.
    fn with_room(start: usize, ngrams: usize) -> Self {
        Self::new(start, (ngrams * BUCKETS_PER_NGRAM) | 1, 0)
    }

    fn home(&self, key: u64) -> usize {
        self.range.start + self.table.home(key)
    }

    fn expect(&self, buckets: &[Bucket], key: u64) {
        let bytes: &[u8] = bytemuck::cast_slice(buckets);
        bytes.expect(self.home(key) * size_of::<Bucket>());
    }

    /// The bucket that has `key`, or the empty one where it belongs.
    fn probe(&self, buckets: &[Bucket], key: u64) -> usize {
        let mut at = self.home(key);
        while buckets[at].key != key && buckets[at].key != EMPTY_KEY {
            at += 1;
            if at == self.range.end {
                at = self.range.start;
            }
        }
        at
    }

    /// Of two n-grams with one key, the first stays, as in KenLM.
    fn insert(&mut self, buckets: &mut [Bucket], ngram: Bucket) -> BucketId {
        let at = self.probe(buckets, ngram.key);
        if buckets[at].key == EMPTY_KEY {
            buckets[at] = ngram;
            self.filled += 1;
        }
        BucketId(at)
    }

    fn insert_all(&mut self, buckets: &mut [Bucket], ngrams: &[Bucket]) {
        for (index, &ngram) in ngrams.iter().enumerate() {
            if let Some(later) = ngrams.get(index + FETCH_AHEAD) {
                self.expect(buckets, later.key);
            }
            self.insert(buckets, ngram);
        }
    }
}

/// Which of the tables has the n-grams of this length.
fn table_of(words: &[WordId]) -> usize {
    words.len() - 2
}

impl Tables {
    /// Adds the table of the next order.
    pub(super) fn push_order(&mut self, ngrams: &[Bucket]) {
        let mut extent = Extent::with_room(self.buckets.len(), ngrams.len());
        self.buckets.reserve_exact(extent.range.len());
        self.buckets.resize(extent.range.end, Bucket::zeroed());
        extent.insert_all(&mut self.buckets, ngrams);
        self.orders.push(extent);
    }

    /// Says that an n-gram will soon be looked for.
    pub(super) fn expect(&self, words: &[WordId]) {
        self.orders[table_of(words)].expect(&self.buckets, probing::key(words));
    }

    pub(super) fn find(&self, words: &[WordId]) -> Option<BucketId> {
        let at = self.orders[table_of(words)].probe(&self.buckets, probing::key(words));
        (self.buckets[at].key != EMPTY_KEY).then_some(BucketId(at))
    }

    pub(super) fn weights_mut(&mut self, id: BucketId) -> &mut Weights {
        &mut self.buckets[id.0].weights
    }

    /// Adds a link in place of a missing n-gram.
    pub(super) fn insert_link(&mut self, words: &[WordId]) -> BucketId {
        let table = table_of(words);
        let extent = &self.orders[table];
        if (extent.filled + 1) * 100 > extent.range.len() * MAX_LOAD_PERCENT {
            self.grow(table);
        }

        let link = Bucket {
            key: probing::key(words),
            weights: Weights::LINK,
        };
        self.orders[table].insert(&mut self.buckets, link)
    }

    /// Builds a table anew with room for more, and moves the later ones along.
    fn grow(&mut self, table: usize) {
        let old = self.orders[table].range.clone();
        let mut ngrams = self.buckets[old.clone()].to_vec();
        ngrams.retain(|bucket| bucket.key != EMPTY_KEY);

        let mut extent = Extent::with_room(old.start, self.orders[table].filled + 1);
        let empty = std::iter::repeat_n(Bucket::zeroed(), extent.range.len());
        self.buckets.splice(old, empty);
        extent.insert_all(&mut self.buckets, &ngrams);

        let mut start = extent.range.end;
        self.orders[table] = extent;
        for later in &mut self.orders[table + 1..] {
            *later = Extent::new(start, later.range.len(), later.filled);
            start = later.range.end;
        }
    }

    /// Appends the 1-grams, and gives the model's bytes with the places of their parts.
    pub(super) fn finish(mut self, unigrams: &[Weights]) -> (Storage, Probing) {
        let mut probing = Probing {
            unigrams: size_of_val(&self.buckets[..]),
            unigram_bytes: size_of::<Weights>() as u8,
            ..Probing::default()
        };
        for (table, extent) in probing.tables.iter_mut().zip(&self.orders) {
            *table = extent.table;
        }

        let padded: Vec<Bucket> = bytemuck::pod_collect_to_vec(unigrams);
        self.buckets.reserve_exact(padded.len());
        self.buckets.extend(padded);
        self.buckets.shrink_to_fit();
        (Box::new(self), probing)
    }
}

impl AsRef<[u8]> for Tables {
    fn as_ref(&self) -> &[u8] {
        bytemuck::cast_slice(&self.buckets)
    }
}
