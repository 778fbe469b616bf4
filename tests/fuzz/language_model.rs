//! Reads any bytes as a language model. If they are accepted, it checks what a search relies on.

#![no_main]

use codelets::ngram::{History, MAX_ORDER};
use popnn::lm::LanguageModel;

/// About how many queries one model gets, which keeps a run short.
const QUERIES: usize = 600;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    match LanguageModel::from_bytes(bytes.to_vec()) {
        Ok(model) => {
            check_words(&model);
            check_queries(&model);
        }
        Err(error) => assert!(!error.to_string().contains(char::is_control)),
    }
});

fn check_words(model: &LanguageModel) {
    assert_eq!(model.find("<unk>"), Some(model.unknown()));
    for word in model.words() {
        assert_eq!(model.find(word.spelling), Some(word.id));
        assert!(word.log10_prob.is_finite());
    }
}

/// Scores every word after each history, depth first, so that the queries reach the highest orders.
fn check_queries(model: &LanguageModel) {
    let layout = model.layout();
    let mut waiting = vec![History::<{ MAX_ORDER - 1 }>::default()];

    for _ in 0..QUERIES.div_ceil(layout.words) {
        let Some(history) = waiting.pop() else { return };
        for word in model.words() {
            let Some(scored) = layout.score(model.bytes(), &history, word.id) else {
                // Only a binary can be damaged once it has been accepted.
                assert!(model.bytes().starts_with(b"mmap lm"));
                continue;
            };
            assert!(scored.log10_prob.is_finite());
            assert!(scored.log10_prob <= model.max_log10_prob());
            assert!(scored.history.words().count() < model.order());

            if scored.history.words().count() > history.words().count() {
                waiting.push(scored.history);
            }
        }
    }
}
