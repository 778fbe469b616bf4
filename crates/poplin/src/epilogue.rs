//! Element-wise work that a product does on its way out.

use codelets::product::Bounds;
use poplar_sim::{DType, Result, Tensor, require};

/// Makes a product `clamp(product + bias + addend, low, high)`, which covers a layer's bias, a
/// residual connection and a ReLU. That takes no pass over memory and no step of its own, and a
/// `float16` result is rounded once, at the end.
///
/// ```
/// use poplar_sim::prelude::*;
/// use poplin::{Epilogue, MatMulParams};
///
/// let mut graph = Graph::new(Target::mk2());
/// let mut prog = Sequence::new();
/// let x = graph.constant("x", [1, 2], &[1.0f32, 2.0])?;
/// let weights = graph.constant("weights", [2, 2], &[1.0f32, -1.0, 1.0, -1.0])?;
/// let bias = graph.constant("bias", [2], &[0.5f32, 0.5])?;
/// for tensor in [&x, &weights, &bias] {
///     graph.map_linearly(tensor)?;
/// }
///
/// let relu = Epilogue { bias: Some(bias.untyped()), low: 0.0, ..Epilogue::default() };
/// let y = poplin::matmul_then(&mut graph, &mut prog, &x, &weights, &MatMulParams::default(), &relu)?;
///
/// let y = graph.host_read("y", &y.typed::<f32>()?)?;
/// let mut engine = graph.compile(prog)?;
/// engine.run()?;
/// assert_eq!(engine.read(&y)?, [3.5, 0.0]);
/// # Ok::<(), poplar_sim::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Epilogue {
    /// A vector with an element for each column of a matrix product, or for each output channel of
    /// a convolution.
    pub bias: Option<Tensor>,
    /// A tensor that broadcasts to the result's shape.
    pub addend: Option<Tensor>,
    /// The least result, or −∞. NaN stays NaN.
    pub low: f64,
    /// The greatest result, or +∞. It wins if it is less than `low`.
    pub high: f64,
}

/// It changes nothing.
impl Default for Epilogue {
    fn default() -> Self {
        Self {
            bias: None,
            addend: None,
            low: Bounds::NONE.low,
            high: Bounds::NONE.high,
        }
    }
}

impl Epilogue {
    /// The same, with the addend broadcast to the result's shape.
    pub(crate) fn checked(
        &self,
        operation: &'static str,
        dtype: DType,
        shape: &[usize],
        bias_len: usize,
    ) -> Result<Self> {
        require!(
            !self.low.is_nan() && !self.high.is_nan(),
            operation,
            "a bound of the result is NaN"
        );
        if let Some(bias) = &self.bias {
            require!(
                bias.dtype() == dtype && bias.shape() == [bias_len],
                operation,
                "the bias is {bias:?}, and must be {dtype} of shape [{bias_len}]"
            );
        }

        let mut checked = self.clone();
        if let Some(addend) = &self.addend {
            checked.addend = addend.broadcast_to(shape).ok();
            require!(
                addend.dtype() == dtype && checked.addend.is_some(),
                operation,
                "the addend is {addend:?}, and must be {dtype} and broadcast to {shape:?}"
            );
        }
        Ok(checked)
    }

    pub(crate) fn bounds(&self) -> Bounds {
        Bounds {
            low: self.low,
            high: self.high,
        }
    }
}
