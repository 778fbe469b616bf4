//! Element types, at run time ([`DType`]) and at compile time ([`Element`]).

use std::fmt;

use bytemuck::{Pod, Zeroable};
use half::f16;
use serde::{Deserialize, Serialize};

/// The type of a tensor's elements. It displays as NumPy names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DType {
    /// [`Bool`], one byte.
    Bool,
    /// IEEE binary16.
    F16,
    /// IEEE binary32.
    F32,
    /// A signed 32-bit integer.
    I32,
    /// An unsigned 32-bit integer.
    U32,
    /// A signed 64-bit integer.
    I64,
    /// An unsigned 64-bit integer.
    U64,
}

impl DType {
    /// Every type.
    pub const ALL: [Self; 7] = [
        Self::Bool,
        Self::F16,
        Self::F32,
        Self::I32,
        Self::U32,
        Self::I64,
        Self::U64,
    ];

    /// The bytes of one element, which is also its alignment.
    pub const fn size(self) -> usize {
        match self {
            Self::Bool => 1,
            Self::F16 => 2,
            Self::F32 | Self::I32 | Self::U32 => 4,
            Self::I64 | Self::U64 => 8,
        }
    }

    /// Whether this is `F16` or `F32`.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32)
    }

    /// Whether this is a signed or an unsigned integer.
    pub const fn is_integer(self) -> bool {
        matches!(self, Self::I32 | Self::U32 | Self::I64 | Self::U64)
    }

    /// NumPy's name for the type, such as `float32`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Bool => "bool",
            Self::F16 => "float16",
            Self::F32 => "float32",
            Self::I32 => "int32",
            Self::U32 => "uint32",
            Self::I64 => "int64",
            Self::U64 => "uint64",
        }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A boolean stored as a byte. Tile memory is reused, so every bit pattern must be a value:
/// zero is false and the rest are true.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(transparent)]
pub struct Bool(u8);

impl Bool {
    /// False, stored as 0.
    pub const FALSE: Self = Self(0);
    /// True, stored as 1.
    pub const TRUE: Self = Self(1);

    /// The value as a `bool`.
    #[inline(always)]
    pub const fn get(self) -> bool {
        self.0 != 0
    }
}

impl From<bool> for Bool {
    #[inline(always)]
    fn from(value: bool) -> Self {
        Self(value.into())
    }
}

impl From<Bool> for bool {
    #[inline(always)]
    fn from(value: Bool) -> Self {
        value.get()
    }
}

impl PartialEq for Bool {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.get() == other.get()
    }
}

impl Eq for Bool {}

impl PartialOrd for Bool {
    #[inline(always)]
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        self.get().partial_cmp(&other.get())
    }
}

impl fmt::Debug for Bool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.get(), f)
    }
}

impl fmt::Display for Bool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.get(), f)
    }
}

/// Stands for an element type that is known only at run time. Kernels and hosts see its bytes.
#[derive(Clone, Copy, Debug)]
pub enum Dyn {}

mod sealed {
    pub trait Sealed {}
}

/// What a tensor, a field or a host handle can be typed with: an [`Element`], or [`Dyn`].
pub trait Type: sealed::Sealed + Copy + Send + Sync + 'static {
    /// What slices of this type hold: the element itself, or bytes for [`Dyn`].
    type Unit: Pod + Send + Sync;
    /// The element type, if it is fixed.
    const FIXED: Option<DType>;
}

/// A Rust type that tensors can hold.
pub trait Element:
    Type<Unit = Self> + Pod + Default + PartialOrd + fmt::Debug + fmt::Display
{
    /// The same type at run time.
    const DTYPE: DType;
}

impl sealed::Sealed for Dyn {}

impl Type for Dyn {
    type Unit = u8;
    const FIXED: Option<DType> = None;
}

macro_rules! elements {
    ($($rust:ty => $dtype:ident),*) => {$(
        impl sealed::Sealed for $rust {}
        impl Type for $rust {
            type Unit = Self;
            const FIXED: Option<DType> = Some(DType::$dtype);
        }
        impl Element for $rust {
            const DTYPE: DType = DType::$dtype;
        }
    )*};
}

elements!(Bool => Bool, f16 => F16, f32 => F32, i32 => I32, u32 => U32, i64 => I64, u64 => U64);

/// Evaluates an expression with a name bound to the Rust type of a [`DType`].
///
/// ```
/// use poplar_sim::{DType, with_dtype};
///
/// assert_eq!(with_dtype!(DType::F16, T => size_of::<T>()), 2);
/// ```
#[macro_export]
macro_rules! with_dtype {
    ($dtype:expr, $name:ident => $body:expr) => {
        $crate::with_dtype!(@arms $dtype, $name, $body,
            Bool: $crate::Bool, F16: $crate::f16, F32: f32, I32: i32, U32: u32, I64: i64, U64: u64)
    };
    (@arms $dtype:expr, $name:ident, $body:expr, $($variant:ident: $rust:ty),*) => {
        match $dtype {
            $($crate::DType::$variant => {
                type $name = $rust;
                $body
            })*
        }
    };
}
