//! CTC in plain `f64`: the prefix beam search with nothing pruned, and the sum over all alignments.

use std::collections::BTreeMap;

use ndarray::{Array2, Array3, ArrayView1, ArrayView2};
use rand::prelude::*;

/// The log of probability zero.
pub const IMPOSSIBLE: f64 = f64::NEG_INFINITY;

/// A labelling, and the log-probabilities of its paths.
#[derive(Clone, Debug, PartialEq)]
pub struct Beam {
    /// Its labels.
    pub labels: Vec<u32>,
    /// The paths that end in a blank.
    pub blank: f64,
    /// The others.
    pub non_blank: f64,
}

impl Beam {
    /// The empty labelling, before the first frame.
    pub fn root() -> Self {
        Self {
            labels: Vec::new(),
            blank: 0.0,
            non_blank: IMPOSSIBLE,
        }
    }

    /// All its paths.
    pub fn total(&self) -> f64 {
        log_add(self.blank, self.non_blank)
    }

    /// Its paths after another frame that adds no label.
    pub fn copied(&self, frame: ArrayView1<'_, f64>, blank: usize) -> Self {
        let repeat = self
            .labels
            .last()
            .map_or(IMPOSSIBLE, |&last| frame[last as usize]);
        Self {
            labels: self.labels.clone(),
            blank: self.total() + frame[blank],
            non_blank: self.non_blank + repeat,
        }
    }

    /// Its paths after another frame that adds a label.
    pub fn extended(&self, frame: ArrayView1<'_, f64>, class: u32) -> Self {
        let before = if self.labels.last() == Some(&class) {
            self.blank
        } else {
            self.total()
        };
        Self {
            labels: [&self.labels[..], &[class]].concat(),
            blank: IMPOSSIBLE,
            non_blank: before + frame[class as usize],
        }
    }
}

/// `ln(exp(a) + exp(b))`.
pub fn log_add(a: f64, b: f64) -> f64 {
    if a.min(b) == IMPOSSIBLE {
        a.max(b)
    } else {
        a.max(b) + (-(a - b).abs()).exp().ln_1p()
    }
}

/// The log-softmax of each row.
pub fn log_softmax(logits: ArrayView2<'_, f32>) -> Array2<f64> {
    let mut log_probs = logits.mapv(f64::from);
    for mut row in log_probs.rows_mut() {
        let sum = row.fold(IMPOSSIBLE, |sum, &logit| log_add(sum, logit));
        row -= sum;
    }
    log_probs
}

/// The classes other than the blank, in the order of the tie rule.
pub fn by_probability(frame: ArrayView1<'_, f64>, blank: usize) -> Vec<u32> {
    let mut classes: Vec<u32> = (0..frame.len() as u32)
        .filter(|&class| class as usize != blank)
        .collect();
    classes.sort_by(|&a, &b| frame[b as usize].total_cmp(&frame[a as usize]));
    classes
}

/// Every possible candidate of a frame, merged, best first.
pub fn candidates(beams: &[Beam], frame: ArrayView1<'_, f64>, blank: usize) -> Vec<Beam> {
    let mut all: Vec<Beam> = beams.iter().map(|beam| beam.copied(frame, blank)).collect();
    let positions: BTreeMap<&[u32], usize> =
        beams.iter().map(|beam| &beam.labels[..]).zip(0..).collect();
    for class in by_probability(frame, blank) {
        for extension in beams.iter().map(|beam| beam.extended(frame, class)) {
            match positions.get(&extension.labels[..]) {
                Some(&copy) => {
                    all[copy].non_blank = log_add(all[copy].non_blank, extension.non_blank)
                }
                None => all.push(extension),
            }
        }
    }
    let mut all: Vec<_> = all
        .into_iter()
        .map(|beam| (beam.total(), beam))
        .filter(|&(total, _)| total > IMPOSSIBLE)
        .collect();
    all.sort_by(|a, b| b.0.total_cmp(&a.0));
    all.into_iter().map(|(_, beam)| beam).collect()
}

/// The outcome of a search.
pub struct Searched {
    /// The last beams, best first.
    pub beams: Vec<Beam>,
    /// The least gap at any cut between kept and dropped candidates. Rounding can only change the beams if
    /// it is larger than this.
    pub margin: f64,
}

/// The prefix beam search over `[time, classes]`.
pub fn search(log_probs: ArrayView2<'_, f64>, blank: usize, width: usize) -> Searched {
    let mut searched = Searched {
        beams: vec![Beam::root()],
        margin: f64::INFINITY,
    };
    for frame in log_probs.rows() {
        let mut all = candidates(&searched.beams, frame, blank);
        if let Some(dropped) = all.get(width) {
            searched.margin = searched
                .margin
                .min(all[width - 1].total() - dropped.total());
        }
        all.truncate(width);
        searched.beams = all;
    }
    searched
}

/// The log-probability of every labelling, from listing all `classes ^ time` alignments.
pub fn all_labellings(log_probs: ArrayView2<'_, f64>, blank: usize) -> BTreeMap<Vec<u32>, f64> {
    let (frames, classes) = log_probs.dim();
    let mut totals = BTreeMap::new();
    for number in 0..classes.pow(frames as u32) {
        let mut alignment: Vec<usize> = (0..frames)
            .map(|time| number / classes.pow(time as u32) % classes)
            .collect();
        let log_prob = alignment
            .iter()
            .enumerate()
            .map(|(time, &class)| log_probs[[time, class]])
            .sum();
        alignment.dedup();
        let labels = alignment
            .into_iter()
            .filter(|&class| class != blank)
            .map(|class| class as u32)
            .collect();
        let total = totals.entry(labels).or_insert(IMPOSSIBLE);
        *total = log_add(*total, log_prob);
    }
    totals
}

/// `[time, batch, classes]` logits from 0 to 10, with `peak` added along a random alignment.
pub fn random_logits(shape: [usize; 3], peak: f32, rng: &mut SmallRng) -> Array3<f32> {
    let mut logits = Array3::from_shape_simple_fn(shape, || rng.random_range(0.0..10.0));
    for mut frame in logits.rows_mut() {
        frame[rng.random_range(0..shape[2])] += peak;
    }
    logits
}
