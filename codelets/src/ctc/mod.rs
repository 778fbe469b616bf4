//! CTC prefix beam search.
//!
//! A model gives each *frame* of time a probability for each *class*, one of which is the *blank*.
//! A *path* picks a class in every frame, and spells the *labelling* that is left when repeats are
//! joined and blanks dropped. The search keeps the likeliest few labellings, its *beams*, and
//! takes them through the frames one at a time.
//!
//! The modules are layers, and each uses only those above it:
//!
//! | module | job |
//! | --- | --- |
//! | `record`, `order`, `format`, `error` | the ids, keys, sizes and faults that the rest share |
//! | `frame` | plain functions on one frame, which do not depend on the beams |
//! | `search` | plain functions that take the beams through a frame |
//! | [`cost`] | what those functions cost |
//! | `vertex` | the codelets, which only unpack their fields and call the functions |
//! | [`align`] | forced alignment, which starts from the same prepared frames |
//!
//! [`Decode`] calls all of `search` in one vertex, and each staged codelet calls one part of it.
//! The two plans therefore share their arithmetic and their tie rule.
//!
//! ```text
//! once          FindPadding             if there are no lengths
//!               PrepareFrames           or, where a frame is too large for one tile,
//!                                       MeasureBlocks, ShortlistSlices, MergeShortlists
//!               RefuseProbabilities     if nobody said what the numbers are
//!               StartBeams
//!     ┌───────▶ LookUpLabels, FetchFrame, RelayFrame
//!     │         GenerateCopies   GenerateExtensions
//! each frame    MergeCandidates  SelectExtensions
//!     │         RankCandidates, ReduceCandidates      one or more times
//!     └──────── UpdateBeams      RecordWinners
//! once          StartTrails, FollowTrails, ShiftLabels, WriteLabels
//! ```
//!
//! Records such as [`Beam`] travel in integer tensors, and [`words`] gives a record's length.

pub mod align;
pub mod cost;
mod error;
mod format;
mod frame;
mod order;
mod record;
mod search;
mod vertex;

pub use self::error::{DataError, DataProblem};
pub use self::format::{BLOCK_LEN, FrameFormat, InputKind};
pub use self::frame::{FrameHead, Measure, Normaliser, Shortlisted};
pub use self::record::{BeamId, Class, MAX_BEAM_WIDTH, words};
pub use self::search::{Beam, Candidate, Origin, Paths, Spelling, extension_count};
pub use self::vertex::{
    Decode, FetchFrame, FindPadding, FollowTrails, Gain, GenerateCopies, GenerateExtensions,
    HeldFrames, LookUpLabels, MeasureBlocks, MergeCandidates, MergeShortlists, PrepareFrames,
    RankCandidates, RecordWinners, ReduceCandidates, RefuseProbabilities, RelayFrame,
    SelectExtensions, ShiftLabels, ShortlistSlices, StartBeams, StartTrails, Trail, UpdateBeams,
    WriteLabels,
};
