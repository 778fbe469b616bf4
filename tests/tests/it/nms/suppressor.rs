//! The reusable object.

use ndarray::{Array1, Array2, Array3, ShapeBuilder, s};
use popnn::nms::{Classes, Suppressor};
use rand::SeedableRng;
use rand::rngs::SmallRng;

use super::*;

#[test]
fn varying_sizes_share_a_few_graphs_and_wake_no_thread() {
    let (rng, params) = (&mut SmallRng::seed_from_u64(4), keep(usize::MAX));
    let mut suppressor = Suppressor::new(params).unwrap();
    for n in (0..300).map(|i| (100 + 37 * i) % 300) {
        let scene = Scene::detected(rng, n, Classes::Given);
        let (boxes, scores) = (
            Array2::from(scene.boxes.clone()),
            Array1::from(scene.scores.clone()),
        );
        let found = suppressor
            .filter_by_class(boxes.view(), scores.view(), (&scene.classes).into())
            .unwrap();
        assert_eq!(bits(&found), bits(&scene.reference(&params)));
    }
    // The first shape, and 32, 64, 128, 256 and 512.
    assert_eq!(
        (suppressor.compilations(), suppressor.helper_threads()),
        (6, 0)
    );
}

#[test]
fn any_memory_order_and_batch_size() {
    let rng = &mut SmallRng::seed_from_u64(6);
    let scenes = [0; 3].map(|_| Scene::detected(rng, 50, Classes::Multi(3)));
    let boxes = Array3::from_shape_fn((3, 50, 4).f(), |(entry, i, edge)| {
        scenes[entry].boxes[i][edge]
    });
    let backwards = Array3::from_shape_fn((3, 50, 3), |(entry, i, class)| {
        scenes[entry].scores[(49 - i) * 3 + class]
    });
    let mut suppressor = Suppressor::new(keep(20)).unwrap();
    for batch in [2, 3, 0, 1] {
        let found = suppressor.filter_batch(
            boxes.slice(s![..batch, .., ..]),
            backwards.slice(s![..batch, ..;-1, ..]),
            None,
        );
        let expected: Vec<_> = scenes[..batch]
            .iter()
            .map(|scene| scene.reference(&keep(20)))
            .collect();
        assert_eq!(found.unwrap(), expected);
    }
}

#[test]
fn it_works_again_after_an_error() {
    let mut suppressor = Suppressor::new(keep(3)).unwrap();
    let (mut boxes, scores) = (
        Array2::from(SIX_BOXES.to_vec()),
        Array1::from(SIX_SCORES.to_vec()),
    );
    assert!(
        suppressor
            .filter(boxes.view(), scores.slice(s![..5]))
            .is_err()
    );
    assert!(
        suppressor
            .filter(
                boxes.mapv(|x| x as i32).view(),
                scores.mapv(|x| x as i32).view()
            )
            .is_err()
    );
    boxes[[4, 0]] = f32::NAN;
    assert!(
        suppressor
            .filter(boxes.view(), scores.view())
            .unwrap_err()
            .to_string()
            .starts_with("box 4 ")
    );
    boxes[[4, 0]] = 0.0;
    assert_eq!(
        indices(&suppressor.filter(boxes.view(), scores.view()).unwrap()),
        [3, 0, 5]
    );
}
