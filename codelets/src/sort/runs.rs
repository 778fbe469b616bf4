//! A stretch of the stable merge of a few sorted runs.
//!
//! A search finds where the stretch starts in each run, so several tiles can share one merge. It is
//! then written a piece at a time: the piece's records become words, one run after another, and
//! those are merged in pairs.

use bytemuck::cast_slice_mut;
use fearless_simd::Level;

use super::key::{Key, Ranker};
use super::order::{Digits, break_ties, digit, word};
use super::records::{Records, RecordsMut};
use super::stretch::{MAX_RUNS, MergeCursor, Runs};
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
/// and only their keys of shared ranks have positions, which are all that it writes.
pub(super) fn merge<K: Key>(
    ranker: Ranker<K>,
    runs: &Runs<K>,
    skip: usize,
    bare: bool,
    mut out: RecordsMut<K>,
    scratch: &mut [i64],
) {
    let merge_piece = if bare { merge_bare } else { merge_records };
    let longest_piece = (scratch.len() / 2).max(1);

    let mut cursor = MergeCursor::new(ranker, runs, bare);
    cursor.skip(skip);
    for start in (0..out.keys.len()).step_by(longest_piece) {
        let len = longest_piece.min(out.keys.len() - start);
        let piece = cursor.take(len);
        merge_piece(ranker, &piece, out.slice(start..start + len), scratch);
    }
}

fn merge_bare<K: Key>(
    ranker: Ranker<K>,
    runs: &Runs<K>,
    mut out: RecordsMut<K>,
    scratch: &mut [i64],
) {
    if let [only] = runs.as_slice() {
        out.keys.copy_from_slice(only.keys);
    } else {
        let encode = |run: &Records<K>, _, ranks: &mut _| _ = ranker.encode(run.keys, ranks);
        let (merged, _) = merge_words(ranker.level, runs, encode, cast_slice_mut(scratch));
        ranker.decode(merged, out.keys);
    }

    // A rank does not say which zero or which NaN it stood for, so those are merged again.
    for rank in ranker.shared_ranks() {
        let slots = ranker.range_of(rank, out.keys);
        if !slots.is_empty() {
            let ties = runs.with_rank(ranker, rank);
            merge_ties(ranker.level, &ties, out.slice(slots), scratch);
        }
    }
}

/// Merges bare runs whose keys are all equal.
fn merge_ties<K: Key>(level: Level, runs: &Runs<K>, mut out: RecordsMut<K>, scratch: &mut [i64]) {
    let sources = runs.as_slice();
    if sources.len() == 1 || sources[0].positions.is_empty() {
        let mut start = 0;
        for &run in sources {
            out.slice(start..start + run.keys.len()).copy(run);
            start += run.keys.len();
        }
        return;
    }

    let by_position = |run: &Records<K>, first, words: &mut [i64]| {
        for (i, (slot, &position)) in words.iter_mut().zip(run.positions).enumerate() {
            *slot = word(digit(position), first + i);
        }
    };
    let (merged, spare) = merge_words(level, runs, by_position, scratch);
    out.gather(merged, None, sources, spare);
}

fn merge_records<K: Key>(
    ranker: Ranker<K>,
    runs: &Runs<K>,
    mut out: RecordsMut<K>,
    scratch: &mut [i64],
) {
    let sources = runs.as_slice();
    if let &[only] = sources {
        return out.copy(only);
    }

    let digits = Digits::spanning(ranker, runs.range(ranker));
    let pack = |run: &Records<K>, first, words: &mut _| digits.pack(run.keys, first, words);
    let (merged, spare) = merge_words(ranker.level, runs, pack, scratch);

    let second = |record| {
        let (run, i) = runs.locate(record);
        digits.second(run.keys[i])
    };
    let position = |record| {
        let (run, i) = runs.locate(record);
        digit(run.positions[i])
    };
    let tie_breakers: &[&dyn Fn(usize) -> i32] =
        match (digits.are_exact(), sources[0].positions.is_empty()) {
            (false, false) => &[&second, &position],
            (false, true) => &[&second],
            (true, false) => &[&position],
            (true, true) => &[],
        };
    break_ties(ranker.level, merged, spare, tie_breakers);
    out.gather(merged, Some(digits), sources, spare);
}

/// Merges runs as words, and returns those with as many that are spare. `write_words`
/// is given a run, the number of its first record, and the place for its words.
fn merge_words<'a, K: Key, W: Word>(
    level: Level,
    runs: &Runs<K>,
    write_words: impl Fn(&Records<K>, usize, &mut [W]),
    scratch: &'a mut [W],
) -> (&'a mut [W], &'a mut [W]) {
    let len = runs.records();
    let (mut words, mut spare) = scratch[..2 * len].split_at_mut(len);

    // Sorted stretch `i` lies between bounds `i` and `i + 1`. A run may carry on the one before.
    let mut bounds = [len; MAX_RUNS + 1];
    let mut stretches = 0;
    let mut start = 0;
    for run in runs.as_slice() {
        write_words(run, start, &mut words[start..][..run.keys.len()]);
        if start == 0 || words[start] < words[start - 1] {
            bounds[stretches] = start;
            stretches += 1;
        }
        start += run.keys.len();
    }

    let mut width = 1;
    while width < stretches {
        for first in (0..stretches).step_by(2 * width) {
            let bound = |i: usize| bounds[first + i * width];
            let (a, b) = words[bound(0)..bound(2)].split_at(bound(1) - bound(0));
            W::merge(level, a, b, &mut spare[bound(0)..bound(2)]);
        }
        std::mem::swap(&mut words, &mut spare);
        width *= 2;
    }
    (words, spare)
}
