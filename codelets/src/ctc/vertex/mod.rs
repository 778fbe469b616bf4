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
//! | `windowed` | the same, a window of frames at a time |
//! | `stream` | the history of a stream, and its labels' way to the host |
//! | `feed`, `candidates`, `sort`, `update` | the stages of one frame |
//! | `trails`, `labels` | the way from a history on many tiles to the output |

mod candidates;
mod feed;
mod fused;
mod labels;
mod prepare;
mod sliced;
mod sort;
mod stream;
mod trails;
mod update;
mod windowed;

pub use self::candidates::{GenerateCopies, GenerateExtensions, MergeCandidates, SelectExtensions};
pub use self::feed::{FetchFrame, LookUpLabels, RelayFrame};
pub use self::fused::Decode;
pub use self::labels::{ShiftLabels, WriteLabels};
pub use self::prepare::{FindPadding, HeldFrames, PrepareFrames, RefuseProbabilities};
pub use self::sliced::{MeasureBlocks, MergeShortlists, ShortlistSlices};
pub use self::sort::{RankCandidates, ReduceCandidates};
pub use self::stream::{Bookmark, GrowTree, Page, SettleLabels, StartTree, UnwindPaths};
pub use self::trails::{FollowTrails, StartTrails, Trail};
pub use self::update::{RecordWinners, StartBeams, UpdateBeams};
pub use self::windowed::{AdvanceSearch, ChoosePaths, StartSearch};
