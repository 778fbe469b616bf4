//! One labelling, whose text and words are made only when they are asked for; and subtitles.

use std::sync::Arc;

use numpy::PyArray1;
use popnn::ctc::{self, FrameLength, Hypothesis, Span, Subtitles, to_ctm};
use pyo3::prelude::*;

use super::NAMES;
use super::meanings::Meanings;
use crate::argument::{Argument, named};
use crate::device::without_gil;
use crate::errors;

#[pyclass(frozen, module = "popsim._native")]
pub(crate) struct Labelling {
    hypothesis: Hypothesis,
    alphabet: Option<Arc<ctc::Alphabet>>,
    frame_length: Option<FrameLength>,
}

/// The fields of Python's `Word`, in order.
#[derive(IntoPyObject)]
struct WordFields(String, u32, u32, f32, Option<f64>, Option<f64>, bool);

impl Labelling {
    /// An entry's labellings. If none is possible, it has an empty one whose scores are −∞.
    pub(super) fn at_least_one(
        mut paths: Vec<Hypothesis>,
        meanings: &Meanings,
        frame_length: Option<FrameLength>,
    ) -> Vec<Self> {
        if paths.is_empty() {
            paths.push(Hypothesis {
                labels: Vec::new(),
                log_prob: f32::NEG_INFINITY,
                total: f32::NEG_INFINITY,
                spans: Vec::new(),
            });
        }
        let labelling = |hypothesis| Self {
            hypothesis,
            alphabet: meanings.alphabet.clone(),
            frame_length,
        };
        paths.into_iter().map(labelling).collect()
    }

    fn of_spans<'py, T: numpy::Element>(
        &self,
        py: Python<'py>,
        field: fn(&Span) -> T,
    ) -> Bound<'py, PyArray1<T>> {
        PyArray1::from_iter(py, self.hypothesis.spans.iter().map(field))
    }
}

#[pymethods]
impl Labelling {
    fn log_prob(&self) -> f32 {
        self.hypothesis.log_prob
    }

    fn total(&self) -> f32 {
        self.hypothesis.total
    }

    fn labels<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<i64>> {
        PyArray1::from_iter(py, self.hypothesis.labels.iter().map(|&label| label.into()))
    }

    fn starts<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<i64>> {
        self.of_spans(py, |span| span.start.into())
    }

    fn ends<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<i64>> {
        self.of_spans(py, |span| span.end.into())
    }

    fn confidences<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f32>> {
        self.of_spans(py, |span| span.confidence)
    }

    fn text(&self) -> Option<String> {
        Some(self.alphabet.as_ref()?.text(&self.hypothesis.labels))
    }

    fn words(&self) -> Vec<WordFields> {
        let seconds = |frame| self.frame_length.map(|length| length.seconds_at(frame));
        let fields = |word: ctc::Word| {
            WordFields(
                word.text,
                word.start,
                word.end,
                word.confidence,
                seconds(word.start),
                seconds(word.end),
                word.is_joined,
            )
        };
        let alphabet = self.alphabet.iter();
        let words = alphabet.flat_map(|alphabet| self.hypothesis.words(alphabet));
        words.map(fields).collect()
    }
}

pub(super) fn frame_length(seconds: Argument<'_, '_>) -> PyResult<FrameLength> {
    FrameLength::from_seconds(seconds.number()?).map_err(|error| errors::of(&error, NAMES))
}

fn read_word(word: Argument<'_, '_>) -> PyResult<ctc::Word> {
    let field = |name| {
        let field = word.value.getattr(name);
        field.map_err(|_| word.wrong_type("a Word"))
    };
    Ok(ctc::Word {
        text: named("a word's text", &field("text")?).text()?,
        start: named("a word's start", &field("start")?).integer()?,
        end: named("a word's end", &field("end")?).integer()?,
        confidence: named("a word's confidence", &field("confidence")?).single()?,
        is_joined: field("is_joined")?.is_truthy()?,
    })
}

#[pyfunction]
pub(crate) fn subtitles(
    py: Python<'_>,
    words: &Bound<'_, PyAny>,
    frame_seconds: &Bound<'_, PyAny>,
    format: &Bound<'_, PyAny>,
    frames: &Bound<'_, PyAny>,
    recording: &Bound<'_, PyAny>,
) -> PyResult<String> {
    #[derive(Clone, Copy)]
    enum Format {
        Srt,
        Vtt,
        Ctm,
    }

    let words = named("words", words).list(read_word)?;
    let frame_length = frame_length(named("frame_seconds", frame_seconds))?;
    let formats = [
        ("srt", Format::Srt),
        ("vtt", Format::Vtt),
        ("ctm", Format::Ctm),
    ];
    let format = named("format", format).choice(&formats)?;
    let frames = named("frames", frames).optional(Argument::integer)?;
    let recording = named("recording", recording).text()?;

    let cues = || {
        let mut subtitles = Subtitles::new(frame_length);
        subtitles.append(&words, frames.unwrap_or(u32::MAX));
        subtitles
    };
    without_gil(py, || match format {
        Format::Srt => cues().to_srt(),
        Format::Vtt => cues().to_vtt(),
        Format::Ctm => to_ctm(&recording, &words, frame_length),
    })
}
