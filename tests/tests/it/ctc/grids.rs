//! The parameter grids of the original decoder's tests.

use anyhow::Result;
use poplar_sim::{Target, f16};
use popnn::Strategy;
use popnn::ctc::Params;
use rand::prelude::*;
use tests::ctc::random_logits;
use tests::device::Device;

use super::{check, decode, params, plan, run};

/// Checks cases, and that near-ties have not excused more than a few of their entries.
struct Grid {
    rng: SmallRng,
    entries: usize,
    compared: usize,
}

impl Grid {
    fn run(cases: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let mut grid = Self {
            rng: SmallRng::seed_from_u64(1),
            entries: 0,
            compared: 0,
        };
        cases(&mut grid)?;
        assert!(
            grid.compared * 10 >= grid.entries * 9,
            "only {} of {} compared",
            grid.compared,
            grid.entries
        );
        Ok(())
    }

    fn case(
        &mut self,
        device: &Device,
        [shortest, frames]: [usize; 2],
        batch: usize,
        classes: usize,
        params: Params,
    ) -> Result<()> {
        let logits = random_logits([frames, batch, classes], 10.0, &mut self.rng);
        let lengths: Vec<u32> = (0..batch)
            .map(|_| self.rng.random_range(shortest..=frames) as u32)
            .collect();
        self.entries += batch;
        self.compared += check(device, &logits, &lengths, params)?;
        Ok(())
    }
}

fn product<const A: usize, const B: usize>(
    a: [usize; A],
    b: [usize; B],
) -> impl Iterator<Item = (usize, usize)> {
    a.into_iter().flat_map(move |a| b.map(|b| (a, b)))
}

fn mk2() -> Device {
    Target::mk2().into()
}

#[test]
fn general() -> Result<()> {
    Grid::run(|grid| {
        product([1, 2, 3, 10, 15], [3, 5, 10]).try_for_each(|(width, classes)| {
            [0, 2].into_iter().try_for_each(|blank| {
                grid.case(
                    &mk2(),
                    [100, 100],
                    16,
                    classes,
                    params(blank, width, width.min(2)),
                )
            })
        })
    })
}

#[test]
fn unequal_lengths() -> Result<()> {
    Grid::run(|grid| {
        product([1, 2, 3, 5], [3, 5, 10]).try_for_each(|(width, classes)| {
            (0..10).try_for_each(|_| {
                grid.case(
                    &mk2(),
                    [40, 100],
                    2,
                    classes,
                    params(0, width, width.min(2)),
                )
            })
        })
    })
}

#[test]
fn blank_anywhere() -> Result<()> {
    Grid::run(|grid| {
        (1..=10).try_for_each(|blank| grid.case(&mk2(), [40, 100], 8, 11, params(blank, 5, 5)))
    })
}

#[test]
fn dead_beams() -> Result<()> {
    let device = &mk2().strict();
    Grid::run(|grid| {
        grid.case(device, [1, 1], 1, 3, params(0, 5, 5))?;
        grid.case(device, [6, 6], 4, 3, params(2, 15, 2))?;
        product([20, 50], [2, 3, 4, 25]).try_for_each(|(width, classes)| {
            (4..=6).try_for_each(|frames| {
                grid.case(
                    device,
                    [frames, frames],
                    7,
                    classes,
                    params(0, width, width),
                )
            })
        })
    })
}

#[test]
fn few_tiles() -> Result<()> {
    Grid::run(|grid| {
        for (tiles, batch) in product([1, 2, 3], [1, 2, 4, 8]) {
            grid.case(
                &Device::new("mk2", tiles, 1),
                [15, 15],
                batch,
                16,
                params(0, 2, 2),
            )?;
        }
        for (tiles, (batch, classes)) in (1..=20)
            .flat_map(|tiles| product([1, 2, 5], [4, 37, 80]).map(move |sizes| (tiles, sizes)))
        {
            grid.case(
                &Device::new("mk2", tiles, 1),
                [15, 15],
                batch,
                classes,
                params(0, 5, 2),
            )?;
        }
        Ok(())
    })
}

#[test]
fn sixteen_tiles() -> Result<()> {
    Grid::run(|grid| {
        product([4, 5, 50], [3, 5, 10]).try_for_each(|(width, classes)| {
            (0..11).try_for_each(|_| {
                grid.case(
                    &Device::new("mk2", 16, 1),
                    [4, 8],
                    2,
                    classes,
                    params(0, width, 4),
                )
            })
        })
    })
}

#[test]
fn any_grouping_of_the_sort_gives_the_same_bits() -> Result<()> {
    let (device, logits) = (
        mk2().strict(),
        random_logits([15, 2, 400], 10.0, &mut SmallRng::seed_from_u64(2)),
    );
    let (params, lengths) = (params(0, 20, 20), [15, 9]);
    assert_eq!(check(&device, &logits, &lengths, params)?, 2);
    let fused = decode(&device, logits.view(), &lengths, params, Strategy::Fused)?;
    for (groups, stages) in [
        (&[1][..], 1),
        (&[16, 4, 1], 3),
        (&[7], 2),
        (&[1000, 30, 9, 2], 5),
    ] {
        let plan = plan(&device, logits.view(), params, Strategy::Staged)?.with_sort_groups(groups);
        let (paths, profile) = run(&device, logits.view(), &lengths, &plan)?;
        assert_eq!(paths, fused);
        assert_eq!(
            profile
                .steps
                .iter()
                .filter(|step| step.name == "ctc/frame/rank")
                .count(),
            stages
        );
    }
    Ok(())
}

#[test]
fn half_data_is_decoded_in_single_precision() -> Result<()> {
    let half =
        random_logits([15, 3, 21], 10.0, &mut SmallRng::seed_from_u64(3)).mapv(f16::from_f32);
    let (device, single, lengths) = (mk2().strict(), half.mapv(f32::from), [15, 0, 8]);
    assert_eq!(check(&device, &single, &lengths, params(4, 3, 2))?, 3);
    let expected = decode(
        &device,
        single.view(),
        &lengths,
        params(4, 3, 2),
        Strategy::Fused,
    )?;
    for strategy in [Strategy::Staged, Strategy::Fused] {
        assert_eq!(
            decode(&device, half.view(), &lengths, params(4, 3, 2), strategy)?,
            expected
        );
    }
    Ok(())
}
