//! Keys with what travels beside them, as parallel columns. An empty column is an absent one.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::key::{Key, Ranker};
use super::order::index;

/// Records to read.
#[derive(Clone, Copy)]
pub(super) struct Records<'a, K> {
    pub(super) keys: &'a [K],
    pub(super) positions: &'a [u32],
    /// Equally many bytes for each key.
    pub(super) values: &'a [u8],
}

/// Records to write.
pub(super) struct RecordsMut<'a, K> {
    pub(super) keys: &'a mut [K],
    pub(super) positions: &'a mut [u32],
    pub(super) values: &'a mut [u8],
}

impl<K> Records<'_, K> {
    pub(super) const NONE: Self = Self {
        keys: &[],
        positions: &[],
        values: &[],
    };

    pub(super) fn slice(&self, range: Range<usize>) -> Self {
        let len = self.keys.len();
        Self {
            positions: &self.positions[scale(&range, len, self.positions.len())],
            values: &self.values[scale(&range, len, self.values.len())],
            keys: &self.keys[range],
        }
    }
}

impl<K: Key> RecordsMut<'_, K> {
    pub(super) fn slice(&mut self, range: Range<usize>) -> RecordsMut<'_, K> {
        let len = self.keys.len();
        let positions = scale(&range, len, self.positions.len());
        let values = scale(&range, len, self.values.len());
        RecordsMut {
            positions: &mut self.positions[positions],
            values: &mut self.values[values],
            keys: &mut self.keys[range],
        }
    }

    /// Copies in as many records, without the positions if they are not wanted.
    pub(super) fn copy(&mut self, from: Records<K>) {
        self.keys.copy_from_slice(from.keys);
        self.values.copy_from_slice(from.values);
        self.positions
            .copy_from_slice(&from.positions[..self.positions.len()]);
    }

    /// Copies in the records that `order` names, where those of `b` are numbered after those of
    /// `a`. Leaves the positions alone if the sources have none.
    pub(super) fn gather(
        &mut self,
        ranker: Ranker<K>,
        order: &[i64],
        a: Records<K>,
        b: Records<K>,
    ) {
        if Ranker::<K>::WIDE {
            gather(order, a.keys, b.keys, self.keys);
        } else {
            // The words hold the ranks, which spares a random access for all but zeros and NaNs.
            ranker.unpack(order, self.keys);
            for rank in ranker.shared_ranks() {
                let slots = ranker.range_of(rank, self.keys);
                gather(&order[slots.clone()], a.keys, b.keys, &mut self.keys[slots]);
            }
        }

        if !(a.positions.is_empty() && b.positions.is_empty()) {
            gather(order, a.positions, b.positions, self.positions);
        }

        match self.values.len().checked_div(self.keys.len()) {
            Some(1) => gather_bytes::<1>(order, a.values, b.values, self.values),
            Some(2) => gather_bytes::<2>(order, a.values, b.values, self.values),
            Some(4) => gather_bytes::<4>(order, a.values, b.values, self.values),
            Some(8) => gather_bytes::<8>(order, a.values, b.values, self.values),
            _ => assert!(self.values.is_empty(), "each key needs one value"),
        }
    }
}

/// The part of a column that belongs to `range` of `records` records.
fn scale(range: &Range<usize>, records: usize, column: usize) -> Range<usize> {
    let each = column.checked_div(records).unwrap_or(0);
    range.start * each..range.end * each
}

fn gather_bytes<const SIZE: usize>(order: &[i64], a: &[u8], b: &[u8], out: &mut [u8]) {
    gather::<[u8; SIZE]>(
        order,
        a.as_chunks().0,
        b.as_chunks().0,
        out.as_chunks_mut().0,
    );
}

/// Copies the elements that `order` names, where those of `b` are numbered after those of `a`.
pub(super) fn gather<T: Copy>(order: &[i64], a: &[T], b: &[T], out: &mut [T]) {
    let indices = order.iter().map(|&word| index(word));
    if b.is_empty() {
        out.iter_mut().zip(indices).for_each(|(out, i)| *out = a[i]);
    } else {
        out.iter_mut()
            .zip(indices)
            .for_each(|(out, i)| *out = nth(a, b, i));
    }
}

/// Element `i` of `a` followed by `b`.
#[inline(always)]
pub(super) fn nth<T: Copy>(a: &[T], b: &[T], i: usize) -> T {
    let (column, i) = select_unpredictable(i < a.len(), (a, i), (b, i.wrapping_sub(a.len())));
    column[i]
}
