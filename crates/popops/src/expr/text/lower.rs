//! Turns the nodes of a text into an [`Expr`], by NumPy's rules.
//!
//! The nodes are walked with a stack of *terms*. A term is either an `Expr` of a known type, or a
//! weak number that has none yet. Each operation picks the type that it works in, brings its
//! operands to that type, and leaves one term.
//!
//! No rule mentions an operand twice. An `Expr` is a tree, so that would double it at every level.

use std::ops::Range;

use codelets::elementwise::{ArithmeticError, BinaryOp, Domain, UnaryOp};
use poplar_sim::{DType, Kind};

use super::constant::{fold, to_float};
use super::error::Mistake;
use super::promote::{beside_float, beside_integer, common_type, float_for};
use super::syntax::{TextNode, TextOp};
use crate::expr::error::Problem;
use crate::expr::functions::{cast, clamp, gt, lteq, max, min, select};
use crate::expr::infer::input_type;
use crate::expr::literal::{Literal, integer_range};
use crate::expr::tree::{Expr, MAX_NODES};

type Lowered<T = Term> = Result<T, Mistake>;

pub(super) fn lower(postfix: &[TextNode], inputs: &[DType]) -> Lowered<Expr> {
    let mut stack = Vec::new();
    for node in postfix {
        let operands = stack.split_off(stack.len() - node.op.arity());
        let term = match fold_if_weak(node, &operands)? {
            Some(term) => term,
            None => apply(node, operands, inputs)?,
        };

        if matches!(&term, Term::Typed(expr, _) if expr.node_count() > MAX_NODES) {
            let message = format!("{}, with the casts that promotion adds", Problem::TooLong);
            return Err(Mistake::new(message, &node.span));
        }
        stack.push(term);
    }

    let result = stack.pop().expect("the parser accepts no empty text");
    result.alone()
}

/// A finished part of a text.
enum Term {
    Typed(Expr, DType),
    /// An integer or a float, and the text that it came from.
    Weak(Literal, Range<usize>),
}

impl Term {
    fn of_literal(literal: Literal, span: Range<usize>) -> Self {
        match literal {
            Literal::Bool(_) => Self::Typed(literal.into(), DType::Bool),
            _ => Self::Weak(literal, span),
        }
    }

    fn dtype(&self) -> Option<DType> {
        match self {
            Self::Typed(_, dtype) => Some(*dtype),
            Self::Weak(..) => None,
        }
    }

    fn weak_integer(&self) -> Option<i128> {
        match self {
            Self::Weak(Literal::Int(x), _) => Some(*x),
            _ => None,
        }
    }

    /// The term as an operand of an operation that works in `dtype`. A weak number becomes a bare
    /// literal, so another operand must be typed.
    fn beside(self, dtype: DType) -> Lowered<Expr> {
        match self {
            Self::Typed(expr, own) if own == dtype => Ok(expr),
            Self::Typed(expr, _) => Ok(cast(expr, dtype)),
            Self::Weak(literal, _) if dtype == DType::Bool => Ok((to_float(literal) != 0.0).into()),
            Self::Weak(literal, _) if dtype.is_float() => Ok(to_float(literal).into()),
            Self::Weak(literal, _) if literal.to_bits(dtype).is_some() => Ok(literal.into()),
            Self::Weak(literal, span) => {
                Err(Mistake::new(Problem::LiteralType { literal, dtype }, &span))
            }
        }
    }

    /// The term as an expression of `dtype`, with no need of a typed neighbour.
    fn typed_as(self, dtype: DType) -> Lowered<Expr> {
        match self {
            Self::Typed(..) => self.beside(dtype),
            Self::Weak(..) => Ok(cast(self.beside(dtype)?, dtype)),
        }
    }

    /// The term in its own type or, if it is weak, in the one that `numpy.array` would give it.
    fn alone(self) -> Lowered<Expr> {
        let dtype = match self.weak_integer() {
            Some(x) if x > i64::MAX.into() => DType::U64,
            _ => meeting_type(&[&self]),
        };
        self.typed_as(dtype)
    }
}

/// The type in which terms meet.
fn meeting_type(terms: &[&Term]) -> DType {
    let typed = common_type(terms.iter().filter_map(|term| term.dtype()));
    let has_float = terms
        .iter()
        .any(|term| matches!(term, Term::Weak(Literal::Float(_), _)));

    if has_float {
        beside_float(typed)
    } else if terms.iter().any(|term| term.weak_integer().is_some()) {
        beside_integer(typed)
    } else {
        typed
    }
}

/// Two terms as operands in `dtype`. If both are weak, the first is given the type.
fn pair(a: Term, b: Term, dtype: DType) -> Lowered<(Expr, Expr)> {
    let a = match b {
        Term::Typed(..) => a.beside(dtype)?,
        Term::Weak(..) => a.typed_as(dtype)?,
    };
    Ok((a, b.beside(dtype)?))
}

/// The value of a node whose operands are all weak, if it has one.
fn fold_if_weak(node: &TextNode, operands: &[Term]) -> Lowered<Option<Term>> {
    let mut literals = Vec::new();
    let mut whole = node.span.clone();
    for operand in operands {
        let Term::Weak(literal, span) = operand else {
            return Ok(None);
        };
        literals.push(*literal);
        whole = whole.start.min(span.start)..whole.end.max(span.end);
    }

    let folded = fold(node.op, &literals).map_err(|error| Mistake::new(error, &whole))?;
    Ok(folded.map(|literal| Term::of_literal(literal, whole)))
}

fn apply(node: &TextNode, operands: Vec<Term>, inputs: &[DType]) -> Lowered {
    let span = &node.span;
    let mut operands = operands.into_iter();
    let mut next = || operands.next().expect("the parser counts the operands");

    match node.op {
        TextOp::Input(number) => match input_type(inputs, number) {
            Ok(dtype) => Ok(Term::Typed(Expr::placeholder(number), dtype)),
            Err(problem) => Err(Mistake::new(problem, span)),
        },
        TextOp::Literal(literal) => Ok(Term::of_literal(literal, span.clone())),
        TextOp::Cast(to) => explicit_cast(next(), to),
        TextOp::Unary(op) => unary(op, next(), span),
        TextOp::Binary(op) if op.is_comparison() => comparison(op, next(), next()),
        TextOp::Binary(op) => binary(op, next(), next(), span),
        TextOp::TrueDivide => true_divide(next(), next()),
        TextOp::Where => choice(next(), next(), next()),
        TextOp::Select => {
            let [a, b, condition] = [next(), next(), next()];
            choice(condition, a, b)
        }
        TextOp::Clamp => clamped(next(), next(), next()),
    }
}

fn explicit_cast(x: Term, to: DType) -> Lowered {
    let expr = match x {
        Term::Typed(expr, _) => cast(expr, to),
        // A float is first `float64`, so that it is truncated or rounded from all its digits.
        Term::Weak(Literal::Float(_), _) if to != DType::F32 => cast(x.alone()?, to),
        Term::Weak(..) => x.typed_as(to)?,
    };
    Ok(Term::Typed(expr, to))
}

fn unary(op: UnaryOp, x: Term, span: &Range<usize>) -> Lowered {
    use UnaryOp::*;

    let own = meeting_type(&[&x]);
    let dtype = match op {
        LogicalNot => DType::Bool,
        _ if own.is_float() => own,

        // These keep a whole number in its own type.
        Ceil | Floor | Trunc | Round => return Ok(x),
        Abs | Relu if own == DType::Bool => return Ok(x),
        Relu => return Ok(Term::Typed(max(x.typed_as(own)?, 0), own)),

        Square if own == DType::Bool => DType::I8,
        Sqrt => float_for(own),
        _ if op.domain() == Domain::Floats => float_for(own),
        _ => own,
    };
    check_domain(op.name(), op.domain(), dtype, span)?;

    let result = if op.is_test() { DType::Bool } else { dtype };
    Ok(Term::Typed(Expr::unary(op, x.typed_as(dtype)?), result))
}

fn binary(op: BinaryOp, a: Term, b: Term, span: &Range<usize>) -> Lowered {
    use BinaryOp::*;

    let met = meeting_type(&[&a, &b]);
    let (op, dtype) = match (op, met) {
        (LogicalAnd | LogicalOr, _) => (op, DType::Bool),
        _ if op.domain() == Domain::Floats => (op, float_meeting_type(&a, &b)),

        // NumPy keeps the sum and the product of `bool` in `bool`, has no difference, and does the
        // rest of arithmetic in its smallest integer.
        (Add | Max, DType::Bool) => (LogicalOr, met),
        (Mul | Min, DType::Bool) => (LogicalAnd, met),
        (Sub, DType::Bool) => (op, met),
        (_, DType::Bool) if !op.domain().contains(met) => (op, DType::I8),
        _ => (op, met),
    };

    if let (Some(left), Some(right)) = (a.dtype(), b.dtype())
        && left.is_integer()
        && right.is_integer()
        && !op.domain().contains(dtype)
    {
        let message = format!("no integer type holds both {left} and {right}; `cast` one of them");
        return Err(Mistake::new(message, span));
    }
    check_domain(op.name(), op.domain(), dtype, span)?;
    if op == Pow && dtype.is_integer() && b.weak_integer().is_some_and(i128::is_negative) {
        return Err(Mistake::new(ArithmeticError::NegativeExponent, span));
    }

    let (a, b) = pair(a, b, dtype)?;
    Ok(Term::Typed(Expr::binary(op, a, b), dtype))
}

/// The type in which two terms meet in a function of floats.
fn float_meeting_type(a: &Term, b: &Term) -> DType {
    match (a.dtype(), b.dtype()) {
        (Some(a), Some(b)) => common_type([a, b].into_iter().map(float_for)),
        _ => float_for(meeting_type(&[a, b])),
    }
}

fn true_divide(a: Term, b: Term) -> Lowered {
    let dtype = beside_float(meeting_type(&[&a, &b]));
    let (a, b) = pair(a, b, dtype)?;
    Ok(Term::Typed(a / b, dtype))
}

/// Integers compare exactly, whatever their types.
fn comparison(op: BinaryOp, a: Term, b: Term) -> Lowered {
    let dtype = meeting_type(&[&a, &b]);
    let kinds = [&a, &b].map(|term| term.dtype().map(DType::kind));
    let is_outside = |term: &Term| {
        term.weak_integer()
            .is_some_and(|x| !integer_range(dtype).contains(&x))
    };

    let expr = match kinds {
        // `uint64` meets a signed type in `float64`, where large integers would be equal.
        [Some(Kind::Signed), Some(Kind::Unsigned)] if dtype.is_float() => {
            Expr::binary(op, signed_rank(a)?, unsigned_rank(b)?)
        }
        [Some(Kind::Unsigned), Some(Kind::Signed)] if dtype.is_float() => {
            Expr::binary(op, unsigned_rank(a)?, signed_rank(b)?)
        }
        _ if dtype.is_integer() && (is_outside(&a) || is_outside(&b)) => foregone(op, a, b, dtype)?,
        _ => {
            let (a, b) = pair(a, b, dtype)?;
            Expr::binary(op, a, b)
        }
    };
    Ok(Term::Typed(expr, DType::Bool))
}

// To compare a signed integer with a `uint64`, it is enough to know where each lies among the
// values that both types hold. Each is mapped to a `uint64` rank that keeps that order:
//
//     value   negative   0   1   ...   2⁶³ − 1   2⁶³ and above
//     rank       0       1   2   ...     2⁶³        2⁶³ + 1

fn signed_rank(x: Term) -> Lowered<Expr> {
    Ok(cast(max(x.typed_as(DType::I64)?, -1) + 1, DType::U64))
}

fn unsigned_rank(x: Term) -> Lowered<Expr> {
    Ok(min(x.typed_as(DType::U64)?, 1u64 << 63) + 1)
}

/// A comparison of a typed integer with a number that its type cannot hold. Every element gives the
/// same answer as 0 does, but the result must still have the typed operand's shape.
fn foregone(op: BinaryOp, a: Term, b: Term, dtype: DType) -> Lowered<Expr> {
    let stand_ins = [&a, &b].map(|term| Literal::Int(term.weak_integer().unwrap_or(0)));
    let holds = matches!(
        fold(TextOp::Binary(op), &stand_ins),
        Ok(Some(Literal::Bool(true)))
    );

    let typed = if a.dtype().is_some() { a } else { b }.typed_as(dtype)?;
    let highest = Literal::Int(*integer_range(dtype).end());
    Ok(if holds {
        lteq(typed, highest)
    } else {
        gt(typed, highest)
    })
}

fn choice(condition: Term, a: Term, b: Term) -> Lowered {
    let condition = condition.beside(DType::Bool)?;
    let dtype = meeting_type(&[&a, &b]);
    let (a, b) = pair(a, b, dtype)?;
    Ok(Term::Typed(select(a, b, condition), dtype))
}

fn clamped(x: Term, mut low: Term, mut high: Term) -> Lowered {
    let dtype = meeting_type(&[&x, &low, &high]);

    // As in `numpy.clip`, a bound that lies beyond the type's own has no effect.
    if dtype.is_integer() {
        let range = integer_range(dtype);
        if let Term::Weak(Literal::Int(low), _) = &mut low {
            *low = (*low).max(*range.start());
        }
        if let Term::Weak(Literal::Int(high), _) = &mut high {
            *high = (*high).min(*range.end());
        }
    }

    // One of the three is typed, or they would have been folded.
    let [x, low, high] = [x.beside(dtype)?, low.beside(dtype)?, high.beside(dtype)?];
    let expr = match dtype {
        DType::Bool => (x | low) & high,
        _ => clamp(x, low, high),
    };
    Ok(Term::Typed(expr, dtype))
}

fn check_domain(
    operation: &'static str,
    takes: Domain,
    found: DType,
    span: &Range<usize>,
) -> Lowered<()> {
    if takes.contains(found) {
        return Ok(());
    }
    let problem = Problem::WrongType {
        operation,
        takes,
        found,
    };
    Err(Mistake::new(problem, span))
}
