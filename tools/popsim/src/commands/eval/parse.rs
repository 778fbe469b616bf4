//! Reads an expression from text, and remembers where each of its nodes was written.
//!
//! Operators bind as they do in Rust. Only nesting recurses, and it is limited; operators are read in a loop.

use std::ops::Range;

use poplar_sim::DType;
use popops::expr::{self, BinaryOp, Expr, Literal, MAX_NODES, Problem, UnaryOp};
use winnow::ascii::{digit1, multispace0};
use winnow::combinator::{alt, opt, preceded};
use winnow::error::EmptyError;
use winnow::prelude::*;
use winnow::token::{one_of, take_while};

/// How deep brackets, calls and prefix operators may nest.
const MAX_DEPTH: usize = 200;

const COMPARISON: u8 = 3;

/// The infix operators and how tightly they bind. Each comes before any that it starts with.
const INFIX: [(&str, u8, BinaryOp); 18] = [
    ("||", 1, BinaryOp::LogicalOr),
    ("&&", 2, BinaryOp::LogicalAnd),
    ("<<", 7, BinaryOp::ShiftLeft),
    (">>", 7, BinaryOp::ShiftRightSignExtend),
    ("==", COMPARISON, BinaryOp::Eq),
    ("!=", COMPARISON, BinaryOp::Neq),
    ("<=", COMPARISON, BinaryOp::Lteq),
    (">=", COMPARISON, BinaryOp::Gteq),
    ("<", COMPARISON, BinaryOp::Lt),
    (">", COMPARISON, BinaryOp::Gt),
    ("|", 4, BinaryOp::BitwiseOr),
    ("^", 5, BinaryOp::BitwiseXor),
    ("&", 6, BinaryOp::BitwiseAnd),
    ("+", 8, BinaryOp::Add),
    ("-", 8, BinaryOp::Sub),
    ("*", 9, BinaryOp::Mul),
    ("/", 9, BinaryOp::Div),
    ("%", 9, BinaryOp::Rem),
];

/// An expression, and the bytes of the text that each node came from, in postfix order.
#[derive(Debug)]
pub(super) struct Parsed {
    pub expr: Expr,
    pub spans: Vec<Range<usize>>,
}

#[derive(Debug)]
pub(super) struct SyntaxError {
    pub message: String,
    pub span: Range<usize>,
}

type Outcome<T = Parsed> = Result<T, SyntaxError>;

pub(super) fn parse(text: &str) -> Outcome {
    let mut reader = Reader {
        text,
        rest: text,
        depth: 0,
        nodes: 0,
    };
    let parsed = reader.infix()?;
    if reader.rest.trim_ascii().is_empty() {
        Ok(parsed)
    } else {
        Err(reader.expected("an operator"))
    }
}

/// The name of every function.
fn function_names() -> impl Iterator<Item = &'static str> {
    let unary = UnaryOp::ALL.iter().map(|op| op.name());
    unary
        .chain(BinaryOp::ALL.iter().map(|op| op.name()))
        .chain(["where", "select", "clamp", "cast"])
}

fn word<'a>(input: &mut &'a str) -> winnow::Result<&'a str, EmptyError> {
    take_while(1.., |c: char| c.is_ascii_alphanumeric() || c == '_').parse_next(input)
}

fn number(input: &mut &str) -> winnow::Result<Literal, EmptyError> {
    let mantissa = alt((
        (digit1, opt(('.', opt(digit1)))).void(),
        ('.', digit1).void(),
    ));
    let exponent = (one_of(['e', 'E']), opt(one_of(['+', '-'])), digit1);
    let literal = |text: &str| match text.parse() {
        // An integer has no negative zero to hand on to a float.
        Ok(0) if text.starts_with('-') => Some(Literal::Float(-0.0)),
        Ok(whole) => Some(Literal::Int(whole)),
        Err(_) => text.parse().ok().map(Literal::Float),
    };
    (opt('-'), mantissa, opt(exponent))
        .take()
        .verify_map(literal)
        .parse_next(input)
}

fn infix_operator(input: &mut &str) -> winnow::Result<(u8, BinaryOp), EmptyError> {
    let (symbol, power, op) = INFIX
        .into_iter()
        .find(|row| input.starts_with(row.0))
        .ok_or(EmptyError)?;
    winnow::token::literal(symbol)
        .value((power, op))
        .parse_next(input)
}

struct Reader<'a> {
    text: &'a str,
    rest: &'a str,
    depth: usize,
    nodes: usize,
}

impl<'a> Reader<'a> {
    fn offset(&self) -> usize {
        self.text.len() - self.rest.len()
    }

    /// Skips spaces, then takes one token if `parser` knows it.
    fn token<T>(
        &mut self,
        parser: impl Parser<&'a str, T, EmptyError>,
    ) -> Option<(T, Range<usize>)> {
        let (rest, (token, taken)) = preceded(multispace0, parser.with_taken())
            .parse_peek(self.rest)
            .ok()?;
        self.rest = rest;
        Some((token, self.offset() - taken.len()..self.offset()))
    }

    fn expected(&self, what: &str) -> SyntaxError {
        let rest = self.rest.trim_ascii_start();
        let start = self.text.len() - rest.len();
        let (found, width) = match rest.chars().next() {
            Some(c) => (format!("`{}`", c.escape_debug()), c.len_utf8()),
            None => ("the end".to_owned(), 0),
        };
        SyntaxError {
            message: format!("expected {what}, found {found}"),
            span: start..start + width,
        }
    }

    fn require(&mut self, symbol: char) -> Outcome<()> {
        self.token(symbol)
            .map(drop)
            .ok_or_else(|| self.expected(&format!("`{symbol}`")))
    }

    /// Adds the node written at `span` over its operands.
    fn node<const N: usize>(
        &mut self,
        span: Range<usize>,
        operands: [Parsed; N],
        build: impl FnOnce([Expr; N]) -> Expr,
    ) -> Outcome {
        self.nodes += 1;
        if self.nodes > MAX_NODES {
            return Err(SyntaxError {
                message: Problem::TooLong.to_string(),
                span,
            });
        }
        let mut spans = Vec::new();
        let expr = build(operands.map(|operand| {
            if spans.is_empty() {
                spans = operand.spans
            } else {
                spans.extend(operand.spans)
            }
            operand.expr
        }));
        spans.push(span);
        Ok(Parsed { expr, spans })
    }

    /// Operands joined by operators.
    fn infix(&mut self) -> Outcome {
        // The left operands that wait for their right ones, each binding more tightly than the last.
        let mut waiting: Vec<(Parsed, (u8, BinaryOp), Range<usize>)> = Vec::new();
        loop {
            let mut right = self.operand()?;
            let next = self.token(infix_operator);
            let power = next.as_ref().map_or(0, |&((power, _), _)| power);
            while let Some((left, (earlier, op), span)) =
                waiting.pop_if(|(_, (earlier, _), _)| *earlier >= power)
            {
                if let Some((_, span)) =
                    next.clone().filter(|_| [earlier, power] == [COMPARISON; 2])
                {
                    return Err(SyntaxError {
                        message: "comparisons do not chain; join them with `&&`".into(),
                        span,
                    });
                }
                right = self.node(span, [left, right], |[a, b]| Expr::binary(op, a, b))?;
            }
            let Some((operator, span)) = next else {
                return Ok(right);
            };
            waiting.push((right, operator, span));
        }
    }

    fn nested(&mut self, span: &Range<usize>, inner: impl FnOnce(&mut Self) -> Outcome) -> Outcome {
        if self.depth == MAX_DEPTH {
            let message = format!(
                "the expression is nested too deeply: the limit on its depth is {MAX_DEPTH}"
            );
            return Err(SyntaxError {
                message,
                span: span.clone(),
            });
        }
        self.depth += 1;
        let parsed = inner(self);
        self.depth -= 1;
        parsed
    }

    fn operand(&mut self) -> Outcome {
        if let Some((literal, span)) = self.token(number) {
            self.node(span, [], |[]| literal.into())
        } else if let Some((sign, span)) = self.token(one_of(['-', '+', '!', '~'])) {
            let operand = self.nested(&span, Self::operand)?;
            match sign {
                '+' => Ok(operand),
                '-' => self.node(span, [operand], |[x]| -x),
                _ => self.node(span, [operand], |[x]| !x),
            }
        } else if let Some((_, span)) = self.token('(') {
            let inner = self.nested(&span, Self::infix)?;
            self.require(')').map(|()| inner)
        } else if let Some((name, span)) = self.token(word) {
            match self.token('(') {
                Some(_) => self.nested(&span, |reader| reader.call(name, span.clone())),
                None => self.name(name, span),
            }
        } else {
            Err(self.expected("a value, such as `_1`, a number or a call"))
        }
    }

    fn name(&mut self, name: &str, span: Range<usize>) -> Outcome {
        let expr = match (name, name.strip_prefix('_').map(str::parse)) {
            (_, Some(Ok(number))) => Expr::placeholder(number),
            ("true" | "false", _) => (name == "true").into(),
            ("inf", _) => f64::INFINITY.into(),
            ("nan", _) => f64::NAN.into(),
            _ => {
                let message = format!("unknown name `{name}`: the inputs are `_1`, `_2` and so on");
                return Err(SyntaxError { message, span });
            }
        };
        self.node(span, [], |[]| expr)
    }

    /// A call, from after its opening bracket.
    fn call(&mut self, name: &str, span: Range<usize>) -> Outcome {
        if let Some(&op) = UnaryOp::ALL.iter().find(|op| op.name() == name) {
            let operands = self.arguments(name, &span)?;
            return self.node(span, operands, |[x]| Expr::unary(op, x));
        }
        if let Some(&op) = BinaryOp::ALL.iter().find(|op| op.name() == name) {
            let operands = self.arguments(name, &span)?;
            return self.node(span, operands, |[a, b]| Expr::binary(op, a, b));
        }
        match name {
            "where" | "select" => {
                let mut operands = self.arguments(name, &span)?;
                operands.rotate_left(usize::from(name == "where"));
                self.node(span, operands, |[a, b, condition]| {
                    expr::select(a, b, condition)
                })
            }
            "clamp" => {
                let operands = self.arguments(name, &span)?;
                self.node(span, operands, |[x, low, high]| expr::clamp(x, low, high))
            }
            "cast" => {
                let operand = self.infix()?;
                self.require(',')?;
                let dtype = self.dtype()?;
                self.require(')')?;
                self.node(span, [operand], |[x]| expr::cast(x, dtype))
            }
            _ => {
                let mut names: Vec<_> = function_names().collect();
                names.sort_unstable();
                let message = format!(
                    "unknown function `{name}`; the functions are {}",
                    names.join(", ")
                );
                Err(SyntaxError { message, span })
            }
        }
    }

    fn arguments<const N: usize>(
        &mut self,
        name: &str,
        span: &Range<usize>,
    ) -> Outcome<[Parsed; N]> {
        let mut arguments = vec![self.infix()?];
        while self.token(',').is_some() {
            arguments.push(self.infix()?);
        }
        self.require(')')?;
        arguments.try_into().map_err(|found: Vec<_>| SyntaxError {
            message: format!(
                "`{name}` takes {N} argument{}, not {}",
                if N == 1 { "" } else { "s" },
                found.len()
            ),
            span: span.clone(),
        })
    }

    fn dtype(&mut self) -> Outcome<DType> {
        let named = |name: &str| DType::ALL.into_iter().find(|dtype| dtype.name() == name);
        match self.token(word.verify_map(named)) {
            Some((dtype, _)) => Ok(dtype),
            None => Err(self.expected(&format!(
                "a type ({})",
                DType::ALL.map(DType::name).join(", ")
            ))),
        }
    }
}

#[cfg(test)]
mod tests;
