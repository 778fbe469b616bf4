//! What one run borrows from its caller.
//!
//! An [`Io`] only collects handles with their data, with the element types erased. The engine
//! checks them against its ports when the run starts.

use std::io::Write;

use ndarray::{ArrayView, ArrayViewMut, Dimension};
use smallvec::SmallVec;

use super::raw::Loan;
use crate::cancel::Cancellation;
use crate::dtype::{Element, Type};
use crate::graph::{Handle, HostRead, HostWrite, InputStream, OutputStream};

/// The arrays, streams and callbacks of one [run](crate::Engine::run_with).
///
/// An array that is all of one variable, in order, is used where it lies and never copied, unless
/// the program overwrites that input or needs that output's earlier value.
///
/// ```
/// use poplar_sim::prelude::*;
///
/// let mut graph = Graph::new(Target::host());
/// let from = graph.variable_on::<i32>("from", [2, 2], 0)?;
/// let to = graph.clone_like("to", &from)?;
/// let input = graph.host_write("from", &from)?;
/// let output = graph.host_read("to", &to)?;
/// let mut engine = graph.compile(Program::copy(&from.transpose()?, &to))?;
///
/// let matrix = ndarray::array![[1, 2], [3, 4]];
/// let mut result = [0; 4];
/// engine.run_with(Io::new().input_array(&input, matrix.view()).output(&output, &mut result))?;
/// assert_eq!(result, [1, 3, 2, 4]);
/// # Ok::<(), poplar_sim::Error>(())
/// ```
#[derive(Default)]
#[must_use]
pub struct Io<'a> {
    pub(super) program: usize,
    pub(super) adds_to_profile: bool,
    pub(super) bindings: SmallVec<[Binding<'a>; 8]>,
    pub(super) printer: Option<&'a mut dyn Write>,
    pub(super) progress: Option<&'a mut dyn FnMut(Progress)>,
    pub(super) cancellation: Option<&'a Cancellation>,
}

/// How far a run has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The steps executed.
    pub steps: u64,
    /// The passes through loop bodies, of all loops together.
    pub iterations: u64,
    /// How many such passes there will be at most, if an operation of a [`Runner`](crate::Runner)
    /// has said so.
    pub expected_iterations: Option<u64>,
}

pub(super) struct Binding<'a> {
    pub(super) handle: Handle,
    /// The shape of an `ndarray` view, which must be the tensor's.
    pub(super) shape: Option<SmallVec<[usize; 4]>>,
    pub(super) data: Data<'a>,
}

pub(super) type Producer<'a> = Box<dyn FnMut(&mut [u8]) + 'a>;
type Consumer<'a> = Box<dyn FnMut(&[u8]) + 'a>;

pub(super) enum Data<'a> {
    Input(&'a [u8]),
    Output(&'a mut [u8]),
    /// The memory of a borrowed variable.
    Loan(Loan<'a>),
    /// A stream's ring buffer, and the next byte of it.
    Ring(&'a [u8], usize),
    Producer(Producer<'a>),
    Consumer(Consumer<'a>),
}

impl<'a> Io<'a> {
    /// Borrows nothing, and runs the first program.
    pub fn new() -> Self {
        Self::default()
    }

    /// Runs another of the programs that were compiled together.
    pub fn program(self, index: usize) -> Self {
        Self {
            program: index,
            ..self
        }
    }

    /// Counts this run on top of those before it, so that the [profile](crate::Engine::profile)
    /// covers a job that takes several runs.
    pub fn adding_to_profile(self) -> Self {
        Self {
            adds_to_profile: true,
            ..self
        }
    }

    fn add(&mut self, handle: Handle, data: Data<'a>) {
        self.bindings.push(Binding {
            handle,
            shape: None,
            data,
        });
    }

    fn bind(mut self, handle: Handle, data: Data<'a>) -> Self {
        self.add(handle, data);
        self
    }

    // An `Io` is several hundred bytes, so a runner's small calls fill one in place.

    pub(crate) fn add_input<T: Type>(&mut self, handle: &HostWrite<T>, data: &'a [T::Unit]) {
        self.add(handle.handle, Data::Input(bytemuck::cast_slice(data)));
    }

    pub(crate) fn add_loan(&mut self, handle: &HostWrite, loan: Loan<'a>) {
        self.add(handle.handle, Data::Loan(loan));
    }

    pub(crate) fn add_output<T: Type>(&mut self, handle: &HostRead<T>, data: &'a mut [T::Unit]) {
        self.add(handle.handle, Data::Output(bytemuck::cast_slice_mut(data)));
    }

    /// Supplies an input, in row-major order, for this run alone.
    pub fn input<T: Type>(mut self, handle: &HostWrite<T>, data: &'a [T::Unit]) -> Self {
        self.add_input(handle, data);
        self
    }

    /// Supplies an input from a view of the tensor's shape, for this run alone. A view that is not
    /// in row-major order is copied.
    pub fn input_array<T: Element, D: Dimension + 'a>(
        mut self,
        handle: &HostWrite<T>,
        array: ArrayView<'a, T, D>,
    ) -> Self {
        let shape = Some(array.shape().into());
        let data = match array.to_slice() {
            Some(elements) => Data::Input(bytemuck::cast_slice(elements)),
            None => Data::Producer(Box::new(move |bytes| {
                // The engine has checked the shape by now.
                if let Ok(mut in_order) =
                    ArrayViewMut::from_shape(array.raw_dim(), bytemuck::cast_slice_mut(bytes))
                {
                    in_order.assign(&array);
                }
            })),
        };
        self.bindings.push(Binding {
            handle: handle.handle,
            shape,
            data,
        });
        self
    }

    /// Receives an output, in row-major order. If the run fails, its contents are unspecified.
    pub fn output<T: Type>(mut self, handle: &HostRead<T>, data: &'a mut [T::Unit]) -> Self {
        self.add_output(handle, data);
        self
    }

    /// Feeds a stream from a ring buffer, which holds a whole number of transfers and starts again
    /// at its end.
    pub fn stream_from<T: Element>(self, stream: &InputStream<T>, ring: &'a [T]) -> Self {
        self.bind(stream.handle, Data::Ring(bytemuck::cast_slice(ring), 0))
    }

    /// Feeds a stream from a function that fills each transfer.
    pub fn stream_from_fn<T: Element>(
        self,
        stream: &InputStream<T>,
        mut fill: impl FnMut(&mut [T]) + 'a,
    ) -> Self {
        self.bind(
            stream.handle,
            Data::Producer(Box::new(move |bytes| fill(bytemuck::cast_slice_mut(bytes)))),
        )
    }

    /// Appends each transfer of a stream to a vector.
    pub fn stream_to<T: Element>(self, stream: &OutputStream<T>, all: &'a mut Vec<T>) -> Self {
        self.stream_to_fn(stream, |elements| all.extend_from_slice(elements))
    }

    /// Hands each transfer of a stream to a function.
    pub fn stream_to_fn<T: Element>(
        self,
        stream: &OutputStream<T>,
        mut take: impl FnMut(&[T]) + 'a,
    ) -> Self {
        self.bind(
            stream.handle,
            Data::Consumer(Box::new(move |bytes| take(bytemuck::cast_slice(bytes)))),
        )
    }

    /// Sends the text of print steps here, instead of to standard output.
    pub fn print_to(self, printer: &'a mut dyn Write) -> Self {
        Self {
            printer: Some(printer),
            ..self
        }
    }

    /// Stops the run when the flag is raised.
    pub fn cancel_with(self, cancellation: &'a Cancellation) -> Self {
        Self {
            cancellation: Some(cancellation),
            ..self
        }
    }

    /// Calls a function after every pass through a loop body. Keep it quick.
    pub fn on_progress(self, progress: &'a mut dyn FnMut(Progress)) -> Self {
        Self {
            progress: Some(progress),
            ..self
        }
    }
}
