//! The codelets of the search.
//!
//! An entry's frames are spread over tiles by time. A *holder* has some consecutive frames, with
//! their shortlists and their part of the history.
//!
//! Invariant: no kernel reads a frame past its entry's length, or counts the rows of a field of
//! frames. A run on fewer frames than the graph has room for may cut those fields short.
//!
//! | module | job |
//! | --- | --- |
//! | `prepare`, `sliced` | the work before the search, on whole frames and on slices of them |
//! | `fused` | the whole search of an entry in one vertex |
//! | `feed`, `candidates`, `sort`, `update` | the stages of one frame |
//! | `trails`, `labels` | the staged plan's way from the history to the output |

mod candidates;
mod feed;
mod fused;
mod labels;
mod prepare;
mod sliced;
mod sort;
mod trails;
mod update;

pub use self::candidates::{GenerateCopies, GenerateExtensions, MergeCandidates, SelectExtensions};
pub use self::feed::{FetchFrame, LookUpLabels, RelayFrame};
pub use self::fused::Decode;
pub use self::labels::{ShiftLabels, WriteLabels};
pub use self::prepare::{FindPadding, HeldFrames, PrepareFrames, RefuseProbabilities};
pub use self::sliced::{MeasureBlocks, MergeShortlists, ShortlistSlices};
pub use self::sort::{RankCandidates, ReduceCandidates};
pub use self::trails::{FollowTrails, Gain, StartTrails, Trail};
pub use self::update::{RecordWinners, StartBeams, UpdateBeams};
