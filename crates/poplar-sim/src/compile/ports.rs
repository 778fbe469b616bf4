//! The host's handles and streams: their transfers, which can be borrowed, and which a run needs.

use super::liveness::Programs;
use super::lower::Lowering;
use crate::executable::{Action, Code, PortInfo, Step};
use crate::graph::{Graph, PortKind, Variable};
use crate::tensor::view::as_run;
use crate::{Result, require};

pub(super) fn lower(lowering: &mut Lowering<'_>, graph: &Graph) -> Result<Vec<PortInfo>> {
    let mut ports = Vec::new();
    for port in &graph.ports {
        let (is_input, tensor) = match &port.kind {
            PortKind::Write(tensor) => (true, Some(tensor)),
            PortKind::Read(tensor) => (false, Some(tensor)),
            PortKind::InputStream => (true, None),
            PortKind::OutputStream => (false, None),
        };
        let step = tensor
            .map(|tensor| lowering.transfer(&port.name, tensor, is_input))
            .transpose()?;
        ports.push(PortInfo {
            name: port.name.clone(),
            dtype: port.dtype,
            shape: port.shape.clone(),
            is_input,
            step,
            lendable: None,
            is_borrowed: port.is_borrowed,
        });
    }
    Ok(ports)
}

/// The host's array can stand in for a variable if it is all of it, in order, and nobody could tell: no
/// step writes an input, no earlier value shows through an output, and no other handle looks at either.
pub(super) fn mark_lendable(
    graph: &Graph,
    steps: &[Step],
    carried: &[Programs],
    ports: &mut [PortInfo],
) -> Result<()> {
    let (mut writers, mut handles) = (
        vec![0u32; graph.variables.len()],
        vec![0u32; graph.variables.len()],
    );
    for used in steps
        .iter()
        .flat_map(|step| &step.uses)
        .filter(|used| used.effect.writes)
    {
        writers[used.variable as usize] += 1;
    }
    for used in ports
        .iter()
        .filter_map(|port| port.step)
        .flat_map(|step| &steps[step].uses)
    {
        handles[used.variable as usize] += 1;
    }
    for (info, port) in ports.iter_mut().zip(&graph.ports) {
        let (PortKind::Write(tensor) | PortKind::Read(tensor)) = &port.kind else {
            continue;
        };
        info.lendable = as_run(&tensor.view().pieces())
            .map(|(variable, _)| variable)
            .filter(|&variable| {
                let variable = variable as usize;
                let unobserved = if info.is_input {
                    writers[variable] == 1
                } else {
                    carried[variable].is_empty()
                };
                unobserved
                    && handles[variable] == 1
                    && graph.variables[variable].len() == tensor.len()
            });
        require!(
            info.lendable.is_some() || !info.is_borrowed,
            "compile",
            "`{}` is the caller's array, which a step must not write; work on a copy",
            info.name
        );
    }
    Ok(())
}

/// For each program, its streams, and the inputs without which it or the host could read undefined data.
pub(super) fn needs(
    graph: &Graph,
    code: &Code,
    steps: &[Step],
    carried: &[Programs],
    ports: &[PortInfo],
) -> Vec<Vec<usize>> {
    let end_of = |program: usize| {
        code.entries
            .get(program + 1)
            .copied()
            .unwrap_or(code.instructions.len())
    };
    let instructions = |program: usize| &code.instructions[code.entries[program]..end_of(program)];
    let uses = |program| {
        instructions(program)
            .iter()
            .filter_map(|instruction| instruction.step)
            .flat_map(|step| &steps[step].uses)
    };
    let programs = 0..code.entries.len();
    let needs_of = |program: usize| {
        let is_wanted = |(variable, seen_by): (&Variable, &Programs)| {
            seen_by.contains(&(program as u32)) && !variable.is_initialised()
        };
        let mut wanted: Vec<bool> = graph.variables.iter().zip(carried).map(is_wanted).collect();
        // Another program may be there to set it up.
        for used in programs
            .clone()
            .filter(|&other| other != program)
            .flat_map(uses)
        {
            wanted[used.variable as usize] &=
                !(used.effect.writes && used.effect.replaces && !used.effect.reads);
        }
        let feeds = |step: usize| {
            steps[step]
                .uses
                .iter()
                .any(|used| wanted[used.variable as usize])
        };
        let inputs = (0..ports.len())
            .filter(|&port| ports[port].is_input && ports[port].step.is_some_and(feeds));
        let streams =
            instructions(program)
                .iter()
                .filter_map(|instruction| match instruction.action {
                    Action::Receive { port } | Action::Send { port } => Some(port),
                    _ => None,
                });
        inputs.chain(streams).collect()
    };
    programs.clone().map(needs_of).collect()
}
