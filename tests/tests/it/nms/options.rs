//! Every option together with every other, on random scenes and devices.

use ndarray::{Array1, Array2, ArrayD, array};
use poplar_sim::{DType, Runner};
use popnn::nms::{
    BoxFormat, ClassFilter, Classes, DataError, NmsOps, NmsParams, NmsSettings, Overlap,
};
use proptest::prelude::{any, proptest};
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use tests::device::{Device, devices, seeded};
use tests::nms::{Scene, Textbook, bits};

use super::support::*;

pub(super) fn one_of<T: Copy>(rng: &mut SmallRng, choices: &[T]) -> T {
    *choices.choose(rng).unwrap()
}

/// Random settings for so many classes, of which 0 takes no filter.
pub(super) fn random_settings(rng: &mut SmallRng, classes: usize) -> NmsSettings {
    let (sigma, linear_decay) = one_of(
        rng,
        &[(0.0, false), (0.0, false), (0.4, false), (0.0, true)],
    );
    let params = NmsParams {
        iou_threshold: one_of(rng, &[0.0, 0.25, 0.5, 0.8]),
        score_threshold: one_of(rng, &[f64::NEG_INFINITY, 0.0, 0.0625]),
        max_detections: one_of(rng, &[usize::MAX, usize::MAX, 1, 9, 70]),
        sigma,
        linear_decay,
        overlap: one_of(rng, &[Overlap::Iou, Overlap::Ios]),
        best_class: rng.random_bool(0.3),
        agnostic: rng.random_bool(0.3),
        pre_top_k: one_of(rng, &[usize::MAX, usize::MAX, usize::MAX, 0, 7, 40, 530]),
        max_per_class: one_of(rng, &[usize::MAX, usize::MAX, usize::MAX, 0, 1, 6, 260]),
        ..NmsParams::default()
    };

    let mut filter = ClassFilter::default();
    if classes > 0 && rng.random_bool(0.3) {
        let listed = (0..classes as i32).rev().filter(|_| rng.random_bool(0.6));
        filter.only = Some(listed.collect());
    }
    if classes > 0 && rng.random_bool(0.3) {
        let thresholds = (0..classes).map(|_| one_of(rng, &[-1.0, 0.01, 0.125, 0.3]));
        filter.thresholds = Some(thresholds.collect());
    }
    params.filtered(filter)
}

/// A random batch of entries, and settings for it.
struct Problem {
    entries: Vec<Textbook>,
    classes: Classes,
    settings: NmsSettings,
}

impl Problem {
    fn random(rng: &mut SmallRng, scores: usize) -> Self {
        let classes = one_of(
            rng,
            &[
                Classes::None,
                Classes::Given,
                Classes::Multi(3),
                Classes::Multi(19),
            ],
        );
        let (per_box, class_count) = match classes {
            Classes::None => (1, 0),
            Classes::Given => (1, 3),
            Classes::Multi(count) => (count, count),
        };
        let rows_per_box = one_of(rng, &[1, 1, per_box]);
        let is_rotated = rng.random_bool(0.2);
        let is_coarse = !is_rotated && rng.random_bool(0.4);
        let dtype = if is_rotated {
            DType::F32
        } else {
            one_of(rng, &[DType::F32, DType::F32, DType::F64])
        };

        let mut settings = random_settings(rng, class_count);
        if is_rotated {
            settings.params.box_format = BoxFormat::Cxcywha;
        }

        let boxes = scores.div_ceil(per_box);
        let entries = (0..rng.random_range(1..4)).map(|_| {
            let mut scene = Scene::detected(rng, boxes, classes);
            scene.boxes = Scene::detected(rng, boxes * rows_per_box, Classes::None).boxes;
            scene.classes.iter_mut().for_each(|class| *class += 1);
            if is_coarse {
                coarsen(&mut scene, rng);
            }

            let mut angles = Vec::new();
            for numbers in scene.boxes.iter_mut().filter(|_| is_rotated) {
                let [left, top, right, bottom] = *numbers;
                *numbers = [left, top, right - left, bottom - top];
                angles.push(rng.random_range(-4.0..4.0f32).into());
            }
            Textbook {
                angles,
                rows_per_box,
                box_type: dtype,
                score_type: dtype,
                ..scene.textbook()
            }
        });
        Self {
            entries: entries.collect(),
            classes,
            settings,
        }
    }

    /// The boxes and the scores. Half the time their axes lie in memory the other way round.
    fn arrays(&self, rng: &mut SmallRng) -> [ArrayD<f64>; 2] {
        let first = &self.entries[0];
        let mut score_shape = vec![self.entries.len(), first.boxes.len() / first.rows_per_box];
        let mut box_shape = score_shape.clone();
        if let Classes::Multi(classes) = self.classes {
            score_shape.push(classes);
        }
        box_shape.extend((first.rows_per_box > 1).then_some(first.rows_per_box));
        box_shape.push(self.settings.params.box_format.numbers());

        let mut numbers = Vec::new();
        let mut scores = Vec::new();
        for entry in &self.entries {
            for (row, first_four) in entry.boxes.iter().enumerate() {
                numbers.extend(first_four.iter().chain(entry.angles.get(row)));
            }
            scores.extend(&entry.scores);
        }
        [(box_shape, numbers), (score_shape, scores)].map(|(shape, values)| {
            let mut array = ArrayD::from_shape_vec(shape, values).unwrap();
            if rng.random_bool(0.5) {
                let last = array.ndim() - 1;
                array.swap_axes(1, last);
                array = array.as_standard_layout().into_owned();
                array.swap_axes(1, last);
            }
            array
        })
    }

    fn check(&self, device: Device, rng: &mut SmallRng) {
        let [boxes, scores] = self.arrays(rng);
        let [narrow_boxes, narrow_scores] = [&boxes, &scores].map(|all| all.mapv(|x| x as f32));
        let classes = self.entries.iter().flat_map(|entry| entry.classes.clone());
        let classes = ArrayD::from_shape_vec(scores.shape(), classes.collect()).ok();
        let expected = Vec::from_iter(self.entries.iter().map(|entry| entry.picks(&self.settings)));

        let mut runner = runner_on(device);
        for params in every_plan(self.settings.params) {
            let settings = params.filtered(self.settings.filter.clone());
            let classes = classes.as_ref().map(Into::into);
            let kept = match self.entries[0].box_type {
                DType::F32 => runner.nms(&narrow_boxes, &narrow_scores, classes, &settings),
                _ => runner.nms(&boxes, &scores, classes, &settings),
            };
            let kept = match kept {
                // A few small tiles cannot hold every problem.
                Err(error)
                    if error.out_of_memory().is_some() && runner.target().num_tiles() < 3 =>
                {
                    continue;
                }
                kept => kept.unwrap(),
            };
            for (entry, expected) in expected.iter().enumerate() {
                assert_eq!(bits(&list_of(&kept, entry)), bits(expected), "{settings:?}");
            }
        }
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn every_plan_gives_the_references_bits(device in devices(), seed in any::<u64>()) {
        let rng = &mut SmallRng::seed_from_u64(seed);
        let scores = one_of(rng, &[1, 20, 150, 150, 700]);
        Problem::random(rng, scores).check(device, rng);
    }
}

fn four_boxes() -> Array2<f32> {
    array![
        [0., 0., 10., 10.],
        [1., 0., 11., 10.],
        [2., 2., 5., 5.],
        [30., 30., 40., 40.]
    ]
}

/// The box and the class of each pick, on which every plan agrees.
fn picks(scores: &Array2<f32>, settings: impl Into<NmsSettings>) -> Vec<(usize, i32)> {
    let settings = settings.into();
    let [fused, staged, gathered] = every_plan(settings.params).map(|params| {
        let settings = params.filtered(settings.filter.clone());
        let mut runner = runner_on(Device::new("mk2", 3, 1).strict());
        let kept = runner.nms(&four_boxes(), scores, None, &settings).unwrap();
        Vec::from_iter(
            list_of(&kept, 0)
                .iter()
                .map(|pick| (pick.index, pick.class)),
        )
    });
    assert!(fused == staged && fused == gathered);
    fused
}

#[test]
fn a_box_is_never_reported_as_its_runner_up() {
    let scores = array![[0.9, 0.6], [0.5, 0.5], [f32::NAN, 0.1], [0.2, 0.4]];
    let best = NmsParams {
        best_class: true,
        ..NmsParams::default()
    };
    let only = |classes: &[i32]| ClassFilter {
        only: Some(classes.to_vec()),
        thresholds: None,
    };
    assert_eq!(picks(&scores, best), [(0, 0), (3, 1), (2, 1)]);
    assert_eq!(picks(&scores, best.filtered(only(&[1]))), [(3, 1), (2, 1)]);
    assert_eq!(picks(&scores, best.filtered(only(&[]))), []);
}

#[test]
fn what_a_cap_drops_suppresses_nothing() {
    // Box 0 would remove box 1, but its class is full by then.
    let scores = array![[0.8, 0.0], [0.0, 0.7], [0.0, 0.0], [0.9, 0.0]];
    let params = NmsParams {
        agnostic: true,
        max_per_class: 1,
        ..above(0.0, NmsParams::default())
    };
    assert_eq!(picks(&scores, params), [(3, 0), (1, 1)]);
}

#[test]
fn a_decayed_score_meets_its_classs_threshold_again() {
    let scores = array![[0.9, 0.9], [0.8, 0.8], [0.0, 0.0], [0.0, 0.0]];
    let filter = ClassFilter {
        only: None,
        thresholds: Some(vec![0.5, 0.1]),
    };
    let settings = soft(0.5, NmsParams::default()).filtered(filter);
    assert_eq!(picks(&scores, settings), [(0, 0), (0, 1), (1, 1)]);
}

#[test]
fn a_filter_must_suit_the_classes() {
    let message = |scores: ArrayD<f32>, only, thresholds| {
        let settings = NmsParams::default().filtered(ClassFilter { only, thresholds });
        let result = Runner::new().nms(&four_boxes(), &scores, None, &settings);
        result.unwrap_err().to_string()
    };
    let two_classes = || ArrayD::zeros(vec![4, 2]);
    assert!(message(ArrayD::zeros(vec![4]), Some(vec![0]), None).contains("need classes"));
    assert!(message(two_classes(), Some(vec![2]), None).contains("class 2, but there are 2"));
    assert!(message(two_classes(), None, Some(vec![0.0])).contains("1 class thresholds for 2"));
    assert!(message(two_classes(), None, Some(vec![0.0, f64::NAN])).contains("class 1 is NaN"));

    let settings = NmsParams::default().filtered(ClassFilter {
        only: None,
        thresholds: Some(vec![0.1; 2]),
    });
    let scores = Array1::from(vec![0.5f32; 4]);
    let classes = array![0, 1, 2, 0];
    let result = Runner::new().nms(&four_boxes(), &scores, Some((&classes).into()), &settings);
    let error = result.unwrap_err();
    let fault = error.fault::<DataError>().unwrap();
    assert!(matches!(
        fault,
        DataError::ClassWithoutThreshold {
            index: 2,
            class: 2,
            ..
        }
    ));
}

#[test]
fn an_option_that_is_off_adds_no_step() {
    let scores = Array2::<f32>::ones((4, 2));
    let mut runner = Runner::new();
    runner
        .nms(&four_boxes(), &scores, None, &NmsParams::default())
        .unwrap();
    assert_eq!(runner.profile().unwrap().vertices, 1);
}
