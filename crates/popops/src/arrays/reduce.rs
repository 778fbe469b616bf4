//! The graph behind the call that reduces an array.

use codelets::reduce::ReduceOp;
use poplar_sim::{Builder, DType, Operation, Result};

use super::ordered;
use crate::reduce::{ReduceParams, place_input, reduce};

/// The parameters of [`ArrayOps::reduce`](crate::ArrayOps::reduce).
///
/// They differ from a graph's [`ReduceParams`] as NumPy does from PopLibs: the result has NumPy's
/// type by default, and the scale is a number rather than a tensor.
#[derive(Clone, Debug, PartialEq)]
pub struct ArrayReduceParams {
    /// What to compute.
    pub op: ReduceOp,
    /// The axes to reduce, or `None` for all. Negative ones count from the end.
    pub axes: Option<Vec<isize>>,
    /// The type of the result, if it is not [NumPy's](ReduceOp::numpy_type). The choices are those
    /// of [`ReduceParams::output_type`].
    pub output_type: Option<DType>,
    /// Multiplies a float result before it is rounded. `log-add` adds it.
    pub scale: Option<f64>,
}

impl ArrayReduceParams {
    /// Reduces some axes. With none, each element is reduced alone.
    pub fn new(op: ReduceOp, axes: impl IntoIterator<Item = isize>) -> Self {
        Self {
            axes: Some(axes.into_iter().collect()),
            ..Self::all(op)
        }
    }

    /// Reduces every axis, to an array that has none.
    pub fn all(op: ReduceOp) -> Self {
        Self {
            op,
            axes: None,
            output_type: None,
            scale: None,
        }
    }
}

#[derive(Clone)]
pub(super) struct ReduceArray {
    pub(super) params: ArrayReduceParams,
    pub(super) may_be_column_major: bool,
}

/// Scales are compared by their bits, since −0 and +0 give different results and NaN the same.
impl PartialEq for ReduceArray {
    fn eq(&self, other: &Self) -> bool {
        fn key(params: &ArrayReduceParams) -> impl PartialEq {
            let scale = params.scale.map(f64::to_bits);
            (params.op, &params.axes, params.output_type, scale)
        }
        key(&self.params) == key(&other.params)
            && self.may_be_column_major == other.may_be_column_major
    }
}

impl Operation for ReduceArray {
    fn build(&self, builder: &mut Builder<'_>) -> Result<()> {
        let asked = &self.params;
        let input = builder.input(0, "x")?;
        let dtype = input.dtype();
        let output_type = asked.output_type.unwrap_or(asked.op.numpy_type(dtype));
        let mut params = ReduceParams {
            axes: asked.axes.clone(),
            output_type: Some(output_type),
            ..ReduceParams::all(asked.op)
        };

        let order = builder.axes_in_memory_order(0)?;
        let graph = &mut builder.graph;
        if !graph.target().is_host() {
            let reduced = params.reduced_axes(&input)?;
            let reduced: Vec<_> = order.iter().map(|&axis| reduced[axis]).collect();
            place_input(graph, &input.dim_shuffle(order)?, &reduced)?;
        }

        if let Some(scale) = asked.scale {
            // As in NumPy, the number takes the precision of the arithmetic, if it is in range.
            let single = scale as f32;
            if single.is_normal() && ![dtype, output_type].contains(&DType::F64) {
                params.scale = Some(graph.scalar_constant("scale", single, 0)?);
            } else {
                params.scale_f64 = Some(graph.scalar_constant("scale", scale, 0)?);
            }
        }

        let out = reduce(graph, &mut builder.prog, &input, &params)?;
        ordered::output(builder, &out, self.may_be_column_major)
    }
}
