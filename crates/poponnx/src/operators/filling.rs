//! The operators that fill part of their result with something other than their input: the borders
//! of a padded tensor, and the zeros of a triangle.

use std::rc::Rc;

use poplar_sim::{Result, Tensor};
use popops::expr::{_1, _2, _3, gteq, lteq, select};
use popops::{PadMode, PadParams};

use super::Operator;
use super::Rule::{Int, OneOf};
use super::indexing::own_coordinate;
use super::site::{Site, axes, zero};
use crate::constant::Constant;
use crate::error::ensure;
use crate::trace::{Kind, Value};

pub(super) const OPERATORS: &[Operator] = &[
    Operator::new("Pad", 2..=4, pad)
        .attributes(&[("mode", OneOf(&["constant", "reflect", "edge", "wrap"]))])
        .settings(&[1, 3]),
    Operator::new("Trilu", 1..=2, triangle).attributes(&[("upper", Int)]),
];

fn pad(site: &mut Site<'_>) -> Result<Value> {
    let input = site.input(0);
    let rank = site.rank(input);
    let pads = site.ints(1)?;
    let padded_axes = match site.optional_ints(3)? {
        Some(numbers) => axes(&numbers, rank)?,
        None => (0..rank).collect(),
    };
    let count = padded_axes.len();
    ensure!(
        pads.len() == 2 * count,
        "it has {} pads for {count} axes",
        pads.len()
    );

    let mut amounts = vec![[0, 0]; rank];
    for (i, axis) in padded_axes.into_iter().enumerate() {
        // A crop that goes past the other end takes the rest from the padding there.
        let len = site[input].shape[axis] as isize;
        let excess = |amount: isize| amount.saturating_add(len).min(0);
        let before = pads[i] as isize;
        let after = pads[count + i] as isize;
        amounts[axis] = [
            before.max(-len).saturating_add(excess(after)),
            after.max(-len).saturating_add(excess(before)),
        ];
    }

    let value = site.optional(2).filter(|&value| site[value].len() > 0);
    let mode = match (site.node.text("mode"), value) {
        (Some("reflect"), _) => PadMode::Reflect,
        (Some("edge"), _) => PadMode::Edge,
        (Some("wrap"), _) => PadMode::Wrap,
        (_, None) => PadMode::Constant(zero(site.dtype(input))),
        (_, Some(value)) => {
            let view =
                move |operands: &[Tensor]| popops::pad_with(&operands[0], &amounts, &operands[1]);
            return site.add(Kind::View(Rc::new(view)), &[input, value]);
        }
    };
    let params = PadParams { amounts, mode };
    site.call(&[input], move |graph, _, operands| {
        popops::pad(graph, &operands[0], &params)
    })
}

fn triangle(site: &mut Site<'_>) -> Result<Value> {
    let input = site.input(0);
    let shape = site.shape(input);
    ensure!(
        shape.len() >= 2,
        "its input of shape {shape:?} holds no matrices"
    );
    let matrix_shape = &shape[shape.len() - 2..];

    let rows = own_coordinate(site, matrix_shape, 0)?;
    let columns = own_coordinate(site, matrix_shape, 1)?;
    let diagonal = match site.optional(1) {
        Some(diagonal) => site.reshape(diagonal, &[])?,
        None => site.constant(Constant::scalar(0i64)),
    };
    let is_kept = if site.node.flag("upper", true) {
        gteq(_2 - _1, _3)
    } else {
        lteq(_2 - _1, _3)
    };

    let mask = site.map(is_kept, &[rows, columns, diagonal])?;
    let expr = select(_1, zero(site.dtype(input)), _2);
    site.map(expr, &[input, mask])
}
