//! What the commands that look at a profile share: reading it, and finding its scopes and loops.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use poplar_sim::Profile;
use poplar_sim::profile::{Balance, Loop, Step, StepKind};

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

/// A step's place among the scopes. A copy belongs to its destination.
pub(crate) fn path(step: &Step) -> &str {
    step.name.split_once(" ← ").map_or(&step.name, |(to, _)| to)
}

/// The outermost scope of a step.
pub(crate) fn operation(step: &Step) -> &str {
    let path = path(step);
    match step.kind {
        StepKind::HostWrite | StepKind::HostRead => "host transfers",
        _ => path.split_once('/').map_or(path, |(scope, _)| scope),
    }
}

/// A loop that has steps.
pub(crate) struct NestedLoop<'a> {
    pub body: &'a Loop,
    /// The number of loops around it.
    pub depth: usize,
}

pub(crate) fn nested_loops(profile: &Profile) -> Vec<NestedLoop<'_>> {
    let mut nested = Vec::new();
    // Loops are listed as they open, so those still open at one's start are the ones around it.
    let mut open_ends = Vec::new();
    for body in profile.loops.iter().filter(|body| !body.steps.is_empty()) {
        open_ends.retain(|&end| end > body.steps.start);
        let depth = open_ends.len();
        nested.push(NestedLoop { body, depth });
        open_ends.push(body.steps.end);
    }
    nested
}
