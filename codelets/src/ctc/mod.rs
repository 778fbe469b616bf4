//! CTC prefix beam search.
//!
//! The search itself is a few plain functions, in `frame`, `candidate` and `beam`. [`Decode`] calls them all
//! in one vertex, and each staged codelet calls one, so both plans share their arithmetic and tie rule.
//!
//! ```text
//!               PrepareFrames          once: check, normalise and shortlist each frame
//!     ┌───────▶ FetchFrame, RelayFrame
//!     │         GenerateCopies   GenerateExtensions
//! each frame    MergeCandidates  SelectExtensions
//!     │         RankCandidates, ReduceCandidates      one or more times
//!     └──────── UpdateBeams      RecordWinners
//!               TracePaths, WriteOutput                once: follow the history back
//! ```
//!
//! Records travel in `u32` and `i64` tensors; [`words`] gives a record's length.

mod beam;
mod candidate;
pub mod cost;
mod feed;
mod frame;
mod fused;
mod history;
mod prepare;
mod sort;
mod stages;

pub use self::beam::{Beam, Spelling};
pub use self::candidate::{Candidate, Paths, extension_count};
pub use self::feed::{FetchFrame, RelayFrame};
pub use self::frame::{DataError, DataProblem, Format, FrameHead, InputKind, Shortlisted};
pub use self::fused::Decode;
pub use self::history::{RecordWinners, TracePaths, WriteOutput};
pub use self::prepare::PrepareFrames;
pub use self::sort::{RankCandidates, ReduceCandidates};
pub use self::stages::{
    GenerateCopies, GenerateExtensions, MergeCandidates, SelectExtensions, UpdateBeams,
};

/// The widest beam. A candidate's number has 16 bits for its beam, and 16 for its place in the shortlist.
pub const MAX_BEAM_WIDTH: usize = 1 << 14;

/// No label, or no beam.
pub const NONE: u32 = u32::MAX;

/// The log of probability zero.
const IMPOSSIBLE: f32 = f32::NEG_INFINITY;

/// The `u32`s in a record.
pub const fn words<R>() -> usize {
    size_of::<R>() / size_of::<u32>()
}
