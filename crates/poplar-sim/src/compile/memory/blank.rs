//! The profile of a graph that has not run: its names, placement and lives, with every count zero.

use typed_index_collections::TiSlice;

use super::StepOrder;
use crate::compile::tiles::TileMap;
use crate::executable::{Life, Superstep};
use crate::graph::Graph;
use crate::ids::{StepId, VariableId};
use crate::profile::{
    Cycles, Loop, Machine, Mapping, Memory, Profile, Step, Tiles, Traffic, Variable,
};

/// Its variables and memory are left for the caller to fill in.
pub(super) fn profile(
    graph: &Graph,
    tiles: &TileMap,
    order: &StepOrder,
    steps: &TiSlice<StepId, Superstep>,
) -> Profile {
    let target = &graph.device;
    let zero_for_each_tile = || vec![0; tiles.tiles_in_use];

    let occurrences = order.occurrences.iter();
    let loops = order.loops.iter().map(|steps| Loop {
        steps: steps.clone(),
        iterations: 0,
    });
    Profile {
        version: Profile::VERSION,
        target: Machine {
            name: target.name.clone(),
            is_host: target.is_host(),
            tiles_per_ipu: target.tiles_per_ipu,
            ipus: target.ipus,
            bytes_per_tile: target.bytes_per_tile,
            clock_hz: target.clock_hz,
        },
        tiles_used: 0,
        vertices: steps.iter().map(|step| step.compute.calls.len()).sum(),
        cycles: Cycles::default(),
        device_cycles: 0,
        exchange_bytes: 0,
        host_bytes: 0,
        memory: Memory::default(),
        tiles: Tiles {
            memory_bytes: Vec::new(),
            compute_cycles: zero_for_each_tile(),
            exchange_cycles: zero_for_each_tile(),
            sent_bytes: zero_for_each_tile(),
            received_bytes: zero_for_each_tile(),
            peaks: None,
        },
        variables: Vec::new(),
        steps: occurrences.map(|at| step(&steps[at.step])).collect(),
        loops: loops.collect(),
        traffic: Traffic::none(tiles.tiles_in_use, target.tiles_per_ipu),
    }
}

fn step(step: &Superstep) -> Step {
    let codelets = step.compute.codelets.iter();
    Step {
        name: step.name.clone(),
        layer: step.layer.as_deref().map(String::from),
        kind: step.kind,
        codelets: codelets.map(|codelet| codelet.name().into()).collect(),
        vertices: step.compute.calls.len(),
        executions: 0,
        cycles: Cycles::default(),
        chips: Vec::new(),
        link_cycles: 0,
        busiest_link: None,
        exchange_bytes: 0,
        multiply_adds: 0,
        peak_cycles: 0,
        active_tiles: step.cost.tiles.len(),
        slowest_tile: 0,
        slowest_tile_cycles: 0,
        mean_tile_cycles: 0,
        max_tile_bytes: 0,
    }
}

pub(super) fn variable(
    graph: &Graph,
    tiles: &TileMap,
    order: &StepOrder,
    id: VariableId,
    life: &Life,
) -> Variable {
    let live = match life {
        Life::Always => None,
        Life::During(ranges) => {
            let steps = ranges.iter().map(|range| order.within(range));
            Some(steps.filter(|steps| !steps.is_empty()).collect())
        }
    };
    let runs = tiles.runs(id).map(|(tile, len)| (len, tile.index() as u32));
    let runs: Vec<_> = runs.collect();

    let declared = &graph.variables[id];
    Variable {
        name: declared.name.clone(),
        layer: declared.layer.as_deref().map(String::from),
        dtype: declared.dtype,
        shape: declared.shape.to_vec(),
        live,
        mapping: Mapping::from_runs(&runs, graph.device.num_tiles() as u32),
    }
}
