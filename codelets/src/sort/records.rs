//! Keys with what travels beside them, as parallel columns. An empty column is an absent one.

use std::ops::Range;

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::key::Key;
use super::order::{Digits, index};
use super::radix::BATCH;
use crate::stream::prefetch_element;

/// A longer column does not stay in a core's own cache, so a gather asks for its elements this many
/// batches before it needs them.
const MAX_CACHED_BYTES: usize = 256 << 10;
const BATCHES_AHEAD: usize = 8;

/// Records to read.
#[derive(Clone, Copy)]
pub(super) struct Records<'a, K> {
    pub(super) keys: &'a [K],
    pub(super) positions: &'a [u32],
    pub(super) values: &'a [u8],
    /// The bytes of one value, or 0 if there are none.
    pub(super) value_size: usize,
}

/// Records to write.
pub(super) struct RecordsMut<'a, K> {
    pub(super) keys: &'a mut [K],
    pub(super) positions: &'a mut [u32],
    pub(super) values: &'a mut [u8],
    pub(super) value_size: usize,
}

impl<K> Records<'_, K> {
    pub(super) const NONE: Self = Self {
        keys: &[],
        positions: &[],
        values: &[],
        value_size: 0,
    };

    #[inline]
    pub(super) fn slice(&self, range: Range<usize>) -> Self {
        Self {
            positions: &self.positions[scale(&range, usize::from(!self.positions.is_empty()))],
            values: &self.values[scale(&range, self.value_size)],
            keys: &self.keys[range],
            value_size: self.value_size,
        }
    }
}

impl<K: Key> RecordsMut<'_, K> {
    #[inline]
    pub(super) fn slice(&mut self, range: Range<usize>) -> RecordsMut<'_, K> {
        let positions = scale(&range, usize::from(!self.positions.is_empty()));
        RecordsMut {
            positions: &mut self.positions[positions],
            values: &mut self.values[scale(&range, self.value_size)],
            keys: &mut self.keys[range],
            value_size: self.value_size,
        }
    }

    /// Copies in as many records, with their positions if both sides have any.
    #[inline]
    pub(super) fn copy(&mut self, from: Records<K>) {
        self.keys.copy_from_slice(from.keys);
        if self.value_size > 0 {
            self.values.copy_from_slice(from.values);
        }
        if !self.positions.is_empty() && !from.positions.is_empty() {
            self.positions.copy_from_slice(from.positions);
        }
    }

    /// Copies in the records that `order` names. Those of several `sources` are numbered one source
    /// after another, and `spare` has a word for each.
    ///
    /// Leaves the positions alone if the sources have none. With the `digits` that the words were
    /// packed by, most keys need not be fetched.
    pub(super) fn gather(
        &mut self,
        order: &[i64],
        digits: Option<Digits<K>>,
        sources: &[Records<K>],
        spare: &mut [i64],
    ) {
        match digits.filter(|digits| digits.are_exact()) {
            None => gather(order, column(sources, |from| from.keys, spare), self.keys),
            Some(digits) => {
                digits.unpack(order, self.keys);
                for rank in digits.ranker.shared_ranks() {
                    let slots = digits.ranker.range_of(rank, self.keys);
                    if !slots.is_empty() {
                        let keys = column(sources, |from| from.keys, spare);
                        gather(&order[slots.clone()], keys, &mut self.keys[slots]);
                    }
                }
            }
        }

        if !self.positions.is_empty() && !sources[0].positions.is_empty() {
            let positions = column(sources, |from| from.positions, spare);
            gather(order, positions, self.positions);
        }

        let values = column(sources, |from| from.values, spare);
        match self.value_size {
            0 => {}
            1 => gather::<u8>(order, values, self.values),
            2 => gather::<u16>(order, cast_slice(values), cast_slice_mut(self.values)),
            4 => gather::<u32>(order, cast_slice(values), cast_slice_mut(self.values)),
            _ => gather::<u64>(order, cast_slice(values), cast_slice_mut(self.values)),
        }
    }
}

/// The part of a column that belongs to a range of records, each of which has `each` elements.
#[inline(always)]
fn scale(range: &Range<usize>, each: usize) -> Range<usize> {
    range.start * each..range.end * each
}

/// One column of all the sources, end to end.
fn column<'a, 's: 'a, K, T: Pod>(
    sources: &[Records<'s, K>],
    column_of: fn(&Records<'s, K>) -> &'s [T],
    spare: &'a mut [i64],
) -> &'a [T] {
    if let [only] = sources {
        return column_of(only);
    }

    let joined = cast_slice_mut(spare);
    let mut len = 0;
    for part in sources.iter().map(column_of) {
        joined[len..][..part.len()].copy_from_slice(part);
        len += part.len();
    }
    &joined[..len]
}

/// Copies the elements that `order` names.
fn gather<T: Pod>(order: &[i64], from: &[T], out: &mut [T]) {
    let (batches, rest) = order.as_chunks::<BATCH>();
    let (out_batches, out_rest) = out.as_chunks_mut::<BATCH>();
    let is_far = size_of_val(from) > MAX_CACHED_BYTES;
    for (number, (out, batch)) in out_batches.iter_mut().zip(batches).enumerate() {
        if let Some(later) = batches.get(number + BATCHES_AHEAD).filter(|_| is_far) {
            for &word in later {
                prefetch_element(from, index(word));
            }
        }

        let mut fetched = [T::zeroed(); BATCH];
        for (element, &word) in fetched.iter_mut().zip(batch) {
            *element = from[index(word)];
        }
        *out = fetched;
    }
    for (out, &word) in out_rest.iter_mut().zip(rest) {
        *out = from[index(word)];
    }
}
