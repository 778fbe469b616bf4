//! Lines the tensors of a map up: their common shape, where new outputs go, and how each input is read.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use codelets::elementwise::Pattern;
use poplar_sim::{CloneOrder, DType, Graph, Region, Result, Tensor, require};

use crate::expr::Expr;

/// The indices of the inputs that some expression reads.
pub(super) fn used_inputs(exprs: &[Expr]) -> BTreeSet<usize> {
    exprs.iter().flat_map(Expr::inputs).collect()
}

/// The shape that NumPy would broadcast the inputs to.
pub(super) fn broadcast_shape(inputs: &[&Tensor]) -> Result<Vec<usize>> {
    let mut shape = vec![1; inputs.iter().map(|input| input.rank()).max().unwrap_or(0)];
    for input in inputs {
        for (common, &size) in shape.iter_mut().rev().zip(input.shape().iter().rev()) {
            require!(
                size == 1 || *common == 1 || size == *common,
                "map",
                "the shapes {:?} do not broadcast: counted from the last axis, sizes must be equal or 1",
                inputs.iter().map(|input| input.shape()).collect::<Vec<_>>()
            );
            *common = if size == 1 { *common } else { size };
        }
    }
    Ok(shape)
}

/// New tensors that lie where the best spread of the full-size inputs does, or else evenly over the tiles.
pub(super) fn new_outputs(
    graph: &mut Graph,
    types: &[DType],
    shape: &[usize],
    inputs: &[&Tensor],
) -> Result<Vec<Tensor>> {
    let mut candidates = Vec::new();
    for input in inputs {
        let input = input.broadcast_to(shape)?;
        // An input with no tiles yet, or with some outside a virtual graph, cannot be followed.
        if let (false, Ok(regions)) = (input.contains_aliases(), graph.regions(&input)) {
            let shares = regions.chunk_by(|a, b| a.tile() == b.tile());
            let fullest = shares
                .clone()
                .map(|share| share.iter().map(Region::len).sum::<usize>())
                .max();
            candidates.push(((fullest, Reverse(shares.count()), regions.len()), input));
        }
    }
    let mut model = candidates
        .into_iter()
        .min_by_key(|&(rank, _)| rank)
        .map(|(_, input)| input);
    let mut outputs = Vec::new();
    for &dtype in types {
        outputs.push(match &model {
            Some(model) => graph.clone_as("out", model, dtype, CloneOrder::Preserve)?,
            None => {
                let first = graph.variable_of("out", dtype, shape)?;
                graph.map_linearly(&first)?;
                model.insert(first).clone()
            }
        });
    }
    Ok(outputs)
}

/// An input, without the repeats that broadcasting would make.
pub(super) struct Operand {
    /// Of the output's rank. Each axis has the output's size, or 1.
    pub(super) tensor: Tensor,
    shape: Vec<usize>,
}

impl Operand {
    pub(super) fn new(input: &Tensor, shape: &[usize]) -> Result<Self> {
        Ok(Self {
            tensor: input.broadcast_to(shape)?.unbroadcast(),
            shape: shape.to_vec(),
        })
    }

    /// Whether it has an element for each of the output's.
    pub(super) fn is_full(&self) -> bool {
        self.tensor.shape() == self.shape
    }

    /// Whether it has several elements, and repeats them.
    pub(super) fn has_pattern(&self) -> bool {
        !self.is_full() && self.tensor.len() > 1
    }

    /// The lengths of the output's rows at whose ends the input changes between moving and repeating.
    pub(super) fn row_lens(&self) -> Vec<usize> {
        let (mut lens, mut len, mut inner_repeats) = (Vec::new(), 1, None);
        for (&size, &own) in self
            .shape
            .iter()
            .zip(self.tensor.shape())
            .rev()
            .filter(|(size, _)| **size > 1)
        {
            if inner_repeats.replace(own == 1) == Some(own != 1) {
                lens.push(len);
            }
            len *= size;
        }
        lens
    }

    /// The input's position for a position of the output, both in row-major order.
    fn position(&self, mut output: usize) -> usize {
        let (mut position, mut stride) = (0, 1);
        for (&size, &own) in self.shape.iter().zip(self.tensor.shape()).rev() {
            position += output % size % own * stride;
            (output, stride) = (output / size, stride * own);
        }
        position
    }

    /// The distinct elements that a region of the output reads, and how they repeat over it. The region must
    /// have been split at every one of [`Self::row_lens`], so that each of its loops has one stride here.
    pub(super) fn share(&self, region: &Region) -> Result<(Tensor, Pattern)> {
        let start = self.position(region.start());
        let stride_of = |stride| {
            self.position(region.start().wrapping_add_signed(stride)) as isize - start as isize
        };
        let mut loops: Vec<_> = region
            .dims()
            .map(|dim| (dim.size, stride_of(dim.stride)))
            .collect();
        let pattern = Pattern::new(
            loops
                .iter()
                .rev()
                .map(|&(turns, stride)| (turns, stride == 0)),
        );
        loops.retain(|&(_, stride)| stride != 0);
        Ok((self.tensor.strided(start, loops)?, pattern))
    }
}
