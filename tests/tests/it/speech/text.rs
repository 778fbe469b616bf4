//! Language models and hotwords, against a text's score by its definition.

use anyhow::Result;
use ndarray::Array2;
use poplar_sim::Target;
use popnn::Strategy;
use popnn::ctc::{Alphabet, Params, Scoring, TextError, TextParams, Unit, Vocabulary};
use popnn::lm::LanguageModel;
use rand::prelude::*;
use tests::ctc::{all_labellings, log_softmax};
use tests::lm::{PlainModel, random_sentences};
use tests::speech::{Text, TextScore};

use super::{Job, check_cases, host, logits, params};

/// `A` and `a`, and `!`, have the same low bits, which is all that the masks of a trie tell apart.
const VOCABULARIES: [&[&str]; 6] = [
    &["|", "A", "T", "É"],
    &["▁A", "▁T", "AT", "É", "▁", "A"],
    &["A</w>", "T", "É</w>", "A", "TA</w>", "T</w>"],
    &["A", "##T", "##A", "T", "É", "##É"],
    &[" ", "A", "T", "A T", " É A ", "É"],
    &["|", "A", "T", "É", "a", "!"],
];
const WORDS: [&str; 9] = ["A", "AT", "TA", "TAT", "É", "ATÉ", "T", "a!", "Aa"];
const HOTWORDS: [&str; 7] = ["TT", "A", "A T", "T A", "A T A", "AÉ", "AT AT"];

fn alphabet_of(tokens: &[&str]) -> Alphabet {
    let vocabulary = Vocabulary::from_tokens(tokens.iter().copied());
    vocabulary.alphabet(tokens.len() + 1, Some(0)).unwrap()
}

/// A vocabulary with a random way to score its text.
pub(super) struct Language {
    pub(super) alphabet: Alphabet,
    score: TextScore,
    pub(super) scoring: Scoring,
}

impl Language {
    pub(super) fn random(rng: &mut SmallRng) -> Result<Self> {
        let tokens = *VOCABULARIES.choose(rng).unwrap();
        let alphabet = alphabet_of(tokens);
        let is_of_tokens = rng.random_bool(0.25) && !tokens.contains(&" ");
        let words: Vec<&str> = match is_of_tokens {
            true => tokens[1..].to_vec(),
            false => WORDS
                .into_iter()
                .filter(|word| alphabet.can_spell(word))
                .collect(),
        };

        let order = *[1, 2, 3, 8].choose(rng).unwrap();
        let sentences = random_sentences(&words, 12, 9, rng);
        let model = PlainModel::random(order, &words, &sentences, 0.2, rng);
        let count = rng.random_range(0..4);
        let hotwords = HOTWORDS
            .sample(rng, count)
            .filter(|phrase| alphabet.can_spell(phrase));
        let score = TextScore {
            model: rng.random_bool(0.8).then_some(model),
            is_of_tokens,
            alpha: rng.random_range(0.0..1.0f32).into(),
            beta: rng.random_range(-1.0..2.0f32).into(),
            spelling_cost: rng.random_range(0.0..2.0f32).into(),
            hotwords: hotwords.map(|&phrase| phrase.into()).collect(),
            hotword_weight: rng.random_range(-1.0..2.0f32).into(),
        };

        let arpa = score.model.as_ref().map(|model| model.to_arpa().into());
        let text = TextParams {
            model: arpa.map(LanguageModel::from_bytes).transpose()?,
            unit: if is_of_tokens {
                Unit::Token
            } else {
                Unit::Word
            },
            alpha: score.alpha as f32,
            beta: score.beta as f32,
            spelling_cost: score.spelling_cost as f32,
            hotwords: score.hotwords.clone(),
            hotword_weight: score.hotword_weight as f32,
        };
        Ok(Self {
            scoring: Scoring::text(&alphabet, &text)?,
            alphabet,
            score,
        })
    }

    fn text(&self, labels: &[u32]) -> Text<'_> {
        let spellings = labels
            .iter()
            .map(|&label| self.alphabet.spelling(label).unwrap());
        let tokens = labels
            .iter()
            .map(|&label| self.alphabet.token(label).unwrap());
        Text {
            tokens: tokens.collect(),
            text: String::from_utf8(spellings.flatten().copied().collect()).unwrap(),
        }
    }

    fn job<'a>(&'a self, logits: &'a Array2<f32>, params: Params) -> Job<'a> {
        Job {
            logits: logits.view(),
            params,
            scoring: Some(&self.scoring),
        }
    }
}

#[test]
fn a_beam_that_drops_nothing_scores_every_labelling() -> Result<()> {
    for seed in 0..40 {
        let rng = &mut SmallRng::seed_from_u64(seed);
        let language = Language::random(rng)?;
        let logits = logits(4, language.alphabet.classes(), 0.0, rng);
        let all = all_labellings(log_softmax(logits.view()).view(), 0);

        let found = (language.job(&logits, params(1600, 1600))).run(&host(), Strategy::Auto)?;
        assert_eq!(found.len(), all.len());
        assert!(found.is_sorted_by(|a, b| a.total >= b.total));
        for path in found {
            let total = all[&path.labels] + language.score.total(&language.text(&path.labels));
            let is_close = (f64::from(path.total) - total).abs() < 1e-4;
            assert!(
                is_close,
                "{path:?} is not {total} under {:?}",
                language.score
            );
        }
    }
    Ok(())
}

#[test]
fn a_narrow_search_is_exact_for_its_ranking() {
    check_cases(80, |device, rng| {
        let language = Language::random(rng)?;
        let logits = logits(
            rng.random_range(1..22),
            language.alphabet.classes(),
            4.0,
            rng,
        );
        let width = *[1, 2, 3, 8, 17].choose(rng).unwrap();
        let job = language.job(&logits, params(width, width));

        let rank = |labels: &[u32]| language.score.rank(&language.text(labels));
        let total = |labels: &[u32]| language.score.total(&language.text(labels));
        Ok(job.agrees(&job.run_everywhere(device)?, &rank, &total))
    });
}

/// Logits that leave no doubt about some labels.
pub(super) fn certain(labels: &[u32], classes: usize) -> Array2<f32> {
    let mut logits = Array2::from_elem([2 * labels.len(), classes], f32::NEG_INFINITY);
    for (position, &label) in labels.iter().enumerate() {
        logits[[2 * position, label as usize]] = 1.0;
        logits[[2 * position + 1, 0]] = 1.0;
    }
    logits
}

fn capitals() -> Alphabet {
    let letters = Vec::from_iter(('A'..='Z').chain(['|', '\'']).map(String::from));
    alphabet_of(&Vec::from_iter(letters.iter().map(String::as_str)))
}

#[test]
fn every_kind_of_file_scores_alike_on_an_ipu() -> Result<()> {
    let alphabet = capitals();
    let sentence = ["ALICE", "WAS", "NOT", "A", "ZEBRA"];
    let logits = certain(&alphabet.spell(&sentence.join(" "))?, alphabet.classes());

    for file in ["arpa", "probing.bin", "trie.bin", "trie-q4-b3-a22.bin"] {
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/data/lm");
        let model = LanguageModel::open(format!("{folder}/tiny.{file}"))?;
        let expected = model.score_sentence(sentence)?.iter().sum::<f32>() * 10f32.ln();
        let text = TextParams {
            model: Some(model),
            alpha: 1.0,
            spelling_cost: 0.0,
            ..TextParams::default()
        };

        let job = Job {
            logits: logits.view(),
            params: params(4, 1),
            scoring: Some(&Scoring::text(&alphabet, &text)?),
        };
        let found = job.run_everywhere(&Target::mk2().into())?;
        assert!((found[0].total - expected).abs() < 1e-4, "{file}");
    }
    Ok(())
}

fn unigrams(words: &[(&str, f32)]) -> Option<LanguageModel> {
    let lines = String::from_iter(
        words
            .iter()
            .map(|(word, score)| format!("{score} {word}\n")),
    );
    let count = words.len() + 3;
    let arpa = format!(
        "\\data\\\nngram 1={count}\n\\1-grams:\n-9 <unk>\n-99 <s>\n0 </s>\n{lines}\\end\\\n"
    );
    Some(LanguageModel::from_bytes(arpa.into()).unwrap())
}

fn total_of(text: &str, params: &TextParams) -> Result<f32> {
    let alphabet = capitals();
    let logits = certain(&alphabet.spell(text)?, alphabet.classes());
    let job = Job {
        logits: logits.view(),
        params: super::params(2, 1),
        scoring: Some(&Scoring::text(&alphabet, params)?),
    };
    Ok(job.run(&host(), Strategy::Auto)?[0].total)
}

#[test]
fn words_and_hotwords_are_folded_to_the_alphabet() -> Result<()> {
    let cased = TextParams {
        model: unigrams(&[("Rose", -3.0), ("rose", -1.0), ("ROSE", -2.0)]),
        alpha: 1.0,
        ..TextParams::default()
    };
    assert!((total_of("ROSE", &cased)? + 10f32.ln()).abs() < 1e-5);

    let typed = TextParams {
        hotwords: ["  o’Neil\troad ", "", "O'NEIL ROAD"]
            .map(String::from)
            .into(),
        hotword_weight: 1.0,
        ..TextParams::default()
    };
    assert_eq!(total_of("AN O'NEIL ROAD", &typed)?, 11.0);
    assert_eq!(total_of("AN O'NEIL ROADS", &typed)?, 0.0);
    Ok(())
}

#[test]
fn what_cannot_be_scored_is_named() {
    let error_of = |text: TextParams| Scoring::text(&capitals(), &text).unwrap_err();
    let with_hotword = |hotword: &str| TextParams {
        hotwords: vec!["FINE".into(), hotword.into()],
        ..TextParams::default()
    };
    for hotword in ["R2D2", "SAINT-MALO", "C++", "ÉTÉ"] {
        assert!(
            error_of(with_hotword(hotword))
                .to_string()
                .contains(hotword)
        );
    }
    let endless = error_of(with_hotword(&"A ".repeat(600)));
    assert!(matches!(endless, TextError::LongHotword { .. }));

    let greek = TextParams {
        model: unigrams(&[("και", -1.0)]),
        ..TextParams::default()
    };
    assert_eq!(error_of(greek.clone()), TextError::NoWordIsSpelt);
    let unit = Unit::Token;
    assert_eq!(
        error_of(TextParams { unit, ..greek }),
        TextError::NoTokenIsAWord
    );

    for alpha in [-1.0, f32::NAN, f32::INFINITY] {
        let error = error_of(TextParams {
            alpha,
            ..TextParams::default()
        });
        assert!(error.to_string().starts_with("alpha is"));
    }

    let logits = Array2::ones([2, 5]);
    let job = Job {
        logits: logits.view(),
        params: params(2, 1),
        scoring: Some(&Scoring::text(&capitals(), &TextParams::default()).unwrap()),
    };
    let error = job.run(&host(), Strategy::Auto).unwrap_err();
    assert!(error.to_string().contains("5 classes"));
}
