//! Errors that point at a place in the text.

use std::ops::Range;

/// The most characters that an error underlines, and that it shows on each side of those.
const CONTEXT_CHARS: usize = 36;

/// What is wrong with the text of an expression, and where.
///
/// It displays as the message, then the text around the place, underlined:
///
/// ```
/// use popops::expr::TextExpr;
///
/// let error = TextExpr::parse("_1 + * 2").unwrap_err();
/// assert_eq!(error.span, 5..6);
/// assert!(error.to_string().ends_with("\n  _1 + * 2\n       ^ at character 6"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}\n{picture}")]
pub struct TextError {
    /// What is wrong.
    pub message: String,
    /// The bytes of the text that are at fault.
    pub span: Range<usize>,
    picture: String,
}

impl From<TextError> for poplar_sim::Error {
    fn from(error: TextError) -> Self {
        Self::argument("eval", error.to_string())
    }
}

/// A [`TextError`] before its text has been quoted.
#[derive(Debug)]
pub(super) struct Mistake {
    message: String,
    span: Range<usize>,
}

impl Mistake {
    pub(super) fn new(message: impl ToString, span: &Range<usize>) -> Self {
        Self {
            message: message.to_string(),
            span: span.clone(),
        }
    }

    pub(super) fn in_text(self, text: &str) -> TextError {
        TextError {
            picture: picture(text, self.span.clone()),
            message: self.message,
            span: self.span,
        }
    }
}

/// Two lines: the text around `span`, and a mark under the span.
fn picture(text: &str, span: Range<usize>) -> String {
    let column = text[..span.start].chars().count();
    let width = text[span].chars().count().clamp(1, CONTEXT_CHARS);
    let skipped = column.saturating_sub(CONTEXT_CHARS);

    // A control character would break the line, or be obeyed by a terminal.
    let line: String = text
        .chars()
        .take(column + width + CONTEXT_CHARS)
        .skip(skipped)
        .map(|c| if c.is_control() { ' ' } else { c })
        .collect();

    let indent = " ".repeat(column - skipped);
    let underline = "^".repeat(width);
    let position = column + 1;
    format!("  {line}\n  {indent}{underline} at character {position}")
}
