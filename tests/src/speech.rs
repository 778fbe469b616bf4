//! The scored search in plain `f64`: a text's score by its definition, and a search that forms and
//! ranks every candidate.

use ndarray::ArrayView2;

use crate::ctc::{Beam, IMPOSSIBLE, candidates};
use crate::lm::PlainModel;

/// The weights, the model and the hotwords that score a text.
#[derive(Clone, Debug)]
pub struct TextScore {
    /// The model, if there is one.
    pub model: Option<PlainModel>,
    /// Whether its words are tokens, and not the words of the text.
    pub is_of_tokens: bool,
    /// α.
    pub alpha: f64,
    /// β.
    pub beta: f64,
    /// σ.
    pub spelling_cost: f64,
    /// Distinct phrases, with one space between their words.
    pub hotwords: Vec<String>,
    /// γ.
    pub hotword_weight: f64,
}

/// A labelling, in the two forms that can be scored.
pub struct Text<'a> {
    /// Each label's token.
    pub tokens: Vec<&'a str>,
    /// What they spell, with any spaces at its end.
    pub text: String,
}

fn characters(text: &str) -> f64 {
    text.chars().count() as f64
}

impl TextScore {
    /// What a whole labelling gains.
    pub fn total(&self, text: &Text<'_>) -> f64 {
        let words = Vec::from_iter(text.text.split_whitespace());
        self.of_words(text, &words, true) + self.hotword_weight * self.hot_characters(&words)
    }

    /// What a labelling is ranked by during the search: its finished words and hotwords, and guesses
    /// for the rest.
    pub fn rank(&self, text: &Text<'_>) -> f64 {
        let (finished, unfinished) = text.text.rsplit_once(' ').unwrap_or(("", &text.text));
        let words = Vec::from_iter(finished.split_whitespace());

        let open = (0..=words.len()).filter_map(|first| {
            let so_far = [&words[first..], &[unfinished]].concat().join(" ");
            let starts = |hotword: &String| hotword.starts_with(&so_far);
            self.hotwords
                .iter()
                .any(starts)
                .then(|| characters(&so_far))
        });
        self.of_words(text, &words, false)
            + self.guess(unfinished)
            + self.hotword_weight * self.hot_characters(&words)
            + self.hotword_weight.max(0.0) * open.fold(0.0, f64::max)
    }

    fn of_words(&self, text: &Text<'_>, words: &[&str], is_final: bool) -> f64 {
        let Some(model) = &self.model else {
            return self.beta * words.len() as f64;
        };
        let words = if self.is_of_tokens {
            &text.tokens
        } else {
            words
        };

        let scores = model.score_sentence(words);
        let scores = &scores[..words.len() + usize::from(is_final)];
        let log_prob: f64 = scores.iter().map(|&score| natural(score)).sum();
        let unknown = words
            .iter()
            .filter(|word| !self.is_of_tokens && !self.knows(word));
        let spelling = self.spelling_cost * unknown.map(|word| characters(word)).sum::<f64>();
        self.alpha * (log_prob - spelling) + self.beta * words.len() as f64
    }

    fn guess(&self, start: &str) -> f64 {
        if start.is_empty() || (self.is_of_tokens && self.model.is_some()) {
            return 0.0;
        }
        let Some(model) = &self.model else {
            return self.beta;
        };

        let alone = |word: &str| natural(model.score_alone(word));
        let words = model
            .words()
            .chain(self.hotwords.iter().flat_map(|phrase| phrase.split(' ')));
        let best = words.filter(|word| word.starts_with(start)).map(alone);
        let as_unknown = alone("<unk>") - self.spelling_cost * (characters(start) + 3.0);
        self.beta + self.alpha * best.fold(as_unknown, f64::max)
    }

    fn knows(&self, word: &str) -> bool {
        let hot = self.hotwords.iter().flat_map(|phrase| phrase.split(' '));
        let mut known = self.model.iter().flat_map(PlainModel::words).chain(hot);
        known.any(|other| other == word)
    }

    fn hot_characters(&self, words: &[&str]) -> f64 {
        let of_hotword = |hotword: &String| {
            let phrase = Vec::from_iter(hotword.split(' '));
            let occurrences = words.windows(phrase.len()).filter(|&run| run == phrase);
            occurrences.count() as f64 * characters(hotword)
        };
        self.hotwords.iter().map(of_hotword).sum()
    }
}

impl PlainModel {
    fn words(&self) -> impl Iterator<Item = &str> {
        let unigrams = self.ngrams.keys().filter(|ngram| ngram.len() == 1);
        unigrams
            .map(|ngram| &*ngram[0])
            .filter(|word| !word.starts_with('<'))
    }

    fn score_alone(&self, word: &str) -> f32 {
        let known = self.words().find(|&other| other == word);
        self.score(&[known.unwrap_or("<unk>").into()])
    }
}

fn natural(log10: f32) -> f64 {
    f64::from(log10) * std::f64::consts::LN_10
}

/// A search whose beams are ranked by their sound and a function of their labels.
pub struct RankedSearch<'a> {
    /// The blank's class.
    pub blank: usize,
    /// The beams that are kept.
    pub width: usize,
    /// How far behind the best a beam may be.
    pub margin: f64,
    /// What is added to a beam's log-probability during the search.
    pub rank: &'a dyn Fn(&[u32]) -> f64,
    /// What is added to it at the end.
    pub total: &'a dyn Fn(&[u32]) -> f64,
}

/// The outcome of a [`RankedSearch`].
pub struct Ranked {
    /// The last beams that are possible, each with its total, best first.
    pub paths: Vec<(Beam, f64)>,
    /// The least amount by which any decision was made. Rounding can change the beams only if it is
    /// larger than this.
    pub closest: f64,
}

impl RankedSearch<'_> {
    /// Searches `[time, classes]`.
    pub fn run(&self, log_probs: ArrayView2<'_, f64>) -> Ranked {
        let mut beams = vec![Beam::root()];
        let mut closest = f64::INFINITY;
        for frame in log_probs.rows() {
            let mut all = by_score(candidates(&beams, frame, self.blank), self.rank);
            if let Some((_, dropped)) = all.get(self.width) {
                closest = closest.min(all[self.width - 1].1 - dropped);
            }
            all.truncate(self.width);

            let least = all.first().map_or(IMPOSSIBLE, |best| best.1 - self.margin);
            for (_, rank) in all.iter().skip(1) {
                closest = closest.min((rank - least).abs());
            }
            let near = all.into_iter().filter(|(_, rank)| *rank >= least);
            beams = near.map(|(beam, _)| beam).collect();
        }

        let paths = by_score(beams, self.total);
        Ranked { paths, closest }
    }
}

fn by_score(beams: Vec<Beam>, bonus: &dyn Fn(&[u32]) -> f64) -> Vec<(Beam, f64)> {
    let scores = Vec::from_iter(beams.iter().map(|beam| beam.total() + bonus(&beam.labels)));
    let mut scored = Vec::from_iter(beams.into_iter().zip(scores));
    scored.retain(|(_, score)| *score > IMPOSSIBLE);
    scored.sort_by(|a, b| b.1.total_cmp(&a.1));
    scored
}
