//! Reads a Python value as a parameter, with errors that name the argument.
//!
//! PyO3's own conversions raise `OverflowError` for a negative count, and do not say for which.

use std::path::PathBuf;

use popnn::Strategy;
use pyo3::exceptions::{PyOverflowError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

/// A value, and the name that the caller knows it by.
#[derive(Clone, Copy)]
pub(crate) struct Argument<'a, 'py> {
    pub name: &'a str,
    pub value: &'a Bound<'py, PyAny>,
}

pub(crate) fn named<'a, 'py>(name: &'a str, value: &'a Bound<'py, PyAny>) -> Argument<'a, 'py> {
    Argument { name, value }
}

/// Hands `read` each keyword argument.
pub(crate) fn for_each_keyword(
    keywords: &Bound<'_, PyDict>,
    mut read: impl FnMut(Argument<'_, '_>) -> PyResult<()>,
) -> PyResult<()> {
    for (name, value) in keywords {
        read(named(name.cast::<PyString>()?.to_str()?, &value))?;
    }
    Ok(())
}

impl<'py> Argument<'_, 'py> {
    pub(crate) fn integer<T: FromPyObjectOwned<'py>>(self) -> PyResult<T> {
        self.extract("an integer")
    }

    /// A count, where `None` stands for no limit.
    pub(crate) fn limit(self) -> PyResult<usize> {
        Ok(self.optional(Self::integer)?.unwrap_or(usize::MAX))
    }

    pub(crate) fn number(self) -> PyResult<f64> {
        self.extract("a number")
    }

    pub(crate) fn single(self) -> PyResult<f32> {
        self.extract("a number")
    }

    pub(crate) fn flag(self) -> PyResult<bool> {
        self.extract("True or False")
    }

    pub(crate) fn text(self) -> PyResult<String> {
        self.extract("a string")
    }

    pub(crate) fn path(self) -> PyResult<PathBuf> {
        self.extract("a path")
    }

    /// What one of some strings stands for.
    pub(crate) fn choice<T: Copy>(self, choices: &[(&str, T)]) -> PyResult<T> {
        let given = self.text()?;
        let found = choices.iter().find(|(name, _)| *name == given);
        found.map(|&(_, meaning)| meaning).ok_or_else(|| {
            let names = Vec::from_iter(choices.iter().map(|(name, _)| format!("{name:?}")));
            let names = names.join(", ");
            PyValueError::new_err(format!(
                "{} is {given:?}, and must be one of {names}",
                self.name
            ))
        })
    }

    pub(crate) fn plan(self) -> PyResult<Strategy> {
        self.choice(&[
            ("auto", Strategy::Auto),
            ("staged", Strategy::Staged),
            ("fused", Strategy::Fused),
        ])
    }

    pub(crate) fn optional<T>(self, read: impl FnOnce(Self) -> PyResult<T>) -> PyResult<Option<T>> {
        (!self.value.is_none()).then(|| read(self)).transpose()
    }

    /// The items of any iterable but a string, whose letters are never what was meant.
    pub(crate) fn list<T>(
        self,
        read: impl Fn(Argument<'_, 'py>) -> PyResult<T>,
    ) -> PyResult<Vec<T>> {
        let items = self.value.try_iter().ok();
        let items = items.filter(|_| !self.value.is_instance_of::<PyString>());
        let items = items.ok_or_else(|| self.wrong_type("a list"))?;

        let name = format!("an item of {}", self.name);
        items.map(|item| read(named(&name, &item?))).collect()
    }

    /// The error for a keyword that a function does not take.
    pub(crate) fn unexpected(self, function: &str) -> PyErr {
        let name = self.name;
        PyTypeError::new_err(format!(
            "{function}() got an unexpected keyword argument '{name}'"
        ))
    }

    fn extract<T: FromPyObjectOwned<'py>>(self, expected: &str) -> PyResult<T> {
        let py = self.value.py();
        let name = self.name;
        self.value.extract::<T>().map_err(|error| {
            let error: PyErr = error.into();
            if error.is_instance_of::<PyOverflowError>(py) {
                PyValueError::new_err(format!("{name} is {}, which is out of range", self.value))
            } else if error.is_instance_of::<PyTypeError>(py) {
                self.wrong_type(expected)
            } else {
                error
            }
        })
    }

    pub(crate) fn wrong_type(self, expected: &str) -> PyErr {
        match self.value.get_type().name() {
            Ok(found) => {
                PyTypeError::new_err(format!("{} must be {expected}, not {found}", self.name))
            }
            Err(error) => error,
        }
    }
}
