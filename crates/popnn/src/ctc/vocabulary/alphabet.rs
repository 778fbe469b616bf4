//! The way from labels to text and back, for the classes of one model.

use std::borrow::Cow;

use super::characters::{Characters, is_punctuation};
use super::error::SpellingError;
use super::lines::with_line_feeds;
use super::pieces::Pieces;
use super::spelling::{Style, spellings};

/// The text of each class of one model. [`Vocabulary::alphabet`](super::Vocabulary::alphabet)
/// makes it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Alphabet {
    tokens: Vec<String>,
    blank: usize,
    pieces: Pieces,
    characters: Characters,
}

/// A word of a text that is being spelt.
struct TypedWord<'a> {
    /// As the user wrote it.
    text: &'a str,
    line: usize,
    /// Where it ends in the text that was adapted to the alphabet.
    end: usize,
}

impl Alphabet {
    /// Takes a token for each class, and their style if their file gave it.
    pub(super) fn new(tokens: &[&str], blank: usize, style: Option<Style>) -> Self {
        let spellings = spellings(tokens, style);
        Self {
            tokens: tokens.iter().map(|&token| token.into()).collect(),
            blank,
            characters: Characters::new(tokens, &spellings),
            pieces: Pieces::new(tokens, spellings),
        }
    }

    /// The number of classes, the blank included.
    pub fn classes(&self) -> usize {
        self.tokens.len()
    }

    /// The blank's class.
    pub fn blank(&self) -> usize {
        self.blank
    }

    /// A label's token as its file wrote it, such as `▁the` or `|`. The blank's is empty, and a
    /// label that is no class has `None`.
    pub fn token(&self, label: u32) -> Option<&str> {
        self.tokens.get(label as usize).map(String::as_str)
    }

    /// The UTF-8 that a label adds to the text, which may be only part of a character. A space in
    /// it is a boundary between words. The blank adds nothing, and a label that is no class has
    /// `None`.
    ///
    /// ```
    /// let vocabulary = popnn::ctc::Vocabulary::from_tokens(["<blk>", "▁caf", "<0xC3>"]);
    /// let alphabet = vocabulary.alphabet(3, None)?;
    /// assert_eq!(alphabet.spelling(1), Some(&b" caf"[..]));
    /// assert_eq!(alphabet.spelling(2), Some(&[0xC3][..]));
    /// # Ok::<(), popnn::ctc::VocabularyError>(())
    /// ```
    pub fn spelling(&self, label: u32) -> Option<&[u8]> {
        self.pieces.get(label)
    }

    pub(in crate::ctc) fn spelling_or_replacement(&self, label: u32) -> &[u8] {
        self.spelling(label).unwrap_or("\u{fffd}".as_bytes())
    }

    /// Whether any label ends a word.
    pub fn has_space(&self) -> bool {
        self.characters.has(' ')
    }

    /// The text of a labelling, with no space at either end. Bytes that make no character, and
    /// labels that are no class, become U+FFFD.
    ///
    /// The text is the model's own, with any control characters that its tokens have. To show it
    /// on a terminal, wrap it in [`Name`](poplar_sim::profile::display::Name), which escapes them.
    pub fn text(&self, labels: &[u32]) -> String {
        let mut bytes = Vec::new();
        for &label in labels {
            bytes.extend_from_slice(self.spelling_or_replacement(label));
        }
        String::from_utf8_lossy(&bytes).trim_matches(' ').to_owned()
    }

    /// Puts text in the case of the alphabet's letters, if they all have one. Tokens in angle or
    /// square brackets, such as `<unk>` and `[PAD]`, do not count as letters.
    ///
    /// ```
    /// let vocabulary = popnn::ctc::Vocabulary::from_tokens(["<pad>", "<unk>", "A", "T"]);
    /// assert_eq!(vocabulary.alphabet(4, None)?.fold_case("Saint Malo"), "SAINT MALO");
    /// # Ok::<(), popnn::ctc::VocabularyError>(())
    /// ```
    pub fn fold_case<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.characters.fold_case(text)
    }

    /// Whether some labelling has exactly this [text](Self::text). Unlike [`spell`](Self::spell),
    /// it folds and skips nothing.
    pub fn can_spell(&self, text: &str) -> bool {
        self.pieces.cut(text, |_| false).is_ok()
    }

    /// The labels for some text as a person types it.
    ///
    /// The text is [folded](Self::fold_case), its accents and apostrophes take the alphabet's
    /// form, and each run of white space or line breaks becomes one space. Punctuation that the
    /// alphabet lacks is skipped. Each label is then the longest token that matches and lets the
    /// rest be spelt.
    ///
    /// ```
    /// let vocabulary = popnn::ctc::Vocabulary::from_tokens(["<blk>", "▁it", "▁i", "t", "'s"]);
    /// let alphabet = vocabulary.alphabet(5, None)?;
    /// assert_eq!(alphabet.spell("It’s it!")?, [1, 4, 1]);
    /// # Ok::<(), popnn::Error>(())
    /// ```
    ///
    /// # Errors
    /// If any other character cannot be spelt.
    pub fn spell(&self, text: &str) -> Result<Vec<u32>, SpellingError> {
        self.spell_numbered((1..).zip(with_line_feeds(text).lines()))
    }

    /// [Spells](Self::spell) a line for each of a batch's `entries`. An empty line has no labels,
    /// and empty lines past the last entry are dropped.
    ///
    /// # Errors
    /// As [`spell`](Self::spell), or if there are too many lines or too few.
    pub fn spell_lines(&self, text: &str, entries: usize) -> Result<Vec<Vec<u32>>, SpellingError> {
        let text = with_line_feeds(text);
        let up_to_last_word = text.trim_end().lines().count();
        if !(up_to_last_word..=text.lines().count()).contains(&entries) {
            return Err(SpellingError::Lines {
                lines: up_to_last_word,
                entries,
            });
        }

        let lines = (1..).zip(text.lines()).take(entries);
        lines.map(|line| self.spell_numbered([line])).collect()
    }

    /// The [text](Self::text) for a phrase as a person types it, if some labelling has it. Unlike
    /// [`spell`](Self::spell), it skips no punctuation.
    pub(in crate::ctc) fn text_for(&self, phrase: &str) -> Option<String> {
        let is_skipped = |mark: char| self.characters.adapt(&mark.to_string()).is_empty();
        let words = phrase.split(|character| self.characters.is_space(character));
        let mut marks = words
            .clone()
            .flat_map(str::chars)
            .filter(|&mark| is_punctuation(mark));
        if marks.any(is_skipped) {
            return None;
        }

        let adapted = words.map(|word| self.characters.adapt(word));
        let text = Vec::from_iter(adapted.filter(|word| !word.is_empty())).join(" ");
        (text.is_empty() || self.can_spell(&text)).then_some(text)
    }

    fn spell_numbered<'a>(
        &self,
        lines: impl IntoIterator<Item = (usize, &'a str)>,
    ) -> Result<Vec<u32>, SpellingError> {
        let mut adapted = String::new();
        let mut words = Vec::new();
        for (line, text) in lines {
            for text in text.split(|character| self.characters.is_space(character)) {
                let word = self.characters.adapt(text);
                if word.is_empty() {
                    continue;
                }
                if self.has_space() && !adapted.is_empty() {
                    adapted.push(' ');
                }
                adapted.push_str(&word);
                let end = adapted.len();
                words.push(TypedWord { text, line, end });
            }
        }

        self.pieces.cut(&adapted, is_punctuation).map_err(|stuck| {
            let word = &words[words.partition_point(|word| word.end <= stuck.position)];
            SpellingError::Character {
                character: self.characters.as_typed(stuck.character, word.text),
                word: word.text.into(),
                line: word.line,
            }
        })
    }
}
