//! Slices and updates at offsets that are known only at run time.
//!
//! Along one axis these are a gather and a scatter whose lookups are consecutive. Several axes are
//! sliced one after another, each from the result of the last.

use std::cmp::Reverse;

use codelets::index::Combine;
use poplar_sim::{Graph, Program, Result, Sequence, Tensor, require};

use super::read::read;
use super::table::Selection;
use super::write::{saved_from, write};

/// Where a dynamic slice starts. It wraps past the end of each axis.
#[derive(Clone, Copy, Debug)]
pub struct SliceStart<'a> {
    /// The sliced axes, each at most once.
    pub axes: &'a [usize],
    /// One offset for each of them, read at run time.
    pub offsets: &'a Tensor<u32>,
    /// Whether an offset past the end of its axis counts as 0. If not, it stops the run with
    /// an [`OffsetError`](crate::OffsetError).
    pub remap_out_of_bounds: bool,
}

/// A new tensor with `sizes[i]` entries of axis `start.axes[i]`, from `start.offsets[i]` on.
///
/// ```
/// use poplar_sim::prelude::*;
/// use popops::{SliceStart, dynamic_slice};
///
/// let mut graph = Graph::new(Target::mk2());
/// let mut prog = Sequence::new();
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
/// If an axis is missing, repeated or shorter than its size, or the offsets or sizes are not one
/// for each axis.
pub fn dynamic_slice(
    graph: &mut Graph,
    prog: &mut Sequence,
    tensor: &Tensor,
    start: SliceStart<'_>,
    sizes: &[usize],
) -> Result<Tensor> {
    let mut graph = graph.scope("dynamic_slice");
    let axes = start.by_axis("dynamic_slice", tensor, sizes)?;
    if axes.is_empty() {
        let copy = graph.clone_like("out", tensor)?;
        prog.add(Program::copy(tensor, &copy));
        return Ok(copy);
    }

    let mut slice = tensor.clone();
    for axis in &axes {
        slice = axis.read(&mut graph, prog, &slice)?;
    }
    Ok(slice)
}

/// Writes `slice` over the elements of `tensor` that [`dynamic_slice`] would read.
///
/// # Errors
/// As [`dynamic_slice`]; or if `tensor` cannot be written, or `slice` differs from it in type or on
/// an axis that is not sliced.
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

    // An axis that does not exist is reported with the other arguments.
    let size_on = |&axis: &usize| slice.shape().get(axis).copied().unwrap_or(0);
    let sizes: Vec<_> = start.axes.iter().map(size_on).collect();
    let mut graph = graph.scope(OPERATION);
    let offsets = &saved_from(&mut graph, prog, tensor, start.offsets)?.typed()?;
    let axes = SliceStart { offsets, ..start }.by_axis(OPERATION, tensor, &sizes)?;
    let Some((_, all_but_last)) = axes.split_last() else {
        prog.add(Program::copy(slice, tensor));
        return Ok(());
    };

    // Each level is the one before it, sliced on one more axis. The new slice is the innermost.
    let mut levels = vec![tensor.clone()];
    for (level, axis) in all_but_last.iter().enumerate() {
        levels.push(axis.read(&mut graph, prog, &levels[level])?);
    }
    levels.push(slice.clone());

    for (level, axis) in axes.iter().enumerate().rev() {
        axis.write(&mut graph, prog, &levels[level], &levels[level + 1])?;
    }
    Ok(())
}

impl SliceStart<'_> {
    /// Checks the arguments, and sorts them by axis. Those that shrink the tensor most come first.
    fn by_axis(
        self,
        operation: &'static str,
        tensor: &Tensor,
        sizes: &[usize],
    ) -> Result<Vec<AxisSlice>> {
        let Self { axes, offsets, .. } = self;
        require!(
            offsets.len() == axes.len() && sizes.len() == axes.len(),
            operation,
            "{} axes have {} offsets and {} sizes",
            axes.len(),
            offsets.len(),
            sizes.len()
        );

        let shape = tensor.shape();
        let mut slices = Vec::new();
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

            let window = Selection::Window {
                offset: offsets.flatten().index(i)?,
                len: size,
                remap_out_of_bounds: self.remap_out_of_bounds,
            };
            slices.push(AxisSlice { axis, window });
        }

        slices.sort_by_key(|slice| Reverse(shape[slice.axis] / slice.window.len().max(1)));
        Ok(slices)
    }
}

/// The slicing of one axis.
struct AxisSlice {
    axis: usize,
    window: Selection,
}

impl AxisSlice {
    fn read(&self, graph: &mut Graph, prog: &mut Sequence, tensor: &Tensor) -> Result<Tensor> {
        let mut shape = tensor.shape().to_vec();
        shape[self.axis] = self.window.len();
        if shape.contains(&0) {
            return graph.variable_of("out", tensor.dtype(), shape);
        }
        read(graph, prog, tensor, self.axis, &self.window, &shape)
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
        write(
            graph,
            prog,
            tensor,
            self.axis,
            &self.window,
            slice,
            Combine::Replace,
        )
    }
}
