//! `popsim calibration`: the cycle model beside the published measurements.

use std::io::{self, Write};

use anyhow::Result;

use crate::console;
use crate::probe::published::{self, Point, Scope, median_error};

/// Runs every published measurement as a probe, and prints a table of model against hardware
#[derive(clap::Args)]
#[command(after_help = "Example:\n  popsim calibration")]
pub(crate) struct Args {}

pub(super) fn run(_: &Args) -> Result<()> {
    let points = published::run_all()?;
    console::print(|out| {
        writeln!(
            out,
            "| pattern | table | tiles: model / measured | median error | worst |"
        )?;
        writeln!(out, "| --- | --- | --- | --- | --- |")?;
        for series in points.chunk_by(|one, next| std::ptr::eq(one.series, next.series)) {
            write_row(out, series)?;
        }

        writeln!(out)?;
        write_summary(out, &points, Scope::WithinAChip, "exchange within one chip")?;
        write_summary(out, &points, Scope::BetweenChips, "exchange between chips")?;
        write_summary(out, &points, Scope::Host, "transfers from the host")
    })
}

/// Writes the points of one series as a row of a Markdown table.
fn write_row(out: &mut dyn Write, points: &[Point]) -> io::Result<()> {
    let cell = |point: &Point| format!("{}: {} / {}", point.tiles, point.modelled, point.measured);
    let cells = Vec::from_iter(points.iter().map(cell));

    let errors = points.iter().map(Point::error);
    let worst = errors.max_by(|one, other| one.abs().total_cmp(&other.abs()));

    let series = points[0].series;
    writeln!(
        out,
        "| {} | {} | {} | {:.0}% | {:+.0}% |",
        series.about,
        series.table,
        cells.join("; "),
        100.0 * median_error(points),
        100.0 * worst.unwrap_or(0.0),
    )
}

fn write_summary(
    out: &mut dyn Write,
    points: &[Point],
    scope: Scope,
    about: &str,
) -> io::Result<()> {
    let chosen = published::within(points, scope);
    writeln!(
        out,
        "Over the {} points of {about}, the median error is {:.1}%.",
        chosen.len(),
        100.0 * median_error(&chosen),
    )
}
