//! `popsim calibration`: the cycle model beside the published measurements.

use anyhow::Result;

use crate::console;
use crate::probe::published::{self, Point};

/// Runs every published measurement as a probe, and prints a Markdown table of model against hardware
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  popsim calibration")]
pub(crate) struct Args {}

pub(super) fn run(_: &Args) -> Result<()> {
    let points = published::run_all()?;
    console::print(|out| {
        writeln!(
            out,
            "| pattern | table | tiles: model / measured | median error | worst |\n| --- | --- | --- | --- | --- |"
        )?;
        for series in points.chunk_by(|a, b| std::ptr::eq(a.series, b.series)) {
            let cell =
                |point: &Point| format!("{}: {} / {}", point.tiles, point.modelled, point.measured);
            let cells: Vec<_> = series.iter().map(cell).collect();
            let worst = series
                .iter()
                .map(Point::error)
                .max_by(|a, b| a.abs().total_cmp(&b.abs()))
                .unwrap_or(0.0);
            let (about, table, median) = (
                series[0].series.about,
                series[0].series.table,
                published::median_error(series),
            );
            writeln!(
                out,
                "| {about} | {table} | {} | {:.0}% | {:+.0}% |",
                cells.join("; "),
                100.0 * median,
                100.0 * worst
            )?;
        }
        let calibrated: Vec<_> = points.into_iter().filter(Point::is_calibrated).collect();
        let (count, median) = (
            calibrated.len(),
            100.0 * published::median_error(&calibrated),
        );
        writeln!(
            out,
            "\nOver the {count} points of exchange on one chip and with the host, the median error is {median:.1}%."
        )
    })
}
