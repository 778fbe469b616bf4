//! Cuts a tile's share of a map into stacks whose rows all read each broadcast input alike.
//!
//! A row of the output reads a [span](BroadcastPattern::span) of such an input. The spans of a
//! stack must be a stack too, so that they are described in a few bytes and never expanded:
//!
//! ```text
//! output   . # # # . .      a bias   . a b c . .      a column   x
//!          . # # # . .               . a b c . .                 y
//!          . # # # . .               . a b c . .                 z
//! ```
//!
//! A single row needs no cut wherever it starts and ends, unless it wraps round a span.

use codelets::elementwise::BroadcastPattern;
use poplar_sim::Region;

use crate::share::{RegionLoops, RowKind, TileShare};

pub(super) struct BroadcastCutter<'a> {
    /// Those of the inputs that have several elements, and repeat them.
    patterns: Vec<&'a BroadcastPattern>,
    /// The row lengths of all those, from the longest. Each divides the one before.
    row_lens: Vec<usize>,
}

impl<'a> BroadcastCutter<'a> {
    pub(super) fn new(patterns: impl Iterator<Item = &'a BroadcastPattern>) -> Self {
        let patterns: Vec<_> = patterns.filter(|pattern| pattern.is_broadcast()).collect();
        let mut row_lens: Vec<_> = patterns.iter().flat_map(|one| one.row_lens()).collect();
        row_lens.sort_unstable_by(|a, b| b.cmp(a));
        row_lens.dedup();
        Self { patterns, row_lens }
    }

    /// Makes `share` the rows of a tile's regions.
    pub(super) fn cut(&self, regions: &[Region], share: &mut TileShare) {
        let Some(&longest) = self.row_lens.first() else {
            return share.assign(regions, RowKind::AnyRun);
        };

        if regions.iter().all(|region| is_in_phase(region, longest)) {
            share.assign(regions, RowKind::EvenSteps);
        } else {
            share.assign(&self.split_at_rows(regions.to_vec()), RowKind::EvenSteps);
        }
        self.cut_at_wraps(share);
    }

    fn split_at_rows(&self, mut regions: Vec<Region>) -> Vec<Region> {
        for &row_len in &self.row_lens {
            let split = |region: Region| {
                if is_in_phase(&region, row_len) {
                    vec![region]
                } else {
                    region.split_at_rows(row_len)
                }
            };
            regions = regions.into_iter().flat_map(split).collect();
        }
        regions
    }

    fn cut_at_wraps(&self, share: &mut TileShare) {
        let mut next = 0;
        while let Some(&stack) = share.stacks.get(next) {
            let wrap_of = |pattern: &&BroadcastPattern| {
                let first_row = stack.start..stack.start + stack.len;
                (stack.step == 1).then(|| pattern.span(first_row).err())?
            };
            let Some(wrap) = self.patterns.iter().find_map(wrap_of) else {
                next += 1;
                continue;
            };

            let column = wrap - stack.start;
            share.stacks[next] = stack.columns(0..column);
            share.stacks.push(stack.columns(column..stack.len));
        }
    }
}

/// Whether each run of a region counts up by one, from the same place in a row of `row_len`.
fn is_in_phase(region: &Region, row_len: usize) -> bool {
    let RegionLoops { along, across } = RegionLoops::of(region);
    along.is_none_or(|dim| dim.stride == 1)
        && across.iter().all(|dim| dim.stride % row_len as isize == 0)
}
