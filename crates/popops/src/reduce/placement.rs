//! Where to put an input that is made only to be reduced, as a runner's is.
//!
//! A linear mapping gives each tile a few whole rows. If the reduction runs down those rows, every
//! tile is left with a partial for each column, and nearly as much is exchanged as was read. Blocks
//! that are narrower and deeper leave far fewer:
//!
//! ```text
//! linear    0 0 0 0 0 0      blocks    0 0 1 1 2 2
//!           1 1 1 1 1 1                0 0 1 1 2 2
//!           2 2 2 2 2 2                0 0 1 1 2 2
//! ```

use poplar_sim::mapping::Split;
use poplar_sim::{Graph, Result, Tensor};

use crate::budget::affordable_tiles;

/// The rows of a block, so that its partials are a small share of its elements.
const BLOCK_ROWS: usize = 16;
/// A narrower block would save few cycles, and its many short rows would be slow to compile.
const NARROWEST_BLOCK: usize = 128;
/// Cutting between whole rows saves a superstep, for which the fullest tile may grow by one part in
/// this many.
const TOLERATED_GROWTH: usize = 8;

/// Maps `stored`, whose axes are in the order of its memory. `reduced` has a flag for each.
///
/// It takes no more tiles than it is worth, since a reduction has a vertex on each that holds any
/// of it. They come from all the chips, each of which has its own link to the host.
pub(crate) fn place_input(graph: &mut Graph, stored: &Tensor, reduced: &[bool]) -> Result<()> {
    let target = graph.target();
    let all_tiles = target.num_tiles();
    let grain = target.vector_width(stored.dtype());
    let linear_parts = Split::linear(target, stored.dtype()).parts(stored.len());
    let tiles = affordable_tiles(target, stored.len());
    let is_limited = linear_parts.len() > tiles;
    let tiles = tiles.min(linear_parts.len());
    if tiles <= 1 {
        return Ok(());
    }
    let tile = |i: usize| if is_limited { i * all_tiles / tiles } else { i };

    let share = stored.len().div_ceil(tiles);
    // An array that nearly fills the tiles must be shared out as evenly as it can be.
    let has_room = 2 * (share * stored.dtype().size()) as u64 <= target.usable_bytes_per_tile();
    let Matrices { depth, width } = Matrices::of(stored.shape(), reduced);
    let bands = (width / (share / BLOCK_ROWS).max(NARROWEST_BLOCK)).min(tiles);
    let rows = stored.len() / width;

    // Each band's rows must divide about evenly among its tiles.
    if has_room && bands > 1 && depth >= BLOCK_ROWS && is_even(rows, tiles / bands, 1) {
        let matrix = stored.reshape([rows, width])?;
        let columns = Split::among(bands).grain(grain).parts(width);
        let bands = columns.len();
        for (band, columns) in columns.enumerate() {
            let split = Split::among(tiles / bands).grain(columns.len());
            let side_by_side = (band..tiles).step_by(bands).map(tile);
            graph.map_split(&matrix.slice_axis(1, columns)?, split, side_by_side)?;
        }
        return Ok(());
    }

    // Whole matrices need no exchange, and whole rows make a tile's share one simple pattern.
    let whole_units = [depth * width, width.max(grain)];
    let mut even_units = whole_units
        .into_iter()
        .filter(|&unit| has_room && is_even(stored.len(), tiles, unit));
    let grain = even_units.next().unwrap_or(grain);
    graph.map_split(
        stored,
        Split::among(tiles).grain(grain),
        (0..tiles).map(tile),
    )
}

/// Whether cutting `len` at multiples of `grain` leaves the largest part near the mean.
fn is_even(len: usize, parts: usize, grain: usize) -> bool {
    let largest = len.div_ceil(grain).div_ceil(parts) * grain;
    largest * parts <= len + len / TOLERATED_GROWTH
}

/// The innermost axes, as matrices that are reduced down their columns.
struct Matrices {
    depth: usize,
    width: usize,
}

impl Matrices {
    fn of(shape: &[usize], reduced: &[bool]) -> Self {
        let mut axes = shape.iter().zip(reduced).rev().peekable();
        let mut take = |wanted: bool| {
            let next = || axes.next_if(|&(&size, &reduced)| reduced == wanted || size == 1);
            std::iter::from_fn(next).map(|(size, _)| size).product()
        };
        let width = take(false);
        let depth = take(true);
        Self { depth, width }
    }
}
