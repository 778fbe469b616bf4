//! Stable sorting and selection: [`SortRows`], [`SortShortRows`] and [`BestOfColumns`] for what one
//! tile holds, and [`MergeRuns`] to join sorted runs.
//!
//! A record is a key, and optionally a value and the key's position in its row, kept as parallel
//! columns. The codelets read and write keys in their own type, so any can be the first or the last
//! step.
//!
//! Inside, nearly everything is a sort or a merge of plain `i32` or `i64` *words*. Each module uses
//! only those below it:
//!
//! ```text
//! short, columns          the vertices for particular shapes
//! codelets                the vertices for any
//! format                  their scratch and their cycles
//! row, bare, runs         sort one row of records, or of keys alone; merge runs
//! select, stretch         discard what cannot be among the first k; find a part of a merge
//! records, order          move the columns, in an order found by sorting keys with their indices
//! scan                    passes that only read a row
//! key                     turns keys of any type into words, called ranks, and back
//! radix, lanes            sort words by their bits; sort many rows of them at once
//! words                   sorts and merges words by comparing them
//! tally                   counts words that have few values
//! bitonic, partition,     the vector loops of `words`
//! two_way
//! network, vectors, avx2  what happens within the registers
//! ```

#[cfg(target_arch = "x86_64")]
mod avx2;
mod bare;
mod bitonic;
mod codelets;
mod columns;
mod format;
mod key;
mod lanes;
mod network;
mod order;
mod partition;
mod radix;
mod records;
mod row;
mod runs;
mod scan;
mod select;
mod short;
mod stretch;
mod tally;
#[cfg(test)]
mod tests;
mod two_way;
mod vectors;
pub(crate) mod words;

pub use self::codelets::{MergeRuns, SortRows};
pub use self::columns::BestOfColumns;
pub use self::format::{Positions, RecordFormat};
pub(crate) use self::key::{Key, Ranker, with_key};
pub use self::lanes::Comparator;
pub(crate) use self::scan::set_bits;
pub use self::short::{ShortRows, SortShortRows};
pub use self::stretch::MAX_RUNS;
