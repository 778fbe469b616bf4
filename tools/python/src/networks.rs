//! Matrix products and ONNX models.

use std::path::PathBuf;

use poplin::{LinearOps, MatMulParams};
use poponnx::{Dim, ModelError, ModelOps, ModelParams, Outline, Port};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::argument::{Argument, named};
use crate::arrays::{Borrowed, NumpyArray, to_numpy};
use crate::device::{Device, without_gil};
use crate::errors::{self, Names};
use crate::interrupt;

type Object<'py> = Bound<'py, PyAny>;

const NAMES: Names = &[("the memory share", "memory_share")];

fn memory_share_of(memory_share: &Object<'_>) -> PyResult<f64> {
    let given = named("memory_share", memory_share).optional(Argument::number)?;
    Ok(given.unwrap_or(MatMulParams::default().memory_share))
}

#[pyfunction]
pub(crate) fn matmul<'py>(
    device: &Device,
    a: &NumpyArray<'py>,
    b: &NumpyArray<'py>,
    memory_share: &Object<'py>,
) -> PyResult<Object<'py>> {
    let py = a.py();
    let params = MatMulParams {
        memory_share: memory_share_of(memory_share)?,
    };
    let a = Borrowed::new("a", a)?;
    let b = Borrowed::new("b", b)?;
    let a = a.view();
    let b = b.view();

    let product = device.call(py, NAMES, |runner| {
        runner.matmul(a.clone(), b.clone(), &params)
    })?;
    to_numpy(py, device, product)
}

#[pyclass(frozen, module = "popsim._native")]
pub(crate) struct Model {
    model: poponnx::Model,
    params: ModelParams,
}

/// A size, or the name of an axis that may have any.
#[derive(IntoPyObject)]
enum Size {
    Fixed(usize),
    Open(String),
}

/// A name, a type and a shape.
type Description = (String, Option<&'static str>, Option<Vec<Size>>);

#[pymethods]
impl Model {
    #[staticmethod]
    fn open(path: PathBuf, half: &Object<'_>, memory_share: &Object<'_>) -> PyResult<Self> {
        let params = params_of(half, memory_share)?;
        let file = path.clone();
        match interrupt::in_background(half.py(), move || poponnx::Model::open(file))? {
            Ok(model) => Ok(Self { model, params }),
            Err(ModelError::Io(error)) => Err(errors::of_file(&error, &path)),
            Err(ModelError::Weights { path, error }) => Err(errors::of_file(&error, &path)),
            Err(error) => Err(PyValueError::new_err(format!("{path:?}: {error}"))),
        }
    }

    #[staticmethod]
    fn from_bytes(contents: &[u8], half: &Object<'_>, memory_share: &Object<'_>) -> PyResult<Self> {
        let params = params_of(half, memory_share)?;
        match without_gil(half.py(), || poponnx::Model::from_bytes(contents.to_vec()))? {
            Ok(model) => Ok(Self { model, params }),
            Err(error) => Err(PyValueError::new_err(format!(
                "cannot read the model: {error}"
            ))),
        }
    }

    fn inputs(&self) -> Vec<Description> {
        self.model.inputs().iter().map(describe).collect()
    }

    fn outputs(&self) -> Vec<Description> {
        self.model.outputs().iter().map(describe).collect()
    }

    fn run<'py>(
        &self,
        py: Python<'py>,
        device: &Device,
        inputs: Vec<(String, NumpyArray<'py>)>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let arrays = borrow_all(&inputs)?;
        let views = Vec::from_iter(arrays.iter().map(|(name, array)| (*name, array.view())));
        let outputs = device.call(py, NAMES, |runner| {
            runner.run_model(&self.model, &views, &self.params)
        })?;

        let by_name = PyDict::new(py);
        for (name, array) in outputs {
            by_name.set_item(name, to_numpy(py, device, array)?)?;
        }
        Ok(by_name)
    }

    /// Gives the device the profile that a run would have.
    fn estimate(
        &self,
        py: Python<'_>,
        device: &Device,
        arrays: Vec<(String, NumpyArray<'_>)>,
        shapes: Vec<(String, Object<'_>)>,
    ) -> PyResult<()> {
        let arrays = borrow_all(&arrays)?;
        let mut sizes = Vec::new();
        for (name, shape) in &shapes {
            sizes.push((
                &name[..],
                named(name, shape).list(|size| size.integer::<usize>())?,
            ));
        }

        let mut inputs = Vec::new();
        inputs.extend(
            arrays
                .iter()
                .map(|(name, array)| (*name, Outline::Array(array.view()))),
        );
        inputs.extend(
            sizes
                .iter()
                .map(|(name, shape)| (*name, Outline::Shape(shape))),
        );

        let mut runner = device.new_runner()?;
        match without_gil(py, || {
            runner.estimate_model(&self.model, &inputs, &self.params)
        })? {
            Ok(profile) => device.record(py, Some(profile)),
            Err(error) => Err(device.fail(py, &error, NAMES)),
        }
    }
}

fn params_of(half: &Object<'_>, memory_share: &Object<'_>) -> PyResult<ModelParams> {
    Ok(ModelParams {
        half: named("half", half).flag()?,
        memory_share: memory_share_of(memory_share)?,
    })
}

fn borrow_all<'a, 'py>(
    arrays: &'a [(String, NumpyArray<'py>)],
) -> PyResult<Vec<(&'a str, Borrowed<'py>)>> {
    let arrays = arrays.iter();
    let borrowed = arrays.map(|(name, array)| Ok((&name[..], Borrowed::new(name, array)?)));
    borrowed.collect()
}

fn describe(port: &Port) -> Description {
    let size = |dim: &Dim| match dim {
        Dim::Fixed(size) => Size::Fixed(*size),
        Dim::Open(name) => Size::Open(name.clone()),
    };
    let shape = port
        .shape
        .as_ref()
        .map(|dims| dims.iter().map(size).collect());
    (
        port.name.clone(),
        port.dtype.map(|dtype| dtype.name()),
        shape,
    )
}
