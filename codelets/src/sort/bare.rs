//! The stable sort of one row of *bare* keys, which have nothing to follow them about.
//!
//! Equal ranks nearly always stand for equal bits, so the ranks are put in order by any means and
//! turned back into keys. The first of these that suits the row is used:
//!
//! | the keys | are |
//! | --- | --- |
//! | are in order, or in reverse | copied |
//! | have a few values | [tallied](super::tally) |
//! | lie in a range much shorter than the row | counted in a table |
//! | have 64 bits, in a range of 32 | sorted as 32-bit words |
//! | are anything else | sorted as their ranks |

use bytemuck::{Pod, cast, cast_slice, cast_slice_mut};
use fearless_simd::{Level, dispatch};
use poplar_sim::Fault;

use super::key::{Key, Ranker};
use super::order::Digits;
use super::radix;
use super::records::RecordsMut;
use super::scan::{SCAN, Trend, set_bits};
use super::tally::{Counter, Tally};
use super::words::{self, Poll, SPARE, Word};

/// A shorter row is sorted sooner than its range can be put to use.
const MIN_RANGED_LEN: usize = 128;
/// A table pays if it has this many keys for each counter.
const KEYS_PER_COUNTER: usize = 2;
/// A larger table would leave the caches.
const MAX_COUNTERS: usize = 1 << 20;
/// Up to this many copies of a key are written with no branch on their number.
const FEW_COPIES: usize = 8;

/// The scratch words that [`sort`] needs for `len` keys of `key_size` bytes. If it `is_roomy`,
/// there are enough for every way of sorting them.
pub(super) fn scratch(len: usize, key_size: usize, is_roomy: bool) -> usize {
    // Ranks are sorted in the output, unless they are wider than the keys. Two fit in a word.
    let needs_ranks = is_roomy || key_size < size_of::<i32>();
    let ranks = if needs_ranks { len.div_ceil(2) } else { 0 };
    len.min(SPARE) + ranks
}

/// Sorts all the keys. Positions count from `first`, and are right only for keys of shared ranks.
pub(super) fn sort<K: Key>(
    ranker: Ranker<K>,
    keys: &[K],
    first: u32,
    out: RecordsMut<K>,
    scratch: &mut [i64],
    poll: Poll<'_>,
) -> Result<(), Fault> {
    let may_have_lost_bits = match ranker.trend(keys) {
        Some(Trend::Rising) => {
            out.keys.copy_from_slice(keys);
            false
        }
        Some(Trend::Falling) => reverse(ranker.level, keys, out.keys),
        None if tally(ranker, keys, out.keys) => true,
        None if sort_in_range(ranker, keys, out.keys, scratch, poll)? => true,
        None => sort_ranks(ranker, keys, out.keys, scratch, poll)?,
    };

    if may_have_lost_bits || !out.positions.is_empty() {
        restore_ties(ranker, keys, first, out);
    }
    Ok(())
}

/// Writes the keys backwards, and says whether that may have swapped ties of different bits.
fn reverse<K: Key>(level: Level, keys: &[K], out: &mut [K]) -> bool {
    dispatch!(level, _ => {
        let mut lost = 0u32;
        for (slot, &key) in out.iter_mut().zip(keys.iter().rev()) {
            *slot = key;
            lost |= u32::from(key.is_lost_in_rank());
        }
        lost != 0
    })
}

/// Sorts keys that have few values, and says whether they did.
fn tally<K: Key>(ranker: Ranker<K>, keys: &[K], out: &mut [K]) -> bool {
    match size_of::<K>() {
        // A table of all the bytes is small enough for any row that could be tallied.
        1 => false,
        2 => tally_as::<K, i16>(ranker, keys, out),
        _ => tally_as::<K, K::Rank>(ranker, keys, out),
    }
}

/// `Bits` has the size of a key.
fn tally_as<K: Key, Bits: Counter + Pod>(ranker: Ranker<K>, keys: &[K], out: &mut [K]) -> bool {
    let Some(tally) = Tally::<Bits>::of(ranker.level, cast_slice(keys)) else {
        return false;
    };
    tally.write(|bits| ranker.rank(cast(bits)), cast_slice_mut(out));
    true
}

/// Sorts keys whose range is short, and says whether it was.
fn sort_in_range<K: Key>(
    ranker: Ranker<K>,
    keys: &[K],
    out: &mut [K],
    scratch: &mut [i64],
    poll: Poll<'_>,
) -> Result<bool, Fault> {
    // The ranks of full-sized floats lie far apart, however near their values are.
    let is_sparse = K::INTEGER.is_none() && size_of::<K>() >= size_of::<f32>();
    if is_sparse || keys.len() < MIN_RANGED_LEN {
        return Ok(false);
    }

    let range = ranker.range(keys);
    let least: i64 = (*range.start()).into();
    let span = least.abs_diff((*range.end()).into());
    let scratch: &mut [i32] = cast_slice_mut(scratch);
    let most_counters = (keys.len() / KEYS_PER_COUNTER).min(MAX_COUNTERS);
    if span < most_counters.min(scratch.len()) as u64 {
        let counters = cast_slice_mut(&mut scratch[..=span as usize]);
        count(ranker, keys, least, counters, out);
        return Ok(true);
    }

    let digits = Digits::spanning(ranker, range);
    let has_room = scratch.len() >= keys.len() + keys.len().min(SPARE);
    if !(Ranker::<K>::WIDE && digits.are_exact() && has_room) {
        return Ok(false);
    }
    let (narrow, spare) = scratch.split_at_mut(keys.len());
    digits.encode(keys, narrow);
    words::sort_first(ranker.level, narrow, spare, keys.len(), poll)?;
    digits.decode(narrow, out);
    Ok(true)
}

/// A counting sort, with a counter for each rank from `least` on.
fn count<K: Key>(ranker: Ranker<K>, keys: &[K], least: i64, counters: &mut [u32], out: &mut [K]) {
    counters.fill(0);
    radix::count(
        keys,
        |key| (ranker.rank(key).into() - least) as usize,
        counters,
    );

    let mut start = 0;
    for (offset, &copies) in counters.iter().enumerate() {
        let key = ranker.key(Word::truncate(least + offset as i64));
        let copies = copies as usize;
        match out[start..].first_chunk_mut() {
            // The next keys overwrite any copies too many.
            Some(few) if copies <= FEW_COPIES => *few = [key; FEW_COPIES],
            _ => out[start..][..copies].fill(key),
        }
        start += copies;
    }
}

/// Sorts any keys, and says whether the bits of one were lost in its rank.
fn sort_ranks<K: Key>(
    ranker: Ranker<K>,
    keys: &[K],
    out: &mut [K],
    scratch: &mut [i64],
    poll: Poll<'_>,
) -> Result<bool, Fault> {
    let (spare, scratch) = scratch.split_at_mut(keys.len().min(SPARE));
    let in_place = size_of::<K>() == size_of::<K::Rank>();
    let ranks = if in_place {
        cast_slice_mut(out)
    } else {
        &mut cast_slice_mut(scratch)[..keys.len()]
    };

    let has_lost_bits = ranker.encode(keys, ranks);
    words::sort_first(ranker.level, ranks, cast_slice_mut(spare), keys.len(), poll)?;
    if in_place {
        ranker.decode_in_place(out);
    } else {
        ranker.decode(cast_slice_mut(scratch), out);
    }
    Ok(has_lost_bits)
}

/// A rank does not say which zero or which NaN it stood for, so those are fetched again, in order.
fn restore_ties<K: Key>(ranker: Ranker<K>, keys: &[K], first: u32, out: RecordsMut<K>) {
    out.positions.fill(0);
    for rank in ranker.shared_ranks() {
        let mut slots = ranker.range_of(rank, out.keys);
        for (number, chunk) in keys.chunks(SCAN).enumerate() {
            if slots.is_empty() {
                break;
            }
            for (i, slot) in set_bits(ranker.with_rank(chunk, rank)).zip(&mut slots) {
                out.keys[slot] = chunk[i];
                if let Some(position) = out.positions.get_mut(slot) {
                    *position = first + (number * SCAN + i) as u32;
                }
            }
        }
    }
}
