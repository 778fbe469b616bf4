//! The loops that apply a scalar function to one block of elements.
//!
//! The interpreter holds blocks as bytes, so that it is the same code for every type. The signature
//! of the function that a loop is given turns the bytes back into elements.

use bytemuck::{Pod, cast_slice, cast_slice_mut};

/// The operands and the result of one step, all of the same number of elements. An operand that the
/// step does not have is empty.
pub(super) struct BlockData<'a> {
    pub operands: [&'a [u8]; 3],
    /// Whether the second operand is known to have one value throughout.
    pub is_second_uniform: bool,
    pub result: &'a mut [u8],
}

impl<'a> BlockData<'a> {
    #[inline(always)]
    pub(super) fn operand<T: Pod>(&self, index: usize) -> &'a [T] {
        match self.operands[index] {
            // An empty slice of bytes is not aligned for anything else.
            [] => &[],
            bytes => cast_slice(bytes),
        }
    }

    #[inline(always)]
    pub(super) fn unary<T: Pod, R: Pod>(&mut self, function: impl Fn(T) -> R) {
        let operand = self.operand(0);
        for (result, &x) in cast_slice_mut(self.result).iter_mut().zip(operand) {
            *result = function(x);
        }
    }

    #[inline(always)]
    pub(super) fn binary<T: Pod, R: Pod>(&mut self, function: impl Fn(T, T) -> R) {
        let pairs = self.operand(0).iter().zip(self.operand(1));
        for (result, (&a, &b)) in cast_slice_mut(self.result).iter_mut().zip(pairs) {
            *result = function(a, b);
        }
    }

    /// The first operand where the third is true, and the second elsewhere.
    #[inline(always)]
    pub(super) fn select<T: Pod>(&mut self) {
        let pairs = self.operand::<T>(0).iter().zip(self.operand(1));
        let choices = pairs.zip(self.operands[2]);
        let results = cast_slice_mut(self.result).iter_mut();
        for (result, ((&a, &b), &condition)) in results.zip(choices) {
            *result = std::hint::select_unpredictable(condition != 0, a, b);
        }
    }
}

/// Compiles a loop twice, for AVX2 and for the vectors that all processors have, and runs the one
/// that `level` allows. These loops are many, and memory bounds them, so AVX-512 has no copy.
macro_rules! wide {
    ($level:expr, $body:expr) => {
        match $level {
            #[cfg(target_arch = "x86_64")]
            level if level.as_avx2().is_some() => fearless_simd::Simd::vectorize(
                level.as_avx2().expect("the guard checks it"),
                #[inline(always)]
                || $body,
            ),
            _ => $body,
        }
    };
}
pub(super) use wide;

/// Applies a function of one or two operands to a block, in a [`wide`] loop.
macro_rules! each {
    ($level:expr, $block:ident, |$x:ident: $T:ty| $y:expr) => {
        $crate::elementwise::block::wide!(
            $level,
            $block.unary(
                #[inline(always)]
                move |$x: $T| $y
            )
        )
    };
    ($level:expr, $block:ident, |$a:ident: $T:ty, $b:ident| $y:expr) => {
        $crate::elementwise::block::wide!(
            $level,
            $block.binary(
                #[inline(always)]
                move |$a: $T, $b: $T| $y
            )
        )
    };
}
pub(super) use each;

/// Evaluates `$body` with `$T` as the unsigned integer of `$size` bytes, for work that is the
/// same for every type of a size.
macro_rules! by_size {
    ($size:expr, $T:ident => $body:expr) => {
        match $size {
            1 => {
                type $T = u8;
                $body
            }
            2 => {
                type $T = u16;
                $body
            }
            4 => {
                type $T = u32;
                $body
            }
            _ => {
                type $T = u64;
                $body
            }
        }
    };
}
pub(super) use by_size;

/// Evaluates `$body` with `$T` as the integer type `$dtype`, and `$U` as the unsigned one of its
/// width.
macro_rules! by_integer {
    ($dtype:expr, $T:ident, $U:ident => $body:expr) => {
        by_integer!(@match $dtype, $T, $U, $body,
            I8 i8 u8, I16 i16 u16, I32 i32 u32, I64 i64 u64,
            U8 u8 u8, U16 u16 u16, U32 u32 u32, U64 u64 u64)
    };
    (
        @match $dtype:expr, $T:ident, $U:ident, $body:expr,
        $($name:ident $own:ident $unsigned:ident),+
    ) => {
        match $dtype {
            $(poplar_sim::DType::$name => {
                type $T = $own;
                #[allow(dead_code, reason = "not every body needs it")]
                type $U = $unsigned;
                $body
            })+
            other => unreachable!("{other} is no integer"),
        }
    };
}
pub(super) use by_integer;

/// The low 32 bits of a whole number below 2⁵¹ in magnitude.
///
/// An `as` cast would not vectorise, since it saturates. Added to 1.5 × 2⁵², the number lies in the
/// low bits of the sum.
#[inline(always)]
pub(super) fn low_bits(whole: f64) -> u32 {
    (whole + 1.5 / f64::EPSILON).to_bits() as u32
}
