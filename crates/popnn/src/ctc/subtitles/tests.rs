//! Where cues break, what holds for all of them, and the very text of each kind of file.

use unicode_width::UnicodeWidthStr;

use super::*;

fn word(text: &str, start: u32, end: u32) -> Word {
    Word {
        text: text.into(),
        start,
        end,
        confidence: 0.75,
        is_joined: false,
    }
}

fn subtitles(words: &[Word], frame_seconds: f64) -> Subtitles {
    let mut subtitles = Subtitles::new(FrameLength::from_seconds(frame_seconds).unwrap());
    subtitles.append(words, u32::MAX);
    subtitles
}

/// The cues of words that take 0.2 s each. A `_` is a pause of that length.
fn cues_of(speech: &str) -> Vec<String> {
    let timed = (0..).zip(speech.split(' '));
    let spoken = timed.filter(|&(_, text)| text != "_");
    let words = Vec::from_iter(spoken.map(|(at, text)| word(text, at, at + 1)));
    let cues = subtitles(&words, 0.2).cues;
    cues.iter().map(|cue| cue.lines.join("/")).collect()
}

#[test]
fn cues_break_at_pauses_and_leave_no_word_alone() {
    assert_eq!(cues_of("yes _ _ _ _ _ no"), ["yes", "no"]);
    assert_eq!(cues_of("well _ _ _ it is so"), ["well it is so"]);
    assert_eq!(
        cues_of("the little boat came back _ _ _ before the storm broke"),
        ["the little boat came back", "before the storm broke"]
    );
    assert_eq!(
        cues_of("The little boat came back. Then the storm broke."),
        ["The little boat came back.", "Then the storm broke."]
    );

    // One word more than a cue holds, with no pause and with a slight one.
    let words = |count| vec!["word"; count].join(" ");
    let halves = cues_of(&words(17));
    assert_eq!(halves, [words(8), format!("{}/{}", words(4), words(5))]);
    let paused = cues_of(&format!("{} _ {}", words(5), words(12)));
    assert_eq!(paused, [words(5), format!("{0}/{0}", words(6))]);
}

#[test]
fn any_speech_gives_readable_cues_that_have_all_its_words() {
    let mut state = 1u32;
    let mut below = |limit: u32| {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        (state >> 16) % limit
    };

    for frame_seconds in [1e-6, 0.02, 0.08, 3.0] {
        let mut time = 1;
        let mut words = Vec::new();
        for _ in 0..500 {
            // Some words overlap the one before, as those do that share a label.
            let start = time - 1 + below(4).pow(3);
            time = start + 1 + below(20);
            let letter = ["a", "語"][below(2) as usize];
            words.push(Word {
                is_joined: below(3) == 0,
                ..word(&letter.repeat(1 + below(12) as usize), start, time)
            });
        }

        let cues = subtitles(&words, frame_seconds).cues;
        assert!(cues.windows(2).all(|two| two[0].end_ms <= two[1].start_ms));
        for cue in &cues {
            assert!((1..=7000).contains(&(cue.end_ms - cue.start_ms)), "{cue:?}");
            assert!((1..=2).contains(&cue.lines.len()), "{cue:?}");
            assert!(cue.lines.iter().all(|line| line.width() <= 42), "{cue:?}");
        }
        let shown = String::from_iter(cues.into_iter().flat_map(|cue| cue.lines));
        let said = String::from_iter(words.into_iter().map(|word| word.text));
        assert_eq!(shown.replace(' ', ""), said);
    }
}

#[test]
fn parts_follow_one_another_and_a_short_cue_stays_while_it_can() {
    let mut subtitles = Subtitles::new(FrameLength::from_seconds(0.1).unwrap());
    subtitles.append(&[word("one", 1, 2), word("two", 36_610, 36_611)], 36_613);
    subtitles.append(&[], 7);
    subtitles.append(&[word("three", 0, 20)], 0);
    assert_eq!(
        subtitles.to_srt(),
        "1\n00:00:00,100 --> 00:00:00,934\none\n\n\
         2\n01:01:01,000 --> 01:01:01,300\ntwo\n\n\
         3\n01:01:02,000 --> 01:01:04,000\nthree\n\n"
    );
}

#[test]
fn no_word_becomes_markup_or_another_field() {
    let texts = ["<i>R&D", "-->", "{\\a}", "&lt;", "\n", "a\n\n\u{1b}"];
    let words = texts.map(|text| word(text, 0, 1));
    let subtitles = subtitles(&words, 3.0);
    assert_eq!(
        subtitles.to_vtt(),
        "WEBVTT\n\n00:00:00.000 --> 00:00:03.000\n\
         &lt;i&gt;R&amp;D --&gt; {\\a} &amp;lt; a \\u{1b}\n\n"
    );
    assert_eq!(
        subtitles.to_srt().replace(WORD_JOINER, "·"),
        "1\n00:00:00,000 --> 00:00:03,000\n<·i>R&D --·> ｛\\·a｝ &·lt; a \\·u｛1b｝\n\n"
    );
    assert_eq!(
        to_ctm(";; a", &words[4..], subtitles.frame_length),
        "___a 1 0.000 3.000 _ 0.750\n___a 1 0.000 3.000 a__\\u{1b} 0.750\n"
    );
}

#[test]
fn a_frame_has_a_length() {
    for seconds in [0.0, -0.02, f64::NAN, f64::INFINITY] {
        assert!(FrameLength::from_seconds(seconds).is_err());
    }
}
