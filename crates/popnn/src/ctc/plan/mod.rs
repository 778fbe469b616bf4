//! Decides how a search uses the tiles, from its sizes and the target alone.
//!
//! Each entry gets an equal range of tiles, within one chip if it can. The first few search, and the rest
//! hold the frames, with their shortlists and history:
//!
//! ```text
//! │ home: beams │ candidates and their ranks … │ frames 0..30 │ frames 30..60 │ …
//! ```

mod stages;

use std::fmt;
use std::ops::Range;

use codelets::ctc::{Decode, Format, cost};
use poplar_sim::{DType, Result, Target, require};

pub(super) use self::stages::{Part, SortStage, Stages};
use super::{OPERATION, Params, Shape};
use crate::Strategy;
use crate::strategy::Estimate;

/// The most frames or classes: indices of each travel as 32-bit words.
const MAX_AXIS: usize = 1 << 30;
/// Each entry and each path has vertices of its own, even if there are no frames.
const MAX_BATCH: usize = 1 << 16;
const MAX_PATHS: usize = 1 << 19;
/// An entry's frames spread over this many tiles however few they are, so the graph is the same for any
/// length.
const USUAL_HOLDERS: usize = 256;
/// More holders lengthen the relay of each frame, so they are used only if each gets this much.
const WORTH_A_HOLDER_BYTES: usize = 8 << 10;
/// On `host`, holders are only the shares in which threads prepare the frames.
const WORTH_A_THREAD_BYTES: usize = 128 << 10;

/// How a search of given sizes is laid out on a target. It displays as a short summary.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    pub(super) shape: Shape,
    pub(super) params: Params,
    /// `None` for the fused strategy.
    pub(super) stages: Option<Stages>,
    target: Target,
    tiles_per_entry: usize,
    pub(super) frames_per_holder: usize,
}

/// A tile that holds consecutive frames of an entry.
pub(super) struct Holder {
    pub(super) entry: usize,
    /// Its place among the entry's holders.
    pub(super) index: usize,
    pub(super) frames: Range<usize>,
    pub(super) tile: usize,
}

impl Plan {
    /// Plans a search.
    ///
    /// # Errors
    /// If the data is not of floats, the blank is not a class, or a size or a parameter is out of range.
    pub fn new(target: &Target, shape: Shape, params: Params, strategy: Strategy) -> Result<Self> {
        let Shape {
            dtype,
            frames,
            batch,
            classes,
        } = shape;
        params.check()?;
        require!(
            dtype.is_float(),
            OPERATION,
            "the data is {dtype}, and must be float32 or float16"
        );
        require!(
            params.blank < classes,
            OPERATION,
            "the blank is class {}, but there are {classes} classes",
            params.blank
        );
        require!(
            batch <= MAX_BATCH,
            OPERATION,
            "{batch} entries are past the limit of {MAX_BATCH}"
        );
        let paths = batch * params.top_paths;
        require!(
            paths <= MAX_PATHS,
            OPERATION,
            "{paths} paths in all are past the limit of {MAX_PATHS}"
        );
        let sizes = [frames, batch, classes];
        let widest = classes.max(params.beam_width);
        let elements = [frames.max(1), batch.max(1), widest]
            .into_iter()
            .fold(1, usize::saturating_mul);
        let within =
            frames.max(classes) <= MAX_AXIS && elements <= poplar_sim::limits::MAX_ELEMENTS;
        require!(
            within,
            OPERATION,
            "shape {sizes:?} at beam width {} is past the limits",
            params.beam_width
        );

        let tiles_per_entry = match batch.max(1) {
            batch if batch < target.ipus => target.tiles_per_ipu * (target.ipus / batch),
            batch => (target.tiles_per_ipu / batch.div_ceil(target.ipus)).max(1),
        };
        let mut fused = Self {
            shape,
            params,
            stages: None,
            target: target.clone(),
            tiles_per_entry,
            frames_per_holder: 1,
        };
        let bytes = frames * fused.bytes_per_frame();
        let holders = match target.is_host() {
            true => (bytes / WORTH_A_THREAD_BYTES).min(4 * tiles_per_entry),
            false => (bytes / WORTH_A_HOLDER_BYTES)
                .max(USUAL_HOLDERS)
                .min(tiles_per_entry),
        };
        fused.frames_per_holder = frames.div_ceil(holders.max(1)).max(1);

        let staged = || Self {
            stages: Some(Stages::new(&fused)),
            ..fused.clone()
        };
        let plan = match strategy {
            Strategy::Fused => fused,
            Strategy::Staged => staged(),
            Strategy::Auto => {
                std::cmp::min_by_key(fused.clone(), staged(), |plan| plan.estimate().rank(target))
            }
        };
        tracing::debug!(estimate = ?plan.estimate(), "{plan}");
        Ok(plan)
    }

    /// The same search, staged, with this many groups in each stage of its sort. A last stage of one group
    /// is added if it is needed. The result does not depend on the groups.
    pub fn with_sort_groups(self, groups: &[usize]) -> Self {
        let stages = Stages::new(&self).with_sort_groups(&self, groups);
        Self {
            stages: Some(stages),
            ..self
        }
    }

    /// The strategy that was chosen: never [`Strategy::Auto`].
    pub fn strategy(&self) -> Strategy {
        if self.stages.is_some() {
            Strategy::Staged
        } else {
            Strategy::Fused
        }
    }

    pub(super) fn check_target(&self, target: &Target) -> Result<()> {
        require!(
            *target == self.target,
            OPERATION,
            "the plan was made for another target than the graph's"
        );
        Ok(())
    }

    pub(super) fn format(&self) -> Format {
        Format {
            kind: self.params.input,
            is_half: self.shape.dtype == DType::F16,
            classes: self.shape.classes as u32,
            blank: self.params.blank as u32,
            width: self.params.beam_width as u32,
        }
    }

    /// An entry's tile number `position`, wrapping round within its range.
    pub(super) fn tile(&self, entry: usize, position: usize) -> usize {
        let (target, batch) = (&self.target, self.shape.batch.max(1));
        let first = if batch >= target.num_tiles() {
            entry * target.num_tiles() / batch
        } else if batch < target.ipus {
            entry * self.tiles_per_entry
        } else {
            let per_chip = batch.div_ceil(target.ipus);
            entry / per_chip * target.tiles_per_ipu + entry % per_chip * self.tiles_per_entry
        };
        first + position % self.tiles_per_entry
    }

    /// There is always one, so that the lengths are checked even if there are no frames.
    pub(super) fn holders_per_entry(&self) -> usize {
        self.shape.frames.div_ceil(self.frames_per_holder).max(1)
    }

    pub(super) fn holder_position(&self, index: usize) -> usize {
        let search_tiles = match &self.stages {
            Some(stages) => stages.tiles().min(self.tiles_per_entry),
            // A lone holder is the tile that searches, so nothing moves.
            None => usize::from(self.holders_per_entry() > 1),
        };
        search_tiles + index
    }

    pub(super) fn holders(&self) -> impl Iterator<Item = Holder> {
        let each = self.frames_per_holder;
        (0..self.shape.batch).flat_map(move |entry| {
            (0..self.holders_per_entry()).map(move |index| {
                let frames = index * each..self.shape.frames.min((index + 1) * each);
                Holder {
                    entry,
                    index,
                    frames,
                    tile: self.tile(entry, self.holder_position(index)),
                }
            })
        })
    }

    fn entries_per_tile(&self) -> u64 {
        self.shape.batch.div_ceil(self.target.num_tiles()).max(1) as u64
    }

    /// The frame, its shortlist and its history.
    fn bytes_per_frame(&self) -> usize {
        self.shape.classes * self.shape.dtype.size()
            + 4 * (self.format().prepared_words() + self.params.beam_width)
    }

    /// Preparing the frames costs both strategies the same, and is left out.
    fn estimate(&self) -> Estimate {
        if let Some(stages) = &self.stages {
            return stages.estimate(self);
        }
        let (target, format, entries) = (&self.target, self.format(), self.entries_per_tile());
        let (frames, holders) = (self.shape.frames as u64, self.holders_per_entry());
        let history = 4 * frames * self.params.beam_width as u64;
        let input = frames * self.bytes_per_frame() as u64 - history;
        let gathered = if holders > 1 && self.tiles_per_entry > 1 {
            input
        } else {
            0
        };
        let held = if gathered == 0 {
            input
        } else {
            input / holders as u64
        };
        let output = 4 * (frames + 2) * self.params.top_paths as u64;
        let scratch = history + 8 * Decode::workspace_len(format) as u64;
        let search =
            entries.div_ceil(target.workers as u64) * frames * cost::typical_fused_frame(format);
        Estimate {
            cycles: target
                .exchange_cycles(gathered)
                .saturating_add(target.compute_cycles(search)),
            bytes: entries * (held + gathered + output + VERTEX_BYTES)
                + entries.min(target.workers as u64) * scratch,
        }
    }
}

/// An allowance for the state of an entry's vertices on one tile.
const VERTEX_BYTES: u64 = 256;

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (tiles, holders, each) = (
            self.tiles_per_entry,
            self.holders_per_entry(),
            self.frames_per_holder,
        );
        let strategy = if self.stages.is_some() {
            "staged"
        } else {
            "fused"
        };
        write!(
            f,
            "{strategy}: up to {tiles} tiles an entry, frames in {holders} × {each}"
        )?;
        self.stages
            .iter()
            .try_for_each(|stages| write!(f, "\n{stages}"))
    }
}
