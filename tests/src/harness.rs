//! Runs one vertex alone: connect its fields, upload, run, download.

use poplar_sim::{Codelet, Element, Engine, Graph, HostRead, Options, Result, Target, Tensor};

use crate::device::simd_levels;

/// Makes the tensors of one vertex, on tile 0 of an Mk2.
pub struct Harness {
    graph: Graph,
    /// For each tensor that the vertex may write, its handle.
    results: Vec<(String, HostRead)>,
}

/// What a vertex left in its outputs.
#[derive(Debug, PartialEq)]
pub struct Downloads(Vec<(String, Vec<u8>)>);

impl Harness {
    /// Builds a vertex and runs it in strict mode, at every SIMD level.
    ///
    /// # Errors
    /// If the vertex fails.
    ///
    /// # Panics
    /// If two levels give different bits.
    pub fn run<C: Codelet>(mut connect: impl FnMut(&mut Self) -> C) -> Result<Downloads> {
        let mut results = simd_levels().into_iter().map(|simd| {
            let mut harness = Self {
                graph: Graph::new(Target::mk2()),
                results: Vec::new(),
            };
            let vertex = connect(&mut harness);
            let step = harness.graph.compute_set("vertex");
            harness.graph.add_vertex(step, 0, vertex)?;
            let mut engine = harness.graph.compile_with(
                [step],
                &Options {
                    strict: true,
                    simd,
                    ..Options::default()
                },
            )?;
            engine.run()?;
            download(&mut engine, harness.results)
        });
        let scalar = results.next().expect("there is a scalar level")?;
        for vectorised in results {
            assert_eq!(vectorised?, scalar, "SIMD levels disagree");
        }
        Ok(scalar)
    }

    /// A vector for an input field. Reshape it for a list or a scalar.
    pub fn input<T: Element>(&mut self, values: &[T]) -> Tensor<T> {
        let tensor = self
            .graph
            .constant("input", [values.len()], values)
            .expect("a small constant");
        self.graph.map_to_tile(&tensor, 0).expect("tile 0 exists");
        tensor
    }

    /// A vector for an output field, to be downloaded under `name`.
    pub fn output<T: Element>(&mut self, name: &str, len: usize) -> Tensor<T> {
        let tensor = self
            .graph
            .variable_on::<T>(name, [len], 0)
            .expect("a small variable");
        self.results.push((
            name.into(),
            self.graph
                .host_read(name, &tensor.untyped())
                .expect("a new name"),
        ));
        tensor
    }

    /// A vector for an in-out field, to be downloaded under `name`.
    pub fn in_out<T: Element>(&mut self, name: &str, values: &[T]) -> Tensor<T> {
        let tensor = self.output(name, values.len());
        self.graph
            .set_initial_value(&tensor, values)
            .expect("the lengths agree");
        tensor
    }
}

fn download(engine: &mut Engine, results: Vec<(String, HostRead)>) -> Result<Downloads> {
    results
        .into_iter()
        .map(|(name, handle)| Ok((name, engine.read(&handle)?)))
        .collect::<Result<_>>()
        .map(Downloads)
}

impl Downloads {
    /// The elements of the output with this name.
    ///
    /// # Panics
    /// If there is none.
    pub fn get<T: Element>(&self, name: &str) -> Vec<T> {
        let (_, bytes) = self
            .0
            .iter()
            .find(|(other, _)| other == name)
            .expect("an output of that name");
        bytemuck::pod_collect_to_vec(bytes)
    }
}
