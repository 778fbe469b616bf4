//! Reads or writes a dynamic slice along one axis.
//!
//! The tensor is seen as `[outer, entries, inner]` about that axis, and cut into one *box* for each
//! tile. If the axis itself is cut, any of its parts may hold a wanted entry. Each part then makes
//! a whole slice, with zeros for the entries that it lacks, and a second step merges them:
//!
//! ```text
//! tensor     a b c | d e f | g h i      three entries from offset 2
//! partials   c 0 0 | 0 d e | 0 0 0
//! merged     c d e
//! ```

use std::ops::Range;

use codelets::elementwise::{DynamicSlice, DynamicUpdate, MergeSlices, SliceWindow};
use poplar_sim::mapping::Split;
use poplar_sim::{Graph, Program, Result, Sequence, Tensor, TensorList};

use super::plan::{AboutAxis, plan_boxes};

/// The slicing of one axis.
pub(super) struct AxisSlice {
    pub axis: usize,
    pub size: usize,
    pub offset: Tensor<u32>,
    pub remap_out_of_bounds: bool,
}

/// The part of a tensor that one vertex holds.
struct TileBox {
    outer: Range<usize>,
    inner: Range<usize>,
    /// Its number among the parts of the sliced axis.
    part: usize,
    base: Tensor,
    window: SliceWindow,
}

impl TileBox {
    /// Its share of a slice of shape `[outer, size, inner]`.
    fn share(&self, slice: &Tensor) -> Result<Tensor> {
        let entries = 0..self.window.slice_len;
        slice.slice_leading([self.outer.clone(), entries, self.inner.clone()])
    }
}

impl AxisSlice {
    /// A new tensor that holds the slice.
    pub(super) fn read(
        &self,
        graph: &mut Graph,
        prog: &mut Sequence,
        tensor: &Tensor,
    ) -> Result<Tensor> {
        let mut shape = tensor.shape().to_vec();
        shape[self.axis] = self.size;
        if shape.contains(&0) {
            return graph.variable_of("out", tensor.dtype(), shape);
        }

        let AboutAxis { outer, inner, .. } = self.sizes(tensor);
        let boxes = self.boxes(graph, tensor)?;
        let parts = boxes[boxes.len() - 1].part + 1;
        let name = if parts == 1 { "out" } else { "partials" };
        let partials = graph.variable_of(name, tensor.dtype(), [parts, outer, self.size, inner])?;

        let select = graph.compute_set("select");
        for (tile, held) in boxes.into_iter().enumerate() {
            let slice = held.share(&partials.index(held.part)?)?;
            graph.map_to_tile(&slice, tile)?;

            let vertex = DynamicSlice {
                base: held.base,
                slice,
                offset: self.offset.clone(),
                window: held.window,
            };
            graph.add_vertex(select, tile, vertex)?;
        }
        prog.add(select);

        if parts == 1 {
            return partials.reshape(shape);
        }
        merge(graph, prog, &partials.flatten_axes(1..4)?)?.reshape(shape)
    }

    /// Writes `slice` into `tensor`. Each box takes its own entries, so nothing is merged.
    pub(super) fn write(
        &self,
        graph: &mut Graph,
        prog: &mut Sequence,
        tensor: &Tensor,
        slice: &Tensor,
    ) -> Result<()> {
        if slice.is_empty() {
            return Ok(());
        }

        let AboutAxis { outer, inner, .. } = self.sizes(tensor);
        let mut slice = slice.reshape([outer, self.size, inner])?;
        if slice.overlaps(tensor) {
            let saved = graph.clone_like("saved", &slice)?;
            prog.add(Program::copy(&slice, &saved));
            slice = saved;
        }

        let update = graph.compute_set("update");
        for (tile, held) in self.boxes(graph, tensor)?.into_iter().enumerate() {
            let vertex = DynamicUpdate {
                slice: held.share(&slice)?,
                base: held.base,
                offset: self.offset.clone(),
                window: held.window,
            };
            graph.add_vertex(update, tile, vertex)?;
        }
        prog.add(update);
        Ok(())
    }

    fn sizes(&self, tensor: &Tensor) -> AboutAxis {
        let shape = tensor.shape();
        AboutAxis {
            outer: shape[..self.axis].iter().product(),
            entries: shape[self.axis],
            inner: shape[self.axis + 1..].iter().product(),
        }
    }

    /// The boxes of a tensor that is not empty, by tile.
    fn boxes(&self, graph: &Graph, tensor: &Tensor) -> Result<Vec<TileBox>> {
        let dtype = tensor.dtype();
        let sizes = self.sizes(tensor);
        let parts = plan_boxes(graph.target(), sizes, self.size, dtype.size());
        let tensor = tensor.reshape([sizes.outer, sizes.entries, sizes.inner])?;
        let cut = |len, parts| Split::among(parts).parts(len);

        let mut boxes = Vec::new();
        for outer in cut(sizes.outer, parts.outer) {
            for (part, entries) in cut(sizes.entries, parts.entries).enumerate() {
                for inner in cut(sizes.inner, parts.inner) {
                    let window = SliceWindow {
                        axis_len: sizes.entries,
                        first: entries.start,
                        entries: entries.len(),
                        slice_len: self.size,
                        inner: inner.len(),
                        dtype,
                        remap_out_of_bounds: self.remap_out_of_bounds,
                    };
                    let ranges = [outer.clone(), entries.clone(), inner.clone()];
                    boxes.push(TileBox {
                        outer: outer.clone(),
                        inner,
                        part,
                        base: tensor.slice_leading(ranges)?,
                        window,
                    });
                }
            }
        }
        Ok(boxes)
    }
}

/// Joins the rows of `partials`, which hold each element once and zero bits elsewhere.
fn merge(graph: &mut Graph, prog: &mut Sequence, partials: &Tensor) -> Result<Tensor> {
    let dtype = partials.dtype();
    let len = partials.shape()[1];
    let out = graph.variable_of("out", dtype, [len])?;

    let merge = graph.compute_set("merge");
    let shares = Split::among(graph.target().num_tiles()).parts(len);
    for (tile, columns) in shares.enumerate() {
        let slice = out.slice(columns.clone())?;
        graph.map_to_tile(&slice, tile)?;

        let vertex = MergeSlices {
            parts: TensorList::rows(&partials.slice_axis(1, columns)?),
            slice,
            dtype,
        };
        graph.add_vertex(merge, tile, vertex)?;
    }
    prog.add(merge);
    Ok(out)
}
