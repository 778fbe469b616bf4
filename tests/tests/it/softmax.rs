//! Log-softmax against its definition in `f64`.

use ndarray::{Array2, ArrayView1, Ix2};
use poplar_sim::Result;
use poplar_sim::prelude::*;
use proptest::prelude::{prop, proptest};
use rand::prelude::*;
use tests::device::{Device, devices, seeded};
use tests::views::random_mapping;

/// Logits that every float type holds exactly, and whose exponentials overflow `float32`.
fn random_logits(shape: [usize; 2], rng: &mut SmallRng) -> Array2<f64> {
    let logit = || f16::from_f32(rng.random_range(190.0..210.0)).to_f64();
    let mut logits = Array2::from_shape_simple_fn(shape, logit);
    if shape[1] > 1 {
        logits.column_mut(shape[1] / 2).fill(f64::NEG_INFINITY);
    }
    logits
}

fn assert_row(found: ArrayView1<f64>, logits: ArrayView1<f64>, dtype: DType) {
    let tolerance = match dtype {
        DType::F16 => 5e-4,
        DType::F32 => 1e-6,
        _ => 1e-13,
    };
    let log_sum = logits.mapv(f64::exp).sum().ln();
    for (&found, logit) in found.iter().zip(logits) {
        let expected = logit - log_sum;
        let is_close = (found - expected).abs() <= tolerance * (1.0 - expected);
        assert!(found == expected || is_close, "{found} for {expected}");
    }
}

fn check(device: Device, dtype: DType, shape: [usize; 2], rng: &mut SmallRng) -> Result<()> {
    let mut graph = Graph::new(device.target);
    let mut prog = Sequence::new();
    let logits = random_logits(shape, rng);
    let stored = graph.constant("logits", shape, logits.as_slice().unwrap())?;
    random_mapping(&mut graph, &stored, rng)?;
    let input = popops::cast(&mut graph, &mut prog, &stored, dtype)?;

    let output = match rng.random_range(0..3) {
        0 => popnn::log_softmax(&mut graph, &mut prog, &input, -1)?,
        1 => popnn::log_softmax(&mut graph, &mut prog, &input.transpose()?, 0)?.transpose()?,
        _ => {
            popnn::log_softmax_in_place(&mut graph, &mut prog, &input, 1)?;
            input
        }
    };
    assert_eq!(output.dtype(), dtype);

    let output = popops::cast(&mut graph, &mut prog, &output, DType::F64)?;
    let output = graph.host_read("output", &output.typed::<f64>()?)?;
    let mut engine = graph.compile_with([prog], &device.options)?;
    engine.run()?;

    let found = engine
        .read_array(&output)?
        .into_dimensionality::<Ix2>()
        .unwrap();
    assert_eq!(found.shape(), shape);
    for (found, logits) in found.rows().into_iter().zip(logits.rows()) {
        assert_row(found, logits, dtype);
    }
    Ok(())
}

proptest! {
    #![proptest_config(seeded(120))]

    #[test]
    fn matches_the_reference(
        device in devices(),
        dtype in prop::sample::select(&[DType::F16, DType::F32, DType::F64]),
        rows in 0..9usize,
        len in 1..300usize,
        seed: u64,
    ) {
        check(device, dtype, [rows, len], &mut SmallRng::seed_from_u64(seed))?;
    }
}

#[test]
fn a_constant_is_not_overwritten() -> Result<()> {
    let mut graph = Graph::new(Target::mk2());
    let logits = graph.constant("logits", [2], &[1.0f32, 2.0])?;
    graph.map_linearly(&logits)?;

    let result = popnn::log_softmax_in_place(&mut graph, &mut Sequence::new(), &logits, 0);
    assert!(result.unwrap_err().to_string().contains("is a constant"));
    Ok(())
}
