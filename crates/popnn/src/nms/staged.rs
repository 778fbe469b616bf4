//! Wires the staged plan: a loop on the device that makes one pick for every entry in each pass.
//!
//! | step | tiles | what travels to them |
//! | --- | --- | --- |
//! | `load`, once | every shard's | |
//! | `select` | each entry's leader | a record from each shard |
//! | `fetch`, with a gather copy | each row's | the winner's index; a word goes back |
//! | `suppress` | every shard's | the winner, which is stored in the same step |
//!
//! Without a gather copy, each shard maps its best candidate to a record that carries the box, so the
//! reduction that selects the winner also fetches it. Scores and boxes never leave their shard.

use codelets::nms::cost::Pace;
use codelets::nms::{AnyLive, Fetch, Load, Record, Select, Store, Suppress};
use poplar_sim::{Bool, ComputeSet, Element, Graph, Program, Result, Sequence, Tensor};

use super::inputs::Operands;
use super::outputs::{Outputs, fresh};
use super::plan::Shard;
use super::{Inputs, Plan};

/// What the steps of a pass tell each other.
struct Messages {
    /// `[batch, shards, words]`, each on its shard's tile.
    records: Tensor<u32>,
    /// `[batch, words]`, each on its entry's leader.
    winners: Tensor<u32>,
    /// `[batch]`, likewise.
    live: Tensor<Bool>,
}

pub(super) fn build(
    graph: &mut Graph,
    prog: &mut Sequence,
    plan: &Plan,
    inputs: &Inputs,
    outputs: &Outputs,
    in_place: bool,
) -> Result<()> {
    let operands = inputs.operands(graph, prog, plan, !in_place)?;
    let batch = plan.shape.batch;
    let messages = Messages {
        records: graph.variable(
            "records",
            [batch, plan.shards_per_entry(), plan.record_words()],
        )?,
        winners: fresh(graph, prog, "winners", &[batch, plan.winner_words()])?,
        live: graph.variable("live", [batch])?,
    };
    let [load, suppress] = shard_steps(graph, prog, plan, &operands, &messages)?;
    let mut pass = Sequence::from_iter([select(graph, plan, &messages, &outputs.lengths)?]);
    if plan.gather {
        pass.add(fetch(graph, prog, plan, &operands, &messages.winners)?);
    }
    add_stores(graph, suppress, plan, &messages.winners, outputs)?;
    let any = graph.variable_on("any_live", [], 0)?;
    graph.add_vertex(
        suppress,
        0,
        AnyLive {
            live: messages.live,
            any: any.clone(),
        },
    )?;
    pass.add(suppress);

    popops::zero(graph, prog, &outputs.lengths)?;
    prog.add(load);
    if plan.picks > 0 {
        prog.add(Program::repeat_while_true(pass, &any, Sequence::new()));
    }
    Ok(())
}

/// The steps that load the shards and that suppress in them.
fn shard_steps(
    graph: &mut Graph,
    prog: &mut Sequence,
    plan: &Plan,
    operands: &Operands,
    messages: &Messages,
) -> Result<[ComputeSet; 2]> {
    let (load, suppress) = (graph.compute_set("load"), graph.compute_set("suppress"));
    let (rules, pace) = (plan.rules, Pace::of(graph.target()));
    let (batch, shards) = (plan.shape.batch, plan.shards_per_entry());
    let all_lanes = graph.variable("lanes", [batch, shards, Load::lane_words(plan.shard_len)])?;
    let hulls = graph.variable("hulls", [batch, shards, 4])?;
    prog.add(Program::write_undef(&all_lanes));
    for shard in plan.shards() {
        let lanes =
            place(graph, &all_lanes, &shard)?.slice(0..Load::lane_words(shard.boxes.len()))?;
        let (hull, record) = (
            place(graph, &hulls, &shard)?,
            place(graph, &messages.records, &shard)?,
        );

        let (boxes, scores) = (shard.of(&operands.boxes)?, shard.of(&operands.scores)?);
        let first_box = shard.boxes.start as u32;
        let vertex = Load {
            boxes: boxes.clone(),
            scores: scores.clone(),
            classes: shard.of(&operands.classes)?,
            lanes: lanes.clone(),
            hull: hull.clone(),
            record: record.clone(),
            entry: shard.entry as u32,
            first_box,
            rules,
        };
        graph.add_vertex(load, shard.tile, vertex)?;
        let winner = messages.winners.index(shard.entry)?;
        graph.add_vertex(
            suppress,
            shard.tile,
            Suppress {
                winner,
                boxes,
                scores,
                lanes,
                hull,
                record,
                first_box,
                rules,
                pace,
            },
        )?;
    }
    Ok([load, suppress])
}

/// A shard's row of a variable of shape `[batch, shards, width]`, put on its tile.
fn place<T: Element>(graph: &mut Graph, variable: &Tensor<T>, shard: &Shard) -> Result<Tensor<T>> {
    let row = variable.index(shard.entry)?.index(shard.number)?;
    graph.map_to_tile(&row, shard.tile)?;
    Ok(row)
}

fn select(
    graph: &mut Graph,
    plan: &Plan,
    messages: &Messages,
    lengths: &Tensor<i32>,
) -> Result<ComputeSet> {
    let step = graph.compute_set("select");
    for entry in 0..plan.shape.batch {
        let (winner, live, tile) = (
            messages.winners.index(entry)?,
            messages.live.index(entry)?,
            plan.leader(entry),
        );
        graph.map_to_tile(&winner, tile)?;
        graph.map_to_tile(&live, tile)?;
        let vertex = Select {
            records: messages.records.index(entry)?,
            winner: winner.slice(0..plan.record_words())?,
            length: lengths.index(entry)?,
            live,
            slots: plan.picks as u32,
        };
        graph.add_vertex(step, tile, vertex)?;
    }
    Ok(step)
}

/// Makes the gather copy, in `prog`, and returns the step that completes each winner from it.
fn fetch(
    graph: &mut Graph,
    prog: &mut Sequence,
    plan: &Plan,
    operands: &Operands,
    winners: &Tensor<u32>,
) -> Result<ComputeSet> {
    let words = Tensor::concat(
        &[
            operands.boxes.reinterpret::<u32>()?,
            operands.classes.reinterpret()?,
        ],
        2,
    )?;
    let rows = words.dim_shuffle([0, 2, 1])?;
    let copy = graph.variable::<u32>("gather_copy", rows.shape())?;
    prog.add(Program::copy(&rows, &copy));

    let step = graph.compute_set("fetch");
    for entry in 0..plan.shape.batch {
        let winner = winners.index(entry)?;
        for number in 0..copy.shape()[1] {
            let (row, tile) = (
                copy.index(entry)?.index(number)?,
                plan.gather_tile(entry, number),
            );
            graph.map_to_tile(&row, tile)?;
            let (key, word) = (
                winner.slice(0..Record::KEY_WORDS)?,
                winner.index(Record::KEY_WORDS + number)?,
            );
            graph.add_vertex(
                step,
                tile,
                Fetch {
                    key,
                    row,
                    word,
                    rules: plan.rules,
                },
            )?;
        }
    }
    Ok(step)
}

fn add_stores(
    graph: &mut Graph,
    step: ComputeSet,
    plan: &Plan,
    winners: &Tensor<u32>,
    outputs: &Outputs,
) -> Result<()> {
    for entry in 0..plan.shape.batch {
        for (range, tile) in plan.slot_shares(entry) {
            let first_slot = range.start as u32;
            let slots = outputs.slots.part(entry..entry + 1, range)?;
            let vertex = Store {
                winner: winners.index(entry)?,
                length: outputs.lengths.index(entry)?,
                indices: slots.indices,
                scores: slots.scores,
                boxes: slots.boxes,
                classes: slots.classes,
                first_slot,
                rules: plan.rules,
            };
            graph.add_vertex(step, tile, vertex)?;
        }
    }
    Ok(())
}
