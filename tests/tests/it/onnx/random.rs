//! Random graphs against plain arithmetic. Their values are read any number of times, and some are
//! constant, so folding, fusing and the spreading over chips all meet their exceptions.

use ndarray::{ArrayD, Axis};
use poponnx::ModelParams;
use proptest::prelude::*;
use rand::prelude::*;
use tests::device::{devices, seeded};
use tests::floats::small_integers;
use tests::layers::matmul;
use tests::onnx::{Draft, FLOAT};

use super::{assert_close, open, run};

/// Every value is a square matrix, or broadcasts to one.
const SIDE: usize = 5;
const SHAPES: [&[usize]; 5] = [&[SIDE, SIDE], &[SIDE, SIDE], &[SIDE], &[SIDE, 1], &[]];
/// Past this, errors of rounding could add up to the tolerance, so the next node is a `Tanh`.
const LARGEST_VALUE: f64 = 30.0;

/// A node that reads `a`, and maybe `b`, with its result.
fn random_node(
    (a, x): (usize, &ArrayD<f64>),
    (b, y): (usize, &ArrayD<f64>),
    rng: &mut impl rand::Rng,
) -> (String, ArrayD<f64>) {
    let is_square = |array: &ArrayD<f64>| array.shape() == [SIDE, SIDE];
    let is_large = x.iter().chain(y).any(|value| value.abs() > LARGEST_VALUE);
    match rng.random_range(0..12) {
        _ if is_large => (format!("Tanh v{a}"), x.mapv(f64::tanh)),
        0..3 if is_square(x) && is_square(y) => (format!("MatMul v{a} v{b}"), matmul(x, y)),
        3 => (format!("Transpose v{a}"), x.t().to_owned()),
        4 if x.ndim() > 0 => {
            let last = Axis(x.ndim() - 1);
            let mean = x.mean_axis(last).unwrap().insert_axis(last);
            (format!("ReduceMean v{a} axes=[-1]"), mean)
        }
        5 => (format!("Relu v{a}"), x.mapv(|x| x.max(0.0))),
        6 => (
            format!("Clip v{a} low high"),
            x.mapv(|x| x.clamp(-2.0, 3.0)),
        ),
        7 => (format!("Mul v{a} v{b}"), x * y),
        8 => (format!("Sub v{a} v{b}"), x - y),
        _ => (format!("Add v{b} v{a}"), x + y),
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn any_graph_on_any_device_matches_plain_arithmetic(device in devices(), seed: u64) {
        let rng = &mut SmallRng::seed_from_u64(seed);
        let mut draft = Draft::new(17)
            .input("v0", FLOAT, &[SIDE as i64, -1])
            .floats("low", &[], [-2.0])
            .floats("high", &[], [3.0]);
        let mut values = vec![small_integers(SHAPES[0], rng)];
        for shape in SHAPES {
            let weight = small_integers(shape, rng);
            draft = draft.floats(&format!("v{}", values.len()), shape, weight.iter().copied());
            values.push(weight);
        }

        let mut latest = 0;
        for _ in 0..rng.random_range(1..12) {
            let a = if rng.random_bool(0.75) { latest } else { rng.random_range(0..values.len()) };
            let b = rng.random_range(0..values.len());
            let (call, value) = random_node((a, &values[a]), (b, &values[b]), rng);
            latest = values.len();
            draft = draft.nodes(&format!("v{latest} = {call}"));
            if rng.random_bool(0.1) {
                draft = draft.outputs(&format!("v{latest}"));
            }
            values.push(value);
        }

        let model = open(draft.nodes(&format!("y = Identity v{latest}")).outputs("y"));
        let half = rng.random_bool(0.3);
        let params = ModelParams { half, ..ModelParams::default() };
        let (found, _) = run(device, &model, &[("v0", &values[0])], &params);
        assert_close(&found, &values[latest], if half { 2e-2 } else { 1e-4 });
    }
}
