//! The two forms of a command's labellings: named arrays to save, and text and words to print.

use anyhow::Result;
use poplar_sim::Element;
use popnn::ctc::{Alphabet, Hypothesis, Labellings, Span, Times, Word};

use crate::run::{Outcome, Results};

const OUTPUTS: [&str; 4] = ["labels", "lengths", "log_probs", "totals"];
const TIMED_OUTPUTS: [&str; 3] = ["starts", "ends", "confidences"];

/// The names under which labellings are saved.
pub(crate) fn output_names(has_times: bool) -> Vec<&'static str> {
    let timed: &[&str] = if has_times { &TIMED_OUTPUTS } else { &[] };
    [&OUTPUTS, timed].concat()
}

pub(super) fn outputs(found: Labellings) -> Results {
    let names = output_names(found.times.is_some());
    let mut arrays = vec![
        found.labels.into(),
        found.lengths.into(),
        found.log_probs.into(),
        found.totals.into(),
    ];
    if let Some(times) = found.times {
        arrays.extend([
            times.starts.into(),
            times.ends.into(),
            times.confidences.into(),
        ]);
    }
    names.into_iter().zip(arrays).collect()
}

/// Undoes [`outputs`].
fn labellings(outcome: &Outcome<'_>) -> Result<Labellings> {
    let [labels, lengths, log_probs, totals] = OUTPUTS;
    let [starts, ends, confidences] = TIMED_OUTPUTS;
    let times = || {
        anyhow::Ok(Times {
            starts: output(outcome, starts)?,
            ends: output(outcome, ends)?,
            confidences: output(outcome, confidences)?,
        })
    };

    Ok(Labellings {
        labels: output(outcome, labels)?,
        lengths: output(outcome, lengths)?,
        log_probs: output(outcome, log_probs)?,
        totals: output(outcome, totals)?,
        times: outcome.has(starts).then(times).transpose()?,
    })
}

fn output<T: Element, D: ndarray::Dimension>(
    outcome: &Outcome<'_>,
    name: &str,
) -> Result<ndarray::Array<T, D>> {
    let view = outcome.array(name).any_view().typed::<T>()?;
    Ok(view.into_dimensionality()?.to_owned())
}

/// The labellings, as people read them.
pub(crate) struct Transcript {
    /// For each entry, its possible paths.
    pub(super) entries: Vec<Vec<ReadPath>>,
    pub(super) top_paths: usize,
    pub(super) has_times: bool,
}

pub(super) struct ReadPath {
    /// Text if there is a vocabulary, and otherwise the classes.
    pub(super) text: String,
    /// None without times. Without a vocabulary, each label is one.
    pub(super) words: Vec<Word>,
    pub(super) log_prob: f32,
    pub(super) total: f32,
}

impl Transcript {
    /// Reads the outputs of [`call`](super::call).
    pub(crate) fn of(outcome: &Outcome<'_>, alphabet: Option<&Alphabet>) -> Result<Self> {
        let found = labellings(outcome)?;
        let read = |path: &Hypothesis| ReadPath::new(path, alphabet);
        let entries = found.hypotheses().into_iter();
        let entries = entries.map(|paths| paths.iter().map(read).collect());
        Ok(Self {
            entries: entries.collect(),
            top_paths: found.log_probs.ncols(),
            has_times: found.times.is_some(),
        })
    }

    /// Something for every path of every entry. That of an impossible path is empty.
    pub(super) fn map<'a, T: Default>(&'a self, of: impl Fn(&'a ReadPath) -> T) -> Vec<Vec<T>> {
        let of_entry = |paths: &'a Vec<ReadPath>| {
            let mut values = Vec::from_iter(paths.iter().map(&of));
            values.resize_with(self.top_paths, T::default);
            values
        };
        self.entries.iter().map(of_entry).collect()
    }

    /// The words of each entry's best path.
    pub(super) fn best_words(&self) -> impl Iterator<Item = &[Word]> {
        let best = self.entries.iter().map(|paths| paths.first());
        best.map(|path| path.map_or(&[][..], |path| &path.words))
    }
}

impl ReadPath {
    fn new(path: &Hypothesis, alphabet: Option<&Alphabet>) -> Self {
        let label_as_word = |(label, span): (&u32, &Span)| Word {
            text: label.to_string(),
            start: span.start,
            end: span.end,
            confidence: span.confidence,
            is_joined: false,
        };
        let (text, words) = match alphabet {
            Some(alphabet) => (alphabet.text(&path.labels), path.words(alphabet)),
            None => {
                let words = path.labels.iter().zip(&path.spans).map(label_as_word);
                (format!("{:?}", path.labels), words.collect())
            }
        };

        Self {
            text,
            words,
            log_prob: path.log_prob,
            total: path.total,
        }
    }
}
