//! Random scenes on random devices. The reference sees each entry alone, so equal bits also show that
//! entries do not affect each other.

use poplar_sim::{Element, Graph, Result, Tensor};
use popnn::nms::{BoxFormat, Classes, Inputs, nms, nms_in_place};
use proptest::prelude::{Just, any, prop, prop_assert_eq, prop_oneof, proptest};
use proptest::strategy::Strategy as Generator;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use tests::device::{devices, seeded};
use tests::nms::run_with;
use tests::views::random_mapping;

use super::*;

fn batches(most_boxes: usize) -> impl Generator<Value = Vec<Scene>> {
    let classes = prop_oneof![
        Just(Classes::None),
        Just(Classes::Given),
        (2..5usize).prop_map(Classes::Multi),
        Just(Classes::Multi(19))
    ];
    let boxes = prop_oneof![1..40usize, 1..most_boxes];
    (any::<u64>(), 1..5usize, boxes, classes, any::<bool>()).prop_map(
        |(seed, batch, boxes, classes, coarse)| {
            let rng = &mut SmallRng::seed_from_u64(seed);
            // Every plan must fit one Mk1 tile.
            let boxes = if let Classes::Multi(classes) = classes {
                boxes.min(2000 / classes)
            } else {
                boxes
            };
            let mut scenes: Vec<_> = (0..batch)
                .map(|_| Scene::detected(rng, boxes, classes))
                .collect();
            // Coarse values make ties, empty boxes, and overlaps exactly at a threshold.
            for scene in scenes.iter_mut().filter(|_| coarse) {
                scene
                    .boxes
                    .as_flattened_mut()
                    .iter_mut()
                    .for_each(|edge| *edge = (*edge / 40.0).round());
                for score in &mut scene.scores {
                    let odd = [f32::NAN, f32::NEG_INFINITY, f32::INFINITY, -0.0]
                        .get(rng.random_range(0..60));
                    *score = odd.copied().unwrap_or((*score * 16.0).round() / 16.0);
                }
            }
            scenes
        },
    )
}

fn settings() -> impl Generator<Value = NmsParams> {
    let one_of = |values: &[f32]| prop::sample::select(values.to_vec());
    let formats = prop::sample::select(vec![BoxFormat::Xyxy, BoxFormat::Xywh, BoxFormat::Cxcywh]);
    let thresholds = (
        one_of(&[0.0, 0.25, 0.5, 0.8, 1.0]),
        one_of(&[f32::NEG_INFINITY, 0.0, 0.0625, 0.3]),
    );
    (
        thresholds,
        one_of(&[0.0, 0.0, 0.001, 0.5]),
        0..70usize,
        formats,
    )
        .prop_map(
            |((iou_threshold, score_threshold), sigma, picks, box_format)| NmsParams {
                iou_threshold,
                score_threshold,
                sigma,
                box_format,
                ..keep(picks)
            },
        )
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

proptest! {
    #![proptest_config(seeded(120))]

    #[test]
    fn every_plan_and_device_gives_the_references_bits(
        device in devices(),
        scenes in batches(600),
        params in settings(),
    ) {
        check_on(&device, &scenes, params);
    }

    #[test]
    fn inputs_may_lie_anywhere_and_stay_there(
        device in devices(), scenes in batches(100), params in settings(), plan in 0..3usize, in_place: bool, seed: u64,
    ) {
        let (params, rng) = (every_plan(params)[plan], &mut SmallRng::seed_from_u64(seed));
        let (batch, n, kind) = (scenes.len(), scenes[0].boxes.len(), scenes[0].kind());
        let (found, _) = run_with(&device, &scenes, |graph, prog| {
            let score_shape =
                if let Classes::Multi(classes) = kind { vec![batch, n, classes] } else { vec![batch, n] };
            let inputs = Inputs {
                boxes: scattered::<f32>(graph, &[batch, n, 4], rng)?.untyped(),
                scores: scattered::<f32>(graph, &score_shape, rng)?.untyped(),
                classes: (kind == Classes::Given).then(|| scattered(graph, &[batch, n], rng)).transpose()?,
            };
            let mappings = |graph: &Graph| {
                [&inputs.boxes, &inputs.scores].map(|input| graph.tile_mapping(input).unwrap())
            };
            let before = mappings(graph);
            let kept = if in_place { nms_in_place } else { nms }(graph, prog, &inputs, &params)?;
            assert_eq!(mappings(graph), before);
            Ok((kept, inputs))
        })?;
        for (found, scene) in found.iter().zip(&scenes) {
            prop_assert_eq!(bits(found), bits(&scene.reference(&params)));
        }
    }
}

/// Long runs take the fused kernel through many bands, whatever order the scores come in.
#[test]
fn every_survivor_of_a_large_scene() {
    let mut scene = Scene::detected(&mut SmallRng::seed_from_u64(1), 2500, Classes::None);
    for sorted in [false, true] {
        if sorted {
            scene.scores.sort_by(f32::total_cmp);
        }
        for sigma in [0.0, 0.05] {
            let params = NmsParams {
                sigma,
                score_threshold: 1e-4,
                ..keep(2500)
            };
            assert!(
                check_on(
                    &Device::new("host", 3, 1),
                    std::slice::from_ref(&scene),
                    params
                )[0]
                .len()
                    > 100
            );
        }
    }
}
