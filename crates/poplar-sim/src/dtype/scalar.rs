//! One element of any type, for code that only shows or tests a value.

use half::f16;

use super::with_dtype;
use super::{Bool, DType};

/// An element's value, widened without loss.
///
/// ```
/// use poplar_sim::{DType, Scalar};
///
/// assert_eq!(Scalar::from(-3i8), Scalar::Integer(-3));
/// assert_eq!(Scalar::from_bytes(DType::F32, &0.5f32.to_ne_bytes()), Scalar::Float(0.5));
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scalar {
    /// A `bool`.
    Bool(bool),
    /// A signed or an unsigned integer.
    Integer(i128),
    /// A float.
    Float(f64),
}

impl Scalar {
    /// The first element of `bytes`, which are in this computer's order and need no alignment.
    ///
    /// # Panics
    /// If there are fewer bytes than one element has.
    pub fn from_bytes(dtype: DType, bytes: &[u8]) -> Self {
        let bytes = &bytes[..dtype.size()];
        with_dtype!(dtype, T => bytemuck::pod_read_unaligned::<T>(bytes).into())
    }
}

impl From<Bool> for Scalar {
    fn from(value: Bool) -> Self {
        Self::Bool(value.get())
    }
}

macro_rules! widen_into {
    ($variant:ident: $($rust:ty),*) => {$(
        impl From<$rust> for Scalar {
            fn from(value: $rust) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

widen_into!(Integer: i8, i16, i32, i64, u8, u16, u32, u64);
widen_into!(Float: f16, f32, f64);
