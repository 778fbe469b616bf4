//! From a head to detections. The reference takes the head apart, and runs the textbook's NMS.

use ndarray::{Array2, Array3, Axis, array, s};
use poplar_sim::prelude::*;
use poplar_sim::{AnyView, Runner};
use popnn::nms::{
    BoxFormat, Classes, DataError, DetectParams, Detection, Detector, HeadLayout, NmsOps,
    NmsParams, detect,
};
use proptest::prelude::{any, proptest};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use tests::device::{Device, devices, seeded};
use tests::nms::{Scene, Textbook, bits};
use tests::views::random_mapping;

use super::options::{one_of, random_settings};
use super::support::*;

fn first_class(params: &DetectParams) -> usize {
    if params.layout == HeadLayout::Yolov5 {
        5
    } else {
        4
    }
}

/// A head as `[batch, n, channels]`, of values that `float16` holds.
fn random_head(rng: &mut SmallRng, shape: [usize; 3], params: &DetectParams) -> Array3<f32> {
    let [batch, boxes, classes] = shape;
    let first_class = first_class(params);
    let mut head = Array3::zeros((batch, boxes, first_class + classes + params.extras));
    for mut entry in head.outer_iter_mut() {
        let scene = Scene::detected(rng, boxes, Classes::Multi(classes));
        for (number, mut channels) in entry.outer_iter_mut().enumerate() {
            let [left, top, right, bottom] = scene.boxes[number];
            let mut values = vec![left, top, right - left, bottom - top];
            values.extend((first_class > 4).then(|| rng.random::<f32>()));
            values.extend(
                scene.scores[number * classes..][..classes]
                    .iter()
                    .map(|x| x.powf(0.3)),
            );
            if rng.random_bool(0.05) {
                values[first_class] = f32::NAN;
            }
            values.extend((0..params.extras).map(|_| rng.random_range(-600.0..600.0)));
            channels.assign(&ndarray::aview1(&values));
        }
    }
    head.mapv(|value| f16::from_f32(value).to_f32())
}

/// One entry's picks, with corners for coordinates.
fn reference(head: Array2<f64>, dtype: DType, params: &DetectParams) -> Vec<Detection<f64>> {
    let first_class = first_class(params);
    let mut textbook = Textbook {
        box_type: dtype,
        score_type: dtype,
        ..Textbook::default()
    };
    for channels in head.outer_iter() {
        textbook.boxes.push([0, 1, 2, 3].map(|at| channels[at]));
        // A product of two `float16` values needs no rounding.
        let objectness = if first_class > 4 { channels[4] } else { 1.0 };
        let classes = channels.slice(s![first_class..channels.len() - params.extras]);
        textbook
            .scores
            .extend(classes.iter().map(|score| objectness * score));
    }

    let nms = NmsParams {
        box_format: BoxFormat::Cxcywh,
        best_class: !params.multi_label,
        ..params.nms
    };
    let round = |value: f64| match dtype {
        DType::F16 => f16::from_f32(value as f32).to_f64(),
        DType::F32 => f64::from(value as f32),
        _ => value,
    };
    let mut picks = textbook.picks(&nms.filtered(params.filter.clone()));
    for pick in &mut picks {
        let [x, y, w, h] = pick.coordinates;
        pick.coordinates = [x - w / 2.0, y - h / 2.0, x + w / 2.0, y + h / 2.0].map(round);
    }
    picks
}

fn check(device: Device, shape: [usize; 3], rng: &mut SmallRng) {
    let settings = random_settings(rng, shape[2]);
    let params = DetectParams {
        layout: one_of(rng, &[HeadLayout::Yolov8, HeadLayout::Yolov5]),
        extras: one_of(rng, &[0, 0, 1, 7]),
        transposed: rng.random(),
        multi_label: rng.random(),
        nms: settings.params,
        filter: settings.filter,
    };
    let by_box = random_head(rng, shape, &params).mapv(f64::from);
    let dtype = one_of(rng, &[DType::F32, DType::F32, DType::F16, DType::F64]);
    let expected = by_box
        .outer_iter()
        .map(|entry| reference(entry.to_owned(), dtype, &params));
    let expected = Vec::from_iter(expected);

    // Whatever the layout, either axis may be the one that is adjacent in memory.
    let mut head = by_box.clone();
    if (params.layout == HeadLayout::Yolov8) != params.transposed {
        head.swap_axes(1, 2);
    }
    if rng.random_bool(0.7) {
        head = head.as_standard_layout().into_owned();
    }
    let singles = head.mapv(|value| value as f32);
    let halves = head.mapv(f16::from_f64);
    let head: AnyView<'_> = match dtype {
        DType::F16 => (&halves).into(),
        DType::F32 => (&singles).into(),
        _ => (&head).into(),
    };

    let mut runner = runner_on(device);
    for nms in every_plan(params.nms) {
        let params = DetectParams {
            nms,
            ..params.clone()
        };
        let found = runner.detect(head.clone(), &params).unwrap();
        for (entry, expected) in expected.iter().enumerate() {
            assert_eq!(bits(&list_of(&found, entry)), bits(expected), "{params:?}");

            let rows = by_box
                .index_axis(Axis(0), entry)
                .select(Axis(0), &indices(expected));
            let extras = rows.slice(s![.., rows.ncols() - params.extras..]);
            let found = found.entry(entry).unwrap().extras.map(values_of);
            assert_eq!(
                found,
                (params.extras > 0).then(|| extras.iter().copied().collect())
            );
        }
    }
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn every_plan_gives_the_references_bits(device in devices(), seed in any::<u64>()) {
        let rng = &mut SmallRng::seed_from_u64(seed);
        let classes = one_of(rng, &[1, 2, 5, 19]);
        check(device, [rng.random_range(1..4), rng.random_range(1..300 / classes), classes], rng);
    }
}

/// These have more boxes than are read at once, or are read by several tiles.
#[test]
fn large_heads_give_the_references_bits() {
    let rng = &mut SmallRng::seed_from_u64(8);
    for _ in 0..3 {
        check(Device::new("host", 1, 1), [1, 4200, 1], rng);
        check(Device::new("host", 7, 1).strict(), [2, 60, 600], rng);
    }
}

#[test]
fn a_head_is_read_where_it_lies() {
    for (layout, shape) in [
        (HeadLayout::Yolov8, (2, 84, 700)),
        (HeadLayout::Yolov5, (2, 700, 85)),
    ] {
        let mut runner = runner_on(Device::new("host", 2, 1));
        runner
            .detect(&Array3::<f32>::zeros(shape), &DetectParams::new(layout))
            .unwrap();

        let profile = runner.profile().unwrap();
        let steps = profile
            .steps
            .iter()
            .filter(|step| step.name.starts_with("nms"));
        let steps = Vec::from_iter(steps.map(|step| (&step.name[..], step.exchange_bytes)));
        assert_eq!(steps, [("nms/sift", 0), ("nms/fused", 0)]);
        assert_eq!(runner.stats().copied_bytes, 0);
    }
}

#[test]
fn a_graph_takes_a_head_that_lies_anywhere() {
    let rng = &mut SmallRng::seed_from_u64(9);
    let mut params = DetectParams::new(HeadLayout::Yolov5);
    let data = random_head(rng, [1, 200, 4], &params);
    let expected = reference(
        data.index_axis(Axis(0), 0).mapv(f64::from),
        DType::F32,
        &params,
    );
    assert!(expected.len() > 3);

    for nms in every_plan(params.nms) {
        params.nms = nms;
        let mut graph = Graph::new(Target::mk2());
        let mut prog = Sequence::new();
        let head = graph
            .constant("head", data.shape(), data.as_slice().unwrap())
            .unwrap();
        random_mapping(&mut graph, &head, rng).unwrap();
        let found = detect(&mut graph, &mut prog, &head, &params).unwrap();
        let picked = graph.host_read("indices", &found.indices).unwrap();

        let mut engine = graph.compile(prog).unwrap();
        engine.run().unwrap();
        let picked = engine.read(&picked).unwrap().into_iter();
        let picked = picked.map_while(|index| usize::try_from(index).ok());
        assert_eq!(Vec::from_iter(picked), indices(&expected));
    }
}

#[test]
fn a_detector_lists_objects_with_their_extras() {
    let mut detector = Detector::new(DetectParams {
        extras: 2,
        transposed: true,
        ..DetectParams::new(HeadLayout::Yolov8)
    })
    .unwrap();
    let head = array![
        [
            [5., 5., 10., 10., 0.1, 0., 1., 2.],
            [35., 35., 10., 4., 0.2, 0.5, 3., 4.]
        ],
        [
            [5., 5., 10., 10., 0.75, 0., 5., 6.],
            [6., 5., 10., 10., 0.5, 0., 7., 8f32]
        ],
    ];

    let objects = detector
        .detect_batch(head.mapv(f16::from_f32).view())
        .unwrap();
    let [first, second] = [&objects[0][0], &objects[1][0]];
    assert_eq!([objects[0].len(), objects[1].len()], [1, 1]);
    assert_eq!(
        (first.index, first.class, first.corners),
        (1, 1, [30.0, 33.0, 40.0, 37.0])
    );
    assert_eq!((second.score, &second.extras), (0.75, &vec![5.0, 6.0]));

    assert_eq!(detector.detect(head.slice(s![0, ..0, ..])).unwrap(), []);
}

#[test]
fn a_head_in_the_wrong_layout_is_refused() {
    let params = DetectParams::new(HeadLayout::Yolov8);
    let mut head = Array2::<f32>::zeros((6, 40));
    head[[5, 33]] = 1.02;
    for nms in every_plan(params.nms) {
        let params = DetectParams {
            nms,
            ..params.clone()
        };
        let error = runner_on(Device::new("mk2", 3, 1))
            .detect(&head, &params)
            .unwrap_err();
        assert!(matches!(
            error.fault(),
            Some(DataError::HeadScore { index: 33, .. })
        ));
    }

    let message = |head: AnyView<'_>| Runner::new().detect(head, &params).unwrap_err().to_string();
    assert!(message(head.slice(s![..4, ..]).into()).contains("none for a class"));
    assert!(message(head.row(0).into()).contains("two axes"));
    assert!(message((&head.mapv(|_| 0u8)).into()).contains("dequantise"));
}
