//! Gives the micro-kernel a product's right operand as panels, one batch at a time.

use std::ops::Range;

use bytemuck::{Zeroable, cast_slice, cast_slice_mut};
use fearless_simd::{Level, dispatch};
use poplar_sim::codelet::Rows;

use super::prefetch::Prefetch;
use super::{Batch, BlockShape, RightLayout};
use crate::wide::Wide;

/// For more rows of the left operand than this, packing the right one repays its time.
const UNPACKED_ROWS: usize = 6;

/// The part of the right operand that one batch covers.
#[derive(Clone)]
pub(super) struct Place {
    pub group: usize,
    pub terms: Range<usize>,
    /// They start where a panel does.
    pub columns: Range<usize>,
}

/// The right operand of a vertex.
#[derive(Clone, Copy)]
pub(super) struct Right<'a> {
    pub field: Rows<'a, u8>,
    pub shape: &'a BlockShape,
}

/// A batch of the right operand, in the form that suits the product.
pub(super) enum Factor<'a, 'panels, T: Wide> {
    Panels(&'panels [&'a [T::Line]]),
    Column(&'a [T]),
    /// The operand's own rows, with a buffer for their sums.
    Rows(&'a mut [T::Line]),
}

impl<'a> Right<'a> {
    /// `panels` is room to list the panels, if it comes to those.
    pub(super) fn factor<'panels, T: Wide>(
        self,
        level: Level,
        place: &Place,
        buffer: &'a mut [T::Line],
        panels: &'panels mut [&'a [T::Line]; Batch::MAX_PANELS],
    ) -> Factor<'a, 'panels, T> {
        let shape = self.shape;
        if shape.batch.is_one_column {
            let stored = &self.field.row(place.group)[self.bytes_of_terms(place, 1)];
            let buffer = &mut cast_slice_mut(buffer)[..place.terms.len()];
            return Factor::Column(T::read(stored, buffer));
        }

        let has_few_rows = shape.rows <= UNPACKED_ROWS.min(shape.packed_panel_lines());
        if has_few_rows && shape.right == RightLayout::Rows && !shape.is_narrow() {
            return Factor::Rows(buffer);
        }

        let panels = &mut panels[..place.columns.len().div_ceil(T::LANES)];
        self.list_panels::<T>(level, place, buffer, panels);
        Factor::Panels(panels)
    }

    /// A batch's part of each row, if the vectors are rows of wide elements.
    pub(super) fn matrix_rows<T: Wide>(self, place: &Place) -> impl Iterator<Item = &'a [T]> {
        let bytes = self.bytes_of_columns(place);
        let rows = self.field.range(self.rows(place));
        rows.map(move |row| cast_slice(&row[bytes.clone()]))
    }

    /// Panels that cannot be used where they lie are put in the buffer, with zeros for any columns
    /// that the last one lacks.
    fn list_panels<T: Wide>(
        self,
        level: Level,
        place: &Place,
        buffer: &'a mut [T::Line],
        panels: &mut [&'a [T::Line]],
    ) {
        let depth = place.terms.len();
        if self.shape.right == RightLayout::Rows {
            dispatch!(level, _simd => self.pack_rows::<T>(place, buffer));
            let packed = buffer.chunks(self.shape.packed_panel_lines());
            for (panel, packed) in panels.iter_mut().zip(packed) {
                *panel = &packed[..depth];
            }
            return;
        }

        let mut buffers = buffer.chunks_mut(self.shape.packed_panel_lines());
        let mut next_buffer = || &mut buffers.next().unwrap_or_default()[..depth];
        let whole = self.field.range(self.whole_panels::<T>(place));
        let last = whole.len();
        for (panel, stored) in panels.iter_mut().zip(whole) {
            let stored = &stored[self.bytes_of_terms(place, T::LANES)];
            *panel = match self.shape.is_narrow() {
                true => cast_slice(T::read(stored, cast_slice_mut(next_buffer()))),
                false => cast_slice(stored),
            };
        }

        if last < panels.len() {
            let width = self.shape.columns % T::LANES;
            let all_whole = self.shape.groups * (self.shape.columns / T::LANES);
            let stored = self.field.row(all_whole + place.group);
            let rows = stored[self.bytes_of_terms(place, width)].chunks(width * self.size());

            let lines = next_buffer();
            for (line, row) in lines.iter_mut().zip(rows) {
                widen_padded::<T>(row, width, line);
            }
            panels[last] = lines;
        }
    }

    /// Fetches a batch over so many turns. With no batch, it fetches nothing.
    pub(super) fn prefetch<T: Wide>(self, place: Option<&Place>, turns: usize) -> Prefetch<'a> {
        let (vectors, bytes) = match (place, self.shape.right) {
            (None, _) => (0..0, 0..0),
            (Some(place), RightLayout::Rows) => (self.rows(place), self.bytes_of_columns(place)),
            (Some(place), RightLayout::Panels) => (
                self.whole_panels::<T>(place),
                self.bytes_of_terms(place, T::LANES),
            ),
        };
        Prefetch::new(self.field.range(vectors), bytes, turns)
    }

    #[inline(always)]
    fn pack_rows<T: Wide>(self, place: &Place, buffer: &mut [T::Line]) {
        let panel_lines = self.shape.packed_panel_lines();
        let whole = place.columns.len() / T::LANES;
        let last_width = place.columns.len() % T::LANES;
        let bytes = self.bytes_of_columns(place);

        for (term, row) in self.field.range(self.rows(place)).enumerate() {
            let (stored, last) = row[bytes.clone()].split_at(whole * T::LANES * self.size());
            if self.shape.is_narrow() {
                for (panel, stored) in stored.chunks(T::LANES * self.size()).enumerate() {
                    T::widen(stored, buffer[panel * panel_lines + term].as_mut());
                }
            } else {
                let lines: &[T::Line] = cast_slice(stored);
                for (panel, line) in lines.iter().enumerate() {
                    buffer[panel * panel_lines + term] = *line;
                }
            }
            if last_width > 0 {
                widen_padded::<T>(last, last_width, &mut buffer[whole * panel_lines + term]);
            }
        }
    }

    /// The bytes of a stored element.
    #[inline(always)]
    fn size(self) -> usize {
        self.shape.dtype.size()
    }

    /// A batch's vectors, if those are rows.
    #[inline(always)]
    fn rows(self, place: &Place) -> Range<usize> {
        let first = place.group * self.shape.depth;
        first + place.terms.start..first + place.terms.end
    }

    /// A batch's part of each row.
    #[inline(always)]
    fn bytes_of_columns(self, place: &Place) -> Range<usize> {
        place.columns.start * self.size()..place.columns.end * self.size()
    }

    /// A batch's vectors, if those are panels, but for a narrow last one.
    fn whole_panels<T: Wide>(self, place: &Place) -> Range<usize> {
        let first = place.group * (self.shape.columns / T::LANES);
        first + place.columns.start / T::LANES..first + place.columns.end / T::LANES
    }

    /// A batch's part of a panel of this width.
    fn bytes_of_terms(self, place: &Place, width: usize) -> Range<usize> {
        let row_bytes = width * self.size();
        place.terms.start * row_bytes..place.terms.end * row_bytes
    }
}

#[inline(always)]
fn widen_padded<T: Wide>(stored: &[u8], width: usize, line: &mut T::Line) {
    *line = Zeroable::zeroed();
    T::widen(stored, &mut line.as_mut()[..width]);
}
