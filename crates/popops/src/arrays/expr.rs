//! The graphs behind the calls that compute expressions on arrays.

use poplar_sim::{Builder, Operation, Result, Tensor};

use super::ordered;
use crate::elementwise::map;
use crate::expr::{Expr, TextExpr};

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
        let out = build_map(builder, &self.0)?;
        builder.output("out", &out)
    }
}

impl Operation for EvalArrays {
    fn build(&self, builder: &mut Builder<'_>) -> Result<()> {
        let types = (0..builder.inputs()).map(|input| builder.dtype(input));
        let types: Vec<_> = types.collect::<Result<_>>()?;

        let expr = TextExpr::parse(&self.text)?.lower(&types)?;
        let out = build_map(builder, &expr)?;
        ordered::output(builder, &out, self.may_be_column_major)
    }
}

fn build_map(builder: &mut Builder<'_>, expr: &Expr) -> Result<Tensor> {
    let mut tensors = Vec::new();
    for input in 0..builder.inputs() {
        tensors.push(builder.input(input, &format!("_{}", input + 1))?);
    }

    let inputs: Vec<_> = tensors.iter().collect();
    map(&mut builder.graph, &mut builder.prog, expr, &inputs)
}
