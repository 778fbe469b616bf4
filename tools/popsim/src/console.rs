//! Standard output and error.
//!
//! Unlike `println!`, nothing here panics when the reader has gone. And text that came from a file
//! or a file's name stays text: its control characters are escaped, so it cannot steer a terminal.

use std::fmt::Display;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, Result};
use poplar_sim::profile::display::Name;
use serde::Serialize;
use serde_json::ser::Formatter;

/// Prints a result. A closed pipe, as in `popsim … | head`, ends the printing and is no failure.
pub(crate) fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut stdout = BufWriter::new(io::stdout().lock());
    match write(&mut stdout).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

/// Writes a message to stderr, if anybody is listening. Other libraries' messages quote their
/// input, so every control character but the line break is escaped here.
pub(crate) fn say(message: impl Display) {
    let mut stderr = BufWriter::new(io::stderr().lock());
    for line in message.to_string().lines() {
        let _ = writeln!(stderr, "{}", Name(line));
    }
}

/// A path as a message shows it.
pub(crate) fn shown(path: &Path) -> String {
    Name(&path.to_string_lossy()).to_string()
}

/// The first `most` items with commas between, and a count of the rest.
pub(crate) fn list(mut items: impl ExactSizeIterator<Item = String>, most: usize) -> String {
    let listed = Vec::from_iter(items.by_ref().take(most)).join(", ");
    match items.len() {
        0 if listed.is_empty() => "none".into(),
        0 => listed,
        more => format!("{listed} and {more} more"),
    }
}

/// Writes a value as one line of JSON.
pub(crate) fn write_json_line(out: &mut dyn Write, value: impl Serialize) -> io::Result<()> {
    let mut serializer = serde_json::Serializer::with_formatter(&mut *out, EscapeAllControls);
    value.serialize(&mut serializer)?;
    writeln!(out)
}

/// JSON has to escape only the controls below the space, but terminals also obey U+0080 to U+009F.
struct EscapeAllControls;

impl Formatter for EscapeAllControls {
    fn write_string_fragment<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        for character in text.chars() {
            if character.is_control() {
                write!(out, "\\u{:04x}", u32::from(character))?;
            } else {
                write!(out, "{character}")?;
            }
        }
        Ok(())
    }
}
