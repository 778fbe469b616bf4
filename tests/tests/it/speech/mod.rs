//! The search with a scorer, a margin or times, in one call and as a stream. This module has what
//! the tests share.

mod scorers;
mod streams;
mod text;
mod times;

use anyhow::Result;
use ndarray::{Array2, ArrayView2};
use poplar_sim::{Runner, Target, TargetSpec};
use popnn::Strategy;
use popnn::ctc::{Batch, CtcOps, Hypothesis, InputKind, Params, Scoring};
use rand::prelude::*;
use tests::ctc::{log_softmax, random_logits};
use tests::device::Device;
use tests::speech::RankedSearch;

/// More than `f32` can be off by in these tests, relative to 1 plus the size of a score.
const ROUNDING: f64 = 5e-5;

fn host() -> Device {
    Target::host().into()
}

/// An Mk2 whose tiles are so small that a test's frames take several windows, and its tables
/// several shards.
fn small_tiles(tiles: usize, ipus: usize) -> Device {
    let mut spec = TargetSpec::clone(&Device::new("mk2", tiles, ipus).target);
    spec.bytes_per_tile = 160 << 10;
    Target::try_from(spec).expect("a valid size").into()
}

fn runner_on(device: &Device) -> Runner {
    Runner::on(device.target.clone(), device.options.clone())
}

fn params(beam_width: usize, top_paths: usize) -> Params {
    Params {
        beam_width,
        top_paths,
        ..Params::new(InputKind::Logits, 0)
    }
}

fn logits(frames: usize, classes: usize, peak: f32, rng: &mut SmallRng) -> Array2<f32> {
    let logits = random_logits([frames, 1, classes], peak, rng) / 2.0;
    logits.remove_axis(ndarray::Axis(1))
}

/// What to decode one entry with.
#[derive(Clone, Copy)]
struct Job<'a> {
    logits: ArrayView2<'a, f32>,
    params: Params,
    scoring: Option<&'a Scoring>,
}

impl Job<'_> {
    fn run(&self, device: &Device, strategy: Strategy) -> poplar_sim::Result<Vec<Hypothesis>> {
        let batch = Batch::new(self.logits, None, None)?;
        let runner = &mut runner_on(device);
        let found = match self.scoring {
            Some(scoring) => runner.scored_beam_search(&batch, &self.params, scoring, strategy),
            None => runner.beam_search(&batch, &self.params, strategy),
        };
        Ok(found?.hypotheses().remove(0))
    }

    /// Decodes on `host`, and checks that both strategies on a device give the same bits.
    fn run_everywhere(&self, device: &Device) -> Result<Vec<Hypothesis>> {
        let found = self.run(&host(), Strategy::Auto)?;
        for strategy in [Strategy::Fused, Strategy::Staged] {
            assert_eq!(
                self.run(device, strategy)?,
                found,
                "{strategy:?} on {device:?}"
            );
        }
        Ok(found)
    }

    /// Compares some paths with those of the reference. Returns false if a near-tie excuses them.
    #[must_use]
    fn agrees(
        &self,
        found: &[Hypothesis],
        rank: &dyn Fn(&[u32]) -> f64,
        total: &dyn Fn(&[u32]) -> f64,
    ) -> bool {
        let search = RankedSearch {
            blank: self.params.blank,
            width: self.params.beam_width,
            margin: self.params.margin.into(),
            rank,
            total,
        };
        let expected = search.run(log_softmax(self.logits).view());
        if expected.closest < ROUNDING {
            return false;
        }

        let is_close = |a: f32, b: f64| (f64::from(a) - b).abs() <= ROUNDING * (1.0 + b.abs());
        assert_eq!(found.len(), expected.paths.len().min(self.params.top_paths));
        for (path, (_, total_at_place)) in found.iter().zip(&expected.paths) {
            // Paths that tie to within rounding may swap places.
            let same = (expected.paths.iter()).find(|(beam, _)| beam.labels == path.labels);
            let (beam, total) = same.unwrap_or_else(|| panic!("{path:?} is not a last beam"));
            assert!(is_close(path.log_prob, beam.total()), "{path:?}: {beam:?}");
            assert!(is_close(path.total, *total), "{path:?}: {total}");
            assert!(is_close(path.total, *total_at_place), "{path:?}");
        }
        true
    }
}

/// Runs a seeded case on each of some random devices. A case says whether it could be compared with
/// the reference, and nearly all must have been.
fn check_cases(cases: u32, case: impl Fn(&Device, &mut SmallRng) -> Result<bool>) {
    let compared = std::cell::Cell::new(0);
    let mut runner = proptest::test_runner::TestRunner::new(tests::device::seeded(cases));
    let inputs = (tests::device::devices(), proptest::num::u64::ANY);
    let outcome = runner.run(&inputs, |(device, seed)| {
        let was_compared = case(&device, &mut SmallRng::seed_from_u64(seed)).unwrap();
        compared.set(compared.get() + u32::from(was_compared));
        Ok(())
    });

    outcome.unwrap();
    assert!(
        10 * compared.get() >= 9 * cases,
        "compared {compared:?} of {cases}"
    );
}
