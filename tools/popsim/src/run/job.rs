//! A graph that a command builds for itself, for the commands that do not use a runner yet.

use std::time::{Duration, Instant};

use anyhow::Result;
use npyz::Order;
use poplar_sim::{Engine, Graph, HostRead, HostWrite, Io, Progress, Sequence, Tensor, Type};

use super::outcome::{self, Timing};
use super::{Outcome, RunFlags};
use crate::array::Array;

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
            array: Array::zeros(tensor.dtype(), tensor.shape(), Order::C)?,
        });
        Ok(())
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
        let _ = passes;
        let engine = graph.compile_with([prog], &flags.options());
        let mut engine = engine.or_else(|error| super::fail(flags, error.into()))?;
        let compile = started.elapsed() - build;
        let times = (0..flags.repeat.unwrap_or(1)).map(|_| host.run(&mut engine, &mut |_| ()));
        let times = times.collect::<Result<Vec<_>>>()?;
        let outputs = host.outputs.into_iter();
        Ok(Outcome {
            flags,
            profile: Box::new(move || engine.profile()),
            outputs: outputs
                .map(|Output { name, array, .. }| outcome::Output { name, array })
                .collect(),
            timing: Timing::new(build, compile, times),
        })
    }
}

impl HostSide<'_> {
    /// One whole run, from host arrays to host arrays, and how long it took.
    fn run(&mut self, engine: &mut Engine, progress: &mut dyn FnMut(Progress)) -> Result<Duration> {
        let started = Instant::now();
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

/// The array's axes, slowest first. The permutation is its own inverse.
fn axes_in_memory_order(array: &Array) -> Vec<usize> {
    let axes = 0..array.shape().len();
    match array.order() {
        Order::C => axes.collect(),
        Order::Fortran => axes.rev().collect(),
    }
}
