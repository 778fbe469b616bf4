//! Where a step stands among a program's scopes and loops.
//!
//! A profile lists its steps flat. Their scopes are in their names, such as `ctc/frame/rank`, and
//! each loop is a range of them.

use poplar_sim::Profile;
use poplar_sim::profile::{Loop, Step};

/// A step's place among the scopes. A copy belongs to its destination.
pub(super) fn path(step: &Step) -> &str {
    step.name.split_once(" ← ").map_or(&step.name, |(to, _)| to)
}

/// The outermost scope of a step.
pub(super) fn operation(step: &Step) -> &str {
    let path = path(step);
    path.split_once('/').map_or(path, |(scope, _)| scope)
}

/// The path of the scope that has `depth` others around it. A layer has a track of its own, so for
/// its steps only the scopes around it count.
pub(super) fn scope(step: &Step, depth: usize) -> Option<&str> {
    let layer = step.layer.as_deref().map(|name| name.trim_matches('/'));
    let path = layer.unwrap_or_else(|| path(step));
    let (end, _) = path.match_indices('/').nth(depth)?;
    Some(&path[..end])
}

pub(super) fn last_part(path: &str) -> &str {
    let path = path.trim_end_matches('/');
    path.rsplit_once('/').map_or(path, |(_, last)| last)
}

/// A loop that has steps.
pub(super) struct NestedLoop<'a> {
    pub body: &'a Loop,
    /// The number of loops around it.
    pub depth: usize,
}

pub(super) fn nested_loops(profile: &Profile) -> Vec<NestedLoop<'_>> {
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
