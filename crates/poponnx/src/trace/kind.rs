//! The ways in which a value of a trace comes from its operands, and the library call for each.
//!
//! A kind is spelt out only if some pass needs to look inside it. Everything else is a closure.

use std::rc::Rc;

use poplar_sim::{DType, Graph, Result, Sequence, Tensor};
use poplin::{ConvParams, ConvPlan, Epilogue, MatMulParams, MatMulPlan, Operand};
use popnn::{Affine, LayerNormParams};
use popops::expr::Expr;
use popops::{GatherParams, ReduceOp, ReduceParams};

use crate::constant::Constant;

pub(crate) type ViewFn = dyn Fn(&[Tensor]) -> Result<Tensor>;
pub(crate) type CallFn = dyn Fn(&mut Graph, &mut Sequence, &[Tensor]) -> Result<Vec<Tensor>>;

#[derive(Clone)]
pub(crate) enum Kind {
    /// The caller's tensor with this number. Its values are there if they decide a shape.
    Input(usize, Option<Constant>),
    /// A constant, and the name of its variable.
    Stored(Rc<str>, Constant),

    /// The operand in the value's own shape.
    Reshape,
    /// The operand with its axes in this order.
    Permute(Vec<usize>),
    /// The operand stretched to the value's own shape.
    Broadcast,
    /// Any other view.
    View(Rc<ViewFn>),

    Map(Expr),
    Reduce(Reduce),
    Product(Product),
    Norm(Norm),
    /// Along this axis.
    Softmax(usize),
    /// Of a table and indices, along this axis.
    Gather(usize),
    /// Result `index` of any other operation. The values for its results share the function.
    Call {
        function: Rc<CallFn>,
        index: usize,
    },
}

/// A reduction to the value's own type, which keeps the axes with size 1.
#[derive(Clone, PartialEq)]
pub(crate) struct Reduce {
    pub op: ReduceOp,
    /// In rising order.
    pub axes: Vec<usize>,
    /// Whether a sum of floats is divided by the number of its terms.
    pub is_mean: bool,
}

/// Of a left and a right operand, then a bias and an addend if it has them.
#[derive(Clone)]
pub(crate) struct Product {
    /// It is a matrix product if there are none.
    pub convolution: Option<ConvParams>,
    pub has_bias: bool,
    pub has_addend: bool,
    pub low: f64,
    pub high: f64,
    pub memory_share: f64,
}

/// A layer norm or an RMS norm. Its operands are the input, then a scale and a shift if it has
/// them.
#[derive(Clone)]
pub(crate) struct Norm {
    pub is_centred: bool,
    pub first_axis: usize,
    pub epsilon: f64,
    pub has_scale: bool,
    pub has_shift: bool,
}

impl Kind {
    pub(crate) fn is_view(&self) -> bool {
        matches!(
            self,
            Self::Reshape | Self::Permute(_) | Self::Broadcast | Self::View(_)
        )
    }

    /// Adds the work to a graph. `dtype` and `shape` are the value's own, and only the kinds that
    /// say so need them. Only a call has more than one result.
    pub(crate) fn apply(
        &self,
        graph: &mut Graph,
        prog: &mut Sequence,
        operands: &[Tensor],
        dtype: DType,
        shape: &[usize],
    ) -> Result<Vec<Tensor>> {
        let result = match self {
            Self::Input(..) | Self::Stored(..) => unreachable!("a source has no operands"),
            Self::Reshape => operands[0].reshape(shape),
            Self::Permute(order) => operands[0].dim_shuffle(order),
            Self::Broadcast => operands[0].broadcast_to(shape),
            Self::View(view) => view(operands),
            Self::Map(expr) => popops::map(graph, prog, expr, &Vec::from_iter(operands)),
            Self::Reduce(reduce) => reduce.apply(graph, prog, &operands[0], dtype),
            Self::Product(product) => product.apply(graph, prog, operands),
            Self::Norm(norm) => norm.apply(graph, prog, operands),
            &Self::Softmax(axis) => popnn::softmax(graph, prog, &operands[0], axis as isize),
            &Self::Gather(axis) => {
                popops::gather(graph, prog, &operands[0], &operands[1], &along(axis))
            }
            Self::Call { function, .. } => return function(graph, prog, operands),
        };
        Ok(vec![result?])
    }

    /// A variable for one operand, laid out as this operation wants it, if it has a preference.
    /// `shapes` are those of all the operands.
    pub(crate) fn create_operand(
        &self,
        graph: &mut Graph,
        name: &str,
        dtype: DType,
        shapes: &[&[usize]],
        position: usize,
    ) -> Option<Result<Tensor>> {
        Some(match (self, position) {
            (Self::Product(product), 0) => {
                product.create(graph, name, dtype, shapes, Operand::Left)
            }
            (Self::Product(product), 1) => {
                product.create(graph, name, dtype, shapes, Operand::Right)
            }
            (&Self::Gather(axis), 0) => {
                let lookups = shapes[1].iter().product();
                popops::create_gather_table(graph, name, dtype, shapes[0], lookups, &along(axis))
            }
            _ => return None,
        })
    }
}

fn along(axis: usize) -> GatherParams {
    GatherParams {
        axis: axis as isize,
    }
}

impl Reduce {
    fn apply(
        &self,
        graph: &mut Graph,
        prog: &mut Sequence,
        input: &Tensor,
        dtype: DType,
    ) -> Result<Tensor> {
        let axes = self.axes.iter().map(|&axis| axis as isize);
        let mut params = ReduceParams::new(self.op, axes);
        params.output_type = Some(dtype);

        let mut shape = input.shape().to_vec();
        let mut terms = 1;
        for &axis in &self.axes {
            terms *= std::mem::replace(&mut shape[axis], 1);
        }

        let scale = 1.0 / terms as f64;
        if self.is_mean && dtype == DType::F64 {
            params.scale_f64 = Some(graph.scalar_constant("scale", scale, 0)?);
        } else if self.is_mean {
            params.scale = Some(graph.scalar_constant("scale", scale as f32, 0)?);
        }
        popops::reduce(graph, prog, input, &params)?.reshape(shape)
    }
}

impl Product {
    pub(crate) fn new(convolution: Option<ConvParams>) -> Self {
        Self {
            convolution,
            has_bias: false,
            has_addend: false,
            low: f64::NEG_INFINITY,
            high: f64::INFINITY,
            memory_share: MatMulParams::default().memory_share,
        }
    }

    pub(crate) fn is_clamped(&self) -> bool {
        self.low != f64::NEG_INFINITY || self.high != f64::INFINITY
    }

    fn matmul_params(&self) -> MatMulParams {
        MatMulParams {
            memory_share: self.memory_share,
        }
    }

    fn conv_params(&self) -> Option<ConvParams> {
        let mut params = self.convolution.clone()?;
        params.memory_share = self.memory_share;
        Some(params)
    }

    fn apply(&self, graph: &mut Graph, prog: &mut Sequence, operands: &[Tensor]) -> Result<Tensor> {
        let left = &operands[0];
        let right = &operands[1];
        let epilogue = Epilogue {
            bias: self.has_bias.then(|| operands[2].flatten()),
            addend: operands.last().filter(|_| self.has_addend).cloned(),
            low: self.low,
            high: self.high,
        };
        match self.conv_params() {
            Some(params) => poplin::convolve_then(graph, prog, left, right, &params, &epilogue),
            None => poplin::matmul_then(graph, prog, left, right, &self.matmul_params(), &epilogue),
        }
    }

    fn create(
        &self,
        graph: &mut Graph,
        name: &str,
        dtype: DType,
        shapes: &[&[usize]],
        operand: Operand,
    ) -> Result<Tensor> {
        let target = graph.target();
        match self.conv_params() {
            Some(params) => ConvPlan::new(target, dtype, shapes[0], shapes[1], &params)?
                .create_input(graph, name, operand),
            None => MatMulPlan::new(target, dtype, shapes[0], shapes[1], &self.matmul_params())?
                .create_input(graph, name, operand),
        }
    }
}

impl Norm {
    pub(crate) fn new(is_centred: bool, first_axis: usize, epsilon: f64) -> Self {
        Self {
            is_centred,
            first_axis,
            epsilon,
            has_scale: false,
            has_shift: false,
        }
    }

    fn apply(&self, graph: &mut Graph, prog: &mut Sequence, operands: &[Tensor]) -> Result<Tensor> {
        let input = &operands[0];
        // A scale or a shift may have leading axes of size 1, which the input has too.
        let normalised_rank = input.rank() - self.first_axis;
        let trimmed = |tensor: &Tensor| {
            let extra_axes = tensor.rank().saturating_sub(normalised_rank);
            tensor.reshape(&tensor.shape()[extra_axes..])
        };

        let scale = operands.get(1).filter(|_| self.has_scale);
        let shift = operands.last().filter(|_| self.has_shift);
        let affine = Affine {
            scale: scale.map(trimmed).transpose()?,
            shift: shift.map(trimmed).transpose()?,
        };
        let params = LayerNormParams {
            axis: self.first_axis as isize,
            epsilon: self.epsilon,
        };
        if self.is_centred {
            popnn::layer_norm(graph, prog, input, &affine, &params)
        } else {
            popnn::rms_norm(graph, prog, input, &affine, &params)
        }
    }
}
