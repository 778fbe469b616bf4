//! A variable's tile mapping as a few regular patterns.
//!
//! A mapping may have millions of runs, but it was nearly always made by a loop or two. Patterns
//! give those loops back, so that a profile stays small and its dump can be read:
//!
//! ```text
//! tile of each element   0 0 1 1 2   8 8 9 9 10   16 16 17 17 18
//! as patterns            repeat 3 times, tile +8: spread 5 elements over 3 tiles from 0
//! ```
//!
//! Invariant: the patterns follow one another through the variable's memory, and give every element
//! exactly one tile. `fold` finds them.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// The tile of each element of a variable, in memory order.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Mapping {
    /// Tile numbers wrap round at this, the target's tile count.
    pub modulus: u32,
    /// Each starts at the element where the last one ended.
    pub patterns: Vec<Pattern>,
}

/// A regular stretch of a [`Mapping`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Pattern {
    /// Elements shared evenly among tiles.
    Spread(Spread),
    /// Patterns that come several times over.
    Repeat {
        /// How often: twice or more.
        times: usize,
        /// What each time adds to the tile numbers.
        step: i32,
        /// The first time.
        body: Vec<Pattern>,
    },
}

/// Elements cut into even parts of whole grains, as [`Split`](crate::mapping::Split) cuts them. The
/// last grain may be short. Equal blocks have one grain in each part.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Spread {
    /// The elements.
    pub len: usize,
    /// The parts.
    pub parts: usize,
    /// Parts start at multiples of this.
    pub grain: usize,
    /// The tile of the first part.
    pub tile: u32,
    /// What each part adds to the tile number.
    pub step: i32,
}

impl Spread {
    pub(super) fn grains(&self) -> usize {
        self.len.div_ceil(self.grain)
    }

    /// The first element of a part.
    pub(super) fn boundary(&self, part: usize) -> usize {
        let grains = part as u128 * self.grains() as u128 / self.parts as u128;
        (grains as usize * self.grain).min(self.len)
    }
}

impl Pattern {
    pub(super) fn len(&self) -> usize {
        match self {
            Self::Spread(spread) => spread.len,
            Self::Repeat { times, body, .. } => times * body.iter().map(Self::len).sum::<usize>(),
        }
    }
}

impl Mapping {
    /// Visits each run of elements with its tile, in memory order.
    pub fn for_each_run(&self, mut visit: impl FnMut(Range<usize>, usize)) {
        self.unfold(&self.patterns, 0, &mut 0, &mut visit);
    }

    /// `shift` is what enclosing repeats add to the tiles, and `next` is the first element.
    fn unfold(
        &self,
        patterns: &[Pattern],
        shift: i64,
        next: &mut usize,
        visit: &mut dyn FnMut(Range<usize>, usize),
    ) {
        let moved = |from: i64, step: i32, times: usize| {
            (from + i64::from(step) * times as i64).rem_euclid(self.modulus.into())
        };

        for pattern in patterns {
            match pattern {
                Pattern::Spread(spread) => {
                    let start = *next;
                    for part in 0..spread.parts {
                        let end = start + spread.boundary(part + 1);
                        let tile = moved(shift + i64::from(spread.tile), spread.step, part);
                        visit(std::mem::replace(next, end)..end, tile as usize);
                    }
                }
                Pattern::Repeat { times, step, body } => {
                    for time in 0..*times {
                        self.unfold(body, moved(shift, *step, time), next, visit);
                    }
                }
            }
        }
    }
}
