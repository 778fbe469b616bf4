//! `popsim._native`: the calls of a [`Runner`](poplar_sim::Runner), on Python's objects.
//!
//! The typed Python in `../popsim` is what users see. It turns tensors and lists into NumPy arrays,
//! and has the documentation and the classes of the results. This module takes it from there:
//!
//! ```text
//! NumPy arrays ─ `arrays` ──▶ views ──┐                            ┌─ `arrays` ─▶ NumPy arrays
//!                                     ├─▶ `device`: a runner, ─────┤
//! keywords ───── `argument` ▶ params ─┘   without the GIL          └─ `errors` ─▶ exceptions
//! ```
//!
//! Invariants: it computes nothing. Only `arrays` and `interrupt` have `unsafe`. No thread waits
//! for a lock that another holds without the GIL, so the child of a `fork` cannot hang on one.

#![cfg(feature = "extension")]

mod argument;
mod arrays;
mod detection;
mod device;
mod errors;
mod general;
mod indexing;
mod interrupt;
mod machine;
mod networks;
mod speech;

use std::ffi::OsString;

use pyo3::prelude::*;

/// Runs the `popsim` command, and returns its exit status. It takes over the process.
#[pyfunction]
fn command(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| popsim::main(&arguments))
}

/// The native half of popsim. Nothing in it is public.
#[pymodule]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::{
        command,
        detection::{detect, keep, suppress},
        device::{Device, get_num_threads, set_num_threads},
        errors::TileMemoryError,
        general::{argsort, evaluate, reduce, sort, topk},
        indexing::{cumsum, gather, pad, scatter},
        interrupt::become_main_thread,
        machine::{Profile, check_target, read_target},
        networks::{Model, matmul},
        speech::{Decoder, Labelling, LanguageModel, Stream, subtitles},
    };

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        super::arrays::init(module.py())?;
        super::device::init();
        super::interrupt::init();
        module.add("__version__", env!("CARGO_PKG_VERSION"))
    }
}
