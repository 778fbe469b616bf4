//! The reusable decoder.

use anyhow::Result;
use ndarray::{Array2, Axis, ShapeBuilder, s};
use poplar_sim::{Options, Target, f16};
use popnn::Strategy;
use popnn::ctc::{Decoder, Hypothesis};
use rand::prelude::*;
use tests::ctc::random_logits;

use super::{Paths, decode, params};

fn bits(entries: Vec<Vec<Hypothesis>>) -> Paths {
    entries
        .into_iter()
        .map(|paths| {
            paths
                .into_iter()
                .map(|path| (path.labels, path.log_prob.to_bits()))
                .collect()
        })
        .collect()
}

#[test]
fn every_memory_order_gives_the_graphs_bits() -> Result<()> {
    let (logits, params) = (
        random_logits([30, 3, 9], 2.0, &mut SmallRng::seed_from_u64(1)),
        params(8, 6, 2),
    );
    let expected = decode(
        &Target::mk2().into(),
        logits.view(),
        &[30, 7, 19],
        params,
        Strategy::Staged,
    )?;
    let batch_major = logits
        .view()
        .permuted_axes([1, 0, 2])
        .as_standard_layout()
        .into_owned()
        .permuted_axes([1, 0, 2]);
    let mut fortran = ndarray::Array3::zeros(logits.dim().f());
    fortran.assign(&logits);
    let mirrored = logits
        .slice(s![..;-1, .., ..;-1])
        .as_standard_layout()
        .into_owned();
    let mut reused = Decoder::on(
        Target::mk1(),
        Options {
            strict: true,
            ..Options::default()
        },
        params,
    )?;
    for view in [
        logits.view(),
        batch_major.view(),
        fortran.view(),
        mirrored.slice(s![..;-1, .., ..;-1]),
    ] {
        assert_eq!(
            bits(Decoder::new(params)?.decode_batch(view, &[30, 7, 19])?),
            expected
        );
        assert_eq!(bits(reused.decode_batch(view, &[30, 7, 19])?), expected);
    }
    Ok(())
}

#[test]
fn varying_lengths_seldom_compile() -> Result<()> {
    let rng = &mut SmallRng::seed_from_u64(2);
    let (logits, mut decoder) = (
        random_logits([500, 1, 5], 4.0, rng).mapv(f16::from_f32),
        Decoder::new(params(0, 4, 1))?,
    );
    for _ in 0..100 {
        let frames = logits.slice(s![rng.random_range(0..499).., .., ..]);
        let expected = decode(
            &Target::host().into(),
            frames,
            &[frames.dim().0 as u32],
            params(0, 4, 1),
            Strategy::Fused,
        )?;
        assert_eq!(
            bits(vec![decoder.decode(frames.index_axis(Axis(1), 0))?]),
            expected
        );
    }
    assert!(decoder.compilations() <= 6);
    Ok(())
}

#[test]
fn an_error_leaves_it_usable() -> Result<()> {
    let mut decoder = Decoder::new(params(0, 4, 3))?;
    let mut frames = Array2::<f32>::zeros([1, 2]);
    frames[[0, 1]] = f32::NAN;
    assert!(
        decoder
            .decode(frames.view())
            .unwrap_err()
            .to_string()
            .contains("frame 0 of entry 0 has NaN")
    );
    assert!(
        decoder
            .decode_batch(frames.view().insert_axis(Axis(1)), &[2])
            .unwrap_err()
            .to_string()
            .contains("length 2")
    );
    assert!(
        decoder
            .decode(Array2::<i32>::zeros([1, 2]).view())
            .unwrap_err()
            .to_string()
            .contains("int32")
    );
    frames[[0, 1]] = 0.0;
    let labels: Vec<_> = decoder
        .decode(frames.view())?
        .into_iter()
        .map(|path| path.labels)
        .collect();
    assert_eq!(labels, [vec![], vec![1]]);
    Ok(())
}
