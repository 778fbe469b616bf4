//! The whole search of one entry, in one vertex.

use bytemuck::cast_slice_mut;
use poplar_sim::prelude::*;

use crate::ctc::format::FrameFormat;
use crate::ctc::frame::{FrameSlice, split_prepared};
use crate::ctc::record::{BeamId, carve, words};
use crate::ctc::search::{
    self, Beam, Beams, Candidate, Origin, Paths, Spelling, absolute_log_prob, extension_count,
};
use crate::ctc::{cost, order};

codelet! {
    /// Decodes one entry whose frames have been checked and prepared.
    pub struct Decode {
        /// The frames as they came.
        frames: InputList<Dyn>,
        /// The same, prepared.
        prepared: Input<u32>,
        /// The valid frames.
        length: InputScalar<u32>,
        /// For each path, a label or a zero for each frame.
        labels: Output<u32>,
        /// The number of labels in each path.
        lengths: Output<u32>,
        /// The log-probability of each path.
        log_probs: Output<f32>,
        /// A word for each beam of each frame.
        history: Scratch<u32>,
        /// [`Decode::workspace_len`] long.
        workspace: Scratch<i64>,
        /// How to read the frames.
        format: Param<FrameFormat>,
    }
}

impl Decode {
    /// The length of the `workspace` field.
    pub fn workspace_len(format: FrameFormat) -> usize {
        let width = format.width as usize;
        let candidates = 2 * candidate_room(format) * words::<Candidate>();
        let beams = 2 * width * (words::<Beam>() + words::<Spelling>());
        let copies = width * (words::<Paths>() + words::<f32>());
        (candidates + beams + copies + Beams::room_len(width)).div_ceil(2)
    }
}

impl Codelet for Decode {
    #[inline(always)]
    fn compute<S: Simd>(simd: S, cx: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let format = v.format;
        let length = v.length as usize;
        let prepared = &v.prepared[..length * format.prepared_words()];
        let history: &mut [Origin] = cast_slice_mut(v.history);

        let mut search = FusedSearch::start(format, cast_slice_mut(v.workspace));
        let mut cycles = 0;
        let frames = prepared.chunks_exact(format.prepared_words()).zip(v.frames);
        let histories = history.chunks_exact_mut(format.width as usize);
        for ((prepared, frame), history) in frames.zip(histories) {
            cx.check_cancelled()?;
            cycles += search.take_frame(simd, frame, prepared, history);
        }

        let paths = v.lengths.len();
        let capacity = v.labels.len() / paths;
        v.labels.fill(0);
        v.lengths.fill(0);
        v.log_probs.fill(Beam::DEAD.total);
        for (path, beam) in search.now.beams[..search.live.min(paths)]
            .iter()
            .enumerate()
        {
            let labels = &mut v.labels[path * capacity..][..capacity];
            let mut count = 0;
            search::trace(format, history, prepared, BeamId::new(path), |_, label| {
                labels[count] = label.0;
                count += 1;
            });
            labels[..count].reverse();

            v.lengths[path] = count as u32;
            v.log_probs[path] = absolute_log_prob(beam, search.base);
        }

        let zeroing = v.labels.len() as u64 / 2;
        cx.report_cycles(cycles + cost::serial(paths * length, cost::TRACE) + zeroing);
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, _: &Target) -> u64 {
        let each_frame = cost::typical_fused_frame(n.format) + n.lengths as u64 * cost::TRACE;
        cost::serial(n.frames.rows, each_frame)
    }
}

/// The candidates that a frame can have, and one more for a write that is then not counted.
fn candidate_room(format: FrameFormat) -> usize {
    let width = format.width as usize;
    width + extension_count(width, format.shortlist_len()) + 1
}

/// A search between two frames.
struct FusedSearch<'a> {
    format: FrameFormat,
    /// The beams, of which only the first `live` are filled.
    now: Beams<'a>,
    live: usize,
    /// What has been taken out of their totals.
    base: f64,

    // The rest is room for the work on one frame.
    next: Beams<'a>,
    candidates: &'a mut [Candidate],
    spare: &'a mut [Candidate],
    copies: &'a mut [Paths],
    last_log_probs: &'a mut [f32],
    links: &'a mut [BeamId],
}

impl<'a> FusedSearch<'a> {
    #[inline(always)]
    fn start(format: FrameFormat, mut workspace: &'a mut [u32]) -> Self {
        let width = format.width as usize;
        let room = &mut workspace;
        let mut carve_beams = || Beams {
            spellings: carve(room, width),
            beams: carve(room, width),
        };
        let now = carve_beams();
        let next = carve_beams();
        now.beams[0] = Beam::ROOT;
        now.spellings[0] = Spelling::EMPTY;

        let candidate_room = candidate_room(format);
        Self {
            format,
            now,
            live: 1,
            base: 0.0,
            next,
            candidates: carve(room, candidate_room),
            spare: carve(room, candidate_room),
            copies: carve(room, width),
            last_log_probs: carve(room, width),
            links: carve(room, Beams::room_len(width)),
        }
    }

    /// Takes the beams through a frame, and writes its part of the history. Returns the cycles.
    #[inline(always)]
    fn take_frame<S: Simd>(
        &mut self,
        simd: S,
        frame: &[u8],
        prepared: &[u32],
        history: &mut [Origin],
    ) -> u64 {
        let width = self.format.width as usize;
        let beams = &self.now.beams[..self.live];
        let copies = &mut self.copies[..self.live];
        let (head, shortlist) = split_prepared(prepared);

        let frame = FrameSlice::whole(self.format, frame);
        head.normaliser
            .look_up(frame, beams, |beam| beam.last, self.last_log_probs);
        search::generate_copies(beams, head.blank, self.last_log_probs, copies);
        search::merge(beams, 0, self.last_log_probs, copies, self.candidates);
        let pruned = search::add_extensions(beams, width, shortlist, self.candidates, self.spare);
        let cycles = cost::fused_frame(self.format, self.live, pruned.tried, pruned.count);

        let candidates = &mut self.candidates[..pruned.count];
        order::sort(simd.level(), candidates, self.spare);
        let winners = &candidates[..pruned.count.min(width)];
        for (origin, winner) in history.iter_mut().zip(winners) {
            *origin = winner.origin();
        }

        self.base += self
            .next
            .advance(&self.now, winners, copies, shortlist, self.links);
        self.live = winners.len();
        std::mem::swap(&mut self.now, &mut self.next);
        cycles
    }
}
