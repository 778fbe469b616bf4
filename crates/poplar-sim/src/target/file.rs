//! Target files: a built-in target, and the figures that differ from it.

use toml::{Table, Value};

use super::{Target, TargetSpec};
use crate::{Error, Result};

const FORMAT_VERSION: i64 = 1;

impl Target {
    /// Reads a target file. `base` names the built-in target to start from (`mk2` if left out),
    /// `version` is the format's (1 if left out), and every other key is a field of [`TargetSpec`].
    ///
    /// It needs the crate's `toml` feature.
    ///
    /// ```
    /// let target = poplar_sim::Target::from_toml("base = 'mk1'\ntiles_per_ipu = 16")?;
    /// assert_eq!((target.num_tiles(), target.bytes_per_tile), (16, 262_144));
    /// # Ok::<(), poplar_sim::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the text is not TOML, or a key is unknown or out of range. The message names the key.
    pub fn from_toml(text: &str) -> Result<Self> {
        let invalid = |error: &dyn ToString| Error::Target(error.to_string().trim_end().into());
        let mut file: Table = text.parse().map_err(|error| invalid(&error))?;
        if let Some(version) = file
            .remove("version")
            .filter(|v| v.as_integer() != Some(FORMAT_VERSION))
        {
            let message =
                format!("`version` is {version}, and this release reads {FORMAT_VERSION}");
            return Err(Error::Target(message));
        }
        let base = file.remove("base").unwrap_or_else(|| Value::from("mk2"));
        let Some(base) = base.as_str().and_then(Self::named) else {
            let message = format!(
                "`base` is {base}, and must be one of {}",
                Self::NAMES.join(", ")
            );
            return Err(Error::Target(message));
        };
        let mut figures = Table::try_from(&base).map_err(|error| invalid(&error))?;
        figures.extend(file);
        figures
            .try_into::<TargetSpec>()
            .map_err(|error| invalid(&error))?
            .try_into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn editors_do_not_change_a_file() {
        let clean = Target::from_toml("base = \"bow\"\nipus = 2\nworkers = 4\n").unwrap();
        let saved = Target::from_toml("\u{feff}workers = 4\r\nipus = 2\r\nbase = \"bow\"").unwrap();
        assert_eq!(clean, saved);
        assert_eq!(
            (saved.num_tiles(), saved.workers, saved.clock_hz),
            (2944, 4, 1_850_000_000)
        );
    }

    #[test]
    fn errors_name_the_key() {
        for (text, key) in [
            ("tile_count = 4", "tile_count"),
            ("workers = 0", "workers"),
            ("workers = 'six'", "workers"),
            ("ipus = -1", "ipus"),
            ("ipus = 4000000000", "ipus"),
            ("base = 'mk3'", "mk3"),
            ("version = 2", "version"),
        ] {
            let message = Target::from_toml(text).unwrap_err().to_string();
            assert!(message.contains(key), "{text}: {message}");
        }
    }
}
