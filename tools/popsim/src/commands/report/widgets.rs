//! What the page's sections share: its list of variables, and its small pieces of markup.

use std::cmp::Reverse;

use maud::{Markup, html};
use poplar_sim::Profile;
use poplar_sim::profile::display::{Count, Name, Percent};
use poplar_sim::profile::{Balance, Cycles, VariableGroup};

/// The most variables that have a row in the table, and so can colour the chip.
pub(super) const VARIABLES_SHOWN: usize = 300;

/// The variables of one name, and how they are shared among tiles.
pub(super) struct Placed<'a> {
    pub group: VariableGroup<'a>,
    pub balance: Balance,
}

impl<'a> Placed<'a> {
    /// All of a profile's variables, the largest on any one tile first.
    pub(super) fn all(profile: &'a Profile) -> Vec<Self> {
        let place = |group: VariableGroup<'a>| Self {
            balance: Balance::of(group.bytes_by_tile()),
            group,
        };

        let mut variables = Vec::from_iter(profile.variable_groups().into_iter().map(place));
        variables.sort_by_key(|placed| Reverse(placed.balance.max_tile_bytes));
        variables
    }
}

/// A user's name.
pub(super) fn code(name: &str) -> Markup {
    html! { code { (Name(name)) } }
}

/// A CSS length.
pub(super) fn percent(part: u64, whole: u64) -> String {
    let percent = 100.0 * part.min(whole) as f64 / whole.max(1) as f64;
    format!("{percent:.4}%")
}

pub(super) fn bar(part: u64, whole: u64) -> Markup {
    html! { .bar { i style={ "width:" (percent(part, whole)) } {} } }
}

/// A bar with a colour for each phase, and their shares as its tip.
pub(super) fn phase_bar(cycles: Cycles, whole: u64) -> Markup {
    html! { .bar data-tip=(describe_cycles(cycles)) { (phases(cycles, whole)) } }
}

/// The coloured parts of a bar.
pub(super) fn phases(cycles: Cycles, whole: u64) -> Markup {
    html! {
        @for (phase, cycles) in cycles.parts() {
            @if cycles > 0 { i class=(phase) style={ "width:" (percent(cycles, whole)) } {} }
        }
    }
}

pub(super) fn describe_cycles(cycles: Cycles) -> String {
    let shares: Vec<_> = (cycles.parts().into_iter())
        .filter(|&(_, part)| part > 0)
        .map(|(phase, part)| format!("{phase} {}", Percent(part, cycles.total)))
        .collect();
    format!("{} cycles\n{}", Count(cycles.total), shares.join(", "))
}
