//! Multicasts that overlap.
//!
//! A receiver can tune in for any stretch of what a sender sends. So where tiles want overlapping
//! windows of a variable, each element is sent once, and crosses to another chip once:
//!
//! ```text
//! tile 1 wants   a a a a
//! tile 2 wants       b b b b
//! tile 3 wants                   c c
//! sent           a a a a b b     c c
//! ```
//!
//! Finding the overlaps takes a list of every run, which a large transposition would make long. So
//! a quick test on whole blocks first picks the variables that may have any.

use std::ops::Range;

use rangemap::RangeMap;
use rustc_hash::FxHashSet;

use super::requests::{Elements, Request};
use crate::ids::{ChipId, VariableId};
use crate::strided::Block;
use crate::target::Pace;

/// The most runs that are listed for one variable in one exchange. With more, its windows are
/// priced as if none overlapped.
const MAX_RUNS: usize = 1 << 22;

/// What carries a run: its sender, or the links to another chip.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Carrier {
    Sender,
    LinksTo(ChipId),
}

/// One run of a message, for one of its carriers.
#[derive(Clone)]
pub(super) struct Window {
    pub(super) variable: VariableId,
    pub(super) carrier: Carrier,
    /// Counted in bytes from the start of the variable.
    pub(super) bytes: Range<u64>,
    pub(super) pace: Pace,
    /// Whether the carrier pays to start it: a jump for a sender, and a message for the links.
    pub(super) pays_to_start: bool,
}

/// The variables of which different requests may want the same element.
pub(super) fn overlapping_variables(requests: &[Request]) -> FxHashSet<VariableId> {
    let mut blocks = Vec::from_iter(requests.iter().map(|request| &request.elements));
    blocks.sort_unstable_by_key(|elements| (elements.variable, elements.addresses.offset));

    let by_variable = blocks.chunk_by(|a, b| a.variable == b.variable);
    by_variable
        .filter(|blocks| blocks.len() > 1 && may_overlap(blocks) && has_few_runs(blocks))
        .map(|blocks| blocks[0].variable)
        .collect()
}

fn has_few_runs(blocks: &[&Elements]) -> bool {
    let runs = |elements: &&Elements| elements.addresses.split_dense(0).0.len();
    blocks.iter().map(runs).fold(0, usize::saturating_add) <= MAX_RUNS
}

/// Whether the bounding boxes of any two blocks meet, with the variable cut into rows as long as
/// the longest stride. The blocks are in order of their starts.
fn may_overlap(blocks: &[&Elements]) -> bool {
    let hulls = blocks.iter().map(|elements| elements.addresses.hull(0));
    if hulls.is_sorted_by(|a, b| a.end <= b.start) {
        return false;
    }
    let outer_loops = blocks
        .iter()
        .filter_map(|block| block.addresses.dims.first());
    let row_len = outer_loops.map(|dim| dim.stride[0]).max().unwrap_or(1);

    // For each column, the last row of the last box that had it.
    let mut last_rows = RangeMap::new();
    for Elements { addresses, .. } in blocks {
        let hull = addresses.hull(0);
        let columns = columns_of(addresses, row_len);
        let mut above = last_rows.overlapping(&columns);
        if above.any(|(_, &last_row)| last_row >= hull.start / row_len) {
            return true;
        }
        last_rows.insert(columns, (hull.end - 1) / row_len);
    }
    false
}

/// A range that holds a block's columns. It is the whole row if the block wraps round.
fn columns_of(addresses: &Block<1>, row_len: isize) -> Range<isize> {
    let columns = addresses.map(|[at]| [at % row_len]).hull(0);
    if columns.end <= row_len {
        columns
    } else {
        0..row_len
    }
}

/// Cuts from each window of one sender what an earlier one of its carrier has, and drops those with
/// nothing left. A window that carries on from another pays nothing to start.
pub(super) fn remove_overlaps(windows: &mut Vec<Window>) {
    let stream_of = |window: &Window| (window.variable, window.carrier);
    windows.sort_by_key(|window| (stream_of(window), window.bytes.start));

    windows.dedup_by(|window, earlier| {
        let overlaps =
            stream_of(window) == stream_of(earlier) && window.bytes.start < earlier.bytes.end;
        if overlaps {
            window.bytes.start = earlier.bytes.end;
            window.pays_to_start = false;
        }
        window.bytes.is_empty()
    });
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::strided::Dim;
    use crate::strided::tests::{blocks, config};

    fn request(addresses: Block<1>) -> Request {
        let elements = Elements {
            variable: VariableId::new(0),
            addresses,
            element_size: 4,
        };
        let receivers = Default::default();
        Request {
            elements,
            receivers,
        }
    }

    proptest! {
        #![proptest_config(config())]

        #[test]
        fn no_overlap_is_missed(blocks in prop::collection::vec(blocks(), 2..5)) {
            let requests = Vec::from_iter(blocks.iter().map(|block| request(block.footprint(0))));

            let mut owners = std::collections::BTreeMap::new();
            let mut overlaps = false;
            for (owner, request) in requests.iter().enumerate() {
                let addresses = &request.elements.addresses;
                addresses.for_each(|at| overlaps |= *owners.entry(at).or_insert(owner) != owner);
            }
            prop_assert!(!overlaps || !overlapping_variables(&requests).is_empty());
        }
    }

    #[test]
    fn the_pieces_of_a_transposition_are_not_listed() {
        let part_of_column = |first_row: isize, column: isize| {
            request(Block::new(
                [first_row * 100 + column],
                [Dim::new(50, [100])],
            ))
        };
        let halves = |column| [part_of_column(0, column), part_of_column(50, column)];
        let requests = Vec::from_iter((0..100).flat_map(halves));
        assert!(overlapping_variables(&requests).is_empty());
    }
}
