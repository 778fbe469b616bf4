//! Overflow, stochastic rounding and traps.

use poplar_sim::prelude::*;
use poplar_sim::{FloatBehaviour, HalfOverflow, Result};
use popops::ArithmeticError::{self, DivideByZero, Invalid, Overflow};
use popops::expr::{_1, Expr, cast, exp, is_nan, log, lt, sqrt};
use tests::device::Device;

use super::Rig;

fn under(mut rig: Rig, behaviour: FloatBehaviour, expr: Expr, values: &[f32]) -> Result<Vec<f32>> {
    let x = rig.input(&[values.len()], values);
    rig.prog.add(Program::set_float_behaviour(behaviour));
    let out = rig.map(&cast(expr, DType::F32), &[&x])?;
    Ok(rig.run(&[&out])?.get(0))
}

fn to_half() -> Expr {
    cast(_1, DType::F16)
}

#[test]
fn only_finite_values_overflow_a_half() {
    let narrowed = |half_overflow| {
        let behaviour = FloatBehaviour {
            half_overflow,
            ..FloatBehaviour::default()
        };
        format!(
            "{:?}",
            under(
                Rig::small(),
                behaviour,
                to_half(),
                &[65519.0, 65520.0, -1e9, f32::INFINITY]
            )
            .unwrap()
        )
    };
    assert_eq!(
        narrowed(HalfOverflow::Infinity),
        "[65504.0, inf, -inf, inf]"
    );
    assert_eq!(
        narrowed(HalfOverflow::Saturate),
        "[65504.0, 65504.0, -65504.0, inf]"
    );
    assert_eq!(narrowed(HalfOverflow::Nan), "[65504.0, NaN, NaN, inf]");
}

fn rounded_at_random(value: f32, seed: u64, threads: usize) -> Vec<f32> {
    let rig = Rig::new(Device {
        options: Options {
            seed,
            threads,
            ..Options::default()
        },
        ..Device::new("mk2", 7, 1)
    });
    let behaviour = FloatBehaviour {
        stochastic_rounding: true,
        ..FloatBehaviour::default()
    };
    under(rig, behaviour, to_half(), &[value; 20_000]).unwrap()
}

#[test]
fn stochastic_rounding_picks_a_neighbour_without_bias() {
    let tiny = f16::from_bits(1).to_f32();
    let cases = [
        (2048.5, 2048.0, 2050.0, 0.25),
        (-2049.5, -2048.0, -2050.0, 0.75),
        (tiny / 8.0, 0.0, tiny, 0.125),
        (65512.0, 65504.0, f32::INFINITY, 0.25),
        (1e6, 65504.0, f32::INFINITY, 1.0),
        (3.0, 3.0, f32::NAN, 0.0),
    ];
    for (value, inner, outer, chance) in cases {
        let rounded = rounded_at_random(value, 0, 1);
        assert!(rounded.iter().all(|&x| x == inner || x == outer), "{value}");
        let share = rounded.iter().filter(|&&x| x == outer).count() as f32 / rounded.len() as f32;
        assert!(
            (share - chance).abs() < 0.015,
            "{value} goes outwards {share} of the time"
        );
    }
}

#[test]
fn stochastic_rounding_follows_the_seed_and_not_the_threads() {
    assert_eq!(
        rounded_at_random(2049.0, 1, 1),
        rounded_at_random(2049.0, 1, 3)
    );
    assert_ne!(
        rounded_at_random(2049.0, 1, 1),
        rounded_at_random(2049.0, 2, 1)
    );
}

#[test]
fn each_trap_catches_its_own_exceptions_alone() {
    let cases: [(Expr, f32, Option<ArithmeticError>); 11] = [
        (_1 - _1, f32::INFINITY, Some(Invalid("sub"))),
        (_1 / _1, 0.0, Some(Invalid("div"))),
        (sqrt(_1), -1.0, Some(Invalid("sqrt"))),
        (lt(_1, 0), f32::NAN, Some(Invalid("lt"))),
        (1 / _1, 0.0, Some(DivideByZero("div"))),
        (log(_1), 0.0, Some(DivideByZero("log"))),
        (1 / _1, 1e-40, Some(Overflow("div"))),
        (exp(_1), 100.0, Some(Overflow("exp"))),
        (to_half(), 1e5, Some(Overflow("cast"))),
        (_1 + 1, f32::INFINITY, None),
        (is_nan(_1), f32::NAN, None),
    ];
    for (expr, value, raised) in cases {
        for on in 0..3 {
            let [trap_invalid, trap_divide_by_zero, trap_overflow] =
                [0, 1, 2].map(|trap| trap == on);
            let behaviour = FloatBehaviour {
                trap_invalid,
                trap_divide_by_zero,
                trap_overflow,
                ..Default::default()
            };
            let want = raised.filter(|error| {
                matches!(
                    (error, on),
                    (Invalid(_), 0) | (DivideByZero(_), 1) | (Overflow(_), 2)
                )
            });
            let error = under(Rig::small(), behaviour, expr.clone(), &[1.0, value]).err();
            assert_eq!(
                error.map(|error| *error.fault().unwrap()),
                want,
                "{expr:?} of {value}"
            );
        }
    }
}
