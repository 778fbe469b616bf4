//! The work before the search, which is done for all frames at once where they are held.

use bytemuck::cast_slice_mut;
use poplar_sim::prelude::*;

use crate::ctc::cost;
use crate::ctc::error::{DataError, DataProblem};
use crate::ctc::format::FrameFormat;
use crate::ctc::frame::{
    Abreast, Contender, FrameHead, FrameSlice, GROUP, Measure, Normaliser, Shortlister, is_padding,
    write_prepared,
};
use crate::stream::prefetch_start;

/// How far ahead frames are fetched. In a time-major batch, an entry's frames lie too far apart for
/// the processor to foresee them.
const FRAMES_AHEAD: usize = 2;

/// Which frames a vertex has.
#[derive(Clone, Copy, Debug)]
pub struct HeldFrames {
    /// Their entry in the batch.
    pub entry: u32,
    /// The time of the first.
    pub first: u32,
    /// How many they are.
    pub count: u32,
    /// The frames that each entry has room for.
    pub capacity: u32,
}

impl HeldFrames {
    /// How many of the frames are within the entry's length.
    #[inline(always)]
    pub(super) fn valid(self, length: u32) -> Result<usize, DataError> {
        if length > self.capacity {
            return Err(DataError::Length {
                entry: self.entry as usize,
                length: length as usize,
                frames: self.capacity as usize,
            });
        }
        Ok(length.saturating_sub(self.first).min(self.count) as usize)
    }

    /// The error for a problem in one of the frames.
    #[cold]
    pub(super) fn error(self, index: usize, problem: DataProblem) -> DataError {
        DataError::Frame {
            frame: self.first as usize + index,
            entry: self.entry as usize,
            problem,
        }
    }
}

/// Reports the cycles of a vertex whose workers share some frames that took `cycles` in all, and
/// share the zeroing of `padding_words`.
#[inline(always)]
pub(super) fn report_shared(cx: &mut Context, frames: usize, cycles: u64, padding_words: usize) {
    let each_frame = cycles / frames.max(1) as u64;
    let zeroing = padding_words / (2 * cx.workers());
    cx.report_cycles(cost::serial(frames.div_ceil(cx.workers()), each_frame) + zeroing as u64);
}

/// The scratch of a vertex that shortlists.
pub(super) struct FrameWorkspace<'a> {
    pub(super) contenders: &'a mut [Contender],
    pub(super) widened: &'a mut [f64],
}

impl<'a> FrameWorkspace<'a> {
    #[inline(always)]
    pub(super) fn new(format: FrameFormat, scratch: &'a mut [i64]) -> Self {
        let (contenders, widened) = scratch.split_at_mut(Shortlister::room_len(format));
        Self {
            contenders: cast_slice_mut(contenders),
            widened: cast_slice_mut(widened),
        }
    }
}

codelet! {
    /// Finds where the padding starts among some frames of one entry, or among slices of them.
    ///
    /// The entry's length is the greatest `end` of all its vertices.
    pub struct FindPadding {
        /// The frames or slices as they came.
        frames: InputList<Dyn>,
        /// The number for class 0 of each frame, so that its slices all look for the same value.
        leading: InputList<Dyn>,
        /// The frames that the entry has, with its padding.
        length: InputScalar<u32>,
        /// The time after the last of these frames that is not padding, or 0 if they all are.
        end: OutputScalar<u32>,
        /// The type of the frames.
        dtype: Param<DType>,
        /// Which frames they are.
        held: Param<HeldFrames>,
    }
}

impl Codelet for FindPadding {
    fn compute<S: Simd>(_: S, cx: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let present = v.held.valid(v.length)?;
        let last_real = (0..present)
            .rfind(|&index| !is_padding(v.dtype, v.frames.row(index), v.leading.row(index)));
        *v.end = last_real.map_or(0, |index| v.held.first + index as u32 + 1);

        // Each frame of padding is compared in full, two words at a time.
        let padding = last_real.map_or(0, |index| index + 1)..present;
        let frames = padding.len() + 1;
        let pairs: usize = v
            .frames
            .range(padding)
            .map(|row| row.len().div_ceil(8))
            .sum();
        cx.report_cycles(cost::serial(frames, cost::TEST_PADDING) + pairs as u64);
        Ok(())
    }

    fn cycles(_: Sizes<'_, Self>, _: &Target) -> u64 {
        cost::serial(1, cost::TEST_PADDING)
    }
}

codelet! {
    /// Checks some whole frames of one entry, and finds each one's normaliser and shortlist.
    pub struct PrepareFrames {
        /// The frames as they came.
        frames: InputList<Dyn>,
        /// The entry's valid frames. Later ones are not looked at.
        length: InputScalar<u32>,
        /// [`FrameFormat::prepared_words`] for each frame.
        prepared: Output<u32>,
        /// The valid frames that look like probabilities, less those that do not.
        votes: OutputScalar<i64>,
        /// [`PrepareFrames::workspace_len`] long.
        workspace: Scratch<i64>,
        /// How to read the frames.
        format: Param<FrameFormat>,
        /// Which frames they are.
        held: Param<HeldFrames>,
    }
}

impl PrepareFrames {
    /// The length of the `workspace` field, here and in the codelets for slices.
    pub fn workspace_len(format: FrameFormat) -> usize {
        Abreast::room_len(format) / 2 + Shortlister::room_len(format) + format.widening_len()
    }
}

impl Codelet for PrepareFrames {
    const WORKERS: Workers = Workers::Supervisor;

    #[inline(always)]
    fn compute<S: Simd>(simd: S, cx: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let format = v.format;
        let valid = v.held.valid(v.length)?;
        let (prepared, padding) = v.prepared.split_at_mut(valid * format.prepared_words());
        padding.fill(0);

        let (for_group, for_frame) = v.workspace.split_at_mut(Abreast::room_len(format) / 2);
        let mut abreast = Abreast::new(format, valid, cast_slice_mut(for_group));
        let mut workspace = FrameWorkspace::new(format, for_frame);
        let typical_cycles = typical_frame_cycles(format);

        let mut votes = 0;
        let mut cycles = 0;
        let words = format.prepared_words();
        for (first, prepared) in (0..).step_by(GROUP).zip(prepared.chunks_mut(GROUP * words)) {
            cx.check_cancelled()?;
            let group = first..valid.min(first + GROUP);
            if let Some(abreast) = &mut abreast {
                for upcoming in v.frames.range(group.end..valid.min(group.end + GROUP)) {
                    prefetch_start(upcoming);
                }
                abreast.load(simd, v.frames.range(group.clone()), workspace.widened);
                if let Some(cast) = abreast.prepare(simd, prepared) {
                    votes += cast;
                    cycles += group.len() as u64 * typical_cycles;
                    continue;
                }
            }

            for (index, prepared) in group.zip(prepared.chunks_exact_mut(words)) {
                let frame = FrameSlice::whole(format, v.frames.row(index));
                let upcoming = v.frames.row((index + FRAMES_AHEAD).min(valid - 1));
                let found = prepare(simd, frame, upcoming, &mut workspace, prepared)
                    .map_err(|problem| v.held.error(index, problem))?;
                votes += found.measure.vote();
                cycles += frame_cycles(format, found.examined);
            }
        }

        *v.votes = votes;
        report_shared(cx, valid, cycles, padding.len());
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        cost::shared(target, n.frames.rows, typical_frame_cycles(n.format))
    }
}

/// What preparing a frame found, beside the prepared frame.
struct Findings {
    measure: Measure,
    examined: usize,
}

/// Prepares a frame, and starts to fetch an `upcoming` one.
#[inline(always)]
fn prepare<S: Simd>(
    simd: S,
    frame: FrameSlice<'_>,
    upcoming: &[u8],
    workspace: &mut FrameWorkspace<'_>,
    prepared: &mut [u32],
) -> Result<Findings, DataProblem> {
    let format = frame.format;
    let mut measure = Measure::EMPTY;
    if format.kind.is_logits() {
        let join = |_, next| measure = measure.join(next);
        Measure::of_blocks(simd, frame, upcoming, workspace.widened, join)?;
    } else {
        prefetch_start(upcoming);
    }
    let normaliser = Normaliser::new(format, measure)?;

    let head = FrameHead::new(frame, normaliser);

    // The measure has checked the logits, so a greedy search may need no second pass.
    if format.kind.is_logits() && format.is_greedy() && normaliser.is_best(frame, format.blank) {
        write_prepared(format, head, &[], prepared);
        return Ok(Findings {
            measure,
            examined: 0,
        });
    }

    let mut shortlister = Shortlister::new(simd.level(), format, workspace.contenders);
    let examined = shortlister.offer(simd, frame, normaliser, workspace.widened)?;
    write_prepared(format, head, shortlister.finish(), prepared);
    Ok(Findings { measure, examined })
}

#[inline(always)]
fn frame_cycles(format: FrameFormat, examined: usize) -> u64 {
    let classes = format.classes as usize;
    cost::measure(format, classes)
        + cost::shortlist(format, classes, examined)
        + cost::write_shortlist(format)
}

#[inline(always)]
fn typical_frame_cycles(format: FrameFormat) -> u64 {
    let examined = cost::typically_examined(format, format.classes as usize);
    frame_cycles(format, examined)
}

codelet! {
    /// Fails the run if most valid frames look like probabilities.
    pub struct RefuseProbabilities {
        /// The sum of the votes of all frames.
        votes: InputScalar<i64>,
        /// The most that it lets pass, which is 0 once all the frames have voted.
        limit: Param<i64>,
    }
}

impl Codelet for RefuseProbabilities {
    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        if v.votes > v.limit {
            return Err(DataError::LooksLikeProbabilities.into());
        }
        Ok(())
    }

    fn cycles(_: Sizes<'_, Self>, _: &Target) -> u64 {
        cost::serial(1, 1)
    }
}
