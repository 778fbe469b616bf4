//! Gives every node of an expression its type.
//!
//! Types flow up from the inputs. A subtree made only of literals is *open*: it has no type until
//! it meets a typed neighbour, whose type then flows down through it.
//!
//! ```text
//! _1 * (1 / 3)      `1`, `3` and `/` stay open until `*` meets `_1`, and then all take its type
//! ```
//!
//! Each node is settled once, so the work is linear.

use codelets::elementwise::{Domain, UnaryOp};
use poplar_sim::DType;

use super::error::{ExprError, Problem};
use super::literal::Literal;
use super::tree::Node;

/// The type that each node works in: that of its operands, or of a leaf itself. An expression that
/// is open as a whole takes the type `wanted`, if there is one.
pub(super) fn infer(
    nodes: &[Node],
    inputs: &[DType],
    wanted: Option<DType>,
) -> Result<Vec<DType>, ExprError> {
    let mut inference = Inference {
        inputs,
        types: Vec::with_capacity(nodes.len()),
        open: Vec::new(),
    };

    let mut stack = Vec::new();
    for (index, &node) in nodes.iter().enumerate() {
        let first = stack.len() - node.arity();
        let subtree = inference.visit(node, &stack[first..]);
        stack.truncate(first);
        stack.push(subtree.map_err(|problem| problem.at(index))?);
    }

    inference.settle(&stack, wanted.unwrap_or(stack[0].dtype));
    Ok(inference.types)
}

/// A finished part of an expression.
#[derive(Clone, Copy)]
struct Subtree {
    /// The type of its result or, while it is open, the one that it falls back on.
    dtype: DType,
    /// If it is open, the position of its first node in [`Inference::open`].
    open: Option<usize>,
}

impl Subtree {
    fn typed(dtype: DType) -> Self {
        Self { dtype, open: None }
    }
}

struct Inference<'a> {
    inputs: &'a [DType],
    /// For each node so far, the type that it works in.
    types: Vec<DType>,
    /// The nodes that await a type, in order.
    open: Vec<usize>,
}

impl Inference<'_> {
    /// Types one node, given its operands, and returns the subtree that it completes.
    fn visit(&mut self, node: Node, operands: &[Subtree]) -> Result<Subtree, Problem> {
        let mut subtree = match node {
            Node::Placeholder(number) => Subtree::typed(input_type(self.inputs, number)?),
            Node::Literal(Literal::Bool(_)) => Subtree::typed(DType::Bool),
            Node::Literal(Literal::Int(_)) => self.open_leaf(DType::I32),
            Node::Literal(Literal::Float(_)) => self.open_leaf(DType::F32),
            Node::Select if operands[2].dtype != DType::Bool => {
                let found = operands[2].dtype;
                return Err(Problem::ConditionType { found });
            }
            Node::Select => self.unify(node, &operands[..2])?,
            _ => self.unify(node, operands)?,
        };

        if subtree.open.is_some() {
            self.open.push(self.types.len());
            if let Node::Cast(to) = node {
                subtree.dtype = type_under_cast(subtree.dtype, to);
            }
        }
        self.types.push(subtree.dtype);

        // A node whose result has a type of its own cuts its operands off from any neighbour.
        let own_type = match node {
            Node::Cast(to) => to,
            Node::Unary(op) if op.is_test() => DType::Bool,
            Node::Binary(op) if op.is_comparison() => DType::Bool,
            _ => return Ok(subtree),
        };
        self.settle(&[subtree], subtree.dtype);
        Ok(Subtree::typed(own_type))
    }

    fn open_leaf(&self, fallback: DType) -> Subtree {
        Subtree {
            dtype: fallback,
            open: Some(self.open.len()),
        }
    }

    /// Joins operands that must share a type. The result stays open if they all are.
    fn unify(&mut self, node: Node, operands: &[Subtree]) -> Result<Subtree, Problem> {
        let mut types = operands
            .iter()
            .filter(|operand| operand.open.is_none())
            .map(|operand| operand.dtype);

        let Some(left) = types.next() else {
            let is_float = node.domain() == Domain::Floats
                || node == Node::Unary(UnaryOp::Sqrt)
                || operands.iter().any(|operand| operand.dtype.is_float());
            return Ok(Subtree {
                dtype: if is_float { DType::F32 } else { DType::I32 },
                open: operands[0].open,
            });
        };

        if let Some(right) = types.find(|&right| right != left) {
            return Err(Problem::MixedTypes {
                operation: node.name(),
                left,
                right,
            });
        }
        self.settle(operands, left);
        Ok(Subtree::typed(left))
    }

    /// Gives a type to the open nodes of these subtrees, which are the latest ones.
    fn settle(&mut self, subtrees: &[Subtree], dtype: DType) {
        if let Some(first) = subtrees.iter().find_map(|subtree| subtree.open) {
            for node in self.open.drain(first..) {
                self.types[node] = dtype;
            }
        }
    }
}

/// The type of the input with this number, counted from 1.
pub(super) fn input_type(inputs: &[DType], number: usize) -> Result<DType, Problem> {
    let missing = Problem::NoSuchInput {
        number,
        inputs: inputs.len(),
    };
    inputs.get(number.wrapping_sub(1)).copied().ok_or(missing)
}

/// The type in which to compute an open subtree that is cast. It is the one asked for wherever that
/// loses nothing, so `cast(1 / 3, F32)` is a third and `cast(0.1, F64)` has all its digits.
fn type_under_cast(fallback: DType, to: DType) -> DType {
    match to {
        DType::F16 | DType::F32 | DType::F64 => to.computed_in(),
        _ if fallback.is_float() => fallback,
        DType::Bool => DType::I64,
        _ => to,
    }
}
