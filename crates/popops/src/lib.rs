//! Reductions, sorting and fused element-wise expressions for poplar-sim.

mod batches;
mod elementwise;
pub mod expr;
mod fill;
mod loops;
mod slice;

pub use codelets::elementwise::{ArithmeticError, OffsetError};

pub use self::elementwise::{cast, cast_into, map, map_in_place, map_into, map_many, map_many_into};
pub use self::fill::{fill, iota, zero};
pub use self::loops::{Count, counted_for_loop, counted_loop};
pub use self::slice::{SliceStart, dynamic_slice, dynamic_update};
