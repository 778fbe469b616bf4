//! Which variables to show, and which of their elements one tile holds.

use std::ops::Range;

use anyhow::{Result, bail};
use poplar_sim::Profile;
use poplar_sim::profile::display::Name;
use poplar_sim::profile::{Mapping, VariableGroup};

use crate::console::list;

/// How many patterns, intervals or names are listed before they are only counted.
pub(super) const LISTED: usize = 6;

pub(super) struct Selection<'a> {
    pub profile: &'a Profile,
    pub groups: Vec<VariableGroup<'a>>,
    /// Whether lists go on past [`LISTED`].
    pub in_full: bool,
}

/// The variable with this path, or else those that have the name as whole parts of their paths.
pub(super) fn named<'a>(
    mut groups: Vec<VariableGroup<'a>>,
    name: &str,
) -> Result<Vec<VariableGroup<'a>>> {
    if groups.iter().any(|group| group.name == name) {
        groups.retain(|group| group.name == name);
        return Ok(groups);
    }

    // The overview writes numbered variables as one, with `*` for the number.
    if name.contains('*') {
        groups = VariableGroup::join_numbered(groups);
    }

    let parts = format!("/{}/", name.trim_matches('/'));
    let has_parts = |group: &VariableGroup<'_>| format!("/{}/", group.name).contains(&parts);
    if groups.iter().any(has_parts) {
        groups.retain(has_parts);
        return Ok(groups);
    }

    // Near misses come first, as the list may be cut short.
    groups.sort_by_key(|group| !group.name.contains(name));
    let names = groups
        .iter()
        .map(|group| format!("`{}`", Name(&group.name)));
    bail!(
        "no variable is named `{}`; the profile has {}",
        Name(name),
        list(names, LISTED)
    )
}

/// The elements that a mapping puts on a tile, with neighbouring runs joined.
pub(super) fn intervals_on(mapping: &Mapping, tile: usize) -> Vec<Range<usize>> {
    let mut intervals = Vec::<Range<usize>>::new();
    mapping.for_each_run(|run, tile_of_run| match intervals.last_mut() {
        _ if tile_of_run != tile => {}
        Some(last) if last.end == run.start => last.end = run.end,
        _ => intervals.push(run),
    });
    intervals
}
