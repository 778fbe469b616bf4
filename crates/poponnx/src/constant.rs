//! Arrays whose values are known before a run: weights, and what is worked out from them and from
//! shapes.

use poplar_sim::{AnyArray, AnyView, DType, Element, Result, Scalar};
use prost::bytes::Bytes;

/// A row-major array in this computer's byte order. A clone shares the bytes, which need not be
/// aligned.
#[derive(Clone, PartialEq)]
pub(crate) struct Constant {
    pub dtype: DType,
    pub shape: Vec<usize>,
    pub bytes: Bytes,
}

impl Constant {
    pub(crate) fn new<T: Element>(shape: &[usize], elements: &[T]) -> Self {
        debug_assert_eq!(shape.iter().product::<usize>(), elements.len());
        Self {
            dtype: T::DTYPE,
            shape: shape.to_vec(),
            bytes: Bytes::copy_from_slice(bytemuck::cast_slice(elements)),
        }
    }

    pub(crate) fn scalar<T: Element>(element: T) -> Self {
        Self::new(&[], &[element])
    }

    pub(crate) fn list<T: Element>(elements: &[T]) -> Self {
        Self::new(&[elements.len()], elements)
    }

    pub(crate) fn copy_of(array: &AnyView<'_>) -> Result<Self> {
        Ok(array.to_array()?.into())
    }

    pub(crate) fn scalars(&self) -> impl ExactSizeIterator<Item = Scalar> {
        let elements = self.bytes.chunks_exact(self.dtype.size());
        elements.map(|bytes| Scalar::from_bytes(self.dtype, bytes))
    }
}

impl From<AnyArray> for Constant {
    fn from(array: AnyArray) -> Self {
        struct Owner(AnyArray);

        impl AsRef<[u8]> for Owner {
            fn as_ref(&self) -> &[u8] {
                self.0.bytes()
            }
        }

        Self {
            dtype: array.dtype(),
            shape: array.shape().to_vec(),
            bytes: Bytes::from_owner(Owner(array)),
        }
    }
}

/// An element as a float, which may round a large integer.
pub(crate) fn to_float(scalar: Scalar) -> f64 {
    match scalar {
        Scalar::Bool(x) => x.into(),
        Scalar::Integer(x) => x as f64,
        Scalar::Float(x) => x,
    }
}
