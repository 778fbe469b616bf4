//! The overlap of rotated boxes, by a method that the kernels do not share.
//!
//! The plane is cut into upright strips at every corner and at every crossing of two edges. Within
//! a strip, the height that the boxes share changes linearly, so its value in the middle gives the
//! strip's area.

type Point = [f64; 2];

/// The area that two boxes of `cx cy w h angle` share.
pub fn shared_area(a: [f64; 5], b: [f64; 5]) -> f64 {
    let origin = [a[0], a[1]];
    let [a, b] = [a, b].map(|numbers| edges(numbers, origin));

    let mut cuts = Vec::from_iter(a.iter().chain(&b).map(|[from, _]| from[0]));
    for first in a {
        cuts.extend(b.iter().filter_map(|&second| crossing(first, second)));
    }
    cuts.sort_by(f64::total_cmp);

    let strip = |sides: &[f64]| {
        let middle = (sides[0] + sides[1]) / 2.0;
        let [a_low, a_high] = heights_at(&a, middle);
        let [b_low, b_high] = heights_at(&b, middle);
        (sides[1] - sides[0]) * (a_high.min(b_high) - a_low.max(b_low)).max(0.0)
    };
    cuts.windows(2).map(strip).sum()
}

fn edges([cx, cy, width, height, angle]: [f64; 5], origin: Point) -> [[Point; 2]; 4] {
    let (sin, cos) = angle.sin_cos();
    let corner = |number: usize| {
        let along = width * [-0.5, 0.5, 0.5, -0.5][number % 4];
        let across = height * [-0.5, -0.5, 0.5, 0.5][number % 4];
        [
            cx - origin[0] + along * cos - across * sin,
            cy - origin[1] + along * sin + across * cos,
        ]
    };
    [0, 1, 2, 3].map(|number| [corner(number), corner(number + 1)])
}

/// The x at which two edges cross.
fn crossing([a, b]: [Point; 2], [c, d]: [Point; 2]) -> Option<f64> {
    let side = |point: Point| (d[0] - c[0]) * (point[1] - c[1]) - (d[1] - c[1]) * (point[0] - c[0]);
    let share = side(a) / (side(a) - side(b));
    (0.0..=1.0)
        .contains(&share)
        .then(|| a[0] + share * (b[0] - a[0]))
}

/// The lowest and the highest point of a box at an x. They are the wrong way round if it has none.
fn heights_at(edges: &[[Point; 2]; 4], x: f64) -> [f64; 2] {
    let mut heights = [f64::INFINITY, f64::NEG_INFINITY];
    for &[from, to] in edges {
        if (from[0] < x) != (to[0] < x) {
            let y = from[1] + (x - from[0]) / (to[0] - from[0]) * (to[1] - from[1]);
            heights = [heights[0].min(y), heights[1].max(y)];
        }
    }
    heights
}
