//! A borrowed host array of any type and strides.
//!
//! It is an address and strides rather than a slice, because a sliced array has gaps that belong
//! to someone else: another thread may be writing the columns between ours.
//!
//! Invariant: for each index within the shape, the element's bytes are initialised, lie in one
//! allocation with all the others, and are not written for `'a`. Nothing is known of the gaps.

use std::marker::PhantomData;
use std::ops::Range;

use ndarray::{ArrayView, ArrayViewD, Axis, Dimension, IxDyn, ShapeBuilder};

use crate::codelet::raw::Base;
use crate::dtype::{DType, Element, HostElement, Scalar};
use crate::error::{Error, Result, require};
use crate::tensor::check_shape;
use crate::tensor::view::PerAxis;

const OPERATION: &str = "array";

/// A view of a host array whose element type is known only at run time.
///
/// It can have any strides, alignment and byte order. A [`Runner`](crate::Runner) makes one of each
/// `ndarray` view that it is given, so only a front end that reads files or foreign memory needs to
/// name this type. No method but [`to_array`](Self::to_array) moves data.
///
/// ```
/// use poplar_sim::{AnyView, DType};
///
/// let big_endian = [0, 1, 0, 2, 0, 3, 0, 4];
/// let view = AnyView::from_bytes(DType::U16, &[2, 2], &big_endian)?;
/// let view = if cfg!(target_endian = "big") { view } else { view.byte_swapped() };
///
/// let columns = view.reversed_axes().to_array()?;
/// assert_eq!(columns.as_slice::<u16>()?, [1, 3, 2, 4]);
/// # Ok::<(), poplar_sim::Error>(())
/// ```
#[derive(Clone)]
pub struct AnyView<'a> {
    dtype: DType,
    /// The element whose indices are all 0.
    first: Base,
    shape: PerAxis<usize>,
    /// In bytes. It is 0 for an axis of one element, and for all axes of an empty array.
    strides: PerAxis<isize>,
    is_swapped: bool,
    borrowed: PhantomData<&'a [u8]>,
}

/// The stretch of memory from a view's lowest element to its highest, gaps included.
#[derive(Clone, Copy)]
pub(crate) struct Loan<'a> {
    pub(super) start: Base,
    pub(super) bytes: usize,
    borrowed: PhantomData<&'a [u8]>,
}

impl<'a, T: HostElement, D: Dimension> From<ArrayView<'a, T, D>> for AnyView<'a> {
    #[inline]
    fn from(array: ArrayView<'a, T, D>) -> Self {
        let mut strides = PerAxis::from_slice(array.strides());
        for stride in &mut strides {
            *stride = stride.wrapping_mul(size_of::<T>() as isize);
        }
        let first = array.as_ptr().cast();
        Self::new(T::Stored::DTYPE, first, array.shape(), strides)
    }
}

impl<'a> AnyView<'a> {
    /// The callers vouch for the module's invariant.
    fn new(dtype: DType, first: *const u8, shape: &[usize], strides: PerAxis<isize>) -> Self {
        let view = Self {
            dtype,
            first: Base(first.cast_mut()),
            shape: PerAxis::from_slice(shape),
            strides,
            is_swapped: false,
            borrowed: PhantomData,
        };
        view.without_idle_strides()
    }

    /// Clears the strides that are never taken, so that equal layouts have equal strides.
    fn without_idle_strides(mut self) -> Self {
        let is_empty = self.is_empty();
        for (stride, &size) in self.strides.iter_mut().zip(&self.shape) {
            if is_empty || size == 1 {
                *stride = 0;
            }
        }
        self
    }

    /// Elements in row-major order, and in this computer's byte order.
    ///
    /// # Errors
    /// If the bytes are not exactly those of the shape.
    pub fn from_bytes(dtype: DType, shape: &[usize], bytes: &'a [u8]) -> Result<Self> {
        let wanted = check_shape(OPERATION, shape)? * dtype.size();
        require!(
            bytes.len() == wanted,
            OPERATION,
            "{dtype} of shape {shape:?} takes {wanted} bytes, not {}",
            bytes.len()
        );
        Ok(Self::row_major(dtype, shape, bytes))
    }

    /// [`from_bytes`](Self::from_bytes) without the limits, for a shape that is known to fit.
    pub(crate) fn row_major(dtype: DType, shape: &[usize], bytes: &'a [u8]) -> Self {
        let mut strides = PerAxis::from_elem(0, shape.len());
        let mut inner_bytes = dtype.size();
        for (stride, &size) in strides.iter_mut().zip(shape).rev() {
            *stride = inner_bytes as isize;
            inner_bytes = inner_bytes.saturating_mul(size);
        }
        assert_eq!(inner_bytes, bytes.len(), "the bytes are those of the shape");
        Self::new(dtype, bytes.as_ptr(), shape, strides)
    }

    /// Elements at any `strides`, which count bytes as NumPy's do. The element whose indices are
    /// all 0 starts at byte `first`.
    ///
    /// # Errors
    /// If there is not a stride for each axis, or an element lies outside the bytes.
    pub fn from_strided_bytes(
        dtype: DType,
        shape: &[usize],
        strides: &[isize],
        first: usize,
        bytes: &'a [u8],
    ) -> Result<Self> {
        let is_empty = check_shape(OPERATION, shape)? == 0;
        require!(
            strides.len() == shape.len(),
            OPERATION,
            "shape {shape:?} does not go with strides {strides:?}"
        );

        let reaches = shape.iter().zip(strides);
        let reaches = reaches.map(|(&size, &stride)| (size as i128 - 1) * stride as i128);
        let lowest = first as i128 + reaches.clone().map(|reach| reach.min(0)).sum::<i128>();
        let highest = first as i128 + reaches.map(|reach| reach.max(0)).sum::<i128>();
        require!(
            is_empty || (lowest >= 0 && highest + dtype.size() as i128 <= bytes.len() as i128),
            OPERATION,
            "shape {shape:?} with strides {strides:?} from byte {first} leaves the {} bytes",
            bytes.len()
        );

        let first = bytes.as_ptr().wrapping_add(first);
        Ok(Self::new(dtype, first, shape, strides.into()))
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

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// Whether some axis has size 0.
    pub fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    /// The same memory, with each element's bytes read in the opposite order.
    #[must_use]
    pub fn byte_swapped(mut self) -> Self {
        self.is_swapped ^= self.dtype.size() > 1;
        self
    }

    /// The transpose. Of a view of a file's bytes, it is how to read Fortran order.
    #[must_use]
    pub fn reversed_axes(mut self) -> Self {
        self.shape.reverse();
        self.strides.reverse();
        self
    }

    /// Adds an axis of size 1, which becomes number `axis`.
    ///
    /// # Panics
    /// If that is past the number of axes.
    #[must_use]
    pub fn insert_axis(mut self, axis: usize) -> Self {
        self.shape.insert(axis, 1);
        self.strides.insert(axis, 0);
        self
    }

    /// Keeps a range of an axis.
    ///
    /// # Panics
    /// If the axis does not exist, or the range is not within it.
    #[must_use]
    pub fn slice_axis(mut self, axis: usize, range: Range<usize>) -> Self {
        assert!(
            range.start <= range.end && range.end <= self.shape[axis],
            "{range:?} is not within axis {axis} of shape {:?}",
            self.shape
        );
        let skipped = (range.start as isize).wrapping_mul(self.strides[axis]);
        self.first = Base(self.first.0.wrapping_offset(skipped));
        self.shape[axis] = range.len();
        self.without_idle_strides()
    }

    /// The same view for `ndarray`.
    ///
    /// # Errors
    /// If the elements are not `T`, or are unaligned or byte-swapped.
    pub fn typed<T: Element>(&self) -> Result<ArrayViewD<'a, T>> {
        require!(
            self.dtype == T::DTYPE,
            OPERATION,
            "it is {}, not {}",
            self.dtype,
            T::DTYPE
        );
        if self.is_empty() {
            let empty = ArrayView::from_shape(self.shape(), &[]);
            return empty.map_err(|error| Error::argument(OPERATION, error.to_string()));
        }
        require!(
            self.is_native(),
            OPERATION,
            "the elements are unaligned or byte-swapped; copy them with `to_array`"
        );

        // `ndarray` starts from the lowest address, and reverses axes afterwards.
        let distances = self.element_strides().map(isize::unsigned_abs);
        let distances: PerAxis<usize> = distances.collect();
        let layout = IxDyn(&self.shape).strides(IxDyn(&distances));
        // SAFETY: these are the view's own elements, which are aligned, and any bits are a `T`.
        let mut array = unsafe { ArrayView::from_shape_ptr(layout, self.loan().start.0.cast()) };
        for axis in (0..self.shape.len()).filter(|&axis| self.strides[axis] < 0) {
            array.invert_axis(Axis(axis));
        }
        Ok(array)
    }

    /// The values in row-major order. It suits small arrays, such as lengths, and printing.
    pub fn scalars(&self) -> impl ExactSizeIterator<Item = Scalar> + use<'a> {
        let view = self.clone();
        (0..self.len()).map(move |position| {
            let mut bytes = [0; size_of::<u64>()];
            let element = &mut bytes[..view.dtype.size()];
            // SAFETY: the position is below the length.
            element.copy_from_slice(unsafe { view.run_at(position, 1) });
            if view.is_swapped {
                element.reverse();
            }
            Scalar::from_bytes(view.dtype, element)
        })
    }

    /// Whether a kernel can read the elements as they are: aligned, and in this computer's order.
    pub(crate) fn is_native(&self) -> bool {
        let offsets = self.strides.iter().map(|&stride| stride as usize);
        let address_bits = offsets.fold(self.first.0.addr(), |bits, offset| bits | offset);
        !self.is_swapped && address_bits & (self.dtype.size() - 1) == 0
    }

    /// The strides of a [native](Self::is_native) view, in elements.
    pub(crate) fn element_strides(&self) -> impl Iterator<Item = isize> + Clone {
        let shift = self.dtype.size().trailing_zeros();
        self.strides.iter().map(move |stride| stride >> shift)
    }

    /// The axes from the slowest in memory to the fastest. One that never moves stays in its place.
    pub(crate) fn axes_in_memory_order(&self) -> PerAxis<usize> {
        let moves = |axis: &usize| self.strides[*axis] != 0;
        let mut moving: PerAxis<usize> = (0..self.shape.len()).filter(moves).collect();
        moving.sort_unstable_by_key(|&axis| self.strides[axis].unsigned_abs());

        let slowest_left = |axis| {
            if moves(&axis) {
                moving.pop()
            } else {
                Some(axis)
            }
        };
        (0..self.shape.len()).filter_map(slowest_left).collect()
    }

    /// All the bytes, if the elements ascend without gaps or repeats in some order of the axes.
    pub(crate) fn dense_bytes(&self) -> Option<&'a [u8]> {
        let len = self.len();
        if len == 0 {
            return Some(&[]);
        }
        let is_dense = self.dense_elements(0..self.shape.len()) == len
            || self.dense_elements(self.axes_in_memory_order().into_iter()) == len;
        // SAFETY: the elements fill these bytes.
        is_dense.then(|| unsafe { self.run_at(0, len) })
    }

    /// How many elements follow one another in memory, when the last of these axes runs fastest.
    fn dense_elements(&self, axes: impl DoubleEndedIterator<Item = usize>) -> usize {
        let shape = self.shape.as_slice();
        let strides = self.strides.as_slice();
        let size = self.dtype.size();

        let mut elements = 1;
        for axis in axes.rev().filter(|&axis| shape[axis] != 1) {
            if strides[axis] != (elements * size) as isize {
                break;
            }
            elements *= shape[axis];
        }
        elements
    }

    /// The memory of a view that is not empty.
    pub(crate) fn loan(&self) -> Loan<'a> {
        assert!(!self.is_empty(), "an empty array has no memory to lend");
        let reaches = self.shape.iter().zip(&self.strides);
        let reaches = reaches.map(|(&size, &stride)| (size as isize - 1) * stride);
        let below: isize = reaches.clone().map(|reach| reach.min(0)).sum();
        let span: usize = reaches.map(isize::unsigned_abs).sum();
        Loan {
            start: Base(self.first.0.wrapping_offset(below)),
            bytes: span + self.dtype.size(),
            borrowed: PhantomData,
        }
    }

    /// Fills `bytes` with the elements, in row-major order and this computer's byte order.
    pub(crate) fn copy_to(&self, bytes: &mut [u8]) {
        let size = self.dtype.size();
        assert_eq!(bytes.len(), self.len() * size, "the copy has their size");
        if self.is_empty() {
            return;
        }

        // A row is copied in runs, so that an address is worked out only once for each.
        let run = self.dense_elements(0..self.shape.len());
        let runs_in_row = if run == 1 { self.shape.last() } else { None };
        let runs_in_row = runs_in_row.copied().unwrap_or(1);
        let stride = self.strides.last().copied().unwrap_or(0);
        for (row, to) in bytes.chunks_mut(runs_in_row * run * size).enumerate() {
            let mut from = self.address_of(row * runs_in_row * run);
            for to in to.chunks_exact_mut(run * size) {
                // SAFETY: `from` is the first of `run` elements that follow one another.
                to.copy_from_slice(unsafe { std::slice::from_raw_parts(from, to.len()) });
                from = from.wrapping_offset(stride);
            }
        }

        if self.is_swapped {
            bytes.chunks_exact_mut(size).for_each(<[u8]>::reverse);
        }
    }

    /// The address of the element at a row-major position.
    fn address_of(&self, mut position: usize) -> *const u8 {
        let mut address = self.first.0.cast_const();
        for (&size, &stride) in self.shape.iter().zip(&self.strides).rev() {
            if position == 0 {
                break;
            }
            address = address.wrapping_offset((position % size) as isize * stride);
            position /= size;
        }
        address
    }

    /// # Safety
    /// The element at this row-major position exists, and `len` elements fill the memory from it
    /// on.
    unsafe fn run_at(&self, position: usize, len: usize) -> &'a [u8] {
        // SAFETY: by the module's invariant, since all these bytes are elements'.
        unsafe { std::slice::from_raw_parts(self.address_of(position), len * self.dtype.size()) }
    }
}

impl std::fmt::Debug for AnyView<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "AnyView({} {:?})", self.dtype, self.shape)
    }
}
