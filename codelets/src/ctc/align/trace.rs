//! Follows the best path backwards through a block, and writes down the frames of each label.
//!
//! The path's sums are taken from its last frame to its first, however the table is cut into
//! blocks, so they have the same bits under every plan.

use bytemuck::{Pod, Zeroable};

use super::column::Column;
use super::cost;
use super::row::{Move, Row, UNREACHED, moves_len};
use super::table::{Block, Frames, Table};
use crate::math::exp;

/// How far back the path has been followed.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Cursor {
    /// The rows that are left. The path's state is known in the last of them.
    pub(super) rows: u32,
    pub(super) column: u32,
    /// 1 if that state is the column's label, and 0 if it is the blank.
    on_label: u32,
    /// The later frames that the path spends on this label.
    label_frames: u32,
    /// The sum of the label's probabilities in them.
    label_mass: f64,
    /// The sum of the log-probabilities of all later frames.
    pub(super) log_prob: f64,
}

/// The outputs for the labels of some consecutive columns.
pub(super) struct Spans<'a> {
    pub(super) first_column: usize,
    pub(super) starts: &'a mut [u32],
    pub(super) ends: &'a mut [u32],
    pub(super) confidences: &'a mut [f32],
}

impl Cursor {
    /// In the last row and the last column, where every path ends.
    pub(super) fn at_end(frames: u32, labels: u32) -> Self {
        Self {
            rows: frames + 1,
            column: labels,
            ..Self::zeroed()
        }
    }

    /// Whether it is in a block's last cell.
    pub(super) fn ends(&self, block: &Block<'_>) -> bool {
        self.rows as usize == block.rows.end
            && self.column as usize + 1 == block.first_column + block.columns.len()
    }

    /// The cost of its state in a row whose first cell is in `first_column`.
    pub(super) fn cost_in(&self, row: &Row<'_>, first_column: usize) -> f64 {
        let cell = self.column as usize - first_column;
        if self.on_label == 1 {
            row.labels[cell]
        } else {
            row.blanks[cell]
        }
    }

    /// Follows the path from a block's last cell, where the cursor is, until it leaves the block.
    /// `row` is the one above the block, and `moves` has room for all the block's.
    ///
    /// Returns false if no path gets to the cursor.
    #[must_use]
    pub(super) fn cross(
        &mut self,
        table: &mut Table<'_>,
        block: &Block<'_>,
        row: &mut Row<'_>,
        moves: &mut [u32],
        spans: &mut Spans<'_>,
    ) -> bool {
        let words = moves_len(1, block.columns.len());
        let level = table.level;
        table.fill(block, row, |step, row, left| {
            row.write_moves(
                level,
                block.columns,
                left,
                &mut moves[step * words..][..words],
            );
        });
        if self.cost_in(row, block.first_column) == UNREACHED {
            return false;
        }

        for (step, time) in block.rows.clone().enumerate().rev() {
            let Some(cell) = (self.column as usize).checked_sub(block.first_column) else {
                break;
            };
            let column = block.columns[cell];
            self.record(&table.frames, time, column, spans);
            self.step_back(column, Move::read(&moves[step * words..], cell));
        }

        let each_row = cost::write_moves(table.workers, block.columns.len())
            + cost::follow(table.frames.format);
        table.cycles += block.rows.len() as u64 * each_row;
        true
    }

    /// Counts a row's frame for the state that the cursor is in. A label's span is written again
    /// for each of its frames, and is right after its earliest.
    fn record(&mut self, frames: &Frames<'_>, time: usize, column: Column, spans: &mut Spans<'_>) {
        let class = match self.on_label {
            1 => column.class(),
            _ => frames.format.blank,
        };
        let Some(log_prob) = frames.log_prob(time, class) else {
            return;
        };
        self.log_prob += f64::from(log_prob);

        if self.on_label == 1 {
            self.label_frames += 1;
            self.label_mass += f64::from(exp(log_prob));

            let label = self.column as usize - spans.first_column;
            spans.starts[label] = time as u32;
            spans.ends[label] = time as u32 + self.label_frames;
            spans.confidences[label] = (self.label_mass / f64::from(self.label_frames)) as f32;
        }
    }

    fn step_back(&mut self, column: Column, chosen: Move) {
        self.rows -= 1;
        let is_on_label = self.on_label == 1;
        if is_on_label && !chosen.enters_label {
            return;
        }

        let goes_left = chosen.prefers_left && !(is_on_label && column.repeats());
        self.column -= u32::from(goes_left);
        self.on_label = u32::from(goes_left);
        self.label_frames = 0;
        self.label_mass = 0.0;
    }
}
