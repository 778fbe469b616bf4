//! The codelet that multiplies two blocks: its loops over batches and strips.

use std::ops::Range;

use bytemuck::cast_slice_mut;
use fearless_simd::{Level, dispatch};
use poplar_sim::codelet::{Code, Rows, RowsIter};
use poplar_sim::prelude::*;

use super::finish::{self, Bounds, Finish};
use super::left::LeftRows;
use super::micro::{self, Strip};
use super::prefetch::Prefetch;
use super::right::{Factor, Place, Right};
use super::shape::{Batch, BlockShape, STRIP_ROWS};
use super::vectors;
use crate::elementwise::HalfRounding;
use crate::stream::from_a_cache_line;
use crate::wide::{Wide, computed_in};

codelet! {
    /// `clamp(left × right + bias + addend)`, for each of some groups.
    pub struct Multiply {
        /// The rows of each group in turn, or the images that [`BlockShape::patches`] describes.
        left: InputList<Dyn>,
        /// As [`BlockShape::right`] says.
        right: InputList<Dyn>,
        /// For each group, a vector that is added to all its rows; or none at all.
        bias: InputList<Dyn>,
        /// A vector to add to each row of the output, or none at all.
        addend: InputList<Dyn>,
        /// The rows of each group in turn.
        output: OutputList<Dyn>,
        /// Of [`BlockShape::scratch_len`].
        scratch: Scratch<u64>,
        /// The sizes of the blocks, which most vertices of a product share.
        shape: Code<BlockShape>,
        /// Applied last.
        bounds: Param<Bounds>,
    }
}

impl Codelet for Multiply {
    const WORKERS: Workers = Workers::Supervisor;

    #[inline(always)]
    fn compute<S: Simd>(simd: S, cx: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        computed_in!(v.shape.dtype, run(simd.level(), cx, v))
    }

    fn check(n: Sizes<'_, Self>, _: &Target) -> Result<(), String> {
        let shape = n.shape;
        let Batch { depth, panels, .. } = shape.batch;
        if depth == 0 || !(1..=Batch::MAX_PANELS).contains(&panels) {
            return Err(format!("a batch cannot be {panels} panels of {depth} rows"));
        }

        let has_right = n.right.elements == shape.groups * shape.depth * shape.columns;
        let has_output = n.output.elements == shape.groups * shape.rows * shape.columns;
        if !has_right || !has_output || n.scratch < shape.scratch_len() {
            return Err(format!(
                "`right`, `output` or `scratch` does not suit {shape:?}"
            ));
        }
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        let passes = finish::passes(n.bias, n.addend, n.bounds);
        n.shape.worker_cycles(passes, target)
    }
}

/// What a vertex reads, and its buffers for that.
struct Multiplier<'a, T: Wide> {
    level: Level,
    shape: &'a BlockShape,
    left: Rows<'a, u8>,
    right: Rows<'a, u8>,
    bias: Rows<'a, u8>,
    addend: Rows<'a, u8>,
    bounds: Bounds,
    panel_buffer: &'a mut [T::Line],
    strip_buffer: &'a mut [T],
}

/// This is compiled once for each type. Only the loops that it calls depend on the level.
#[inline(never)]
fn run<T: Wide>(level: Level, cx: &Context, mut v: View<'_, Multiply>) -> Result<(), Fault> {
    let shape = v.shape;
    let parts = shape.scratch_parts();
    let scratch: &mut [T] = cast_slice_mut(from_a_cache_line(v.scratch));
    let (panel_buffer, scratch) = scratch.split_at_mut(parts.panels);
    let (strip_buffer, sums_buffer) = scratch.split_at_mut(parts.strip);

    let mut multiplier = Multiplier::<T> {
        level,
        shape,
        left: v.left,
        right: v.right,
        bias: v.bias,
        addend: v.addend,
        bounds: v.bounds,
        panel_buffer: cast_slice_mut(panel_buffer),
        strip_buffer,
    };
    let mut rounding = HalfRounding::new(cx);

    let mut next = Some(first_place::<T>(shape, 0, 0));
    while let Some(place) = next {
        cx.check_cancelled()?;
        next = place_after::<T>(shape, &place);

        let columns = place.columns.clone();
        let rows = v.output.range_mut(rows_of(shape, place.group));
        if !shape.rounds_its_sums() {
            let sums = rows.map(|row| &mut cast_slice_mut(row)[columns.clone()]);
            multiplier.batch(&place, next.as_ref(), sums);
            continue;
        }

        let sums = &mut sums_buffer[..shape.rows * columns.len()];
        multiplier.batch(&place, next.as_ref(), sums.chunks_mut(columns.len()));
        if place.terms.end == shape.depth {
            for (sums, row) in sums.chunks(columns.len()).zip(rows) {
                T::narrow(sums, &mut row[stored_bytes(shape, &columns)], &mut rounding)?;
            }
        }
    }
    Ok(())
}

impl<T: Wide> Multiplier<'_, T> {
    /// Adds one batch's terms to each row of its `sums`, and finishes them if it has the last.
    fn batch<'s>(
        &mut self,
        place: &Place,
        next: Option<&Place>,
        mut sums: impl Iterator<Item = &'s mut [T]>,
    ) {
        let shape = self.shape;
        let is_last = place.terms.end == shape.depth;
        let columns = stored_bytes(shape, &place.columns);
        let bias = match is_last && !self.bias.is_empty() {
            true => &self.bias.row(place.group)[columns.clone()],
            false => &[],
        };
        let finish = Finish::new(bias, if is_last { self.bounds } else { Bounds::NONE });
        let addend_rows = match is_last && !self.addend.is_empty() {
            true => rows_of(shape, place.group),
            false => 0..0,
        };
        let mut addends = self.addend.range(addend_rows.clone());

        if shape.depth == 0 {
            for sums in sums {
                sums.fill(T::zero());
                finish_rows(&finish, &mut [sums], &mut addends, &columns);
            }
            return;
        }

        let right = Right {
            field: self.right,
            shape,
        };
        let mut panels = [&[][..]; Batch::MAX_PANELS];
        let mut factor = right.factor::<T>(self.level, place, self.panel_buffer, &mut panels);

        let heights = strip_heights(shape.rows);
        let turns = heights.len() * place.columns.len().div_ceil(T::LANES);
        let mut ahead = [
            Prefetch::new(self.addend.range(addend_rows), columns.clone(), turns),
            right.prefetch::<T>(next, turns),
        ];

        let mut left = LeftRows::new(self.left, shape, place.group, place.terms.clone());
        for height in heights {
            let mut buffers = self.strip_buffer.chunks_mut(place.terms.len());
            let mut strip_rows: [&[T]; STRIP_ROWS] = [&[]; STRIP_ROWS];
            let mut strip_sums: [&mut [T]; STRIP_ROWS] = Default::default();
            for row in 0..height {
                strip_rows[row] = left.next(buffers.next().unwrap_or_default());
                strip_sums[row] = sums.next().unwrap_or_default();
            }

            let strip_sums = &mut strip_sums[..height];
            let strip = Strip {
                rows: &strip_rows[..height],
                sums: strip_sums,
                accumulates: place.terms.start > 0,
            };
            match &mut factor {
                Factor::Panels(panels) => micro::multiply(self.level, strip, panels, &mut ahead),
                Factor::Column(column) => vectors::by_column(self.level, strip, column),
                Factor::Rows(buffer) => {
                    vectors::by_rows(self.level, strip, right.matrix_rows(place), buffer)
                }
            }

            if !finish.is_idle() || addends.len() > 0 {
                dispatch!(self.level, _simd => finish_rows(&finish, strip_sums, &mut addends, &columns));
            }
        }
    }
}

/// `columns` are the bytes of each addend that go with the sums.
#[inline(always)]
fn finish_rows<T: Wide>(
    finish: &Finish<'_, T>,
    rows: &mut [&mut [T]],
    addends: &mut RowsIter<'_, u8>,
    columns: &Range<usize>,
) {
    for sums in rows {
        let addend = addends.next().map(|row| &row[columns.clone()]);
        finish.apply(sums, addend.unwrap_or_default());
    }
}

/// Strips of nearly equal height. A last one of a row or two would take almost as long as a full
/// one, waiting for its few sums.
fn strip_heights(rows: usize) -> impl ExactSizeIterator<Item = usize> {
    let strips = rows.div_ceil(STRIP_ROWS);
    let least = rows / strips.max(1);
    let taller = rows - least * strips;
    (0..strips).map(move |strip| least + usize::from(strip < taller))
}

/// The first batch of the columns from `column` on.
fn first_place<T: Wide>(shape: &BlockShape, group: usize, column: usize) -> Place {
    Place {
        group,
        terms: 0..shape.batch.depth.min(shape.depth),
        columns: column..(column + shape.batch.panels * T::LANES).min(shape.columns),
    }
}

/// Batches go down the right operand, then across it, and then on to the next group.
fn place_after<T: Wide>(shape: &BlockShape, place: &Place) -> Option<Place> {
    let start = place.terms.end;
    if start < shape.depth {
        let terms = start..(start + shape.batch.depth).min(shape.depth);
        Some(Place {
            terms,
            ..place.clone()
        })
    } else if place.columns.end < shape.columns {
        Some(first_place::<T>(shape, place.group, place.columns.end))
    } else {
        let group = place.group + 1;
        (group < shape.groups).then(|| first_place::<T>(shape, group, 0))
    }
}

fn rows_of(shape: &BlockShape, group: usize) -> Range<usize> {
    group * shape.rows..(group + 1) * shape.rows
}

fn stored_bytes(shape: &BlockShape, columns: &Range<usize>) -> Range<usize> {
    columns.start * shape.dtype.size()..columns.end * shape.dtype.size()
}
