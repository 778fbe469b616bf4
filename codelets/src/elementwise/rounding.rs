//! Rounding to `float16` as the floating-point behaviour asks.
//!
//! Every value is first rounded to the nearest, by the processor's vector instruction. Only if the
//! behaviour is not the default does a second, scalar pass amend the results.

use half::f16;
use poplar_sim::codelet::Context;
use poplar_sim::{FloatBehaviour, HalfOverflow};

use super::error::ArithmeticError;
use crate::math;

/// Rounds the `float16` results of one execution of a vertex.
#[derive(Clone, Debug)]
pub(crate) struct HalfRounding {
    behaviour: FloatBehaviour,
    random_state: u64,
}

impl HalfRounding {
    /// With the behaviour in force, and the vertex's own random sequence.
    #[inline(always)]
    pub(crate) fn new(cx: &Context) -> Self {
        Self {
            behaviour: cx.float_behaviour(),
            random_state: cx.random_seed(),
        }
    }

    /// Rounds a slice. Only a finite value can overflow: an infinity stays one.
    ///
    /// # Errors
    /// If a value overflows, and the behaviour traps that or the NaN that it becomes.
    ///
    /// # Panics
    /// If the lengths differ.
    #[inline(always)]
    pub(crate) fn narrow(&mut self, from: &[f32], to: &mut [f16]) -> Result<(), ArithmeticError> {
        math::narrow(from, to);
        if self.behaviour == FloatBehaviour::default() {
            Ok(())
        } else {
            self.amend(from, to)
        }
    }

    /// Revisits values that have been rounded to the nearest.
    #[inline(never)]
    fn amend(&mut self, from: &[f32], to: &mut [f16]) -> Result<(), ArithmeticError> {
        let FloatBehaviour {
            stochastic_rounding,
            half_overflow,
            trap_overflow,
            trap_invalid,
            ..
        } = self.behaviour;

        for (&exact, rounded) in from.iter().zip(to).filter(|(exact, _)| exact.is_finite()) {
            if stochastic_rounding {
                *rounded = round_at(exact, *rounded, self.uniform());
            }
            if rounded.is_infinite() {
                *rounded = match half_overflow {
                    _ if trap_overflow => return Err(ArithmeticError::Overflow("cast")),
                    HalfOverflow::Nan if trap_invalid => {
                        return Err(ArithmeticError::Invalid("cast"));
                    }
                    HalfOverflow::Nan => f16::NAN,
                    HalfOverflow::Saturate => f16::MAX.copysign(*rounded),
                    HalfOverflow::Infinity => *rounded,
                };
            }
        }
        Ok(())
    }

    /// A number in [0, 1), from the high bits of Knuth's 64-bit linear congruential generator.
    fn uniform(&mut self) -> f32 {
        self.random_state = self
            .random_state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1_442_695_040_888_963_407);
        (self.random_state >> 40) as f32 / (1 << 24) as f32
    }
}

/// One of the two `float16` neighbours of `exact`: the outer if `exact` covers more than
/// `threshold` of the gap from the inner to it.
fn round_at(exact: f32, nearest: f16, threshold: f32) -> f16 {
    // For measuring the last gap, infinity stands where the next finite value would.
    let magnitude = |bits| f16::from_bits(bits).to_f32().abs().min(65536.0);

    let nearest_is_outer = nearest.to_f32().abs() > exact.abs();
    let inner = nearest.to_bits() - u16::from(nearest_is_outer);
    let gap = magnitude(inner + 1) - magnitude(inner);
    let covered = (exact.abs() - magnitude(inner)) / gap;
    f16::from_bits(inner + u16::from(covered > threshold))
}
