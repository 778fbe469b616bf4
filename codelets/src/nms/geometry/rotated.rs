//! The overlap of rotated boxes, `cx cy w h angle`.
//!
//! The work is done in `f64` and in the *frame* of the smaller box, where that box is upright and
//! centred on the origin. The other box is clipped by its four sides in turn:
//!
//! ```text
//!           ╱╲
//!      ┌───╱──╲─┐
//!      │  ╱░░░░╲│
//!      └──╲░░░░░┤╲        the shared polygon
//!          ╲    ╱
//! ```
//!
//! Only the difference of the centres enters, so boxes far from the origin lose no digits. Clipping
//! asks only on which side of a line a point lies, and never where two edges cross, so parallel and
//! touching edges need no tolerance. A box that equals the other or lies inside it comes out with
//! its own corners, and so its own area.

use super::hull::least_share;
use crate::nms::real::Real;
use crate::nms::rules::Overlap;

/// Each of the four cuts adds a corner to a convex polygon. Rounding can dent one that is all but
/// flat, and a cut can then add up to half as many again.
const MOST_CORNERS: usize = 20;

/// What the bounds are widened by, to cover the rounding of a sine and a cosine.
const SLACK: f64 = 1.0 + 1e-14;

/// The low and the high corner of an upright box that holds a rotated one.
#[inline(never)]
pub(super) fn bounds<C: Real>(numbers: [C; 5]) -> [C; 4] {
    let shape = Rectangle::new(numbers);
    let [half_width, half_height] = shape.half_sides;
    let across = SLACK * (half_width * shape.cos.abs() + half_height * shape.sin.abs());
    let down = SLACK * (half_width * shape.sin.abs() + half_height * shape.cos.abs());

    let [x, y] = shape.centre;
    [
        C::nearest(x - across).next_down(),
        C::nearest(y - down).next_down(),
        C::nearest(x + across).next_up(),
        C::nearest(y + down).next_up(),
    ]
}

/// The overlap of two boxes of any finite numbers. It does not depend on which comes first. If it
/// is plainly not above a threshold, 0 stands for it.
pub(super) fn overlap<C: Real>(a: [C; 5], b: [C; 5], measure: Overlap, threshold: C) -> C {
    let mut shapes = [a, b].map(Rectangle::new);
    normalise(&mut shapes);
    let [first, second] = shapes;
    let [frame, other] = if (first.area(), a) <= (second.area(), b) {
        [first, second]
    } else {
        [second, first]
    };

    let share = |intersection: f64| {
        let intersection = intersection.low(frame.area());
        // Boxes without area give NaN. Like an overlap of 0, it exceeds nothing.
        match measure {
            Overlap::Iou => intersection / (frame.area() + other.area() - intersection),
            Overlap::Ios => intersection / frame.area(),
        }
    };

    let mut polygon = other.seen_from(&frame);
    let most = polygon.bounds_within(frame.half_sides);
    let most = most.low(frame.seen_from(&other).bounds_within(other.half_sides));
    if share(most) < least_share(threshold).into() {
        return C::ZERO;
    }

    let mut half_clipped = Polygon::EMPTY;
    for axis in 0..2 {
        polygon.clip(axis, -1.0, frame.half_sides[axis], &mut half_clipped);
        half_clipped.clip(axis, 1.0, frame.half_sides[axis], &mut polygon);
    }
    C::nearest(share(polygon.area()))
}

/// Moves two boxes to either side of the origin, and scales them by a power of two so that the
/// longest side is near 1 and no area overflows.
fn normalise([a, b]: &mut [Rectangle; 2]) {
    let sides = a.half_sides.into_iter().chain(b.half_sides);
    let (_, exponent) = libm::frexp(sides.fold(0.0, f64::max));
    let scale = |length: f64| libm::scalbn(length, -exponent);

    let half_offset = [0, 1].map(|axis| scale(0.5 * b.centre[axis] - 0.5 * a.centre[axis]));
    a.centre = half_offset.map(|half| -half);
    b.centre = half_offset;
    a.half_sides = a.half_sides.map(scale);
    b.half_sides = b.half_sides.map(scale);
}

#[derive(Clone, Copy)]
struct Rectangle {
    centre: [f64; 2],
    half_sides: [f64; 2],
    sin: f64,
    cos: f64,
}

impl Rectangle {
    fn new<C: Real>(numbers: [C; 5]) -> Self {
        let [x, y, width, height, angle]: [f64; 5] = numbers.map(Into::into);
        let (sin, cos) = libm::sincos(angle);
        Self {
            centre: [x, y],
            half_sides: [0.5 * width.abs(), 0.5 * height.abs()],
            sin,
            cos,
        }
    }

    fn area(&self) -> f64 {
        4.0 * self.half_sides[0] * self.half_sides[1]
    }

    /// The corners in another box's frame, in order round the edge.
    fn seen_from(&self, frame: &Self) -> Polygon {
        let unturn =
            |x: f64, y: f64| [x * frame.cos + y * frame.sin, y * frame.cos - x * frame.sin];
        let [x, y] = unturn(
            self.centre[0] - frame.centre[0],
            self.centre[1] - frame.centre[1],
        );
        let [cos, sin] = unturn(self.cos, self.sin);
        // Equal angles give a sine of exactly 0, but a cosine that is only near 1.
        let cos = if sin == 0.0 { cos.signum() } else { cos };

        let mut polygon = Polygon::EMPTY;
        for [along, across] in [[-1.0, -1.0], [1.0, -1.0], [1.0, 1.0], [-1.0, 1.0]] {
            let along = along * self.half_sides[0];
            let across = across * self.half_sides[1];
            polygon.push([
                x + (along * cos - across * sin),
                y + (along * sin + across * cos),
            ]);
        }
        polygon
    }
}

struct Polygon {
    corners: [[f64; 2]; MOST_CORNERS],
    len: usize,
}

impl Polygon {
    const EMPTY: Self = Self {
        corners: [[0.0; 2]; MOST_CORNERS],
        len: 0,
    };

    fn push(&mut self, corner: [f64; 2]) {
        self.corners[self.len] = corner;
        self.len += 1;
    }

    fn edges(&self) -> impl Iterator<Item = ([f64; 2], [f64; 2])> {
        let corners = &self.corners[..self.len];
        let starts = corners.last().into_iter().chain(corners);
        starts.copied().zip(corners.iter().copied())
    }

    /// The area that its upright bounds share with a frame's box, which is no less than its own
    /// share.
    fn bounds_within(&self, half_sides: [f64; 2]) -> f64 {
        let shared = |axis: usize| {
            let along = self.corners[..self.len].iter().map(|corner| corner[axis]);
            let low = along.clone().fold(f64::INFINITY, Real::low);
            let high = along.fold(f64::NEG_INFINITY, Real::high);
            (high.low(half_sides[axis]) - low.high(-half_sides[axis])).high(0.0)
        };
        shared(0) * shared(1)
    }

    /// Finds the part that reaches no further than `limit` along an axis, on the side of this sign.
    fn clip(&self, axis: usize, side: f64, limit: f64, part: &mut Self) {
        let depth = |point: [f64; 2]| limit - side * point[axis];
        part.len = 0;
        for (from, to) in self.edges() {
            let is_inside = depth(to) >= 0.0;
            if is_inside != (depth(from) >= 0.0) {
                // Measuring from the nearer end keeps the digits of a short piece of a long edge.
                let is_from_nearer = depth(from).abs() < depth(to).abs();
                let (near, far) = if is_from_nearer {
                    (from, to)
                } else {
                    (to, from)
                };
                let share = depth(near) / (depth(near) - depth(far));

                let mut crossing = [side * limit; 2];
                crossing[1 - axis] = near[1 - axis] + share * (far[1 - axis] - near[1 - axis]);
                part.push(crossing);
            }
            if is_inside {
                part.push(to);
            }
        }
    }

    /// By a fan of triangles from the first corner. Points on one side of the frame give exactly 0.
    fn area(&self) -> f64 {
        let [x, y] = self.corners[0];
        let twice = |(from, to): ([f64; 2], [f64; 2])| {
            (from[0] - x) * (to[1] - y) - (to[0] - x) * (from[1] - y)
        };
        0.5 * self.edges().map(twice).sum::<f64>().abs()
    }
}
