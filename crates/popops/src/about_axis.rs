//! A tensor seen as `[outer, entries, inner]` about one of its axes, so that an operation along any
//! axis of any shape has one case to handle.

use poplar_sim::{Result, Tensor};

/// The sizes of a shape before an axis, on it, and after it.
pub(crate) fn sizes_about(shape: &[usize], axis: usize) -> [usize; 3] {
    let outer = shape[..axis].iter().product();
    let inner = shape[axis + 1..].iter().product();
    [outer, shape[axis], inner]
}

/// A view of a tensor as `[outer, entries, inner]`.
pub(crate) struct AboutAxis {
    pub view: Tensor,
    /// Whether `outer` and `inner` have changed places. A transposed matrix is turned back in this
    /// way, so that kernels can use it where it lies.
    is_swapped: bool,
}

impl AboutAxis {
    pub(crate) fn new(tensor: &Tensor, axis: usize) -> Result<Self> {
        let sizes = sizes_about(tensor.shape(), axis);
        let view = tensor.reshape(sizes)?;

        // Is it a matrix whose first axis runs along memory?
        let is_swapped = match (sizes, &view.memory_strides()[..]) {
            ([1, _, inner], [_, 1, _]) => inner > 1,
            ([_, entries, 1], [1, _, _]) => entries > 1,
            _ => false,
        };
        let view = swapped_if(is_swapped, view)?;
        Ok(Self { view, is_swapped })
    }

    pub(crate) fn sizes(&self) -> [usize; 3] {
        let shape = self.view.shape();
        [shape[0], shape[1], shape[2]]
    }

    /// The same view of another tensor, which has `entries` in place of the axis.
    pub(crate) fn align(&self, other: &Tensor, entries: usize) -> Result<Tensor> {
        let [outer, _, inner] = self.sizes();
        let sizes = match self.is_swapped {
            true => [inner, entries, outer],
            false => [outer, entries, inner],
        };
        swapped_if(self.is_swapped, other.reshape(sizes)?)
    }

    /// Undoes [`align`](Self::align).
    pub(crate) fn restore(&self, aligned: Tensor, shape: &[usize]) -> Result<Tensor> {
        swapped_if(self.is_swapped, aligned)?.reshape(shape)
    }
}

fn swapped_if(is_swapped: bool, tensor: Tensor) -> Result<Tensor> {
    match is_swapped {
        true => tensor.dim_shuffle([2, 1, 0]),
        false => Ok(tensor),
    }
}
