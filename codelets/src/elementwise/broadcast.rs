//! Spreads the elements of a broadcast input over one block, so that it is never expanded in memory.

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::block::by_size;

/// How a broadcast input lines up with a vertex's output: as a nest of loops over the output, each of which
/// either moves through the input or repeats it.
///
/// ```text
/// input a b c     2 × repeat, 3 × move:  a b c a b c      3 × move, 2 × repeat:  a a b b c c
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern {
    /// Innermost first, and never empty. Neighbours differ in kind.
    loops: Vec<Loop>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Loop {
    turns: usize,
    /// How far a turn moves in the input.
    stride: usize,
}

impl Pattern {
    /// From the loops, innermost first: the turns of each, and whether it repeats the input.
    pub fn new(loops: impl IntoIterator<Item = (usize, bool)>) -> Self {
        let (mut merged, mut moved) = (Vec::<Loop>::new(), 1);
        for (turns, repeats) in loops {
            match merged.last_mut() {
                Some(inner) if (inner.stride == 0) == repeats => inner.turns *= turns,
                _ => merged.push(Loop {
                    turns,
                    stride: if repeats { 0 } else { moved },
                }),
            }
            moved *= if repeats { 1 } else { turns };
        }
        if merged.is_empty() {
            merged.push(Loop {
                turns: 1,
                stride: 0,
            });
        }
        Self { loops: merged }
    }

    /// Fills `block` with what the input holds for the output's elements from `start` on.
    pub(super) fn gather(&self, size: usize, input: &[u8], start: usize, block: &mut [u8]) {
        // A row that only repeats is gathered once and then doubled, which matters when it is short.
        let mut filled = match self.loops[..] {
            [row, Loop { stride: 0, .. }] => block.len().min(row.turns * size),
            _ => block.len(),
        };
        by_size!(size, T => self.gather_as::<T>(cast_slice(input), start, cast_slice_mut(&mut block[..filled])));
        while filled < block.len() {
            let more = filled.min(block.len() - filled);
            block.copy_within(..more, filled);
            filled += more;
        }
    }

    fn gather_as<T: Pod>(&self, input: &[T], start: usize, mut block: &mut [T]) {
        let inner = self.loops[0];
        let next = self.loops.get(1).copied().unwrap_or(Loop {
            turns: 1,
            stride: 0,
        });
        let (mut row, mut column) = (start / inner.turns, start % inner.turns);
        while !block.is_empty() {
            // Rows may be very short, so the divisions are done once for each sweep of the second loop.
            let (mut offset, rows) = (self.offset_of(row), next.turns - row % next.turns);
            for _ in 0..rows {
                let len = block.len().min(inner.turns - column);
                let (run, rest) = block.split_at_mut(len);
                match inner.stride {
                    0 => run.fill(input[offset]),
                    _ => run.copy_from_slice(&input[offset + column..][..len]),
                }
                if rest.is_empty() {
                    return;
                }
                (block, column, offset) = (rest, 0, offset + next.stride);
            }
            row += rows;
        }
    }

    /// Where in the input a turn of the innermost loop begins.
    fn offset_of(&self, mut row: usize) -> usize {
        let mut offset = 0;
        for outer in &self.loops[1..] {
            offset += row % outer.turns * outer.stride;
            row /= outer.turns;
        }
        offset
    }
}
