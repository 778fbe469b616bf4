//! Data as users have it: padded, of an unstated kind, of any type, in either layout, or bad.

use anyhow::Result;
use ndarray::{Array3, ArrayD, Axis, array, s};
use poplar_sim::{AnyView, Bool, f16};
use popnn::Strategy;
use popnn::ctc::{Batch, BatchError, DataError, DataProblem, InputKind, Layout, Params};
use proptest::prelude::*;
use rand::prelude::*;
use tests::device::{Device, devices, seeded};

use super::{Case, check, data_error, decode_one, host, mk2, params, params_for, seeded_logits};

fn softmax(logits: &Array3<f32>) -> Array3<f32> {
    let mut probs = logits.mapv(f32::exp);
    for mut frame in probs.rows_mut() {
        frame /= frame.sum();
    }
    probs
}

#[test]
fn frames_past_a_length_have_no_effect() -> Result<()> {
    let mut logits = seeded_logits([9, 3, 4], 0.0, 4);
    logits.slice_mut(s![.., 0, ..]).fill(f32::NAN);
    logits.slice_mut(s![4.., 2, ..]).fill(f32::INFINITY);

    check(&mk2().strict(), &logits, &[0, 9, 4], params(0, 4, 2))?.assert_all();
    Ok(())
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn padding_gives_the_bits_of_the_lengths_that_it_implies(device in devices(), seed: u64) {
        let rng = &mut SmallRng::seed_from_u64(seed);
        let frames = rng.random_range(0..40);
        let batch = rng.random_range(1..4);
        let probs = softmax(&seeded_logits([frames, batch, 5], 0.0, seed));
        let (input, mut data) = match seed % 3 {
            0 => (InputKind::Probs, probs),
            1 => (InputKind::LogProbs, probs.mapv(f32::ln)),
            _ => (InputKind::Unstated, probs.mapv(f32::ln)),
        };

        let mut lengths = Vec::new();
        for mut entry in data.axis_iter_mut(Axis(1)) {
            let length = rng.random_range(0..=frames);
            for mut frame in entry.slice_mut(s![length.., ..]).rows_mut() {
                frame.fill(*[0.0, -0.0, -100.0].choose(rng).unwrap());
            }
            lengths.push(length as u32);
        }

        let params = params_for(input, 4, 2);
        let expected = Case::new(&data, &lengths, params).decode(&host(), Strategy::Fused).unwrap();
        prop_assert_eq!(Case::padded(&data, params).decode_both(&device).unwrap(), expected);
    }
}

#[test]
fn only_whole_trailing_frames_are_padding() -> Result<()> {
    let frames = array![[0f32, 9., 0.], [0., 0., 0.], [0., 0., 9.], [0., -100., 0.]];
    let data = frames.insert_axis(Axis(1));
    let decode = |case: Case<'_, f32>| case.decode_both(&mk2().strict());
    assert_eq!(
        decode(Case::padded(&data, params(0, 4, 4)))?,
        decode(Case::new(&data, &[4], params(0, 4, 4)))?
    );

    let probs = array![[[0.5, 0.5]], [[-100.0, -100.0]], [[0.5, 0.5]]];
    let result = decode(Case::padded(&probs, params_for(InputKind::Probs, 2, 1)));
    assert!(
        data_error(&result)
            .unwrap()
            .starts_with("frame 1 of entry 0 has -100")
    );
    Ok(())
}

#[test]
fn unstated_input_is_refused_if_most_valid_frames_are_probabilities() -> Result<()> {
    let refusal = Some(DataError::LooksLikeProbabilities.to_string());
    let unstated = params_for(InputKind::Unstated, 3, 1);
    let logits = seeded_logits([10, 2, 6], 0.0, 1);

    for device in [host(), mk2().strict(), Device::new("mk1", 3, 2)] {
        // Of the 14 valid frames, this many of the first entry's are probabilities.
        for (count, is_refused) in [(0, false), (7, false), (8, true)] {
            let mut data = logits.clone();
            let probs = softmax(&logits) * 1.009;
            for frames in [s![..count, 0, ..], s![4.., 1, ..]] {
                data.slice_mut(frames).assign(&probs.slice(frames));
            }

            let found = Case::new(&data, &[10, 4], unstated).decode_both(&device);
            let stated = Case::new(&data, &[10, 4], params(0, 3, 1)).decode_both(&device)?;
            if is_refused {
                assert_eq!(data_error(&found), refusal);
            } else {
                assert_eq!(found?, stated);
            }
        }
    }

    let mut mostly_padding = softmax(&logits).mapv(f64::from);
    mostly_padding.slice_mut(s![2.., .., ..]).fill(0.0);
    let found = Case::padded(&mostly_padding, unstated).decode_both(&mk2());
    assert_eq!(data_error(&found), refusal);

    // Neither of these is probabilities: one has a negative number, and one sums to too little.
    for frame in [array![[0.6f32, 0.6, -0.2]], array![[0.5, 0.2, 0.28]]] {
        assert_eq!(
            decode_one(frame.clone(), unstated)?,
            decode_one(frame, params(0, 3, 1))?
        );
    }
    Ok(())
}

#[test]
fn halves_are_decoded_in_single_precision() -> Result<()> {
    let halves = seeded_logits([15, 3, 21], 10.0, 3).mapv(f16::from_f32);
    let singles = halves.mapv(f32::from);
    let lengths = [15, 0, 8];
    let device = mk2().strict();

    check(&device, &singles, &lengths, params(4, 3, 2))?.assert_all();
    assert_eq!(
        Case::new(&halves, &lengths, params(4, 3, 2)).decode_both(&device)?,
        Case::new(&singles, &lengths, params(4, 3, 2)).decode_both(&device)?
    );
    Ok(())
}

#[test]
fn doubles_are_rounded_only_once_they_are_log_probabilities() -> Result<()> {
    // In `f32`, all these logits would be equal.
    let logits = seeded_logits([15, 2, 150], 10.0, 7).mapv(|logit| 1e12 + f64::from(logit));
    check(&mk2().strict(), &logits, &[15, 6], params(70, 5, 3))?.assert_all();

    let tiny = decode_one(
        array![[1.0, 1e-70, 1e-60]],
        params_for(InputKind::Probs, 2, 2),
    )?;
    assert_eq!(tiny, [(vec![], 0.0), (vec![2], 1e-60f64.ln() as f32)]);

    let nearly_certain = decode_one(array![[0.0, -20.0]], params(0, 1, 1))?;
    assert!((f64::from(nearly_certain[0].1) / -(-20f64).exp() - 1.0).abs() < 1e-6);

    let negative = decode_one(array![[1.0, -1e-60]], params_for(InputKind::Probs, 1, 1));
    assert!(
        data_error(&negative)
            .unwrap()
            .contains("-1e-60 for class 1")
    );
    Ok(())
}

#[test]
fn integers_are_taken_at_face_value() -> Result<()> {
    let bytes = seeded_logits([12, 2, 7], 8.0, 8).mapv(|logit| logit as i8 - 9);
    let params = params(2, 4, 2);
    let device = mk2().strict();

    let expected = Case::padded(&bytes.mapv(f64::from), params).decode_both(&device)?;
    assert_eq!(Case::padded(&bytes, params).decode_both(&device)?, expected);
    let shifted = bytes.mapv(|logit| (1u64 << 50).wrapping_add_signed(logit.into()));
    assert_eq!(
        Case::padded(&shifted, params).decode_both(&device)?,
        expected
    );

    let one_hot = array![[false, true], [true, false], [false, true]].mapv(Bool::from);
    let paths = decode_one(one_hot, params_for(InputKind::Probs, 2, 1))?;
    assert_eq!(paths, [(vec![1, 1], 0.0)]);

    let masked = decode_one(array![[i64::MIN, 3]], params_for(InputKind::Logits, 1, 1))?;
    assert_eq!(masked, [(vec![1], 0.0)]);
    let huge = decode_one(
        array![[i64::MAX - 1, i64::MAX]],
        params_for(InputKind::Logits, 1, 1),
    );
    assert!(data_error(&huge).unwrap().contains("2^52"));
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
        (InputKind::Logits, f64::INFINITY, not_finite(f64::INFINITY)),
        (InputKind::Logits, f64::NAN, not_finite(f64::NAN)),
        (InputKind::Probs, f64::NAN, not_finite(f64::NAN)),
        (InputKind::Probs, -0.25, out_of_range(-0.25, "probability")),
        (InputKind::Probs, 1.02, out_of_range(1.02, "probability")),
        (
            InputKind::LogProbs,
            0.02,
            out_of_range(0.02, "log-probability"),
        ),
    ] {
        let mut doubles = Array3::zeros([20, 3, 100]);
        doubles[[13, 2, 70]] = value;
        let singles = doubles.mapv(|value| value as f32);
        let params = params_for(input, 2, 1);

        let expected = Some(
            DataError::Frame {
                frame: 13,
                entry: 2,
                problem,
            }
            .to_string(),
        );
        let found = Case::new(&doubles, &[20; 3], params).decode_both(&mk2());
        assert_eq!(data_error(&found), expected);
        let found = Case::new(&singles, &[20; 3], params).decode_both(&mk2());
        assert_eq!(data_error(&found), expected);
    }

    let message = |data: Array3<f32>, length| {
        data_error(&Case::new(&data, &[length], params(0, 2, 1)).decode_both(&mk2())).unwrap()
    };
    assert_eq!(
        message(Array3::from_elem([2, 1, 3], f32::NEG_INFINITY), 2),
        "frame 0 of entry 0 has logits that are all -inf"
    );
    assert_eq!(
        message(Array3::zeros([0, 1, 3]), 1),
        "entry 0 has length 1, but there are only 0 frames"
    );
}

/// The layout of a batch of this shape, or what is wrong with it.
fn settle(shape: &[usize], lengths: Option<AnyView<'_>>) -> Result<Layout, BatchError> {
    let data = ArrayD::<f32>::zeros(shape);
    Batch::new(&data, None, lengths).map(|batch| batch.layout())
}

#[test]
fn lengths_outrank_sizes_in_settling_the_layout() {
    let three = array![1u8, 2, 3];
    let three = || Some(three.view().into());

    assert_eq!(settle(&[3, 3, 5], three()), Ok(Layout::TimeMajor));
    assert_eq!(settle(&[3, 9, 5], three()), Ok(Layout::BatchMajor));
    assert_eq!(settle(&[4, 3, 5], None), Ok(Layout::TimeMajor));
    assert_eq!(settle(&[1, 9, 5], None), Ok(Layout::BatchMajor));
    assert!(matches!(
        settle(&[3, 9, 5], None),
        Err(BatchError::UnknownLayout { .. })
    ));
    assert!(matches!(
        settle(&[9, 4, 5], three()),
        Err(BatchError::LengthsShape { .. })
    ));
    assert!(matches!(settle(&[5], None), Err(BatchError::Axes { .. })));
}

#[test]
fn lengths_are_whole_numbers_of_any_type() {
    let with = |lengths: AnyView<'_>| settle(&[9, 2, 5], Some(lengths));
    let refusal = |lengths: AnyView<'_>| with(lengths).unwrap_err().to_string();

    assert!(with((&array![9.0, 0.0]).into()).is_ok());
    assert!(with((&array![[1u64], [0]]).into()).is_ok());
    assert!(refusal((&array![1.0f32, 0.5]).into()).contains("fractions"));
    assert!(refusal((&array![1.0f32, 1.0]).into()).contains("fractions"));
    assert!(refusal((&array![9.0, 4.5]).into()).starts_with("entry 1 has length 4.5"));
    assert!(refusal((&array![f64::NAN, 4.0]).into()).starts_with("entry 0 has length NaN"));
    assert!(refusal((&array![3i8, -1]).into()).starts_with("entry 1 has length -1"));
    assert!(refusal((&array![1i64 << 32, 1]).into()).contains("only 9 frames"));
}

#[test]
fn the_blank_may_be_the_only_class() -> Result<()> {
    let params = Params::new(InputKind::Logits, 0);
    assert_eq!(
        decode_one(array![[3.0f32], [-2.0]], params)?,
        [(vec![], 0.0)]
    );
    assert_eq!(
        decode_one(array![[3.0f64], [-2.0]], params)?,
        [(vec![], 0.0)]
    );
    Ok(())
}
