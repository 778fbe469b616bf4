//! What a reduction is asked to do, and the checks of it.

use codelets::reduce::{Method, ReduceOp};
use poplar_sim::{DType, Result, Tensor, require};

pub(super) const OPERATION: &str = "reduce";

/// The parameters of a reduction. Start from [`new`](Self::new) or [`all`](Self::all):
///
/// ```
/// use poplar_sim::DType;
/// use popops::{ReduceOp, ReduceParams};
///
/// let params = ReduceParams { output_type: Some(DType::F32), ..ReduceParams::new(ReduceOp::Add, [0, -1]) };
/// ```
#[derive(Clone, Debug)]
pub struct ReduceParams {
    /// What to compute.
    pub op: ReduceOp,
    /// The axes to reduce, or `None` for all. Negative ones count from the end.
    pub axes: Option<Vec<isize>>,
    /// The type of the result, if it is not the input's. Only floats can change type.
    pub output_type: Option<DType>,
    /// One element, read at run time, that multiplies a float result before it is rounded. `log-add` adds it.
    pub scale: Option<Tensor<f32>>,
    /// Joins the result with what a given output holds, by the same operation. `square-add` adds to it.
    pub update: bool,
    /// The precision of what lies between the input and the output.
    pub accumulation: Accumulation,
}

/// The types in which a float reduction with a `float16` output accumulates. Both are `float32` by default.
/// They have no effect on other reductions, or on `min` and `max`, which never round.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Accumulation {
    /// The running result within a vertex.
    pub in_vertex: DType,
    /// The partial results that go between tiles. `float16` halves their memory and exchange.
    pub inter_tile: DType,
}

impl Default for Accumulation {
    fn default() -> Self {
        Self {
            in_vertex: DType::F32,
            inter_tile: DType::F32,
        }
    }
}

/// The types of one reduction.
#[derive(Clone, Copy, Debug)]
pub(super) struct Types {
    op: ReduceOp,
    input: DType,
    accumulator: DType,
    partials: DType,
    pub(super) output: DType,
}

impl Types {
    /// The arithmetic of a stage, by whether it reads the input and whether it writes the output.
    pub(super) fn method(self, first: bool, last: bool) -> Method {
        let (op, input) = if first {
            (self.op, self.input)
        } else {
            (self.op.on_partials(), self.partials)
        };
        Method {
            op,
            input,
            accumulator: self.accumulator,
            output: if last { self.output } else { self.partials },
        }
    }
}

impl ReduceParams {
    /// Reduces some axes. With none, each element is reduced alone.
    pub fn new(op: ReduceOp, axes: impl IntoIterator<Item = isize>) -> Self {
        Self {
            axes: Some(axes.into_iter().collect()),
            ..Self::all(op)
        }
    }

    /// Reduces every axis, to a scalar.
    pub fn all(op: ReduceOp) -> Self {
        Self {
            op,
            axes: None,
            output_type: None,
            scale: None,
            update: false,
            accumulation: Accumulation::default(),
        }
    }

    /// For each axis of the input, whether it is reduced.
    pub(super) fn reduced_axes(&self, input: &Tensor) -> Result<Vec<bool>> {
        let mut reduced = vec![self.axes.is_none(); input.rank()];
        for &axis in self.axes.iter().flatten() {
            let axis = input.axis(OPERATION, axis)?;
            require!(
                !std::mem::replace(&mut reduced[axis], true),
                OPERATION,
                "axis {axis} is repeated"
            );
        }
        Ok(reduced)
    }

    pub(super) fn types(&self, input: DType, given_output: Option<DType>) -> Result<Types> {
        let (
            op,
            Accumulation {
                in_vertex,
                inter_tile,
            },
        ) = (self.op, self.accumulation);
        let wanted = match op {
            ReduceOp::And | ReduceOp::Or => "bool",
            ReduceOp::LogAdd => "floats",
            _ => "numbers",
        };
        require!(
            op.accepts(input),
            OPERATION,
            "`{op}` takes {wanted}, not {input}; `cast` the input"
        );
        let output = given_output.or(self.output_type).unwrap_or(input);
        let asked = self.output_type.unwrap_or(output);
        require!(
            asked == output,
            OPERATION,
            "the output is {output}, but the output type is {asked}"
        );
        let converts = output == input || (input.is_float() && output.is_float());
        require!(
            converts,
            OPERATION,
            "{input} cannot be reduced to {output}; `cast` the input"
        );
        if let Some(scale) = &self.scale {
            require!(
                input.is_float(),
                OPERATION,
                "a scale is for floats, and the input is {input}"
            );
            require!(
                scale.len() == 1,
                OPERATION,
                "the scale must be one element, not {scale:?}"
            );
        }
        for dtype in [in_vertex, inter_tile] {
            require!(
                dtype.is_float(),
                OPERATION,
                "an accumulation type must be a float, not {dtype}"
            );
        }

        let (accumulator, partials) = match output {
            _ if op.selects() || !input.is_float() => (input, input),
            DType::F16 => (in_vertex, inter_tile),
            _ => (output, output),
        };
        Ok(Types {
            op,
            input,
            accumulator,
            partials,
            output,
        })
    }
}
