//! The ways in which the data can stop an element-wise kernel.

/// Why an element-wise kernel stopped the run. [`poplar_sim::Error::fault`] returns it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ArithmeticError {
    /// An integer quotient or remainder whose divisor is zero.
    #[error("integer division by zero")]
    ZeroDivisor,
    /// An integer `pow` whose exponent is negative.
    #[error("an integer cannot be raised to a negative exponent; `cast` it to a float first")]
    NegativeExponent,
    /// An integer `sqrt` of a negative number.
    #[error("square root of a negative integer")]
    NegativeRoot,
    /// The named operation met or made a NaN while `trap_invalid` was on.
    #[error("floating-point trap: invalid operation in `{0}`")]
    Invalid(&'static str),
    /// The named operation reached a pole while `trap_divide_by_zero` was on.
    #[error("floating-point trap: division by zero in `{0}`")]
    DivideByZero(&'static str),
    /// The named operation overflowed while `trap_overflow` was on.
    #[error("floating-point trap: overflow in `{0}`")]
    Overflow(&'static str),
}
