//! Sort and top-k: their codelets, their results, their plans and their refusals.

mod calls;
mod codelets;
mod plans;
mod random;

use poplar_sim::DType;
use popops::SortJob;

/// A full sort of `float32` keys alone.
fn float_keys(rows: usize, len: usize) -> SortJob {
    SortJob {
        rows,
        len,
        keep: len,
        key: DType::F32,
        value: None,
        indices: false,
    }
}
