//! Wires a search's way to its scorer's tables.
//!
//! On `host`, each search reads the whole tables. On an IPU they are cut into shards, and a step
//! that reads them becomes a loop: the searches run until each is done or has stalled, the shards
//! answer their requests, and so on until none has stalled.

use codelets::table::{AnyStalled, CACHE_WORDS, LINE_WORDS, ReadLines, Sharding};
use poplar_sim::{Bool, ComputeSet, Graph, Program, Result, Sequence, Tensor, TensorList, require};

use super::params::OPERATION;
use super::plan::Plan;
use super::variables::at_home;

/// A variable for each table of the plan's [`Scoring`](super::Scoring), on the tiles that will read
/// it. The caller must fill them with [its bytes](super::Scoring::tables).
///
/// # Errors
/// If the plan is for another target.
pub fn create_tables(graph: &mut Graph, plan: &Plan) -> Result<Vec<Tensor<u8>>> {
    plan.check_target(graph.target())?;
    let tables = 0..plan.table_sizes().len();
    tables
        .map(|table| create_table(graph, plan, table))
        .collect()
}

pub(super) fn table_name(table: usize) -> String {
    format!("table{table}")
}

pub(super) fn create_table(graph: &mut Graph, plan: &Plan, table: usize) -> Result<Tensor<u8>> {
    let bytes = graph.variable(&table_name(table), [plan.table_sizes()[table]])?;
    let Some(sharding) = plan.sharding() else {
        graph.map_to_tile(&bytes, 0)?;
        return Ok(bytes);
    };

    let shards = sharding.shards().zip(plan.shard_tiles());
    for (shard, tile) in shards.filter(|(shard, _)| shard.table == table) {
        graph.map_to_tile(&bytes.slice(shard.bytes)?, tile)?;
    }
    Ok(bytes)
}

pub(super) fn check_tables(tables: &[Tensor<u8>], plan: &Plan) -> Result<()> {
    let sizes = Vec::from_iter(tables.iter().map(Tensor::len));
    require!(
        sizes == plan.table_sizes(),
        OPERATION,
        "the plan's scorer has tables of {:?} bytes, not {sizes:?}",
        plan.table_sizes()
    );
    Ok(())
}

/// The variables through which a batch's searches read their tables.
pub(super) struct LookUps {
    /// The tables, unless they are sharded.
    whole: TensorList<u8>,
    sharding: Option<Sharding>,
    /// `[batch, 1, words]`.
    caches: Tensor<u32>,
    /// `[batch, shards, slots]`, at home.
    requests: Tensor<u32>,
    /// `[shards, batch, words]`, with the shards.
    answers: Tensor<u32>,
    /// `[batch, 1, 1]`.
    is_stalled: Tensor<Bool>,
    /// The step in which the shards answer.
    answer: ComputeSet,
}

/// One search's part of those, named as its vertices' fields are.
pub(super) struct LookUpFields {
    pub(super) tables: TensorList<u8>,
    pub(super) cache: Tensor<u32>,
    pub(super) requests: Tensor<u32>,
    pub(super) answers: TensorList<u32>,
    pub(super) is_stalled: Tensor<Bool>,
    pub(super) sharding: Option<Sharding>,
}

impl LookUps {
    /// Makes the variables, and adds the steps that set them up.
    pub(super) fn start(
        graph: &mut Graph,
        prog: &mut Sequence,
        tables: &[Tensor<u8>],
        plan: &Plan,
    ) -> Result<Self> {
        let sharding = plan.sharding();
        let shards = sharding.map_or(0, |sharding| sharding.count());
        let slots = sharding.map_or(0, |sharding| sharding.slots());
        let cache_words = sharding.map_or(0, |_| CACHE_WORDS);
        let whole = tables.iter().filter(|_| sharding.is_none());

        let look_ups = Self {
            whole: whole.cloned().collect(),
            sharding,
            caches: at_home(graph, "cache", plan, 1, cache_words)?,
            requests: at_home(graph, "requests", plan, shards, slots)?,
            answers: graph.variable("answers", [shards, plan.shape().batch, slots * LINE_WORDS])?,
            is_stalled: at_home(graph, "is_stalled", plan, 1, 1)?,
            answer: graph.compute_set("look_up"),
        };

        let shards = sharding.into_iter().flat_map(Sharding::shards);
        for (index, (shard, tile)) in shards.zip(plan.shard_tiles()).enumerate() {
            let vertex = ReadLines {
                bytes: tables[shard.table].flatten().slice(shard.bytes)?,
                requests: TensorList::rows(&look_ups.requests.index_axis(1, index)?),
                answers: look_ups.answers.index(index)?,
                first_line: shard.first_line,
            };
            graph.map_to_tile(&vertex.answers, tile)?;
            graph.add_vertex(look_ups.answer, tile, vertex)?;
        }

        let words = [&look_ups.caches, &look_ups.requests, &look_ups.answers].map(Tensor::flatten);
        popops::zero(graph, prog, &Tensor::concat(&words, 0)?.untyped())?;
        popops::zero(graph, prog, &look_ups.is_stalled)?;
        Ok(look_ups)
    }

    pub(super) fn of(&self, entry: usize) -> Result<LookUpFields> {
        Ok(LookUpFields {
            tables: self.whole.clone(),
            cache: self.caches.index(entry)?,
            requests: self.requests.index(entry)?,
            answers: TensorList::rows(&self.answers.index_axis(1, entry)?),
            is_stalled: self.is_stalled.index(entry)?,
            sharding: self.sharding,
        })
    }

    /// Runs a step whose vertices have these fields, until none of them has stalled.
    pub(super) fn until_done(&self, graph: &mut Graph, step: ComputeSet) -> Result<Program> {
        if self.sharding.is_none() {
            return Ok(step.into());
        }

        let mut search = Sequence::new();
        search.add(step);
        let mut any_stalled = self.is_stalled.clone();
        if any_stalled.len() != 1 {
            any_stalled = graph.variable_on("any_stalled", [], 0)?;
            let vertex = AnyStalled {
                are_stalled: self.is_stalled.clone(),
                any: any_stalled.clone(),
            };
            let poll = graph.compute_set("poll");
            graph.add_vertex(poll, 0, vertex)?;
            search.add(poll);
        }
        Ok(Program::repeat_while_true(
            search,
            &any_stalled,
            self.answer,
        ))
    }
}
