//! A back-off n-gram model as a dictionary, which is the reference for `popnn::lm`.

use std::collections::BTreeMap;
use std::fmt::Write;

use rand::prelude::*;

/// The numbers on an n-gram's line of an ARPA file.
#[derive(Clone, Copy, Debug)]
pub struct Weights {
    /// The log10 probability of its last word after the others.
    pub log10_prob: f32,
    /// What is added to a score when it is the context, and no longer n-gram fits.
    pub backoff: f32,
}

/// A model that lists `<unk>`, `<s>` and `</s>`.
#[derive(Clone, Debug)]
pub struct PlainModel {
    /// The words in its longest n-grams.
    pub order: usize,
    /// The n-grams of every order.
    pub ngrams: BTreeMap<Vec<String>, Weights>,
}

impl PlainModel {
    /// A model of `words`, with the n-grams of some random `sentences`. It drops each longer n-gram
    /// with the chance `pruning`, whatever depends on it. Its probabilities do not add up to one,
    /// and some of its back-offs are zero or positive.
    pub fn random(
        order: usize,
        words: &[&str],
        sentences: &[Vec<&str>],
        pruning: f64,
        rng: &mut SmallRng,
    ) -> Self {
        let mut ngrams = BTreeMap::new();
        let mut add = |ngram: &[&str], rng: &mut SmallRng| {
            let has_backoff = ngram.len() < order && rng.random_bool(0.6);
            let weights = Weights {
                log10_prob: rng.random_range(-4.0..0.0),
                backoff: f32::from(has_backoff) * rng.random_range(-2.0..0.5),
            };
            ngrams.insert(ngram.iter().map(|&word| word.into()).collect(), weights);
        };

        for word in ["<unk>", "<s>", "</s>"].iter().chain(words) {
            add(&[word], rng);
        }
        for sentence in sentences {
            let sentence = [&["<s>"], &sentence[..], &["</s>"]].concat();
            for ngram in (2..=order).flat_map(|len| sentence.windows(len)) {
                if !rng.random_bool(pruning) {
                    add(ngram, rng);
                }
            }
        }
        Self { order, ngrams }
    }

    /// The text of its ARPA file.
    pub fn to_arpa(&self) -> String {
        let mut header = String::from("\\data\\\n");
        let mut sections = String::new();
        for order in 1..=self.order {
            let ngrams = self.ngrams.iter().filter(|(words, _)| words.len() == order);
            writeln!(header, "ngram {order}={}", ngrams.clone().count()).unwrap();

            writeln!(sections, "\n\\{order}-grams:").unwrap();
            for (words, weights) in ngrams {
                write!(sections, "{}\t{}", weights.log10_prob, words.join(" ")).unwrap();
                if weights.backoff != 0.0 {
                    write!(sections, "\t{}", weights.backoff).unwrap();
                }
                sections.push('\n');
            }
        }
        header + &sections + "\n\\end\\\n"
    }

    /// The log10 probability of the last word of `ngram` after the others, by its definition.
    pub fn score(&self, ngram: &[String]) -> f32 {
        if let Some(weights) = self.ngrams.get(ngram) {
            return weights.log10_prob;
        }
        let context = self.ngrams.get(&ngram[..ngram.len() - 1]);
        self.score(&ngram[1..]) + context.map_or(0.0, |weights| weights.backoff)
    }

    /// The log10 probability of each word of a sentence, and last that of its end.
    pub fn score_sentence(&self, sentence: &[&str]) -> Vec<f32> {
        let known = |&word: &&str| match self.ngrams.contains_key(&[word.to_owned()][..]) {
            true => word.to_owned(),
            false => "<unk>".to_owned(),
        };
        let words = Vec::from_iter([&["<s>"], sentence, &["</s>"]].concat().iter().map(known));
        let ends = 2..=words.len();
        ends.map(|end| self.score(&words[..end])).collect()
    }
}

/// `count` sentences of up to `max_len` of the `words`.
pub fn random_sentences<'a>(
    words: &[&'a str],
    count: usize,
    max_len: usize,
    rng: &mut SmallRng,
) -> Vec<Vec<&'a str>> {
    let mut sentence = || {
        let len = rng.random_range(0..=max_len);
        Vec::from_iter((0..len).filter_map(|_| words.choose(rng).copied()))
    };
    (0..count).map(|_| sentence()).collect()
}
