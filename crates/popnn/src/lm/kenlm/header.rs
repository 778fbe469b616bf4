//! The header of a binary, from which the size of every section follows.
//!
//! ```text
//!   0  a line of text with the format's version, padded with NULs
//!  56  test values, which show the builder's byte order and types
//!  88  the order: u8       92  buckets for each n-gram: f32     96  the structure: u32
//! 100  has spellings: u8  104  the structure's version: u32
//! 108  a u64 count for each order, and padding to 8 bytes
//! ```

use codelets::ngram::MAX_ORDER;

use super::cursor::{Cursor, REBUILD, check_version, damaged, refusal};
use crate::lm::error::LanguageModelError;

/// How the first line starts, whatever the version.
pub(super) const MAGIC: &[u8] = b"mmap lm http://kheafield.com/code ";
const FIRST_LINE_BYTES: usize = 56;
const FORMAT_VERSION: u32 = 5;
const PROBING_VERSION: u32 = 0;
const TRIE_VERSION: u32 = 1;

/// The floats 0, 1 and −0.5, the word ids 1 and `u32::MAX`, padding, and a little-endian u64 of 1.
const TEST_VALUES: [u32; 8] = [
    0.0f32.to_bits(),
    1.0f32.to_bits(),
    (-0.5f32).to_bits(),
    1,
    u32::MAX,
    0,
    1,
    0,
];

/// More n-grams of one order than any file holds. It keeps sizes in bits far from overflow, and a
/// pointer within one read.
const MAX_COUNT: u64 = 1 << 48;

pub(super) struct Header {
    pub(super) structure: Structure,
    /// How many n-grams each order has. There are at least two orders.
    pub(super) counts: Vec<u64>,
}

#[derive(Clone, Copy)]
pub(super) enum Structure {
    Probing(ProbingOptions),
    Trie(TrieOptions),
}

#[derive(Clone, Copy)]
pub(super) struct ProbingOptions {
    pub(super) buckets_per_ngram: f32,
    /// Whether weights have a third float, which only machine translation uses.
    pub(super) has_rest_costs: bool,
}

#[derive(Clone, Copy)]
pub(super) struct TrieOptions {
    pub(super) is_quantised: bool,
    pub(super) compresses_pointers: bool,
}

impl Header {
    pub(super) fn read(cursor: &mut Cursor) -> Result<Self, LanguageModelError> {
        check_first_line(cursor.take_bytes(FIRST_LINE_BYTES)?)?;
        if cursor.take::<[u32; 8]>()? != TEST_VALUES {
            return Err(refusal(format!(
                "was built on another kind of computer, or changed as if it were text; {REBUILD}"
            )));
        }

        let [order, ..]: [u8; 4] = cursor.take()?;
        let buckets_per_ngram = cursor.take()?;
        let structure = Structure::from_code(cursor.take()?, buckets_per_ngram)?;
        let [has_spellings, ..]: [u8; 4] = cursor.take()?;
        match structure {
            Structure::Probing(_) => check_version("tables", cursor.take()?, PROBING_VERSION)?,
            Structure::Trie(_) => check_version("trie", cursor.take()?, TRIE_VERSION)?,
        }

        if !(2..=MAX_ORDER).contains(&order.into()) {
            let reason = format!("has order {order}, but it must be from 2 to {MAX_ORDER}");
            return Err(refusal(reason));
        }
        if has_spellings == 0 {
            return Err(refusal(
                "was built without the spellings of its words, which a search needs; \
                 make it again with build_binary and without -v, or use its ARPA file"
                    .into(),
            ));
        }

        let counts: Vec<u64> = (0..order)
            .map(|_| cursor.take())
            .collect::<Result<_, _>>()?;
        if counts.iter().any(|&count| count > MAX_COUNT) {
            return Err(damaged("its header counts more n-grams than a file holds"));
        }
        cursor.take::<u32>()?;
        Ok(Self { structure, counts })
    }
}

impl Structure {
    fn from_code(code: u32, buckets_per_ngram: f32) -> Result<Self, LanguageModelError> {
        match code {
            0 | 1 => Ok(Self::Probing(ProbingOptions {
                buckets_per_ngram,
                has_rest_costs: code == 1,
            })),
            2..=5 => Ok(Self::Trie(TrieOptions {
                is_quantised: matches!(code, 3 | 5),
                compresses_pointers: matches!(code, 4 | 5),
            })),
            _ => Err(refusal(format!(
                "has structure {code}, which is neither probing nor a trie; {REBUILD}"
            ))),
        }
    }
}

fn check_first_line(line: &[u8]) -> Result<(), LanguageModelError> {
    let text = String::from_utf8_lossy(&line[MAGIC.len()..]);
    let text = text.lines().next().unwrap_or_default();
    if text == "incomplete" {
        return Err(refusal(format!("was left unfinished; {REBUILD}")));
    }

    match text.strip_prefix("format version ").map(str::parse) {
        Some(Ok(version)) => check_version("format", version, FORMAT_VERSION),
        _ => Err(damaged("its first line gives no version")),
    }
}
