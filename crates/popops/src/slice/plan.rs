//! Chooses how to cut a tensor into the boxes that the vertices of a dynamic slice hold.

use poplar_sim::Target;

/// A tile is left idle rather than given less than this.
const MIN_BOX_BYTES: usize = 128;

/// A tensor seen as `[outer, entries, inner]` about its sliced axis, or how many parts each of those is cut
/// in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Extent {
    pub(super) outer: usize,
    pub(super) entries: usize,
    pub(super) inner: usize,
}

/// The cheapest cut. Cutting the sliced axis lets a long, thin tensor use every tile, but each part then
/// needs a whole slice of its own, and reading takes a second step to merge them.
pub(super) fn plan_boxes(
    target: &Target,
    tensor: Extent,
    slice_len: usize,
    element_bytes: usize,
) -> Extent {
    let bytes = tensor.outer * tensor.entries * tensor.inner * element_bytes;
    let tiles = target.num_tiles().min(bytes.div_ceil(MIN_BOX_BYTES)).max(1);
    let outer = tensor.outer.min(tiles);
    let spare = tiles / outer;
    let cut = |entries: usize| Extent {
        outer,
        entries,
        inner: (spare / entries).min(tensor.inner),
    };
    let cycles = |cut: &Extent| {
        let entry_bytes =
            tensor.outer.div_ceil(cut.outer) * tensor.inner.div_ceil(cut.inner) * element_bytes;
        // The host's tiles share their memory, so a box that is one run of it is not moved.
        let in_place = target.is_host() && cut.inner == 1;
        let moved = if in_place {
            0
        } else {
            tensor.entries.div_ceil(cut.entries) * entry_bytes
        };
        let merged = if cut.entries > 1 {
            target.exchange_cycles((slice_len * entry_bytes) as u64)
        } else {
            0
        };
        target.exchange_cycles((moved + slice_len * entry_bytes) as u64)
            + merged
            + 4 * (cut.entries as u64 - 1)
    };
    (1..=spare.min(tensor.entries))
        .map(cut)
        .min_by_key(cycles)
        .unwrap_or(cut(1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_axis_is_cut_only_when_the_columns_cannot_fill_the_tiles() {
        let plan = |outer, entries, inner| {
            plan_boxes(
                &Target::mk2(),
                Extent {
                    outer,
                    entries,
                    inner,
                },
                1,
                4,
            )
        };
        assert_eq!(
            plan(4096, 100, 8),
            Extent {
                outer: 1472,
                entries: 1,
                inner: 1
            }
        );
        assert_eq!(
            plan(1, 100, 147_200),
            Extent {
                outer: 1,
                entries: 1,
                inner: 1472
            }
        );
        assert!(plan(1, 1 << 22, 1).entries > 500);
    }
}
