//! Boxes, scores and classes of every element type.

use ndarray::{Array1, Array2, array};
use poplar_sim::{AnyArray, AnyView, Bool, DType, Runner, f16};
use popnn::nms::{Classes, NmsOps, NmsParams, Suppressor};
use tests::device::Device;
use tests::nms::{Scene, Textbook, bits};

use super::support::*;

/// An array of any type, from values that are in its range.
fn array_of(dtype: DType, shape: &[usize], values: impl Iterator<Item = f64>) -> AnyArray {
    let mut array = AnyArray::zeros(dtype, shape).unwrap();
    for (element, value) in array.bytes_mut().chunks_mut(dtype.size()).zip(values) {
        match dtype {
            DType::Bool => element[0] = u8::from(value >= 50.0),
            DType::F16 => element.copy_from_slice(&f16::from_f64(value).to_ne_bytes()),
            DType::F32 => element.copy_from_slice(&(value as f32).to_ne_bytes()),
            DType::F64 => element.copy_from_slice(&value.to_ne_bytes()),
            _ => element.copy_from_slice(&(value as i64).to_le_bytes()[..dtype.size()]),
        }
    }
    array
}

/// Checks every plan against the reference, on a scene scaled to the range of `int8`.
fn check_types(runner: &mut Runner, scene: &Scene, types: [DType; 3], params: NmsParams) {
    let [box_type, score_type, class_type] = types;
    let len = scene.boxes.len();
    let edges = scene.boxes.as_flattened().iter();
    let edges = edges.map(|&edge| f64::from(edge.abs()) / 5.3);
    let scores = scene.scores.iter().map(|&x| f64::from(x).sqrt() * 127.0);
    let classes = scene.classes.iter().map(|&x| f64::from(x + 1) * 50.0);

    let boxes = array_of(box_type, &[len, 4], edges);
    let scores = array_of(score_type, &[len], scores);
    let classes = array_of(class_type, &[len], classes);
    let textbook = Textbook {
        boxes: values_of(boxes.view()).as_chunks().0.to_vec(),
        scores: values_of(scores.view()),
        classes: values_of(classes.view())
            .iter()
            .map(|&x| x as i32)
            .collect(),
        box_type,
        score_type,
        ..Textbook::default()
    };

    let expected = textbook.picks(&params);
    assert!(!expected.is_empty());
    for params in every_plan(params) {
        let kept = runner.nms(&boxes, &scores, Some(classes.view()), &params);
        let kept = kept.unwrap();
        assert_eq!([kept.boxes.dtype(), kept.scores.dtype()], types[..2]);
        assert_eq!(
            bits(&list_of(&kept, 0)),
            bits(&expected),
            "{types:?} {params:?}"
        );
    }
}

#[test]
fn every_pair_of_types_gives_the_references_bits() {
    let scene = &scenes(1, 70, Classes::Given)[0];
    let mut runner = runner_on(Device::new("mk2", 3, 1).strict());
    let mut class_types = DType::ALL.into_iter().cycle();
    for box_type in DType::ALL {
        class_types.next();
        for (score_type, class_type) in DType::ALL.into_iter().zip(&mut class_types) {
            let types = [box_type, score_type, class_type];
            check_types(&mut runner, scene, types, overlapping(0.3, keep(75)));
            if score_type.is_float() {
                check_types(&mut runner, scene, types, soft(0.3, above(0.1, keep(50))));
            }
        }
    }
}

#[test]
fn every_precision_makes_many_picks_at_every_simd_level() {
    let scene = &scenes(1, 560, Classes::Given)[0];
    for simd in tests::device::simd_levels() {
        let mut device = Device::new("host", 2, 1);
        device.options.simd = simd;
        let mut runner = runner_on(device);
        for box_type in [DType::F16, DType::I16] {
            for score_type in [DType::F32, DType::F64] {
                let types = [box_type, score_type, DType::I64];
                check_types(&mut runner, scene, types, soft(0.5, keep(560)));
                check_types(&mut runner, scene, types, above(0.1, keep(100)));
            }
        }
    }
}

#[test]
fn a_threshold_is_compared_in_the_type_of_its_input() {
    // The IoU is 1/10. In `float32` that rounds up, and so must the threshold.
    let boxes = array![[0.0, 0.0, 10.0, 1.0], [0.0, 0.0, 1.0, 1.0f64]];
    let mut suppressor = Suppressor::new(overlapping(0.1, above(0.7, keep(2)))).unwrap();
    let mut survivors = |scores: [f64; 2]| {
        let scores = Array1::from(scores.to_vec());
        let wide = suppressor.filter(boxes.view(), scores.view()).unwrap();

        let boxes = boxes.mapv(|x| x as f32);
        let scores = scores.mapv(|x| x as f32);
        let narrow = suppressor.filter(boxes.view(), scores.view()).unwrap();
        [wide.len(), narrow.len()]
    };
    assert_eq!(survivors([0.9, 0.8]), [2, 2]);
    assert_eq!(survivors([0.9, 0.7]), [1, 1]);
    assert_eq!(survivors([0.9, 0.7f64.next_up()]), [2, 1]);

    // This IoU is over 0.1, but under 0.1 as a `float32`.
    let boxes = array![[0.0, 0.0, 10.0, 1.0], [0.0, 0.0, 1.000_000_001, 1.0f64]];
    let kept = suppressor.filter(boxes.view(), array![0.9, 0.8].view());
    assert_eq!(kept.unwrap().len(), 1);
}

#[test]
fn map_coordinates_keep_their_digits() {
    let origin = array![500_000.0, 9_000_000.0, 500_000.0, 9_000_000.0];
    let offsets = array![
        [0.0, 0.0, 0.2, 0.2],
        [0.01, 0.0, 0.21, 0.2],
        [0.21, 0.21, 0.41, 0.41f64]
    ];
    let boxes = offsets + origin;
    let given_scores = array![0.9, 0.8, 0.1 + 0.2];

    let mut suppressor = Suppressor::new(NmsParams::default()).unwrap();
    let kept = suppressor
        .filter(boxes.view(), given_scores.view())
        .unwrap();
    assert_eq!(indices(&kept), [0, 2]);
    assert_eq!(scores(&kept), [0.9, 0.1 + 0.2]);
    assert_eq!(kept[1].coordinates[..], boxes.row(2).to_vec());
}

#[test]
fn integers_that_no_float_holds_come_back_as_they_were() {
    let edges = [u64::MAX - 1_000_001, 1, u64::MAX - 1, 3];
    let boxes = Array2::from(vec![edges]);
    for params in every_plan(keep(1)) {
        let mut suppressor = Suppressor::new(params).unwrap();
        let kept = suppressor.filter_mixed(boxes.view(), array![Bool::TRUE].view(), None);
        assert_eq!(kept.unwrap()[0][0].coordinates, edges);
    }
}

#[test]
fn half_inputs_are_computed_in_float32() {
    let picks = |scene: Scene, params| {
        let boxes = Array2::from(scene.boxes).mapv(f16::from_f32);
        let scores = Array1::from(scene.scores).mapv(f16::from_f32);
        let mut suppressor = Suppressor::new(params).unwrap();
        suppressor.filter(boxes.view(), scores.view()).unwrap()
    };

    // The sides of the first two overflow `float16`, and the areas of all.
    let boxes = [
        [-4e4, -4e4, 4e4, 4e4],
        [-4e4, -4e4, 4e4, 3e4],
        [0.0, 0.0, 300.0, 300.0],
        [8.0, 0.0, 300.0, 300.0],
    ];
    let large = picks(Scene::new(&boxes, &[0.9, 0.8, 0.7, 0.6]), keep(4));
    assert_eq!(indices(&large), [0, 2]);

    // 0.3 rounds up in `float16`, so both scores pass, and the second must be suppressed.
    let close = picks(Scene::new(&[SQUARE; 2], &[0.3; 2]), above(0.3, keep(2)));
    assert_eq!(scores(&close), [f16::from_f32(0.3).to_f32()]);
}

#[test]
fn an_ipu_pays_for_float64_and_the_host_does_not() {
    let scene = &scenes(1, 500, Classes::None)[0];
    let narrow = Array2::from(scene.boxes.clone());
    let wide = narrow.mapv(f64::from);
    let scores = Array1::from(scene.scores.clone());

    for (target, is_slower) in [("mk2", true), ("host", false)] {
        for params in every_plan(keep(50)) {
            let mut runner = runner_on(Device::new(target, 1, 1));
            let [narrow, wide] = [(&narrow).into(), (&wide).into()].map(|boxes: AnyView<'_>| {
                runner.nms(boxes, &scores, None, &params).unwrap();
                runner.profile().unwrap().cycles.compute
            });
            assert_eq!(wide > 2 * narrow, is_slower, "{narrow} and {wide}");
        }
    }
}
