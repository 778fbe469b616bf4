//! The costliest steps by operation, and the variables with their mappings.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use maud::{Markup, html};
use poplar_sim::Profile;
use poplar_sim::profile::display::{Bytes, Count, Counted, Name, Percent};
use poplar_sim::profile::{Cycles, StepGroup, StepKind};

use super::widgets::{Placed, VARIABLES_SHOWN, code, phase_bar};
use crate::profiles;

const OPERATIONS_SHOWN: usize = 20;
const STEPS_SHOWN: usize = 10;
const PATTERNS_SHOWN: usize = 3;

/// The steps under one outermost scope, costliest first.
struct OperationCost<'a> {
    name: &'a str,
    cycles: Cycles,
    groups: Vec<StepGroup<'a>>,
}

pub(super) fn costs(profile: &Profile) -> Markup {
    let operations = operations_by_cost(profile);
    let (shown, rest) = operations.split_at(operations.len().min(OPERATIONS_SHOWN));

    html! {
        section #costs {
            h2 { "Costliest steps, by operation" }
            table {
                (headings("Step", ["Runs", "Tiles", "Cycles", "Share"]))
                @for operation in shown {
                    tbody { (operation_rows(operation, profile.cycles.total)) }
                }
            }
            @if !rest.is_empty() { p.note { "and " (rest.len()) " cheaper operations" } }
        }
    }
}

fn operations_by_cost(profile: &Profile) -> Vec<OperationCost<'_>> {
    let mut by_name = BTreeMap::<_, Vec<_>>::new();
    for group in profile.step_groups() {
        if group.cycles.total > 0 {
            let name = profiles::operation(group.steps[0]);
            by_name.entry(name).or_default().push(group);
        }
    }

    let mut operations = Vec::new();
    for (name, groups) in by_name {
        let cycles = sum(&groups);
        operations.push(OperationCost {
            name,
            cycles,
            groups,
        });
    }
    operations.sort_by_key(|operation| Reverse(operation.cycles.total));
    operations
}

/// A column of names, some of numbers, and a last one without a heading.
fn headings(names: &str, numbers: [&str; 4]) -> Markup {
    html! {
        thead {
            tr {
                th { (names) }
                @for heading in numbers { th.number { (heading) } }
                th {}
            }
        }
    }
}

fn operation_rows(operation: &OperationCost<'_>, total: u64) -> Markup {
    let groups = &operation.groups;
    let (shown, rest) = groups.split_at(groups.len().min(STEPS_SHOWN));

    html! {
        tr.operation {
            td.name colspan="3" { (Name(operation.name)) }
            (cost_cells(operation.cycles, total))
        }
        @for group in shown {
            tr data-tip=(describe(group)) {
                (step_cells(group))
                (cost_cells(group.cycles, total))
            }
        }
        @if !rest.is_empty() {
            tr {
                td.note colspan="3" { (rest.len()) " more" }
                (cost_cells(sum(rest), total))
            }
        }
    }
}

fn cost_cells(cycles: Cycles, total: u64) -> Markup {
    html! {
        td.number { (Count(cycles.total)) }
        td.number { (Percent(cycles.total, total)) }
        td.share { (phase_bar(cycles, total)) }
    }
}

fn step_cells(group: &StepGroup) -> Markup {
    let active_tiles = group.steps.iter().map(|step| step.active_tiles);
    let tiles = active_tiles.max().unwrap_or(0);

    html! {
        td.name {
            (code(&group.name))
            @if group.kind != StepKind::Compute { " " span.note { (group.kind) } }
        }
        td.number { (Count(group.executions)) }
        td.number { (Count(tiles as u64)) }
    }
}

fn sum(groups: &[StepGroup]) -> Cycles {
    groups.iter().map(|group| group.cycles).sum()
}

fn describe(group: &StepGroup) -> String {
    let step = group.steps[0];
    let codelets = step.codelets.join(", ");
    let what = match step.vertices {
        0 => step.kind.to_string(),
        count => format!(
            "{} of {}",
            Counted(count, "vertex", "vertices"),
            Name(&codelets)
        ),
    };

    let exchanged = Bytes(group.exchange_bytes);
    format!("{}\n{what}\n{exchanged} exchanged", Name(&group.name))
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
                (headings("Mapping", ["Size", "Tiles", "Fullest", "Imbalance"]))
                tbody {
                    @for (index, placed) in variables.iter().enumerate().take(VARIABLES_SHOWN) {
                        tr {
                            (variable_cells(placed))
                            td.number {
                                @if index < colourable { button data-tensor=(index) { "Show" } }
                            }
                        }
                    }
                }
            }
            @if variables.len() > VARIABLES_SHOWN {
                p.note {
                    "and " (variables.len() - VARIABLES_SHOWN) " smaller, which "
                    code { "popsim map" } " lists"
                }
            }
        }
    }
}

fn variable_cells(Placed { group, balance }: &Placed) -> Markup {
    // A group displays as its name and then its mapping, and only the name is set as code.
    let entry = format!("{group:.PATTERNS_SHOWN$}");
    let name = Name(&group.name).to_string();
    let mapping = entry.strip_prefix(&name).unwrap_or(&entry);

    html! {
        td.mapping { (code(&group.name)) (mapping) }
        td.number { (Bytes(balance.bytes)) }
        td.number { (Count(balance.tiles as u64)) }
        td.number { (Bytes(balance.max_tile_bytes)) }
        td.number { (format!("{:.2}", balance.imbalance)) }
    }
}
