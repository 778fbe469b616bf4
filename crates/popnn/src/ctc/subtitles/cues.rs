//! Groups words into cues.
//!
//! Filling each cue until it is full would break phrases anywhere, and leave a last word alone. So
//! every run of words that may be a cue is given a *badness*, and the words are cut into the runs
//! whose badness adds up to the least. A cue has a few dozen words at most, so the time is linear.

use poplar_sim::profile::display::Name;
use unicode_width::UnicodeWidthStr;

use crate::ctc::words::Word;

// These four are customary, and are those of Netflix's Timed Text Style Guide.
/// The columns of a line. A cue has one line or two.
const LINE_WIDTH: usize = 42;
const MIN_CUE_MS: u64 = 834;
const MAX_CUE_MS: u64 = 7000;
/// An adult reads 17 characters a second.
const READING_MS_PER_COLUMN: u64 = 1000 / 17;

/// A pause this long always ends a cue.
const LONG_PAUSE_MS: u64 = 1000;

// Badness is in units of one more cue. The figures are our choice.
/// A pause this long inside a cue is as bad as one more cue. Its badness grows with its square, so
/// a cut that must be made goes to the longest pause near by.
const PAUSE_WORTH_A_CUE_MS: f64 = 500.0;
/// The end of a sentence inside a cue.
const INNER_SENTENCE_END: f64 = 1.5;
/// A cue of one word.
const LONE_WORD: f64 = 1.0;
/// A cue of no width. The badness falls to nothing at half a line.
const SCRAP: f64 = 2.0;
/// A cue of two full lines. The badness grows with the square of the width, which evens cues out.
const FULL: f64 = 0.5;

const SENTENCE_ENDS: [char; 9] = ['.', '?', '!', '…', '。', '？', '！', '।', '؟'];

/// Text that is shown for a while.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cue {
    /// When it appears, in milliseconds.
    pub start_ms: u64,
    /// When it goes. That is after its last word ends, if it needs the time to be read and has it.
    pub end_ms: u64,
    /// One line or two. Only a single word can make a line too long.
    pub lines: Vec<String>,
}

/// A word as it is shown.
struct Shown {
    text: String,
    /// What comes between it and the word before, on one line.
    separator: &'static str,
    width: usize,
    start_ms: u64,
    end_ms: u64,
}

/// Adds the cues of some words. None stays past `last_ms` just to be read.
pub(super) fn append(
    cues: &mut Vec<Cue>,
    words: &[Word],
    time_of: impl Fn(u32) -> u64,
    last_ms: u64,
) {
    let words = show(words, time_of);
    let runs = best_runs(&words);
    for (index, run) in runs.iter().enumerate() {
        // Words that share a label overlap, and very short frames round to the same time.
        let free_from = cues.last().map_or(0, |cue| cue.end_ms);
        let start_ms = run[0].start_ms.max(free_from);
        let free_until = runs.get(index + 1).map_or(last_ms, |next| next[0].start_ms);

        let reading = (width(run) as u64 * READING_MS_PER_COLUMN).max(MIN_CUE_MS);
        let wanted = run[run.len() - 1].end_ms.max(start_ms + reading);
        let allowed = free_until.clamp(start_ms + 1, start_ms + MAX_CUE_MS);

        let (upper, lower) = run.split_at(line_break(run).unwrap_or(run.len()));
        let lines = [upper, lower].into_iter().filter(|line| !line.is_empty());
        cues.push(Cue {
            start_ms,
            end_ms: wanted.min(allowed),
            lines: lines.map(text).collect(),
        });
    }
}

/// A line break in a token would end a cue, so all white space becomes plain spaces, and a word of
/// nothing else is left out.
fn show(words: &[Word], time_of: impl Fn(u32) -> u64) -> Vec<Shown> {
    let show = |word: &Word| {
        let parts = Vec::from_iter(word.text.split_whitespace());
        let text = Name(&parts.join(" ")).to_string();
        (!text.is_empty()).then(|| Shown {
            separator: if word.is_joined { "" } else { " " },
            width: text.width().max(1),
            start_ms: time_of(word.start),
            end_ms: time_of(word.end),
            text,
        })
    };
    words.iter().filter_map(show).collect()
}

fn best_runs(words: &[Shown]) -> Vec<&[Shown]> {
    // For each word, the least badness of the words from it on, and where their first cue ends.
    let mut least = vec![0.0; words.len() + 1];
    let mut ends = vec![0; words.len()];
    for start in (0..words.len()).rev() {
        let possible = (start + 1..=words.len()).take_while(|&end| fits(&words[start..end]));
        let ways = possible.map(|end| (badness(&words[start..end]) + least[end], end));
        let best = ways.min_by(|a, b| a.0.total_cmp(&b.0));
        (least[start], ends[start]) = best.expect("one word always fits");
    }

    let mut runs = Vec::new();
    let mut start = 0;
    while let Some(&end) = ends.get(start) {
        runs.push(&words[start..end]);
        start = end;
    }
    runs
}

/// Whether some words may be one cue, given that all but the last may.
fn fits(run: &[Shown]) -> bool {
    let [.., before, last] = run else {
        return true;
    };
    pause_ms(before, last) < LONG_PAUSE_MS
        && last.end_ms.saturating_sub(run[0].start_ms) <= MAX_CUE_MS
        && line_break(run).is_some()
}

fn badness(run: &[Shown]) -> f64 {
    let inner = |pair: &[Shown]| {
        let pause = pause_ms(&pair[0], &pair[1]) as f64 / PAUSE_WORTH_A_CUE_MS;
        let ends_sentence = pair[0].text.ends_with(SENTENCE_ENDS);
        pause * pause + f64::from(ends_sentence) * INNER_SENTENCE_END
    };
    let inner: f64 = run.windows(2).map(inner).sum();

    let lines = width(run) as f64 / LINE_WIDTH as f64;
    let lone = f64::from(run.len() == 1) * LONE_WORD;
    let scrap = SCRAP * (1.0 - 2.0 * lines).max(0.0);
    let full = FULL * lines * lines / 4.0;
    1.0 + inner + lone + scrap + full
}

/// The words of the upper line: all if they fit, and otherwise as many as make the two lines most
/// alike. It is `None` if two lines are too few.
fn line_break(run: &[Shown]) -> Option<usize> {
    let whole = width(run);
    if whole <= LINE_WIDTH {
        return Some(run.len());
    }

    let mut upper = run[0].width;
    let ways = (1..run.len()).map(|at| {
        let separator = run[at].separator.len();
        let longer = upper.max(whole - upper - separator);
        upper += separator + run[at].width;
        (longer, at)
    });
    let (longer, at) = ways.min()?;
    (longer <= LINE_WIDTH).then_some(at)
}

fn pause_ms(before: &Shown, after: &Shown) -> u64 {
    after.start_ms.saturating_sub(before.end_ms)
}

fn width(line: &[Shown]) -> usize {
    let later = line[1..]
        .iter()
        .map(|word| word.separator.len() + word.width);
    line[0].width + later.sum::<usize>()
}

fn text(line: &[Shown]) -> String {
    let later = line[1..]
        .iter()
        .flat_map(|word| [word.separator, &word.text]);
    [&*line[0].text].into_iter().chain(later).collect()
}
