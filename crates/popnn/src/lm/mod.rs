//! N-gram language models, read from ARPA files and from KenLM's binaries.
//!
//! Whatever its file, a [`LanguageModel`] is a block of bytes, a layout that says where the n-grams
//! lie in it, and the spelling of each word. A search takes the bytes as a tensor, and its vertices
//! query them with [`codelets::ngram`].
//!
//! ```text
//! ARPA text ───── `arpa` builds hash tables ──────▶ bytes, layout and spellings
//! KenLM binary ── `kenlm` finds its sections ─────▶ the same, and the bytes are the file's
//! ```

mod arpa;
mod contents;
mod error;
#[cfg(feature = "lm-files")]
mod file;
mod kenlm;
#[cfg(feature = "lm-files")]
mod map;
mod spellings;

use std::fmt;
use std::sync::Arc;

use codelets::ngram::History;
pub use codelets::ngram::{MAX_ORDER, NgramLayout, WordId};

use self::contents::Contents;
pub use self::error::LanguageModelError;
use self::spellings::UNKNOWN;

/// A history that serves a model of any order.
type AnyHistory = History<{ MAX_ORDER - 1 }>;

/// A back-off n-gram model. Its clones share their memory, and any thread may use one.
///
/// ```
/// use popnn::lm::LanguageModel;
///
/// let arpa = r"
/// \data\
/// ngram 1=4
/// ngram 2=1
///
/// \1-grams:
/// -3    <unk>
/// -99   <s>    -0.5
/// -1    </s>
/// -2    HELLO  -0.25
///
/// \2-grams:
/// -0.5  <s> HELLO
///
/// \end\
/// ";
/// let model = LanguageModel::from_bytes(arpa.into())?;
/// assert_eq!(model.order(), 2);
/// assert_eq!(model.score_sentence(["HELLO"])?, [-0.5, -0.25 + -1.0]);
/// # Ok::<(), popnn::lm::LanguageModelError>(())
/// ```
#[derive(Clone)]
pub struct LanguageModel {
    contents: Arc<Contents>,
    /// Each word's log10 probability with no history, by id.
    unigrams: Arc<[f32]>,
}

/// A word of a model.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Word<'a> {
    /// Its id in this model. The binaries of one ARPA file number its words differently.
    pub id: WordId,
    /// Its bytes, as the file has them. They need not be UTF-8.
    pub spelling: &'a [u8],
    /// Its log10 probability with no history.
    pub log10_prob: f32,
}

impl LanguageModel {
    /// Reads an ARPA file or a KenLM binary, plain or gzipped. The contents tell which it is.
    ///
    /// A plain binary is mapped into memory, so the time to open it depends on its words and not on
    /// its n-grams. **It must not be overwritten or cut short while the model is in use**, or the
    /// process may be killed. It may be deleted, or replaced by renaming another file over it.
    /// [`from_bytes`](Self::from_bytes) has no such condition.
    ///
    /// # Errors
    /// If the file cannot be read, is not a model, or is damaged.
    #[cfg(feature = "lm-files")]
    pub fn open(path: impl AsRef<std::path::Path>) -> Result<Self, LanguageModelError> {
        Self::new(file::open(path.as_ref())?)
    }

    /// Takes the contents of a model's file. Gzipped ones need the feature `lm-files`.
    ///
    /// # Errors
    /// If the bytes are not a model, or are damaged.
    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self, LanguageModelError> {
        if kenlm::is_binary(&bytes) {
            return Self::new(kenlm::read(Box::new(bytes))?);
        }
        #[cfg(feature = "lm-files")]
        if file::is_gzip(&bytes) {
            return Self::new(file::read_gzip(&bytes[..])?);
        }
        Self::new(arpa::read(&mut &bytes[..])?)
    }

    fn new(contents: Contents) -> Result<Self, LanguageModelError> {
        let bytes = contents.bytes();
        let nothing = AnyHistory::default();
        let alone = |id| contents.layout.score(bytes, &nothing, id);

        let ids = contents.spellings.ids();
        let unigrams: Option<_> = ids.map(|id| Some(alone(id)?.log10_prob)).collect();
        Ok(Self {
            unigrams: unigrams.ok_or(LanguageModelError::Damaged)?,
            contents: Arc::new(contents),
        })
    }

    /// The words in the longest n-grams.
    pub fn order(&self) -> usize {
        self.contents.layout.order
    }

    /// How many 1-grams, 2-grams and so on the file has.
    pub fn ngram_counts(&self) -> &[u64] {
        &self.contents.ngram_counts
    }

    /// The bytes that kernels query.
    pub fn bytes(&self) -> &[u8] {
        self.contents.bytes()
    }

    /// Where the n-grams lie in the [`bytes`](Self::bytes).
    pub fn layout(&self) -> NgramLayout {
        self.contents.layout
    }

    /// A bound that no score exceeds. It is zero unless the model has positive back-offs.
    ///
    /// A binary does not record its greatest back-off, and a scan would read the whole file. So its
    /// bound is zero, and its scores are cut to that. This changes only a probability over one.
    pub fn max_log10_prob(&self) -> f32 {
        self.contents.layout.max_log10_prob
    }

    /// The words in the order of their ids, with `<unk>`, `<s>` and `</s>` among them. No spelling
    /// comes twice.
    pub fn words(&self) -> impl Iterator<Item = Word<'_>> {
        let spellings = &self.contents.spellings;
        spellings.ids_in_use().map(|id| Word {
            id,
            spelling: spellings.get(id),
            log10_prob: self.unigrams[id.index()],
        })
    }

    /// The word with exactly this spelling, if the model has it.
    pub fn find(&self, spelling: impl AsRef<[u8]>) -> Option<WordId> {
        self.contents.spellings.find(spelling.as_ref())
    }

    /// `<unk>`, which stands for every word that the model lacks.
    pub fn unknown(&self) -> WordId {
        UNKNOWN
    }

    /// `<s>`, or `<unk>` if the model lacks it.
    pub fn sentence_start(&self) -> WordId {
        self.find("<s>").unwrap_or(UNKNOWN)
    }

    /// `</s>`, or `<unk>` if the model lacks it.
    pub fn sentence_end(&self) -> WordId {
        self.find("</s>").unwrap_or(UNKNOWN)
    }

    /// The log10 probability of each word of a sentence, and last that of its end. The history
    /// starts at `<s>`, and a word that the model lacks is scored as `<unk>`.
    ///
    /// # Errors
    /// If a look-up meets damage in a binary.
    pub fn score_sentence(
        &self,
        words: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) -> Result<Vec<f32>, LanguageModelError> {
        let bytes = self.bytes();
        let mut history = AnyHistory::default();
        let mut score = |id| {
            let scored = self.contents.layout.score(bytes, &history, id);
            let scored = scored.ok_or(LanguageModelError::Damaged)?;
            history = scored.history;
            Ok(scored.log10_prob)
        };

        score(self.sentence_start())?;
        let found = words.into_iter().map(|word| self.find(word));
        let ids = found.map(|id| id.unwrap_or(UNKNOWN));
        ids.chain([self.sentence_end()]).map(score).collect()
    }
}

impl fmt::Debug for LanguageModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LanguageModel")
            .field("ngram_counts", &self.ngram_counts())
            .field("bytes", &self.bytes().len())
            .finish_non_exhaustive()
    }
}
