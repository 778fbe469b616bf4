//! Builds a model from its n-grams, which come in order of length.
//!
//! A query reaches `A B C` only through its suffix `B C`, and only if the history kept its context
//! `A B`. So each n-gram marks those two. Pruning may have removed either, and a link that changes
//! no score then takes its place, and marks its own two in turn.

use codelets::ngram::probing::{self, Weights};
use codelets::ngram::{NgramIndex, NgramLayout, WordId};

use super::tables::{Bucket, Tables};
use crate::lm::contents::Contents;
use crate::lm::spellings::{Spellings, UNKNOWN};

/// What KenLM gives `<unk>` in a model that does not list it.
const MISSING_UNKNOWN_LOG10_PROB: f32 = -100.0;
/// The n-grams whose marks are made together. Their buckets are fetched in the meantime, so that
/// the cache misses overlap.
const BATCH: usize = 32;

/// The numbers on an n-gram's line.
#[derive(Clone, Copy)]
pub(super) struct Numbers {
    pub(super) log10_prob: f32,
    pub(super) backoff: f32,
}

pub(super) struct Builder {
    model_order: usize,
    spellings: Spellings,
    unigrams: Vec<Weights>,
    /// The finished orders from 2 up.
    tables: Tables,
    /// The n-grams of the order being read. Their table is sized once they have all been seen.
    waiting: Vec<Bucket>,
    /// The words of the latest of those, end to end, whose marks are still to be made.
    unmarked: Vec<WordId>,
    /// How many n-grams each order has had, up to the one being read.
    counts: Vec<u64>,
    /// The greatest back-off in the order being read, or zero.
    max_backoff: f32,
    /// The sum of those of the finished orders. It bounds a score, whose other term is at most 0.
    max_log10_prob: f32,
}

impl Builder {
    pub(super) fn new(model_order: usize) -> Self {
        Self {
            model_order,
            spellings: Spellings::with_capacity(0),
            unigrams: vec![Weights::new(MISSING_UNKNOWN_LOG10_PROB, 0.0)],
            tables: Tables::default(),
            waiting: Vec::new(),
            unmarked: Vec::new(),
            counts: vec![0],
            max_backoff: 0.0,
            max_log10_prob: 0.0,
        }
    }

    pub(super) fn spellings(&self) -> &Spellings {
        &self.spellings
    }

    /// The order being read.
    fn order(&self) -> usize {
        self.counts.len()
    }

    /// Adds a 1-gram. As in KenLM, a word that is listed twice keeps its first weights, but for
    /// `<unk>`, which takes its last.
    pub(super) fn add_word(&mut self, spelling: &[u8], numbers: Numbers) {
        let weights = self.count(numbers);
        match self.spellings.find(spelling) {
            Some(UNKNOWN) => self.unigrams[UNKNOWN.index()] = weights,
            Some(_) => {}
            None => {
                self.spellings.push(spelling);
                self.unigrams.push(weights);
            }
        }
    }

    /// Adds an n-gram of two words or more.
    pub(super) fn add_ngram(&mut self, words: &[WordId], numbers: Numbers) {
        let key = probing::key(words);
        let weights = self.count(numbers);
        self.waiting.push(Bucket { key, weights });

        if words.len() > 2 {
            self.tables.expect(&words[1..]);
            self.tables.expect(&words[..words.len() - 1]);
        }
        self.unmarked.extend_from_slice(words);
        if self.unmarked.len() == BATCH * words.len() {
            self.mark_batch();
        }
    }

    /// Counts an n-gram of the order being read, and gives its weights.
    fn count(&mut self, numbers: Numbers) -> Weights {
        let order = self.order();
        self.counts[order - 1] += 1;
        self.max_backoff = self.max_backoff.max(numbers.backoff);
        Weights::new(numbers.log10_prob, numbers.backoff)
    }

    fn mark_batch(&mut self) {
        let mut unmarked = std::mem::take(&mut self.unmarked);
        for words in unmarked.chunks_exact(self.order()) {
            self.mark_parts(words);
        }
        unmarked.clear();
        self.unmarked = unmarked;
    }

    fn mark_parts(&mut self, words: &[WordId]) {
        self.weights_or_link(&words[1..]).mark_as_suffix();
        self.weights_or_link(&words[..words.len() - 1])
            .mark_as_context();
    }

    /// The weights of an n-gram of a finished order, which is added as a link if it is missing.
    fn weights_or_link(&mut self, words: &[WordId]) -> &mut Weights {
        if let [word] = words {
            return &mut self.unigrams[word.index()];
        }

        let place = self.tables.find(words).unwrap_or_else(|| {
            self.mark_parts(words);
            self.tables.insert_link(words)
        });
        self.tables.weights_mut(place)
    }

    pub(super) fn finish_order(&mut self) {
        if self.order() > 1 {
            self.mark_batch();
            self.tables.push_order(&self.waiting);
            self.waiting.clear();
        }

        // No query uses a back-off of the highest order.
        if self.order() < self.model_order {
            self.max_log10_prob += std::mem::take(&mut self.max_backoff);
            self.counts.push(0);
        }
    }

    pub(super) fn finish(self) -> Contents {
        let (storage, probing) = self.tables.finish(&self.unigrams);
        let layout = NgramLayout {
            order: self.model_order,
            words: self.unigrams.len(),
            max_log10_prob: self.max_log10_prob,
            index: NgramIndex::Probing(probing),
        };
        Contents {
            storage,
            layout,
            spellings: self.spellings,
            ngram_counts: self.counts,
        }
    }
}
