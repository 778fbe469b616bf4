//! The frames and confidences of labels, against forced alignment.

use anyhow::Result;
use ndarray::{Array2, ArrayView2};
use popnn::Strategy;
use popnn::ctc::{Hypothesis, InputKind, Params};
use rand::prelude::*;
use tests::align::Problem;
use tests::ctc::log_softmax;

use super::text::Language;
use super::{Job, check_cases, host, logits, params, small_tiles};

fn timed(beam_width: usize, top_paths: usize) -> Params {
    Params {
        times: true,
        ..params(beam_width, top_paths)
    }
}

/// Checks that a path's spans are an alignment of its labels, with the right confidences. Returns
/// that alignment's log-probability.
fn check_alignment(path: &Hypothesis, log_probs: ArrayView2<'_, f64>) -> f64 {
    assert_eq!(path.spans.len(), path.labels.len());
    assert!(path.spans.is_sorted_by(|a, b| a.end <= b.start), "{path:?}");

    let mut classes = vec![0; log_probs.nrows()];
    for (&label, span) in path.labels.iter().zip(&path.spans) {
        let frames = span.start as usize..span.end as usize;
        classes[frames.clone()].fill(label);
        let probs = frames
            .clone()
            .map(|time| log_probs[[time, label as usize]].exp());
        let mean = probs.sum::<f64>() / frames.len() as f64;
        assert!((f64::from(span.confidence) / mean - 1.0).abs() < 1e-5);
    }

    let of_frame = |(time, &class): (usize, &u32)| log_probs[[time, class as usize]];
    let log_prob = classes.iter().enumerate().map(of_frame).sum();
    classes.dedup();
    classes.retain(|&class| class != 0);
    assert_eq!(classes, path.labels);
    log_prob
}

#[test]
fn a_beam_that_drops_nothing_finds_the_likeliest_alignments() -> Result<()> {
    for seed in 0..10 {
        let logits = logits(7, 3, 1.0, &mut SmallRng::seed_from_u64(seed));
        let log_probs = log_softmax(logits.view());
        let job = Job {
            logits: logits.view(),
            params: timed(260, 260),
            scoring: None,
        };

        for path in job.run(&host(), Strategy::Auto)? {
            let problem = Problem {
                log_probs: log_probs.view(),
                text: &path.labels,
                blank: 0,
            };
            let best = problem.viterbi().unwrap().log_prob;
            assert!((check_alignment(&path, log_probs.view()) - best).abs() < 1e-5);
        }
    }
    Ok(())
}

#[test]
fn times_are_valid_and_change_nothing_else() {
    check_cases(40, |device, rng| {
        let language = Language::random(rng)?;
        let logits = logits(
            rng.random_range(0..70),
            language.alphabet.classes(),
            5.0,
            rng,
        );
        let width = *[1, 2, 5, 16, 20].choose(rng).unwrap();
        let job = Job {
            logits: logits.view(),
            params: timed(width, width.min(3)),
            scoring: rng.random_bool(0.5).then_some(&language.scoring),
        };

        let mut found = job.run_everywhere(device)?;
        for path in &mut found {
            let one_path = check_alignment(path, log_softmax(logits.view()).view());
            assert!(one_path <= f64::from(path.log_prob) + 1e-4);
            path.spans.clear();
        }

        let params = params(width, width.min(3));
        assert_eq!(Job { params, ..job }.run(&host(), Strategy::Auto)?, found);
        Ok(true)
    });
}

#[test]
fn a_long_entry_is_timed_across_windows_and_pages() -> Result<()> {
    let logits = logits(3000, 5, 8.0, &mut SmallRng::seed_from_u64(1));
    let job = Job {
        logits: logits.view(),
        params: timed(6, 2),
        scoring: None,
    };

    let found = job.run(&small_tiles(37, 1).strict(), Strategy::Auto)?;
    assert_eq!(found, job.run(&host(), Strategy::Auto)?);
    check_alignment(&found[1], log_softmax(logits.view()).view());
    Ok(())
}

#[test]
fn log_probabilities_near_the_end_of_the_range_still_align() -> Result<()> {
    let rng = &mut SmallRng::seed_from_u64(2);
    let extremes = [0.0, -1.0, -2e38, f32::MIN, f32::NEG_INFINITY];
    for _ in 0..50 {
        let log_probs = Array2::from_shape_simple_fn([6, 3], || *extremes.choose(rng).unwrap());
        let job = Job {
            logits: log_probs.view(),
            params: Params {
                input: InputKind::LogProbs,
                ..timed(5, 5)
            },
            scoring: None,
        };

        let timed = job.run(&host(), Strategy::Auto)?;
        let params = Params {
            times: false,
            ..job.params
        };
        let plain = Job { params, ..job }.run(&host(), Strategy::Staged)?;
        assert!(
            timed
                .iter()
                .map(|path| &path.labels)
                .eq(plain.iter().map(|path| &path.labels))
        );
    }
    Ok(())
}
