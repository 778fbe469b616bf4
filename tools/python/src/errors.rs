//! The libraries' errors as Python's exceptions.
//!
//! A library's message names no argument, and says "the beam width". Here it gets the caller's
//! word for that, `beam_width`, and the argument that cures it.

use std::any::Any;
use std::fmt::Display;
use std::io::{self, ErrorKind};
use std::path::Path;

use poplar_sim::{Error, RunError};
use popnn::ctc::{self, DataProblem};
use popnn::nms;
use pyo3::exceptions::{PyMemoryError, PyOSError, PyValueError};
use pyo3::{PyErr, create_exception};

create_exception!(
    popsim,
    TileMemoryError,
    PyMemoryError,
    "A call does not fit the tiles of a simulated machine. Its profile is the machine's last."
);

/// Phrases of the libraries' messages, each with what a Python caller knows it as.
pub(crate) type Names = &'static [(&'static str, &'static str)];

pub(crate) fn of(error: &Error, names: Names) -> PyErr {
    if let Some(full) = error.out_of_memory() {
        let cure = "Give the target more tiles or ipus, or a larger bytes_per_tile, or call it \
                    outside simulate()";
        return TileMemoryError::new_err(format!("{}. {cure}", full.facts()));
    }

    let message = match error {
        Error::Argument { reason, .. } => reason.clone(),
        Error::Run(run) => match &**run {
            RunError::HostMemory { .. } => return PyMemoryError::new_err(error.to_string()),
            // Bad data is about frames and boxes, so the vertex that found it is left out.
            RunError::Fault { fault, .. } => format!("{fault}{}", cure_for_data(error)),
            RunError::Panic { .. } => format!("{error}; {AFTER_A_PANIC}"),
            _ => error.to_string(),
        },
        _ => error.to_string(),
    };
    value_error(message, names)
}

/// [`of`], for an error that needs no names.
pub(crate) fn plain(error: Error) -> PyErr {
    of(&error, &[])
}

pub(crate) fn value_error(message: impl Display, names: Names) -> PyErr {
    let rename = |message: String, &(phrase, name)| message.replacen::<&str>(phrase, name, 1);
    PyValueError::new_err(names.iter().fold(message.to_string(), rename))
}

fn cure_for_data(error: &Error) -> &'static str {
    match (error.fault(), error.fault()) {
        (Some(ctc::DataError::LooksLikeProbabilities), _) => {
            r#"; pass input="probs", or input="logits" if it is not"#
        }
        (
            Some(ctc::DataError::Frame {
                problem: DataProblem::OutOfRange { .. },
                ..
            }),
            _,
        ) => "; check that the decoder's input= says what the data is",
        (_, Some(nms::DataError::HeadScore { .. })) => "; check layout, transposed and extras",
        _ => "",
    }
}

const AFTER_A_PANIC: &str =
    "unless another thread changed an array during the call, this is a fault in popsim";

pub(crate) fn of_panic(payload: &(dyn Any + Send)) -> PyErr {
    let formatted = payload.downcast_ref::<String>().map(String::as_str);
    let message = formatted.or_else(|| payload.downcast_ref().copied());
    let message = message.unwrap_or("the call failed");
    PyValueError::new_err(format!("{message}; {AFTER_A_PANIC}"))
}

/// An error of the system becomes the subclass of `OSError` that `open` would raise, and one about
/// a file's contents a `ValueError`.
pub(crate) fn of_file(error: &io::Error, path: &Path) -> PyErr {
    if let Some(number) = error.raw_os_error().filter(|_| cfg!(unix)) {
        let message = error.to_string();
        let (reason, _) = message.split_once(" (os error").unwrap_or((&message, ""));
        return PyOSError::new_err((number, reason.to_owned(), path.as_os_str().to_owned()));
    }

    let message = format!("{path:?}: {error}");
    match error.kind() {
        ErrorKind::InvalidData | ErrorKind::InvalidInput | ErrorKind::FileTooLarge => {
            PyValueError::new_err(message)
        }
        kind => io::Error::new(kind, message).into(),
    }
}
