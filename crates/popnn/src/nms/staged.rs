//! Wires the staged plan: a loop on the device that makes one pick for every entry in each pass.
//!
//! | step | tiles | what travels to them |
//! | --- | --- | --- |
//! | `load`, once | every shard's | |
//! | `select` | each entry's leader | a record from each shard |
//! | `fetch`, with a gather copy | each row's | the winner's index; a piece of its box goes back |
//! | `suppress` | every shard's | the winner, which is stored in the same step |
//!
//! Without a gather copy, a shard's record carries its best candidate's box, so the reduction that
//! selects the winner also fetches it. Scores and boxes never leave their shard.

use codelets::nms::cost::Pace;
use codelets::nms::{AnyLive, Fetch, LoadShard, Real, Select, Store, Suppress, lane_words};
use poplar_sim::{Bool, ComputeSet, DType, Element, Graph, Program, Result, Sequence, Tensor};

use super::operands::Operands;
use super::outputs::{ResultTensors, fresh};
use super::tiling::{Shard, Tiling};

/// `C` and `P` are the types that boxes and scores are computed in.
pub(super) fn build<C: Real, P: Real>(
    graph: &mut Graph,
    prog: &mut Sequence,
    tiling: &Tiling,
    operands: &Operands,
    result: &ResultTensors,
) -> Result<()> {
    result.pad(graph, prog, 0)?;
    popops::zero(graph, prog, &result.lengths)?;

    let batch = tiling.shape.batch;
    let record_shape = [batch, tiling.shards_per_entry(), tiling.record_words()];
    let winner_shape = [batch, tiling.winner_words()];
    let stages = PassWiring {
        tiling,
        operands,
        result,
        records: graph.variable("records", record_shape)?,
        winners: fresh(graph, prog, "winners", DType::U32, &winner_shape)?.typed()?,
        live: graph.variable("live", [batch])?,
    };

    let suppress = stages.load_and_suppress::<C, P>(graph, prog)?;
    stages.add_stores::<C, P>(graph, suppress)?;
    let any = graph.variable_on("any_live", [], 0)?;
    let condition = AnyLive {
        live: stages.live.clone(),
        any: any.clone(),
    };
    graph.add_vertex(suppress, 0, condition)?;

    let mut pass = Sequence::new();
    pass.add(stages.select::<P>(graph)?);
    if tiling.gathers() {
        pass.add(stages.fetch(graph, prog)?);
    }
    pass.add(suppress);
    if tiling.most_picks > 0 {
        prog.add(Program::repeat_while_true(pass, &any, Sequence::new()));
    }
    Ok(())
}

/// The tensors that the steps of a pass share.
struct PassWiring<'a> {
    tiling: &'a Tiling,
    operands: &'a Operands,
    result: &'a ResultTensors,
    /// `[batch, shards, words]`, each on its shard's tile.
    records: Tensor<u32>,
    /// `[batch, words]`, each on its entry's leader.
    winners: Tensor<u32>,
    /// `[batch]`, likewise.
    live: Tensor<Bool>,
}

impl PassWiring<'_> {
    /// Loads the shards, in `prog`, and returns the step that suppresses in them.
    fn load_and_suppress<C: Real, P: Real>(
        &self,
        graph: &mut Graph,
        prog: &mut Sequence,
    ) -> Result<ComputeSet> {
        let tiling = self.tiling;
        let rules = tiling.rules.rounded::<C, P>();
        let pace = Pace::of(graph.target(), C::DTYPE, P::DTYPE);
        let words_for = |boxes| lane_words(boxes, &tiling.rules);

        let batch = tiling.shape.batch;
        let shards = tiling.shards_per_entry();
        let lane_shape = [batch, shards, words_for(tiling.shard_len)];
        let all_lanes = fresh(graph, prog, "lanes", DType::U32, &lane_shape)?.typed()?;
        let hulls = graph.variable::<C>("hulls", [batch, shards, 4])?;

        let load = graph.compute_set("load");
        let suppress = graph.compute_set("suppress");
        for shard in tiling.shards() {
            let boxes = shard.of(&self.operands.boxes)?;
            let scores = shard.of(&self.operands.scores)?.typed::<P>()?;
            let lanes = place(graph, &all_lanes, &shard)?.slice(0..words_for(shard.boxes.len()))?;
            let hull = place(graph, &hulls, &shard)?;
            let record = place(graph, &self.records, &shard)?;
            let first_box = shard.boxes.start as u32;

            let vertex = LoadShard {
                boxes: boxes.clone(),
                scores: scores.clone(),
                classes: shard.of(&self.operands.classes)?,
                extent: self.operands.extent.clone(),
                lanes: lanes.clone(),
                hull: hull.clone(),
                record: record.clone(),
                entry: shard.entry as u32,
                first_box,
                rules,
            };
            graph.add_vertex(load, shard.tile, vertex)?;

            let vertex = Suppress {
                winner: self.winners.index(shard.entry)?,
                boxes,
                scores,
                lanes,
                hull,
                record,
                first_box,
                rules,
                pace,
            };
            graph.add_vertex(suppress, shard.tile, vertex)?;
        }
        prog.add(load);
        Ok(suppress)
    }

    fn select<P: Real>(&self, graph: &mut Graph) -> Result<ComputeSet> {
        let tiling = self.tiling;
        let step = graph.compute_set("select");
        for entry in 0..tiling.shape.batch {
            let tile = tiling.leader(entry);
            let winner = self.winners.index(entry)?;
            let live = self.live.index(entry)?;
            graph.map_to_tile(&winner, tile)?;
            graph.map_to_tile(&live, tile)?;

            let vertex = Select {
                records: self.records.index(entry)?,
                winner: winner.slice(0..tiling.record_words())?,
                length: self.result.lengths.index(entry)?,
                live,
                slots: tiling.most_picks as u32,
                score_threshold: P::nearest(tiling.rules.score_threshold),
            };
            graph.add_vertex(step, tile, vertex)?;
        }
        Ok(step)
    }

    /// Makes the gather copy, in `prog`, and returns the step that completes each winner from it.
    fn fetch(&self, graph: &mut Graph, prog: &mut Sequence) -> Result<ComputeSet> {
        let tiling = self.tiling;
        let batch = tiling.shape.batch;
        let rows = tiling.coordinate_rows();
        let boxes = &self.operands.boxes;
        let pieces = boxes.reshape([batch, tiling.shape.boxes, rows, 4 / rows])?;
        let mut copies = vec![by_rows(graph, prog, "gather_copy", &pieces)?];
        if tiling.shape.has_class_input() {
            let classes = self.operands.classes.untyped().expand([3])?;
            copies.push(by_rows(graph, prog, "gather_classes", &classes)?);
        }

        let step = graph.compute_set("fetch");
        for entry in 0..batch {
            let winner = self.winners.index(entry)?;
            let mut word = tiling.key_words();
            let rows = copies
                .iter()
                .flat_map(|copy| (0..copy.shape()[1]).map(|row| copy.index(entry)?.index(row)));
            for (number, row) in rows.enumerate() {
                let row = row?;
                let tile = tiling.gather_tile(entry, number);
                graph.map_to_tile(&row, tile)?;

                let piece_words = row.shape()[1] * row.dtype().size() / 4;
                let vertex = Fetch {
                    index: winner.index(tiling.key_words() - 1)?,
                    row,
                    piece: winner.slice(word..word + piece_words)?,
                    scores_per_box: tiling.rules.scores_per_box,
                };
                graph.add_vertex(step, tile, vertex)?;
                word += piece_words;
            }
        }
        Ok(step)
    }

    fn add_stores<C: Real, P: Real>(&self, graph: &mut Graph, step: ComputeSet) -> Result<()> {
        for entry in 0..self.tiling.shape.batch {
            for (range, tile) in self.tiling.slot_shares(entry) {
                let first_slot = range.start as u32;
                let slots = self.result.slots_of(entry, range)?;
                let vertex = Store {
                    winner: self.winners.index(entry)?,
                    length: self.result.lengths.index(entry)?,
                    indices: slots.indices,
                    scores: slots.scores,
                    boxes: slots.boxes,
                    classes: slots.classes,
                    first_slot,
                    rules: self.tiling.rules.rounded::<C, P>(),
                };
                graph.add_vertex(step, tile, vertex)?;
            }
        }
        Ok(())
    }
}

/// A shard's row of a variable of shape `[batch, shards, width]`, put on its tile.
fn place<T: Element>(graph: &mut Graph, variable: &Tensor<T>, shard: &Shard) -> Result<Tensor<T>> {
    let row = variable.index(shard.entry)?.index(shard.number)?;
    graph.map_to_tile(&row, shard.tile)?;
    Ok(row)
}

/// Copies `[batch, n, rows, width]` into an unmapped variable of `[batch, rows, n, width]`.
fn by_rows(graph: &mut Graph, prog: &mut Sequence, name: &str, pieces: &Tensor) -> Result<Tensor> {
    let rows = pieces.dim_shuffle([0, 2, 1, 3])?;
    let copy = graph.variable_of(name, rows.dtype(), rows.shape())?;
    prog.add(Program::copy(&rows, &copy));
    Ok(copy)
}
