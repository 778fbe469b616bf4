//! From a graph and its programs to an [`Executable`].
//!
//! ```text
//! flatten   control flow to instructions; each step goes through lower, with
//!   lower     edges and copies to slots and moves, and races to errors
//!   exchange  what the tiles would send, and how long it would take
//!   schedule  chunks of work for the host's threads
//! liveness  where each variable is needed
//! ports     the host's transfers, and which of its arrays can be borrowed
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
mod ports;
mod schedule;
mod shortage;
mod tiles;
mod verify;

use self::lower::Lowering;
use self::tiles::TileMap;
use crate::executable::{Executable, VariableInfo};
use crate::graph::Graph;
use crate::{Program, Result, require};

pub(crate) fn compile(mut graph: Graph, programs: &[Program], strict: bool) -> Result<Executable> {
    let _span = tracing::info_span!("compile", target = graph.device.name, strict).entered();
    require!(!programs.is_empty(), "compile", "there is no program");
    let mut sets: Vec<_> = graph.compute_sets.drain(..).map(Some).collect();
    let tiles = TileMap::new(&graph, sets.iter().flatten());

    let mut lowering = Lowering::new(&graph, &tiles, strict);
    let code = flatten::flatten(&mut lowering, &mut sets, programs)?;
    let mut ports = ports::lower(&mut lowering, &graph)?;
    let Lowering {
        steps,
        mut buffers,
        scratch_bytes,
        staging_bytes,
        ..
    } = lowering;

    let liveness = liveness::analyse(&graph, &code, &steps, &ports)?;
    ports::mark_lendable(&graph, &steps, &liveness.carried, &mut ports)?;
    let needs = ports::needs(&graph, &code, &steps, &liveness.carried, &ports);
    let (blank_profile, profiled) =
        memory::account(&graph, &tiles, &code, &steps, &ports, &liveness.lives)?;
    let arena_bytes = layout::place(&mut buffers, &liveness.lives, &ports, staging_bytes);

    let variables = graph.variables.into_iter().zip(liveness.lives);
    let executable = Executable {
        graph: graph.id,
        target: graph.device,
        strict,
        buffers,
        variables: variables
            .map(|(v, life)| VariableInfo {
                name: v.name,
                initial: v.initial,
                life,
            })
            .collect(),
        arena_bytes,
        scratch_bytes,
        steps,
        code,
        ports,
        needs,
        blank_profile,
        profiled,
    };
    verify::verify(&executable)?;
    let profile = &executable.blank_profile;
    let (vertices, max_tile_bytes) = (profile.vertices, profile.memory.max_tile_bytes);
    tracing::info!(
        steps = profile.steps.len(),
        vertices,
        max_tile_bytes,
        arena_bytes,
        "compiled"
    );
    Ok(executable)
}
