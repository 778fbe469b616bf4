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
/// let params = ReduceParams {
///     output_type: Some(DType::I64),
///     ..ReduceParams::new(ReduceOp::Add, [0, -1])
/// };
/// ```
#[derive(Clone, Debug)]
pub struct ReduceParams {
    /// What to compute.
    pub op: ReduceOp,
    /// The axes to reduce, or `None` for all. Negative ones count from the end.
    pub axes: Option<Vec<isize>>,
    /// The type of the result. Floats may take any float type, and integers and `bool` any integer
    /// type that holds all their values. Elements are widened before any arithmetic on them.
    ///
    /// By default it is the input's. The exception is a sum or product of `bool` or of 8- or 16-bit
    /// integers, which would overflow at once, and so gets the 64 bits of [`ReduceOp::numpy_type`].
    pub output_type: Option<DType>,
    /// One element, read at run time, that multiplies a float result before it is rounded.
    /// `log-add` adds it.
    pub scale: Option<Tensor<f32>>,
    /// In place of `scale`, one that has the precision of a `float64` result.
    pub scale_f64: Option<Tensor<f64>>,
    /// Joins the result with what a given output holds, by the same operation. `square-add` adds to
    /// it.
    pub update: bool,
    /// The precision of what lies between the input and the output.
    pub accumulation: Accumulation,
}

/// The types in which a reduction to `float16` accumulates: `float32`, the default, or `float16`.
///
/// They have no effect on other outputs, on a `float64` input, or on `min` and `max`, which never
/// round.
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

/// The types that one reduction passes through, from its first stage to its last.
#[derive(Clone, Copy, Debug)]
pub(super) struct StageTypes {
    op: ReduceOp,
    input: DType,
    accumulator: DType,
    partials: DType,
    pub(super) output: DType,
}

impl StageTypes {
    /// The arithmetic of a stage, by whether it reads the input and whether it writes the output.
    pub(super) fn method(self, first: bool, last: bool) -> Method {
        Method {
            op: if first {
                self.op
            } else {
                self.op.on_partials()
            },
            input: if first { self.input } else { self.partials },
            accumulator: self.accumulator,
            output: if last { self.output } else { self.partials },
        }
    }
}

/// The type of a result if none is asked for.
pub(crate) fn default_type(op: ReduceOp, input: DType) -> DType {
    let is_narrow = input.size() < size_of::<i32>();
    if is_narrow {
        op.numpy_type(input)
    } else {
        input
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
            scale_f64: None,
            update: false,
            accumulation: Accumulation::default(),
        }
    }

    /// For each axis of the input, whether it is reduced.
    pub(crate) fn reduced_axes(&self, input: &Tensor) -> Result<Vec<bool>> {
        let mut reduced = vec![self.axes.is_none(); input.rank()];
        for &axis in self.axes.iter().flatten() {
            let axis = input.axis(OPERATION, axis)?;
            require!(!reduced[axis], OPERATION, "axis {axis} is repeated");
            reduced[axis] = true;
        }
        Ok(reduced)
    }

    /// The scale, of whichever type.
    pub(super) fn any_scale(&self) -> Option<&Tensor> {
        self.scale.as_deref().or(self.scale_f64.as_deref())
    }

    /// Checks all that concerns types. `given` is the type of the caller's output, if there is one.
    pub(super) fn types(&self, input: DType, given: Option<DType>) -> Result<StageTypes> {
        let output = self.check_output_type(input, given)?;
        self.check_scale(input)?;
        let Accumulation {
            in_vertex,
            inter_tile,
        } = self.accumulation;
        for dtype in [in_vertex, inter_tile] {
            require!(
                matches!(dtype, DType::F16 | DType::F32),
                OPERATION,
                "an accumulation type must be float16 or float32, not {dtype}"
            );
        }

        let widest = std::cmp::max_by_key(input, output, |dtype| dtype.size()).computed_in();
        let (accumulator, partials) = match output {
            // Wrapping early loses only bits that the output lacks.
            _ if !output.is_float() => (output.computed_in(), output),
            _ if self.op.selects() => (widest, input),
            DType::F16 if widest == DType::F32 => (in_vertex, inter_tile),
            _ => (widest, widest),
        };
        Ok(StageTypes {
            op: self.op,
            input,
            accumulator,
            partials,
            output,
        })
    }

    fn check_output_type(&self, input: DType, given: Option<DType>) -> Result<DType> {
        let op = self.op;
        let wanted = match op {
            ReduceOp::LogAdd => "floats",
            _ => "bool",
        };
        require!(
            op.accepts(input),
            OPERATION,
            "`{op}` takes {wanted}, not {input}; `cast` the input"
        );

        let default = default_type(op, input);
        let output = given.or(self.output_type).unwrap_or(default);
        let asked = self.output_type.unwrap_or(output);
        require!(
            asked == output,
            OPERATION,
            "the output is {output}, but the output type is {asked}"
        );
        require!(
            op.converts(input, output),
            OPERATION,
            "{input} cannot be reduced to {output}; `cast` the input or the result"
        );
        Ok(output)
    }

    fn check_scale(&self, input: DType) -> Result<()> {
        let Some(scale) = self.any_scale() else {
            return Ok(());
        };
        require!(
            self.scale.is_none() || self.scale_f64.is_none(),
            OPERATION,
            "both `scale` and `scale_f64` are set; give one"
        );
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
        Ok(())
    }
}
