//! Modelled cycles against published ones.

use poplar_sim::mapping::Split;
use poplar_sim::prelude::*;
use poplar_sim::{Profile, Result};
use popops::ReduceOp::{Add, Max, SquareAdd};
use popops::ReduceParams;

use super::{Trial, reduce};

fn on_chip(profile: &Profile) -> u64 {
    profile.cycles.total - profile.cycles.host
}

#[test]
fn an_ipu_is_charged_for_the_types_that_it_lacks() {
    fn sum_cycles<T: Element>() -> u64 {
        let tile = Target::mk2().with_tiles(1).unwrap();
        let (_, profile) = reduce(tile, &[60_000], &[T::default()], &ReduceParams::all(Add));
        profile.cycles.compute
    }

    // Software takes one `float64` at a time, where the chip takes two `float32`.
    let soft_float = sum_cycles::<f64>() as f64 / sum_cycles::<f32>() as f64;
    assert!((75.0..=80.0).contains(&soft_float), "{soft_float}");
    let two_words = sum_cycles::<i64>() as f64 / sum_cycles::<i32>() as f64;
    assert!((1.9..=2.0).contains(&two_words), "{two_words}");
}

/// Tables 4.16 and 4.18 of Jia et al., arXiv:1912.03413. The library of 2019 summed at half today's
/// rate.
#[test]
fn sums_are_within_three_times_of_the_mk1_hardware() -> Result<()> {
    for (tiles, each, measured) in [
        (1, 4864, 6352),
        (1, 19456, 20960),
        (1216, 25000, 28798),
        (1000, 4864, 8308),
        (1000, 19456, 22923),
        (1, 25000, 26534),
        (2, 25000, 26801),
        (16, 25000, 27972),
        (304, 25000, 27491),
    ] {
        let mut trial = Trial::new(Target::mk1());
        let input = trial.graph.variable::<f32>("x", [tiles, each])?;
        trial.graph.map_split(&input, Split::among(tiles), 0..)?;
        trial
            .graph
            .set_initial_value(&input, &vec![1.0; input.len()])?;

        let output = trial.reduce(&input, &ReduceParams::all(Add))?;
        let modelled = on_chip(&trial.run::<f32>(&output)?.1);
        assert!(
            (measured / 3..=measured).contains(&modelled),
            "{tiles} × {each}: {modelled}, not {measured}"
        );
    }
    Ok(())
}

/// `tests/benchmark_results.csv` of PopLibs at 8dcde1ec, for Mk1 and Mk2.
#[test]
fn the_vendors_benchmarks_take_at_most_half_as_long_again() -> Result<()> {
    for (shape, axes, op, tiles, vendor) in [
        (
            &[16, 4, 16, 32, 8][..],
            &[1, 3][..],
            Max,
            Some(1024),
            [1466, 1466],
        ),
        (&[16, 256, 8, 4], &[1, 3], Add, Some(1024), [2758, 2758]),
        (
            &[16, 256, 8, 4],
            &[1, 3],
            SquareAdd,
            Some(1024),
            [2758, 2758],
        ),
        (&[4, 25088, 8], &[1], SquareAdd, None, [3232, 3040]),
        (&[4, 3136, 8], &[1], Add, None, [2611, 2536]),
        (&[4, 12544, 8], &[1], Add, None, [3125, 3357]),
    ] {
        for (target, vendor) in [Target::mk1(), Target::mk2()].into_iter().zip(vendor) {
            let tiles = tiles.unwrap_or(target.num_tiles());
            let params = ReduceParams::new(op, axes.iter().copied());
            let modelled =
                on_chip(&reduce(target.with_tiles(tiles)?, shape, &[f16::ONE], &params).1);
            assert!(
                (vendor / 3..=vendor * 3 / 2).contains(&modelled),
                "{shape:?}: {modelled}, not {vendor}"
            );
        }
    }
    Ok(())
}
