//! Slices and updates at offsets that are known only at run time.
//!
//! Axes are done one at a time. For each, the tensor is cut into boxes on consecutive tiles, and every box's
//! vertex is told the offset and moves the entries that it has.

mod plan;

use std::ops::Range;

use codelets::elementwise::{DynamicSlice, DynamicUpdate, MergeSlices, SliceWindow};
use poplar_sim::mapping::Split;
use poplar_sim::{Graph, Program, Result, Sequence, Tensor, TensorList, require};

use self::plan::{Extent, plan_boxes};

/// Where a dynamic slice starts. It wraps past the end of each axis.
#[derive(Clone, Copy, Debug)]
pub struct SliceStart<'a> {
    /// The sliced axes, each at most once.
    pub axes: &'a [usize],
    /// One offset for each of them, read at run time.
    pub offsets: &'a Tensor<u32>,
    /// Whether an offset past the end of its axis counts as 0. If not, it stops the run with an
    /// [`OffsetError`](crate::OffsetError).
    pub remap_out_of_bounds: bool,
}

/// A new tensor with `sizes[i]` entries of axis `start.axes[i]`, from `start.offsets[i]` on.
///
/// ```
/// use poplar_sim::prelude::*;
/// use popops::{SliceStart, dynamic_slice};
///
/// let (mut graph, mut prog) = (Graph::new(Target::mk2()), Sequence::new());
/// let x = graph.constant("x", [2, 3], &[0, 1, 2, 3, 4, 5])?;
/// graph.map_linearly(&x)?;
/// let offsets = &graph.scalar_constant("offset", 2u32, 0)?;
/// let start = SliceStart { axes: &[1], offsets, remap_out_of_bounds: false };
/// let slice = dynamic_slice(&mut graph, &mut prog, &x, start, &[2])?;
/// let slice = graph.host_read("slice", &slice.typed::<i32>()?)?;
///
/// let mut engine = graph.compile(prog)?;
/// engine.run()?;
/// assert_eq!(engine.read(&slice)?, [2, 0, 5, 3]);
/// # Ok::<(), poplar_sim::Error>(())
/// ```
///
/// # Errors
/// If an axis is missing, repeated or shorter than its size, or the offsets or sizes are not one for each
/// axis.
pub fn dynamic_slice(
    graph: &mut Graph,
    prog: &mut Sequence,
    tensor: &Tensor,
    start: SliceStart<'_>,
    sizes: &[usize],
) -> Result<Tensor> {
    let mut graph = graph.scope("dynamic_slice");
    let cuts = start.cuts("dynamic_slice", tensor, sizes)?;
    if cuts.is_empty() {
        let copy = graph.clone_like("out", tensor)?;
        prog.add(Program::copy(tensor, &copy));
        return Ok(copy);
    }
    cuts.iter().try_fold(tensor.clone(), |tensor, cut| {
        cut.read(&mut graph, prog, &tensor)
    })
}

/// Writes `slice` over the elements of `tensor` that [`dynamic_slice`] would read.
///
/// # Errors
/// As [`dynamic_slice`]; or if `tensor` cannot be written, or `slice` differs from it in type or on an axis
/// that is not sliced.
pub fn dynamic_update(
    graph: &mut Graph,
    prog: &mut Sequence,
    tensor: &Tensor,
    start: SliceStart<'_>,
    slice: &Tensor,
) -> Result<()> {
    const OPERATION: &str = "dynamic_update";
    graph.check_writeable(OPERATION, tensor)?;
    let agrees =
        |axis: usize| start.axes.contains(&axis) || slice.shape()[axis] == tensor.shape()[axis];
    let fits = slice.dtype() == tensor.dtype()
        && slice.rank() == tensor.rank()
        && (0..tensor.rank()).all(agrees);
    require!(
        fits,
        OPERATION,
        "{slice:?} is not a slice of {tensor:?} along the axes {:?}",
        start.axes
    );
    let sizes: Vec<_> = start
        .axes
        .iter()
        .map(|&axis| slice.shape().get(axis).copied().unwrap_or(0))
        .collect();
    let cuts = start.cuts(OPERATION, tensor, &sizes)?;
    let Some((_, outer_cuts)) = cuts.split_last() else {
        prog.add(Program::copy(slice, tensor));
        return Ok(());
    };

    // Narrow the tensor on all axes but the last, then write each level back into the one around it.
    let mut graph = graph.scope(OPERATION);
    let mut levels = vec![tensor.clone()];
    for (level, cut) in outer_cuts.iter().enumerate() {
        levels.push(cut.read(&mut graph, prog, &levels[level])?);
    }
    levels.push(slice.clone());
    cuts.iter()
        .zip(levels.windows(2))
        .rev()
        .try_for_each(|(cut, pair)| cut.write(&mut graph, prog, &pair[0], &pair[1]))
}

impl SliceStart<'_> {
    /// Checks the arguments. The axes that shrink the tensor most come first.
    fn cuts(self, operation: &'static str, tensor: &Tensor, sizes: &[usize]) -> Result<Vec<Cut>> {
        let Self {
            axes,
            offsets,
            remap_out_of_bounds,
        } = self;
        let (count, shape) = (axes.len(), tensor.shape());
        let paired = offsets.len() == count && sizes.len() == count;
        require!(
            paired,
            operation,
            "{count} axes have {} offsets and {} sizes",
            offsets.len(),
            sizes.len()
        );
        let mut cuts = Vec::new();
        for (i, (&axis, &size)) in axes.iter().zip(sizes).enumerate() {
            require!(
                axis < shape.len(),
                operation,
                "shape {shape:?} has no axis {axis}"
            );
            require!(
                !axes[..i].contains(&axis),
                operation,
                "axis {axis} is repeated in {axes:?}"
            );
            require!(
                size <= shape[axis],
                operation,
                "axis {axis} of shape {shape:?} is shorter than {size}"
            );
            cuts.push(Cut {
                axis,
                size,
                offset: offsets.flatten().index(i)?,
                remap_out_of_bounds,
            });
        }
        cuts.sort_by_key(|cut| std::cmp::Reverse(shape[cut.axis] / cut.size.max(1)));
        Ok(cuts)
    }
}

/// The slicing of one axis.
struct Cut {
    axis: usize,
    size: usize,
    offset: Tensor<u32>,
    remap_out_of_bounds: bool,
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
        slice.slice_leading([
            self.outer.clone(),
            0..self.window.slice_len,
            self.inner.clone(),
        ])
    }
}

impl Cut {
    fn extent(&self, tensor: &Tensor) -> Extent {
        let (before, rest) = tensor.shape().split_at(self.axis);
        Extent {
            outer: before.iter().product(),
            entries: rest[0],
            inner: rest[1..].iter().product(),
        }
    }

    /// The boxes of a tensor that is not empty, by tile.
    fn boxes(&self, graph: &Graph, tensor: &Tensor) -> Result<Vec<TileBox>> {
        let (extent, dtype) = (self.extent(tensor), tensor.dtype());
        let parts = plan_boxes(graph.target(), extent, self.size, dtype.size());
        let tensor = tensor.reshape([extent.outer, extent.entries, extent.inner])?;
        let mut boxes = Vec::new();
        for outer in Split::among(parts.outer).parts(extent.outer) {
            for (part, entries) in Split::among(parts.entries)
                .parts(extent.entries)
                .enumerate()
            {
                for inner in Split::among(parts.inner).parts(extent.inner) {
                    let window = SliceWindow {
                        axis_len: extent.entries,
                        first: entries.start,
                        entries: entries.len(),
                        slice_len: self.size,
                        inner: inner.len(),
                        dtype,
                        remap_out_of_bounds: self.remap_out_of_bounds,
                    };
                    let base =
                        tensor.slice_leading([outer.clone(), entries.clone(), inner.clone()])?;
                    boxes.push(TileBox {
                        outer: outer.clone(),
                        inner,
                        part,
                        base,
                        window,
                    });
                }
            }
        }
        Ok(boxes)
    }

    fn read(&self, graph: &mut Graph, prog: &mut Sequence, tensor: &Tensor) -> Result<Tensor> {
        let (Extent { outer, inner, .. }, dtype) = (self.extent(tensor), tensor.dtype());
        let mut shape = tensor.shape().to_vec();
        shape[self.axis] = self.size;
        if shape.contains(&0) {
            return graph.variable_of("out", dtype, shape);
        }
        let boxes = self.boxes(graph, tensor)?;
        let parts = boxes[boxes.len() - 1].part + 1;
        let partials = graph.variable_of(
            if parts == 1 { "out" } else { "partials" },
            dtype,
            [parts, outer, self.size, inner],
        )?;
        let select = graph.compute_set("select");
        for (tile, held) in boxes.into_iter().enumerate() {
            let slice = held.share(&partials.index(held.part)?)?;
            graph.map_to_tile(&slice, tile)?;
            let TileBox { base, window, .. } = held;
            graph.add_vertex(
                select,
                tile,
                DynamicSlice {
                    base,
                    slice,
                    offset: self.offset.clone(),
                    window,
                },
            )?;
        }
        prog.add(select);
        if parts == 1 {
            partials
        } else {
            merge(graph, prog, &partials.flatten_axes(1..4)?)?
        }
        .reshape(shape)
    }

    fn write(
        &self,
        graph: &mut Graph,
        prog: &mut Sequence,
        tensor: &Tensor,
        slice: &Tensor,
    ) -> Result<()> {
        if slice.is_empty() {
            return Ok(());
        }
        let Extent { outer, inner, .. } = self.extent(tensor);
        let mut slice = slice.reshape([outer, self.size, inner])?;
        if slice.overlaps(tensor) {
            let saved = graph.clone_like("saved", &slice)?;
            prog.add(Program::copy(&slice, &saved));
            slice = saved;
        }
        let update = graph.compute_set("update");
        for (tile, held) in self.boxes(graph, tensor)?.into_iter().enumerate() {
            let slice = held.share(&slice)?;
            let TileBox { base, window, .. } = held;
            graph.add_vertex(
                update,
                tile,
                DynamicUpdate {
                    base,
                    slice,
                    offset: self.offset.clone(),
                    window,
                },
            )?;
        }
        prog.add(update);
        Ok(())
    }
}

/// Joins the rows of `partials`, which hold each element once and zero bits elsewhere.
fn merge(graph: &mut Graph, prog: &mut Sequence, partials: &Tensor) -> Result<Tensor> {
    let (dtype, len) = (partials.dtype(), partials.shape()[1]);
    let out = graph.variable_of("out", dtype, [len])?;
    let step = graph.compute_set("merge");
    for (tile, columns) in Split::among(graph.target().num_tiles())
        .parts(len)
        .enumerate()
    {
        let (parts, slice) = (
            TensorList::rows(&partials.slice_axis(1, columns.clone())?),
            out.slice(columns)?,
        );
        graph.map_to_tile(&slice, tile)?;
        graph.add_vertex(
            step,
            tile,
            MergeSlices {
                parts,
                slice,
                dtype,
            },
        )?;
    }
    prog.add(step);
    Ok(out)
}
