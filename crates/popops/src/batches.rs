//! Groups the regions of a tensor into the work of single vertices.

use poplar_sim::Region;

/// A run shorter than this is not worth the fixed cycles of a vertex of its own.
const SMALL: usize = 256;

/// Neighbouring regions of one tile, with that tile. A long run of memory stands alone, so that its
/// vertex works where it lies; short ones are gathered for one vertex.
pub(crate) fn batches(regions: &[Region]) -> Vec<(usize, &[Region])> {
    let mut batches = Vec::new();
    let mut start = 0;
    let mut end = 0;
    // The tile of the last batch, if that is of short runs and so can take more.
    let mut open_tile = None;

    for run in regions.chunk_by(|a, b| a.tile() == b.tile() && runs_into(a, b)) {
        let tile = run[0].tile();
        let is_small = run.iter().map(Region::len).sum::<usize>() < SMALL;
        if is_small && open_tile == Some(tile) {
            batches.pop();
        } else {
            start = end;
        }

        end += run.len();
        batches.push((tile, &regions[start..end]));
        open_tile = is_small.then_some(tile);
    }
    batches
}

/// Whether `b` starts where `a` would end if it had no gaps.
fn runs_into(a: &Region, b: &Region) -> bool {
    let (variable, start) = a.address();
    b.address() == (variable, start + a.len())
}
