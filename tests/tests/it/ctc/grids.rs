//! The parameter grids of the original decoder's tests.

use std::ops::RangeInclusive;

use anyhow::Result;
use popnn::Strategy;
use popnn::ctc::Params;
use rand::prelude::*;
use tests::ctc::random_logits;
use tests::device::Device;

use super::{Case, Tally, check, mk2, params, seeded_logits};

/// Checks random batches on one device, and counts the entries that it could compare.
struct Grid {
    device: Device,
    rng: SmallRng,
    tally: Tally,
}

impl Grid {
    fn on(device: Device) -> Self {
        Self {
            device,
            rng: SmallRng::seed_from_u64(1),
            tally: Tally::default(),
        }
    }

    fn check(
        &mut self,
        lengths: RangeInclusive<u32>,
        batch: usize,
        classes: usize,
        params: Params,
    ) -> Result<()> {
        let frames = *lengths.end() as usize;
        let logits = random_logits([frames, batch, classes], 10.0, &mut self.rng);
        let length = |_| self.rng.random_range(lengths.clone());
        let lengths: Vec<u32> = (0..batch).map(length).collect();

        self.tally
            .add(check(&self.device, &logits, &lengths, params)?);
        Ok(())
    }

    #[track_caller]
    fn finish(self) -> Result<()> {
        self.tally.assert_most();
        Ok(())
    }
}

fn product<const A: usize, const B: usize>(
    a: [usize; A],
    b: [usize; B],
) -> impl Iterator<Item = (usize, usize)> {
    a.into_iter().flat_map(move |a| b.map(|b| (a, b)))
}

#[test]
fn general() -> Result<()> {
    let mut grid = Grid::on(mk2());
    for (width, classes) in product([1, 2, 3, 10, 15], [3, 5, 10]) {
        for blank in [0, 2] {
            grid.check(100..=100, 16, classes, params(blank, width, width.min(2)))?;
        }
    }
    grid.finish()
}

#[test]
fn unequal_lengths() -> Result<()> {
    let mut grid = Grid::on(mk2());
    for (width, classes) in product([1, 2, 3, 5], [3, 5, 10]) {
        for _ in 0..10 {
            grid.check(40..=100, 2, classes, params(0, width, width.min(2)))?;
        }
    }
    grid.finish()
}

#[test]
fn blank_anywhere() -> Result<()> {
    let mut grid = Grid::on(mk2());
    for blank in 1..=10 {
        grid.check(40..=100, 8, 11, params(blank, 5, 5))?;
    }
    grid.finish()
}

#[test]
fn dead_beams() -> Result<()> {
    let mut grid = Grid::on(mk2().strict());
    grid.check(1..=1, 1, 3, params(0, 5, 5))?;
    grid.check(6..=6, 4, 3, params(2, 15, 2))?;
    for (width, classes) in product([20, 50], [2, 3, 4, 25]) {
        for frames in 4..=6 {
            grid.check(frames..=frames, 7, classes, params(0, width, width))?;
        }
    }
    grid.finish()
}

#[test]
fn few_tiles() -> Result<()> {
    let mut grid = Grid::on(mk2());
    for (tiles, batch) in product([1, 2, 3], [1, 2, 4, 8]) {
        grid.device = Device::new("mk2", tiles, 1);
        grid.check(15..=15, batch, 16, params(0, 2, 2))?;
    }
    for tiles in 1..=20 {
        grid.device = Device::new("mk2", tiles, 1);
        for (batch, classes) in product([1, 2, 5], [4, 37, 80]) {
            grid.check(15..=15, batch, classes, params(0, 5, 2))?;
        }
    }
    grid.finish()
}

#[test]
fn sixteen_tiles() -> Result<()> {
    let mut grid = Grid::on(Device::new("mk2", 16, 1));
    for (width, classes) in product([4, 5, 50], [3, 5, 10]) {
        for _ in 0..11 {
            grid.check(4..=8, 2, classes, params(0, width, 4))?;
        }
    }
    grid.finish()
}

#[test]
fn any_grouping_of_the_sort_gives_the_same_bits() -> Result<()> {
    let device = mk2().strict();
    let logits = seeded_logits([15, 2, 400], 10.0, 2);
    let lengths = [15, 9];
    let params = params(0, 20, 20);
    check(&device, &logits, &lengths, params)?.assert_all();

    let case = Case::new(&logits, &lengths, params);
    let fused = case.decode(&device, Strategy::Fused)?;
    for (groups, stages) in [
        (&[1][..], 1),
        (&[16, 4, 1], 3),
        (&[7], 2),
        (&[1000, 30, 9, 2], 5),
    ] {
        let plan = case
            .plan(&device, Strategy::Staged)?
            .with_sort_groups(groups);
        let (paths, profile) = case.run(&device, &plan)?;
        assert_eq!(paths, fused);

        let ranking = profile
            .steps
            .iter()
            .filter(|step| step.name == "ctc/frame/rank");
        assert_eq!(ranking.count(), stages);
    }
    Ok(())
}
