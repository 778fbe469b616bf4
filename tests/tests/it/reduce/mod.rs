//! Reductions: their results, their options, and their stages and costs.

mod cycles;
mod options;
mod random;
mod stages;
mod types;
mod walks;

use poplar_sim::prelude::*;
use poplar_sim::{Profile, Result, Scalar};
use popops::ReduceParams;
use tests::device::Device;

/// A graph and its program, on a device.
struct Trial {
    graph: Graph,
    prog: Sequence,
    options: Options,
}

impl Trial {
    fn new(device: impl Into<Device>) -> Self {
        let Device { target, options } = device.into();
        Self {
            graph: Graph::new(target),
            prog: Sequence::new(),
            options,
        }
    }

    /// A variable that is mapped linearly, and repeats `values`.
    fn input<T: Element>(&mut self, shape: &[usize], values: &[T]) -> Result<Tensor<T>> {
        let tensor = self.graph.variable::<T>("x", shape)?;
        self.graph.map_linearly(&tensor)?;
        let mut values = values.repeat(tensor.len().div_ceil(values.len().max(1)));
        values.truncate(tensor.len());
        self.graph.set_initial_value(&tensor, &values)?;
        Ok(tensor)
    }

    fn reduce(&mut self, input: &Tensor, params: &ReduceParams) -> Result<Tensor> {
        popops::reduce(&mut self.graph, &mut self.prog, input, params)
    }

    fn run<T: Element>(mut self, output: &Tensor) -> Result<(Vec<T>, Profile)> {
        let output = self.graph.host_read("out", &output.typed::<T>()?)?;
        let mut engine = self.graph.compile_with([self.prog], &self.options)?;
        engine.run()?;
        Ok((engine.read(&output)?, engine.profile()))
    }

    /// [`Self::run`] for an output of any type.
    fn run_for_scalars(mut self, output: &Tensor) -> Result<Vec<Scalar>> {
        let dtype = output.dtype();
        let output = self.graph.host_read("out", output)?;
        let mut engine = self.graph.compile_with([self.prog], &self.options)?;
        engine.run()?;

        let bytes = engine.read(&output)?;
        let scalar = |element| Scalar::from_bytes(dtype, element);
        Ok(bytes.chunks(dtype.size()).map(scalar).collect())
    }
}

/// Reduces a linearly mapped tensor that repeats `values`.
fn reduce<T: Element>(
    device: impl Into<Device>,
    shape: &[usize],
    values: &[T],
    params: &ReduceParams,
) -> (Vec<T>, Profile) {
    let mut trial = Trial::new(device);
    let input = trial.input(shape, values).unwrap();
    let output = trial.reduce(&input, params).unwrap();
    trial.run(&output).unwrap()
}

/// The names of the compute sets that ran, without their scope.
fn stage_names(profile: &Profile) -> Vec<&str> {
    profile
        .steps
        .iter()
        .filter_map(|step| step.name.strip_prefix("reduce/"))
        .collect()
}
