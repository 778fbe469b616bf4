//! The search's dealings with its scorer: its answers, and where its states are kept.
//!
//! A state can be large, so it is written once, into a *slot*, and candidates and beams carry only
//! the slot's number. Slots are not given back one by one. When none is left, those that nothing
//! refers to are found all at once.

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};

use super::Stop;
use super::memory::Search;
use crate::ctc::error::ScorerError;
use crate::ctc::frame::Shortlisted;
use crate::ctc::record::{IMPOSSIBLE, words};
use crate::ctc::scorer::{AnyScorer, ErasedScorer};
use crate::ctc::spelling::Recent;
use crate::table::{LineCache, Tables};

/// The number of a slot.
#[derive(Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub(super) struct SlotId(u32);

impl SlotId {
    /// Marks a slot that is in use, while the free ones are being found.
    const TAKEN: Self = Self(u32::MAX);
}

/// The start of a slot. The scorer's state follows.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Notes {
    /// What the extension that made the state takes with it if it wins.
    total: f32,
    bonus: f32,
    /// It is last, so that it and the state are together all that makes beams twins.
    recent: Recent,
}

/// A scorer with its tables.
#[derive(Clone, Copy)]
pub(super) struct Judge<'a> {
    pub(super) scorer: &'a dyn ErasedScorer,
    pub(super) tables: &'a Tables<'a>,
    pub(super) max_bonus: f32,
    pub(super) step_cycles: u64,
    slot_words: usize,
}

impl<'a> Judge<'a> {
    pub(super) fn new(scorer: &'a AnyScorer, tables: &'a Tables<'a>, slot_words: usize) -> Self {
        let scorer = &*scorer.0;
        Self {
            scorer,
            tables,
            max_bonus: scorer.max_bonus(),
            step_cycles: scorer.step_cycles(),
            slot_words,
        }
    }

    pub(super) fn table_cycles(&self) -> u64 {
        self.tables.cache.as_ref().map_or(0, LineCache::cycles)
    }

    /// The result of a call to the scorer, or `None` if it must be made again. The caller must keep
    /// a result, and so never need to make the call again.
    #[inline(always)]
    pub(super) fn answer<T>(&self, result: Option<T>) -> Result<Option<T>, ScorerError> {
        if let Some(cache) = &self.tables.cache {
            if cache.end_step() {
                return Ok(None);
            }
            cache.note_progress();
        }
        result.map(Some).ok_or(ScorerError::Damaged)
    }

    #[inline(always)]
    fn range_of(&self, slot: SlotId) -> std::ops::Range<usize> {
        let start = slot.0 as usize * self.slot_words;
        start..start + self.slot_words
    }

    #[inline(always)]
    fn notes(&self, states: &[u32], slot: SlotId) -> Notes {
        cast_slice(&states[self.range_of(slot)][..words::<Notes>()])[0]
    }

    #[inline(always)]
    pub(super) fn state<'s>(&self, states: &'s [u32], slot: SlotId) -> &'s [u32] {
        &states[self.range_of(slot)][words::<Notes>()..]
    }

    pub(super) fn recent(&self, states: &[u32], slot: SlotId) -> Recent {
        self.notes(states, slot).recent
    }

    /// The words of a slot that have its recent labels and its state.
    pub(super) fn present<'s>(&self, states: &'s [u32], slot: SlotId) -> &'s [u32] {
        &states[self.range_of(slot)][words::<Notes>() - words::<Recent>()..]
    }
}

impl Search<'_> {
    /// Gives the one beam of a new search, which has the first slot, the scorer's first state.
    pub(super) fn start_scoring(&mut self) {
        if let Some(judge) = &self.judge {
            let state = &mut self.states[words::<Notes>()..judge.slot_words];
            judge.scorer.start(state);
            self.now.set_outlook(0, judge.scorer.outlook(state));
        }
    }

    /// Asks the scorer about each waiting beam of the row. Those that miss a line go on waiting.
    pub(super) fn score_waiting(&mut self) -> Result<(), Stop> {
        self.retain_waiting(Self::score_extension)
    }

    /// Calls `score` for each waiting beam, and stalls unless it says of all that they are done.
    #[inline(always)]
    pub(super) fn retain_waiting(
        &mut self,
        score: impl Fn(&mut Self, &Judge<'_>, usize) -> Result<bool, ScorerError>,
    ) -> Result<(), Stop> {
        let Some(judge) = self.judge else {
            return Ok(());
        };
        let asked = self.head.waiting as usize;

        self.head.waiting = 0;
        for index in 0..asked {
            let beam = self.row.waiting[index];
            if !score(self, &judge, beam as usize)? {
                self.row.waiting[self.head.waiting as usize] = beam;
                self.head.waiting += 1;
            }
        }
        match self.head.waiting {
            0 => Ok(()),
            _ => Err(Stop::Stalled),
        }
    }

    #[inline(always)]
    fn score_extension(&mut self, judge: &Judge<'_>, beam: usize) -> Result<bool, ScorerError> {
        let Shortlisted { class, log_prob } = self.head.row_class;
        let start = self.row.starts[beam];
        let rank = start + self.now.bonuses[beam];
        let bound = self.bound_of(class).given(self.now.outlook(beam));
        // The beam was listed by its total, which is more than a repeat or a parent starts from.
        if start == IMPOSSIBLE || (rank + bound) + log_prob < self.head.floor {
            return Ok(true);
        }

        if self.head.free_slots == 0 {
            self.find_free_slots();
        }
        let slot = self.free_slots[self.head.free_slots as usize - 1];
        let ranges = [self.now.slots[beam], slot].map(|slot| judge.range_of(slot));
        let [old, new] = (self.states.get_disjoint_mut(ranges)).expect("a free slot is no beam's");
        let (old_notes, state) = old.split_at(words::<Notes>());
        let (notes, next_state) = new.split_at_mut(words::<Notes>());

        let bonus = judge.scorer.step(judge.tables, state, class.0, next_state);
        self.cycles += judge.step_cycles;
        let Some(bonus) = judge.answer(bonus)? else {
            return Ok(false);
        };
        if !(bonus <= bound && bonus < f32::INFINITY) {
            let label = class.0;
            return Err(ScorerError::OverBound {
                label,
                bonus,
                bound,
            });
        }

        let score = (rank + bonus) + log_prob;
        if score >= self.head.floor {
            cast_slice_mut(notes)[0] = Notes {
                total: start + log_prob,
                bonus: self.now.bonuses[beam] + bonus,
                recent: cast_slice::<u32, Notes>(old_notes)[0]
                    .recent
                    .extended(class),
            };
            self.row.scores[beam] = score;
            self.row.slots[beam] = slot;
            self.head.free_slots -= 1;
        }
        Ok(true)
    }

    fn find_free_slots(&mut self) {
        for (number, slot) in (0..).zip(self.free_slots.iter_mut()) {
            *slot = SlotId(number);
        }

        let live = self.live();
        let piled = &self.pile.slots[self.head.piled_copies as usize..self.head.piled as usize];
        let row = self.row.slots[..live].iter().zip(&*self.row.scores);
        let scored = row.filter_map(|(slot, &score)| (score > IMPOSSIBLE).then_some(slot));
        for slot in self.now.slots[..live].iter().chain(piled).chain(scored) {
            self.free_slots[slot.0 as usize] = SlotId::TAKEN;
        }

        let mut free = 0;
        for index in 0..self.free_slots.len() {
            let slot = self.free_slots[index];
            self.free_slots[free] = slot;
            free += usize::from(slot != SlotId::TAKEN);
        }
        self.head.free_slots = free as u32;
    }

    /// Gives the next beams what a scorer adds to them.
    pub(super) fn move_states(&mut self) {
        let Some(judge) = self.judge else {
            return;
        };
        let copies = self.head.piled_copies as usize;

        for (&beam, &place) in self.pile.descents[..copies].iter().zip(&*self.pile.places) {
            let beam = beam as usize;
            let place = place as usize;
            self.next.bonuses[place] = self.now.bonuses[beam];
            self.next.set_outlook(place, self.now.outlook(beam));
            self.next.slots[place] = self.now.slots[beam];
        }

        for index in copies..self.head.piled as usize {
            let place = self.pile.places[index] as usize;
            if place == self.width() {
                continue;
            }
            let slot = self.pile.slots[index];
            let state = judge.state(self.states, slot);
            let notes = judge.notes(self.states, slot);
            (self.next).set_paths(place, notes.total, IMPOSSIBLE, notes.total);
            self.next.bonuses[place] = notes.bonus;
            self.next.set_outlook(place, judge.scorer.outlook(state));
            self.next.slots[place] = slot;
        }
    }
}
