//! Orders candidates so that any run of the list has a tight hull.
//!
//! They are sorted by group, then by *size class*, and then along a Hilbert curve through their
//! centres. The sides of a size class are within a factor of 16 or 64, so a few huge boxes do not
//! swell the hulls of many tiny ones. The curve's cells have the class's own shape, so long thin
//! boxes lie with those beside them.
//!
//! The curve spans all the centres, so one far box can crowd the rest into one cell. Boxes that
//! share a cell are therefore sorted again, on a curve of their own.
//!
//! The order decides only how fast the tree is, and never what it picks.

use bytemuck::{Pod, Zeroable, cast_slice_mut};
use fearless_simd::Level;

use crate::nms::boxes::Boxes;
use crate::nms::cost::WorkCount;
use crate::nms::geometry::BoxCandidate;
use crate::nms::lanes::LANES;
use crate::nms::real::Real;
use crate::sort::words;

/// The bits of a cell's number along each axis, which are looked up so many at a time.
const CELL_BITS: u32 = 12;
const BITS_PER_LOOKUP: u32 = 4;

/// The size classes along each axis. With the cell's, their bits fill the 32 of a position.
const SIZE_CLASSES: i64 = 16;
/// What the bits of an `f64` grow by from one class to the next: 4 in the exponent.
const CLASS_STEP: i64 = 4 << 52;

/// The boxes that are looked at to find a typical size.
const SAMPLES: usize = 15;

/// Coordinates and sides are held within this and its reciprocal, where nothing below overflows.
const FARTHEST: f64 = 1e140;

/// A candidate's position in the order, above its index.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(transparent)]
pub(super) struct CurveKey(i64);

impl CurveKey {
    #[inline(always)]
    pub(super) fn of(index: u32) -> Self {
        Self(index.into())
    }

    #[inline(always)]
    pub(super) fn index(self) -> u32 {
        self.0 as u32
    }

    #[inline(always)]
    fn at(self, position: i32) -> Self {
        Self(i64::from(position) << 32 | i64::from(self.index()))
    }

    #[inline(always)]
    fn shares_position(&self, other: &Self) -> bool {
        self.0 >> 32 == other.0 >> 32
    }
}

/// What a sort of keys needs. `spare` is as long as any list.
pub(super) struct Sorter<'a> {
    pub(super) level: Level,
    pub(super) spare: &'a mut [CurveKey],
}

impl Sorter<'_> {
    fn sort(&mut self, list: &mut [CurveKey]) {
        words::sort::<i64>(self.level, cast_slice_mut(list), cast_slice_mut(self.spare));
    }
}

/// The work of putting so many candidates on a curve, which reads each box twice.
pub(in crate::nms) fn work_to_arrange(candidates: usize) -> WorkCount {
    WorkCount::copy(3 * candidates) + WorkCount::sort(candidates)
}

/// Sorts a list whose indices rise.
#[inline(never)]
pub(super) fn arrange<C: Real, P: Real>(
    list: &mut [CurveKey],
    sorter: &mut Sorter<'_>,
    boxes: &Boxes<'_, C, P>,
    work: &mut WorkCount,
) {
    if list.len() <= LANES {
        return;
    }

    for key in &mut *list {
        let group = boxes.rules.group_of(boxes.class_of(key.index()));
        *key = key.at(group);
    }
    if !list.is_sorted() {
        sorter.sort(list);
        *work += WorkCount::sort(list.len());
    }
    for group in list.chunk_by_mut(CurveKey::shares_position) {
        follow_curve(group, sorter, boxes, work);
    }
}

fn follow_curve<C: Real, P: Real>(
    list: &mut [CurveKey],
    sorter: &mut Sorter<'_>,
    boxes: &Boxes<'_, C, P>,
    work: &mut WorkCount,
) {
    let len = list.len();
    if len <= LANES {
        return;
    }

    boxes.specialised(
        #[inline(always)]
        |boxes| {
            let grid = Grid::over(list, boxes);
            for key in &mut *list {
                *key = key.at(grid.position(Outline::of(boxes, *key)) as i32 ^ i32::MIN);
            }
        },
    );
    sorter.sort(list);
    *work += work_to_arrange(len);

    // Each level has a thousandth of the span of the last, so there are few.
    for cell in list.chunk_by_mut(CurveKey::shares_position) {
        if LANES < cell.len() && cell.len() < len {
            follow_curve(cell, sorter, boxes, work);
        }
    }
}

/// A box's bounds, along each axis.
#[derive(Clone, Copy)]
struct Outline {
    /// Twice the centre.
    place: [f64; 2],
    sides: [f64; 2],
}

impl Outline {
    #[inline(always)]
    fn of<C: Real, P: Real>(boxes: &Boxes<'_, C, P>, key: CurveKey) -> Self {
        let corners = BoxCandidate::of(boxes, key.index()).corners;
        let [left, top, right, bottom] =
            corners.map(|edge| edge.into().low(FARTHEST).high(-FARTHEST));
        Self {
            place: [left + right, top + bottom],
            sides: [right - left, bottom - top],
        }
    }
}

/// Where some boxes lie, and how large they typically are.
struct Grid {
    low: [f64; 2],
    span: [f64; 2],
    /// The bits of the side in the middle of the middle size class.
    typical: [i64; 2],
}

impl Grid {
    #[inline(always)]
    fn over<C: Real, P: Real>(list: &[CurveKey], boxes: &Boxes<'_, C, P>) -> Self {
        let mut low = [f64::INFINITY; 2];
        let mut high = [f64::NEG_INFINITY; 2];
        for &key in list {
            let place = Outline::of(boxes, key).place;
            low = [0, 1].map(|axis| place[axis].low(low[axis]));
            high = [0, 1].map(|axis| place[axis].high(high[axis]));
        }

        let samples: [Outline; SAMPLES] =
            std::array::from_fn(|number| Outline::of(boxes, list[number * list.len() / SAMPLES]));
        let median_side = |axis: usize| {
            let mut sides = samples.map(|sample| sample.sides[axis].to_bits() as i64);
            sides.sort_unstable();
            // Boxes without area meet nothing, so their sizes do not count.
            let least = (1.0 / FARTHEST).to_bits() as i64;
            let empty = sides.partition_point(|&side| side < least);
            sides
                .get(empty.midpoint(SAMPLES))
                .copied()
                .unwrap_or(1f64.to_bits() as i64)
        };
        Self {
            low,
            span: [0, 1].map(|axis| high[axis] - low[axis]),
            typical: [0, 1].map(median_side),
        }
    }

    /// A box's size class, and then how far along the curve it lies.
    #[inline(always)]
    fn position(&self, outline: Outline) -> u32 {
        // The bits of a positive float are nearly its logarithm.
        let classes = [0, 1].map(|axis| {
            let offset = outline.sides[axis].to_bits() as i64 - self.typical[axis];
            // Each class is one more place to search, and a few small boxes swell no hull. So the
            // middle class reaches further down, from 4 times the typical side to a sixteenth.
            let offset = offset.max((offset + CLASS_STEP / 2).min(0));
            let class = (offset + CLASS_STEP / 2).div_euclid(CLASS_STEP);
            class.clamp(-SIZE_CLASSES / 2, SIZE_CLASSES / 2 - 1)
        });
        let [width, height] = [0, 1]
            .map(|axis| f64::from_bits((self.typical[axis] + classes[axis] * CLASS_STEP) as u64));

        // Each axis is stretched by the other's side, which makes the class's boxes square.
        let stretch = [height, width];
        let longest = (self.span[0] * stretch[0]).high(self.span[1] * stretch[1]);
        let scale = f64::from((1 << CELL_BITS) - 1) / longest;
        let [x, y] = [0, 1].map(|axis| {
            ((outline.place[axis] - self.low[axis]) * stretch[axis] * scale) as i32 as u32
        });

        let [across, down] = classes.map(|class| (class + SIZE_CLASSES / 2) as u32);
        (across * SIZE_CLASSES as u32 + down) << (2 * CELL_BITS) | hilbert(x, y)
    }
}

/// How far along a Hilbert curve a cell lies.
#[inline(always)]
fn hilbert(x: u32, y: u32) -> u32 {
    let digit =
        |coordinate: u32, shift: u32| (coordinate >> shift) as usize % (1 << BITS_PER_LOOKUP);
    let mut turn = 0;
    let mut distance = 0;
    for lookup in (0..CELL_BITS / BITS_PER_LOOKUP).rev() {
        let shift = lookup * BITS_PER_LOOKUP;
        let (within, next_turn) = STEPS[turn % 4][digit(x, shift)][digit(y, shift)];
        distance = distance << (2 * BITS_PER_LOOKUP) | u32::from(within);
        turn = next_turn.into();
    }
    distance
}

/// For each *turn* of the curve and each cell of a square of 16 by 16, how far along the cell lies,
/// and the curve's turn within it. A turn says whether the axes are swapped, and whether reversed.
static STEPS: [[[(u8, u8); 16]; 16]; 4] = {
    const SWAPPED: usize = 1;
    const REVERSED: usize = 2;

    let mut steps = [[[(0, 0); 16]; 16]; 4];
    let mut entry = 0;
    while entry < 4 * 16 * 16 {
        let [first_turn, x, y] = [entry / 256, entry / 16 % 16, entry % 16];
        let mut turn = first_turn;
        let mut within = 0;
        let mut bit = BITS_PER_LOOKUP;
        while bit > 0 {
            bit -= 1;
            let [along, up] = if turn & SWAPPED == 0 { [x, y] } else { [y, x] };
            let is_far = (along >> bit & 1) ^ (turn / REVERSED);
            let is_high = (up >> bit & 1) ^ (turn / REVERSED);
            // The curve visits a square's quarters as ∩, and turns in the two lower ones.
            within = within << 2 | ((3 * is_far) ^ is_high);
            if is_high == 0 {
                turn ^= SWAPPED | (REVERSED * is_far);
            }
        }
        steps[first_turn][x][y] = (within as u8, turn as u8);
        entry += 1;
    }
    steps
};

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_curve_steps_from_each_cell_to_a_neighbour() {
        let mut cells = Vec::from_iter((0..64u32).flat_map(|x| (0..64u32).map(move |y| (x, y))));
        cells.sort_by_key(|&(x, y)| hilbert(x, y));
        for (distance, pair) in cells.windows(2).enumerate() {
            let [(x, y), (next_x, next_y)] = [pair[0], pair[1]];
            assert_eq!(hilbert(x, y) as usize, distance);
            assert_eq!(x.abs_diff(next_x) + y.abs_diff(next_y), 1);
        }
    }
}
