//! Viterbi's recurrence, on consecutive cells of one row.
//!
//! A cell depends on itself and on the label to its left, as they were in the row above. So a row
//! is updated in place, and all that it needs from the columns before it is one number.
//!
//! ```text
//! blank = min(blank, left)        + the blank's cost
//! label = min(label, blank, left) + the label's cost      without `left` if the label repeats it
//! ```

use std::ops::Range;

use fearless_simd::{Level, dispatch};

use super::column::Column;

/// The cost of a state that no path gets to.
pub(super) const UNREACHED: f64 = f64::INFINITY;

/// The bits of a [`Move`].
const MOVE_BITS: usize = 2;
const MOVES_PER_WORD: usize = u32::BITS as usize / MOVE_BITS;

/// The words that hold the moves of a block of cells.
pub fn moves_len(rows: usize, columns: usize) -> usize {
    rows * columns.div_ceil(MOVES_PER_WORD)
}

/// The costs of the two states of some cells.
pub(super) struct Row<'a> {
    pub(super) blanks: &'a mut [f64],
    pub(super) labels: &'a mut [f64],
}

/// What one frame adds to the cost of each state.
#[derive(Clone, Copy)]
pub(super) struct Costs<'a> {
    pub(super) blank: f64,
    /// A cost for each class if `is_by_class`, and otherwise for each column.
    pub(super) labels: &'a [f64],
    pub(super) is_by_class: bool,
}

/// Where the cheapest paths to a cell's states came from. In a tie, a path comes from the later
/// state.
#[derive(Clone, Copy)]
pub(super) struct Move {
    /// The label to the left was cheaper than this cell's blank.
    pub(super) prefers_left: bool,
    /// The label's path was not on the label yet.
    pub(super) enters_label: bool,
}

impl Move {
    /// Reads one of the moves that [`Row::write_moves`] wrote.
    pub(super) fn read(moves: &[u32], position: usize) -> Self {
        let bits = moves[position / MOVES_PER_WORD] >> (position % MOVES_PER_WORD * MOVE_BITS);
        Self {
            prefers_left: bits & 1 != 0,
            enters_label: bits & 2 != 0,
        }
    }

    fn bits(self) -> u32 {
        u32::from(self.prefers_left) | u32::from(self.enters_label) << 1
    }
}

impl<'a> Row<'a> {
    /// Takes the costs as rows are stored: all the blanks, and then all the labels.
    pub(super) fn new(costs: &'a mut [f64]) -> Self {
        let (blanks, labels) = costs.split_at_mut(costs.len() / 2);
        Self { blanks, labels }
    }

    pub(super) fn part(&mut self, cells: Range<usize>) -> Row<'_> {
        Row {
            blanks: &mut self.blanks[cells.clone()],
            labels: &mut self.labels[cells],
        }
    }

    pub(super) fn clear(&mut self) {
        self.blanks.fill(UNREACHED);
        self.labels.fill(UNREACHED);
    }

    pub(super) fn copy_from(&mut self, other: &Row<'_>) {
        self.blanks.copy_from_slice(other.blanks);
        self.labels.copy_from_slice(other.labels);
    }

    /// The cost of a cell's cheaper state.
    pub(super) fn cheapest(&self, cell: usize) -> f64 {
        cheaper(self.blanks[cell], self.labels[cell])
    }

    /// Turns the row into the next.
    pub(super) fn advance(
        &mut self,
        level: Level,
        columns: &[Column],
        left: f64,
        costs: Costs<'_>,
    ) {
        let Self { blanks, labels } = self;
        dispatch!(level, _ => if costs.is_by_class {
            advance::<true>(blanks, labels, columns, left, costs.blank, costs.labels);
        } else {
            advance::<false>(blanks, labels, columns, left, costs.blank, costs.labels);
        });
    }

    /// Writes the choices that [`advance`](Self::advance) is about to make.
    pub(super) fn write_moves(&self, columns: &[Column], mut left: f64, moves: &mut [u32]) {
        let mut cells = self.blanks.iter().zip(self.labels.iter());
        for (word, columns) in moves.iter_mut().zip(columns.chunks(MOVES_PER_WORD)) {
            let mut bits = 0;
            for (position, (column, (&blank, &label))) in columns.iter().zip(&mut cells).enumerate()
            {
                let chosen = Move {
                    prefers_left: left < blank,
                    enters_label: (blank < label) | (!column.repeats() & (left < label)),
                };
                bits |= chosen.bits() << (position * MOVE_BITS);
                left = label;
            }
            *word = bits;
        }
    }
}

/// The slices are arguments of their own so that the compiler knows that they do not overlap, and
/// vectorises the loop.
#[inline(always)]
fn advance<const BY_CLASS: bool>(
    blanks: &mut [f64],
    labels: &mut [f64],
    columns: &[Column],
    mut left: f64,
    blank_cost: f64,
    label_costs: &[f64],
) {
    // Every index is in range. Capping it spares a check that would keep the loop scalar.
    assert!(!label_costs.is_empty());
    let last = label_costs.len() - 1;

    let cells = blanks.iter_mut().zip(labels).zip(columns);
    for (position, ((blank, label), column)) in cells.enumerate() {
        let index = if BY_CLASS {
            column.class().index()
        } else {
            position
        };
        let to_blank = cheaper(*blank, left);
        let to_label = if column.repeats() { *blank } else { to_blank };
        left = *label;
        *blank = to_blank + blank_cost;
        *label = cheaper(left, to_label) + label_costs[index.min(last)];
    }
}

/// One instruction, unlike `f64::min`. No cost is NaN.
#[inline(always)]
pub(super) fn cheaper(a: f64, b: f64) -> f64 {
    if b < a { b } else { a }
}
