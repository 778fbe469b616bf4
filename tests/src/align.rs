//! Forced alignment by the textbook, in `f64` and with the whole table.
//!
//! A text of `n` labels has `2n + 1` states. The odd ones are its labels, and the even ones blanks.

use ndarray::{Array2, ArrayView2};

/// An alignment.
#[derive(Clone, Debug, PartialEq)]
pub struct Path {
    /// The state of each frame.
    pub states: Vec<usize>,
    /// The sum of their log-probabilities.
    pub log_prob: f64,
}

/// A text, and the frames to align it with.
#[derive(Clone, Copy)]
pub struct Problem<'a> {
    /// `[time, classes]`.
    pub log_probs: ArrayView2<'a, f64>,
    /// The labels.
    pub text: &'a [u32],
    /// The blank's class.
    pub blank: usize,
}

impl Problem<'_> {
    fn log_prob(&self, time: usize, state: usize) -> f64 {
        let class = match state % 2 {
            0 => self.blank,
            _ => self.text[state / 2] as usize,
        };
        self.log_probs[[time, class]]
    }

    /// Viterbi's algorithm. It is `None` if no alignment has a probability above zero.
    pub fn viterbi(&self) -> Option<Path> {
        let frames = self.log_probs.nrows();
        let last = 2 * self.text.len();
        let before = |state: usize| {
            let may_skip =
                state % 2 == 1 && state > 1 && self.text[state / 2] != self.text[state / 2 - 1];
            state.saturating_sub(1 + usize::from(may_skip))..=state
        };

        // Row `t + 1` is after frame `t`. Of equal maxima, `max_by` gives the last.
        let mut table = Array2::from_elem([frames + 1, last + 1], f64::NEG_INFINITY);
        let best_before = |table: &Array2<f64>, row: usize, state: usize| {
            let by_score = |&a: &usize, &b: &usize| table[[row, a]].total_cmp(&table[[row, b]]);
            before(state).max_by(by_score).expect("a path can stay")
        };
        table[[0, 0]] = 0.0;
        for time in 0..frames {
            for state in 0..=last {
                let from = best_before(&table, time, state);
                table[[time + 1, state]] = table[[time, from]] + self.log_prob(time, state);
            }
        }

        let mut state = best_before(&table, frames, last);
        let log_prob = table[[frames, state]];
        let mut states = vec![0; frames];
        for time in (0..frames).rev() {
            states[time] = state;
            state = best_before(&table, time, state);
        }
        log_prob.is_finite().then_some(Path { states, log_prob })
    }

    /// Tries every class in every frame, and keeps the likeliest path that spells the text. Of
    /// equal ones, it keeps the one that is further along in the last frame where they differ.
    pub fn try_every_path(&self) -> Option<Path> {
        let (frames, classes) = self.log_probs.dim();
        let path_of = |number: usize| {
            let mut spelt = Vec::new();
            let mut previous = self.blank;
            let mut path = Path {
                states: Vec::new(),
                log_prob: 0.0,
            };
            for time in 0..frames {
                let class = number / classes.pow(time as u32) % classes;
                let is_label = class != self.blank;
                if is_label && class != previous {
                    spelt.push(class as u32);
                }
                path.states.push(2 * spelt.len() - usize::from(is_label));
                path.log_prob += self.log_probs[[time, class]];
                previous = class;
            }
            (spelt == self.text && path.log_prob.is_finite()).then_some(path)
        };

        let paths = (0..classes.pow(frames as u32)).filter_map(path_of);
        paths.max_by(|a, b| {
            let further = || a.states.iter().rev().cmp(b.states.iter().rev());
            a.log_prob.total_cmp(&b.log_prob).then_with(further)
        })
    }

    /// The first frame of each label of a path, the frame after its last, and its mean probability.
    pub fn spans(&self, path: &Path) -> Vec<(u32, u32, f64)> {
        let span = |label: usize| {
            let state = 2 * label + 1;
            let start = path.states.partition_point(|&other| other < state);
            let end = path.states.partition_point(|&other| other <= state);
            let probs = (start..end).map(|time| self.log_prob(time, state).exp());
            let mean = probs.sum::<f64>() / (end - start) as f64;
            (start as u32, end as u32, mean)
        };
        (0..self.text.len()).map(span).collect()
    }
}
