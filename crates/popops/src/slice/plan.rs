//! Chooses how to cut a tensor into the boxes that the vertices of a dynamic slice hold.
//!
//! The axes before the sliced one are cut first, since that costs nothing. The tiles that are left
//! go to the axes after it, or to the sliced axis itself. Cutting that lets a long, thin tensor use
//! every tile, but each part then needs a whole slice of its own, and a second step to merge them.

use poplar_sim::Target;

/// A tile is left idle rather than given less than this.
const MIN_BOX_BYTES: usize = 128;

/// What each further part of the sliced axis adds to the merge, in tile cycles. It is our estimate,
/// and keeps the axis from being cut for a slight gain.
const CYCLES_PER_PART: u64 = 4;

/// A number for the axes before the sliced one, for that axis, and for those after it. It gives a
/// tensor's sizes, or how many parts each of those is cut in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct AboutAxis {
    pub outer: usize,
    pub entries: usize,
    pub inner: usize,
}

/// The cheapest cut of a tensor of these sizes.
pub(super) fn plan_boxes(
    target: &Target,
    sizes: AboutAxis,
    slice_len: usize,
    element_bytes: usize,
) -> AboutAxis {
    let bytes = sizes.outer * sizes.entries * sizes.inner * element_bytes;
    let tiles = target.num_tiles().min(bytes.div_ceil(MIN_BOX_BYTES)).max(1);
    let outer = sizes.outer.min(tiles);
    let spare = tiles / outer;

    let cut = |entries: usize| AboutAxis {
        outer,
        entries,
        inner: (spare / entries).min(sizes.inner),
    };
    (1..=spare.min(sizes.entries))
        .map(cut)
        .min_by_key(|&parts| cycles(target, sizes, parts, slice_len, element_bytes))
        .unwrap_or(cut(1))
}

/// The cycles to bring each tile its box and its share of the slice, and to merge the results.
fn cycles(
    target: &Target,
    sizes: AboutAxis,
    parts: AboutAxis,
    slice_len: usize,
    element_bytes: usize,
) -> u64 {
    let entry_len = sizes.outer.div_ceil(parts.outer) * sizes.inner.div_ceil(parts.inner);
    let entry_bytes = (entry_len * element_bytes) as u64;
    let slice_bytes = slice_len as u64 * entry_bytes;

    // The host's tiles share their memory, so a box that is one run of it is not moved.
    let box_bytes = if target.is_host() && parts.inner == 1 {
        0
    } else {
        sizes.entries.div_ceil(parts.entries) as u64 * entry_bytes
    };
    let select = target.exchange_cycles(box_bytes + slice_bytes);

    let merge = match parts.entries as u64 - 1 {
        0 => 0,
        further => target.exchange_cycles(slice_bytes) + CYCLES_PER_PART * further,
    };
    select + merge
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The parts for a slice of one entry of `float32`, on an Mk2.
    fn parts([outer, entries, inner]: [usize; 3]) -> [usize; 3] {
        let sizes = AboutAxis {
            outer,
            entries,
            inner,
        };
        let parts = plan_boxes(&Target::mk2(), sizes, 1, 4);
        [parts.outer, parts.entries, parts.inner]
    }

    #[test]
    fn the_axis_is_cut_only_when_the_columns_cannot_fill_the_tiles() {
        assert_eq!(parts([4096, 100, 8]), [1472, 1, 1]);
        assert_eq!(parts([1, 100, 147_200]), [1, 1, 1472]);
        assert!(parts([1, 1 << 22, 1])[1] > 500);
    }
}
