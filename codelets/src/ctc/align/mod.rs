//! Forced alignment: the likeliest path through the frames that spells a given text.
//!
//! This is Viterbi's algorithm on a *table* with a row for each frame and a *column* for each
//! label. A cell has two states, the label and the blank before it, and holds for each the cost of
//! the cheapest path that gets there. A last column has the blank that follows the text. A last
//! row, which is no frame and costs nothing, lets every path end in that one state.
//!
//! ```text
//!             _ C   _ A   _ T   _
//! frame 0     ●
//! frame 1       ●
//! frame 2             ●             from one row to the next a path stays, takes the next
//! frame 3             ●             state, or skips a blank between labels that differ
//! frame 4                   ●
//! last row                      ●
//! ```
//!
//! A class's *cost* in a frame is how far its log-probability falls short of the frame's best. That
//! ranks paths as their probabilities do, and is never negative, so a path's cost only grows. Costs
//! are `f64`, and a cell's value does not depend on the order in which the table is filled.
//!
//! An hour's table has 10¹⁰ cells, so it is never stored. There are two ways round that, which find
//! the same path:
//!
//! | codelets | method |
//! | --- | --- |
//! | [`Align`] | one vertex fills only the cells that could be on the best path, and keeps a row now and then |
//! | [`FillBlock`], [`TraceBlock`] | a vertex for each block of the table fills all of it, and keeps its edges |
//!
//! Either then follows the path back from the end, and fills the blocks that it crosses a second
//! time to learn its moves. [`PrepareText`] comes before both.
//!
//! Each module uses only those before it: `error`, `column`, `row`, [`cost`], `table`, `trace`,
//! `sweep`, and the codelets in `text`, `fused` and `staged`.

mod column;
pub mod cost;
mod error;
mod fused;
mod row;
mod staged;
mod sweep;
mod table;
mod text;
mod trace;

pub use self::error::AlignError;
pub use self::fused::Align;
pub use self::row::moves_len;
pub use self::staged::{FillBlock, Place, TraceBlock};
pub use self::table::workspace_len;
pub use self::text::PrepareText;
pub use self::trace::Cursor;
