//! The reusable object.

use ndarray::{Array1, Array2, Array3, ShapeBuilder, s};
use popnn::nms::{Classes, NmsParams, Suppressor};
use rand::SeedableRng;
use rand::rngs::SmallRng;
use tests::nms::{Scene, bits};

use super::support::*;

#[test]
fn varying_sizes_share_a_few_graphs() {
    let rng = &mut SmallRng::seed_from_u64(4);
    let params = NmsParams::default();
    let mut suppressor = Suppressor::new(params).unwrap();
    for len in (0..300).map(|i| (100 + 37 * i) % 300) {
        let scene = Scene::detected(rng, len, Classes::Given);
        let boxes = Array2::from(scene.boxes.clone());
        let classes = (&scene.classes).into();
        let found = suppressor.filter_by_class(boxes.view(), (&scene.scores).into(), classes);
        assert_eq!(bits(&found.unwrap()), bits(&scene.reference(&params)));
    }

    // The first size, 0 and 1, and capacities of 32 to 512. One entry has no use for a thread.
    assert_eq!(suppressor.compilations(), 8);
    assert_eq!(suppressor.helper_threads(), 0);
}

#[test]
fn a_limit_of_any_size_holds() {
    let shelf = Scene::apart(&[0.5; 2000]);
    let boxes = Array2::from(shelf.boxes);
    for limit in [0, 100, 256, 300, 1000, 1 << 40, usize::MAX] {
        let mut suppressor = Suppressor::new(keep(limit)).unwrap();
        let kept = suppressor.filter(boxes.view(), Array1::from(shelf.scores.clone()).view());
        assert_eq!(indices(&kept.unwrap()), Vec::from_iter(0..limit.min(2000)));
    }
}

#[test]
fn any_memory_order_and_batch_size() {
    let scenes = scenes(3, 50, Classes::Multi(3));
    let boxes = Array3::from_shape_fn((3, 50, 4).f(), |(entry, i, edge)| {
        scenes[entry].boxes[i][edge]
    });
    let backwards = Array3::from_shape_fn((3, 50, 3), |(entry, i, class)| {
        scenes[entry].scores[(49 - i) * 3 + class]
    });

    let mut suppressor = Suppressor::new(keep(20)).unwrap();
    for batch in [2, 3, 0, 1] {
        let boxes = boxes.slice(s![..batch, .., ..]);
        let scores = backwards.slice(s![..batch, ..;-1, ..]);
        let found = suppressor.filter_batch(boxes, scores, None).unwrap();

        let reference = |scene: &Scene| scene.reference(&keep(20));
        assert_eq!(found, Vec::from_iter(scenes[..batch].iter().map(reference)));
    }
}

#[test]
fn it_works_again_after_an_error() {
    let mut suppressor = Suppressor::new(keep(3)).unwrap();
    let mut boxes = Array2::from(SIX_BOXES.to_vec());
    let scores = Array1::from(SIX_SCORES.to_vec());
    let too_few = scores.slice(s![..5]);
    assert!(suppressor.filter(boxes.view(), too_few).is_err());

    boxes[[4, 0]] = f32::NAN;
    let error = suppressor.filter(boxes.view(), scores.view()).unwrap_err();
    assert!(error.to_string().starts_with("box 4 "));

    boxes[[4, 0]] = 0.0;
    let kept = suppressor.filter(boxes.view(), scores.view()).unwrap();
    assert_eq!(indices(&kept), [3, 0, 5]);
}
