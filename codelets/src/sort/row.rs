//! The stable sort of one row of records that a tile holds whole, or the start of that sort.
//!
//! The row is sorted as words that join a rank to its index, and its columns are then fetched in
//! that order.

use bytemuck::cast_slice_mut;
use poplar_sim::Fault;

use super::key::{Key, Ranker};
use super::order::{Digits, digit_of, index};
use super::radix;
use super::records::{Records, RecordsMut};
use super::scan::Trend;
use super::select::Filter;
use super::vectors::Lane;
use super::words::{Poll, SPARE};

/// The scratch words that [`sort`] needs for the first `keep` of `len` keys. If it `is_roomy`,
/// there are enough for a radix sort.
pub(super) fn scratch(len: usize, keep: usize, is_roomy: bool) -> usize {
    let spare = |words: usize| if is_roomy { words } else { words.min(SPARE) };
    match Filter::new(len, keep) {
        _ if keep <= 1 => 0,
        Some(filter) => filter.max_survivors() + spare(filter.max_survivors()).max(filter.spare()),
        None => len + spare(len),
    }
}

/// Writes the first records of the sorted row, as many as `out` holds. Positions count from
/// `first`.
pub(super) fn sort<K: Key>(
    ranker: Ranker<K>,
    row: Records<K>,
    first: u32,
    mut out: RecordsMut<K>,
    scratch: &mut [i64],
    poll: Poll<'_>,
) -> Result<(), Fault> {
    let len = row.keys.len();
    let keep = out.keys.len();
    if keep <= 1 {
        copy_from(row, ranker.first(row.keys).unwrap_or(0), first, out);
        return Ok(());
    }

    let (words, spare, digits) = if let Some(filter) = Filter::new(len, keep) {
        let (words, spare) = scratch.split_at_mut(filter.max_survivors());
        let survivors = filter.apply(ranker, row.keys, words, cast_slice_mut(spare), poll)?;
        (survivors.words, spare, survivors.digits)
    } else {
        let trend = ranker.trend(row.keys);
        if trend == Some(Trend::Rising) {
            copy_from(row, 0, first, out);
            return Ok(());
        }

        let (words, spare) = scratch.split_at_mut(len);
        let digits = digits_of(ranker, row.keys);
        digits.pack(row.keys, 0, words);
        if trend == Some(Trend::Falling) {
            reverse_stably(words);
        }
        (words, spare, digits)
    };

    let order = digits.sort(row.keys, words, spare, keep, poll)?;
    out.gather(order, Some(digits), &[row], &mut []);
    for (position, &word) in out.positions.iter_mut().zip(order) {
        *position = first + index(word) as u32;
    }
    Ok(())
}

/// Fills `out` with the records from `start` on.
#[inline]
fn copy_from<K: Key>(row: Records<K>, start: usize, first: u32, mut out: RecordsMut<K>) {
    out.copy(row.slice(start..start + out.keys.len()));
    for (i, position) in out.positions.iter_mut().enumerate() {
        *position = first + (start + i) as u32;
    }
}

/// Looks at the range of the keys only where it can save a digit, or a pass of a radix sort.
fn digits_of<K: Key>(ranker: Ranker<K>, keys: &[K]) -> Digits<K> {
    let range = match Ranker::<K>::WIDE || keys.len() >= radix::MIN_LEN {
        true => ranker.range(keys),
        false => !K::Rank::LAST..=K::Rank::LAST,
    };
    Digits::spanning(ranker, range)
}

/// Reverses the order of the digits, but not that of words with the same digit.
fn reverse_stably(words: &mut [i64]) {
    words.reverse();
    for ties in words.chunk_by_mut(|&a, &b| digit_of(a) == digit_of(b)) {
        ties.reverse();
    }
}
