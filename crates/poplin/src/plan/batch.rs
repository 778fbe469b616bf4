//! How much of its right operand a vertex works on at once.
//!
//! This suits the caches of the computer that runs the kernel. It also fixes the order of each sum,
//! so on `host` it follows from the whole product, and never from how that is shared among threads.

use codelets::product::Batch;
use poplar_sim::Target;

use crate::product::Product;

/// On `host`, one batch and the next share a core's second-level cache.
const HOST_BATCH_LINES: usize = 2304;
/// And a strip of six such rows takes under a third of the first-level cache.
const HOST_ROW_BYTES: usize = 1536;
/// So few rows take little longer than reading the right operand does. Shallow, wide batches read
/// that in long runs.
const FEW_ROWS: usize = 32;
const SHALLOW_DEPTH: usize = 64;
/// One column can be this deep and still stay in the first-level cache.
const COLUMN_DEPTH: usize = 4096;

/// On an IPU, a batch that must be packed takes tile memory: 24 KiB at most.
const TILE_DEPTH: usize = 96;
const TILE_PANELS: usize = 4;

/// A batch that stopped at the end of a shorter row of a patch would spend too long in adding to
/// its sums.
const LEAST_PATCH_ROW: usize = 128;

/// The batch of a vertex that has so many of the product's channels.
pub(super) fn batch(target: &Target, product: &Product, channels: usize) -> Batch {
    let is_one_column = product.columns == 1;
    let most_depth = if !target.is_host() {
        TILE_DEPTH
    } else if is_one_column {
        COLUMN_DEPTH
    } else if product.rows() <= FEW_ROWS {
        SHALLOW_DEPTH
    } else {
        HOST_ROW_BYTES / product.dtype.computed_in().size()
    };

    // Batches that stay within one row of a patch can read the image where it lies.
    let patch_row = product.x.taps * channels;
    let evenly_cut = match patch_row >= LEAST_PATCH_ROW {
        true => patch_row,
        false => product.taps() * channels,
    };
    let batches = evenly_cut.div_ceil(most_depth).max(1);
    let depth = evenly_cut.div_ceil(batches).max(1);

    let panels = match target.is_host() {
        true => (HOST_BATCH_LINES / depth).clamp(1, Batch::MAX_PANELS),
        false => TILE_PANELS,
    };
    Batch {
        depth,
        panels,
        is_one_column,
    }
}
