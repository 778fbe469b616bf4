//! The costliest steps, their totals by operation, and the host's transfers apart from both.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use maud::{Markup, html};
use poplar_sim::Profile;
use poplar_sim::profile::display::{Bytes, Counted, Name, Seconds};
use poplar_sim::profile::{Step, StepGroup, StepKind};

use super::costs::Costs;
use super::nesting;
use super::phases::{self, Phases};
use super::table::{Figure, Row, Table};
use super::widgets::has_exchange;

pub(super) fn section(profile: &Profile, costs: &Costs) -> Markup {
    let longest = costs.steps.first().map_or(0, |group| group.cycles.total);
    let steps = Table::new("Costliest steps", "Step", costs.steps.iter(), |group| {
        step_row(profile, group, longest)
    });
    let note = html! {
        "Steps of one name, or of a numbered series, are added up." (time_note(profile))
    };

    html! {
        @if !costs.steps.is_empty() || !costs.transfers.is_empty() {
            section #steps {
                (steps.markup(note))
                // A network's layers say more than its outermost scopes.
                @if costs.layers.is_empty() { (operations(profile, costs)) }
                (transfers(profile, costs))
            }
        }
    }
}

/// The end of the note of a table of [`timed_row`]s: how to read its shares and its bars.
pub(super) fn time_note(profile: &Profile) -> Markup {
    let overlap = Phases::of(&profile.steps).cycles.device() > profile.device_cycles;
    html! {
        @if overlap { " Chips work at the same time, so the shares add up to more than 100%." }
        " " (phases::key(profile))
    }
}

/// A row that starts with some steps' cycles and share. Its bar is full at `longest` cycles.
pub(super) fn timed_row(profile: &Profile, phases: Phases, longest: u64) -> Row {
    let cycles = phases.cycles.device();
    let share = Figure::percent("Share", cycles, profile.device_cycles);
    Row {
        share: Some(share.value),
        figures: vec![Figure::count("Cycles", cycles), share],
        bar: Some(phases.bar(longest)),
        ..Row::default()
    }
}

fn step_row(profile: &Profile, group: &StepGroup, longest: u64) -> Row {
    let phases = Phases::of(group.steps.iter().copied());
    let tiles = group.steps.iter().map(|step| step.active_tiles).max();

    let mut row = timed_row(profile, phases, longest);
    row.name = group.name.clone();
    row.tip = Some(describe(group, phases));
    if group.kind != StepKind::Compute {
        row.detail = format!(" {}", group.kind);
    }
    row.figures.extend([
        Figure::count("Runs", group.executions),
        Figure::count("Tiles", tiles.unwrap_or(0) as u64),
    ]);
    if has_exchange(profile) {
        let exchanged = Figure::bytes("Exchanged", group.exchange_bytes);
        row.figures.push(exchanged);
    }
    row
}

fn describe(group: &StepGroup, phases: Phases) -> String {
    let step = group.steps[0];
    let mut text = phases.describe();
    if step.vertices > 0 {
        let vertices = Counted(step.vertices, "vertex", "vertices");
        text += &format!("\n{vertices} of {}", Name(&step.codelets.join(", ")));
    }
    text
}

/// With only one operation, its total is the run's and needs no table.
fn operations(profile: &Profile, costs: &Costs) -> Markup {
    let mut by_name = BTreeMap::<_, Vec<&Step>>::new();
    for step in costs.steps.iter().flat_map(|group| &group.steps) {
        let name = nesting::operation(step);
        by_name.entry(name).or_default().push(step);
    }
    if by_name.len() < 2 {
        return html! {};
    }

    let totals = (by_name.into_iter()).map(|(name, steps)| (name, Phases::of(steps)));
    let mut totals = Vec::from_iter(totals);
    totals.sort_by_key(|(_, phases)| Reverse(phases.cycles.total));
    let longest = totals[0].1.cycles.total;

    let row = |(name, phases): (&str, Phases)| Row {
        name: name.into(),
        tip: Some(phases.describe()),
        ..timed_row(profile, phases, longest)
    };
    let table = Table::new("Operations", "Operation", totals.into_iter(), row);
    table.markup(html! { "The same steps, added up by their outermost scope." })
}

fn transfers(profile: &Profile, costs: &Costs) -> Markup {
    let row = |group: &StepGroup| Row {
        name: group.name.clone(),
        detail: format!(" {}", group.kind),
        figures: vec![
            Figure::count("Cycles", group.cycles.total),
            Figure::count("Runs", group.executions),
        ],
        ..Row::default()
    };
    let table = Table::new("Host transfers", "Handle", costs.transfers.iter(), row);
    let time = Seconds(profile.target.seconds(profile.cycles.host));

    html! {
        @if !profile.target.is_host {
            (table.markup(html! {
                "They move " (Bytes(profile.host_bytes)) " and add " (time)
                ", which no share on this page counts."
            }))
        }
    }
}
