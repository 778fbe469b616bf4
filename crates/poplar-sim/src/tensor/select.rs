//! Views that choose, repeat or join elements.
//!
//! Choosing and repeating change only the strides of the view beneath. Joining wraps its parts in a
//! new view, and costs as much as there are parts.

use std::ops::Range;

use super::view::{PerAxis, TensorView};
use super::{Region, Tensor, check_shape};
use crate::dtype::Type;
use crate::error::{Error, Result, require};

impl<T: Type> Tensor<T> {
    /// Entry `i` of the first axis, without that axis.
    ///
    /// # Errors
    /// If the tensor is a scalar or has no such entry.
    pub fn index(&self, i: usize) -> Result<Self> {
        self.index_axis(0, i)
    }

    /// Entry `i` of an axis, without that axis.
    ///
    /// # Errors
    /// If there is no such axis or entry.
    pub fn index_axis(&self, axis: usize, i: usize) -> Result<Self> {
        let size = self.check_axis("index", axis)?;
        require!(
            i < size,
            "index",
            "axis {axis} of shape {:?} has no entry {i}",
            self.shape()
        );

        let entry = self.view().clone().sliced(axis, i..i + 1);
        let others = (0..self.rank()).filter(|&other| other != axis);
        Ok(self.with_view(entry.with_axes(others)))
    }

    /// A range of the first axis.
    ///
    /// # Errors
    /// If the tensor is a scalar, or the range runs backwards or past the end.
    pub fn slice(&self, range: Range<usize>) -> Result<Self> {
        self.slice_axis(0, range)
    }

    /// A range of an axis.
    ///
    /// # Errors
    /// If there is no such axis, or the range runs backwards or past the end.
    pub fn slice_axis(&self, axis: usize, range: Range<usize>) -> Result<Self> {
        self.check_range(axis, &range)?;
        Ok(self.with_view(self.view().clone().sliced(axis, range)))
    }

    fn check_range(&self, axis: usize, range: &Range<usize>) -> Result<()> {
        let size = self.check_axis("slice", axis)?;
        let inside = range.start <= range.end && range.end <= size;
        require!(
            inside,
            "slice",
            "{range:?} is not within axis {axis} of shape {:?}",
            self.shape()
        );
        Ok(())
    }

    /// A range of each of the leading axes.
    ///
    /// # Errors
    /// As [`slice_axis`](Self::slice_axis).
    pub fn slice_leading(&self, ranges: impl IntoIterator<Item = Range<usize>>) -> Result<Self> {
        let mut part = self.view().clone();
        for (axis, range) in ranges.into_iter().enumerate() {
            self.check_range(axis, &range)?;
            part = part.sliced(axis, range);
        }
        Ok(self.with_view(part))
    }

    /// Ranges of an axis, joined in the order given. They may overlap.
    ///
    /// # Errors
    /// As [`slice_axis`](Self::slice_axis).
    pub fn slices(
        &self,
        axis: usize,
        ranges: impl IntoIterator<Item = Range<usize>>,
    ) -> Result<Self> {
        // The empty slice gives the result its shape when there are no ranges.
        let parts = std::iter::once(0..0)
            .chain(ranges)
            .map(|range| self.slice_axis(axis, range));
        Self::concat(&parts.collect::<Result<Vec<_>>>()?, axis)
    }

    /// Entries 0, `stride`, 2 × `stride` and so on of an axis.
    ///
    /// # Errors
    /// If there is no such axis, or `stride` is 0.
    pub fn sub_sample(&self, stride: usize, axis: usize) -> Result<Self> {
        let size = self.check_axis("sub_sample", axis)?;
        require!(stride > 0, "sub_sample", "the stride is 0");

        let kept = size.div_ceil(stride);
        Ok(self.with_view(self.view().clone().stepped(axis, 0, kept, stride as isize)))
    }

    /// An axis mirrored.
    ///
    /// # Errors
    /// If there is no such axis.
    pub fn reverse(&self, axis: usize) -> Result<Self> {
        self.check_axis("reverse", axis)?;
        Ok(self.with_view(self.view().clone().reversed(axis)))
    }

    /// The whole of an axis `times` over: `ab` becomes `abab`.
    ///
    /// # Errors
    /// If there is no such axis, or the result is too large.
    pub fn broadcast(&self, times: usize, axis: usize) -> Result<Self> {
        self.repeat("broadcast", times, axis, axis)
    }

    /// Each entry of an axis `times` over: `ab` becomes `aabb`.
    ///
    /// # Errors
    /// If there is no such axis, or the result is too large.
    pub fn upsample(&self, times: usize, axis: usize) -> Result<Self> {
        self.repeat("upsample", times, axis, axis.saturating_add(1))
    }

    /// Inserts an axis of repeats at `new_axis`, and merges it with its neighbour `axis`.
    fn repeat(
        &self,
        operation: &'static str,
        times: usize,
        axis: usize,
        new_axis: usize,
    ) -> Result<Self> {
        let size = self.check_axis(operation, axis)?;
        let mut shape = PerAxis::from(self.shape());
        shape[axis] = size.saturating_mul(times);
        check_shape(operation, &shape)?;

        // An empty axis passes the check with any `times`, which could then overflow.
        let times = times.min(shape[axis]);
        let repeated = self.view().clone().repeated(new_axis, times);
        Ok(self.with_view(repeated.reshaped(&shape)))
    }

    /// NumPy's broadcast: the last axes line up, and those of size 1 stretch.
    ///
    /// # Errors
    /// If the tensor does not broadcast to `shape`.
    pub fn broadcast_to(&self, shape: impl AsRef<[usize]>) -> Result<Self> {
        let shape = shape.as_ref();
        check_shape("broadcast", shape)?;

        let mut from_the_end = self.shape().iter().rev().zip(shape.iter().rev());
        let fits =
            self.rank() <= shape.len() && from_the_end.all(|(&from, &to)| from == to || from == 1);
        require!(
            fits,
            "broadcast",
            "shape {:?} does not broadcast to {shape:?}",
            self.shape()
        );

        let mut view = self.view().clone();
        for _ in self.rank()..shape.len() {
            view = view.repeated(0, 1);
        }
        for (axis, &size) in shape.iter().enumerate() {
            if view.shape[axis] != size {
                view = view.stepped(axis, 0, size, 0);
            }
        }
        Ok(self.with_view(view))
    }

    /// Undoes [`broadcast_to`](Self::broadcast_to), apart from the rank: each stretched axis gets
    /// size 1.
    ///
    /// ```
    /// # let mut graph = poplar_sim::Graph::new(poplar_sim::Target::mk2());
    /// let column = graph.variable::<f32>("column", [3, 1])?;
    /// assert_eq!(column.broadcast_to([2, 3, 4])?.unbroadcast().shape(), [1, 3, 1]);
    /// # Ok::<(), poplar_sim::Error>(())
    /// ```
    pub fn unbroadcast(&self) -> Self {
        self.with_view(self.view().clone().without_repeats())
    }

    /// Joins tensors along an axis that they have. They may come from different variables.
    ///
    /// # Errors
    /// If there are none, or they differ in graph, type, or shape apart from that axis.
    pub fn concat(parts: &[Self], axis: usize) -> Result<Self> {
        let first = parts
            .first()
            .ok_or_else(|| Error::argument("concat", "there is nothing to join"))?;
        first.check_axis("concat", axis)?;

        let mut shape = PerAxis::from(first.shape());
        shape[axis] = 0;
        for part in parts {
            require!(
                part.raw.graph == first.raw.graph,
                "concat",
                "the tensors belong to different graphs"
            );
            let agrees = |other| other == axis || part.shape()[other] == shape[other];
            let fits = part.dtype() == first.dtype()
                && part.rank() == shape.len()
                && (0..shape.len()).all(agrees);
            require!(
                fits,
                "concat",
                "{first:?} and {part:?} do not join along axis {axis}"
            );
            shape[axis] = shape[axis].saturating_add(part.shape()[axis]);
        }
        check_shape("concat", &shape)?;
        if let Some(whole) = parts.iter().find(|part| part.shape()[axis] == shape[axis]) {
            return Ok(whole.clone());
        }

        // With that axis first, the parts lie end to end.
        let roll = |part: &Self| part.view().with_axes(part.rolled_axes(axis, 0));
        let rolled_shape: PerAxis = first.rolled_axes(axis, 0).map(|axis| shape[axis]).collect();
        let joined = TensorView::joined(parts.iter().map(roll).collect(), &rolled_shape);
        Ok(first.with_view(joined.with_axes(first.rolled_axes(0, axis))))
    }

    /// Joins tensors of one shape along a new first axis.
    ///
    /// # Errors
    /// As [`concat`](Self::concat).
    pub fn stack(parts: &[Self]) -> Result<Self> {
        let entries = parts.iter().map(|part| part.expand([0]));
        Self::concat(&entries.collect::<Result<Vec<_>>>()?, 0)
    }

    /// Any strided selection of the elements, counted in row-major order from `start`. The result
    /// has an axis for each `(size, stride)`.
    ///
    /// ```
    /// # let mut graph = poplar_sim::Graph::new(poplar_sim::Target::mk2());
    /// let matrix = graph.variable::<f32>("matrix", [5, 5])?;
    /// assert_eq!(matrix.strided(0, [(5, 6)])?.shape(), [5]); // the diagonal
    /// # Ok::<(), poplar_sim::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the selection leaves the tensor.
    pub fn strided(&self, start: usize, dims: impl AsRef<[(usize, isize)]>) -> Result<Self> {
        let dims = dims.as_ref();
        let shape: PerAxis = dims.iter().map(|&(size, _)| size).collect();
        if check_shape("strided", &shape)? == 0 {
            return Ok(self.with_view(TensorView::joined(Vec::new(), &shape)));
        }

        let reaches = dims
            .iter()
            .map(|&(size, stride)| (size as i128 - 1) * stride as i128);
        let low = start as i128 + reaches.clone().filter(|&reach| reach < 0).sum::<i128>();
        let high = start as i128 + reaches.filter(|&reach| reach > 0).sum::<i128>();
        let inside = low >= 0 && high < self.len() as i128;
        require!(
            inside,
            "strided",
            "elements {low} to {high} are not within shape {:?}",
            self.shape()
        );
        Ok(self.with_view(self.view().strided(start, dims.iter().copied())))
    }

    /// The elements at a region's positions, with an axis for each of its loops. The region may
    /// come from any tensor with as many elements, which is how operands are lined up with an
    /// output.
    ///
    /// # Errors
    /// If the region leaves the tensor.
    pub fn take(&self, region: &Region) -> Result<Self> {
        let dims = region.dims().map(|dim| (dim.size, dim.stride));
        self.strided(region.start(), dims.collect::<smallvec::SmallVec<[_; 4]>>())
    }

    /// The elements of several regions in turn, flat.
    ///
    /// # Errors
    /// If a region leaves the tensor.
    pub fn take_all<'a>(&self, regions: impl IntoIterator<Item = &'a Region>) -> Result<Self> {
        let parts = regions
            .into_iter()
            .map(|region| Ok(self.take(region)?.raw.view));
        let parts: Vec<TensorView> = parts.collect::<Result<_>>()?;
        let lengths = parts.iter().map(TensorView::len);
        let len = check_shape("take_all", &[lengths.fold(0, usize::saturating_add)])?;

        let view = match &parts[..] {
            [only] => only.reshaped(&[len]),
            _ => TensorView::joined(parts, &[len]),
        };
        Ok(self.with_view(view))
    }
}

/// The shape that NumPy would broadcast some shapes to, if they have one.
///
/// ```
/// use poplar_sim::broadcast_shapes;
///
/// assert_eq!(broadcast_shapes(&[&[4, 1, 3], &[5, 1]]), Some(vec![4, 5, 3]));
/// assert_eq!(broadcast_shapes(&[&[2], &[3]]), None);
/// ```
pub fn broadcast_shapes(shapes: &[&[usize]]) -> Option<Vec<usize>> {
    let rank = shapes.iter().map(|shape| shape.len()).max().unwrap_or(0);
    let mut common = vec![1; rank];
    for shape in shapes {
        for (common, &size) in common.iter_mut().rev().zip(shape.iter().rev()) {
            if *common == 1 {
                *common = size;
            } else if size != 1 && size != *common {
                return None;
            }
        }
    }
    Some(common)
}
