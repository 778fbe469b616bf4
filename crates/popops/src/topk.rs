//! The `k` largest or smallest keys along an axis: the start of a stable sort that drops the rest
//! early.

use poplar_sim::{DType, Graph, Result, Sequence, Tensor};

use crate::sort::{
    KeyValue, Order, SortParams, SortRequest, create_input, sort, sort_axis, sort_key_value,
};

/// Which keys to take, and in what order to give them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TopKParams {
    /// How many to take from each row.
    pub k: usize,
    /// The axis to take them along; a negative one counts from the end.
    pub axis: isize,
    /// Whether to take the largest, or the smallest. A tie at the cut goes to the lower index.
    pub largest: bool,
    /// Their order, or `None` for whichever costs least. Equal keys keep their input order.
    pub order: Option<Order>,
}

impl TopKParams {
    /// The `k` largest along the last axis, largest first.
    pub fn largest(k: usize) -> Self {
        Self {
            k,
            axis: -1,
            largest: true,
            order: Some(Order::Descending),
        }
    }

    /// The `k` smallest along the last axis, smallest first.
    pub fn smallest(k: usize) -> Self {
        Self {
            largest: false,
            order: Some(Order::Ascending),
            ..Self::largest(k)
        }
    }

    fn request(&self, indices: bool) -> SortRequest {
        SortRequest {
            operation: "top_k",
            axis: self.axis,
            descending: self.largest,
            keep: Some(self.k),
            indices,
        }
    }

    /// The second sort that puts the worst first. Reversing would put equal keys out of order.
    fn reorder(&self) -> Option<SortParams> {
        let order = self.order?;
        let is_best_first = (order == Order::Descending) == self.largest;
        (!is_best_first).then_some(SortParams {
            axis: self.axis,
            order,
        })
    }
}

/// The chosen keys, and where they were.
#[derive(Clone, Debug)]
pub struct TopK<Values = Tensor, Indices = Tensor<u32>> {
    /// Shaped as the input, with `k` along the axis.
    pub values: Values,
    /// Their indices along the axis.
    pub indices: Indices,
}

/// A new variable, mapped so that [`top_k`] finds its blocks where it needs them.
///
/// # Errors
/// As [`top_k`].
pub fn create_top_k_input(
    graph: &mut Graph,
    name: &str,
    dtype: DType,
    shape: &[usize],
    params: &TopKParams,
) -> Result<Tensor> {
    create_input(graph, name, dtype, shape, params.request(true))
}

/// The `k` best keys along an axis, with their indices. NaN is the largest key, and −0 equals +0.
///
/// ```
/// use poplar_sim::prelude::*;
/// use popops::TopKParams;
///
/// let mut graph = Graph::new(Target::mk2());
/// let mut prog = Sequence::new();
/// let scores = graph.constant("scores", [5], &[0.1f32, 0.7, 0.2, 0.7, 0.9])?;
/// graph.map_linearly(&scores)?;
/// let best = popops::top_k(&mut graph, &mut prog, &scores, &TopKParams::largest(3))?;
/// let indices = graph.host_read("indices", &best.indices)?;
///
/// let mut engine = graph.compile(prog)?;
/// engine.run()?;
/// assert_eq!(engine.read(&indices)?, [4, 1, 3]);
/// # Ok::<(), poplar_sim::Error>(())
/// ```
///
/// # Errors
/// If the axis does not exist, is shorter than `k`, or is longer than
/// [`MAX_SORT_LEN`](crate::MAX_SORT_LEN).
pub fn top_k(
    graph: &mut Graph,
    prog: &mut Sequence,
    keys: &Tensor,
    params: &TopKParams,
) -> Result<TopK> {
    let best = sort_axis(graph, prog, keys, None, params.request(true))?;
    let best = reorder(graph, prog, best.keys, best.positions.untyped(), params)?;
    Ok(TopK {
        values: best.keys,
        indices: best.values.typed()?,
    })
}

/// [`top_k`] without the indices.
///
/// # Errors
/// As [`top_k`].
pub fn top_k_keys(
    graph: &mut Graph,
    prog: &mut Sequence,
    keys: &Tensor,
    params: &TopKParams,
) -> Result<Tensor> {
    let best = sort_axis(graph, prog, keys, None, params.request(false))?.keys;
    match params.reorder() {
        Some(params) => sort(&mut graph.scope("top_k"), prog, &best, &params),
        None => Ok(best),
    }
}

/// [`top_k`] with the value of each key, of any type, in place of its index.
///
/// # Errors
/// As [`top_k`], or if the shapes differ.
pub fn top_k_key_value(
    graph: &mut Graph,
    prog: &mut Sequence,
    keys: &Tensor,
    values: &Tensor,
    params: &TopKParams,
) -> Result<KeyValue> {
    let best = sort_axis(graph, prog, keys, Some(values), params.request(false))?;
    reorder(graph, prog, best.keys, best.values, params)
}

/// Takes records that are best first, and gives them in the order that was asked for.
fn reorder(
    graph: &mut Graph,
    prog: &mut Sequence,
    keys: Tensor,
    values: Tensor,
    params: &TopKParams,
) -> Result<KeyValue> {
    match params.reorder() {
        Some(params) => sort_key_value(&mut graph.scope("top_k"), prog, &keys, &values, &params),
        None => Ok(KeyValue { keys, values }),
    }
}
