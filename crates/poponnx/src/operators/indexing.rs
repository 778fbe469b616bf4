//! Picking and placing elements by index.
//!
//! The libraries gather and scatter whole entries of one axis. The operators that address elements
//! or blocks see their data as one such axis, and work out each index along it.

use std::ops::Range;

use poplar_sim::{DType, Program, Result, Scalar};
use popops::expr::{_1, _2, Expr, cast, floor_div, gteq, lt, select};
use popops::{Combine, ReduceOp, ReduceParams, ScatterParams};

use super::Rule::{Int, OneOf};
use super::site::{Site, size};
use super::{Operator, Rule};
use crate::constant::Constant;
use crate::error::ensure;
use crate::trace::{Kind, Value};

/// Constant indices become a view if they make no more runs than this. A view moves nothing, but
/// each of its runs is a block for every later step to build and to compile.
const MOST_RUNS_IN_A_VIEW: usize = 16;

const REDUCTION: (&str, Rule) = (
    "reduction",
    OneOf(&["none", "add", "mul", "min", "max", "mean"]),
);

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
        let table = self.table(site)?;
        let updates = site.input(2);
        let table = match site.node.text("reduction") {
            Some("add") => self.combine(site, table, updates, Combine::Add),
            Some("mul") => self.combine(site, table, updates, Combine::Mul),
            Some("min") => self.combine(site, table, updates, Combine::Min),
            Some("max") => self.combine(site, table, updates, Combine::Max),
            Some("mean") => self.average(site, table, updates),
            _ => self.combine(site, table, updates, Combine::Replace),
        }?;
        let shape = site.shape(site.input(0));
        site.reshape(table, &shape)
    }

    fn combine(
        &self,
        site: &mut Site<'_>,
        table: Value,
        updates: Value,
        combine: Combine,
    ) -> Result<Value> {
        let params = ScatterParams { axis: 0, combine };
        site.call(
            &[table, self.indices, updates],
            move |graph, prog, operands| {
                popops::scatter(
                    graph,
                    prog,
                    &operands[0],
                    &operands[1],
                    &operands[2],
                    &params,
                )
            },
        )
    }

    /// The mean of each element and its updates. That of integers is rounded down.
    fn average(&self, site: &mut Site<'_>, table: Value, updates: Value) -> Result<Value> {
        let dtype = site.dtype(table);
        let (wide, quotient) = match dtype {
            DType::U64 => (dtype, floor_div(_1, _2)),
            _ if dtype.is_float() => (DType::F64, _1 / _2),
            _ => (DType::I64, floor_div(_1, _2)),
        };
        let table = site.cast(table, wide)?;
        let updates = site.cast(updates, wide)?;
        let sums = self.combine(site, table, updates, Combine::Add)?;

        let shape = site.shape(table);
        let one = site.constant(Constant::scalar(1u8));
        let one = site.cast(one, wide)?;
        let ones = site.broadcast(one, &shape)?;
        let counts = self.combine(site, ones, one, Combine::Add)?;
        site.map(cast(quotient, dtype), &[sums, counts])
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
    for (axis, &axis_len) in shape.iter().enumerate() {
        coordinates.push(if axis == indexed_axis {
            checked(site, indices, axis, axis_len)?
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
pub(super) fn own_coordinate(site: &mut Site<'_>, shape: &[usize], axis: usize) -> Result<Value> {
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
