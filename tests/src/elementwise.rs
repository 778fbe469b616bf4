//! Element-wise operations on single numbers.
//!
//! Each is worked out in `f64` or `i128`, with the standard library, and only then confined to the
//! element's type. So the references share no code and no method with the kernels.

use poplar_sim::{DType, f16};
use popops::expr::{BinaryOp, UnaryOp};

/// An element of any type. `bool` is 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Number {
    /// An integer or a `bool`.
    Int(i128),
    /// A float.
    Float(f64),
}
use Number::{Float, Int};

impl Number {
    /// The value converted to `dtype` as Rust's `as` would.
    pub fn cast(self, dtype: DType) -> Self {
        macro_rules! convert {
            ($T:ty) => {
                match self {
                    Int(x) => x as $T,
                    Float(x) => x as $T,
                }
            };
        }
        match dtype {
            DType::Bool => Int((convert!(f64) != 0.0).into()),
            DType::I8 => Int(convert!(i8).into()),
            DType::I16 => Int(convert!(i16).into()),
            DType::I32 => Int(convert!(i32).into()),
            DType::I64 => Int(convert!(i64).into()),
            DType::U8 => Int(convert!(u8).into()),
            DType::U16 => Int(convert!(u16).into()),
            DType::U32 => Int(convert!(u32).into()),
            DType::U64 => Int(convert!(u64).into()),
            DType::F16 => Float(nearest_half(convert!(f64))),
            DType::F32 => Float(convert!(f32).into()),
            DType::F64 => Float(convert!(f64)),
        }
    }

    /// The bytes of the value, which must be of `dtype`.
    pub fn to_bytes(self, dtype: DType) -> Vec<u8> {
        match (self, dtype) {
            (Float(x), DType::F16) => f16::from_f64(x).to_le_bytes().into(),
            (Float(x), DType::F32) => (x as f32).to_le_bytes().into(),
            (Float(x), _) => x.to_le_bytes().into(),
            (Int(x), _) => x.to_le_bytes()[..dtype.size()].into(),
        }
    }

    /// The element of `dtype` that has these bytes.
    pub fn from_bytes(bytes: &[u8], dtype: DType) -> Self {
        let bits = bytes
            .iter()
            .rev()
            .fold(0, |bits, &byte| bits << 8 | i128::from(byte));
        match dtype {
            DType::F16 => Float(f16::from_bits(bits as u16).into()),
            DType::F32 => Float(f32::from_bits(bits as u32).into()),
            DType::F64 => Float(f64::from_bits(bits as u64)),
            _ => Int(bits).cast(dtype),
        }
    }
}

/// Rounds to a whole number of the gaps between `float16` values, of which a binade has 2¹⁰.
fn nearest_half(x: f64) -> f64 {
    let exponent = (-14..=15).rev().find(|&n| 2f64.powi(n) <= x.abs());
    let gap = 2f64.powi(exponent.unwrap_or(-14) - 10);

    let rounded = (x / gap).round_ties_even() * gap;
    if rounded.abs() > f16::MAX.into() {
        f64::INFINITY.copysign(x)
    } else {
        rounded
    }
}

/// The result of an operation on an element of `dtype`, or none if it is an error.
pub fn unary(op: UnaryOp, x: Number, dtype: DType) -> Option<Number> {
    let bits = 8 * dtype.size() as u32;
    let result = match (op.name(), x) {
        ("is_finite", Float(x)) => return Some(Int(x.is_finite().into())),
        ("is_inf", Float(x)) => return Some(Int(x.is_infinite().into())),
        ("is_nan", Float(x)) => return Some(Int(x.is_nan().into())),
        (name, Float(x)) => Float(float_function(name, x)),
        (_, Int(x)) if dtype == DType::Bool => Int(1 - x),
        (name, Int(x)) => Int(match name {
            "abs" => x.abs(),
            "neg" => -x,
            "signum" => x.signum(),
            "square" => x.wrapping_mul(x),
            "sqrt" => x.checked_isqrt()?,
            "bitwise_not" => -1 - x,
            "popcount" => (0..bits).map(|bit| x >> bit & 1).sum(),
            "count_leading_zeros" => {
                (0..bits).rev().take_while(|bit| x >> bit & 1 == 0).count() as i128
            }
            _ => panic!("{name} of an integer"),
        }),
    };
    Some(result.cast(dtype))
}

fn float_function(name: &str, x: f64) -> f64 {
    match name {
        "abs" => x.abs(),
        "neg" => -x,
        "signum" | "relu" if x.is_nan() => x,
        "signum" => f64::from(i8::from(x > 0.0) - i8::from(x < 0.0)),
        "square" => x * x,
        "sqrt" => x.sqrt(),
        "rsqrt" => x.sqrt().recip(),
        "cbrt" => x.cbrt(),
        "inv" => x.recip(),
        "exp" | "exp_unfused" => x.exp(),
        "exp2" => x.exp2(),
        "expm1" => x.exp_m1(),
        "log" | "log_unfused" => x.ln(),
        "log1p" => x.ln_1p(),
        "sin" => x.sin(),
        "cos" => x.cos(),
        "tan" => x.tan(),
        "asin" => x.asin(),
        "tanh" => x.tanh(),
        "sigmoid" => 1.0 / (1.0 + (-x).exp()),
        "erf" => erf(x),
        "gelu_erf" => x * (1.0 + erf(x / 2f64.sqrt())) / 2.0,
        "relu" if x > 0.0 => x,
        "relu" => 0.0,
        "ceil" => x.ceil(),
        "floor" => x.floor(),
        "trunc" => x.trunc(),
        "round" => x.round(),
        "nearby_int" => x.round_ties_even(),
        _ => panic!("{name} of a float"),
    }
}

/// By the series whose terms are all of one sign.
fn erf(x: f64) -> f64 {
    if x.abs() > 6.0 {
        return x.signum();
    }

    let mut sum = 0.0;
    let mut term = x;
    for n in 1..200 {
        sum += term;
        term *= 2.0 * x * x / f64::from(2 * n + 1);
    }
    sum * (-x * x).exp() * std::f64::consts::FRAC_2_SQRT_PI
}

/// The result of an operation on two elements of `dtype`, or none if it is an error.
pub fn binary(op: BinaryOp, a: Number, b: Number, dtype: DType) -> Option<Number> {
    let holds = match op.name() {
        "eq" => a == b,
        "neq" => a != b,
        "lt" => a < b,
        "lteq" => a <= b,
        "gt" => a > b,
        "gteq" => a >= b,
        name => {
            let result = match (a, b) {
                (Float(a), Float(b)) => Float(float_operator(name, a, b, dtype)),
                (Int(a), Int(b)) if dtype == DType::Bool => {
                    Int(integer_operator(name, a, b, 1)? & 1)
                }
                (Int(a), Int(b)) => Int(integer_operator(name, a, b, 8 * dtype.size() as i128)?),
                _ => panic!("{name} of mixed types"),
            };
            return Some(result.cast(dtype));
        }
    };
    Some(Int(holds.into()))
}

fn float_operator(name: &str, a: f64, b: f64, dtype: DType) -> f64 {
    // An operation made of several rounds each of its parts.
    let rounded = |x: f64| match dtype {
        DType::F64 => x,
        _ => f64::from(x as f32),
    };
    let overshot = a % b != 0.0 && (a < 0.0) != (b < 0.0);

    match name {
        "add" => a + b,
        "sub" => a - b,
        "mul" => a * b,
        "div" => a / b,
        "rem" => a % b,
        "floor_mod" if overshot => a % b + b,
        "floor_mod" => a % b,
        "floor_div" if b == 0.0 => a / b,
        "floor_div" => ((a - a % b) / b).round() - f64::from(overshot),
        "pow" => a.powf(b),
        "max" | "min" if a.is_nan() || b.is_nan() => f64::NAN,
        // Of two zeros, the second.
        "max" | "min" if a == b => b,
        "max" => a.max(b),
        "min" => a.min(b),
        "atan2" => a.atan2(b),
        "variance_to_inv_std_dev" => rounded(a + b).sqrt().recip(),
        "inv_std_dev_to_variance" => rounded(rounded(a * a).recip()) - b,
        _ => panic!("{name} of floats"),
    }
}

fn integer_operator(name: &str, a: i128, b: i128, bits: i128) -> Option<i128> {
    let count = if (0..bits).contains(&b) { b } else { bits };
    Some(match name {
        "add" => a + b,
        "sub" => a - b,
        "mul" => a.wrapping_mul(b),
        "div" => a.checked_div(b)?,
        "rem" => a.checked_rem(b)?,
        "floor_div" => (a * b.signum()).checked_div_euclid(b.abs())?,
        "floor_mod" => (a * b.signum()).checked_rem_euclid(b.abs())? * b.signum(),
        "pow" if b < 0 => return None,
        // a^b = (a^(2^32))^high × a^low
        "pow" => a
            .wrapping_pow(1 << 16)
            .wrapping_pow(1 << 16)
            .wrapping_pow((b >> 32) as u32)
            .wrapping_mul(a.wrapping_pow(b as u32)),
        "max" => a.max(b),
        "min" => a.min(b),
        "logical_and" | "bitwise_and" => a & b,
        "logical_or" | "bitwise_or" => a | b,
        "bitwise_xor" => a ^ b,
        "bitwise_xnor" => !(a ^ b),
        "shift_left" => a << count,
        "shift_right" => a.rem_euclid(1 << bits) >> count,
        "shift_right_sign_extend" => a >> count,
        _ => panic!("{name} of integers"),
    })
}
