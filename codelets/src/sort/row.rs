//! The stable sort of one row that a tile holds whole.
//!
//! Keys alone are *bare*: their ranks are sorted and turned back into keys. Any other row is sorted
//! as words that join a rank to its index, and its columns are then fetched in that order.

use bytemuck::cast_slice_mut;
use poplar_sim::Fault;

use super::key::{Key, Ranker, SCAN};
use super::order::{self, break_ties};
use super::records::{Records, RecordsMut};
use super::select::Filter;
use super::words::{self, Poll, SPARE};

/// The scratch words that [`sort_bare`] needs for `len` keys of `key_size` bytes.
pub(super) fn bare_scratch(len: usize, key_size: usize) -> usize {
    // Ranks are sorted in the output, unless they are wider than the keys. Two fit in a word.
    let is_narrow = key_size < size_of::<i32>();
    let ranks = if is_narrow { len.div_ceil(2) } else { 0 };
    len.min(SPARE) + ranks
}

/// The scratch words that [`sort_records`] needs for the first `keep` of `len` keys.
pub(super) fn records_scratch(len: usize, keep: usize) -> usize {
    let words = match Filter::new(len, keep) {
        Some(filter) => 2 * filter.chunks + filter.max_survivors(),
        None => len,
    };
    len.min(SPARE) + words
}

/// Sorts keys with no values, by sorting their ranks. Positions are right only for keys of shared
/// ranks.
pub(super) fn sort_bare<K: Key>(
    ranker: Ranker<K>,
    keys: &[K],
    first: u32,
    out: RecordsMut<K>,
    scratch: &mut [i64],
    poll: Poll<'_>,
) -> Result<(), Fault> {
    let (spare, scratch) = scratch.split_at_mut(keys.len().min(SPARE));
    let in_place = size_of::<K>() == size_of::<K::Rank>();
    let ranks = if in_place {
        cast_slice_mut(out.keys)
    } else {
        &mut cast_slice_mut(scratch)[..keys.len()]
    };

    let has_shared_ranks = ranker.encode(keys, ranks);
    words::sort_polling(ranker.level, ranks, cast_slice_mut(spare), poll)?;
    if in_place {
        ranker.decode_in_place(out.keys);
    } else {
        ranker.decode(cast_slice_mut(scratch), out.keys);
    }

    out.positions.fill(0);
    if !has_shared_ranks {
        return Ok(());
    }

    // A rank does not say which zero or which NaN it stood for, so those are fetched again, in
    // order.
    for rank in ranker.shared_ranks() {
        let mut slots = ranker.range_of(rank, out.keys);
        for (number, chunk) in keys.chunks(SCAN).enumerate() {
            if slots.is_empty() {
                break;
            }
            for (i, slot) in ranker.scan(chunk, |other| other == rank).zip(&mut slots) {
                out.keys[slot] = chunk[i];
                if let Some(position) = out.positions.get_mut(slot) {
                    *position = first + (number * SCAN + i) as u32;
                }
            }
        }
    }
    Ok(())
}

/// Writes the first records of the sorted row, as many as `out` holds. Positions count from
/// `first`.
pub(super) fn sort_records<K: Key>(
    ranker: Ranker<K>,
    row: Records<K>,
    first: u32,
    mut out: RecordsMut<K>,
    scratch: &mut [i64],
    poll: Poll<'_>,
) -> Result<(), Fault> {
    let len = row.keys.len();
    let keep = out.keys.len();
    let (spare, scratch) = scratch.split_at_mut(len.min(SPARE));

    let words = if let Some(filter) = Filter::new(len, keep) {
        let (survivors, ranks) = scratch.split_at_mut(filter.max_survivors());
        let count = filter.apply(
            ranker,
            row.keys,
            cast_slice_mut(ranks),
            cast_slice_mut(spare),
            survivors,
        );
        &mut survivors[..count]
    } else {
        ranker.pack(row.keys, 0, scratch);
        &mut scratch[..len]
    };

    words::sort_polling(ranker.level, words, spare, poll)?;
    if Ranker::<K>::WIDE {
        break_ties(
            ranker.level,
            words,
            spare,
            &[&|i| ranker.low_digit(row.keys[i])],
        );
    }

    out.gather(ranker, words, row, Records::NONE);
    for (position, &word) in out.positions.iter_mut().zip(&*words) {
        *position = first + order::index(word) as u32;
    }
    Ok(())
}
