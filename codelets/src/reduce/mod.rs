//! The reduction kernel: one codelet, [`Reduce`], for every operation, type and stage.
//!
//! A vertex is given vectors of elements, [`Group`]s that say which elements belong to which
//! result, and a [`Method`] that says what to compute. The work then passes down these modules:
//!
//! ```text
//! vertex     picks the loops for the operation and the type of the running results
//! fold       walks each group, and hands blocks of it to the loops
//! widen      first converts a block, if its elements are narrower than the running results
//! loops      joins the block into the running results, with one of the `operators`
//! cascade    joins the blocks pairwise
//! results    scales, updates, rounds and stores
//! ```
//!
//! Only `loops` is compiled for each operator and SIMD level. The rest is plain code.
//!
//! Invariant: the order in which elements meet follows from the groups alone, never from the SIMD
//! level, and it is a balanced tree above leaves of a few dozen elements.

mod cascade;
mod cost;
mod fold;
mod group;
mod loops;
mod op;
mod operators;
mod results;
mod vertex;
mod widen;

pub use self::group::Group;
pub use self::op::{Method, ReduceOp};
pub use self::vertex::Reduce;
