//! What a search or an alignment gives back: arrays for a whole batch, or one record for each
//! labelling.

use ndarray::{Array2, Array3, ArrayView1, Axis};

/// The best labellings of each entry, best first. Where too few are possible, the rest are empty,
/// with a log-probability and a total of −∞.
#[derive(Clone, Debug, PartialEq)]
pub struct Labellings {
    /// `[batch, top_paths, frames]`, zero past each path's length.
    pub labels: Array3<u32>,
    /// `[batch, top_paths]`.
    pub lengths: Array2<u32>,
    /// `[batch, top_paths]`, the acoustic log-probabilities, in natural logs.
    pub log_probs: Array2<f32>,
    /// `[batch, top_paths]`, the scores by which the paths are ordered. Where nothing else is
    /// scored, they are the `log_probs`.
    pub totals: Array2<f32>,
    /// When each label was said, if that was asked for.
    pub times: Option<Times>,
}

/// The [`Span`] of each label of some [`Labellings`]. Each array is `[batch, top_paths, frames]`,
/// and zero past each path's length.
#[derive(Clone, Debug, PartialEq)]
pub struct Times {
    /// The label's first frame.
    pub starts: Array3<u32>,
    /// The frame after its last.
    pub ends: Array3<u32>,
    /// Its mean probability over those frames.
    pub confidences: Array3<f32>,
}

/// One labelling of one entry.
#[derive(Clone, Debug, PartialEq)]
pub struct Hypothesis {
    /// Its classes, without blanks or repeats that stand for one label.
    pub labels: Vec<u32>,
    /// The natural log of the probability of its paths that stayed in the beam. For a forced
    /// alignment, it is that of the one path.
    pub log_prob: f32,
    /// The score by which it was ranked. Where nothing else is scored, it is the `log_prob`.
    pub total: f32,
    /// The frames of each label. It is empty unless times were asked for.
    pub spans: Vec<Span>,
}

/// The frames that one label takes in an alignment.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span {
    /// The first.
    pub start: u32,
    /// The one after the last.
    pub end: u32,
    /// The label's mean probability over them.
    pub confidence: f32,
}

impl Labellings {
    /// For each entry, those of its labellings that are possible.
    pub fn hypotheses(&self) -> Vec<Vec<Hypothesis>> {
        let (entries, paths) = self.log_probs.dim();
        let of_entry = |entry| (0..paths).map_while(move |path| self.hypothesis([entry, path]));
        (0..entries)
            .map(|entry| of_entry(entry).collect())
            .collect()
    }

    fn hypothesis(&self, index: [usize; 2]) -> Option<Hypothesis> {
        let log_prob = self.log_probs[index];
        let length = self.lengths[index] as usize;
        let spans = |times: &Times| times.spans(index, length);

        log_prob.is_finite().then(|| Hypothesis {
            labels: row(&self.labels, index, length).to_vec(),
            log_prob,
            total: self.totals[index],
            spans: self.times.as_ref().map(spans).unwrap_or_default(),
        })
    }
}

impl Times {
    fn spans(&self, [entry, path]: [usize; 2], length: usize) -> Vec<Span> {
        let span = |label| Span {
            start: self.starts[[entry, path, label]],
            end: self.ends[[entry, path, label]],
            confidence: self.confidences[[entry, path, label]],
        };
        (0..length).map(span).collect()
    }
}

fn row(labels: &Array3<u32>, [entry, path]: [usize; 2], length: usize) -> ArrayView1<'_, u32> {
    let paths = labels.index_axis(Axis(0), entry);
    let whole = paths.index_axis_move(Axis(0), path);
    whole.slice_axis_move(Axis(0), (..length).into())
}
