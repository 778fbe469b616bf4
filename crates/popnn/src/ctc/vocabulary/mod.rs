//! Turns the labels that a search returns into text, and text into labels.
//!
//! A model's toolkit lists its tokens in a file, and every toolkit has its own form of file. Some
//! list the blank and some leave it out, and only the model's number of classes tells which. So
//! there are two stages:
//!
//! ```text
//! file ── `lines`, `json` ──▶ Vocabulary ── `listing`, `spelling` ──▶ Alphabet
//!                             the tokens     + the number of classes   the blank, and the
//!                             as listed                                bytes of each class
//! ```
//!
//! A token that slips by one class still gives text, only the wrong text. So whatever does not fit
//! the classes exactly is an error, and never a guess.
//!
//! On the way back, `characters` rewrites typed text in the characters that the alphabet has, and
//! `pieces` cuts the result into labels.

mod alphabet;
mod characters;
mod error;
mod json;
mod lines;
mod listing;
mod pieces;
mod spelling;
#[cfg(test)]
mod tests;

use std::ffi::OsStr;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

pub use self::alphabet::Alphabet;
pub use self::error::{SpellingError, VocabularyError};
use self::listing::{Listing, Token};

/// Twice the largest `tokenizer.json` in common use, which has 262,144 tokens.
const MAX_FILE_BYTES: u64 = 64 << 20;
/// Where Hugging Face keeps the tokens that were added to a `vocab.json`.
const ADDED_TOKENS_FILE: &str = "added_tokens.json";

/// The tokens of a CTC model, as its toolkit lists them.
///
/// It reads the files of Hugging Face, k2, sherpa, WeNet, SentencePiece, fairseq and PaddleOCR, a
/// JSON list, and one token a line. Fit it to the model's classes to get an [`Alphabet`], which
/// knows the blank and spells labels:
///
/// ```
/// use popnn::ctc::Vocabulary;
///
/// let vocabulary = Vocabulary::parse("<blk> 0\n▁the 1\n▁cat 2\ns 3\n")?;
/// let alphabet = vocabulary.alphabet(4, None)?;
/// assert_eq!(alphabet.blank(), 0);
/// assert_eq!(alphabet.text(&[1, 2, 3]), "the cats");
/// # Ok::<(), popnn::ctc::VocabularyError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Vocabulary {
    listing: Listing,
    /// A second meaning of the same lines, which suits another number of classes.
    alternative: Option<Listing>,
    adds_space: bool,
    files: Vec<PathBuf>,
}

impl Vocabulary {
    /// Reads a file of any form. A JSON map of tokens also takes those of an `added_tokens.json`
    /// beside it, for any classes that are left over.
    ///
    /// # Errors
    /// If the file cannot be read, is over 64 MiB, has none of the forms, or has several languages.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, VocabularyError> {
        Self::read_file(path.as_ref(), None)
    }

    /// Reads one language of a JSON file that has a map of tokens for each, as MMS models do.
    ///
    /// # Errors
    /// As [`read`](Self::read), or if the file does not have that language.
    pub fn read_language(path: impl AsRef<Path>, language: &str) -> Result<Self, VocabularyError> {
        Self::read_file(path.as_ref(), Some(language))
    }

    /// Reads the text of a file, of any form.
    ///
    /// # Errors
    /// If the text has none of the forms, or has several languages.
    pub fn parse(text: &str) -> Result<Self, VocabularyError> {
        let text = text.trim_start_matches('\u{feff}');
        match json::parse_if_json(text) {
            Some(value) => Ok(Self::new(json::read(&value, None)?.listing)),
            None => Self::from_lines(text),
        }
    }

    /// Takes tokens in the order of their classes.
    ///
    /// ```
    /// use popnn::ctc::Vocabulary;
    ///
    /// // Two tokens for three classes, so the blank is not listed.
    /// let alphabet = Vocabulary::from_tokens(["a", "b"]).alphabet(3, Some(0))?;
    /// assert_eq!(alphabet.text(&[2, 1]), "ba");
    /// # Ok::<(), popnn::ctc::VocabularyError>(())
    /// ```
    pub fn from_tokens(tokens: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::new(Listing::in_order(tokens))
    }

    /// Takes each token with its class, in any order.
    ///
    /// ```
    /// use popnn::ctc::Vocabulary;
    ///
    /// let vocabulary = Vocabulary::from_map([("|", 1), ("A", 2), ("<pad>", 0)]);
    /// assert_eq!(vocabulary.alphabet(3, None)?.text(&[2, 1, 2]), "A A");
    /// # Ok::<(), popnn::ctc::VocabularyError>(())
    /// ```
    pub fn from_map(classes: impl IntoIterator<Item = (impl Into<String>, usize)>) -> Self {
        let tokens = classes
            .into_iter()
            .map(|(text, class)| Token::new(class, text));
        Self::new(Listing::new(tokens))
    }

    /// Adds a class for the space after the last token, as PaddleOCR's `use_space_char` does.
    #[must_use]
    pub fn with_space(self) -> Self {
        Self {
            adds_space: true,
            ..self
        }
    }

    /// How many tokens it lists, with an added space. A model mostly has as many classes, or one
    /// more if the blank is not listed.
    pub fn token_count(&self) -> usize {
        self.listing.len() + usize::from(self.adds_space)
    }

    /// The files that were read, which a program should take care not to overwrite.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// Fits the tokens to a model with this many classes, the blank included.
    ///
    /// Without `blank`, it is the one token named `<blank>`, `<blk>`, `<pad>` or `[PAD]`, in any
    /// letter case.
    ///
    /// # Errors
    /// Unless there is a token for each class, or for each but the blank; or if the blank is not
    /// given and the tokens leave it in doubt.
    pub fn alphabet(
        &self,
        classes: usize,
        blank: Option<usize>,
    ) -> Result<Alphabet, VocabularyError> {
        let listing = match &self.alternative {
            Some(other) if other.len() + usize::from(self.adds_space) == classes => other,
            _ => &self.listing,
        };
        let fitted = listing.fit(classes, blank, self.adds_space)?;
        Ok(Alphabet::new(&fitted.tokens, fitted.blank, listing.style))
    }

    fn new(listing: Listing) -> Self {
        Self {
            listing,
            alternative: None,
            adds_space: false,
            files: Vec::new(),
        }
    }

    fn from_lines(text: &str) -> Result<Self, VocabularyError> {
        let (listing, alternative) = lines::read(text)?;
        Ok(Self {
            alternative,
            ..Self::new(listing)
        })
    }

    fn read_file(path: &Path, language: Option<&str>) -> Result<Self, VocabularyError> {
        let text = read_text(path)?;
        let extension = path.extension().and_then(OsStr::to_str);
        let value = match extension {
            Some(extension) if extension.eq_ignore_ascii_case("json") => Some(json::parse(&text)?),
            _ => json::parse_if_json(&text),
        };

        let mut vocabulary = match (value, language) {
            (Some(value), _) => Self::from_json(json::read(&value, language)?, path)?,
            (None, None) => Self::from_lines(&text)?,
            (None, Some(language)) => return Err(VocabularyError::no_languages(language)),
        };
        vocabulary.files.insert(0, path.into());
        Ok(vocabulary)
    }

    fn from_json(document: json::Document, path: &Path) -> Result<Self, VocabularyError> {
        let mut vocabulary = Self::new(document.listing);
        if !document.is_map {
            return Ok(vocabulary);
        }

        let beside = path.with_file_name(ADDED_TOKENS_FILE);
        match read_text(&beside) {
            Ok(text) => {
                vocabulary.listing.add_spares(json::added_tokens(&text)?);
                vocabulary.files.push(beside);
            }
            Err(VocabularyError::Io { error, .. }) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(error),
        }
        Ok(vocabulary)
    }
}

fn read_text(path: &Path) -> Result<String, VocabularyError> {
    poplar_sim::text::read(path, MAX_FILE_BYTES).map_err(|error| VocabularyError::Io {
        path: path.into(),
        error,
    })
}
