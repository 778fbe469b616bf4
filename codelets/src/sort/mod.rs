//! Stable sorting and selection: [`SortRows`] for what one tile holds, and [`MergeRuns`] to join
//! sorted runs.
//!
//! A record is a key, and optionally a value and the key's position in its row, kept as parallel
//! columns. Both codelets read and write keys in their own type, so either can be the first or the
//! last step.
//!
//! Inside, everything is a sort or a merge of plain `i32` or `i64` *words*. Each module uses only
//! those below it:
//!
//! ```text
//! codelets, format        the vertices, their scratch and their cycles
//! row, runs               sort one row; merge two runs
//! select                  discards what cannot be among the first k
//! records, order          move the columns, in an order found by sorting keys with their indices
//! key                     turns keys of any type into words, called ranks, and back
//! words                   sorts and merges words
//! partition, two_way      its vector loops
//! network, vectors, avx2  what happens within the registers
//! ```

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
mod vectors;
pub(crate) mod words;

pub use self::codelets::{MergeRuns, SortRows};
pub use self::format::{Positions, RecordFormat};
pub(crate) use self::key::{Key, Ranker, with_key};
pub(crate) use self::vectors::Lane;
