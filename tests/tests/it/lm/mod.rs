//! Language models: their files, and the scores that they give.

mod arpa;
mod binaries;
mod damage;
mod queries;

use std::io::Write;
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;
use popnn::lm::LanguageModel;

/// KenLM's binaries of `tiny.arpa`.
const TINY_BINARIES: [&str; 5] = [
    "tiny.probing.bin",
    "tiny.rest.bin",
    "tiny.trie.bin",
    "tiny.trie-q8-b8-a22.bin",
    "tiny.trie-q4-b3-a22.bin",
];

/// Where `tiny.probing.bin` has its 1-grams: after the header and a table of 144 words.
const TINY_PROBING_UNIGRAMS: usize = 136 + 8 + 144 * 12;

fn path(name: &str) -> PathBuf {
    let tests = Path::new(env!("CARGO_MANIFEST_DIR"));
    tests.join("data/lm").join(name)
}

fn bytes(name: &str) -> Vec<u8> {
    std::fs::read(path(name)).unwrap()
}

fn text(name: &str) -> String {
    String::from_utf8(bytes(name)).unwrap()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[track_caller]
fn model(bytes: impl Into<Vec<u8>>) -> LanguageModel {
    LanguageModel::from_bytes(bytes.into()).unwrap()
}

#[track_caller]
fn scores(model: &LanguageModel, sentence: &str) -> Vec<f32> {
    model.score_sentence(sentence.split_whitespace()).unwrap()
}

#[track_caller]
fn check_refused(bytes: impl Into<Vec<u8>>, expected: &str) {
    let error = LanguageModel::from_bytes(bytes.into()).unwrap_err();
    let message = error.to_string();
    assert!(message.contains(expected), "{expected:?} not in: {message}");
}
