//! A simulator of a tiled processor, Graphcore's IPU, and of its graph programming model.
//!
//! Build a [`Graph`] for a [`Target`]: variables, the tiles that hold them, and compute sets of
//! vertices. [Compile](Graph::compile) it with a [`Program`], run it on the [`Engine`], and read
//! the placement, memory and cycles from the [`Profile`]. This crate is the machine, and knows no
//! operation. To run an operation on host arrays in one call, use a [`Runner`].
//!
//! ```
//! use poplar_sim::prelude::*;
//!
//! codelet! {
//!     /// `y += a * x`
//!     struct Axpy { x: Input<f32>, y: InOut<f32>, a: Param<f32> }
//! }
//!
//! impl Codelet for Axpy {
//!     #[inline(always)] // inherits the SIMD level chosen at run time
//!     fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
//!         for (y, x) in v.y.iter_mut().zip(v.x) {
//!             *y += v.a * x;
//!         }
//!         Ok(())
//!     }
//!
//!     fn cycles(n: Sizes<'_, Self>, _: &Target) -> u64 {
//!         let setup = 8;
//!         let one_for_each_pair = n.x.div_ceil(2) as u64;
//!         setup + one_for_each_pair
//!     }
//! }
//!
//! let mut graph = Graph::new(Target::mk2());
//! let x = graph.constant("x", [1024], &[1.0f32; 1024])?;
//! let y = graph.variable::<f32>("y", [1024])?;
//! graph.map_to_tile(&x, 0)?; // tiles 1..4 get theirs by exchange
//! graph.set_initial_value(&y, &[0.0; 1024])?;
//!
//! let step = graph.compute_set("axpy");
//! for tile in 0..4 {
//!     let part = tile * 256..(tile + 1) * 256;
//!     let x = x.slice(part.clone())?;
//!     let y = y.slice(part)?;
//!     graph.map_to_tile(&y, tile)?;
//!     graph.add_vertex(step, tile, Axpy { x, y, a: 2.0 })?;
//! }
//! let result = graph.host_read("y", &y)?;
//!
//! let mut engine = graph.compile(Program::repeat(3, step))?;
//! engine.run()?;
//! assert_eq!(engine.read(&result)?, [6.0; 1024]);
//! assert_eq!(engine.profile().exchange_bytes, 3 * 768 * 4);
//! # Ok::<(), poplar_sim::Error>(())
//! ```

mod cancel;
pub mod codelet;
mod compile;
mod driver;
mod dtype;
mod engine;
mod error;
mod executable;
mod float;
mod graph;
mod ids;
pub mod limits;
pub mod mapping;
pub mod profile;
mod program;
mod runner;
mod strided;
mod target;
mod tensor;
pub mod text;

pub use fearless_simd;
pub use half::f16;

pub use self::cancel::Cancellation;
pub use self::codelet::{Codelet, Fault};
pub use self::dtype::{Bool, DType, Dyn, Element, HostElement, Kind, Scalar, Type};
pub use self::engine::raw::AnyView;
pub use self::engine::{Engine, Io, Options, Progress};
pub use self::error::{
    CompileError, ElementName, Error, FieldBytes, MemoryCause, OutOfMemory, Result, RunError,
    UnusedWriter, VertexName,
};
pub use self::executable::Executable;
pub use self::float::{FloatBehaviour, HalfOverflow};
pub use self::graph::{
    CloneOrder, ComputeSet, Graph, HostRead, HostWrite, InputStream, OutputStream, Scope,
};
pub use self::profile::Profile;
pub use self::program::{Function, Program, Sequence};
pub use self::runner::{AnyArray, Builder, HostArray, Operation, Outputs, Runner, RunnerStats};
pub use self::target::{LinkLoad, Target, TargetKind, TargetSpec};
pub use self::tensor::{Region, RegionDim, Tensor, TensorList, broadcast_shapes};

/// What it takes to write a codelet and build a graph around it.
pub mod prelude {
    pub use fearless_simd::Simd;

    pub use crate::codelet::{
        Codelet, Context, Fault, InOut, InOutList, InOutScalar, Input, InputList, InputScalar,
        Output, OutputList, OutputScalar, Param, Scratch, Sizes, Table, View, Workers,
    };
    pub use crate::{
        Bool, DType, Dyn, Element, Engine, Graph, Io, Options, Program, Sequence, Target, Tensor,
        TensorList, codelet, f16,
    };
}
