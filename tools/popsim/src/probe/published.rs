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

    /// The sums timed another library, and the links are too coarsely modelled to count.
    pub(crate) fn is_calibrated(&self) -> bool {
        self.series.benchmark != Benchmark::Sum && self.tiles <= Target::mk1().num_tiles()
    }

    /// Whether it is calibrated, and does not involve the host.
    pub(crate) fn is_within_a_chip(&self) -> bool {
        self.is_calibrated() && self.series.benchmark != Benchmark::HostWrite
    }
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
        let (calibrated, others): (Vec<_>, Vec<_>) =
            run_all()?.into_iter().partition(Point::is_calibrated);
        assert!(median_error(&calibrated) <= 0.15);

        let long_sums = others.iter().filter(|point| point.series.bytes >= 4 * 4864);
        for point in calibrated.iter().chain(long_sums) {
            let (least, most) = match (point.series.benchmark, point.series.bytes, point.tiles) {
                (Benchmark::Broadcast, 102_400, _) | (Benchmark::Scatter, 160, 38..) => (0.9, 1.1),
                // The paper does not explain the fixed cost of these.
                (Benchmark::Gather, 160, ..38) => (0.25, 1.0),
                (Benchmark::Sum, ..) => (1.0 / 3.0, 3.0),
                _ => (0.5, 2.0),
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
    fn an_add_costs_what_the_vendors_estimator_says() -> Result<()> {
        // The terms of the vendor's estimator for a `float32` add.
        const LAUNCH: u64 = 11;
        const WORKERS: u64 = 6;
        const WORKER_SETUP: u64 = 29;
        const PER_PAIR: u64 = 3;

        for elements in [10u64, 64, 1000, 20_000] {
            let pairs = elements.div_ceil(WORKERS).div_ceil(2);
            let vendor = LAUNCH + WORKERS * (WORKER_SETUP + PER_PAIR * pairs);

            let probe = Probe {
                benchmark: Benchmark::Add,
                tiles: 3,
                bytes: size_of::<f32>() * elements as usize,
            };
            let modelled = probe.cycles(Target::bow())?;
            assert!(
                modelled.abs_diff(vendor) * 100 <= 15 * vendor,
                "{elements} elements: {modelled} for {vendor}"
            );
        }
        Ok(())
    }
}
