//! Rewrites text as people type it in the characters that an alphabet has.
//!
//! One word can be typed in many ways that sound the same, and a model was trained on just one:
//!
//! ```text
//! typed      L’été,    l'e◌́te◌́
//! adapted    L'ÉTÉ     L'ÉTÉ      for an alphabet of capitals with ' and É, and no comma
//! ```
//!
//! A character that has no form in the alphabet stays as it is, for `pieces` to spell as bytes or
//! to refuse.

use std::borrow::Cow;
use std::collections::HashSet;

use unicode_normalization::UnicodeNormalization;
use unicode_properties::{GeneralCategory, GeneralCategoryGroup, UnicodeGeneralCategory};

use super::spelling::{BAR, byte_token};

/// What keyboards and word processors write for an apostrophe, from the most usual in alphabets.
const APOSTROPHES: [char; 6] = ['\'', '’', 'ʼ', '‘', '`', '´'];
/// The same for a quotation mark.
const QUOTATION_MARKS: [char; 4] = ['"', '“', '”', '„'];
/// The dot that Turkish `İ` leaves behind when it is put in lower case.
const DOT_ABOVE: char = '\u{307}';

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Case {
    Upper,
    Lower,
}

/// What an alphabet's spellings are made of.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Characters {
    /// The whole characters, but for those of special tokens and of tokens such as `<0x41>`.
    whole: HashSet<char>,
    /// The bytes that are a spelling by themselves.
    bytes: HashSet<u8>,
    /// Tokens such as `<unk>` and `[noise]`.
    special: HashSet<String>,
    /// Characters that composing would turn into something that the alphabet lacks, each after
    /// that composed form. Bengali's `য়` is one.
    irregular: Vec<(String, char)>,
    /// The case of all the letters, if they have one.
    case: Option<Case>,
    bar_is_space: bool,
}

pub(super) fn is_punctuation(character: char) -> bool {
    character.general_category_group() == GeneralCategoryGroup::Punctuation
        || APOSTROPHES.contains(&character)
}

fn is_special(token: &str) -> bool {
    token.len() > 2
        && [('<', '>'), ('[', ']')]
            .iter()
            .any(|&(open, close)| token.starts_with(open) && token.ends_with(close))
}

impl Characters {
    pub(super) fn new(tokens: &[&str], spellings: &[Vec<u8>]) -> Self {
        let mut whole = HashSet::new();
        let mut bytes = HashSet::new();
        let mut special = HashSet::new();
        let mut bar_is_space = false;
        for (&token, spelling) in tokens.iter().zip(spellings) {
            if let [byte] = spelling[..] {
                bytes.insert(byte);
            }
            if spelling.contains(&b' ') {
                whole.insert(' ');
                bar_is_space |= token == BAR && spelling.len() == 1;
            }

            let text = String::from_utf8_lossy(spelling);
            let text = text.trim_matches(' ');
            if is_special(text) {
                special.insert(text.to_owned());
            } else if byte_token(token).is_none() {
                whole.extend(spelling.utf8_chunks().flat_map(|part| part.valid().chars()));
            }
        }

        let composed =
            |&character: &char| (String::from_iter([character].into_iter().nfc()), character);
        let mut irregular = Vec::from_iter(whole.iter().map(composed));
        irregular.retain(|(composed, _)| !composed.chars().all(|part| whole.contains(&part)));
        irregular.sort();

        Self {
            case: Case::of(&whole),
            whole,
            bytes,
            special,
            irregular,
            bar_is_space,
        }
    }

    pub(super) fn has(&self, character: char) -> bool {
        self.whole.contains(&character)
    }

    /// Whether a typed character separates words. U+3000 does not, in an alphabet that has it.
    pub(super) fn is_space(&self, character: char) -> bool {
        let is_a_letter = !character.is_ascii() && self.has(character);
        (character.is_whitespace() && !is_a_letter) || (character == '|' && self.bar_is_space)
    }

    pub(super) fn fold_case<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match self.case {
            Some(Case::Upper) if text.contains('ß') && self.has('ß') => {
                let parts = Vec::from_iter(text.split('ß').map(str::to_uppercase));
                parts.join("ß").into()
            }
            Some(Case::Upper) => text.to_uppercase().into(),
            Some(Case::Lower) if text.contains('İ') && !self.has(DOT_ABOVE) => {
                text.replace('İ', "i").to_lowercase().into()
            }
            Some(Case::Lower) => text.to_lowercase().into(),
            None => text.into(),
        }
    }

    /// A typed word in the alphabet's characters. It is empty if all of it is skipped.
    pub(super) fn adapt(&self, word: &str) -> String {
        if self.special.contains(word) {
            return word.into();
        }

        // Folding needs whole letters, and may take some apart again.
        let composed = String::from_iter(word.nfc());
        let mut folded = String::from_iter(self.fold_case(&composed).nfc());
        for (composed, character) in &self.irregular {
            folded = folded.replace(composed, character.encode_utf8(&mut [0; 4]));
        }

        let mut adapted = String::new();
        for character in folded.chars() {
            let parts = [character].into_iter().nfd();
            if self.has(character) {
                adapted.push(character);
            } else if let Some(mark) = self.same_mark(character) {
                adapted.push(mark);
            } else if parts.clone().all(|part| self.has(part)) {
                adapted.extend(parts);
            } else if !self.skips(character) {
                adapted.push(character);
            }
        }
        adapted
    }

    /// The character of a typed word that was adapted to this one.
    pub(super) fn as_typed(&self, adapted: char, word: &str) -> char {
        let becomes_it = |typed: &char| self.adapt(&typed.to_string()).contains(adapted);
        word.nfc().find(becomes_it).unwrap_or(adapted)
    }

    /// The alphabet's own form of an apostrophe or a quotation mark.
    fn same_mark(&self, character: char) -> Option<char> {
        let kinds = [&APOSTROPHES[..], &QUOTATION_MARKS[..]];
        let forms = kinds.into_iter().find(|forms| forms.contains(&character))?;
        forms.iter().copied().find(|&form| self.has(form))
    }

    /// Whether to leave out a character that the alphabet lacks. Nobody says a soft hyphen or a
    /// mark of direction, and whoever typed the text cannot see them.
    fn skips(&self, character: char) -> bool {
        let mut buffer = [0; 4];
        let mut bytes = character.encode_utf8(&mut buffer).bytes();
        let has_bytes = bytes.all(|byte| self.bytes.contains(&byte));
        (is_punctuation(character) && !has_bytes)
            || character.general_category() == GeneralCategory::Format
    }
}

impl Case {
    /// Counts only the letters that have one counterpart in the other case. German's `ß` is at home
    /// among capitals.
    fn of(characters: &HashSet<char>) -> Option<Self> {
        let has_upper = characters.iter().any(|&c| is_other(c.to_lowercase(), c));
        let has_lower = characters.iter().any(|&c| is_other(c.to_uppercase(), c));
        match (has_upper, has_lower) {
            (true, false) => Some(Self::Upper),
            (false, true) => Some(Self::Lower),
            _ => None,
        }
    }
}

/// Whether a change of case gave one letter, and not the one that it started from.
fn is_other(mut changed: impl ExactSizeIterator<Item = char>, letter: char) -> bool {
    changed.len() == 1 && changed.next() != Some(letter)
}
