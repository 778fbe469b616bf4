//! The one path that every operation takes: build, compile, run, deliver.
//!
//! A command reads its files, starts a [`Job`], adds inputs, operations and outputs to it, and ends
//! with `job.run()?.finish()`. The engine borrows the arrays, so the tool itself copies nothing.

mod flags;
mod outcome;
mod progress;
#[cfg(test)]
mod tests;

use std::time::{Duration, Instant};

use anyhow::Result;
use npyz::Order;
use poplar_sim::{Engine, Graph, HostRead, HostWrite, Io, Progress, Sequence, Tensor, Type};

pub(crate) use self::flags::{PlanFlag, RunFlags, TargetFlags};
pub(crate) use self::outcome::Outcome;
use self::outcome::Timing;
use crate::array::Array;
use crate::files;

/// A graph under construction, with the host arrays that it will read and fill.
pub(crate) struct Job<'a> {
    pub graph: Graph,
    pub prog: Sequence,
    flags: &'a RunFlags,
    host: HostSide<'a>,
    passes: u64,
    started: Instant,
}

/// The host's part in each run.
#[derive(Default)]
struct HostSide<'a> {
    inputs: Vec<(HostWrite, &'a Array)>,
    outputs: Vec<Output>,
    check: Option<Box<dyn Fn() -> Result<()> + 'a>>,
}

struct Output {
    name: &'static str,
    handle: HostRead,
    array: Array,
}

impl<'a> Job<'a> {
    /// Starts the clock of `build_s`, so read the files first.
    pub(crate) fn new(flags: &'a RunFlags) -> Result<Self> {
        let target = flags.target()?;
        let started = Instant::now();
        let (graph, prog) = (Graph::new(target), Sequence::new());
        Ok(Self {
            graph,
            prog,
            flags,
            host: HostSide::default(),
            passes: 1,
            started,
        })
    }

    /// A tensor that holds `array`, spread over the tiles in the order of the array's memory.
    pub(crate) fn input(&mut self, name: &str, array: &'a Array) -> Result<Tensor> {
        let axes = axes_in_memory_order(array);
        let stored_shape: Vec<_> = axes.iter().map(|&axis| array.shape()[axis]).collect();
        let stored = self.graph.variable_of(name, array.dtype(), stored_shape)?;
        self.graph.map_linearly(&stored)?;
        let tensor = stored.dim_shuffle(axes)?;
        self.feed(name, &tensor, array)?;
        Ok(tensor)
    }

    /// Fills a tensor that an operation has laid out. It has the array's shape, give or take axes of 1.
    pub(crate) fn feed<T: Type>(
        &mut self,
        name: &str,
        tensor: &Tensor<T>,
        array: &'a Array,
    ) -> Result<()> {
        assert_eq!(
            tensor.dtype(),
            array.dtype(),
            "`{name}` was made with another type than its array"
        );
        let stored = tensor
            .untyped()
            .reshape(array.shape())?
            .dim_shuffle(axes_in_memory_order(array))?;
        self.host
            .inputs
            .push((self.graph.host_write(name, &stored)?, array));
        Ok(())
    }

    /// Makes a tensor a result: printed in this order, and saved as `NAME.npy`.
    pub(crate) fn output<T: Type>(&mut self, name: &'static str, tensor: &Tensor<T>) -> Result<()> {
        let handle = self.graph.host_read(name, &tensor.untyped())?;
        self.host.outputs.push(Output {
            name,
            handle,
            array: Array::zeros(tensor.dtype(), tensor.shape())?,
        });
        Ok(())
    }

    /// Sets the command's own check of its data. It starts every run, and counts towards `run_s`.
    pub(crate) fn check(&mut self, check: impl Fn() -> Result<()> + 'a) {
        self.host.check = Some(Box::new(check));
    }

    /// Tells the progress bar how many passes the graph's loops make in one run, at most.
    pub(crate) fn expect_passes(&mut self, passes: usize) {
        self.passes = passes.max(1) as u64;
    }

    /// Compiles the graph, and runs it as often as `--repeat` says.
    pub(crate) fn run(self) -> Result<Outcome<'a>> {
        let Self {
            graph,
            prog,
            flags,
            mut host,
            passes,
            started,
        } = self;
        let build = started.elapsed();
        let mut engine = compile(graph, prog, flags)?;
        let compile = started.elapsed() - build;

        let runs = flags.repeat.unwrap_or(1) as u64;
        let times = progress::show(runs.saturating_mul(passes), |advance_to| {
            let timed_run = |run: u64| {
                let done = run.saturating_mul(passes);
                advance_to(done);
                host.run(&mut engine, &mut |now| {
                    advance_to(done.saturating_add(now.iterations.min(passes - 1)))
                })
            };
            (0..runs).map(timed_run).collect::<Result<Vec<_>>>()
        })?;
        Ok(Outcome {
            flags,
            engine,
            outputs: host.outputs,
            timing: Timing::new(build, compile, times),
        })
    }
}

impl HostSide<'_> {
    /// One whole run, from host arrays to host arrays, and how long it took.
    fn run(&mut self, engine: &mut Engine, progress: &mut dyn FnMut(Progress)) -> Result<Duration> {
        let started = Instant::now();
        if let Some(check) = &self.check {
            check()?;
        }
        let mut io = Io::new().on_progress(progress);
        for (handle, array) in &self.inputs {
            io = io.input(handle, array.bytes());
        }
        for Output { handle, array, .. } in &mut self.outputs {
            io = io.output(handle, array.bytes_mut());
        }
        engine.run_with(io)?;
        Ok(started.elapsed())
    }
}

/// A graph that does not fit still has a profile, which is the way to find out why.
fn compile(graph: Graph, prog: Sequence, flags: &RunFlags) -> Result<Engine> {
    graph
        .compile_with([prog], &flags.options())
        .or_else(|error| {
            if let (Some(path), Some(profile)) = (&flags.profile, error.profile()) {
                files::write(path, |out| out.write_all(profile.to_json().as_bytes()))?;
            }
            Err(error.into())
        })
}

/// The array's axes, slowest first. The permutation is its own inverse.
fn axes_in_memory_order(array: &Array) -> Vec<usize> {
    let axes = 0..array.shape().len();
    match array.order() {
        Order::C => axes.collect(),
        Order::Fortran => axes.rev().collect(),
    }
}
