//! The lines that a kernel has fetched, and its requests for more.
//!
//! A kernel's work is made of *steps*, each of which reads a few lines and is tried again if one of
//! them is missing. The cache is a hash table that never evicts a single line, and is emptied whole
//! when it is half full.
//!
//! Invariant: the loop of rounds ends. The cache is emptied only if a step has finished since the
//! last time. Until one does, a crowded cache takes requests from the first waiting step alone, so
//! that step either finishes or fails the run for reading more than [`MAX_STEP_BYTES`].

use std::cell::Cell;

use bytemuck::cast_slice;
use poplar_sim::Fault;
use poplar_sim::codelet::Rows;

use super::MAX_READ;
use super::shard::{LINE_BYTES, LINE_WORDS, LineTag, Sharding};

/// The lines that the cache has room for.
const LINES: usize = 1024;
/// The most requests of one round.
const ROUND: usize = LINES / 8;
/// Past this many lines, with no step finished, the cache is crowded.
const CROWDED: usize = LINES / 4;
/// Past this many lines, it is emptied if a step has finished.
const HALF_FULL: usize = LINES / 2;
/// With more lines than this, another round would leave no free place to end a probe.
const FULL: usize = LINES - ROUND - 1;

/// The bytes of different lines that one step may read.
pub const MAX_STEP_BYTES: usize = (FULL - CROWDED - ROUND) * LINE_BYTES;

/// The count of lines, and whether a step has finished.
const HEAD_WORDS: usize = 2;
/// The words of a cache. All zeros is an empty one.
pub const CACHE_WORDS: usize = HEAD_WORDS + LINES * (1 + LINE_WORDS);

pub(crate) struct LineCache<'a> {
    sharding: Sharding,
    tags: &'a [LineTag],
    lines: &'a [[u8; LINE_BYTES]],
    /// Not zero if a step has finished since the cache was last emptied.
    has_progress: &'a Cell<u32>,
    is_crowded: bool,

    /// The slots for each shard.
    requests: &'a [Cell<LineTag>],
    requests_left: Cell<usize>,
    /// Whether the current step has missed.
    has_missed: Cell<bool>,
    reads: Cell<u64>,
}

impl<'a> LineCache<'a> {
    /// Takes in the `answers`, which have a row for each shard, and clears the `requests`.
    pub(super) fn open(
        sharding: Sharding,
        memory: &'a mut [u32],
        requests: &'a mut [LineTag],
        answers: Rows<'_, u32>,
    ) -> Result<Self, Fault> {
        let [count, has_progress, rest @ ..] = memory else {
            return Err(Fault::new("the cache of a table is too short"));
        };
        let (tags, lines) = rest.split_at_mut(LINES);
        if *count as usize > HALF_FULL && *has_progress != 0 {
            tags.fill(0);
            *count = 0;
            *has_progress = 0;
        }
        if *count as usize > FULL {
            let reason = format!("one step reads over {MAX_STEP_BYTES} bytes of its tables");
            return Err(Fault::new(reason));
        }

        for (slots, answers) in requests.chunks_mut(sharding.slots()).zip(answers) {
            let made = slots.iter_mut().take_while(|tag| **tag != 0);
            for (tag, line) in made.zip(answers.chunks_exact(LINE_WORDS)) {
                let place = place_of(tags, *tag);
                tags[place] = std::mem::take(tag);
                lines[place * LINE_WORDS..][..LINE_WORDS].copy_from_slice(line);
                *count += 1;
            }
        }

        Ok(Self {
            sharding,
            tags,
            lines: cast_slice(lines),
            is_crowded: *count as usize > CROWDED,
            has_progress: Cell::from_mut(has_progress),
            requests: Cell::from_mut(requests).as_slice_of_cells(),
            requests_left: Cell::new(ROUND),
            has_missed: Cell::new(false),
            reads: Cell::new(0),
        })
    }

    /// Up to [`MAX_READ`] bytes of a table, at the start of an array.
    #[inline(never)]
    pub(super) fn read(&self, table: usize, offset: usize, len: usize) -> Option<[u8; MAX_READ]> {
        let last = offset.checked_add(len.saturating_sub(1))?;
        let first_tag = self.sharding.line_of(table, offset)?;
        let last_tag = self.sharding.line_of(table, last)?;
        self.reads.set(self.reads.get() + 1);

        let [Some(first), Some(last)] = [first_tag, last_tag].map(|tag| self.line(tag)) else {
            self.has_missed.set(true);
            return None;
        };
        let both = [*first, *last];
        both.as_flattened()[offset % LINE_BYTES..]
            .first_chunk()
            .copied()
    }

    #[inline(never)]
    pub(super) fn expect(&self, table: usize, offset: usize) {
        if let Some(tag) = self.sharding.line_of(table, offset) {
            self.line(tag);
        }
    }

    /// Ends a step. Returns whether it missed, and so must be tried again.
    pub(crate) fn end_step(&self) -> bool {
        let has_missed = self.has_missed.take();
        if has_missed && self.is_crowded && self.has_progress.get() == 0 {
            self.requests_left.set(0);
        }
        has_missed
    }

    /// Notes that the result of a step has been kept, so that its lines are no longer needed.
    pub(crate) fn note_progress(&self) {
        self.has_progress.set(1);
    }

    /// Takes back the requests, which nobody will answer if the kernel has not stalled. There may be
    /// some, for lines that were expected and then not needed.
    pub(crate) fn withdraw_requests(&self) {
        self.requests.iter().for_each(|slot| slot.set(0));
    }

    /// The worker cycles that it has taken since it was opened.
    pub(crate) fn cycles(&self) -> u64 {
        /// Hashing a line's number, about one probe, and aligning the value.
        const READ: u64 = 14;
        /// Loading a slot, and testing it.
        const TEST_SLOT: u64 = 2;
        /// Finding a request's slot, and later a place for its answer and the move to that place.
        const FETCH: u64 = 24 + LINE_WORDS as u64;

        let requested = self.requests.iter().filter(|slot| slot.get() != 0).count();
        self.reads.get() * READ + self.requests.len() as u64 * TEST_SLOT + requested as u64 * FETCH
    }

    /// A line, if it is here. If it is not, it is requested if a slot is free.
    fn line(&self, tag: LineTag) -> Option<&[u8; LINE_BYTES]> {
        let place = place_of(self.tags, tag);
        if self.tags[place] == tag {
            return Some(&self.lines[place]);
        }

        let shard = (tag as usize - 1) / self.sharding.lines_per_shard;
        let slots = &self.requests[shard * self.sharding.slots()..][..self.sharding.slots()];
        let slot = slots.iter().find(|slot| [0, tag].contains(&slot.get()))?;
        if slot.get() == 0 {
            self.requests_left
                .set(self.requests_left.get().checked_sub(1)?);
            slot.set(tag);
        }
        None
    }
}

/// The place of a line, or the free one where it would go.
fn place_of(tags: &[LineTag], tag: LineTag) -> usize {
    /// 2³² over the golden ratio, which scatters neighbouring lines.
    const SCATTER: u32 = 0x9E37_79B9;

    let mut place = (tag.wrapping_mul(SCATTER) >> (u32::BITS - LINES.ilog2())) as usize;
    while tags[place] != 0 && tags[place] != tag {
        place = (place + 1) % LINES;
    }
    place
}
