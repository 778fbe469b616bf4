//! Random numbers: that they depend on the seed alone, and that they have their distributions.

use poplar_sim::prelude::*;
use poplar_sim::{AnyArray, Result, Runner, Scalar};
use popops::{ArrayOps, Generator, NormalParams, UniformParams, normal, uniform};
use proptest::prelude::{any, prop_assert, proptest};
use rand::prelude::*;
use tests::device::{devices, seeded};
use tests::views::random_mapping;

use crate::rig::{Rig, assert_refused};

const SAMPLES: usize = 100_000;

fn numbers(array: &AnyArray) -> Vec<f64> {
    let dtype = array.dtype();
    let number = |bytes| match Scalar::from_bytes(dtype, bytes) {
        Scalar::Bool(value) => f64::from(value),
        Scalar::Integer(value) => value as f64,
        Scalar::Float(value) => value,
    };
    array.bytes().chunks(dtype.size()).map(number).collect()
}

proptest! {
    #![proptest_config(seeded(80))]

    #[test]
    fn any_view_on_any_device_gets_the_same_numbers(device in devices(), seed in any::<u64>()) {
        let mut rig = Rig::new(device);
        let rng = &mut SmallRng::seed_from_u64(seed);
        let dtype = *DType::ALL.choose(rng).unwrap();

        let shape = [rng.random_range(1..9), rng.random_range(1..90), 3];
        let mut tensor = rig.graph.variable_of("x", dtype, shape)?;
        random_mapping(&mut rig.graph, &tensor, rng)?;
        let mut order = [0, 1, 2];
        order.shuffle(rng);
        tensor = tensor.reverse(rng.random_range(0..3))?.dim_shuffle(order)?;

        let generator = Generator::new(&mut rig.graph, "generator", seed)?;
        let Rig { graph, prog, .. } = &mut rig;
        let want = if dtype.is_float() && rng.random() {
            let params = NormalParams { mean: 1.0, std_dev: 3.0 };
            normal(graph, prog, &generator, &tensor, &params)?;
            Runner::new().normal(dtype, tensor.shape(), seed, &params)?
        } else {
            let params = UniformParams::between(0, if dtype == DType::Bool { 2 } else { 100 });
            uniform(graph, prog, &generator, &tensor, &params)?;
            Runner::new().uniform(dtype, tensor.shape(), seed, &params)?
        };
        prop_assert!(rig.run(&[&tensor])?.outputs[0] == want.bytes());
    }
}

/// Kolmogorov's statistic: the greatest gap between the samples' distribution and the true one,
/// times the root of their number. It passes 1.95 once in a thousand.
fn kolmogorov(mut samples: Vec<f64>, below: impl Fn(f64) -> f64) -> f64 {
    samples.sort_by(f64::total_cmp);
    let count = samples.len() as f64;
    let gaps = samples
        .iter()
        .enumerate()
        .map(|(rank, &x)| (below(x) - rank as f64 / count).abs());
    gaps.fold(0.0, f64::max) * count.sqrt()
}

/// The correlation of standardised samples, in its own standard deviations.
fn correlation(a: &[f64], b: &[f64]) -> f64 {
    let products = a.iter().zip(b).map(|(a, b)| a * b);
    products.sum::<f64>().abs() / (a.len().min(b.len()) as f64).sqrt()
}

#[test]
fn floats_have_their_distributions() -> Result<()> {
    let mut runner = Runner::new();
    for dtype in [DType::F16, DType::F32, DType::F64] {
        let flat =
            numbers(&runner.uniform(dtype, &[SAMPLES], 1, &UniformParams::between(-1, 3))?);
        assert!(flat.iter().all(|x| (-1.0..3.0).contains(x)));
        assert!(kolmogorov(flat, |x| (x + 1.0) / 4.0) < 1.95, "{dtype}");

        let params = NormalParams {
            mean: 1.0,
            std_dev: 2.0,
        };
        let mut standard = |seed| -> Result<Vec<f64>> {
            let bell = numbers(&runner.normal(dtype, &[SAMPLES], seed, &params)?);
            Ok(bell.iter().map(|x| (x - 1.0) / 2.0).collect())
        };
        let bell = standard(1)?;
        assert!(correlation(&bell, &standard(2)?) < 4.0, "{dtype}");
        for lag in 1..=4 {
            assert!(correlation(&bell, &bell[lag..]) < 4.0, "{dtype} at {lag}");
        }

        // 270 in 100,000 lie beyond three deviations, give or take 16.
        let outliers = bell.iter().filter(|x| x.abs() > 3.0).count();
        assert!((210..330).contains(&outliers), "{dtype}: {outliers}");
        let below = |x: f64| (1.0 + libm::erf(x / 2f64.sqrt())) / 2.0;
        assert!(kolmogorov(bell, below) < 1.95, "{dtype}");
    }
    Ok(())
}

#[test]
fn integers_are_equally_likely() -> Result<()> {
    let mut runner = Runner::new();
    for dtype in DType::ALL.into_iter().filter(|dtype| dtype.is_integer()) {
        let low = if dtype.kind() == poplar_sim::Kind::Signed {
            -3
        } else {
            5
        };
        let array = runner.uniform(dtype, &[SAMPLES], 3, &UniformParams::between(low, low + 10))?;
        let mut counts = [0.0; 10];
        for number in numbers(&array) {
            counts[(number as i32 - low) as usize] += 1.0;
        }

        // With nine degrees of freedom, χ² passes 27.9 once in a thousand.
        let expected = SAMPLES as f64 / 10.0;
        let chi_square: f64 = counts
            .iter()
            .map(|count| (count - expected).powi(2) / expected)
            .sum();
        assert!(chi_square < 27.9, "{dtype}: {counts:?}");
    }

    let all = UniformParams::between(0, popops::expr::Literal::Int(1 << 64));
    let wide = numbers(&runner.uniform(DType::U64, &[SAMPLES], 3, &all)?);
    assert!(kolmogorov(wide, |x| x / 2f64.powi(64)) < 1.95);
    Ok(())
}

#[test]
fn the_end_of_a_range_is_never_drawn() -> Result<()> {
    let mut runner = Runner::new();
    let tiny = f64::from(f16::MIN_POSITIVE_SUBNORMAL);
    for (low, high) in [
        (2048.0, 2050.0),
        (-2050.0, -2048.0),
        (-tiny, 0.0),
        (0.0, tiny),
    ] {
        let array = runner.uniform(DType::F16, &[99], 0, &UniformParams::between(low, high))?;
        assert_eq!(numbers(&array), [low; 99]);
    }
    Ok(())
}

#[test]
fn a_seed_gives_the_same_numbers_in_every_release() -> Result<()> {
    // The first is Philox's published word for a counter and a key of zeros.
    let mut runner = Runner::new();
    let words = runner.uniform(DType::U32, &[2], 0, &UniformParams::between(0, 1u64 << 32))?;
    assert_eq!(words.as_slice::<u32>()?, [0x6627_e8d5, 0xbc57_ac4c]);

    let fraction = |word: u32| f64::from(word) / 2f64.powi(32);
    let radius = (-2.0 * (1.0 - fraction(0x6627_e8d5)).ln()).sqrt();
    let (sin, cos) = (std::f64::consts::TAU * fraction(0xe169_c58d)).sin_cos();
    let pair = runner.normal(DType::F32, &[2], 0, &NormalParams::default())?;
    assert_eq!(
        pair.as_slice::<f32>()?,
        [(radius * cos) as f32, (radius * sin) as f32]
    );
    Ok(())
}

#[test]
fn each_pass_and_each_run_draws_afresh_until_the_state_is_set_back() -> Result<()> {
    let mut graph = Graph::new(Target::mk2());
    let generator = Generator::new(&mut graph, "generator", 7)?;
    let x = graph.variable_on::<f64>("x", [4], 1)?;
    let stream = graph.output_stream::<f64>("x", 4)?;
    let state = graph.host_write("state", generator.state())?;

    let mut pass = Sequence::new();
    uniform(
        &mut graph,
        &mut pass,
        &generator,
        &x,
        &UniformParams::default(),
    )?;
    pass.add(Program::send(&x, &stream));
    let mut engine = graph.compile(Program::repeat(3, pass))?;
    let run = |engine: &mut Engine| -> Result<Vec<f64>> {
        let mut drawn = Vec::new();
        engine.run_with(Io::new().stream_to(&stream, &mut drawn))?;
        Ok(drawn)
    };

    let first = run(&mut engine)?;
    let mut all = [first.clone(), run(&mut engine)?].concat();
    all.sort_by(f64::total_cmp);
    all.dedup();
    assert_eq!(all.len(), 24);

    engine.write(&state, &[7, 0])?;
    assert_eq!(run(&mut engine)?, first);
    Ok(())
}

#[test]
fn bad_parameters_are_refused() {
    let mut runner = Runner::new();
    let ranges = [
        (DType::F32, 1.0, 1.0),
        (DType::F32, 0.0, f64::NAN),
        (DType::F16, 0.0, 1e6),
        (DType::F64, f64::MIN, f64::MAX),
        (DType::U8, 0.0, 257.0),
        (DType::U8, -1.0, 5.0),
        (DType::I32, 0.5, 5.0),
        (DType::Bool, 0.0, 3.0),
    ];
    for (dtype, low, high) in ranges {
        let params = UniformParams::between(low, high);
        assert_refused(runner.uniform(dtype, &[1], 0, &params), "no finite range");
    }

    let negative = NormalParams {
        mean: 0.0,
        std_dev: -1.0,
    };
    assert_refused(runner.normal(DType::F32, &[1], 0, &negative), "at least 0");
    assert_refused(
        runner.normal(DType::I32, &[1], 0, &NormalParams::default()),
        "draws floats",
    );
}
