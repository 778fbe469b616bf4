//! `popsim eval`: one fused element-wise expression over arrays.

use std::path::PathBuf;

use anyhow::Result;
use popops::ArrayOps;

use crate::array::Array;
use crate::npy;
use crate::run::{self, RunFlags};

/// Computes an element-wise expression over arrays, in one pass
///
/// The arrays are _1, _2 and so on. Broadcasting, types and operators are NumPy's: + - * / // % **,
/// comparisons, & | ^ ~ and shifts. The functions include abs, exp, log, pow, sqrt, min, max,
/// sigmoid, tanh, is_nan, where(condition, a, b), clamp(x, low, high) and cast(x, float32). The
/// output is `out`.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  popsim eval 'max(_1 * _2 + 1, 0)' a.npy b.npy
  popsim eval 'cast(_1 / 255, float32)' image.npy --out scaled
  popsim eval 'where(_1 > 0.5, _2, -1)' scores.npy labels.npy --out results")]
pub(crate) struct Args {
    /// The expression
    #[arg(value_name = "EXPR", allow_hyphen_values = true)]
    expression: String,
    /// Its operands, in order
    #[arg(value_name = "ARRAY.npy")]
    arrays: Vec<PathBuf>,
    #[command(flatten)]
    run: RunFlags,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    args.run.protect(&args.arrays, &["out"])?;

    let arrays = args.arrays.iter().map(|path| npy::read(path));
    let arrays: Vec<_> = arrays.collect::<Result<_>>()?;
    let inputs: Vec<_> = arrays.iter().map(Array::any_view).collect();

    let outcome = run::call_ordered(&args.run, |runner| {
        Ok(runner.eval_in_input_order(&args.expression, &inputs)?)
    })?;
    outcome.finish()
}
