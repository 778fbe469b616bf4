//! Kernels of non-maximum suppression. Each sees one batch entry, or a run of its boxes.
//!
//! A *candidate* is a score above the threshold. Its *index* is its position among the entry's
//! scores, so the lower index is the lower box and then the lower class. NMS *picks* the best
//! candidate, lets it remove or decay those that it overlaps, and starts again. Each pick fills
//! one *slot* of the result.
//!
//! [`Fused`] does a whole entry in one vertex. The other kernels are the stages of a loop that
//! makes one pick a pass:
//!
//! ```text
//! LoadShard ──▶ records ──▶ Select ──▶ winner ──▶ (Fetch) ──▶ Store, AnyLive
//!                  ▲                      │
//!                  └────── Suppress ◀─────┘
//! ```
//!
//! Kernels compute with coordinates of a type `C` and scores of a type `P`, each `f32` or `f64`.
//! Scores and classes of other types go through [`ReadScores`] and [`ReadClasses`] first. Boxes
//! stay in their own type, and are converted one at a time when they are needed.
//!
//! A kernel with an `extent` field can serve a run that has fewer boxes than the graph has room
//! for. It touches no input past that number of boxes.
//!
//! Invariant: every kernel measures overlap, decays and breaks ties through `block`, and applies an
//! entry's picks to a score in the order they were made. So all plans give the same bits.

mod block;
mod boxes;
pub mod cost;
mod error;
mod fused;
mod numbers;
mod read;
mod real;
mod record;
mod rescale;
mod rules;
mod shard;
mod slots;
mod winner;

pub use self::error::DataError;
pub use self::fused::{Fused, FusedMethod};
pub use self::read::{ReadClasses, ReadScores};
pub use self::real::{Lanes, Real, computed_in};
pub use self::record::{NO_CANDIDATE, Record, key_words};
pub use self::rules::{BoxFormat, NO_CLASS, NO_INDEX, Rules};
pub use self::shard::{LoadShard, SHARD_GRAIN, Suppress, lane_words};
pub use self::slots::{CollectBoxes, Store};
pub use self::winner::{AnyLive, Fetch, Select};
