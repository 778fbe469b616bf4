//! What a tiling is expected to cost: its cycles, and the memory of its fullest tile.
//!
//! Memory is for the worst case, in which every slot is used. Cycles are for a typical one, since
//! the planner cannot see the data. The kernels' own figures are in [`codelets::nms::cost`]. The
//! top-k that shards need for `pre_top_k` has a planner of its own, and is left out.

use codelets::nms::cost::{CANDIDATES_PER_PICK, Pace, WorkCount};
use codelets::nms::{Method, ShardSetting, Span, computed_in, news_words, shard_words};
use poplar_sim::{DType, LinkLoad, Target};

use super::job::Job;
use super::tiling::{Pass, Scheme, Tiling};
use crate::strategy::Estimate;

/// Our allowance for the state of a shard's vertices, and their scalars.
const VERTEX_BYTES: usize = 768;
/// The same for one vertex alone.
const SMALL_VERTEX_BYTES: usize = 256;

/// A limit of up to this many picks is taken to be reached. Detectors set 100 or 300.
const USUAL_PICKS: usize = 300;

/// A detector's best boxes lie side by side, so one shard runs out of records when about one in
/// this many of all the records has been listed.
const RECORDS_PER_LISTED: usize = 5;
/// More shards list more of the same objects' boxes, and so add few picks to a pass. On a
/// detector's output, four shards make one for each record of an offer, and it takes this many
/// doublings of the shards to add another.
const DOUBLINGS_PER_PICK: usize = 6;

/// In a grid, a list has about one in this many of all the records, and half of it is picked.
const RECORDS_PER_LISTED_IN_GRID: usize = 3;
/// The cells of a grid overlap, so a pick is near up to about this many.
const CELLS_PER_PICK: usize = 5;

pub(super) fn estimate(tiling: &Tiling, target: &Target) -> Estimate {
    let pricer = Pricer {
        tiling,
        job: &tiling.job,
        target,
    };
    let (cycles, bytes) = match tiling.scheme {
        Scheme::Fused => (pricer.fused_cycles(), pricer.fused_bytes()),
        Scheme::Staged(pass) => (pricer.staged_cycles(pass), pricer.staged_bytes(pass)),
    };
    Estimate {
        cycles: cycles.saturating_add(pricer.reading_cycles()),
        bytes: bytes as u64,
    }
}

/// The bytes of a slot: an index, a score, a row and a class.
pub(super) fn slot_bytes(job: &Job) -> usize {
    let class = if job.shape.has_class_output() { 4 } else { 0 };
    4 + job.shape.score_type.size() + job.rules.layout.row_bytes() + class
}

/// The passes of the staged loop on typical data.
pub(super) fn passes(tiling: &Tiling) -> usize {
    match tiling.scheme {
        Scheme::Fused => 0,
        Scheme::Staged(pass) => expected_picks(&tiling.job).div_ceil(picks_per_pass(tiling, pass)),
    }
}

/// The picks of a typical entry. Hard NMS keeps few of a detector's boxes, whatever the limit.
fn expected_picks(job: &Job) -> usize {
    let survivors = job.shape.scores() / CANDIDATES_PER_PICK;
    job.most_picks.min(survivors.max(USUAL_PICKS))
}

/// The candidates on a typical shortlist. It has at least all of some shard's records.
fn listed_per_pass(tiling: &Tiling, pass: Pass) -> usize {
    let records = pass.form.records();
    let from_the_others = match records {
        _ if pass.grid_side.is_some() => {
            (tiling.shards_per_entry() - 1) * records / RECORDS_PER_LISTED_IN_GRID
        }
        // Two of the best first share a shard as two of a crowd first share a birthday.
        1 => tiling.shards_per_entry().isqrt() / 2,
        _ => (tiling.shards_per_entry() - 1) * records / RECORDS_PER_LISTED,
    };
    pass.shortlist.min(records + from_the_others)
}

fn picks_per_pass(tiling: &Tiling, pass: Pass) -> usize {
    if pass.grid_side.is_some() {
        return listed_per_pass(tiling, pass) / 2;
    }
    let doublings = tiling.shards_per_entry().ilog2() as usize + DOUBLINGS_PER_PICK - 2;
    let picks = pass.form.records() * doublings / DOUBLINGS_PER_PICK;
    picks.min(tiling.job.most_picks).max(1)
}

struct Pricer<'a> {
    tiling: &'a Tiling,
    job: &'a Job,
    target: &'a Target,
}

impl Pricer<'_> {
    fn pace(&self) -> Pace {
        Pace::of(
            self.target,
            self.job.shape.box_type,
            self.job.shape.score_type,
        )
    }

    /// The tile cycles of a step in which each shard's vertex does this work.
    fn step(&self, work: WorkCount) -> u64 {
        let one = self.target.compute_cycles(work.cycles(self.pace()));
        one.saturating_mul(self.tiling.shards_per_tile as u64)
    }

    fn converts_classes(&self) -> bool {
        self.job.source.has_class_input() && self.job.class_type != DType::I32
    }

    /// The cycles of the steps before the loop.
    fn reading_cycles(&self) -> u64 {
        let tiling = self.tiling;
        let mut cycles = 0;
        if tiling.sifts() {
            cycles += self.step(self.job.sieve.work(tiling.reading_len()));
        }
        if tiling.reading_len() < tiling.shard_len {
            cycles += self.transfer(self.sifted_bytes(tiling.shard_len) / 4, false);
        }
        if self.converts_classes() {
            cycles += self.step(WorkCount::scan(tiling.shard_len));
        }
        cycles
    }

    fn fused_cycles(&self) -> u64 {
        let job = self.job;
        let check = WorkCount::check_and_pad(self.row_bytes(job.shape.boxes), job.most_picks);
        let search = job
            .method()
            .work(job.shape.scores(), expected_picks(job), &job.rules);
        let mut cycles = self.step(check + search);
        if self.tiling.spreads_boxes() {
            let words = self.tiling.shards_per_tile * self.picked_box_bytes() / 4;
            let collect = self.step(WorkCount::copy(job.most_picks)) + self.transfer(words, false);
            cycles = cycles.saturating_add(collect);
        }
        cycles
    }

    fn longest_shard(&self, pass: Pass) -> ShardSetting {
        let span = Span {
            first_entry: 0,
            entries: 1,
            first_box: 0,
            room: self.tiling.shard_len as u32,
        };
        self.tiling.shard_setting(pass, span, self.pace())
    }

    fn staged_cycles(&self, pass: Pass) -> u64 {
        let mut setup = self.step(self.longest_shard(pass).load_work());
        if pass.gathers {
            setup = setup.saturating_add(self.exchange(self.gather_row_bytes() / 4));
        }
        if pass.grid_side.is_some() {
            setup = setup.saturating_add(self.placing_cycles());
        }
        let passes = passes(self.tiling) as u64;
        self.pass(pass).saturating_mul(passes).saturating_add(setup)
    }

    /// The cycles of moving the boxes into a grid: packing them, and three exchanges and sorts.
    fn placing_cycles(&self) -> u64 {
        let form = self.job.parcel_form();
        let parcels = self.tiling.shard_len;
        let round = self.exchange(parcels * form.words()) + self.step(form.sort_work(parcels));
        self.step(form.copy_work(parcels)) + 3 * round
    }

    /// The cycles of one pass of the staged loop.
    fn pass(&self, pass: Pass) -> u64 {
        let tiling = self.tiling;
        let batch = self.job.shape.batch;
        let shards = tiling.shards_per_entry();
        let listed = listed_per_pass(tiling, pass);
        let picks = picks_per_pass(tiling, pass);

        let send_offers = self.exchange((shards - 1) * pass.form.words());
        let select = self.step(WorkCount::shortlist(shards, listed));
        let decide = self.step(Method::Bands.work(listed, picks, &self.job.rules));
        let send_news = self.exchange(batch + (self.news_bytes(pass) + self.pick_bytes(pass)) / 4);
        let near = match pass.grid_side {
            Some(_) => (picks * CELLS_PER_PICK).div_ceil(shards),
            None => picks,
        };
        let suppress = self.step(self.longest_shard(pass).suppress_work(picks, near));
        let store = self.step(WorkCount::copy(picks));
        let fetch = if pass.gathers {
            let there_and_back =
                self.exchange(pass.shortlist) + self.exchange(self.listed_box_bytes(pass) / 4);
            there_and_back + self.step(WorkCount::copy(pass.shortlist))
        } else {
            0
        };

        let any_live = WorkCount::scan(batch.div_ceil(4)).cycles(self.pace());
        let condition = self.target.compute_cycles(any_live) + self.exchange(1);
        // Chips that have their own entries still agree on whether to go on: there, and back.
        let has_groups = tiling.group().entries < batch;
        let agree = 2 * (self.transfer(1, has_groups) - self.transfer(1, false));

        let steps = [
            send_offers,
            select,
            fetch,
            decide,
            send_news,
            suppress,
            store,
        ];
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
        self.tiling.shard_tiles() + self.job.shape.batch * self.tiling.gather_rows()
    }

    fn gather_row_bytes(&self) -> usize {
        self.row_bytes(self.job.shape.boxes) / self.job.rules.layout.row_len as usize
    }

    fn row_bytes(&self, boxes: usize) -> usize {
        let layout = self.job.rules.layout;
        layout.rows_of(boxes) * layout.row_bytes()
    }

    /// The scores of so many boxes, as the loop takes them.
    fn score_bytes(&self, boxes: usize) -> usize {
        boxes * self.job.shape.scores_per_box() * computed_in(self.job.shape.score_type).size()
    }

    /// What sifting makes of so many boxes.
    fn sifted_bytes(&self, boxes: usize) -> usize {
        let rows = self.job.sieve.head.map_or(0, |_| self.row_bytes(boxes));
        let classes = if self.job.takes_best_class {
            4 * boxes
        } else {
            0
        };
        self.score_bytes(boxes) + rows + classes
    }

    /// The data of one entry's shard: its inputs, their conversions and its slots.
    fn data_bytes(&self) -> usize {
        let job = self.job;
        let boxes = self.tiling.shard_len;
        let mut bytes = self.row_bytes(boxes)
            + self.score_bytes(boxes)
            + self.tiling.slots_per_shard * slot_bytes(job);
        if job.shape.has_class_input() {
            bytes += boxes * size_of::<i32>();
        }
        if self.converts_classes() {
            bytes += boxes * job.class_type.size();
        }
        if self.tiling.sifts() {
            bytes += self.tiling.reading_len() * job.sieve.channels() * job.sieve.dtype.size();
        }
        bytes
    }

    /// A tile's shards: their data, and their vertices with the class filter's tables.
    fn resident_bytes(&self) -> usize {
        let tiling = self.tiling;
        let conversions = usize::from(tiling.sifts()) + usize::from(self.converts_classes());
        let tables = 2 * self.job.filter_len * computed_in(self.job.shape.score_type).size();
        let vertices = VERTEX_BYTES + conversions * SMALL_VERTEX_BYTES + tables;
        tiling.shards_per_tile * self.data_bytes()
            + tiling.shards_per_tile.div_ceil(tiling.entries_per_shard()) * vertices
            + self.padding_bytes()
    }

    /// A tile's share of the slots that can never be used. They are spread over all tiles.
    fn padding_bytes(&self) -> usize {
        let job = self.job;
        match job.shape.batch * (job.slots - job.most_picks) {
            0 => 0,
            slots => slots.div_ceil(self.target.num_tiles()) * slot_bytes(job) + VERTEX_BYTES,
        }
    }

    fn fused_bytes(&self) -> usize {
        let tiling = self.tiling;
        let workspace = size_of::<u64>() * self.job.workspace_len() + 4 * self.job.tally_words();
        let mut resident = self.resident_bytes();
        // The padding lies in pieces between the entries' picks, so filling it takes a buffer too.
        let mut passing = workspace.max(self.padding_bytes());

        if tiling.spreads_boxes() {
            // The tile holds its own entries' boxes only while it sends them.
            let own = tiling.shards_per_tile * self.picked_box_bytes();
            let all = self.job.shape.batch * self.picked_box_bytes();
            resident = resident - own + all.div_ceil(self.target.num_tiles());
            passing = passing.max(own);
        }
        resident + passing
    }

    fn picked_box_bytes(&self) -> usize {
        self.job.most_picks * self.job.rules.layout.row_bytes()
    }

    fn listed_box_bytes(&self, pass: Pass) -> usize {
        pass.shortlist * self.job.rules.layout.row_bytes()
    }

    /// What each shard is sent in a pass.
    fn news_bytes(&self, pass: Pass) -> usize {
        let words = news_words(pass.shortlist, &self.job.rules.layout) + pass.form.key_words();
        4 * words + self.listed_box_bytes(pass)
    }

    /// What each tile that has slots is sent too.
    fn pick_bytes(&self, pass: Pass) -> usize {
        pass.shortlist * slot_bytes(self.job)
    }

    /// What a tile of a grid needs beside its resident bytes, if the loop itself takes so many.
    fn grid_bytes(&self, looping: usize) -> usize {
        let boxes = self.tiling.shard_len;
        let parcels = 4 * boxes * self.job.parcel_form().words();
        // A sort has what its tile sends, what it receives, its result, and two words for each key.
        let sorting = 3 * parcels + 2 * size_of::<i64>() * boxes;
        // The loop works on the boxes as they have been unpacked.
        sorting.max(parcels + looping) + 4 * SMALL_VERTEX_BYTES
    }

    fn staged_bytes(&self, pass: Pass) -> usize {
        let tiling = self.tiling;
        let job = self.job;
        let shards = tiling.shards_per_entry();

        let has_copy = tiling.has_score_table() && !tiling.sifts();
        let copied_scores = if has_copy {
            self.score_bytes(tiling.shard_len)
        } else {
            0
        };
        let state = 4 * (shard_words(tiling.shard_len, &job.rules.layout) + pass.form.words());

        // A leader has its shortlist's keys and classes throughout. While it selects, it has every
        // offer and a rank for each record, and while it decides, the loop's workspace.
        let key_bytes = 4 * pass.form.key_words();
        let kept = pass.shortlist * (key_bytes + 4) + 4 * job.tally_words() + VERTEX_BYTES;
        let ranks = pass.form.records() * key_bytes.next_multiple_of(8);
        let selecting = shards * (4 * pass.form.words() + ranks);
        let deciding = 8 * Method::Bands.workspace_len(pass.shortlist, pass.shortlist, &job.rules);
        let leaders = tiling.shards_per_tile.div_ceil(shards);
        // A tile's shards may be of one entry more than it leads.
        let entries = leaders + usize::from(tiling.shards_per_tile > 1);

        let live_flags = job.shape.batch;
        let looping = tiling.shards_per_tile * state
            + entries * (self.news_bytes(pass) + self.pick_bytes(pass))
            + leaders * (kept + selecting).max(kept + deciding)
            + live_flags;
        let shard_tile = self.resident_bytes()
            + tiling.shards_per_tile * copied_scores
            + pass.grid_side.map_or(looping, |_| self.grid_bytes(looping));

        let tiles = self.target.num_tiles();
        let rows = (job.shape.batch * tiling.gather_rows()).div_ceil(tiles);
        let row_tile = rows * (self.gather_row_bytes() + 12 * pass.shortlist + VERTEX_BYTES);
        if self.wanted_tiles() <= tiles {
            shard_tile.max(row_tile + self.padding_bytes())
        } else {
            shard_tile + row_tile
        }
    }
}
