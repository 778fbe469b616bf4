//! Writes timed words as subtitles, in SRT or WebVTT, or as a CTM file for scoring tools.
//!
//! `cues` groups the words into what is shown at one time. This module writes the files, and sees
//! to it that no word can be taken for markup, a time or the end of a cue.

mod cues;
#[cfg(test)]
mod tests;

use std::fmt::{self, Display, Formatter};

use poplar_sim::profile::display::Name;
use poplar_sim::{Result, require};

pub use self::cues::Cue;
use super::params::OPERATION;
use super::words::Word;

/// It keeps the time of any frame within the milliseconds that an `f64` counts exactly.
const MAX_FRAME_SECONDS: f64 = 1800.0;
/// It has no width and allows no line break. After a character, it keeps that from starting markup.
const WORD_JOINER: &str = "\u{2060}";

/// The time from one of a model's frames to the next.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FrameLength {
    seconds: f64,
}

impl FrameLength {
    /// It is 0.02 for wav2vec 2.0, and 0.04 or 0.08 for most Conformers.
    ///
    /// # Errors
    /// Unless it is above 0 and at most half an hour.
    pub fn from_seconds(seconds: f64) -> Result<Self> {
        require!(
            seconds > 0.0 && seconds <= MAX_FRAME_SECONDS,
            OPERATION,
            "a frame must last more than 0 seconds and at most {MAX_FRAME_SECONDS}, not {seconds}"
        );
        Ok(Self { seconds })
    }

    /// When a frame starts, in seconds, to the nearest millisecond.
    pub fn seconds_at(self, frame: u32) -> f64 {
        self.milliseconds_at(frame.into()) as f64 / 1000.0
    }

    fn milliseconds_at(self, frame: u64) -> u64 {
        (frame as f64 * self.seconds * 1000.0).round() as u64
    }
}

/// Words in cues that a person can read: at most two lines of 42 columns, for at most 7 seconds,
/// with breaks at the speaker's pauses. Cues are in order, never overlap, and are never empty.
///
/// ```
/// use popnn::ctc::{FrameLength, Subtitles, Word};
///
/// let word = |text: &str, start, end| Word {
///     text: text.into(),
///     start,
///     end,
///     confidence: 1.0,
///     is_joined: false,
/// };
/// let mut subtitles = Subtitles::new(FrameLength::from_seconds(0.02)?);
/// subtitles.append(&[word("good", 10, 25), word("morning", 30, 70)], 100);
/// assert_eq!(subtitles.to_srt(), "1\n00:00:00,200 --> 00:00:01,400\ngood morning\n\n");
/// # Ok::<(), popnn::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Subtitles {
    frame_length: FrameLength,
    /// The frames of all that has been appended.
    frames: u64,
    cues: Vec<Cue>,
}

impl Subtitles {
    /// Subtitles for a recording that has no frames yet.
    pub fn new(frame_length: FrameLength) -> Self {
        Self {
            frame_length,
            frames: 0,
            cues: Vec::new(),
        }
    }

    /// Adds the next part of the recording, which has these words and so many `frames` in all. The
    /// words' frames count from the start of the part.
    pub fn append(&mut self, words: &[Word], frames: u32) {
        let first_frame = self.frames;
        let length = self.frame_length;
        let time_of = |frame: u32| length.milliseconds_at(first_frame + u64::from(frame));

        let frames = words.last().map_or(frames, |last| frames.max(last.end));
        cues::append(&mut self.cues, words, time_of, time_of(frames));
        self.frames += u64::from(frames);
    }

    /// The cues, with their text as it is to be seen.
    pub fn cues(&self) -> &[Cue] {
        &self.cues
    }

    /// The text of an SRT file. The format has no escapes, so whatever a player could take for
    /// markup, as it would `<unk>`, is broken by the invisible U+2060, and braces become their
    /// full-width forms.
    pub fn to_srt(&self) -> String {
        let mut file = String::new();
        for (number, cue) in (1..).zip(&self.cues) {
            file += &format!("{number}\n");
            write_cue(&mut file, cue, ',', disarm_for_srt);
        }
        file
    }

    /// The text of a WebVTT file, with `&`, `<` and `>` escaped.
    pub fn to_vtt(&self) -> String {
        let mut file = String::from("WEBVTT\n\n");
        for cue in &self.cues {
            write_cue(&mut file, cue, '.', escape_for_vtt);
        }
        file
    }
}

/// The lines of a CTM file for one recording, which has a line for each word:
/// `recording channel start duration word confidence`, with times in seconds.
///
/// White space would start another field, so in the name and in a word it becomes `_`.
///
/// ```
/// use popnn::ctc::{FrameLength, Word, to_ctm};
///
/// let word = Word { text: "good".into(), start: 10, end: 25, confidence: 0.5, is_joined: false };
/// let lines = to_ctm("my talk", &[word], FrameLength::from_seconds(0.02)?);
/// assert_eq!(lines, "my_talk 1 0.200 0.300 good 0.500\n");
/// # Ok::<(), popnn::Error>(())
/// ```
pub fn to_ctm(recording: &str, words: &[Word], frame_length: FrameLength) -> String {
    let field = |text: &str| match text {
        "" => "_".into(),
        text => Name(&text.replace(char::is_whitespace, "_")).to_string(),
    };
    // A line that starts with a semicolon is a comment.
    let recording = field(recording).replace(';', "_");

    let line = |word: &Word| {
        let start = frame_length.seconds_at(word.start);
        let duration = frame_length.seconds_at(word.end) - start;
        let text = field(&word.text);
        let confidence = word.confidence.min(1.0);
        format!("{recording} 1 {start:.3} {duration:.3} {text} {confidence:.3}\n")
    };
    words.iter().map(line).collect()
}

fn write_cue(file: &mut String, cue: &Cue, point: char, escape: fn(&str) -> String) {
    let start = Clock(cue.start_ms, point);
    let end = Clock(cue.end_ms, point);
    *file += &format!("{start} --> {end}\n");
    for line in &cue.lines {
        *file += &escape(line);
        file.push('\n');
    }
    file.push('\n');
}

fn escape_for_vtt(line: &str) -> String {
    line.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}

/// Players take `<b>`, `\N` and `&lt;` for markup, and `-->` for the start of a cue. Many hide all
/// that is between braces, whatever it starts with.
fn disarm_for_srt(line: &str) -> String {
    let line = line.replace('{', "｛").replace('}', "｝");
    let mut disarmed = String::new();
    for (at, character) in line.char_indices() {
        disarmed.push(character);
        let rest = &line[at + character.len_utf8()..];
        let starts_markup = match character {
            '<' | '\\' => true,
            '&' => rest
                .split(' ')
                .next()
                .is_some_and(|word| word.contains(';')),
            '-' => rest.starts_with('>'),
            _ => false,
        };
        if starts_markup {
            disarmed += WORD_JOINER;
        }
    }
    disarmed
}

/// Milliseconds as hours, minutes and seconds, with this mark before the fraction.
struct Clock(u64, char);

impl Display for Clock {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let &Self(milliseconds, point) = self;
        let seconds = milliseconds / 1000;
        write!(
            f,
            "{:02}:{:02}:{:02}{point}{:03}",
            seconds / 3600,
            seconds / 60 % 60,
            seconds % 60,
            milliseconds % 1000
        )
    }
}
