//! Which tile does what: the cutting of entries into shards, and the homes of shards and slots.
//!
//! A *shard* is a run of one entry's boxes, or in the fused plan one or more whole entries. Entries
//! are dealt evenly to the chips, and their shards fill each chip's tiles in order. Here are three
//! entries of three shards on two chips:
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

use codelets::nms::cost::{CANDIDATES_PER_PICK, Pace};
use codelets::nms::{Method, OfferForm, Real, ShardSetting, Span};
use poplar_sim::{Graph, Result, Target, Tensor, Type};

use super::job::Job;

/// A vertex costs the compiler about as much as a run does on this many elements, so smaller
/// entries share one.
const ELEMENTS_WORTH_A_VERTEX: usize = 1 << 14;

/// The length of a shortlist, for each record of an offer. A detector's best boxes are mostly of
/// the same few objects, so a longer list would only be work for the leader. In a scene of many
/// picks, most that are listed are picked, and a long list saves passes.
const LISTED_PER_RECORD: usize = 8;
const LISTED_PER_RECORD_OF_MANY: usize = 32;

/// In a grid, one in this many of all the offered records has room on the shortlist. The list ends
/// where one shard runs out of records, and by then the others have seldom given more.
const OFFERED_PER_LISTED_IN_GRID: usize = 2;
/// The leader's work grows as the square of its list, and past this it outweighs the passes saved.
const LONGEST_SHORTLIST: usize = 1024;

/// How an entry's picks are made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Scheme {
    /// In one vertex, so the entry is in one shard.
    Fused,
    /// In a loop over shards.
    Staged(Pass),
}

/// What travels in a pass of the staged loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Pass {
    /// Whether the shortlist's boxes come from a copy of all the boxes, and not with the offers.
    pub(super) gathers: bool,
    pub(super) form: OfferForm,
    /// The most candidates that the leader decides among.
    pub(super) shortlist: usize,
    /// The shards along each side of the grid, if the boxes are [moved](super::placing) into one.
    pub(super) grid_side: Option<usize>,
}

/// A job, and one way to lay it out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Tiling {
    pub(super) job: Job,
    pub(super) scheme: Scheme,
    /// The boxes of every shard but an entry's last.
    pub(super) shard_len: usize,
    pub(super) slots_per_shard: usize,
    /// More than 1 if there are more entries than tiles, or if nothing else fits. Entries that
    /// share a vertex each count.
    pub(super) shards_per_tile: usize,
    is_host: bool,
    tiles: usize,
    tiles_per_ipu: usize,
}

/// A run of one entry's boxes or several whole entries, and the tile that has them.
#[derive(Clone)]
pub(super) struct Shard {
    pub(super) entries: Range<usize>,
    /// Its place among the entry's shards.
    pub(super) number: usize,
    pub(super) boxes: Range<usize>,
    pub(super) tile: usize,
}

impl Shard {
    /// Its part of a tensor of shape `[batch, n, ..]`.
    pub(super) fn of<T: Type>(&self, tensor: &Tensor<T>) -> Result<Tensor<T>> {
        tensor.slice_leading([self.entries.clone(), self.boxes.clone()])
    }

    pub(super) fn span(&self) -> Span {
        Span {
            first_entry: self.entries.start as u32,
            entries: self.entries.len() as u32,
            first_box: self.boxes.start as u32,
            room: self.boxes.len() as u32,
        }
    }
}

/// Puts each shard's part of a tensor of shape `[batch, n, ..]` on its tile.
pub(super) fn place(
    graph: &mut Graph,
    tensor: &Tensor,
    mut shards: impl Iterator<Item = Shard>,
) -> Result<()> {
    if tensor.is_empty() {
        return Ok(());
    }
    shards.try_for_each(|shard| graph.map_to_tile(&shard.of(tensor)?, shard.tile))
}

/// Cuts the boxes of some entries into shards of `len`.
fn cut(
    entries: Range<usize>,
    boxes: usize,
    len: usize,
    tile_of: impl Fn(usize) -> usize,
) -> impl Iterator<Item = Shard> {
    (0..boxes.div_ceil(len).max(1)).map(move |number| Shard {
        entries: entries.clone(),
        number,
        boxes: number * len..boxes.min((number + 1) * len),
        tile: tile_of(number),
    })
}

/// Entries that share a range of tiles: those of one chip, or else all, on the whole target.
#[derive(Clone, Copy)]
pub(super) struct EntryGroup {
    pub(super) entries: usize,
    pub(super) tiles: usize,
}

impl Tiling {
    /// Each entry in one vertex.
    pub(super) fn fused(target: &Target, job: Job) -> Self {
        Self {
            job,
            scheme: Scheme::Fused,
            shard_len: job.shape.boxes.max(1),
            slots_per_shard: job.most_picks.max(1),
            shards_per_tile: job.shape.batch.max(1).div_ceil(target.num_tiles()),
            is_host: target.is_host(),
            tiles: target.num_tiles(),
            tiles_per_ipu: target.tiles_per_ipu,
        }
    }

    /// The same job in shards of so many boxes, which offer so many records. A shard that has slots
    /// has at least `least_slots`.
    pub(super) fn staged(
        self,
        gathers: bool,
        shard_len: usize,
        records: usize,
        least_slots: usize,
    ) -> Self {
        let Job {
            shape, most_picks, ..
        } = self.job;
        let shards = shape.boxes.div_ceil(shard_len);
        let worth_listing = most_picks.max(1).saturating_mul(CANDIDATES_PER_PICK);
        let records = records
            .min(shard_len * shape.scores_per_box())
            .min(worth_listing);
        let listed_per_record = match self.job.method() {
            Method::Bands => LISTED_PER_RECORD,
            Method::Whole => LISTED_PER_RECORD_OF_MANY,
        };
        let pass = Pass {
            gathers,
            form: OfferForm::new(
                records,
                &self.job.rules.layout,
                shape.has_class_input(),
                !gathers,
            ),
            shortlist: (records * shards.min(listed_per_record)).min(worth_listing),
            grid_side: None,
        };

        let even_share = most_picks.div_ceil(shards);
        Self {
            scheme: Scheme::Staged(pass),
            shard_len,
            slots_per_shard: even_share.max(least_slots.min(most_picks)).max(1),
            shards_per_tile: (shape.batch * shards).div_ceil(self.tiles),
            ..self
        }
    }

    /// The same job in a square grid of shards, which are given the boxes by place.
    pub(super) fn in_grid(
        self,
        gathers: bool,
        side: usize,
        records: usize,
        least_slots: usize,
    ) -> Self {
        let shards = side * side;
        let shard_len = self.job.shape.boxes.div_ceil(shards).next_multiple_of(side);
        let mut tiling = self.staged(gathers, shard_len, records, least_slots);

        tiling.shards_per_tile = (self.job.shape.batch * shards).div_ceil(self.tiles);
        if let Scheme::Staged(pass) = &mut tiling.scheme {
            let offered = shards * pass.form.records();
            pass.shortlist = (offered / OFFERED_PER_LISTED_IN_GRID).min(LONGEST_SHORTLIST);
            pass.grid_side = Some(side);
        }
        tiling
    }

    pub(super) fn shard_setting<C: Real, P: Real>(
        &self,
        pass: Pass,
        span: Span,
        pace: Pace,
    ) -> ShardSetting<C, P> {
        ShardSetting {
            span,
            arranges: self.job.method() == Method::Whole,
            form: pass.form,
            shortlist: pass.shortlist as u32,
            rules: self.job.rules.rounded(),
            pace,
        }
    }

    pub(super) fn is_staged(&self) -> bool {
        self.scheme != Scheme::Fused
    }

    /// Whether the scores go through [`Sift`](codelets::nms::Sift). Shards find their cut with a
    /// top-k, which must see no NaN.
    pub(super) fn sifts(&self) -> bool {
        self.job.needs_sifting || (self.is_staged() && self.job.pre_top_k.is_some())
    }

    /// Whether the shards keep their scores in a table, which they write.
    pub(super) fn has_score_table(&self) -> bool {
        self.is_staged() && self.job.rules.layout.scores_per_row > 1
    }

    /// Whether the slots' boxes lie on all tiles, and not with their entry.
    pub(super) fn spreads_boxes(&self) -> bool {
        !self.is_staged() && !self.is_host && self.job.method() == Method::Whole
    }

    /// In a grid, this counts any last shards that the boxes do not reach until they are moved.
    pub(super) fn shards_per_entry(&self) -> usize {
        match self.scheme {
            Scheme::Staged(Pass {
                grid_side: Some(side),
                ..
            }) => side * side,
            _ => self.job.shape.boxes.div_ceil(self.shard_len).max(1),
        }
    }

    /// The most entries that share a vertex.
    pub(super) fn entries_per_shard(&self) -> usize {
        if self.is_staged() || self.spreads_boxes() {
            return 1;
        }
        let worth_a_vertex = ELEMENTS_WORTH_A_VERTEX / self.job.input_elements().max(1);
        worth_a_vertex.clamp(1, self.shards_per_tile)
    }

    /// The shards of the boxes as they are given.
    pub(super) fn shards(&self) -> impl Iterator<Item = Shard> {
        self.shards_of(self.job.shape.boxes)
    }

    /// The shards of the staged loop. In a grid they are all filled up to one length.
    pub(super) fn loop_shards(&self) -> impl Iterator<Item = Shard> {
        self.shards_of(match self.scheme {
            Scheme::Staged(pass) if pass.grid_side.is_some() => {
                self.shards_per_entry() * self.shard_len
            }
            _ => self.job.shape.boxes,
        })
    }

    fn shards_of(&self, boxes: usize) -> impl Iterator<Item = Shard> {
        self.entry_runs().flat_map(move |entries| {
            let first = entries.start;
            cut(entries, boxes, self.shard_len, move |number| {
                self.tile(first, number)
            })
        })
    }

    /// The boxes of an entry that one vertex reads the scores of. Sifting is most of a fused plan's
    /// work, and needs no other box, so idle tiles take a share of it.
    pub(super) fn reading_len(&self) -> usize {
        if self.is_staged() || !self.sifts() {
            return self.shard_len;
        }
        let group = self.group();
        let worth_a_vertex = self.job.input_elements() / ELEMENTS_WORTH_A_VERTEX;
        let shares = worth_a_vertex.min(group.tiles / group.entries).max(1);
        self.shard_len.div_ceil(shares)
    }

    /// The shards in which the scores are read.
    pub(super) fn reading_shards(&self) -> impl Iterator<Item = Shard> {
        let len = self.reading_len();
        let shares = self.shard_len.div_ceil(len);
        let group = self.group();
        self.entry_runs().flat_map(move |entries| {
            let first = entries.start;
            cut(
                entries,
                self.job.shape.boxes,
                len,
                move |number| match shares {
                    1 => self.tile(first, number),
                    _ => {
                        first / group.entries * group.tiles
                            + first % group.entries * shares
                            + number
                    }
                },
            )
        })
    }

    /// The entries that share a vertex. They lie on one tile.
    fn entry_runs(&self) -> impl Iterator<Item = Range<usize>> {
        let batch = self.job.shape.batch;
        let most = self.entries_per_shard();
        let group = self.group().entries;
        let run_from = move |first: usize| {
            let within_group = first % group;
            let left_on_tile = self.shards_per_tile - within_group % self.shards_per_tile;
            let len = most.min(left_on_tile).min(group - within_group);
            (first < batch).then_some(first..batch.min(first + len))
        };
        std::iter::successors(run_from(0), move |run| run_from(run.end))
    }

    /// The tile that decides an entry's picks.
    pub(super) fn leader(&self, entry: usize) -> usize {
        self.tile(entry, 0)
    }

    pub(super) fn group(&self) -> EntryGroup {
        let chips = self.tiles / self.tiles_per_ipu;
        let per_chip = self.job.shape.batch.div_ceil(chips).max(1);
        if self.tiles_for(per_chip) + per_chip * self.gather_rows() <= self.tiles_per_ipu {
            EntryGroup {
                entries: per_chip,
                tiles: self.tiles_per_ipu,
            }
        } else {
            EntryGroup {
                entries: self.job.shape.batch.max(1),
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
        let starts = (0..self.job.most_picks).step_by(self.slots_per_shard);
        let shards = (0..self.shards_per_entry()).rev();
        starts.zip(shards).map(move |(start, shard)| {
            let end = self.job.most_picks.min(start + self.slots_per_shard);
            (start..end, self.tile(entry, shard))
        })
    }

    /// The rows of an entry's gather copy, if there is one. Each has one number of every box.
    pub(super) fn gather_rows(&self) -> usize {
        match self.scheme {
            Scheme::Staged(pass) if pass.gathers => self.job.rules.layout.row_len as usize,
            Scheme::Staged(_) | Scheme::Fused => 0,
        }
    }

    /// The tile of one row of an entry's gather copy. Rows take idle tiles first.
    pub(super) fn gather_tile(&self, entry: usize, row: usize) -> usize {
        let group = self.group();
        let earlier_rows = entry % group.entries * self.gather_rows() + row;
        let within_group = (self.tiles_for(group.entries) + earlier_rows) % group.tiles;
        entry / group.entries * group.tiles + within_group
    }

    fn tiles_for(&self, entries: usize) -> usize {
        (entries * self.shards_per_entry()).div_ceil(self.shards_per_tile)
    }

    /// The tiles that hold a shard.
    pub(super) fn shard_tiles(&self) -> usize {
        let entries = self.group().entries;
        let whole_groups = self.job.shape.batch / entries;
        whole_groups * self.tiles_for(entries) + self.tiles_for(self.job.shape.batch % entries)
    }
}
