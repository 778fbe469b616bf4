//! Boxes whose areas, sides or corners are out of their type's range.
//!
//! Stretching a scene by a power of two changes no IoU, so the reference's picks for an ordinary
//! scene are the right ones for it at every size.

use ndarray::{Array1, Array2};
use popnn::nms::{BoxFormat, Classes, NmsParams, Overlap, Suppressor};
use tests::device::Device;
use tests::nms::{Scene, Textbook, run};

use super::support::*;

const FORMATS: [BoxFormat; 3] = [BoxFormat::Xyxy, BoxFormat::Xywh, BoxFormat::Cxcywh];

/// Whole numbers of magnitude under 2⁹, so that no stretch rounds them. As `xywh`, some reach past
/// 2⁹, and as `xyxy` some have sides that do.
fn whole_scene(boxes: usize) -> Scene {
    let mut scene = scenes(1, boxes, Classes::None).remove(0);
    for edges in &mut scene.boxes {
        *edges = edges.map(|edge| (edge * 1.5 - 480.0).round());
    }
    scene.boxes[0] = [-500.0, -500.0, 500.0, 500.0];
    scene.boxes[1] = [-500.0, -400.0, 500.0, 500.0];
    scene
}

/// Hard and soft NMS in each format, for few picks and for all.
fn settings() -> impl Iterator<Item = NmsParams> {
    let by_smaller = NmsParams {
        overlap: Overlap::Ios,
        ..NmsParams::default()
    };
    let kinds = [
        keep(40),
        soft(0.5, keep(40)),
        NmsParams::default(),
        by_smaller,
    ];
    let in_formats = |params| {
        FORMATS.map(|box_format| NmsParams {
            box_format,
            ..params
        })
    };
    kinds.into_iter().flat_map(in_formats)
}

#[test]
fn float32_boxes_of_any_size_give_the_same_picks() {
    let scene = whole_scene(530);
    let device = Device::new("mk2", 3, 1);
    for params in settings() {
        let expected = scene.reference(&params);
        for [x, y] in [[119, 119], [58, 58], [-80, -80], [-140, -140], [119, -140]] {
            let stretch = |number: f32, exponent| (f64::from(number) * 2f64.powi(exponent)) as f32;
            let mut stretched = [scene.clone()];
            for edges in &mut stretched[0].boxes {
                *edges = std::array::from_fn(|edge| stretch(edges[edge], [x, y][edge % 2]));
            }

            for params in every_plan(params) {
                let found = run(&device, &stretched, &params).unwrap().picks.remove(0);
                assert_eq!(indices(&found), indices(&expected), "2^{x}, {params:?}");
                assert_eq!(scores(&found), scores(&expected));
            }
        }
    }
}

#[test]
fn float64_boxes_of_any_size_give_the_same_picks() {
    let textbook = Textbook {
        box_type: poplar_sim::DType::F64,
        score_type: poplar_sim::DType::F64,
        ..whole_scene(100).textbook()
    };
    let given_scores = Array1::from(textbook.scores.clone());
    for params in settings() {
        let expected = textbook.picks(&params);
        let mut suppressor = Suppressor::new(params).unwrap();
        for exponent in [1015, 510, -600, -1000] {
            let boxes = Array2::from(textbook.boxes.clone()) * 2f64.powi(exponent);
            let found = suppressor
                .filter(boxes.view(), given_scores.view())
                .unwrap();
            assert_eq!(indices(&found), indices(&expected), "2^{exponent}");
            assert_eq!(scores(&found), scores(&expected));
        }
    }
}

#[test]
fn an_ordinary_box_and_a_vast_one_overlap_a_little() {
    let vast = [0.0, 0.0, 3e19, 3e19];
    let device = Device::new("mk2", 2, 1).strict();
    for boxes in [[SQUARE, vast], [vast, SQUARE]] {
        let scene = [Scene::new(&boxes, &[0.9, 0.8])];
        for (threshold, survivors) in [(0.0, 1), (1e-30, 2)] {
            for params in every_plan(overlapping(threshold, keep(2))) {
                let found = run(&device, &scene, &params).unwrap();
                assert_eq!(found.picks[0].len(), survivors);
            }
        }
    }
}

#[test]
fn a_speck_lies_wholly_inside_a_box_of_any_size() {
    let speck = [0.0, 0.0, 1e-30, 1e-30];
    let device = Device::new("mk2", 2, 1);
    let params = NmsParams {
        overlap: Overlap::Ios,
        ..overlapping(0.999, keep(2))
    };
    for large in [SQUARE, [-3e38, -3e38, 3e38, 3e38]] {
        for boxes in [[speck, large], [large, speck]] {
            for params in every_plan(params) {
                let found = run(&device, &[Scene::new(&boxes, &[0.9, 0.8])], &params).unwrap();
                assert_eq!(indices(&found.picks[0]), [0], "{boxes:?}");
            }
        }
    }
}
