//! Spreads the elements of a broadcast input over one block, so that the input is never expanded
//! in memory.

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::block::by_size;

/// How a broadcast input lines up with a vertex's output: as a nest of loops over the output, each
/// of which either moves through the input or repeats it.
///
/// ```text
/// input                 a b c
/// 2 × repeat, 3 × move  a b c a b c
/// 3 × move, 2 × repeat  a a b b c c
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BroadcastPattern {
    /// Innermost first, and never empty. Neighbours differ in kind.
    loops: Vec<BroadcastLoop>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct BroadcastLoop {
    turns: usize,
    /// How far a turn moves in the input, which is 0 if the loop repeats it.
    stride: usize,
}

impl BroadcastLoop {
    const ONCE: Self = Self {
        turns: 1,
        stride: 0,
    };

    fn repeats(self) -> bool {
        self.stride == 0
    }
}

impl BroadcastPattern {
    /// From the loops, innermost first: the turns of each, and whether it repeats the input.
    pub fn new(loops: impl IntoIterator<Item = (usize, bool)>) -> Self {
        let mut merged = Vec::<BroadcastLoop>::new();
        let mut moved = 1;
        for (turns, repeats) in loops {
            let stride = if repeats { 0 } else { moved };
            match merged.last_mut() {
                Some(inner) if inner.repeats() == repeats => inner.turns *= turns,
                _ => merged.push(BroadcastLoop { turns, stride }),
            }
            if !repeats {
                moved *= turns;
            }
        }

        if merged.is_empty() {
            merged.push(BroadcastLoop::ONCE);
        }
        Self { loops: merged }
    }

    /// Fills `block` with what the input holds for the output's elements from `start` on. Each
    /// element has `size` bytes.
    pub(super) fn gather(&self, size: usize, input: &[u8], start: usize, block: &mut [u8]) {
        // A row that only repeats is gathered once and then doubled, as it may be very short.
        let mut filled = match self.loops[..] {
            [row, outer] if outer.repeats() => block.len().min(row.turns * size),
            _ => block.len(),
        };
        let head = &mut block[..filled];
        by_size!(size, T => self.gather_as::<T>(cast_slice(input), start, cast_slice_mut(head)));

        while filled < block.len() {
            let more = filled.min(block.len() - filled);
            block.copy_within(..more, filled);
            filled += more;
        }
    }

    /// Here a *row* is one run of the innermost loop.
    fn gather_as<T: Pod>(&self, input: &[T], start: usize, mut block: &mut [T]) {
        let inner = self.loops[0];
        let next = self.loops.get(1).copied().unwrap_or(BroadcastLoop::ONCE);
        let mut row = start / inner.turns;
        let mut column = start % inner.turns;

        while !block.is_empty() {
            // Rows may be very short, so the divisions are done once for each sweep of `next`.
            let mut offset = self.offset_of(row);
            let rows = next.turns - row % next.turns;

            for _ in 0..rows {
                let len = block.len().min(inner.turns - column);
                let (run, rest) = block.split_at_mut(len);
                if inner.repeats() {
                    run.fill(input[offset]);
                } else {
                    run.copy_from_slice(&input[offset + column..][..len]);
                }
                if rest.is_empty() {
                    return;
                }

                block = rest;
                column = 0;
                offset += next.stride;
            }
            row += rows;
        }
    }

    /// Where in the input a row begins.
    fn offset_of(&self, mut row: usize) -> usize {
        let mut offset = 0;
        for outer in &self.loops[1..] {
            offset += row % outer.turns * outer.stride;
            row /= outer.turns;
        }
        offset
    }
}
