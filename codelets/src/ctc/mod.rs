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
//! | `record`, `spelling`, `error` | the ids, hashes and faults that the rest share |
//! | `lanes` | arithmetic on a block of beams or classes |
//! | `history`, `format`, `tree` | what a search writes down, what it is told, and what a stream keeps |
//! | `scorer` | what ranks a labelling besides its sound |
//! | `frame` | plain functions on one frame, which do not depend on the beams |
//! | `search` | the parts of one frame of the plain search, for many tiles to share |
//! | [`cost`] | what the functions cost |
//! | `serial` | a whole search on one worker, with any scorer, margin and times |
//! | `vertex` | the codelets, which only unpack their fields and call the functions |
//! | [`align`] | forced alignment, which starts from the same prepared frames |
//!
//! [`Decode`] runs `serial` from start to end, and [`AdvanceSearch`] runs it for a window of frames.
//! The staged plan has a codelet for each part of `search`:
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
mod history;
mod lanes;
mod record;
mod scorer;
mod search;
mod serial;
mod spelling;
mod tree;
mod vertex;

pub use self::error::{DataError, DataProblem, ScorerError};
pub use self::format::{BLOCK_LEN, FrameFormat, InputKind, SearchFormat};
pub use self::frame::{FrameHead, Measure, Normaliser, Shortlisted};
pub use self::history::{Descent, HistoryFormat, Place, TimedLabel};
pub use self::record::{BeamId, Class, MAX_BEAM_WIDTH, words};
pub use self::scorer::{AnyScorer, Bound, Outlook, Scorer};
pub use self::search::{Beam, Candidate, Origin, Paths, extension_count};
pub use self::serial::search_len;
pub use self::spelling::Spelling;
pub use self::tree::tree_words;
pub use self::vertex::*;
