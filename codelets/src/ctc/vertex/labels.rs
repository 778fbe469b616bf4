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

use bytemuck::{cast_slice, cast_slice_mut};
use poplar_sim::prelude::*;

use super::trails::Gain;
use crate::ctc::cost;
use crate::ctc::record::words;

codelet! {
    /// Makes one page of a path after one step.
    pub struct ShiftLabels {
        /// The [`Gain`]s of the same page before the step.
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
    }
}

impl Codelet for ShiftLabels {
    const WORKERS: Workers = Workers::Supervisor;

    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        v.shifted.fill(0);
        let shifted: &mut [Gain] = cast_slice_mut(v.shifted);

        for (page, start) in [(v.near, v.near_start), (v.far, v.far_start)] {
            let gains = cast_slice::<u32, Gain>(page).iter().zip(start..);
            for (&gain, position) in gains.filter(|(gain, _)| gain.from_end != 0) {
                let distance = position - (v.length - gain.from_end);
                let moved_to = position - (distance & v.bits);
                if let Some(place) = shifted.get_mut(moved_to.wrapping_sub(v.near_start) as usize) {
                    *place = gain;
                }
            }
        }
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        let gains = (n.near + n.far) / words::<Gain>();
        cost::moving(target, n.shifted) + cost::shared(target, gains, cost::SHIFT)
    }
}

codelet! {
    /// Writes one page of a path whose labels are in their places.
    pub struct WriteLabels {
        /// The page's [`Gain`]s.
        gains: Input<u32>,
        /// The label of each, which is zero past the path's length.
        labels: Output<u32>,
    }
}

impl Codelet for WriteLabels {
    const WORKERS: Workers = Workers::Supervisor;

    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        for (label, gain) in v.labels.iter_mut().zip(cast_slice::<u32, Gain>(v.gains)) {
            *label = gain.label.0;
        }
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        cost::shared(target, n.labels, cost::UNPACK)
    }
}
