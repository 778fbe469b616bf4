//! Follows the likeliest single path of each beam, which says when its labels were said.
//!
//! The search adds up paths, and this takes the best of the same ones. It changes no decision of
//! the search, so asking for times changes no other output.

use bytemuck::{Pod, Zeroable, cast, cast_slice_mut};

use super::Frame;
use super::memory::Search;
use crate::ctc::history::{Phase, Place, TimedDescent};
use crate::ctc::record::{Class, IMPOSSIBLE};
use crate::math::exp;

/// A beam's two best paths. Their log-probabilities are relative to the first beam's best.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Alignment {
    /// That of the one that ends in a blank.
    blank: f32,
    /// That of the one that ends in the last label.
    label: f32,
    /// The frame at which that path reached that label.
    start: u32,
    /// The sum of the label's probabilities since then.
    mass: f32,
}

/// The best of some paths in the frame before.
#[derive(Clone, Copy)]
struct Origin {
    log_prob: f32,
    place: Place,
}

impl Origin {
    const NONE: Self = Self {
        log_prob: IMPOSSIBLE,
        place: Place::NONE,
    };

    fn new(log_prob: f32, beam: usize, phase: Phase) -> Self {
        let place = Place::new(beam, phase);
        Self { log_prob, place }
    }

    /// Of equal ones, it keeps the first.
    fn or(self, other: Self) -> Self {
        if other.log_prob > self.log_prob {
            other
        } else {
            self
        }
    }

    /// The path after a frame with this log-probability.
    fn then(self, log_prob: f32) -> Self {
        match add(self.log_prob, log_prob) {
            IMPOSSIBLE => Self::NONE,
            log_prob => Self { log_prob, ..self },
        }
    }
}

/// A sum that is impossible only if a term is, so that a possible beam always has a path.
fn add(a: f32, b: f32) -> f32 {
    if a.min(b) == IMPOSSIBLE {
        return IMPOSSIBLE;
    }
    (a + b).clamp(f32::MIN, f32::MAX)
}

impl Alignment {
    pub(super) const NONE: Self = Self {
        blank: IMPOSSIBLE,
        label: IMPOSSIBLE,
        start: 0,
        mass: 0.0,
    };

    /// That of the empty labelling, before the first frame.
    pub(super) const ROOT: Self = Self {
        blank: 0.0,
        ..Self::NONE
    };

    /// The better of the two, for a beam whose label will not go on.
    fn best(&self, beam: usize) -> Origin {
        let in_label = Origin::new(self.label, beam, Phase::EndOfLabel);
        Origin::new(self.blank, beam, Phase::Blank).or(in_label)
    }
}

impl Search<'_> {
    /// Where the current beams' alignments start.
    pub(super) fn alignments_start(&self) -> usize {
        self.head.time as usize % 2 * self.alignments.len() / 2
    }

    /// The place from which to follow a beam back.
    pub(super) fn last_place(&self, beam: usize) -> Place {
        match self.alignments.get(self.alignments_start() + beam) {
            Some(alignment) => alignment.best(beam).place,
            None => Place::new(beam, Phase::Blank),
        }
    }

    /// Aligns a frame's winners, which have their places, and writes the frame's history.
    pub(super) fn align(&mut self, frame: &Frame<'_>, history: &mut [u32]) {
        let records: &mut [TimedDescent] = cast_slice_mut(history);
        records.fill(TimedDescent::NONE);
        let (mut old, mut new) = self.alignments.split_at_mut(self.alignments.len() / 2);
        if self.head.time % 2 == 1 {
            std::mem::swap(&mut old, &mut new);
        }
        new.fill(Alignment::NONE);

        let lasts = &*self.now.lasts;
        let extending = |beam: usize, label: Class| match lasts[beam] == label {
            true => Origin::new(old[beam].blank, beam, Phase::Blank),
            false => old[beam].best(beam),
        };

        let piled = self.pile.descents[..self.head.piled as usize].iter();
        for (&descent, &place) in piled.zip(&*self.pile.places) {
            let Some(record) = records.get_mut(place as usize) else {
                continue;
            };
            let (beam, gained) = self.format.history().unpack(cast(descent));
            let label = gained.unwrap_or(lasts[beam]);

            let mut in_blank = Origin::NONE;
            let mut in_label = Origin::NONE;
            let mut log_prob = self.copies.last_log_probs[beam];
            if gained.is_some() {
                [log_prob] = frame.log_probs(&[label]);
                in_label = extending(beam, label);
            } else {
                in_blank = old[beam].best(beam).then(frame.head.blank);
                in_label = in_label.or(Origin::new(old[beam].label, beam, Phase::MidLabel));
                let parent = self.now.parents[beam];
                if parent != self.format.frames.width {
                    in_label = in_label.or(extending(parent as usize, label));
                }
            }
            let in_label = in_label.then(log_prob);

            let mut alignment = Alignment {
                blank: in_blank.log_prob,
                label: in_label.log_prob,
                start: self.head.time,
                mass: exp(log_prob),
            };
            if in_label.place == Place::new(beam, Phase::MidLabel) {
                alignment.start = old[beam].start;
                alignment.mass += old[beam].mass;
            }
            new[place as usize] = alignment;
            *record = TimedDescent {
                before_blank: in_blank.place,
                before_label: in_label.place,
                label,
                start: alignment.start,
                mass: alignment.mass,
            };
        }

        let best = new[0].best(0).log_prob.max(f32::MIN);
        for alignment in &mut new[..records.len()] {
            alignment.blank = add(alignment.blank, -best);
            alignment.label = add(alignment.label, -best);
        }
    }
}
