//! One compiled graph of a runner, and a run of it on the caller's arrays.
//!
//! The engine writes results straight into arrays that are kept here. A caller that only looks at
//! them leaves them for the next run, which then allocates nothing. One that takes them owns them.

use super::array::AnyArray;
use super::builder::{Built, InputPort, OutputPort, Ports};
use super::signature::{InputForm, Signature};
use crate::cancel::Cancellation;
use crate::engine::raw::{AnyView, Loan};
use crate::engine::{Engine, Io, Options, Progress};
use crate::error::{Error, Result};
use crate::profile::Profile;

/// The ways in which a runner's owner watches and stops its runs.
#[derive(Default)]
pub(super) struct Hooks {
    pub(super) cancellation: Option<Cancellation>,
    pub(super) progress: Option<Box<dyn FnMut(Progress) + Send + Sync>>,
}

pub(super) struct Compiled {
    pub(super) signature: Signature,
    engine: Engine,
    ports: Ports,
    /// One for each output, unless the caller has taken it.
    results: Vec<Option<AnyArray>>,
}

impl Compiled {
    pub(super) fn new(built: Built, signature: Signature, options: &Options) -> Result<Self> {
        Ok(Self {
            signature,
            engine: built.graph.compile_with([built.prog], options)?,
            results: built.ports.outputs.iter().map(|_| None).collect(),
            ports: built.ports,
        })
    }

    /// Runs on arrays that the signature takes, and adds any bytes that it copies to the count.
    pub(super) fn run(
        &mut self,
        inputs: &[AnyView<'_>],
        hooks: &mut Hooks,
        copied_bytes: &mut usize,
    ) -> Result<Outputs<'_>> {
        let mut packed = Vec::new();
        for (port, array) in self.ports.inputs.iter().zip(inputs) {
            if let InputPort::Packed(handle) = port {
                let copy = without_repeats(array).to_array()?;
                *copied_bytes += copy.bytes().len();
                packed.push((handle, copy));
            }
        }

        let extent = [self.signature.extent(inputs).unwrap_or(0) as u32];
        let expected_iterations = self.ports.expected_iterations;
        let mut report = hooks.progress.as_mut().map(|report| {
            move |progress| {
                report(Progress {
                    expected_iterations,
                    ..progress
                });
            }
        });

        let mut io = Io::new();
        if let Some(report) = &mut report {
            io = io.on_progress(report);
        }
        if let Some(cancellation) = &hooks.cancellation {
            io = io.cancel_with(cancellation);
        }
        if let Some(handle) = &self.ports.extent {
            io.add_input(handle, &extent);
        }

        for (handle, copy) in &packed {
            io.add_input(handle, copy.bytes());
        }

        let forms = self.signature.inputs.iter();
        for ((port, form), array) in self.ports.inputs.iter().zip(forms).zip(inputs) {
            match port {
                InputPort::Unused | InputPort::Packed(_) => {}
                InputPort::Dense(handle) => {
                    let bytes = array.dense_bytes().expect("it has a dense form's strides");
                    io.add_input(handle, bytes);
                }
                InputPort::Borrowed(handles) => {
                    for (slab, handle) in handles.iter().enumerate() {
                        io.add_loan(handle, loan_of_slab(array, form, slab));
                    }
                }
            }
        }
        for (port, result) in self.ports.outputs.iter().zip(&mut self.results) {
            let array = match result {
                Some(array) => array,
                None => result.insert(AnyArray::zeros(port.dtype, &port.shape)?),
            };
            io.add_output(&port.handle, array.bytes_mut());
        }

        self.engine.run_with(io)?;
        Ok(Outputs {
            ports: &self.ports.outputs,
            results: &mut self.results,
        })
    }

    /// Keeps an array for an output that was taken, if one has its type and shape.
    pub(super) fn recycle(&mut self, array: AnyArray) {
        let mut outputs = self.ports.outputs.iter().zip(&mut self.results);
        let vacancy = outputs.find(|(port, result)| {
            result.is_none() && port.dtype == array.dtype() && port.shape[..] == *array.shape()
        });
        if let Some((_, result)) = vacancy {
            *result = Some(array);
        }
    }

    /// About how much memory it holds once it has run, with every result left in it.
    pub(super) fn bytes(&self) -> usize {
        let outputs = self.ports.outputs.iter();
        let results = outputs.map(|port| port.shape.iter().product::<usize>() * port.dtype.size());
        self.engine.bytes_when_lent() + results.sum::<usize>()
    }

    pub(super) fn profile(&self) -> Profile {
        self.engine.profile()
    }

    pub(super) fn helper_threads(&self) -> usize {
        self.engine.helper_threads()
    }
}

/// One entry of each axis along which an array is broadcast.
fn without_repeats<'a>(array: &AnyView<'a>) -> AnyView<'a> {
    let mut distinct = array.clone();
    for (axis, stride) in array.element_strides().enumerate() {
        if stride == 0 {
            distinct = distinct.slice_axis(axis, 0..1);
        }
    }
    distinct
}

/// The memory of one slab, counted in row-major order of the slab axes.
fn loan_of_slab<'a>(array: &AnyView<'a>, form: &InputForm, mut slab: usize) -> Loan<'a> {
    if form.slab_axes.is_empty() {
        return array.loan();
    }
    let mut part = array.clone();
    for &axis in form.slab_axes.iter().rev() {
        let index = slab % form.shape[axis];
        slab /= form.shape[axis];
        part = part.slice_axis(axis, index..index + 1);
    }
    part.loan()
}

/// The results of a [run](crate::Runner::run), by the names that the operation
/// [gave them](crate::Builder::output).
pub struct Outputs<'a> {
    ports: &'a [OutputPort],
    results: &'a mut [Option<AnyArray>],
}

impl Outputs<'_> {
    /// Looks at a result. Its memory stays with the runner, and serves the next call.
    ///
    /// # Errors
    /// If there is none of this name, or it has been taken.
    #[inline]
    pub fn get(&self, name: &str) -> Result<&AnyArray> {
        let result = self.position(name).and_then(|at| self.results[at].as_ref());
        result.ok_or_else(|| missing(name))
    }

    /// Takes a result away, without copying it.
    ///
    /// # Errors
    /// As [`get`](Self::get).
    pub fn take(&mut self, name: &str) -> Result<AnyArray> {
        let result = self.position(name).and_then(|at| self.results[at].take());
        result.ok_or_else(|| missing(name))
    }

    #[inline]
    fn position(&self, name: &str) -> Option<usize> {
        self.ports.iter().position(|port| port.name == name)
    }
}

fn missing(name: &str) -> Error {
    Error::argument(
        "runner",
        format!("there is no output `{name}`, or it has been taken"),
    )
}

impl std::fmt::Debug for Outputs<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let names = self.ports.iter().map(|port| &port.name);
        f.debug_map().entries(names.zip(&*self.results)).finish()
    }
}
