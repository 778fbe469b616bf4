//! Element types, at run time ([`DType`]) and at compile time ([`Element`]).
//!
//! Every real type of NumPy is a device type. What there is to know about each stands in one
//! table, at the foot of this file. Code elsewhere asks the table, and assumes nothing from a
//! type's name or size.

mod boolean;
mod host;
mod scalar;

use std::fmt;

use bytemuck::Pod;
use half::f16;
use serde::{Deserialize, Serialize};

pub use self::boolean::Bool;
pub use self::host::HostElement;
pub use self::scalar::Scalar;

/// The family of values that an element type holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// False and true.
    Bool,
    /// Integers in two's complement.
    Signed,
    /// Integers from zero up.
    Unsigned,
    /// IEEE 754 binary floats.
    Float,
}

/// One row of the table.
struct Facts {
    name: &'static str,
    size: usize,
    kind: Kind,
    computed_in: DType,
    sort_key: DType,
    ipu_slowdown: u64,
}

impl DType {
    /// NumPy's name for the type, such as `float32`.
    pub const fn name(self) -> &'static str {
        self.facts().name
    }

    /// The bytes of one element, which is also its alignment.
    #[inline]
    pub const fn size(self) -> usize {
        self.facts().size
    }

    /// The family of its values.
    pub const fn kind(self) -> Kind {
        self.facts().kind
    }

    /// Whether its kind is [`Kind::Float`].
    pub const fn is_float(self) -> bool {
        matches!(self.kind(), Kind::Float)
    }

    /// Whether this is a signed or an unsigned integer.
    pub const fn is_integer(self) -> bool {
        matches!(self.kind(), Kind::Signed | Kind::Unsigned)
    }

    /// The type that kernels do its arithmetic in, which holds all its values.
    ///
    /// A narrow type is widened a block at a time, so it needs no kernels of its own.
    ///
    /// ```
    /// use poplar_sim::DType;
    ///
    /// assert_eq!(DType::F16.computed_in(), DType::F32);
    /// assert_eq!(DType::U8.computed_in(), DType::U32);
    /// assert_eq!(DType::F64.computed_in(), DType::F64);
    /// ```
    #[inline]
    pub const fn computed_in(self) -> Self {
        self.facts().computed_in
    }

    /// The signed integer type onto which sorting maps its values, keeping their order.
    pub const fn sort_key(self) -> Self {
        self.facts().sort_key
    }

    /// The instructions that an IPU spends where a 32-bit type of the same kind takes one.
    ///
    /// It is 1 where the chip has arithmetic for the type. Prefer
    /// [`Target::slowdown`](crate::Target::slowdown), which also knows `host`.
    pub(crate) const fn ipu_slowdown(self) -> u64 {
        self.facts().ipu_slowdown
    }

    /// The type of this kind and size in bytes, if there is one.
    ///
    /// ```
    /// use poplar_sim::{DType, Kind};
    ///
    /// assert_eq!(DType::of(Kind::Unsigned, 2), Some(DType::U16));
    /// assert_eq!(DType::of(Kind::Float, 1), None);
    /// ```
    pub fn of(kind: Kind, size: usize) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|dtype| dtype.kind() == kind && dtype.size() == size)
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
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

/// Evaluates an expression with a name bound to the Rust type of a [`DType`].
///
/// The expression is compiled once for each type, so keep it small.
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
            Bool: $crate::Bool,
            I8: i8, I16: i16, I32: i32, I64: i64,
            U8: u8, U16: u16, U32: u32, U64: u64,
            F16: $crate::f16, F32: f32, F64: f64)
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

pub(crate) use with_dtype;

/// Turns the table into [`DType`], its facts and the [`Element`] types.
macro_rules! element_types {
    ($($dtype:ident $rust:ident $name:literal $kind:ident
       $computed_in:ident $sort_key:ident $ipu_slowdown:ident;)*) => {
        /// The type of a tensor's elements. It displays as NumPy names it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[serde(rename_all = "lowercase")]
        pub enum DType {
            $(
                #[doc = concat!("NumPy's `", $name, "`, and Rust's `", stringify!($rust), "`.")]
                $dtype,
            )*
        }

        impl DType {
            /// Every type.
            pub const ALL: [Self; [$($name),*].len()] = [$(Self::$dtype),*];

            #[inline]
            const fn facts(self) -> Facts {
                match self {
                    $(Self::$dtype => Facts {
                        name: $name,
                        size: size_of::<$rust>(),
                        kind: Kind::$kind,
                        computed_in: Self::$computed_in,
                        sort_key: Self::$sort_key,
                        ipu_slowdown: $ipu_slowdown,
                    },)*
                }
            }
        }

        $(
            impl sealed::Sealed for $rust {}

            impl Type for $rust {
                type Unit = Self;
                const FIXED: Option<DType> = Some(DType::$dtype);
            }

            impl Element for $rust {
                const DTYPE: DType = DType::$dtype;
            }
        )*
    };
}

// An IPU has arithmetic for 32-bit integers, `float32` and `float16`. Nobody has published what
// the other types cost on one, so these are counts of the instructions that software needs.

/// The chip has the instruction.
const NATIVE: u64 = 1;
/// The 32-bit instruction, and a mask or a sign extension after it.
const MASKED: u64 = 2;
/// One instruction for each half.
const TWO_WORDS: u64 = 2;
/// Unpacking, aligning, adding or multiplying, normalising and rounding, on 32-bit integers.
const SOFT_FLOAT: u64 = 40;

element_types! {
//        Rust  NumPy      kind      computed in  sort key  on an IPU
    Bool  Bool  "bool"     Bool      Bool         I32       NATIVE;
    I8    i8    "int8"     Signed    I32          I32       MASKED;
    I16   i16   "int16"    Signed    I32          I32       MASKED;
    I32   i32   "int32"    Signed    I32          I32       NATIVE;
    I64   i64   "int64"    Signed    I64          I64       TWO_WORDS;
    U8    u8    "uint8"    Unsigned  U32          I32       MASKED;
    U16   u16   "uint16"   Unsigned  U32          I32       MASKED;
    U32   u32   "uint32"   Unsigned  U32          I32       NATIVE;
    U64   u64   "uint64"   Unsigned  U64          I64       TWO_WORDS;
    F16   f16   "float16"  Float     F32          I32       NATIVE;
    F32   f32   "float32"  Float     F32          I32       NATIVE;
    F64   f64   "float64"  Float     F64          I64       SOFT_FLOAT;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_agrees_with_the_rust_types() {
        for dtype in DType::ALL {
            assert_eq!(with_dtype!(dtype, T => T::DTYPE), dtype);
            assert_eq!(DType::of(dtype.kind(), dtype.size()), Some(dtype));

            let wide = dtype.computed_in();
            assert_eq!((wide.kind(), wide.computed_in()), (dtype.kind(), wide));
            assert!(wide.size() >= dtype.size());
            assert!(dtype.sort_key().size() >= dtype.size());
        }
    }
}
