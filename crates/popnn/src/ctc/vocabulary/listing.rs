//! A list of tokens, and how it fits the classes of a model.
//!
//! For four classes with the blank first, all of these fit, and mean the same:
//!
//! ```text
//! with the blank    0 <blk>   1 a   2 b   3 c
//! gap left open               1 a   2 b   3 c
//! gap closed                  0 a   1 b   2 c
//! with a spare      0 <blk>   1 a   2 b   3 c   4 #0
//! ```

use super::error::VocabularyError;
use super::spelling::Style;

const BLANK_NAMES: [&str; 4] = ["<blank>", "<blk>", "<pad>", "[PAD]"];
/// The classes that fairseq puts before those of its dictionary.
pub(super) const FAIRSEQ_TOKENS: [&str; 4] = ["<s>", "<pad>", "</s>", "<unk>"];

#[derive(Clone, Debug)]
pub(super) struct Token {
    /// The class that the file gives it. The model's is one more after a gap that was closed.
    pub class: usize,
    pub text: String,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// The model must have a class for it.
    Required,
    /// It is dropped if it lies past the model's last class.
    Spare,
    /// An empty line, which can stand only for the blank. Anywhere else it is a stray line or a
    /// space that an editor has trimmed, and nothing tells which.
    EmptyLine,
}

impl Token {
    pub(super) fn new(class: usize, text: impl Into<String>) -> Self {
        Self {
            class,
            text: text.into(),
            role: Role::Required,
        }
    }
}

pub(super) fn is_blank_name(text: &str) -> bool {
    let is_name = |name: &&str| name.eq_ignore_ascii_case(text);
    BLANK_NAMES.iter().any(is_name)
}

#[derive(Clone, Debug)]
pub(super) struct Listing {
    /// In order of class.
    tokens: Vec<Token>,
    /// How the tokens spell text, if the file says so.
    pub style: Option<Style>,
}

/// A token for each class of a model. The blank's is empty.
pub(super) struct Fitted<'a> {
    pub tokens: Vec<&'a str>,
    pub blank: usize,
}

impl Listing {
    pub(super) fn new(tokens: impl IntoIterator<Item = Token>) -> Self {
        let mut tokens = Vec::from_iter(tokens);
        tokens.sort_by_key(|token| token.class);
        Self {
            tokens,
            style: None,
        }
    }

    pub(super) fn in_order(texts: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let numbered = texts.into_iter().enumerate();
        Self::new(numbered.map(|(class, text)| Token::new(class, text)))
    }

    pub(super) fn len(&self) -> usize {
        self.tokens.len()
    }

    /// Adds tokens for classes that have none. Hugging Face lists some tokens in both places, and
    /// adds others that the model was never given a class for.
    pub(super) fn add_spares(&mut self, mut added: Vec<Token>) {
        let class_of = |token: &Token| token.class;
        added.retain(|new| {
            self.tokens
                .binary_search_by_key(&new.class, class_of)
                .is_err()
        });
        for token in &mut added {
            token.role = Role::Spare;
        }

        self.tokens.append(&mut added);
        self.tokens.sort_by_key(class_of);
    }

    pub(super) fn fit(
        &self,
        classes: usize,
        blank: Option<usize>,
        adds_space: bool,
    ) -> Result<Fitted<'_>, VocabularyError> {
        let listed = self.without_spares(classes, adds_space);
        check_distinct(listed)?;
        let blank = match blank {
            None => named_blank(listed),
            Some(blank) if blank < classes => Ok(blank),
            Some(blank) => return Err(VocabularyError::BlankOutOfRange { blank, classes }),
        };

        // A list of the wrong length is reported first, since no choice of blank would mend it.
        let names_blank = |token: &Token| {
            blank.as_ref().is_ok_and(|&blank| blank == token.class) && is_blank_name(&token.text)
        };
        let lists_blank = listed.iter().any(names_blank);
        let fits = |count: usize| count == classes || (count + 1 == classes && !lists_blank);
        let count = listed.len() + usize::from(adds_space);
        if !fits(count) {
            return Err(VocabularyError::Count {
                tokens: count,
                classes,
                lists_blank,
                lacks_space: !adds_space && fits(count + 1),
            });
        }

        let blank = blank?;
        let omitted = (count < classes).then_some(blank);
        check_consecutive(listed, omitted)?;
        check_empty_lines(listed, omitted.is_none().then_some(blank))?;

        let mut tokens = Vec::from_iter(listed.iter().map(|token| token.text.as_str()));
        if adds_space {
            tokens.push(" ");
        }
        match omitted {
            Some(blank) => tokens.insert(blank, ""),
            None => tokens[blank] = "",
        }
        Ok(Fitted { tokens, blank })
    }

    fn without_spares(&self, classes: usize, adds_space: bool) -> &[Token] {
        // A list that needs a space is PaddleOCR's, which leaves out its blank as well.
        let names_a_blank = self.tokens.iter().any(|token| is_blank_name(&token.text));
        let unlisted = usize::from(adds_space) + usize::from(adds_space && !names_a_blank);
        let end = classes.saturating_sub(unlisted);

        let is_kept = |token: &Token| token.role != Role::Spare || token.class < end;
        let kept = self.tokens.iter().rposition(is_kept).map_or(0, |at| at + 1);
        &self.tokens[..kept]
    }
}

fn named_blank(tokens: &[Token]) -> Result<usize, VocabularyError> {
    // fairseq trains with `<s>` as the blank, and Hugging Face with `<pad>`. Models that came from
    // one to the other have the same first two tokens either way.
    let starts_as_fairseq = matches!(tokens, [first, second, ..]
        if first.text.eq_ignore_ascii_case(FAIRSEQ_TOKENS[0])
            && second.text.eq_ignore_ascii_case(FAIRSEQ_TOKENS[1]));
    let candidates: Vec<_> = tokens
        .iter()
        .enumerate()
        .filter(|&(at, token)| is_blank_name(&token.text) || (at == 0 && starts_as_fairseq))
        .map(|(_, token)| (token.class, token.text.clone()))
        .collect();

    match candidates[..] {
        [(class, _)] => Ok(class),
        _ => Err(VocabularyError::UnknownBlank { candidates }),
    }
}

fn check_distinct(tokens: &[Token]) -> Result<(), VocabularyError> {
    let shared = tokens
        .windows(2)
        .find(|pair| pair[0].class == pair[1].class);
    match shared {
        Some([one, other]) => Err(VocabularyError::SharedClass {
            class: one.class,
            tokens: [one.text.clone(), other.text.clone()],
        }),
        _ => Ok(()),
    }
}

/// Distinct classes must count up from 0. They may skip that of an omitted blank.
fn check_consecutive(tokens: &[Token], omitted: Option<usize>) -> Result<(), VocabularyError> {
    let mut expected = 0;
    for token in tokens {
        if token.class > expected && omitted == Some(expected) {
            expected += 1;
        }
        if token.class > expected {
            return Err(VocabularyError::MissingClass {
                class: expected,
                next: token.class,
            });
        }
        expected += 1;
    }
    Ok(())
}

fn check_empty_lines(tokens: &[Token], blank: Option<usize>) -> Result<(), VocabularyError> {
    let is_stray = |token: &&Token| token.role == Role::EmptyLine && Some(token.class) != blank;
    match tokens.iter().find(is_stray) {
        Some(token) => Err(VocabularyError::Line {
            line: token.class + 1,
            reason: "is empty; remove it, or write `<space>` there if it is the space".into(),
        }),
        None => Ok(()),
    }
}
