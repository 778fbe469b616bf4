//! How an update joins the value that a table has, and the two loops that do it for each type.
//! Collectives join whole vectors in the same ways.

use std::fmt;

use bytemuck::{cast_slice, cast_slice_mut};
use poplar_sim::prelude::*;
use poplar_sim::with_dtype;

use super::cell::{RUN_CYCLES, shared_cycles};

/// How a scatter joins an update to the value that is there. It displays as `replace`, `add` and so
/// on.
///
/// On `bool`, `Add` and `Max` are *or*, and `Mul` and `Min` are *and*.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Combine {
    /// The update.
    #[default]
    Replace,
    /// The sum. Integers wrap.
    Add,
    /// The product. Integers wrap.
    Mul,
    /// The lesser, or NaN if either is.
    Min,
    /// The greater, or NaN if either is.
    Max,
}

impl Combine {
    /// Every way.
    pub const ALL: [Self; 5] = [Self::Replace, Self::Add, Self::Mul, Self::Min, Self::Max];

    /// Its name in lower case.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Replace => "replace",
            Self::Add => "add",
            Self::Mul => "mul",
            Self::Min => "min",
            Self::Max => "max",
        }
    }

    /// The worker cycles for one vector.
    pub(super) fn vector_cycles(self, target: &Target, dtype: DType) -> u64 {
        /// A load and a store, which issue together.
        const COPY: u64 = 1;
        /// PopLibs' figure for adding a vector of floats in place.
        const FLOAT_VECTOR: u64 = 3;
        /// PopLibs' figure for adding one integer, since they have no vector instructions.
        const INTEGER: u64 = 7;

        let native = match self {
            Self::Replace => return COPY,
            _ if dtype.is_float() => FLOAT_VECTOR,
            _ => INTEGER * target.vector_width(dtype) as u64,
        };
        native * target.slowdown(dtype)
    }

    pub(super) fn loops(self, dtype: DType) -> Loops {
        with_dtype!(dtype, T => match self {
            Self::Replace => Loops::of::<T, Replace>(),
            Self::Add => Loops::of::<T, Add>(),
            Self::Mul => Loops::of::<T, Mul>(),
            Self::Min => Loops::of::<T, Min>(),
            Self::Max => Loops::of::<T, Max>(),
        })
    }
}

impl fmt::Display for Combine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// One way of combining one type, on bytes.
#[derive(Clone, Copy)]
pub(super) struct Loops {
    /// Combines each update into its counterpart.
    pub run: fn(values: &mut [u8], updates: &[u8]),
    /// Combines each update into the value at its position, if `values`, which start at position
    /// `first`, have it.
    pub scattered: fn(values: &mut [u8], first: usize, positions: &[u32], updates: &[u8]),
}

impl Loops {
    fn of<T: Number, O: Operator>() -> Self {
        Self {
            run: |values, updates| {
                let values: &mut [T] = cast_slice_mut(values);
                for (value, &update) in values.iter_mut().zip(cast_slice(updates)) {
                    *value = O::apply(*value, update);
                }
            },
            scattered: |values, first, positions, updates| {
                let values: &mut [T] = cast_slice_mut(values);
                for (&position, &update) in positions.iter().zip(cast_slice(updates)) {
                    if let Some(value) = values.get_mut((position as usize).wrapping_sub(first)) {
                        *value = O::apply(*value, update);
                    }
                }
            },
        }
    }
}

trait Number: Element {
    fn plus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;

    #[inline]
    fn is_unordered(self) -> bool {
        self.partial_cmp(&self).is_none()
    }
}

macro_rules! numbers {
    ($($($T:ty),+ => |$a:ident, $b:ident| $plus:expr, $times:expr;)+) => {$($(
        impl Number for $T {
            #[inline]
            fn plus(self, $b: Self) -> Self {
                let $a = self;
                $plus
            }

            #[inline]
            fn times(self, $b: Self) -> Self {
                let $a = self;
                $times
            }
        }
    )+)+};
}

numbers! {
    Bool => |a, b| (a.get() | b.get()).into(), (a.get() & b.get()).into();
    i8, i16, i32, i64, u8, u16, u32, u64 => |a, b| a.wrapping_add(b), a.wrapping_mul(b);
    f16, f32, f64 => |a, b| a + b, a * b;
}

/// A [`Combine`] as a type, so that each loop is compiled with its arithmetic inside.
trait Operator {
    fn apply<T: Number>(value: T, update: T) -> T;
}

macro_rules! operators {
    ($($name:ident |$value:pat_param, $update:ident| $result:expr;)+) => {$(
        struct $name;

        impl Operator for $name {
            #[inline]
            fn apply<T: Number>($value: T, $update: T) -> T {
                $result
            }
        }
    )+};
}

operators! {
    Replace |_, update| update;
    Add |value, update| value.plus(update);
    Mul |value, update| value.times(update);
    Min |value, update| if update < value || update.is_unordered() { update } else { value };
    Max |value, update| if update > value || update.is_unordered() { update } else { value };
}

codelet! {
    /// Combines vectors element by element, from the first to the last.
    pub struct CombineVectors {
        /// At least one vector, each as long as `out`.
        parts: InputList<Dyn>,
        /// The result.
        out: Output<Dyn>,
        /// The type of them all.
        dtype: Param<DType>,
        /// How two elements join.
        combine: Param<Combine>,
    }
}

impl CombineVectors {
    /// The worker cycles for `parts` vectors of `bytes` each.
    pub fn worker_cycles(
        target: &Target,
        parts: usize,
        bytes: usize,
        dtype: DType,
        combine: Combine,
    ) -> u64 {
        let vectors = bytes.div_ceil(target.vector_bytes) as u64;
        let pass = RUN_CYCLES + vectors * combine.vector_cycles(target, dtype);
        shared_cycles(target, (parts.max(2) - 1) as u64 * pass)
    }
}

impl Codelet for CombineVectors {
    const WORKERS: Workers = Workers::Supervisor;

    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let loops = v.combine.loops(v.dtype);
        v.out.copy_from_slice(v.parts.row(0));
        for part in v.parts.iter().skip(1) {
            (loops.run)(v.out, part);
        }
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        Self::worker_cycles(
            target,
            n.parts.rows,
            n.out * n.dtype.size(),
            n.dtype,
            n.combine,
        )
    }
}
