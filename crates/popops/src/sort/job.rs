//! What a sort or a top-k is asked to do, and the checks of it.

use poplar_sim::{DType, Result, Tensor, require};

/// The longest axis that a sort or a top-k accepts, because positions are `u32`.
pub const MAX_SORT_LEN: usize = u32::MAX as usize;

/// The sizes and types of a sort or a top-k.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SortJob {
    /// The rows that are sorted independently.
    pub rows: usize,
    /// The keys of each.
    pub len: usize,
    /// The leading keys of each sorted row that are wanted.
    pub keep: usize,
    /// The type of the keys.
    pub key: DType,
    /// The type of the values that follow them, if any.
    pub value: Option<DType>,
    /// Whether the keys' positions are wanted.
    pub indices: bool,
}

impl SortJob {
    /// The keys of all the rows.
    pub(super) fn keys(&self) -> usize {
        self.rows * self.len
    }
}

/// A sort along an axis, of which only the start may be wanted. Every public call becomes one.
#[derive(Clone, Copy)]
pub(crate) struct SortRequest {
    /// The name in errors and in the profile.
    pub(crate) operation: &'static str,
    pub(crate) axis: isize,
    pub(crate) descending: bool,
    /// The whole axis, if `None`.
    pub(crate) keep: Option<usize>,
    pub(crate) indices: bool,
}

impl SortRequest {
    /// Checks the request against the tensors, and gives the axis and the job.
    pub(super) fn check(&self, keys: &Tensor, values: Option<&Tensor>) -> Result<(usize, SortJob)> {
        let axis = keys.axis(self.operation, self.axis)?;
        let len = keys.shape()[axis];
        let keep = self.keep.unwrap_or(len);
        require!(
            keep <= len,
            self.operation,
            "k is {keep}, but axis {axis} has only {len} elements"
        );
        require!(
            len <= MAX_SORT_LEN,
            self.operation,
            "axis {axis} has {len} elements, past the limit of {MAX_SORT_LEN}"
        );
        if let Some(values) = values {
            require!(
                keys.shape() == values.shape(),
                self.operation,
                "the keys have shape {:?}, but the values {:?}",
                keys.shape(),
                values.shape()
            );
        }

        let job = SortJob {
            rows: keys.len().checked_div(len).unwrap_or(0),
            len,
            keep,
            key: keys.dtype(),
            value: values.map(Tensor::dtype),
            indices: self.indices,
        };
        Ok((axis, job))
    }
}
