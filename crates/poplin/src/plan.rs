//! Chooses a product's [`Tiling`]: the one of the fewest modelled cycles that fits the tiles.
//!
//! Cutting the rows or the columns makes each tile fetch much of the other operand, and cutting the
//! channels makes it send partial sums, so the best blocks are roughly cubes. The search tries each
//! cut of the groups, the channels and the columns, and gives the pixels the tiles that are left.
//! If nothing fits, it tries again with more rounds.

use codelets::product::{Batch, RightLayout, panel_columns};
use poplar_sim::{Result, Target, require};

use crate::cut::{Cut, PixelCuts, input_pixels};
use crate::product::Product;
use crate::tiling::Tiling;

/// The share of a tile that a product's buffers may take by default, as in PopLibs.
pub(crate) const DEFAULT_MEMORY_SHARE: f64 = 0.6;
/// Of the room that the operands and the result leave, buffers may take this much. The rest is for
/// vertex state, exchange code and uneven mappings.
const SHARE_OF_ROOM: f64 = 0.8;
/// With less of a tile than this to spare, blocks would be so small that their vertices filled it.
const LEAST_ROOM: f64 = 0.08;
/// A product moves on to another chip when it would fill more than this much of those it has. The
/// links carry a hundredth of what a chip's exchange does, so fewer chips are nearly always faster.
const FULLEST_CHIP: f64 = 0.75;
/// After the first number of rounds that fits, this many more are tried.
const FURTHER_TRIES: usize = 2;
/// Chunks are multiples of what the matrix unit takes in one pass.
const CHUNK_GRAIN_BYTES: usize = 32;

/// On `host`, a thread has about one vertex for this many multiply-adds, so that one which falls
/// behind can leave work to the others.
const HOST_VERTEX_MULTIPLY_ADDS: usize = 64 << 20;
/// Beyond this many for each thread, the operands would only be read more often.
const MOST_HOST_VERTICES: usize = 8;

/// A tiling, and what it is expected to cost.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Priced {
    pub tiling: Tiling,
    pub cycles: u64,
    /// The buffers, scratch and partial sums on a tile.
    bytes: u64,
}

pub(crate) fn check_memory_share(operation: &'static str, share: f64) -> Result<()> {
    require!(
        share > 0.0 && share <= 1.0,
        operation,
        "`memory_share` is {share}, and must be above 0 and at most 1"
    );
    Ok(())
}

/// If nothing can fit, the plan has one round, so that the compiler soon says what fills the tiles.
pub(crate) fn plan(target: &Target, product: &Product, memory_share: f64) -> Priced {
    let search = Search {
        target,
        product,
        tiles: tiles_for(target, product.bytes()),
    };
    if target.is_host() {
        return search.for_host();
    }

    let usable = target.usable_bytes_per_tile() as f64;
    let room = usable - (product.bytes() / search.tiles as u64) as f64;
    let budget = (memory_share.max(LEAST_ROOM) * usable).min(SHARE_OF_ROOM * room) as u64;
    let fitting = (room >= LEAST_ROOM * usable).then(|| search.in_fewest_rounds(budget));
    fitting.flatten().unwrap_or_else(|| {
        let candidates = search.candidates(1).into_iter();
        let smallest = candidates.min_by_key(|priced| priced.bytes);
        smallest.expect("a product can always be one block")
    })
}

/// The tiles of the fewest chips that hold so many bytes with room to spare.
pub(crate) fn tiles_for(target: &Target, bytes: u64) -> usize {
    let chip_bytes = target.usable_bytes_per_tile() as f64 * target.tiles_per_ipu as f64;
    let chips = (bytes as f64 / (FULLEST_CHIP * chip_bytes)).ceil() as usize;
    chips.clamp(1, target.ipus) * target.tiles_per_ipu
}

struct Search<'a> {
    target: &'a Target,
    product: &'a Product,
    tiles: usize,
}

impl Search<'_> {
    fn for_host(&self) -> Priced {
        let product = self.product;
        let outputs = product.groups * product.rows() * product.columns;
        let for_each_thread = outputs.saturating_mul(product.depth()) / self.tiles;
        let turns = (for_each_thread / HOST_VERTEX_MULTIPLY_ADDS).clamp(1, MOST_HOST_VERTICES);

        let mut best = fastest(self.candidates(turns)).expect("a product can always be one block");
        // The threads need not wait for each other between turns.
        best.tiling.blocks_per_round = best.tiling.blocks();
        best
    }

    fn in_fewest_rounds(&self, budget: u64) -> Option<Priced> {
        let product = self.product;
        let panels = product.columns.div_ceil(panel_columns(product.dtype));
        let most_blocks = product.groups * product.rows() * panels;

        let mut found = Vec::new();
        let mut rounds = 1;
        loop {
            let candidates = self.candidates(rounds).into_iter();
            found.extend(fastest(candidates.filter(|priced| priced.bytes <= budget)));

            let fits_at_once = rounds == 1 && !found.is_empty();
            if fits_at_once || found.len() > FURTHER_TRIES || rounds >= most_blocks {
                return fastest(found);
            }
            rounds += rounds.div_ceil(3);
        }
    }

    /// The tilings of at most so many rounds.
    fn candidates(&self, rounds: usize) -> Vec<Priced> {
        let product = *self.product;
        let most_blocks = self.tiles.saturating_mul(rounds);
        let pixel_cuts = PixelCuts::new(product.images, [product.y, product.x], most_blocks);
        let column_cuts = Cut::choices(product.columns, panel_columns(product.dtype), most_blocks);
        let group_cuts = Cut::choices(product.groups, 1, most_blocks);

        // On `host`, whole sums keep the result the same for any number of threads.
        let most_chunks = if self.target.is_host() { 1 } else { self.tiles };
        let chunk_grain = CHUNK_GRAIN_BYTES / product.dtype.size();

        let mut candidates = Vec::new();
        for channels in Cut::choices(product.channels, chunk_grain, most_chunks) {
            let side_by_side = self.tiles / channels.parts();
            let batch = self.batch(channels.block);

            for &groups in &group_cuts {
                if channels.parts() > 1 && groups.block > 1 {
                    continue;
                }
                let for_each_group = side_by_side.saturating_mul(rounds) / groups.parts();
                for &columns in column_cuts
                    .iter()
                    .filter(|cut| cut.parts() <= for_each_group)
                {
                    let mut tiling = Tiling {
                        product,
                        groups,
                        pixels: pixel_cuts.within(for_each_group / columns.parts()),
                        columns,
                        channels,
                        blocks_per_round: side_by_side,
                        tiles: self.tiles,
                        batch,
                    };
                    tiling.blocks_per_round = side_by_side.min(tiling.blocks());
                    candidates.push(match self.target.is_host() {
                        true => price_on_host(self.target, tiling),
                        false => price(self.target, tiling),
                    });
                }
            }
        }
        candidates
    }

    /// How a vertex with so many channels walks its right operand.
    fn batch(&self, channels: usize) -> Batch {
        /// On `host`, this batch and the next share a core's second-level cache.
        const HOST_BATCH_LINES: usize = 2304;
        /// And a strip takes a third of the first-level cache.
        const HOST_DEPTH_BYTES: usize = 1536;
        /// So few rows take little longer than reading the right operand does. Shallow, wide
        /// batches read that in long runs.
        const FEW_ROWS: usize = 32;
        const SHALLOW_BATCH: usize = 64;
        /// On an IPU, a batch that must be packed takes tile memory: 24 KiB at most.
        const TILE_DEPTH: usize = 96;
        const TILE_PANELS: usize = 4;
        /// One column is taken in this many times the terms, which is the same memory.
        const COLUMN_DEPTHS: usize = 16;
        /// A shorter batch would spend too long in adding to its sums.
        const LEAST_DEPTH: usize = 128;

        let product = self.product;
        let is_one_column = product.columns == 1;
        let most_depth = match self.target.is_host() {
            true if product.rows() <= FEW_ROWS => SHALLOW_BATCH,
            true => HOST_DEPTH_BYTES / product.dtype.computed_in().size(),
            false => TILE_DEPTH,
        };
        let is_long = is_one_column && self.target.is_host();
        let most_depth = if is_long {
            most_depth * COLUMN_DEPTHS
        } else {
            most_depth
        };

        // Batches that stay within one row of a patch can read the image where it lies.
        let patch_row = product.x.taps * channels;
        let whole = if patch_row >= LEAST_DEPTH {
            patch_row
        } else {
            product.taps() * channels
        };
        let depth = whole.div_ceil(whole.div_ceil(most_depth).max(1)).max(1);

        let panels = match self.target.is_host() {
            true => (HOST_BATCH_LINES / depth).clamp(1, Batch::MAX_PANELS),
            false => TILE_PANELS,
        };
        Batch {
            depth,
            panels,
            is_one_column,
        }
    }
}

fn fastest(candidates: impl IntoIterator<Item = Priced>) -> Option<Priced> {
    candidates.into_iter().min_by_key(|priced| priced.cycles)
}

/// Threads share their memory, so nothing is exchanged. But a vertex reads its left block again for
/// each batch of panels, and its right block may come from main memory.
fn price_on_host(target: &Target, tiling: Tiling) -> Priced {
    /// The elements that a core reads in a cycle, beside its arithmetic. Round figures.
    const LEFT_PER_CYCLE: u64 = 4;
    const RIGHT_PER_CYCLE: u64 = 2;

    let lanes = panel_columns(tiling.product.dtype);
    let panels = tiling.columns.block.div_ceil(lanes);
    let rows = tiling.largest_windows().outputs() as u64;
    let multiplying = rows * panels as u64;
    let reading = rows * panels.div_ceil(tiling.batch.panels) as u64 / LEFT_PER_CYCLE
        + (panels * lanes) as u64 / RIGHT_PER_CYCLE;

    let terms = tiling.groups.block * tiling.product.depth() * tiling.rounds().len();
    let cycles = (multiplying + reading).saturating_mul(terms as u64);
    Priced {
        tiling,
        cycles: target.compute_cycles(cycles),
        bytes: 0,
    }
}

/// Prices the largest block, as if all that it needs came from other tiles.
fn price(target: &Target, tiling: Tiling) -> Priced {
    let dtype = tiling.product.dtype;
    let bytes_of = |elements: usize| (elements * dtype.size()) as u64;
    let sum_bytes_of = |elements: usize| (elements * dtype.computed_in().size()) as u64;

    let groups = tiling.groups.block;
    let windows = tiling.largest_windows();
    let shape = tiling.block_shape(groups, windows, tiling.columns.block, RightLayout::Rows);
    let left_bytes = bytes_of(groups * input_pixels(&windows) * windows.channels);
    let right_bytes = bytes_of(groups * shape.depth * shape.columns);
    let outputs = groups * shape.rows * shape.columns;

    // Tiles are paired from 0, and both of a pair must want the same rows.
    let are_paired = tiling.columns.parts().is_multiple_of(2)
        && (tiling.rounds().len() == 1 || tiling.blocks_per_round.is_multiple_of(2));
    let left_sharers = if are_paired {
        tiling.columns.parts()
    } else {
        1
    };
    let fetching =
        target.exchange_cycles(right_bytes) + target.message_cycles(left_bytes, left_sharers);
    let multiplying = target.compute_cycles(shape.worker_cycles(0, target));
    let operand_bytes = left_bytes + right_bytes + scratch_bytes(shape.scratch_len());

    let (finishing, bytes) = match tiling.chunks() {
        1 => {
            let output_bytes = bytes_of(outputs);
            (
                target.exchange_cycles(output_bytes),
                operand_bytes + output_bytes,
            )
        }
        chunks => {
            let sum = tiling.sum_shape(shape.rows.div_ceil(chunks), shape.columns);
            let received_bytes = sum_bytes_of(chunks * sum.rows * sum.columns);
            let output_bytes = bytes_of(sum.rows * sum.columns);
            let cycles = target.exchange_cycles(received_bytes)
                + target.compute_cycles(sum.worker_cycles(0, target))
                + target.exchange_cycles(output_bytes);

            let while_summing = received_bytes + output_bytes + scratch_bytes(sum.scratch_len());
            (
                cycles,
                sum_bytes_of(outputs) + operand_bytes.max(while_summing),
            )
        }
    };

    let each_round = multiplying.saturating_add(fetching + finishing);
    let cycles = each_round.saturating_mul(tiling.rounds().len() as u64);
    Priced {
        tiling,
        cycles,
        bytes,
    }
}

fn scratch_bytes(words: usize) -> u64 {
    (words * size_of::<u64>()) as u64
}
