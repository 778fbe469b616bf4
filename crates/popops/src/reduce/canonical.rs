//! The canonical form of a reduction: a matrix with a column for each result.
//!
//! The reduced axes come first and make the rows. Within each kind, axes are put in the order and direction
//! in which they lie in memory, so that neighbouring columns are neighbours on the tile. The output is viewed
//! to match. Nothing moves, and nothing here depends on the mapping.

use poplar_sim::{DType, Graph, RegionDim, Result, Tensor};

/// An axis of the input, and how it lies in memory.
#[derive(Clone, Copy)]
struct Axis {
    index: usize,
    size: usize,
    reduced: bool,
    /// From the first entry to the second. Zero if they are one element, or in different variables.
    memory_stride: isize,
}

pub(super) struct Canonical {
    /// The matrix, flat: element `i` is in column `i % columns`.
    pub(super) elements: Tensor,
    pub(super) rows: usize,
    pub(super) columns: usize,
    axes: Vec<Axis>,
}

impl Canonical {
    /// `reduced` has a flag for each axis.
    pub(super) fn new(graph: &Graph, input: &Tensor, reduced: &[bool]) -> Result<Self> {
        let flat = input.flatten();
        let address =
            |at: usize| Ok::<_, poplar_sim::Error>(graph.regions(&flat.index(at)?)?[0].address());
        let (mut axes, mut view, mut step) = (Vec::new(), input.clone(), input.len());
        for (index, (&size, &reduced)) in input.shape().iter().zip(reduced).enumerate() {
            let mut memory_stride = 0;
            step /= size.max(1);
            if size > 1 && step > 0 {
                let (first, second) = (address(0)?, address(step)?);
                memory_stride = if first.0 == second.0 {
                    second.1 as isize - first.1 as isize
                } else {
                    0
                };
            }
            if memory_stride < 0 {
                view = view.reverse(index)?;
            }
            axes.push(Axis {
                index,
                size,
                reduced,
                memory_stride,
            });
        }
        axes.sort_by_key(|axis| {
            (
                !axis.reduced,
                axis.memory_stride != 0,
                -axis.memory_stride.abs(),
            )
        });
        let elements = view
            .dim_shuffle(axes.iter().map(|axis| axis.index).collect::<Vec<_>>())?
            .flatten();
        let count = |reduced| {
            axes.iter()
                .filter(|a| a.reduced == reduced)
                .map(|a| a.size)
                .product()
        };
        Ok(Self {
            elements,
            rows: count(true),
            columns: count(false),
            axes,
        })
    }

    /// The whole matrix as one nest of loops in memory order, taking each axis to be as regular as it starts.
    pub(super) fn loops(&self) -> Vec<RegionDim> {
        let (mut loops, mut stride) = (Vec::new(), self.elements.len());
        for &Axis {
            size,
            reduced,
            memory_stride,
            ..
        } in self.axes.iter().filter(|axis| axis.size > 1)
        {
            stride /= size;
            let memory_stride = memory_stride.unsigned_abs();
            loops.push((
                reduced,
                RegionDim {
                    size,
                    stride: stride as isize,
                    memory_stride,
                },
            ));
        }
        loops.dedup_by(|(inner_kind, inner), (outer_kind, outer)| {
            let joins =
                inner_kind == outer_kind && outer.memory_stride == inner.memory_stride * inner.size;
            if joins {
                *outer = RegionDim {
                    size: outer.size * inner.size,
                    ..*inner
                };
            }
            joins
        });
        loops
            .sort_by_key(|(_, dim)| (dim.memory_stride != 0, std::cmp::Reverse(dim.memory_stride)));
        loops.into_iter().map(|(_, dim)| dim).collect()
    }

    /// The elements of an output in the order of the columns.
    pub(super) fn by_column(&self, output: &Tensor) -> Result<Tensor> {
        let order = self.output_axes();
        let mut shape = vec![0; order.len()];
        self.kept()
            .zip(&order)
            .for_each(|(axis, &position)| shape[position] = axis.size);
        Ok(self
            .mirrored(output.reshape(shape)?.dim_shuffle(order)?)?
            .flatten())
    }

    /// An unmapped output whose memory is in the order of the columns.
    pub(super) fn new_output(&self, graph: &mut Graph, dtype: DType) -> Result<Tensor> {
        let shape: Vec<_> = self.kept().map(|axis| axis.size).collect();
        let stored = self.mirrored(graph.variable_of("out", dtype, &shape)?)?;
        stored.dim_shuffle_partial((0..shape.len()).collect::<Vec<_>>(), self.output_axes())
    }

    fn kept(&self) -> impl Iterator<Item = &Axis> {
        self.axes.iter().filter(|axis| !axis.reduced)
    }

    /// The axis of the output that each kept axis is.
    fn output_axes(&self) -> Vec<usize> {
        self.kept()
            .map(|axis| self.kept().filter(|other| other.index < axis.index).count())
            .collect()
    }

    fn mirrored(&self, tensor: Tensor) -> Result<Tensor> {
        let mut backwards = self
            .kept()
            .enumerate()
            .filter(|(_, axis)| axis.memory_stride < 0);
        backwards.try_fold(tensor, |tensor, (position, _)| tensor.reverse(position))
    }
}
