//! Every way in which building, compiling or running a graph can fail.
//!
//! An error carries its facts as fields, and its message says what happened and what to try. Its
//! `Debug` text is that same message, because `unwrap`, and `?` in `main`, print that text.

mod memory;

use std::ops::Range;

pub use self::memory::{FieldBytes, MemoryCause, OutOfMemory};
use crate::{DType, Fault, Profile, limits};

/// Implements `Debug` as `Display`.
macro_rules! debug_as_display {
    ($($error:ty),*) => {$(
        impl std::fmt::Debug for $error {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(self, f)
            }
        }
    )*};
}

debug_as_display!(Error, CompileError, RunError, OutOfMemory, Fault);

/// The result of any call to the simulator or to a library built on it.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure, by the stage that found it.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A target that describes no machine.
    #[error("invalid target: {0}")]
    Target(String),
    /// A call whose arguments make no sense, such as a slice past the end of its axis.
    #[error("{operation}: {reason}")]
    Argument {
        /// The function that was called.
        operation: &'static str,
        /// What is wrong with its arguments.
        reason: String,
    },
    /// A graph that cannot be compiled.
    #[error(transparent)]
    Compile(Box<CompileError>),
    /// A run that could not start or finish.
    #[error(transparent)]
    Run(Box<RunError>),
}

impl Error {
    /// An [`Error::Argument`], for operations that check what they are given.
    pub fn argument(operation: &'static str, reason: impl Into<String>) -> Self {
        Self::Argument {
            operation,
            reason: reason.into(),
        }
    }

    /// The error that a kernel returned, if that is what stopped the run and its type is `E`.
    pub fn fault<E: std::error::Error + 'static>(&self) -> Option<&E> {
        let Self::Run(error) = self else { return None };
        let RunError::Fault { fault, .. } = &**error else {
            return None;
        };
        fault.downcast_ref()
    }

    /// Whether a [`Cancellation`](crate::Cancellation) stopped the run.
    pub fn is_cancelled(&self) -> bool {
        matches!(self, Self::Run(error) if matches!(**error, RunError::Cancelled))
    }

    /// What fills the fullest tile and what would cure it, if the graph did not fit.
    pub fn out_of_memory(&self) -> Option<&OutOfMemory> {
        let Self::Compile(error) = self else {
            return None;
        };
        match &**error {
            CompileError::OutOfMemory(shortage) => Some(shortage),
            _ => None,
        }
    }

    /// The placement and memory of a graph that did not fit, if that is what went wrong.
    pub fn profile(&self) -> Option<&Profile> {
        self.out_of_memory().map(|shortage| &*shortage.profile)
    }
}

impl From<CompileError> for Error {
    fn from(error: CompileError) -> Self {
        Self::Compile(Box::new(error))
    }
}

impl From<RunError> for Error {
    fn from(error: RunError) -> Self {
        Self::Run(Box::new(error))
    }
}

/// Returns an [`Error::Argument`] from the enclosing function unless a condition holds.
///
/// ```
/// fn halve(n: usize) -> poplar_sim::Result<usize> {
///     poplar_sim::require!(n % 2 == 0, "halve", "{n} is odd");
///     Ok(n / 2)
/// }
/// assert_eq!(halve(3).unwrap_err().to_string(), "halve: 3 is odd");
/// ```
#[macro_export]
macro_rules! require {
    ($condition:expr, $operation:expr, $($reason:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::argument($operation, format!($($reason)+)));
        }
    };
}

/// Why a graph cannot be compiled. Elements are indices into the variable, in row-major order.
#[derive(thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message shows what its fields mean")]
pub enum CompileError {
    /// Part of a variable has no tile.
    #[error(
        "`{variable}`[{elements:?}] is on no tile; map it with `map_to_tile` or `map_linearly`"
    )]
    Unmapped {
        variable: String,
        elements: Range<usize>,
    },
    /// Two writes of one step reach the same element.
    #[error(
        "in `{step}`, {first} and {second} both write `{variable}`[{element}]; \
         give each its own slice, or move one to a later step"
    )]
    WriteRace {
        step: String,
        variable: String,
        element: usize,
        first: String,
        second: String,
    },
    /// One field of a compute set writes what another reads.
    #[error(
        "in `{step}`, {writer} writes `{variable}`[{element}] while {reader} reads it; \
         use one `InOut` field, or move one of them to a later compute set"
    )]
    ReadWriteRace {
        step: String,
        variable: String,
        element: usize,
        writer: String,
        reader: String,
    },
    /// A step writes a constant.
    #[error("`{step}` writes the constant `{variable}`; use a variable with an initial value")]
    WritesConstant { step: String, variable: String },
    /// A variable is read before anything can have written it.
    #[error(
        "`{step}` reads `{variable}` before anything writes it; \
         write it first, or give it an initial value or a host write"
    )]
    Unwritten { step: String, variable: String },
    /// Some tile needs more memory than it has.
    #[error(transparent)]
    OutOfMemory(OutOfMemory),
    /// The program is past [`limits::MAX_STEPS`] or [`limits::MAX_NESTING`].
    #[error(
        "the program has more than {} steps or {} levels of nesting; use loops for what repeats",
        limits::MAX_STEPS,
        limits::MAX_NESTING
    )]
    ProgramTooLarge,
    /// The compiler's own check of its output failed.
    #[error("the compiled form of `{step}` is unsound: {reason}. This is a bug in poplar-sim")]
    Unsound { step: String, reason: &'static str },
}

/// Names one vertex in an error.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VertexName {
    /// The path of its compute set.
    pub compute_set: String,
    /// Its codelet.
    pub codelet: &'static str,
    /// Its position among the vertices of the compute set, in the order they were added.
    pub index: usize,
    /// Its tile.
    pub tile: usize,
}

impl std::fmt::Display for VertexName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self {
            compute_set,
            codelet,
            index,
            tile,
        } = self;
        write!(
            f,
            "vertex {index} of `{}`, {codelet} on tile {tile}",
            crate::profile::display::Name(compute_set)
        )
    }
}

/// Why a run could not start or finish. The engine can run again afterwards.
#[derive(thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message shows what its fields mean")]
pub enum RunError {
    /// A kernel returned an error. Of several in one step, this is the one on the lowest tile.
    #[error("{fault} (in {vertex})")]
    Fault { vertex: VertexName, fault: Fault },
    /// A kernel panicked.
    #[error("a kernel failed: {message} (in {vertex})")]
    Panic { vertex: VertexName, message: String },
    /// The program reached an abort step.
    #[error("the program aborted: {message}")]
    Aborted { message: String },
    /// The run's [`Cancellation`](crate::Cancellation) was raised.
    #[error("the run was cancelled")]
    Cancelled,
    /// An input has no data, or a stream no connection.
    #[error("`{name}` has no data; write it to the engine, or connect it to this run")]
    Unconnected { name: String },
    /// An output was read that the last run did not leave in the engine.
    #[error(
        "`{name}` is not in the engine: no run has finished, or the last one wrote it to the caller"
    )]
    NoResult { name: String },
    /// A host buffer does not suit its handle.
    #[error("`{name}` is {dtype} of shape {shape:?}, but {reason}")]
    HostBuffer {
        name: String,
        dtype: DType,
        shape: Vec<usize>,
        reason: String,
    },
    /// In strict mode, a vertex was handed an element that nothing has written.
    #[error("element {element} of field `{field}`, from `{variable}`, is undefined (in {vertex})")]
    UndefinedInput {
        vertex: VertexName,
        field: &'static str,
        element: usize,
        variable: String,
    },
    /// In strict mode, a vertex left part of an output as it found it.
    #[error("element {element} of output `{field}` was left unwritten (in {vertex})")]
    UnwrittenOutput {
        vertex: VertexName,
        field: &'static str,
        element: usize,
    },
    /// In strict mode, a vertex's result changed with what its outputs or scratch held on entry.
    #[error(
        "element {element} of field `{field}` depends on undefined memory: \
         the kernel reads an output or scratch before writing it (in {vertex})"
    )]
    UndefinedResult {
        vertex: VertexName,
        field: &'static str,
        element: usize,
    },
    /// In strict mode, the host or a branch read an element that nothing has written.
    #[error("`{step}` reads `{variable}`[{element}], which is undefined")]
    UndefinedRead {
        step: String,
        variable: String,
        element: usize,
    },
    /// This computer could not supply the graph's memory.
    #[error("this computer cannot allocate the {bytes} bytes of memory that the graph needs")]
    HostMemory { bytes: usize },
    /// A print step could not write its text.
    #[error("cannot print a tensor: {0}")]
    Print(std::io::Error),
}
