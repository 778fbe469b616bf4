//! `popsim eval`: one fused element-wise expression over arrays.

mod parse;

use std::ops::Range;
use std::path::PathBuf;

use anyhow::{Error, Result, anyhow};
use poplar_sim::DType;
use popops::expr::Expr;

use self::parse::parse;
use crate::array::Array;
use crate::npy;
use crate::run::{Job, RunFlags};

/// The most characters of an expression that an error shows on each side of the place.
const CONTEXT_CHARS: usize = 36;

/// Computes an element-wise expression over arrays, in one pass
///
/// The arrays are _1, _2 and so on, and broadcast as in NumPy. The operators are Rust's. The functions
/// include abs, exp, log, pow, sqrt, min, max, sigmoid, tanh, is_nan, where(condition, a, b), clamp(x, low,
/// high) and cast(x, float32). Operands must have one type, and a literal takes its neighbour's. The output
/// is `out`.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  popsim eval 'max(_1 * _2 + 1, 0)' a.npy b.npy
  popsim eval 'where(_1 > 0, cast(_2, float32), -1)' scores.npy labels.npy --out results")]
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
    let arrays = args
        .arrays
        .iter()
        .map(|path| npy::read(path))
        .collect::<Result<Vec<_>>>()?;
    let expr = read_expression(
        &args.expression,
        &arrays.iter().map(Array::dtype).collect::<Vec<_>>(),
    )?;

    let mut job = Job::new(&args.run)?;
    let inputs = (1..)
        .zip(&arrays)
        .map(|(number, array)| job.input(&format!("_{number}"), array));
    let inputs = inputs.collect::<Result<Vec<_>>>()?;
    let out = popops::map(
        &mut job.graph,
        &mut job.prog,
        &expr,
        &inputs.iter().collect::<Vec<_>>(),
    )?;
    job.output("out", &out)?;
    job.run()?.finish()
}

/// Parses an expression and checks it against the arrays' types.
fn read_expression(text: &str, types: &[DType]) -> Result<Expr> {
    let parsed = parse(text).map_err(|error| point_at(text, error.span, &error.message))?;
    match parsed.expr.result_type(types) {
        Ok(_) => Ok(parsed.expr),
        Err(error) => Err(point_at(
            text,
            parsed.spans[error.node].clone(),
            &error.to_string(),
        )),
    }
}

/// An error that quotes the text around `span` on one line, and underlines the span.
fn point_at(text: &str, span: Range<usize>, message: &str) -> Error {
    let (column, width) = (
        text[..span.start].chars().count(),
        text[span].chars().count(),
    );
    let (skipped, width) = (
        column.saturating_sub(CONTEXT_CHARS),
        width.clamp(1, CONTEXT_CHARS),
    );
    let shown = text
        .chars()
        .take(column + width + CONTEXT_CHARS)
        .skip(skipped);
    let line: String = shown
        .map(|c| if c.is_control() { ' ' } else { c })
        .collect();
    let (indent, underline) = (" ".repeat(column - skipped), "^".repeat(width));
    anyhow!(
        "{message}\n  {line}\n  {indent}{underline} at character {}",
        column + 1
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn complaint(text: &str) -> String {
        read_expression(text, &[DType::I32, DType::F32])
            .unwrap_err()
            .to_string()
    }

    #[test]
    fn a_type_error_is_underlined() {
        let text = "where(_2 > 0, _1 * 0.5, 1)";
        assert!(complaint(text).ends_with(&format!(
            "\n  {text}\n  {}^^^ at character 20",
            " ".repeat(19)
        )));
        assert!(complaint("1 + (_1 + _2)").ends_with("^ at character 9"));
        assert!(complaint("_1 + _3").ends_with("^^ at character 6"));
    }

    #[test]
    fn only_the_neighbourhood_of_the_place_is_quoted() {
        let complaint = complaint(&format!("{0}$ + {0}1", "_1 +\n".repeat(1000)));
        assert!(
            complaint.len() < 300 && complaint.lines().count() == 3,
            "{complaint}"
        );
        assert!(complaint.ends_with("^ at character 5001"));
    }
}
