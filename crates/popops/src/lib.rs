//! General operations for [`poplar_sim`] graphs. They take any view and any mapping, on every
//! target, and never remap their caller's tensors. To call one on `ndarray` arrays, without a
//! graph, see [`ArrayOps`].
//!
//! | family | start at |
//! | --- | --- |
//! | reductions | [`reduce()`], [`reduce_many`] |
//! | sorting and selection | [`sort()`], [`argsort`], [`sort_key_value`], [`top_k`] |
//! | fused element-wise expressions | [`map`], [`expr`], [`cast`] |
//! | indexing | [`gather`], [`scatter`], [`dynamic_slice`] |
//! | collectives across chips | [`all_reduce`], [`reduce_scatter`], [`all_gather`] |
//! | random numbers | [`Generator`], [`uniform`], [`normal`] |
//! | the rest | [`cumsum()`], [`pad()`], [`fill()`], [`iota`], [`counted_for_loop`] |
//!
//! Each adds variables and vertices to a graph, and steps to a sequence:
//!
//! ```
//! use poplar_sim::prelude::*;
//! use popops::TopKParams;
//! use popops::expr::{_1, abs};
//!
//! let mut graph = Graph::new(Target::host());
//! let mut prog = Sequence::new();
//! let x = graph.variable::<f32>("x", [4])?;
//! graph.map_linearly(&x)?;
//! let sizes = popops::map(&mut graph, &mut prog, &abs(_1), &[&x])?;
//! let largest = popops::top_k(&mut graph, &mut prog, &sizes, &TopKParams::largest(2))?;
//!
//! let input = graph.host_write("x", &x)?;
//! let output = graph.host_read("indices", &largest.indices)?;
//! let mut engine = graph.compile(prog)?;
//! engine.run_with(Io::new().input(&input, &[1.0, -7.0, 3.0, 0.5]))?;
//! assert_eq!(engine.read(&output)?, [1, 2]);
//! # Ok::<(), poplar_sim::Error>(())
//! ```

#![forbid(unsafe_code)]

mod about_axis;
mod arrays;
mod budget;
mod collective;
mod cumsum;
mod elementwise;
pub mod expr;
mod fill;
mod index;
mod layout;
mod loops;
mod pad;
mod random;
mod reduce;
mod share;
mod sort;
mod topk;

pub use codelets::elementwise::ArithmeticError;
pub use codelets::index::{Combine, IndexError, OffsetError};
pub use codelets::reduce::ReduceOp;

pub use self::arrays::{ArrayOps, ArrayReduceParams, OrderedArray};
pub use self::collective::{
    Algorithm, AllGatherParams, Collective, CollectiveParams, CollectivePlan, all_gather,
    all_reduce, create_collective_input, reduce_scatter,
};
pub use self::cumsum::{CumsumParams, CumsumPlan, cumsum};
pub use self::elementwise::{
    cast, cast_in_set, cast_into, map, map_in_place, map_in_set, map_into, map_many, map_many_into,
};
pub use self::fill::{fill, iota, zero};
pub use self::index::{
    GatherParams, IndexJob, IndexPlan, ScatterParams, SliceStart, create_gather_table,
    dynamic_slice, dynamic_update, gather, scatter, scatter_in_place,
};
pub use self::loops::{Count, counted_for_loop, counted_loop};
pub use self::pad::{PadMode, PadParams, pad, pad_with};
pub use self::random::{Generator, NormalParams, UniformParams, normal, uniform};
pub use self::reduce::{
    Accumulation, ReduceParams, Reduction, reduce, reduce_in_sets, reduce_into, reduce_many,
};
pub use self::sort::{
    KeyValue, MAX_SORT_LEN, Order, SortJob, SortParams, SortPlan, argsort, create_sort_input, sort,
    sort_in_place, sort_key_value, sort_key_value_in_place,
};
pub use self::topk::{TopK, TopKParams, create_top_k_input, top_k, top_k_key_value, top_k_keys};
