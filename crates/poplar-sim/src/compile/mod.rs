//! The compiler: a function from a graph and its programs to an [`Executable`].
//!
//! ```text
//! flatten     control flow to instructions; each step goes through
//!   lower       edges and copies to slots and moves, and races to errors
//!   exchange    what the tiles would send, and how long it would take
//!   schedule    chunks of work for the host's threads
//! liveness    where each variable is needed
//! ports       the host's transfers, and which of its arrays can be borrowed
//! memory      what each tile holds at each step, and whether that fits
//! layout      where each buffer lies in the engine's arena
//! ```
//!
//! Two machines are planned for at once. `exchange` and `memory` describe the modelled tiles, and
//! feed only the profile. `schedule` and `layout` describe the computer that will really run the
//! graph. Before it can run, the result goes through the verifier, which trusts none of this.

mod exchange;
mod flatten;
mod layout;
mod liveness;
mod lower;
mod memory;
mod ports;
mod schedule;
mod sparse;
mod tiles;

use self::lower::Lowering;
use self::tiles::TileMap;
use crate::error::{Result, require};
use crate::executable::{Executable, VariableInfo};
use crate::graph::Graph;
use crate::program::Program;

pub(crate) fn compile(mut graph: Graph, programs: &[Program], strict: bool) -> Result<Executable> {
    let _span = tracing::info_span!("compile", target = graph.device.name, strict).entered();
    require!(!programs.is_empty(), "compile", "there is no program");

    let tiles = TileMap::new(&graph);
    let mut compute_sets = std::mem::take(&mut graph.compute_sets);
    let mut lowering = Lowering::new(&graph, &tiles, strict);
    let code = flatten::flatten(&mut lowering, &mut compute_sets, programs)?;
    let mut ports = ports::lower(&mut lowering, &graph)?;
    let Lowering {
        steps,
        mut buffers,
        scratch_bytes,
        staging_bytes,
        ..
    } = lowering;

    let mut unused_writers = liveness::unused_writers(&graph, &compute_sets, &steps, &buffers);
    let liveness = liveness::analyse(&graph, &code, &steps, &ports, &unused_writers)?;
    ports::mark_lendable(&graph, &steps, &liveness, &mut ports)?;
    let needs = ports::needs(&graph, &code, &steps, &liveness, &ports);

    let order = memory::StepOrder::new(&code, &ports);
    let blank_profile = memory::account(&graph, &tiles, &order, &steps, &liveness.lives)?;
    let arena_bytes = layout::place(&mut buffers, &liveness.lives, &ports, staging_bytes);

    let declared = graph.variables.into_iter_enumerated().zip(liveness.lives);
    let variables = declared.map(|((id, variable), life)| VariableInfo {
        name: variable.name,
        dtype: variable.dtype,
        shape: variable.shape,
        initial: variable.initial,
        life,
        unused_writer: unused_writers.remove(&id),
    });
    let executable = Executable {
        graph: graph.id,
        target: graph.device,
        strict,
        buffers,
        variables: variables.collect(),
        arena_bytes,
        scratch_bytes,
        steps,
        code,
        ports,
        needs,
        blank_profile,
        occurrences: order.occurrences,
    };

    log(&executable);
    Ok(executable)
}

fn log(executable: &Executable) {
    let profile = &executable.blank_profile;
    tracing::info!(
        steps = profile.steps.len(),
        vertices = profile.vertices,
        max_tile_bytes = profile.memory.max_tile_bytes,
        arena_bytes = executable.arena_bytes,
        "compiled"
    );
    tracing::trace!("{executable}");
}
