//! Finds the sections between a binary's header and its spellings.
//!
//! ```text
//! probing   words' hashes │ 1-grams │ a hash table for each higher order
//! trie      words' hashes │ quantised weights, if any │ 1-grams │ a level for each higher order
//! ```
//!
//! The file stores no offsets. Each size is worked out from the header as KenLM works it out, to
//! the byte. The words' hashes are passed over, since the spellings say the same.

use codelets::ngram::NgramIndex;
use codelets::ngram::probing::{HashTable, Probing};
use codelets::ngram::trie::{Level, Quantised, Trie, UNIGRAM_BYTES};

use super::cursor::{Cursor, check_version, damaged};
use super::header::{ProbingOptions, TrieOptions};
use crate::lm::error::LanguageModelError;

const WORD_TABLE_VERSION: u32 = 0;
const QUANTISATION_VERSION: u32 = 2;
const COMPRESSION_VERSION: u32 = 0;
/// The most bits that `build_binary` gives the index of a quantised weight.
const MAX_INDEX_BITS: u8 = 25;

const KEY_BYTES: u8 = 8;
/// The bytes of a probability, a back-off, a rest cost or a word id.
const VALUE_BYTES: u8 = 4;

pub(super) struct Sections {
    pub(super) index: NgramIndex,
    /// The number of word ids that the file claims, with `<unk>`.
    pub(super) words: u64,
}

pub(super) fn read_probing(
    cursor: &mut Cursor,
    counts: &[u64],
    options: ProbingOptions,
) -> Result<Sections, LanguageModelError> {
    let read_table = |cursor: &mut Cursor, count: u64, bucket_bytes: u8| {
        // The product is rounded to `f32`, which shows from 2²⁴ buckets on.
        let buckets = ((options.buckets_per_ngram * count as f32) as u64).max(count + 1);
        let offset = cursor.skip(buckets, bucket_bytes.into());
        offset.map(|offset| HashTable::new(offset, buckets as usize, bucket_bytes))
    };

    cursor.enter("list of words");
    check_version("list of words", cursor.take()?, WORD_TABLE_VERSION)?;
    let words = cursor.take::<u32>()?.into();
    read_table(cursor, counts[0], KEY_BYTES + VALUE_BYTES)?;

    // There is a spare 1-gram, for a model that did not list `<unk>`.
    cursor.enter("1-grams");
    let weights_bytes = VALUE_BYTES * if options.has_rest_costs { 3 } else { 2 };
    let mut probing = Probing {
        unigrams: cursor.skip(counts[0] + 1, weights_bytes.into())?,
        unigram_bytes: weights_bytes,
        ..Probing::default()
    };

    for (order, table) in (2..=counts.len()).zip(&mut probing.tables) {
        cursor.enter(format!("{order}-grams"));
        let is_last = order == counts.len();
        let bucket_bytes = KEY_BYTES + if is_last { VALUE_BYTES } else { weights_bytes };
        *table = read_table(cursor, counts[order - 1], bucket_bytes)?;
    }

    let index = NgramIndex::Probing(probing);
    Ok(Sections { index, words })
}

pub(super) fn read_trie(
    cursor: &mut Cursor,
    counts: &[u64],
    options: TrieOptions,
) -> Result<Sections, LanguageModelError> {
    cursor.enter("list of words");
    let words_but_unknown: u64 = cursor.take()?;
    cursor.skip(counts[0], KEY_BYTES.into())?;

    let mut trie = Trie {
        word_bits: bits_to_hold(counts[0]),
        ..Trie::default()
    };
    if options.is_quantised {
        trie.quantised = Some(read_quantised(cursor, counts.len())?);
    }

    // There is a spare 1-gram for `<unk>`, and one that closes the children of the last.
    cursor.enter("1-grams");
    trie.unigrams = cursor.skip(counts[0] + 2, UNIGRAM_BYTES)?;

    for order in 2..=counts.len() {
        cursor.enter(format!("{order}-grams"));
        let children = counts.get(order).copied();
        let mut level = Level {
            records: counts[order - 1],
            pointer_bits: children.map_or(0, bits_to_hold),
            ..Level::default()
        };
        if let Some(children) = children.filter(|_| options.compresses_pointers) {
            read_steps(cursor, &mut level, children)?;
        }

        let weight_bits = trie.weight_bits(children.is_none());
        level.record_bits = trie.word_bits + weight_bits + level.pointer_bits;
        let bits = (level.records + 1) * u64::from(level.record_bits);
        // Padding follows, so that the last field can be read as a whole `u64`.
        level.offset = cursor.skip(bits.div_ceil(8), 1)?;
        cursor.take::<u64>()?;
        trie.levels[order - 2] = level;
    }

    Ok(Sections {
        index: NgramIndex::Trie(trie),
        words: words_but_unknown.saturating_add(1),
    })
}

fn read_quantised(cursor: &mut Cursor, order: usize) -> Result<Quantised, LanguageModelError> {
    cursor.enter("quantised weights");
    let [version, prob_bits, backoff_bits, ..]: [u8; 8] = cursor.take()?;
    check_version("quantisation", version.into(), QUANTISATION_VERSION)?;
    if prob_bits.max(backoff_bits) > MAX_INDEX_BITS {
        return Err(damaged("its quantised weights have too many bits"));
    }

    let higher_orders = order as u64 - 1;
    let weights = (higher_orders << prob_bits) + ((higher_orders - 1) << backoff_bits);
    Ok(Quantised {
        offset: cursor.skip(weights, VALUE_BYTES.into())?,
        prob_bits,
        backoff_bits,
    })
}

/// Reads the steps that stand before a level with compressed pointers, and takes their bits from
/// the level's pointers.
///
/// ```text
/// │ version │ most high bits │ padding, to a multiple of 8 │ steps │ the rest of 7 spare bytes │
/// ```
fn read_steps(
    cursor: &mut Cursor,
    level: &mut Level,
    children: u64,
) -> Result<(), LanguageModelError> {
    let aligned_start = cursor.offset().next_multiple_of(8);
    let [version, max_high_bits, ..]: [u8; 8] = cursor.take()?;
    check_version("compression", version.into(), COMPRESSION_VERSION)?;

    // The builder moved out as many bits as made the level smallest, and the fewest on a tie.
    let steps_with = |high_bits: u8| (children >> (level.pointer_bits - high_bits)) + 1;
    let level_bits = |&high_bits: &u8| {
        let low_bits = u64::from(level.pointer_bits - high_bits);
        steps_with(high_bits) * u64::from(u64::BITS) + (level.records + 1) * low_bits
    };
    let choices = 0..=max_high_bits.min(level.pointer_bits);
    let high_bits = choices.min_by_key(level_bits).unwrap_or(0);
    let step_count = steps_with(high_bits);

    cursor.skip(step_count, size_of::<u64>())?;
    cursor.take::<[u8; 7]>()?;
    level.steps = aligned_start + 8;
    level.step_count =
        u32::try_from(step_count).map_err(|_| damaged("it has too many pointers"))?;
    level.pointer_bits -= high_bits;
    Ok(())
}

fn bits_to_hold(value: u64) -> u8 {
    (u64::BITS - value.leading_zeros()) as u8
}
