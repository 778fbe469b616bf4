//! The work on one frame that does not depend on the beams, and so is done before the search.
//!
//! A frame is *prepared* in two passes. The first `measure`s logits, to find what turns them into
//! log-probabilities. The second checks the numbers and picks the `shortlist` of likeliest classes.
//! The frame itself is never rewritten: the search looks up the few other classes that it needs.
//!
//! ```text
//! prepared frame   │ normaliser │ blank │ class, log-prob │ class, log-prob │ …
//!                  └──── FrameHead ─────┴──── the shortlist, best first ──────
//! ```
//!
//! Both passes also work on a *slice*, which is a run of whole blocks of a frame's classes. Their
//! results for the slices combine into the very bits that the whole frame gives. So does
//! `abreast`, which does both passes for several small frames at once. The one exception is a
//! class under the [greedy bar](super::FrameFormat::greedy_bar), which cannot change the search,
//! and which any of these ways may list or leave out.

mod abreast;
mod measure;
mod normaliser;
mod prepared;
mod shortlist;
mod slice;
mod stretches;
mod survey;

pub(super) use self::abreast::{Abreast, GROUP};
pub use self::measure::Measure;
pub use self::normaliser::Normaliser;
pub use self::prepared::{FrameHead, Shortlisted};
pub(super) use self::prepared::{split_prepared, write_prepared};
pub(super) use self::shortlist::{Contender, Shortlister};
pub(super) use self::slice::{FrameSlice, is_padding};
