//! The loops that apply a scalar function to one block of elements.
//!
//! The interpreter holds blocks as bytes; the function's signature gives them their types back.

use bytemuck::{Pod, cast_slice, cast_slice_mut};

/// The operands and the result of one step, all of the same number of elements. Unused operands are empty.
pub(super) struct Block<'a> {
    pub operands: [&'a [u8]; 3],
    pub result: &'a mut [u8],
}

impl<'a> Block<'a> {
    #[inline(always)]
    pub(super) fn operand<T: Pod>(&self, index: usize) -> &'a [T] {
        cast_slice(self.operands[index])
    }

    #[inline(always)]
    pub(super) fn unary<T: Pod, R: Pod>(&mut self, f: impl Fn(T) -> R) {
        let a = self.operand(0);
        for (result, &a) in cast_slice_mut(self.result).iter_mut().zip(a) {
            *result = f(a);
        }
    }

    #[inline(always)]
    pub(super) fn binary<T: Pod, R: Pod>(&mut self, f: impl Fn(T, T) -> R) {
        let (a, b) = (self.operand(0), self.operand(1));
        for (result, (&a, &b)) in cast_slice_mut(self.result).iter_mut().zip(a.iter().zip(b)) {
            *result = f(a, b);
        }
    }

    /// The first operand where the third is true, and the second elsewhere.
    #[inline(always)]
    pub(super) fn select<T: Pod>(&mut self) {
        let choices = self
            .operand::<T>(0)
            .iter()
            .zip(self.operand(1))
            .zip(self.operands[2]);
        for (result, ((&a, &b), &condition)) in cast_slice_mut(self.result).iter_mut().zip(choices)
        {
            *result = std::hint::select_unpredictable(condition != 0, a, b);
        }
    }
}

/// Compiles a loop as a function of its own at the level of `simd`. Only loops that gain from wide vectors
/// are wrapped in this; the rest are compiled once for all levels.
macro_rules! wide {
    ($simd:ident, $body:expr) => {
        $simd.vectorize(
            #[inline(always)]
            || $body,
        )
    };
}
pub(super) use wide;

/// Evaluates `$body` with `$T` as the unsigned integer of `$size` bytes, for work that only moves elements.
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
