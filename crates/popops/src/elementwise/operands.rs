//! Lines the tensors of a map up: their common shape, where new outputs go, and how each input is
//! read.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use codelets::elementwise::{BroadcastPattern, KernelSource};
use poplar_sim::{CloneOrder, DType, Graph, Region, Result, Tensor, require};

use crate::expr::Expr;

/// The indices of the inputs that some expression reads.
pub(super) fn used_inputs(exprs: &[Expr]) -> BTreeSet<usize> {
    exprs.iter().flat_map(Expr::inputs).collect()
}

/// The shape that NumPy would broadcast the inputs to.
pub(super) fn broadcast_shape(inputs: &[&Tensor]) -> Result<Vec<usize>> {
    let shapes: Vec<_> = inputs.iter().map(|input| input.shape()).collect();
    let rank = shapes.iter().map(|shape| shape.len()).max().unwrap_or(0);

    let mut common = vec![1; rank];
    for shape in &shapes {
        for (common, &size) in common.iter_mut().rev().zip(shape.iter().rev()) {
            require!(
                size == 1 || *common == 1 || size == *common,
                "map",
                "the shapes {shapes:?} do not broadcast: \
                 counted from the last axis, sizes must be equal or 1"
            );
            if size != 1 {
                *common = size;
            }
        }
    }
    Ok(common)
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
        let by_tile = regions.chunk_by(|a, b| a.tile() == b.tile());
        let lens = by_tile.map(|share| share.iter().map(Region::len).sum());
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
        if let Ok(regions) = graph.regions(&input) {
            candidates.push((Crowding::of(&regions), input));
        }
    }

    let best = candidates.into_iter().min_by_key(|&(crowding, _)| crowding);
    Ok(best.map(|(_, input)| input))
}

/// An input of a map, without the repeats that broadcasting would make.
pub(super) struct MapInput {
    /// Of the output's rank. Each axis has the output's size, or 1.
    pub(super) tensor: Tensor,
    output_shape: Vec<usize>,
}

impl MapInput {
    pub(super) fn new(input: &Tensor, output_shape: &[usize]) -> Result<Self> {
        Ok(Self {
            tensor: input.broadcast_to(output_shape)?.unbroadcast(),
            output_shape: output_shape.to_vec(),
        })
    }

    /// Whether it has an element for each of the output's.
    pub(super) fn is_full(&self) -> bool {
        self.tensor.shape() == self.output_shape
    }

    /// Whether it has several elements, and repeats them.
    pub(super) fn has_pattern(&self) -> bool {
        !self.is_full() && self.tensor.len() > 1
    }

    /// How a kernel reads it from this row of its inputs.
    pub(super) fn source(&self, row: u16) -> KernelSource {
        if self.is_full() {
            KernelSource::Input(row)
        } else if self.has_pattern() {
            KernelSource::Broadcast(row)
        } else {
            KernelSource::Scalar(row)
        }
    }

    /// The output's size and its own on each axis, innermost first.
    fn axes(&self) -> impl Iterator<Item = (usize, usize)> {
        let own = self.tensor.shape().iter().copied();
        self.output_shape.iter().copied().zip(own).rev()
    }

    /// The lengths of the output's rows at whose ends the input changes between moving and
    /// repeating. For an input `[2, 1, 1, 5]` and an output `[2, 3, 4, 5]`, they are 5 and 60.
    pub(super) fn row_lens(&self) -> Vec<usize> {
        let mut lens = Vec::new();
        let mut len = 1;
        let mut inner_repeats = None;
        for (size, own) in self.axes().filter(|&(size, _)| size > 1) {
            let repeats = own == 1;
            if inner_repeats == Some(!repeats) {
                lens.push(len);
            }
            inner_repeats = Some(repeats);
            len *= size;
        }
        lens
    }

    /// The input's position for a position of the output, both in row-major order.
    fn position(&self, mut output: usize) -> usize {
        let mut position = 0;
        let mut stride = 1;
        for (size, own) in self.axes() {
            position += output % size % own * stride;
            output /= size;
            stride *= own;
        }
        position
    }

    /// The distinct elements that a region of the output reads, and how they repeat over it. The
    /// region must have been split at every one of [`Self::row_lens`], so that each of its loops
    /// has one stride here.
    pub(super) fn share(&self, region: &Region) -> Result<(Tensor, BroadcastPattern)> {
        let start = self.position(region.start());
        let own_stride = |output_stride| {
            let next = self.position(region.start().wrapping_add_signed(output_stride));
            next as isize - start as isize
        };
        let mut loops: Vec<_> = region
            .dims()
            .map(|dim| (dim.size, own_stride(dim.stride)))
            .collect();

        let inner_first = loops.iter().rev();
        let pattern = BroadcastPattern::new(inner_first.map(|&(size, stride)| (size, stride == 0)));

        loops.retain(|&(_, stride)| stride != 0);
        Ok((self.tensor.strided(start, loops)?, pattern))
    }
}
