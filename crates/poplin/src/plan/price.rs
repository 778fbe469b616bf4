//! The cycles and the memory that a tiling is expected to take.
//!
//! On an IPU, a round is up to five parts, each priced by the target and the codelets as the
//! compiler will price it:
//!
//! ```text
//! | fetch the blocks | multiply | exchange partial sums | add them | send the results home |
//! ```

use codelets::product::{RightLayout, panel_columns};
use poplar_sim::Target;

use crate::cut::input_pixels;
use crate::tiling::Tiling;

/// The state of a round's vertices on a tile.
pub(super) const ROUND_STATE_BYTES: u64 = 200;
/// Exchange code grows with the rows that a tile fetches, until one loop or one sender covers
/// several. Both figures are read off the profiles of large products.
const CODE_BYTES_PER_ROW: usize = 2;
const MOST_CODE_BYTES: usize = 600;

/// A tiling, and what it is expected to cost.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Priced {
    pub tiling: Tiling,
    pub cycles: u64,
    /// The buffers, scratch and partial sums on a tile.
    pub(super) bytes: u64,
}

impl Priced {
    /// About what all the rounds leave on a tile for good.
    pub(super) fn lasting_bytes(&self) -> u64 {
        let windows = self.tiling.largest_windows();
        let rows = windows.outputs() + windows.channels;
        let code_bytes = (rows * CODE_BYTES_PER_ROW).min(MOST_CODE_BYTES) as u64;
        self.tiling.rounds().len() as u64 * (ROUND_STATE_BYTES + code_bytes)
    }

    pub(super) fn new(target: &Target, tiling: Tiling) -> Self {
        match target.is_host() {
            true => on_host(target, tiling),
            false => on_a_chip(target, tiling),
        }
    }
}

/// Threads share their memory, so nothing is exchanged. But a vertex reads its left block again for
/// each batch of panels, and its right block may come from main memory.
fn on_host(target: &Target, tiling: Tiling) -> Priced {
    /// The elements that a core reads in a cycle, beside its arithmetic. Round figures.
    const LEFT_PER_CYCLE: u64 = 4;
    const RIGHT_PER_CYCLE: u64 = 2;

    let lanes = panel_columns(tiling.product.dtype);
    let panels = tiling.columns.block.div_ceil(lanes);
    let rows = tiling.largest_windows().outputs() as u64;
    let multiplying = rows * panels as u64;
    let reading = rows * panels.div_ceil(tiling.batch.panels) as u64 / LEFT_PER_CYCLE
        + (panels * lanes) as u64 / RIGHT_PER_CYCLE;

    let terms = tiling.groups.block * tiling.product.depth() * tiling.rounds().len();
    let cycles = (multiplying + reading).saturating_mul(terms as u64);
    Priced {
        tiling,
        cycles: target.compute_cycles(cycles),
        bytes: 0,
    }
}

/// Prices the largest block, as if all that it needs came from other tiles.
fn on_a_chip(target: &Target, tiling: Tiling) -> Priced {
    let dtype = tiling.product.dtype;
    let bytes_of = |elements: usize| (elements * dtype.size()) as u64;
    let sum_bytes_of = |elements: usize| (elements * dtype.computed_in().size()) as u64;

    let groups = tiling.groups.block;
    let windows = tiling.largest_windows();
    let shape = tiling.block_shape(groups, windows, tiling.columns.block, RightLayout::Rows);
    let left_bytes = bytes_of(groups * input_pixels(&windows) * windows.channels);
    let right_bytes = bytes_of(groups * shape.depth * shape.columns);
    let outputs = groups * shape.rows * shape.columns;

    // Tiles are paired from 0, and both of a pair must want the same rows.
    let are_paired = tiling.columns.parts().is_multiple_of(2)
        && (tiling.rounds().len() == 1 || tiling.blocks_per_round.is_multiple_of(2));
    let left_sharers = if are_paired {
        tiling.columns.parts()
    } else {
        1
    };
    let fetching =
        target.exchange_cycles(right_bytes) + target.message_cycles(left_bytes, left_sharers);
    let multiplying = target.compute_cycles(shape.worker_cycles(0, target));
    let operand_bytes = left_bytes + right_bytes + scratch_bytes(shape.scratch_len());

    let (finishing, bytes) = match tiling.chunks() {
        1 => {
            let output_bytes = bytes_of(outputs);
            (
                target.exchange_cycles(output_bytes),
                operand_bytes + output_bytes,
            )
        }
        chunks => {
            let sum = tiling.sum_shape(shape.rows.div_ceil(chunks), shape.columns);
            let received_bytes = sum_bytes_of(chunks * sum.rows * sum.columns);
            let output_bytes = bytes_of(sum.rows * sum.columns);
            let cycles = target.exchange_cycles(received_bytes)
                + target.compute_cycles(sum.worker_cycles(0, target))
                + target.exchange_cycles(output_bytes);

            let while_summing = received_bytes + output_bytes + scratch_bytes(sum.scratch_len());
            (
                cycles,
                sum_bytes_of(outputs) + operand_bytes.max(while_summing),
            )
        }
    };

    let each_round = multiplying.saturating_add(fetching + finishing);
    let cycles = each_round.saturating_mul(tiling.rounds().len() as u64);
    Priced {
        tiling,
        cycles,
        bytes,
    }
}

fn scratch_bytes(words: usize) -> u64 {
    (words * size_of::<u64>()) as u64
}
