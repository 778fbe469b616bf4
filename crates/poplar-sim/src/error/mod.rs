//! Every way in which building, compiling or running a graph can fail.
//!
//! An error carries its facts as fields, and its message says what happened and what to try. Its
//! `Debug` text is that same message, because `unwrap`, and `?` in `main`, print that text.

mod compile;
mod element;
mod fault;
mod memory;
mod run;
mod unused;
mod vertex;

pub use self::compile::CompileError;
pub use self::element::ElementName;
pub use self::fault::Fault;
pub use self::memory::{FieldBytes, MemoryCause, OutOfMemory};
pub use self::run::RunError;
pub use self::unused::UnusedWriter;
pub use self::vertex::VertexName;
use crate::profile::Profile;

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

pub(crate) use require;
