//! The graphs behind the calls that compute expressions on arrays.

use poplar_sim::{AnyArray, AnyView, Builder, Operation, Outputs, Result, Tensor};

use crate::elementwise::map;
use crate::expr::{Expr, TextExpr};

/// The name of the output that stands for `out` if that is column-major.
const TRANSPOSED: &str = "out, transposed";

/// A result of [`eval_in_input_order`](crate::ArrayOps::eval_in_input_order).
#[derive(Debug)]
pub struct OrderedArray {
    /// The result, or its transpose if it is column-major.
    pub stored: AnyArray,
    /// Whether the result's first axis runs fastest in memory, as in Fortran.
    pub is_column_major: bool,
}

impl OrderedArray {
    /// The result, with its own axes.
    pub fn view(&self) -> AnyView<'_> {
        if self.is_column_major {
            self.stored.view().reversed_axes()
        } else {
            self.stored.view()
        }
    }

    pub(super) fn take_from(mut outputs: Outputs<'_>) -> Result<Self> {
        let is_column_major = outputs.get(TRANSPOSED).is_ok();
        Ok(Self {
            stored: outputs.take(if is_column_major { TRANSPOSED } else { "out" })?,
            is_column_major,
        })
    }
}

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

        let transposed = out.dim_shuffle(Vec::from_iter((0..out.rank()).rev()))?;
        if self.may_be_column_major && transposed.is_contiguous() && !out.is_contiguous() {
            builder.output(TRANSPOSED, &transposed)
        } else {
            builder.output("out", &out)
        }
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
