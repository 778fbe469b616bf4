//! `popsim probe`: the modelled cycles of one published pattern.

use anyhow::{Error, Result, anyhow};

use crate::console;
use crate::probe::{Benchmark, Probe};
use crate::run::{TargetFlags, out_of_memory};

/// Builds and runs one pattern of the published microbenchmarks, and prints its cycles as JSON
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  popsim probe broadcast --count 304 --bytes 102400 --target mk1
  popsim probe sum --count 1472 --bytes 100000")]
pub(crate) struct Args {
    /// What the tiles do
    #[arg(value_enum)]
    pattern: Benchmark,
    /// The tiles that take part, counted from 0
    #[arg(long, value_name = "N")]
    count: usize,
    /// The bytes of each tile, or of each pair in an all-to-all
    #[arg(long, value_name = "B")]
    bytes: usize,
    #[command(flatten)]
    device: TargetFlags,
}

pub(super) fn run(args: &Args) -> Result<()> {
    let probe = Probe {
        benchmark: args.pattern,
        tiles: args.count,
        bytes: args.bytes,
    };
    let cycles = probe.cycles(args.device.target()?).map_err(advise)?;
    console::print(|out| console::write_json_line(out, serde_json::json!({ "cycles": cycles })))
}

/// A probe asks about one machine, so another target is no cure for a full tile.
fn advise(error: Error) -> Error {
    match out_of_memory(&error) {
        Some(full) => anyhow!("{}. Use fewer --bytes", full.facts()),
        None => error,
    }
}
