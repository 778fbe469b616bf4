//! The costliest steps by operation, and the variables with their mappings.

use std::collections::BTreeMap;

use maud::{Markup, html};
use poplar_sim::Profile;
use poplar_sim::profile::display::{Bytes, Count, Counted, Name, Percent};
use poplar_sim::profile::{Cycles, StepGroup, StepKind};

use super::{Placed, code, phase_bar};
use crate::profiles;

const OPERATIONS_SHOWN: usize = 20;
const STEPS_SHOWN: usize = 10;
pub(super) const VARIABLES_SHOWN: usize = 300;
const PATTERNS_SHOWN: usize = 3;

pub(super) fn costs(profile: &Profile) -> Markup {
    let mut operations = BTreeMap::<_, Vec<_>>::new();
    for group in profile
        .step_groups()
        .into_iter()
        .filter(|group| group.cycles.total > 0)
    {
        operations
            .entry(profiles::operation(group.steps[0]))
            .or_default()
            .push(group);
    }
    let mut operations: Vec<_> = operations
        .into_iter()
        .map(|(name, groups)| (name, sum(&groups), groups))
        .collect();
    operations.sort_by_key(|(_, cycles, _)| std::cmp::Reverse(cycles.total));
    let cost = |cycles: Cycles| {
        html! {
            td.number { (Count(cycles.total)) }
            td.number { (Percent(cycles.total, profile.cycles.total)) }
            td.share { (phase_bar(cycles, profile.cycles.total)) }
        }
    };
    html! {
        section #costs {
            h2 { "Costliest steps, by operation" }
            table {
                thead {
                    tr {
                        th { "Step" } th.number { "Runs" } th.number { "Tiles" } th.number { "Cycles" }
                        th.number { "Share" } th {}
                    }
                }
                @for (name, cycles, groups) in operations.iter().take(OPERATIONS_SHOWN) {
                    @let (shown, rest) = groups.split_at(groups.len().min(STEPS_SHOWN));
                    tbody {
                        tr.operation { td.name colspan="3" { (Name(name)) } (cost(*cycles)) }
                        @for group in shown {
                            tr data-tip=(describe(group)) { (step_cells(group)) (cost(group.cycles)) }
                        }
                        @if !rest.is_empty() {
                            tr { td.note colspan="3" { (rest.len()) " more" } (cost(sum(rest))) }
                        }
                    }
                }
            }
            @if operations.len() > OPERATIONS_SHOWN {
                p.note { "and " (operations.len() - OPERATIONS_SHOWN) " cheaper operations" }
            }
        }
    }
}

fn step_cells(group: &StepGroup) -> Markup {
    let tiles = group
        .steps
        .iter()
        .map(|step| step.active_tiles)
        .max()
        .unwrap_or(0);
    html! {
        td.name { (code(&group.name)) @if group.kind != StepKind::Compute { " " span.note { (group.kind) } } }
        td.number { (Count(group.executions)) }
        td.number { (Count(tiles as u64)) }
    }
}

fn sum(groups: &[StepGroup]) -> Cycles {
    groups.iter().map(|group| group.cycles).sum()
}

fn describe(group: &StepGroup) -> String {
    let step = group.steps[0];
    let what = match step.vertices {
        0 => step.kind.to_string(),
        vertices => {
            format!(
                "{} of {}",
                Counted(vertices, "vertex", "vertices"),
                Name(&step.codelets.join(", "))
            )
        }
    };
    format!(
        "{}\n{what}\n{} exchanged",
        Name(&group.name),
        Bytes(group.exchange_bytes)
    )
}

/// The first `colourable` variables have a button that colours the chip.
pub(super) fn variables(variables: &[Placed], colourable: usize) -> Markup {
    html! {
        section #variables {
            h2 { "Variables" }
            p.note {
                "Largest on one tile first. Imbalance is the fullest tile over the mean."
            }
            table {
                thead {
                    tr {
                        th { "Mapping" } th.number { "Size" } th.number { "Tiles" } th.number { "Fullest" }
                        th.number { "Imbalance" } th {}
                    }
                }
                tbody {
                    @for (index, placed) in variables.iter().enumerate().take(VARIABLES_SHOWN) {
                        tr {
                            (variable_cells(placed))
                            td.number { @if index < colourable { button data-tensor=(index) { "Show" } } }
                        }
                    }
                }
            }
            @if variables.len() > VARIABLES_SHOWN {
                p.note {
                    "and " (variables.len() - VARIABLES_SHOWN) " smaller, which " code { "popsim map" }
                    " lists"
                }
            }
        }
    }
}

fn variable_cells(Placed { group, balance }: &Placed) -> Markup {
    let (entry, name) = (
        format!("{group:.PATTERNS_SHOWN$}"),
        Name(&group.name).to_string(),
    );
    html! {
        td.mapping { (code(&group.name)) (entry.strip_prefix(&name).unwrap_or(&entry)) }
        td.number { (Bytes(balance.bytes)) }
        td.number { (Count(balance.tiles as u64)) }
        td.number { (Bytes(balance.max_tile_bytes)) }
        td.number { (format!("{:.2}", balance.imbalance)) }
    }
}
