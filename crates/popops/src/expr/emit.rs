//! Hands a checked expression to the kernel builder, one node at a time.

use codelets::elementwise::{BinaryOp, KernelBuilder, KernelSource, KernelValue};
use poplar_sim::DType;

use super::error::{ExprError, Problem};
use super::infer::infer;
use super::literal::Literal;
use super::power::cheap_power;
use super::tree::{Expr, MAX_NODES, Node};

impl Expr {
    /// The type of the result, for inputs of these types.
    ///
    /// Nothing is promoted: the operands of an operation have one type. A literal takes that of its
    /// neighbour. Literals with no typed neighbour are `float32` if one is written as a float, and
    /// `int32` if not.
    ///
    /// ```
    /// use poplar_sim::DType;
    /// use popops::expr::{_1, _2, gt};
    ///
    /// assert_eq!((_1 + 1).result_type(&[DType::U8]), Ok(DType::U8));
    /// assert_eq!(gt(_1, 0.5).result_type(&[DType::F64]), Ok(DType::Bool));
    /// assert!((_1 + _2).result_type(&[DType::U8, DType::F64]).is_err());
    /// ```
    ///
    /// # Errors
    /// If the expression names an input that is not there, mixes types, applies an operation to a
    /// type that it does not take, has a literal that is not a value of its type, or is past
    /// [`MAX_NODES`].
    pub fn result_type(&self, inputs: &[DType]) -> Result<DType, ExprError> {
        // Only the types matter here, so every input may come from one row.
        let source = |_| KernelSource::Input(0);
        let value = emit(self, inputs, None, &source, &mut KernelBuilder::default())?;
        Ok(value.dtype())
    }
}

/// Adds `expr` to a kernel and returns its value. `source` says where each input is, by its index.
/// An expression made only of literals takes the type `wanted`, if there is one.
pub(crate) fn emit(
    expr: &Expr,
    inputs: &[DType],
    wanted: Option<DType>,
    source: &dyn Fn(usize) -> KernelSource,
    builder: &mut KernelBuilder,
) -> Result<KernelValue, ExprError> {
    let nodes = expr.nodes();
    if nodes.len() > MAX_NODES {
        return Err(Problem::TooLong.at(MAX_NODES));
    }
    let types = infer(nodes, inputs, wanted)?;

    let mut stack = Vec::new();
    for (index, (&node, &dtype)) in nodes.iter().zip(&types).enumerate() {
        if !node.domain().contains(dtype) {
            let problem = Problem::WrongType {
                operation: node.name(),
                takes: node.domain(),
                found: dtype,
            };
            return Err(problem.at(index));
        }

        let first = stack.len() - node.arity();
        let value = match (node, &stack[first..]) {
            (Node::Placeholder(number), []) => builder.read(source(number - 1), dtype),
            (Node::Literal(literal), []) => constant(builder, literal, dtype)
                .ok_or(Problem::LiteralType { literal, dtype }.at(index))?,
            (Node::Cast(to), &[x]) => builder.cast(x, to),
            (Node::Unary(op), &[x]) => builder.unary(op, x),
            (Node::Binary(BinaryOp::Pow), &[x, exponent]) => {
                // In postfix order, the exponent ends just before its operation.
                cheap_power(builder, x, nodes[index - 1])
                    .unwrap_or_else(|| builder.binary(BinaryOp::Pow, x, exponent))
            }
            (Node::Binary(op), &[a, b]) => builder.binary(op, a, b),
            (Node::Select, &[a, b, condition]) => builder.select(a, b, condition),
            (Node::Clamp, &[x, low, high]) => {
                let raised = builder.binary(BinaryOp::Max, x, low);
                builder.binary(BinaryOp::Min, raised, high)
            }
            _ => unreachable!("a node has as many operands as its arity"),
        };

        stack.truncate(first);
        stack.push(value);
    }
    Ok(stack[0])
}

/// A literal as a value of `dtype`, if it fits. It is rounded only to the type that the arithmetic
/// is done in, so 65535 beside a `float16` does not become infinity.
fn constant(builder: &mut KernelBuilder, literal: Literal, dtype: DType) -> Option<KernelValue> {
    literal.to_bits(dtype)?;
    let bits = literal.to_bits(dtype.computed_in())?;
    Some(builder.constant(dtype, bits))
}
