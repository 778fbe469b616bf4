//! What can be wrong with a language model's file.
//!
//! Text from a file is quoted with its control characters escaped, so a message is safe to print.

use std::io;
use std::path::PathBuf;

/// The most bytes of a word or a line that a message quotes.
const MAX_QUOTED_BYTES: usize = 60;

/// Why a language model cannot be read or queried.
///
/// The messages name no flag or argument, so that each front end can add its own.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LanguageModelError {
    /// The file cannot be opened.
    #[error("cannot read {path:?}: {error}")]
    Open {
        /// The file.
        path: PathBuf,
        /// What went wrong.
        error: io::Error,
    },
    /// Reading failed part of the way through, or the gzip stream is damaged.
    #[error("cannot read the language model to its end: {error}")]
    Read {
        /// What went wrong.
        error: io::Error,
    },
    /// The contents have none of the known forms.
    #[error(
        "the language model is neither a KenLM binary nor an ARPA file with a \\data\\ line, \
         plain or gzipped; {}",
        if .start.is_empty() { "it is empty".into() } else { format!("it starts {}", quote(.start)) }
    )]
    Form {
        /// The first line that is not blank.
        start: Vec<u8>,
    },
    /// A line of an ARPA file does not have the form that its place calls for.
    #[error("line {line} of the language model {reason}")]
    Line {
        /// The line, counted from 1.
        line: usize,
        /// What is wrong with it.
        reason: String,
    },
    /// An ARPA file stops before its `\end\` line.
    #[error(
        "the language model is cut short: it ends after {found} of its {declared} {order}-grams, \
         with no \\end\\ line; copy or build it again"
    )]
    CutShort {
        /// The order of the section in which it stops.
        order: usize,
        /// The n-grams that the section has.
        found: u64,
        /// Those that the file's header gives it.
        declared: u64,
    },
    /// A section of an ARPA file has fewer n-grams than the header says.
    #[error(
        "the language model's {order}-grams end short at line {line}, after {found} of {declared}; \
         if the rest were removed on purpose, write \"ngram {order}={found}\" in its header"
    )]
    ShortSection {
        /// The line that follows the section, counted from 1.
        line: usize,
        /// The section's order.
        order: usize,
        /// The n-grams that it has.
        found: u64,
        /// Those that the file's header gives it.
        declared: u64,
    },
    /// A KenLM binary is of a kind that cannot be used, or does not agree with its own header.
    #[error("the language model is a KenLM binary that {reason}")]
    Binary {
        /// What is wrong with it, and the cure.
        reason: String,
    },
    /// A look-up met bytes that no sound model has.
    #[error("the language model's n-grams are damaged; copy or build it again")]
    Damaged,
}

impl From<io::Error> for LanguageModelError {
    fn from(error: io::Error) -> Self {
        Self::Read { error }
    }
}

/// Lets `?` pass it on from a function that also decodes.
impl From<LanguageModelError> for poplar_sim::Error {
    fn from(error: LanguageModelError) -> Self {
        Self::argument("ctc", error.to_string())
    }
}

/// The start of some bytes from a file, in quotes and without raw control characters.
pub(super) fn quote(bytes: &[u8]) -> String {
    match bytes.split_at_checked(MAX_QUOTED_BYTES) {
        Some((start, [_, ..])) => format!("{:?}…", String::from_utf8_lossy(start)),
        _ => format!("{:?}", String::from_utf8_lossy(bytes)),
    }
}
