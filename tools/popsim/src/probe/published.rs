//! Measurements of the Mk1, against which the cycle model is judged. The model never reads them.
//!
//! They are from Jia, Tillman, Maggioni and Scarpazza, *Dissecting the Graphcore IPU Architecture
//! via Microbenchmarking* (arXiv:1912.03413), converted to cycles at 1.6 GHz.

use anyhow::Result;
use poplar_sim::Target;

use super::{Benchmark, Probe};

/// One of the paper's tables.
pub(crate) struct Series {
    pub about: &'static str,
    pub table: &'static str,
    benchmark: Benchmark,
    /// For each tile.
    bytes: usize,
    /// Tiles, and cycles.
    points: &'static [(usize, u64)],
}

#[rustfmt::skip]
static SERIES: [Series; 19] = [
    Series {
        about: "permute 4 B",
        table: "4.3",
        benchmark: Benchmark::Permute,
        bytes: 4,
        points: &[(1, 197), (4, 251), (8, 243), (38, 237), (76, 264), (304, 264), (1216, 264)],
    },
    Series {
        about: "broadcast 4 B",
        table: "4.8",
        benchmark: Benchmark::Broadcast,
        bytes: 4,
        points: &[
            (1, 150), (2, 150), (8, 150), (16, 150),
            (38, 214), (152, 227), (304, 245), (1216, 310),
        ],
    },
    Series {
        about: "broadcast 100 KiB",
        table: "4.9",
        benchmark: Benchmark::Broadcast,
        bytes: 102_400,
        points: &[
            (1, 25_802), (2, 25_802), (4, 12_983), (16, 13_003),
            (38, 13_045), (152, 13_065), (304, 13_076), (1216, 13_149),
        ],
    },
    Series {
        about: "gather 4 B",
        table: "4.11",
        benchmark: Benchmark::Gather,
        bytes: 4,
        points: &[(2, 150), (4, 150), (16, 150), (38, 155), (76, 194), (304, 422), (1216, 1336)],
    },
    Series {
        about: "gather 160 B",
        table: "4.12",
        benchmark: Benchmark::Gather,
        bytes: 160,
        points: &[
            (2, 883), (4, 814), (16, 1301), (38, 2179),
            (152, 6757), (608, 25_028), (1216, 49_389),
        ],
    },
    Series {
        about: "scatter 4 B",
        table: "4.13",
        benchmark: Benchmark::Scatter,
        bytes: 4,
        points: &[
            (2, 290), (8, 298), (16, 306), (76, 362),
            (152, 437), (608, 888), (1216, 1483),
        ],
    },
    Series {
        about: "scatter 160 B",
        table: "4.14",
        benchmark: Benchmark::Scatter,
        bytes: 160,
        points: &[
            (2, 296), (4, 378), (8, 537), (38, 1740),
            (76, 3258), (304, 12_394), (1216, 48_946),
        ],
    },
    Series {
        about: "all-to-all 4 B",
        table: "4.15",
        benchmark: Benchmark::AllToAll,
        bytes: 4,
        points: &[(2, 210), (4, 200), (16, 261), (38, 291), (152, 410), (608, 883)],
    },
    Series {
        about: "host write 4 B",
        table: "4.19",
        benchmark: Benchmark::HostWrite,
        bytes: 4,
        points: &[(1, 14_096), (16, 14_096), (304, 14_320), (1216, 15_792)],
    },
    Series {
        about: "host write 40 kB",
        table: "4.20",
        benchmark: Benchmark::HostWrite,
        bytes: 40_000,
        points: &[
            (1, 24_903), (4, 58_050), (16, 188_582), (38, 415_726),
            (76, 847_387), (304, 3_342_955), (1216, 13_280_546),
        ],
    },
    Series {
        about: "broadcast 4 B, 2 to 16 chips",
        table: "4.8",
        benchmark: Benchmark::Broadcast,
        bytes: 4,
        points: &[(2432, 1195), (4864, 1440), (19_456, 3074)],
    },
    Series {
        about: "gather 4 B, 2 to 16 chips",
        table: "4.11",
        benchmark: Benchmark::Gather,
        bytes: 4,
        points: &[(2432, 9133), (9728, 19_803), (19_456, 40_254)],
    },
    Series {
        about: "scatter 4 B, 2 to 4 chips",
        table: "4.13",
        benchmark: Benchmark::Scatter,
        bytes: 4,
        points: &[(2432, 3629), (4864, 5931)],
    },
    Series {
        about: "sum, 1 a tile",
        table: "4.16",
        benchmark: Benchmark::Sum,
        bytes: 4,
        points: &[(1, 704), (1216, 3152)],
    },
    Series {
        about: "sum, 1 a tile, 2 to 16 chips",
        table: "4.16",
        benchmark: Benchmark::Sum,
        bytes: 4,
        points: &[(2432, 8512), (9728, 12_288), (19_456, 23_216)],
    },
    Series {
        about: "sum, 1,216 a tile",
        table: "4.16, 4.18",
        benchmark: Benchmark::Sum,
        bytes: 4 * 1216,
        points: &[(1, 2704), (1000, 4657)],
    },
    Series {
        about: "sum, 4,864 a tile",
        table: "4.16, 4.18",
        benchmark: Benchmark::Sum,
        bytes: 4 * 4864,
        points: &[(1, 6352), (1000, 8308)],
    },
    Series {
        about: "sum, 19,456 a tile",
        table: "4.16, 4.18",
        benchmark: Benchmark::Sum,
        bytes: 4 * 19_456,
        points: &[(1, 20_960), (1000, 22_923)],
    },
    Series {
        about: "sum, 25,000 a tile",
        table: "4.18",
        benchmark: Benchmark::Sum,
        bytes: 100_000,
        points: &[
            (1, 26_534), (2, 26_801), (8, 27_304), (16, 27_972),
            (38, 27_119), (152, 27_350), (304, 27_491), (1216, 28_798),
        ],
    },
];

/// A measurement, and what the model says of it.
#[derive(Clone, Copy)]
pub(crate) struct Point {
    pub series: &'static Series,
    pub tiles: usize,
    pub measured: u64,
    pub modelled: u64,
}

impl Point {
    /// The model's error, as a signed fraction of the measurement.
    pub(crate) fn error(&self) -> f64 {
        self.modelled as f64 / self.measured as f64 - 1.0
    }

    pub(crate) fn scope(&self) -> Scope {
        match self.series.benchmark {
            Benchmark::Sum => Scope::Sum,
            Benchmark::HostWrite => Scope::Host,
            _ if self.tiles > Target::mk1().num_tiles() => Scope::BetweenChips,
            _ => Scope::WithinAChip,
        }
    }
}

/// The part of the model that a measurement judges.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Scope {
    WithinAChip,
    BetweenChips,
    Host,
    /// These timed an older library than the one that the codelets follow.
    Sum,
}

/// Runs a probe for every measurement, on as many Mk1 chips as it needs.
pub(crate) fn run_all() -> Result<Vec<Point>> {
    let mut points = Vec::new();
    for series in &SERIES {
        for &(tiles, measured) in series.points {
            let chips = tiles.div_ceil(Target::mk1().num_tiles());
            let probe = Probe {
                benchmark: series.benchmark,
                tiles,
                bytes: series.bytes,
            };
            let modelled = probe.cycles(Target::mk1().with_ipus(chips)?)?;
            points.push(Point {
                series,
                tiles,
                measured,
                modelled,
            });
        }
    }
    Ok(points)
}

/// The points that judge one part of the model.
pub(crate) fn within(points: &[Point], scope: Scope) -> Vec<Point> {
    let chosen = points.iter().filter(|point| point.scope() == scope);
    chosen.copied().collect()
}

/// The median size of the errors. There must be some points.
pub(crate) fn median_error(points: &[Point]) -> f64 {
    let mut errors: Vec<f64> = points.iter().map(|point| point.error().abs()).collect();
    errors.sort_by(f64::total_cmp);
    errors[(errors.len() - 1) / 2].midpoint(errors[errors.len() / 2])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_model_keeps_to_its_published_error() -> Result<()> {
        let points = run_all()?;
        for scope in [Scope::WithinAChip, Scope::BetweenChips, Scope::Host] {
            let median = median_error(&within(&points, scope));
            assert!(median <= 0.05, "{scope:?}: {median}");
        }

        for point in points {
            let (least, most) = match (point.series.benchmark, point.series.bytes, point.tiles) {
                (Benchmark::Sum, ..19_456, _) => continue,
                (Benchmark::Sum, ..) => (1.0 / 3.0, 3.0),
                // The paper does not explain the fixed cost of these.
                (Benchmark::Gather, 160, ..152) | (Benchmark::Gather, 4, 2432) => (0.2, 1.0),
                (Benchmark::Scatter, 4, ..152) => (0.65, 1.0),
                // A few random pairs may happen to be near or far.
                (Benchmark::Permute, _, ..8) => (0.7, 1.3),
                _ => (0.8, 1.2),
            };
            let ratio = 1.0 + point.error();
            assert!(
                (least..=most).contains(&ratio),
                "{} on {} tiles: {ratio}",
                point.series.about,
                point.tiles
            );
        }
        Ok(())
    }

    #[test]
    fn an_add_costs_the_vendors_estimate_and_what_hardware_adds() -> Result<()> {
        // The terms of the vendor's estimator for a `float32` add.
        const LAUNCH: u64 = 11;
        const WORKERS: u64 = 6;
        const WORKER_SETUP: u64 = 29;
        const PER_PAIR: u64 = 3;
        // A Bow takes 329 cycles for 10 elements, of which 45 are those of reading the time.
        const UNEXPLAINED: u64 = 329 - 45 - 203;

        for elements in [10u64, 64, 1000, 20_000] {
            let pairs = elements.div_ceil(WORKERS).div_ceil(2);
            let vendor = LAUNCH + WORKERS * (WORKER_SETUP + PER_PAIR * pairs);

            let probe = Probe {
                benchmark: Benchmark::Add,
                tiles: 3,
                bytes: size_of::<f32>() * elements as usize,
            };
            let modelled = probe.cycles(Target::bow())?;
            assert_eq!(modelled, vendor + UNEXPLAINED, "{elements} elements");
        }
        Ok(())
    }
}
