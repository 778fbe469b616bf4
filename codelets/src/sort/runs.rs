//! A stretch of the stable merge of two sorted runs.
//!
//! A binary search finds where the stretch starts in each run, so several tiles can share one
//! merge. Equal keys go by position if the runs have positions, and otherwise those of the first
//! run come first.

use bytemuck::cast_slice_mut;
use fearless_simd::Level;

use super::key::{Key, Ranker};
use super::order::{break_ties, digit, word};
use super::records::{Records, RecordsMut, gather, nth};
use super::words::Word;

/// The most records merged at a time, so that their words stay in cache.
const MAX_PIECE: usize = 8192;

/// The scratch words with which [`merge`] writes `len` records: two for each record of a piece, in
/// at most `max_bytes`.
pub(super) fn scratch(len: usize, max_bytes: u64) -> usize {
    let room = max_bytes / (2 * size_of::<i64>() as u64);
    2 * len.min(room.clamp(1, MAX_PIECE as u64) as usize)
}

/// Fills `out` with the merged records that follow the first `skip`. `bare` runs have no values,
/// and their positions are right only for keys of shared ranks.
pub(super) fn merge<K: Key>(
    ranker: Ranker<K>,
    [a, b]: [Records<K>; 2],
    skip: usize,
    bare: bool,
    mut out: RecordsMut<K>,
    scratch: &mut [i64],
) {
    let mut i = count_from_first(ranker, a, b, skip);
    let mut j = skip - i;
    let piece = (scratch.len() / 2).max(1);
    for start in (0..out.keys.len()).step_by(piece) {
        let len = piece.min(out.keys.len() - start);
        let a = a.slice(i..a.keys.len());
        let b = b.slice(j..b.keys.len());
        let from_a = count_from_first(ranker, a, b, len);

        let merge_piece = if bare { merge_bare } else { merge_records };
        merge_piece(
            ranker,
            a.slice(0..from_a),
            b.slice(0..len - from_a),
            out.slice(start..start + len),
            scratch,
        );
        i += from_a;
        j += len - from_a;
    }
}

/// How many of the first `count` merged records come from `a`.
fn count_from_first<K: Key>(
    ranker: Ranker<K>,
    a: Records<K>,
    b: Records<K>,
    count: usize,
) -> usize {
    let mut low = count.saturating_sub(b.keys.len());
    let mut high = count.min(a.keys.len());
    let is_taken = |i: usize| {
        let j = count - i - 1;
        let by_position = || a.positions.get(i).cmp(&b.positions.get(j));
        ranker
            .rank(a.keys[i])
            .cmp(&ranker.rank(b.keys[j]))
            .then_with(by_position)
            .is_le()
    };

    // Most of the runs that meet in a bitonic network do not overlap, so try the extremes first.
    if low == high || !is_taken(low) {
        return low;
    } else if is_taken(high - 1) {
        return high;
    }

    while low < high {
        let middle = low.midpoint(high);
        if is_taken(middle) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    low
}

/// The run that has all the records, if the other has none.
fn only_source<'a, K>(a: Records<'a, K>, b: Records<'a, K>) -> Option<Records<'a, K>> {
    if a.keys.is_empty() {
        Some(b)
    } else {
        b.keys.is_empty().then_some(a)
    }
}

fn merge_bare<K: Key>(
    ranker: Ranker<K>,
    a: Records<K>,
    b: Records<K>,
    mut out: RecordsMut<K>,
    scratch: &mut [i64],
) {
    if let Some(run) = only_source(a, b) {
        out.keys.copy_from_slice(run.keys);
    } else {
        let (ranks, merged) =
            cast_slice_mut(scratch)[..2 * out.keys.len()].split_at_mut(out.keys.len());
        let (a_ranks, b_ranks) = ranks.split_at_mut(a.keys.len());
        ranker.encode(a.keys, a_ranks);
        ranker.encode(b.keys, b_ranks);
        Word::merge(ranker.level, a_ranks, b_ranks, merged);
        ranker.decode(merged, out.keys);
    }

    // A rank does not say which zero or which NaN it stood for, so those are merged again.
    out.positions.fill(0);
    for rank in ranker.shared_ranks() {
        let slots = ranker.range_of(rank, out.keys);
        if !slots.is_empty() {
            let [a, b] = [a, b].map(|run| run.slice(ranker.range_of(rank, run.keys)));
            merge_ties(ranker.level, a, b, out.slice(slots), scratch);
        }
    }
}

/// Merges bare runs whose keys are all equal.
fn merge_ties<K: Key>(
    level: Level,
    a: Records<K>,
    b: Records<K>,
    mut out: RecordsMut<K>,
    scratch: &mut [i64],
) {
    if let Some(run) = only_source(a, b) {
        return out.copy(run);
    }
    if a.positions.is_empty() && b.positions.is_empty() {
        let (from_a, from_b) = out.keys.split_at_mut(a.keys.len());
        from_a.copy_from_slice(a.keys);
        from_b.copy_from_slice(b.keys);
        return;
    }

    let (words, merged) = scratch[..2 * out.keys.len()].split_at_mut(out.keys.len());
    let (a_words, b_words) = words.split_at_mut(a.keys.len());
    for (words, positions, first) in [
        (&mut *a_words, a.positions, 0),
        (&mut *b_words, b.positions, a.keys.len()),
    ] {
        for (i, (slot, &position)) in words.iter_mut().zip(positions).enumerate() {
            *slot = word(digit(position), first + i);
        }
    }

    Word::merge(level, a_words, b_words, merged);
    gather(merged, a.keys, b.keys, out.keys);
    gather(merged, a.positions, b.positions, out.positions);
}

fn merge_records<K: Key>(
    ranker: Ranker<K>,
    a: Records<K>,
    b: Records<K>,
    mut out: RecordsMut<K>,
    scratch: &mut [i64],
) {
    if let Some(run) = only_source(a, b) {
        return out.copy(run);
    }

    let (words, merged) = scratch[..2 * out.keys.len()].split_at_mut(out.keys.len());
    let (a_words, b_words) = words.split_at_mut(a.keys.len());
    ranker.pack(a.keys, 0, a_words);
    ranker.pack(b.keys, a.keys.len(), b_words);
    Word::merge(ranker.level, a_words, b_words, merged);

    let low_digit = |i| ranker.low_digit(nth(a.keys, b.keys, i));
    let position = |i| digit(nth(a.positions, b.positions, i));
    let tie_breakers: &[&dyn Fn(usize) -> i32] = match (Ranker::<K>::WIDE, a.positions.is_empty()) {
        (true, false) => &[&low_digit, &position],
        (true, true) => &[&low_digit],
        (false, false) => &[&position],
        (false, true) => &[],
    };
    break_ties(ranker.level, merged, words, tie_breakers);
    out.gather(ranker, merged, a, b);
}
