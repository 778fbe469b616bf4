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

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::{Level, dispatch, f64x4, i64x4, mask64x4, prelude::*};

use super::column::Column;

/// The cost of a state that no path gets to.
pub(super) const UNREACHED: f64 = f64::INFINITY;

/// The cells that are worked on together. Their moves take one byte.
const GROUP_LEN: usize = 4;
const MOVES_PER_WORD: usize = GROUP_LEN * size_of::<u32>();

type Group<T> = [T; GROUP_LEN];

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

impl Costs<'_> {
    /// The costs of the labels of the group of cells at an index.
    #[inline(always)]
    fn of<const BY_CLASS: bool>(self, index: usize, columns: &Group<Column>) -> Group<f64> {
        if BY_CLASS {
            let cost = |cell: usize| self.labels[columns[cell].class().index()];
            return [cost(0), cost(1), cost(2), cost(3)];
        }
        let rest = &self.labels[index * GROUP_LEN..];
        rest.first_chunk().copied().unwrap_or_else(|| padded(rest))
    }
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
        let byte = cast_slice::<_, u8>(moves)[position / GROUP_LEN];
        let bits = byte >> (position % GROUP_LEN);
        Self {
            prefers_left: bits & 1 != 0,
            enters_label: bits >> GROUP_LEN & 1 != 0,
        }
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
        dispatch!(level, simd => if costs.is_by_class {
            self.advance_with::<_, true>(simd, columns, left, costs);
        } else {
            self.advance_with::<_, false>(simd, columns, left, costs);
        });
    }

    #[inline(always)]
    fn advance_with<S: Simd, const BY_CLASS: bool>(
        &mut self,
        simd: S,
        columns: &[Column],
        mut left: f64,
        costs: Costs<'_>,
    ) {
        let (blanks, last_blanks) = self.blanks.as_chunks_mut();
        let (labels, last_labels) = self.labels.as_chunks_mut();
        let (columns, last_columns) = columns.as_chunks();
        for (index, ((blanks, labels), columns)) in
            blanks.iter_mut().zip(labels).zip(columns).enumerate()
        {
            let cells = Cells::new(simd, blanks, labels, columns, &mut left);
            (*blanks, *labels) = cells.next(costs.blank, costs.of::<BY_CLASS>(index, columns));
        }

        let rest = last_columns.len();
        if rest > 0 {
            let index = columns.len();
            let columns = padded(last_columns);
            let cells = Cells::new(
                simd,
                &padded(last_blanks),
                &padded(last_labels),
                &columns,
                &mut left,
            );
            let (blanks, labels) = cells.next(costs.blank, costs.of::<BY_CLASS>(index, &columns));
            last_blanks.copy_from_slice(&blanks[..rest]);
            last_labels.copy_from_slice(&labels[..rest]);
        }
    }

    /// Writes the choices that [`advance`](Self::advance) is about to make.
    pub(super) fn write_moves(
        &self,
        level: Level,
        columns: &[Column],
        mut left: f64,
        moves: &mut [u32],
    ) {
        let moves: &mut [u8] = cast_slice_mut(moves);
        let (blanks, last_blanks) = self.blanks.as_chunks();
        let (labels, last_labels) = self.labels.as_chunks();
        let (columns, last_columns) = columns.as_chunks();
        dispatch!(level, simd => {
            let groups = blanks.iter().zip(labels).zip(columns);
            for (byte, ((blanks, labels), columns)) in moves.iter_mut().zip(groups) {
                *byte = Cells::new(simd, blanks, labels, columns, &mut left).moves();
            }
            if !last_columns.is_empty() {
                let blanks = padded(last_blanks);
                let labels = padded(last_labels);
                let cells = Cells::new(simd, &blanks, &labels, &padded(last_columns), &mut left);
                moves[columns.len()] = cells.moves();
            }
        });
    }
}

/// A group of neighbouring cells, with all that their next costs depend on.
struct Cells<S: Simd> {
    simd: S,
    blanks: f64x4<S>,
    labels: f64x4<S>,
    /// The label before each.
    lefts: f64x4<S>,
    repeats: mask64x4<S>,
}

impl<S: Simd> Cells<S> {
    /// `left` is the label before the group, and becomes the one before the next.
    #[inline(always)]
    fn new(
        simd: S,
        blanks: &Group<f64>,
        labels: &Group<f64>,
        columns: &Group<Column>,
        left: &mut f64,
    ) -> Self {
        let lefts = [*left, labels[0], labels[1], labels[2]];
        *left = labels[3];
        let [a, b, c, d] = *columns;
        let signs = [a.sign(), b.sign(), c.sign(), d.sign()];
        Self {
            simd,
            blanks: f64x4::load_array_ref(simd, blanks),
            labels: f64x4::load_array_ref(simd, labels),
            lefts: f64x4::load_array_ref(simd, &lefts),
            repeats: i64x4::load_array_ref(simd, &signs).simd_lt(0),
        }
    }

    /// The cost of the cheaper way onto each label from another state.
    #[inline(always)]
    fn onto_labels(&self) -> f64x4<S> {
        self.repeats
            .select(self.blanks, self.blanks.min(self.lefts))
    }

    /// The costs of the blanks and of the labels in the next row.
    #[inline(always)]
    fn next(&self, blank_cost: f64, label_costs: Group<f64>) -> (Group<f64>, Group<f64>) {
        let label_costs = f64x4::load_array_ref(self.simd, &label_costs);
        let blanks = self.blanks.min(self.lefts) + blank_cost;
        let labels = self.labels.min(self.onto_labels()) + label_costs;
        (blanks.into(), labels.into())
    }

    /// A bit for each cell that prefers the label to its left, and above those a bit for each whose
    /// label is entered.
    #[inline(always)]
    fn moves(&self) -> u8 {
        let prefers_left = self.lefts.simd_lt(self.blanks).to_bitmask();
        let enters_label = self.onto_labels().simd_lt(self.labels).to_bitmask();
        (prefers_left | enters_label << GROUP_LEN) as u8
    }
}

/// A whole group for the last cells of a row, of which there is at least one. It repeats the last.
#[inline(always)]
fn padded<T: Copy>(rest: &[T]) -> Group<T> {
    let at = |index: usize| rest[index.min(rest.len() - 1)];
    [at(0), at(1), at(2), at(3)]
}

/// One instruction, unlike `f64::min`. No cost is NaN.
#[inline(always)]
pub(super) fn cheaper(a: f64, b: f64) -> f64 {
    if b < a { b } else { a }
}
