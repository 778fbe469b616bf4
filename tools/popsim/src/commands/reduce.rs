//! `popsim reduce`: one reduction over some axes of an array.

use std::path::PathBuf;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use popops::{ReduceOp, ReduceParams};

use crate::npy;
use crate::run::{Job, RunFlags};

/// Reduces an array over some of its axes
///
/// The output is `out`, of the array's type, without those axes. Sums are pairwise, integers wrap, and min
/// and max propagate NaN. `and` and `or` take booleans, `log-add` takes floats, and the others take any
/// numbers.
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
    scale: Option<f32>,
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
    let mut job = Job::new(&args.run)?;
    let input = job.input("x", &array)?;
    let scale = args
        .scale
        .map(|scale| job.graph.scalar_constant("scale", scale, 0))
        .transpose()?;
    let params = ReduceParams {
        axes: args.axes.clone(),
        scale,
        ..ReduceParams::all(args.op)
    };
    let out = popops::reduce(&mut job.graph, &mut job.prog, &input, &params)?;
    job.output("out", &out)?;
    job.run()?.finish()
}
