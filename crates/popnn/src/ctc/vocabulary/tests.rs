//! Each form of file, as its toolkit writes it and as editors leave it.

use std::fs;

use super::*;

/// Spells every class in order.
fn spell(
    vocabulary: &Vocabulary,
    classes: usize,
    blank: Option<usize>,
) -> Result<String, VocabularyError> {
    let labels = Vec::from_iter(0..classes as u32);
    Ok(vocabulary.alphabet(classes, blank)?.text(&labels))
}

fn spell_text(text: &str, classes: usize, blank: Option<usize>) -> Result<String, VocabularyError> {
    spell(&Vocabulary::parse(text)?, classes, blank)
}

/// A file's text, the model's classes, the blank if it must be given, and all the classes spelt.
const FORMS: &[(&str, usize, Option<usize>, &str)] = &[
    // One token a line.
    ("<blank>\na\n \nb\n", 4, None, "a b"),
    ("a\nb\n[pad]\n", 3, None, "ab"),
    ("_\na\nb\n", 3, Some(0), "ab"),
    ("\na\nb\n", 3, Some(0), "ab"),
    ("a\nb\n", 3, Some(0), "ab"),
    ("a\nb\n", 3, Some(1), "ab"),
    ("<pad>\nb\n", 3, Some(2), "<pad>b"),
    ("0\n1\n2\n", 4, Some(0), "012"),
    ("<blank>\na\n\u{3000}\n \n", 4, None, "a\u{3000}"),
    ("[PAD]\n{\n", 2, None, "{"),
    // A token and its class.
    ("<blk> 0\n▁no 2\nw 3\n▁lo 1\n", 4, None, "lo now"),
    ("<blk>\t0\n1\t2\n0\t1\n", 3, None, "01"),
    (
        "a 0\n  1\nb 2\n\u{3000} 3\n<blk> 4\n",
        5,
        None,
        "a b\u{3000}",
    ),
    ("<blk> 0\na 1\n#0 2\n#1 3\n", 2, None, "a"),
    ("a 1\nb 2\n", 3, Some(0), "ab"),
    // Scores, of a Unigram model and of a BPE model.
    ("<unk>\t0\n▁a\t-2.5\nb\t-1e-05\n", 4, Some(3), "<unk> ab"),
    ("<pad>\t0\na\t-0\n7\t-1\n", 3, None, "a7"),
    ("a\t0\nb\t0\n", 3, Some(2), "ab"),
    // Counts. Those of the last two could be classes, until the model tells.
    ("| 94\nE 51\n", 6, Some(0), "<pad></s><unk> E"),
    ("0 1\n1 1\n", 6, Some(0), "<pad></s><unk>01"),
    (
        "<s> 1 #fairseq:overwrite\na 1\n",
        6,
        Some(1),
        "<s></s><unk><s>a",
    ),
    ("a 2\nb 1\n", 6, Some(0), "<pad></s><unk>ab"),
    ("a 2\nb 1\n", 3, Some(0), "ba"),
    // JSON.
    ("[\"_\",\n\"a\",\n\" \",\n\"b\"]\n", 4, Some(0), "a b"),
    (
        "{\"b\": 2,\n\"\\u00e9\": 1,\n\"<pad>\": 0}\n",
        3,
        None,
        "éb",
    ),
    (r#"{"model": 1.0, "vocab": 0}"#, 3, Some(0), "vocabmodel"),
    (r#"{"eng": {"<pad>": 0, "a": 1}}"#, 2, None, "a"),
    (
        r#"{"added_tokens": [{"id": 0, "content": "<pad>"}, {"id": 3, "content": "<mask>"}],
            "model": {"type": "Unigram", "vocab": [["<pad>", 0.0], ["▁a", -2.0], ["▁b", -3]]}}"#,
        3,
        None,
        "a b",
    ),
    (
        r#"{"model": {"type": "WordPiece", "vocab": {"[PAD]": 0, "a": 1, "b": 2}}}"#,
        3,
        None,
        "a b",
    ),
    (
        r#"{"decoder": {"type": "Sequence", "decoders": [{"type": "ByteLevel"}]},
            "added_tokens": [{"id": 2, "content": "<pad>"}],
            "model": {"vocab": {"Ã": 0, "©": 1}}}"#,
        3,
        None,
        "é",
    ),
];

#[test]
fn every_form_reads_the_same_however_it_was_saved() {
    let edits: [fn(&str) -> String; 8] = [
        |text| text.into(),
        |text| format!("\u{feff}{text}"),
        |text| text.replace('\n', "\r\n"),
        |text| text.replace('\n', "\r"),
        |text| text.trim_end_matches('\n').into(),
        |text| format!("{text}\n\n"),
        |text| format!("{text}  \n\t\n"),
        |text| text.replace('\n', " \t\n") + " \t\n",
    ];
    for &(text, classes, blank, spelt) in FORMS {
        for saved in edits.map(|edit| edit(text)) {
            let result = spell_text(&saved, classes, blank).map_err(|error| error.to_string());
            assert_eq!(result.as_deref(), Ok(spelt), "{saved:?}");
        }
    }
}

#[test]
fn tokens_spell_spaces_pieces_and_bytes() {
    let cases: &[(&[&str], &str)] = &[
        (&["|", "a", "|", "b", "|"], "a b"),
        (&["a", "|", "b", "▁c"], "a|b c"),
        (&["a", "|", "<SPACE>", "b"], "a| b"),
        (&["a", "|", "~"], "a|~"),
        (&["a", "|", "b", "\u{3000}"], "a b\u{3000}"),
        (&["play", "##ing", "|", "#", "###", "##"], "playing | ## ##"),
        (&["▁a", "##", "####", "b"], "a######b"),
        (&["▁caf", "<0xC3>", "<0xA9>", "<0xC3>"], "café\u{fffd}"),
        (
            &["Ġcaf", "Ã", "©", "Ċ", "##x", "Ġâ", "Ĥ¬", "Ń"],
            "café\n##x €\u{fffd}",
        ),
        (&["a", "Ġcaf", "é"], "a café"),
        (&["Ġ", "ġ", "|", "ż"], "Ġġ ż"),
        (&["lo", "w</w>", "er</w>"], "low er"),
    ];
    for &(tokens, spelt) in cases {
        let vocabulary = Vocabulary::from_tokens(tokens.iter().copied());
        assert_eq!(
            spell(&vocabulary, tokens.len() + 1, Some(0)).unwrap(),
            spelt
        );
    }
}

#[test]
fn a_label_that_is_no_class_is_a_replacement_character() {
    let alphabet = Vocabulary::from_tokens(["a"]).alphabet(2, Some(1)).unwrap();
    assert_eq!(alphabet.text(&[0, 2]), "a\u{fffd}");
}

#[test]
fn a_space_is_added_after_the_last_token() {
    for (text, classes) in [
        ("a\n|\n", 4),
        ("a\n|\n \n", 4),
        ("a\n|\n \n", 5),
        ("<blank>\na\n|\n\n", 4),
    ] {
        let vocabulary = Vocabulary::parse(text).unwrap().with_space();
        let alphabet = vocabulary.alphabet(classes, Some(0)).unwrap();
        assert_eq!(
            alphabet.text(&[1, classes as u32 - 1, 2]),
            "a |",
            "{text:?}"
        );
    }

    for (classes, would_fit) in [(4, true), (5, false)] {
        let error = spell_text("a\nb\n", classes, Some(0)).unwrap_err();
        assert!(
            matches!(error, VocabularyError::Count { lacks_space, .. } if lacks_space == would_fit)
        );
    }
}

#[test]
fn a_vocabulary_that_could_misspell_is_refused() {
    let cases = [
        ("", 3, Some(0), "has 0 tokens"),
        ("a\n", 3, Some(0), "1 tokens, but the data has 3"),
        ("<blank>\na\n", 3, None, "2 tokens with the blank"),
        ("a\nb\n", 3, Some(3), "not one of the 3 classes"),
        ("a\nb\n", 3, None, "no token"),
        ("<blank>\n<pad>\na\n", 3, None, "(class 0) or \"<pad>\""),
        ("<s>\n<pad>\na\n", 3, None, "\"<s>\" (class 0) or"),
        ("| 94\nE 51\n", 6, None, "\"<s>\" (class 0) or"),
        ("a\n\nb\n", 3, Some(0), "line 2 of the vocabulary is empty"),
        (
            "a 0\nb\nc 2\n",
            3,
            Some(0),
            "line 2 of the vocabulary is \"b\"",
        ),
        ("0 a\n1 b\n2 c\n", 3, Some(0), "several columns"),
        ("a\0\n\0b\0\n\0", 3, Some(0), "UTF-16"),
        ("a 0\nb 1\n", 6, Some(0), "has 2 tokens"),
        ("<blk> 0\na 1\nb 1\n", 3, None, "class 1 to both"),
        ("<blk> 7\na 0\nb 1\n", 3, None, "jump to 7"),
        ("a 0\nb 2\n", 3, Some(0), "leave class 1 without"),
        (
            r#"{"a": 0, "b": -1}"#,
            3,
            Some(0),
            "-1 where the class of \"b\"",
        ),
        (r#"{"0": "a"}"#, 3, Some(0), "the string \"a\" where"),
        (
            r#"[["a", 1], ["b", 0]]"#,
            3,
            Some(0),
            "a list where a token",
        ),
        (
            r#"{"x": {}, "y": {}}"#,
            3,
            Some(0),
            "languages: \"x\", \"y\"",
        ),
        (
            r#"{"\u001b": 0, "\u009b": 0}"#,
            3,
            Some(0),
            r#""\u{1b}" and "\u{9b}""#,
        ),
    ];
    for (text, classes, blank, cause) in cases {
        let message = spell_text(text, classes, blank).unwrap_err().to_string();
        assert!(message.contains(cause), "`{message}` lacks `{cause}`");
    }
}

#[test]
fn added_tokens_fill_the_classes_that_are_left_over() {
    let folder = tempfile::tempdir().unwrap();
    let files = ["vocab.json", "added_tokens.json"].map(|name| folder.path().join(name));
    fs::write(&files[0], r#"{"[PAD]": 0, "a": 1}"#).unwrap();
    fs::write(&files[1], r#"{"[PAD]": 0, "b": 2, "<pad>": 3}"#).unwrap();

    let vocabulary = Vocabulary::read(&files[0]).unwrap();
    assert_eq!(vocabulary.files(), files);
    assert_eq!(spell(&vocabulary, 2, None).unwrap(), "a");
    assert_eq!(spell(&vocabulary, 3, None).unwrap(), "ab");
    assert_eq!(spell(&vocabulary, 4, Some(3)).unwrap(), "[PAD]ab");
}

#[test]
fn a_language_is_chosen_by_name() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("vocab.json");
    let read = |text: &str, language| {
        fs::write(&path, text).unwrap();
        let vocabulary = Vocabulary::read_language(&path, language);
        vocabulary.map_err(|error| error.to_string())
    };

    let both = r#"{"eng": {"y": 0}, "deu": {"j": 0}}"#;
    assert_eq!(spell(&read(both, "deu").unwrap(), 2, Some(1)).unwrap(), "j");
    assert!(read(both, "fra").unwrap_err().contains(r#""deu", "eng""#));
    assert!(
        read(r#"{"y": 0}"#, "eng")
            .unwrap_err()
            .contains("not divided")
    );
    assert!(
        read(r#"{"y": 0"#, "eng")
            .unwrap_err()
            .contains("not valid JSON")
    );
}

/// An alphabet of tokens that are separated by commas, with the blank after them.
fn alphabet(tokens: &str) -> Alphabet {
    let count = tokens.split(',').count();
    let vocabulary = Vocabulary::from_tokens(tokens.split(','));
    vocabulary.alphabet(count + 1, Some(count)).unwrap()
}

#[test]
fn typed_text_is_spelt_by_the_longest_tokens_that_lead_somewhere() {
    // The tokens, a text, and the tokens that spell it.
    let cases = [
        ("|,A,T", " A, \t tt. \r\n– a|t", "A | T T | A | T"),
        ("|,a,t,<UNK>,[PAD]", "AT <UNK> “t”", "a t | <UNK> | t"),
        ("|,A,a", "A\u{a0}a\u{ad}a", "A | a a"),
        ("|,A,'", "a’a`a", "A ' A ' A"),
        ("|,A,’", "a'a", "A ’ A"),
        ("|,A", "aʼa", "A A"),
        ("|,É,E", "é e\u{301}", "É | É"),
        ("|,e,\u{301}", "É e\u{301}", "e \u{301} | e \u{301}"),
        ("\u{9df}", "\u{9df}\u{9af}\u{9bc}", "\u{9df} \u{9df}"),
        ("A,S,ß", "aß", "A ß"),
        ("A,S", "aß", "A S S"),
        ("i,z", "İZ", "i z"),
        ("你,好", "你 好。", "你 好"),
        ("▁,▁a,▁ab,bc,a,b", "abc ab b", "▁a bc ▁ab ▁ b"),
        ("▁,a", "a a", "a ▁ a"),
        ("▁b,a", "a b", "a ▁b"),
        ("▁it,'s", "it's it'", "▁it 's ▁it"),
        ("play,##ing,##s,s", "playing s", "play ##ing s"),
        ("lo,w</w>,w,er</w>", "low lower", "lo w</w> lo w er</w>"),
        (
            "<0x61>,<0x41>,a,▁caf,<0xC3>,<0xA9>",
            "Cafe\u{301}a",
            "▁caf <0xC3> <0xA9> a",
        ),
        ("▁a,b", "...", ""),
    ];
    for (tokens, text, expected) in cases {
        let alphabet = alphabet(tokens);
        let labels = alphabet.spell(text).unwrap();
        let spelt = Vec::from_iter(labels.iter().flat_map(|&label| alphabet.token(label)));
        assert_eq!(spelt.join(" "), expected, "{text:?}");
    }
}

#[test]
fn text_that_cannot_be_spelt_is_refused_with_its_character_and_line() {
    let cases = [
        ("|,A,E", "a\r\rae\u{301}!", "line 3 has 'é' (U+00E9) in"),
        ("|,A", "a a7", "'7' (U+0037) in \"a7\""),
        ("|,A", "a\n\u{1b}", "line 2 has '\\u{1b}'"),
        ("▁a,b", "a\nb", "line 2 has 'b'"),
        ("▁a,<0xC3>", "aé", "'é'"),
        ("a,aa", &("a".repeat(500) + "b"), "'b'"),
    ];
    for (tokens, text, cause) in cases {
        let message = alphabet(tokens).spell(text).unwrap_err().to_string();
        assert!(message.contains(cause), "`{message}` lacks `{cause}`");
    }
}

#[test]
fn each_entry_has_one_line() {
    let alphabet = alphabet("a,b");
    for text in ["a\n\nb", "\u{feff}a\r\n\r\nb \r\n \r\n", "a\r\rb\r"] {
        let lines = alphabet.spell_lines(text, 3).unwrap();
        assert_eq!(lines, [&[0][..], &[], &[1]]);
    }
    assert_eq!(alphabet.spell_lines("a\n\n", 2).unwrap(), [&[0][..], &[]]);

    for entries in [1, 3] {
        let error = alphabet.spell_lines("a\nb\n", entries).unwrap_err();
        assert_eq!(error, SpellingError::Lines { lines: 2, entries });
    }
}

#[test]
fn only_the_very_text_of_some_labelling_can_be_spelt() {
    let alphabet = alphabet("▁a,▁ab,bc,'s");
    for text in ["", "abc", "ab's a", "bc"] {
        assert!(alphabet.can_spell(text), "{text}");
    }
    for text in ["A", "a.", "a'", "c", "a bc"] {
        assert!(!alphabet.can_spell(text), "{text}");
    }
}
