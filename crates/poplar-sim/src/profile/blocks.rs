//! Mappings that cut an array into blocks, and deal the blocks onto a grid of tiles.
//!
//! Each axis is cut into parts, which go round that axis of the grid. A tile number is the sum of
//! what each axis adds:
//!
//! ```text
//! [5, 7] in 2 × 2 blocks on a 2 × 3 grid      0 0 1 1 2 2 0
//!                                             0 0 1 1 2 2 0
//!                                             3 3 4 4 5 5 3
//!                                             3 3 4 4 5 5 3
//!                                             0 0 1 1 2 2 0
//! ```
//!
//! A graph makes such a mapping run by run, and a profile stores only its patterns. The blocks are
//! found again from those, so it does not matter which calls made them.

use std::fmt::{self, Display, Formatter};
use std::ops::Range;

use super::Mapping;
use super::fold::{TileRun, leading_spread};

/// How one axis of an array is cut into parts, and where those go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct AxisCut {
    /// The entries of the axis. It has at least one.
    pub(crate) size: usize,
    /// The axis is cut at multiples of this many entries.
    pub(crate) grain: usize,
    /// The last grain has all that the others leave, which may be more or less than they have.
    pub(crate) grains: usize,
    /// The parts, which share the grains as those of a [`Spread`](super::Spread) do.
    pub(crate) parts: usize,
    /// The places along this axis of the grid. Part `i` goes to place `i % places`.
    pub(crate) places: usize,
    /// What each place adds to the tile number.
    pub(crate) tile_step: i64,
}

impl AxisCut {
    fn part_of(&self, entry: usize) -> usize {
        let grains_so_far = self.grains.min(entry / self.grain + 1) as u128;
        ((grains_so_far * self.parts as u128 - 1) / self.grains as u128) as usize
    }

    fn start_of(&self, part: usize) -> usize {
        if part == self.parts {
            return self.size;
        }
        (part as u128 * self.grains as u128 / self.parts as u128) as usize * self.grain
    }

    fn changes_tile(&self) -> bool {
        self.parts > 1 && self.places > 1
    }
}

/// The cut of each axis of a row-major array, outermost first.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct BlockGrid {
    pub(crate) axes: Vec<AxisCut>,
    pub(crate) first_tile: i64,
}

impl BlockGrid {
    /// The axes that decide the tile, and the elements in each entry of the last of them.
    fn deciding_axes(&self) -> (&[AxisCut], usize) {
        let last = self.axes.iter().rposition(AxisCut::changes_tile);
        let (deciding, rest) = self.axes.split_at(last.map_or(0, |last| last + 1));
        (deciding, rest.iter().map(|axis| axis.size).product())
    }

    /// The rows of all the blocks together.
    pub(crate) fn run_count(&self) -> usize {
        let Some((last, outer)) = self.deciding_axes().0.split_last() else {
            return 1;
        };
        last.parts * outer.iter().map(|axis| axis.size).product::<usize>()
    }

    /// Where the array's order leaves the block that holds an element, and that block's tile.
    pub(crate) fn run_at(&self, element: usize) -> (usize, i64) {
        let (axes, entry_len) = self.deciding_axes();
        let mut entries = element / entry_len;
        let mut end = entries + 1;
        let mut tile = self.first_tile;
        for (depth, axis) in axes.iter().rev().enumerate() {
            let entry = entries % axis.size;
            let part = axis.part_of(entry);
            if depth == 0 {
                end = entries - entry + axis.start_of(part + 1);
            }
            tile += (part % axis.places) as i64 * axis.tile_step;
            entries /= axis.size;
        }
        (end * entry_len, tile)
    }
}

impl BlockGrid {
    /// The blocks that a mapping cuts an array into, if it does.
    pub(super) fn find(shape: &[usize], mapping: &Mapping) -> Option<Self> {
        if shape.contains(&0) {
            return None;
        }

        // The edges of the array that meet at its first element suggest the cuts.
        let mut edges = ArrayEdge::all_of(shape);
        mapping.for_each_run(|run, tile| {
            edges.iter_mut().for_each(|edge| edge.meet(&run, tile));
        });
        let axes = edges.iter().map(|edge| edge.cut(mapping.modulus));
        let blocks = Self {
            axes: axes.collect::<Option<_>>()?,
            first_tile: edges.first()?.runs.first()?.1.into(),
        };

        let mut agrees = true;
        mapping.for_each_run(|run, tile| {
            let mut at = run.start;
            while agrees && at < run.end {
                let (end, expected) = blocks.run_at(at);
                agrees = expected.rem_euclid(mapping.modulus.into()) == tile as i64;
                at = end;
            }
        });
        agrees.then_some(blocks)
    }

    /// Whether the places are consecutive tiles, in row-major order.
    pub(super) fn is_row_major(&self) -> bool {
        let mut inner_places = 1;
        self.axes.iter().rev().all(|axis| {
            let follows = axis.places == 1 || axis.tile_step == inner_places;
            inner_places *= axis.places as i64;
            follows
        })
    }
}

/// The elements of an array that have index 0 on every axis but one.
struct ArrayEdge {
    size: usize,
    /// The elements from each of them to the next.
    stride: usize,
    /// How many have been met so far.
    met: usize,
    /// Their tiles.
    runs: Vec<TileRun>,
}

impl ArrayEdge {
    fn all_of(shape: &[usize]) -> Vec<Self> {
        let edge_of = |axis: usize| Self {
            size: shape[axis],
            stride: shape[axis + 1..].iter().product(),
            met: 0,
            runs: Vec::new(),
        };
        (0..shape.len()).map(edge_of).collect()
    }

    /// Takes the array's next run of elements.
    fn meet(&mut self, run: &Range<usize>, tile: usize) {
        if self.met == self.size || run.end <= self.met * self.stride {
            return;
        }

        let met = run.end.div_ceil(self.stride).min(self.size);
        let len = met - std::mem::replace(&mut self.met, met);
        match self.runs.last_mut() {
            Some((last_len, last_tile)) if *last_tile as usize == tile => *last_len += len,
            _ => self.runs.push((len, tile as u32)),
        }
    }

    /// The cut that has these runs as its parts, if their lengths are even, or equal but for the
    /// last.
    fn cut(&self, modulus: u32) -> Option<AxisCut> {
        let (&(first_len, first_tile), later) = self.runs.split_first()?;
        let parts = self.runs.len();
        let (grain, grains) = if self.runs[..parts - 1]
            .iter()
            .all(|&(len, _)| len == first_len)
        {
            (first_len, parts)
        } else {
            let lens: Vec<_> = self.runs.iter().map(|&(len, _)| (len, 0)).collect();
            let spread = Some(leading_spread(&lens, modulus)).filter(|all| all.parts == parts)?;
            (spread.grain, spread.grains())
        };

        let until_first_again = later.iter().take_while(|&&(_, tile)| tile != first_tile);
        let second_tile = later.first().map_or(first_tile, |&(_, tile)| tile);
        Some(AxisCut {
            size: self.size,
            grain,
            grains,
            parts,
            places: 1 + until_first_again.count(),
            tile_step: i64::from(second_tile) - i64::from(first_tile),
        })
    }
}

impl AxisCut {
    /// The entries of a part, but for a last one that is cut short.
    fn part_len(&self) -> String {
        let small = self.start_of(1);
        let last = self.size - self.start_of(self.parts - 1);
        if !self.grains.is_multiple_of(self.parts) {
            format!("({small} or {})", small + self.grain)
        } else if last > small {
            format!("({small} or {last})")
        } else {
            small.to_string()
        }
    }
}

/// Such as `4 × 4 blocks on a 2 × 3 grid of tiles 0..6`.
impl Display for BlockGrid {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let for_each_axis = |describe: fn(&AxisCut) -> String, separator| {
            let figures: Vec<_> = self.axes.iter().map(describe).collect();
            figures.join(separator)
        };
        let block = for_each_axis(AxisCut::part_len, " × ");
        let grid = for_each_axis(|axis| axis.places.to_string(), " × ");
        match self.axes.len() {
            1 => write!(f, "blocks of {block} on a line")?,
            _ => write!(
                f,
                "{block} blocks on {} {grid} grid",
                article(self.axes[0].places)
            )?,
        }

        let first = self.first_tile;
        let places: usize = self.axes.iter().map(|axis| axis.places).product();
        if self.is_row_major() {
            write!(f, " of tiles {first}..{}", first + places as i64)
        } else {
            let steps = for_each_axis(|axis| format!("{:+}", axis.tile_step), ", ");
            write!(f, " of {places} tiles from {first}, in steps of {steps}")
        }
    }
}

/// The article before a number, as it is spoken.
fn article(number: usize) -> &'static str {
    let starts_with_a_vowel = matches!(number, 11 | 18) || number.to_string().starts_with('8');
    if starts_with_a_vowel { "an" } else { "a" }
}
