//! The tokens of a CTC model: finds the blank among them, and spells labels as text.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use crate::files;

const MAX_FILE_MIB: u64 = 16;
const BLANK_NAMES: [&str; 4] = ["<blank>", "<blk>", "<pad>", "[PAD]"];
/// SentencePiece's mark for the start of a word.
const WORD_START: char = '▁';

/// Tokens as a file lists them, with or without the blank.
#[derive(Debug)]
pub(crate) struct Vocabulary {
    /// Each token after its id, in order of id.
    tokens: Vec<(usize, String)>,
}

/// The text of each class of a model.
#[derive(Debug)]
pub(crate) struct Alphabet(Vec<String>);

impl Vocabulary {
    /// Reads a `.json` file as Hugging Face's, and any other as one token a line.
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let text = files::read_text(path, MAX_FILE_MIB)?;
        if path
            .extension()
            .is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
        {
            Self::from_json(&text).with_context(|| format!("cannot read {}", path.display()))
        } else {
            Ok(Self::from_lines(&text))
        }
    }

    pub(crate) fn from_json(text: &str) -> Result<Self> {
        let ids: BTreeMap<String, usize> = serde_json::from_str(text)
            .context(r#"a JSON vocabulary gives each token's class, as in {"<pad>": 0, "a": 1}"#)?;
        let mut tokens: Vec<_> = ids.into_iter().map(|(token, id)| (id, token)).collect();
        tokens.sort_unstable();
        if let Some([(id, one), (_, other)]) = tokens.windows(2).find(|pair| pair[0].0 == pair[1].0)
        {
            bail!("the vocabulary gives class {id} to both {one:?} and {other:?}");
        }
        Ok(Self { tokens })
    }

    fn from_lines(text: &str) -> Self {
        Self {
            tokens: text
                .lines()
                .map(|line| line.replace('\r', ""))
                .enumerate()
                .collect(),
        }
    }

    /// The class of the one token that is named like a blank.
    pub(crate) fn blank(&self) -> Option<usize> {
        let mut blanks = self.tokens.iter().filter(|(_, token)| is_blank_name(token));
        let (id, _) = blanks.next()?;
        blanks.next().is_none().then_some(*id)
    }

    /// Matches the tokens to a model's classes, of which `blank` is one.
    pub(crate) fn alphabet(&self, classes: usize, blank: usize) -> Result<Alphabet> {
        let mut listed = self.tokens.as_slice();
        while listed.len() > classes && listed.last().is_some_and(|(_, token)| token.is_empty()) {
            listed = &listed[..listed.len() - 1];
        }
        let count = listed.len();
        let names_its_blank = listed
            .get(blank)
            .is_some_and(|(_, token)| is_blank_name(token));
        let omits_blank = count + 1 == classes && blank <= count && !names_its_blank;
        ensure!(
            count == classes || omits_blank,
            "the vocabulary has {count} tokens{}, but the data has {classes} classes; \
             it needs a token for each class, or for each but the blank",
            if names_its_blank {
                " with the blank"
            } else {
                ""
            }
        );
        // Whether that line is a token decides what every class after the blank means.
        let ends_empty = listed.last().is_some_and(|(_, token)| token.is_empty());
        ensure!(
            !ends_empty || omits_blank || names_its_blank || blank + 1 == classes,
            "line {count} of the vocabulary is empty; remove it, or if it is a token, name the blank `<blank>`"
        );
        // Without the blank, ids may close the gap or leave it open.
        let leaves_gap = omits_blank && listed.last().is_some_and(|&(id, _)| id == count);
        for (position, (id, _)) in listed.iter().enumerate() {
            let expected = position + usize::from(leaves_gap && position >= blank);
            ensure!(
                *id == expected,
                "the vocabulary's ids jump to {id} where {expected} should be"
            );
        }

        let has_space = listed
            .iter()
            .any(|(_, token)| token == " " || token.contains(WORD_START));
        let read = |token: &str| {
            if token == "|" && !has_space {
                " ".into()
            } else {
                token.replace(WORD_START, " ")
            }
        };
        let mut texts: Vec<_> = listed.iter().map(|(_, token)| read(token)).collect();
        if omits_blank {
            texts.insert(blank, String::new());
        }
        Ok(Alphabet(texts))
    }
}

impl Alphabet {
    /// Spells labels, which are classes of the model.
    pub(crate) fn text(&self, labels: &[u32]) -> String {
        labels
            .iter()
            .map(|&label| self.0[label as usize].as_str())
            .collect()
    }
}

fn is_blank_name(token: &str) -> bool {
    BLANK_NAMES
        .iter()
        .any(|name| name.eq_ignore_ascii_case(token))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Spells every class but the blank, in order.
    fn spell(name: &str, contents: &str, classes: u32, blank: u32) -> Result<String> {
        let folder = tempfile::tempdir()?;
        std::fs::write(folder.path().join(name), contents)?;
        let alphabet = Vocabulary::read(&folder.path().join(name))?
            .alphabet(classes as usize, blank as usize)?;
        Ok(alphabet.text(&Vec::from_iter(
            (0..classes).filter(|&class| class != blank),
        )))
    }

    #[test]
    fn files_are_read_as_people_save_them() {
        let cases = [
            ("v.txt", "_\na\nb\n", 0, "ab"),
            ("v.txt", "\u{feff}a\r\nb\r\n_\r", 2, "ab"),
            ("v.txt", "_\na\nb\n\n\n", 0, "ab"),
            ("v.txt", "\na\nb", 0, "ab"),
            ("v.txt", "a\nb\n\n", 2, "ab"),
            ("v.txt", "a\nb\n", 1, "ab"),
            ("v.txt", "<pad>\nb\n", 2, "<pad>b"),
            ("v.txt", "_\n{\n|", 0, "{ "),
            ("v.txt", "_\n \n|", 0, " |"),
            ("v.txt", "_\n▁a\n|", 0, " a|"),
            (
                "v.JSON",
                "\u{feff}{\r\n\"b\": 2, \"\\u00e9\": 1, \"<pad>\": 0}",
                0,
                "éb",
            ),
            ("v.json", r#"{"a": 0, "b": 1}"#, 0, "ab"),
            ("v.json", r#"{"a": 1, "b": 2}"#, 0, "ab"),
        ];
        for (name, contents, blank, text) in cases {
            assert_eq!(
                spell(name, contents, 3, blank).unwrap(),
                text,
                "{contents:?}"
            );
        }
    }

    #[test]
    fn a_vocabulary_that_would_misspell_is_refused() {
        let cases = [
            ("v.txt", "a\n", "1 tokens, but the data has 3"),
            ("v.txt", "<blank>\na\n", "2 tokens with the blank"),
            ("v.txt", "a\nb\n\n", "line 3"),
            ("v.json", r#"{"_": 0, "a": 1, "b": 7}"#, "jump to 7"),
            ("v.json", r#"{"_": 0, "a": 1, "b": 1}"#, "class 1 to both"),
            ("v.json", r#"{"en": {"a": 0}}"#, "each token's class"),
        ];
        for (name, contents, cause) in cases {
            let message = format!("{:#}", spell(name, contents, 3, 0).unwrap_err());
            assert!(message.contains(cause), "`{message}` lacks `{cause}`");
        }
    }

    #[test]
    fn the_blank_is_found_only_when_one_token_names_it() {
        assert_eq!(Vocabulary::from_lines("a\n[pad]\n").blank(), Some(1));
        assert_eq!(Vocabulary::from_lines("<BLK>\na\n").blank(), Some(0));
        assert_eq!(Vocabulary::from_lines("<blank>\n<pad>\n").blank(), None);
        assert_eq!(Vocabulary::from_lines("_\na\n").blank(), None);
    }
}
