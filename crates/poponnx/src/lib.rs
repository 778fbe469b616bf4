//! Runs ONNX models on [`poplar_sim`]: on this computer for the answer, or on a simulated IPU to
//! see where each layer lies and what it costs.
//!
//! ```no_run
//! use poplar_sim::{Options, Runner, Target};
//! use poponnx::{Model, ModelOps, ModelParams};
//!
//! let model = Model::open("resnet50.onnx")?;
//! let image = ndarray::Array4::<f32>::zeros([1, 3, 224, 224]);
//!
//! let mut runner = Runner::on(Target::mk2(), Options::default());
//! let inputs = [("image", image.view().into())];
//! let mut outputs = runner.run_model(&model, &inputs, &ModelParams::default())?;
//!
//! let logits: ndarray::Array2<f32> = outputs.take("logits")?.into_ndarray()?;
//! println!("{}", runner.profile().unwrap().cost_summary());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`Model::add_to`] adds a model to a graph of your own instead, with tensors in and out.
//!
//! The crate has no kernels. `file` reads and checks a model. `operators` says what each node
//! means, as entries of a `trace`. `build` folds and fuses those, and calls [`popops`], [`poplin`]
//! and [`popnn`] for the rest.

#![forbid(unsafe_code)]

mod arrays;
mod build;
mod constant;
mod error;
mod file;
pub mod limits;
mod model;
mod named;
mod node;
mod operators;
mod params;
mod port;
mod proto;
mod trace;
mod types;

pub use self::arrays::{ModelOps, Outline};
pub use self::error::{ModelError, Unsupported};
pub use self::model::{Feed, Model};
pub use self::named::Named;
pub use self::params::ModelParams;
pub use self::port::{Dim, Port};
