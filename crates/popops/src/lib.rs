//! Reductions, sorting and fused element-wise expressions for poplar-sim.

mod batches;
mod elementwise;
pub mod expr;
mod fill;
mod loops;
mod reduce;
mod slice;
mod sort;
mod topk;

pub use codelets::elementwise::{ArithmeticError, OffsetError};
pub use codelets::reduce::ReduceOp;

pub use self::elementwise::{cast, cast_into, map, map_in_place, map_into, map_many, map_many_into};
pub use self::fill::{fill, iota, zero};
pub use self::loops::{Count, counted_for_loop, counted_loop};
pub use self::reduce::{Accumulation, ReduceParams, Reduction, reduce, reduce_into, reduce_many};
pub use self::slice::{SliceStart, dynamic_slice, dynamic_update};
pub use self::sort::{
    KeyValue, MAX_SORT_LEN, Order, SortJob, SortParams, SortPlan, create_sort_input, sort, sort_in_place,
    sort_key_value, sort_key_value_in_place,
};
pub use self::topk::{TopK, TopKParams, create_top_k_input, top_k, top_k_key_value, top_k_keys};
