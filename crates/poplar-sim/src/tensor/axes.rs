//! Views that keep every element, and regroup or reorder the axes.
//!
//! Each call checks its arguments, and then changes only the strides of the view beneath.

use std::ops::Range;

use super::view::PerAxis;
use super::{Tensor, check_shape};
use crate::dtype::Type;
use crate::error::{Result, require};

impl<T: Type> Tensor<T> {
    /// The same elements in the same row-major order, in another shape.
    ///
    /// # Errors
    /// If the number of elements differs.
    pub fn reshape(&self, shape: impl AsRef<[usize]>) -> Result<Self> {
        let shape = shape.as_ref();
        let same = check_shape("reshape", shape)? == self.len();
        require!(
            same,
            "reshape",
            "shapes {:?} and {shape:?} differ in their number of elements",
            self.shape()
        );
        Ok(self.with_view(self.view().reshaped(shape)))
    }

    /// Replaces a range of axes with others.
    ///
    /// # Errors
    /// If there are no such axes, or the number of elements differs.
    pub fn reshape_partial(&self, axes: Range<usize>, sizes: impl AsRef<[usize]>) -> Result<Self> {
        let shape = self.shape();
        let sizes = sizes.as_ref();
        let same = check_shape("reshape", sizes)? == self.len_of(axes.clone())?;
        require!(
            same,
            "reshape",
            "axes {axes:?} of shape {shape:?} cannot become {sizes:?}"
        );
        self.reshape([&shape[..axes.start], sizes, &shape[axes.end..]].concat())
    }

    /// All the elements along one axis.
    pub fn flatten(&self) -> Self {
        self.with_view(self.view().reshaped(&[self.len()]))
    }

    /// Merges a range of axes into one.
    ///
    /// # Errors
    /// If there are no such axes.
    pub fn flatten_axes(&self, axes: Range<usize>) -> Result<Self> {
        self.reshape_partial(axes.clone(), [self.len_of(axes)?])
    }

    fn len_of(&self, axes: Range<usize>) -> Result<usize> {
        let exist = axes.start <= axes.end && axes.end <= self.rank();
        require!(
            exist,
            "reshape",
            "shape {:?} has no axes {axes:?}",
            self.shape()
        );
        Ok(self.shape()[axes].iter().product())
    }

    /// Reorders the axes: axis `i` of the result is axis `order[i]`.
    ///
    /// # Errors
    /// If `order` does not name each axis once.
    pub fn dim_shuffle(&self, order: impl AsRef<[usize]>) -> Result<Self> {
        let order = order.as_ref();
        self.check_distinct("dim_shuffle", order)?;
        require!(
            order.len() == self.rank(),
            "dim_shuffle",
            "{order:?} leaves out an axis of {:?}",
            self.shape()
        );
        Ok(self.with_view(self.view().with_axes(order.iter().copied())))
    }

    /// Moves each axis `from[i]` to position `to[i]`. The others fill the gaps in order.
    ///
    /// # Errors
    /// If the lists differ in length, repeat an axis, or name one that does not exist.
    pub fn dim_shuffle_partial(
        &self,
        from: impl AsRef<[usize]>,
        to: impl AsRef<[usize]>,
    ) -> Result<Self> {
        let from = from.as_ref();
        let to = to.as_ref();
        require!(
            from.len() == to.len(),
            "dim_shuffle",
            "{from:?} and {to:?} differ in length"
        );
        self.check_distinct("dim_shuffle", from)?;
        self.check_distinct("dim_shuffle", to)?;

        let mut unmoved = (0..self.rank()).filter(|axis| !from.contains(axis));
        let source = |position| match to.iter().position(|&to| to == position) {
            Some(moved) => Some(from[moved]),
            None => unmoved.next(),
        };
        self.dim_shuffle((0..self.rank()).filter_map(source).collect::<PerAxis>())
    }

    /// Moves one axis to another position.
    ///
    /// # Errors
    /// If either is not an axis.
    pub fn dim_roll(&self, axis: usize, to: usize) -> Result<Self> {
        self.check_axis("dim_roll", axis.max(to))?;
        Ok(self.with_view(self.view().with_axes(self.rolled_axes(axis, to))))
    }

    /// The order of the axes once `axis` has moved to position `to`.
    pub(super) fn rolled_axes(
        &self,
        axis: usize,
        to: usize,
    ) -> impl Iterator<Item = usize> + use<T> {
        let mut order: PerAxis = (0..self.rank()).filter(|&other| other != axis).collect();
        order.insert(to, axis);
        order.into_iter()
    }

    /// Swaps the two axes of a matrix.
    ///
    /// # Errors
    /// If the rank is not 2.
    pub fn transpose(&self) -> Result<Self> {
        require!(
            self.rank() == 2,
            "transpose",
            "shape {:?} is not a matrix; use `dim_shuffle`",
            self.shape()
        );
        self.dim_shuffle([1, 0])
    }

    /// Inserts axes of size 1. Positions count in the original shape, and may repeat.
    ///
    /// # Errors
    /// If a position is past the rank.
    pub fn expand(&self, positions: impl AsRef<[usize]>) -> Result<Self> {
        let mut positions = PerAxis::from(positions.as_ref());
        positions.sort_unstable();
        let inside = positions.last().is_none_or(|&last| last <= self.rank());
        require!(
            inside,
            "expand",
            "positions {positions:?} are not within shape {:?}",
            self.shape()
        );

        let mut view = self.view().clone();
        for &axis in positions.iter().rev() {
            view = view.repeated(axis, 1);
        }
        check_shape("expand", &view.shape)?;
        Ok(self.with_view(view))
    }

    /// Removes axes of size 1.
    ///
    /// # Errors
    /// If one does not exist, is repeated, or has another size.
    pub fn squeeze(&self, axes: impl AsRef<[usize]>) -> Result<Self> {
        let axes = axes.as_ref();
        self.check_distinct("squeeze", axes)?;
        let single = axes.iter().all(|&axis| self.shape()[axis] == 1);
        require!(
            single,
            "squeeze",
            "axes {axes:?} of shape {:?} do not all have size 1",
            self.shape()
        );

        let kept = (0..self.rank()).filter(|axis| !axes.contains(axis));
        Ok(self.with_view(self.view().with_axes(kept)))
    }

    fn check_distinct(&self, operation: &'static str, axes: &[usize]) -> Result<()> {
        for (i, &axis) in axes.iter().enumerate() {
            self.check_axis(operation, axis)?;
            require!(
                !axes[..i].contains(&axis),
                operation,
                "axis {axis} is repeated in {axes:?}"
            );
        }
        Ok(())
    }
}
