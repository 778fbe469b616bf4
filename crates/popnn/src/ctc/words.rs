//! Groups the labels of a hypothesis into words, each with its frames.
//!
//! Words are cut from the text and not from the tokens, so it does not matter whether a space is a
//! token of its own, the start of a piece, or in the middle of one:
//!
//! ```text
//! labels   ▁the    ▁c     at      s
//! frames   3..5    9..10  10..12  14..15
//! words    the     cats
//!          3..5    9..15
//! ```
//!
//! Chinese and Japanese have no spaces, and neither have some alphabets of phonemes. An hour of
//! them would be one word, which is of no use for finding a time. There, each label is a word.

use std::ops::RangeInclusive;

use unicode_properties::{GeneralCategory, UnicodeGeneralCategory};
use unicode_script::{Script, UnicodeScript};

use super::labellings::{Hypothesis, Span};
use super::vocabulary::Alphabet;

/// Unicode's block of the marks that Chinese and Japanese share, such as `。` and `「`.
const CJK_PUNCTUATION: RangeInclusive<char> = '\u{3000}'..='\u{303f}';

/// A word, and the frames in which it was said.
#[derive(Clone, Debug, PartialEq)]
pub struct Word {
    /// Its text, which is never empty and has no space.
    pub text: String,
    /// The first frame of its first label.
    pub start: u32,
    /// The frame after the last of its last label.
    pub end: u32,
    /// The least confidence of its labels.
    pub confidence: f32,
    /// Whether it follows the word before with no space between, as in Chinese.
    pub is_joined: bool,
}

impl Hypothesis {
    /// The words of its [text](Alphabet::text), in order. Without times, there are none.
    ///
    /// Words end at spaces. In Chinese and Japanese, and in an alphabet that has no space, they
    /// also end between labels, but never inside a character or before an accent or a full stop.
    ///
    /// ```
    /// use popnn::ctc::{Hypothesis, Span, Vocabulary};
    ///
    /// let alphabet = Vocabulary::from_tokens(["<blk>", "▁the", "▁cat", "s"]).alphabet(4, None)?;
    /// let span = |start, end, confidence| Span { start, end, confidence };
    /// let hypothesis = Hypothesis {
    ///     labels: vec![1, 2, 3],
    ///     log_prob: -1.0,
    ///     total: -1.0,
    ///     spans: vec![span(3, 5, 0.9), span(9, 12, 0.8), span(14, 15, 0.5)],
    /// };
    ///
    /// let cats = &hypothesis.words(&alphabet)[1];
    /// assert_eq!((&*cats.text, cats.start, cats.end, cats.confidence), ("cats", 9, 15, 0.5));
    /// # Ok::<(), popnn::ctc::VocabularyError>(())
    /// ```
    pub fn words(&self, alphabet: &Alphabet) -> Vec<Word> {
        let timed = &self.labels[..self.labels.len().min(self.spans.len())];
        let mut words: Vec<Word> = Vec::new();
        let mut previous: Option<Letter> = None;

        for letter in letters(alphabet, timed) {
            if letter.character == ' ' {
                previous = None;
                continue;
            }

            let spans = &self.spans[letter.labels.clone()];
            let starts_word = |previous: &Letter| is_boundary(alphabet, previous, &letter);
            if previous.as_ref().is_none_or(starts_word) {
                words.push(Word::starting_at(spans[0], previous.is_some()));
            }
            let word = words.last_mut().expect("a word has been started");
            word.push(letter.character, spans);
            previous = Some(letter);
        }
        words
    }
}

impl Word {
    fn starting_at(span: Span, is_joined: bool) -> Self {
        Self {
            text: String::new(),
            start: span.start,
            end: span.end,
            confidence: span.confidence,
            is_joined,
        }
    }

    fn push(&mut self, character: char, spans: &[Span]) {
        self.text.push(character);
        for span in spans {
            self.end = span.end;
            self.confidence = self.confidence.min(span.confidence);
        }
    }
}

/// A character of the text.
struct Letter {
    character: char,
    /// The positions of the labels that have its bytes.
    labels: RangeInclusive<usize>,
}

fn letters(alphabet: &Alphabet, labels: &[u32]) -> Vec<Letter> {
    let mut bytes = Vec::new();
    let mut owners = Vec::new();
    for (position, &label) in labels.iter().enumerate() {
        bytes.extend_from_slice(alphabet.spelling_or_replacement(label));
        owners.resize(bytes.len(), position);
    }

    let mut letters = Vec::new();
    let mut at = 0;
    let mut take = |character: char, len: usize| {
        let labels = owners[at]..=owners[at + len - 1];
        letters.push(Letter { character, labels });
        at += len;
    };
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            take(character, character.len_utf8());
        }
        if !chunk.invalid().is_empty() {
            take(char::REPLACEMENT_CHARACTER, chunk.invalid().len());
        }
    }
    letters
}

/// Whether a word ends between two characters that have no space between them.
fn is_boundary(alphabet: &Alphabet, before: &Letter, after: &Letter) -> bool {
    use GeneralCategory::{
        DecimalNumber, InitialPunctuation, LetterNumber, LowercaseLetter, OpenPunctuation,
        OtherLetter, UppercaseLetter,
    };

    let is_unspaced = |letter: &Letter| {
        let script = letter.character.script();
        matches!(script, Script::Han | Script::Hiragana | Script::Katakana)
            || CJK_PUNCTUATION.contains(&letter.character)
    };
    let opens = |letter: &Letter| {
        let category = letter.character.general_category();
        matches!(category, OpenPunctuation | InitialPunctuation)
    };
    let stands_alone = |letter: &Letter| {
        matches!(
            letter.character.general_category(),
            UppercaseLetter | LowercaseLetter | OtherLetter | DecimalNumber | LetterNumber
        )
    };

    before.labels.end() < after.labels.start()
        && (!alphabet.has_space() || is_unspaced(before) || is_unspaced(after))
        && (stands_alone(after) || opens(after))
        && !opens(before)
}

#[cfg(test)]
mod tests {
    use crate::ctc::{Hypothesis, Span, Vocabulary, Word};

    /// The words of all the tokens in order. Token `n` has frame `2n` and confidence `1 / (n + 1)`.
    fn words(tokens: &[&str]) -> Vec<Word> {
        let vocabulary = Vocabulary::from_tokens(tokens.iter().copied());
        let alphabet = vocabulary.alphabet(tokens.len() + 1, Some(tokens.len()));
        let alphabet = alphabet.unwrap();
        let span = |label: u32| Span {
            start: 2 * label,
            end: 2 * label + 1,
            confidence: 1.0 / (label + 1) as f32,
        };
        let labels = 0..tokens.len() as u32;
        let hypothesis = Hypothesis {
            labels: labels.clone().collect(),
            log_prob: 0.0,
            total: 0.0,
            spans: labels.map(span).collect(),
        };

        let words = hypothesis.words(&alphabet);
        let spaced = |word: &Word| [if word.is_joined { "" } else { " " }, &word.text].concat();
        let rejoined = String::from_iter(words.iter().map(spaced));
        let text = alphabet.text(&hypothesis.labels);
        assert!(rejoined.split_whitespace().eq(text.split_whitespace()));
        words
    }

    #[test]
    fn a_word_has_the_frames_of_the_labels_that_spell_it() {
        let cases: &[(&[&str], &str)] = &[
            (&["|", "A", "T", "|", "|", "I", "|"], "AT 2..5, I 10..11"),
            (&["▁", "a", "▁b▁c", "d"], "a 2..3, b 4..5, cd 4..7"),
            (&["play", "##ing", "on"], "playing 0..3, on 4..5"),
            (&["lo", "w</w>", "er</w>"], "low 0..3, er 4..5"),
            (
                &["▁caf", "<0xC3>", "<0xA9>", "▁", "<0xC3>"],
                "café 0..5, \u{fffd} 8..9",
            ),
            (
                &["我们", "好", "。", "「", "o", "k", " ", "コ", "ー"],
                "我们 0..1, 好。 2..5, 「ok 6..11, コー 14..17",
            ),
            (&["▁好", "<0xE5>", "<0xA5>", "<0xBD>"], "好 0..1, 好 2..7"),
            (&["k", "a", "\u{303}", "ː"], "k 0..1, a\u{303}ː 2..7"),
            (&[], ""),
        ];
        for &(tokens, expected) in cases {
            let describe = |word: Word| format!("{} {}..{}", word.text, word.start, word.end);
            let found = Vec::from_iter(words(tokens).into_iter().map(describe));
            assert_eq!(found.join(", "), expected);
        }
    }

    #[test]
    fn a_word_is_as_sure_as_its_least_sure_letter() {
        assert_eq!(words(&["A", "T", "|"])[0].confidence, 0.5);
    }
}
