//! Kernels that read and write the entries of a table at positions known only at run time.
//!
//! The table is seen as `[outer, entries, inner]` about the indexed axis, and a vertex holds a
//! [`Cell`] of it. Each *lookup* names one entry of the axis. The *slice* is what is read or
//! written: `[outer, lookups, inner]`. A vertex moves the entries that its cell has:
//!
//! ```text
//! axis      0 1 2 3 4 5 6 7
//! cell              e f g h
//! lookups   6 0 4 6
//! slice     g 0 e g           zero bits where another cell has the entry
//! ```
//!
//! | codelet | job |
//! | --- | --- |
//! | [`Locate`] | checks indices of any integer type, and turns them into positions on the axis |
//! | [`Gather`] | reads a slice from a cell |
//! | [`MergeSlices`] | joins the slices that the cells of one axis gave |
//! | [`Scatter`] | combines a slice into a cell |
//! | [`CollectUpdates`], [`ApplyUpdates`] | the same, with tiles sharing the lookups |
//! | [`CombineVectors`] | combines whole vectors, for the collectives |
//!
//! Each loop is an ordinary function that is compiled once, since memory bounds them all.

mod cell;
mod combine;
mod gather;
mod locate;
mod scatter;

pub use self::cell::{Cell, Lookups, OffsetError};
pub use self::combine::{Combine, CombineVectors};
pub use self::gather::{Gather, MergeSlices};
pub use self::locate::{IndexError, Locate};
pub use self::scatter::{ApplyUpdates, CollectUpdates, Scatter};
