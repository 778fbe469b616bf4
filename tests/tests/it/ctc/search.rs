//! What the search returns: for any input, for ties, and at the edges.

use std::cell::RefCell;

use anyhow::Result;
use ndarray::{Array2, Array3, Axis, array, s};
use poplar_sim::{DType, Target, TargetSpec};
use popnn::Strategy;
use popnn::ctc::{InputKind, Params, Plan, Shape};
use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use rand::prelude::*;
use tests::ctc as reference;
use tests::device::{Device, devices, seeded};

use super::{
    BatchBits, Case, STRATEGIES, Tally, check, decode_one, host, mk2, params, params_for,
    seeded_logits,
};

fn probs(beam_width: usize, top_paths: usize) -> Params {
    params_for(InputKind::Probs, beam_width, top_paths)
}

fn random_lengths(batch: usize, frames: usize, rng: &mut SmallRng) -> Vec<u32> {
    let length = |_| rng.random_range(0..=frames as u32);
    (0..batch).map(length).collect()
}

proptest! {
    #![proptest_config(seeded(120))]

    #[test]
    fn the_references_sum_all_alignments(frames in 0..6usize, classes in 1..5usize, seed: u64) {
        let logits = seeded_logits([frames, 1, classes], 0.0, seed).remove_axis(Axis(1));
        let log_probs = reference::log_softmax(logits.view());
        let blank = seed as usize % classes;
        let exact = reference::all_labellings(log_probs.view(), blank);

        let beams = reference::search(log_probs.view(), blank, exact.len()).beams;
        prop_assert_eq!(beams.len(), exact.len());
        for beam in &beams {
            prop_assert!((beam.total() - exact[&beam.labels]).abs() < 1e-12);
        }

        let best = reference::best_of_long_search(log_probs.view(), blank, exact.len());
        prop_assert_eq!(&best, &beams[0]);
    }

    /// Few distinct values make ties common, which only the tie rule settles.
    #[test]
    fn bits_depend_on_neither_the_device_nor_the_batch(device in devices(), seed: u64) {
        let rng = &mut SmallRng::seed_from_u64(seed);
        let frames = rng.random_range(1..200);
        let batch = rng.random_range(1..6);
        let classes = rng.random_range(2..40);
        let quarter = || rng.random_range(0..4) as f32 / 4.0;
        let data = Array3::from_shape_simple_fn([frames, batch, classes], quarter);
        let lengths = random_lengths(batch, frames, rng);
        let params = Params {
            input: *[InputKind::Logits, InputKind::Probs].choose(rng).unwrap(),
            ..params(rng.random_range(0..classes), rng.random_range(3..12), 3)
        };

        let alone = |entry: usize| {
            let data = data.slice(s![..lengths[entry] as usize, entry..=entry, ..]).to_owned();
            let case = Case::new(&data, &lengths[entry..=entry], params);
            case.decode(&host(), Strategy::Fused).unwrap().remove(0)
        };
        let expected: BatchBits = (0..batch).map(alone).collect();

        let strategy = *STRATEGIES.choose(rng).unwrap();
        let found = Case::new(&data, &lengths, params).decode(&device, strategy).unwrap();
        prop_assert_eq!(found, expected);
    }
}

#[test]
fn any_device_matches_the_reference() -> Result<()> {
    let tally = RefCell::new(Tally::default());
    let cases = (devices(), any::<u64>());
    let outcome = TestRunner::new(seeded(120)).run(&cases, |(device, seed)| {
        let compared = check_flat_logits(&device, seed).unwrap();
        tally.borrow_mut().add(compared);
        Ok(())
    });

    outcome.map_err(|failure| anyhow::anyhow!("{failure}"))?;
    tally.into_inner().assert_most();
    Ok(())
}

/// Flat logits keep prefixes leaving the beam and coming back.
fn check_flat_logits(device: &Device, seed: u64) -> Result<Tally> {
    let rng = &mut SmallRng::seed_from_u64(seed);
    let frames = rng.random_range(0..60);
    let batch = rng.random_range(1..4);
    let classes = *[1, 2, 3, 3, 4, 9, 70, 300].choose(rng).unwrap();

    let mut logits = reference::random_logits([frames, batch, classes], 0.0, rng);
    logits *= rng.random_range(0.2..0.8);
    for logit in logits.slice_mut(s![.., .., 1..]) {
        if rng.random_ratio(1, 20) {
            *logit = f32::NEG_INFINITY;
        }
    }

    let lengths = random_lengths(batch, frames, rng);
    let blank = rng.random_range(0..classes);
    let width = rng.random_range(1..20);
    let paths = rng.random_range(1..=width);
    check(device, &logits, &lengths, params(blank, width, paths))
}

/// A lone beam's shortlists leave out whatever the blank beats, which is nothing, some or all.
#[test]
fn a_lone_beam_matches_the_reference_however_likely_the_blank() -> Result<()> {
    let rng = &mut SmallRng::seed_from_u64(3);
    let mut tally = Tally::default();
    for classes in [5, 200, 700, 4200] {
        for blank in [0, classes / 2, classes - 1] {
            let mut logits = reference::random_logits([24, 2, classes], 0.0, rng);
            for mut frame in logits.rows_mut() {
                let best = frame.fold(f32::MIN, |best, &logit| best.max(logit));
                let lead = [f32::NEG_INFINITY, -3.0, -0.2, 0.2].choose(rng).unwrap();
                frame[blank] = best + lead;
            }
            for device in [host(), mk2()] {
                tally.add(check(&device, &logits, &[24, 13], params(blank, 1, 1))?);
            }
        }
    }
    tally.assert_most();
    Ok(())
}

/// The likeliest class often repeats the last label, so that one a little under it can win.
#[test]
fn a_lone_beam_matches_the_reference_when_a_runner_up_wins() -> Result<()> {
    let rng = &mut SmallRng::seed_from_u64(4);
    let mut tally = Tally::default();
    for classes in [70, 300, 4200] {
        let mut logits = reference::random_logits([150, 1, classes], 0.0, rng) - 20.0;
        for mut frame in logits.rows_mut() {
            frame[1] = 0.0;
            frame[0] = rng.random_range(-3.0..-0.5);
            frame[classes - 1] = rng.random_range(-0.8..-0.1);
        }
        tally.add(check(&host(), &logits, &[150], params(0, 1, 1))?);

        let log_probs = reference::log_softmax(logits.index_axis(Axis(1), 0));
        let expected = reference::search(log_probs.view(), 0, 1)
            .beams
            .remove(0)
            .labels;
        assert!(expected.contains(&(classes as u32 - 1)));

        let log_probs = log_probs
            .mapv(|log_prob| log_prob as f32)
            .insert_axis(Axis(1));
        let kinds = [
            (InputKind::Probs, log_probs.mapv(f32::exp)),
            (InputKind::LogProbs, log_probs),
        ];
        for (kind, data) in kinds {
            let found = Case::new(&data, &[150], params_for(kind, 1, 1)).decode_both(&host())?;
            assert_eq!(found[0][0].0, expected, "{kind:?} of {classes} classes");
        }
    }
    tally.assert_most();
    Ok(())
}

#[test]
fn the_worked_example() -> Result<()> {
    let rounded = |paths: Vec<(Vec<u32>, f32)>| -> Vec<_> {
        let round = |(labels, log_prob): (_, f32)| (labels, (log_prob * 1e4).round() as i32);
        paths.into_iter().map(round).collect()
    };

    let frames = array![[0.5f32, 0.3, 0.2], [0.4, 0.35, 0.25], [0.1, 0.2, 0.7]];
    let wide = decode_one(frames.clone(), probs(3, 3))?;
    assert_eq!(
        rounded(wide),
        [(vec![2], -12448), (vec![1, 2], -12730), (vec![1], -19951)]
    );

    let narrow = decode_one(frames.mapv(f32::ln), params_for(InputKind::LogProbs, 1, 1))?;
    assert_eq!(rounded(narrow), [(vec![2], -19661)]);
    Ok(())
}

#[test]
fn ties_go_to_copies_then_lower_classes_then_better_beams() -> Result<()> {
    let labels = |frames: Array2<f32>| -> Result<Vec<_>> {
        let paths = decode_one(frames, probs(3, 3))?;
        Ok(paths.into_iter().map(|(labels, _)| labels).collect())
    };

    let uniform = array![[0.25, 0.25, 0.25, 0.25]];
    assert_eq!(labels(uniform)?, [vec![], vec![1], vec![2]]);

    let two_pairs = array![[0.0, 0.5, 0.5, 0.0, 0.0], [0.0, 0.0, 0.0, 0.5, 0.5]];
    assert_eq!(labels(two_pairs)?, [vec![1, 3], vec![2, 3], vec![1, 4]]);
    Ok(())
}

#[test]
fn zero_probability_is_ordinary() -> Result<()> {
    const NEVER: f32 = f32::NEG_INFINITY;

    let one_hot = array![[0f32, 1., 0.], [1., 0., 0.], [0., 1., 0.], [0., 1., 0.]];
    assert_eq!(
        decode_one(one_hot, probs(4, 2))?,
        [(vec![1, 1], 0.0), (vec![], NEVER)]
    );

    let dead_end = array![[0.5f32, 0.5], [0.0, 0.0], [0.5, 0.5]];
    assert_eq!(decode_one(dead_end, probs(2, 1))?, [(vec![], NEVER)]);

    let no_frames = Array2::<f32>::zeros([0, 3]);
    assert_eq!(
        decode_one(no_frames, probs(2, 2))?,
        [(vec![], 0.0), (vec![], NEVER)]
    );

    // However faint it is, a real labelling beats a dead beam and has a finite log-probability.
    for (faint, total) in [(-1e5, -2e5), (f32::MIN, f32::MIN)] {
        let frames = array![[NEVER, faint], [faint, NEVER]];
        let paths = decode_one(frames, params_for(InputKind::LogProbs, 4, 1))?;
        assert_eq!(paths, [(vec![1], total)]);
    }
    Ok(())
}

#[test]
fn a_batch_may_have_no_entries() -> Result<()> {
    let data = Array3::<f32>::zeros([5, 0, 4]);
    let params = params_for(InputKind::Unstated, 4, 2);
    for case in [Case::new(&data, &[], params), Case::padded(&data, params)] {
        assert!(case.decode_both(&mk2())?.is_empty());
    }
    Ok(())
}

#[test]
fn one_worker_a_tile_still_extends() -> Result<()> {
    let mut spec = TargetSpec::clone(&Target::mk2());
    spec.workers = 1;
    let device = Target::try_from(spec)?.into();

    let logits = seeded_logits([12, 2, 6], 3.0, 5);
    check(&device, &logits, &[12, 7], params(0, 6, 3))?.assert_all();
    Ok(())
}

#[test]
fn a_wide_beam_matches_the_reference() -> Result<()> {
    let logits = seeded_logits([5, 1, 40], 0.0, 6);
    check(&mk2(), &logits, &[5], params(3, 1024, 100))?.assert_all();
    Ok(())
}

#[test]
fn bad_arguments_are_refused() {
    let shape = Shape {
        dtype: DType::F32,
        frames: 5,
        batch: 2,
        classes: 3,
    };
    let endless = Shape {
        frames: usize::MAX,
        ..shape
    };

    for (shape, params, cause) in [
        (shape, params(3, 2, 1), "blank"),
        (shape, params(0, 0, 1), "beam width"),
        (shape, params(0, 1_000_000_000, 1), "beam width"),
        (shape, params(0, 2, 3), "top paths"),
        (endless, params(0, 2, 1), "limit"),
    ] {
        let error = Plan::new(&Target::mk2(), shape, params, Strategy::Auto).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}
