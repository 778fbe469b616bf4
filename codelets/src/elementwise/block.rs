//! The loops that apply a scalar function to one block of elements.
//!
//! The interpreter holds blocks as bytes, so that it is the same code for every type. The signature
//! of the function that a loop is given turns the bytes back into elements.

use bytemuck::{Pod, cast_slice, cast_slice_mut};

/// The operands and the result of one step, all of the same number of elements. An operand that the
/// step does not have is empty.
pub(super) struct BlockData<'a> {
    pub operands: [&'a [u8]; 3],
    pub result: &'a mut [u8],
}

impl<'a> BlockData<'a> {
    #[inline(always)]
    pub(super) fn operand<T: Pod>(&self, index: usize) -> &'a [T] {
        cast_slice(self.operands[index])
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

/// Compiles a loop as a function of its own at the level of `simd`. Only loops that gain from wide
/// vectors are wrapped in this; the rest are compiled once for all levels.
macro_rules! wide {
    ($simd:ident, $body:expr) => {
        $simd.vectorize(
            #[inline(always)]
            || $body,
        )
    };
}
pub(super) use wide;

/// Evaluates `$body` with `$T` as the unsigned integer of `$size` bytes, for work that only moves
/// elements.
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
