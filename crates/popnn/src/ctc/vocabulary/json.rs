//! Vocabularies in JSON. The shape of the document gives its form:
//!
//! ```text
//! ["_", "a"]                                 a list
//! {"<pad>": 0, "a": 1}                       a map, as in vocab.json
//! {"eng": {"<pad>": 0}, "deu": {…}}          a map for each language
//! {"model": {"vocab": …}, "added_tokens": …} tokenizer.json
//! ```

use serde_json::{Map, Value};

use super::error::{VocabularyError, quote};
use super::listing::{Listing, Token};
use super::spelling::Style;

pub(super) struct Document {
    pub listing: Listing,
    /// Whether it is a map, which may have more tokens in a file beside it.
    pub is_map: bool,
}

pub(super) fn parse(text: &str) -> Result<Value, VocabularyError> {
    serde_json::from_str(text)
        .map_err(|error| VocabularyError::form(format!("is not valid JSON: {error}")))
}

/// A list of tokens may well start with `[PAD]` or `{`, but it is never a whole JSON document.
pub(super) fn parse_if_json(text: &str) -> Option<Value> {
    let value = parse(text).ok()?;
    (value.is_array() || value.is_object()).then_some(value)
}

pub(super) fn read(value: &Value, language: Option<&str>) -> Result<Document, VocabularyError> {
    let is_tokenizer = value["model"].get("vocab").is_some();
    let is_by_language = |map: &Map<_, _>| !map.is_empty() && map.values().all(Value::is_object);
    let listing = match (value, language) {
        (Value::Object(map), _) if !is_tokenizer && is_by_language(map) => {
            list_or_map(choose_language(map, language)?)?
        }
        (_, Some(language)) => return Err(VocabularyError::no_languages(language)),
        _ if is_tokenizer => tokenizer(value)?,
        _ => list_or_map(value)?,
    };
    Ok(Document {
        listing,
        is_map: value.is_object() && !is_tokenizer,
    })
}

/// Reads the text of an `added_tokens.json`.
pub(super) fn added_tokens(text: &str) -> Result<Vec<Token>, VocabularyError> {
    let map: Option<Map<String, Value>> = serde_json::from_str(text).ok();
    map.and_then(|map| tokens_of_map(&map).ok()).ok_or_else(|| {
        VocabularyError::form("has an added_tokens.json beside it that is no map of token to class")
    })
}

fn choose_language<'a>(
    map: &'a Map<String, Value>,
    chosen: Option<&str>,
) -> Result<&'a Value, VocabularyError> {
    let found = match chosen {
        Some(language) => map.get(language),
        None => map.values().next().filter(|_| map.len() == 1),
    };
    found.ok_or_else(|| VocabularyError::Language {
        chosen: chosen.map(String::from),
        languages: map.keys().cloned().collect(),
    })
}

fn list_or_map(value: &Value) -> Result<Listing, VocabularyError> {
    match value {
        Value::Array(items) => {
            let texts: Result<Vec<_>, _> = items.iter().map(text_of_item).collect();
            Ok(Listing::in_order(texts?))
        }
        Value::Object(map) => Ok(Listing::new(tokens_of_map(map)?)),
        other => Err(unexpected(other, "a list or a map of tokens")),
    }
}

/// An item is a token, or in a Unigram model a token and its score.
fn text_of_item(item: &Value) -> Result<&str, VocabularyError> {
    let token = match item.as_array().map(Vec::as_slice) {
        Some([token, Value::Number(score)]) if score.as_u64().is_none_or(|n| n == 0) => token,
        _ => item,
    };
    token.as_str().ok_or_else(|| unexpected(item, "a token"))
}

fn tokens_of_map(map: &Map<String, Value>) -> Result<Vec<Token>, VocabularyError> {
    map.iter().map(|(text, class)| token(text, class)).collect()
}

fn token(text: &str, class: &Value) -> Result<Token, VocabularyError> {
    // Some writers give every number a point. The cast saturates, so only a class survives it.
    let whole = class
        .as_f64()
        .filter(|&class| f64::from(class as u32) == class);
    match whole {
        Some(class) => Ok(Token::new(class as usize, text)),
        None => Err(unexpected(class, &format!("the class of {}", quote(text)))),
    }
}

fn tokenizer(document: &Value) -> Result<Listing, VocabularyError> {
    let mut listing = list_or_map(&document["model"]["vocab"])?;

    let added = document["added_tokens"].as_array().into_iter().flatten();
    let added = added.map(|entry| token(text_of_item(&entry["content"])?, &entry["id"]));
    listing.add_spares(added.collect::<Result<_, _>>()?);

    listing.style = declared_style(document);
    Ok(listing)
}

fn declared_style(document: &Value) -> Option<Style> {
    let model = &document["model"];
    let stages = [&document["decoder"], &document["pre_tokenizer"]];
    if stages.into_iter().any(is_byte_level) {
        return Some(Style::ByteLevel);
    }

    let splits_at_words =
        model["type"] == "WordPiece" || model["continuing_subword_prefix"] == "##";
    splits_at_words.then_some(Style::WordPieces)
}

/// A stage of a tokenizer is one step, or a sequence of stages.
fn is_byte_level(stage: &Value) -> bool {
    let sequences = ["decoders", "pretokenizers"].map(|key| stage[key].as_array());
    stage["type"] == "ByteLevel" || sequences.into_iter().flatten().flatten().any(is_byte_level)
}

fn unexpected(found: &Value, expected: &str) -> VocabularyError {
    let found = match found {
        Value::String(text) => format!("the string {}", quote(text)),
        Value::Array(_) => "a list".into(),
        Value::Object(_) => "a map".into(),
        other => other.to_string(),
    };
    VocabularyError::form(format!("has {found} where {expected} should be"))
}
