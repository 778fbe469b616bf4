//! Forced alignment: when was each label of a known text said?
//!
//! The frames are checked and normalised by the same vertices as for a search. The text is checked
//! too, and then one of two strategies finds the likeliest path that spells it.
//! [`codelets::ctc::align`] explains the table that they both work on.

mod arrays;
mod fused;
mod operands;
mod operation;
mod plan;
mod staged;

pub use self::arrays::AlignOps;
pub use self::operands::{Aligned, Texts};
pub use self::operation::align;
pub use self::plan::{AlignParams, AlignPlan};
