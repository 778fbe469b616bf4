//! Sorts, top-k, reductions and expressions.

use ndarray::ArrayD;
use poplar_sim::{AnyArray, DType, Runner};
use popops::{ArrayOps, ArrayReduceParams, Order, OrderedArray, ReduceOp, SortParams, TopKParams};
use pyo3::prelude::*;

use crate::argument::{Argument, named};
use crate::arrays::{Borrowed, NumpyArray, to_numpy};
use crate::device::Device;

type Object<'py> = Bound<'py, PyAny>;

fn sort_params(axis: &Object<'_>, descending: &Object<'_>) -> PyResult<SortParams> {
    Ok(SortParams {
        axis: named("axis", axis).integer()?,
        order: match named("descending", descending).flag()? {
            true => Order::Descending,
            false => Order::Ascending,
        },
    })
}

/// Indices in the type that NumPy and PyTorch index with. The runner gets the narrow ones back.
fn widened(runner: &mut Runner, indices: ArrayD<u32>) -> poplar_sim::Result<AnyArray> {
    let mut wide = AnyArray::zeros(DType::I64, indices.shape())?;
    let narrow = indices.as_slice().expect("results are row-major");
    for (to, &from) in bytemuck::cast_slice_mut(wide.bytes_mut())
        .iter_mut()
        .zip(narrow)
    {
        *to = i64::from(from);
    }

    runner.recycle(indices.into());
    Ok(wide)
}

#[pyfunction]
pub(crate) fn sort<'py>(
    device: &Device,
    x: &NumpyArray<'py>,
    axis: &Object<'py>,
    descending: &Object<'py>,
) -> PyResult<Object<'py>> {
    let py = x.py();
    let params = sort_params(axis, descending)?;
    let x = Borrowed::new("x", x)?;
    let x = x.view();

    let sorted = device.call(py, &[], |runner| runner.sort(x.clone(), &params))?;
    to_numpy(py, device, sorted)
}

#[pyfunction]
pub(crate) fn argsort<'py>(
    device: &Device,
    x: &NumpyArray<'py>,
    axis: &Object<'py>,
    descending: &Object<'py>,
) -> PyResult<Object<'py>> {
    let py = x.py();
    let params = sort_params(axis, descending)?;
    let x = Borrowed::new("x", x)?;
    let x = x.view();

    let indices = device.call(py, &[], |runner| {
        let indices = runner.argsort(x.clone(), &params)?;
        widened(runner, indices)
    })?;
    to_numpy(py, device, indices)
}

#[pyfunction]
pub(crate) fn topk<'py>(
    device: &Device,
    x: &NumpyArray<'py>,
    k: &Object<'py>,
    axis: &Object<'py>,
    smallest: &Object<'py>,
) -> PyResult<(Object<'py>, Object<'py>)> {
    let py = x.py();
    let k = named("k", k).integer()?;
    let mut params = match named("smallest", smallest).flag()? {
        true => TopKParams::smallest(k),
        false => TopKParams::largest(k),
    };
    params.axis = named("axis", axis).integer()?;
    let x = Borrowed::new("x", x)?;
    let x = x.view();

    let (values, indices) = device.call(py, &[], |runner| {
        let best = runner.top_k(x.clone(), &params)?;
        Ok((best.values, widened(runner, best.indices)?))
    })?;
    Ok((
        to_numpy(py, device, values)?,
        to_numpy(py, device, indices)?,
    ))
}

#[pyfunction]
pub(crate) fn reduce<'py>(
    device: &Device,
    x: &NumpyArray<'py>,
    op: &Object<'py>,
    axes: &Object<'py>,
    scale: &Object<'py>,
) -> PyResult<Object<'py>> {
    let py = x.py();
    let op = named("op", op).choice(&ReduceOp::ALL.map(|op| (op.name(), op)))?;
    let params = ArrayReduceParams {
        axes: named("axes", axes).optional(|axes| axes.list(|axis| axis.integer()))?,
        scale: named("scale", scale).optional(Argument::number)?,
        ..ArrayReduceParams::all(op)
    };
    let x = Borrowed::new("x", x)?;
    let x = x.view();

    let reduced = device.call(py, &[], |runner| {
        runner.reduce_in_input_order(x.clone(), &params)
    })?;
    ordered_to_numpy(py, device, reduced)
}

#[pyfunction]
pub(crate) fn evaluate<'py>(
    device: &Device,
    expression: &Object<'py>,
    operands: Vec<NumpyArray<'py>>,
) -> PyResult<Object<'py>> {
    let py = expression.py();
    let text = named("expression", expression).text()?;
    let borrow = |(number, array)| Borrowed::new(&format!("_{number}"), array);
    let operands: Vec<_> = (1usize..)
        .zip(&operands)
        .map(borrow)
        .collect::<PyResult<_>>()?;
    let operands = Vec::from_iter(operands.iter().map(Borrowed::view));

    let out = device.call(py, &[], |runner| {
        runner.eval_in_input_order(&text, &operands)
    })?;
    ordered_to_numpy(py, device, out)
}

fn ordered_to_numpy<'py>(
    py: Python<'py>,
    device: &Device,
    array: OrderedArray,
) -> PyResult<Object<'py>> {
    let stored = to_numpy(py, device, array.stored)?;
    if array.is_column_major {
        stored.getattr("T")
    } else {
        Ok(stored)
    }
}
