//! Tensors: typed, shaped views of the elements of variables.
//!
//! A variable is storage, and a tensor says which of its elements to show, in what shape and
//! order. `view` holds that description. `axes` and `select` are the public calls that derive one
//! view from another, and they check their arguments.

mod axes;
mod list;
mod region;
mod select;
pub(crate) mod view;

use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use bytemuck::TransparentWrapper;

pub use self::list::TensorList;
pub use self::region::{Region, RegionDim};
pub(crate) use self::region::{RegionStacker, sort_by_place};
pub use self::select::broadcast_shapes;
use self::view::{MEMORY, TensorView};
use crate::dtype::{DType, Dyn, Element, Type};
use crate::error::{Result, require};
use crate::ids::GraphId;
use crate::limits::{MAX_ELEMENTS, MAX_RANK};
use crate::strided::overlap::Claims;

/// A view of elements of a graph's variables. It holds no data, and is cheap to clone.
///
/// No method moves data, and none costs more for a larger tensor: views stay strided. Writing
/// through a view writes the variable. A `Tensor<f32>` is for vertex fields and host transfers; it
/// dereferences to the untyped `Tensor` that operations take, and [`typed`](Self::typed) goes back.
///
/// ```
/// use poplar_sim::{Graph, Target};
///
/// let mut graph = Graph::new(Target::mk2());
/// let x = graph.variable::<f32>("x", [4096, 4096])?;
/// let columns = x.transpose()?.slice(0..8)?;
/// assert_eq!(columns.shape(), [8, 4096]);
/// assert!(!columns.is_contiguous());
/// # Ok::<(), poplar_sim::Error>(())
/// ```
#[derive(Clone, TransparentWrapper)]
#[repr(transparent)]
#[transparent(Untyped)]
pub struct Tensor<T: Type = Dyn> {
    pub(crate) raw: Untyped,
    element: PhantomData<T>,
}

#[derive(Clone)]
pub(crate) struct Untyped {
    pub(crate) graph: GraphId,
    pub(crate) dtype: DType,
    pub(crate) view: TensorView,
}

impl<T: Type> Tensor<T> {
    pub(crate) fn new(graph: GraphId, dtype: DType, view: TensorView) -> Self {
        Self {
            raw: Untyped { graph, dtype, view },
            element: PhantomData,
        }
    }

    pub(crate) fn view(&self) -> &TensorView {
        &self.raw.view
    }

    pub(crate) fn with_view(&self, view: TensorView) -> Self {
        Self::new(self.raw.graph, self.raw.dtype, view)
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.raw.dtype
    }

    /// The size of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.view().shape
    }

    /// The number of axes. A scalar has none.
    pub fn rank(&self) -> usize {
        self.shape().len()
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.view().len()
    }

    /// Whether some axis has size 0.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The axis that a signed number names: −1 is the last.
    ///
    /// # Errors
    /// If there is no such axis. The message begins with `operation`.
    pub fn axis(&self, operation: &'static str, axis: isize) -> Result<usize> {
        let index = if axis < 0 {
            axis + self.rank() as isize
        } else {
            axis
        };
        let exists = (0..self.rank() as isize).contains(&index);
        require!(
            exists,
            operation,
            "shape {:?} has no axis {axis}",
            self.shape()
        );
        Ok(index as usize)
    }

    /// The same view, without its type parameter.
    pub fn untyped(&self) -> Tensor {
        Tensor::wrap(self.raw.clone())
    }

    /// The same view, with its element type as a parameter.
    ///
    /// # Errors
    /// If the elements are not `U`. Nothing converts implicitly.
    pub fn typed<U: Element>(&self) -> Result<Tensor<U>> {
        require!(
            self.dtype() == U::DTYPE,
            "typed",
            "the tensor is {}, not {}",
            self.dtype(),
            U::DTYPE
        );
        Ok(Tensor::wrap(self.raw.clone()))
    }

    /// The same bits as another type.
    ///
    /// # Errors
    /// If the two types differ in size.
    pub fn reinterpret<U: Element>(&self) -> Result<Tensor<U>> {
        self.reinterpret_as(U::DTYPE)?.typed()
    }

    /// [`reinterpret`](Self::reinterpret), for a type chosen at run time.
    ///
    /// # Errors
    /// If the two types differ in size.
    pub fn reinterpret_as(&self, dtype: DType) -> Result<Tensor> {
        require!(
            dtype.size() == self.dtype().size(),
            "reinterpret",
            "{} and {dtype} differ in size",
            self.dtype()
        );
        Ok(Tensor::new(self.raw.graph, dtype, self.view().clone()))
    }

    /// Whether the elements are one ascending run of one variable.
    pub fn is_contiguous(&self) -> bool {
        self.is_empty() || view::as_run(&self.view().pieces()).is_some()
    }

    /// For each axis, how many elements its second entry lies after its first in memory. That is 0
    /// if there is no second entry, or it is the same element, or it is in another variable.
    ///
    /// ```
    /// # let mut graph = poplar_sim::Graph::new(poplar_sim::Target::mk2());
    /// let x = graph.variable::<f32>("x", [2, 3, 4])?;
    /// assert_eq!(x.dim_roll(2, 0)?.reverse(2)?.memory_strides(), [1, 12, -4]);
    /// # Ok::<(), poplar_sim::Error>(())
    /// ```
    pub fn memory_strides(&self) -> Vec<isize> {
        let stride_of = |axis: usize| {
            if self.is_empty() || self.shape()[axis] == 1 {
                return 0;
            }
            let second_entry = self.shape()[axis + 1..].iter().product();
            let first = self.view().element(0);
            let second = self.view().element(second_entry);
            if first.variable == second.variable {
                second.block.offset[MEMORY] - first.block.offset[MEMORY]
            } else {
                0
            }
        };
        (0..self.rank()).map(stride_of).collect()
    }

    /// Whether some element of a variable occurs twice.
    pub fn contains_aliases(&self) -> bool {
        let mut claims = Claims::new();
        self.claim(&mut claims, true);
        claims.conflict().is_some()
    }

    /// Whether some element of a variable occurs in both tensors.
    pub fn overlaps<U: Type>(&self, other: &Tensor<U>) -> bool {
        // The two overlap just if writing one would disturb a read of the other.
        let mut claims = Claims::new();
        self.claim(&mut claims, true);
        other.claim(&mut claims, false);
        self.raw.graph == other.raw.graph && claims.read_of_written().is_some()
    }

    fn claim(&self, claims: &mut Claims<()>, writes: bool) {
        for piece in self.view().pieces() {
            claims.add(piece.variable, &piece.block, MEMORY, writes, ());
        }
    }

    /// Returns the size of the axis.
    fn check_axis(&self, operation: &'static str, axis: usize) -> Result<usize> {
        require!(
            axis < self.rank(),
            operation,
            "shape {:?} has no axis {axis}",
            self.shape()
        );
        Ok(self.shape()[axis])
    }
}

impl<T: Element> Deref for Tensor<T> {
    type Target = Tensor;

    fn deref(&self) -> &Tensor {
        Tensor::wrap_ref(&self.raw)
    }
}

impl<T: Type> fmt::Debug for Tensor<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Tensor({} {:?})", self.dtype(), self.shape())
    }
}

/// Checks a shape against the limits, and returns its number of elements. Empty axes count as 1
/// towards the limit, so strides cannot overflow.
pub(crate) fn check_shape(operation: &'static str, shape: &[usize]) -> Result<usize> {
    require!(
        shape.len() <= MAX_RANK,
        operation,
        "{} axes are more than the limit of {MAX_RANK}",
        shape.len()
    );

    let extent = shape
        .iter()
        .fold(1usize, |extent, &size| extent.saturating_mul(size.max(1)));
    require!(
        extent <= MAX_ELEMENTS,
        operation,
        "shape {shape:?} is past the limit of {MAX_ELEMENTS} elements"
    );
    Ok(shape.iter().product())
}
