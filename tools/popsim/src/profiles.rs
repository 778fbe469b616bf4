//! What the commands that look at a profile share: reading it, and judging its balance.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use poplar_sim::Profile;
use poplar_sim::profile::Balance;

use crate::console::shown;
use crate::files;

pub(crate) fn load(path: &Path) -> Result<Profile> {
    Profile::load(path).with_context(|| format!("cannot read {}", shown(path)))
}

/// Reads a profile from which `output` will be made, unless that would replace it.
pub(crate) fn load_for(path: &Path, output: &Path) -> Result<Profile> {
    ensure!(
        !files::would_replace(output, path),
        "{} is the profile itself; give the output another name",
        shown(output)
    );
    load(path)
}

/// How evenly some bytes are shared, given those of each tile from tile 0.
pub(crate) fn balance(bytes_by_tile: &[u64]) -> Balance {
    Balance::of(bytes_by_tile.iter().copied().enumerate())
}
