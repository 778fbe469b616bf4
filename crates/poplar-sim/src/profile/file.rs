//! Profiles as JSON files.
//!
//! The file is the [`Profile`] itself, serialised. A reader looks at the version before anything
//! else, so that a newer file is refused for its version and not for some key that has changed. An
//! older one is brought up to date as it is read, so nothing else needs to know of versions.

use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{ChipTime, Profile, Traffic};
use crate::limits::MAX_PROFILE_BYTES;

/// Why a profile cannot be read.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    /// The file cannot be read as text.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The text is not JSON, or lacks what a profile has.
    #[error("it is not a profile, as `--profile` and `Profile::save` write: {0}")]
    NotAProfile(serde_json::Error),
    /// Another release wrote it.
    #[error(
        "it is a profile of version {0}, and this release reads versions 1 to {current}",
        current = Profile::VERSION
    )]
    Version(u64),
    /// Its parts contradict each other, or are past a limit.
    #[error("invalid profile: {0}")]
    Invalid(String),
}

/// The message, since that is what `?` in `main` should print.
impl std::fmt::Debug for ReadError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, f)
    }
}

impl Profile {
    pub(crate) const VERSION: u32 = 2;

    /// The profile as the JSON that `popsim` reads.
    pub fn to_json(&self) -> String {
        to_json(self) + "\n"
    }

    /// Writes [`to_json`](Self::to_json) to a file, which is then either whole or as it was before.
    ///
    /// A symbolic link is followed, even if its target does not exist yet, and a file keeps its
    /// permissions. A device, a pipe or an open descriptor such as `/dev/stdout` is appended to.
    ///
    /// # Errors
    /// If the file cannot be written.
    pub fn save(&self, path: impl AsRef<Path>) -> io::Result<()> {
        super::replace::write(path.as_ref(), self.to_json().as_bytes())
    }

    /// Reads and checks a profile. A byte-order mark, spacing, key order and unknown keys do not
    /// matter.
    ///
    /// # Errors
    /// If the text is no profile, has an unknown version, or contradicts itself.
    pub fn from_json(text: &str) -> Result<Self, ReadError> {
        #[derive(Deserialize)]
        #[serde(expecting = "an object with a `version`")]
        struct Versioned {
            version: u64,
        }

        let text = text.trim_start_matches('\u{feff}');
        let Versioned { version } = serde_json::from_str(text).map_err(ReadError::NotAProfile)?;
        if !(1..=u64::from(Self::VERSION)).contains(&version) {
            return Err(ReadError::Version(version));
        }

        let mut profile: Self = serde_json::from_str(text).map_err(ReadError::NotAProfile)?;
        if version == 1 {
            profile.upgrade_from_version_1();
        }
        profile.validate().map_err(ReadError::Invalid)?;
        Ok(profile)
    }

    /// Reads a file with [`from_json`](Self::from_json).
    ///
    /// # Errors
    /// As that, or if the file cannot be read or is past [`MAX_PROFILE_BYTES`].
    pub fn load(path: impl AsRef<Path>) -> Result<Self, ReadError> {
        let text = crate::text::read(path.as_ref(), MAX_PROFILE_BYTES)?;
        Self::from_json(&text)
    }

    /// In version 1 the whole machine kept one clock, and traffic was grouped as on one chip.
    fn upgrade_from_version_1(&mut self) {
        /// The nominal memory of a tile of `host`, which a target file that renames it keeps.
        const HOST_TILE_BYTES: u64 = 1 << 40;

        self.version = Self::VERSION;
        self.device_cycles = self.cycles.device();
        self.target.is_host =
            self.target.name == "host" || self.target.bytes_per_tile == HOST_TILE_BYTES;

        let tiles = self.tiles.memory_bytes.len().max(1);
        self.traffic.groups = Traffic::groups_of(tiles, tiles);
        for step in self.steps.iter_mut().filter(|step| step.executions > 0) {
            step.chips = vec![ChipTime {
                chip: 0,
                waited: 0,
                cycles: step.cycles,
            }];
        }
    }
}

pub(super) fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value)
        .unwrap_or_else(|error| unreachable!("a profile is plain data: {error}"))
}
