//! Targets and profiles. Both are plain data, which crosses to Python as JSON.

use std::path::PathBuf;

use poplar_sim::profile::ReadError;
use poplar_sim::{Target, TargetSpec};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::argument::named;
use crate::device::without_gil;
use crate::errors;

/// The figures of a built-in target, or of a target file.
#[pyfunction]
pub(crate) fn read_target(source: &Bound<'_, PyAny>) -> PyResult<String> {
    let path = named("target", source).path()?;
    let target = match path.to_str().and_then(Target::named) {
        Some(target) => target,
        None if path.extension().is_none() && !path.exists() => {
            let names = Target::NAMES.join(", ");
            let message = format!("there is no target {path:?}; choose {names}, or a TOML file");
            return Err(PyValueError::new_err(message));
        }
        None => {
            // The library's error has no kind, by which a caller could tell a missing file.
            path.metadata()
                .map_err(|error| errors::of_file(&error, &path))?;
            let loaded = Target::load(&path);
            loaded.map_err(|error| PyValueError::new_err(format!("{path:?}: {error}")))?
        }
    };
    serde_json::to_string(&target).map_err(|error| errors::value_error(error, &[]))
}

/// Raises unless these figures describe a machine.
#[pyfunction]
pub(crate) fn check_target(figures: &str) -> PyResult<()> {
    target_of(figures).map(drop)
}

pub(crate) fn target_of(figures: &str) -> PyResult<Target> {
    // By way of a value, or the message would point into a text that the caller never saw.
    let spec = serde_json::from_str(figures).and_then(serde_json::from_value::<TargetSpec>);
    let spec = spec.map_err(|error| PyValueError::new_err(format!("invalid target: {error}")))?;
    spec.try_into().map_err(errors::plain)
}

#[pyclass(frozen, eq, module = "popsim._native")]
#[derive(PartialEq)]
pub(crate) struct Profile(pub poplar_sim::Profile);

#[pymethods]
impl Profile {
    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        match without_gil(py, || poplar_sim::Profile::load(&path))? {
            Ok(profile) => Ok(Self(profile)),
            Err(ReadError::Io(error)) => Err(errors::of_file(&error, &path)),
            Err(error) => Err(PyValueError::new_err(format!("{path:?}: {error}"))),
        }
    }

    #[staticmethod]
    fn from_json(text: &str) -> PyResult<Self> {
        let profile = poplar_sim::Profile::from_json(text);
        Ok(Self(
            profile.map_err(|error| errors::value_error(error, &[]))?,
        ))
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        without_gil(py, || self.0.save(&path))?.map_err(|error| errors::of_file(&error, &path))
    }

    fn to_json(&self, py: Python<'_>) -> PyResult<String> {
        without_gil(py, || self.0.to_json())
    }

    fn to_html(&self, py: Python<'_>, title: &str) -> PyResult<String> {
        without_gil(py, || popsim::report(&self.0, title))
    }

    fn summary(&self) -> String {
        self.0.cost_summary()
    }

    fn mapping(&self) -> String {
        self.0.mapping_dump()
    }

    fn fits(&self) -> bool {
        self.0.fits()
    }
}
