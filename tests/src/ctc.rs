//! CTC in plain `f64`, to compare the library with.
//!
//! [`search`] is the prefix beam search with nothing pruned, and whole labellings in its beams. It
//! is checked in turn against [`all_labellings`], which lists every alignment.

use std::collections::{BTreeMap, HashMap};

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
pub fn log_softmax<T: Copy + Into<f64>>(logits: ArrayView2<'_, T>) -> Array2<f64> {
    let mut log_probs = logits.mapv(T::into);
    for mut row in log_probs.rows_mut() {
        row -= row.fold(IMPOSSIBLE, |max, &logit| max.max(logit));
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

    let with_totals = all.into_iter().map(|beam| (beam.total(), beam));
    let mut possible: Vec<_> = with_totals
        .filter(|(total, _)| *total > IMPOSSIBLE)
        .collect();
    possible.sort_by(|a, b| b.0.total_cmp(&a.0));
    possible.into_iter().map(|(_, beam)| beam).collect()
}

/// The outcome of a search.
pub struct Searched {
    /// The last beams, best first.
    pub beams: Vec<Beam>,
    /// The least gap between a frame's kept and dropped candidates. Rounding can change the beams
    /// only if it is larger than this.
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
            let gap = all[width - 1].total() - dropped.total();
            searched.margin = searched.margin.min(gap);
        }
        all.truncate(width);
        searched.beams = all;
    }
    searched
}

/// The best beam of [`search`], in time that grows only as the frames do.
///
/// Each prefix is numbered as it first appears, so a beam is a number and nothing copies labels.
pub fn best_of_long_search(log_probs: ArrayView2<'_, f64>, blank: usize, width: usize) -> Beam {
    // A short beam is spelt `[its prefix's number, its last label]`, or is empty.
    let mut numbers: HashMap<Vec<u32>, u32> = HashMap::new();
    let mut spellings: Vec<Vec<u32>> = Vec::new();
    let mut number_of = |spelling: &[u32]| {
        *numbers.entry(spelling.to_vec()).or_insert_with(|| {
            spellings.push(spelling.to_vec());
            spellings.len() as u32 - 1
        })
    };

    let mut beams = vec![Beam::root()];
    for frame in log_probs.rows() {
        let mut all: Vec<Beam> = beams.iter().map(|beam| beam.copied(frame, blank)).collect();
        for beam in &beams {
            let prefix = number_of(&beam.labels);
            for class in by_probability(frame, blank) {
                let labels = vec![prefix, class];
                let extension = beam.extended(frame, class);
                match all.iter_mut().find(|other| other.labels == labels) {
                    Some(copy) => copy.non_blank = log_add(copy.non_blank, extension.non_blank),
                    None => all.push(Beam {
                        labels,
                        ..extension
                    }),
                }
            }
        }

        let mut all: Vec<_> = all.into_iter().map(|beam| (beam.total(), beam)).collect();
        all.sort_by(|a, b| b.0.total_cmp(&a.0));
        beams = all.into_iter().take(width).map(|(_, beam)| beam).collect();
    }

    let mut labels = Vec::new();
    let mut spelling = &beams[0].labels;
    while let &[prefix, last] = &spelling[..] {
        labels.push(last);
        spelling = &spellings[prefix as usize];
    }
    labels.reverse();
    Beam { labels, ..beams[0] }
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
