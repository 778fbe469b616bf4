//! A function for each operation that has no Rust operator.

use codelets::elementwise::{BinaryOp, UnaryOp};
use poplar_sim::DType;

use super::tree::{Expr, Node};

macro_rules! unary {
    ($($name:ident $op:ident $doc:literal)*) => {$(
        #[doc = $doc]
        pub fn $name(x: impl Into<Expr>) -> Expr {
            Expr::unary(UnaryOp::$op, x)
        }
    )*};
}

macro_rules! binary {
    ($($name:ident $op:ident $doc:literal)*) => {$(
        #[doc = $doc]
        pub fn $name(a: impl Into<Expr>, b: impl Into<Expr>) -> Expr {
            Expr::binary(BinaryOp::$op, a, b)
        }
    )*};
}

unary! {
    abs Abs "The magnitude. That of the lowest integer wraps to itself."
    signum Signum "−1, 0 or 1, and NaN for NaN."
    square Square "`x * x`."
    sqrt Sqrt "The square root. An integer's is truncated, and a negative one stops the run."
    rsqrt Rsqrt "`1 / sqrt(x)`."
    cbrt Cbrt "The cube root."
    inv Inv "`1 / x`."
    exp Exp "eˣ."
    exp2 Exp2 "2ˣ."
    expm1 Expm1 "eˣ − 1, accurate near zero."
    log Log "The natural logarithm."
    log1p Log1p "`log(1 + x)`, accurate near zero."
    exp_unfused ExpUnfused "[`exp`] without fused multiply-add, as log-softmax computes it."
    log_unfused LogUnfused "[`log`] without fused multiply-add, as log-softmax computes it."
    sin Sin "The sine of an angle in radians."
    cos Cos "The cosine of an angle in radians."
    tan Tan "The tangent of an angle in radians."
    asin Asin "The arcsine, in radians."
    tanh Tanh "The hyperbolic tangent."
    sigmoid Sigmoid "`1 / (1 + exp(-x))`."
    erf Erf "The error function."
    gelu_erf GeluErf "`x * (1 + erf(x / sqrt(2))) / 2`."
    relu Relu "`max(x, 0)`, which keeps a NaN."
    ceil Ceil "Rounds up."
    floor Floor "Rounds down."
    trunc Trunc "Rounds towards zero."
    round Round "Rounds to the nearest whole number, and halves away from zero."
    nearby_int NearbyInt "Rounds to the nearest whole number, and halves to the even one."
    is_finite IsFinite "Whether `x` is neither infinite nor NaN."
    is_inf IsInf "Whether `x` is ±∞."
    is_nan IsNan "Whether `x` is NaN."
    popcount Popcount "The number of bits set."
    count_leading_zeros CountLeadingZeros "The number of zeros above the highest bit set."
}

binary! {
    pow Pow "`a` to the power `b`. A negative integer exponent stops the run."
    floor_div FloorDiv "The quotient rounded down, as Python's `//` gives it."
    floor_mod FloorMod "What [`floor_div`] leaves over, which has the sign of `b`: Python's `%`."
    max Max "The larger operand, or NaN if either is."
    min Min "The smaller operand, or NaN if either is."
    atan2 Atan2 "The angle of the point whose y is `a` and whose x is `b`, in radians."
    variance_to_inv_std_dev VarianceToInvStdDev "`1 / sqrt(a + b)`."
    inv_std_dev_to_variance InvStdDevToVariance "`1 / (a * a) - b`."
    eq Eq "`a == b`."
    neq Neq "`a != b`."
    lt Lt "`a < b`."
    lteq Lteq "`a <= b`."
    gt Gt "`a > b`."
    gteq Gteq "`a >= b`."
    bitwise_xnor BitwiseXnor "`!(a ^ b)`."
    shift_right ShiftRight "Shifts zeros in, whereas `>>` extends the sign of a signed type."
}

/// `a` where `condition` holds, and `b` elsewhere. Both are computed everywhere.
pub fn select(a: impl Into<Expr>, b: impl Into<Expr>, condition: impl Into<Expr>) -> Expr {
    a.into().then([b.into(), condition.into()], Node::Select)
}

/// Raises `x` to `low`, then lowers it to `high`.
pub fn clamp(x: impl Into<Expr>, low: impl Into<Expr>, high: impl Into<Expr>) -> Expr {
    x.into().then([low.into(), high.into()], Node::Clamp)
}

/// Converts as Rust's `as` does. Anything but zero is true.
pub fn cast(x: impl Into<Expr>, dtype: DType) -> Expr {
    x.into().then([], Node::Cast(dtype))
}
