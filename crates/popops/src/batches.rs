//! Groups the regions of a tensor into the work of single vertices.

use poplar_sim::Region;

/// A region shorter than this is not worth the fixed cycles of a vertex of its own.
const SMALL: usize = 256;

/// Runs of regions on one tile. A large region stands alone, so that its vertex works where it lies; small
/// neighbours are gathered for one vertex.
pub(crate) fn batches(regions: &[Region]) -> impl Iterator<Item = (usize, &[Region])> {
    let together = |a: &Region, b: &Region| a.tile() == b.tile() && a.len().max(b.len()) < SMALL;
    regions.chunk_by(together).map(|batch| (batch[0].tile(), batch))
}
