//! Convolution in one or two dimensions.
//!
//! Callers see `[batch, channels, height, width]`, as in ONNX and PyTorch. Results are stored with
//! their channels last and returned as views, so a chain of layers never transposes anything.

mod params;
mod phases;
mod shapes;

use std::fmt;

use poplar_sim::{DType, Graph, Program, Result, Sequence, Target, Tensor};

pub use self::params::ConvParams;
use self::phases::Phase;
use self::shapes::Shapes;
use crate::epilogue::Epilogue;
use crate::layout::{self, Operand};
use crate::plan::{self, Priced};
use crate::product::{Operands, Product, common_type};
use crate::{sweep, vertices};

const OPERATION: &str = "convolve";

/// How a convolution is cut among the tiles. It follows from the sizes and the target alone, and
/// [`convolve`] makes the same one.
#[derive(Clone, Debug, PartialEq)]
pub struct ConvPlan {
    shapes: Shapes,
    /// One, unless the convolution is transposed.
    parts: Vec<Part>,
    /// The tiles that hold the result.
    tiles: usize,
}

#[derive(Clone, Debug, PartialEq)]
struct Part {
    phases: [Phase; 2],
    product: Product,
    method: Method,
}

#[derive(Clone, Debug, PartialEq)]
enum Method {
    /// As the simplified product.
    Product(Priced),
    /// Each group has one channel in and one out, which would leave the matrix unit idle.
    Depthwise(sweep::Plan),
}

impl ConvPlan {
    /// The plan for an input and weights of this type and these shapes.
    ///
    /// # Errors
    /// If the type is not a float, or the shapes and the parameters do not suit each other.
    pub fn new(
        target: &Target,
        dtype: DType,
        input_shape: &[usize],
        weights_shape: &[usize],
        params: &ConvParams,
    ) -> Result<Self> {
        common_type(OPERATION, dtype, dtype)?;
        plan::check_memory_share(OPERATION, params.memory_share)?;
        let shapes = Shapes::new(dtype, input_shape, weights_shape, params)?;
        let tiles = plan::tiles_for(target, shapes.bytes());

        let mut parts = Vec::new();
        for down in &shapes.axes[0].phases {
            for across in &shapes.axes[1].phases {
                let product = shapes.product(down.reach, across.reach);
                let method = if product.groups > 1 && product.channels == 1 && product.columns == 1
                {
                    Method::Depthwise(sweep::Plan::depthwise(target, &product, tiles))
                } else {
                    let simple = product.simplified();
                    Method::Product(plan::plan(
                        target,
                        &simple,
                        shapes.bytes(),
                        params.memory_share,
                    ))
                };
                parts.push(Part {
                    phases: [down.clone(), across.clone()],
                    product,
                    method,
                });
            }
        }
        Ok(Self {
            shapes,
            parts,
            tiles,
        })
    }

    /// The cycles that the planner expects, if no operand lies where it is used.
    pub fn cycles(&self) -> u64 {
        let each = self.parts.iter().map(|part| match &part.method {
            Method::Product(priced) => priced.cycles,
            Method::Depthwise(plan) => plan.cycles,
        });
        each.fold(0, u64::saturating_add)
    }

    /// A mapped tensor of an operand's shape. The input has its channels last in memory. The
    /// weights are stored in the order that the kernel reads, on the tiles that use them.
    ///
    /// # Errors
    /// If the graph has fewer tiles than the plan's target.
    pub fn create_input(&self, graph: &mut Graph, name: &str, operand: Operand) -> Result<Tensor> {
        let shapes = &self.shapes;
        if operand == Operand::Left {
            return self.channels_last(graph, name, &shapes.input);
        }

        let [groups, down, across, channels, columns] = shapes.kernel_shape();
        let mut spread =
            |shape: &[usize]| layout::spread(graph, name, shapes.dtype, shape, self.tiles);
        let kernel = match &self.parts[0].method {
            Method::Depthwise(_) => spread(&[down, across, groups, 1, 1])?.dim_roll(2, 0)?,
            // Each phase takes some of the taps, so no one order of panels suits them all.
            Method::Product(_) if shapes.is_transposed => {
                spread(&[groups, down, across, channels, columns])?
            }
            Method::Product(priced) => {
                layout::right(graph, name, &priced.tiling)?.reshape(shapes.kernel_shape())?
            }
        };
        shapes.weights_of_kernel(&kernel)
    }

    fn channels_last(&self, graph: &mut Graph, name: &str, shape: &[usize]) -> Result<Tensor> {
        let mut stored = shape.to_vec();
        stored[1..].rotate_left(1);
        layout::spread(graph, name, self.shapes.dtype, &stored, self.tiles)?
            .dim_roll(shape.len() - 1, 1)
    }
}

impl fmt::Display for ConvPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.parts.len() > 1 {
            write!(f, "{} phases, the first in ", self.parts.len())?;
        }
        match &self.parts[0].method {
            Method::Product(priced) => priced.tiling.fmt(f),
            Method::Depthwise(plan) => plan.fmt(f),
        }
    }
}

/// Convolves `[batch, channels, (height,) width]` with weights of
/// `[output channels, channels / groups, (height,) width]`. If it is transposed, the weights are
/// `[channels, output channels / groups, …]`. As in ONNX and PyTorch, the weights are not flipped.
///
/// The result has its channels last in memory, and is spread evenly over the tiles. An input that
/// is stored so is read where it lies. `float16` is summed in `float32`.
///
/// ```
/// use poplar_sim::prelude::*;
/// use poplin::{ConvParams, Slide};
///
/// let mut graph = Graph::new(Target::mk2());
/// let mut prog = Sequence::new();
/// let signal = graph.constant("signal", [1, 1, 4], &[1.0f32, 4.0, 9.0, 16.0])?;
/// let slope = graph.constant("slope", [1, 1, 2], &[-1.0f32, 1.0])?;
/// graph.map_linearly(&signal)?;
/// graph.map_linearly(&slope)?;
///
/// let params = ConvParams::new([Slide { padding: [1, 0], ..Slide::default() }]);
/// let steps = poplin::convolve(&mut graph, &mut prog, &signal, &slope, &params)?;
///
/// let steps = graph.host_read("steps", &steps.typed::<f32>()?)?;
/// let mut engine = graph.compile(prog)?;
/// engine.run()?;
/// assert_eq!(engine.read(&steps)?, [1.0, 3.0, 5.0, 7.0]);
/// # Ok::<(), poplar_sim::Error>(())
/// ```
///
/// # Errors
/// As [`ConvPlan::new`], or if the operands differ in type.
pub fn convolve(
    graph: &mut Graph,
    prog: &mut Sequence,
    input: &Tensor,
    weights: &Tensor,
    params: &ConvParams,
) -> Result<Tensor> {
    convolve_then(graph, prog, input, weights, params, &Epilogue::default())
}

/// [`convolve`], with an [`Epilogue`].
///
/// # Errors
/// As [`convolve`], or if the epilogue's tensors have the wrong type or shape.
pub fn convolve_then(
    graph: &mut Graph,
    prog: &mut Sequence,
    input: &Tensor,
    weights: &Tensor,
    params: &ConvParams,
    epilogue: &Epilogue,
) -> Result<Tensor> {
    let dtype = common_type(OPERATION, input.dtype(), weights.dtype())?;
    let plan = ConvPlan::new(
        graph.target(),
        dtype,
        input.shape(),
        weights.shape(),
        params,
    )?;
    let shapes = &plan.shapes;
    let epilogue = epilogue.checked(OPERATION, dtype, &shapes.result, shapes.result[1])?;

    let graph = &mut *graph.scope(OPERATION);
    let result = plan.channels_last(graph, "out", &shapes.result)?;
    if result.is_empty() {
        return Ok(result);
    }

    let by_group = |bias: &Tensor| bias.reshape([shapes.groups, shapes.columns]);
    let as_images = |tensor: &Tensor| shapes.grouped_images(tensor);
    let left = as_images(input)?;
    let kernel = shapes.kernel_of_weights(weights)?;
    let bias = epilogue.bias.as_ref().map(by_group).transpose()?;
    let addend = epilogue.addend.as_ref().map(as_images).transpose()?;
    let output = as_images(&result)?;

    if plan.parts.len() > 1 || plan.parts[0].has_rounds() {
        prog.add(Program::write_undef(&result));
    }
    for part in &plan.parts {
        let [down, across] = &part.phases;
        let outputs_of = |tensor: &Tensor| across.outputs(&down.outputs(tensor, 2)?, 3);
        let taps = across.taps(&down.taps(&kernel, 1)?, 2)?;
        let operands = Operands {
            left: left.clone(),
            right: taps.reshape(part.product.right_shape())?,
            bias: bias.clone(),
            addend: addend.as_ref().map(outputs_of).transpose()?,
            bounds: epilogue.bounds(),
            output: outputs_of(&output)?,
        };

        match &part.method {
            Method::Product(priced) => {
                vertices::add(
                    graph,
                    prog,
                    &priced.tiling,
                    &part.product.simplify(operands)?,
                )?;
            }
            Method::Depthwise(plan) => plan.add_depthwise(graph, prog, &operands)?,
        }
    }
    Ok(result)
}

impl Part {
    fn has_rounds(&self) -> bool {
        matches!(&self.method, Method::Product(priced) if priced.tiling.rounds().len() > 1)
    }
}
