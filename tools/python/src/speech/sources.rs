//! Vocabularies, language models and hotwords, from files or from Python's objects.

use std::path::PathBuf;

use popnn::ctc::{Vocabulary, VocabularyError};
use popnn::lm::{self, LanguageModelError};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::argument::{Argument, named};
use crate::{errors, interrupt};

/// The largest file of hotwords, which is about a million of them.
const MAX_HOTWORD_BYTES: u64 = 16 << 20;

#[pyclass(frozen, module = "popsim._native")]
pub(crate) struct LanguageModel(pub lm::LanguageModel);

#[pymethods]
impl LanguageModel {
    #[staticmethod]
    fn open(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        let file = path.clone();
        match interrupt::in_background(py, move || lm::LanguageModel::open(file))? {
            Ok(model) => Ok(Self(model)),
            Err(LanguageModelError::Open { error, .. }) => Err(errors::of_file(&error, &path)),
            Err(LanguageModelError::Read { error }) if error.raw_os_error().is_some() => {
                Err(errors::of_file(&error, &path))
            }
            Err(error) => Err(PyValueError::new_err(format!("{path:?}: {error}"))),
        }
    }

    fn ngram_counts(&self) -> Vec<u64> {
        self.0.ngram_counts().to_vec()
    }

    fn score(&self, words: Vec<String>) -> PyResult<Vec<f32>> {
        let scores = self.0.score_sentence(words);
        scores.map_err(|error| errors::value_error(error, &[]))
    }
}

/// `vocab` is a `dict`, a path or a list.
pub(super) fn vocabulary(vocab: Argument<'_, '_>, language: Option<&str>) -> PyResult<Vocabulary> {
    if let Ok(path) = vocab.path() {
        let read = match language {
            Some(language) => Vocabulary::read_language(path, language),
            None => Vocabulary::read(path),
        };
        return read.map_err(vocabulary_error);
    }
    if language.is_some() {
        return Err(PyValueError::new_err("language needs vocab to be a file"));
    }

    let Ok(classes) = vocab.value.cast::<PyDict>() else {
        return Ok(Vocabulary::from_tokens(vocab.list(|token| token.text())?));
    };
    let mut tokens = Vec::new();
    for (token, class) in classes {
        let token = named("a token of vocab", &token).text()?;
        tokens.push((token, named("a class of vocab", &class).integer()?));
    }
    Ok(Vocabulary::from_map(tokens))
}

/// `hotwords` is a path or a list.
pub(super) fn hotwords(hotwords: Argument<'_, '_>) -> PyResult<Vec<String>> {
    let Ok(path) = hotwords.path() else {
        return hotwords.list(|hotword| hotword.text());
    };
    let text = poplar_sim::text::read(&path, MAX_HOTWORD_BYTES);
    let text = text.map_err(|error| errors::of_file(&error, &path))?;
    Ok(text.split(['\n', '\r']).map(String::from).collect())
}

pub(super) fn vocabulary_error(error: VocabularyError) -> PyErr {
    let cure = match &error {
        VocabularyError::Io { path, error } => return errors::of_file(error, path),
        VocabularyError::Language { languages, .. } if languages.is_empty() => {
            ". Leave out language="
        }
        VocabularyError::Language { .. } => ". Choose one with language=",
        VocabularyError::UnknownBlank { .. } => {
            ". Give its class with blank=; models mostly put it first (0) or last (-1)"
        }
        VocabularyError::Count {
            lacks_space: true,
            lists_blank: true,
            ..
        } => ". If the last class is a space, pass add_space=True; if the blank, pass blank=-1",
        VocabularyError::Count {
            lacks_space: true, ..
        } => ". If the last class is a space that it leaves out, pass add_space=True",
        _ => "",
    };
    PyValueError::new_err(format!("{error}{cure}"))
}
