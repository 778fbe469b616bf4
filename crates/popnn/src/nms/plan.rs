//! Chooses between the fused and the staged plan, and says which tile does what.
//!
//! A plan is a pure function of the target, the shape and the parameters. It cannot see the data, so it
//! prices a run in which every entry makes all its picks.
//!
//! Invariant: a shard is part of one entry. Entries are dealt evenly to the chips, whose tiles their shards
//! fill in order. Only if that would overfill a chip do shards run on from one chip to the next.

use std::fmt;
use std::ops::Range;

use codelets::nms::cost::{FETCH_CYCLES, Pace, STORE_CYCLES, Work};
use codelets::nms::{Fused, Load, Record, Rules};
use poplar_sim::{DType, Result, Target, Tensor, Type, require};

use super::{MAX_SLOTS, NmsParams, Shape};
use crate::Strategy;
use crate::strategy::Estimate;

/// An index, a score, a box and a class.
const SLOT_BYTES: usize = 28;
/// The slots that an entry keeps on one tile take at most this part of its memory.
const SLOT_MEMORY_FRACTION: u64 = 8;
/// An allowance for the state of an entry's vertices on a tile, and their scalars.
const VERTEX_BYTES: usize = 512;
/// With this many shards of each entry to deal out, the tiles' loads differ by at most one part in as many.
const SHARDS_TO_BALANCE: usize = 16;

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
    pub(super) shape: Shape,
    pub(super) rules: Rules,
    /// The slots of each entry's result.
    pub(super) slots: usize,
    /// Those of them that can ever be used.
    pub(super) picks: usize,
    pub(super) gather: bool,
    staged: bool,
    /// The boxes of every shard but an entry's last. A fused entry is one shard.
    pub(super) shard_len: usize,
    slots_per_shard: usize,
    /// More than 1 if there are more entries than tiles, or if nothing else fits.
    shards_per_tile: usize,
    tiles: usize,
    tiles_per_ipu: usize,
    estimate: Estimate,
}

/// A run of one entry's boxes, and its tile.
pub(super) struct Shard {
    pub(super) entry: usize,
    /// Its place among the entry's shards.
    pub(super) number: usize,
    pub(super) boxes: Range<usize>,
    pub(super) tile: usize,
}

impl Shard {
    /// Its part of a tensor of shape `[batch, n, ..]`.
    pub(super) fn of<T: Type>(&self, tensor: &Tensor<T>) -> Result<Tensor<T>> {
        tensor.slice_leading([self.entry..self.entry + 1, self.boxes.clone()])
    }
}

impl Plan {
    /// The cheapest plan that fits, among those that [`NmsParams::strategy`] allows.
    ///
    /// # Errors
    /// If a type is wrong, a size is past its limit or a parameter is out of range.
    pub fn new(target: &Target, shape: &Shape, params: &NmsParams) -> Result<Self> {
        shape.check()?;
        params.check()?;
        let (batch, slots, tiles) = (
            shape.batch.max(1),
            params.max_detections,
            target.num_tiles(),
        );
        require!(
            slots.saturating_mul(batch) <= MAX_SLOTS,
            "nms",
            "max detections ({slots}) × batch ({batch}) is past the limit of {MAX_SLOTS}"
        );
        let picks = slots.min(shape.scores());
        let fused = Self {
            shape: *shape,
            rules: params.rules(shape.scores_per_box()),
            slots,
            picks,
            gather: false,
            staged: false,
            shard_len: shape.boxes.max(1),
            slots_per_shard: picks.max(1),
            shards_per_tile: batch.div_ceil(tiles),
            tiles,
            tiles_per_ipu: target.tiles_per_ipu,
            estimate: Estimate {
                cycles: 0,
                bytes: 0,
            },
        };
        let fused = Self {
            estimate: fused.price_fused(target),
            ..fused
        };
        // Without scores there is no loop to stage.
        if params.strategy == Strategy::Fused || shape.scores() == 0 || shape.batch == 0 {
            return Ok(fused);
        }

        let staged = |shard_len: usize, least_slots: usize| {
            let shards = shape.boxes.div_ceil(shard_len);
            let plan = Self {
                staged: true,
                gather: params.gather,
                shard_len,
                slots_per_shard: picks.div_ceil(shards).max(least_slots.min(picks)).max(1),
                shards_per_tile: (batch * shards).div_ceil(tiles),
                ..fused
            };
            Self {
                estimate: plan.price_staged(target),
                ..plan
            }
        };
        let even_lens =
            |most: usize| (1..=most.clamp(1, shape.boxes)).map(|n| shape.boxes.div_ceil(n));
        let rank = |plan: &Self| plan.estimate.rank(target);

        // Whole grains waste no lanes, and slots on few tiles need few vertices.
        let roomy = (target.usable_bytes_per_tile() / SLOT_MEMORY_FRACTION) as usize / SLOT_BYTES;
        let usual = even_lens(tiles / batch).map(|len| {
            staged(
                len.next_multiple_of(Load::GRAIN.min(len)).min(shape.boxes),
                roomy,
            )
        });
        let choices = (params.strategy == Strategy::Auto)
            .then_some(fused)
            .into_iter()
            .chain(usual);
        let best = choices.min_by_key(rank).unwrap_or(fused);
        if best.estimate.bytes <= target.usable_bytes_per_tile() {
            return Ok(best);
        }
        // Memory is short, so spread everything evenly, though entries then share tiles.
        let even = even_lens((tiles / batch + 1) * SHARDS_TO_BALANCE).map(|len| staged(len, 0));
        Ok(even.chain([best]).min_by_key(rank).unwrap_or(best))
    }

    /// Whether entries are spread over tiles, rather than done in one vertex each.
    pub fn is_staged(&self) -> bool {
        self.staged
    }

    /// The tile cycles that the planner expects, without the host's transfers.
    pub fn cycles(&self) -> u64 {
        self.estimate.cycles
    }

    /// The most passes that the device's loop can make.
    pub fn passes(&self) -> usize {
        if self.staged { self.picks } else { 0 }
    }

    pub(super) fn shards_per_entry(&self) -> usize {
        self.shape.boxes.div_ceil(self.shard_len).max(1)
    }

    pub(super) fn shards(&self) -> impl Iterator<Item = Shard> {
        let numbers = (0..self.shape.batch)
            .flat_map(|entry| (0..self.shards_per_entry()).map(move |number| (entry, number)));
        numbers.map(|(entry, number)| {
            let boxes =
                number * self.shard_len..self.shape.boxes.min((number + 1) * self.shard_len);
            Shard {
                entry,
                number,
                boxes,
                tile: self.tile(entry, number),
            }
        })
    }

    /// The tile of an entry's first shard, which also selects its winners.
    pub(super) fn leader(&self, entry: usize) -> usize {
        self.tile(entry, 0)
    }

    /// The entries that share a range of tiles, and its length: a chip, or else the whole target.
    fn group(&self) -> (usize, usize) {
        let per_chip = self
            .shape
            .batch
            .div_ceil(self.tiles / self.tiles_per_ipu)
            .max(1);
        let rows = if self.gather {
            per_chip * self.box_words()
        } else {
            0
        };
        let fits = self.tiles_for(per_chip) + rows <= self.tiles_per_ipu;
        if fits {
            (per_chip, self.tiles_per_ipu)
        } else {
            (self.shape.batch.max(1), self.tiles)
        }
    }

    fn tile(&self, entry: usize, shard: usize) -> usize {
        let (entries, tiles) = self.group();
        entry / entries * tiles
            + (entry % entries * self.shards_per_entry() + shard) / self.shards_per_tile
    }

    /// The usable slots of an entry, and their tiles. They start at its last shard, which is the shortest.
    pub(super) fn slot_shares(&self, entry: usize) -> impl Iterator<Item = (Range<usize>, usize)> {
        let tiles = (0..self.shards_per_entry())
            .rev()
            .map(move |number| self.tile(entry, number));
        let starts = (0..self.picks).step_by(self.slots_per_shard);
        starts
            .map(|start| start..self.picks.min(start + self.slots_per_shard))
            .zip(tiles)
    }

    /// The tile of one row of an entry's gather copy. Rows take idle tiles first.
    pub(super) fn gather_tile(&self, entry: usize, row: usize) -> usize {
        let (entries, tiles) = self.group();
        entry / entries * tiles
            + (self.tiles_for(entries) + entry % entries * self.box_words() + row) % tiles
    }

    /// The words that a shard sends in a pass.
    pub(super) fn record_words(&self) -> usize {
        if self.gather {
            Record::KEY_WORDS
        } else {
            self.winner_words()
        }
    }

    pub(super) fn winner_words(&self) -> usize {
        Record::words(self.shape.has_class_input())
    }

    /// A box's coordinates, and its class if it has one.
    fn box_words(&self) -> usize {
        self.winner_words() - Record::KEY_WORDS
    }

    fn tiles_for(&self, entries: usize) -> usize {
        (entries * self.shards_per_entry()).div_ceil(self.shards_per_tile)
    }

    fn shard_tiles(&self) -> usize {
        let (batch, (entries, _)) = (self.shape.batch, self.group());
        batch / entries * self.tiles_for(entries) + self.tiles_for(batch % entries)
    }

    /// The bytes of a shard's inputs and slots, as the kernels take them and as they are stored.
    fn resident_bytes(&self) -> usize {
        let with_cast = |dtype| if dtype == DType::F32 { 4 } else { 6 };
        let box_bytes =
            4 * with_cast(self.shape.box_type) + 4 * usize::from(self.shape.has_class_input());
        let score_bytes = self.shape.scores_per_box() * with_cast(self.shape.score_type);
        let has_casts = [self.shape.box_type, self.shape.score_type].contains(&DType::F16);
        let vertices = if has_casts {
            3 * VERTEX_BYTES
        } else {
            VERTEX_BYTES
        };
        self.shard_len * (box_bytes + score_bytes)
            + self.slots_per_shard * self.slot_bytes()
            + vertices
    }

    /// A slot as the kernels write it, and its rounded copy.
    fn slot_bytes(&self) -> usize {
        let rounded = |dtype| if dtype == DType::F32 { 0 } else { 2 };
        SLOT_BYTES + 4 * rounded(self.shape.box_type) + rounded(self.shape.score_type)
    }

    /// A tile's share of the slots that can never be used. They are spread over all tiles.
    fn padding_bytes(&self) -> usize {
        match self.shape.batch * (self.slots - self.picks) {
            0 => 0,
            slots => slots.div_ceil(self.tiles) * self.slot_bytes() + 2 * VERTEX_BYTES,
        }
    }

    fn price_fused(&self, target: &Target) -> Estimate {
        let work = Work::fused(self.shape.boxes, self.picks, &self.rules).cycles(Pace::of(target));
        // The padding lies in pieces between the entries' picks, so filling it takes a buffer too.
        let workspace =
            (4 * Fused::workspace_words(self.shape.scores(), self.picks)).max(self.padding_bytes());
        Estimate {
            cycles: target
                .compute_cycles(work)
                .saturating_mul(self.shards_per_tile as u64),
            bytes: (self.shards_per_tile * self.resident_bytes() + self.padding_bytes() + workspace)
                as u64,
        }
    }

    fn price_staged(&self, target: &Target) -> Estimate {
        let (Shape { batch, boxes, .. }, shards, together) =
            (self.shape, self.shards_per_entry(), self.shards_per_tile);
        let compute = |cycles: u64| {
            target
                .compute_cycles(cycles)
                .saturating_mul(together as u64)
        };
        let work = |work: Work| compute(work.cycles(Pace::of(target)));
        let gather_rows = if self.gather {
            batch * self.box_words()
        } else {
            0
        };
        let tiles = self.shard_tiles() + gather_rows;
        let straddles = self.group().1.min(tiles) > target.tiles_per_ipu;
        let priced = |words: usize, crosses: bool| {
            let bytes = 4 * words as u64;
            let links = crosses.then_some(poplar_sim::LinkLoad { bytes, messages: 1 });
            target.exchange_cycles_with_links(bytes, links)
        };
        let exchange = |words: usize| match tiles.min(self.tiles) {
            1 => 0,
            _ => priced(words, straddles),
        };

        let records = shards * self.record_words();
        let select = if shards > 1 { exchange(records) } else { 0 } + work(Work::select(shards));
        let fetch = if self.gather {
            2 * exchange(self.box_words()) + compute(FETCH_CYCLES)
        } else {
            0
        };
        let suppress = exchange(batch + self.winner_words())
            + work(Work::suppress(self.shard_len, &self.rules));
        // The condition and the stores run beside a shard's suppression only where there is another shard.
        let beside = if shards > 1 { 0 } else { compute(STORE_CYCLES) };
        let condition =
            target.compute_cycles(Work::any_live(batch).cycles(Pace::of(target))) + exchange(1);
        // Chips that have their own entries still agree on whether to go on: there, and back.
        let agree = 2 * (priced(1, self.group().0 < batch) - priced(1, false));
        let pass = [select, fetch, suppress, beside, condition, agree]
            .into_iter()
            .fold(0, u64::saturating_add);
        let setup = work(Work::load(self.shard_len, &self.rules)).saturating_add(if self.gather {
            exchange(boxes)
        } else {
            0
        });

        let copied_scores = if self.shape.score_type == DType::F32 {
            self.shape.scores_per_box()
        } else {
            0
        };
        let working = 4 * (self.shard_len * copied_scores + Load::lane_words(self.shard_len));
        let selecting = together.div_ceil(shards) * 4 * records;
        let shard_bytes = together * (self.resident_bytes() + working) + selecting + batch;
        let row_bytes = gather_rows.div_ceil(self.tiles) * (4 * boxes + VERTEX_BYTES);
        let bytes = if tiles <= self.tiles {
            shard_bytes.max(row_bytes)
        } else {
            shard_bytes + row_bytes
        };
        Estimate {
            cycles: pass.saturating_mul(self.picks as u64).saturating_add(setup),
            bytes: (bytes + self.padding_bytes()) as u64,
        }
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (tiles, Estimate { cycles, bytes }) = (self.shard_tiles(), self.estimate);
        if self.staged {
            let (shards, len, record) = (
                self.shards_per_entry(),
                self.shard_len,
                4 * self.record_words(),
            );
            write!(
                f,
                "staged on {tiles} tiles, {shards} × {len} boxes an entry, records of {record} bytes"
            )?;
        } else {
            write!(
                f,
                "fused on {tiles} tiles, {} of the entries on each",
                self.shards_per_tile
            )?;
        }
        write!(f, "; about {cycles} cycles and {bytes} bytes a tile")
    }
}
