//! Compiles a map's expressions into one kernel, and adds a vertex on each tile of the output.
//!
//! The result must be as if every input were read before any output is written. An input that *is*
//! an output, element for element, is safe to update where it lies. One that overlaps an output in
//! any other way is first copied.

use std::sync::Arc;

use codelets::elementwise::{Kernel, KernelBuilder, KernelFields, KernelSource, RunStarts};
use poplar_sim::{
    ComputeSet, DType, Error, Graph, Program, Result, Sequence, Tensor, TensorList, require,
};

use super::cutter::BroadcastCutter;
use super::operands::{MapInput, used_inputs};
use crate::expr::{self, Expr, MAX_NODES};
use crate::share::{MemoryOrder, RowStack, TileShare, by_tile};

/// The arguments of a map.
#[derive(Clone, Copy)]
pub(super) struct MapCall<'a> {
    pub exprs: &'a [Expr],
    pub inputs: &'a [&'a Tensor],
    /// One for each expression. They are writeable, disjoint and of one shape.
    pub outputs: &'a [&'a Tensor],
}

impl MapCall<'_> {
    /// Appends the map to `prog`, as a compute set of its own.
    pub(super) fn add_to_program(self, graph: &mut Graph, prog: &mut Sequence) -> Result<()> {
        if self.outputs.is_empty() {
            return Ok(());
        }

        let mut saves = Sequence::new();
        let wiring = MapWiring::new(graph, self, Some(&mut saves))?;
        let compute_set = graph.compute_set("apply");
        wiring.add_vertices(graph, compute_set)?;

        prog.add(saves).add(compute_set);
        Ok(())
    }

    /// Adds the map's vertices to a compute set. There must be an output.
    pub(super) fn add_to_set(self, graph: &mut Graph, compute_set: ComputeSet) -> Result<()> {
        MapWiring::new(graph, self, None)?.add_vertices(graph, compute_set)
    }
}

/// A map's kernel, and its tensors sorted into the fields of its vertices.
struct MapWiring {
    kernel: Kernel,
    inputs: Vec<MapInput>,
    /// The outputs that are only written, and then those that are inputs too. They are flat, with
    /// their axes in the order of the memory of the call's first.
    outputs: Vec<Tensor>,
    first_updated: usize,
}

impl MapWiring {
    /// Any copies of inputs are appended to `saves`. If there is none, to need one is an error.
    fn new(graph: &mut Graph, call: MapCall<'_>, mut saves: Option<&mut Sequence>) -> Result<Self> {
        let nodes: usize = call.exprs.iter().map(Expr::node_count).sum();
        require!(
            nodes <= MAX_NODES,
            "map",
            "{nodes} values and operations are more than the limit of {MAX_NODES}"
        );

        let shape = call.outputs[0].shape();
        let memory_order = MemoryOrder::of(call.outputs[0]);
        let stored = memory_order.apply(call.outputs[0])?;

        // For each of the caller's inputs, where the kernel finds it, or the output that it is.
        let mut sources = vec![None; call.inputs.len()];
        let mut twins = vec![None; call.inputs.len()];
        let mut inputs = Vec::new();

        // An input that is not there is reported when the expression is compiled.
        for &index in used_inputs(call.exprs).range(..call.inputs.len()) {
            let mut input = call.inputs[index].broadcast_to(shape)?.unbroadcast();
            let overlaps = |output: &&Tensor| output.overlaps(&input);

            if let Some(output) = call.outputs.iter().position(overlaps) {
                if is_twin(graph, &input, call.outputs[output])? {
                    twins[index] = Some(output);
                    continue;
                }
                input = save(graph, saves.as_deref_mut(), &input)?;
            }

            let input = MapInput::new(&memory_order.apply(&input)?, stored.shape())?;
            sources[index] = Some(input.source(inputs.len() as u16));
            inputs.push(input);
        }

        // The kernel numbers its updated outputs after the others.
        let is_updated = |&output: &usize| twins.contains(&Some(output));
        let mut order: Vec<_> = (0..call.outputs.len()).collect();
        order.sort_by_key(is_updated);
        for (source, twin) in sources.iter_mut().zip(&twins) {
            if let Some(row) = order.iter().position(|&output| Some(output) == *twin) {
                *source = Some(KernelSource::Output(row as u16));
            }
        }

        let flat = |&output: &usize| Ok(memory_order.apply(call.outputs[output])?.flatten());
        Ok(Self {
            kernel: compile(graph, call, &inputs, &order, &sources)?,
            inputs,
            outputs: order.iter().map(flat).collect::<Result<_>>()?,
            first_updated: order.partition_point(|output| !is_updated(output)),
        })
    }

    fn add_vertices(&self, graph: &mut Graph, compute_set: ComputeSet) -> Result<()> {
        let cutter = BroadcastCutter::new(self.inputs.iter().map(|input| &input.pattern));
        let mut share = TileShare::default();
        for (tile, regions) in by_tile(&graph.stacked_regions(&self.outputs[0])?) {
            cutter.cut(regions, &mut share);
            let fields = self.fields(&share)?;
            self.kernel.add_vertex(graph, compute_set, tile, fields)?;
        }
        Ok(())
    }

    fn fields(&self, share: &TileShare) -> Result<KernelFields> {
        let mut inputs = TensorList::new();
        let mut needs_starts = false;
        for input in &self.inputs {
            if input.pattern.is_scalar() {
                inputs.push(&input.distinct);
            } else if input.pattern.is_broadcast() {
                for &stack in &share.stacks {
                    let spans = input.spans(stack);
                    spans.push_to(&mut inputs, &input.distinct)?;
                    needs_starts |= spans.len != 1 && spans.len != stack.len;
                }
                share.push_lumps_to(&mut inputs, &input.expanded)?;
            } else {
                share.push_to(&mut inputs, &input.distinct)?;
            }
        }

        let list_of = |outputs: &[Tensor]| -> Result<TensorList> {
            let mut list = TensorList::new();
            for output in outputs {
                share.push_to(&mut list, output)?;
            }
            Ok(list)
        };
        let starts_of = |stack: &RowStack| RunStarts {
            first: stack.start,
            stride: stack.stride,
            runs: stack.rows,
        };
        let (fresh, updated) = self.outputs.split_at(self.first_updated);
        Ok(KernelFields {
            inputs,
            outputs: list_of(fresh)?,
            updated: list_of(updated)?,
            starts: if needs_starts {
                share.stacks.iter().map(starts_of).collect()
            } else {
                Arc::default()
            },
        })
    }
}

/// Whether an input is an output, element for element.
fn is_twin(graph: &Graph, input: &Tensor, output: &Tensor) -> Result<bool> {
    if input.dtype() != output.dtype() || input.shape() != output.shape() {
        return Ok(false);
    }

    let order = MemoryOrder::of(output);
    let regions_of = |tensor| graph.stacked_regions(&order.apply(tensor)?);
    Ok(regions_of(input).ok() == Some(regions_of(output)?))
}

/// A copy of an input that the map will overwrite.
fn save(graph: &mut Graph, saves: Option<&mut Sequence>, input: &Tensor) -> Result<Tensor> {
    let Some(saves) = saves else {
        let message = "an input overlaps the output other than element for element, which takes \
                       a copy before the compute set; copy it yourself, or use `map_into`";
        return Err(Error::argument("map", message));
    };

    let saved = graph.clone_like("saved", input)?;
    saves.add(Program::copy(input, &saved));
    Ok(saved)
}

/// The kernel that computes the call's outputs in this order.
fn compile(
    graph: &Graph,
    call: MapCall<'_>,
    inputs: &[MapInput],
    order: &[usize],
    sources: &[Option<KernelSource>],
) -> Result<Kernel> {
    let types: Vec<DType> = call.inputs.iter().map(|input| input.dtype()).collect();
    let source = |index: usize| sources[index].expect("each input in use has a source");

    let mut builder = KernelBuilder::default();
    let mut values = Vec::new();
    for &output in order {
        let expr = &call.exprs[output];
        let wanted = call.outputs[output].dtype();
        let value = expr::emit(expr, &types, Some(wanted), &source, &mut builder)?;

        let found = value.dtype();
        require!(
            found == wanted,
            "map",
            "the result is {found} but the output is {wanted}; convert it with `cast`"
        );
        values.push(value);
    }

    let inputs = inputs.iter().map(MapInput::for_kernel).collect();
    Ok(builder.finish(inputs, &values, graph.target(), call.outputs[0].len()))
}
