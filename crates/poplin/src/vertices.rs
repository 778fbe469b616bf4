//! Adds the vertices of a product, round by round.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use codelets::product::{Bounds, Multiply, RightLayout, SumPartials};
use codelets::window::Windows;
use poplar_sim::{ComputeSet, Graph, Result, Sequence, Tensor, TensorList};

use crate::blocks;
use crate::cut::Cut;
use crate::product::Operands;
use crate::tiling::{Block, Tiling};

/// The fields that make a block's results out of its sums.
struct Results {
    bias: TensorList,
    addend: TensorList,
    bounds: Bounds,
    output: TensorList,
}

/// The part of the left operand that a vertex reads.
#[derive(Clone)]
struct LeftField {
    list: TensorList,
    windows: Windows,
}

struct Wiring<'a> {
    tiling: &'a Tiling,
    operands: &'a Operands,
    /// For each part of the groups, each chunk and each part of the columns.
    right_fields: Vec<(TensorList, RightLayout)>,
}

/// Appends the steps that compute `operands.output`. If there are several rounds, the caller must
/// first declare its old contents dead, or it will take memory all through the program.
pub(crate) fn add(
    graph: &mut Graph,
    prog: &mut Sequence,
    tiling: &Tiling,
    operands: &Operands,
) -> Result<()> {
    if operands.output.is_empty() {
        return Ok(());
    }
    tracing::debug!(%tiling, "planned a product");

    let wiring = Wiring::new(tiling, operands)?;
    for round in tiling.rounds() {
        if tiling.chunks() == 1 {
            prog.add(wiring.multiply(graph, round, None)?);
        } else {
            let partials = wiring.partials(graph, round.clone())?;
            prog.add(wiring.multiply(graph, round.clone(), Some(&partials))?);
            prog.add(wiring.sum(graph, round, &partials)?);
        }
    }
    Ok(())
}

impl<'a> Wiring<'a> {
    fn new(tiling: &'a Tiling, operands: &'a Operands) -> Result<Self> {
        let mut right_fields = Vec::new();
        for groups in 0..tiling.groups.parts() {
            for chunk in 0..tiling.chunks() {
                for columns in 0..tiling.columns.parts() {
                    let block = blocks::of_weights(
                        &operands.right,
                        &tiling.groups.part(groups),
                        &tiling.channels.part(chunk),
                        &tiling.columns.part(columns),
                    )?;
                    right_fields.push(blocks::weight_list(&block)?);
                }
            }
        }
        Ok(Self {
            tiling,
            operands,
            right_fields,
        })
    }

    /// For each block of a round, its partial sums as `[chunks, rows, columns]`. Each chunk's lie
    /// on the tile that makes them.
    fn partials(&self, graph: &mut Graph, round: Range<usize>) -> Result<Vec<Tensor>> {
        let tiling = self.tiling;
        let shape_of = |number| {
            let block = tiling.block(number);
            [tiling.chunks(), rows_of(&block), block.columns.len()]
        };
        let shapes: Vec<[usize; 3]> = round.clone().map(shape_of).collect();
        let len = shapes
            .iter()
            .map(|shape| shape.iter().product::<usize>())
            .sum();
        let all = graph.variable_of("partials", tiling.product.dtype.computed_in(), [len])?;

        let mut partials = Vec::new();
        let mut start = 0;
        for (number, shape) in round.zip(shapes) {
            let end = start + shape.iter().product::<usize>();
            let of_block = all.slice(start..end)?.reshape(shape)?;
            for chunk in 0..tiling.chunks() {
                graph.map_to_tile(&of_block.index(chunk)?, tiling.tile(number, chunk))?;
            }
            partials.push(of_block);
            start = end;
        }
        Ok(partials)
    }

    fn multiply(
        &self,
        graph: &mut Graph,
        round: Range<usize>,
        partials: Option<&[Tensor]>,
    ) -> Result<ComputeSet> {
        let tiling = self.tiling;
        let set = graph.compute_set("multiply");
        let blocks: Vec<Block> = round.clone().map(|number| tiling.block(number)).collect();

        let mut shapes = HashMap::new();
        let mut multiply_adds = 0u64;
        for chunk in 0..tiling.chunks() {
            let mut left = self.left_field(&blocks[0], chunk)?;
            for (position, (number, block)) in round.clone().zip(&blocks).enumerate() {
                if position > 0 && block.columns.start == 0 {
                    left = self.left_field(block, chunk)?;
                }
                let (right, layout) = self.right_field(number, chunk).clone();
                let results = match partials {
                    Some(partials) => Results::plain(&partials[position].index(chunk)?),
                    None => self.results(block, None)?,
                };

                let shape = tiling.block_shape(
                    block.groups.len(),
                    left.windows,
                    block.columns.len(),
                    layout,
                );
                let vertex = Multiply {
                    left: left.list.clone(),
                    right,
                    bias: results.bias,
                    addend: results.addend,
                    output: results.output,
                    scratch: shape.scratch_len(),
                    shape: Arc::clone(shapes.entry(shape).or_insert_with(|| Arc::new(shape))),
                    bounds: results.bounds,
                };
                graph.add_vertex(set, tiling.tile(number, chunk), vertex)?;
                multiply_adds = multiply_adds.saturating_add(shape.multiply_adds());
            }
        }
        graph.count_multiply_adds(set, tiling.product.dtype, multiply_adds)?;
        Ok(set)
    }

    /// The tiles that made a block's partial sums share its rows.
    fn sum(
        &self,
        graph: &mut Graph,
        round: Range<usize>,
        partials: &[Tensor],
    ) -> Result<ComputeSet> {
        let tiling = self.tiling;
        let set = graph.compute_set("sum");
        for (number, partials) in round.zip(partials) {
            let block = tiling.block(number);
            let shares = Cut {
                len: rows_of(&block),
                block: rows_of(&block).div_ceil(tiling.chunks()),
            };

            for share in 0..shares.parts() {
                let rows = shares.part(share);
                let shape = tiling.sum_shape(rows.len(), block.columns.len());
                let terms = partials.slice_axis(1, rows.clone())?.flatten_axes(1..3)?;
                let results = self.results(&block, Some(rows))?;

                let vertex = SumPartials {
                    partials: TensorList::rows(&terms),
                    bias: results.bias,
                    addend: results.addend,
                    output: results.output,
                    scratch: shape.scratch_len(),
                    shape,
                    bounds: results.bounds,
                };
                graph.add_vertex(set, tiling.tile(number, share), vertex)?;
            }
        }
        Ok(set)
    }

    fn left_field(&self, block: &Block, chunk: usize) -> Result<LeftField> {
        let channels = self.tiling.channels.part(chunk);
        let pixels = &block.pixels;
        let images = blocks::of_images(
            &self.operands.left,
            &block.groups,
            &pixels.inputs,
            &channels,
        )?;
        let list = match self.tiling.product.has_patches() {
            true => blocks::image_rows(&images)?,
            false => TensorList::rows(&images),
        };

        let [y, x] = pixels.reaches;
        let windows = Windows {
            images: pixels.outputs[0].len(),
            y,
            x,
            channels: channels.len(),
        };
        Ok(LeftField { list, windows })
    }

    fn right_field(&self, block: usize, chunk: usize) -> &(TensorList, RightLayout) {
        let tiling = self.tiling;
        let across = tiling.columns.parts();
        let groups = block / (tiling.pixels.parts() * across);
        &self.right_fields[(groups * tiling.chunks() + chunk) * across + block % across]
    }

    /// The fields for some of a block's rows, or for all.
    fn results(&self, block: &Block, rows: Option<Range<usize>>) -> Result<Results> {
        let rows_in = |tensor: &Tensor| -> Result<TensorList> {
            let whole =
                blocks::of_images(tensor, &block.groups, &block.pixels.outputs, &block.columns)?;
            Ok(TensorList::rows(&match &rows {
                Some(rows) => whole.flatten_axes(0..4)?.slice(rows.clone())?,
                None => whole,
            }))
        };
        let bias_in = |bias: &Tensor| {
            let ranges = [block.groups.clone(), block.columns.clone()];
            bias.slice_leading(ranges)
                .map(|bias| TensorList::rows(&bias))
        };

        let operands = self.operands;
        Ok(Results {
            bias: operands
                .bias
                .as_ref()
                .map(bias_in)
                .transpose()?
                .unwrap_or_default(),
            addend: operands
                .addend
                .as_ref()
                .map(rows_in)
                .transpose()?
                .unwrap_or_default(),
            bounds: operands.bounds,
            output: rows_in(&operands.output)?,
        })
    }
}

impl Results {
    /// The sums as they are.
    fn plain(rows: &Tensor) -> Self {
        Self {
            bias: TensorList::new(),
            addend: TensorList::new(),
            bounds: Bounds::NONE,
            output: TensorList::rows(rows),
        }
    }
}

/// The output pixels of each of a block's groups.
fn rows_of(block: &Block) -> usize {
    block.pixels.outputs.iter().map(Range::len).product()
}
