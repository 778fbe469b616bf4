//! What the parser finds in a text, and the names and symbols that it knows.

use std::ops::Range;

use codelets::elementwise::{BinaryOp, UnaryOp};
use poplar_sim::DType;

use crate::expr::literal::Literal;

/// A value or an operation, and the bytes of the text that name it. A text is a list of these in
/// postfix order.
#[derive(Clone, Debug)]
pub(super) struct TextNode {
    pub op: TextOp,
    pub span: Range<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum TextOp {
    /// The input with this number, counted from 1.
    Input(usize),
    Literal(Literal),
    Cast(DType),
    Unary(UnaryOp),
    Binary(BinaryOp),
    /// `/`, which gives a float whatever it divides. [`BinaryOp::Div`] is C's division.
    TrueDivide,
    /// The condition comes first, as in NumPy.
    Where,
    /// The condition comes last, as in PopLibs.
    Select,
    Clamp,
}

impl TextOp {
    pub(super) fn arity(self) -> usize {
        match self {
            Self::Input(_) | Self::Literal(_) => 0,
            Self::Cast(_) | Self::Unary(_) => 1,
            Self::Binary(_) | Self::TrueDivide => 2,
            Self::Where | Self::Select | Self::Clamp => 3,
        }
    }
}

/// Each function by its name, but for `cast`, whose second argument is not a value.
pub(super) fn functions() -> impl Iterator<Item = (&'static str, TextOp)> {
    let unary = UnaryOp::ALL.iter();
    let binary = BinaryOp::ALL.iter();
    let ternary = [
        ("where", TextOp::Where),
        ("select", TextOp::Select),
        ("clamp", TextOp::Clamp),
    ];
    unary
        .map(|&op| (op.name(), TextOp::Unary(op)))
        .chain(binary.map(|&op| (op.name(), TextOp::Binary(op))))
        .chain(ternary)
}

/// How tightly an infix operator binds, loosest first. The order is Python's, with `||` and `&&`
/// where it has `or` and `and`. Prefix operators bind more tightly than all these, and `**` more
/// tightly still.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Precedence {
    Or,
    And,
    Comparison,
    BitOr,
    BitXor,
    BitAnd,
    Shift,
    Sum,
    Product,
}

/// The infix operators that group from the left. Each comes before any that it starts with.
pub(super) const INFIX: [(&str, Precedence, TextOp); 19] = {
    use BinaryOp::*;
    use Precedence::*;
    use TextOp::{Binary, TrueDivide};
    [
        ("||", Or, Binary(LogicalOr)),
        ("&&", And, Binary(LogicalAnd)),
        ("<<", Shift, Binary(ShiftLeft)),
        (">>", Shift, Binary(ShiftRightSignExtend)),
        ("==", Comparison, Binary(Eq)),
        ("!=", Comparison, Binary(Neq)),
        ("<=", Comparison, Binary(Lteq)),
        (">=", Comparison, Binary(Gteq)),
        ("<", Comparison, Binary(Lt)),
        (">", Comparison, Binary(Gt)),
        ("|", BitOr, Binary(BitwiseOr)),
        ("^", BitXor, Binary(BitwiseXor)),
        ("&", BitAnd, Binary(BitwiseAnd)),
        ("+", Sum, Binary(Add)),
        ("-", Sum, Binary(Sub)),
        ("*", Product, Binary(Mul)),
        ("//", Product, Binary(FloorDiv)),
        ("/", Product, TrueDivide),
        ("%", Product, Binary(FloorMod)),
    ]
};
