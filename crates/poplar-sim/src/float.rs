//! Floating-point behaviour: run-time state that program steps change and kernels obey.
//!
//! As on the chip, the behaviour is a word of bits. A program can save that word in a tensor and
//! restore it later, or change some of its bits and leave the others.

/// What a result too large for `f16` becomes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum HalfOverflow {
    /// ±∞, as in IEEE 754 and NumPy.
    #[default]
    Infinity,
    /// ±65504, as on the chip with `nanoo` clear.
    Saturate,
    /// NaN, as on the chip with `nanoo` set.
    Nan,
}

/// How kernels round and when they trap. Every run starts with the default, in which all is off.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FloatBehaviour {
    /// Stop the run on an invalid operation, such as ∞ − ∞, or on a NaN operand.
    pub trap_invalid: bool,
    /// Stop the run on a division by zero.
    pub trap_divide_by_zero: bool,
    /// Stop the run when a result overflows.
    pub trap_overflow: bool,
    /// Round to `f16` up or down at random, seeded by [`Options::seed`](crate::Options::seed).
    pub stochastic_rounding: bool,
    /// What an `f16` result that overflows becomes.
    pub half_overflow: HalfOverflow,
}

impl FloatBehaviour {
    const INVALID_BIT: u32 = 1 << 0;
    const DIVIDE_BY_ZERO_BIT: u32 = 1 << 1;
    const OVERFLOW_BIT: u32 = 1 << 2;
    pub(crate) const STOCHASTIC_BIT: u32 = 1 << 3;
    const SATURATE_BIT: u32 = 1 << 4;
    const NAN_BIT: u32 = 1 << 5;
    pub(crate) const HALF_OVERFLOW_BITS: u32 = Self::SATURATE_BIT | Self::NAN_BIT;

    /// Whether any trap is on.
    pub fn traps(self) -> bool {
        self.trap_invalid || self.trap_divide_by_zero || self.trap_overflow
    }

    pub(crate) fn to_bits(self) -> u32 {
        let bit_if = |is_set: bool, bit: u32| if is_set { bit } else { 0 };
        let half_overflow = match self.half_overflow {
            HalfOverflow::Infinity => 0,
            HalfOverflow::Saturate => Self::SATURATE_BIT,
            HalfOverflow::Nan => Self::NAN_BIT,
        };
        bit_if(self.trap_invalid, Self::INVALID_BIT)
            | bit_if(self.trap_divide_by_zero, Self::DIVIDE_BY_ZERO_BIT)
            | bit_if(self.trap_overflow, Self::OVERFLOW_BIT)
            | bit_if(self.stochastic_rounding, Self::STOCHASTIC_BIT)
            | half_overflow
    }

    pub(crate) fn from_bits(bits: u32) -> Self {
        Self {
            trap_invalid: bits & Self::INVALID_BIT != 0,
            trap_divide_by_zero: bits & Self::DIVIDE_BY_ZERO_BIT != 0,
            trap_overflow: bits & Self::OVERFLOW_BIT != 0,
            stochastic_rounding: bits & Self::STOCHASTIC_BIT != 0,
            half_overflow: match bits & Self::HALF_OVERFLOW_BITS {
                Self::SATURATE_BIT => HalfOverflow::Saturate,
                Self::NAN_BIT => HalfOverflow::Nan,
                _ => HalfOverflow::Infinity,
            },
        }
    }
}
