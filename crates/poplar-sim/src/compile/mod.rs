//! From a graph and its programs to an [`Executable`].
//!
//! ```text
//! flatten   control flow to instructions; each step goes through lower, with
//!   lower     edges and copies to slots and moves, and races to errors
//!   exchange  what the tiles would send, and how long it would take
//!   schedule  chunks of work for the host's threads
//! liveness  where each variable is needed
//! memory    what each tile holds at each step
//! layout    where each buffer lies in the engine's arena
//! verify    an independent check of all that the engine's `unsafe` relies on
//! ```

pub(crate) mod cycles;
mod exchange;
mod flatten;
mod layout;
mod liveness;
mod lower;
mod memory;
mod schedule;
mod tiles;
mod verify;

use self::lower::Lowering;
use self::tiles::TileMap;
use crate::executable::{Executable, PortInfo, Step, VariableInfo};
use crate::graph::{Graph, PortKind};
use crate::tensor::view::as_run;
use crate::{Program, Result, require};

pub(crate) fn compile(mut graph: Graph, programs: &[Program], strict: bool) -> Result<Executable> {
    let _span = tracing::info_span!("compile", target = graph.device.name, strict).entered();
    require!(!programs.is_empty(), "compile", "there is no program");
    let mut sets: Vec<_> = graph.compute_sets.drain(..).map(Some).collect();
    let tiles = TileMap::new(&graph, sets.iter().flatten());

    let mut lowering = Lowering::new(&graph, &tiles, strict);
    let code = flatten::flatten(&mut lowering, &mut sets, programs)?;
    let mut ports = lower_ports(&mut lowering, &graph)?;
    let Lowering { steps, mut buffers, scratch_bytes, staging_bytes, .. } = lowering;

    let liveness = liveness::analyse(&graph, &code, &steps, &ports)?;
    mark_lendable(&graph, &steps, &liveness.carried, &mut ports);
    let (blank_profile, profiled) = memory::account(&graph, &tiles, &code, &steps, &ports, &liveness.lives)?;
    let arena_bytes = layout::place(&mut buffers, &liveness.lives, staging_bytes);

    let variables = graph.variables.into_iter().zip(liveness.lives);
    let executable = Executable {
        graph: graph.id,
        target: graph.device,
        strict,
        buffers,
        variables: variables
            .map(|(v, life)| VariableInfo { name: v.name, initial: v.initial, life })
            .collect(),
        arena_bytes,
        scratch_bytes,
        steps,
        code,
        ports,
        blank_profile,
        profiled,
    };
    verify::verify(&executable)?;
    let profile = &executable.blank_profile;
    let (vertices, max_tile_bytes) = (profile.vertices, profile.memory.max_tile_bytes);
    tracing::info!(steps = profile.steps.len(), vertices, max_tile_bytes, arena_bytes, "compiled");
    Ok(executable)
}

fn lower_ports(lowering: &mut Lowering<'_>, graph: &Graph) -> Result<Vec<PortInfo>> {
    let mut ports = Vec::new();
    for port in &graph.ports {
        let (is_input, tensor) = match &port.kind {
            PortKind::Write(tensor) => (true, Some(tensor)),
            PortKind::Read(tensor) => (false, Some(tensor)),
            PortKind::InputStream => (true, None),
            PortKind::OutputStream => (false, None),
        };
        let step = tensor.map(|tensor| lowering.transfer(&port.name, tensor, is_input)).transpose()?;
        let (name, dtype, shape) = (port.name.clone(), port.dtype, port.shape.clone());
        ports.push(PortInfo { name, dtype, shape, is_input, step, lendable: None });
    }
    Ok(ports)
}

/// The host's array can stand in for a variable if it is all of it, in order, and nobody could tell: no
/// step writes an input, no earlier value shows through an output, and no other handle looks at either.
fn mark_lendable(graph: &Graph, steps: &[Step], carried: &[bool], ports: &mut [PortInfo]) {
    let (mut writers, mut handles) = (vec![0u32; graph.variables.len()], vec![0u32; graph.variables.len()]);
    for used in steps.iter().flat_map(|step| &step.uses).filter(|used| used.effect.writes) {
        writers[used.variable as usize] += 1;
    }
    for used in ports.iter().filter_map(|port| port.step).flat_map(|step| &steps[step].uses) {
        handles[used.variable as usize] += 1;
    }
    for (info, port) in ports.iter_mut().zip(&graph.ports) {
        let (PortKind::Write(tensor) | PortKind::Read(tensor)) = &port.kind else { continue };
        info.lendable = as_run(&tensor.view().pieces()).map(|(variable, _)| variable).filter(|&variable| {
            let variable = variable as usize;
            let unobserved = if info.is_input { writers[variable] == 1 } else { !carried[variable] };
            unobserved && handles[variable] == 1 && graph.variables[variable].len() == tensor.len()
        });
    }
}
