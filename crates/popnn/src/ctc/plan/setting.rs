//! What every choice of a plan starts from: the job, and the tiles that each entry may use.
//!
//! Each entry gets an equal range of tiles, within one chip if it can. Plans name a tile by its
//! *position* in that range, so one plan serves every entry. Position 0 is the entry's *home*.

use std::ops::Range;

use codelets::ctc::{AnyScorer, Class, FrameFormat, SearchFormat, search_len};
use poplar_sim::{DType, Element, Result, Target, Tensor};

use crate::ctc::params::{Params, Shape};
use crate::ctc::scoring::Scoring;

/// A page of the output takes at most this part of a tile, which may hold frames as well.
const PAGES_PER_TILE: usize = 4;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Setting {
    pub(super) target: Target,
    pub(super) shape: Shape,
    pub(super) params: Params,
    pub(super) scoring: Option<Scoring>,
    pub(super) tiles_per_entry: usize,
}

impl Setting {
    pub(super) fn new(
        target: &Target,
        shape: Shape,
        params: Params,
        scoring: Option<&Scoring>,
    ) -> Self {
        let batch = shape.batch.max(1);
        let tiles_per_entry = if batch < target.ipus {
            target.tiles_per_ipu * (target.ipus / batch)
        } else {
            (target.tiles_per_ipu / batch.div_ceil(target.ipus)).max(1)
        };
        Self {
            target: target.clone(),
            shape,
            params,
            scoring: scoring.cloned(),
            tiles_per_entry,
        }
    }

    pub(super) fn format(&self) -> FrameFormat {
        FrameFormat {
            kind: self.params.input,
            dtype: self.shape.dtype,
            f64_slowdown: self.target.slowdown(DType::F64) as u16,
            classes: self.shape.classes as u32,
            blank: Class(self.params.blank as u32),
            width: self.params.beam_width as u32,
            is_scored: self.scoring.is_some(),
        }
    }

    pub(super) fn search_format(&self) -> SearchFormat {
        SearchFormat {
            frames: self.format(),
            margin: self.params.margin,
            top_paths: self.params.top_paths as u32,
            has_times: self.params.times,
        }
    }

    /// Whether it has no scorer, margin or times, and so can be staged.
    pub(super) fn is_plain(&self) -> bool {
        self.scoring.is_none() && self.params.margin == f32::INFINITY && !self.params.times
    }

    pub(super) fn scorer(&self) -> Option<&AnyScorer> {
        self.scoring.as_ref().map(|scoring| &scoring.scorer)
    }

    pub(super) fn tables(&self) -> impl Iterator<Item = &[u8]> {
        self.scoring.iter().flat_map(Scoring::tables)
    }

    pub(super) fn table_sizes(&self) -> Vec<usize> {
        self.tables().map(<[u8]>::len).collect()
    }

    /// The memory of a search that one vertex does.
    pub(super) fn search_bytes(&self) -> usize {
        search_len(self.search_format(), self.scorer()) * size_of::<u64>()
    }

    /// The history of one frame.
    pub(super) fn history_bytes(&self) -> usize {
        self.search_format().history().frame_words() * size_of::<u32>()
    }

    /// The outputs of one label.
    pub(super) fn label_bytes(&self) -> usize {
        self.search_format().history().label_words() * size_of::<u32>()
    }

    /// One label on its way to the output.
    pub(super) fn gain_bytes(&self) -> usize {
        self.search_format().history().gain_words() * size_of::<u32>()
    }

    /// For each position of a page, a tile has a label, and the gains of three pages: the two that a
    /// step reads and the one that it writes.
    pub(super) fn page_bytes_per_label(&self) -> usize {
        self.label_bytes() + 3 * self.gain_bytes()
    }

    /// The labels of a path that one tile packs. It is a power of two.
    pub(super) fn page_len(&self) -> usize {
        let page_bytes = self.target.usable_bytes_per_tile() as usize / PAGES_PER_TILE;
        let longest = 1 << (page_bytes / self.page_bytes_per_label()).max(1).ilog2();
        self.shape.frames.next_power_of_two().min(longest)
    }

    /// The tile at a position of an entry, wrapping round within the entry's range.
    pub(super) fn tile(&self, entry: usize, position: usize) -> usize {
        let target = &self.target;
        let batch = self.shape.batch.max(1);
        let home = if batch >= target.num_tiles() {
            entry * target.num_tiles() / batch
        } else if batch < target.ipus {
            entry * self.tiles_per_entry
        } else {
            let per_chip = batch.div_ceil(target.ipus);
            entry / per_chip * target.tiles_per_ipu + entry % per_chip * self.tiles_per_entry
        };
        home + position % self.tiles_per_entry
    }

    pub(super) fn entries_per_tile(&self) -> u64 {
        self.shape.batch.div_ceil(self.target.num_tiles()).max(1) as u64
    }

    /// The cycles of a step's exchange, in which a tile receives `bytes`.
    pub(super) fn exchange_cycles(&self, bytes: usize) -> u64 {
        if self.tiles_per_entry == 1 {
            return 0;
        }
        self.target.exchange_cycles(bytes as u64)
    }

    /// The same, where many tiles receive the same bytes and so get them faster.
    pub(super) fn multicast_cycles(&self, bytes: usize) -> u64 {
        if self.tiles_per_entry == 1 {
            return 0;
        }
        let receivers = self.target.wide_multicast_receivers;
        self.target.exchange_cycles(0) + self.target.message_cycles(bytes as u64, receivers)
    }

    /// The cycles in which a tile runs `waves` vertices for each of its entries, on all workers.
    pub(super) fn compute_cycles(&self, waves: usize, worker_cycles: u64) -> u64 {
        let vertices = self.entries_per_tile() * waves as u64;
        vertices * self.target.compute_cycles(worker_cycles)
    }

    /// The cycles in which a tile runs one vertex for each of its entries, each on one worker.
    pub(super) fn serial_cycles(&self, worker_cycles: u64) -> u64 {
        let turns = self.entries_per_tile().div_ceil(self.target.workers as u64);
        self.target.compute_cycles(turns * worker_cycles)
    }

    /// The entries of a tile whose one-worker vertices run, and so need scratch, at the same time.
    pub(super) fn entries_at_once(&self) -> u64 {
        self.entries_per_tile().min(self.target.workers as u64)
    }

    /// Spreads items evenly over some tiles, but leaves a tile idle rather than give it less than a
    /// sync's worth of work. Returns how many each gets.
    pub(super) fn items_per_tile(&self, tiles: usize, items: usize, cycles_each: u64) -> usize {
        let workers = self.target.workers;
        let worth_a_worker = self
            .target
            .sync_cycles
            .div_ceil(workers as u64 * cycles_each);
        let per_worker = items.div_ceil(tiles.max(1) * workers);
        per_worker.max(worth_a_worker as usize).max(1) * workers
    }
}

/// Some items of an entry, and the position of the tile that works on them.
#[derive(Clone)]
pub(in crate::ctc) struct TileShare {
    pub(in crate::ctc) items: Range<usize>,
    pub(in crate::ctc) position: usize,
}

impl TileShare {
    /// Deals out items, `each` to a tile, from the tile at `first_position` on.
    pub(super) fn deal(
        items: Range<usize>,
        each: usize,
        first_position: usize,
    ) -> impl Iterator<Item = Self> {
        let starts = items.clone().step_by(each).zip(first_position..);
        starts.map(move |(start, position)| Self {
            items: start..items.end.min(start + each),
            position,
        })
    }

    /// Its items in a `[batch, items, …]` tensor.
    pub(in crate::ctc) fn of<T: Element>(
        &self,
        all: &Tensor<T>,
        entry: usize,
    ) -> Result<Tensor<T>> {
        all.index(entry)?.slice(self.items.clone())
    }
}
