//! Adds each chip's steps to the graph.
//!
//! A step is built in a virtual graph of its chip's tiles, so the libraries plan for one chip. Most
//! of them work where their operands lie, so an activation is first copied over from an earlier
//! chip, onto the tiles of the same numbers. A weight is never copied: each chip that reads it has
//! its own.

use poplar_sim::{Graph, Program, Result, Sequence, Tensor};

use super::memory::Step;
use crate::error::in_node;
use crate::trace::{Emitter, Trace, Value};

/// Returns the tensors of the outputs.
pub(super) fn emit(
    graph: &mut Graph,
    prog: &mut Sequence,
    trace: &Trace,
    steps_by_chip: &[Vec<Step>],
    inputs: &[Tensor],
    outputs: &[Value],
) -> Result<Vec<Tensor>> {
    let is_spread = !graph.target().is_host() && graph.target().ipus > 1;
    let tiles = graph.target().tiles_per_ipu;

    let mut emitter = Emitter::new(trace, Some(inputs));
    for (chip, steps) in steps_by_chip.iter().enumerate() {
        emitter.forget_weights();
        for &Step { value, .. } in steps {
            let definition = &trace[value];
            let emitted = if is_spread {
                for &operand in &definition.operands {
                    if let Some(tensor) = emitter.tensor_mut(operand) {
                        bring(&mut graph.layer(&definition.layer), prog, tensor, chip)?;
                    }
                }
                let mut on_chip = graph.on_tiles(chip * tiles..(chip + 1) * tiles)?;
                emitter.emit(&mut on_chip, prog, value)
            } else {
                emitter.emit(graph, prog, value)
            };
            emitted.map_err(|error| in_node(&definition.layer, error))?;
        }
    }

    let outputs = outputs.iter();
    outputs
        .map(|&output| emitter.tensor(graph, output))
        .collect()
}

/// Replaces a tensor with a copy on a chip, unless all of it is there.
fn bring(graph: &mut Graph, prog: &mut Sequence, tensor: &mut Tensor, chip: usize) -> Result<()> {
    let tiles = graph.target().tiles_per_ipu;
    let source = tensor.unbroadcast();
    let regions = graph.regions(&source)?;
    if regions.iter().all(|region| region.tile() / tiles == chip) {
        return Ok(());
    }

    let copy = graph.clone_like("received", &source)?;
    for region in &regions {
        graph.map_to_tile(&copy.take(region)?, chip * tiles + region.tile() % tiles)?;
    }
    prog.add(Program::copy(&source, &copy));
    *tensor = copy.broadcast_to(tensor.shape())?;
    Ok(())
}
