//! The flags that say what a CTC model's classes mean, and the library's errors in their terms.

use std::path::PathBuf;

use anyhow::{Context, Error, Result, anyhow};
use popnn::ctc::{Alphabet, Vocabulary, VocabularyError};

// This struct has no doc comment, because clap would show it as the command's help.
#[derive(clap::Args)]
pub(crate) struct VocabFlags {
    /// The blank's class; negative counts from the end. Needed unless the vocabulary names it
    #[arg(long, value_name = "N")]
    blank: Option<isize>,
    /// The model's tokens, with which to print text: JSON, or a line for each token
    #[arg(long, value_name = "FILE")]
    vocab: Option<PathBuf>,
    /// The language to take from a vocabulary that has several
    #[arg(long, value_name = "CODE", requires = "vocab")]
    language: Option<String>,
    /// Add a class for the space after the vocabulary's last token, as PaddleOCR does
    #[arg(long, requires = "vocab")]
    add_space: bool,
}

/// What the classes of some data mean.
pub(crate) struct ClassMeanings {
    pub blank: usize,
    /// Their text, if there is a vocabulary.
    pub alphabet: Option<Alphabet>,
}

impl VocabFlags {
    /// Reads `--vocab`, if it was given.
    pub(crate) fn read(&self) -> Result<Option<Vocabulary>> {
        let Some(path) = &self.vocab else {
            return Ok(None);
        };

        let vocabulary = match &self.language {
            Some(language) => Vocabulary::read_language(path, language),
            None => Vocabulary::read(path),
        };
        let vocabulary = vocabulary.map_err(name_the_flag)?;
        Ok(Some(if self.add_space {
            vocabulary.with_space()
        } else {
            vocabulary
        }))
    }

    /// Settles the blank and the text of data that has `count` classes.
    pub(crate) fn classes(
        &self,
        vocabulary: Option<&Vocabulary>,
        count: usize,
    ) -> Result<ClassMeanings> {
        let given = self.blank.map(|blank| class_at(blank, count)).transpose()?;
        let alphabet = vocabulary.map(|vocabulary| vocabulary.alphabet(count, given));
        let alphabet = alphabet.transpose().map_err(name_the_flag)?;

        let blank = alphabet.as_ref().map(Alphabet::blank).or(given).context(
            "say which class is the blank with --blank: models put it first (0) or last (-1), \
             and a wrong guess decodes garbage",
        )?;
        Ok(ClassMeanings { blank, alphabet })
    }
}

fn class_at(blank: isize, count: usize) -> Result<usize> {
    let class = usize::try_from(blank).ok();
    let class = class.or_else(|| count.checked_add_signed(blank));
    class
        .filter(|&class| class < count)
        .with_context(|| format!("--blank {blank} is not one of the {count} classes"))
}

fn name_the_flag(error: VocabularyError) -> Error {
    let cure = match &error {
        VocabularyError::Language { languages, .. } if languages.is_empty() => {
            "Leave out --language"
        }
        VocabularyError::Language { .. } => "Choose one with --language",
        VocabularyError::UnknownBlank { .. } => {
            "Give its class with --blank; models mostly put it first (0) or last (-1)"
        }
        VocabularyError::Count {
            lacks_space: true,
            lists_blank: true,
            ..
        } => "If the last class is a space, pass --add-space; if it is the blank, pass --blank -1",
        VocabularyError::Count {
            lacks_space: true, ..
        } => "If the last class is a space that it leaves out, as in PaddleOCR, pass --add-space",
        _ => return error.into(),
    };
    anyhow!("{error}. {cure}")
}
