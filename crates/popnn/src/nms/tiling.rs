//! Which tile does what: the cutting of entries into shards, and the homes of shards and slots.
//!
//! A *shard* is a run of one entry's boxes. Entries are dealt evenly to the chips, and their shards
//! fill each chip's tiles in order. Here are three entries of three shards on two chips:
//!
//! ```text
//!            chip 0                       chip 1
//! tile       0   1   2   3   4   5   …    0   1   2   …
//! shard      a0  a1  a2  b0  b1  b2       c0  c1  c2
//! ```
//!
//! Only if that would overfill a chip do shards run on from one chip to the next. The tile of an
//! entry's first shard is its *leader*.

use std::ops::Range;

use codelets::nms::{FusedMethod, Rules, key_words};
use poplar_sim::{DType, Result, Target, Tensor, Type};

use super::params::NmsParams;
use super::shape::Shape;

/// How an entry's picks are made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Scheme {
    /// In one vertex, so the entry is one shard.
    Fused(FusedMethod),
    /// In a loop over shards. With `gather`, the winner's box comes from a copy of all the boxes.
    Staged { gather: bool },
}

/// A job, and one way to lay it out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Tiling {
    pub(super) shape: Shape,
    /// The type of the classes, if they are given.
    pub(super) class_type: DType,
    pub(super) rules: Rules,
    /// The slots of each entry's result.
    pub(super) slots: usize,
    /// Those of them that can ever be used.
    pub(super) most_picks: usize,
    pub(super) scheme: Scheme,
    /// The boxes of every shard but an entry's last.
    pub(super) shard_len: usize,
    pub(super) slots_per_shard: usize,
    /// More than 1 if there are more entries than tiles, or if nothing else fits.
    pub(super) shards_per_tile: usize,
    tiles: usize,
    tiles_per_ipu: usize,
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

/// Entries that share a range of tiles: those of one chip, or else all, on the whole target.
#[derive(Clone, Copy)]
pub(super) struct EntryGroup {
    pub(super) entries: usize,
    pub(super) tiles: usize,
}

impl Tiling {
    /// Each entry in one vertex.
    pub(super) fn fused(
        target: &Target,
        shape: &Shape,
        class_type: DType,
        params: &NmsParams,
    ) -> Result<Self> {
        shape.check()?;
        params.check()?;
        let slots = params.slots(shape)?;
        let most_picks = slots.min(shape.scores());
        Ok(Self {
            shape: *shape,
            class_type,
            rules: params.rules(shape)?,
            slots,
            most_picks,
            scheme: Scheme::Fused(FusedMethod::suited_to(shape.scores(), most_picks)),
            shard_len: shape.boxes.max(1),
            slots_per_shard: most_picks.max(1),
            shards_per_tile: shape.batch.max(1).div_ceil(target.num_tiles()),
            tiles: target.num_tiles(),
            tiles_per_ipu: target.tiles_per_ipu,
        })
    }

    /// The same job in shards of so many boxes. A shard that has slots has at least `least_slots`.
    pub(super) fn staged(self, gather: bool, shard_len: usize, least_slots: usize) -> Self {
        let shards = self.shape.boxes.div_ceil(shard_len);
        let even_share = self.most_picks.div_ceil(shards);
        Self {
            scheme: Scheme::Staged { gather },
            shard_len,
            slots_per_shard: even_share.max(least_slots.min(self.most_picks)).max(1),
            shards_per_tile: (self.shape.batch * shards).div_ceil(self.tiles),
            ..self
        }
    }

    pub(super) fn is_staged(&self) -> bool {
        matches!(self.scheme, Scheme::Staged { .. })
    }

    /// Whether the slots' boxes lie on all tiles, and not with their entry.
    pub(super) fn spreads_boxes(&self) -> bool {
        self.scheme == Scheme::Fused(FusedMethod::Tree)
    }

    pub(super) fn gathers(&self) -> bool {
        self.scheme == Scheme::Staged { gather: true }
    }

    pub(super) fn shards_per_entry(&self) -> usize {
        self.shape.boxes.div_ceil(self.shard_len).max(1)
    }

    pub(super) fn shards(&self) -> impl Iterator<Item = Shard> {
        (0..self.shape.batch).flat_map(move |entry| {
            (0..self.shards_per_entry()).map(move |number| {
                let start = number * self.shard_len;
                Shard {
                    entry,
                    number,
                    boxes: start..self.shape.boxes.min(start + self.shard_len),
                    tile: self.tile(entry, number),
                }
            })
        })
    }

    /// The tile that selects an entry's winners.
    pub(super) fn leader(&self, entry: usize) -> usize {
        self.tile(entry, 0)
    }

    pub(super) fn group(&self) -> EntryGroup {
        let chips = self.tiles / self.tiles_per_ipu;
        let per_chip = self.shape.batch.div_ceil(chips).max(1);
        if self.tiles_for(per_chip) + per_chip * self.gather_rows() <= self.tiles_per_ipu {
            EntryGroup {
                entries: per_chip,
                tiles: self.tiles_per_ipu,
            }
        } else {
            EntryGroup {
                entries: self.shape.batch.max(1),
                tiles: self.tiles,
            }
        }
    }

    fn tile(&self, entry: usize, shard: usize) -> usize {
        let group = self.group();
        let earlier_shards = entry % group.entries * self.shards_per_entry() + shard;
        entry / group.entries * group.tiles + earlier_shards / self.shards_per_tile
    }

    /// The usable slots of an entry, and their tiles. They start at its last shard, which is the
    /// shortest.
    pub(super) fn slot_shares(&self, entry: usize) -> impl Iterator<Item = (Range<usize>, usize)> {
        let starts = (0..self.most_picks).step_by(self.slots_per_shard);
        let shards = (0..self.shards_per_entry()).rev();
        starts.zip(shards).map(move |(start, shard)| {
            let end = self.most_picks.min(start + self.slots_per_shard);
            (start..end, self.tile(entry, shard))
        })
    }

    /// The rows of the gather copy that hold an entry's boxes: one for each coordinate, or for as
    /// many narrow ones as fill a word.
    pub(super) fn coordinate_rows(&self) -> usize {
        (self.rules.box_bytes() / 4).min(4)
    }

    /// The rows of an entry's gather copy, if there is one. Given classes have a row too.
    pub(super) fn gather_rows(&self) -> usize {
        if self.gathers() {
            self.coordinate_rows() + usize::from(self.shape.has_class_input())
        } else {
            0
        }
    }

    /// The tile of one row of an entry's gather copy. Rows take idle tiles first.
    pub(super) fn gather_tile(&self, entry: usize, row: usize) -> usize {
        let group = self.group();
        let earlier_rows = entry % group.entries * self.gather_rows() + row;
        let within_group = (self.tiles_for(group.entries) + earlier_rows) % group.tiles;
        entry / group.entries * group.tiles + within_group
    }

    /// The words of a record's score and index.
    pub(super) fn key_words(&self) -> usize {
        key_words(self.shape.score_type)
    }

    /// The words of a whole record.
    pub(super) fn winner_words(&self) -> usize {
        self.key_words() + self.rules.box_bytes() / 4 + usize::from(self.shape.has_class_input())
    }

    /// The words that a shard sends in a pass.
    pub(super) fn record_words(&self) -> usize {
        if self.gathers() {
            self.key_words()
        } else {
            self.winner_words()
        }
    }

    fn tiles_for(&self, entries: usize) -> usize {
        (entries * self.shards_per_entry()).div_ceil(self.shards_per_tile)
    }

    /// The tiles that hold a shard.
    pub(super) fn shard_tiles(&self) -> usize {
        let entries = self.group().entries;
        let whole_groups = self.shape.batch / entries;
        whole_groups * self.tiles_for(entries) + self.tiles_for(self.shape.batch % entries)
    }
}
