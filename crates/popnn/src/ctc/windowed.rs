//! Wires the windowed search, which serves a scorer, a margin or times where one vertex cannot do
//! the whole job.
//!
//! The frames and the history lie with the holders, as in the staged plan. But each entry is
//! searched on its home tile alone, a window of frames at a time:
//!
//! ```text
//! for each window
//!     copy its frames home
//!     advance                  a loop, if the scorer's tables are sharded     lookups.rs
//!     copy its history back
//! choose the best paths
//! follow them back, and pack their labels                                     trace.rs, output.rs
//! ```

use std::ops::Range;

use codelets::ctc::{AdvanceSearch, ChoosePaths, StartSearch, search_len};
use poplar_sim::{Function, Graph, Program, Result, Sequence, Tensor, TensorList};

use super::decoded::{Decoded, per_path};
use super::frames::PreparedFrames;
use super::lookups::{LookUpFields, LookUps};
use super::plan::Plan;
use super::variables::{at_home, per_frame};
use super::{output, trace};

pub(super) fn search(
    graph: &mut Graph,
    prog: &mut Sequence,
    frames: &PreparedFrames,
    tables: &[Tensor<u8>],
    plan: &Plan,
    window_len: usize,
) -> Result<Decoded> {
    let searches = Searches::start(graph, prog, tables, plan, window_len)?;
    let history = per_frame(graph, "history", plan, plan.history().frame_words())?;
    prog.add(Program::write_undef(&history));
    prog.add(Program::copy(&frames.lengths, &searches.ends));

    let all_frames = plan.shape().frames;
    let firsts = Vec::from_iter((0..all_frames as u32).step_by(window_len));
    let first_times = graph.constant("windows", [firsts.len()], &firsts)?;
    graph.map_to_tile(&first_times, 0)?;
    for (number, first) in (0..all_frames).step_by(window_len).enumerate() {
        let window = first..all_frames.min(first + window_len);
        let first_time = first_times.slice(number..number + 1)?;
        let for_each_entry = first_time.broadcast(plan.shape().batch, 0)?;
        prog.add(Program::copy(&for_each_entry, &searches.firsts));

        let written = searches.advance(prog, frames, window.clone())?;
        prog.add(Program::copy(&written, &history.slice_axis(1, window)?));
    }

    let decoded = Decoded::new(graph, plan)?;
    let paths = Paths {
        trails: trace::create_trails(graph, plan)?,
        log_probs: decoded.log_probs.clone(),
        totals: match plan.scoring() {
            Some(_) => decoded.totals.clone(),
            None => per_path(graph, "totals", plan)?,
        },
    };
    searches.choose(graph, prog, &paths, true)?;

    let way_back = trace::WayBack {
        history,
        lengths: frames.lengths.clone(),
        trails: paths.trails,
    };
    let gains = trace::follow_paths(&mut graph.scope("trace"), prog, &way_back, plan, &decoded)?;
    output::pack_labels(&mut graph.scope("output"), prog, &gains, plan, &decoded)?;
    Ok(decoded)
}

/// The search of each entry, in memory that outlasts a step. Every first axis is the batch.
pub(super) struct Searches<'a> {
    plan: &'a Plan,
    look_ups: LookUps,
    pub(super) memory: Tensor<u64>,
    /// The time of the window's first frame.
    pub(super) firsts: Tensor<u32>,
    /// The time at which the frames end.
    pub(super) ends: Tensor<u32>,

    // The window, whose second axis is time.
    raw: Tensor,
    prepared: Tensor<u32>,
    history: Tensor<u32>,
    advance: Function,
}

/// The best paths of each entry, as [`ChoosePaths`] leaves them.
pub(super) struct Paths {
    /// `[batch, top_paths, words]`.
    pub(super) trails: Tensor<u32>,
    pub(super) log_probs: Tensor<f32>,
    pub(super) totals: Tensor<f32>,
}

impl<'a> Searches<'a> {
    /// Makes the variables, and adds the steps that set them up.
    pub(super) fn start(
        graph: &mut Graph,
        prog: &mut Sequence,
        tables: &[Tensor<u8>],
        plan: &'a Plan,
        window_len: usize,
    ) -> Result<Self> {
        let shape = plan.shape();
        let format = plan.search_format();
        let scorer = plan.scorer();
        let graph = &mut *graph.scope("search");
        let look_ups = LookUps::start(graph, prog, tables, plan)?;

        let memory = at_home(graph, "memory", plan, 1, search_len(format, scorer.first()))?;
        let firsts = at_home(graph, "first", plan, 1, 1)?;
        let ends = at_home(graph, "end", plan, 1, 1)?;
        let raw = graph.variable_of(
            "frames",
            shape.dtype,
            [shape.batch, window_len, shape.classes],
        )?;
        let prepared = at_home(
            graph,
            "shortlists",
            plan,
            window_len,
            format.frames.prepared_words(),
        )?;
        let history = at_home(
            graph,
            "history",
            plan,
            window_len,
            format.history().frame_words(),
        )?;

        let start = graph.compute_set("start");
        let advance = graph.compute_set("advance");
        for entry in 0..shape.batch {
            let home = plan.home(entry);
            graph.map_to_tile(&raw.index(entry)?, home)?;
            let vertex = StartSearch {
                memory: memory.index(entry)?,
                scorer: scorer.clone(),
                format,
            };
            graph.add_vertex(start, home, vertex)?;

            let LookUpFields {
                tables,
                cache,
                requests,
                answers,
                is_stalled,
                sharding,
            } = look_ups.of(entry)?;
            let vertex = AdvanceSearch {
                frames: TensorList::rows(&raw.index(entry)?),
                prepared: prepared.index(entry)?,
                first: firsts.index(entry)?,
                end: ends.index(entry)?,
                memory: memory.index(entry)?,
                history: history.index(entry)?,
                tables,
                cache,
                requests,
                answers,
                is_stalled,
                sharding,
                scorer: scorer.clone(),
                format,
            };
            graph.add_vertex(advance, home, vertex)?;
        }
        prog.add(start);
        // A vertex writes only the valid frames' part, and the rest must be defined for it to keep.
        popops::zero(graph, prog, &history)?;

        let advance = look_ups.until_done(graph, advance)?;
        Ok(Self {
            plan,
            look_ups,
            memory,
            firsts,
            ends,
            raw,
            prepared,
            history,
            advance: graph.function(advance),
        })
    }

    /// Takes the searches through some frames, once `firsts` and `ends` are set. The first call must
    /// fill the window. Returns the history of those frames, which lasts until the next call.
    pub(super) fn advance(
        &self,
        prog: &mut Sequence,
        frames: &PreparedFrames,
        window: Range<usize>,
    ) -> Result<Tensor<u32>> {
        let filled = 0..window.len();
        prog.add(Program::copy(
            &frames.raw.slice_axis(1, window.clone())?,
            &self.raw.slice_axis(1, filled.clone())?,
        ));
        prog.add(Program::copy(
            &frames.prepared.slice_axis(1, window)?,
            &self.prepared.slice_axis(1, filled.clone())?,
        ));
        prog.add(Program::call(&self.advance));
        self.history.slice_axis(1, filled)
    }

    /// Writes the best paths. Unless `is_final`, they go by their ranks and the searches can go on.
    pub(super) fn choose(
        &self,
        graph: &mut Graph,
        prog: &mut Sequence,
        paths: &Paths,
        is_final: bool,
    ) -> Result<()> {
        let plan = self.plan;
        let graph = &mut *graph.scope("search");

        let step = graph.compute_set("choose");
        for entry in 0..plan.shape().batch {
            let LookUpFields {
                tables,
                cache,
                requests,
                answers,
                is_stalled,
                sharding,
            } = self.look_ups.of(entry)?;
            let vertex = ChoosePaths {
                memory: self.memory.index(entry)?,
                trails: paths.trails.index(entry)?,
                log_probs: paths.log_probs.index(entry)?,
                totals: paths.totals.index(entry)?,
                tables,
                cache,
                requests,
                answers,
                is_stalled,
                sharding,
                scorer: plan.scorer(),
                format: plan.search_format(),
                is_final,
            };
            graph.add_vertex(step, plan.home(entry), vertex)?;
        }
        prog.add(self.look_ups.until_done(graph, step)?);
        Ok(())
    }
}
