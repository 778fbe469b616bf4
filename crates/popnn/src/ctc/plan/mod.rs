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

use std::fmt;
use std::ops::Range;

use codelets::ctc::{FrameFormat, HeldFrames};
use poplar_sim::{Result, Target, require};

pub(super) use self::holding::Holder;
use self::holding::Holding;
use self::setting::Setting;
pub(super) use self::setting::TileShare;
pub(super) use self::sort::SortStage;
pub(super) use self::stages::Stages;
use crate::ctc::params::{OPERATION, Params, Shape};
use crate::strategy::Strategy;

/// How a search of given sizes is laid out on a target. It displays as a short summary.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    setting: Setting,
    pub(super) holding: Holding,
    /// `None` for the fused strategy.
    pub(super) stages: Option<Stages>,
}

impl Plan {
    /// Plans a search.
    ///
    /// # Errors
    /// If the blank is not a class, or a size or a parameter is out of range.
    pub fn new(target: &Target, shape: Shape, params: Params, strategy: Strategy) -> Result<Self> {
        shape.check(&params)?;
        let setting = Setting::new(target, shape, params);
        let holding = Holding::new(&setting);

        let stages = match strategy {
            Strategy::Fused => None,
            Strategy::Staged => Some(Stages::new(&setting, &holding)),
            Strategy::Auto => {
                let stages = Stages::new(&setting, &holding);
                let staged = estimate::staged(&setting, &holding, &stages);
                let fused = estimate::fused(&setting, &holding);
                tracing::debug!(?staged, ?fused);
                (staged.rank(target) < fused.rank(target)).then_some(stages)
            }
        };

        let plan = Self {
            setting,
            holding,
            stages,
        };
        tracing::debug!("{plan}");
        Ok(plan)
    }

    /// The same search, staged, with a sort of the caller's choosing in place of the cheapest one.
    ///
    /// Each frame's winners are found in stages. A stage cuts its candidates into groups and keeps
    /// the best of each, and `groups` gives the most groups that each stage may have. A last stage
    /// of one group is added if it is needed. The groups change the cycles and the exchange, and
    /// never the result. This is Poplar's option `sortStageGroups`.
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
        let mut stages = Stages::new(&self.setting, &self.holding);
        stages.sort = sort::with_groups(&self.setting, stages.candidates(), groups);
        self.stages = Some(stages);
        self
    }

    /// The strategy that was chosen, which is never [`Strategy::Auto`].
    pub fn strategy(&self) -> Strategy {
        match self.stages {
            Some(_) => Strategy::Staged,
            None => Strategy::Fused,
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
        let search_tiles = match &self.stages {
            Some(stages) => stages.tiles().min(self.setting.tiles_per_entry),
            // A lone holder is the tile that searches, so nothing moves.
            None => usize::from(self.holding.holders > 1),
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
        let strategy = match self.stages {
            Some(_) => "staged",
            None => "fused",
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
        if let Some(stages) = &self.stages {
            write!(f, "\n{stages}")?;
        }
        Ok(())
    }
}
