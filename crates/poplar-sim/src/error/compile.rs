//! The mistakes that compiling finds, in the names that the user gave.

use std::ops::Range;

use super::element::ElementName;
use super::memory::OutOfMemory;
use super::unused::UnusedWriter;
use crate::limits;

/// Why a graph cannot be compiled. A range of elements counts through the variable in row-major
/// order.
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
        "in `{step}`, {first} and {second} both write {element}; \
         give each its own slice, or move one to a later step"
    )]
    WriteRace {
        step: String,
        element: ElementName,
        first: String,
        second: String,
    },
    /// One field of a compute set writes what another reads.
    #[error(
        "in `{step}`, {writer} writes {element} while {reader} reads it; \
         write to a second variable, use one `InOut` field, or move one of them to a later \
         compute set"
    )]
    ReadWriteRace {
        step: String,
        element: ElementName,
        writer: String,
        reader: String,
    },
    /// A step writes a constant.
    #[error("`{step}` writes the constant `{variable}`; use a variable with an initial value")]
    WritesConstant { step: String, variable: String },
    /// A variable is read before anything can have written it.
    #[error(
        "`{step}` reads `{variable}` before anything writes it{}",
        UnusedWriter::or(
            .unused_writer,
            "; write it first, or give it an initial value or a host write"
        )
    )]
    Unwritten {
        step: String,
        variable: String,
        unused_writer: Option<UnusedWriter>,
    },
    /// The host reads a variable that nothing writes.
    #[error(
        "the host reads `{variable}` through the handle `{handle}`, but nothing writes it{}",
        UnusedWriter::or(.unused_writer, "; add a step that does, or give it an initial value")
    )]
    UnwrittenResult {
        handle: String,
        variable: String,
        unused_writer: Option<UnusedWriter>,
    },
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
