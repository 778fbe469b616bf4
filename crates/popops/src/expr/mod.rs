//! Element-wise expressions, written with Rust's operators and the functions of this module.
//!
//! An expression names its operands by position, as [`_1`], [`_2`] and so on, and has no type until
//! [`map`](crate::map) applies it to tensors. It is stored flat, in postfix order, so no depth of nesting can
//! overflow the stack.
//!
//! ```
//! use popops::expr::{_1, _2, gt, max, select};
//!
//! let relu_of_affine = max(_1 * _2 + 1, 0);
//! let leaky_relu = select(_1, 0.01 * _1, gt(_1, 0));
//! ```

mod check;
mod functions;

use std::borrow::Cow;
use std::{fmt, ops};

pub(crate) use check::lower;
pub use check::{ExprError, Problem};
pub use codelets::elementwise::{BinaryOp, Domain, UnaryOp};
pub use functions::*;
use poplar_sim::{Bool, DType, f16};

/// The most values and operations in the expressions of one call.
pub const MAX_NODES: usize = 10_000;

/// A constant with no type of its own yet: it takes that of its neighbour in an expression, or of the tensor
/// that it fills.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Literal {
    /// Fits `bool` alone.
    Bool(bool),
    /// Fits a float type, to which it is rounded, and any integer type that holds it.
    Int(i128),
    /// Fits a float type, to which it is rounded, and any integer type that holds it exactly.
    Float(f64),
}

impl Literal {
    /// The bits of this value as an element of `dtype`, if it fits that type.
    pub(crate) fn to_bits(self, dtype: DType) -> Option<u64> {
        match (self, dtype) {
            (Self::Bool(x), DType::Bool) => Some(x.into()),
            (Self::Bool(_), _) | (_, DType::Bool) => None,
            (Self::Int(x), DType::F16) => Self::Float(x as f64).to_bits(dtype),
            (Self::Int(x), DType::F32) => Some((x as f32).to_bits().into()),
            (Self::Int(x), DType::I32) => i32::try_from(x).ok().map(|x| x.cast_unsigned().into()),
            (Self::Int(x), DType::U32) => u32::try_from(x).ok().map(u64::from),
            (Self::Int(x), DType::I64) => i64::try_from(x).ok().map(i64::cast_unsigned),
            (Self::Int(x), DType::U64) => u64::try_from(x).ok(),
            (Self::Float(x), DType::F16) => Some(f16::from_f32(x as f32).to_bits().into()),
            (Self::Float(x), DType::F32) => Some((x as f32).to_bits().into()),
            (Self::Float(x), _) if x.fract() == 0.0 => Self::Int(x as i128).to_bits(dtype),
            _ => None,
        }
    }
}

impl fmt::Display for Literal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(x) => write!(f, "{x}"),
            Self::Int(x) => write!(f, "{x}"),
            Self::Float(x) => write!(f, "{x:?}"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Node {
    /// The operand with this number, counted from 1.
    Placeholder(usize),
    Literal(Literal),
    Cast(DType),
    Unary(UnaryOp),
    Binary(BinaryOp),
    Select,
    Clamp,
}

/// An element-wise expression. See the [module](self) for how to write one.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Expr {
    postfix: Cow<'static, [Node]>,
}

/// The first operand.
pub const _1: Expr = Expr {
    postfix: Cow::Borrowed(&[Node::Placeholder(1)]),
};
/// The second operand.
pub const _2: Expr = Expr {
    postfix: Cow::Borrowed(&[Node::Placeholder(2)]),
};
/// The third operand.
pub const _3: Expr = Expr {
    postfix: Cow::Borrowed(&[Node::Placeholder(3)]),
};
/// The fourth operand. [`Expr::placeholder`] names later ones.
pub const _4: Expr = Expr {
    postfix: Cow::Borrowed(&[Node::Placeholder(4)]),
};

impl Expr {
    /// The operand with this number, counted from 1.
    pub fn placeholder(number: usize) -> Self {
        Self {
            postfix: vec![Node::Placeholder(number)].into(),
        }
    }

    /// Applies an operation chosen at run time.
    pub fn unary(op: UnaryOp, x: impl Into<Self>) -> Self {
        x.into().then([], Node::Unary(op))
    }

    /// Applies an operation chosen at run time.
    pub fn binary(op: BinaryOp, a: impl Into<Self>, b: impl Into<Self>) -> Self {
        a.into().then([b.into()], Node::Binary(op))
    }

    /// The inputs that the expression reads, counted from 0, once for each mention.
    pub fn inputs(&self) -> impl Iterator<Item = usize> {
        self.postfix.iter().filter_map(|node| match node {
            Node::Placeholder(number) => number.checked_sub(1),
            _ => None,
        })
    }

    /// The number of its values and operations.
    pub fn node_count(&self) -> usize {
        self.postfix.len()
    }

    fn then<const N: usize>(mut self, later_operands: [Self; N], node: Node) -> Self {
        let postfix = self.postfix.to_mut();
        for operand in later_operands {
            postfix.extend_from_slice(&operand.postfix);
        }
        postfix.push(node);
        self
    }
}

impl<T: Into<Literal>> From<T> for Expr {
    fn from(value: T) -> Self {
        Self {
            postfix: vec![Node::Literal(value.into())].into(),
        }
    }
}

macro_rules! literals {
    ($($variant:ident: $($T:ty),+;)*) => {$($(
        impl From<$T> for Literal {
            fn from(value: $T) -> Self {
                Self::$variant(value.into())
            }
        }
    )+)*};
}

literals! {
    Bool: bool, Bool;
    Int: i32, u32, i64, u64;
    Float: f16, f32, f64;
}

macro_rules! operators {
    ($($Trait:ident $method:ident $op:ident [$($Left:ty),*])*) => {$(
        impl<T: Into<Expr>> ops::$Trait<T> for Expr {
            type Output = Expr;

            fn $method(self, right: T) -> Expr {
                Expr::binary(BinaryOp::$op, self, right)
            }
        }

        $(impl ops::$Trait<Expr> for $Left {
            type Output = Expr;

            fn $method(self, right: Expr) -> Expr {
                Expr::binary(BinaryOp::$op, self, right)
            }
        })*
    )*};
}

operators! {
    Add add Add [i32, u32, i64, u64, f32, f64]
    Sub sub Sub [i32, u32, i64, u64, f32, f64]
    Mul mul Mul [i32, u32, i64, u64, f32, f64]
    Div div Div [i32, u32, i64, u64, f32, f64]
    Rem rem Rem [i32, u32, i64, u64, f32, f64]
    BitAnd bitand BitwiseAnd [i32, u32, i64, u64]
    BitOr bitor BitwiseOr [i32, u32, i64, u64]
    BitXor bitxor BitwiseXor [i32, u32, i64, u64]
    Shl shl ShiftLeft [i32, u32, i64, u64]
    Shr shr ShiftRightSignExtend [i32, u32, i64, u64]
}

impl ops::Neg for Expr {
    type Output = Expr;

    fn neg(self) -> Expr {
        Expr::unary(UnaryOp::Neg, self)
    }
}

impl ops::Not for Expr {
    type Output = Expr;

    fn not(self) -> Expr {
        Expr::unary(UnaryOp::BitwiseNot, self)
    }
}
