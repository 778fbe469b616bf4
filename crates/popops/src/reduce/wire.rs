//! Turns the stages of one reduction into variables and vertices.

use codelets::reduce::Reduce;
use poplar_sim::{ComputeSet, Graph, Result, Tensor};

use super::params::{ReduceParams, Types};
use super::stages::Stage;
use super::task::Task;

/// A reduction that has been checked and routed.
pub(super) struct Routed<'a> {
    pub(super) params: &'a ReduceParams,
    pub(super) types: Types,
    /// The canonical matrix, flat.
    pub(super) elements: Tensor,
    /// The output, by column.
    pub(super) results: Tensor,
    /// Whether the results are yet to get tiles, which will be those that compute them.
    pub(super) maps_results: bool,
    pub(super) stages: Vec<Stage>,
}

impl Routed<'_> {
    /// Adds stage `i` to compute set `i`.
    pub(super) fn wire(&self, graph: &mut Graph, steps: &[ComputeSet]) -> Result<()> {
        let Some((last, earlier)) = self.stages.split_last() else {
            return Ok(());
        };
        let mut source = self.elements.clone();
        for (i, stage) in earlier.iter().enumerate() {
            source = self.write_partials(graph, steps[i], i, stage, &source)?;
        }
        for task in &last.tasks {
            let mut vertex = self.reader(graph, earlier.len(), task, &source)?;
            for columns in task.columns() {
                let results = self.results.slice(columns)?;
                if self.maps_results {
                    graph.map_to_tile(&results, task.tile)?;
                }
                if self.params.update {
                    &mut vertex.updated
                } else {
                    &mut vertex.out
                }
                .push(&results);
            }
            vertex.scale = self.params.scale.iter().cloned().collect();
            graph.add_vertex(steps[earlier.len()], task.tile, vertex)?;
        }
        Ok(())
    }

    /// Stores the results of a stage's tasks one after another, each on its own tile.
    fn write_partials(
        &self,
        graph: &mut Graph,
        step: ComputeSet,
        i: usize,
        stage: &Stage,
        source: &Tensor,
    ) -> Result<Tensor> {
        let count = |task: &Task| task.columns().map(|columns| columns.len()).sum::<usize>();
        let (dtype, len) = (
            self.types.method(i == 0, false).output,
            stage.tasks.iter().map(count).sum(),
        );
        let (partials, mut end) = (graph.variable_of(&format!("partials{i}"), dtype, [len])?, 0);
        for task in &stage.tasks {
            let own = partials.slice(end..end + count(task))?;
            end += own.len();
            graph.map_to_tile(&own, task.tile)?;
            let mut vertex = self.reader(graph, i, task, source)?;
            vertex.out.push(&own);
            graph.add_vertex(step, task.tile, vertex)?;
        }
        Ok(partials)
    }

    /// The vertex of a task of stage `i`, with its input connected.
    fn reader(&self, graph: &Graph, i: usize, task: &Task, source: &Tensor) -> Result<Reduce> {
        let method = self.types.method(i == 0, i + 1 == self.stages.len());
        let mut vertex = Reduce::new(
            graph.target(),
            method,
            &task.groups(self.stages[i].kind.exchanges()),
        );
        for pattern in task.stacks.iter().flat_map(|stack| &stack.patterns) {
            vertex.input.push_rows(&pattern.view(source)?);
        }
        Ok(vertex)
    }
}
