//! The flags that choose how labellings are printed, and the formats other than the table.

use std::io::{self, Write};

use anyhow::Result;
use poplar_sim::profile::display::Name;
use popnn::ctc::{FrameLength, Subtitles, Word, to_ctm};
use serde::Serialize;

use super::input::Input;
use super::table::Table;
use super::transcript::{ReadPath, Transcript};
use crate::run::Outcome;

// This struct has no doc comment, because clap would show it as the command's help.
#[derive(clap::Args)]
#[command(next_help_heading = "Text and times")]
pub(crate) struct OutputFlags {
    /// Find when each label was said, as `align` always does: adds the outputs starts, ends and
    /// confidences, and shows words with their times
    #[arg(long)]
    times: bool,
    /// Print only each entry's best path, in this format [default: a table]
    #[arg(long, value_enum, requires = "vocab", conflicts_with = "json")]
    format: Option<Format>,
    /// The seconds from one frame to the next, such as 0.02 for wav2vec 2.0 [default: times are
    /// in frames]
    #[arg(long, value_name = "S", value_parser = parse_frame_length)]
    #[arg(required_if_eq_any = [("format", "srt"), ("format", "vtt"), ("format", "ctm")])]
    frame_seconds: Option<FrameLength>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// A line for each entry
    Text,
    /// SubRip subtitles, in which each entry follows the one before
    Srt,
    /// WebVTT subtitles, likewise
    Vtt,
    /// A line for each word, with each entry as a recording of its own
    Ctm,
}

fn parse_frame_length(text: &str) -> Result<FrameLength> {
    Ok(FrameLength::from_seconds(text.parse()?)?)
}

/// What `--json` has beside the outputs, if there is a vocabulary.
#[derive(Serialize)]
struct TextFields<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    texts: Option<Vec<Vec<&'a str>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    words: Option<Vec<Vec<Vec<WordFields<'a>>>>>,
}

#[derive(Serialize)]
struct WordFields<'a> {
    text: &'a str,
    start: u32,
    end: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    start_s: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    end_s: Option<f64>,
    confidence: f32,
}

impl OutputFlags {
    /// Whether the labellings must have times.
    pub(crate) fn wants_times(&self) -> bool {
        self.times || self.format.is_some_and(|format| format != Format::Text)
    }

    /// Saves and prints the outputs of [`call`](super::call).
    pub(crate) fn deliver(&self, outcome: &Outcome<'_>, input: &Input<'_>) -> Result<()> {
        let transcript = Transcript::of(outcome, input.alphabet.as_ref())?;
        let has_text = input.alphabet.is_some();
        let has_words = has_text && transcript.has_times;
        let fields = TextFields {
            texts: has_text.then(|| transcript.map(|path| &*path.text)),
            words: has_words.then(|| transcript.map(|path| self.word_fields(path))),
        };
        outcome.finish_with(fields, |out| self.print(out, &transcript, input))
    }

    fn word_fields<'a>(&self, path: &'a ReadPath) -> Vec<WordFields<'a>> {
        let seconds = |frame| self.frame_seconds.map(|length| length.seconds_at(frame));
        let fields = |word: &'a Word| WordFields {
            text: &word.text,
            start: word.start,
            end: word.end,
            start_s: seconds(word.start),
            end_s: seconds(word.end),
            confidence: word.confidence,
        };
        path.words.iter().map(fields).collect()
    }

    fn print(
        &self,
        out: &mut dyn Write,
        transcript: &Transcript,
        input: &Input<'_>,
    ) -> io::Result<()> {
        let frame_length = self.frame_seconds;
        let required = || frame_length.expect("the grammar requires it for a timed format");
        let file = match self.format {
            None => {
                let table = Table {
                    transcript,
                    frame_length,
                };
                return table.print(out);
            }
            Some(Format::Text) => lines(transcript),
            Some(Format::Srt) => subtitles(transcript, input, required()).to_srt(),
            Some(Format::Vtt) => subtitles(transcript, input, required()).to_vtt(),
            Some(Format::Ctm) => ctm(transcript, input, required()),
        };
        out.write_all(file.as_bytes())
    }
}

fn lines(transcript: &Transcript) -> String {
    let texts = transcript.map(|path| &*path.text);
    let line = |paths: &Vec<&str>| format!("{}\n", Name(paths[0]));
    texts.iter().map(line).collect()
}

/// A file of subtitles has one clock, so the entries are taken as the parts of one recording.
fn subtitles(transcript: &Transcript, input: &Input<'_>, frame_length: FrameLength) -> Subtitles {
    let all_frames = input.batch.shape().frames as u32;
    let lengths = input.batch.lengths();

    let mut subtitles = Subtitles::new(frame_length);
    for (entry, words) in transcript.best_words().enumerate() {
        subtitles.append(words, lengths.map_or(all_frames, |lengths| lengths[entry]));
    }
    subtitles
}

/// Recordings are named after the data's file. Scoring tools want them in order of their names, so
/// the entries' numbers all have one width.
fn ctm(transcript: &Transcript, input: &Input<'_>, frame_length: FrameLength) -> String {
    let stem = input.path.file_stem().unwrap_or_default().to_string_lossy();
    let entries = transcript.entries.len();
    let digits = entries.saturating_sub(1).to_string().len();

    let lines = |(entry, words)| match entries {
        1 => to_ctm(&stem, words, frame_length),
        _ => to_ctm(&format!("{stem}-{entry:0digits$}"), words, frame_length),
    };
    transcript.best_words().enumerate().map(lines).collect()
}
