//! Worker cycles of each part of the search, counted from its loop. Planners use the same figures.
//!
//! An instruction is one cycle and moves two `f32`s, except that `exp` takes 3 and `log` 6 for each. The
//! vendor prices a log-add at 20, and ranking at 3 for every two comparisons.

use poplar_sim::Target;

use super::{Format, InputKind, extension_count};

/// Unpacking a vertex's pointers and finding a worker's share.
const PROLOGUE: u64 = 22;
const LOG_ADD: u64 = 20;

/// Three loads, two adds and a store.
pub const COPY: u64 = 6;
/// Following the parent, choosing its total, two log-adds, and packing the candidate.
pub const MERGE: u64 = 16 + 2 * LOG_ADD;
/// Comparing the last label, an add, and packing the candidate.
pub const EXTEND: u64 = 10;
/// Unpacking the candidate, and about one level of a tree of children.
pub const SELECT: u64 = 11;
/// Moving a beam and its spelling, two wide multiplications, a table probe and the links.
pub const ADVANCE: u64 = 64;
/// One frame of one path.
pub const TRACE: u64 = 9;

/// A vertex whose workers share `items`, each of `each` cycles.
pub fn shared(target: &Target, items: usize, each: u64) -> u64 {
    PROLOGUE + items.div_ceil(target.workers) as u64 * each
}

/// A vertex that does `items` on one worker.
pub fn serial(items: usize, each: u64) -> u64 {
    PROLOGUE + items as u64 * each
}

/// Copying words, two at a time.
pub fn moving(target: &Target, words: usize) -> u64 {
    shared(target, words.div_ceil(2), 1)
}

/// Scoring one last label.
pub fn look_up(format: Format) -> u64 {
    4 + match format.kind {
        InputKind::Logits => 2,
        InputKind::LogProbs => 0,
        InputKind::Probs => 6,
    }
}

/// One frame's preparation, in which `contenders` classes beat the bar.
pub fn prepare(format: Format, contenders: usize) -> u64 {
    let classes = u64::from(format.classes);
    // Two comparisons and a branch for each pair, and then a subtraction, two exponentials and an add.
    let scan = classes.div_ceil(2)
        * if format.kind == InputKind::Logits {
            4 + 8
        } else {
            4
        };
    let widen = if format.is_half {
        classes.div_ceil(2)
    } else {
        0
    };
    30 + widen
        + scan
        + 8 * contenders as u64
        + sort(contenders)
        + format.shortlist_len() as u64 * look_up(format)
}

/// The contenders in a frame whose classes come in random order.
pub fn typical_contenders(format: Format) -> usize {
    let (classes, wanted) = (format.classes as usize, format.shortlist_len().max(1));
    classes.min(2 * wanted * (classes / wanted).max(1).ilog2() as usize + wanted)
}

/// Ranking one candidate in a group that is made of sorted runs of `run_len`.
pub fn rank(group_len: usize, run_len: usize) -> u64 {
    let searches =
        (group_len.div_ceil(run_len) as u64 - 1) * (4 + 5 * u64::from(run_len.ilog2() + 1));
    8 + if run_len == 1 {
        3 * group_len as u64 / 2
    } else {
        searches
    }
}

/// Placing one ranked candidate.
pub const PLACE: u64 = 5;

/// A merge sort, at 6 cycles a comparison.
fn sort(len: usize) -> u64 {
    6 * len as u64 * u64::from(len.max(1).ilog2() + 1)
}

/// One frame of the fused search, which looked at `extensions` and sorted `sorted` candidates.
pub fn fused_frame(format: Format, beams: usize, extensions: usize, sorted: usize) -> u64 {
    let each_beam = look_up(format) + COPY + MERGE + ADVANCE + 6;
    40 + beams as u64 * each_beam + extensions as u64 * (EXTEND + SELECT) + sort(sorted)
}

/// [`fused_frame`] for real speech, where the bar stops all but about two extensions a beam.
pub fn typical_fused_frame(format: Format) -> u64 {
    let width = format.width as usize;
    let extensions = extension_count(width, format.shortlist_len()).min(2 * width);
    fused_frame(format, width, extensions, width + extensions / 2)
}
