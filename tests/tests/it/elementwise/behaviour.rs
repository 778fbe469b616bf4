//! Overflow, stochastic rounding and traps.

use poplar_sim::prelude::*;
use poplar_sim::{FloatBehaviour, HalfOverflow, Result};
use popops::ArithmeticError::{self, DivideByZero, Invalid, Overflow};
use popops::expr::{_1, Expr, cast, exp, floor_div, is_nan, log, lt, pow, sqrt};
use tests::device::Device;

use super::Rig;

/// Runs an expression under a behaviour, and gives its results as `f64`.
fn under<T: Element>(
    mut rig: Rig,
    behaviour: FloatBehaviour,
    expr: Expr,
    values: &[T],
) -> Result<Vec<f64>> {
    let x = rig.input(&[values.len()], values);
    rig.prog.add(Program::set_float_behaviour(behaviour));
    let out = rig.map(&cast(expr, DType::F64), &[&x])?;
    Ok(rig.run(&[&out])?.get(0))
}

fn to_half() -> Expr {
    cast(_1, DType::F16)
}

#[test]
fn only_finite_values_overflow_a_half() -> Result<()> {
    let cases = [
        (HalfOverflow::Infinity, "[65504.0, inf, -inf, inf]"),
        (HalfOverflow::Saturate, "[65504.0, 65504.0, -65504.0, inf]"),
        (HalfOverflow::Nan, "[65504.0, NaN, NaN, inf]"),
    ];
    for (half_overflow, want) in cases {
        let behaviour = FloatBehaviour {
            half_overflow,
            ..FloatBehaviour::default()
        };

        let singles = [65519.0, 65520.0, -1e9, f32::INFINITY];
        let got = under(Rig::small(), behaviour, to_half(), &singles)?;
        assert_eq!(format!("{got:?}"), want);

        // The third is past `float32` too.
        let doubles = [65_519.999_999_9, 65520.0, -1e300, f64::INFINITY];
        let got = under(Rig::small(), behaviour, to_half(), &doubles)?;
        assert_eq!(format!("{got:?}"), want);
    }
    Ok(())
}

fn rounded_at_random(value: f64, seed: u64, threads: usize) -> Vec<f64> {
    let mut device = Device::new("mk2", 7, 1);
    device.options.seed = seed;
    device.options.threads = threads;

    let behaviour = FloatBehaviour {
        stochastic_rounding: true,
        ..FloatBehaviour::default()
    };
    let values = vec![value as f32; 20_000];
    under(Rig::new(device), behaviour, to_half(), &values).unwrap()
}

#[test]
fn stochastic_rounding_picks_a_neighbour_without_bias() {
    let tiny = f16::from_bits(1).to_f64();
    let cases = [
        (2048.5, 2048.0, 2050.0, 0.25),
        (-2049.5, -2048.0, -2050.0, 0.75),
        (tiny / 8.0, 0.0, tiny, 0.125),
        (65512.0, 65504.0, f64::INFINITY, 0.25),
        (1e6, 65504.0, f64::INFINITY, 1.0),
        (3.0, 3.0, f64::NAN, 0.0),
    ];
    for (value, inner, outer, chance) in cases {
        let rounded = rounded_at_random(value, 0, 1);
        assert!(rounded.iter().all(|&x| x == inner || x == outer), "{value}");

        let share = rounded.iter().filter(|&&x| x == outer).count() as f64 / rounded.len() as f64;
        assert!(
            (share - chance).abs() < 0.015,
            "{value} goes outwards {share} of the time"
        );
    }
}

#[test]
fn stochastic_rounding_follows_the_seed_and_not_the_threads() {
    let first = rounded_at_random(2049.0, 1, 1);
    assert_eq!(rounded_at_random(2049.0, 1, 3), first);
    assert_ne!(rounded_at_random(2049.0, 2, 1), first);
}

/// Checks that an expression of `value` stops under the trap for `raised`, and under no other.
fn check_traps<T: Element>(expr: Expr, value: T, raised: Option<ArithmeticError>) {
    for trap in 0..3 {
        let behaviour = FloatBehaviour {
            trap_invalid: trap == 0,
            trap_divide_by_zero: trap == 1,
            trap_overflow: trap == 2,
            ..FloatBehaviour::default()
        };
        let want = raised.filter(|error| match error {
            Invalid(_) => behaviour.trap_invalid,
            DivideByZero(_) => behaviour.trap_divide_by_zero,
            _ => behaviour.trap_overflow,
        });

        let error = under(Rig::small(), behaviour, expr.clone(), &[value]).err();
        let got = error.map(|error| *error.fault().unwrap());
        assert_eq!(got, want, "{expr:?} of {value}");
    }
}

#[test]
fn each_trap_catches_its_own_exceptions_alone() {
    let in_both_widths = [
        (_1 - _1, f32::INFINITY, Some(Invalid("sub"))),
        (_1 / _1, 0.0, Some(Invalid("div"))),
        (sqrt(_1), -1.0, Some(Invalid("sqrt"))),
        (lt(_1, 0), f32::NAN, Some(Invalid("lt"))),
        (1 / _1, 0.0, Some(DivideByZero("div"))),
        (floor_div(1, _1), 0.0, Some(DivideByZero("floor_div"))),
        (log(_1), 0.0, Some(DivideByZero("log"))),
        (exp(_1), 1000.0, Some(Overflow("exp"))),
        (to_half(), 1e5, Some(Overflow("cast"))),
        (_1 + 1, f32::INFINITY, None),
        (pow(_1, 0.5), f32::NEG_INFINITY, None),
        (is_nan(_1), f32::NAN, None),
    ];
    for (expr, value, raised) in in_both_widths {
        check_traps(expr.clone(), value, raised);
        check_traps(expr, f64::from(value), raised);
    }

    check_traps(1 / _1, 1e-40f32, Some(Overflow("div")));
    check_traps(1 / _1, 1e-40f64, None);
    check_traps(cast(_1, DType::F32), 1e300f64, Some(Overflow("cast")));
}
