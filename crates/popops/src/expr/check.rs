//! Gives every node of an expression its type, and hands the result to the kernel builder.
//!
//! Types flow up from the operands. A part made only of literals has none until it meets a typed neighbour,
//! whose type then flows down through it. Each node is settled once, so the work is linear.

use codelets::elementwise::{KernelBuilder, Source, Value};
use poplar_sim::DType;

use super::{BinaryOp, Domain, Expr, Literal, MAX_NODES, Node, UnaryOp};

/// An expression that does not suit its operands.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{problem}")]
pub struct ExprError {
    /// The node at fault, counted from 0 in postfix order: operands from the left, then their operation.
    pub node: usize,
    /// What is wrong with it.
    pub problem: Problem,
}

/// What is wrong with a node of an expression.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(
    missing_docs,
    reason = "the messages describe the variants and their fields"
)]
pub enum Problem {
    #[error("`_{number}` names no input: they count from `_1`, and there are {inputs}")]
    NoSuchInput { number: usize, inputs: usize },
    #[error("`{operation}` has operands of types {left} and {right}; convert one with `cast`")]
    MixedTypes {
        operation: &'static str,
        left: DType,
        right: DType,
    },
    #[error("`{operation}` takes {takes}, not {found}; convert the operand with `cast`")]
    WrongType {
        operation: &'static str,
        takes: Domain,
        found: DType,
    },
    #[error("a condition must be bool, not {found}; compare it with something, or `cast` it")]
    ConditionType { found: DType },
    #[error(
        "{literal} is not a value of {dtype}, the type that it must take here; `cast` its neighbour"
    )]
    LiteralType { literal: Literal, dtype: DType },
    #[error("the expression is too long: the limit is {MAX_NODES} values and operations")]
    TooLong,
}

impl From<ExprError> for poplar_sim::Error {
    fn from(error: ExprError) -> Self {
        Self::argument("map", error.to_string())
    }
}

impl Expr {
    /// The type of the result, for inputs of these types.
    ///
    /// Nothing is promoted: the operands of an operation have one type. A literal takes that of its
    /// neighbour. Literals with no typed neighbour are `float32` if one is written as a float, and `int32` if
    /// not.
    ///
    /// # Errors
    /// If the expression names an input that is not there, mixes types, applies an operation to a type that
    /// it does not take, has a literal that is not a value of its type, or is past [`MAX_NODES`].
    pub fn result_type(&self, inputs: &[DType]) -> Result<DType, ExprError> {
        // Only the types matter here, so every input may come from one row.
        Ok(lower(
            self,
            inputs,
            None,
            &|_| Source::Input(0),
            &mut KernelBuilder::default(),
        )?
        .dtype())
    }
}

/// Adds `expr` to a kernel and returns its value. `source` says where each input is, by its index.
/// An expression made only of literals takes the type `wanted`, if there is one.
pub(crate) fn lower(
    expr: &Expr,
    inputs: &[DType],
    wanted: Option<DType>,
    source: &dyn Fn(usize) -> Source,
    builder: &mut KernelBuilder,
) -> Result<Value, ExprError> {
    let nodes = &expr.postfix[..];
    if nodes.len() > MAX_NODES {
        return Err(ExprError {
            node: MAX_NODES,
            problem: Problem::TooLong,
        });
    }
    let types = infer(nodes, inputs, wanted)?;
    let mut stack = Vec::new();
    for (index, (&node, &dtype)) in nodes.iter().zip(&types).enumerate() {
        let fail = |problem| ExprError {
            node: index,
            problem,
        };
        if !node.domain().contains(dtype) {
            return Err(fail(Problem::WrongType {
                operation: node.name(),
                takes: node.domain(),
                found: dtype,
            }));
        }
        let first = stack.len() - node.arity();
        let value = match (node, &stack[first..]) {
            (Node::Placeholder(number), []) => builder.read(source(number - 1), dtype),
            (Node::Literal(literal), []) => {
                let bits = literal
                    .to_bits(dtype)
                    .ok_or(fail(Problem::LiteralType { literal, dtype }))?;
                builder.constant(dtype, bits)
            }
            (Node::Cast(to), &[x]) => builder.cast(x, to),
            (Node::Unary(op), &[x]) => builder.unary(op, x),
            (Node::Binary(BinaryOp::Pow), &[x, exponent]) => {
                match simple_power(nodes[index - 1], dtype) {
                    Some(op) => builder.unary(op, x),
                    None => builder.binary(BinaryOp::Pow, x, exponent),
                }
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

/// The cheaper operation that raises to a literal power, if there is one.
fn simple_power(exponent: Node, dtype: DType) -> Option<UnaryOp> {
    let is_float = dtype.is_float();
    match exponent {
        Node::Literal(Literal::Int(2) | Literal::Float(2.0)) => Some(UnaryOp::Square),
        Node::Literal(Literal::Int(-1) | Literal::Float(-1.0)) if is_float => Some(UnaryOp::Inv),
        Node::Literal(Literal::Float(0.5)) => Some(UnaryOp::Sqrt),
        Node::Literal(Literal::Float(-0.5)) => Some(UnaryOp::Rsqrt),
        _ => None,
    }
}

/// A finished part of an expression.
#[derive(Clone, Copy)]
struct Part {
    /// The type of its result, or the one that it falls back on while it is open.
    dtype: DType,
    /// The position in `Inference::open` of its first node that awaits a type, if any does.
    open: Option<usize>,
}

struct Inference {
    /// For each node, the type that it works in.
    types: Vec<DType>,
    /// The nodes that await a type, in order.
    open: Vec<usize>,
}

impl Inference {
    /// Gives a type to the open nodes of the parts, which are the latest ones.
    fn settle(&mut self, parts: &[Part], dtype: DType) {
        let first = parts
            .iter()
            .find_map(|part| part.open)
            .unwrap_or(self.open.len());
        for node in self.open.drain(first..) {
            self.types[node] = dtype;
        }
    }

    /// Joins operands that must share a type. The result stays open if they all are.
    fn unify(&mut self, node: Node, operands: &[Part]) -> Result<Part, Problem> {
        let mut typed = operands
            .iter()
            .filter(|part| part.open.is_none())
            .map(|part| part.dtype);
        let Some(left) = typed.next() else {
            let float = node.domain() == Domain::Floats
                || node == Node::Unary(UnaryOp::Sqrt)
                || operands.iter().any(|part| part.dtype == DType::F32);
            return Ok(Part {
                dtype: if float { DType::F32 } else { DType::I32 },
                open: operands[0].open,
            });
        };
        if let Some(right) = typed.find(|&right| right != left) {
            return Err(Problem::MixedTypes {
                operation: node.name(),
                left,
                right,
            });
        }
        self.settle(operands, left);
        Ok(Part {
            dtype: left,
            open: None,
        })
    }

    /// Types one node, given its operands, and returns the part that it completes.
    fn visit(&mut self, node: Node, operands: &[Part], inputs: &[DType]) -> Result<Part, Problem> {
        let typed = |dtype| Part { dtype, open: None };
        let open = Some(self.open.len());
        let mut part = match node {
            Node::Placeholder(number) => match inputs.get(number.wrapping_sub(1)) {
                Some(&dtype) => typed(dtype),
                None => {
                    return Err(Problem::NoSuchInput {
                        number,
                        inputs: inputs.len(),
                    });
                }
            },
            Node::Literal(Literal::Bool(_)) => typed(DType::Bool),
            Node::Literal(Literal::Int(_)) => Part {
                dtype: DType::I32,
                open,
            },
            Node::Literal(Literal::Float(_)) => Part {
                dtype: DType::F32,
                open,
            },
            Node::Select if operands[2].open.is_some() || operands[2].dtype != DType::Bool => {
                return Err(Problem::ConditionType {
                    found: operands[2].dtype,
                });
            }
            Node::Select => self.unify(node, &operands[..2])?,
            _ => self.unify(node, operands)?,
        };
        let result = match node {
            Node::Cast(to) => Some(to),
            Node::Unary(op) if op.is_test() => Some(DType::Bool),
            Node::Binary(op) if op.is_comparison() => Some(DType::Bool),
            _ => None,
        };
        if let (Node::Cast(to), Some(_), DType::I32) = (node, part.open, part.dtype) {
            // Whole literals are read in the type that is asked for, so `cast(1 / 3, float32)` is a third.
            part.dtype = match to {
                DType::Bool => DType::I64,
                DType::F16 => DType::F32,
                _ => to,
            };
        }
        if part.open.is_some() {
            self.open.push(self.types.len());
        }
        self.types.push(part.dtype);
        if result.is_some() {
            self.settle(&[part], part.dtype);
        }
        Ok(result.map_or(part, typed))
    }
}

/// The type that each node works in: that of its operands, or of a leaf itself.
fn infer(nodes: &[Node], inputs: &[DType], wanted: Option<DType>) -> Result<Vec<DType>, ExprError> {
    let mut inference = Inference {
        types: Vec::with_capacity(nodes.len()),
        open: Vec::new(),
    };
    let mut stack = Vec::new();
    for (index, &node) in nodes.iter().enumerate() {
        let first = stack.len() - node.arity();
        let part = inference.visit(node, &stack[first..], inputs);
        stack.truncate(first);
        stack.push(part.map_err(|problem| ExprError {
            node: index,
            problem,
        })?);
    }
    inference.settle(&stack, wanted.unwrap_or(stack[0].dtype));
    Ok(inference.types)
}

impl Node {
    fn arity(self) -> usize {
        match self {
            Self::Placeholder(_) | Self::Literal(_) => 0,
            Self::Cast(_) | Self::Unary(_) => 1,
            Self::Binary(_) => 2,
            Self::Select | Self::Clamp => 3,
        }
    }

    fn domain(self) -> Domain {
        match self {
            Self::Unary(op) => op.domain(),
            Self::Binary(op) => op.domain(),
            Self::Clamp => Domain::Numbers,
            _ => Domain::Any,
        }
    }

    fn name(self) -> &'static str {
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
