//! A decoder's settings, and its calls on whole recordings.

use popnn::Strategy;
use popnn::ctc::{
    self, AlignOps, AlignParams, Batch, CtcOps, FrameLength, InputKind, Labellings, Layout, Params,
    Unit,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

use super::NAMES;
use super::labelling::{Labelling, frame_length};
use super::meanings::{Description, Meanings};
use super::sources::{self, LanguageModel};
use crate::argument::{Argument, for_each_keyword, named};
use crate::arrays::{Borrowed, NumpyArray};
use crate::device::Device;
use crate::errors;

#[pyclass(frozen, module = "popsim._native")]
pub(crate) struct Decoder {
    pub(super) description: Description,
    /// All but the blank and the number of paths, which each call sets.
    params: Params,
    strategy: Strategy,
    pub(super) frame_length: Option<FrameLength>,
}

#[pymethods]
impl Decoder {
    /// `options` are the keywords of `CtcDecoder`.
    #[new]
    fn new(vocab: &Bound<'_, PyAny>, options: &Bound<'_, PyDict>) -> PyResult<Self> {
        let mut decoder = Self {
            description: Description::default(),
            params: Params::new(InputKind::Unstated, 0),
            strategy: Strategy::Auto,
            frame_length: None,
        };
        let mut language = None;
        let mut adds_space = false;
        for_each_keyword(options, |option| {
            match option.name {
                "language" => language = option.optional(Argument::text)?,
                "add_space" => adds_space = option.flag()?,
                _ => decoder.set(option)?,
            }
            Ok(())
        })?;
        ctc::Decoder::new(decoder.params).map_err(|error| errors::of(&error, NAMES))?;

        let read = |vocab| sources::vocabulary(vocab, language.as_deref());
        decoder.description.vocabulary = match named("vocab", vocab).optional(read)? {
            Some(vocabulary) if adds_space => Some(vocabulary.with_space()),
            vocabulary => vocabulary,
        };
        decoder.description.check(vocab.py())?;
        Ok(decoder)
    }

    /// The possible labellings of each entry of `[batch, time, classes]`, best first.
    fn decode(
        &self,
        device: &Device,
        data: &NumpyArray<'_>,
        lengths: Option<&NumpyArray<'_>>,
        top_paths: &Bound<'_, PyAny>,
    ) -> PyResult<Vec<Vec<Labelling>>> {
        let py = data.py();
        let top_paths = named("top_paths", top_paths).integer()?;
        let data = Borrowed::new("logits", data)?;
        let batch = batch_of(&data, lengths)?;
        let meanings = self.description.settle(py, batch.shape().classes)?;
        let params = self.params(&meanings, top_paths);

        let found = device.call(py, NAMES, |runner| match &meanings.scoring {
            Some(scoring) => runner.scored_beam_search(&batch, &params, scoring, self.strategy),
            None => runner.beam_search(&batch, &params, self.strategy),
        })?;
        Ok(self.labellings(&found, &meanings))
    }

    /// As `decode`, for a known text of each entry: a string, or its labels.
    fn align(
        &self,
        device: &Device,
        data: &NumpyArray<'_>,
        lengths: Option<&NumpyArray<'_>>,
        texts: &Bound<'_, PyAny>,
    ) -> PyResult<Vec<Vec<Labelling>>> {
        let py = data.py();
        let data = Borrowed::new("logits", data)?;
        let batch = batch_of(&data, lengths)?;
        let meanings = self.description.settle(py, batch.shape().classes)?;
        let texts = named("texts", texts).list(|text| spell(text.value, &meanings))?;
        let params = AlignParams {
            input: self.params.input,
            blank: meanings.blank,
        };

        let found = device.call(py, NAMES, |runner| {
            runner.align(&batch, &texts, &params, self.strategy)
        })?;
        Ok(self.labellings(&found, &meanings))
    }
}

impl Decoder {
    fn set(&mut self, option: Argument<'_, '_>) -> PyResult<()> {
        let text = &mut self.description.text;
        match option.name {
            "blank" => self.description.blank = option.optional(Argument::integer)?,
            "input" => {
                self.params.input = option.optional(kind)?.unwrap_or(InputKind::Unstated);
            }
            "beam_width" => self.params.beam_width = option.integer()?,
            "margin" => {
                self.params.margin = option.optional(Argument::single)?.unwrap_or(f32::INFINITY);
            }
            "times" => self.params.times = option.flag()?,
            "frame_seconds" => self.frame_length = option.optional(frame_length)?,
            "plan" => self.strategy = option.plan()?,
            "lm" => {
                let model = option.value.cast::<LanguageModel>().ok();
                text.model = model.map(|model| model.get().0.clone());
            }
            "lm_unit" => {
                text.unit = option.choice(&[("word", Unit::Word), ("token", Unit::Token)])?
            }
            "alpha" => text.alpha = option.single()?,
            "beta" => text.beta = option.single()?,
            "spelling_cost" => text.spelling_cost = option.single()?,
            "hotwords" => text.hotwords = sources::hotwords(option)?,
            "hotword_weight" => text.hotword_weight = option.single()?,
            _ => return Err(option.unexpected("CtcDecoder")),
        }
        Ok(())
    }

    pub(super) fn params(&self, meanings: &Meanings, top_paths: usize) -> Params {
        Params {
            blank: meanings.blank,
            top_paths,
            ..self.params
        }
    }

    fn labellings(&self, found: &Labellings, meanings: &Meanings) -> Vec<Vec<Labelling>> {
        let of_entry = |paths| Labelling::at_least_one(paths, meanings, self.frame_length);
        found.hypotheses().into_iter().map(of_entry).collect()
    }
}

fn kind(option: Argument<'_, '_>) -> PyResult<InputKind> {
    option.choice(&[
        ("logits", InputKind::Logits),
        ("log-probs", InputKind::LogProbs),
        ("probs", InputKind::Probs),
    ])
}

/// The lengths are read here, so they need be borrowed no longer.
fn batch_of<'a>(data: &'a Borrowed<'_>, lengths: Option<&NumpyArray<'_>>) -> PyResult<Batch<'a>> {
    let lengths = Borrowed::optional("lengths", lengths)?;
    let lengths = lengths.as_ref().map(Borrowed::view);
    let batch = Batch::new(data.view(), Some(Layout::BatchMajor), lengths);
    batch.map_err(|error| match error {
        ctc::BatchError::LengthsShape { .. } => {
            PyValueError::new_err(format!("{error}; check time_major"))
        }
        _ => errors::value_error(error, NAMES),
    })
}

fn spell(text: &Bound<'_, PyAny>, meanings: &Meanings) -> PyResult<Vec<u32>> {
    let argument = named("text", text);
    if !text.is_instance_of::<PyString>() {
        return argument.list(|label| label.integer());
    }
    let needs_vocab = || PyValueError::new_err("without vocab, text must be a list of labels");
    let alphabet = meanings.alphabet.as_ref().ok_or_else(needs_vocab)?;
    let labels = alphabet.spell(&argument.text()?);
    labels.map_err(|error| PyValueError::new_err(format!("in text, {error}")))
}
