//! The staged plan: an entry's boxes lie in *shards* on many tiles, and a loop makes several picks
//! in each pass.
//!
//! Each shard *offers* its few best candidates, and names its *bar*: the best that it did not
//! offer. Whatever beats every shard's bar is known to be among the entry's very best, and goes on
//! a *shortlist*. NMS of that list alone gives the entry's next picks, for as long as they beat the
//! bars, since no other score can rise. The picks go back to the shards as *news*.
//!
//! ```text
//! LoadShard ──▶ offers ──▶ Select ──▶ shortlist ──▶ (Fetch) ──▶ Decide ──▶ Store, AnyLive
//!                 ▲                                               │
//!                 └────────────── Suppress ◀────── news ──────────┘
//! ```
//!
//! Where the picks are many, the stages of `parcel` come first. They give each shard the boxes of
//! one part of the image, so that it can dismiss most picks with a glance at its hull.

mod decide;
mod parcel;
mod record;
mod select;
mod shard;
mod state;
mod store;

pub use self::decide::Decide;
pub use self::parcel::{PackParcels, ParcelForm, SortParcels, UnpackParcels};
pub use self::record::{MOST_OFFERED, OfferForm, news_words};
pub use self::select::{Fetch, Select};
pub use self::shard::{LoadShard, ShardSetting, Suppress};
pub use self::state::{SHARD_GRAIN, shard_words};
pub use self::store::{AnyLive, Store};
