//! The overlap of rotated boxes. Linear soft NMS shows it, as what a pick takes off a score of 1.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, PI};

use ndarray::{Array2, array};
use popnn::nms::{BoxFormat, DataError, NmsParams, Overlap, Suppressor};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use tests::nms::shared_area;

use super::support::*;

const ANGLES: [f64; 7] = [0.0, 1e-9, 0.3, FRAC_PI_4, FRAC_PI_2, -2.5, 1000.0];
const PLACES: [[f64; 2]; 2] = [[0.0, 0.0], [5e5, -9e6]];

struct Gauge(Suppressor);

impl Gauge {
    fn new(overlap: Overlap) -> Self {
        let params = NmsParams {
            box_format: BoxFormat::Cxcywha,
            linear_decay: true,
            overlap,
            ..overlapping(0.0, keep(2))
        };
        Self(Suppressor::new(params).unwrap())
    }

    /// The overlap, which must be the same whichever box is picked.
    fn of(&mut self, a: [f64; 5], b: [f64; 5]) -> f64 {
        let [one_way, other_way] = [[a, b], [b, a]].map(|pair| {
            let boxes = Array2::from(pair.to_vec());
            let kept = self
                .0
                .filter_rotated(boxes.view(), array![2.0, 1.0].view(), None);
            1.0 - kept.unwrap()[0][1].score
        });
        assert_eq!(one_way, other_way, "{a:?} and {b:?}");
        one_way
    }
}

/// A box whose centre and angle are given in a frame that has been turned and moved.
fn moved([x, y, width, height, own]: [f64; 5], angle: f64, place: [f64; 2]) -> [f64; 5] {
    let (sin, cos) = angle.sin_cos();
    [
        place[0] + x * cos - y * sin,
        place[1] + x * sin + y * cos,
        width,
        height,
        own + angle,
    ]
}

#[test]
fn known_pairs_overlap_alike_at_any_angle_and_place() {
    let bar = [0.0, 0.0, 40.0, 4.0, 0.0];
    let hair = [0.0, 0.0, 1000.0, 0.01, 0.0];
    let square = [0.0, 0.0, 2.0, 2.0, 0.0];
    let octagon = 8.0 * (2f64.sqrt() - 1.0);
    let cases = [
        (
            "the same, described otherwise",
            bar,
            [0.0, 0.0, 4.0, 40.0, FRAC_PI_2],
            1.0,
            1.0,
        ),
        ("turned about", bar, [0.0, 0.0, -40.0, 4.0, PI], 1.0, 1.0),
        ("side by side", bar, [0.0, 4.0, 40.0, 4.0, 0.0], 0.0, 0.0),
        (
            "corner to corner",
            bar,
            [40.0, 4.0, 40.0, 4.0, 0.0],
            0.0,
            0.0,
        ),
        (
            "slid along",
            bar,
            [20.0, 0.0, 40.0, 4.0, 0.0],
            1.0 / 3.0,
            0.5,
        ),
        ("nested", bar, [7.0, 0.0, 2.0, 2.0, 0.4], 4.0 / 160.0, 1.0),
        (
            "nested at an edge",
            bar,
            [19.0, 1.0, 2.0, 2.0, 0.0],
            4.0 / 160.0,
            1.0,
        ),
        (
            "crossed",
            bar,
            [0.0, 0.0, 40.0, 4.0, FRAC_PI_2],
            16.0 / 304.0,
            0.1,
        ),
        (
            "thin",
            hair,
            [0.0, 0.005, 1000.0, 0.01, 0.0],
            1.0 / 3.0,
            0.5,
        ),
        (
            "a star",
            square,
            [0.0, 0.0, 2.0, 2.0, FRAC_PI_4],
            octagon / (8.0 - octagon),
            octagon / 4.0,
        ),
        ("a line", bar, [0.0, 0.0, 10.0, 0.0, 0.2], 0.0, 0.0),
    ];

    let mut gauges = [Overlap::Iou, Overlap::Ios].map(Gauge::new);
    for (name, a, b, iou, ios) in cases {
        for (angle, place) in ANGLES
            .into_iter()
            .flat_map(|angle| PLACES.map(|place| (angle, place)))
        {
            let [a, b] = [a, b].map(|numbers| moved(numbers, angle, place));
            for (gauge, expected) in gauges.iter_mut().zip([iou, ios]) {
                // Far out, the centres themselves are rounded to 2⁻²⁹.
                let error = (gauge.of(a, b) - expected).abs();
                assert!(
                    error < 1e-6,
                    "{name} at {angle} and {place:?} is off by {error}"
                );
                assert_eq!(gauge.of(a, a), 1.0, "{a:?} with itself");
            }
        }
    }
}

#[test]
fn upright_boxes_that_touch_share_nothing_at_all() {
    let mut gauge = Gauge::new(Overlap::Iou);
    for [x, y] in PLACES {
        assert_eq!(
            gauge.of([x, y, 4.0, 2.0, 0.0], [x + 3.0, y + 0.5, 2.0, 6.0, 0.0]),
            0.0
        );
    }
}

#[test]
fn random_pairs_of_any_size_match_the_reference() {
    let rng = &mut SmallRng::seed_from_u64(5);
    let mut gauge = Gauge::new(Overlap::Ios);
    for _ in 0..2000 {
        let [a, b] = [0; 2].map(|_| {
            let [x, y, angle] = [0; 3].map(|_| rng.random_range(-4.0..4.0));
            let [width, height] = [0; 2].map(|_| 10f64.powf(rng.random_range(-2.0..2.0)));
            [x, y, width, height, angle]
        });
        let expected = shared_area(a, b) / (a[2] * a[3]).min(b[2] * b[3]);

        let scale = 2f64.powi([0, 900, -900][rng.random_range(0..3)]);
        let [a, b] =
            [a, b].map(|[x, y, w, h, angle]| [x * scale, y * scale, w * scale, h * scale, angle]);
        assert!((gauge.of(a, b) - expected).abs() < 1e-9, "{a:?} and {b:?}");
    }
}

#[test]
fn the_format_and_the_numbers_must_agree() {
    let mut rotated = Gauge::new(Overlap::Iou).0;
    let mut upright = Suppressor::new(NmsParams::default()).unwrap();
    let four = Array2::<f32>::ones((1, 4));
    let five = array![[0.0, 0.0, 1.0, 1.0, f32::NAN]];
    let score = array![1f32];

    let errors = [
        (
            rotated.filter(five.view(), score.view()).unwrap_err(),
            "filter_rotated",
        ),
        (
            upright.filter(five.view(), score.view()).unwrap_err(),
            "cxcywha",
        ),
        (
            rotated
                .filter_rotated(four.view(), score.view(), None)
                .unwrap_err(),
            "angle",
        ),
    ];
    for (error, cause) in errors {
        assert!(error.to_string().contains(cause), "{error}");
    }

    let error = rotated
        .filter_rotated(five.view(), score.view(), None)
        .unwrap_err();
    assert!(matches!(
        error.fault(),
        Some(DataError::Angle { index: 0, .. })
    ));
}
