//! Picking and placing elements by index, padding, and triangles.
//!
//! The libraries gather and scatter whole entries of one axis. The operators that address elements
//! or blocks see their data as one such axis, and work out each index along it.

use std::ops::Range;
use std::rc::Rc;

use poplar_sim::{DType, Program, Result, Scalar, Tensor};
use popops::expr::{_1, _2, _3, Expr, cast, gteq, lt, lteq, select};
use popops::{Combine, PadMode, PadParams, ReduceOp, ReduceParams, ScatterParams};

use super::Rule::{Int, OneOf};
use super::site::{Site, axes, size, zero};
use super::{Operator, Rule};
use crate::constant::Constant;
use crate::error::ensure;
use crate::trace::{Kind, Value};

/// Constant indices become a view if they make no more runs than this. A view moves nothing, but
/// each of its runs is a block for every later step to build and to compile.
const MOST_RUNS_IN_A_VIEW: usize = 16;

const REDUCTION: (&str, Rule) = ("reduction", OneOf(&["none", "add", "mul", "min", "max"]));

pub(super) const OPERATORS: &[Operator] = &[
    Operator::new("Gather", 2..=2, |site| {
        take(site, site.input(0), site.input(1), site.axis_attribute(0)?)
    })
    .attributes(&[("axis", Int)]),
    Operator::new("GatherElements", 2..=2, |site| {
        element_addresses(site)?.gather(site)
    })
    .attributes(&[("axis", Int)]),
    Operator::new("GatherND", 2..=2, |site| {
        block_addresses(site)?.gather(site)
    })
    .attributes(&[("batch_dims", Int)]),
    Operator::new("ScatterElements", 3..=3, |site| {
        element_addresses(site)?.scatter(site)
    })
    .attributes(&[("axis", Int), REDUCTION]),
    Operator::new("ScatterND", 3..=3, |site| {
        block_addresses(site)?.scatter(site)
    })
    .attributes(&[REDUCTION]),
    Operator::new("Pad", 2..=4, pad)
        .attributes(&[("mode", OneOf(&["constant", "reflect", "edge", "wrap"]))])
        .settings(&[1, 3]),
    Operator::new("Trilu", 1..=2, triangle).attributes(&[("upper", Int)]),
];

/// The entries of an axis that some indices name, as NumPy's `take` gives them.
pub(super) fn take(
    site: &mut Site<'_>,
    table: Value,
    indices: Value,
    axis: usize,
) -> Result<Value> {
    let shape = site.shape(table);
    let runs = if site[indices].is_constant {
        runs_of(&site.evaluate(indices)?, shape[axis])
    } else {
        None
    };
    let Some(runs) = runs else {
        return site.add(Kind::Gather(axis), &[table, indices]);
    };

    let taken = site.view(table, move |table| table.slices(axis, runs.clone()))?;
    let shape = [&shape[..axis], &site[indices].shape, &shape[axis + 1..]].concat();
    site.reshape(taken, &shape)
}

/// Indices as runs of consecutive entries, if they are few and all lie within the axis.
fn runs_of(indices: &Constant, axis_len: usize) -> Option<Vec<Range<usize>>> {
    let mut runs = Vec::<Range<usize>>::new();
    for index in indices.scalars() {
        let Scalar::Integer(index) = index else {
            return None;
        };
        let from_start = if index < 0 {
            index + axis_len as i128
        } else {
            index
        };
        let entry = usize::try_from(from_start)
            .ok()
            .filter(|&entry| entry < axis_len)?;

        match runs.last_mut() {
            Some(run) if run.end == entry => run.end += 1,
            _ => runs.push(entry..entry + 1),
        }
        if runs.len() > MOST_RUNS_IN_A_VIEW {
            return None;
        }
    }
    Some(runs)
}

/// Indices into a node's data, with its first `axes` axes seen as one.
struct Addresses {
    axes: usize,
    indices: Value,
}

impl Addresses {
    fn table(&self, site: &mut Site<'_>) -> Result<Value> {
        let data = site.input(0);
        let shape = site.shape(data);
        let (joined, block) = shape.split_at(self.axes);
        site.reshape(data, &[&[joined.iter().product()], block].concat())
    }

    fn gather(self, site: &mut Site<'_>) -> Result<Value> {
        let table = self.table(site)?;
        take(site, table, self.indices, 0)
    }

    fn scatter(self, site: &mut Site<'_>) -> Result<Value> {
        let combine = match site.node.text("reduction") {
            Some("add") => Combine::Add,
            Some("mul") => Combine::Mul,
            Some("min") => Combine::Min,
            Some("max") => Combine::Max,
            _ => Combine::Replace,
        };
        let params = ScatterParams { axis: 0, combine };

        let operands = [self.table(site)?, self.indices, site.input(2)];
        let table = site.call(&operands, move |graph, prog, operands| {
            popops::scatter(
                graph,
                prog,
                &operands[0],
                &operands[1],
                &operands[2],
                &params,
            )
        })?;
        let shape = site.shape(site.input(0));
        site.reshape(table, &shape)
    }
}

/// Each index replaces its own coordinate along one axis.
fn element_addresses(site: &mut Site<'_>) -> Result<Addresses> {
    let shape = site.shape(site.input(0));
    let indices = site.input(1);
    let index_shape = site.shape(indices);
    let indexed_axis = site.axis_attribute(0)?;
    let fits = |axis: usize| axis == indexed_axis || index_shape[axis] <= shape[axis];
    ensure!(
        index_shape.len() == shape.len() && (0..shape.len()).all(fits),
        "indices of shape {index_shape:?} do not suit data of shape {shape:?}"
    );

    let mut coordinates = Vec::new();
    for axis in 0..shape.len() {
        coordinates.push(if axis == indexed_axis {
            checked(site, indices, axis, shape[axis])?
        } else {
            own_coordinate(site, &index_shape, axis)?
        });
    }
    addresses(site, &shape, &coordinates)
}

/// The last axis of the indices holds coordinates. They follow those of any batch axes, which the
/// data and the indices share.
fn block_addresses(site: &mut Site<'_>) -> Result<Addresses> {
    let shape = site.shape(site.input(0));
    let indices = site.input(1);
    let index_shape = site.shape(indices);
    let batch_axes = size("`batch_dims`", site.node.int("batch_dims").unwrap_or(0))?;

    let (&depth, list_shape) = index_shape.split_last().unwrap_or((&0, &[]));
    ensure!(
        depth > 0
            && batch_axes + depth <= shape.len()
            && list_shape.starts_with(&shape[..batch_axes]),
        "indices of shape {index_shape:?} do not suit data of shape {shape:?}"
    );

    let mut coordinates = Vec::new();
    for axis in 0..batch_axes {
        coordinates.push(own_coordinate(site, list_shape, axis)?);
    }
    for column in 0..depth {
        let axis = batch_axes + column;
        let column = site.view(indices, move |all| all.index_axis(all.rank() - 1, column))?;
        coordinates.push(checked(site, column, axis, shape[axis])?);
    }
    addresses(site, &shape, &coordinates)
}

/// Each element's coordinate along one axis of a shape, to which the result broadcasts.
fn own_coordinate(site: &mut Site<'_>, shape: &[usize], axis: usize) -> Result<Value> {
    let counts = site.iota(DType::I64, shape[axis])?;
    site.along(counts, axis, shape.len())
}

/// The row-major positions of coordinates along the first axes of a shape.
fn addresses(site: &mut Site<'_>, shape: &[usize], coordinates: &[Value]) -> Result<Addresses> {
    let later_axes = 1..coordinates.len();
    let position = later_axes.fold(_1, |outer, axis| {
        outer * shape[axis] as i64 + Expr::placeholder(axis + 1)
    });
    Ok(Addresses {
        axes: coordinates.len(),
        indices: site.map(position, coordinates)?,
    })
}

/// Indices counted from the start of their axis. One that is outside the axis stops the run, since
/// it could otherwise pass for an element of another row.
fn checked(site: &mut Site<'_>, indices: Value, axis: usize, axis_len: usize) -> Result<Value> {
    let dtype = site.dtype(indices);
    ensure!(
        dtype.is_integer(),
        "its indices are {dtype}, and must be integers"
    );
    let message = format!(
        "node `{}`: an index is out of range for axis {axis}, which has {axis_len} entries",
        site.node.name
    );

    let len = axis_len as i64;
    site.call(&[indices], move |graph, prog, operands| {
        let index = || cast(_1, DType::I64);
        let exprs = [
            select(index() + len, index(), lt(index(), 0)),
            lt(index(), -len) | gteq(index(), len),
        ];
        let mut results = popops::map_many(graph, prog, &exprs, &[&operands[0]])?;

        let any_outside =
            popops::reduce(graph, prog, &results[1], &ReduceParams::all(ReduceOp::Or))?;
        prog.add(Program::abort_if(&any_outside, &message));
        Ok(results.remove(0))
    })
}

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
        amounts[axis] = [pads[i] as isize, pads[count + i] as isize];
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
