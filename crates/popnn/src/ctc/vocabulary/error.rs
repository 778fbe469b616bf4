//! What can be wrong with a vocabulary, or with text that is to be spelt in one.
//!
//! Text from a file is quoted with its control characters escaped, so a message is safe to print.

use std::io;
use std::path::PathBuf;

use poplar_sim::profile::display::Counted;

/// The most characters of a token or a line that a message quotes.
const MAX_QUOTED_CHARS: usize = 60;
/// The most languages that a message lists. An MMS model has over a thousand.
const MAX_LISTED_LANGUAGES: usize = 8;

/// Why a vocabulary cannot be read, or does not fit a model.
///
/// The messages name no flag or argument, so that each front end can add its own.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum VocabularyError {
    /// A file cannot be read as text.
    #[error("cannot read {path:?}: {error}")]
    Io {
        /// The file.
        path: PathBuf,
        /// What went wrong.
        error: io::Error,
    },
    /// The text has none of the known forms.
    #[error("the vocabulary {reason}")]
    Form {
        /// What was found, and what was expected.
        reason: String,
    },
    /// A line does not have the form of the others, or its meaning is in doubt.
    #[error("line {line} of the vocabulary {reason}")]
    Line {
        /// The line, counted from 1.
        line: usize,
        /// What is wrong with it.
        reason: String,
    },
    /// The file has several languages and none was chosen, or it lacks the chosen one.
    #[error("{}", describe_languages(.chosen.as_deref(), .languages))]
    Language {
        /// The language that was asked for.
        chosen: Option<String>,
        /// The languages of the file. There are none if it is not divided by language.
        languages: Vec<String>,
    },
    /// No blank was given, and the tokens do not settle it.
    #[error("{}, and a wrong guess decodes garbage", describe_blanks(.candidates))]
    UnknownBlank {
        /// The class and the token of each that might be the blank.
        candidates: Vec<(usize, String)>,
    },
    /// The blank that was given is not a class.
    #[error("the blank, {blank}, is not one of the {classes} classes")]
    BlankOutOfRange {
        /// The blank's class.
        blank: usize,
        /// The model's classes.
        classes: usize,
    },
    /// There are too many tokens for the classes, or too few.
    #[error(
        "the vocabulary has {tokens} tokens{}, but the data has {classes} classes; \
         it needs a token for each class, or for each but the blank",
        if *.lists_blank { " with the blank" } else { "" }
    )]
    Count {
        /// The tokens, with any that the file's form implies.
        tokens: usize,
        /// The model's classes.
        classes: usize,
        /// Whether one of the tokens is named as the blank.
        lists_blank: bool,
        /// Whether it would fit [with a space](super::Vocabulary::with_space).
        lacks_space: bool,
    },
    /// Two tokens have one class.
    #[error(
        "the vocabulary gives class {class} to both {} and {}",
        quote(&.tokens[0]),
        quote(&.tokens[1])
    )]
    SharedClass {
        /// The class.
        class: usize,
        /// The tokens.
        tokens: [String; 2],
    },
    /// The tokens' classes skip one that is not the blank.
    #[error("the vocabulary's classes jump to {next}, and leave class {class} without a token")]
    MissingClass {
        /// The class that has no token.
        class: usize,
        /// The next class that has one.
        next: usize,
    },
}

impl VocabularyError {
    pub(super) fn form(reason: impl Into<String>) -> Self {
        Self::Form {
            reason: reason.into(),
        }
    }

    pub(super) fn no_languages(chosen: &str) -> Self {
        Self::Language {
            chosen: Some(chosen.into()),
            languages: Vec::new(),
        }
    }
}

/// Lets `?` pass it on from a function that also decodes.
impl From<VocabularyError> for poplar_sim::Error {
    fn from(error: VocabularyError) -> Self {
        Self::argument("ctc", error.to_string())
    }
}

/// Why a text has no labels.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SpellingError {
    /// No token spells a character where it stands.
    #[error(
        "line {line} has {character:?} (U+{:04X}) in {}, which the vocabulary cannot spell{}",
        u32::from(*.character),
        quote(.word),
        if .character.is_numeric() { "; write numbers out in words" } else { "" }
    )]
    Character {
        /// The character.
        character: char,
        /// The word that it is in.
        word: String,
        /// The line, counted from 1.
        line: usize,
    },
    /// There is not one line for each entry.
    #[error(
        "the text has {} and the data has {}, but each entry needs one line",
        Counted(*.lines, "line", "lines"),
        Counted(*.entries, "entry", "entries")
    )]
    Lines {
        /// The lines, up to the last that is not empty.
        lines: usize,
        /// The batch's entries.
        entries: usize,
    },
}

/// Lets `?` pass it on from a function that also aligns.
impl From<SpellingError> for poplar_sim::Error {
    fn from(error: SpellingError) -> Self {
        Self::argument("ctc", error.to_string())
    }
}

/// The start of some text from a file, in quotes and without raw control characters.
pub(super) fn quote(text: &str) -> String {
    match text.char_indices().nth(MAX_QUOTED_CHARS) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}

fn describe_languages(chosen: Option<&str>, languages: &[String]) -> String {
    let listed = languages.iter().take(MAX_LISTED_LANGUAGES);
    let mut list = Vec::from_iter(listed.map(|language| quote(language))).join(", ");
    if languages.len() > MAX_LISTED_LANGUAGES {
        list += &format!(" and {} more", languages.len() - MAX_LISTED_LANGUAGES);
    }

    match chosen.map(quote) {
        None => format!("the vocabulary has several languages: {list}"),
        Some(chosen) if languages.is_empty() => {
            format!("the vocabulary is not divided by language, so it has no {chosen}")
        }
        Some(chosen) => format!("the vocabulary has no language {chosen}; it has {list}"),
    }
}

fn describe_blanks(candidates: &[(usize, String)]) -> String {
    let describe = |(class, token): &(usize, String)| format!("{} (class {class})", quote(token));
    match candidates {
        [one, other, ..] => format!("the blank may be {} or {}", describe(one), describe(other)),
        _ => "no token of the vocabulary is named as the blank".into(),
    }
}
