//! Profiles as JSON files.

use std::path::Path;

use super::Profile;

impl Profile {
    pub(super) const VERSION: u32 = 1;

    /// The profile as the JSON that `popsim` reads.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).unwrap_or_else(|error| unreachable!("a profile is plain data: {error}"))
            + "\n"
    }

    /// Writes [`to_json`](Self::to_json) to a file.
    ///
    /// # Errors
    /// If the file cannot be written.
    pub fn save(&self, path: impl AsRef<Path>) -> std::io::Result<()> {
        std::fs::write(path, self.to_json())
    }
}
