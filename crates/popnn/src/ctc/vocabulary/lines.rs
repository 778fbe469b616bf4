//! Vocabularies with a line for each token.
//!
//! Nothing in such a file names its form, so the lines themselves decide:
//!
//! ```text
//! plain      classes (k2, WeNet)    scores (SentencePiece)    counts (fairseq)
//! <blank>    <blk> 0                <unk>⇥0                   | 94802
//! a          ▁the 1                 ▁the⇥-3.1                 E 51860
//! ```
//!
//! White space here is the space and the tab alone. U+3000 and its like are tokens of real models.

use super::error::{VocabularyError, quote};
use super::listing::{FAIRSEQ_TOKENS, Listing, Role, Token, is_blank_name};

/// Sixteen times the largest vocabularies in use. It bounds the memory that short lines can take.
const MAX_LINES: usize = 1 << 22;
const WHITE_SPACE: [char; 2] = [' ', '\t'];
/// Ends a line of a fairseq dictionary that repeats an earlier token.
const FAIRSEQ_REPEAT: &str = " #fairseq:overwrite";

/// The listing that the lines most likely mean, and any other that they could mean.
pub(super) fn read(text: &str) -> Result<(Listing, Option<Listing>), VocabularyError> {
    let text = with_line_feeds(text);
    let lines = Vec::from_iter(text.lines().take(MAX_LINES + 1));
    if lines.len() > MAX_LINES {
        let reason = format!("has more than the limit of {MAX_LINES} lines");
        return Err(VocabularyError::form(reason));
    }

    if most(&lines, |line| line.contains('\0')) {
        let reason = "is full of NUL characters; if it is UTF-16 text, save it as UTF-8";
        return Err(VocabularyError::form(reason));
    }
    if most(&lines, |line| {
        Row::of(line).is_some_and(|row| !row.token.is_empty())
    }) {
        return Ok(numbered(&rows(&lines)?));
    }
    if most(&lines, |line| {
        line.trim_matches(WHITE_SPACE).contains(WHITE_SPACE)
    }) {
        let reason =
            "has several columns; a line needs a token alone, or a token and then a number";
        return Err(VocabularyError::form(reason));
    }
    Ok((plain(&lines), None))
}

/// The text with a line feed for each line break, whichever system saved it.
pub(super) fn with_line_feeds(text: &str) -> String {
    if text.contains('\n') {
        text.replace('\r', "")
    } else {
        text.replace('\r', "\n")
    }
}

fn is_blank_line(line: &str) -> bool {
    line.trim_matches(WHITE_SPACE).is_empty()
}

/// Whether over half of the lines that have any text pass a test. One damaged line then gets a
/// message of its own, and does not turn the file into another form.
fn most(lines: &[&str], test: impl Fn(&str) -> bool) -> bool {
    let with_text = lines.iter().filter(|line| !is_blank_line(line));
    let passing = with_text.clone().filter(|line| test(line));
    2 * passing.count() > with_text.count()
}

/// One token a line, spaces and all.
fn plain(lines: &[&str]) -> Listing {
    let mut texts = without_padding(lines);

    // After the last line of text, single spaces may be tokens. Nothing beyond them is.
    let with_text = texts.iter().rposition(|text| !is_blank_line(text));
    let required = with_text.map_or(0, |last| last + 1);
    let spaces = texts[required..].iter().take_while(|text| text.len() == 1);
    texts.truncate(required + spaces.count());

    Listing::new(texts.into_iter().enumerate().map(|(class, text)| {
        let role = match text {
            "" => Role::EmptyLine,
            _ if class >= required => Role::Spare,
            _ => Role::Required,
        };
        Token {
            role,
            ..Token::new(class, text)
        }
    }))
}

/// Drops white space that ends every line. A line of white space alone keeps what it has beyond
/// the others' padding, since that is how the space token looks in such a file.
fn without_padding<'a>(lines: &[&'a str]) -> Vec<&'a str> {
    let with_text = lines.iter().filter(|line| !is_blank_line(line));
    let paddings = with_text.map(|line| line.len() - line.trim_end_matches(WHITE_SPACE).len());
    let padding = paddings.min().unwrap_or(0);
    if padding == 0 {
        return lines.to_vec();
    }

    let trim = |line: &&'a str| match line.trim_end_matches(WHITE_SPACE) {
        "" if line.len() > padding => &line[..1],
        text => text,
    };
    lines.iter().map(trim).collect()
}

/// A line that ends with a number.
struct Row<'a> {
    /// Empty if the number stands alone.
    token: &'a str,
    /// The number, if it is written as a class or a count would be.
    whole: Option<usize>,
    is_repeat: bool,
}

impl<'a> Row<'a> {
    fn of(line: &'a str) -> Option<Self> {
        let line = line.trim_matches(WHITE_SPACE);
        let without_mark = line.strip_suffix(FAIRSEQ_REPEAT);
        let line = without_mark.unwrap_or(line);

        let (token, number) = line.rsplit_once(WHITE_SPACE).unwrap_or(("", line));
        number.parse::<f64>().is_ok().then(|| Self {
            token: token.trim_end_matches(WHITE_SPACE),
            whole: number.parse().ok(),
            is_repeat: without_mark.is_some(),
        })
    }

    /// Writers put the space token before the separator like any other, where it cannot be seen.
    fn text(&self) -> &'a str {
        if self.token.is_empty() {
            " "
        } else {
            self.token
        }
    }
}

fn rows<'a>(lines: &[&'a str]) -> Result<Vec<Row<'a>>, VocabularyError> {
    let numbered_lines = (1..).zip(lines).filter(|(_, text)| !is_blank_line(text));
    numbered_lines
        .map(|(line, text)| {
            Row::of(text).ok_or_else(|| VocabularyError::Line {
                line,
                reason: format!(
                    "is {}, but the others have a token and a number",
                    quote(text)
                ),
            })
        })
        .collect()
}

/// Decides whether the numbers are classes, scores or counts. Where they could be counts or
/// something else, the model's classes will tell, because counts imply four more tokens.
fn numbered(rows: &[Row<'_>]) -> (Listing, Option<Listing>) {
    let texts = || rows.iter().map(Row::text);
    let as_scores = || Listing::in_order(texts());
    let as_counts = || Listing::in_order(FAIRSEQ_TOKENS.into_iter().chain(texts()));
    let Some(numbers) = Option::<Vec<_>>::from_iter(rows.iter().map(|row| row.whole)) else {
        return (as_scores(), None);
    };

    // A fairseq dictionary lists no blank, and none of the tokens that it implies.
    let may_be_counts = rows.iter().all(|row| {
        row.is_repeat || !(is_blank_name(row.token) || FAIRSEQ_TOKENS.contains(&row.token))
    });
    if numbers.iter().all(|&number| number == 0) {
        return (as_scores(), may_be_counts.then(as_counts));
    }

    // fairseq sorts its counts, largest first. Only a dictionary made by hand has another order.
    let is_falling = numbers.is_sorted_by(|earlier, later| earlier >= later);
    let could_be_classes = look_like_classes(&numbers);
    if may_be_counts && is_falling && !could_be_classes {
        return (as_counts(), None);
    }

    let alternative = (may_be_counts && (is_falling || !could_be_classes)).then(as_counts);
    (with_classes(texts().zip(numbers)), alternative)
}

/// Whether the numbers are distinct, and leave out no more than a blank.
fn look_like_classes(numbers: &[usize]) -> bool {
    let mut sorted = numbers.to_vec();
    sorted.sort_unstable();
    sorted.dedup();
    sorted.len() == numbers.len() && sorted.last().is_some_and(|&last| last <= numbers.len())
}

fn with_classes<'a>(pairs: impl Iterator<Item = (&'a str, usize)>) -> Listing {
    Listing::new(pairs.map(|(text, class)| {
        // k2 ends its list with `#0`, `#1` and so on, which serve its graphs and are not classes.
        let digits = text.strip_prefix('#');
        let is_marker = digits.is_some_and(|digits| digits.parse::<u32>().is_ok());
        let role = if is_marker {
            Role::Spare
        } else {
            Role::Required
        };
        Token {
            role,
            ..Token::new(class, text)
        }
    }))
}
