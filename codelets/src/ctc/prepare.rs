//! The work on frames that does not depend on the beams, and so is done for all at once.

use bytemuck::{cast_slice, cast_slice_mut};
use poplar_sim::prelude::*;

use super::{DataError, Format, cost};
use crate::math::widen;

codelet! {
    /// Checks some frames of one entry, and finds each one's normaliser and shortlist.
    pub struct PrepareFrames {
        /// The frames as they came.
        frames: InputList<Dyn>,
        /// The entry's valid frames. Later ones are not looked at.
        length: InputScalar<u32>,
        /// [`Format::prepared_words`] for each frame.
        prepared: Output<u32>,
        /// [`Format::contender_len`] long.
        contenders: Scratch<i64>,
        /// Room for one frame, if the frames are `f16`.
        widened: Scratch<f32>,
        /// How to read the frames.
        format: Param<Format>,
        /// The entry's place in the batch.
        entry: Param<u32>,
        /// The time of the first frame.
        first: Param<u32>,
        /// The frames that the whole batch has room for.
        capacity: Param<u32>,
    }
}

impl Codelet for PrepareFrames {
    const WORKERS: Workers = Workers::Supervisor;

    #[inline(always)]
    fn compute<S: Simd>(simd: S, cx: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let (entry, first, length) = (v.entry as usize, v.first as usize, v.length as usize);
        if v.length > v.capacity {
            return Err(DataError::Length {
                entry,
                length,
                frames: v.capacity as usize,
            }
            .into());
        }
        let valid = length.saturating_sub(first).min(v.frames.len());
        let (prepared, padding) = v.prepared.split_at_mut(valid * v.format.prepared_words());
        padding.fill(0);

        let mut cycles = 0;
        for ((bytes, prepared), frame) in v
            .frames
            .iter()
            .zip(prepared.chunks_exact_mut(v.format.prepared_words()))
            .zip(first..)
        {
            let values = if v.format.is_half {
                widen(cast_slice(bytes), v.widened);
                &*v.widened
            } else {
                cast_slice(bytes)
            };
            let contenders = v
                .format
                .prepare(simd, values, cast_slice_mut(v.contenders), prepared);
            cycles += cost::prepare(
                v.format,
                contenders.map_err(|problem| DataError::Frame {
                    frame,
                    entry,
                    problem,
                })?,
            );
        }
        // The workers share the frames.
        let busiest = cycles / valid.max(1) as u64 * valid.div_ceil(cx.workers()) as u64;
        cx.report_cycles(cost::serial(
            1,
            busiest + (padding.len() / (2 * cx.workers())) as u64,
        ));
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        cost::shared(
            target,
            n.frames.rows,
            cost::prepare(n.format, cost::typical_contenders(n.format)),
        )
    }
}
