//! Inputs that are long or wide: their accuracy, and how they spread over tiles.

use anyhow::Result;
use ndarray::{Array3, Axis, array, s};
use poplar_sim::{Element, Target, TargetSpec, f16};
use popnn::Strategy;
use popnn::ctc::{DataError, InputKind, Params};
use tests::ctc as reference;
use tests::device::Device;

use super::{BatchBits, Case, compare, data_error, host, params, params_for, seeded_logits};

/// An hour at 50 frames a second.
const HOUR: usize = 180_000;

/// An Mk2 whose tiles are so small that inputs of a test's size must be spread.
fn small_tiles(tiles: usize, ipus: usize, kib: u64) -> Result<Device> {
    let mut spec = TargetSpec::clone(&Device::new("mk2", tiles, ipus).target);
    spec.bytes_per_tile = kib << 10;
    Ok(Target::try_from(spec)?.into())
}

#[test]
fn an_hour_of_frames_matches_the_reference() -> Result<()> {
    let logits = seeded_logits([HOUR, 1, 4], 2.0, 1);
    let log_probs = reference::log_softmax(logits.index_axis(Axis(1), 0));
    let expected = reference::best_of_long_search(log_probs.view(), 0, 3);

    let found = Case::padded(&logits, params(0, 3, 1)).decode_both(&host())?;
    let (labels, bits) = &found[0][0];
    assert!(*labels == expected.labels);

    let log_prob = f64::from(f32::from_bits(*bits));
    assert!(
        (log_prob / expected.total() - 1.0).abs() < 2e-7,
        "{log_prob}"
    );
    Ok(())
}

#[test]
fn a_close_decision_is_as_sure_after_an_hour() -> Result<()> {
    // Over the last two frames, the empty labelling has p² and the label has 1 − p².
    for (edge, winner) in [(1e-6, vec![]), (-1e-6, vec![1])] {
        let blank = std::f32::consts::FRAC_1_SQRT_2 + edge;
        let mut probs = Array3::<f32>::zeros([HOUR, 1, 2]);
        probs.slice_mut(s![.., 0, 0]).fill(0.5);
        probs
            .slice_mut(s![HOUR - 2.., 0, ..])
            .assign(&array![blank, 1.0 - blank]);

        let case = Case::padded(&probs, params_for(InputKind::Probs, 2, 1));
        assert_eq!(case.decode(&host(), Strategy::Fused)?[0][0].0, winner);
    }
    Ok(())
}

#[test]
fn a_long_output_is_spread_over_pages_and_sections() -> Result<()> {
    let mut logits = seeded_logits([9000, 2, 60], 4.0, 2);
    // A long silence makes the later labels move by several pages.
    logits.slice_mut(s![500..6000, 0, 0]).fill(30.0);
    logits.slice_mut(s![7777.., 1, ..]).fill(0.0);
    let case = Case::padded(&logits, params(0, 3, 3));

    let device = small_tiles(307, 2, 64)?;
    let plan = case.plan(&device, Strategy::Auto)?;
    let (paths, profile) = case.run(&device, &plan)?;
    assert!(paths == case.decode(&host(), Strategy::Fused)?);

    let count = |name: &str| {
        profile
            .steps
            .iter()
            .filter(|step| step.name == name)
            .count()
    };
    assert_eq!(count("ctc/frame/fetch"), 19, "{plan}");
    assert_eq!(count("ctc/output/shift"), 7, "{plan}");
    Ok(())
}

/// Decodes with each frame cut into slices, which must give the result of whole frames.
fn decode_sliced<T: Element>(data: &Array3<T>, params: Params) -> Result<BatchBits> {
    let case = Case::padded(data, params);
    let device = small_tiles(47, 1, 128)?.strict();
    let plan = case.plan(&device, Strategy::Auto)?;
    assert!(plan.to_string().contains("classes in"), "{plan}");

    let sliced = case.run(&device, &plan).map(|(paths, _)| paths);
    let whole = case.decode(&host(), Strategy::Fused);
    assert_eq!(sliced.as_ref().ok(), whole.as_ref().ok());
    assert_eq!(data_error(&sliced), data_error(&whole));
    sliced
}

/// Logits of several blocks whose best classes repeat, so that the beams' last labels matter.
fn wide_logits() -> Array3<f32> {
    let mut logits = seeded_logits([7, 2, 21_000], 0.0, 3);
    for class in [5, 6, 4095, 4096, 9000, 12_345, 16_384, 18_000, 20_999] {
        let mut column = logits.index_axis_mut(Axis(2), class);
        column.mapv_inplace(|logit| 15.0 + logit / 3.0);
    }
    logits
        .slice_mut(s![2, 0, 4096..8192])
        .fill(f32::NEG_INFINITY);
    logits.slice_mut(s![3, 0, ..4096]).fill(f32::NEG_INFINITY);
    logits
}

#[test]
fn sliced_frames_give_the_bits_of_whole_ones() -> Result<()> {
    let mut logits = wide_logits();
    logits.slice_mut(s![5.., 1, ..]).fill(-100.0);
    let params = params(12_345, 6, 3);

    compare(&decode_sliced(&logits, params)?, &logits, &[7, 5], params).assert_all();
    let doubles = logits.mapv(f64::from);
    compare(&decode_sliced(&doubles, params)?, &doubles, &[7, 5], params).assert_all();

    // These have many ties, which the merge of the slices must break by class.
    decode_sliced(&logits.mapv(|logit| f16::from_f32(logit.round())), params)?;
    decode_sliced(&logits.mapv(|logit| logit as i16), params)?;
    let probs = wide_logits().mapv(|logit| logit.round().max(0.0) / 20.0);
    decode_sliced(&probs, params_for(InputKind::Probs, 6, 3))?;
    Ok(())
}

#[test]
fn sliced_frames_are_checked_as_wholes() -> Result<()> {
    let unstated = params_for(InputKind::Unstated, 2, 1);

    // Each slice of this last frame would be padding by itself.
    let mut logits = wide_logits();
    logits.slice_mut(s![6, 0, ..]).fill(-100.0);
    logits.slice_mut(s![6, 0, ..16_384]).fill(0.0);
    let with_lengths = Case::new(&logits, &[7, 7], unstated).decode(&host(), Strategy::Fused)?;
    assert_eq!(decode_sliced(&logits, unstated)?, with_lengths);

    logits[[4, 1, 17_000]] = f32::NAN;
    assert_eq!(
        data_error(&decode_sliced(&logits, unstated)).unwrap(),
        "frame 4 of entry 1 has NaN for class 17000"
    );

    let uniform = Array3::from_elem(logits.dim(), 1.0f32 / 21_000.0);
    assert_eq!(
        data_error(&decode_sliced(&uniform, unstated)),
        Some(DataError::LooksLikeProbabilities.to_string())
    );
    Ok(())
}
