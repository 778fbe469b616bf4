//! Element-wise expressions, written in Rust or read from text.
//!
//! An [`Expr`] is written with Rust's operators and the functions of this module. It names its
//! inputs by position, as [`_1`], [`_2`] and so on, and has no type until [`map`](crate::map)
//! applies it to tensors. Its rules are Rust's: the operands of an operation have one type, and an
//! integer `/` truncates.
//!
//! ```
//! use popops::expr::{_1, _2, gt, max, select};
//!
//! let relu_of_affine = max(_1 * _2 + 1, 0);
//! let leaky_relu = select(_1, 0.01 * _1, gt(_1, 0));
//! ```
//!
//! A [`TextExpr`] is read from text, and its rules are NumPy's. Given the types of its inputs, it
//! becomes an `Expr` in which every promotion is a [`cast`]:
//!
//! ```
//! use poplar_sim::DType;
//! use popops::expr::{_1, TextExpr, cast};
//!
//! let expr = TextExpr::parse("_1 / 255")?.lower(&[DType::U8])?;
//! assert_eq!(expr, cast(_1, DType::F64) / 255.0);
//! # Ok::<(), popops::expr::TextError>(())
//! ```

mod emit;
mod error;
mod functions;
mod infer;
mod literal;
mod operators;
mod power;
mod text;
mod tree;

pub use codelets::elementwise::{BinaryOp, Domain, UnaryOp};

pub(crate) use self::emit::emit;
pub use self::error::{ExprError, Problem};
pub use self::functions::*;
pub use self::literal::Literal;
pub(crate) use self::literal::integer_range;
pub use self::text::{TextError, TextExpr};
pub use self::tree::{_1, _2, _3, _4, Expr, MAX_NODES};
