//! Powers with a literal exponent, as products and roots. These are many times cheaper than the
//! general `pow`, and give what it does at the zeros and the infinities.

use codelets::elementwise::{BinaryOp, KernelBuilder, KernelValue, UnaryOp};
use poplar_sim::DType;

use super::tree::Node;

/// Each product of floats adds to the error, and up to this exponent it stays within 3 ulp.
const MAX_FLOAT_EXPONENT: f64 = 4.0;

/// `pow(x, exponent)` by cheaper operations, if the exponent is a literal that allows it.
pub(super) fn cheap_power(
    builder: &mut KernelBuilder,
    x: KernelValue,
    exponent: Node,
) -> Option<KernelValue> {
    let Node::Literal(exponent) = exponent else {
        return None;
    };
    if !x.dtype().is_float() {
        let exponent = exponent
            .to_bits(DType::U64)
            .filter(|&exponent| exponent > 0)?;
        return Some(whole_power(builder, x, exponent));
    }

    Some(match f64::from_bits(exponent.to_bits(DType::F64)?) {
        whole @ 1.0..=MAX_FLOAT_EXPONENT if whole.fract() == 0.0 => {
            whole_power(builder, x, whole as u64)
        }
        -1.0 => builder.unary(UnaryOp::Inv, x),
        -2.0 => {
            let inverse = builder.unary(UnaryOp::Inv, x);
            builder.unary(UnaryOp::Square, inverse)
        }
        0.5 => {
            let radicand = builder.radicand(x);
            builder.unary(UnaryOp::Sqrt, radicand)
        }
        -0.5 => {
            let radicand = builder.radicand(x);
            builder.unary(UnaryOp::Rsqrt, radicand)
        }
        1.5 => {
            let radicand = builder.radicand(x);
            let root = builder.unary(UnaryOp::Sqrt, radicand);
            builder.binary(BinaryOp::Mul, root, radicand)
        }
        _ => return None,
    })
}

/// By repeated squaring, from the exponent's highest bit down. The exponent is positive.
fn whole_power(builder: &mut KernelBuilder, x: KernelValue, exponent: u64) -> KernelValue {
    let mut power = x;
    for bit in (0..exponent.ilog2()).rev() {
        power = builder.unary(UnaryOp::Square, power);
        if exponent >> bit & 1 == 1 {
            power = builder.binary(BinaryOp::Mul, power, x);
        }
    }
    power
}
