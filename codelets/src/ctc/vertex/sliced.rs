//! Prepares frames that are too large for one tile, and so are cut into slices of classes.
//!
//! Three steps do what [`PrepareFrames`](super::PrepareFrames) does in one, with the same bits:
//!
//! ```text
//!                    slice 0     slice 1     slice 2
//! MeasureBlocks      measures    measures    measures      for logits only
//!                        ╲────── each to all ──────╱
//! ShortlistSlices    its best    its best    its best
//!                        │◀──────────┴───────────┘
//! MergeShortlists    the prepared frame
//! ```

use bytemuck::{cast_slice, cast_slice_mut};
use poplar_sim::prelude::*;

use super::prepare::{FrameWorkspace, HeldFrames, report_shared};
use crate::ctc::cost;
use crate::ctc::format::{BLOCK_LEN, FrameFormat};
use crate::ctc::frame::{
    Contender, FrameHead, FrameSlice, Measure, Normaliser, Shortlister, write_prepared,
};
use crate::ctc::record::{Class, IMPOSSIBLE, words};

codelet! {
    /// Measures each block of one slice of some frames of logits.
    pub struct MeasureBlocks {
        /// The slice of each frame, as it came.
        slices: InputList<Dyn>,
        /// The entry's valid frames.
        length: InputScalar<u32>,
        /// For each frame, a [`Measure`] for each block of the slice.
        measures: OutputList<f64>,
        /// [`PrepareFrames::workspace_len`](super::PrepareFrames::workspace_len) long.
        workspace: Scratch<i64>,
        /// How to read the frames.
        format: Param<FrameFormat>,
        /// Which frames they are.
        held: Param<HeldFrames>,
        /// The first class of the slice.
        first_class: Param<Class>,
    }
}

impl Codelet for MeasureBlocks {
    const WORKERS: Workers = Workers::Supervisor;

    #[inline(always)]
    fn compute<S: Simd>(simd: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let valid = v.held.valid(v.length)?;
        let workspace = FrameWorkspace::new(v.format, v.workspace);
        for (index, measures) in v.measures.into_iter().enumerate() {
            let measures: &mut [Measure] = cast_slice_mut(measures);
            if index >= valid {
                measures.fill(Measure::EMPTY);
                continue;
            }

            let slice = FrameSlice {
                format: v.format,
                bytes: v.slices.row(index),
                first: v.first_class,
            };
            let upcoming = v.slices.row((index + 1).min(valid - 1));
            let store = |number, measure| measures[number] = measure;
            Measure::of_blocks(simd, slice, upcoming, workspace.widened, store)
                .map_err(|problem| v.held.error(index, problem))?;
        }
        Ok(())
    }

    /// The workers share the blocks.
    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        let blocks = n.measures.elements * size_of::<f64>() / size_of::<Measure>();
        cost::shared(target, blocks, cost::measure(n.format, BLOCK_LEN))
    }
}

codelet! {
    /// Checks one slice of some frames, and finds the best classes in it.
    pub struct ShortlistSlices {
        /// The slice of each frame, as it came.
        slices: InputList<Dyn>,
        /// For each frame, the [`Measure`] of every block in all its slices. Only logits have any.
        measures: Input<f64>,
        /// The entry's valid frames.
        length: InputScalar<u32>,
        /// A [`FrameHead`] for each frame. The blank is impossible if it is in another slice.
        heads: Output<u32>,
        /// For each frame, a sort key for each place in a shortlist.
        contenders: Output<i64>,
        /// The valid frames that look like probabilities, less those that do not.
        votes: OutputScalar<i64>,
        /// [`PrepareFrames::workspace_len`](super::PrepareFrames::workspace_len) long.
        workspace: Scratch<i64>,
        /// How to read the frames.
        format: Param<FrameFormat>,
        /// Which frames they are.
        held: Param<HeldFrames>,
        /// The first class of the slice.
        first_class: Param<Class>,
    }
}

impl Codelet for ShortlistSlices {
    const WORKERS: Workers = Workers::Supervisor;

    #[inline(always)]
    fn compute<S: Simd>(simd: S, cx: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let format = v.format;
        let valid = v.held.valid(v.length)?;
        v.heads.fill(0);
        let heads: &mut [FrameHead] = cast_slice_mut(v.heads);
        let contenders: &mut [Contender] = cast_slice_mut(v.contenders);
        contenders.fill(Contender::NONE);

        let measures: &[Measure] = cast_slice(v.measures);
        let workspace = FrameWorkspace::new(format, v.workspace);
        let mut cycles = 0;
        *v.votes = 0;
        for index in 0..valid {
            let slice = FrameSlice {
                format,
                bytes: v.slices.row(index),
                first: v.first_class,
            };
            let locate = |problem| v.held.error(index, problem);

            let blocks = measures.len() / heads.len();
            let measures = measures[index * blocks..][..blocks].iter().copied();
            let measure = measures.fold(Measure::EMPTY, Measure::join);
            let normaliser = Normaliser::new(format, measure).map_err(locate)?;
            *v.votes += measure.vote();

            let mut shortlister = Shortlister::new(simd.level(), format, workspace.contenders);
            let examined = shortlister
                .offer(simd, slice, normaliser, workspace.widened)
                .map_err(locate)?;
            let best = shortlister.finish();
            contenders[index * format.shortlist_len()..][..best.len()].copy_from_slice(best);
            heads[index] = FrameHead::new(slice, normaliser);

            let classes = slice.bytes.len() / format.dtype.size();
            cycles += cost::shortlist(format, classes, examined);
        }

        report_shared(cx, valid, cycles, 0);
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        let classes = n.slices.elements / n.slices.rows.max(1);
        let examined = cost::typically_examined(n.format, classes);
        let each_frame = cost::shortlist(n.format, classes, examined);
        cost::shared(target, n.slices.rows, each_frame)
    }
}

codelet! {
    /// Makes prepared frames of what [`ShortlistSlices`] found in each slice.
    pub struct MergeShortlists {
        /// The `heads` of each slice.
        heads: InputList<u32>,
        /// The `contenders` of each slice.
        contenders: InputList<i64>,
        /// [`FrameFormat::prepared_words`] for each frame.
        prepared: Output<u32>,
        /// [`PrepareFrames::workspace_len`](super::PrepareFrames::workspace_len) long.
        workspace: Scratch<i64>,
        /// How to read the frames.
        format: Param<FrameFormat>,
    }
}

impl Codelet for MergeShortlists {
    const WORKERS: Workers = Workers::Supervisor;

    fn compute<S: Simd>(simd: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let format = v.format;
        let wanted = format.shortlist_len();
        let workspace = FrameWorkspace::new(format, v.workspace);
        let prepared = v.prepared.chunks_exact_mut(format.prepared_words());
        for (index, prepared) in prepared.enumerate() {
            let mut shortlister = Shortlister::new(simd.level(), format, workspace.contenders);
            for contenders in v.contenders {
                shortlister.offer_shortlist(cast_slice(&contenders[index * wanted..][..wanted]));
            }

            // The heads differ only in the blank, which one slice has.
            let head_of = |heads| cast_slice::<u32, FrameHead>(heads)[index];
            let blanks = v.heads.iter().map(|heads| head_of(heads).blank);
            let head = FrameHead {
                blank: blanks.fold(IMPOSSIBLE, f32::max),
                ..head_of(v.heads.row(0))
            };
            write_prepared(format, head, shortlister.finish(), prepared);
        }
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        let slices = n.heads.rows;
        let frames = n.heads.elements / (slices * words::<FrameHead>()).max(1);
        let merging = slices as u64 * cost::sort(2 * n.format.shortlist_len());
        cost::shared(target, frames, merging + cost::write_shortlist(n.format))
    }
}
