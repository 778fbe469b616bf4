//! Products and convolutions against their definitions. With small whole numbers, every order of
//! adding gives the same sums, so the results must be equal.

use ndarray::{Array2, ArrayD, s};
use poplar_sim::prelude::*;
use poplar_sim::{Result, Runner};
use poplin::{ConvParams, ConvPlan, Epilogue, LinearOps, MatMulParams, MatMulPlan, Operand, Slide};
use proptest::prelude::{any, prop, proptest};
use rand::prelude::*;
use tests::device::{Device, devices, seeded};
use tests::floats::{FLOATS, FloatGraph, rounded, small_integers};
use tests::layers;

use super::random_slide;

/// A graph of one product.
struct Case {
    floats: FloatGraph,
    dtype: DType,
    rng: SmallRng,
}

impl Case {
    fn new(device: Device, dtype: DType, seed: u64) -> Self {
        Self {
            floats: FloatGraph::new(device, dtype),
            dtype,
            rng: SmallRng::seed_from_u64(seed),
        }
    }

    /// Mostly small, but sometimes several panels or batches long, and now and then nothing.
    fn size(&mut self, most: usize) -> usize {
        match self.rng.random_range(0..30) {
            0 => 0,
            1..15 => self.rng.random_range(1..=most.min(9)),
            _ => self.rng.random_range(1..=most),
        }
    }

    /// Random values, in the plan's layout or in any other.
    fn operand(
        &mut self,
        shape: &[usize],
        create: impl FnOnce(&mut Graph) -> Result<Tensor>,
    ) -> Result<(Tensor, ArrayD<f64>)> {
        let values = small_integers(shape, &mut self.rng);
        let tensor = if self.rng.random() {
            let created = create(&mut self.floats.graph)?;
            self.floats.fill(created, &values)?
        } else {
            self.floats.load(&values, &mut self.rng)?
        };
        Ok((tensor, values))
    }

    /// A random epilogue, which is also applied to the expected result. The bias goes along the
    /// first of `bias_shape`'s axes.
    fn epilogue(&mut self, expected: &mut ArrayD<f64>, bias_shape: &[usize]) -> Result<Epilogue> {
        let mut epilogue = Epilogue::default();
        if self.rng.random() {
            let bias = small_integers(bias_shape, &mut self.rng);
            epilogue.bias = Some(self.floats.load(&bias, &mut self.rng)?.flatten());
            *expected += &bias;
        }
        if self.rng.random() {
            let addend = small_integers(expected.shape(), &mut self.rng);
            epilogue.addend = Some(self.floats.load(&addend, &mut self.rng)?);
            *expected += &addend;
        }
        if self.rng.random_ratio(1, 4) {
            epilogue.low = -1.0;
            epilogue.high = 20.0;
        }
        expected.mapv_inplace(|sum| rounded(sum.clamp(epilogue.low, epilogue.high), self.dtype));
        Ok(epilogue)
    }

    fn matmul(
        mut self,
        left_shape: &[usize],
        right_shape: &[usize],
        params: MatMulParams,
    ) -> Result<()> {
        let target = self.floats.graph.target();
        let plan = MatMulPlan::new(target, self.dtype, left_shape, right_shape, &params)?;
        let (left, a) = self.operand(left_shape, |graph| {
            plan.create_input(graph, "a", Operand::Left)
        })?;
        let (right, b) = self.operand(right_shape, |graph| {
            plan.create_input(graph, "b", Operand::Right)
        })?;

        let mut expected = layers::matmul(&a, &b);
        let bias_shape = if right_shape.len() > 1 {
            &right_shape[right_shape.len() - 1..]
        } else {
            &[]
        };
        let epilogue = self.epilogue(&mut expected, bias_shape)?;

        let FloatGraph { graph, prog, .. } = &mut self.floats;
        let result = poplin::matmul_then(graph, prog, &left, &right, &params, &epilogue)?;
        assert_eq!(
            self.floats.run(&result)?.0,
            expected,
            "{left_shape:?} × {right_shape:?}, {plan}"
        );
        Ok(())
    }

    fn convolve(
        mut self,
        input_shape: &[usize],
        weights_shape: &[usize],
        params: &ConvParams,
    ) -> Result<()> {
        let target = self.floats.graph.target();
        let plan = ConvPlan::new(target, self.dtype, input_shape, weights_shape, params)?;
        let (input, x) = self.operand(input_shape, |graph| {
            plan.create_input(graph, "x", Operand::Left)
        })?;
        let (weights, w) = self.operand(weights_shape, |graph| {
            plan.create_input(graph, "w", Operand::Right)
        })?;

        let mut expected = layers::convolve(&x, &w, params);
        let mut bias_shape = vec![1; expected.ndim() - 1];
        bias_shape[0] = expected.shape()[1];
        let epilogue = self.epilogue(&mut expected, &bias_shape)?;

        let FloatGraph { graph, prog, .. } = &mut self.floats;
        let result = poplin::convolve_then(graph, prog, &input, &weights, params, &epilogue)?;
        let found = self.floats.run(&result)?.0;
        assert_eq!(
            found, expected,
            "{input_shape:?} by {weights_shape:?}, {params:?}, {plan}"
        );
        Ok(())
    }

    fn random_matmul(mut self) -> Result<()> {
        let batch = Vec::from_iter((0..self.rng.random_range(0..3)).map(|_| self.size(3)));
        let depth = self.size(if batch.is_empty() { 450 } else { 40 });
        let matrices = [[self.size(40), depth], [depth, self.size(70)]];

        let [left, right] = matrices.map(|matrix| {
            if self.rng.random_ratio(1, 8) {
                return vec![depth];
            }
            let own = &batch[self.rng.random_range(0..=batch.len()) / 2..];
            let own = own
                .iter()
                .map(|&size| if self.rng.random_ratio(1, 4) { 1 } else { size });
            own.chain(matrix).collect()
        });
        self.matmul(&left, &right, MatMulParams::default())
    }

    fn random_convolution(mut self) -> Result<()> {
        let slides =
            Vec::from_iter((0..self.rng.random_range(1..=2)).map(|_| random_slide(&mut self.rng)));
        let (groups, channels, columns) = match self.rng.random_range(0..4) {
            0 => (self.rng.random_range(2..20), 1, 1),
            1 => (
                self.rng.random_range(2..4),
                self.size(9),
                self.size(18).max(1),
            ),
            _ => (1, self.size(50), self.size(20).max(1)),
        };

        let mut params = ConvParams {
            groups,
            ..ConvParams::new(slides)
        };
        let mut input = vec![self.size(2), groups * channels];
        let mut weights = vec![groups * columns, channels];
        if channels > 0 && self.rng.random_ratio(1, 3) {
            let extra = params
                .slides
                .iter()
                .map(|slide| self.rng.random_range(0..slide.stride));
            params.transposed = Some(extra.collect());
            weights = vec![groups * channels, columns];
        }

        for slide in &params.slides {
            let taps = self.rng.random_range(1..=3);
            let span = (taps - 1) * slide.dilation + 1;
            let padding = slide.padding[0] + slide.padding[1];
            let least = match params.transposed {
                None => span.saturating_sub(padding).max(1),
                Some(_) => padding / slide.stride + 2,
            };
            input.push(least + self.rng.random_range(0..5));
            weights.push(taps);
        }
        self.convolve(&input, &weights, &params)
    }
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn products_match_the_definition(device in devices(), dtype in prop::sample::select(&FLOATS[..]), seed in any::<u64>()) {
        Case::new(device, dtype, seed).random_matmul()?;
    }

    #[test]
    fn convolutions_match_the_definition(device in devices(), dtype in prop::sample::select(&FLOATS[..]), seed in any::<u64>()) {
        Case::new(device, dtype, seed).random_convolution()?;
    }
}

#[test]
fn several_batches_of_panels_and_of_terms() -> Result<()> {
    for (seed, dtype) in FLOATS.into_iter().cycle().take(6).enumerate() {
        let case = || Case::new(Device::new("host", 1, 1).strict(), dtype, seed as u64);
        case().matmul(&[37, 400], &[400, 190], MatMulParams::default())?;
        case().matmul(&[3, 70], &[70, 530], MatMulParams::default())?;
        case().matmul(&[5, 20], &[2, 7, 20, 3], MatMulParams::default())?;
        case().matmul(&[7, 1100], &[1100], MatMulParams::default())?;

        let padded = Slide {
            padding: [1, 1],
            ..Slide::default()
        };
        case().convolve(
            &[1, 140, 2, 4],
            &[5, 140, 3, 3],
            &ConvParams::new([padded; 2]),
        )?;
    }
    Ok(())
}

#[test]
fn a_product_with_little_room_runs_in_rounds() -> Result<()> {
    let device = Device::new("mk2", 3, 1).strict();
    let params = MatMulParams { memory_share: 0.08 };
    for (seed, dtype) in FLOATS.into_iter().enumerate() {
        let plan = MatMulPlan::new(&device.target, dtype, &[101, 150], &[150, 90], &params)?;
        assert!(plan.to_string().ends_with("rounds"), "{plan}");
        Case::new(device.clone(), dtype, seed as u64).matmul(&[101, 150], &[150, 90], params)?;
    }
    Ok(())
}

#[test]
fn halves_are_summed_in_single_precision() -> Result<()> {
    // A `float16` sum would stop at 2,048, where adding 1 changes nothing.
    let ones = Array2::from_elem([1, 4096], f16::ONE);
    for target in [Target::host(), Target::mk2()] {
        let mut runner = Runner::on(target, Options::default());
        let sum = runner.matmul(
            ones.view().into(),
            ones.t().into(),
            &MatMulParams::default(),
        )?;
        assert_eq!(sum.as_slice::<f16>()?, [f16::from_f32(4096.0)]);
    }
    Ok(())
}

#[test]
fn threads_and_strict_mode_change_no_bit() -> Result<()> {
    let rng = &mut SmallRng::seed_from_u64(1);
    let left = Array2::from_shape_simple_fn([40, 1000], || rng.random::<f32>() - 0.5);
    let right = Array2::from_shape_simple_fn([1000, 100], || rng.random::<f32>() - 0.5);
    let right = right.slice(s![.., ..;2]);
    let product = |device: Device| {
        let mut runner = Runner::on(device.target, device.options);
        runner
            .matmul(left.view().into(), right.into(), &MatMulParams::default())?
            .into_ndarray()
    };

    let host: Array2<f32> = product(Device::new("host", 1, 1))?;
    assert!(
        (&host - left.dot(&right))
            .iter()
            .all(|error| error.abs() < 1e-5)
    );
    assert_eq!(product(Device::new("host", 5, 1))?, host);
    assert_eq!(product(Device::new("host", 2, 1).strict())?, host);
    assert_eq!(
        product(Device::new("mk2", 13, 1).strict())?,
        product(Device::new("mk2", 13, 1))?
    );
    Ok(())
}

#[test]
fn mistakes_are_named() {
    let target = Target::mk2();
    let matmul = |dtype, left: &[usize], right: &[usize]| {
        MatMulPlan::new(&target, dtype, left, right, &MatMulParams::default())
            .unwrap_err()
            .to_string()
    };
    assert!(matmul(DType::I32, &[2], &[2]).contains("must be float16, float32 or float64"));
    assert!(matmul(DType::F32, &[], &[2]).contains("at least one axis"));
    assert!(matmul(DType::F32, &[2, 3], &[4, 5]).contains("rows have 3 elements"));
    assert!(matmul(DType::F32, &[2, 1, 1], &[3, 1, 1]).contains("do not broadcast"));
    assert!(matmul(DType::F32, &[1 << 30, 1], &[1, 1 << 30]).contains("past the limit"));

    let convolve = |input: &[usize], weights: &[usize], params: ConvParams| {
        ConvPlan::new(&target, DType::F32, input, weights, &params)
            .unwrap_err()
            .to_string()
    };
    let plain = || ConvParams::new([Slide::default()]);
    let still = Slide {
        stride: 0,
        ..Slide::default()
    };
    assert!(convolve(&[1, 3, 8], &[4, 2, 3], plain()).contains("has 3 channels"));
    assert!(convolve(&[1, 3, 2], &[4, 3, 3], plain()).contains("the window covers 3"));
    assert!(convolve(&[1, 3, 8, 8], &[4, 3, 3], plain()).contains("must have 3 axes"));
    assert!(
        convolve(
            &[1, 3, 8],
            &[4, 1, 3],
            ConvParams {
                groups: 3,
                ..plain()
            }
        )
        .contains("do not divide")
    );
    assert!(convolve(&[1, 3, 8], &[4, 3, 3], ConvParams::new([still])).contains("a stride is 0"));
}
