//! Measurements of the Mk1, from Jia, Tillman, Maggioni and Scarpazza, *Dissecting the Graphcore IPU
//! Architecture via Microbenchmarking* (arXiv:1912.03413), in cycles at 1.6 GHz. The model never reads them.

use anyhow::Result;
use poplar_sim::Target;

use super::{Pattern, Probe};

/// One of the paper's tables.
pub(crate) struct Series {
    pub about: &'static str,
    pub table: &'static str,
    pattern: Pattern,
    /// For each tile.
    bytes: usize,
    /// Tiles, and cycles.
    points: &'static [(usize, u64)],
}

const fn series(
    about: &'static str,
    table: &'static str,
    pattern: Pattern,
    bytes: usize,
    points: &'static [(usize, u64)],
) -> Series {
    Series {
        about,
        table,
        pattern,
        bytes,
        points,
    }
}

#[rustfmt::skip]
static SERIES: [Series; 19] = [
    series("permute 4 B", "4.3", Pattern::Permute, 4, &[(1, 197), (4, 251), (8, 243), (38, 237), (76, 264), (304, 264), (1216, 264)]),
    series("broadcast 4 B", "4.8", Pattern::Broadcast, 4, &[(1, 150), (2, 150), (8, 150), (16, 150), (38, 214), (152, 227), (304, 245), (1216, 310)]),
    series("broadcast 100 KiB", "4.9", Pattern::Broadcast, 102_400, &[(1, 25_802), (2, 25_802), (4, 12_983), (16, 13_003), (38, 13_045), (152, 13_065), (304, 13_076), (1216, 13_149)]),
    series("gather 4 B", "4.11", Pattern::Gather, 4, &[(2, 150), (4, 150), (16, 150), (38, 155), (76, 194), (304, 422), (1216, 1336)]),
    series("gather 160 B", "4.12", Pattern::Gather, 160, &[(2, 883), (4, 814), (16, 1301), (38, 2179), (152, 6757), (608, 25_028), (1216, 49_389)]),
    series("scatter 4 B", "4.13", Pattern::Scatter, 4, &[(2, 290), (8, 298), (16, 306), (76, 362), (152, 437), (608, 888), (1216, 1483)]),
    series("scatter 160 B", "4.14", Pattern::Scatter, 160, &[(2, 296), (4, 378), (8, 537), (38, 1740), (76, 3258), (304, 12_394), (1216, 48_946)]),
    series("all-to-all 4 B", "4.15", Pattern::AllToAll, 4, &[(2, 210), (4, 200), (16, 261), (38, 291), (152, 410), (608, 883)]),
    series("host write 4 B", "4.19", Pattern::HostWrite, 4, &[(1, 14_096), (16, 14_096), (304, 14_320), (1216, 15_792)]),
    series("host write 40 kB", "4.20", Pattern::HostWrite, 40_000, &[(1, 24_903), (4, 58_050), (16, 188_582), (38, 415_726), (76, 847_387), (304, 3_342_955), (1216, 13_280_546)]),
    series("broadcast 4 B, 2 to 16 chips", "4.8", Pattern::Broadcast, 4, &[(2432, 1195), (4864, 1440), (19_456, 3074)]),
    series("gather 4 B, 2 to 16 chips", "4.11", Pattern::Gather, 4, &[(2432, 9133), (9728, 19_803), (19_456, 40_254)]),
    series("scatter 4 B, 2 to 4 chips", "4.13", Pattern::Scatter, 4, &[(2432, 3629), (4864, 5931)]),
    series("sum, 1 a tile", "4.16", Pattern::Sum, 4, &[(1, 704), (1216, 3152)]),
    series("sum, 1 a tile, 2 to 16 chips", "4.16", Pattern::Sum, 4, &[(2432, 8512), (9728, 12_288), (19_456, 23_216)]),
    series("sum, 1,216 a tile", "4.16, 4.18", Pattern::Sum, 4 * 1216, &[(1, 2704), (1000, 4657)]),
    series("sum, 4,864 a tile", "4.16, 4.18", Pattern::Sum, 4 * 4864, &[(1, 6352), (1000, 8308)]),
    series("sum, 19,456 a tile", "4.16, 4.18", Pattern::Sum, 4 * 19_456, &[(1, 20_960), (1000, 22_923)]),
    series("sum, 25,000 a tile", "4.18", Pattern::Sum, 100_000, &[(1, 26_534), (2, 26_801), (8, 27_304), (16, 27_972), (38, 27_119), (152, 27_350), (304, 27_491), (1216, 28_798)]),
];

/// A measurement, and what the model says of it.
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
        self.series.pattern != Pattern::Sum && self.tiles <= Target::mk1().num_tiles()
    }
}

pub(crate) fn run_all() -> Result<Vec<Point>> {
    let points = SERIES
        .iter()
        .flat_map(|series| series.points.iter().map(move |&point| (series, point)));
    let run = |(series, (tiles, measured)): (&'static Series, (usize, u64))| {
        let target = Target::mk1().with_ipus(tiles.div_ceil(Target::mk1().num_tiles()))?;
        let modelled = Probe {
            pattern: series.pattern,
            tiles,
            bytes: series.bytes,
        }
        .cycles(target)?;
        Ok(Point {
            series,
            tiles,
            measured,
            modelled,
        })
    };
    points.map(run).collect()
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
            let (least, most) = match (point.series.pattern, point.series.bytes, point.tiles) {
                (Pattern::Broadcast, 102_400, _) | (Pattern::Scatter, 160, 38..) => (0.9, 1.1),
                // The paper does not explain the fixed cost of these.
                (Pattern::Gather, 160, ..38) => (0.25, 1.0),
                (Pattern::Sum, ..) => (1.0 / 3.0, 3.0),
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
        for elements in [10u64, 64, 1000, 20_000] {
            let vendor = 11 + 6 * (29 + 3 * elements.div_ceil(6).div_ceil(2));
            let modelled = Probe {
                pattern: Pattern::Add,
                tiles: 3,
                bytes: 4 * elements as usize,
            }
            .cycles(Target::bow())?;
            assert!(
                modelled.abs_diff(vendor) * 100 <= 15 * vendor,
                "{elements} elements: {modelled} for {vendor}"
            );
        }
        Ok(())
    }
}
