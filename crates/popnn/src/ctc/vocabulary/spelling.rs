//! What each token adds to the text.
//!
//! Tokenizers mark the boundaries of words in different ways, and may cut a character into bytes.
//! All of that is resolved here, once, into plain bytes for each class. The text of a labelling is
//! then its classes' bytes laid end to end, and a word ends wherever those have a space:
//!
//! ```text
//! SentencePiece   ▁caf  <0xC3>  <0xA9>  ┐
//! byte-level BPE  Ġcaf  Ã       ©       ├─▶  " café"
//! WordPiece       caf   ##é             ┘
//! ```

/// SentencePiece's space.
const LOW_BLOCK: char = '▁';
/// Byte-level BPE's space, which is also a letter of Maltese and of Irish.
const DOTTED_G: char = 'Ġ';
const SMALL_DOTTED_G: char = 'ġ';
/// Starts a WordPiece token that continues a word.
const CONTINUATION: &str = "##";
/// Ends the last token of a word in the first form of BPE.
const END_OF_WORD: &str = "</w>";
/// The space of wav2vec 2.0 and its kin.
pub(super) const BAR: &str = "|";
/// A vocabulary that has these has all of ASCII's punctuation, and so its bar is a bar.
const PUNCTUATION: [&str; 2] = ["{", "~"];

/// The bytes of each token. `style` is theirs if their file gave it.
pub(super) fn spellings(tokens: &[&str], style: Option<Style>) -> Vec<Vec<u8>> {
    let style = style.unwrap_or_else(|| Style::of(tokens));
    let mut spellings = Vec::from_iter(tokens.iter().map(|token| style.spell(token)));

    let has_space = spellings.iter().any(|bytes| bytes.contains(&b' '));
    let has_punctuation = tokens.iter().any(|token| PUNCTUATION.contains(token));
    if !has_space && !has_punctuation {
        let bars = spellings
            .iter_mut()
            .filter(|bytes| *bytes == BAR.as_bytes());
        bars.for_each(|bytes| *bytes = vec![b' ']);
    }
    spellings
}

/// How a vocabulary's tokens stand for text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Style {
    /// A token is its own text, apart from these marks for a space.
    Marked(&'static [char]),
    /// Every token starts a word, unless it starts with `##`.
    WordPieces,
    /// Every character of a token stands for one byte.
    ByteLevel,
}

impl Style {
    /// Judges by the whole vocabulary, since a large one of any style has a few tokens that look
    /// like another's: GPT-2 has `####`, and multilingual BERT has `Ġ`.
    fn of(tokens: &[&str]) -> Self {
        if look_byte_level(tokens) {
            return Self::ByteLevel;
        }

        let count = |test: fn(&str) -> bool| tokens.iter().filter(|token| test(token)).count();
        let continuing = count(|token| {
            let rest = token.strip_prefix(CONTINUATION);
            rest.is_some_and(|rest| rest.contains(|character| character != '#'))
        });
        if continuing > count(|token| token.starts_with([LOW_BLOCK, DOTTED_G])) {
            return Self::WordPieces;
        }

        let is_a_letter = tokens.iter().any(|token| token.contains(SMALL_DOTTED_G));
        Self::Marked(if is_a_letter {
            &[LOW_BLOCK]
        } else {
            &[LOW_BLOCK, DOTTED_G]
        })
    }

    fn spell(self, token: &str) -> Vec<u8> {
        if token.is_empty() {
            return Vec::new();
        }
        if token.eq_ignore_ascii_case("<space>") {
            return vec![b' '];
        }
        if let Some(byte) = byte_token(token) {
            return vec![byte];
        }

        let (token, ending) = match token.strip_suffix(END_OF_WORD) {
            Some(word) => (word, " "),
            None => (token, ""),
        };
        let mut bytes = match self {
            Self::Marked(marks) => token.replace(marks, " ").into_bytes(),
            Self::WordPieces => match token.strip_prefix(CONTINUATION) {
                Some(rest) if !rest.is_empty() => rest.into(),
                _ => format!(" {token}").into_bytes(),
            },
            // Tokens that were added after training are plain text.
            Self::ByteLevel => bytes_of(token).unwrap_or_else(|| token.into()),
        };
        bytes.extend_from_slice(ending.as_bytes());
        bytes
    }
}

/// The byte of a token such as `<0xC3>`.
pub(super) fn byte_token(token: &str) -> Option<u8> {
    let digits = token.strip_prefix("<0x")?.strip_suffix('>')?;
    u8::from_str_radix(digits, 16)
        .ok()
        .filter(|_| digits.len() == 2)
}

/// Whether every piece is made of byte-level BPE's 256 characters, with its space among them and
/// the later bytes of some character. Without such bytes, an `é` can only be the letter.
fn look_byte_level(tokens: &[&str]) -> bool {
    let is_special = |token: &str| token.starts_with('<') && token.ends_with('>');
    let mut has_space = false;
    let mut has_later_byte = false;
    for token in tokens {
        match bytes_of(token) {
            Some(bytes) => {
                has_space |= bytes.contains(&b' ');
                has_later_byte |= bytes.iter().any(|byte| (0x80..0xC0).contains(byte));
            }
            None if is_special(token) || token.is_ascii() => {}
            None => return false,
        }
    }
    has_space && has_later_byte
}

/// Undoes byte-level BPE's disguise. A byte that is a visible character of Latin-1 stands for
/// itself. The other 68, in order, are the characters from U+0100 on.
fn bytes_of(token: &str) -> Option<Vec<u8>> {
    let is_visible = |byte: &u8| matches!(byte, b'!'..=b'~' | 0xA1..=0xAC | 0xAE..=0xFF);
    let byte_of = |character: char| match u8::try_from(character) {
        Ok(byte) => Some(byte).filter(is_visible),
        Err(_) => {
            let mut invisible = (0..=u8::MAX).filter(|byte| !is_visible(byte));
            invisible.nth(character as usize - 0x100)
        }
    };
    token.chars().map(byte_of).collect()
}
