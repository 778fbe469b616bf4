//! Activation functions. Each is one expression, which joins the chain around it.

use std::f64::consts::FRAC_2_PI;

use poplar_sim::Result;
use popops::expr::{
    _1, _2, _3, Expr, abs, clamp, erf, exp, expm1, gelu_erf, log1p, lt, max, min, relu, select,
    sigmoid, square, tanh,
};

use super::Operator;
use super::Rule::{Float, OneOf};
use super::site::Site;
use crate::trace::Value;

pub(super) const OPERATORS: &[Operator] = &[
    Operator::new("Relu", 1..=1, rectify),
    Operator::new("LeakyRelu", 1..=1, leaky_relu).attributes(&[("alpha", Float)]),
    Operator::binary("PRelu", sloped_below_zero),
    Operator::unary("Sigmoid", sigmoid),
    Operator::new("HardSigmoid", 1..=1, hard_sigmoid)
        .attributes(&[("alpha", Float), ("beta", Float)]),
    Operator::unary("HardSwish", |x| {
        x.clone() * clamp(x * (1.0 / 6.0) + 0.5, 0, 1)
    }),
    Operator::unary("Tanh", tanh),
    Operator::new("Gelu", 1..=1, gelu).attributes(&[("approximate", OneOf(&["none", "tanh"]))]),
    Operator::unary("Erf", erf),
    // This form of ln(1 + eˣ) cannot overflow.
    Operator::unary("Softplus", |x| relu(x.clone()) + log1p(exp(-abs(x)))),
    Operator::new("Elu", 1..=1, elu).attributes(&[("alpha", Float)]),
    Operator::new("Clip", 1..=3, clip),
];

fn rectify(site: &mut Site<'_>) -> Result<Value> {
    let is_float = site.dtype(site.input(0)).is_float();
    site.map_inputs(if is_float { relu(_1) } else { max(_1, 0) })
}

fn sloped_below_zero(x: Expr, slope: Expr) -> Expr {
    select(x.clone() * slope, x.clone(), lt(x, 0))
}

fn leaky_relu(site: &mut Site<'_>) -> Result<Value> {
    let slope = site.node.float("alpha", 0.01);
    site.map_inputs(sloped_below_zero(_1, slope.into()))
}

fn hard_sigmoid(site: &mut Site<'_>) -> Result<Value> {
    let alpha = site.node.float("alpha", 0.2);
    let beta = site.node.float("beta", 0.5);
    site.map_inputs(clamp(_1 * alpha + beta, 0, 1))
}

fn gelu(site: &mut Site<'_>) -> Result<Value> {
    /// The coefficient of the cube, which the operator's definition gives.
    const CUBIC: f64 = 0.044_715;

    site.map_inputs(match site.node.text("approximate") {
        Some("tanh") => {
            let inner = _1 * (square(_1) * CUBIC + 1) * FRAC_2_PI.sqrt();
            _1 * (tanh(inner) + 1) * 0.5
        }
        _ => gelu_erf(_1),
    })
}

fn elu(site: &mut Site<'_>) -> Result<Value> {
    let alpha = site.node.float("alpha", 1.0);
    site.map_inputs(select(expm1(_1) * alpha, _1, lt(_1, 0)))
}

fn clip(site: &mut Site<'_>) -> Result<Value> {
    match (site.optional(1), site.optional(2)) {
        (Some(_), Some(_)) => site.map_inputs(clamp(_1, _2, _3)),
        (Some(_), None) => site.map_inputs(max(_1, _2)),
        (None, Some(_)) => site.map_inputs(min(_1, _2)),
        (None, None) => Ok(site.input(0)),
    }
}
