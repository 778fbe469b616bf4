//! Constants that have no type until they are used.

use std::fmt;
use std::ops::RangeInclusive;

use codelets::math::narrow_f64;
use poplar_sim::{Bool, DType, Error, Kind, Result, f16};

/// A constant with no type of its own yet: it takes that of its neighbour in an expression, or of
/// the tensor that it fills. Any Rust number converts into one.
///
/// Two literals are equal if they give the same results, so floats are compared by their bits.
#[derive(Clone, Copy, Debug)]
pub enum Literal {
    /// Fits `bool` alone.
    Bool(bool),
    /// Fits a float type, to which it is rounded, and any integer type that holds it.
    Int(i128),
    /// Fits a float type, to which it is rounded, and any integer type that holds it exactly.
    Float(f64),
}

impl Literal {
    /// The value as an element of `dtype`, in the low bits of a word, if it fits that type. A
    /// negative integer has its sign extended.
    pub(crate) fn to_bits(self, dtype: DType) -> Option<u64> {
        match (self, dtype) {
            (Self::Bool(x), DType::Bool) => Some(x.into()),
            (Self::Bool(_), _) | (_, DType::Bool) => None,

            (Self::Float(x), DType::F16) => Some(narrow_f64(x).to_bits().into()),
            (Self::Float(x), DType::F32) => Some((x as f32).to_bits().into()),
            (Self::Float(x), DType::F64) => Some(x.to_bits()),
            (Self::Float(x), _) if x.fract() == 0.0 => Self::Int(x as i128).to_bits(dtype),
            (Self::Float(_), _) => None,

            // Going by way of `f64` would round twice.
            (Self::Int(x), DType::F32) => Some((x as f32).to_bits().into()),
            (Self::Int(x), _) if dtype.is_float() => Self::Float(x as f64).to_bits(dtype),
            (Self::Int(x), _) => integer_range(dtype).contains(&x).then_some(x as u64),
        }
    }

    /// [`to_bits`](Self::to_bits) for an argument of `operation`.
    pub(crate) fn bits_for(self, operation: &'static str, dtype: DType) -> Result<u64> {
        let misfit = || Error::argument(operation, format!("{self} is not a value of {dtype}"));
        self.to_bits(dtype).ok_or_else(misfit)
    }
}

/// The values of an integer type.
pub(crate) fn integer_range(dtype: DType) -> RangeInclusive<i128> {
    let count = 1 << (8 * dtype.size());
    match dtype.kind() {
        Kind::Signed => -count / 2..=count / 2 - 1,
        _ => 0..=count - 1,
    }
}

impl PartialEq for Literal {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Int(a), Self::Int(b)) => a == b,
            (Self::Float(a), Self::Float(b)) => a.to_bits() == b.to_bits(),
            _ => false,
        }
    }
}

impl fmt::Display for Literal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(x) => write!(f, "{x}"),
            Self::Int(x) => write!(f, "{x}"),
            Self::Float(x) => write!(f, "{x:?}"),
        }
    }
}

macro_rules! literals {
    ($($variant:ident: $($T:ty),+;)*) => {$($(
        impl From<$T> for Literal {
            fn from(value: $T) -> Self {
                Self::$variant(value.into())
            }
        }
    )+)*};
}

literals! {
    Bool: bool, Bool;
    Int: i8, i16, i32, i64, u8, u16, u32, u64;
    Float: f16, f32, f64;
}
