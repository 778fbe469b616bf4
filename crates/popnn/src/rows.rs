//! Normalises whole rows in one step, where that is the quicker way.
//!
//! A softmax or a norm can be put together from reductions and maps, which follow any mapping. That
//! takes four or five steps, and as many passes over memory. If each row is short enough to be
//! given to one tile, a single vertex does it all.

use codelets::normalise::{NormaliseRows, RowRule, RowsShape};
use poplar_sim::mapping::Split;
use poplar_sim::{Graph, Result, Sequence, Tensor, TensorList};

/// One tile gets through a row of this length in about the time that the syncs and launches of the
/// other way take, however many tiles are idle.
const SHORT_ROW: usize = 2048;
/// A row's buffers are several times its size, so it may be only this fraction of a tile.
const ROWS_IN_A_TILE: u64 = 32;

/// The vectors that each normalised row is multiplied by and then added to.
#[derive(Default)]
pub(crate) struct RowAffine {
    pub scale: Option<Tensor>,
    pub shift: Option<Tensor>,
}

/// Applies a rule to the rows that the axes from `first_axis` on make, if they suit this way. The
/// result is row-major, with each row on the tile that made it.
pub(crate) fn normalise(
    graph: &mut Graph,
    prog: &mut Sequence,
    input: &Tensor,
    first_axis: usize,
    rule: RowRule,
    affine: &RowAffine,
) -> Result<Option<Tensor>> {
    let dtype = input.dtype();
    let mut vectors = affine.scale.iter().chain(&affine.shift);
    if input.is_empty() || vectors.any(|vector| vector.dtype() != dtype) {
        return Ok(None);
    }

    let len: usize = input.shape()[first_axis..].iter().product();
    let count = input.len() / len;
    let rows = input.reshape([count, len])?;
    if !rows.index(0)?.is_contiguous() || !are_worth_a_tile(graph, &rows) {
        return Ok(None);
    }

    let result = graph.variable_of("out", dtype, input.shape())?;
    let result_rows = result.reshape([count, len])?;
    let nothing = rows.slice(0..0)?;

    let set = graph.compute_set("rows");
    let tiles = graph.target().num_tiles();
    let parts = Split::among(tiles).parts(count);
    // Few rows are spread out, so that they do not all crowd the lowest tiles' memory.
    let tile_step = graph.target().tiles_per_ipu / parts.len();
    for (part, range) in parts.enumerate() {
        let tile = part * tile_step.max(1);
        let output = result_rows.slice(range.clone())?;
        graph.map_to_tile(&output, tile)?;

        let shape = RowsShape {
            dtype,
            rule,
            rows: range.len(),
            len,
        };
        let vertex = NormaliseRows {
            input: TensorList::rows(&rows.slice(range)?),
            scale: affine.scale.as_ref().unwrap_or(&nothing).clone(),
            shift: affine.shift.as_ref().unwrap_or(&nothing).clone(),
            output: TensorList::rows(&output),
            scratch: shape.scratch_len(),
            shape,
        };
        graph.add_vertex(set, tile, vertex)?;
    }
    prog.add(set);
    Ok(Some(result))
}

/// Long rows must fit a tile, and be enough to keep most tiles busy. On `host` the tiles are the
/// threads, whose number must not change a result.
fn are_worth_a_tile(graph: &Graph, rows: &Tensor) -> bool {
    let target = graph.target();
    let [count, len] = [rows.shape()[0], rows.shape()[1]];
    let row_bytes = (len * rows.dtype().computed_in().size()) as u64;

    let fits = row_bytes * ROWS_IN_A_TILE <= target.usable_bytes_per_tile();
    fits && (target.is_host() || len <= SHORT_ROW || 2 * count >= target.num_tiles())
}
