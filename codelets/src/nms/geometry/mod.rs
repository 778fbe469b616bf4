//! Which candidates a pick overlaps, and what that does to their scores.
//!
//! Candidates lie sixteen to a [`Leaf`], each with its *bounds*: the upright box itself, or one
//! that holds a rotated box. A [`Hull`] sums a leaf up, so that most leaves can be ruled out
//! sixteen at a time. Upright boxes of ordinary size are then measured in vectors, and the others
//! one at a time, by `rescale` and `rotated`.

mod candidate;
mod hull;
mod leaf;
mod rescale;
mod rotated;

pub(super) use self::candidate::{BoxCandidate, Pick, PickList, Picks, pick_words};
pub(super) use self::hull::{Hull, Hulls, hull_words};
pub(super) use self::leaf::{Leaf, decay_factors, leaf_words};
