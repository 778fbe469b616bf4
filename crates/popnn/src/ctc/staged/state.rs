//! What a staged search keeps from frame to frame, and the step that updates it.

use std::ops::Range;

use codelets::ctc::{Beam, RecordWinners, Spelling, StartBeams, StartTrails, UpdateBeams, words};
use poplar_sim::{ComputeSet, Graph, Result, Sequence, Tensor};

use crate::ctc::decoded::Decoded;
use crate::ctc::frames::PreparedFrames;
use crate::ctc::plan::{Plan, Stages};
use crate::ctc::trace::{WayBack, create_trails};
use crate::ctc::variables;

pub(super) struct SearchState<'a> {
    pub(super) plan: &'a Plan,
    pub(super) stages: &'a Stages,
    pub(super) frames: &'a PreparedFrames,
    /// The frame of the current pass.
    pub(super) time: Tensor<u32>,
    /// `[batch, width, words]`, at home.
    pub(super) beams: Tensor<u32>,
    /// The beams' fingerprints, likewise.
    spellings: Tensor<u64>,
    /// `[batch, 1, 1]`, what has been taken out of the beams' totals.
    base: Tensor<f64>,
    /// `[batch, time, width]`, with the frames.
    history: Tensor<u32>,
}

/// A frame's winners, with what it takes to make beams of them. The first axis is the batch.
pub(super) struct Winners {
    /// The best candidates in order, at home.
    pub(super) best: Tensor<i64>,
    /// The paths of every beam's copy.
    pub(super) copies: Tensor<f32>,
    /// The frame's shortlist.
    pub(super) shortlist: Tensor<u32>,
}

impl<'a> SearchState<'a> {
    /// Makes the variables, and adds the steps that set them up.
    pub(super) fn start(
        graph: &mut Graph,
        prog: &mut Sequence,
        frames: &'a PreparedFrames,
        plan: &'a Plan,
        stages: &'a Stages,
    ) -> Result<Self> {
        let width = plan.params().beam_width;
        let spelling_len = size_of::<Spelling>() / size_of::<u64>();
        let state = Self {
            plan,
            stages,
            frames,
            time: graph.variable_on("time", [], 0)?,
            beams: variables::at_home(graph, "beams", plan, width, words::<Beam>())?,
            spellings: variables::at_home(graph, "spellings", plan, width, spelling_len)?,
            base: variables::at_home(graph, "base", plan, 1, 1)?,
            history: variables::per_frame(graph, "history", plan, width)?,
        };

        let step = graph.compute_set("start");
        for entry in 0..plan.shape().batch {
            let vertex = StartBeams {
                beams: state.beams.index(entry)?,
                spellings: state.spellings.index(entry)?,
                base: state.base.index(entry)?,
            };
            graph.add_vertex(step, plan.home(entry), vertex)?;
        }
        prog.add(step);

        // A pass writes one frame's part, and the rest must be defined for it to keep.
        popops::zero(graph, prog, &state.history)?;
        Ok(state)
    }

    /// The step that makes beams of the winners, and records them with the holders of a section.
    pub(super) fn update(
        &self,
        graph: &mut Graph,
        winners: &Winners,
        section: Range<usize>,
    ) -> Result<ComputeSet> {
        let plan = self.plan;
        let step = graph.compute_set("update");
        for entry in 0..plan.shape().batch {
            let vertex = UpdateBeams {
                winners: winners.best.index(entry)?,
                copies: winners.copies.index(entry)?,
                shortlist: winners.shortlist.index(entry)?,
                beams: self.beams.index(entry)?,
                spellings: self.spellings.index(entry)?,
                base: self.base.index(entry)?,
                workspace: UpdateBeams::workspace_len(plan.params().beam_width),
                format: plan.format(),
            };
            graph.add_vertex(step, plan.home(entry), vertex)?;
        }

        for holder in plan.holders(section) {
            let vertex = RecordWinners {
                winners: winners.best.index(holder.entry)?,
                time: self.time.clone(),
                prepared: holder.rows_of(&self.frames.prepared)?,
                history: holder.rows_of(&self.history)?,
                format: plan.format(),
                held: holder.held,
            };
            graph.add_vertex(step, holder.tile, vertex)?;
        }
        Ok(step)
    }

    /// Starts a trail at each of the best beams after the last frame, and writes their scores.
    pub(super) fn start_trails(
        &self,
        graph: &mut Graph,
        prog: &mut Sequence,
        decoded: &Decoded,
    ) -> Result<WayBack> {
        let plan = self.plan;
        let trails = create_trails(graph, plan)?;

        let step = graph.compute_set("start");
        for entry in 0..plan.shape().batch {
            let vertex = StartTrails {
                beams: self.beams.index(entry)?.slice(0..plan.params().top_paths)?,
                base: self.base.index(entry)?,
                trails: trails.index(entry)?,
                log_probs: decoded.log_probs.index(entry)?,
            };
            graph.add_vertex(step, plan.home(entry), vertex)?;
        }
        prog.add(step);

        Ok(WayBack {
            history: self.history.clone(),
            lengths: self.frames.lengths.clone(),
            trails,
        })
    }
}
