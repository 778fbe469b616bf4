//! Layer, RMS, group and batch normalisation, for inference.
//!
//! `float16` is computed in `float32` and rounded once. A variance is taken about the mean, in a
//! second pass, so it stays accurate when the mean is far larger than the spread.

use codelets::normalise::RowRule;
use poplar_sim::{DType, Graph, Result, Sequence, Tensor, require};
use popops::expr::{_1, _2, _3, Expr, cast, rsqrt};
use popops::{ReduceOp, ReduceParams, map, reduce};

use crate::rows::{self, RowAffine};

/// What a norm's results are multiplied by, and what is then added. Either may be any float type.
#[derive(Clone, Debug, Default)]
pub struct Affine {
    /// Often called γ.
    pub scale: Option<Tensor>,
    /// Often called β.
    pub shift: Option<Tensor>,
}

/// The statistics of each channel that a batch norm has learnt.
#[derive(Clone, Debug)]
pub struct Moments {
    /// The means.
    pub mean: Tensor,
    /// The variances.
    pub variance: Tensor,
}

/// The parameters of [`layer_norm`] and [`rms_norm`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LayerNormParams {
    /// This axis and all later ones are normalised together: the last alone, by default.
    pub axis: isize,
    /// Added to the variance: 10⁻⁵ by default.
    pub epsilon: f64,
}

impl Default for LayerNormParams {
    fn default() -> Self {
        Self {
            axis: -1,
            epsilon: 1e-5,
        }
    }
}

/// The parameters of [`group_norm`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GroupNormParams {
    /// The channels are cut into this many groups. One for each channel is an instance norm.
    pub groups: usize,
    /// Added to the variance.
    pub epsilon: f64,
}

/// `(x − mean) / √(variance + epsilon) × scale + shift`, over the last axes. The scale and the shift
/// broadcast to the input's shape.
///
/// ```
/// use poplar_sim::prelude::*;
/// use popnn::{Affine, LayerNormParams};
///
/// let mut graph = Graph::new(Target::mk2());
/// let mut prog = Sequence::new();
/// let x = graph.constant("x", [2, 2], &[1.0f32, 3.0, 50.0, 10.0])?;
/// graph.map_linearly(&x)?;
/// let params = LayerNormParams { epsilon: 0.0, ..LayerNormParams::default() };
/// let y = popnn::layer_norm(&mut graph, &mut prog, &x, &Affine::default(), &params)?;
///
/// let y = graph.host_read("y", &y.typed::<f32>()?)?;
/// let mut engine = graph.compile(prog)?;
/// engine.run()?;
/// assert_eq!(engine.read(&y)?, [-1.0, 1.0, 1.0, -1.0]);
/// # Ok::<(), poplar_sim::Error>(())
/// ```
///
/// # Errors
/// If a tensor is not of floats, there is no such axis, the scale or the shift does not broadcast,
/// or `epsilon` is negative or not finite.
pub fn layer_norm(
    graph: &mut Graph,
    prog: &mut Sequence,
    input: &Tensor,
    affine: &Affine,
    params: &LayerNormParams,
) -> Result<Tensor> {
    let norm = Norm::new("layer_norm", input, Centring::OnTheMean, params.epsilon)?;
    norm.over_last_axes(graph, prog, input, affine, params.axis)
}

/// [`layer_norm`] without the mean: `x / √(mean of x² + epsilon) × scale + shift`.
///
/// # Errors
/// As [`layer_norm`].
pub fn rms_norm(
    graph: &mut Graph,
    prog: &mut Sequence,
    input: &Tensor,
    affine: &Affine,
    params: &LayerNormParams,
) -> Result<Tensor> {
    let norm = Norm::new("rms_norm", input, Centring::None, params.epsilon)?;
    norm.over_last_axes(graph, prog, input, affine, params.axis)
}

/// Normalises `[batch, channels, …]` over each group of channels and all later axes. The scale and
/// the shift have an element for each channel. The result lies as the input does.
///
/// # Errors
/// If a tensor is not of floats or has the wrong shape, the groups do not divide the channels, or
/// `epsilon` is negative or not finite.
pub fn group_norm(
    graph: &mut Graph,
    prog: &mut Sequence,
    input: &Tensor,
    affine: &Affine,
    params: &GroupNormParams,
) -> Result<Tensor> {
    let norm = Norm::new("group_norm", input, Centring::OnTheMean, params.epsilon)?;
    let affine = affine.try_map(|name, vector| norm.along_channels(name, vector, input))?;
    let channels = norm.channels_of(input)?;
    let groups = params.groups;
    require!(
        groups > 0 && channels.is_multiple_of(groups),
        norm.operation,
        "{groups} groups do not divide {channels} channels"
    );

    let by_group = |tensor: &Tensor| tensor.reshape_partial(1..2, [groups, channels / groups]);
    let grouped = by_group(input)?;
    let affine = affine.try_map(|_, vector| by_group(vector))?;

    let graph = &mut *graph.scope(norm.operation);
    let result = norm.by_reductions(graph, prog, &grouped, Over::Groups, &affine)?;
    result.reshape(input.shape())
}

/// `(x − mean) / √(variance + epsilon) × scale + shift` for `[batch, channels, …]`, where each of
/// the four has an element for each channel. The result lies as the input does.
///
/// # Errors
/// If a tensor is not of floats or has the wrong shape, or `epsilon` is negative or not finite.
pub fn batch_norm(
    graph: &mut Graph,
    prog: &mut Sequence,
    input: &Tensor,
    moments: &Moments,
    affine: &Affine,
    epsilon: f64,
) -> Result<Tensor> {
    let norm = Norm::new("batch_norm", input, Centring::OnTheMean, epsilon)?;
    let mean = norm.along_channels("mean", &moments.mean, input)?;
    let variance = norm.along_channels("variance", &moments.variance, input)?;
    let affine = affine.try_map(|name, vector| norm.along_channels(name, vector, input))?;

    let graph = &mut *graph.scope(norm.operation);
    let gain = map(graph, prog, &rsqrt(norm.widen(_1) + epsilon), &[&variance])?;
    let standard = (norm.widen(_1) - norm.widen(_2)) * _3;
    norm.finish(graph, prog, standard, &[input, &mean, &gain], &affine)
}

impl Affine {
    fn try_map(&self, mut change: impl FnMut(&str, &Tensor) -> Result<Tensor>) -> Result<Self> {
        let mut change = |name, tensor: &Option<Tensor>| {
            tensor
                .as_ref()
                .map(|tensor| change(name, tensor))
                .transpose()
        };
        Ok(Self {
            scale: change("scale", &self.scale)?,
            shift: change("shift", &self.shift)?,
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Centring {
    OnTheMean,
    None,
}

/// The elements that are normalised together.
#[derive(Clone, Copy)]
enum Over {
    /// This axis and all later ones.
    AxesFrom(usize),
    /// All but the first two axes of `[batch, groups, channels of a group, …]`.
    Groups,
}

impl Over {
    fn first_axis(self) -> usize {
        match self {
            Self::AxesFrom(axis) => axis,
            Self::Groups => 2,
        }
    }
}

/// What the norms share.
struct Norm {
    operation: &'static str,
    dtype: DType,
    centring: Centring,
    epsilon: f64,
}

impl Norm {
    fn new(
        operation: &'static str,
        input: &Tensor,
        centring: Centring,
        epsilon: f64,
    ) -> Result<Self> {
        let dtype = input.dtype();
        require!(
            dtype.is_float(),
            operation,
            "the input is {dtype}, and must be of floats"
        );
        require!(
            epsilon >= 0.0 && epsilon.is_finite(),
            operation,
            "epsilon is {epsilon}, and must be finite and not negative"
        );
        Ok(Self {
            operation,
            dtype,
            centring,
            epsilon,
        })
    }

    fn widen(&self, value: Expr) -> Expr {
        cast(value, self.dtype.computed_in())
    }

    fn channels_of(&self, input: &Tensor) -> Result<usize> {
        require!(
            input.rank() >= 2,
            self.operation,
            "the input is {input:?}, and must have axes for the batch and the channels"
        );
        Ok(input.shape()[1])
    }

    /// A vector with an element for each channel, as a view that broadcasts against the input.
    fn along_channels(&self, name: &str, vector: &Tensor, input: &Tensor) -> Result<Tensor> {
        let channels = self.channels_of(input)?;
        require!(
            vector.dtype().is_float() && vector.shape() == [channels],
            self.operation,
            "the {name} is {vector:?}, and must have a float for each of {channels} channels"
        );
        let mut shape = vec![1; input.rank()];
        shape[1] = channels;
        vector.reshape(shape)
    }

    fn over_last_axes(
        &self,
        graph: &mut Graph,
        prog: &mut Sequence,
        input: &Tensor,
        affine: &Affine,
        axis: isize,
    ) -> Result<Tensor> {
        let first_axis = input.axis(self.operation, axis)?;
        affine.try_map(|name, tensor| {
            require!(
                tensor.dtype().is_float() && tensor.broadcast_to(input.shape()).is_ok(),
                self.operation,
                "the {name} is {tensor:?}, and must be floats that broadcast to {:?}",
                input.shape()
            );
            Ok(tensor.clone())
        })?;

        let graph = &mut *graph.scope(self.operation);
        let epsilon = self.epsilon;
        let rule = match self.centring {
            Centring::OnTheMean => RowRule::Standardise { epsilon },
            Centring::None => RowRule::RootMeanSquare { epsilon },
        };

        // The row's vertex can apply them only if they are the same for every row.
        let mut one_row = input.shape().to_vec();
        one_row[..first_axis].fill(1);
        if let Ok(Affine { scale, shift }) =
            affine.try_map(|_, tensor| tensor.broadcast_to(&one_row))
            && let Some(result) = rows::normalise(
                graph,
                prog,
                input,
                first_axis,
                rule,
                &RowAffine { scale, shift },
            )?
        {
            return Ok(result);
        }
        self.by_reductions(graph, prog, input, Over::AxesFrom(first_axis), affine)
    }

    /// Normalises wherever the input lies.
    fn by_reductions(
        &self,
        graph: &mut Graph,
        prog: &mut Sequence,
        input: &Tensor,
        over: Over,
        affine: &Affine,
    ) -> Result<Tensor> {
        let count = input.shape()[over.first_axis()..].iter().product::<usize>() as f64;

        let mut centred = input.clone();
        if self.centring == Centring::OnTheMean {
            let sum = self.total(graph, prog, input, ReduceOp::Add, over)?;
            let mean = map(graph, prog, &(_1 / count), &[&sum])?;
            centred = map(graph, prog, &(self.widen(_1) - _2), &[input, &mean])?;
        }
        let squares = self.total(graph, prog, &centred, ReduceOp::SquareAdd, over)?;
        let gain = map(graph, prog, &rsqrt(_1 / count + self.epsilon), &[&squares])?;
        self.finish(graph, prog, self.widen(_1) * _2, &[&centred, &gain], affine)
    }

    /// A wide sum that broadcasts against the tensor.
    fn total(
        &self,
        graph: &mut Graph,
        prog: &mut Sequence,
        tensor: &Tensor,
        op: ReduceOp,
        over: Over,
    ) -> Result<Tensor> {
        let rank = tensor.rank();
        let mut reduce_from = |tensor: &Tensor, op, first: usize| {
            let params = ReduceParams {
                output_type: Some(self.dtype.computed_in()),
                ..ReduceParams::new(op, first as isize..rank as isize)
            };
            reduce(graph, prog, tensor, &params)?.expand(vec![first; rank - first])
        };

        match over {
            // With the channels last in memory, a group is only a few adjacent elements. So each
            // channel is summed, and is given its group's total, and the kernels get whole pixels.
            Over::Groups if rank > 3 && tensor.shape()[2] > 1 => {
                let channels = reduce_from(tensor, op, 3)?;
                reduce_from(&channels, ReduceOp::Add, 2)?.broadcast_to(channels.shape())
            }
            _ => reduce_from(tensor, op, over.first_axis()),
        }
    }

    /// Scales, shifts and rounds an expression of some inputs.
    fn finish(
        &self,
        graph: &mut Graph,
        prog: &mut Sequence,
        mut value: Expr,
        inputs: &[&Tensor],
        affine: &Affine,
    ) -> Result<Tensor> {
        let mut inputs = inputs.to_vec();
        if let Some(scale) = &affine.scale {
            value = value * self.widen(Expr::placeholder(inputs.len() + 1));
            inputs.push(scale);
        }
        if let Some(shift) = &affine.shift {
            value = value + self.widen(Expr::placeholder(inputs.len() + 1));
            inputs.push(shift);
        }
        map(graph, prog, &cast(value, self.dtype), &inputs)
    }
}
