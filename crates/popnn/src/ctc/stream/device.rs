//! The engine of a stream, and the runs of its programs.
//!
//! The beams and the history stay on the device from run to run. Frames go in a *piece* at a time,
//! which is as many as the graph has room for, and labels come out in pages.

use std::time::Instant;

use bytemuck::{cast_slice, pod_read_unaligned};
use codelets::ctc::Page;
use poplar_sim::{Cancellation, Engine, Graph, Io, Options, Profile, Result, RunnerStats, Target};

use super::graph::{Ports, Task, build};
use crate::ctc::plan::Plan;

/// Where a stream runs.
#[derive(Clone, Debug)]
pub(super) struct Machine {
    pub(super) target: Target,
    pub(super) options: Options,
    pub(super) cancellation: Option<Cancellation>,
}

pub(super) struct Device {
    pub(super) plan: Plan,
    engine: Engine,
    ports: Ports,
    cancellation: Option<Cancellation>,
    /// Whether each run borrows the tables. If not, they have been written to the engine.
    lends_tables: bool,
    /// The labels that the tree holds at most, and those that it has room for now.
    capacity: usize,
    room: usize,
}

/// The best paths so far, or at the end.
pub(super) struct BestPaths {
    /// Their labels that have not settled. Each path's pages run from its end.
    pub(super) pages: Vec<Page>,
    pub(super) log_probs: Vec<f32>,
    pub(super) totals: Vec<f32>,
}

impl Device {
    /// Compiles the graph for a plan of one entry, whose frames are a piece.
    pub(super) fn new(machine: &Machine, plan: Plan, stats: &mut RunnerStats) -> Result<Self> {
        /// The labels of each beam that the first tree holds, beside those of two pieces.
        const IN_DOUBT: usize = 4;

        let capacity = plan.params().beam_width * (2 * plan.shape().frames + IN_DOUBT);
        Self::with_capacity(machine, plan, capacity, stats)
    }

    fn with_capacity(
        machine: &Machine,
        plan: Plan,
        capacity: usize,
        stats: &mut RunnerStats,
    ) -> Result<Self> {
        let started = Instant::now();
        let mut graph = Graph::new(machine.target.clone());
        let (programs, ports) = build(&mut graph, &plan, capacity)?;
        let build_time = started.elapsed();
        let mut engine = graph.compile_with(programs, &machine.options)?;

        stats.compilations += 1;
        stats.build_time += build_time;
        stats.compile_time += started.elapsed() - build_time;

        // An IPU gets its tables once, and strict mode would copy a loan in every run.
        let lends_tables = machine.target.is_host() && !machine.options.strict;
        if !lends_tables {
            for (port, bytes) in ports.tables.iter().zip(plan.tables()) {
                engine.write(port, bytes)?;
            }
        }
        Ok(Self {
            plan,
            engine,
            ports,
            cancellation: machine.cancellation.clone(),
            lends_tables,
            capacity,
            room: capacity,
        })
    }

    /// Starts a recording, and a new profile unless the last is to be continued.
    pub(super) fn start(&mut self, is_profile_continued: bool) -> Result<()> {
        self.room = self.capacity;
        let io = Io::new().program(Task::Start as usize);
        match is_profile_continued {
            true => self.engine.run_with(io.adding_to_profile()),
            false => self.engine.run_with(io),
        }
    }

    /// How many of a piece's first `count` frames come before its trailing padding.
    pub(super) fn real_frames(&mut self, piece: &[u8], count: u32) -> Result<usize> {
        let extent = [count, 0, 0];
        let mut real = [0];
        let io = (Io::new().input(&self.ports.frames, piece))
            .input(&self.ports.extent, &extent)
            .output(&self.ports.real_frames, &mut real);
        let io = io.program(Task::FindPadding as usize).adding_to_profile();
        self.engine.run_with(io)?;
        Ok(real[0] as usize)
    }

    /// Moves to a graph with a larger tree if the next piece might not fit.
    pub(super) fn make_room(&mut self, machine: &Machine, stats: &mut RunnerStats) -> Result<()> {
        if self.room >= self.plan.params().beam_width * self.plan.shape().frames {
            return Ok(());
        }

        let mut larger = Self::with_capacity(machine, self.plan.clone(), 2 * self.capacity, stats)?;
        larger.start(false)?;
        larger.room = self.room + self.capacity;

        let old = &self.ports;
        let new = &larger.ports;
        old.memory
            .carry(&mut self.engine, &new.memory, &mut larger.engine)?;
        old.tree
            .carry(&mut self.engine, &new.tree, &mut larger.engine)?;
        old.votes
            .carry(&mut self.engine, &new.votes, &mut larger.engine)?;
        *self = larger;
        Ok(())
    }

    /// Takes a piece's first `count` frames, which start at a time. Returns the newly settled labels.
    pub(super) fn advance(&mut self, piece: &[u8], count: u32, time: u32) -> Result<Vec<Page>> {
        let pages =
            self.run_for_pages(Task::Advance, Some((piece, [count, time, time + count])))?;
        self.room = pages.last().map_or(self.room, |page| page.room as usize);
        Ok(pages)
    }

    /// If `is_final`, the recording ends.
    pub(super) fn best_paths(&mut self, is_final: bool) -> Result<BestPaths> {
        let task = if is_final { Task::Finish } else { Task::Peek };
        Ok(BestPaths {
            pages: self.run_for_pages(task, None)?,
            log_probs: self.engine.read(&self.ports.log_probs)?,
            totals: self.engine.read(&self.ports.totals)?,
        })
    }

    pub(super) fn profile(&self) -> Profile {
        self.engine.profile()
    }

    fn run_for_pages(&mut self, task: Task, piece: Option<(&[u8], [u32; 3])>) -> Result<Vec<Page>> {
        let mut pages = Vec::new();
        let take_page = |words: &[u32]| pages.push(pod_read_unaligned(cast_slice(words)));
        let mut io = Io::new().program(task as usize).adding_to_profile();
        io = io.stream_to_fn(&self.ports.pages, take_page);

        if let Some((frames, extent)) = &piece {
            io = io.input(&self.ports.frames, frames);
            io = io.input(&self.ports.extent, extent);
        }
        if self.lends_tables {
            for (port, bytes) in self.ports.tables.iter().zip(self.plan.tables()) {
                io = io.input(port, bytes);
            }
        }
        if let Some(cancellation) = &self.cancellation {
            io = io.cancel_with(cancellation);
        }

        self.engine.run_with(io)?;
        Ok(pages)
    }
}
