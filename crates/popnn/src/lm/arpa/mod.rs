//! Reads the ARPA text format, in one pass.
//!
//! ```text
//! \data\
//! ngram 1=82745                  how many n-grams each order has
//! ngram 2=320953
//!
//! \1-grams:
//! -4.12   AGNES   -0.22          a log10 probability, the words, and perhaps a back-off
//! …
//! \2-grams:
//! -0.51   AGNES GREY
//! …
//! \end\
//! ```
//!
//! The counts only show whether lines were lost. Memory follows the lines that are really there.

mod builder;
mod lines;
mod tables;

use std::io::Read;

use codelets::ngram::{LOG10_ZERO, MAX_ORDER, WordId};

use self::builder::{Builder, Numbers};
use self::lines::Lines;
use super::contents::Contents;
use super::error::{LanguageModelError, quote};
use super::spellings::MAX_WORDS;

/// How far to look for `\data\`. Toolkits write at most a few lines of comment before it.
const MAX_PREAMBLE_BYTES: usize = 1 << 20;
/// No real weight is further from zero than this, and sums of such weights are far from overflow.
/// Some tools write the least float for the logarithm of zero.
const MAX_WEIGHT: f32 = 1e6;

pub(super) fn read(stream: &mut dyn Read) -> Result<Contents, LanguageModelError> {
    let mut lines = Lines::new(stream);
    skip_preamble(&mut lines)?;
    let declared_counts = read_counts(&mut lines)?;

    let mut builder = Builder::new(declared_counts.len());
    for (order, &declared) in (1..).zip(&declared_counts) {
        read_section(&mut lines, &mut builder, order, declared)?;
        builder.finish_order();
    }

    if !is_end(&lines) {
        let order = declared_counts.len();
        let reason = format!("should be \\end\\, since the header counts {order}-grams last");
        return Err(lines.error(reason));
    }
    // Reading on to the end also makes gzip compare its checksum.
    if lines.advance()? {
        return Err(lines.error(format!("follows \\end\\: {}", quote(lines.text()))));
    }
    lines.check_not_cut()?;
    Ok(builder.finish())
}

fn is_end(lines: &Lines) -> bool {
    lines.text() == br"\end\"
}

/// Moves to the `\data\` line.
fn skip_preamble(lines: &mut Lines) -> Result<(), LanguageModelError> {
    let mut start = None;
    while lines.bytes_read() < MAX_PREAMBLE_BYTES && lines.advance()? {
        let text = lines.text();
        if text == br"\data\" {
            return Ok(());
        }
        if text.starts_with(b"\\data\\\r") {
            return Err(lines.error("ends in a lone CR; save the file with LF or CRLF line ends"));
        }
        // These look like ARPA, but their numbers mean something else.
        if matches!(lines.fields().next(), Some(b"iARPA" | b"qARPA")) {
            return Err(lines.error(
                "marks one of IRSTLM's own formats; convert it with compile-lm --text=yes",
            ));
        }
        start.get_or_insert_with(|| text.to_vec());
    }

    lines.check_not_cut()?;
    let start = start.unwrap_or_default();
    Err(LanguageModelError::Form { start })
}

/// Reads the header's count of each order, and moves to the line after them.
fn read_counts(lines: &mut Lines) -> Result<Vec<u64>, LanguageModelError> {
    let mut counts = Vec::new();
    loop {
        lines.advance()?;
        let is_heading = lines.text().starts_with(br"\");
        if is_heading && !counts.is_empty() {
            return Ok(counts);
        }
        if !lines.is_whole()? {
            return Err(lines.error("is its last, so it is cut short before its 1-grams"));
        }

        // IRSTLM pads the numbers with spaces.
        let order = counts.len() + 1;
        let unspaced = Vec::from_iter(lines.fields()).concat();
        let count = unspaced.strip_prefix(format!("ngram{order}=").as_bytes());
        let Some(count) = count.and_then(parse_count) else {
            let found = quote(lines.text());
            return Err(lines.error(format!("should be \"ngram {order}=COUNT\", but is {found}")));
        };
        if order > MAX_ORDER {
            let reason = format!("counts {order}-grams, but the limit is order {MAX_ORDER}");
            return Err(lines.error(reason));
        }
        counts.push(count);
    }
}

/// Reads the n-grams of one order from their heading on, and moves to the line after them.
fn read_section(
    lines: &mut Lines,
    builder: &mut Builder,
    order: usize,
    declared: u64,
) -> Result<(), LanguageModelError> {
    let heading = format!("\\{order}-grams:");
    let mut found = 0;
    if lines.text() == heading.as_bytes() {
        while lines.advance()? && lines.is_whole()? && !lines.text().starts_with(br"\") {
            read_ngram(lines, builder, order).map_err(|reason| lines.error(reason))?;
            found += 1;
        }
    } else if declared > 0 && lines.is_whole()? && !is_end(lines) {
        let found = quote(lines.text());
        return Err(lines.error(format!("should be {heading}, but is {found}")));
    }

    if !lines.is_whole()? && !is_end(lines) {
        return Err(LanguageModelError::CutShort {
            order,
            found,
            declared,
        });
    }
    // More than were declared is no loss. It comes of adding a word by hand.
    if found < declared {
        return Err(LanguageModelError::ShortSection {
            line: lines.number(),
            order,
            found,
            declared,
        });
    }
    Ok(())
}

/// Adds the n-gram on this line, or says what is wrong with it.
fn read_ngram(lines: &Lines, builder: &mut Builder, order: usize) -> Result<(), String> {
    let malformed = || {
        let found = quote(lines.text());
        format!("should be a {order}-gram, as \"PROBABILITY WORDS [BACK-OFF]\", but is {found}")
    };
    let mut fields = lines.fields();
    let log10_prob = parse_weight(fields.next().ok_or_else(malformed)?, "probability")?;

    let mut words = [WordId::default(); MAX_ORDER];
    let mut spelling = &[][..];
    for word in &mut words[..order] {
        spelling = fields.next().ok_or_else(malformed)?;
        if order > 1 {
            let unlisted = || format!("has the word {}, which no 1-gram has", quote(spelling));
            *word = builder.spellings().find(spelling).ok_or_else(unlisted)?;
        }
    }

    let backoff = match fields.next() {
        Some(field) => parse_weight(field, "back-off")?,
        None => 0.0,
    };
    if fields.next().is_some() {
        return Err(malformed());
    }

    // IRSTLM's rounding leaves a few longer n-grams just over zero. A 1-gram there shows that the
    // numbers are not logarithms.
    if order == 1 && log10_prob > 0.0 {
        return Err(format!(
            "has the probability {log10_prob}, but it must be a logarithm, which is at most 0"
        ));
    }
    let numbers = Numbers {
        log10_prob: log10_prob.min(0.0),
        backoff,
    };

    match order {
        1 if builder.spellings().len() == MAX_WORDS => {
            return Err(format!("goes past the limit of {MAX_WORDS} words"));
        }
        1 => builder.add_word(spelling, numbers),
        _ => builder.add_ngram(&words[..order], numbers),
    }
    Ok(())
}

fn parse_weight(field: &[u8], name: &str) -> Result<f32, String> {
    match fast_float2::parse::<f32, _>(field).ok() {
        Some(weight) if weight < -MAX_WEIGHT => Ok(LOG10_ZERO),
        Some(weight) if weight <= MAX_WEIGHT => Ok(weight),
        _ => Err(format!(
            "has {} where its {name} should be, as a number like -1.25",
            quote(field)
        )),
    }
}

fn parse_count(field: &[u8]) -> Option<u64> {
    str::from_utf8(field).ok()?.parse().ok()
}
