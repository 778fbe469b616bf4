//! Floating-point behaviour: run-time state that program steps change and kernels obey.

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
    pub(crate) const STOCHASTIC_BIT: u32 = 1 << 3;
    pub(crate) const OVERFLOW_BITS: u32 = 3 << 4;

    /// Whether any trap is on.
    pub fn traps(self) -> bool {
        self.trap_invalid || self.trap_divide_by_zero || self.trap_overflow
    }

    pub(crate) fn to_bits(self) -> u32 {
        u32::from(self.trap_invalid)
            | u32::from(self.trap_divide_by_zero) << 1
            | u32::from(self.trap_overflow) << 2
            | u32::from(self.stochastic_rounding) << 3
            | (self.half_overflow as u32) << 4
    }

    pub(crate) fn from_bits(bits: u32) -> Self {
        Self {
            trap_invalid: bits & 1 != 0,
            trap_divide_by_zero: bits & 2 != 0,
            trap_overflow: bits & 4 != 0,
            stochastic_rounding: bits & Self::STOCHASTIC_BIT != 0,
            half_overflow: match (bits & Self::OVERFLOW_BITS) >> 4 {
                1 => HalfOverflow::Saturate,
                2 => HalfOverflow::Nan,
                _ => HalfOverflow::Infinity,
            },
        }
    }
}
