//! Decides which tiles hold an entry's frames.
//!
//! Frames are dealt out by time, to *holders*. Where that leaves a tile too full, each frame is
//! also cut by class into *slices*, and a holder becomes a row of tiles. The first of the row keeps
//! the shortlists and the history.
//!
//! ```text
//!                           classes 0..81920   classes 81920..156000
//! holder 0, frames 0..2         tile 14              tile 15
//! holder 1, frames 2..4         tile 16              tile 17
//! ```

use std::ops::Range;

use codelets::ctc::{BLOCK_LEN, FrameHead, HeldFrames, Measure, PrepareFrames};
use poplar_sim::{Result, Tensor, Type};

use super::setting::Setting;

/// An entry's frames spread over this many tiles however few they are, so that the graph is the
/// same for any usual length.
const USUAL_HOLDERS: usize = 256;
/// More holders than that are used only if each gets this much.
const WORTH_A_HOLDER_BYTES: usize = 8 << 10;
/// The holders that take part in one loop. One relay can choose among so many, and more would only
/// be more idle vertices in each pass.
const SECTION_LEN: usize = 16;
/// On `host`, holders are only the shares in which threads prepare the frames.
const WORTH_A_THREAD_BYTES: usize = 128 << 10;
/// On `host`, a few shares for each thread let one that is done early help the others.
const SHARES_PER_THREAD: usize = 4;

#[derive(Clone, Debug, PartialEq)]
pub(in crate::ctc) struct Holding {
    /// There is always one, so that the lengths are checked even if there are no frames.
    pub(in crate::ctc) holders: usize,
    pub(in crate::ctc) frames_per_holder: usize,
    pub(in crate::ctc) slices: usize,
    /// Whole blocks, unless there is one slice.
    pub(super) classes_per_slice: usize,
}

impl Holding {
    pub(super) fn new(setting: &Setting) -> Self {
        let tiles = setting.tiles_per_entry;
        let bytes = setting.shape.frames * Self::whole_frame_bytes(setting);
        if setting.target.is_host() {
            let holders = (bytes / WORTH_A_THREAD_BYTES).min(SHARES_PER_THREAD * tiles);
            return Self::cut(setting, holders, 1);
        }

        let holders = (bytes / WORTH_A_HOLDER_BYTES).max(USUAL_HOLDERS);
        let whole = Self::cut(setting, holders.min(tiles), 1);
        // The other half is left for the search, the output and the rest of the caller's graph.
        if whole.tile_bytes(setting) as u64 <= setting.target.usable_bytes_per_tile() / 2 {
            return whole;
        }

        let most_slices = tiles.min(setting.shape.classes.div_ceil(BLOCK_LEN));
        (1..=most_slices)
            .map(|slices| Self::cut(setting, tiles / slices, slices))
            .min_by_key(|holding| holding.tile_bytes(setting))
            .unwrap_or(whole)
    }

    /// Cuts as evenly as it can into at most so many holders and slices.
    fn cut(setting: &Setting, holders: usize, slices: usize) -> Self {
        let frames = setting.shape.frames;
        let frames_per_holder = frames.div_ceil(holders.max(1)).max(1);

        let classes = setting.shape.classes;
        let blocks_per_slice = classes.div_ceil(BLOCK_LEN).div_ceil(slices);
        let classes_per_slice = classes.min(blocks_per_slice * BLOCK_LEN);
        Self {
            holders: frames.div_ceil(frames_per_holder).max(1),
            frames_per_holder,
            slices: classes.div_ceil(classes_per_slice),
            classes_per_slice,
        }
    }

    /// A frame with its shortlist and its history.
    pub(super) fn whole_frame_bytes(setting: &Setting) -> usize {
        let prepared = setting.format().prepared_words() * size_of::<u32>();
        setting.shape.classes * setting.shape.dtype.size() + prepared + setting.history_bytes()
    }

    /// The most that the frames take on a holder's first tile.
    pub(super) fn tile_bytes(&self, setting: &Setting) -> usize {
        let format = setting.format();
        let classes_elsewhere = setting.shape.classes - self.classes_per_slice;
        let mut each_frame = Self::whole_frame_bytes(setting)
            - classes_elsewhere * setting.shape.dtype.size()
            + setting.params.top_paths * setting.gain_bytes();

        if self.slices > 1 {
            // To merge the slices, it has its own result and receives a copy of every slice's.
            let result = size_of::<FrameHead>() + format.shortlist_len() * size_of::<i64>();
            let measures = setting.shape.classes.div_ceil(BLOCK_LEN) * size_of::<Measure>();
            each_frame += (1 + self.slices) * result + measures;
        }

        let workspace = PrepareFrames::workspace_len(format) * size_of::<i64>();
        self.frames_per_holder * each_frame + workspace
    }

    /// The holders in runs, which the staged plan takes one after another. A step of its loop has
    /// vertices only on the current *section*, so a frame costs no more as the frames grow.
    pub(in crate::ctc) fn sections(&self) -> impl DoubleEndedIterator<Item = Range<usize>> + use<> {
        let holders = self.holders;
        let starts = (0..holders).step_by(SECTION_LEN);
        starts.map(move |start| start..holders.min(start + SECTION_LEN))
    }

    /// The holders of the longest section.
    pub(super) fn section_len(&self) -> usize {
        self.holders.min(SECTION_LEN)
    }
}

/// A tile that holds consecutive frames of an entry, or one slice of each.
pub(in crate::ctc) struct Holder {
    pub(in crate::ctc) entry: usize,
    /// Its place among the entry's holders.
    pub(in crate::ctc) index: usize,
    /// Its place among that holder's slices.
    pub(in crate::ctc) slice: usize,
    pub(in crate::ctc) classes: Range<usize>,
    /// Its frames, as vertices are told of them.
    pub(in crate::ctc) held: HeldFrames,
    pub(in crate::ctc) tile: usize,
}

impl Holder {
    /// Its frames' rows in a `[batch, time, …]` tensor.
    pub(in crate::ctc) fn rows_of<T: Type>(&self, all: &Tensor<T>) -> Result<Tensor<T>> {
        let first = self.held.first as usize;
        all.index(self.entry)?
            .slice(first..first + self.held.count as usize)
    }

    /// Its slice of each of its frames, in a `[batch, time, classes]` tensor.
    pub(in crate::ctc) fn slices_of(&self, frames: &Tensor) -> Result<Tensor> {
        self.rows_of(frames)?.slice_axis(1, self.classes.clone())
    }

    /// The rows of every slice of its frames, in a `[batch, holders, slices, …]` tensor.
    pub(in crate::ctc) fn all_slices<T: Type>(&self, all: &Tensor<T>) -> Result<Tensor<T>> {
        all.index(self.entry)?.index(self.index)
    }

    /// Its own row in such a tensor.
    pub(in crate::ctc) fn own_row<T: Type>(&self, all: &Tensor<T>) -> Result<Tensor<T>> {
        self.all_slices(all)?.index(self.slice)
    }
}
