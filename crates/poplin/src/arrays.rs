//! Products as single calls on host arrays.

use poplar_sim::{AnyArray, AnyView, Builder, Graph, Operation, Result, Runner, Tensor};

use crate::conv::{ConvParams, ConvPlan, convolve};
use crate::layout::Operand;
use crate::matmul::{MatMulParams, MatMulPlan, matmul};
use crate::product::common_type;

/// Matrix products and convolutions of `ndarray` arrays, as methods of a [`Runner`].
///
/// The arrays can have any strides, and must have the same float type. Results are row-major.
///
/// ```
/// use ndarray::{Array2, array};
/// use poplar_sim::Runner;
/// use poplin::{LinearOps, MatMulParams};
///
/// let x = array![[1.0f32, 2.0], [3.0, 4.0]];
/// let gram = Runner::new().matmul(x.t().into(), x.view().into(), &MatMulParams::default())?;
/// let gram: Array2<f32> = gram.into_ndarray()?;
/// assert_eq!(gram, array![[10.0, 14.0], [14.0, 20.0]]);
/// # Ok::<(), poplar_sim::Error>(())
/// ```
pub trait LinearOps {
    /// The matrix product, by NumPy's rules. On a simulated chip, the plan places the operands.
    ///
    /// # Errors
    /// As [`matmul`](crate::matmul()).
    fn matmul(
        &mut self,
        left: AnyView<'_>,
        right: AnyView<'_>,
        params: &MatMulParams,
    ) -> Result<AnyArray>;

    /// A convolution in one or two dimensions.
    ///
    /// # Errors
    /// As [`convolve`].
    fn convolve(
        &mut self,
        input: AnyView<'_>,
        weights: AnyView<'_>,
        params: &ConvParams,
    ) -> Result<AnyArray>;
}

impl LinearOps for Runner {
    fn matmul(
        &mut self,
        left: AnyView<'_>,
        right: AnyView<'_>,
        params: &MatMulParams,
    ) -> Result<AnyArray> {
        self.run(&MatMul(*params), &[left, right])?.take("out")
    }

    fn convolve(
        &mut self,
        input: AnyView<'_>,
        weights: AnyView<'_>,
        params: &ConvParams,
    ) -> Result<AnyArray> {
        self.run(&Convolve(params.clone()), &[input, weights])?
            .take("out")
    }
}

#[derive(Clone, PartialEq)]
struct MatMul(MatMulParams);

#[derive(Clone, PartialEq)]
struct Convolve(ConvParams);

impl Operation for MatMul {
    fn build(&self, builder: &mut Builder<'_>) -> Result<()> {
        let dtype = common_type("matmul", builder.dtype(0)?, builder.dtype(1)?)?;
        let plan = MatMulPlan::new(
            builder.graph.target(),
            dtype,
            builder.shape(0)?,
            builder.shape(1)?,
            &self.0,
        )?;
        let [left, right] = operands(builder, ["left", "right"], |graph, name, operand| {
            plan.create_input(graph, name, operand)
        })?;

        let result = matmul(
            &mut builder.graph,
            &mut builder.prog,
            &left,
            &right,
            &self.0,
        )?;
        builder.output("out", &result)
    }
}

impl Operation for Convolve {
    fn build(&self, builder: &mut Builder<'_>) -> Result<()> {
        let dtype = common_type("convolve", builder.dtype(0)?, builder.dtype(1)?)?;
        let plan = ConvPlan::new(
            builder.graph.target(),
            dtype,
            builder.shape(0)?,
            builder.shape(1)?,
            &self.0,
        )?;
        let [input, weights] = operands(builder, ["input", "weights"], |graph, name, operand| {
            plan.create_input(graph, name, operand)
        })?;

        let result = convolve(
            &mut builder.graph,
            &mut builder.prog,
            &input,
            &weights,
            &self.0,
        )?;
        builder.output("out", &result)
    }
}

/// On `host` the arrays are read where they lie, since the kernel packs as it goes, and a copy into
/// the plan's layout would be one more pass over memory.
fn operands(
    builder: &mut Builder<'_>,
    [left, right]: [&str; 2],
    create: impl Fn(&mut Graph, &str, Operand) -> Result<Tensor>,
) -> Result<[Tensor; 2]> {
    let mut input = |number, name, operand| match builder.graph.target().is_host() {
        true => builder.input(number, name),
        false => builder.placed_input(number, name, |graph| create(graph, name, operand)),
    };
    Ok([
        input(0, left, Operand::Left)?,
        input(1, right, Operand::Right)?,
    ])
}
