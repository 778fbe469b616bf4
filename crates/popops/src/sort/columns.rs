//! A top-1 down an axis that is not the last, which reads a row-major tensor where it lies.
//!
//! The tensor is seen as matrices `[outer, len, inner]`, and the winners are those of their
//! columns. Only `host` gains by this. An IPU's tiles hold stretches of the axis instead, and the
//! transfer of the input puts them there at no extra cost.

use codelets::sort::{BestOfColumns, RecordFormat};
use poplar_sim::{Graph, Result, Sequence, Target, Tensor, TensorList};

use super::job::SortRequest;
use super::store::Columns;
use crate::budget::affordable_tiles;

/// Narrower matrices are transposed sooner than they are read in part-filled vectors.
const MIN_WIDTH: usize = 16;
/// Tiles share a matrix only if each gets this many columns, since they read whole cache lines.
const MIN_SHARED_WIDTH: usize = 128;
/// With this many matrices for each tile, whole ones spread evenly enough.
const MATRICES_PER_TILE: usize = 8;

/// Whether a request along an axis of a row-major shape is best met by [`find_best`].
pub(super) fn suit(target: &Target, request: SortRequest, shape: &[usize], axis: usize) -> bool {
    let is_top_1 = request.keep == Some(1) && request.indices;
    let width = (shape.iter().skip(axis + 1)).fold(1usize, |all, &size| all.saturating_mul(size));
    target.is_host() && is_top_1 && width >= MIN_WIDTH
}

/// Adds the one step, and gives the winners in row-major order. The keys are not empty.
pub(super) fn find_best(
    graph: &mut Graph,
    prog: &mut Sequence,
    format: RecordFormat,
    keys: &Tensor,
    axis: usize,
) -> Result<Columns> {
    let outer = keys.shape()[..axis].iter().product();
    let len = keys.shape()[axis];
    let inner = keys.len() / (outer * len);
    let keys = keys.reshape([outer, len, inner])?;
    let out = Columns::new(graph, "", format, outer * inner)?;

    // A vertex takes some whole matrices, or some columns of one.
    let tiles = affordable_tiles(graph.target(), keys.len());
    let shares = (inner / MIN_SHARED_WIDTH).clamp(1, tiles);
    let (matrices, width) = match outer >= MATRICES_PER_TILE * tiles {
        true => (outer.div_ceil(tiles), inner),
        false => (1, inner.div_ceil(shares)),
    };

    let compute_set = graph.compute_set("columns");
    for first in (0..outer).step_by(matrices) {
        for start in (0..inner).step_by(width) {
            let last = outer.min(first + matrices) - 1;
            let end = inner.min(start + width);
            let winners = first * inner + start..last * inner + end;
            let tile = winners.start / (outer * inner).div_ceil(tiles);
            let out = out.slice(winners)?;
            out.map_to_tile(graph, tile)?;

            let part = keys.slice_leading([first..last + 1, 0..len, start..end])?;
            let vertex = BestOfColumns {
                keys: TensorList::rows(&part),
                out_keys: out.keys,
                out_positions: out.positions,
                len: len as u32,
                format,
            };
            graph.add_vertex(compute_set, tile, vertex)?;
        }
    }
    prog.add(compute_set);
    Ok(out)
}
