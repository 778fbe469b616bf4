//! Lines the tensors of a map up: their common shape, where new outputs go, and how each input is
//! read.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use codelets::elementwise::{BroadcastPattern, KernelInput, KernelSource};
use poplar_sim::{CloneOrder, DType, Error, Graph, Region, Result, Tensor, broadcast_shapes};

use crate::expr::Expr;
use crate::share::{MemoryOrder, RowStack, by_tile};

/// The indices of the inputs that some expression reads.
pub(crate) fn used_inputs(exprs: &[Expr]) -> BTreeSet<usize> {
    exprs.iter().flat_map(Expr::inputs).collect()
}

/// The shape that NumPy would broadcast the inputs to.
pub(crate) fn broadcast_shape(inputs: &[&Tensor]) -> Result<Vec<usize>> {
    let shapes: Vec<_> = inputs.iter().map(|input| input.shape()).collect();
    broadcast_shapes(&shapes).ok_or_else(|| {
        let problem = format!(
            "the shapes {shapes:?} do not broadcast: \
             counted from the last axis, sizes must be equal or 1"
        );
        Error::argument("map", problem)
    })
}

/// New tensors that lie where the best spread of the full-size inputs does, or else evenly over the
/// tiles.
pub(super) fn new_outputs(
    graph: &mut Graph,
    types: &[DType],
    shape: &[usize],
    inputs: &[&Tensor],
) -> Result<Vec<Tensor>> {
    let mut model = best_spread(graph, shape, inputs)?;
    let mut outputs = Vec::new();
    for &dtype in types {
        let output = match &model {
            Some(model) => graph.clone_as("out", model, dtype, CloneOrder::Preserve)?,
            None => {
                let first = graph.variable_of("out", dtype, shape)?;
                graph.map_linearly(&first)?;
                model.insert(first).clone()
            }
        };
        outputs.push(output);
    }
    Ok(outputs)
}

/// How well a tensor is spread, by PopLibs' rule: the fields in order, and the least is the best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Crowding {
    on_fullest_tile: usize,
    tiles: Reverse<usize>,
    regions: usize,
}

impl Crowding {
    fn of(regions: &[Region]) -> Self {
        let lens = by_tile(regions).map(|(_, share)| share.iter().map(Region::len).sum());
        Self {
            on_fullest_tile: lens.clone().max().unwrap_or(0),
            tiles: Reverse(lens.count()),
            regions: regions.len(),
        }
    }
}

/// The least crowded of the inputs that need no repeating to reach `shape`.
fn best_spread(graph: &Graph, shape: &[usize], inputs: &[&Tensor]) -> Result<Option<Tensor>> {
    let mut candidates = Vec::new();
    for input in inputs {
        let input = input.broadcast_to(shape)?;
        if input.contains_aliases() {
            continue;
        }
        // An input with no tiles yet, or with some outside a virtual graph, cannot be followed.
        if let Ok(regions) = graph.stacked_regions(&MemoryOrder::of(&input).apply(&input)?) {
            candidates.push((Crowding::of(&regions), input));
        }
    }

    let best = candidates.into_iter().min_by_key(|&(crowding, _)| crowding);
    Ok(best.map(|(_, input)| input))
}

/// An input of a map. Its positions count with the axes in the order of the output's memory.
pub(super) struct MapInput {
    /// Its elements, flat, without the repeats that broadcasting would make.
    pub(super) distinct: Tensor,
    /// Its element for each of the output's, flat.
    pub(super) expanded: Tensor,
    pub(super) pattern: BroadcastPattern,
}

impl MapInput {
    /// Each axis of `input` has the output's size, or 1.
    pub(super) fn new(input: &Tensor, output_shape: &[usize]) -> Result<Self> {
        let axes = output_shape.iter().zip(input.shape()).rev();
        Ok(Self {
            distinct: input.flatten(),
            expanded: input.broadcast_to(output_shape)?.flatten(),
            pattern: BroadcastPattern::new(axes.map(|(&size, &own)| (size, own == 1))),
        })
    }

    /// How a kernel reads it as its input of this number.
    pub(super) fn source(&self, number: u16) -> KernelSource {
        if self.distinct.len() == self.expanded.len() {
            KernelSource::Input(number)
        } else if self.pattern.is_broadcast() {
            KernelSource::Broadcast(number)
        } else {
            KernelSource::Scalar(number)
        }
    }

    pub(super) fn for_kernel(&self) -> KernelInput {
        KernelInput {
            dtype: self.distinct.dtype(),
            pattern: self.pattern.clone(),
        }
    }

    /// The distinct elements that each of some rows of the output reads. The stack must come from
    /// a [`BroadcastCutter`](super::cutter::BroadcastCutter), so that all its rows read alike.
    pub(super) fn spans(&self, stack: RowStack) -> RowStack {
        let position = |at: usize| self.pattern.position(at);
        let moved_by = |distance: isize| match distance {
            0 => 0,
            _ => {
                let moved = position(stack.start.wrapping_add_signed(distance));
                moved as isize - position(stack.start) as isize
            }
        };
        let stride = moved_by(stack.stride);

        if stack.step == 1 {
            let span = self.pattern.span(stack.start..stack.start + stack.len);
            let span = span.expect("the rows were cut where they wrap");
            return RowStack {
                start: span.start,
                len: span.len(),
                stride,
                ..stack
            };
        }

        let step = moved_by(stack.step);
        RowStack {
            start: position(stack.start),
            rows: stack.rows,
            stride,
            len: if step == 0 { 1 } else { stack.len },
            step,
        }
    }
}
