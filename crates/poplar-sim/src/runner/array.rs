//! Host arrays that own their elements, and the way between them and `ndarray`'s typed ones.
//!
//! Types are erased as an array enters a runner and restored as a result leaves it. Only those two
//! thin conversions are compiled for each type, and neither copies.

use std::any::Any;
use std::ops::Range;

use ndarray::{Array, Array1, ArrayBase, ArrayView, Axis, Data, Dimension, IxDyn};

use crate::dtype::{DType, Element, HostElement, with_dtype};
use crate::engine::raw::{AnyView, advise_huge_pages};
use crate::error::{Error, Result, RunError, require};
use crate::tensor::check_shape;
use crate::tensor::view::PerAxis;

const OPERATION: &str = "array";

/// An array this large starts on a cache line, so that no vector load or store straddles two.
const WORTH_ALIGNING_BYTES: usize = 64 << 10;
const CACHE_LINE: usize = 64;

/// A row-major host array whose element type is known only at run time.
///
/// A call returns one where the result's type is not the input's, as for a sum of bytes.
///
/// ```
/// use ndarray::{Array2, array};
/// use poplar_sim::{AnyArray, DType};
///
/// let any = AnyArray::from(array![[1u8, 2], [3, 4]]);
/// assert_eq!((any.dtype(), any.shape()), (DType::U8, &[2, 2][..]));
///
/// let typed: Array2<u8> = any.into_ndarray()?;
/// assert_eq!(typed[[1, 0]], 3);
/// # Ok::<(), poplar_sim::Error>(())
/// ```
pub struct AnyArray {
    dtype: DType,
    shape: PerAxis<usize>,
    storage: Box<dyn Storage>,
    /// The bytes of the storage that are elements.
    used: Range<usize>,
}

/// A `Vec` of the array's own element type, which `ndarray` can therefore take over.
trait Storage: Any + Send + Sync {
    fn bytes(&self) -> &[u8];
    fn bytes_mut(&mut self) -> &mut [u8];
}

impl<T: Element> Storage for Vec<T> {
    fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(self)
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        bytemuck::cast_slice_mut(self)
    }
}

impl AnyArray {
    /// An array of zeros.
    ///
    /// # Errors
    /// If the shape is past the [limits](crate::limits), or this computer has no memory for it.
    pub fn zeros(dtype: DType, shape: &[usize]) -> Result<Self> {
        let bytes = check_shape(OPERATION, shape)? * dtype.size();
        let slack = if bytes >= WORTH_ALIGNING_BYTES {
            CACHE_LINE
        } else {
            0
        };

        let len = (bytes + slack) / dtype.size();
        let storage = with_dtype!(dtype, T => {
            bytemuck::try_zeroed_vec::<T>(len).map(|zeros| Box::new(zeros) as Box<dyn Storage>)
        });
        let mut storage = storage.map_err(|()| RunError::HostMemory { bytes })?;
        advise_huge_pages(storage.bytes_mut());

        let start = storage.bytes().as_ptr().align_offset(CACHE_LINE).min(slack);
        Ok(Self {
            dtype,
            shape: shape.into(),
            storage,
            used: start..start + bytes,
        })
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The size of each axis.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The bytes of the elements, in this computer's byte order.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.storage.bytes()[self.used.clone()]
    }

    /// The same bytes, to write.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.storage.bytes_mut()[self.used.clone()]
    }

    /// A view of all of it.
    pub fn view(&self) -> AnyView<'_> {
        AnyView::row_major(self.dtype, &self.shape, self.bytes())
    }

    /// The elements, in row-major order.
    ///
    /// # Errors
    /// If they are not `T`. Nothing converts implicitly.
    pub fn as_slice<T: Element>(&self) -> Result<&[T]> {
        self.check_type(T::DTYPE)?;
        Ok(bytemuck::cast_slice(self.bytes()))
    }

    /// The same memory as an array of `ndarray`'s.
    ///
    /// # Errors
    /// If the elements are not `T`, or `D` has another number of axes.
    pub fn into_ndarray<T: HostElement, D: Dimension>(self) -> Result<Array<T, D>> {
        self.check_type(T::Stored::DTYPE)?;
        let storage: Box<dyn Any> = self.storage;
        let elements: Vec<T::Stored> = *storage
            .downcast()
            .expect("the storage has the array's type");

        let used = self.used.start / size_of::<T>()..self.used.end / size_of::<T>();
        let flat = Array1::from(T::from_stored(elements)).slice_axis_move(Axis(0), used.into());
        let shaped = flat.into_shape_with_order(IxDyn(&self.shape));
        shaped.and_then(Array::into_dimensionality).map_err(|_| {
            let axes = D::NDIM.unwrap_or(self.shape.len());
            Error::argument(
                OPERATION,
                format!("shape {:?} does not have {axes} axes", self.shape),
            )
        })
    }

    fn check_type(&self, wanted: DType) -> Result<()> {
        require!(
            self.dtype == wanted,
            OPERATION,
            "it is {}, not {wanted}",
            self.dtype
        );
        Ok(())
    }
}

impl<T: Element, D: Dimension> From<Array<T, D>> for AnyArray {
    /// Takes over the array's memory if it is row-major, and otherwise copies it.
    fn from(array: Array<T, D>) -> Self {
        let shape = array.shape().into();
        let bytes = array.len() * size_of::<T>();
        let (elements, offset) = if array.is_standard_layout() {
            array.into_raw_vec_and_offset()
        } else {
            (array.iter().copied().collect(), None)
        };

        let start = offset.unwrap_or(0) * size_of::<T>();
        Self {
            dtype: T::DTYPE,
            shape,
            storage: Box::new(elements),
            used: start..start + bytes,
        }
    }
}

impl std::fmt::Debug for AnyArray {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "AnyArray({} {:?})", self.dtype, self.shape)
    }
}

impl AnyView<'_> {
    /// A row-major copy, aligned and in this computer's byte order.
    ///
    /// # Errors
    /// As [`AnyArray::zeros`].
    pub fn to_array(&self) -> Result<AnyArray> {
        let mut array = AnyArray::zeros(self.dtype(), self.shape())?;
        self.copy_to(array.bytes_mut());
        Ok(array)
    }
}

impl<'a> From<&'a AnyArray> for AnyView<'a> {
    fn from(array: &'a AnyArray) -> Self {
        array.view()
    }
}

impl<'a, S, D> From<&'a ArrayBase<S, D>> for AnyView<'a>
where
    S: Data<Elem: HostElement>,
    D: Dimension,
{
    fn from(array: &'a ArrayBase<S, D>) -> Self {
        array.view().into()
    }
}

/// An array that a one-call operation takes, when its result has the same type and number of axes.
///
/// A typed array, by view or by reference, gets a typed result. An untyped one gets an
/// [`AnyArray`].
pub trait HostArray<'a>: Into<AnyView<'a>> {
    /// An array that owns elements of the same type.
    type Owned;
    /// The number of its axes, as `ndarray` has it.
    type Dim: Dimension;

    /// Gives a result its type back.
    ///
    /// # Errors
    /// If it has another type or number of axes.
    fn owned(result: AnyArray) -> Result<Self::Owned>;
}

impl<'a, T: HostElement, D: Dimension> HostArray<'a> for ArrayView<'a, T, D> {
    type Owned = Array<T, D>;
    type Dim = D;

    fn owned(result: AnyArray) -> Result<Self::Owned> {
        result.into_ndarray()
    }
}

impl<'a, S, D> HostArray<'a> for &'a ArrayBase<S, D>
where
    S: Data<Elem: HostElement>,
    D: Dimension,
{
    type Owned = Array<S::Elem, D>;
    type Dim = D;

    fn owned(result: AnyArray) -> Result<Self::Owned> {
        result.into_ndarray()
    }
}

impl<'a> HostArray<'a> for AnyView<'a> {
    type Owned = AnyArray;
    type Dim = IxDyn;

    fn owned(result: AnyArray) -> Result<AnyArray> {
        Ok(result)
    }
}

impl<'a> HostArray<'a> for &'a AnyArray {
    type Owned = AnyArray;
    type Dim = IxDyn;

    fn owned(result: AnyArray) -> Result<AnyArray> {
        Ok(result)
    }
}
