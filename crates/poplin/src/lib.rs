//! Matrix products and convolutions for [`poplar_sim`] graphs, in `float16`, `float32` and
//! `float64`. They take any view and any mapping, on every target. To multiply `ndarray` arrays
//! without a graph, see [`LinearOps`].
//!
//! A planner cuts each product into blocks for the tiles, by modelled cycles and within their
//! memory. Weights are quickest if the plan lays them out:
//!
//! ```
//! use poplar_sim::prelude::*;
//! use poplin::{MatMulParams, MatMulPlan, Operand};
//!
//! let mut graph = Graph::new(Target::mk2());
//! let mut prog = Sequence::new();
//! let params = MatMulParams::default();
//! let plan = MatMulPlan::new(graph.target(), DType::F32, &[64, 256], &[256, 128], &params)?;
//!
//! let x = plan.create_input(&mut graph, "x", Operand::Left)?.typed::<f32>()?;
//! let weights = plan.create_input(&mut graph, "weights", Operand::Right)?.typed::<f32>()?;
//! graph.set_initial_value(&weights, &vec![0.5; 256 * 128])?;
//! let y = poplin::matmul(&mut graph, &mut prog, &x, &weights, &params)?;
//!
//! let input = graph.host_write("x", &x)?;
//! let output = graph.host_read("y", &y.typed::<f32>()?)?;
//! let mut engine = graph.compile(prog)?;
//! engine.run_with(Io::new().input(&input, &vec![1.0; 64 * 256]))?;
//! assert_eq!(engine.read(&output)?, vec![128.0; 64 * 128]);
//! # Ok::<(), poplar_sim::Error>(())
//! ```

#![forbid(unsafe_code)]

// Every product is brought to one form, planned and wired.
mod blocks;
mod cut;
mod layout;
mod plan;
mod product;
mod tiling;
mod vertices;

// The operations.
mod arrays;
mod conv;
mod epilogue;
mod matmul;
mod slide;
pub mod sweep;

pub use self::arrays::LinearOps;
pub use self::conv::{ConvParams, ConvPlan, convolve, convolve_then};
pub use self::epilogue::Epilogue;
pub use self::layout::Operand;
pub use self::matmul::{MatMulParams, MatMulPlan, matmul, matmul_then};
pub use self::slide::Slide;
