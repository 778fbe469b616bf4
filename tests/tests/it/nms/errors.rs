//! Bad data and bad arguments.

use ndarray::{Array1, Array2};
use poplar_sim::prelude::*;
use poplar_sim::{AnyView, Runner};
use popnn::nms::{
    Classes, DataError, Inputs, MAX_BATCH, MAX_SLOTS, NO_CLASS, NmsOps, NmsParams, Plan, Shape,
    nms, nms_in_place,
};
use tests::device::Device;
use tests::nms::{Scene, run};

use super::support::*;

/// The fault, on which every plan agrees, when the second of two entries is spoilt.
fn fault(spoil: fn(&mut Scene), params: NmsParams) -> Option<DataError> {
    let good = Scene {
        classes: vec![0; 100],
        ..Scene::apart(&[0.5; 100])
    };
    let mut scenes = [good.clone(), good];
    spoil(&mut scenes[1]);

    let [fused, staged, gathered] = every_plan(params).map(|params| {
        let error = run(&Device::new("mk2", 12, 1), &scenes, &params).err();
        error.map(|error| error.fault::<DataError>().unwrap().clone())
    });
    assert!(fused == staged && fused == gathered);
    fused
}

#[test]
fn bad_data_names_its_box() {
    let infinite = DataError::Coordinate {
        entry: 1,
        index: 77,
        coordinates: [154.0, f64::INFINITY, 155.0, 1.0],
    };
    let spoil = |scene: &mut Scene| scene.boxes[77][1] = f32::INFINITY;
    assert_eq!(fault(spoil, keep(1)), Some(infinite));

    let reserved = DataError::Class {
        entry: 1,
        index: 99,
        class: NO_CLASS.into(),
    };
    let spoil = |scene: &mut Scene| scene.classes[99] = NO_CLASS;
    assert_eq!(fault(spoil, keep(1)), Some(reserved));

    let negative = DataError::NegativeScore {
        entry: 1,
        index: 50,
        score: -0.5,
    };
    let spoil = |scene: &mut Scene| scene.scores[50] = -0.5;
    assert_eq!(fault(spoil, soft(0.5, keep(1))), Some(negative));
}

#[test]
fn a_box_that_is_no_candidate_may_hold_anything() {
    let spoil = |scene: &mut Scene| {
        scene.boxes[77][0] = f32::NAN;
        scene.scores[77] = f32::NAN;
    };
    assert_eq!(fault(spoil, keep(1)), None);
}

/// The message for 40 boxes, on which every plan agrees.
fn message(boxes: AnyView<'_>, scores: AnyView<'_>, classes: Option<AnyView<'_>>) -> String {
    let mut runner = runner_on(Device::new("mk2", 3, 1));
    let [fused, staged, gathered] = every_plan(keep(1)).map(|params| {
        let result = runner.nms(boxes.clone(), scores.clone(), classes.clone(), &params);
        let error = result.unwrap_err();
        error.fault::<DataError>().unwrap().to_string()
    });
    assert!(fused == staged && fused == gathered);
    fused
}

/// Forty zeros, but for the value at 33.
fn with_odd_one<T: Element>(value: T) -> Array1<T> {
    let mut values = Array1::default(40);
    values[33] = value;
    values
}

#[test]
fn bad_data_of_every_type_names_its_box() {
    let boxes = Array2::<f32>::zeros((40, 4));
    let scores = Array1::<f32>::zeros(40);
    let bad_class =
        |classes: AnyView<'_>| message((&boxes).into(), (&scores).into(), Some(classes));
    let class_messages = [
        bad_class((&with_odd_one(0.25f32)).into()),
        bad_class((&with_odd_one(f64::NAN)).into()),
        bad_class((&with_odd_one(f16::INFINITY)).into()),
        bad_class((&with_odd_one(i64::from(NO_CLASS))).into()),
        bad_class((&with_odd_one(i64::from(i32::MIN) - 1)).into()),
        bad_class((&with_odd_one(u64::MAX)).into()),
    ];
    for message in class_messages {
        assert!(message.starts_with("box 33 of batch entry 0 has class"));
    }

    let mut wide = Array2::<f64>::zeros((40, 4));
    wide[[33, 2]] = f64::NEG_INFINITY;
    for boxes in [(&wide).into(), (&wide.mapv(f16::from_f64)).into()] {
        assert!(message(boxes, (&scores).into(), None).starts_with("box 33 of batch entry 0 is"));
    }

    let nanoseconds = with_odd_one(1_700_000_000_000_000_001i64);
    let inexact = message((&boxes).into(), (&nanoseconds).into(), None);
    assert!(inexact.starts_with("box 33 ") && inexact.contains("exactly"));
}

#[test]
fn bad_arguments_name_their_cause() {
    let small = Shape::new(2, 10, Classes::None);
    let crowded = Shape {
        batch: MAX_BATCH + 1,
        ..small
    };
    let huge = Shape::new(1, usize::MAX, Classes::Multi(usize::MAX));
    let quantised = Shape {
        score_type: DType::U8,
        ..small
    };
    let cases = [
        (small, overlapping(45.0, keep(1)), "IoU"),
        (small, overlapping(f64::NAN, keep(1)), "IoU"),
        (small, above(f64::NAN, keep(1)), "score threshold"),
        (small, soft(-1.0, keep(1)), "sigma"),
        (small, keep(MAX_SLOTS), "limit"),
        (crowded, keep(0), "limit"),
        (huge, keep(1), "limit"),
        (quantised, soft(0.5, keep(1)), "uint8"),
    ];
    for (shape, params, cause) in cases {
        let error = Plan::new(&Target::mk2(), &shape, &params).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn shapes_must_go_together() {
    assert!(Shape::of(&[2, 10, 5], &[2, 10], None).is_err());
    assert!(Shape::of(&[2, 10, 4], &[2, 11], None).is_err());
    assert!(Shape::of(&[2, 10, 4], &[2, 10], Some(&[10])).is_err());
    assert!(Shape::of(&[2, 10, 4], &[2, 10, 3], Some(&[2, 10, 3])).is_err());

    let boxes = Array2::<f32>::zeros((3, 4));
    let scores = Array2::<f32>::zeros((1, 3));
    let result = Runner::new().nms(&boxes, &scores, None, &keep(1));
    assert!(result.unwrap_err().to_string().contains("no batch axis"));
}

#[test]
fn scores_that_are_part_of_the_boxes_cannot_be_used_in_place() {
    let mut graph = Graph::new(Target::mk2());
    let mut prog = Sequence::new();
    let boxes = graph.variable_on::<f32>("boxes", [1, 3, 4], 0).unwrap();
    let inputs = Inputs {
        scores: boxes.untyped().index_axis(2, 0).unwrap(),
        boxes: boxes.untyped(),
        classes: None,
    };
    assert!(nms(&mut graph, &mut prog, &inputs, &keep(1)).is_ok());
    assert!(nms_in_place(&mut graph, &mut prog, &inputs, &keep(1)).is_err());
}
