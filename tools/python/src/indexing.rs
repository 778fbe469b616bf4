//! Gathers, scatters, padding and running sums.

use popops::expr::Literal;
use popops::{ArrayOps, Combine, CumsumParams, GatherParams, PadMode, PadParams, ScatterParams};
use pyo3::prelude::*;
use pyo3::types::PyBool;

use crate::argument::{Argument, named};
use crate::arrays::{Borrowed, NumpyArray, to_numpy};
use crate::device::Device;

type Object<'py> = Bound<'py, PyAny>;

#[pyfunction]
pub(crate) fn gather<'py>(
    device: &Device,
    x: &NumpyArray<'py>,
    indices: &NumpyArray<'py>,
    axis: &Object<'py>,
) -> PyResult<Object<'py>> {
    let py = x.py();
    let axis = named("axis", axis).integer()?;
    let x = Borrowed::new("x", x)?;
    let x = x.view();
    let indices = Borrowed::new("indices", indices)?;
    let indices = indices.view();

    let out = device.call(py, &[], |runner| {
        runner.gather(x.clone(), indices.clone(), &GatherParams { axis })
    })?;
    to_numpy(py, device, out)
}

#[pyfunction]
pub(crate) fn scatter<'py>(
    device: &Device,
    x: &NumpyArray<'py>,
    indices: &NumpyArray<'py>,
    updates: &NumpyArray<'py>,
    axis: &Object<'py>,
    combine: &Object<'py>,
) -> PyResult<Object<'py>> {
    let py = x.py();
    let params = ScatterParams {
        axis: named("axis", axis).integer()?,
        combine: named("combine", combine).choice(&Combine::ALL.map(|way| (way.name(), way)))?,
    };
    let x = Borrowed::new("x", x)?;
    let x = x.view();
    let indices = Borrowed::new("indices", indices)?;
    let indices = indices.view();
    let updates = Borrowed::new("updates", updates)?;
    let updates = updates.view();

    let out = device.call(py, &[], |runner| {
        runner.scatter(x.clone(), indices.clone(), updates.clone(), &params)
    })?;
    to_numpy(py, device, out)
}

#[pyfunction]
pub(crate) fn pad<'py>(
    device: &Device,
    x: &NumpyArray<'py>,
    amounts: &Object<'py>,
    mode: &Object<'py>,
    value: &Object<'py>,
) -> PyResult<Object<'py>> {
    let py = x.py();
    let modes = [
        (
            "constant",
            PadMode::Constant(literal(named("value", value))?),
        ),
        ("edge", PadMode::Edge),
        ("reflect", PadMode::Reflect),
        ("wrap", PadMode::Wrap),
    ];
    let params = PadParams {
        amounts: named("amounts", amounts).list(|pair| {
            let amounts = pair.list(|amount| amount.integer())?;
            amounts.try_into().map_err(|_| pair.wrong_type("a pair"))
        })?,
        mode: named("mode", mode).choice(&modes)?,
    };
    let x = Borrowed::new("x", x)?;
    let x = x.view();

    let out = device.call(py, &[], |runner| runner.pad(x.clone(), &params))?;
    to_numpy(py, device, out)
}

/// An integer stays one, since a float would lose the low bits of a large one.
fn literal(argument: Argument<'_, '_>) -> PyResult<Literal> {
    if argument.value.is_instance_of::<PyBool>() {
        return argument.flag().map(Literal::Bool);
    }
    let whole = argument.integer().map(Literal::Int);
    whole.or_else(|_| argument.number().map(Literal::Float))
}

#[pyfunction]
pub(crate) fn cumsum<'py>(
    device: &Device,
    x: &NumpyArray<'py>,
    axis: &Object<'py>,
    exclusive: &Object<'py>,
    reverse: &Object<'py>,
) -> PyResult<Object<'py>> {
    let py = x.py();
    let params = CumsumParams {
        axis: named("axis", axis).integer()?,
        exclusive: named("exclusive", exclusive).flag()?,
        reverse: named("reverse", reverse).flag()?,
        output_type: None,
    };
    let x = Borrowed::new("x", x)?;
    let x = x.view();

    let out = device.call(py, &[], |runner| runner.cumsum(x.clone(), &params))?;
    to_numpy(py, device, out)
}
