//! The reduction kernel: one codelet, [`Reduce`], for every operation, type and stage.
//!
//! A vertex is given vectors of elements, [`Group`]s that say which elements belong to which
//! result, and a [`Method`] that says what to compute. The work then passes down these modules:
//!
//! ```text
//! vertex      picks the loops for the operation and the types
//! fold        walks each group, and hands blocks of it to the loops
//! runs        first reshapes runs that are too short or too long for them
//! loops       reduce a block to running results
//! cascade     joins the blocks pairwise
//! results     scales, updates, rounds and stores
//! ```
//!
//! There are four kinds of loops, and only the first is compiled for each operator and SIMD level:
//!
//! ```text
//! vectorised  a `kernel` with one pair of the `operators`
//! widen       converts a block for other loops, if no kernel reads its type
//! log_add     finds maxima and sums with other loops, and takes exponentials between them
//! scalar      rounds every step to float16
//! ```
//!
//! Invariant: the order in which elements meet follows from the groups alone, never from the SIMD
//! level, and it is a balanced tree above leaves of a few dozen steps.

mod cascade;
mod cost;
mod fold;
mod group;
mod kernel;
mod log_add;
mod loops;
mod op;
mod operators;
mod results;
mod runs;
mod scalar;
mod vectorised;
mod vertex;
mod widen;

pub use self::group::Group;
pub use self::op::{Method, ReduceOp};
pub use self::vertex::Reduce;
