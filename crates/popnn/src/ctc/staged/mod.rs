//! Wires the staged strategy: a loop over time, in which each stage is a compute set for the whole batch.
//!
//! No tile has more than a share of the frames or of the history, and a frame's exchange does not grow
//! with the classes. Every variable is `[batch, items, words]`.

mod candidates;
mod feed;
mod history;

use codelets::ctc::{Beam, Spelling, UpdateBeams, words};
use poplar_sim::{Element, Graph, Program, Result, Sequence, Tensor};
use popops::{Count, ReduceOp, ReduceParams};

use self::candidates::Candidates;
use self::history::History;
use super::frames::Frames;
use super::plan::{Part, Stages};
use super::{Decoded, Plan};

/// What the stages have in common.
struct Search<'a> {
    plan: &'a Plan,
    stages: &'a Stages,
    frames: &'a Frames,
    /// The frame of the current pass.
    time: Tensor<u32>,
    /// `[batch, width, words]`, on each entry's home tile.
    beams: Tensor<u32>,
}

/// The field of a [`Beam`] at a byte offset, as `[batch, width]`.
fn beam_field(beams: &Tensor<u32>, offset: usize) -> Result<Tensor<u32>> {
    beams.index_axis(2, offset / size_of::<u32>())
}

pub(super) fn search(
    graph: &mut Graph,
    prog: &mut Sequence,
    frames: &Frames,
    plan: &Plan,
    stages: &Stages,
) -> Result<Decoded> {
    let width = plan.params.beam_width;
    let home = [Part {
        items: 0..width,
        position: 0,
    }];
    let beams = spread(graph, "beams", plan, home.clone(), words::<Beam>())?;
    let spellings = spread::<u64>(graph, "spellings", plan, home, words::<Spelling>() / 2)?;
    start_beams(graph, prog, &beams)?;
    popops::zero(graph, prog, &spellings)?;
    let search = Search {
        plan,
        stages,
        frames,
        time: graph.variable_on("time", [], 0)?,
        beams,
    };
    let history = History::new(graph, prog, plan)?;

    let mut body = Sequence::new();
    {
        let graph = &mut *graph.scope("frame");
        let frame = search.feed(graph, prog, &mut body)?;
        let Candidates { all, copies } = search.generate(graph, &mut body, &frame)?;
        let winners = search.sort(graph, &mut body, all)?;
        let step = graph.compute_set("update");
        for entry in 0..plan.shape.batch {
            let vertex = UpdateBeams {
                winners: winners.index(entry)?,
                copies: copies.index(entry)?,
                shortlist: frame.shortlist.index(entry)?,
                beams: search.beams.index(entry)?,
                spellings: spellings.index(entry)?,
                workspace: UpdateBeams::workspace_len(width),
            };
            graph.add_vertex(step, plan.tile(entry, 0), vertex)?;
        }
        history.record(graph, step, &search, &winners)?;
        body.add(step);
    }
    let longest = popops::reduce(
        graph,
        prog,
        &frames.lengths,
        &ReduceParams::all(ReduceOp::Max),
    )?;
    popops::counted_for_loop(
        graph,
        prog,
        Count {
            counter: &search.time,
            first: 0,
            limit: &longest,
            step: 1,
        },
        body,
    )?;
    history.decode(graph, prog, &search)
}

/// Every entry starts with the empty labelling, and dead beams after it.
fn start_beams(graph: &mut Graph, prog: &mut Sequence, beams: &Tensor<u32>) -> Result<()> {
    let both = graph.constant(
        "first_beams",
        [2, words::<Beam>()],
        bytemuck::cast_slice(&[Beam::ROOT, Beam::DEAD]),
    )?;
    graph.map_to_tile(&both, 0)?;
    let dead = both.slice(1..2)?.broadcast(beams.shape()[1] - 1, 0)?;
    prog.add(Program::copy(
        &Tensor::concat(&[both.slice(0..1)?, dead], 0)?.broadcast_to(beams.shape())?,
        beams,
    ));
    Ok(())
}

/// A `[batch, items, words]` variable whose items lie on the tiles of their parts, which cover them in order.
fn spread<T: Element>(
    graph: &mut Graph,
    name: &str,
    plan: &Plan,
    parts: impl IntoIterator<Item = Part>,
    words: usize,
) -> Result<Tensor<T>> {
    let parts: Vec<Part> = parts.into_iter().collect();
    let variable = graph.variable(
        name,
        [
            plan.shape.batch,
            parts.last().map_or(0, |last| last.items.end),
            words,
        ],
    )?;
    for entry in 0..plan.shape.batch {
        for part in &parts {
            graph.map_to_tile(
                &share(&variable, entry, part)?,
                plan.tile(entry, part.position),
            )?;
        }
    }
    Ok(variable)
}

fn share<T: Element>(variable: &Tensor<T>, entry: usize, part: &Part) -> Result<Tensor<T>> {
    variable.index(entry)?.slice(part.items.clone())
}

/// A `[batch, count, words]` variable whose item `i` lies with holder `i × spacing`.
fn with_holders(
    graph: &mut Graph,
    name: &str,
    plan: &Plan,
    spacing: usize,
    words: usize,
) -> Result<Tensor<u32>> {
    let count = plan.holders_per_entry().div_ceil(spacing);
    let parts = (0..count).map(|i| Part {
        items: i..i + 1,
        position: plan.holder_position(i * spacing),
    });
    spread(graph, name, plan, parts, words)
}
