//! What a tiling is expected to cost: its cycles, and the memory of its fullest tile.
//!
//! Memory is for the worst case, in which every slot is used. Cycles are for a typical one, since
//! the planner cannot see the data. The kernels' own figures are in [`codelets::nms::cost`].

use codelets::nms::cost::{CANDIDATES_PER_PICK, FETCH_CYCLES, Pace, STORE_CYCLES, WorkCount};
use codelets::nms::{FusedMethod, computed_in, lane_words};
use poplar_sim::{DType, LinkLoad, Target};

use super::tiling::{Scheme, Tiling};
use crate::strategy::Estimate;

/// Our allowance for the state of a shard's vertices, and their scalars.
const VERTEX_BYTES: usize = 768;
/// The same for one vertex alone.
const SMALL_VERTEX_BYTES: usize = 256;

/// A limit of up to this many picks is taken to be reached. Detectors set 100 or 300.
const USUAL_PICKS: usize = 300;

pub(super) fn estimate(tiling: &Tiling, target: &Target) -> Estimate {
    let pricer = Pricer { tiling, target };
    let (cycles, bytes) = match tiling.scheme {
        Scheme::Fused(method) => (pricer.fused_cycles(method), pricer.fused_bytes(method)),
        Scheme::Staged { .. } => (pricer.staged_cycles(), pricer.staged_bytes()),
    };
    Estimate {
        cycles: cycles.saturating_add(pricer.conversion_cycles()),
        bytes: bytes as u64,
    }
}

/// The bytes of a slot: an index, a score, a box and a class.
pub(super) fn slot_bytes(tiling: &Tiling) -> usize {
    let class = if tiling.shape.has_class_output() {
        4
    } else {
        0
    };
    4 + tiling.shape.score_type.size() + tiling.rules.box_bytes() + class
}

struct Pricer<'a> {
    tiling: &'a Tiling,
    target: &'a Target,
}

impl Pricer<'_> {
    /// The picks of a typical entry. Hard NMS keeps few of a detector's boxes, whatever the limit.
    fn expected_picks(&self) -> usize {
        let survivors = self.tiling.shape.scores() / CANDIDATES_PER_PICK;
        self.tiling.most_picks.min(survivors.max(USUAL_PICKS))
    }

    fn pace(&self) -> Pace {
        let shape = self.tiling.shape;
        Pace::of(self.target, shape.box_type, shape.score_type)
    }

    /// The tile cycles of a step in which each shard's vertex takes so many worker cycles.
    fn for_each_shard(&self, worker_cycles: u64) -> u64 {
        let one = self.target.compute_cycles(worker_cycles);
        one.saturating_mul(self.tiling.shards_per_tile as u64)
    }

    fn step(&self, work: WorkCount) -> u64 {
        self.for_each_shard(work.cycles(self.pace()))
    }

    fn shard_scores(&self) -> usize {
        self.tiling.shard_len * self.tiling.shape.scores_per_box()
    }

    fn converts_scores(&self) -> bool {
        let dtype = self.tiling.shape.score_type;
        computed_in(dtype) != dtype
    }

    fn converts_classes(&self) -> bool {
        self.tiling.shape.has_class_input() && self.tiling.class_type != DType::I32
    }

    fn conversion_cycles(&self) -> u64 {
        let mut cycles = 0;
        if self.converts_scores() {
            cycles += self.step(WorkCount::read(self.shard_scores()));
        }
        if self.converts_classes() {
            cycles += self.step(WorkCount::read(self.tiling.shard_len));
        }
        cycles
    }

    fn fused_cycles(&self, method: FusedMethod) -> u64 {
        let Tiling { shape, rules, .. } = self.tiling;
        let picks = self.expected_picks();
        let collect = match method {
            FusedMethod::Pool => 0,
            FusedMethod::Tree => {
                let words = self.tiling.shards_per_tile * self.picked_box_bytes() / 4;
                self.step(WorkCount::collect(picks, self.tiling.most_picks))
                    + self.transfer(words, false)
            }
        };
        let search = self.step(method.work(shape.boxes, picks, rules));
        search.saturating_add(collect)
    }

    fn staged_cycles(&self) -> u64 {
        let tiling = self.tiling;
        let mut setup = self.step(WorkCount::load(tiling.shard_len, &tiling.rules));
        if tiling.gathers() {
            setup = setup.saturating_add(self.exchange(self.gather_row_bytes() / 4));
        }
        let passes = self.expected_picks() as u64;
        self.pass().saturating_mul(passes).saturating_add(setup)
    }

    /// The cycles of one pass of the staged loop.
    fn pass(&self) -> u64 {
        let tiling = self.tiling;
        let batch = tiling.shape.batch;
        let shards = tiling.shards_per_entry();

        let select = self.step(WorkCount::select(shards));
        let send_winner = self.exchange(batch + tiling.winner_words());
        let suppress = self.step(WorkCount::suppress(tiling.shard_len, &tiling.rules));
        // A lone shard sends its record nowhere, but has no other tile to store the winner on.
        let records_or_store = if shards > 1 {
            self.exchange(shards * tiling.record_words())
        } else {
            self.for_each_shard(STORE_CYCLES)
        };
        let fetch = if tiling.gathers() {
            let there_and_back = 2 * self.exchange(tiling.winner_words() - tiling.key_words());
            there_and_back + self.for_each_shard(FETCH_CYCLES)
        } else {
            0
        };

        let any_live = WorkCount::any_live(batch).cycles(self.pace());
        let condition = self.target.compute_cycles(any_live) + self.exchange(1);
        // Chips that have their own entries still agree on whether to go on: there, and back.
        let has_groups = tiling.group().entries < batch;
        let agree = 2 * (self.transfer(1, has_groups) - self.transfer(1, false));

        let steps = [select, send_winner, suppress, records_or_store, fetch];
        steps
            .into_iter()
            .fold(condition + agree, u64::saturating_add)
    }

    fn transfer(&self, words: usize, crosses_chips: bool) -> u64 {
        let bytes = 4 * words as u64;
        let links = crosses_chips.then_some(LinkLoad { bytes, messages: 1 });
        self.target.exchange_cycles_with_links(bytes, links)
    }

    /// An exchange among an entry's tiles, the busiest of which moves so many words.
    fn exchange(&self, words: usize) -> u64 {
        let tiles = self.wanted_tiles().min(self.target.num_tiles());
        if tiles == 1 {
            return 0;
        }
        let straddles = self.tiling.group().tiles.min(tiles) > self.target.tiles_per_ipu;
        self.transfer(words, straddles)
    }

    /// The tiles that it would take to give each row of the gather copy its own.
    fn wanted_tiles(&self) -> usize {
        self.tiling.shard_tiles() + self.tiling.shape.batch * self.tiling.gather_rows()
    }

    fn gather_row_bytes(&self) -> usize {
        self.tiling.shape.boxes * self.tiling.rules.box_bytes() / self.tiling.coordinate_rows()
    }

    /// A shard's scores, in the type that they are computed in.
    fn working_score_bytes(&self) -> usize {
        self.shard_scores() * computed_in(self.tiling.shape.score_type).size()
    }

    /// A shard's inputs, their conversions, its slots and its vertices.
    fn resident_bytes(&self) -> usize {
        let tiling = self.tiling;
        let mut bytes = tiling.shard_len * tiling.rules.box_bytes()
            + self.shard_scores() * tiling.shape.score_type.size()
            + tiling.slots_per_shard * slot_bytes(tiling)
            + VERTEX_BYTES;
        if tiling.shape.has_class_input() {
            bytes += tiling.shard_len * tiling.class_type.size();
        }
        if self.converts_scores() {
            bytes += self.working_score_bytes() + SMALL_VERTEX_BYTES;
        }
        if self.converts_classes() {
            bytes += tiling.shard_len * size_of::<i32>() + SMALL_VERTEX_BYTES;
        }
        bytes
    }

    /// A tile's share of the slots that can never be used. They are spread over all tiles.
    fn padding_bytes(&self) -> usize {
        let tiling = self.tiling;
        match tiling.shape.batch * (tiling.slots - tiling.most_picks) {
            0 => 0,
            slots => slots.div_ceil(self.target.num_tiles()) * slot_bytes(tiling) + VERTEX_BYTES,
        }
    }

    fn fused_bytes(&self, method: FusedMethod) -> usize {
        let tiling = self.tiling;
        let workspace_len =
            method.workspace_len(tiling.shape.scores(), tiling.most_picks, &tiling.rules);
        let workspace = size_of::<u64>() * workspace_len;
        let mut resident = tiling.shards_per_tile * self.resident_bytes() + self.padding_bytes();
        // The padding lies in pieces between the entries' picks, so filling it takes a buffer too.
        let mut passing = workspace.max(self.padding_bytes());

        if tiling.spreads_boxes() {
            // The tile holds its own entries' boxes only while it sends them.
            let own = tiling.shards_per_tile * self.picked_box_bytes();
            let all = tiling.shape.batch * self.picked_box_bytes();
            resident = resident - own + all.div_ceil(self.target.num_tiles());
            passing = passing.max(own);
        }
        resident + passing
    }

    fn picked_box_bytes(&self) -> usize {
        self.tiling.most_picks * self.tiling.rules.box_bytes()
    }

    fn staged_bytes(&self) -> usize {
        let tiling = self.tiling;
        let shards = tiling.shards_per_entry();

        let lanes = 4 * lane_words(tiling.shard_len, &tiling.rules);
        let copied_scores = if self.converts_scores() {
            0
        } else {
            self.working_score_bytes()
        };
        let shard = self.resident_bytes() + lanes + copied_scores;
        let leaders = tiling.shards_per_tile.div_ceil(shards);
        let records = leaders * shards * 4 * tiling.record_words();
        let live_flags = tiling.shape.batch;
        let shard_tile = tiling.shards_per_tile * shard + records + live_flags;

        let tiles = self.target.num_tiles();
        let rows = (tiling.shape.batch * tiling.gather_rows()).div_ceil(tiles);
        let row_tile = rows * (self.gather_row_bytes() + VERTEX_BYTES);
        let fullest = if self.wanted_tiles() <= tiles {
            shard_tile.max(row_tile)
        } else {
            shard_tile + row_tile
        };
        fullest + self.padding_bytes()
    }
}
