//! The search on host arrays, through a decoder and through a runner.

use anyhow::Result;
use ndarray::{Array2, Array3, ArrayView3, Axis, ShapeBuilder, s};
use poplar_sim::{Runner, f16};
use popnn::Strategy;
use popnn::ctc::{Batch, CtcOps, Decoder, Hypothesis, InputKind, Layout};
use rand::prelude::*;
use tests::device::Device;

use super::{BatchBits, Case, STRATEGIES, host, mk2, params, params_for, seeded_logits};

fn bits(entries: Vec<Vec<Hypothesis>>) -> BatchBits {
    let of_path = |path: Hypothesis| (path.labels, path.log_prob.to_bits());
    let of_entry = |paths: Vec<_>| paths.into_iter().map(of_path).collect();
    entries.into_iter().map(of_entry).collect()
}

/// The same numbers, stored as `[batch, time, classes]`.
fn batch_major(data: ArrayView3<'_, f32>) -> Array3<f32> {
    data.permuted_axes([1, 0, 2])
        .as_standard_layout()
        .into_owned()
}

#[test]
fn every_memory_order_gives_the_graphs_bits() -> Result<()> {
    let logits = seeded_logits([30, 3, 9], 2.0, 1);
    let params = params(8, 6, 2);
    let expected = Case::new(&logits, &[30, 7, 19], params).decode(&mk2(), Strategy::Staged)?;

    let by_entry = batch_major(logits.view());
    let mut fortran = Array3::zeros(logits.dim().f());
    fortran.assign(&logits);
    let backwards = s![..;-1, .., ..;-1];
    let mirrored = logits.slice(backwards).as_standard_layout().into_owned();

    let Device { target, options } = Device::new("mk1", 40, 1).strict();
    let mut simulated = Decoder::on(target, options, params)?;
    let mut reused = Decoder::new(params)?;
    for view in [
        logits.view(),
        by_entry.view().permuted_axes([1, 0, 2]),
        fortran.view(),
        mirrored.slice(backwards),
    ] {
        for decoder in [&mut Decoder::new(params)?, &mut reused, &mut simulated] {
            assert_eq!(bits(decoder.decode_batch(view, &[30, 7, 19])?), expected);
        }
    }
    Ok(())
}

#[test]
fn varying_lengths_seldom_compile() -> Result<()> {
    let logits = seeded_logits([500, 1, 5], 4.0, 2).mapv(f16::from_f32);
    let params = params(0, 4, 1);
    let mut decoder = Decoder::new(params)?;

    let rng = &mut SmallRng::seed_from_u64(2);
    for _ in 0..100 {
        let frames = logits.slice(s![rng.random_range(0..498).., .., ..]);
        let expected = Case::padded(&frames.to_owned(), params).decode(&host(), Strategy::Fused)?;
        let found = decoder.decode(frames.index_axis(Axis(1), 0))?;
        assert_eq!(bits(vec![found]), expected);
    }

    // One for the first shape, and one for each power of two from 32 to 512.
    assert!(decoder.compilations() <= 6);
    Ok(())
}

/// The graph has room for frames that the array lacks. What follows it in memory must not be read.
#[test]
fn a_stream_of_batches_is_read_where_it_lies() -> Result<()> {
    let mut logits = seeded_logits([250, 3, 300], 4.0, 3);
    logits.slice_mut(s![150.., 1, ..]).fill(0.0);
    let params = params_for(InputKind::Unstated, 3, 2);

    let rng = &mut SmallRng::seed_from_u64(3);
    for strategy in STRATEGIES {
        let mut runner = Runner::new();
        for _ in 0..12 {
            let frames = rng.random_range(129..250);
            let part = logits.slice(s![..frames, .., ..]);
            let expected = Case::padded(&part.to_owned(), params).decode(&host(), strategy)?;

            let by_entry = batch_major(part);
            let lengths = ndarray::array![frames, frames.min(150), frames].mapv(|n| n as i64);
            for (data, layout, lengths) in [
                (part, Layout::TimeMajor, None),
                (by_entry.view(), Layout::BatchMajor, None),
                (
                    by_entry.view(),
                    Layout::BatchMajor,
                    Some(lengths.view().into()),
                ),
                (part.permuted_axes([1, 0, 2]), Layout::BatchMajor, None),
            ] {
                let batch = Batch::new(data, Some(layout), lengths)?;
                let found = runner.beam_search(&batch, &params, strategy)?;
                assert_eq!(found.labels.dim(), (3, 2, frames));
                assert!(found.labels.is_standard_layout());
                assert_eq!(bits(found.hypotheses()), expected);
            }
        }

        // Each of the four forms has a roomy graph, and each kind of batch's first call an exact one.
        assert!(runner.stats().compilations <= 7);
        assert_eq!(runner.stats().copied_bytes, 0);
    }
    Ok(())
}

#[test]
fn a_decoder_without_lengths_skips_the_padding() -> Result<()> {
    let mut logits = seeded_logits([20, 2, 5], 2.0, 4);
    logits.slice_mut(s![13.., 0, ..]).fill(-100.0);
    let mut decoder = Decoder::new(params(4, 4, 2))?;

    let expected = decoder.decode_batch(logits.view(), &[13, 20])?;
    assert_eq!(decoder.decode_padded(logits.view())?, expected);
    assert_eq!(decoder.decode(logits.index_axis(Axis(1), 0))?, expected[0]);
    assert_ne!(decoder.decode_batch(logits.view(), &[20, 20])?, expected);
    Ok(())
}

#[test]
fn an_error_leaves_it_usable() -> Result<()> {
    let mut decoder = Decoder::new(params(0, 4, 3))?;
    let mut frames = Array2::<f32>::ones([1, 2]);

    frames[[0, 1]] = f32::NAN;
    let error = decoder.decode(frames.view()).unwrap_err();
    assert!(error.to_string().contains("frame 0 of entry 0 has NaN"));

    let batch = frames.view().insert_axis(Axis(1));
    let error = decoder.decode_batch(batch, &[2]).unwrap_err();
    assert!(error.to_string().contains("length 2"));

    frames[[0, 1]] = 1.0;
    let paths = decoder.decode(frames.view())?;
    let labels: Vec<_> = paths.into_iter().map(|path| path.labels).collect();
    assert_eq!(labels, [vec![], vec![1]]);
    Ok(())
}
