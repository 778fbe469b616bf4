//! `popsim reduce`: one reduction over some axes of an array.

use std::path::PathBuf;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use popops::{ArrayOps, ArrayReduceParams, ReduceOp};

use crate::npy;
use crate::run::{self, RunFlags};

/// Reduces an array over some of its axes
///
/// The output is `out`, without those axes, and has NumPy's type: sums and products of integers or
/// booleans have 64 bits, and the rest keep the array's type. Float sums are pairwise, and min and
/// max propagate NaN. `and` and `or` take booleans alone, and `log-add` floats alone.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  popsim reduce x.npy --op max
  popsim reduce x.npy --op add --axes 0,-1 --scale 0.25 --out results")]
pub(crate) struct Args {
    /// The array
    #[arg(value_name = "X.npy")]
    array: PathBuf,
    /// What to compute
    #[arg(long, value_parser = operations())]
    op: ReduceOp,
    /// The axes to reduce, with commas between; negative ones count from the end [default: all]
    #[arg(long, value_delimiter = ',')]
    axes: Option<Vec<isize>>,
    /// Multiplies a float result before it is rounded; log-add adds it
    #[arg(long, value_name = "S")]
    scale: Option<f64>,
    #[command(flatten)]
    run: RunFlags,
}

fn operations() -> impl TypedValueParser<Value = ReduceOp> {
    PossibleValuesParser::new(ReduceOp::ALL.map(ReduceOp::name)).try_map(|name| {
        ReduceOp::ALL
            .into_iter()
            .find(|op| op.name() == name)
            .ok_or("no such operation")
    })
}

pub(crate) fn run(args: &Args) -> Result<()> {
    args.run.protect([&args.array], &["out"])?;
    let array = npy::read(&args.array)?;
    let params = ArrayReduceParams {
        axes: args.axes.clone(),
        scale: args.scale,
        ..ArrayReduceParams::all(args.op)
    };

    let outcome = run::call_ordered(&args.run, |runner| {
        Ok(runner.reduce_in_input_order(array.any_view(), &params)?)
    })?;
    outcome.finish()
}
