//! Expressions as text, with NumPy's rules.
//!
//! Text takes two stages, because NumPy's meaning of an operator depends on the types it meets:
//!
//! ```text
//! text --parse--> nodes, each with its place in the text --lower, given the types--> Expr
//! ```
//!
//! All of NumPy's rules are applied in the lowering, which spells them out as casts. An [`Expr`]
//! and the kernels below it know nothing of promotion.

mod constant;
mod error;
mod lower;
mod parse;
mod promote;
mod syntax;

use std::fmt;
use std::str::FromStr;

use poplar_sim::DType;

pub use self::error::TextError;
use self::syntax::TextNode;
use super::tree::Expr;

/// An element-wise expression that was read from text, and that means what it would in NumPy 2.
///
/// The inputs are `_1`, `_2` and so on. The operators are Python's, and bind as they do there.
/// Operands of different types are promoted, a literal is as weak as a Python number, `/` of
/// integers gives floats, and `//` and `%` round down. Every [`UnaryOp`](super::UnaryOp) and
/// [`BinaryOp`](super::BinaryOp) can be called by its name, as can `where(condition, a, b)`,
/// `select(a, b, condition)`, `clamp(x, low, high)` and `cast(x, float32)`.
///
/// ```
/// use poplar_sim::DType;
/// use popops::expr::TextExpr;
///
/// let text = TextExpr::parse("_1 * _2 + 1")?;
/// let types = [DType::I16, DType::F16];
/// let expr = text.lower(&types)?;
/// assert_eq!(expr.result_type(&types), Ok(DType::F32));
/// # Ok::<(), popops::expr::TextError>(())
/// ```
#[derive(Clone, Debug)]
pub struct TextExpr {
    text: String,
    postfix: Vec<TextNode>,
}

impl TextExpr {
    /// Reads an expression.
    ///
    /// # Errors
    /// If the text is not an expression, nests more than 200 deep, or has more than
    /// [`MAX_NODES`](super::MAX_NODES) values and operations.
    pub fn parse(text: &str) -> Result<Self, TextError> {
        let postfix = parse::parse(text).map_err(|mistake| mistake.in_text(text))?;
        Ok(Self {
            text: text.to_owned(),
            postfix,
        })
    }

    /// The [`Expr`] that computes this for inputs of these types.
    ///
    /// # Errors
    /// If the text names an input that is not there, applies an operation to a type that it does
    /// not take, or has an integer that its neighbour's type cannot hold; if a part made only of
    /// literals has no value; or if the casts take it past [`MAX_NODES`](super::MAX_NODES).
    pub fn lower(&self, inputs: &[DType]) -> Result<Expr, TextError> {
        lower::lower(&self.postfix, inputs).map_err(|mistake| mistake.in_text(&self.text))
    }

    /// The text that was read.
    pub fn as_str(&self) -> &str {
        &self.text
    }
}

impl FromStr for TextExpr {
    type Err = TextError;

    fn from_str(text: &str) -> Result<Self, TextError> {
        Self::parse(text)
    }
}

impl fmt::Display for TextExpr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
