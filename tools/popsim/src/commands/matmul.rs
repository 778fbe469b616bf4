//! `popsim matmul`: the matrix product of two arrays.

use std::path::PathBuf;

use anyhow::Result;
use poplin::{LinearOps, MatMulParams};

use crate::npy;
use crate::run::{self, RunFlags};

/// Multiplies matrices, as NumPy's matmul does
///
/// The last two axes are the matrices, and the others broadcast. Both arrays have the same float
/// type, and so has the output, `out`; float16 is summed in float32. On a simulated chip, the
/// planner places the inputs.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  popsim matmul a.npy b.npy --out results
  popsim matmul a.npy b.npy --target mk2 --profile product.json")]
pub(crate) struct Args {
    /// The left operand
    #[arg(value_name = "A.npy")]
    left: PathBuf,
    /// The right operand
    #[arg(value_name = "B.npy")]
    right: PathBuf,
    #[command(flatten)]
    run: RunFlags,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    args.run.protect([&args.left, &args.right], &["out"])?;
    let left = npy::read(&args.left)?;
    let right = npy::read(&args.right)?;

    let outcome = run::call(&args.run, |runner| {
        let product = runner.matmul(left.any_view(), right.any_view(), &MatMulParams::default())?;
        Ok(vec![("out", product)])
    })?;
    outcome.finish()
}
