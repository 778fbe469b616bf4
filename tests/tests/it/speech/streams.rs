//! Streams, against one call.

use anyhow::Result;
use ndarray::{Array2, Axis, array, aview1, s};
use poplar_sim::Target;
use popnn::Strategy;
use popnn::ctc::{
    Batch, CtcOps, DataError, DataProblem, Hypothesis, InputKind, Layout, Params, Scoring, Stream,
    TextParams, Vocabulary,
};
use rand::prelude::*;
use tests::device::Device;

use super::text::Language;
use super::{Job, check_cases, host, logits, params, runner_on};

fn stream_of(job: &Job<'_>, device: &Device) -> Result<Stream> {
    Ok(Stream::new(
        &runner_on(device),
        job.params,
        job.scoring.cloned(),
    )?)
}

/// Feeds random chunks, and checks after each that nothing settled has changed.
fn feed_in_chunks(
    stream: &mut Stream,
    job: &Job<'_>,
    rng: &mut SmallRng,
) -> Result<Vec<Hypothesis>> {
    let mut so_far = Vec::new();
    let mut rest = job.logits;
    while rest.nrows() > 0 {
        let len = *[0, 1, 2, 7, 100].choose(rng).unwrap();
        let chunk;
        (chunk, rest) = rest.split_at(Axis(0), len.min(rest.nrows()));
        stream.feed(chunk)?;
        so_far.push((stream.best()?.unwrap(), stream.settled()));
    }

    let paths = stream.finish()?;
    assert!(so_far.is_sorted_by_key(|(_, settled)| *settled));
    for (best, settled) in so_far {
        for path in &paths {
            assert_eq!(path.labels[..settled], best.labels[..settled]);
            if job.params.times {
                assert_eq!(path.spans[..settled], best.spans[..settled]);
            }
        }
    }
    Ok(paths)
}

#[test]
fn any_cutting_gives_the_bits_of_one_call() {
    check_cases(50, |device, rng| {
        let language = Language::random(rng)?;
        let mut logits = logits(
            rng.random_range(0..200),
            language.alphabet.classes(),
            7.0,
            rng,
        );
        // Frames of zeros are padding at the end, and data anywhere else.
        for _ in 0..rng.random_range(0..3) {
            let start = rng.random_range(0..=logits.nrows());
            let end = logits.nrows().min(start + rng.random_range(0..150));
            logits.slice_mut(s![start..end, ..]).fill(0.0);
        }

        let width = *[1, 2, 5, 16, 20].choose(rng).unwrap();
        let job = Job {
            logits: logits.view(),
            params: Params {
                times: rng.random(),
                margin: *[f32::INFINITY, 3.0].choose(rng).unwrap(),
                ..params(width, width.min(3))
            },
            scoring: rng.random_bool(0.5).then_some(&language.scoring),
        };

        let expected = job.run(&host(), Strategy::Auto)?;
        let stream = &mut stream_of(&job, device)?;
        assert_eq!(feed_in_chunks(stream, &job, rng)?, expected);
        assert_eq!(feed_in_chunks(stream, &job, rng)?, expected);
        Ok(true)
    });
}

/// Clear frames after one that can never be decided, which a plain search never settles.
fn one_early_doubt(frames: usize) -> Array2<f32> {
    let mut logits = Array2::from_elem([frames, 4], -30.0);
    logits.row_mut(0).assign(&array![-30.0, -30.0, 0.0, -0.1]);
    for time in 1..frames {
        logits[[time, [1, 0, 2, 0, 3][time % 5]]] = 0.0;
    }
    logits
}

#[test]
fn labels_in_doubt_can_outgrow_the_first_graph() -> Result<()> {
    let logits = one_early_doubt(1500);
    for (device, times) in [(host(), true), (Device::new("mk2", 5, 1).strict(), false)] {
        let job = Job {
            logits: logits.view(),
            params: Params {
                times,
                ..params(2, 2)
            },
            scoring: None,
        };
        let mut stream = stream_of(&job, &device)?;
        stream.feed(&logits)?;

        assert_eq!(stream.settled(), 0);
        assert!(stream.stats().compilations > 2);
        assert_eq!(stream.finish()?, job.run(&host(), Strategy::Auto)?);
    }
    Ok(())
}

#[test]
fn a_scored_stream_drops_twins_and_so_stays_flat() -> Result<()> {
    let alphabet = Vocabulary::from_tokens(["|", "A", "T"]).alphabet(4, Some(0))?;
    let scoring = Scoring::text(&alphabet, &TextParams::default())?;
    let logits = one_early_doubt(6000);
    let mut job = Job {
        logits: logits.view(),
        params: params(2, 1),
        scoring: Some(&scoring),
    };

    let mut stream = stream_of(&job, &host())?;
    stream.feed(logits.slice(s![..2000, ..]))?;
    let compilations = stream.stats().compilations;
    let mut labels: Vec<u32> = Vec::new();
    for chunk in logits.slice(s![2000.., ..]).axis_chunks_iter(Axis(0), 100) {
        stream.feed(chunk)?;
        let best = stream.best()?.unwrap();
        assert!(best.labels.len() - stream.settled() < 64);

        labels.extend(&best.labels[..stream.settled()]);
        stream.forget(usize::MAX);
    }
    labels.extend(&stream.finish()?[0].labels);
    assert_eq!(stream.stats().compilations, compilations);
    let expected = job.run(&host(), Strategy::Auto)?.remove(0).labels;
    assert_eq!(labels.len(), expected.len());
    assert!(labels == expected);

    // A twin that is wanted as a second path stays.
    job.params = params(2, 2);
    let paths = job.run_everywhere(&Target::mk1().into())?;
    assert_eq!([paths[0].labels[0], paths[1].labels[0]], [2, 3]);
    assert_eq!(paths[0].labels[1..], paths[1].labels[1..]);
    Ok(())
}

#[test]
fn a_batch_in_chunks_gives_the_arrays_of_one_call() -> Result<()> {
    let mut data = tests::ctc::random_logits([3, 40, 6], 5.0, &mut SmallRng::seed_from_u64(1));
    data.slice_mut(s![1, 25.., ..]).fill(-100.0);
    let params = Params {
        times: true,
        ..params(4, 2)
    };

    for lengths in [None, Some(aview1(&[40u8, 30, 0]).into())] {
        let batch = Batch::new(&data, Some(Layout::BatchMajor), lengths)?;
        let runner = &mut runner_on(&Device::new("mk2", 7, 1));
        let mut stream = Stream::new(runner, params, None)?;
        let found = stream.decode_in_chunks(&batch, 7)?;
        assert_eq!(found, runner.beam_search(&batch, &params, Strategy::Auto)?);

        let profile = stream.profile().unwrap();
        stream.decode_in_chunks(&batch, 7)?;
        assert_eq!(stream.profile().unwrap().cycles, profile.cycles);
        let grow = profile
            .steps
            .iter()
            .find(|step| step.name == "ctc/grow")
            .unwrap();
        assert!(grow.executions >= 10);
    }
    Ok(())
}

#[test]
fn a_bad_chunk_is_named_and_loses_nothing() -> Result<()> {
    let mut stream = Stream::new(&runner_on(&host()), params(4, 1), None)?;
    assert!(stream.finish()?[0].labels.is_empty());
    stream.feed(&array![[0.0f32, 9.0, 0.0], [9.0, 0.0, 0.0]])?;

    let error = stream.feed(&array![[9.0, 0.0, 0.0], [f32::INFINITY, 0.0, 0.0]]);
    let expected = DataError::Frame {
        frame: 3,
        entry: 0,
        problem: DataProblem::NotFinite {
            class: 0,
            value: f64::INFINITY,
        },
    };
    assert_eq!(error.unwrap_err().fault(), Some(&expected));

    let wider = stream.feed(&array![[0.0f32, 0.0, 0.0, 1.0]]).unwrap_err();
    assert!(wider.to_string().contains("earlier ones had 3"));
    assert!(stream.feed(&array![1.0f32, 2.0, 3.0]).is_err());

    stream.feed(&array![[[0.0f32, 0.0, 9.0], [9.0, 0.0, 0.0]]])?;
    assert_eq!(stream.frames(), 4);
    assert_eq!(stream.finish()?[0].labels, [1, 2]);
    Ok(())
}

#[test]
fn probabilities_of_an_unstated_kind_are_refused_early() -> Result<()> {
    let params = Params::new(InputKind::Unstated, 0);
    let mut stream = Stream::new(&runner_on(&host()), params, None)?;
    let refusal = Some(&DataError::LooksLikeProbabilities);

    stream.feed(&Array2::from_elem([3, 4], 0.25f32))?;
    assert_eq!(stream.finish().unwrap_err().fault(), refusal);

    stream.restart();
    let error = stream.feed(&Array2::from_elem([50, 4], 0.25f32));
    assert_eq!(error.unwrap_err().fault(), refusal);

    stream.feed(&array![[-1.0f32, 9.0, 0.0, 0.0]])?;
    assert_eq!(stream.finish()?[0].labels, [1]);
    Ok(())
}
