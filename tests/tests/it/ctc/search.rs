//! What the search returns: for any input, for ties, at the edges, and for bad data.

use anyhow::Result;
use ndarray::{Array2, Array3, Axis, array, s};
use poplar_sim::{DType, Target, TargetSpec};
use popnn::Strategy;
use popnn::ctc::{DataError, DataProblem, InputKind, Params, Plan, Shape};
use proptest::prelude::*;
use rand::prelude::*;
use tests::ctc as reference;
use tests::device::{Device, devices, seeded};

use super::{Paths, check, decode, params};

const STRATEGIES: [Strategy; 2] = [Strategy::Staged, Strategy::Fused];

/// Decodes one entry in strict mode with both strategies.
fn decode_one(frames: Array2<f32>, params: Params) -> Result<Vec<(Vec<u32>, f32)>> {
    let (lengths, data) = ([frames.nrows() as u32], frames.insert_axis(Axis(1)));
    let [staged, fused] = STRATEGIES.map(|strategy| {
        decode(
            &Device::from(Target::mk2()).strict(),
            data.view(),
            &lengths,
            params,
            strategy,
        )
    });
    assert_eq!(staged.as_ref().ok(), fused.as_ref().ok());
    Ok(staged?
        .remove(0)
        .into_iter()
        .map(|(labels, bits)| (labels, f32::from_bits(bits)))
        .collect())
}

fn probs(beam_width: usize, top_paths: usize) -> Params {
    Params {
        input: InputKind::Probs,
        ..params(0, beam_width, top_paths)
    }
}

proptest! {
    #![proptest_config(seeded(120))]

    #[test]
    fn the_reference_sums_all_alignments(frames in 0..6usize, classes in 1..5usize, seed: u64) {
        let rng = &mut SmallRng::seed_from_u64(seed);
        let log_probs = reference::log_softmax(
            reference::random_logits([frames, 1, classes], 0.0, rng).index_axis(Axis(1), 0),
        );
        let blank = rng.random_range(0..classes);
        let exact = reference::all_labellings(log_probs.view(), blank);
        let beams = reference::search(log_probs.view(), blank, exact.len()).beams;
        prop_assert_eq!(beams.len(), exact.len());
        for beam in beams {
            prop_assert!((beam.total() - exact[&beam.labels]).abs() < 1e-12);
        }
    }

    /// Flat logits keep prefixes leaving the beam and coming back.
    #[test]
    fn any_device_matches_the_reference(device in devices(), seed: u64) {
        let rng = &mut SmallRng::seed_from_u64(seed);
        let (frames, batch, classes) = (
            rng.random_range(0..60),
            rng.random_range(1..4),
            *[1, 2, 3, 3, 4, 9, 70, 300].choose(rng).unwrap(),
        );
        let mut logits =
            reference::random_logits([frames, batch, classes], 0.0, rng) * rng.random_range(0.2..0.8);
        logits
            .slice_mut(s![.., .., 1..])
            .mapv_inplace(|logit| if rng.random_ratio(1, 20) { f32::NEG_INFINITY } else { logit });
        let lengths: Vec<u32> = (0..batch).map(|_| rng.random_range(0..=frames as u32)).collect();
        let width = rng.random_range(1..20);
        check(
            &device,
            &logits,
            &lengths,
            params(rng.random_range(0..classes), width, rng.random_range(1..=width)),
        )
        .unwrap();
    }

    /// Few distinct values make ties common, which only the tie rule settles.
    #[test]
    fn bits_depend_on_neither_the_device_nor_the_batch(device in devices(), seed: u64) {
        let rng = &mut SmallRng::seed_from_u64(seed);
        let (frames, batch, classes) =
            (rng.random_range(1..200), rng.random_range(1..6), rng.random_range(2..40));
        let data =
            Array3::from_shape_simple_fn([frames, batch, classes], || rng.random_range(0..4) as f32 / 4.0);
        let lengths: Vec<u32> = (0..batch).map(|_| rng.random_range(0..=frames as u32)).collect();
        let input = *[InputKind::Logits, InputKind::Probs].choose(rng).unwrap();
        let params = Params { input, ..params(rng.random_range(0..classes), rng.random_range(3..12), 3) };
        let alone = |entry: usize| {
            let frames = data.slice(s![..lengths[entry] as usize, entry..=entry, ..]);
            decode(&Target::host().into(), frames, &lengths[entry..=entry], params, Strategy::Fused)
                .unwrap()
                .remove(0)
        };
        let expected: Paths = (0..batch).map(alone).collect();
        prop_assert_eq!(
            decode(&device, data.view(), &lengths, params, *STRATEGIES.choose(rng).unwrap()).unwrap(),
            expected
        );
    }
}

#[test]
fn the_worked_example() -> Result<()> {
    let frames = array![[0.5, 0.3, 0.2], [0.4, 0.35, 0.25], [0.1, 0.2, 0.7]];
    let rounded = |paths: Vec<(Vec<u32>, f32)>| {
        paths
            .into_iter()
            .map(|(labels, p)| (labels, (p * 1e4).round() as i32))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        rounded(decode_one(frames.clone(), probs(3, 3))?),
        [(vec![2], -12448), (vec![1, 2], -12730), (vec![1], -19951)]
    );
    assert_eq!(
        rounded(decode_one(
            frames.mapv(f32::ln),
            Params {
                input: InputKind::LogProbs,
                ..probs(1, 1)
            }
        )?),
        [(vec![2], -19661)]
    );
    Ok(())
}

#[test]
fn ties_go_to_copies_then_lower_classes_then_better_beams() -> Result<()> {
    let labels = |frames, width| {
        Ok::<_, anyhow::Error>(
            decode_one(frames, probs(width, width))?
                .into_iter()
                .map(|path| path.0)
                .collect::<Vec<_>>(),
        )
    };
    assert_eq!(
        labels(array![[0.25, 0.25, 0.25, 0.25]], 3)?,
        [vec![], vec![1], vec![2]]
    );
    let frames = array![[0.0, 0.5, 0.5, 0.0, 0.0], [0.0, 0.0, 0.0, 0.5, 0.5]];
    assert_eq!(labels(frames, 3)?, [vec![1, 3], vec![2, 3], vec![1, 4]]);
    Ok(())
}

#[test]
fn zero_probability_is_ordinary() -> Result<()> {
    let nothing = (vec![], f32::NEG_INFINITY);
    let one_hot = array![
        [0.0, 1.0, 0.0],
        [1.0, 0.0, 0.0],
        [0.0, 1.0, 0.0],
        [0.0, 1.0, 0.0]
    ];
    assert_eq!(
        decode_one(one_hot, probs(4, 2))?,
        [(vec![1, 1], 0.0), nothing.clone()]
    );
    assert_eq!(
        decode_one(array![[0.5, 0.5], [0.0, 0.0], [0.5, 0.5]], probs(2, 1))?,
        std::slice::from_ref(&nothing)
    );
    assert_eq!(
        decode_one(Array2::zeros([0, 3]), probs(2, 2))?,
        [(vec![], 0.0), nothing]
    );
    // Far below the lowest half, a real labelling still beats a dead beam.
    let faint = Params {
        input: InputKind::LogProbs,
        ..probs(4, 1)
    };
    assert_eq!(
        decode_one(
            array![[f32::NEG_INFINITY, -1e5], [-1e5, f32::NEG_INFINITY]],
            faint
        )?,
        [(vec![1], -2e5)]
    );
    Ok(())
}

#[test]
fn padding_has_no_effect() -> Result<()> {
    let mut logits = reference::random_logits([9, 3, 4], 0.0, &mut SmallRng::seed_from_u64(4));
    logits.slice_mut(s![.., 0, ..]).fill(f32::NAN);
    logits.slice_mut(s![4.., 2, ..]).fill(f32::INFINITY);
    assert_eq!(
        check(
            &Device::from(Target::mk2()).strict(),
            &logits,
            &[0, 9, 4],
            params(0, 4, 2)
        )?,
        3
    );
    assert_eq!(
        check(
            &Target::mk2().into(),
            &Array3::zeros([5, 0, 4]),
            &[],
            params(0, 4, 2)
        )?,
        0
    );
    Ok(())
}

#[test]
fn one_worker_a_tile_still_extends() -> Result<()> {
    let mut spec = TargetSpec::clone(&Target::mk2());
    spec.workers = 1;
    let logits = reference::random_logits([12, 2, 6], 3.0, &mut SmallRng::seed_from_u64(5));
    assert_eq!(
        check(
            &Target::try_from(spec)?.into(),
            &logits,
            &[12, 7],
            params(0, 6, 3)
        )?,
        2
    );
    Ok(())
}

#[test]
fn a_wide_beam_matches_the_reference() -> Result<()> {
    let logits = reference::random_logits([5, 1, 40], 0.0, &mut SmallRng::seed_from_u64(6));
    assert_eq!(
        check(&Target::mk2().into(), &logits, &[5], params(3, 1024, 100))?,
        1
    );
    Ok(())
}

#[test]
fn bad_data_names_its_frame_and_entry() {
    let not_finite = |value| DataProblem::NotFinite { class: 70, value };
    let out_of_range = |value, what| DataProblem::OutOfRange {
        class: 70,
        value,
        what,
    };
    for (input, value, problem) in [
        (InputKind::Logits, f32::INFINITY, not_finite(f32::INFINITY)),
        (InputKind::Logits, f32::NAN, not_finite(f32::NAN)),
        (InputKind::Probs, f32::NAN, not_finite(f32::NAN)),
        (InputKind::Probs, -0.25, out_of_range(-0.25, "probability")),
        (InputKind::Probs, 1.02, out_of_range(1.02, "probability")),
        (
            InputKind::LogProbs,
            0.02,
            out_of_range(0.02, "log-probability"),
        ),
    ] {
        let mut data = Array3::zeros([20, 3, 100]);
        data[[13, 2, 70]] = value;
        for strategy in STRATEGIES {
            let error = decode(
                &Target::mk2().into(),
                data.view(),
                &[20; 3],
                Params {
                    input,
                    ..params(0, 2, 1)
                },
                strategy,
            )
            .unwrap_err();
            let found = error
                .downcast_ref::<poplar_sim::Error>()
                .and_then(|error| error.fault::<DataError>());
            assert_eq!(
                found.map(ToString::to_string),
                Some(
                    DataError::Frame {
                        frame: 13,
                        entry: 2,
                        problem
                    }
                    .to_string()
                )
            );
        }
    }
    let message = |data: Array3<f32>, length| {
        decode(
            &Target::mk2().into(),
            data.view(),
            &[length],
            params(0, 2, 1),
            Strategy::Staged,
        )
        .unwrap_err()
        .to_string()
    };
    assert!(
        message(Array3::from_elem([2, 1, 3], f32::NEG_INFINITY), 2)
            .contains("frame 0 of entry 0 has logits that are all -inf")
    );
    assert!(
        message(Array3::zeros([0, 1, 3]), 1)
            .contains("entry 0 has length 1, but there are only 0 frames")
    );
}

#[test]
fn bad_arguments_are_refused() {
    let shape = Shape {
        dtype: DType::F32,
        frames: 5,
        batch: 2,
        classes: 3,
    };
    for (shape, params, cause) in [
        (shape, params(3, 2, 1), "blank"),
        (shape, params(0, 0, 1), "beam width"),
        (shape, params(0, 1_000_000_000, 1), "beam width"),
        (shape, params(0, 2, 3), "top paths"),
        (
            Shape {
                dtype: DType::I32,
                ..shape
            },
            params(0, 2, 1),
            "int32",
        ),
        (
            Shape {
                frames: usize::MAX,
                ..shape
            },
            params(0, 2, 1),
            "limit",
        ),
    ] {
        let message = Plan::new(&Target::mk2(), shape, params, Strategy::Auto)
            .unwrap_err()
            .to_string();
        assert!(message.contains(cause), "{message}");
    }
}
