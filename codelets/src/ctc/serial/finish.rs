//! The end of a search: the bonus for ending, and the order of the paths that are returned.

use fearless_simd::Level;

use super::Stop;
use super::memory::Search;
use super::scoring::Judge;
use crate::ctc::error::ScorerError;
use crate::ctc::history::Place;
use crate::ctc::record::{IMPOSSIBLE, absolute};

/// One of the best paths after the last frame.
#[derive(Clone, Copy)]
pub(in crate::ctc) struct Ending {
    pub(in crate::ctc) place: Place,
    pub(in crate::ctc) log_prob: f32,
    pub(in crate::ctc) total: f32,
}

impl Ending {
    pub(in crate::ctc) const NONE: Self = Self {
        place: Place::NONE,
        log_prob: IMPOSSIBLE,
        total: IMPOSSIBLE,
    };
}

impl Search<'_> {
    /// Gives each beam its bonus for ending. The search can then take no more frames.
    pub(in crate::ctc) fn finish(&mut self) -> Result<(), Stop> {
        if self.judge.is_some() && self.head.is_ending == 0 {
            self.head.is_ending = 1;
            self.head.waiting = self.head.live;
            for (beam, waiting) in (0..self.head.live).zip(self.row.waiting.iter_mut()) {
                *waiting = beam;
            }
        }
        self.retain_waiting(Self::score_ending)
    }

    fn score_ending(&mut self, judge: &Judge<'_>, beam: usize) -> Result<bool, ScorerError> {
        self.cycles += judge.step_cycles;
        let state = judge.state(self.states, self.now.slots[beam]);
        let Some(bonus) = judge.answer(judge.scorer.finish(judge.tables, state))? else {
            return Ok(false);
        };
        if bonus.is_nan() || bonus == f32::INFINITY {
            return Err(ScorerError::BadEnding { bonus });
        }

        self.row.scores[beam] = self.rank_of(beam) + bonus;
        Ok(true)
    }

    fn rank_of(&self, beam: usize) -> f32 {
        self.now.totals()[beam] + self.now.bonuses.get(beam).unwrap_or(&0.0)
    }

    /// The beams from the best, followed by endless impossible paths. They go by their totals if the
    /// search has been [finished](Self::finish), and otherwise by their ranks.
    pub(in crate::ctc) fn endings(&mut self, level: Level) -> impl Iterator<Item = Ending> {
        let live = self.live();
        let has_totals = self.head.is_ending == 1;
        for beam in 0..live {
            self.moved_to[beam] = beam as u32;
            self.pile.scores[beam] = match has_totals {
                true => self.row.scores[beam],
                false => self.rank_of(beam),
            };
        }
        if has_totals {
            self.pile.sort_places(level, live);
            for (beam, &place) in (0..).zip(&self.pile.places[..live]) {
                self.moved_to[place as usize] = beam;
            }
        }

        let search = &*self;
        let base = search.head.base;
        let in_order = search.moved_to[..live].iter().map(|&beam| beam as usize);
        let possible = in_order.filter(|&beam| search.pile.scores[beam] > IMPOSSIBLE);
        let endings = possible.map(move |beam| Ending {
            place: search.last_place(beam),
            log_prob: absolute(search.now.totals()[beam], base),
            total: absolute(search.pile.scores[beam], base + search.head.bonus_base),
        });
        endings.chain(std::iter::repeat(Ending::NONE))
    }
}
