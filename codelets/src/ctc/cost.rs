//! The worker cycles of each part of the search. Planners use the same figures.
//!
//! An instruction is one cycle and handles a pair of `f32`s. The figures that are marked as the
//! vendor's come from its instruction set and its estimators. The rest are our count of the
//! instructions in each loop.

use poplar_sim::Target;

use super::format::{BLOCK_LEN, FrameFormat, InputKind, SearchFormat};

/// The vendor's figure for one exponential.
const EXP: u64 = 3;
/// The vendor's figure for one logarithm.
const LOG: u64 = 6;
/// The vendor's figure for one log-add.
const LOG_ADD: u64 = 20;
/// The vendor's figure for ranking against two other candidates.
const RANK_PAIR: u64 = 3;

/// Unpacking a vertex's pointers, and finding a worker's share.
const PROLOGUE: u64 = 22;
/// One comparison of a merge sort, with its loads, its store and its branch.
const SORT_COMPARISON: u64 = 6;

/// Forming a copy: three loads, two adds and a store.
pub const COPY: u64 = 6;
/// Merging a copy: following the parent, choosing its total, two log-adds, and packing the result.
pub const MERGE: u64 = 16 + 2 * LOG_ADD;
/// Forming an extension: comparing the last label, an add, and packing the candidate.
pub const EXTEND: u64 = 10;
/// Checking an extension: unpacking it, and about one level of a tree of children.
pub const SELECT: u64 = 11;
/// Putting a ranked candidate in its place: two loads, a comparison, a branch and a store.
pub const PLACE: u64 = 5;
/// Making a beam of a winner: moving and rebasing it, two wide multiplications for its spelling, a
/// probe of the table, and its links.
pub const ADVANCE: u64 = 66;
/// Keeping a winner in the history: a load, finding its label, and a store.
pub const RECORD: u64 = 4;
/// Following one path through one frame.
pub const TRACE: u64 = 9;
/// Taking one beam's record into a stream's tree: a node, and the counts of its holders.
pub const GROW: u64 = 24;
/// Moving one label towards its place: a load, a test, its distance, a bounds check and a store.
pub const SHIFT: u64 = 7;
/// Unpacking one label: a load, a test and a store.
pub const UNPACK: u64 = 3;
/// Testing whether a frame is padding, which its first number nearly always settles.
pub const TEST_PADDING: u64 = 6;

/// A vertex whose workers share `items`, each of `each` cycles.
pub fn shared(target: &Target, items: usize, each: u64) -> u64 {
    serial(items.div_ceil(target.workers), each)
}

/// A vertex that does `items` on one worker.
pub fn serial(items: usize, each: u64) -> u64 {
    PROLOGUE + items as u64 * each
}

/// A vertex whose workers share the copying of some words.
pub fn moving(target: &Target, words: usize) -> u64 {
    shared(target, words.div_ceil(2), 1)
}

/// The price of arithmetic on the frames' numbers, where that of `float32` is 1.
#[inline(always)]
fn slowdown(format: FrameFormat) -> u64 {
    if format.is_wide() {
        format.f64_slowdown.into()
    } else {
        1
    }
}

/// Finding the log-probability of one class.
#[inline(always)]
pub fn look_up(format: FrameFormat) -> u64 {
    /// Loading the class, checking it, loading its number and storing the result.
    const FETCH: u64 = 4;
    /// The two terms of the normaliser.
    const SUBTRACT: u64 = 2;

    let convert = match format.kind {
        InputKind::Unstated | InputKind::Logits => SUBTRACT,
        InputKind::LogProbs => 0,
        InputKind::Probs => LOG,
    };
    FETCH + convert * slowdown(format)
}

/// One pass over some classes that spends `per_pair` on each two, after widening them if need be.
#[inline(always)]
fn pass(format: FrameFormat, classes: usize, per_pair: u64) -> u64 {
    let widen = u64::from(format.widening_len() > 0);
    classes.div_ceil(2) as u64 * (widen + per_pair * slowdown(format))
}

/// Measuring some classes of one frame, which only logits need.
#[inline(always)]
pub fn measure(format: FrameFormat, classes: usize) -> u64 {
    /// A maximum, a subtraction, two exponentials and an add.
    const MEASURE_PAIR: u64 = 3 + 2 * EXP;

    if format.kind.is_logits() {
        pass(format, classes, MEASURE_PAIR)
    } else {
        0
    }
}

/// Shortlisting some classes of one frame, of which `examined` were looked at one by one.
#[inline(always)]
pub fn shortlist(format: FrameFormat, classes: usize, examined: usize) -> u64 {
    /// Finding the frame, and working out its normaliser.
    const START: u64 = 30;
    /// A load, two comparisons and a branch.
    const COMPARE_PAIR: u64 = 4;
    /// Checking a class, packing it and piling it up.
    const EXAMINE: u64 = 8;
    /// A load and a maximum.
    const SURVEY_PAIR: u64 = 2;
    /// The peaks that a survey finds, and then sorts.
    const PEAKS: usize = 64;

    let survey = match format.surveys(classes) {
        true => pass(format, classes.min(BLOCK_LEN), SURVEY_PAIR) + sort(PEAKS),
        false => 0,
    };
    let examine = examined as u64 * EXAMINE + sort(examined);
    START + survey + pass(format, classes, COMPARE_PAIR) + examine
}

/// The classes that are examined one by one if they come in random order. The first are all
/// examined, unless a survey has set the bar. After those, each doubling of the classes that have
/// been seen brings about twice the shortlist over it.
pub fn typically_examined(format: FrameFormat, classes: usize) -> usize {
    let wanted = format.shortlist_len().max(1);
    if format.is_greedy() && !format.is_wide() {
        // The bar starts just under the likeliest class.
        return classes.min(wanted);
    }

    let first = match format.surveys(classes) {
        true => BLOCK_LEN,
        false => wanted,
    };
    let doublings = (classes / first).max(1).ilog2() as usize;
    classes.min(2 * wanted * (1 + doublings))
}

/// Turning the best classes of one frame into its shortlist.
#[inline(always)]
pub fn write_shortlist(format: FrameFormat) -> u64 {
    format.shortlist_len() as u64 * look_up(format)
}

/// Ranking one candidate in a group that is made of sorted runs of `run_len`.
pub fn rank(group_len: usize, run_len: usize) -> u64 {
    /// Loading the candidate, and capping and storing its rank.
    const START: u64 = 8;
    /// Finding the ends of a run.
    const START_SEARCH: u64 = 4;
    /// One step of a binary search.
    const HALVE: u64 = 5;

    if run_len == 1 {
        return START + RANK_PAIR * group_len as u64 / 2;
    }
    let other_runs = group_len.div_ceil(run_len) as u64 - 1;
    START + other_runs * (START_SEARCH + HALVE * u64::from(run_len.ilog2() + 1))
}

/// A merge sort.
#[inline(always)]
pub fn sort(len: usize) -> u64 {
    SORT_COMPARISON * len as u64 * u64::from(len.max(1).ilog2() + 1)
}

/// Turning a frame's winners into beams, and adding to the base. Each link may depend on those
/// before it, so one worker does it all.
#[inline(always)]
pub fn advance(format: FrameFormat, winners: usize) -> u64 {
    winners as u64 * ADVANCE + u64::from(format.f64_slowdown)
}

/// What a vertex that searches by itself did in one frame.
#[derive(Clone, Copy, Debug, Default)]
pub struct SerialWork {
    /// The beams that it copied.
    pub beams: usize,
    /// The classes by which it extended them.
    pub rows: usize,
    /// The candidates that it ranked.
    pub ranked: usize,
}

/// One frame of such a search, apart from the steps of its scorer.
#[inline(always)]
pub fn serial_frame(format: SearchFormat, work: SerialWork) -> u64 {
    /// Finding the frame, and starting each of its loops.
    const START: u64 = 40;
    /// A beam's part in setting the floor, and the test of its copy against it.
    const SET_FLOOR: u64 = 4;
    /// A beam's part in a row: the extension, the test for a child that absorbs it, and the test
    /// against the floor, each on two beams at a time.
    const ROW: u64 = 7;
    /// Putting a candidate on the pile.
    const PILE: u64 = 6;
    /// Choosing the two best paths of a beam, adding to its label's mass, and writing the record.
    const ALIGN: u64 = 30 + EXP;

    let record = if format.has_times { ALIGN } else { RECORD };
    let each_beam = look_up(format.frames) + COPY + MERGE + SET_FLOOR + record;
    START
        + work.beams as u64 * (each_beam + work.rows as u64 * ROW)
        + work.ranked as u64 * PILE
        + sort(work.ranked)
        + advance(format.frames, work.beams)
}

/// [`serial_frame`] for real speech, in which about three classes get past the floor.
pub fn typical_serial_frame(format: SearchFormat) -> u64 {
    let beams = format.frames.width as usize;
    let work = SerialWork {
        beams,
        rows: format.frames.shortlist_len().min(3),
        ranked: beams + beams / 2,
    };
    serial_frame(format, work)
}
