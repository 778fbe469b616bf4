//! The canonical form of a reduction: a matrix with a column for each result.
//!
//! The reduced axes come first and make the rows. Within each kind, axes are put in the order and
//! direction in which they lie in memory, so that neighbouring columns are neighbours on the tile.
//! The output is viewed to match. Nothing moves, and nothing here depends on the mapping.
//!
//! ```text
//! input [2, 3, 4], axis 1 reduced   →   a view [3, 2, 4]   →   3 rows of 8 columns
//! ```

use poplar_sim::{DType, Graph, RegionDim, Result, Tensor};

use crate::share::outermost_first;

/// An axis of the input, and how it lies in memory.
#[derive(Clone, Copy)]
struct StoredAxis {
    index: usize,
    size: usize,
    reduced: bool,
    /// From the first entry to the second. Zero if they are one element, or in different variables.
    memory_stride: isize,
}

/// An input, seen as the matrix.
pub(super) struct Canonical {
    /// The matrix, flat: element `i` is in column `i % columns`.
    pub(super) elements: Tensor,
    pub(super) rows: usize,
    pub(super) columns: usize,
    /// In the order of the matrix.
    axes: Vec<StoredAxis>,
}

impl Canonical {
    /// `reduced` has a flag for each axis.
    pub(super) fn new(input: &Tensor, reduced: &[bool]) -> Result<Self> {
        let mut axes = Vec::new();
        let mut view = input.clone();
        for (index, memory_stride) in input.memory_strides().into_iter().enumerate() {
            if memory_stride < 0 {
                view = view.reverse(index)?;
            }
            axes.push(StoredAxis {
                index,
                size: input.shape()[index],
                reduced: reduced[index],
                memory_stride,
            });
        }

        axes.sort_by_key(|axis| {
            let place_in_memory = outermost_first(axis.memory_stride.unsigned_abs());
            (!axis.reduced, place_in_memory)
        });
        let order: Vec<_> = axes.iter().map(|axis| axis.index).collect();

        let count = |reduced: bool| {
            let of_kind = axes.iter().filter(|axis| axis.reduced == reduced);
            of_kind.map(|axis| axis.size).product()
        };
        Ok(Self {
            elements: view.dim_shuffle(order)?.flatten(),
            rows: count(true),
            columns: count(false),
            axes,
        })
    }

    /// The whole matrix as one nest of loops in memory order. Each axis is taken to be as regular
    /// as it starts.
    pub(super) fn loops(&self) -> Vec<RegionDim> {
        let mut loops: Vec<RegionDim> = Vec::new();
        let mut stride = self.elements.len();
        let mut outer_is_reduced = false;
        for axis in self.axes.iter().filter(|axis| axis.size > 1) {
            stride /= axis.size;
            let mut dim = RegionDim {
                size: axis.size,
                stride: stride as isize,
                memory_stride: axis.memory_stride.unsigned_abs(),
            };

            // Two axes of one kind are one loop if the outer takes up where the inner ends.
            let continues = |outer: &mut RegionDim| {
                outer_is_reduced == axis.reduced
                    && outer.memory_stride == dim.memory_stride * dim.size
            };
            if let Some(outer) = loops.pop_if(continues) {
                dim.size *= outer.size;
            }
            loops.push(dim);
            outer_is_reduced = axis.reduced;
        }

        loops.sort_by_key(|dim| outermost_first(dim.memory_stride));
        loops
    }

    /// The elements of an output in the order of the columns.
    pub(super) fn by_column(&self, output: &Tensor) -> Result<Tensor> {
        let order = self.output_axes();
        let mut shape = vec![0; order.len()];
        for (axis, &position) in self.kept().zip(&order) {
            shape[position] = axis.size;
        }

        let shuffled = output.reshape(shape)?.dim_shuffle(order)?;
        Ok(self.mirrored(shuffled)?.flatten())
    }

    /// An unmapped output whose memory is in the order of the columns.
    pub(super) fn new_output(&self, graph: &mut Graph, dtype: DType) -> Result<Tensor> {
        let shape: Vec<_> = self.kept().map(|axis| axis.size).collect();
        let stored = self.mirrored(graph.variable_of("out", dtype, &shape)?)?;
        stored.dim_shuffle_partial((0..shape.len()).collect::<Vec<_>>(), self.output_axes())
    }

    fn kept(&self) -> impl Iterator<Item = &StoredAxis> {
        self.axes.iter().filter(|axis| !axis.reduced)
    }

    /// The axis of the output that each kept axis is.
    fn output_axes(&self) -> Vec<usize> {
        self.kept()
            .map(|axis| self.kept().filter(|other| other.index < axis.index).count())
            .collect()
    }

    /// Reverses the kept axes that run backwards in the input's memory.
    fn mirrored(&self, mut tensor: Tensor) -> Result<Tensor> {
        for (position, axis) in self.kept().enumerate() {
            if axis.memory_stride < 0 {
                tensor = tensor.reverse(position)?;
            }
        }
        Ok(tensor)
    }
}
