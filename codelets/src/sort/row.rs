//! The stable sort of one row that a tile holds whole.

use bytemuck::cast_slice_mut;

use super::key::{Key, Ranker, SCAN};
use super::order::{self, break_ties};
use super::records::{Records, RecordsMut};
use super::select::Filter;
use super::words::{self, SPARE};

/// The scratch words that [`sort_bare`] needs for `len` keys of `key_size` bytes.
pub(super) fn bare_scratch(len: usize, key_size: usize) -> usize {
    len.min(SPARE) + if key_size < 4 { len.div_ceil(2) } else { 0 }
}

/// The scratch words that [`sort_records`] needs for the first `keep` of `len` keys.
pub(super) fn records_scratch(len: usize, keep: usize) -> usize {
    len.min(SPARE)
        + Filter::new(len, keep).map_or(len, |filter| 2 * filter.chunks + filter.max_survivors())
}

/// Sorts keys with no values, by sorting their ranks. Positions are right only for keys of shared ranks.
pub(super) fn sort_bare<K: Key>(
    ranker: Ranker<K>,
    keys: &[K],
    first: u32,
    out: RecordsMut<K>,
    scratch: &mut [i64],
) {
    let (spare, scratch) = scratch.split_at_mut(keys.len().min(SPARE));
    let in_place = size_of::<K>() == size_of::<K::Rank>();
    let ranks = if in_place {
        cast_slice_mut(out.keys)
    } else {
        &mut cast_slice_mut(scratch)[..keys.len()]
    };
    let has_shared_ranks = ranker.encode(keys, ranks);
    words::sort(ranker.level, ranks, cast_slice_mut(spare));
    if in_place {
        ranker.decode_in_place(out.keys);
    } else {
        ranker.decode(cast_slice_mut(scratch), out.keys);
    }

    out.positions.fill(0);
    if !has_shared_ranks {
        return;
    }
    // A rank does not say which zero or which NaN it stood for, so those are fetched again, in order.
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
}

/// Writes the first records of the sorted row, as many as `out` holds. Positions count from `first`.
pub(super) fn sort_records<K: Key>(
    ranker: Ranker<K>,
    row: Records<K>,
    first: u32,
    mut out: RecordsMut<K>,
    scratch: &mut [i64],
) {
    let (len, keep) = (row.keys.len(), out.keys.len());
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
    words::sort(ranker.level, words, spare);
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
}
