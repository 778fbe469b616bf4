//! The rig that the tests of `popops` share: a graph with random inputs, and one run of it.

use ndarray::ArrayD;
use poplar_sim::prelude::*;
use poplar_sim::{HostWrite, Profile, Result};
use rand::prelude::*;
use tests::device::Device;
use tests::views::{Pair, random_mapping};

/// A graph under construction, with the data that its inputs will get.
pub(crate) struct Rig {
    pub graph: Graph,
    pub prog: Sequence,
    pub options: Options,
    inputs: Vec<(HostWrite, Vec<u8>)>,
}

/// What a run left in the tensors that were asked for.
#[derive(Debug)]
pub(crate) struct Ran {
    pub outputs: Vec<Vec<u8>>,
    pub profile: Profile,
}

impl Ran {
    pub(crate) fn get<T: Element>(&self, index: usize) -> Vec<T> {
        bytemuck::pod_collect_to_vec(&self.outputs[index])
    }
}

impl Rig {
    pub(crate) fn new(Device { target, options }: Device) -> Self {
        Self {
            graph: Graph::new(target),
            prog: Sequence::new(),
            options,
            inputs: Vec::new(),
        }
    }

    /// Five tiles, in strict mode.
    pub(crate) fn small() -> Self {
        Self::new(Device::new("mk2", 5, 1).strict())
    }

    /// A linearly mapped tensor that holds these bytes.
    pub(crate) fn input_bytes(&mut self, dtype: DType, shape: &[usize], bytes: Vec<u8>) -> Tensor {
        let name = format!("input{}", self.inputs.len());
        let tensor = self.graph.variable_of(&name, dtype, shape).unwrap();
        self.graph.map_linearly(&tensor).unwrap();
        self.feed(&tensor, bytes);
        tensor
    }

    /// Gives a tensor its bytes before the run.
    pub(crate) fn feed(&mut self, tensor: &Tensor, bytes: Vec<u8>) {
        let name = format!("input{}", self.inputs.len());
        let handle = self.graph.host_write(&name, tensor).unwrap();
        self.inputs.push((handle, bytes));
    }

    pub(crate) fn input<T: Element>(&mut self, shape: &[usize], values: &[T]) -> Tensor<T> {
        let bytes = bytemuck::cast_slice(values).to_vec();
        self.input_bytes(T::DTYPE, shape, bytes).typed().unwrap()
    }

    /// Random numbers with a random mapping.
    pub(crate) fn random_input(&mut self, shape: &[usize], rng: &mut SmallRng) -> Pair<i32> {
        let array = ArrayD::from_shape_simple_fn(shape, || rng.random_range(-99..100));
        let tensor = self.input(shape, array.as_slice().unwrap());
        random_mapping(&mut self.graph, &tensor, rng).unwrap();
        Pair { tensor, array }
    }

    /// A few random view operations on a random input.
    pub(crate) fn random_view(&mut self, rng: &mut SmallRng) -> Pair<i32> {
        let longest = *[3, 7, 14].choose(rng).unwrap();
        let shape: Vec<_> = (0..rng.random_range(1..4))
            .map(|_| rng.random_range(1..=longest))
            .collect();
        let input = self.random_input(&shape, rng);
        (0..rng.random_range(0..4)).fold(input, |view, _| view.random_view(rng))
    }

    /// A random view that shows no element twice.
    pub(crate) fn random_writeable_view(&mut self, rng: &mut SmallRng) -> Pair<i32> {
        loop {
            let view = self.random_view(rng);
            if !view.tensor.contains_aliases() {
                return view;
            }
        }
    }

    pub(crate) fn run(mut self, outputs: &[&Tensor]) -> Result<Ran> {
        let mut handles = Vec::new();
        for (i, output) in outputs.iter().enumerate() {
            handles.push(self.graph.host_read(&format!("output{i}"), *output)?);
        }

        let mut engine = self.graph.compile_with([self.prog], &self.options)?;
        for (handle, bytes) in &self.inputs {
            engine.write(handle, bytes)?;
        }
        engine.run()?;

        let outputs = handles.iter().map(|handle| engine.read(handle));
        Ok(Ran {
            outputs: outputs.collect::<Result<_>>()?,
            profile: engine.profile(),
        })
    }
}

pub(crate) fn flat(array: &ArrayD<i32>) -> Vec<i32> {
    array.iter().copied().collect()
}

#[track_caller]
pub(crate) fn assert_refused<T: std::fmt::Debug>(result: Result<T>, words: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(words), "{message}");
}
