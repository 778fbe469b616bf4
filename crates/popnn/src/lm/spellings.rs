//! The spelling of each word id, and the id of each spelling.

use std::collections::BTreeSet;
use std::hash::Hasher;

use codelets::ngram::WordId;
use hashbrown::HashTable;
use rustc_hash::FxHasher;

/// The id of `<unk>` in every model.
pub(super) const UNKNOWN: WordId = WordId(0);
pub(super) const UNKNOWN_SPELLING: &[u8] = b"<unk>";
/// The most words in a model. A history stores each id plus one.
pub(super) const MAX_WORDS: usize = u32::MAX as usize;

/// A model's words, which start with `<unk>`.
pub(super) struct Spellings {
    /// The spellings end to end. That of `id` is `text[bounds[id]..bounds[id + 1]]`.
    text: Vec<u8>,
    bounds: Vec<usize>,
    index: HashTable<WordId>,
    /// The ids whose spelling belongs to another id. Only a binary has any.
    unused: BTreeSet<WordId>,
}

impl Spellings {
    /// Holds `<unk>`, and has room for `capacity` words.
    pub(super) fn with_capacity(capacity: usize) -> Self {
        let mut spellings = Self {
            text: Vec::new(),
            bounds: vec![0],
            index: HashTable::with_capacity(capacity),
            unused: BTreeSet::new(),
        };
        spellings.push(UNKNOWN_SPELLING);
        spellings
    }

    pub(super) fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = WordId> + use<> {
        (0..self.len() as u32).map(WordId)
    }

    /// The ids that [`find`](Self::find) can give.
    pub(super) fn ids_in_use(&self) -> impl Iterator<Item = WordId> {
        self.ids().filter(|id| !self.unused.contains(id))
    }

    /// Where several ids have one spelling, lets it mean one that `is_preferred`, if any is.
    pub(super) fn settle_repeats(&mut self, is_preferred: impl Fn(WordId) -> bool) {
        let preferred = Vec::from_iter(self.unused.iter().copied().filter(|&id| is_preferred(id)));
        for id in preferred {
            let get = |id| spelling_of(&self.text, &self.bounds, id);
            let is_rival = |&other: &WordId| other != UNKNOWN && get(other) == get(id);
            if let Some(in_use) = self.index.find_mut(hash(get(id)), is_rival) {
                self.unused.remove(&id);
                self.unused.insert(std::mem::replace(in_use, id));
            }
        }
    }

    #[inline]
    pub(super) fn get(&self, id: WordId) -> &[u8] {
        spelling_of(&self.text, &self.bounds, id)
    }

    /// Kaldi's models spell the unknown word `<UNK>`, and KenLM takes that for `<unk>`.
    #[inline]
    pub(super) fn find(&self, spelling: &[u8]) -> Option<WordId> {
        let has_spelling = |&id: &WordId| self.get(id) == spelling;
        let found = self.index.find(hash(spelling), has_spelling).copied();
        found.or_else(|| (spelling == b"<UNK>").then_some(UNKNOWN))
    }

    /// Gives the next id to `spelling`. If the spelling is known, it goes on meaning its first id.
    /// There must be fewer than [`MAX_WORDS`].
    pub(super) fn push(&mut self, spelling: &[u8]) {
        let id = WordId(self.len() as u32);
        let is_known = self.find(spelling).is_some();
        self.text.extend_from_slice(spelling);
        self.bounds.push(self.text.len());

        if is_known {
            self.unused.insert(id);
        } else {
            let rehash = |&id: &WordId| hash(spelling_of(&self.text, &self.bounds, id));
            self.index.insert_unique(hash(spelling), id, rehash);
        }
    }
}

#[inline]
fn spelling_of<'a>(text: &'a [u8], bounds: &[usize], id: WordId) -> &'a [u8] {
    &text[bounds[id.index()]..bounds[id.index() + 1]]
}

#[inline]
fn hash(spelling: &[u8]) -> u64 {
    let mut hasher = FxHasher::default();
    hasher.write(spelling);
    hasher.finish()
}
