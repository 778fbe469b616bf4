//! The mistakes that compiling finds, in the names that the user gave.

use std::ops::Range;

use super::memory::OutOfMemory;
use crate::limits;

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
