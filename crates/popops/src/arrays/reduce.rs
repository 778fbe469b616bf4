//! The graph behind the call that reduces an array.

use codelets::reduce::ReduceOp;
use poplar_sim::mapping::Split;
use poplar_sim::{Builder, DType, Operation, Result, Tensor};

use crate::budget::affordable_tiles;
use crate::reduce::{ReduceParams, reduce};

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
pub(super) struct ReduceArray(pub(super) ArrayReduceParams);

/// Scales are compared by their bits, since −0 and +0 give different results and NaN the same.
impl PartialEq for ReduceArray {
    fn eq(&self, other: &Self) -> bool {
        fn key(params: &ArrayReduceParams) -> impl PartialEq {
            let scale = params.scale.map(f64::to_bits);
            (params.op, &params.axes, params.output_type, scale)
        }
        key(&self.0) == key(&other.0)
    }
}

impl Operation for ReduceArray {
    fn build(&self, builder: &mut Builder<'_>) -> Result<()> {
        let asked = &self.0;
        let input = affordable_input(builder)?;
        let dtype = input.dtype();
        let output_type = asked.output_type.unwrap_or(asked.op.numpy_type(dtype));
        let mut params = ReduceParams {
            axes: asked.axes.clone(),
            output_type: Some(output_type),
            ..ReduceParams::all(asked.op)
        };

        let graph = &mut builder.graph;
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
        builder.output("out", &out)
    }
}

/// The array, on no more tiles than it is worth, since a reduction has a vertex on each that holds
/// any of it. Those tiles are taken from all the chips, each of which has its own link to the host.
fn affordable_input(builder: &mut Builder<'_>) -> Result<Tensor> {
    let input = builder.input(0, "x")?;
    let target = builder.graph.target();
    let all_tiles = target.num_tiles();
    let tiles = affordable_tiles(target, input.len());
    if tiles == all_tiles || target.is_host() {
        return Ok(input);
    }

    let linear_parts = Split::linear(target, input.dtype()).parts(input.len());
    if linear_parts.len() > tiles {
        let split = Split::among(tiles).grain(target.vector_width(input.dtype()));
        let evenly_spaced = (0..tiles).map(|i| i * all_tiles / tiles);
        let stored = input.dim_shuffle(builder.axes_in_memory_order(0)?)?;
        builder.graph.map_split(&stored, split, evenly_spaced)?;
    }
    Ok(input)
}
