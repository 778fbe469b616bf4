//! How an expression is stored.
//!
//! It is a tree, but it lies flat, in postfix order, so no depth of nesting can overflow the stack:
//!
//! ```text
//! max(_1 * _2 + 1, 0)      _1  _2  mul  1  add  0  max
//! ```

use std::borrow::Cow;

use codelets::elementwise::{BinaryOp, Domain, UnaryOp};
use poplar_sim::DType;

use super::literal::Literal;

/// The most values and operations in the expressions of one call.
pub const MAX_NODES: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Node {
    /// The input with this number, counted from 1.
    Placeholder(usize),
    Literal(Literal),
    Cast(DType),
    Unary(UnaryOp),
    Binary(BinaryOp),
    Select,
    Clamp,
}

impl Node {
    pub(super) fn arity(self) -> usize {
        match self {
            Self::Placeholder(_) | Self::Literal(_) => 0,
            Self::Cast(_) | Self::Unary(_) => 1,
            Self::Binary(_) => 2,
            Self::Select | Self::Clamp => 3,
        }
    }

    pub(super) fn domain(self) -> Domain {
        match self {
            Self::Unary(op) => op.domain(),
            Self::Binary(op) => op.domain(),
            Self::Clamp => Domain::Numbers,
            _ => Domain::Any,
        }
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Placeholder(_) | Self::Literal(_) => "operand",
            Self::Cast(_) => "cast",
            Self::Unary(op) => op.name(),
            Self::Binary(op) => op.name(),
            Self::Select => "select",
            Self::Clamp => "clamp",
        }
    }
}

/// An element-wise expression. See the [module](super) for how to write one.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Expr {
    postfix: Cow<'static, [Node]>,
}

/// The first input.
pub const _1: Expr = Expr {
    postfix: Cow::Borrowed(&[Node::Placeholder(1)]),
};
/// The second input.
pub const _2: Expr = Expr {
    postfix: Cow::Borrowed(&[Node::Placeholder(2)]),
};
/// The third input.
pub const _3: Expr = Expr {
    postfix: Cow::Borrowed(&[Node::Placeholder(3)]),
};
/// The fourth input. [`Expr::placeholder`] names later ones.
pub const _4: Expr = Expr {
    postfix: Cow::Borrowed(&[Node::Placeholder(4)]),
};

impl Expr {
    /// The input with this number, counted from 1.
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

    /// The same expression of other ones: each `_1` becomes `arguments[0]`, and so on. An input that
    /// has no argument stays as it is.
    ///
    /// ```
    /// use popops::expr::{_1, _2, exp};
    ///
    /// assert_eq!((_1 * _2).substitute(&[exp(_2), 3.into()]), exp(_2) * 3);
    /// ```
    pub fn substitute(&self, arguments: &[Self]) -> Self {
        let nodes = self.postfix.iter().flat_map(|node| {
            let argument = match node {
                Node::Placeholder(number) => arguments.get(number.wrapping_sub(1)),
                _ => None,
            };
            argument.map_or(std::slice::from_ref(node), Self::nodes)
        });
        Self {
            postfix: nodes.copied().collect(),
        }
    }

    /// The number of its values and operations.
    pub fn node_count(&self) -> usize {
        self.postfix.len()
    }

    pub(super) fn nodes(&self) -> &[Node] {
        &self.postfix
    }

    /// Applies `node` to this expression and to the operands after it.
    pub(super) fn then<const N: usize>(mut self, later_operands: [Self; N], node: Node) -> Self {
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
