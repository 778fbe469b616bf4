//! What the commands that look at a profile share: reading it, and laying its steps out in time.

use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use poplar_sim::Profile;
use poplar_sim::profile::{Loop, Step, StepKind};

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

/// The steps in program order, each once and as long as all its executions together.
pub(crate) struct Timeline {
    /// When each step starts, and when the last one ends.
    starts: Vec<u64>,
}

impl Timeline {
    pub(crate) fn new(profile: &Profile, duration: impl Fn(&Step) -> u64) -> Self {
        let mut now = 0u64;
        let ends = profile.steps.iter().map(|step| {
            now = now.saturating_add(duration(step));
            now
        });
        Self {
            starts: std::iter::once(0).chain(ends).collect(),
        }
    }

    pub(crate) fn span(&self, steps: &Range<usize>) -> Range<u64> {
        self.starts[steps.start]..self.starts[steps.end]
    }
}

/// The loops that have steps, each with the number of loops around it.
pub(crate) fn nested_loops(profile: &Profile) -> impl Iterator<Item = (&Loop, usize)> {
    let mut open_ends = Vec::new();
    profile
        .loops
        .iter()
        .filter(|body| !body.steps.is_empty())
        .map(move |body| {
            open_ends.retain(|&end| end > body.steps.start);
            open_ends.push(body.steps.end);
            (body, open_ends.len() - 1)
        })
}
