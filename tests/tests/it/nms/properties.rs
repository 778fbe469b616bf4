//! Random scenes on random devices. The reference sees each entry alone, so equal bits also show
//! that entries do not affect each other.

use poplar_sim::{Element, Graph, Result, Tensor};
use popnn::nms::{BoxFormat, Classes, Inputs, NmsParams, nms, nms_in_place};
use proptest::prelude::{Just, any, prop_assert_eq, prop_oneof, proptest};
use proptest::sample::select;
use proptest::strategy::Strategy as Generator;
use rand::SeedableRng;
use rand::rngs::SmallRng;
use tests::device::{Device, devices, seeded};
use tests::nms::{Scene, bits, run_with, shape_of};
use tests::views::random_mapping;

use super::support::*;

/// With no more scores than this in an entry, every plan fits one Mk1 tile.
const MOST_SCORES: usize = 1200;

fn batches(
    batch: impl Generator<Value = usize>,
    boxes: impl Generator<Value = usize>,
) -> impl Generator<Value = Vec<Scene>> {
    let classes = prop_oneof![
        Just(Classes::None),
        Just(Classes::Given),
        (2..5usize).prop_map(Classes::Multi),
        Just(Classes::Multi(19))
    ];
    let choices = (any::<u64>(), batch, boxes, classes, any::<bool>());
    choices.prop_map(|(seed, batch, boxes, classes, is_coarse)| {
        let rng = &mut SmallRng::seed_from_u64(seed);
        let boxes = match classes {
            Classes::Multi(classes) => boxes.min(MOST_SCORES / classes),
            Classes::None | Classes::Given => boxes,
        };
        let scene = |_| {
            let mut scene = Scene::detected(rng, boxes, classes);
            if is_coarse {
                coarsen(&mut scene, rng);
            }
            scene
        };
        (0..batch).map(scene).collect()
    })
}

fn settings(limits: impl Generator<Value = usize>) -> impl Generator<Value = NmsParams> {
    let ious = select(vec![0.0, 0.25, 0.5, 0.8, 1.0]);
    let thresholds = select(vec![f64::NEG_INFINITY, 0.0, 0.0625, 0.3]);
    let sigmas = select(vec![0.0, 0.0, 0.001, 0.5]);
    let formats = select(vec![BoxFormat::Xyxy, BoxFormat::Xywh, BoxFormat::Cxcywh]);

    let choices = (ious, thresholds, sigmas, formats, limits);
    choices.prop_map(|(iou, threshold, sigma, box_format, limit)| NmsParams {
        iou_threshold: iou,
        score_threshold: threshold,
        sigma,
        box_format,
        ..keep(limit)
    })
}

/// A tensor that is stored with its axes reversed, on random tiles.
fn scattered<T: Element>(
    graph: &mut Graph,
    shape: &[usize],
    rng: &mut SmallRng,
) -> Result<Tensor<T>> {
    let stored = graph.variable::<T>("input", shape.iter().rev().copied().collect::<Vec<_>>())?;
    random_mapping(graph, &stored, rng)?;
    stored.dim_shuffle((0..shape.len()).rev().collect::<Vec<_>>())
}

fn scattered_inputs(graph: &mut Graph, scenes: &[Scene], rng: &mut SmallRng) -> Result<Inputs> {
    let shape = shape_of(scenes);
    let per_box = [shape.batch, shape.boxes];
    let score_shape = match shape.classes {
        Classes::Multi(classes) => vec![shape.batch, shape.boxes, classes],
        Classes::None | Classes::Given => per_box.to_vec(),
    };
    let classes = (shape.classes == Classes::Given).then(|| scattered(graph, &per_box, rng));
    Ok(Inputs {
        boxes: scattered::<f32>(graph, &[shape.batch, shape.boxes, 4], rng)?.untyped(),
        scores: scattered::<f32>(graph, &score_shape, rng)?.untyped(),
        classes: classes.transpose()?,
    })
}

proptest! {
    #![proptest_config(seeded(120))]

    #[test]
    fn every_plan_and_device_gives_the_references_bits(
        device in devices(),
        scenes in batches(1..5usize, prop_oneof![1..40usize, 1..600usize]),
        params in settings(0..70usize),
    ) {
        check_on(&device, &scenes, params);
    }

    #[test]
    fn inputs_may_lie_anywhere_and_stay_there(
        device in devices(),
        scenes in batches(1..5usize, 1..100usize),
        params in settings(0..70usize),
        plan in 0..3usize,
        in_place: bool,
        seed: u64,
    ) {
        let params = every_plan(params)[plan];
        let operation = if in_place { nms_in_place } else { nms };
        let found = run_with(&device, &scenes, |graph, prog| {
            let inputs = scattered_inputs(graph, &scenes, &mut SmallRng::seed_from_u64(seed))?;
            let mappings = |graph: &Graph| {
                [&inputs.boxes, &inputs.scores].map(|input| graph.tile_mapping(input).unwrap())
            };

            let before = mappings(graph);
            let kept = operation(graph, prog, &inputs, &params)?;
            assert_eq!(mappings(graph), before);
            Ok((kept, inputs))
        })?;
        for (picks, scene) in found.picks.iter().zip(&scenes) {
            prop_assert_eq!(bits(picks), bits(&scene.reference(&params)));
        }
    }
}

proptest! {
    #![proptest_config(seeded(40))]

    /// These are too many slots for bands, so the candidates enter all at once.
    #[test]
    fn many_picks_give_the_references_bits(
        device in devices(),
        scenes in batches(1..3usize, 520..MOST_SCORES),
        params in settings(prop_oneof![Just(usize::MAX), 513..700usize]),
    ) {
        check_on(&device, &scenes, params);
    }
}

/// There are many bands, and the tree has three levels, whatever the order of scores.
#[test]
fn long_runs_on_a_large_scene() {
    let mut scenes = scenes(1, 4200, Classes::None);
    let device = Device::new("host", 3, 1);
    for is_sorted in [false, true] {
        if is_sorted {
            scenes[0].scores.sort_by(f32::total_cmp);
        }
        for (sigma, limit) in [(0.0, 500), (0.05, 500), (0.0, 4200), (0.05, 4200)] {
            let picks = check_on(&device, &scenes, soft(sigma, above(1e-4, keep(limit))));
            assert!(picks[0].len() > 100);
        }
    }
}
