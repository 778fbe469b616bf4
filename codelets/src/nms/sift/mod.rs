//! Turns scores of any type and layout into candidates, before the loop sees them.
//!
//! The scores are read once, where they lie, by class or by box. What comes out is plain NMS's
//! input: scores of the type that they are computed in, with −∞ for what is no candidate.
//!
//! ```text
//! channels ──▶ × objectness ──▶ best class ──▶ class filter ──▶ thresholds ──▶ scores, classes
//!     └──────────────────────── the candidates' boxes and extras ────────────▶ rows
//! ```

mod channels;
mod read;
mod sieve;

use poplar_sim::prelude::*;

use self::channels::Channels;
pub use self::read::ReadClasses;
pub use self::sieve::{HeadChannels, Sieve};
use super::boxes::Span;
use super::cost::Pace;
use super::error::DataError;
use super::real::Real;
use super::scan::{best_above, for_each_above};

/// The highest score that a head can mean as a probability, with room for rounding.
const MOST_PROBABLE: f64 = 1.01;

codelet! {
    /// Finds the candidates among some boxes.
    pub struct Sift<P: Real> {
        /// For each entry, a vector for each channel or for each box, as the sieve says.
        channels: InputList<Dyn>,
        /// The class of each box, if they are given and there are rules by class.
        classes: Input<i32>,
        /// Each entry's boxes in this run, or nothing if it always has them all.
        extent: Input<u32>,
        /// For each box, one if there are `best_classes`, and otherwise one for each class.
        scores: Output<P>,
        /// The best class of each box, or none.
        best_classes: Output<i32>,
        /// From a head, the row of each box that has a candidate, and zeros for the others.
        boxes: Output<Dyn>,
        /// Of [`Sieve::workspace_len`].
        workspace: Scratch<P>,
        /// For a head, an element for each box of an entry.
        chosen: Scratch<u32>,
        /// For each class, what its candidates are above; or none. None is below the sieve's.
        class_thresholds: Table<P>,
        /// The only given classes that have candidates, in rising order; or none, for all.
        only_classes: Table<i32>,
        /// The boxes.
        span: Param<Span>,
        /// How to read the channels.
        sieve: Param<Sieve>,
    }
}

impl<P: Real> Codelet for Sift<P> {
    const WORKERS: Workers = Workers::Supervisor;

    #[inline(always)]
    fn compute<S: Simd>(simd: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let span = v.span;
        let sieve = v.sieve;
        let room = span.room as usize;
        let present = span.present(v.extent);
        let per_box = v.scores.len() / span.boxes().max(1);
        let row_bytes = v.boxes.len() / span.boxes().max(1);
        let filter = ClassFilter {
            threshold: P::nearest(sieve.score_threshold),
            class_thresholds: v.class_thresholds,
            only_classes: v.only_classes,
        };

        for entry in 0..span.entries as usize {
            let channels = Channels::of_entry(&v.channels, sieve, span, entry, present);
            let whole = |per_box| span.part(entry, room, per_box);
            let (scores, absent) = v.scores[whole(per_box)].split_at_mut(present * per_box);
            absent.fill(P::GONE);

            if let Some(classes) = v.best_classes.get_mut(whole(1)) {
                classes.fill(0);
                let classes = &mut classes[..present];
                channels.read_best(simd, scores, classes, v.workspace)?;
                filter.apply_by_box(scores, classes, &channels)?;
            } else {
                channels.read_all(simd, scores, v.workspace)?;
                if sieve.best_class {
                    keep_best_of_each(simd, scores, per_box);
                }
                match v.classes.get(span.part(entry, present, 1)) {
                    Some(classes) => filter.apply_by_box(scores, classes, &channels)?,
                    None => filter.apply_by_column(scores),
                }
            }

            if sieve.head.is_some() {
                let chosen = choose(simd, scores, per_box, v.chosen, &channels)?;
                channels.copy_rows(chosen, &mut v.boxes[whole(row_bytes)]);
            }
        }
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        let pace = Pace::of(target, P::DTYPE, P::DTYPE);
        n.sieve.work(n.span.boxes()).cycles(pace)
    }
}

/// What a score must pass to be a candidate.
struct ClassFilter<'a, P> {
    threshold: P,
    class_thresholds: &'a [P],
    only_classes: &'a [i32],
}

impl<P: Real> ClassFilter<'_, P> {
    /// Removes what is no candidate, where each box has one score and one class.
    #[inline(always)]
    fn apply_by_box(
        &self,
        scores: &mut [P],
        classes: &[i32],
        channels: &Channels<'_, '_>,
    ) -> Result<(), DataError> {
        for score in &mut *scores {
            *score = passed(*score, self.threshold);
        }
        if self.class_thresholds.is_empty() && self.only_classes.is_empty() {
            return Ok(());
        }

        for (number, (score, &class)) in scores.iter_mut().zip(classes).enumerate() {
            if *score == P::GONE {
                continue;
            }
            if !self.only_classes.is_empty() && self.only_classes.binary_search(&class).is_err() {
                *score = P::GONE;
            } else if let Some(&threshold) = self.class_thresholds.get(class as usize) {
                *score = passed(*score, threshold);
            } else if !self.class_thresholds.is_empty() {
                return Err(DataError::ClassWithoutThreshold {
                    entry: channels.entry,
                    index: channels.first_box + number,
                    class,
                    thresholds: self.class_thresholds.len(),
                });
            }
        }
        Ok(())
    }

    /// The same, where each box has a score for each class.
    #[inline(always)]
    fn apply_by_column(&self, scores: &mut [P]) {
        if self.class_thresholds.is_empty() {
            for score in scores {
                *score = passed(*score, self.threshold);
            }
            return;
        }
        for of_box in scores.chunks_exact_mut(self.class_thresholds.len()) {
            for (score, &threshold) in of_box.iter_mut().zip(self.class_thresholds) {
                *score = passed(*score, threshold);
            }
        }
    }
}

#[inline(always)]
fn passed<P: Real>(score: P, threshold: P) -> P {
    if score > threshold { score } else { P::GONE }
}

/// Removes all but the best score of each box.
#[inline(always)]
fn keep_best_of_each<S: Simd, P: Real>(simd: S, scores: &mut [P], per_box: usize) {
    for of_box in scores.chunks_exact_mut(per_box.max(1)) {
        let best = best_above(simd, of_box, P::ONE, P::GONE);
        of_box.fill(P::GONE);
        if let Some((score, class)) = best {
            of_box[class] = score;
        }
    }
}

/// Lists the boxes of a head that have a candidate, and checks that its score is a probability.
#[inline(always)]
fn choose<'a, S: Simd, P: Real>(
    simd: S,
    scores: &[P],
    per_box: usize,
    chosen: &'a mut [u32],
    channels: &Channels<'_, '_>,
) -> Result<&'a [u32], DataError> {
    let mut len = 0;
    let mut next_box_start = 0;
    let mut first_fault = None;
    for_each_above(
        simd,
        scores,
        P::GONE,
        #[inline(always)]
        |at| {
            if at >= next_box_start {
                let number = at / per_box;
                chosen[len] = number as u32;
                len += 1;
                next_box_start = (number + 1) * per_box;
            }
            if scores[at] > P::nearest(MOST_PROBABLE) {
                first_fault.get_or_insert(at);
            }
        },
    );

    first_fault.map_or(Ok(&chosen[..len]), |at| {
        Err(DataError::HeadScore {
            entry: channels.entry,
            index: channels.first_box + at / per_box,
            score: scores[at].into(),
        })
    })
}
