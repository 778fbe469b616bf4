//! Stable sorting and selection: [`SortRows`] for what one tile holds, and [`MergeRuns`] to join sorted runs.
//!
//! A record is a key, and optionally a value and the key's position in its row, kept as parallel columns.
//! Both codelets read and write keys in their own type, so either can be the first or the last step.

#[cfg(target_arch = "x86_64")]
mod avx2;
mod codelets;
mod format;
mod key;
mod network;
mod order;
mod partition;
mod records;
mod row;
mod runs;
mod select;
#[cfg(test)]
mod tests;
mod two_way;
pub(crate) mod words;

pub use self::codelets::{MergeRuns, SortRows};
pub use self::format::{Format, Positions};
