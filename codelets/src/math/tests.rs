//! The accuracy of each function, against the standard library in `f64`.

use fearless_simd::{Level, dispatch};
use half::f16;
use half::slice::HalfFloatSliceExt;

use super::*;

/// Every kind of `f32`: a sweep through the bit patterns, and the values at which the functions
/// change course.
fn samples() -> Vec<f32> {
    let edges = [
        0.0,
        1.0,
        f32::INFINITY,
        f32::MAX,
        f32::MIN_POSITIVE,
        1e-45,
        88.722_83,
        88.722_84,
        103.97,
        128.0,
    ];
    (0..=u32::MAX)
        .step_by(4099)
        .map(f32::from_bits)
        .chain(edges.into_iter().flat_map(|x| [x, -x]))
        .collect()
}

/// The error in units of the last place. A NaN, an infinity or the sign of a zero must be exactly
/// right.
fn ulps(got: f32, want: f64) -> f64 {
    let rounded = want as f32;
    if got.to_bits() == rounded.to_bits() || (got.is_nan() && want.is_nan()) {
        return 0.0;
    }
    if want == 0.0 || !got.is_finite() || !rounded.is_finite() {
        return f64::INFINITY;
    }
    (f64::from(got) - want).abs() / f64::from(rounded.abs() - rounded.abs().next_down())
}

macro_rules! accuracy {
    ($($test:ident: $function:ident, $reference:expr, $limit:literal;)*) => {$(
        #[test]
        fn $test() {
            let inputs = samples();
            let mut vectorised = inputs.clone();
            dispatch!(Level::new(), _ => for x in &mut vectorised { *x = $function(*x) });
            for (&x, &wide) in inputs.iter().zip(&vectorised) {
                let got = $function(std::hint::black_box(x));
                let error = ulps(got, $reference(f64::from(x)));
                assert!(error <= $limit, "{x:e} gives {got:e}, which is {error} ulp off");

                let both_nan = got.is_nan() && wide.is_nan();
                assert!(got.to_bits() == wide.to_bits() || both_nan, "{x:e}");
            }
        }
    )*};
}

accuracy! {
    exp_is_accurate: exp, f64::exp, 2.0;
    ln_is_accurate: ln, f64::ln, 2.0;
}

#[test]
fn log_add_is_accurate_symmetric_and_no_less_than_its_operands() {
    let grid = || (-300..100).map(|i| i as f32 * 0.371);
    for (a, b) in grid().flat_map(|a| grid().map(move |b| (a, b * 0.93))) {
        let got = log_add(a, b);
        let want = (f64::from(a).exp() + f64::from(b).exp()).ln();

        assert!(
            (f64::from(got) - want).abs() <= 1.2e-7 * want.abs().max(1.0),
            "{a}, {b}"
        );
        assert_eq!(got.to_bits(), log_add(b, a).to_bits());
        assert!(got >= a.max(b));
    }
}

#[test]
fn log_add_takes_infinities_and_propagates_nan() {
    for x in [
        f32::NEG_INFINITY,
        f32::MIN,
        -1.5,
        0.0,
        1e-40,
        f32::MAX,
        f32::INFINITY,
    ] {
        assert_eq!(log_add(x, f32::NEG_INFINITY), x);
        assert_eq!(log_add(x, f32::INFINITY), f32::INFINITY);
        assert!(log_add(x, f32::NAN).is_nan() && log_add(f32::NAN, x).is_nan());
    }
}

#[test]
fn every_half_survives_widening_and_narrowing() {
    let halves: Vec<f16> = (0..=u16::MAX)
        .map(f16::from_bits)
        .filter(|x| !x.is_nan())
        .collect();
    let mut wide = vec![0.0; halves.len()];
    let mut back = vec![f16::ZERO; halves.len()];

    widen(&halves, &mut wide);
    narrow(&wide, &mut back);
    assert_eq!(halves.reinterpret_cast(), back.reinterpret_cast());
}

#[test]
fn narrowing_a_slice_rounds_as_narrowing_one_value_does() {
    let values = samples();
    let mut narrowed = vec![f16::ZERO; values.len()];
    narrow(&values, &mut narrowed);
    for (x, half) in values.into_iter().zip(narrowed) {
        assert_eq!(half.to_bits(), f16::from_f32_const(x).to_bits(), "{x:e}");
    }
}

#[test]
fn an_f64_beside_any_tie_rounds_to_the_half_on_its_own_side() {
    for bits in 0..f16::MAX.to_bits() {
        let below = f16::from_bits(bits);
        let above = f16::from_bits(bits + 1);
        let even = if bits % 2 == 0 { below } else { above };
        let tie = (below.to_f64() + above.to_f64()) / 2.0;

        assert_eq!(narrow_f64(tie.next_down()), below);
        assert_eq!(narrow_f64(tie), even);
        assert_eq!(narrow_f64(-tie.next_up()), -above);
    }
}
