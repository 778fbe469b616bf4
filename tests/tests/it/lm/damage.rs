//! Damaged files give an error or finite scores, and never a panic or an endless loop.

use popnn::lm::{LanguageModel, LanguageModelError};
use rand::prelude::*;

use super::{TINY_BINARIES, TINY_PROBING_UNIGRAMS, bytes, check_refused, model};

const SENTENCE: &str = "ALICE WAS BEGINNING TO GET VERY TIRED OF THE RABBIT OH DEAR ZEPPELIN SHE";

fn read_and_score(bytes: Vec<u8>) -> Result<(), LanguageModelError> {
    let model = LanguageModel::from_bytes(bytes)?;
    for score in model.score_sentence(SENTENCE.split(' '))? {
        assert!(score.is_finite() && score <= model.max_log10_prob());
    }
    Ok(())
}

#[test]
fn a_binary_that_is_cut_anywhere_is_refused() {
    for name in TINY_BINARIES {
        let bytes = bytes(name);
        for len in (34..bytes.len()).rev().step_by(7) {
            check_refused(&bytes[..len], "cut short: it ends in its");
        }
    }
}

#[test]
fn random_damage_is_refused_or_harmless() {
    let rng = &mut SmallRng::seed_from_u64(13);
    for name in TINY_BINARIES.into_iter().chain(["tiny.arpa"]) {
        let sound = bytes(name);
        let mut refused = 0;
        for _ in 0..1000 {
            let mut bytes = sound.clone();
            let within = *[160, bytes.len()].choose(rng).unwrap();
            let start = rng.random_range(0..within);
            let len = *[1, 4, 400].choose(rng).unwrap();
            let fill = *[Some(0), Some(0xff), None].choose(rng).unwrap();
            for byte in bytes.iter_mut().skip(start).take(len) {
                *byte = fill.unwrap_or_else(|| rng.random());
            }
            refused += usize::from(read_and_score(bytes).is_err());
        }
        assert!((300..1000).contains(&refused), "{name}: {refused}");
    }
}

#[test]
fn a_hash_table_with_no_empty_bucket_is_damage() {
    let mut bytes = bytes("tiny.probing.bin");
    let bigrams = TINY_PROBING_UNIGRAMS + 97 * 8;
    bytes[bigrams..bigrams + 219 * 16].fill(1);

    let scores = model(bytes).score_sentence(["ALICE"]);
    assert!(matches!(scores, Err(LanguageModelError::Damaged)));
}
