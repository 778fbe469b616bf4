//! Tile mappings as lists of intervals, and the rules for splitting work evenly.
//!
//! A [`Split`] cuts a length into parts. The same rule serves to spread a tensor over tiles, with
//! [`Graph::map_split`](crate::Graph::map_split), and to share a tile's work among its workers.

use std::ops::Range;

use crate::dtype::DType;
use crate::target::Target;

/// The least that a linear mapping puts on a tile, as in Poplar's `mapTensorLinearly`.
const MIN_LINEAR_BYTES: usize = 128;

/// For each tile, intervals of a tensor's row-major order. It may list fewer tiles than there are.
pub type TileMapping = Vec<Vec<Range<usize>>>;

/// How to split a run of elements into even parts, as Poplar's `splitRegions` does.
///
/// ```
/// use poplar_sim::mapping::Split;
///
/// let parts: Vec<_> = Split::among(4).parts(10).collect();
/// assert_eq!(parts, [0..2, 2..5, 5..7, 7..10]);
///
/// let split = Split::among(8).grain(4).at_least(6);
/// let lengths: Vec<_> = split.parts(42).map(|part| part.len()).collect();
/// assert_eq!(lengths, [8, 12, 12, 10]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Split {
    max_parts: usize,
    grain: usize,
    min_len: usize,
    max_len: usize,
}

impl Split {
    /// Into the fewest parts whose largest is as small as `max_parts` allow.
    pub fn among(max_parts: usize) -> Self {
        Self {
            max_parts: max_parts.max(1),
            grain: 1,
            min_len: 0,
            max_len: usize::MAX,
        }
    }

    /// Among the workers of a tile, in whole vectors.
    pub fn among_workers(target: &Target, dtype: DType) -> Self {
        Self::among(target.workers).grain(target.vector_width(dtype))
    }

    /// The default for a linear mapping: among all tiles, in whole vectors, at least 128 bytes
    /// each.
    pub fn linear(target: &Target, dtype: DType) -> Self {
        Self::among(target.num_tiles())
            .grain(target.vector_width(dtype))
            .at_least(MIN_LINEAR_BYTES / dtype.size())
    }

    /// Cuts only at multiples of `grain`.
    pub fn grain(self, grain: usize) -> Self {
        Self {
            grain: grain.max(1),
            ..self
        }
    }

    /// Makes fewer parts rather than parts shorter than `min_len`.
    pub fn at_least(self, min_len: usize) -> Self {
        Self { min_len, ..self }
    }

    /// Makes more parts than asked for rather than parts longer than `max_len`.
    pub fn at_most(self, max_len: usize) -> Self {
        Self { max_len, ..self }
    }

    /// The parts of `0..len`, in order. None is empty.
    pub fn parts(self, len: usize) -> impl ExactSizeIterator<Item = Range<usize>> + Clone {
        let grains = len.div_ceil(self.grain);
        let most_grains = self.max_len / self.grain;
        let mut largest = grains.div_ceil(self.max_parts).min(most_grains).max(1);
        if self.min_len > 0 {
            let most_parts = (grains / self.min_len.div_ceil(self.grain)).max(1);
            largest = largest.max(grains.div_ceil(most_parts));
        }

        let count = grains.div_ceil(largest);
        let boundary = move |part: usize| {
            let grain = (part as u128 * grains as u128 / count as u128) as usize;
            grain.saturating_mul(self.grain).min(len)
        };
        (0..count).map(move |part| boundary(part)..boundary(part + 1))
    }

    /// Splits intervals as if they were one run. They are cut where needed, and never joined.
    pub fn intervals(self, intervals: &[Range<usize>]) -> TileMapping {
        let total = intervals.iter().map(Range::len);
        let total = total.fold(0, usize::saturating_add);

        let mut pending = intervals.iter().filter(|interval| !interval.is_empty());
        let mut current = 0..0;
        let take = |part: Range<usize>| {
            let mut taken = Vec::new();
            let mut wanted = part.len();
            while wanted > 0 {
                if current.is_empty() {
                    let Some(next) = pending.next() else { break };
                    current = next.clone();
                }
                let len = wanted.min(current.len());
                taken.push(current.start..current.start + len);
                current.start += len;
                wanted -= len;
            }
            taken
        };
        self.parts(total).map(take).collect()
    }
}

/// The elements by which the fullest of `tiles` exceeds an even share, or `least` if that is more.
pub fn imbalance(mapping: &[Vec<Range<usize>>], tiles: usize, least: usize) -> usize {
    let shares = mapping
        .iter()
        .map(|intervals| intervals.iter().map(Range::len).sum::<usize>());
    let even = shares.clone().sum::<usize>().div_ceil(tiles.max(1));
    shares.max().unwrap_or(0).saturating_sub(even.max(least))
}

/// The coordinates of a row-major position, if the shape has it.
pub fn unflatten_index(shape: &[usize], mut position: usize) -> Option<Vec<usize>> {
    let mut coordinates = vec![0; shape.len()];
    for (coordinate, &size) in coordinates.iter_mut().zip(shape).rev() {
        *coordinate = position.checked_rem(size)?;
        position /= size;
    }
    (position == 0).then_some(coordinates)
}

/// The row-major position of some coordinates, if the shape has them.
pub fn flatten_index(shape: &[usize], coordinates: &[usize]) -> Option<usize> {
    if shape.len() != coordinates.len() {
        return None;
    }
    let mut position = 0usize;
    for (&size, &coordinate) in shape.iter().zip(coordinates) {
        if coordinate >= size {
            return None;
        }
        position = position.checked_mul(size)?.checked_add(coordinate)?;
    }
    Some(position)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_as_poplar_does() {
        assert_eq!(Split::among(1472).parts(1473).len(), 737);
        assert_eq!(Split::among(2).at_most(3).parts(10).len(), 4);
        assert_eq!(Split::among(3).parts(0).len(), 0);

        let linear = Split::linear(&Target::mk2(), DType::F32);
        assert!(linear.parts(100).eq([0..32, 32..66, 66..100]));

        let workers = Split::among_workers(&Target::mk2(), DType::F16);
        assert!(workers.parts(9).eq([0..4, 4..8, 8..9]));
    }

    #[test]
    fn intervals_are_split_as_one_run() {
        let parts = Split::among(2).intervals(&[0..3, 7..7, 10..15]);
        assert_eq!(parts.concat(), [0..3, 10..11, 11..15]);
        assert_eq!(imbalance(&parts, 4, 0), 2);
        assert_eq!(imbalance(&parts, 4, 3), 1);
    }

    #[test]
    fn indices_round_trip() {
        assert_eq!(unflatten_index(&[2, 3, 4], 17), Some(vec![1, 1, 1]));
        assert_eq!(flatten_index(&[2, 3, 4], &[1, 1, 1]), Some(17));
        assert_eq!(unflatten_index(&[2, 0], 0), None);
        assert_eq!(flatten_index(&[2, 3], &[0, 3]), None);
    }
}
