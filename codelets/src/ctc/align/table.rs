//! Fills a rectangle of the table from the frames, which are read where they lie.

use std::ops::Range;

use bytemuck::cast_slice_mut;
use fearless_simd::Level;
use poplar_sim::codelet::Rows;

use super::column::Column;
use super::cost;
use super::row::{Costs, Row, UNREACHED};
use crate::ctc::format::FrameFormat;
use crate::ctc::frame::{FrameHead, FrameSlice, split_prepared};
use crate::ctc::record::{Class, IMPOSSIBLE};

/// The length of the `workspace` field of a vertex that fills up to so many columns at once.
pub fn workspace_len(format: FrameFormat, columns: usize) -> usize {
    // A cost, and a class with its log-probability.
    2 * columns.min(format.classes as usize)
}

/// Some consecutive frames of one entry.
#[derive(Clone, Copy)]
pub(super) struct Frames<'a> {
    pub(super) format: FrameFormat,
    /// As they came.
    pub(super) raw: Rows<'a, u8>,
    pub(super) prepared: &'a [u32],
    /// The time of the first.
    pub(super) first: usize,
    /// The valid frames of the whole entry. The table's last row is at this time.
    pub(super) length: usize,
}

struct Frame<'a> {
    slice: FrameSlice<'a>,
    head: FrameHead,
    /// The log-probability of its likeliest class. It is finite.
    best: f32,
}

impl<'a> Frames<'a> {
    /// The frame of a row. The last row has none.
    fn get(&self, time: usize) -> Option<Frame<'a>> {
        if time == self.length {
            return None;
        }

        let index = time - self.first;
        let words = self.format.prepared_words();
        let (&head, shortlist) = split_prepared(&self.prepared[index * words..][..words]);
        let best_label = shortlist.first().map_or(IMPOSSIBLE, |best| best.log_prob);
        Some(Frame {
            slice: FrameSlice::whole(self.format, self.raw.row(index)),
            head,
            best: head.blank.max(best_label).max(f32::MIN),
        })
    }

    /// The log-probability of a class in a row's frame, if the row has one.
    pub(super) fn log_prob(&self, time: usize, class: Class) -> Option<f32> {
        let mut log_prob = [IMPOSSIBLE];
        let column = Column::new(class, false);
        self.get(time)?.look_up(&[column], &mut log_prob);
        Some(log_prob[0])
    }
}

impl Frame<'_> {
    #[inline(never)]
    fn look_up(&self, columns: &[Column], log_probs: &mut [f32]) {
        let normaliser = self.head.normaliser;
        normaliser.look_up(self.slice, columns, |column| column.class(), log_probs);
    }

    fn cost(&self, log_prob: f32) -> f64 {
        // The last bit of a logarithm may put another class just above the best.
        (f64::from(self.best) - f64::from(log_prob)).max(0.0)
    }
}

/// A rectangle of the table.
pub(super) struct Block<'a> {
    pub(super) rows: Range<usize>,
    pub(super) first_column: usize,
    /// There is at least one.
    pub(super) columns: &'a [Column],
    /// For each row, the cost in the row above of the label just before the block. It is empty if
    /// no path comes that way.
    pub(super) left: &'a [f64],
}

/// Fills blocks of one entry's table, and counts the cycles.
pub(super) struct Table<'a> {
    pub(super) frames: Frames<'a>,
    pub(super) workers: usize,
    /// The worker cycles of all that has been done with it.
    pub(super) cycles: u64,
    pub(super) level: Level,
    /// A column for each class, if there is room for that many.
    classes: &'a [Column],
    log_probs: &'a mut [f32],
    costs: &'a mut [f64],
}

impl<'a> Table<'a> {
    /// `workspace` is [`workspace_len`] long.
    pub(super) fn new(
        level: Level,
        workers: usize,
        frames: Frames<'a>,
        workspace: &'a mut [f64],
    ) -> Self {
        let (costs, rest) = workspace.split_at_mut(workspace.len() / 2);
        let (classes, log_probs) = cast_slice_mut::<_, u32>(rest).split_at_mut(costs.len());
        let classes: &mut [Column] = cast_slice_mut(classes);
        for (class, column) in (0..).zip(classes.iter_mut()) {
            *column = Column::new(Class(class), false);
        }

        Self {
            frames,
            workers,
            cycles: 0,
            level,
            classes,
            log_probs: cast_slice_mut(log_probs),
            costs,
        }
    }

    /// Takes `row` from the row above a block to the block's last. Before each step, `inspect` sees
    /// the step's number, the row, and the cost to its left.
    pub(super) fn fill(
        &mut self,
        block: &Block<'_>,
        row: &mut Row<'_>,
        mut inspect: impl FnMut(usize, &Row<'_>, f64),
    ) {
        for (step, time) in block.rows.clone().enumerate() {
            let left = block.left.get(step).copied().unwrap_or(UNREACHED);
            inspect(step, row, left);
            row.advance(
                self.level,
                block.columns,
                left,
                self.costs(time, block.columns),
            );
        }

        let each_row = cost::fill_row(self.frames.format, self.workers, block.columns.len());
        self.cycles += block.rows.len() as u64 * each_row;
    }

    /// The costs of some columns in one row.
    fn costs(&mut self, time: usize, columns: &[Column]) -> Costs<'_> {
        // Whichever are fewer are looked up: the alphabet's classes, or the columns' own.
        let is_by_class = self.frames.format.classes as usize <= columns.len();
        let wanted = if is_by_class { self.classes } else { columns };
        let labels = &mut self.costs[..wanted.len()];

        let mut blank = 0.0;
        if let Some(frame) = self.frames.get(time) {
            let log_probs = &mut self.log_probs[..wanted.len()];
            frame.look_up(wanted, log_probs);
            for (cost, &log_prob) in labels.iter_mut().zip(log_probs.iter()) {
                *cost = frame.cost(log_prob);
            }
            blank = frame.cost(frame.head.blank);
        } else {
            labels.fill(0.0);
        }
        Costs {
            blank,
            labels,
            is_by_class,
        }
    }
}
