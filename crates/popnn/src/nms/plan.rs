//! Chooses between the fused and the staged plan, and the size of a shard.
//!
//! More shards suppress sooner but send more records. Rather than solve for the best number, the
//! planner prices every even cut of an entry with each size of offer, and takes the cheapest that
//! fits. Only a large job that may make many picks is not priced against the others: it goes into a
//! [grid](super::placing) if that fits, since any other cut costs it the square of its boxes.
//!
//! A plan is a pure function of the target, the shape and the parameters.

use std::fmt;

use codelets::nms::{MOST_OFFERED, Method, SHARD_GRAIN};
use poplar_sim::{DType, Result, Target};

use super::filter::ToSettings;
use super::job::Job;
use super::params::NmsParams;
use super::price;
use super::shape::Shape;
use super::tiling::{Scheme, Tiling};
use crate::strategy::{Estimate, Strategy};

/// Slots on few tiles need few vertices, so a tile takes slots until they fill one part in this
/// many of its memory.
const SLOT_MEMORY_PARTS: u64 = 8;

/// With this many shards of each entry to deal out, the tiles' loads differ by at most one part in
/// as many.
const SHARDS_TO_BALANCE: usize = 16;

/// The numbers of records that a shard may offer. More make more picks in a pass, but take the
/// leader longer, and more of its memory.
const OFFER_SIZES: [usize; 3] = [MOST_OFFERED, 4, 1];

/// Near the best number of shards, twice as many change the cycles by less than one part in this
/// many, which is less than the estimate's error. Fewer are quicker to compile and to simulate.
const PARTS_TOO_SMALL_TO_TELL: u64 = 16;

/// The boxes of a shard in a grid. A smaller shard is a worse sample of the image, so its cell
/// overlaps more others, and a larger one takes longer to renew its offer.
const GRID_SHARD_LEN: usize = 2048;
/// In a smaller grid, too many of the picks are near each shard for the move to pay.
const LEAST_GRID_SIDE: usize = 4;
/// A grid has many shards, so the leader may have room only for smaller offers. With one record, a
/// pass would make too few picks to repay a visit to each shard.
const GRID_OFFER_SIZES: [usize; 2] = [MOST_OFFERED, 4];

/// How NMS lays out its work on a target. It prints as a short summary.
///
/// ```
/// use poplar_sim::Target;
/// use popnn::nms::{Classes, NmsParams, Plan, Shape};
///
/// let shape = Shape::new(8, 8400, Classes::None);
/// assert!(Plan::new(&Target::mk2(), &shape, &NmsParams::default())?.is_staged());
/// assert!(!Plan::new(&Target::host(), &shape, &NmsParams::default())?.is_staged());
/// # Ok::<(), poplar_sim::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Plan {
    pub(super) tiling: Tiling,
    estimate: Estimate,
}

impl Plan {
    /// The cheapest plan that fits, among those that [`NmsParams::strategy`] allows.
    ///
    /// # Errors
    /// If a size is past its limit, a parameter is out of range, soft NMS has integer scores, or a
    /// class filter does not suit the classes.
    pub fn new(target: &Target, shape: &Shape, settings: &impl ToSettings) -> Result<Self> {
        let settings = settings.to_settings();
        let job = Job::new(shape, DType::I32, None, &settings)?;
        Ok(Self::of(target, job, &settings.params))
    }

    pub(super) fn of(target: &Target, job: Job, params: &NmsParams) -> Self {
        let priced = |tiling: Tiling| Self {
            tiling,
            estimate: price::estimate(&tiling, target),
        };
        let fused = priced(Tiling::fused(target, job));
        let shape = job.shape;
        // Every shard sees every pick. An IPU's tiles do that at once, but this computer's cores
        // are few, and many picks would cost them the square of the boxes.
        let is_better_fused = target.is_host() && job.method() == Method::Whole;
        let must_fuse = match params.strategy {
            Strategy::Auto => is_better_fused,
            Strategy::Staged => false,
            Strategy::Fused => true,
        };
        // Without scores there is no loop to stage.
        if must_fuse || shape.scores() == 0 || shape.batch == 0 {
            return fused;
        }

        let staged = |len, least_slots| {
            OFFER_SIZES.map(|records| {
                priced(
                    fused
                        .tiling
                        .staged(params.gather, len, records, least_slots),
                )
            })
        };
        let rank = |plan: &Self| plan.estimate.rank(target);
        let tiles_per_entry = target.num_tiles() / shape.batch;

        let slot_memory = (target.usable_bytes_per_tile() / SLOT_MEMORY_PARTS) as usize;
        let least_slots = slot_memory / price::slot_bytes(&job);
        let one_to_a_tile = shard_lens(shape.boxes, tiles_per_entry, SHARD_GRAIN);
        let one_to_a_tile = one_to_a_tile
            .into_iter()
            .flat_map(|len| staged(len, least_slots));
        let may_fuse = (params.strategy == Strategy::Auto).then_some(fused);
        let choices = may_fuse
            .into_iter()
            .chain(fewest_tiles(one_to_a_tile.collect(), target));
        let best = choices.min_by_key(rank).unwrap_or(fused);
        let fits = |plan: &Self| plan.estimate.bytes <= target.usable_bytes_per_tile();
        if best.is_staged() || !fits(&best) {
            let in_grid = |(side, records)| {
                let tiling = fused.tiling;
                priced(tiling.in_grid(params.gather, side, records, least_slots))
            };
            if let Some(plan) = grids(&job, tiles_per_entry).map(in_grid).find(fits) {
                return plan;
            }
        }
        if fits(&best) {
            return best;
        }

        // Memory is short, so spread everything evenly, though entries then share tiles.
        let even = shard_lens(shape.boxes, (tiles_per_entry + 1) * SHARDS_TO_BALANCE, 1);
        let even = even.into_iter().flat_map(|len| staged(len, 0));
        even.chain([best]).min_by_key(rank).unwrap_or(best)
    }

    /// Whether entries are spread over tiles, rather than done in one vertex each.
    pub fn is_staged(&self) -> bool {
        self.tiling.is_staged()
    }

    /// The tile cycles that the planner expects of typical data, without the host's transfers.
    pub fn cycles(&self) -> u64 {
        self.estimate.cycles
    }

    /// The passes that the planner expects of the device's loop, which makes none if it is fused.
    pub fn passes(&self) -> usize {
        price::passes(&self.tiling)
    }
}

/// The side and the size of offer of each grid worth trying, best first. There are none unless the
/// job has many boxes, and may pick many of them.
fn grids(job: &Job, tiles: usize) -> impl Iterator<Item = (usize, usize)> {
    let largest = tiles.isqrt();
    let best = (job.shape.boxes / GRID_SHARD_LEN).isqrt().min(largest);
    let picks_many = job.method() == Method::Whole && job.pre_top_k.is_none();
    let sides = (best..=largest).filter(move |_| picks_many && best >= LEAST_GRID_SIDE);
    let of_size = move |records| sides.clone().map(move |side| (side, records));
    GRID_OFFER_SIZES.into_iter().flat_map(of_size)
}

/// Of some plans in order of their tiles, the first that is about as cheap as any.
fn fewest_tiles(plans: Vec<Plan>, target: &Target) -> Option<Plan> {
    let rank = |plan: &Plan| plan.estimate.rank(target);
    let (overflows, cost) = plans.iter().map(rank).min()?;
    let slack = if overflows {
        0
    } else {
        cost / PARTS_TOO_SMALL_TO_TELL
    };
    plans
        .into_iter()
        .find(|plan| rank(plan) <= (overflows, cost.saturating_add(slack)))
}

/// The lengths that cut some boxes evenly into up to so many shards, from the longest. Each is
/// whole grains, unless it is less than one or is all the boxes.
fn shard_lens(boxes: usize, most_shards: usize, grain: usize) -> Vec<usize> {
    let len_for = |shards| {
        let len = boxes.div_ceil(shards);
        len.next_multiple_of(grain.min(len)).min(boxes)
    };
    let mut lens = Vec::from_iter((1..=most_shards.clamp(1, boxes)).map(len_for));
    lens.dedup();
    lens
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tiling = &self.tiling;
        let tiles = tiling.shard_tiles();
        match tiling.scheme {
            Scheme::Staged(pass) => write!(
                f,
                "staged on {tiles} tiles, {} × {} boxes an entry{}, offers of {} × {} bytes, \
                 a shortlist of {}",
                tiling.shards_per_entry(),
                tiling.shard_len,
                pass.grid_side.map_or("", |_| " by place"),
                pass.form.records(),
                4 * pass.form.record_words(),
                pass.shortlist,
            )?,
            Scheme::Fused => write!(
                f,
                "fused on {tiles} tiles, {} of the entries on each, candidates entering {}",
                tiling.shards_per_tile,
                match tiling.job.method() {
                    Method::Bands => "in bands",
                    Method::Whole => "all at once",
                }
            )?,
        }
        let Estimate { cycles, bytes } = self.estimate;
        write!(f, "; about {cycles} cycles and {bytes} bytes a tile")
    }
}
