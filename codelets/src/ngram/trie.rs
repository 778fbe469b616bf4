//! N-grams in KenLM's trie, which takes less room than hash tables and more reads.
//!
//! The trie is rooted at an n-gram's last word, and each level adds the word before. A level is an
//! array of records. A record's children lie together in the next level, sorted by word, and end
//! where those of the next record start:
//!
//! ```text
//! 1-grams, by id   │ prob: f32 │ backoff: f32 │ first child: u64 │
//! middle levels    │ word │ weights │ first child │     packed in bits, the lowest first
//! last level       │ word │ prob │
//! ```
//!
//! Weights are a probability without its sign bit and then a back-off. [`Quantised`] ones are the
//! index of a back-off and then that of a probability. A level may also compress its child
//! pointers: they ascend, so it stores their low bits, and lists where the high bits step up.

use std::cmp::Ordering;
use std::ops::Range;

use super::MAX_ORDER;
use super::history::{Matches, WordId};
use crate::table::Table;

/// The bytes of a 1-gram.
pub const UNIGRAM_BYTES: usize = 16;

/// The bits of weights that are not quantised.
const PROB_BITS: u8 = 31;
const BACKOFF_BITS: u8 = 32;

/// Interpolation needs about log log n steps, so under six. A search that takes more than this has
/// met uneven ids, and goes on by bisection.
const MAX_INTERPOLATIONS: u32 = 8;

/// Where the parts of a trie lie.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Trie {
    /// The offset of the 1-grams.
    pub unigrams: usize,
    /// The bits of a record's word id.
    pub word_bits: u8,
    /// The tables of weights, if records hold indices.
    pub quantised: Option<Quantised>,
    /// The 2-grams, the 3-grams and so on.
    pub levels: [Level; MAX_ORDER - 1],
}

/// Tables of `f32`: for each level one of probabilities and, but for the last, one of back-offs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quantised {
    /// The offset of the first.
    pub offset: usize,
    /// The bits of an index into the probabilities.
    pub prob_bits: u8,
    /// The bits of an index into the back-offs.
    pub backoff_bits: u8,
}

/// The records of one order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Level {
    /// The offset of the first.
    pub offset: usize,
    /// How many there are. One more closes the children of the last.
    pub records: u64,
    /// The offset of the steps: for each value of a pointer's high bits, the first record that
    /// reaches it, as a `u64`.
    pub steps: usize,
    /// How many steps there are. Pointers that are not compressed have none.
    pub step_count: u32,
    /// The bits of a record.
    pub record_bits: u8,
    /// The bits of its child pointer, which come last.
    pub pointer_bits: u8,
}

struct Unigram {
    log10_prob: f32,
    backoff: f32,
    children: Range<u64>,
}

impl Trie {
    /// The bits of a record's weights, in the last level or in another.
    pub fn weight_bits(&self, is_last: bool) -> u8 {
        let (prob_bits, backoff_bits) = match self.quantised {
            Some(quantised) => (quantised.prob_bits, quantised.backoff_bits),
            None => (PROB_BITS, BACKOFF_BITS),
        };
        prob_bits.saturating_add(if is_last { 0 } else { backoff_bits })
    }

    /// Whether any 2-gram ends in `word`.
    pub fn has_children(&self, table: &(impl Table + ?Sized), word: WordId) -> Option<bool> {
        Some(!self.unigram(table, word)?.children.is_empty())
    }

    fn unigram(&self, table: &(impl Table + ?Sized), word: WordId) -> Option<Unigram> {
        let offset = element::<[u8; UNIGRAM_BYTES]>(self.unigrams, word.0.into());
        let [weights, first_child, _, next_first_child]: [u64; 4] = table.read(offset)?;
        let [log10_prob, backoff]: [f32; 2] = bytemuck::cast(weights);
        Some(Unigram {
            log10_prob,
            backoff,
            children: first_child..next_first_child,
        })
    }

    /// Finds the n-grams that end in the query's word. There are `words` word ids.
    pub(super) fn walk<const N: usize>(
        &self,
        table: &(impl Table + ?Sized),
        words: usize,
        matches: &mut Matches<'_, N>,
    ) -> Option<()> {
        let unigram = self.unigram(table, matches.word)?;
        matches.set_prob(0, unigram.log10_prob);
        if matches.max_depth > 0 {
            matches.set_backoff(0, unigram.backoff);
        }

        let mut parent: Option<(&Level, u64)> = None;
        for (depth, (earlier, level)) in (1..).zip(matches.earlier().zip(&self.levels)) {
            let children = match parent {
                Some((level, record)) => level.children(table, record)?,
                None => unigram.children.clone(),
            };
            let Some(record) = self.find(table, level, children, earlier, words)? else {
                break;
            };
            self.read_weights(table, depth, record, matches)?;
            parent = Some((level, record));
        }
        Some(())
    }

    /// The record among `siblings` that has `word`, if there is one. Ids are in the order of the
    /// words' hashes, so they are spread evenly and interpolation finds one in a few reads.
    fn find(
        &self,
        table: &(impl Table + ?Sized),
        level: &Level,
        mut siblings: Range<u64>,
        word: WordId,
        words: usize,
    ) -> Option<Option<u64>> {
        let word = u64::from(word.0);
        // The ids that the remaining siblings can have. It always includes `word`.
        let mut ids = 0..words as u64;
        if siblings.start > siblings.end || siblings.end > level.records || word >= ids.end {
            return None;
        }

        let mut steps = 0;
        while !siblings.is_empty() {
            let len = siblings.end - siblings.start;
            let skipped = match steps < MAX_INTERPOLATIONS {
                true => (word - ids.start).checked_mul(len)? / (ids.end - ids.start),
                false => len / 2,
            };
            steps += 1;

            let record = siblings.start + skipped;
            let found = level.field(table, record, 0, self.word_bits)?;
            match found.cmp(&word) {
                Ordering::Equal => return Some(Some(record)),
                Ordering::Less => {
                    siblings.start = record + 1;
                    ids.start = found + 1;
                }
                Ordering::Greater => {
                    siblings.end = record;
                    ids.end = found;
                }
            }
        }
        Some(None)
    }

    fn read_weights<const N: usize>(
        &self,
        table: &(impl Table + ?Sized),
        depth: usize,
        record: u64,
        matches: &mut Matches<'_, N>,
    ) -> Option<()> {
        let level = &self.levels[depth - 1];
        let has_backoff = depth < matches.max_depth;
        let field = |skipped: u8, bits: u8| {
            level.field(table, record, self.word_bits.wrapping_add(skipped), bits)
        };

        let Some(quantised) = self.quantised else {
            matches.set_prob(depth, -f32::from_bits(field(0, PROB_BITS)? as u32));
            if has_backoff {
                let bits = field(PROB_BITS, BACKOFF_BITS)?;
                matches.set_backoff(depth, f32::from_bits(bits as u32));
            }
            return Some(());
        };

        let probs = 1u64.wrapping_shl(quantised.prob_bits.into());
        let backoffs = 1u64.wrapping_shl(quantised.backoff_bits.into());
        let first = probs.wrapping_add(backoffs).wrapping_mul(depth as u64 - 1);
        let offset_of = |index: u64| element::<f32>(quantised.offset, first.wrapping_add(index));

        let skipped = if has_backoff {
            quantised.backoff_bits
        } else {
            0
        };
        let prob = offset_of(field(skipped, quantised.prob_bits)?);
        if has_backoff {
            let backoff = offset_of(probs + field(0, quantised.backoff_bits)?);
            table.expect(prob);
            matches.set_backoff(depth, table.read(backoff)?);
        }
        matches.set_prob(depth, table.read(prob)?);
        Some(())
    }
}

impl Level {
    /// The `bits` bits, at most 57, that follow the first `skipped` of a record.
    #[inline]
    fn field(
        &self,
        table: &(impl Table + ?Sized),
        record: u64,
        skipped: u8,
        bits: u8,
    ) -> Option<u64> {
        let start = record.wrapping_mul(self.record_bits.into());
        let bit = start.wrapping_add(skipped.into());
        let bytes: u64 = table.read(element::<u8>(self.offset, bit / 8))?;
        Some((bytes >> (bit % 8)) & !u64::MAX.wrapping_shl(bits.into()))
    }

    /// The records of the next level that extend `record`.
    fn children(&self, table: &(impl Table + ?Sized), record: u64) -> Option<Range<u64>> {
        let skipped = self.record_bits.wrapping_sub(self.pointer_bits);
        let pointer = |record: u64, high: u64| {
            let low = self.field(table, record, skipped, self.pointer_bits)?;
            Some(high.wrapping_shl(self.pointer_bits.into()) | low)
        };

        let step_count = u64::from(self.step_count);
        let high = self.last_step_within(table, 0..step_count, record)?;
        // Most records end on the step on which they start, and one read shows it.
        let near = step_count.min(high + 2);
        let mut next_high = self.last_step_within(table, high..near, record + 1)?;
        if next_high > high {
            next_high = self.last_step_within(table, next_high..step_count, record + 1)?;
        }
        Some(pointer(record, high)?..pointer(record + 1, next_high)?)
    }

    /// The last of `steps` that `record` has reached. It has reached the first.
    fn last_step_within(
        &self,
        table: &(impl Table + ?Sized),
        mut steps: Range<u64>,
        record: u64,
    ) -> Option<u64> {
        while steps.start + 1 < steps.end {
            let middle = steps.start.midpoint(steps.end);
            if table.read::<u64>(element::<u64>(self.steps, middle))? <= record {
                steps.start = middle;
            } else {
                steps.end = middle;
            }
        }
        Some(steps.start)
    }
}

/// The offset of an element of an array. One that is nonsense wraps, and its read is checked.
#[inline]
fn element<T>(array: usize, index: u64) -> usize {
    array.wrapping_add((index as usize).wrapping_mul(size_of::<T>()))
}
