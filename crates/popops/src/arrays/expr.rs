//! The graphs behind the calls that compute expressions on arrays.

use std::slice;

use poplar_sim::{Builder, Operation, Result, Tensor};

use super::ordered;
use crate::elementwise::{broadcast_shape, map, used_inputs};
use crate::expr::{Expr, TextExpr};
use crate::share::{are_column_major, mirrored};

#[derive(Clone, PartialEq)]
pub(super) struct MapArrays(pub(super) Expr);

/// It holds the text as it was given, so a call that finds its graph does not parse it again.
#[derive(Clone, PartialEq)]
pub(super) struct EvalArrays {
    pub(super) text: String,
    pub(super) may_be_column_major: bool,
}

impl Operation for MapArrays {
    fn build(&self, builder: &mut Builder<'_>) -> Result<()> {
        let inputs = inputs_of(builder)?;
        let out = build_map(builder, &self.0, &inputs)?;
        builder.output("out", &out)
    }
}

impl Operation for EvalArrays {
    fn build(&self, builder: &mut Builder<'_>) -> Result<()> {
        let types = (0..builder.inputs()).map(|input| builder.dtype(input));
        let types: Vec<_> = types.collect::<Result<_>>()?;

        let expr = TextExpr::parse(&self.text)?.lower(&types)?;
        let inputs = inputs_of(builder)?;

        let used = used_inputs(slice::from_ref(&expr));
        let used: Vec<_> = used.iter().map(|&input| &inputs[input]).collect();

        let shape = broadcast_shape(&used)?;

        // A map's result follows an input of its own shape, but an outer product has none. This
        // computer is quickest with the longer of its two end axes innermost.
        let is_mirrored = self.may_be_column_major
            && builder.graph.target().is_host()
            && are_column_major(&used)
            && is_longer_first_than_last(&shape);
        let out = if is_mirrored {
            build_mirrored_map(builder, &expr, &inputs, shape.len())?
        } else {
            build_map(builder, &expr, &inputs)?
        };
        ordered::output(builder, &out, self.may_be_column_major)
    }
}

fn is_longer_first_than_last(shape: &[usize]) -> bool {
    let mut lens = shape.iter().filter(|&&len| len > 1);
    lens.clone().next() > lens.next_back()
}

fn inputs_of(builder: &mut Builder<'_>) -> Result<Vec<Tensor>> {
    (0..builder.inputs())
        .map(|input| builder.input(input, &format!("_{}", input + 1)))
        .collect()
}

fn build_map(builder: &mut Builder<'_>, expr: &Expr, inputs: &[Tensor]) -> Result<Tensor> {
    let inputs: Vec<_> = inputs.iter().collect();
    map(&mut builder.graph, &mut builder.prog, expr, &inputs)
}

/// Builds a map whose result, of `rank` axes, is laid out with its first axis innermost.
fn build_mirrored_map(
    builder: &mut Builder<'_>,
    expr: &Expr,
    inputs: &[Tensor],
    rank: usize,
) -> Result<Tensor> {
    let mirror = |input: &Tensor| {
        let missing_axes = rank.saturating_sub(input.rank());
        mirrored(&input.expand(vec![0; missing_axes])?)
    };
    let inputs: Vec<_> = inputs.iter().map(mirror).collect::<Result<_>>()?;
    mirrored(&build_map(builder, expr, &inputs)?)
}
