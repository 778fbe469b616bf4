//! The choices in building a model's graph.

use poplin::MatMulParams;

/// How to build a model. The default gives the model's own results.
///
/// ```
/// let params = poponnx::ModelParams { half: true, ..Default::default() };
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ModelParams {
    /// Stores and multiplies `float32` weights and activations as `float16`. Inputs and outputs
    /// keep their types, and so do sums and the masks that `float16` cannot hold.
    pub half: bool,
    /// The largest share of a tile's memory that a product may take for its copies and partial
    /// sums. A product gets less where the weights and activations leave less.
    pub memory_share: f64,
}

impl Default for ModelParams {
    fn default() -> Self {
        Self {
            half: false,
            memory_share: MatMulParams::default().memory_share,
        }
    }
}
