//! Kernels of non-maximum suppression. Each sees one batch entry, or a run of its boxes, in `float32`.
//!
//! [`Fused`] does a whole entry. The others are the stages of a loop that makes one pick a pass:
//!
//! ```text
//! Load ──▶ records ──▶ Select ──▶ winner ──▶ (Fetch) ──▶ Store, AnyLive
//!             ▲                      │
//!             └────── Suppress ◀─────┘
//! ```
//!
//! A *candidate* is a score above the threshold. Its *index* is its position among the entry's scores, so
//! the lower index is the lower box and then the lower class.
//!
//! Invariant: every kernel measures overlap, decays and breaks ties through `block`, and applies an
//! entry's picks to a score in the order they were made. So all plans give the same bits.

mod block;
mod check;
pub mod cost;
mod fused;
mod pool;
mod record;
mod rules;
mod shard;
mod slots;
mod waiting;
mod winner;

pub use self::check::DataError;
pub use self::fused::Fused;
pub use self::record::Record;
pub use self::rules::{BoxFormat, Rules};
pub use self::shard::{Load, Suppress};
pub use self::slots::{NO_CLASS, NO_INDEX, Store};
pub use self::winner::{AnyLive, Fetch, Select};
