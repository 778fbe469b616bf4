//! Reads text into nodes in postfix order, each with the place where it was written.
//!
//! ```text
//! expression = factor { infix-operator factor }
//! factor     = ("-" | "+" | "~" | "!") factor  |  atom [ "**" factor ]
//! atom       = number | name | name "(" expression { "," expression } ")" | "(" expression ")"
//! ```
//!
//! As in Python, `-x ** 2` is thus `-(x ** 2)`, and `a ** b ** c` is `a ** (b ** c)`. Only nesting
//! recurses, and it is limited; a run of infix operators is read in a loop.

use std::ops::Range;

use codelets::elementwise::{BinaryOp, UnaryOp};
use poplar_sim::DType;
use winnow::ascii::{digit1, hex_digit1, multispace0};
use winnow::combinator::{alt, opt, preceded};
use winnow::error::EmptyError;
use winnow::prelude::*;
use winnow::token::{one_of, take_while};

use super::error::Mistake;
use super::syntax::{INFIX, Precedence, TextNode, TextOp, functions};
use crate::expr::error::Problem;
use crate::expr::literal::Literal;
use crate::expr::tree::MAX_NODES;

/// How deep brackets, calls, prefix operators and `**` may nest.
const MAX_DEPTH: usize = 200;

type Parsed<T = ()> = Result<T, Mistake>;

pub(super) fn parse(text: &str) -> Parsed<Vec<TextNode>> {
    let mut reader = TextReader {
        text,
        rest: text,
        depth: 0,
        postfix: Vec::new(),
    };
    reader.expression()?;

    if !reader.rest.trim_ascii().is_empty() {
        return Err(reader.expected("an operator"));
    }
    Ok(reader.postfix)
}

fn word<'a>(input: &mut &'a str) -> winnow::Result<&'a str, EmptyError> {
    take_while(1.., |c: char| c.is_ascii_alphanumeric() || c == '_').parse_next(input)
}

/// The text of a number, which has no sign.
fn number<'a>(input: &mut &'a str) -> winnow::Result<&'a str, EmptyError> {
    let mantissa = alt((
        (digit1, opt(('.', opt(digit1)))).void(),
        ('.', digit1).void(),
    ));
    let exponent = (one_of(['e', 'E']), opt(one_of(['+', '-'])), digit1);
    let decimal = (mantissa, opt(exponent)).take();
    let hexadecimal = ("0x", hex_digit1).take();
    alt((hexadecimal, decimal)).parse_next(input)
}

/// The value of a [`number`]. A whole number that is too long for an integer is read as a float.
fn value_of(number: &str) -> Option<Literal> {
    if let Some(digits) = number.strip_prefix("0x") {
        return i128::from_str_radix(digits, 16).ok().map(Literal::Int);
    }
    let whole = number.parse().ok().map(Literal::Int);
    whole.or_else(|| number.parse().ok().map(Literal::Float))
}

fn infix_operator(input: &mut &str) -> winnow::Result<(Precedence, TextOp), EmptyError> {
    let (symbol, precedence, op) = INFIX
        .into_iter()
        .find(|(symbol, ..)| input.starts_with(symbol))
        .ok_or(EmptyError)?;
    *input = &input[symbol.len()..];
    Ok((precedence, op))
}

struct TextReader<'a> {
    text: &'a str,
    /// What has not been read yet.
    rest: &'a str,
    depth: usize,
    postfix: Vec<TextNode>,
}

impl<'a> TextReader<'a> {
    fn expression(&mut self) -> Parsed {
        // The operators that wait for their right operands, from the loosest to the tightest.
        let mut waiting: Vec<(Precedence, TextNode)> = Vec::new();
        self.factor()?;

        while let Some(((precedence, op), span)) = self.token(infix_operator) {
            while let Some((earlier, node)) = waiting.pop_if(|(earlier, _)| *earlier >= precedence)
            {
                // NumPy refuses `a < b < c` too, and Rust's reading of it is never what was meant.
                if earlier == Precedence::Comparison && precedence == earlier {
                    let message = "comparisons do not chain; write `(a < b) & (b < c)`, \
                                   with the brackets, or `a < b && b < c`";
                    return Err(Mistake::new(message, &span));
                }
                self.push(node.op, node.span)?;
            }
            waiting.push((precedence, TextNode { op, span }));
            self.factor()?;
        }

        while let Some((_, node)) = waiting.pop() {
            self.push(node.op, node.span)?;
        }
        Ok(())
    }

    fn factor(&mut self) -> Parsed {
        if let Some((sign, span)) = self.token(one_of(['-', '+', '~', '!'])) {
            self.nested(&span, Self::factor)?;
            return match sign {
                '+' => Ok(()),
                '-' => self.push(TextOp::Unary(UnaryOp::Neg), span),
                _ => self.push(TextOp::Unary(UnaryOp::BitwiseNot), span),
            };
        }

        self.atom()?;
        if let Some((_, span)) = self.token("**") {
            self.nested(&span, Self::factor)?;
            self.push(TextOp::Binary(BinaryOp::Pow), span)?;
        }
        Ok(())
    }

    fn atom(&mut self) -> Parsed {
        if let Some((number, span)) = self.token(number) {
            let too_long = || Mistake::new("the number has too many digits", &span);
            let literal = value_of(number).ok_or_else(too_long)?;
            self.push(TextOp::Literal(literal), span)
        } else if let Some((_, span)) = self.token('(') {
            self.nested(&span, Self::expression)?;
            self.require(')')
        } else if let Some((name, span)) = self.token(word) {
            let op = match self.token('(') {
                Some(_) => self.nested(&span, |reader| reader.call(name, &span))?,
                None => named_value(name, &span)?,
            };
            self.push(op, span)
        } else {
            Err(self.expected("a value, such as `_1`, a number or a call"))
        }
    }

    /// Reads the arguments of a call, from after its opening bracket, and returns its operation.
    fn call(&mut self, name: &str, span: &Range<usize>) -> Parsed<TextOp> {
        if name == "cast" {
            self.expression()?;
            self.require(',')?;
            let dtype = self.dtype()?;
            self.require(')')?;
            return Ok(TextOp::Cast(dtype));
        }

        let op = named_function(name, span)?;
        let mut found = 1;
        self.expression()?;
        while self.token(',').is_some() {
            self.expression()?;
            found += 1;
        }
        self.require(')')?;

        let arity = op.arity();
        if found != arity {
            let plural = if arity == 1 { "" } else { "s" };
            let message = format!("`{name}` takes {arity} argument{plural}, not {found}");
            return Err(Mistake::new(message, span));
        }
        Ok(op)
    }

    fn dtype(&mut self) -> Parsed<DType> {
        let named = |name: &str| DType::ALL.into_iter().find(|dtype| dtype.name() == name);
        if let Some((dtype, _)) = self.token(word.verify_map(named)) {
            return Ok(dtype);
        }

        let names = DType::ALL.map(DType::name).join(", ");
        Err(self.expected(&format!("a type ({names})")))
    }

    fn nested<T>(
        &mut self,
        span: &Range<usize>,
        inner: impl FnOnce(&mut Self) -> Parsed<T>,
    ) -> Parsed<T> {
        if self.depth == MAX_DEPTH {
            let message = format!(
                "the expression is nested too deeply: the limit on its depth is {MAX_DEPTH}"
            );
            return Err(Mistake::new(message, span));
        }

        self.depth += 1;
        let parsed = inner(self);
        self.depth -= 1;
        parsed
    }

    fn push(&mut self, op: TextOp, span: Range<usize>) -> Parsed {
        if self.postfix.len() == MAX_NODES {
            return Err(Mistake::new(Problem::TooLong, &span));
        }
        self.postfix.push(TextNode { op, span });
        Ok(())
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

        let end = self.text.len() - rest.len();
        Some((token, end - taken.len()..end))
    }

    fn require(&mut self, symbol: char) -> Parsed {
        match self.token(symbol) {
            Some(_) => Ok(()),
            None => Err(self.expected(&format!("`{symbol}`"))),
        }
    }

    fn expected(&self, what: &str) -> Mistake {
        let rest = self.rest.trim_ascii_start();
        let start = self.text.len() - rest.len();
        let (found, width) = match rest.chars().next() {
            Some(c) => (format!("`{}`", c.escape_debug()), c.len_utf8()),
            None => ("the end".to_owned(), 0),
        };

        let span = start..start + width;
        Mistake::new(format!("expected {what}, found {found}"), &span)
    }
}

fn named_value(name: &str, span: &Range<usize>) -> Parsed<TextOp> {
    if let Some(Ok(number)) = name.strip_prefix('_').map(str::parse) {
        return Ok(TextOp::Input(number));
    }

    let literal = match name {
        "true" | "True" => Literal::Bool(true),
        "false" | "False" => Literal::Bool(false),
        "inf" => Literal::Float(f64::INFINITY),
        "nan" => Literal::Float(f64::NAN),
        _ => {
            let message = format!("unknown name `{name}`: the inputs are `_1`, `_2` and so on");
            return Err(Mistake::new(message, span));
        }
    };
    Ok(TextOp::Literal(literal))
}

fn named_function(name: &str, span: &Range<usize>) -> Parsed<TextOp> {
    if let Some((_, op)) = functions().find(|&(known, _)| known == name) {
        return Ok(op);
    }

    let mut names: Vec<_> = functions().map(|(name, _)| name).chain(["cast"]).collect();
    names.sort_unstable();
    let names = names.join(", ");
    let message = format!("unknown function `{name}`; the functions are {names}");
    Err(Mistake::new(message, span))
}
