//! The type that the functions are written in: some floats of either width, taken together.
//!
//! [`Lanes`] is several of the processor's vectors. A function is one long chain of dependent
//! operations, so each vector fills the cycles that the others spend waiting.
//!
//! An operand may be other lanes, an `f64` constant, or a constant [for each width](ByWidth).

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Sub};

use bytemuck::Pod;
use fearless_simd::SimdFloatElement;
use fearless_simd::prelude::*;

/// `f32` or `f64`.
pub(crate) trait Real: SimdFloatElement + Pod + Into<f64> {
    /// The bits of the significand that are stored, which are all but the leading 1.
    const FRACTION_BITS: u32;
    /// What the exponent's bits hold for 2⁰.
    const EXPONENT_BIAS: f64;

    /// The nearest value.
    fn from_f64(x: f64) -> Self;
}

impl Real for f32 {
    const FRACTION_BITS: u32 = Self::MANTISSA_DIGITS - 1;
    const EXPONENT_BIAS: f64 = (Self::MAX_EXP - 1) as f64;

    #[inline(always)]
    fn from_f64(x: f64) -> Self {
        x as f32
    }
}

impl Real for f64 {
    const FRACTION_BITS: u32 = Self::MANTISSA_DIGITS - 1;
    const EXPONENT_BIAS: f64 = (Self::MAX_EXP - 1) as f64;

    #[inline(always)]
    fn from_f64(x: f64) -> Self {
        x
    }
}

/// A constant's value for `f32`, and then for `f64`.
#[derive(Clone, Copy)]
pub(super) struct ByWidth<C>(pub C, pub C);

impl<C> ByWidth<C> {
    #[inline(always)]
    pub(super) fn of<T: Real>(self) -> C {
        if size_of::<T>() == 4 { self.0 } else { self.1 }
    }
}

/// A polynomial's coefficients, from the constant term up.
pub(super) type Coefficients = ByWidth<&'static [f64]>;

/// The least float from which on all are whole: 2²³ or 2⁵².
pub(super) const ALL_WHOLE: ByWidth<f64> = ByWidth(1.0 / f32::EPSILON as f64, 1.0 / f64::EPSILON);
pub(super) const MIN_NORMAL: ByWidth<f64> = ByWidth(f32::MIN_POSITIVE as f64, f64::MIN_POSITIVE);

/// A multiply-add takes four cycles, so fewer vectors than this leave the processor idle. More
/// would not fit its registers.
const VECTORS: usize = 4;
/// The most elements in any [`Lanes`]. The widest vector has sixteen `f32`.
pub(super) const MAX_LANES: usize = VECTORS * 16;

#[derive(Clone, Copy)]
pub(super) struct Lanes<T: Real, S: Simd>([T::Native<S>; VECTORS]);

/// A truth value for each lane.
#[derive(Clone, Copy)]
pub(super) struct Mask<T: Real, S: Simd>([<T::Native<S> as SimdBase<S>>::Mask; VECTORS]);

/// Evaluates an expression for each vector of the named lanes or masks.
macro_rules! each {
    ($($name:ident),+ => $value:expr) => {
        [
            { $(let $name = $name.0[0];)+ $value },
            { $(let $name = $name.0[1];)+ $value },
            { $(let $name = $name.0[2];)+ $value },
            { $(let $name = $name.0[3];)+ $value },
        ]
    };
}

/// What can stand beside [`Lanes`] in an operation.
pub(super) trait Operand<T: Real, S: Simd>: Copy {
    fn spread(self, simd: S) -> Lanes<T, S>;
}

impl<T: Real, S: Simd> Operand<T, S> for Lanes<T, S> {
    #[inline(always)]
    fn spread(self, _: S) -> Self {
        self
    }
}

impl<T: Real, S: Simd> Operand<T, S> for f64 {
    #[inline(always)]
    fn spread(self, simd: S) -> Lanes<T, S> {
        Lanes([T::Native::<S>::splat(simd, T::from_f64(self)); VECTORS])
    }
}

impl<T: Real, S: Simd> Operand<T, S> for ByWidth<f64> {
    #[inline(always)]
    fn spread(self, simd: S) -> Lanes<T, S> {
        self.of::<T>().spread(simd)
    }
}

/// Defines functions of lanes and one more operand, from what they do to two vectors.
macro_rules! with_operand {
    ($(
        $(#[$doc:meta])*
        fn $name:ident -> $Result:ident = |$a:ident, $b:ident| $value:expr;
    )*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub(super) fn $name(self, other: impl Operand<T, S>) -> $Result<T, S> {
            let $a = self;
            let $b = self.beside(other);
            $Result(each!($a, $b => $value))
        }
    )*};
}

/// Defines functions of lanes alone, from what they do to a vector.
macro_rules! without_operand {
    ($(fn $name:ident($($count:ident)?) -> $Result:ident = |$x:ident| $value:expr;)*) => {$(
        #[inline(always)]
        pub(super) fn $name(self $(, $count: u32)?) -> $Result<T, S> {
            let $x = self;
            $Result(each!($x => $value))
        }
    )*};
}

impl<T: Real, S: Simd> Lanes<T, S> {
    pub(super) const LEN: usize = VECTORS * T::Native::<S>::LEN;

    #[inline(always)]
    pub(super) fn load(simd: S, elements: &[T]) -> Self {
        let len = T::Native::<S>::LEN;
        let mut lanes: Self = 0.0.spread(simd);
        for (index, vector) in lanes.0.iter_mut().enumerate() {
            *vector = SimdBase::from_slice(simd, &elements[index * len..][..len]);
        }
        lanes
    }

    #[inline(always)]
    pub(super) fn store(self, elements: &mut [T]) {
        let len = T::Native::<S>::LEN;
        for (index, vector) in self.0.iter().enumerate() {
            vector.store_slice(&mut elements[index * len..][..len]);
        }
    }

    /// An operand as lanes of the same kind as these.
    #[inline(always)]
    pub(super) fn beside(self, operand: impl Operand<T, S>) -> Self {
        operand.spread(self.0[0].token())
    }

    without_operand! {
        fn abs() -> Lanes = |x| x.abs();
        fn sqrt() -> Lanes = |x| x.sqrt();
        fn floor() -> Lanes = |x| x.floor();
        fn is_nan() -> Mask = |x| x.is_nan();
        fn has_sign_bit() -> Mask = |x| x.is_sign_negative();
        fn shift_bits_left(count) -> Lanes = |x| (x.to_bits() << count).bitcast();
        fn shift_bits_right(count) -> Lanes = |x| (x.to_bits() >> count).bitcast();
    }

    with_operand! {
        /// Processors differ on what it makes of a NaN, or of two zeros.
        fn min -> Lanes = |a, b| a.min(b);
        /// Processors differ on what it makes of a NaN, or of two zeros.
        fn max -> Lanes = |a, b| a.max(b);
        fn lt -> Mask = |a, b| a.simd_lt(b);
        fn gt -> Mask = |a, b| a.simd_gt(b);
        fn ge -> Mask = |a, b| a.simd_ge(b);
        fn eq -> Mask = |a, b| a.simd_eq(b);
        fn add_bits -> Lanes = |a, b| (a.to_bits() + b.to_bits()).bitcast();
        fn sub_bits -> Lanes = |a, b| (a.to_bits() - b.to_bits()).bitcast();
    }

    /// Takes the opposite sign where `other` has its sign bit set.
    #[inline(always)]
    pub(super) fn times_sign_of(self, other: Self) -> Self {
        self ^ (other & -0.0)
    }

    /// The one fixed NaN where `witness` is any NaN, and `self` elsewhere.
    #[inline(always)]
    pub(super) fn nan_where(self, witness: Self) -> Self {
        witness.is_nan().select(f64::NAN, self)
    }

    /// `self * factor + term`, rounded once on every processor.
    #[inline(always)]
    pub(super) fn mul_add(self, factor: impl Operand<T, S>, term: impl Operand<T, S>) -> Self {
        let x = self;
        let factor = self.beside(factor);
        let term = self.beside(term);
        Self(each!(x, factor, term => Self::fused(x, factor, term)))
    }

    /// `vectorize` makes a function that the compiler inlines only if it is small. So it is one
    /// instruction where there is one, and elsewhere the long emulation is compiled once.
    #[inline(always)]
    fn fused(x: T::Native<S>, factor: T::Native<S>, term: T::Native<S>) -> T::Native<S> {
        x.token().vectorize(
            #[inline(always)]
            move || x.mul_add_precise(factor, term),
        )
    }

    /// The value of a polynomial here, by Horner's rule.
    #[inline(always)]
    pub(super) fn polynomial(self, coefficients: Coefficients) -> Self {
        let (&highest, lower) = coefficients.of::<T>().split_last().expect("it has a term");
        let mut sum = self.beside(highest);
        for &coefficient in lower.iter().rev() {
            sum = sum.mul_add(self, coefficient);
        }
        sum
    }

    /// x + x³ `tail`(x²), given the square.
    #[inline(always)]
    pub(super) fn odd_series(self, square: Self, tail: Coefficients) -> Self {
        square.polynomial(tail).mul_add(square * self, self)
    }

    /// Keeps the lanes that are `ordinary`, and computes the rest one at a time from the operands.
    #[inline(always)]
    pub(super) fn or_else_scalar(
        self,
        ordinary: Mask<T, S>,
        operands: [Self; 2],
        function: fn(f64, f64) -> f64,
    ) -> Self {
        if ordinary.all() {
            return self;
        }
        self.recomputed(ordinary.select(0.0, 1.0), operands, function)
    }

    #[cold]
    #[inline(never)]
    fn recomputed(
        mut self,
        is_rare: Self,
        [a, b]: [Self; 2],
        function: fn(f64, f64) -> f64,
    ) -> Self {
        for vector in 0..VECTORS {
            for lane in 0..T::Native::<S>::LEN {
                let value_in = |lanes: &Self| -> f64 { lanes.0[vector][lane].into() };
                if value_in(&is_rare) != 0.0 {
                    let result = function(value_in(&a), value_in(&b));
                    self.0[vector][lane] =
                        T::from_f64(if result.is_nan() { f64::NAN } else { result });
                }
            }
        }
        self
    }
}

impl<T: Real, S: Simd> Mask<T, S> {
    #[inline(always)]
    pub(super) fn all(self) -> bool {
        let [a, b, c, d] = self.0;
        ((a & b) & (c & d)).all_true()
    }

    #[inline(always)]
    pub(super) fn select(self, yes: impl Operand<T, S>, no: impl Operand<T, S>) -> Lanes<T, S> {
        let mask = self;
        let yes = yes.spread(mask.0[0].token());
        let no = yes.beside(no);
        Lanes(each!(mask, yes, no => mask.select(yes, no)))
    }
}

/// Implements operators on lanes, from what they do to two vectors.
macro_rules! operators {
    ($($Trait:ident $name:ident |$a:ident, $b:ident| $value:expr;)*) => {$(
        impl<T: Real, S: Simd, O: Operand<T, S>> $Trait<O> for Lanes<T, S> {
            type Output = Self;

            #[inline(always)]
            fn $name(self, other: O) -> Self {
                let $a = self;
                let $b = self.beside(other);
                Self(each!($a, $b => $value))
            }
        }
    )*};
}

operators! {
    Add add |a, b| a + b;
    Sub sub |a, b| a - b;
    Mul mul |a, b| a * b;
    Div div |a, b| a / b;
    BitAnd bitand |a, b| (a.to_bits() & b.to_bits()).bitcast();
    BitOr bitor |a, b| (a.to_bits() | b.to_bits()).bitcast();
    BitXor bitxor |a, b| (a.to_bits() ^ b.to_bits()).bitcast();
}

impl<T: Real, S: Simd> Neg for Lanes<T, S> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        let x = self;
        Self(each!(x => -x))
    }
}

macro_rules! mask_operators {
    ($($Trait:ident $name:ident;)*) => {$(
        impl<T: Real, S: Simd> $Trait for Mask<T, S> {
            type Output = Self;

            #[inline(always)]
            fn $name(self, other: Self) -> Self {
                let mask = self;
                Self(each!(mask, other => mask.$name(other)))
            }
        }
    )*};
}

mask_operators! {
    BitAnd bitand;
    BitOr bitor;
}

impl<T: Real, S: Simd> Not for Mask<T, S> {
    type Output = Self;

    #[inline(always)]
    fn not(self) -> Self {
        let mask = self;
        Self(each!(mask => !mask))
    }
}
