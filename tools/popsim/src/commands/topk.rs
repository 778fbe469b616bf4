//! `popsim topk`: the best elements along an axis, and where they are.

use std::path::PathBuf;

use anyhow::Result;
use popops::{ArrayOps, TopKParams};

use crate::npy;
use crate::run::{self, RunFlags};

/// Takes the K largest elements along an axis, best first, with their indices. Ties go to the
/// lower index
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  popsim topk logits.npy -k 50\n  \
                        popsim topk distances.npy -k 5 --axis 0 --smallest --target host --json")]
pub(crate) struct Args {
    /// The array. NaN is its largest element, and -0 equals +0
    #[arg(value_name = "X.npy")]
    input: PathBuf,
    /// How many to take, from 0 to the length of the axis
    #[arg(short)]
    k: usize,
    /// The axis to take them along; a negative one counts from the end
    #[arg(long, value_name = "A", default_value_t = -1)]
    axis: isize,
    /// Take the smallest instead
    #[arg(long)]
    smallest: bool,
    #[command(flatten)]
    run: RunFlags,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    args.run.protect([&args.input], &["values", "indices"])?;
    let array = npy::read(&args.input)?;
    let best_first = if args.smallest {
        TopKParams::smallest(args.k)
    } else {
        TopKParams::largest(args.k)
    };
    let params = TopKParams {
        axis: args.axis,
        ..best_first
    };

    let outcome = run::call(&args.run, |runner| {
        let best = runner.top_k(array.any_view(), &params)?;
        Ok(vec![
            ("values", best.values),
            ("indices", best.indices.into()),
        ])
    })?;
    outcome.finish()
}
