//! Reads and writes the entries of a table at indices that are known only at run time.
//!
//! A graph is fixed before it runs, so no exchange can depend on an index. Instead the table is cut
//! into *cells*, and the indices go to the cells. Each cell gives a whole slice, with zeros for the
//! entries that it lacks, and the slices of one *stack* of cells are then merged:
//!
//! ```text
//!            stack 0   stack 1                    stack 0   stack 1
//! entry 0    a a       a a                        0 0       0 0
//! entry 1    b b       b b       entries 2, 1     b b       b b      merged   c c c c
//!            -------   -------   ───────────▶     -------   -------  ─────▶   b b b b
//! entry 2    c c       c c                        c c       c c
//! entry 3    d d       d d                        0 0       0 0
//! ```
//!
//! So what is exchanged is the slice, times the depth of a stack, and narrow stacks are cheapest. A
//! scatter runs the other way, and needs no merge.
//!
//! | module | job |
//! | --- | --- |
//! | `gather`, `scatter`, `slice` | the operations, which check their arguments |
//! | `table` | says what is looked up, and connects a cell to a vertex |
//! | `read`, `write` | add the vertices |
//! | `plan`, `cost` | choose between the table's own mapping and a better one, by their cycles |

mod cost;
mod gather;
mod plan;
mod read;
mod scatter;
mod slice;
mod table;
mod write;

pub use self::cost::IndexJob;
pub use self::gather::{GatherParams, create_gather_table, gather};
pub use self::plan::IndexPlan;
pub use self::scatter::{ScatterParams, scatter, scatter_in_place};
pub use self::slice::{SliceStart, dynamic_slice, dynamic_update};
