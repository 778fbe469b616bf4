//! Packs a path's labels to the front of its output, without any tile holding the whole of it.
//!
//! A label starts at the frame in which it was gained, and must move left by the number of frames
//! before it that gained none. The output is cut into *pages* of a power of two. The first step
//! moves each label by its distance modulo a page, and each later step by one higher bit of it. A
//! page so needs only itself and one other page in each step:
//!
//! ```text
//! pages of 2                     │ . a │ . . │ . b │ c . │     distances 1, 4 and 4
//! by the distance modulo 2       │ a . │ . . │ . b │ c . │
//! by its bit of 2                │ a . │ . . │ . b │ c . │
//! by its bit of 4                │ a b │ c . │ . . │ . . │
//! ```
//!
//! Distances never fall along a path, so taking their low bits first keeps the labels in order, and
//! no two ever meet. This is the "compress" network of Warren's *Hacker's Delight*.

use poplar_sim::prelude::*;

use crate::ctc::cost;
use crate::ctc::history::HistoryFormat;

codelet! {
    /// Makes one page of a path after one step.
    pub struct ShiftLabels {
        /// The [gains](HistoryFormat::gain_words) of the same page before the step.
        near: Input<u32>,
        /// Those of the later page from which labels can arrive, if there is one.
        far: Input<u32>,
        /// The labels of the whole path.
        length: InputScalar<u32>,
        /// The page after the step.
        shifted: Output<u32>,
        /// The position at which the near page starts.
        near_start: Param<u32>,
        /// The position at which the far page starts.
        far_start: Param<u32>,
        /// The bits of its distance by which each label moves.
        bits: Param<u32>,
        /// What the history holds.
        format: Param<HistoryFormat>,
    }
}

impl Codelet for ShiftLabels {
    const WORKERS: Workers = Workers::Supervisor;

    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        v.shifted.fill(0);
        let words = v.format.gain_words();

        for (page, start) in [(v.near, v.near_start), (v.far, v.far_start)] {
            for (gain, position) in page.chunks_exact(words).zip(start..) {
                let from_end = gain[0];
                if from_end == 0 {
                    continue;
                }

                let distance = position - (v.length - from_end);
                let moved_to = position - (distance & v.bits);
                let in_page = moved_to.wrapping_sub(v.near_start) as usize;
                if let Some(place) = v.shifted.chunks_exact_mut(words).nth(in_page) {
                    place.copy_from_slice(gain);
                }
            }
        }
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        let gains = (n.near + n.far) / n.format.gain_words();
        cost::moving(target, n.shifted) + cost::shared(target, gains, cost::SHIFT)
    }
}

codelet! {
    /// Writes one page of a path whose labels are in their places.
    pub struct WriteLabels {
        /// The page's gains.
        gains: Input<u32>,
        /// A row for each of their fields but the first. It is zero past the path's length.
        labels: OutputList<u32>,
    }
}

impl Codelet for WriteLabels {
    const WORKERS: Workers = Workers::Supervisor;

    fn compute<S: Simd>(_: S, _: &mut Context, mut v: View<'_, Self>) -> Result<(), Fault> {
        let words = 1 + v.labels.len();
        for (field, row) in (1..).zip(v.labels.iter_mut()) {
            for (value, gain) in row.iter_mut().zip(v.gains.chunks_exact(words)) {
                *value = gain[field];
            }
        }
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        cost::shared(target, n.labels.elements, cost::UNPACK)
    }
}
