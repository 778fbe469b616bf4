//! Decides how a search uses the tiles, from its sizes and the target alone.
//!
//! Each entry has a range of tiles. The first few search, and the rest hold the frames, with their
//! shortlists and their history. Where there are too few tiles, the holders wrap round.
//!
//! ```text
//! │ home: beams │ candidates and their ranks … │ frames 0..30 │ frames 30..60 │ …
//! ```

mod estimate;
mod holding;
mod setting;
mod sort;
mod stages;
mod tables;

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use codelets::ctc::{AnyScorer, FrameFormat, HeldFrames, HistoryFormat, SearchFormat, tree_words};
use codelets::table::{CACHE_WORDS, Sharding};
use poplar_sim::{DType, Result, Target, require};

pub(super) use self::holding::Holder;
use self::holding::Holding;
use self::setting::Setting;
pub(super) use self::setting::TileShare;
pub(super) use self::sort::SortStage;
pub(super) use self::stages::Stages;
use self::tables::TablePlan;
use crate::ctc::params::{OPERATION, Params, Shape};
use crate::ctc::scoring::Scoring;
use crate::strategy::Strategy;

/// A window of frames takes at most this part of a tile, beside the search's own memory.
const WINDOWS_PER_TILE: u64 = 4;
/// The most frames of a stream's piece. More would save little of the cost of a run.
const PIECE_FRAMES: usize = 64;
/// The most bytes of a piece, all of which are copied however few frames a chunk has.
const PIECE_BYTES: usize = 256 << 10;

/// How a search of given sizes is laid out on a target. It displays as a short summary.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    setting: Setting,
    pub(super) holding: Holding,
    pub(super) method: Method,
    /// `None` unless the scorer's tables are cut into shards.
    tables: Option<TablePlan>,
}

/// How the beams are taken through the frames.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Method {
    /// In one vertex.
    Fused,
    /// A frame at a time, in stages on many tiles. Only a plain search can be.
    Staged(Stages),
    /// On one tile, `len` frames at a time.
    Windowed { len: usize },
}

impl Method {
    fn choose(setting: &Setting, holding: &Holding, has_shards: bool, strategy: Strategy) -> Self {
        let target = &setting.target;
        let fused = estimate::fused(setting, holding);
        if !setting.is_plain() {
            let fits = fused.bytes <= target.usable_bytes_per_tile();
            let is_fused = strategy == Strategy::Fused || (strategy == Strategy::Auto && fits);
            return match is_fused && !has_shards {
                true => Self::Fused,
                false => Self::windowed(setting),
            };
        }

        if strategy == Strategy::Fused {
            return Self::Fused;
        }
        let stages = Stages::new(setting, holding);
        let staged = estimate::staged(setting, holding, &stages);
        tracing::debug!(?staged, ?fused);
        match strategy == Strategy::Staged || staged.rank(target) < fused.rank(target) {
            true => Self::Staged(stages),
            false => Self::Fused,
        }
    }

    fn windowed(setting: &Setting) -> Self {
        let longest = window_bytes(setting) / Holding::whole_frame_bytes(setting);
        let len = longest.min(setting.shape.frames).max(1);
        Self::Windowed { len }
    }
}

/// The bytes that a window may take. A wide search leaves it less than its usual part of the tile.
fn window_bytes(setting: &Setting) -> usize {
    let each_entry = setting.target.usable_bytes_per_tile() / setting.entries_per_tile();
    let taken = setting.search_bytes() + CACHE_WORDS * size_of::<u32>();
    let half_of_the_rest = each_entry.saturating_sub(taken as u64) / 2;
    half_of_the_rest.min(each_entry / WINDOWS_PER_TILE) as usize
}

impl Plan {
    /// Plans a search.
    ///
    /// # Errors
    /// If the blank is not a class, or a size or a parameter is out of range.
    pub fn new(target: &Target, shape: Shape, params: Params, strategy: Strategy) -> Result<Self> {
        Self::with(target, shape, params, None, strategy)
    }

    /// Plans a [search with a scorer](super::scored_beam_search).
    ///
    /// # Errors
    /// As [`new`](Self::new), or if the scorer is for another number of classes.
    pub fn scored(
        target: &Target,
        shape: Shape,
        params: Params,
        scoring: &Scoring,
        strategy: Strategy,
    ) -> Result<Self> {
        Self::with(target, shape, params, Some(scoring), strategy)
    }

    pub(super) fn with(
        target: &Target,
        shape: Shape,
        params: Params,
        scoring: Option<&Scoring>,
        strategy: Strategy,
    ) -> Result<Self> {
        shape.check(&params)?;
        if let Some(scoring) = scoring {
            scoring.check(shape.classes)?;
        }

        let setting = Setting::new(target, shape, params, scoring);
        let holding = Holding::new(&setting);
        let tables = TablePlan::new(&setting);
        let plan = Self {
            method: Method::choose(&setting, &holding, tables.is_some(), strategy),
            setting,
            holding,
            tables,
        };
        tracing::debug!("{plan}");
        Ok(plan)
    }

    /// The plan of a stream, whose frames are one piece.
    pub(super) fn for_stream(
        target: &Target,
        dtype: DType,
        classes: usize,
        params: Params,
        scoring: Option<&Scoring>,
    ) -> Result<Self> {
        let mut shape = Shape {
            dtype,
            frames: 1,
            batch: 1,
            classes,
        };
        shape.check(&params)?;

        // The tree has room for a label for each beam of each frame of two pieces.
        let setting = Setting::new(target, shape, params, scoring);
        let width = params.beam_width;
        let in_tree = (tree_words(width, 2 * width) - tree_words(width, 0)) * size_of::<u32>();
        let each_frame = Holding::whole_frame_bytes(&setting) + in_tree;
        let bytes = window_bytes(&setting).min(PIECE_BYTES);
        shape.frames = (bytes / each_frame).clamp(1, PIECE_FRAMES);

        let mut plan = Self::with(target, shape, params, scoring, Strategy::Fused)?;
        plan.method = Method::Windowed { len: shape.frames };
        Ok(plan)
    }

    /// The same search, staged, with a sort of the caller's choosing in place of the cheapest one.
    ///
    /// Each frame's winners are found in stages. A stage cuts its candidates into groups and keeps
    /// the best of each, and `groups` gives the most groups that each stage may have. A last stage
    /// of one group is added if it is needed. The groups change the cycles and the exchange, and
    /// never the result. This is Poplar's option `sortStageGroups`. A search with a scorer, a margin
    /// or times has no such sort, and its plan stays as it is.
    ///
    /// ```
    /// use poplar_sim::{DType, Target};
    /// use popnn::Strategy;
    /// use popnn::ctc::{InputKind, Params, Plan, Shape};
    ///
    /// let shape = Shape { dtype: DType::F32, frames: 100, batch: 1, classes: 400 };
    /// let params = Params::new(InputKind::Logits, 0);
    /// let plan = Plan::new(&Target::mk2(), shape, params, Strategy::Auto)?;
    ///
    /// let three_stages = plan.with_sort_groups(&[16, 4]);
    /// assert_eq!(three_stages.to_string().matches("sort:").count(), 3);
    /// # Ok::<(), poplar_sim::Error>(())
    /// ```
    #[must_use]
    pub fn with_sort_groups(mut self, groups: &[usize]) -> Self {
        if !self.setting.is_plain() {
            return self;
        }
        let mut stages = Stages::new(&self.setting, &self.holding);
        stages.sort = sort::with_groups(&self.setting, stages.candidates(), groups);
        self.method = Method::Staged(stages);
        self
    }

    /// The strategy that was chosen, which is never [`Strategy::Auto`].
    pub fn strategy(&self) -> Strategy {
        match self.method {
            Method::Fused => Strategy::Fused,
            Method::Staged(_) | Method::Windowed { .. } => Strategy::Staged,
        }
    }

    pub(super) fn check_target(&self, target: &Target) -> Result<()> {
        require!(
            *target == self.setting.target,
            OPERATION,
            "the plan was made for another target than the graph's"
        );
        Ok(())
    }

    pub(super) fn shape(&self) -> Shape {
        self.setting.shape
    }

    pub(super) fn params(&self) -> Params {
        self.setting.params
    }

    pub(super) fn format(&self) -> FrameFormat {
        self.setting.format()
    }

    pub(super) fn tiles_per_entry(&self) -> usize {
        self.setting.tiles_per_entry
    }

    pub(super) fn search_format(&self) -> SearchFormat {
        self.setting.search_format()
    }

    pub(super) fn history(&self) -> HistoryFormat {
        self.search_format().history()
    }

    pub(super) fn page_len(&self) -> usize {
        self.setting.page_len()
    }

    pub(super) fn scoring(&self) -> Option<&Scoring> {
        self.setting.scoring.as_ref()
    }

    /// The scorer if there is one, as a vertex takes it.
    pub(super) fn scorer(&self) -> Arc<[AnyScorer]> {
        self.setting.scorer().into_iter().cloned().collect()
    }

    pub(super) fn tables(&self) -> impl Iterator<Item = &[u8]> {
        self.setting.tables()
    }

    pub(super) fn table_sizes(&self) -> Vec<usize> {
        self.setting.table_sizes()
    }

    pub(super) fn sharding(&self) -> Option<Sharding> {
        self.tables.as_ref().map(|tables| tables.sharding)
    }

    /// The tile of each shard.
    pub(super) fn shard_tiles(&self) -> impl Iterator<Item = usize> {
        self.tables.iter().flat_map(|tables| &tables.tiles).copied()
    }

    /// The tile at a position of an entry.
    pub(super) fn tile(&self, entry: usize, position: usize) -> usize {
        self.setting.tile(entry, position)
    }

    /// The tile that has an entry's beams.
    pub(super) fn home(&self, entry: usize) -> usize {
        self.tile(entry, 0)
    }

    /// The position of the tile that has one slice of a holder's frames.
    pub(super) fn holder_position(&self, holder: usize, slice: usize) -> usize {
        let search_tiles = match &self.method {
            Method::Staged(stages) => stages.tiles().min(self.setting.tiles_per_entry),
            // A lone holder is the tile that searches, so nothing moves.
            Method::Fused | Method::Windowed { .. } => usize::from(self.holding.holders > 1),
        };
        search_tiles + holder * self.holding.slices + slice
    }

    /// The first tile of some of the holders of every entry.
    pub(super) fn holders(&self, holders: Range<usize>) -> impl Iterator<Item = Holder> {
        self.holders_of(holders, 0..1)
    }

    /// Every tile of every holder.
    pub(super) fn slice_holders(&self) -> impl Iterator<Item = Holder> {
        self.holders_of(0..self.holding.holders, 0..self.holding.slices)
    }

    /// The tiles that have some slices of some of the holders of every entry.
    pub(super) fn holders_of(
        &self,
        holders: Range<usize>,
        slices: Range<usize>,
    ) -> impl Iterator<Item = Holder> {
        let entries = 0..self.shape().batch;
        let rows = entries.flat_map(move |entry| holders.clone().map(move |index| (entry, index)));
        rows.flat_map(move |(entry, index)| {
            let slices = slices.clone();
            slices.map(move |slice| self.holder(entry, index, slice))
        })
    }

    fn holder(&self, entry: usize, index: usize, slice: usize) -> Holder {
        let shape = self.shape();
        let first = index * self.holding.frames_per_holder;
        let count = self.holding.frames_per_holder.min(shape.frames - first);
        let first_class = slice * self.holding.classes_per_slice;
        let end_class = first_class + self.holding.classes_per_slice;

        Holder {
            entry,
            index,
            slice,
            classes: first_class..end_class.min(shape.classes),
            held: HeldFrames {
                entry: entry as u32,
                first: first as u32,
                count: count as u32,
                capacity: shape.frames as u32,
            },
            tile: self.tile(entry, self.holder_position(index, slice)),
        }
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let holding = &self.holding;
        let strategy = match self.method {
            Method::Fused => "fused",
            Method::Staged(_) => "staged",
            Method::Windowed { .. } => "windowed",
        };
        write!(
            f,
            "{strategy}: up to {} tiles an entry, frames in {} × {}",
            self.setting.tiles_per_entry, holding.holders, holding.frames_per_holder
        )?;

        if holding.slices > 1 {
            let each = holding.classes_per_slice;
            write!(f, ", classes in {} × {each}", holding.slices)?;
        }
        if let Some(sharding) = self.sharding() {
            let bytes: usize = self.table_sizes().iter().sum();
            write!(f, "\ntables: {bytes} bytes in {} shards", sharding.count())?;
        }
        match &self.method {
            Method::Fused => return Ok(()),
            Method::Staged(stages) => write!(f, "\n{stages}")?,
            Method::Windowed { len } => writeln!(f, "\nsearch: {len} frames a window")?,
        }
        write!(f, "output: {} labels a page", self.page_len())
    }
}
