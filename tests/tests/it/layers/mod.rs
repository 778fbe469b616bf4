//! Products, convolutions, pooling, softmax and norms.

mod norms;
mod plans;
mod pooling;
mod products;

use ndarray::ArrayD;
use poplar_sim::DType;
use poplin::Slide;
use rand::prelude::*;

/// Mostly the plain values, as real layers have.
fn random_slide(rng: &mut SmallRng) -> Slide {
    let mut mostly = |least: usize, most| {
        if rng.random() {
            least
        } else {
            rng.random_range(least..=most)
        }
    };
    Slide {
        stride: mostly(1, 3),
        dilation: mostly(1, 3),
        padding: [mostly(0, 3), mostly(0, 3)],
    }
}

/// Within a few roundings of the type, for values of about 1 or more.
#[track_caller]
fn assert_close(found: &ArrayD<f64>, expected: &ArrayD<f64>, dtype: DType) {
    let tolerance = match dtype {
        DType::F16 => 1e-3,
        DType::F32 => 1e-5,
        _ => 1e-13,
    };
    assert_eq!(found.shape(), expected.shape());
    for (&found, &expected) in found.iter().zip(expected) {
        let is_same = found == expected || (found.is_nan() && expected.is_nan());
        let is_close = (found - expected).abs() <= tolerance * expected.abs().max(1.0);
        assert!(is_same || is_close, "{found} for {expected}");
    }
}
