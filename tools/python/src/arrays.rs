//! NumPy's arrays as a runner's views, and its results as NumPy's arrays. Neither is a copy.
//!
//! # Other threads
//!
//! A call reads its arrays without the GIL, so another thread can act on them meanwhile.
//!
//! - **Freeing.** A [`Borrowed`] holds a reference to the array, which holds whatever owns its
//!   memory.
//! - **Resizing.** It also holds a weak reference to the array that owns the memory, and NumPy
//!   refuses to resize such an array even with `refcheck=False`. PyTorch never resizes a storage
//!   that it has lent to NumPy, nor Python a buffer that it has exported.
//! - **A new shape, strides or type.** Those were copied into the view while the GIL was held.
//! - **Writing.** Any bits are a value of every element type, `Bool` included. The engine's
//!   `unsafe` takes its addresses from the verified executable and the arrays' shapes, and none
//!   from an element. Kernels are safe Rust but for prefetches and streaming stores, which trust no
//!   element either. So a kernel that finds other data on its second pass gives a wrong answer, or
//!   fails a bounds check, which the engine turns into an error.
//!
//! Rust's model still calls such a write a data race. The argument is about the compiled code, and
//! assumes that an index is not loaded again between its check and its use. The only alternative
//! would be to copy every input.

#![expect(unsafe_code, reason = "NumPy's memory is reached through pointers")]

use std::ffi::c_int;
use std::ptr::null_mut;

use numpy::npyffi::{self, NpyTypes, PY_ARRAY_API, npy_intp};
use numpy::{PyArray1, PyArrayDescr, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use poplar_sim::{AnyArray, AnyView, DType, Kind};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyWeakrefReference;
use smallvec::SmallVec;

use crate::device::{Device, Recycler};

pub(crate) type NumpyArray<'py> = Bound<'py, PyUntypedArray>;

/// An array whose memory stays where it is for as long as this lives.
pub(crate) struct Borrowed<'py> {
    /// Its lifetime is really that of `self`, which [`view`](Self::view) restores.
    view: AnyView<'static>,
    _array: NumpyArray<'py>,
    _against_resizing: Bound<'py, PyWeakrefReference>,
}

impl<'py> Borrowed<'py> {
    /// Borrows the argument of this name.
    pub(crate) fn new(name: &str, array: &NumpyArray<'py>) -> PyResult<Self> {
        // This allocates, and so may run other threads. Nothing below does.
        let against_resizing = PyWeakrefReference::new(owner_of(array).as_any())?;

        let descriptor = array.dtype();
        let dtype = dtype_of(&descriptor).ok_or_else(|| {
            PyTypeError::new_err(format!(
                "{name} has dtype {descriptor}, and must hold booleans, integers or floats of up \
                 to 64 bits"
            ))
        })?;
        let refuse = |reason: &dyn std::fmt::Display| {
            PyValueError::new_err(format!("{name} cannot be read: {reason}"))
        };
        let (first, len) = span_of(array, dtype).ok_or_else(|| refuse(&"its strides overflow"))?;

        let bytes = match len {
            0 => &[],
            // SAFETY: these are the bytes from the array's lowest element to the end of its
            // highest, which lie in one allocation. The module's header says why they stay there.
            _ => unsafe {
                let data = (*npyffi::_PyArray_GET_ITEM_DATA(array.as_array_ptr())).data;
                std::slice::from_raw_parts(data.cast::<u8>().sub(first), len)
            },
        };
        let view = AnyView::from_strided_bytes(dtype, array.shape(), array.strides(), first, bytes);
        let view = view.map_err(|error| refuse(&error))?;
        Ok(Self {
            view: match descriptor.is_native_byteorder() {
                Some(false) => view.byte_swapped(),
                _ => view,
            },
            _array: array.clone(),
            _against_resizing: against_resizing,
        })
    }

    pub(crate) fn optional(name: &str, array: Option<&NumpyArray<'py>>) -> PyResult<Option<Self>> {
        array.map(|array| Self::new(name, array)).transpose()
    }

    pub(crate) fn view(&self) -> AnyView<'_> {
        self.view.clone()
    }
}

/// The last array in the chain of an array's bases.
fn owner_of<'py>(array: &NumpyArray<'py>) -> NumpyArray<'py> {
    // SAFETY: the GIL is held, and the base of a live array is null or a live object.
    let base = unsafe {
        let base = (*npyffi::_PyArray_GET_ITEM_DATA(array.as_array_ptr())).base;
        Bound::from_borrowed_ptr_or_opt(array.py(), base)
    };
    match base.and_then(|base| base.cast_into().ok()) {
        Some(base) => owner_of(&base),
        None => array.clone(),
    }
}

fn dtype_of(descriptor: &Bound<'_, PyArrayDescr>) -> Option<DType> {
    let kind = match descriptor.kind() {
        b'b' => Kind::Bool,
        b'i' => Kind::Signed,
        b'u' => Kind::Unsigned,
        b'f' => Kind::Float,
        _ => return None,
    };
    DType::of(kind, descriptor.itemsize())
}

/// The bytes of an array that lie below its first element, and all that it spans.
fn span_of(array: &NumpyArray<'_>, dtype: DType) -> Option<(usize, usize)> {
    if array.is_empty() {
        return Some((0, 0));
    }

    let mut below = 0;
    let mut span = dtype.size() as isize;
    for (&size, &stride) in array.shape().iter().zip(array.strides()) {
        let reach = stride.checked_mul(size as isize - 1)?;
        span = span.checked_add(reach.checked_abs()?)?;
        below += reach.min(0).unsigned_abs();
    }
    Some((below, span as usize))
}

/// Owns the memory of a result, as the base of its NumPy array.
#[pyclass(frozen, module = "popsim._native")]
struct ResultMemory {
    array: Option<AnyArray>,
    recycler: Recycler,
}

impl Drop for ResultMemory {
    fn drop(&mut self) {
        if let Some(array) = self.array.take() {
            self.recycler.recycle(array);
        }
    }
}

/// Hands a result to NumPy. Once NumPy is done with it, the device may use its memory again.
pub(crate) fn to_numpy<'py>(
    py: Python<'py>,
    device: &Device,
    array: impl Into<AnyArray>,
) -> PyResult<Bound<'py, PyAny>> {
    let mut array = array.into();
    let descriptor = descriptor_of(py, array.dtype())?;
    let sizes = array.shape().iter().map(|&size| size as npy_intp);
    let mut shape: SmallVec<[npy_intp; 4]> = sizes.collect();
    let data = array.bytes_mut().as_mut_ptr();

    let memory = ResultMemory {
        array: Some(array),
        recycler: device.recycler(),
    };
    let memory = Bound::new(py, memory)?;

    // SAFETY: `data` is a row-major array of this type and shape. It is on the heap, where only
    // NumPy touches it until `memory` is dropped. Each call takes over one reference: the first to
    // the descriptor, and the second to `memory`.
    unsafe {
        let result = PY_ARRAY_API.PyArray_NewFromDescr(
            py,
            npyffi::get_type_object(py, NpyTypes::PyArray_Type),
            descriptor.into_dtype_ptr(),
            shape.len() as c_int,
            shape.as_mut_ptr(),
            null_mut(),
            data.cast(),
            npyffi::NPY_ARRAY_WRITEABLE,
            null_mut(),
        );
        let result = Bound::from_owned_ptr_or_err(py, result)?;
        match PY_ARRAY_API.PyArray_SetBaseObject(py, result.as_ptr().cast(), memory.into_ptr()) {
            0 => Ok(result),
            _ => Err(PyErr::fetch(py)),
        }
    }
}

/// NumPy's object for each type, in the order of [`DType::ALL`].
static DESCRIPTORS: PyOnceLock<Vec<Py<PyArrayDescr>>> = PyOnceLock::new();

/// Makes at import what would be made at first use, so that no thread can be halfway through that
/// at a `fork`: NumPy's interface, and the two types that own results.
pub(crate) fn init(py: Python<'_>) -> PyResult<()> {
    py.get_type::<ResultMemory>();
    PyArray1::<i64>::from_vec(py, Vec::new());
    descriptor_of(py, DType::Bool).map(|descriptor| _ = descriptor.itemsize())
}

fn descriptor_of(py: Python<'_>, dtype: DType) -> PyResult<Bound<'_, PyArrayDescr>> {
    let by_name = |dtype: DType| PyArrayDescr::new(py, dtype.name()).map(Bound::unbind);
    let all = DESCRIPTORS.get_or_try_init(py, || DType::ALL.into_iter().map(by_name).collect())?;
    let position = DType::ALL.iter().position(|&other| other == dtype);
    Ok(all[position.expect("every type is listed")]
        .bind(py)
        .clone())
}
