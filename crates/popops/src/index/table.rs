//! What reading and writing have in common: the lookups, and how a cell is connected.

use std::ops::Range;

use codelets::index::{Cell, Combine, Locate, Lookups};
use poplar_sim::mapping::Split;
use poplar_sim::{DType, Graph, Result, Sequence, Tensor, TensorList, require};

use super::cost::{IndexJob, Task};
use super::plan::Placement;
use crate::about_axis::AboutAxis;
use crate::budget::affordable_tiles;
use crate::layout::{Stack, elements_away};

/// On `host`, a thread is left idle rather than given fewer indices to check: a few microseconds.
const MIN_THREAD_INDICES: usize = 16 << 10;

/// Which entries of an axis are looked up.
pub(super) enum Selection {
    /// A position on the axis for each lookup.
    Listed(Tensor<u32>),
    /// `len` entries from an offset on.
    Window {
        offset: Tensor<u32>,
        len: usize,
        remap_out_of_bounds: bool,
    },
}

impl Selection {
    /// Adds a step that checks indices. It comes before any write, so a bad one changes nothing.
    pub(super) fn locate(
        graph: &mut Graph,
        prog: &mut Sequence,
        indices: &Tensor,
        axis_len: u32,
    ) -> Result<Self> {
        let indices = indices.flatten();
        let positions = graph.variable::<u32>("positions", [indices.len()])?;

        let target = graph.target();
        let split = match target.is_host() {
            true => Split::among(target.num_tiles()).at_least(MIN_THREAD_INDICES),
            false => Split::among(affordable_tiles(target, indices.len()))
                .grain(target.vector_width(DType::U32))
                .at_least(target.workers * target.vector_width(DType::U32)),
        };

        let step = graph.compute_set("locate");
        for (tile, part) in split.parts(indices.len()).enumerate() {
            let vertex = Locate {
                indices: indices.slice(part.clone())?,
                positions: positions.slice(part.clone())?,
                dtype: indices.dtype(),
                axis_len,
                skip: part.start,
            };
            graph.map_to_tile(&vertex.positions, tile)?;
            graph.add_vertex(step, tile, vertex)?;
        }
        prog.add(step);
        Ok(Self::Listed(positions))
    }

    pub(super) fn len(&self) -> usize {
        match self {
            Self::Listed(positions) => positions.len(),
            Self::Window { len, .. } => *len,
        }
    }

    /// What a vertex is told about some of the lookups.
    pub(super) fn part(&self, part: &Range<usize>) -> Result<(Tensor<u32>, Lookups)> {
        Ok(match *self {
            Self::Listed(ref positions) => (positions.slice(part.clone())?, Lookups::Listed),
            Self::Window {
                ref offset,
                remap_out_of_bounds,
                ..
            } => {
                let window = Lookups::Window {
                    skip: part.start,
                    len: part.len(),
                    remap_out_of_bounds,
                };
                (offset.clone(), window)
            }
        })
    }
}

/// Checks the arguments that a gather and a scatter share. Returns the length of the axis, and the
/// shape of the slice.
pub(super) fn check_indices(
    operation: &'static str,
    table: &Tensor,
    axis: usize,
    indices: &Tensor,
) -> Result<(u32, Vec<usize>)> {
    let shape = table.shape();
    require!(
        indices.dtype().is_integer(),
        operation,
        "indices must be integers, not {}",
        indices.dtype()
    );
    require!(
        shape[axis] > 0 || indices.is_empty(),
        operation,
        "axis {axis} of shape {shape:?} is empty, so no index is in range"
    );
    require!(
        u32::try_from(shape[axis]).is_ok(),
        operation,
        "an axis of {} entries is past the limit of {}",
        shape[axis],
        u32::MAX
    );

    let slice_shape = [&shape[..axis], indices.shape(), &shape[axis + 1..]].concat();
    // A view of that shape is refused if it is past the limits.
    table.strided(0, Vec::from_iter(slice_shape.iter().map(|&size| (size, 0))))?;
    Ok((shape[axis] as u32, slice_shape))
}

/// A table that is not empty, with the cells that it is cut into.
pub(super) struct Table {
    pub about: AboutAxis,
    pub placement: Placement,
}

impl Table {
    /// Plans a gather, or with `combine` a scatter.
    pub(super) fn plan(
        graph: &Graph,
        tensor: &Tensor,
        axis: usize,
        selection: &Selection,
        combine: Option<Combine>,
    ) -> Result<Self> {
        let about = AboutAxis::new(tensor, axis)?;
        let [outer, entries, inner] = about.sizes();
        let job = IndexJob {
            outer,
            entries,
            inner,
            lookups: selection.len(),
            dtype: tensor.dtype(),
        };
        let (_, lookups) = selection.part(&(0..job.lookups))?;

        let task = Task {
            job,
            lookups,
            combine,
        };
        let placement = Placement::choose(graph, &about.view, task)?;
        Ok(Self { about, placement })
    }

    /// The description of some entries of a stack, with a vector for each slab.
    pub(super) fn cell(&self, stack: &Stack, entries: &Range<usize>) -> Cell {
        let view = &self.about.view;
        Cell {
            axis_len: view.shape()[1],
            first: entries.start,
            entries: entries.len(),
            slabs: stack.outer.len(),
            width: stack.inner.len(),
            dtype: view.dtype(),
            has_entry_vectors: false,
        }
    }

    /// Some entries of a stack as the list field of a vertex on `tile`, and their description. As
    /// much as possible is used where it lies.
    pub(super) fn connect(
        &self,
        graph: &Graph,
        stack: &Stack,
        entries: &Range<usize>,
        tile: usize,
    ) -> Result<(TensorList, Cell)> {
        let block = stack.of(&self.about.view, entries)?;
        let first_slab = block.index(0)?;
        let spills = self.placement.is_in_place && elements_away(graph, &block, tile) > 0;

        let mut cell = self.cell(stack, entries);
        let has_gaps = !first_slab.is_contiguous() && first_slab.index(0)?.is_contiguous();
        cell.has_entry_vectors = has_gaps || (spills && cell.slabs == 1);
        let vectors = match cell.has_entry_vectors {
            true => block.flatten_axes(0..2)?,
            false => block.flatten_axes(1..3)?,
        };

        // A group of vectors is fetched whole if any of it is elsewhere. In a linear mapping that
        // is only the end of the last, which is therefore a group of its own.
        let count = vectors.shape()[0];
        let cut = if spills { count - 1 } else { count };
        let mut list = TensorList::new();
        for group in [0..cut, cut..count] {
            if !group.is_empty() {
                list.push_rows(&vectors.slice(group)?);
            }
        }
        Ok((list, cell))
    }
}

/// A block of `[slabs, entries, width]` as a list field with a vector for each slab.
pub(super) fn slabs(block: &Tensor) -> Result<TensorList> {
    Ok(TensorList::rows(&block.flatten_axes(1..3)?))
}
