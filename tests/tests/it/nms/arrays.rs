//! The call on a runner: the length of its outputs, and inputs whose size varies.

use ndarray::{Array1, Array2, Array3, ShapeBuilder, array, s};
use poplar_sim::{Runner, f16};
use popnn::nms::{Classes, NO_CLASS, NmsOps, NmsParams};
use tests::device::Device;
use tests::nms::Scene;

use super::support::*;

#[test]
fn outputs_are_as_long_as_the_limit_or_else_the_longest_entry() {
    let boxes = Array2::from(Scene::apart(&[0.0; 3]).boxes);
    let boxes = boxes.broadcast((2, 3, 4)).unwrap();
    let scores = array![[0.9, 0.1, 0.2], [0.6, 0.7, 0.1f32]];
    let classes = Array2::<u8>::ones((2, 3));
    let mut runner = Runner::new();
    let mut kept = |params| {
        let classes = Some(classes.view().into());
        runner.nms(boxes, &scores, classes, &params).unwrap()
    };

    let all = kept(above(0.5, NmsParams::default()));
    assert_eq!(all.indices, array![[0, -1], [1, 0]]);
    assert_eq!(all.scores.as_slice::<f32>().unwrap(), [0.9, 0.0, 0.7, 0.6]);
    assert_eq!(all.boxes.shape(), [2, 2, 4]);
    assert_eq!(all.classes, Some(array![[1, NO_CLASS], [1, 1]]));
    assert_eq!(all.lengths, array![1, 2]);

    let limited = kept(above(0.5, keep(4)));
    assert_eq!(limited.indices, array![[0, -1, -1, -1], [1, 0, -1, -1]]);
    let none = kept(above(1.0, NmsParams::default()));
    assert_eq!(none.boxes.shape(), [2, 0, 4]);
}

#[test]
fn no_round_loses_a_survivor() {
    // Every score that passes survives. The rounds have 256 slots, then 4,096, then all.
    let boxes = Array2::from(Scene::apart(&[0.0; 300]).boxes);
    let scores = Array2::from_shape_fn((300, 30), |(row, class)| (30 * row + class) as f32);
    for (survivors, rounds) in [(255, 1), (256, 2), (4095, 2), (4096, 3), (9000, 3)] {
        let params = above(f64::from(8999 - survivors), NmsParams::default());
        let mut runner = Runner::new();
        let kept = runner.nms(&boxes, &scores, None, &params).unwrap();

        let expected = (9000 - survivors..9000).rev().map(|score| score as f32);
        let found = kept.scores.as_slice::<f32>().unwrap();
        assert_eq!(found, expected.collect::<Vec<_>>());
        assert_eq!(runner.stats().compilations, rounds);
    }
}

#[test]
fn empty_axes_are_no_error() {
    for device in [Device::new("host", 2, 1), Device::new("mk2", 4, 1).strict()] {
        let mut runner = runner_on(device);
        for (batch, len, per_box) in [(0, 5, 2), (2, 0, 2), (2, 5, 0)] {
            let boxes = Array3::<i16>::zeros((batch, len, 4));
            let scores = Array3::<f16>::default((batch, len, per_box));
            for (params, slots) in [(NmsParams::default(), 0), (keep(3), 3)] {
                let kept = runner.nms(&boxes, &scores, None, &params).unwrap();
                assert_eq!(kept.indices, Array2::from_elem((batch, slots), -1));
            }
        }
    }
}

/// Past each length lie a better score and a bad box and class, which a kernel must not see.
#[test]
fn a_run_sees_no_box_past_its_own() {
    let scenes = scenes(2, 700, Classes::Given);
    for is_transposed in [false, true] {
        for params in every_plan(NmsParams::default()) {
            let mut runner = runner_on(Device::new("host", 5, 1));
            for len in [40, 700, 64, 33, 300, 513, 257] {
                let shape = (2, 701, 4).set_f(is_transposed);
                let mut boxes = Array3::from_elem(shape, f32::NAN);
                let mut scores = Array2::from_elem((2, 701), f16::MAX);
                let mut classes = Array2::from_elem((2, 701), 0.5);
                let mut expected = Vec::new();

                for (entry, scene) in scenes.iter().enumerate() {
                    let halves = Array1::from(scene.scores[..len].to_vec()).mapv(f16::from_f32);
                    let scene = Scene {
                        boxes: scene.boxes[..len].to_vec(),
                        scores: halves.mapv(f16::to_f32).to_vec(),
                        classes: scene.classes[..len].to_vec(),
                    };
                    expected.push(indices(&scene.reference(&params)));

                    let mut entry_boxes = boxes.slice_mut(s![entry, ..len, ..]);
                    entry_boxes.assign(&Array2::from(scene.boxes));
                    scores.slice_mut(s![entry, ..len]).assign(&halves);
                    let mut entry_classes = classes.slice_mut(s![entry, ..len]);
                    entry_classes.assign(&Array1::from(scene.classes).mapv(f64::from));
                }

                let boxes = boxes.slice(s![.., ..len, ..]);
                let scores = scores.slice(s![.., ..len]);
                let classes = classes.slice(s![.., ..len]);
                let kept = runner.nms(boxes, scores, Some(classes.into()), &params);
                let kept = kept.unwrap();
                for (row, expected) in kept.indices.rows().into_iter().zip(expected) {
                    let found = row.iter().filter_map(|&index| usize::try_from(index).ok());
                    assert_eq!(found.collect::<Vec<_>>(), expected, "{len}, {params:?}");
                }
            }
            assert_eq!(runner.stats().copied_bytes, 0);
        }
    }
}

#[test]
fn a_thousand_sizes_take_a_few_graphs_and_no_copy() {
    // Boxes and scores are columns of one table, as many detectors give them.
    let scene = &scenes(1, 1100, Classes::None)[0];
    let table = Array2::from_shape_fn((1100, 5), |(row, column)| {
        *scene.boxes[row].get(column).unwrap_or(&scene.scores[row])
    });
    let params = above(0.2, NmsParams::default());

    for params in every_plan(params) {
        let mut runner = runner_on(Device::new("host", 3, 1));
        for len in 100..1100 {
            let boxes = table.slice(s![..len, ..4]);
            let kept = runner.nms(boxes, table.slice(s![..len, 4]), None, &params);
            let found = kept.unwrap().indices.mapv(|index| index as usize);
            if len % 97 == 0 {
                let start = Scene::new(&scene.boxes[..len], &scene.scores[..len]);
                assert_eq!(found.row(0).to_vec(), indices(&start.reference(&params)));
            }
        }

        // The first size, and capacities of 128 to 2,048.
        let stats = runner.stats();
        assert_eq!((stats.compilations, stats.copied_bytes), (6, 0));
    }
}

#[test]
fn without_a_threshold_the_first_round_has_a_slot_for_each_box() {
    let scene = Scene::apart(&[0.5; 9000]);
    let mut runner = Runner::new();
    let kept = runner.keep(
        &Array2::from(scene.boxes),
        &Array1::from(scene.scores),
        None,
        0.5,
    );
    assert_eq!(kept.unwrap(), Array1::from_iter(0..9000));
    assert_eq!(runner.stats().compilations, 1);
}

#[test]
fn keep_holds_the_overlap_against_the_unrounded_threshold() {
    // The IoU is 1/10, which as a `float32` is a little over the threshold.
    let boxes = array![[0.0, 0.0, 10.0, 1.0], [0.0, 0.0, 1.0, 1.0f32]];
    let scores = array![0.9, 0.8f32];
    let mut runner = Runner::new();
    assert_eq!(runner.keep(&boxes, &scores, None, 0.1).unwrap(), array![0]);

    let classes = array![1, 2i64];
    let by_class = runner.keep(&boxes, &scores, Some(classes.view().into()), 0.1);
    assert_eq!(by_class.unwrap(), array![0, 1]);
    assert!(runner.keep(&boxes, &boxes, None, 0.1).is_err());
}
