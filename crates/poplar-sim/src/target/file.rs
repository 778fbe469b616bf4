//! Target files: a built-in target, and the figures that differ from it.

use std::path::Path;

use toml::{Table, Value};

use super::{Target, TargetSpec};
use crate::error::{Error, Result};
use crate::profile::display::Name;
use crate::text;

const FORMAT_VERSION: i64 = 1;
const DEFAULT_BASE: &str = "mk2";
/// A file that sets every figure has under 1 KiB.
const MAX_FILE_BYTES: u64 = 1 << 20;

impl Target {
    /// Reads the text of a target file. `base` names the built-in target to start from (`mk2` if
    /// left out), `version` is the format's (1 if left out), and every other key is a field of
    /// [`TargetSpec`]. A figure may be written as a float, if it is whole.
    ///
    /// It needs the crate's `toml` feature.
    ///
    /// ```
    /// let text = "base = 'mk1'\ntiles_per_ipu = 16\nclock_hz = 1.33e9";
    /// let target = poplar_sim::Target::from_toml(text)?;
    /// assert_eq!(target.num_tiles(), 16);
    /// assert_eq!(target.clock_hz, 1_330_000_000);
    /// assert_eq!(target.bytes_per_tile, 262_144);
    /// # Ok::<(), poplar_sim::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the text is not TOML or has no keys, or if a key is unknown or out of range. The message
    /// names the key.
    pub fn from_toml(text: &str) -> Result<Self> {
        // TOML has no line that ends in CR alone, but some editors save one.
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let mut file: Table = text.parse().map_err(invalid)?;
        if file.is_empty() {
            return Err(invalid(format!(
                "the file is empty; it needs at least `base = \"{DEFAULT_BASE}\"` or one figure"
            )));
        }

        check_version(file.remove("version").map(integer_if_whole))?;
        base_of(file.remove("base"))?.with_table(file)
    }

    /// The same machine with some figures changed, each given as a key of a target file and the
    /// text of its value. It is [`with_figures`](Self::with_figures) for a command line or a sweep,
    /// and needs the crate's `toml` feature.
    ///
    /// ```
    /// let settings = [("name", "fast"), ("clock_hz", "2e9")];
    /// let target = poplar_sim::Target::mk2().with_settings(settings)?;
    /// assert_eq!(target.clock_hz, 2_000_000_000);
    /// # Ok::<(), poplar_sim::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a key is unknown, or its value does not suit it. The message names the key.
    pub fn with_settings<'a>(
        self,
        settings: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Self> {
        // Text needs no quotes here.
        let parse = |(key, text): (&str, &str)| {
            let value = text.parse().unwrap_or_else(|_| Value::from(text));
            (key.to_owned(), value)
        };
        self.with_table(settings.into_iter().map(parse).collect())
    }

    fn with_table(self, changes: Table) -> Result<Self> {
        let mut figures = Table::try_from(&self).map_err(invalid)?;
        for (key, value) in changes {
            figures.insert(key, integer_if_whole(value));
        }

        let spec: TargetSpec = figures.try_into().map_err(invalid)?;
        spec.try_into()
    }

    /// Reads a file with [`from_toml`](Self::from_toml).
    ///
    /// # Errors
    /// As that, or if the file cannot be [read as text](text::read) or is over 1 MiB.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_toml(&text::read(path.as_ref(), MAX_FILE_BYTES).map_err(invalid)?)
    }
}

/// Every figure is an integer, but TOML calls `1.33e9` a float.
fn integer_if_whole(value: Value) -> Value {
    match value {
        Value::Float(float) if float as i64 as f64 == float => Value::Integer(float as i64),
        other => other,
    }
}

fn check_version(version: Option<Value>) -> Result<()> {
    match version {
        None | Some(Value::Integer(FORMAT_VERSION)) => Ok(()),
        Some(other) => Err(invalid(format!(
            "`version` is {other}, and this release reads {FORMAT_VERSION}"
        ))),
    }
}

fn base_of(name: Option<Value>) -> Result<Target> {
    let name = name.unwrap_or_else(|| DEFAULT_BASE.into());
    name.as_str().and_then(Target::named).ok_or_else(|| {
        let names = Target::NAMES.join(", ");
        invalid(format!("`base` is {name}, and must be one of {names}"))
    })
}

/// The parser's messages quote the file, so their control characters are escaped.
fn invalid(reason: impl ToString) -> Error {
    let reason = reason.to_string();
    let lines = reason.trim_end().lines().map(|line| Name(line).to_string());
    Error::Target(Vec::from_iter(lines).join("\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn editors_do_not_change_a_file() {
        let clean = Target::from_toml("base = \"bow\"\nipus = 2\nworkers = 4\n").unwrap();
        assert_eq!(clean.num_tiles(), 2944);
        assert_eq!(clean.workers, 4);
        assert_eq!(clean.clock_hz, 1_850_000_000);

        let saved = "\u{feff}workers = 4.0\r\nipus = 2 \rbase = 'bow'";
        let utf16 = Vec::from_iter(saved.encode_utf16().flat_map(u16::to_le_bytes));
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, utf16).unwrap();
        assert_eq!(Target::from_toml(saved).unwrap(), clean);
        assert_eq!(Target::load(&file).unwrap(), clean);
    }

    #[test]
    fn a_file_may_leave_out_its_base() {
        let target = Target::from_toml("version = 1\nclock_hz = 1.33e9").unwrap();
        assert_eq!(target, Target::mk2());
    }

    #[test]
    fn errors_name_the_key() {
        for (text, key) in [
            ("", "empty"),
            ("\u{feff}# base = 'mk1'\n\n", "empty"),
            ("tile_count = 4", "tile_count"),
            ("workers = 0", "workers"),
            ("workers = 'six'", "workers"),
            ("clock_hz = 1.33", "clock_hz"),
            ("clock_hz = 1e30", "clock_hz"),
            ("clock_hz = nan", "clock_hz"),
            ("ipus = -1", "ipus"),
            ("ipus = 4000000000", "ipus"),
            ("base = 'mk3'", "mk3"),
            ("version = 2", "version"),
            ("\x1b[2J = 1", r"\u{1b}[2J"),
        ] {
            let message = Target::from_toml(text).unwrap_err().to_string();
            assert!(message.contains(key), "{text}: {message}");
        }
    }
}
