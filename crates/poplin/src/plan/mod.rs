//! Chooses a product's [`Tiling`]: the one of the fewest modelled cycles that fits the tiles.
//!
//! Cutting the rows or the columns makes each tile fetch much of the other operand, and cutting the
//! channels makes it send partial sums, so the best blocks are roughly cubes. The search tries each
//! cut of the groups, the channels and the columns, and gives the pixels the tiles that are left.
//! If nothing fits, it tries again with more rounds.

mod batch;
mod price;

use codelets::product::panel_columns;
use poplar_sim::{Result, Target, require};

use self::batch::batch;
pub(crate) use self::price::Priced;
use self::price::ROUND_STATE_BYTES;
use crate::cut::{Cut, PixelCuts};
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
/// The estimate of memory errs on the safe side, so a plan that is over by this factor is still worth
/// compiling if there is no other.
const ESTIMATE_SLACK: f64 = 1.15;
/// After the first number of rounds that fits, this many more are tried.
const FURTHER_TRIES: usize = 2;
/// Chunks are multiples of what the matrix unit takes in one pass.
const CHUNK_GRAIN_BYTES: usize = 32;

/// On `host`, a thread has about one vertex for this many multiply-adds, so that one which falls
/// behind can leave work to the others.
const HOST_VERTEX_MULTIPLY_ADDS: usize = 64 << 20;
/// Beyond this many for each thread, the operands would only be read more often.
const MOST_HOST_VERTICES: usize = 8;

pub(crate) fn check_memory_share(operation: &'static str, share: f64) -> Result<()> {
    require!(
        share > 0.0 && share <= 1.0,
        operation,
        "`memory_share` is {share}, and must be above 0 and at most 1"
    );
    Ok(())
}

/// `bytes` are those of the operands and the result, as they are stored. If nothing can fit, the
/// plan has one round, so that the compiler soon says what fills the tiles.
pub(crate) fn plan(target: &Target, product: &Product, bytes: u64, memory_share: f64) -> Priced {
    let search = Search {
        target,
        product,
        tiles: tiles_for(target, bytes),
    };
    if target.is_host() {
        return search.for_host();
    }

    let usable = target.usable_bytes_per_tile() as f64;
    let room = usable - (bytes / search.tiles as u64) as f64;
    let budget = (memory_share.max(LEAST_ROOM) * usable).min(SHARE_OF_ROOM * room) as u64;
    let fitting = (room >= LEAST_ROOM * usable).then(|| search.in_fewest_rounds(budget, bytes));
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

    /// The buffers must be within the `budget`, and must fit beside the operands' `bytes`, which
    /// `create_input` puts on just the tiles that are used.
    fn in_fewest_rounds(&self, budget: u64, bytes: u64) -> Option<Priced> {
        let product = self.product;
        let panels = product.columns.div_ceil(panel_columns(product.dtype));
        let most_blocks = product.groups * product.rows() * panels;

        let usable = self.target.usable_bytes_per_tile();
        let room = usable - bytes / self.tiles as u64;
        let needs = |priced: &Priced| {
            bytes / priced.tiling.tiles_used() as u64 + priced.bytes + priced.lasting_bytes()
        };

        let mut found = Vec::new();
        let mut smallest = Vec::new();
        let mut rounds = 1;
        loop {
            let mut candidates = self.candidates(rounds);
            candidates.retain(|priced| priced.bytes <= budget);
            smallest.extend(
                candidates
                    .iter()
                    .min_by_key(|priced| needs(priced))
                    .cloned(),
            );
            candidates.retain(|priced| needs(priced) <= usable);
            found.extend(fastest(candidates));

            let fits_at_once = rounds == 1 && !found.is_empty();
            let is_last = rounds >= most_blocks || rounds as u64 * ROUND_STATE_BYTES > room;
            if fits_at_once || found.len() > FURTHER_TRIES || is_last {
                break;
            }
            rounds += rounds.div_ceil(3);
        }

        let may_fit = |priced: &Priced| needs(priced) as f64 <= ESTIMATE_SLACK * usable as f64;
        fastest(found).or_else(|| smallest.into_iter().min_by_key(needs).filter(may_fit))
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
            let batch = batch(self.target, &product, channels.block);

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
                    candidates.push(Priced::new(self.target, tiling));
                }
            }
        }
        candidates
    }
}

fn fastest(candidates: impl IntoIterator<Item = Priced>) -> Option<Priced> {
    candidates.into_iter().min_by_key(|priced| priced.cycles)
}
