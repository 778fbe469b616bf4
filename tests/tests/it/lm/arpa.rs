//! ARPA files as toolkits write them and as users save them, and the messages for wrong ones.

use super::{bytes, check_refused, gzip, model, scores, text};

const SMALL: &str = "\\data\\
ngram 1=5
ngram 2=3

\\1-grams:
-2\t<unk>
-99\t<s>\t-0.25
-1\t</s>
-0.5\tA\t-0.125
-0.75\tAT\t-0.5

\\2-grams:
-0.25\t<s> AT
-0.375\tAT A
-0.0625\tA </s>

\\end\\
";

#[track_caller]
fn edited(from: &str, to: &str) -> String {
    assert!(SMALL.contains(from), "{from:?}");
    SMALL.replace(from, to)
}

#[test]
fn a_saved_file_scores_as_the_clean_one() {
    let utf_16 = format!("\u{feff}{SMALL}");
    let utf_16 = Vec::from_iter(utf_16.encode_utf16().flat_map(u16::to_le_bytes));
    let (first_half, second_half) = SMALL.as_bytes().split_at(SMALL.len() / 2);
    let texts = [
        SMALL.into(),
        format!("\u{feff}{SMALL}"),
        format!("# Input file: books.txt\nMade with ngram 1=2\n\n{SMALL}\n\n"),
        SMALL.trim_end().into(),
        edited("\n", "\r\n"),
        edited("\n", " \t\n\n  "),
        edited("\n\n", "\n"),
        edited("\t", "   "),
        edited(" ", "\t"),
        edited("ngram 1=5", "ngram  1=       5"),
        edited("ngram 1=5", "ngram 1=4"),
        edited("ngram 2=3", "ngram 2=3\nngram 3=0"),
        edited("<unk>", "<UNK>"),
        edited("-99", "-inf"),
        edited("-0.375", "-3.75E-001"),
        edited("</s>\n", "</s>\t0\n"),
        edited("AT A\n", "AT A\t-7\n"),
        edited("AT A\n", "AT A\n-5\tAT A\n"),
        edited("\t</s>\n", "\t</s>\n-5\t</s>\t-5\n"),
    ];
    let binary = [utf_16, [gzip(first_half), gzip(second_half)].concat()];

    for file in texts.map(String::into_bytes).into_iter().chain(binary) {
        let model = model(&file[..]);
        let shown = String::from_utf8_lossy(&file);
        assert_eq!(scores(&model, "AT A"), [-0.25, -0.375, -0.0625], "{shown}");
        assert_eq!(scores(&model, "A X"), [-0.75, -2.125, -1.0], "{shown}");
        assert_eq!(model.words().count(), 5, "{shown}");
    }
}

#[test]
fn a_missing_marker_is_an_unknown_word() {
    let no_unknown = model(edited("<unk>", "B"));
    assert_eq!(scores(&no_unknown, "X"), [-100.25, -1.0]);

    let no_end = model(edited("</s>", "B"));
    assert_eq!(no_end.sentence_end(), no_end.unknown());
    assert_eq!(scores(&no_end, "AT"), [-0.25, -2.5]);

    let no_start = model(edited("<s>", "B"));
    assert_eq!(no_start.sentence_start(), no_start.unknown());
    assert_eq!(scores(&no_start, "AT"), [-0.75, -1.5]);
}

#[test]
fn a_weight_at_either_extreme_gives_a_finite_score() {
    for zero in ["-inf", "-Infinity", "-3.40282e+38", "-1e99"] {
        assert_eq!(scores(&model(edited("-0.375", zero)), "AT A")[1], -99.0);
        assert_eq!(scores(&model(edited("-0.125", zero)), "A A")[1], -99.5);
    }
    assert_eq!(scores(&model(edited("-0.375", "1e-7")), "AT A")[1], 0.0);
}

#[test]
fn only_a_positive_backoff_lifts_the_bound() {
    assert_eq!(model(SMALL).max_log10_prob(), 0.0);

    let lifted = model(edited("-0.125", "2"));
    assert_eq!(scores(&lifted, "A A")[1], 1.5);
    assert_eq!(lifted.max_log10_prob(), 2.0);
}

#[test]
fn a_word_is_any_bytes_but_ascii_spaces() {
    let words: [&[u8]; 5] = [b"caf\xe9", b"\xc2\xa0", b"-1.5", b"\\end\\", b"#"];
    for word in words {
        let parts = Vec::from_iter(SMALL.split("AT").map(str::as_bytes));
        let model = model(parts.join(word));
        let scores = model.score_sentence([word, b"A"]).unwrap();
        assert_eq!(scores, [-0.25, -0.375, -0.0625]);
    }
}

#[test]
fn a_wrong_line_is_named() {
    let long_word = "A".repeat(2 << 20);
    for (from, to, expected) in [
        ("ngram 1=5\n", "", "line 2 of the language model should be"),
        ("2=3", "2=-3", "should be \"ngram 2=COUNT\", but is"),
        ("\\2-grams:", "\\3-grams:", "line 12 of the language"),
        ("ngram 2=3\n", "", "line 11 of the language model should be"),
        ("-0.375", "-0,375", "\"-0,375\" where its probability"),
        ("-0.375", "nan", "line 14 of the language model has \"nan\""),
        ("-0.125", "inf", "\"inf\" where its back-off"),
        ("-0.75", "0.75", "must be a logarithm"),
        ("AT A\n", "AT\n", "should be a 2-gram"),
        ("AT A\n", "AT A 0 0\n", "should be a 2-gram"),
        ("AT A\n", "AT \x1b[2J\n", "\"\\u{1b}[2J\", which no 1-gram"),
        ("AT A\n", &long_word, "longer than the limit of 1 MiB"),
        ("\\end\\\n", "\\end\\\n\\data\\\n", "follows \\end\\"),
        ("\\data\\", "iARPA\n\n\\data\\", "compile-lm"),
        ("\n", "\r", "lone CR"),
        ("2=3", "2=4", "2-grams end short at line 17, after 3 of 4"),
        ("1=5", "1=999999999999999", "write \"ngram 1=5\""),
    ] {
        check_refused(edited(from, to), expected);
    }

    let counts = String::from_iter((1..=21).map(|order| format!("ngram {order}=0\n")));
    check_refused(format!("\\data\\\n{counts}"), "the limit is order 20");
}

#[test]
fn another_kind_of_file_is_shown_by_its_start() {
    let pointer = "version https://git-lfs.github.com/spec/v1\nsize 863000000\n";
    check_refused(pointer, "it starts \"version https://git-lfs");
    check_refused(b"BZh91AY&SY\x00\xff", "plain or gzipped; it starts \"BZh");
    check_refused(vec![0; 4 << 20], "it starts \"\\0\\0");
    check_refused("\n", "it is empty");
}

#[test]
fn a_cut_file_names_the_section_that_ends_short() {
    let arpa = text("tiny.arpa");
    let cut_at = |marker: &str, past: usize| &arpa[..arpa.find(marker).unwrap() + past];

    check_refused(cut_at("ngram 2", 3), "cut short before its 1-grams");
    check_refused(cut_at("ALICE", 2), "after 3 of its 96 1-grams");
    check_refused(cut_at("\\2-grams:", 10), "after 0 of its 146 2-grams");
    check_refused(cut_at("\\end\\", 0), "146 of its 146 3-grams, with no");

    let packed = gzip(&bytes("tiny.arpa"));
    check_refused(&packed[..packed.len() - 200], "of its 146 3-grams");
    check_refused(&packed[..packed.len() - 2], "to its end");

    let mut wrong_checksum = packed.clone();
    wrong_checksum[packed.len() - 6] ^= 1;
    check_refused(wrong_checksum, "checksum");
}
