//! Scores against a dictionary, and what a search relies on: histories, the bound and the reads.

use std::cell::{Cell, RefCell};

use bytemuck::Pod;
use codelets::ngram::{History, WordId};
use codelets::table::{MAX_READ, Table};
use popnn::lm::LanguageModel;
use proptest::prelude::{any, prop, proptest};
use rand::prelude::*;
use tests::device::seeded;
use tests::lm::{PlainModel, random_sentences};

use super::{TINY_BINARIES, bytes, model};

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn scores_have_the_bits_of_the_definition(
        order in prop::sample::select(&[1usize, 2, 3, 4, 6, 20][..]),
        vocabulary in 1..=6usize,
        pruning in prop::sample::select(&[0.0, 0.2, 0.9][..]),
        seed in any::<u64>(),
    ) {
        let rng = &mut SmallRng::seed_from_u64(seed);
        let words = &["A", "B", "<unk>", "C", "1", "é"][..vocabulary];
        let seen = random_sentences(words, 6, order + 4, rng);
        let plain = PlainModel::random(order, words, &seen, pruning, rng);
        let model = model(plain.to_arpa());

        let unseen = random_sentences(&[words, &["ZEPPELIN"]].concat(), 6, 12, rng);
        let joined = seen.concat();
        for sentence in seen.iter().chain(&unseen).chain([&joined]) {
            let scores = model.score_sentence(sentence).unwrap();
            assert_eq!(scores, plain.score_sentence(sentence), "{sentence:?}");
        }
    }
}

#[test]
fn a_clone_shares_its_bytes_with_any_thread() {
    let model = model(bytes("tiny.trie.bin"));
    let clone = model.clone();
    assert_eq!(clone.bytes().as_ptr(), model.bytes().as_ptr());

    let shown = std::thread::spawn(move || format!("{clone:?}"));
    let expected = "LanguageModel { ngram_counts: [96, 146, 146], bytes: 5152, .. }";
    assert_eq!(shown.join().unwrap(), expected);
}

/// The history after some words, from the default one.
fn history_after(model: &LanguageModel, words: &str) -> History<5> {
    let step = |history, word| {
        let id = model.find(word).unwrap();
        let scored = model.layout().score(model.bytes(), &history, id);
        scored.unwrap().history
    };
    words.split(' ').fold(History::default(), step)
}

#[test]
fn a_history_keeps_only_what_can_still_matter() {
    for name in TINY_BINARIES.into_iter().chain(["tiny.arpa"]) {
        let model = model(bytes(name));
        let after = |words| history_after(&model, words);
        let id = |word| model.find(word).unwrap();

        let kept = Vec::from_iter(after("<s> ALICE WAS BEGINNING").words());
        assert_eq!(kept, [id("BEGINNING"), id("WAS")], "{name}");
        assert_eq!(after("DEAR TIRED"), after("TIRED"), "{name}");
        assert_ne!(after("VERY TIRED"), after("TIRED"), "{name}");
        assert_eq!(bytemuck::bytes_of(&after("ALICE <unk>")), [0; 40], "{name}");
    }
}

#[test]
fn a_foreign_id_or_too_short_a_history_gives_no_score() {
    let model = model(bytes("tiny.arpa"));
    let layout = model.layout();
    let last = WordId(layout.words as u32 - 1);
    let long_enough = History::<2>::default();
    let too_short = History::<1>::default();

    assert!(layout.score(model.bytes(), &long_enough, last).is_some());
    assert_eq!(layout.score(model.bytes(), &too_short, last), None);
    let foreign = WordId(last.0 + 1);
    assert_eq!(layout.score(model.bytes(), &long_enough, foreign), None);
}

/// A table that has only the lines which were asked for before the latest exchange.
struct Remote<'a> {
    bytes: &'a [u8],
    /// The lines that were asked for, of which the first `arrived` can be read.
    lines: RefCell<Vec<usize>>,
    arrived: Cell<usize>,
}

impl Table for Remote<'_> {
    fn read<T: Pod>(&self, offset: usize) -> Option<T> {
        assert!(size_of::<T>() <= MAX_READ);
        let ends = [offset, offset + size_of::<T>() - 1];
        ends.iter().for_each(|&end| self.expect(end));

        let lines = self.lines.borrow();
        let has_arrived = |end: usize| lines[..self.arrived.get()].contains(&(end / MAX_READ));
        let is_here = ends.into_iter().all(has_arrived);
        self.bytes.read(offset).filter(|_| is_here)
    }

    fn expect(&self, offset: usize) {
        self.lines.borrow_mut().push(offset / MAX_READ);
    }
}

/// The mean number of exchanges that it takes to score a word after `context`.
fn mean_exchanges(model: &LanguageModel, context: &str) -> f64 {
    let layout = model.layout();
    let history = history_after(model, context);
    let mut exchanges = 0;
    for word in model.words() {
        let remote = Remote {
            bytes: model.bytes(),
            lines: RefCell::default(),
            arrived: Cell::new(0),
        };
        let expected = layout.score(model.bytes(), &history, word.id).unwrap();
        let scored = (0..100).find_map(|_| {
            layout.score(&remote, &history, word.id).or_else(|| {
                remote.arrived.set(remote.lines.borrow().len());
                exchanges += 1;
                None
            })
        });
        assert_eq!(scored, Some(expected));
    }
    f64::from(exchanges) / model.words().count() as f64
}

#[test]
fn a_query_can_wait_for_its_reads_and_seldom_waits_twice_on_hash_tables() {
    for name in TINY_BINARIES {
        let exchanges = mean_exchanges(&model(bytes(name)), "ALICE WAS");
        assert!(exchanges < 4.0, "{name}: {exchanges}");
    }
    let exchanges = mean_exchanges(&model(bytes("tiny.arpa")), "ALICE WAS");
    assert!(exchanges < 1.8, "{exchanges}");
}
