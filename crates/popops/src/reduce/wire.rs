//! Turns the stages of one reduction into variables and vertices.

use codelets::reduce::{Method, Reduce};
use poplar_sim::{ComputeSet, Graph, Result, Tensor};

use super::params::{ReduceParams, StageTypes};
use super::stages::Stage;
use super::task::Task;

/// A reduction that has been checked and routed.
pub(super) struct Routed<'a> {
    pub(super) params: &'a ReduceParams,
    pub(super) types: StageTypes,
    /// The canonical matrix, flat.
    pub(super) elements: Tensor,
    /// The output, as the caller sees it.
    pub(super) output: Tensor,
    /// The same elements, by column.
    pub(super) results: Tensor,
    /// Whether the results are yet to get tiles, which will be those that compute them.
    pub(super) maps_results: bool,
    pub(super) stages: Vec<Stage>,
}

impl Routed<'_> {
    /// Adds stage `i` to compute set `i`.
    pub(super) fn wire(&self, graph: &mut Graph, compute_sets: &[ComputeSet]) -> Result<()> {
        let mut source = self.elements.clone();
        for (number, &compute_set) in compute_sets[..self.stages.len()].iter().enumerate() {
            if self.is_last(number) {
                self.write_results(graph, compute_set, number, &source)?;
            } else {
                source = self.write_partials(graph, compute_set, number, &source)?;
            }
        }
        Ok(())
    }

    /// Stores the results of a stage's tasks one after another, each on its own tile.
    fn write_partials(
        &self,
        graph: &mut Graph,
        compute_set: ComputeSet,
        number: usize,
        source: &Tensor,
    ) -> Result<Tensor> {
        let tasks = &self.stages[number].tasks;
        let count = |task: &Task| task.columns().map(|columns| columns.len()).sum::<usize>();
        let dtype = self.method(number).output;
        let len = tasks.iter().map(count).sum();
        let partials = graph.variable_of(&format!("partials{number}"), dtype, [len])?;

        let mut end = 0;
        for task in tasks {
            let own = partials.slice(end..end + count(task))?;
            end += own.len();
            graph.map_to_tile(&own, task.tile)?;

            let mut vertex = self.reader(graph, number, task, source)?;
            vertex.out.push(&own);
            graph.add_vertex(compute_set, task.tile, vertex)?;
        }
        Ok(partials)
    }

    /// Adds the last stage, which alone scales and updates.
    fn write_results(
        &self,
        graph: &mut Graph,
        compute_set: ComputeSet,
        number: usize,
        source: &Tensor,
    ) -> Result<()> {
        for task in &self.stages[number].tasks {
            let mut vertex = self.reader(graph, number, task, source)?;
            vertex.scale = self.params.any_scale().into_iter().cloned().collect();

            for columns in task.columns() {
                let results = self.results.slice(columns)?;
                if self.maps_results {
                    graph.map_to_tile(&results, task.tile)?;
                }
                if self.params.update {
                    vertex.updated.push(&results);
                } else {
                    vertex.out.push(&results);
                }
            }
            graph.add_vertex(compute_set, task.tile, vertex)?;
        }
        Ok(())
    }

    /// The vertex of a task of a stage, with its input connected.
    fn reader(&self, graph: &Graph, number: usize, task: &Task, source: &Tensor) -> Result<Reduce> {
        let groups = task.groups(self.stages[number].kind.exchanges());
        let mut vertex = Reduce::new(graph.target(), self.method(number), &groups);
        for (stack, group) in task.stacks.iter().zip(&groups) {
            for pattern in &stack.patterns {
                vertex.input.push_rows(&pattern.view(source, group)?);
            }
        }
        Ok(vertex)
    }

    fn method(&self, number: usize) -> Method {
        self.types.method(number == 0, self.is_last(number))
    }

    fn is_last(&self, number: usize) -> bool {
        number + 1 == self.stages.len()
    }
}
