//! The table that people get when they ask for no format.
//!
//! ```text
//! entry  log-prob  path
//!     0    -1.204  THE BOAT
//!                     start      end  confidence  word
//!                     0.200    0.280        0.99  THE
//!                     0.340    0.620        0.87  BOAT
//! ```

use std::io::{self, Write};

use poplar_sim::profile::display::{Count, Name};
use popnn::ctc::{FrameLength, Word};

use super::transcript::Transcript;

/// An utterance of half a minute stays on one line, where `grep` finds any phrase of it.
const MAX_UNWRAPPED_CHARS: usize = 500;
const WRAPPED_WIDTH: usize = 100;
/// A path with more words than this shows only those at its ends, as a large array does.
const MAX_LISTED_WORDS: usize = 200;
const WORDS_AT_EACH_END: usize = 10;

pub(crate) struct Table<'a> {
    pub transcript: &'a Transcript,
    /// Without it, times are in frames.
    pub frame_length: Option<FrameLength>,
}

impl Table<'_> {
    /// Prints every path, and the words of each entry's best if there are times.
    pub(crate) fn print(&self, out: &mut dyn Write) -> io::Result<()> {
        let entries = &self.transcript.entries;
        let mut paths = entries.iter().flatten();
        let shows_totals = paths.any(|path| path.total != path.log_prob);
        let heading = |entry: &str, total: &str, log_prob: &str| match shows_totals {
            true => format!("{entry:>5} {total:>9} {log_prob:>9}  "),
            false => format!("{entry:>5} {log_prob:>9}  "),
        };
        let indent = heading("", "", "");

        writeln!(out, "{}path", heading("entry", "total", "log-prob"))?;
        for (entry, paths) in entries.iter().enumerate() {
            let mut entry = entry.to_string();
            for path in paths {
                let total = format!("{:.3}", path.total);
                let log_prob = format!("{:.3}", path.log_prob);
                print_text(out, &heading(&entry, &total, &log_prob), &path.text)?;
                entry.clear();
            }

            match paths.first() {
                Some(best) => self.print_words(out, &indent, &best.words)?,
                None => {
                    let heading = heading(&entry, "-inf", "-inf");
                    writeln!(out, "{heading}(no labelling is possible)")?;
                }
            }
        }
        Ok(())
    }

    fn print_words(&self, out: &mut dyn Write, indent: &str, words: &[Word]) -> io::Result<()> {
        if words.is_empty() {
            return Ok(());
        }

        let time = |frame: u32| match self.frame_length {
            Some(length) => format!("{:.3}", length.seconds_at(frame)),
            None => frame.to_string(),
        };
        let print_rows = |out: &mut dyn Write, words: &[Word]| {
            words.iter().try_for_each(|word| {
                let start = time(word.start);
                let end = time(word.end);
                let Word { confidence, .. } = word;
                let text = Name(&word.text);
                writeln!(
                    out,
                    "{indent}{start:>8} {end:>8} {confidence:>11.2}  {text}"
                )
            })
        };

        writeln!(out, "{indent}   start      end  confidence  word")?;
        if words.len() <= MAX_LISTED_WORDS {
            return print_rows(out, words);
        }
        let left_out = Count((words.len() - 2 * WORDS_AT_EACH_END) as u64);
        print_rows(out, &words[..WORDS_AT_EACH_END])?;
        writeln!(out, "{indent}… {left_out} more; --json has them all")?;
        print_rows(out, &words[words.len() - WORDS_AT_EACH_END..])
    }
}

fn print_text(out: &mut dyn Write, heading: &str, text: &str) -> io::Result<()> {
    let text = Name(text).to_string();
    if text.chars().count() <= MAX_UNWRAPPED_CHARS {
        return writeln!(out, "{heading}{text}");
    }

    let indent = " ".repeat(heading.len());
    let options = textwrap::Options::new(WRAPPED_WIDTH)
        .initial_indent(heading)
        .subsequent_indent(&indent);
    writeln!(out, "{}", textwrap::fill(&text, options))
}
