//! What every reader makes of its file.

use codelets::ngram::NgramLayout;

use super::spellings::Spellings;

/// The owner of a model's bytes: a vector, hash tables or a mapped file.
pub(super) type Storage = Box<dyn AsRef<[u8]> + Send + Sync>;

pub(super) struct Contents {
    pub(super) storage: Storage,
    pub(super) layout: NgramLayout,
    pub(super) spellings: Spellings,
    pub(super) ngram_counts: Vec<u64>,
}

impl Contents {
    pub(super) fn bytes(&self) -> &[u8] {
        (*self.storage).as_ref()
    }
}
