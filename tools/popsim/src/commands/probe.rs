//! `popsim probe`: the modelled cycles of one published pattern.

use anyhow::Result;

use crate::console;
use crate::probe::{Pattern, Probe};
use crate::run::TargetFlags;

/// Builds and runs one pattern of the published microbenchmarks, and prints its cycles as JSON
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  popsim probe broadcast --count 304 --bytes 102400 --target mk1
  popsim probe sum --count 1472 --bytes 100000")]
pub(crate) struct Args {
    /// What the tiles do
    #[arg(value_enum)]
    pattern: Pattern,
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
    let cycles = Probe {
        pattern: args.pattern,
        tiles: args.count,
        bytes: args.bytes,
    }
    .cycles(args.device.target()?)?;
    console::print(|out| writeln!(out, "{}", serde_json::json!({ "cycles": cycles })))
}
