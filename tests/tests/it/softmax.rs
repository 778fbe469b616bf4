//! Log-softmax against `f64`.

use ndarray::{Array2, Ix2};
use poplar_sim::prelude::*;
use proptest::prelude::*;
use rand::prelude::*;
use tests::device::{devices, seeded};
use tests::views::random_mapping;

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn matches_the_reference(
        device in devices(),
        rows in 0..9usize,
        len in 1..300usize,
        transposed: bool,
        half: bool,
        seed: u64,
    ) {
        let (mut graph, mut prog, rng) =
            (Graph::new(device.target), Sequence::new(), &mut SmallRng::seed_from_u64(seed));
        let mut logits = Array2::from_shape_simple_fn([rows, len], || {
            f16::from_f32(rng.random_range(190.0..210.0)).to_f32()
        });
        logits
            .column_mut(len / 2)
            .iter_mut()
            .filter(|_| len > 1)
            .for_each(|logit| *logit = f32::NEG_INFINITY);
        let stored = graph.constant("logits", [rows, len], logits.as_slice().unwrap())?;
        random_mapping(&mut graph, &stored, rng)?;
        let input = popops::cast(&mut graph, &mut prog, &stored, if half { DType::F16 } else { DType::F32 })?;
        let output = match transposed {
            true => popnn::log_softmax(&mut graph, &mut prog, &input.transpose()?, 0)?.transpose()?,
            false => popnn::log_softmax(&mut graph, &mut prog, &input, -1)?,
        };
        prop_assert_eq!(output.dtype(), input.dtype());
        let output = popops::cast(&mut graph, &mut prog, &output, DType::F32)?.typed::<f32>()?;
        let output = graph.host_read("output", &output)?;
        let mut engine = graph.compile_with([prog], &device.options)?;
        engine.run()?;
        let found = engine.read_array(&output)?.into_dimensionality::<Ix2>()?.mapv(f64::from);
        let tolerance = if half { 5e-4 } else { 1e-6 };
        for (found, expected) in found.into_iter().zip(tests::ctc::log_softmax(logits.view())) {
            prop_assert!(
                found == expected || (found - expected).abs() <= tolerance * (1.0 - expected),
                "{found} for {expected}"
            );
        }
    }
}
