//! Kernels of non-maximum suppression.
//!
//! A *candidate* is a score above the threshold. Its *index* is its position among its batch
//! entry's scores, so the lower index is the lower box and then the lower class. NMS *picks* the
//! best candidate, lets it remove or decay those that it overlaps, and starts again. Each pick
//! fills one *slot* of the result.
//!
//! There is one such loop, in `contest`, and what varies is in its [`Rules`]. [`Fused`] runs it on
//! whole entries. The kernels of `staged` spread an entry over tiles, and run it again and again on
//! a shortlist of the best candidates. [`Sift`] comes before either, if the scores need more than
//! one threshold to become candidates:
//!
//! ```text
//!                                 ┌──▶ Fused ─────────────────────────────────┐
//! scores, or a head ──▶ (Sift) ───┤                                           ├──▶ slots
//!                                 └──▶ shards ──▶ shortlist ──▶ Decide ──▶ Store
//!                                        ▲                        │
//!                                        └──────── picks ─────────┘
//! ```
//!
//! Kernels compute with coordinates of a type `C` and scores of a type `P`, each `f32` or `f64`.
//! Scores and classes of other types go through [`Sift`] and [`ReadClasses`] first. Boxes stay in
//! their own type, and are converted one at a time when they are needed.
//!
//! A kernel with an `extent` field can serve a run that has fewer boxes than the graph has room
//! for. It touches no input past that number of boxes.
//!
//! Invariant: every kernel measures overlap and decays through `geometry`, breaks ties through
//! `key`, and applies an entry's picks to a score in the order they were made. So all plans give
//! the same bits.

mod boxes;
mod contest;
pub mod cost;
mod error;
mod fused;
mod geometry;
mod key;
mod lanes;
mod layout;
mod numbers;
mod real;
mod referee;
mod rules;
mod scan;
mod sift;
mod slots;
mod staged;

pub use self::boxes::Span;
pub use self::contest::Method;
pub use self::error::DataError;
pub use self::fused::{CollectBoxes, Fused};
pub use self::lanes::Lanes;
pub use self::layout::{BoxFormat, Layout, NO_CLASS, NO_INDEX};
pub use self::real::{Real, computed_in};
pub use self::referee::tally_words;
pub use self::rules::{Decay, Overlap, Rules};
pub use self::sift::{HeadChannels, ReadClasses, Sieve, Sift};
pub use self::staged::{
    AnyLive, Decide, Fetch, LoadShard, MOST_OFFERED, OfferForm, PackParcels, ParcelForm,
    SHARD_GRAIN, Select, ShardSetting, SortParcels, Store, Suppress, UnpackParcels, news_words,
    shard_words,
};
