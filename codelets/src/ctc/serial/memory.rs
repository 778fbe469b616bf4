//! The memory of a search, which is one tensor so that it can outlast a vertex.
//!
//! Each property of the beams is an array of its own, which loops take a *block* of lanes at a
//! time. The lanes of a block that have no beam hold impossible numbers. The arrays also have one
//! place past the last beam, *nowhere*: it is the parent of an orphan, and it takes the writes for
//! candidates that lose, which spares the loops a branch.

use bytemuck::{Pod, Zeroable, cast_slice_mut};

use super::bounds::{KNOWN_BOUNDS, KnownBound};
use super::scoring::{Judge, Notes, SlotId};
use super::times::Alignment;
use crate::ctc::format::SearchFormat;
use crate::ctc::frame::Shortlisted;
use crate::ctc::record::{Class, IMPOSSIBLE, LANES, carve, words};
use crate::ctc::scorer::AnyScorer;
use crate::ctc::spelling::Spelling;
use crate::table::Tables;

/// The bytes of [`Search::newcomers`] for each beam, which keeps it mostly unmarked.
const FILTER_BYTES: usize = 16;

/// The scalars of a search. A flag is 0 or 1.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Head {
    /// What has been taken out of the beams' totals, to keep them near zero.
    pub(super) base: f64,
    /// The same for their bonuses.
    pub(super) bonus_base: f64,
    /// The frames that the beams have been through.
    pub(super) time: u32,
    /// The beams that there are.
    pub(super) live: u32,
    /// Which of the two sets of arrays has them.
    pub(super) generation: u32,
    /// The slots that are known to be free.
    pub(super) free_slots: u32,
    /// Whether the beams have been given, or are waiting for, their bonuses for ending.
    pub(super) is_ending: u32,

    // The rest is about the current frame.
    pub(super) is_in_frame: u32,
    /// No candidate with a lower score can win.
    pub(super) floor: f32,
    /// The most that any beam's rank can be before a class's log-probability is added.
    pub(super) reach: f32,
    /// The greatest rank of a beam.
    pub(super) lead: f32,
    /// The next class to try: a place in the shortlist, or the shortlist's length plus a class.
    pub(super) cursor: u32,
    /// The rows that have been piled.
    pub(super) rows: u32,
    /// The candidates on the pile, and the copies among them, which come first.
    pub(super) piled: u32,
    pub(super) piled_copies: u32,

    // And this about the current row.
    pub(super) is_in_row: u32,
    pub(super) row_class: Shortlisted,
    /// The beams that the scorer has still to answer for.
    pub(super) waiting: u32,
    /// The lanes that it has.
    pub(super) row_lanes: u32,
}

/// The beams between two frames, from the highest rank.
pub(super) struct Beams<'a> {
    pub(super) spellings: &'a mut [Spelling],
    pub(super) lasts: &'a mut [Class],
    /// The beam that spells each without its last label, or nowhere.
    pub(super) parents: &'a mut [u32],
    /// The log-probability of all of each beam's paths, and after those the same for its paths that
    /// end in a blank. An extension starts from the one or the other.
    pub(super) totals_then_blanks: &'a mut [f32],
    pub(super) non_blanks: &'a mut [f32],

    // These are empty without a scorer.
    pub(super) bonuses: &'a mut [f32],
    /// The fields of each state's [`Outlook`](crate::ctc::Outlook).
    pub(super) deposits: &'a mut [f32],
    pub(super) expected: &'a mut [u32],
    pub(super) if_expected: &'a mut [f32],
    pub(super) otherwise: &'a mut [f32],
    pub(super) slots: &'a mut [SlotId],
}

/// Each beam after another frame in which it gains no label.
pub(super) struct Copies<'a> {
    pub(super) totals: &'a mut [f32],
    pub(super) blanks: &'a mut [f32],
    pub(super) non_blanks: &'a mut [f32],
    pub(super) scores: &'a mut [f32],
    pub(super) last_log_probs: &'a mut [f32],
}

/// Each beam extended by one class.
pub(super) struct Row<'a> {
    /// The log-probability of the paths that the class can extend.
    pub(super) starts: &'a mut [f32],
    pub(super) scores: &'a mut [f32],

    // These are empty without a scorer.
    pub(super) slots: &'a mut [SlotId],
    pub(super) waiting: &'a mut [u32],
}

/// The candidates that have reached the floor.
pub(super) struct Pile<'a> {
    /// Room for a sort, or for two words for each candidate.
    pub(super) keys: &'a mut [i64],
    pub(super) scores: &'a mut [f32],
    /// The words of their descents.
    pub(super) descents: &'a mut [u32],
    /// How many others come before each.
    pub(super) places: &'a mut [u32],
    /// The extensions' slots, if there is a scorer.
    pub(super) slots: &'a mut [SlotId],
}

/// A search that is in use. It must be [closed](Self::close) for its memory to be opened again.
pub(in crate::ctc) struct Search<'a> {
    pub(super) format: SearchFormat,
    pub(super) judge: Option<Judge<'a>>,
    pub(super) head: Head,
    saved_head: &'a mut Head,
    /// The worker cycles since it was opened.
    pub(super) cycles: u64,

    pub(super) now: Beams<'a>,
    pub(super) next: Beams<'a>,
    pub(super) copies: Copies<'a>,
    pub(super) row: Row<'a>,
    pub(super) pile: Pile<'a>,

    /// Where the copy of each beam is among the next beams.
    pub(super) moved_to: &'a mut [u32],
    /// The descent of each of the next beams.
    pub(super) descents: &'a mut [u32],
    /// A hash table of the last frame in which a beam with such a fingerprint was new.
    pub(super) newcomers: &'a mut [u8],
    /// With times, each beam's best paths at even times, and then at odd ones.
    pub(super) alignments: &'a mut [Alignment],
    /// With a scorer, the slots that hold its states, and a list of the free ones.
    pub(super) states: &'a mut [u32],
    pub(super) free_slots: &'a mut [SlotId],
    /// With a scorer, the bounds of some classes that have been tried.
    pub(super) bounds: &'a mut [KnownBound],
}

/// The lengths of the arrays.
#[derive(Clone, Copy)]
struct Lengths {
    beams: usize,
    pile: usize,
    filter_words: usize,
    alignments: usize,
    /// `beams` and `pile` with a scorer, and 0 without.
    scored_beams: usize,
    scored_pile: usize,
    slots: usize,
    bounds: usize,
    slot_words: usize,
}

/// A pile of this many is cut down before another row is added.
pub(super) fn full_pile(width: usize) -> usize {
    width + width.div_ceil(2)
}

impl Lengths {
    fn new(format: SearchFormat, scorer: Option<&AnyScorer>) -> Self {
        let width = format.frames.width as usize;
        let beams = (width + 1).next_multiple_of(LANES);
        let longest_pile = full_pile(width) + width;
        // A block is stored whole, however few of its lanes count.
        let pile = longest_pile.next_multiple_of(LANES) + LANES;
        let if_scored = |len: usize| scorer.map_or(0, |_| len);

        Self {
            beams,
            pile,
            filter_words: (FILTER_BYTES * width).next_power_of_two() / size_of::<u32>(),
            alignments: if format.has_times { 2 * beams } else { 0 },
            scored_beams: if_scored(beams),
            scored_pile: if_scored(pile),
            // There is always one to spare, beside the beams' and the extensions'.
            slots: if_scored(width + longest_pile + 1),
            bounds: if_scored(KNOWN_BOUNDS),
            slot_words: scorer.map_or(0, |scorer| words::<Notes>() + scorer.state_words()),
        }
    }

    /// The words that [`Search::open`] carves.
    fn words(self) -> usize {
        let generation = self.beams * (words::<Spelling>() + 5) + 6 * self.scored_beams;
        let copies = 5 * self.beams;
        let row = 2 * self.beams + 2 * self.scored_beams;
        let pile = self.pile * (2 * words::<i64>() + 3) + self.scored_pile;
        let advancing = 2 * self.beams + self.filter_words;
        let alignments = self.alignments * words::<Alignment>();
        let states = self.slots * (self.slot_words + 1) + self.bounds * words::<KnownBound>();
        words::<Head>() + 2 * generation + copies + row + pile + advancing + alignments + states
    }
}

/// The length of the memory of a search.
pub fn search_len(format: SearchFormat, scorer: Option<&AnyScorer>) -> usize {
    Lengths::new(format, scorer).words().div_ceil(2)
}

impl<'a> Beams<'a> {
    fn carve(room: &mut &'a mut [u32], lengths: Lengths) -> Self {
        Self {
            spellings: carve(room, lengths.beams),
            lasts: carve(room, lengths.beams),
            parents: carve(room, lengths.beams),
            totals_then_blanks: carve(room, 2 * lengths.beams),
            non_blanks: carve(room, lengths.beams),
            bonuses: carve(room, lengths.scored_beams),
            deposits: carve(room, lengths.scored_beams),
            expected: carve(room, lengths.scored_beams),
            if_expected: carve(room, lengths.scored_beams),
            otherwise: carve(room, lengths.scored_beams),
            slots: carve(room, lengths.scored_beams),
        }
    }

    #[inline(always)]
    pub(super) fn totals(&self) -> &[f32] {
        &self.totals_then_blanks[..self.lasts.len()]
    }

    #[inline(always)]
    pub(super) fn blanks(&self) -> &[f32] {
        &self.totals_then_blanks[self.lasts.len()..]
    }

    /// Gives a beam these log-probabilities.
    #[inline(always)]
    pub(super) fn set_paths(&mut self, beam: usize, total: f32, blank: f32, non_blank: f32) {
        self.totals_then_blanks[beam] = total;
        self.totals_then_blanks[self.lasts.len() + beam] = blank;
        self.non_blanks[beam] = non_blank;
    }
}

impl<'a> Search<'a> {
    /// Sets up a search in memory of any contents, with the empty labelling as its one beam.
    pub(in crate::ctc) fn start(
        memory: &mut [u64],
        format: SearchFormat,
        scorer: Option<&AnyScorer>,
    ) {
        memory.fill(0);
        let no_tables = Tables::new([]);
        let mut search = Search::open(memory, format, scorer, &no_tables);
        search.head.live = 1;

        let nowhere = search.nowhere();
        let beams = &mut search.now;
        beams.lasts.fill(Class::NONE);
        beams.parents.fill(nowhere);
        beams.totals_then_blanks.fill(IMPOSSIBLE);
        beams.non_blanks.fill(IMPOSSIBLE);
        beams.set_paths(0, 0.0, 0.0, IMPOSSIBLE);
        beams.spellings[0] = Spelling::EMPTY;

        search.start_scoring();
        if let Some(root) = search.alignments.first_mut() {
            *root = Alignment::ROOT;
        }
        search.close();
    }

    /// Takes up a search that has been started with the same format and scorer.
    pub(in crate::ctc) fn open(
        memory: &'a mut [u64],
        format: SearchFormat,
        scorer: Option<&'a AnyScorer>,
        tables: &'a Tables<'a>,
    ) -> Self {
        let lengths = Lengths::new(format, scorer);
        let room = &mut cast_slice_mut(memory);
        let saved_head: &mut Head = &mut carve(room, 1)[0];
        let mut now = Beams::carve(room, lengths);
        let mut next = Beams::carve(room, lengths);
        if saved_head.generation == 1 {
            std::mem::swap(&mut now, &mut next);
        }

        Self {
            format,
            judge: scorer.map(|scorer| Judge::new(scorer, tables, lengths.slot_words)),
            head: *saved_head,
            saved_head,
            cycles: 0,
            now,
            next,
            states: carve(room, lengths.slots * lengths.slot_words),
            pile: Pile {
                keys: carve(room, 2 * lengths.pile),
                scores: carve(room, lengths.pile),
                descents: carve(room, lengths.pile),
                places: carve(room, lengths.pile),
                slots: carve(room, lengths.scored_pile),
            },
            copies: Copies {
                totals: carve(room, lengths.beams),
                blanks: carve(room, lengths.beams),
                non_blanks: carve(room, lengths.beams),
                scores: carve(room, lengths.beams),
                last_log_probs: carve(room, lengths.beams),
            },
            row: Row {
                starts: carve(room, lengths.beams),
                scores: carve(room, lengths.beams),
                slots: carve(room, lengths.scored_beams),
                waiting: carve(room, lengths.scored_beams),
            },
            moved_to: carve(room, lengths.beams),
            descents: carve(room, lengths.beams),
            newcomers: cast_slice_mut(carve::<u32>(room, lengths.filter_words)),
            alignments: carve(room, lengths.alignments),
            free_slots: carve(room, lengths.slots),
            bounds: carve(room, lengths.bounds),
        }
    }

    /// Leaves the search in its memory. Returns the worker cycles since it was opened.
    pub(in crate::ctc) fn close(self) -> u64 {
        *self.saved_head = self.head;
        self.cycles + self.judge.map_or(0, |judge| judge.table_cycles())
    }

    #[inline(always)]
    pub(super) fn width(&self) -> usize {
        self.format.frames.width as usize
    }

    #[inline(always)]
    pub(super) fn nowhere(&self) -> u32 {
        self.format.frames.width
    }

    #[inline(always)]
    pub(super) fn live(&self) -> usize {
        self.head.live as usize
    }

    /// The lanes of the blocks that have beams.
    #[inline(always)]
    pub(super) fn lanes(&self) -> usize {
        self.live().next_multiple_of(LANES)
    }
}

/// The blocks of the first `lanes` of an array.
#[inline(always)]
pub(super) fn blocks<T>(array: &[T], lanes: usize) -> &[[T; LANES]] {
    array[..lanes].as_chunks().0
}

/// [`blocks`], for writing.
#[inline(always)]
pub(super) fn blocks_mut<T>(array: &mut [T], lanes: usize) -> &mut [[T; LANES]] {
    array[..lanes].as_chunks_mut().0
}
