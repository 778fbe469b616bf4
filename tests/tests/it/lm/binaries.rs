//! KenLM's binaries against KenLM's own scores, and those that cannot be used.

use popnn::lm::LanguageModel;
use rand::prelude::*;
use tests::lm::random_sentences;

use super::{
    TINY_BINARIES, TINY_PROBING_UNIGRAMS, bytes, check_refused, gzip, model, path, scores, text,
};

#[test]
fn sentences_score_as_in_kenlm() {
    let table = text("tiny.scores.tsv");
    let rows = Vec::from_iter(table.lines().map(|row| Vec::from_iter(row.split('\t'))));
    assert_eq!((rows.len(), rows[0].len()), (7, 6));

    for (column, name) in rows[0].iter().enumerate().skip(1) {
        let model = LanguageModel::open(path(name)).unwrap();
        assert_eq!(model.ngram_counts(), [96, 146, 146]);
        for row in &rows[1..] {
            let total: f32 = scores(&model, row[0]).iter().sum();
            assert_eq!(format!("{total:.6}"), row[column], "{name}: {}", row[0]);
        }
    }
}

#[test]
fn a_binary_that_is_not_quantised_scores_as_its_arpa_file() {
    let rng = &mut SmallRng::seed_from_u64(13);
    let words = ["A", "B", "C", "D", "<s>", "OH", "DEAR"];
    let sentences = random_sentences(&words[..4], 500, 12, rng);
    let odd_sentences = random_sentences(&words, 200, 6, rng);

    for (arpa, binary) in [
        ("pruned.arpa", "pruned.probing-p2.2.bin"),
        ("pruned.arpa", "pruned.trie-a255.bin"),
        ("tiny.arpa", "tiny.rest.bin"),
    ] {
        let expected = model(bytes(arpa));
        let model = model(bytes(binary));
        for sentence in sentences.iter().chain(&odd_sentences) {
            let sentence = sentence.join(" ");
            let expected = scores(&expected, &sentence);
            assert_eq!(scores(&model, &sentence), expected, "{binary}: {sentence}");
        }
    }
}

#[test]
fn a_word_that_was_listed_twice_keeps_its_ngrams() {
    for name in ["patched.arpa", "patched.trie.bin"] {
        let model = model(bytes(name));
        assert_eq!(scores(&model, "A"), [-0.25, -0.0625], "{name}");

        let ends = model.words().filter(|word| word.spelling == b"</s>");
        let ids = Vec::from_iter(ends.map(|word| word.id));
        assert_eq!(ids, [model.sentence_end()], "{name}");
    }
}

#[test]
fn a_binary_cuts_a_probability_over_one() {
    let mut bytes = bytes("tiny.probing.bin");
    let start_backoff = TINY_PROBING_UNIGRAMS + 8 + 4;
    bytes[start_backoff..][..4].copy_from_slice(&9f32.to_le_bytes());

    let model = model(bytes);
    assert_eq!(model.max_log10_prob(), 0.0);
    assert_eq!(scores(&model, "TIRED")[0], 0.0);
}

#[test]
fn a_binary_has_the_words_of_its_arpa_file() {
    let sorted_words = |model: &LanguageModel| {
        let words = model.words();
        let mut words = Vec::from_iter(words.map(|word| (word.spelling.to_vec(), word.log10_prob)));
        words.sort_by(|a, b| a.0.cmp(&b.0));
        words
    };
    let expected = sorted_words(&model(bytes("tiny.arpa")));
    assert!(expected.contains(&(b"ALICE".to_vec(), -1.6947461)));

    for name in TINY_BINARIES {
        let model = model(bytes(name));
        assert_eq!(sorted_words(&model), expected, "{name}");
        assert_eq!(model.bytes(), bytes(name));
        assert_eq!(model.find("<unk>"), Some(model.unknown()));
        for word in model.words() {
            assert_eq!(model.find(word.spelling), Some(word.id));
        }
    }
}

#[test]
fn the_contents_give_the_form_whatever_the_name() {
    let folder = tempfile::tempdir().unwrap();
    let expected = scores(&model(bytes("tiny.arpa")), "OH DEAR");
    for name in ["tiny.arpa", "tiny.trie.bin"] {
        for (index, contents) in [bytes(name), gzip(&bytes(name))].iter().enumerate() {
            let path = folder.path().join(format!("{name}-{index}.txt"));
            std::fs::write(&path, contents).unwrap();
            let opened = LanguageModel::open(&path).unwrap();
            assert_eq!(scores(&opened, "OH DEAR"), expected);
            assert_eq!(scores(&model(&contents[..]), "OH DEAR"), expected);
        }
    }

    for path in [folder.path(), &folder.path().join("absent.arpa")] {
        let message = LanguageModel::open(path).unwrap_err().to_string();
        assert!(message.starts_with(&format!("cannot read {path:?}")));
    }
}

#[test]
fn a_binary_that_cannot_be_used_is_told_its_cure() {
    let patched = |offset: usize, patch: &[u8]| {
        let mut bytes = bytes("tiny.trie-q8-b8-a22.bin");
        bytes[offset..offset + patch.len()].copy_from_slice(patch);
        bytes
    };
    let quantisation = 136 + 8 + 96 * 8;

    check_refused(patched(34, b"incomplete\n\0"), "unfinished; make it again");
    check_refused(patched(49, b"4"), "version 4 of its format");
    check_refused(patched(60, &[0x3f, 0x80, 0, 0]), "another kind of computer");
    check_refused(patched(88, &[21]), "order 21");
    check_refused(patched(96, &[6]), "structure 6");
    check_refused(patched(100, &[0]), "without -v");
    check_refused(patched(104, &[0]), "version 0 of its trie");
    check_refused(patched(116, &[0xff; 8]), "more n-grams than a file holds");
    check_refused(patched(116, &[0; 8]), "not where its header puts them");
    check_refused(patched(136, &[0xff; 8]), "words and of 1-grams disagree");
    check_refused(patched(136, &[94]), "goes on after");
    check_refused(patched(quantisation, &[1]), "version 1 of its quantisation");
    check_refused(patched(quantisation + 1, &[64]), "too many bits");
}
