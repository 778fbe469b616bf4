//! Forced alignment against the references.
//!
//! Most log-probabilities here are multiples of a power of two. Their sums are exact, so ties are
//! real and common, and the very path must be the reference's.

use anyhow::Result;
use ndarray::{Array1, Array2, Array3, ArrayView2, Axis, array, s};
use poplar_sim::{AnyView, DType, Runner, Target, f16};
use popnn::Strategy;
use popnn::ctc::{
    AlignError, AlignOps, AlignParams, AlignPlan, Batch, DataError, Hypothesis, InputKind,
    Labellings, Layout, Shape,
};
use proptest::prelude::{any, prop_assert_eq, proptest};
use rand::prelude::*;
use tests::align::{Path, Problem};
use tests::ctc::{log_softmax, random_logits};
use tests::device::{Device, devices, seeded};

const STRATEGIES: [Strategy; 2] = [Strategy::Fused, Strategy::Staged];
const LOG_PROBS: AlignParams = AlignParams {
    input: InputKind::LogProbs,
    blank: 0,
};

fn runner(device: &Device) -> Runner {
    Runner::on(device.target.clone(), device.options.clone())
}

fn random_text(len: usize, classes: usize, blank: usize, rng: &mut SmallRng) -> Vec<u32> {
    let label = |_| ((blank + rng.random_range(1..classes)) % classes) as u32;
    (0..len).map(label).collect()
}

/// The frames of a model that hears these labels, with blank 0. Other classes are 8 to 16 nats less
/// likely.
fn speak(labels: &[u32], classes: usize, rng: &mut SmallRng) -> Array2<f32> {
    let mut heard = Vec::new();
    for &label in labels {
        heard.extend(vec![label; rng.random_range(1..3)]);
        heard.extend(vec![0; rng.random_range(1..4)]);
    }
    Array2::from_shape_fn([heard.len(), classes], |(time, class)| {
        match class == heard[time] as usize {
            true => -0.125,
            false => rng.random_range(-32..=-16) as f32 / 2.0,
        }
    })
}

fn assert_is(found: &Hypothesis, problem: &Problem<'_>, expected: &Path) {
    assert_eq!(found.labels, problem.text);
    assert_eq!(found.total, found.log_prob);
    let error = f64::from(found.log_prob) - expected.log_prob;
    assert!(error.abs() <= 1e-5 * (1.0 - expected.log_prob), "{error}");

    for (span, (start, end, confidence)) in found.spans.iter().zip(problem.spans(expected)) {
        assert_eq!((span.start, span.end), (start, end));
        assert!((f64::from(span.confidence) - confidence).abs() < 1e-5);
    }
}

/// Aligns one entry of log-probabilities with both strategies, and compares with Viterbi's path.
fn check(device: &Device, frames: ArrayView2<'_, f32>, text: &[u32]) -> Result<()> {
    let log_probs = frames.mapv(f64::from);
    let problem = Problem {
        log_probs: log_probs.view(),
        text,
        blank: 0,
    };
    let expected = problem.viterbi().expect("the text can be aligned");

    let batch = Batch::new(frames, None, None)?;
    for strategy in STRATEGIES {
        let found = runner(device).align(&batch, &[text.into()], &LOG_PROBS, strategy)?;
        assert_is(&found.hypotheses()[0][0], &problem, &expected);
    }
    Ok(())
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn any_device_finds_viterbis_path_with_the_same_bits(device in devices(), seed in any::<u64>()) {
        let rng = &mut SmallRng::seed_from_u64(seed);
        let frames = *[3, 40, 300, 700].choose(rng).unwrap();
        let entries = rng.random_range(1..4);
        let classes = *[2, 5, 40].choose(rng).unwrap();
        let blank = rng.random_range(0..classes);
        // At the larger scale, the margins drop nearly everything.
        let scale = *[0.25, 64.0].choose(rng).unwrap();
        let shape = [frames, entries, classes];
        let data = Array3::from_shape_simple_fn(shape, || rng.random_range(-6..0) as f32 * scale);
        let lengths = Array1::from_shape_simple_fn(entries, || rng.random_range(0..=frames as u32));
        let texts = Vec::from_iter(lengths.iter().map(|&length| {
            random_text(rng.random_range(0..=length.div_ceil(2)) as usize, classes, blank, rng)
        }));

        let batch = Batch::new(&data, Some(Layout::TimeMajor), Some(lengths.view().into()))?;
        let params = AlignParams { blank, ..LOG_PROBS };
        let found = Runner::new().align(&batch, &texts, &params, Strategy::Auto)?;
        for (entry, paths) in found.hypotheses().iter().enumerate() {
            let log_probs = data.slice(s![..lengths[entry] as usize, entry, ..]).mapv(f64::from);
            let problem = Problem { log_probs: log_probs.view(), text: &texts[entry], blank };
            assert_is(&paths[0], &problem, &problem.viterbi().unwrap());
        }
        for strategy in STRATEGIES {
            prop_assert_eq!(&runner(&device).align(&batch, &texts, &params, strategy)?, &found);
        }
    }
}

#[test]
fn it_is_the_best_of_every_path_or_says_why_there_is_none() -> Result<()> {
    let rng = &mut SmallRng::seed_from_u64(1);
    let mut runner = Runner::new();
    let mut outcomes = [0; 3];
    for _ in 0..300 {
        let values = [-0.5, -1.0, -1.0, -1.5, f64::NEG_INFINITY];
        let shape = [rng.random_range(0..7), 3];
        let log_probs = Array2::from_shape_simple_fn(shape, || *values.choose(rng).unwrap());
        let text = random_text(rng.random_range(0..4), 3, 0, rng);
        let problem = Problem {
            log_probs: log_probs.view(),
            text: &text,
            blank: 0,
        };
        let expected = problem.try_every_path();
        assert_eq!(problem.viterbi(), expected);

        let needed = text.len() + text.windows(2).filter(|two| two[0] == two[1]).count();
        let batch = Batch::new(&log_probs, None, None)?;
        for strategy in STRATEGIES {
            let found = runner.align(&batch, std::slice::from_ref(&text), &LOG_PROBS, strategy);
            let outcome = match (&expected, found) {
                (Some(expected), found) => {
                    assert_is(&found?.hypotheses()[0][0], &problem, expected);
                    0
                }
                (None, found) if needed > shape[0] => {
                    let error = AlignError::TooFewFrames {
                        entry: 0,
                        frames: shape[0],
                        labels: text.len(),
                        needed,
                    };
                    assert_eq!(found.unwrap_err().fault(), Some(&error));
                    1
                }
                (None, found) => {
                    let error = AlignError::Impossible { entry: 0 };
                    assert_eq!(found.unwrap_err().fault(), Some(&error));
                    2
                }
            };
            outcomes[outcome] += 1;
        }
    }
    assert!(outcomes.iter().all(|&count| count > 50), "{outcomes:?}");
    Ok(())
}

/// In each of these, the best path is thousands of nats behind some other for a long while.
#[test]
fn a_text_that_differs_from_the_speech_does_not_bend_the_path() -> Result<()> {
    let rng = &mut SmallRng::seed_from_u64(2);
    let said = random_text(900, 30, 0, rng);
    let other = random_text(900, 30, 0, rng);
    let frames = speak(&said, 30, rng);

    let texts = [
        said.clone(),
        said[400..].to_vec(),
        said[..500].to_vec(),
        [&said[..200], &said[600..]].concat(),
        [&other[..400], &said].concat(),
        [&said[..450], &other[..400], &said[450..]].concat(),
        [&said[..], &other].concat(),
        other.clone(),
    ];
    for text in texts {
        check(&Target::host().into(), frames.view(), &text)?;
    }
    Ok(())
}

#[test]
fn a_slight_preference_decides_after_any_cost() -> Result<()> {
    // The text has no label for class 2, so every path pays a million nats before the last frames.
    let mut frames = Array2::from_shape_fn([100_002, 3], |(_, class)| [-10.0f32, -1e4, 0.0][class]);
    for (earlier, start) in [(-1.0 + 1e-5, 100_000), (-1.0 - 1e-5, 100_001)] {
        let close_call = array![[-0.5, earlier, -9.0], [-0.5, -1.0, -9.0]];
        frames.slice_mut(s![100_000.., ..]).assign(&close_call);

        let batch = Batch::new(&frames, None, None)?;
        let found = Runner::new().align(&batch, &[vec![1]], &LOG_PROBS, Strategy::Auto)?;
        assert_eq!(found.hypotheses()[0][0].spans[0].start, start);
    }
    Ok(())
}

#[test]
fn every_kind_type_and_layout_of_data_is_aligned_alike() -> Result<()> {
    let rng = &mut SmallRng::seed_from_u64(3);
    let mut logits = random_logits([60, 2, 7], 4.0, rng).mapv(|x| f16::from_f32(x).to_f32());
    let texts = [random_text(20, 7, 0, rng), random_text(5, 7, 0, rng)];
    let mut log_probs = Array3::zeros(logits.dim());
    for (entry, length) in [(0, 60), (1, 41)] {
        let valid = s![..length, entry, ..];
        let normalised = log_softmax(logits.slice(valid));
        log_probs.slice_mut(valid).assign(&normalised);
        logits.slice_mut(s![length.., entry, ..]).fill(-100.0);
    }
    let probs = log_probs.mapv(|x: f64| if x == 0.0 { 0.0 } else { x.exp() as f32 });
    let halves = logits.mapv(f16::from_f32);
    let batch_major = logits.view().permuted_axes([1, 0, 2]);
    let batch_major = batch_major.as_standard_layout();

    let forms: [(AnyView<'_>, _, _); 5] = [
        (logits.view().into(), InputKind::Unstated, Layout::TimeMajor),
        (halves.view().into(), InputKind::Logits, Layout::TimeMajor),
        (
            batch_major.view().into(),
            InputKind::Logits,
            Layout::BatchMajor,
        ),
        (
            log_probs.view().into(),
            InputKind::LogProbs,
            Layout::TimeMajor,
        ),
        (probs.view().into(), InputKind::Probs, Layout::TimeMajor),
    ];
    for (data, input, layout) in forms {
        let batch = Batch::new(data, Some(layout), None)?;
        let params = AlignParams { input, blank: 0 };
        let align = |device: Device| runner(&device).align(&batch, &texts, &params, Strategy::Auto);
        let found = align(Target::host().into())?;
        assert_eq!(align(Device::new("mk2", 13, 1).strict())?, found);

        for (entry, length) in [(0, 60), (1, 41)] {
            let problem = Problem {
                log_probs: log_probs.slice(s![..length, entry, ..]),
                text: &texts[entry],
                blank: 0,
            };
            let expected = problem.viterbi().unwrap();
            assert_is(&found.hypotheses()[entry][0], &problem, &expected);
        }
    }
    Ok(())
}

#[test]
fn an_entry_that_outgrows_a_tile_is_spread_over_many() -> Result<()> {
    let rng = &mut SmallRng::seed_from_u64(4);
    for (labels, classes) in [(2500, 32), (100, 5000)] {
        let texts = [random_text(labels, classes, 0, rng)];
        let frames = speak(&texts[0], classes, rng);
        let batch = Batch::new(&frames, None, None)?;
        let align = |target: &Target, strategy| -> popnn::Result<Labellings> {
            let mut runner = runner(&target.clone().into());
            runner.align(&batch, &texts, &LOG_PROBS, strategy)
        };

        let small = Target::mk2().with_tiles(32)?;
        let on_one_tile = align(&small, Strategy::Fused).unwrap_err();
        assert!(on_one_tile.out_of_memory().is_some());
        let expected = align(&Target::host(), Strategy::Auto)?;
        assert_eq!(align(&small, Strategy::Auto)?, expected);
    }
    Ok(())
}

#[test]
fn texts_and_frames_of_many_lengths_share_a_graph() -> Result<()> {
    let rng = &mut SmallRng::seed_from_u64(5);
    let frames = speak(&random_text(200, 9, 0, rng), 9, rng);
    let mut runner = Runner::new();
    for length in (300..500).step_by(20) {
        let batch = Batch::new(frames.slice(s![..length, ..]), None, None)?;
        let texts = [random_text(length / 4, 9, 0, rng)];
        let found = runner.align(&batch, &texts, &LOG_PROBS, Strategy::Auto)?;
        let alone = Runner::new().align(&batch, &texts, &LOG_PROBS, Strategy::Auto)?;
        assert_eq!(found, alone);
        assert_eq!(found.labels.len_of(Axis(2)), length);
    }
    assert!(runner.stats().compilations <= 2);
    Ok(())
}

#[test]
fn bad_labels_frames_and_sizes_are_refused() -> Result<()> {
    let mut frames = Array3::from_elem([4, 2, 3], -1.0f32);
    let align = |frames: &Array3<f32>, texts: &[Vec<u32>]| {
        let batch = Batch::new(frames, None, None)?;
        Runner::new().align(&batch, texts, &LOG_PROBS, Strategy::Auto)
    };
    for label in [0, 3, u32::MAX] {
        let error = align(&frames, &[vec![], vec![1, label]]).unwrap_err();
        let expected = AlignError::Label {
            entry: 1,
            position: 1,
            label,
        };
        assert_eq!(error.fault(), Some(&expected));
    }
    let error = align(&frames, &[vec![1]]).unwrap_err();
    assert!(error.to_string().contains("2 entries need as many texts"));

    frames[[2, 1, 2]] = f32::NAN;
    let error = align(&frames, &[vec![1], vec![1]]).unwrap_err();
    let fault = error.fault();
    assert!(matches!(
        fault,
        Some(DataError::Frame {
            frame: 2,
            entry: 1,
            ..
        })
    ));
    Ok(())
}

#[test]
fn plans_for_usual_and_outlandish_sizes() {
    let plan = |target: Target, frames, batch, labels| {
        let shape = Shape {
            dtype: DType::F32,
            frames,
            batch,
            classes: 32,
        };
        match AlignPlan::new(&target, shape, labels, LOG_PROBS, Strategy::Auto) {
            Ok(plan) => plan.to_string(),
            Err(error) => error.to_string(),
        }
    };
    let plans = [
        plan(Target::host(), 180_000, 1, 46_000),
        plan(Target::mk2(), 180_000, 1, 46_000),
        plan(Target::mk2(), 500, 1, 150),
        plan(Target::mk2(), 500, 1472, 150),
        plan(Target::mk2(), 1_800_000, 1, 460_000),
        plan(Target::host(), 5_000_000, 1, 10),
    ];
    insta::assert_snapshot!(plans.join("\n"));
}
