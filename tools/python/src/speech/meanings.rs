//! What the classes of some data mean: the blank, their text, and how to score that text.
//!
//! A vocabulary may list the blank or leave it out, and only the number of classes tells which.

use std::sync::{Arc, Mutex};

use popnn::ctc::{Alphabet, Scoring, TextError, TextParams, Vocabulary, VocabularyError};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::NAMES;
use super::sources::vocabulary_error;
use crate::device::{lock, without_gil};
use crate::errors;

/// What the caller has said about the classes, for however many there turn out to be.
#[derive(Default)]
pub(super) struct Description {
    pub vocabulary: Option<Vocabulary>,
    /// A negative one counts from the end.
    pub blank: Option<isize>,
    pub text: TextParams,
    /// A runner reuses its graphs only for the same `Scoring`, so the last is kept.
    latest: Mutex<Option<Arc<Meanings>>>,
}

pub(super) struct Meanings {
    pub classes: usize,
    pub blank: usize,
    pub alphabet: Option<Arc<Alphabet>>,
    pub scoring: Option<Scoring>,
}

impl Description {
    /// Finds the mistakes that need no data, by settling the likeliest number of classes.
    pub(super) fn check(&self, py: Python<'_>) -> PyResult<()> {
        let Some(vocabulary) = &self.vocabulary else {
            return match self.blank {
                _ if self.has_scorer() => Err(PyValueError::new_err("lm and hotwords need vocab")),
                None => Err(no_blank()),
                Some(_) => Ok(()),
            };
        };

        if self.blank.is_none()
            && let Err(error) = vocabulary.alphabet(vocabulary.token_count(), None)
            && matches!(&error, VocabularyError::UnknownBlank { candidates } if candidates.is_empty())
        {
            return Err(vocabulary_error(error));
        }
        match self.likely_classes() {
            Some(classes) => self.settle(py, classes).map(drop),
            None => Ok(()),
        }
    }

    /// A number of classes that fits. The larger is tried first, because it takes no token for the
    /// blank, and so can spell whatever the other can.
    pub(super) fn likely_classes(&self) -> Option<usize> {
        let Some(vocabulary) = &self.vocabulary else {
            return self.blank.map(|blank| blank.unsigned_abs() + 1);
        };
        let fits = |&classes: &usize| {
            let blank = self.given_blank(classes);
            blank.is_ok_and(|blank| vocabulary.alphabet(classes, blank).is_ok())
        };
        let tokens = vocabulary.token_count();
        [tokens + 1, tokens].into_iter().find(fits)
    }

    pub(super) fn settle(&self, py: Python<'_>, classes: usize) -> PyResult<Arc<Meanings>> {
        let latest = lock(&self.latest).clone();
        if let Some(meanings) = latest.filter(|meanings| meanings.classes == classes) {
            return Ok(meanings);
        }

        let meanings = Arc::new(without_gil(py, || self.meanings(classes))??);
        *lock(&self.latest) = Some(meanings.clone());
        Ok(meanings)
    }

    fn meanings(&self, classes: usize) -> PyResult<Meanings> {
        let given = self.given_blank(classes)?;
        let vocabulary = self.vocabulary.as_ref();
        let alphabet = vocabulary.map(|vocabulary| vocabulary.alphabet(classes, given));
        let alphabet = alphabet.transpose().map_err(vocabulary_error)?;
        let blank = alphabet.as_ref().map(Alphabet::blank).or(given);

        let scored = alphabet.as_ref().filter(|_| self.has_scorer());
        let scoring = scored.map(|alphabet| Scoring::text(alphabet, &self.text));
        Ok(Meanings {
            classes,
            blank: blank.ok_or_else(no_blank)?,
            scoring: scoring.transpose().map_err(text_error)?,
            alphabet: alphabet.map(Arc::new),
        })
    }

    fn has_scorer(&self) -> bool {
        self.text.model.is_some() || !self.text.hotwords.is_empty()
    }

    fn given_blank(&self, classes: usize) -> PyResult<Option<usize>> {
        let Some(blank) = self.blank else {
            return Ok(None);
        };
        match usize::try_from(blank).map_or(classes.checked_add_signed(blank), Some) {
            Some(class) if class < classes => Ok(Some(class)),
            _ => Err(PyValueError::new_err(format!(
                "blank={blank} is not one of the {classes} classes"
            ))),
        }
    }
}

fn no_blank() -> PyErr {
    PyValueError::new_err(
        "say which class is the blank with blank=: models put it first (0) or last (-1), and a \
         wrong guess decodes garbage",
    )
}

fn text_error(error: TextError) -> PyErr {
    let cure = match error {
        TextError::NoWordIsSpelt => r#"; if its words are tokens, pass lm_unit="token""#,
        _ => "",
    };
    errors::value_error(format_args!("{error}{cure}"), NAMES)
}
