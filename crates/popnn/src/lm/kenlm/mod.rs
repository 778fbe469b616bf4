//! Opens the binaries that KenLM's `build_binary` writes, in version 5 of their format.
//!
//! ```text
//! │ `header` │ `sections` │ the words' spellings in the order of their ids, each closed by NUL │
//! ```
//!
//! The n-grams are queried where they lie, and none is read here. That the spellings start and end
//! just where the header implies shows that the file is whole, and that its sections were found.

mod cursor;
mod header;
mod sections;

use codelets::ngram::{NgramIndex, NgramLayout};

use self::cursor::{Cursor, damaged};
use self::header::{Header, MAGIC, Structure};
use super::contents::{Contents, Storage};
use super::error::LanguageModelError;
use super::spellings::{MAX_WORDS, Spellings, UNKNOWN_SPELLING};

pub(super) fn is_binary(start: &[u8]) -> bool {
    start.starts_with(MAGIC)
}

pub(super) fn read(storage: Storage) -> Result<Contents, LanguageModelError> {
    let bytes = (*storage).as_ref();
    let mut cursor = Cursor::new(bytes);
    let Header { structure, counts } = Header::read(&mut cursor)?;
    let sections = match structure {
        Structure::Probing(options) => sections::read_probing(&mut cursor, &counts, options)?,
        Structure::Trie(options) => sections::read_trie(&mut cursor, &counts, options)?,
    };

    // The count leaves out an `<unk>` that the builder added.
    let most_words = (counts[0] + 1).min(MAX_WORDS as u64);
    if !(1..=most_words).contains(&sections.words) {
        return Err(damaged("its counts of words and of 1-grams disagree"));
    }
    let words = sections.words as usize;
    let mut spellings = read_spellings(&mut cursor, words)?;

    // A word that was listed twice has two ids. The usual one is `</s>`, added by hand to a model
    // that had it. Hash tables use the first id, but a trie's n-grams may use either.
    if let NgramIndex::Trie(trie) = &sections.index {
        spellings.settle_repeats(|id| trie.has_children(bytes, id) == Some(true));
    }

    let layout = NgramLayout {
        order: counts.len(),
        words,
        max_log10_prob: 0.0,
        index: sections.index,
    };
    Ok(Contents {
        storage,
        layout,
        spellings,
        ngram_counts: counts,
    })
}

fn read_spellings(cursor: &mut Cursor, words: usize) -> Result<Spellings, LanguageModelError> {
    cursor.enter("spellings");
    let mut closed = cursor.rest().split_inclusive(|&byte| byte == 0);
    let mut next = || {
        let spelling = closed.next().and_then(|closed| closed.strip_suffix(&[0]));
        spelling.ok_or_else(|| cursor.cut_short())
    };

    if next()? != UNKNOWN_SPELLING {
        return Err(damaged("its spellings are not where its header puts them"));
    }
    let mut spellings = Spellings::with_capacity(words);
    for _ in 1..words {
        spellings.push(next()?);
    }

    match closed.next() {
        Some(_) => Err(damaged("it goes on after the spelling of its last word")),
        None => Ok(spellings),
    }
}
