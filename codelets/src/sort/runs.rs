//! A stretch of the stable merge of two sorted runs.
//!
//! A binary search finds where the stretch starts in each run, so several tiles can share one merge. Equal
//! keys go by position if the runs have positions, and otherwise those of the first run come first.

use bytemuck::cast_slice_mut;

use super::key::{Key, Ranker};
use super::order::{break_ties, digit};
use super::records::{Records, RecordsMut, nth};
use super::words::Word;

/// The records merged at a time, so that their words stay in cache.
const PIECE: usize = 8192;

/// The scratch words that [`merge`] needs to write `len` records.
pub(super) fn scratch(len: usize) -> usize {
    2 * len.min(PIECE)
}

/// Fills `out` with the merged records that follow the first `skip`. `bare` runs have no values, and their
/// positions are right only for keys of shared ranks.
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
    for start in (0..out.keys.len()).step_by(PIECE) {
        let len = PIECE.min(out.keys.len() - start);
        let (a, b) = (a.slice(i..a.keys.len()), b.slice(j..b.keys.len()));
        let from_a = count_from_first(ranker, a, b, len);
        let merge_piece = if bare { merge_bare } else { merge_records };
        merge_piece(
            ranker,
            a.slice(0..from_a),
            b.slice(0..len - from_a),
            out.slice(start..start + len),
            scratch,
        );
        (i, j) = (i + from_a, j + len - from_a);
    }
}

/// How many of the first `count` merged records come from `a`.
fn count_from_first<K: Key>(ranker: Ranker<K>, a: Records<K>, b: Records<K>, count: usize) -> usize {
    let (mut low, mut high) = (count.saturating_sub(b.keys.len()), count.min(a.keys.len()));
    while low < high {
        let i = low.midpoint(high);
        let j = count - i - 1;
        let by_position = || a.positions.get(i).cmp(&b.positions.get(j));
        if ranker.rank(a.keys[i]).cmp(&ranker.rank(b.keys[j])).then_with(by_position).is_le() {
            low = i + 1;
        } else {
            high = i;
        }
    }
    low
}

fn merge_bare<K: Key>(
    ranker: Ranker<K>,
    a: Records<K>,
    b: Records<K>,
    mut out: RecordsMut<K>,
    scratch: &mut [i64],
) {
    let (ranks, merged) = cast_slice_mut(scratch)[..2 * out.keys.len()].split_at_mut(out.keys.len());
    let (a_ranks, b_ranks) = ranks.split_at_mut(a.keys.len());
    ranker.encode(a.keys, a_ranks);
    ranker.encode(b.keys, b_ranks);
    Word::merge(ranker.level, a_ranks, b_ranks, merged);
    ranker.decode(merged, out.keys);

    // A rank does not say which zero or which NaN it stood for, so those are merged again, as records.
    out.positions.fill(0);
    for rank in ranker.shared_ranks() {
        let slots = ranker.range_of(rank, out.keys);
        if !slots.is_empty() {
            let [a, b] = [a, b].map(|run| run.slice(ranker.range_of(rank, run.keys)));
            merge_records(ranker, a, b, out.slice(slots), scratch);
        }
    }
}

fn merge_records<K: Key>(
    ranker: Ranker<K>,
    a: Records<K>,
    b: Records<K>,
    mut out: RecordsMut<K>,
    scratch: &mut [i64],
) {
    let (words, merged) = scratch[..2 * out.keys.len()].split_at_mut(out.keys.len());
    let (a_words, b_words) = words.split_at_mut(a.keys.len());
    ranker.pack(a.keys, 0, a_words);
    ranker.pack(b.keys, a.keys.len(), b_words);
    Word::merge(ranker.level, a_words, b_words, merged);
    if !a.keys.is_empty() && !b.keys.is_empty() {
        let digits: [&dyn Fn(usize) -> i32; 2] =
            [&|i| ranker.low_digit(nth(a.keys, b.keys, i)), &|i| digit(nth(a.positions, b.positions, i))];
        let wanted = usize::from(!Ranker::<K>::WIDE)..1 + usize::from(!a.positions.is_empty());
        break_ties(ranker.level, merged, words, &digits[wanted]);
    }
    out.gather(ranker, merged, a, b);
}
