//! Stable sorts along any axis.
//!
//! A row is cut into blocks, each block is sorted on one tile, and the sorted runs are merged in
//! further steps. A top-k is the same sort, which drops what it does not need as it goes.
//!
//! `job` checks the request, `plan` picks the best `cut` of a row and `spread` of its blocks over
//! the tiles, `schedule` says which blocks merge when, and `steps` adds the vertices, with their
//! `store`s. `wiring` joins these to the caller's tensors. `columns` is a short cut for a top-1.
//!
//! Invariant: the result is the same bits under every plan, and the caller's tensors keep their
//! mapping.

mod columns;
mod cut;
mod job;
mod plan;
mod schedule;
mod spread;
mod steps;
mod store;
mod wiring;

use poplar_sim::{DType, Graph, Program, Result, Sequence, Tensor, require};

pub(crate) use self::job::SortRequest;
pub use self::job::{MAX_SORT_LEN, SortJob};
pub use self::plan::SortPlan;
pub(crate) use self::wiring::{create_input, sort_axis};

/// The direction of a sort. In both, NaN is the largest key, −0 equals +0, and equal keys keep
/// their order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    /// Smallest first.
    #[default]
    Ascending,
    /// Largest first.
    Descending,
}

/// How to sort. The default is ascending, along the last axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SortParams {
    /// The axis to sort along; a negative one counts from the end.
    pub axis: isize,
    /// The direction.
    pub order: Order,
}

impl Default for SortParams {
    fn default() -> Self {
        Self {
            axis: -1,
            order: Order::Ascending,
        }
    }
}

impl SortParams {
    fn request(&self) -> SortRequest {
        SortRequest {
            operation: "sort",
            axis: self.axis,
            descending: self.order == Order::Descending,
            keep: None,
            indices: false,
        }
    }
}

/// Keys in order, and the values that came with them.
#[derive(Clone, Debug)]
pub struct KeyValue<Keys = Tensor, Values = Tensor> {
    /// The keys.
    pub keys: Keys,
    /// The value of each key.
    pub values: Values,
}

/// A new variable for keys or values, mapped so that a sort finds its blocks where it needs them.
///
/// # Errors
/// As [`sort`].
pub fn create_sort_input(
    graph: &mut Graph,
    name: &str,
    dtype: DType,
    shape: &[usize],
    params: &SortParams,
) -> Result<Tensor> {
    create_input(graph, name, dtype, shape, params.request())
}

/// A sorted copy of `keys`, which may have any type, view and mapping.
///
/// ```
/// use poplar_sim::prelude::*;
/// use popops::SortParams;
///
/// let mut graph = Graph::new(Target::mk2());
/// let mut prog = Sequence::new();
/// let keys = graph.constant("keys", [2, 3], &[3, 1, 2, 9, 7, 8])?;
/// graph.map_linearly(&keys)?;
/// let sorted = popops::sort(&mut graph, &mut prog, &keys, &SortParams::default())?;
/// let sorted = graph.host_read("sorted", &sorted.typed::<i32>()?)?;
///
/// let mut engine = graph.compile(prog)?;
/// engine.run()?;
/// assert_eq!(engine.read(&sorted)?, [1, 2, 3, 7, 8, 9]);
/// # Ok::<(), poplar_sim::Error>(())
/// ```
///
/// # Errors
/// If the axis does not exist, or is longer than [`MAX_SORT_LEN`].
pub fn sort(
    graph: &mut Graph,
    prog: &mut Sequence,
    keys: &Tensor,
    params: &SortParams,
) -> Result<Tensor> {
    Ok(sort_axis(graph, prog, keys, None, params.request())?.keys)
}

/// The indices along the axis that would sort `keys`, as NumPy's stable `argsort` gives them.
///
/// ```
/// use poplar_sim::prelude::*;
/// use popops::SortParams;
///
/// let mut graph = Graph::new(Target::mk2());
/// let mut prog = Sequence::new();
/// let keys = graph.constant("keys", [4], &[30, 10, 20, 10])?;
/// graph.map_linearly(&keys)?;
/// let order = popops::argsort(&mut graph, &mut prog, &keys, &SortParams::default())?;
/// let order = graph.host_read("order", &order)?;
///
/// let mut engine = graph.compile(prog)?;
/// engine.run()?;
/// assert_eq!(engine.read(&order)?, [1, 3, 2, 0]);
/// # Ok::<(), poplar_sim::Error>(())
/// ```
///
/// # Errors
/// As [`sort`].
pub fn argsort(
    graph: &mut Graph,
    prog: &mut Sequence,
    keys: &Tensor,
    params: &SortParams,
) -> Result<Tensor<u32>> {
    let request = SortRequest {
        operation: "argsort",
        indices: true,
        ..params.request()
    };
    Ok(sort_axis(graph, prog, keys, None, request)?.positions)
}

/// Sorts `keys`, overwriting them.
///
/// # Errors
/// As [`sort`], or if the keys cannot be written.
pub fn sort_in_place(
    graph: &mut Graph,
    prog: &mut Sequence,
    keys: &Tensor,
    params: &SortParams,
) -> Result<()> {
    graph.check_writeable("sort_in_place", keys)?;
    let sorted = sort(graph, prog, keys, params)?;
    prog.add(Program::copy(&sorted, keys));
    Ok(())
}

/// Sorted copies of `keys` and of `values`, which may have any type.
///
/// # Errors
/// As [`sort`], or if the shapes differ.
pub fn sort_key_value(
    graph: &mut Graph,
    prog: &mut Sequence,
    keys: &Tensor,
    values: &Tensor,
    params: &SortParams,
) -> Result<KeyValue> {
    let sorted = sort_axis(graph, prog, keys, Some(values), params.request())?;
    Ok(KeyValue {
        keys: sorted.keys,
        values: sorted.values,
    })
}

/// Sorts `keys` and `values` by key, overwriting both.
///
/// # Errors
/// As [`sort_key_value`], or if either cannot be written, or they share elements.
pub fn sort_key_value_in_place(
    graph: &mut Graph,
    prog: &mut Sequence,
    keys: &Tensor,
    values: &Tensor,
    params: &SortParams,
) -> Result<()> {
    const OPERATION: &str = "sort_key_value_in_place";
    graph.check_writeable(OPERATION, keys)?;
    graph.check_writeable(OPERATION, values)?;
    require!(
        !keys.overlaps(values),
        OPERATION,
        "the keys and the values share elements"
    );

    let sorted = sort_key_value(graph, prog, keys, values, params)?;
    prog.add(Program::copy(&sorted.keys, keys));
    prog.add(Program::copy(&sorted.values, values));
    Ok(())
}
