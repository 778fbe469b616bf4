//! Places buffers in the engine's arena, reusing the bytes of variables that have died.
//!
//! ```text
//! | staging, shared by all steps | always live | temporaries, reused | borrowed, never allocated |
//! ```
//!
//! The arena holds what the graph uses, packed, and has nothing to do with the capacity of the
//! tiles.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use typed_index_collections::TiSlice;

use crate::executable::{Buffer, Life, PortInfo};
use crate::ids::{BufferId, InstructionId, PortId, VariableId};

const CACHE_LINE: usize = 64;
/// From this size, a buffer starts on a cache line, for the sake of whole-vector loads.
const LINE_ALIGNED_BYTES: usize = 4 * CACHE_LINE;
/// A dead variable's bytes go only to one that needs more than this fraction of them.
const MOST_WASTE: usize = 4;

/// A variable that is not always live, with the span from its first life to its last.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Temporary {
    born: InstructionId,
    dies: InstructionId,
    variable: VariableId,
}

/// Some bytes of the arena. The smallest sort first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Plot {
    bytes: usize,
    start: usize,
}

/// Takes `bytes` from the end of an area, aligned for any type, and returns their start.
pub(super) fn allocate(end: &mut usize, bytes: usize) -> usize {
    let alignment = if bytes >= LINE_ALIGNED_BYTES {
        CACHE_LINE
    } else {
        size_of::<u64>()
    };
    let start = end.div_ceil(alignment).saturating_mul(alignment);
    *end = start.saturating_add(bytes);
    start
}

/// Sets the start of every variable's buffer, and returns the size of the arena.
pub(super) fn place(
    buffers: &mut TiSlice<BufferId, Buffer>,
    lives: &TiSlice<VariableId, Life>,
    ports: &TiSlice<PortId, PortInfo>,
    staging_bytes: usize,
) -> usize {
    let borrowed = ports.iter().filter_map(PortInfo::borrowed_variable);
    let borrowed: BTreeSet<VariableId> = borrowed.collect();

    // Staging buffers already count from 0, so their area comes first.
    let mut end = staging_bytes;
    let mut temporaries = Vec::new();
    for (variable, life) in lives.iter_enumerated() {
        let buffer = &mut buffers[variable.buffer()];
        match life {
            _ if borrowed.contains(&variable) => {}
            Life::Always => buffer.start = allocate(&mut end, buffer.bytes()),
            Life::During(ranges) if ranges.is_empty() => buffer.len = 0,
            Life::During(ranges) => temporaries.push(Temporary {
                born: ranges[0].start,
                dies: ranges[ranges.len() - 1].end,
                variable,
            }),
        }
    }
    place_temporaries(buffers, temporaries, &mut end);

    // These have addresses only for the verifier's sake. The engine ends its arena before them.
    for variable in borrowed {
        let buffer = &mut buffers[variable.buffer()];
        buffer.start = allocate(&mut end, buffer.bytes());
    }
    end
}

/// In order of birth, each temporary takes the smallest free plot that suits it, or else a new one.
fn place_temporaries(
    buffers: &mut TiSlice<BufferId, Buffer>,
    mut temporaries: Vec<Temporary>,
    end: &mut usize,
) {
    temporaries.sort_unstable();

    let mut in_use = BinaryHeap::<Reverse<(InstructionId, Plot)>>::new();
    let mut free = BTreeSet::new();
    for temporary in temporaries {
        while let Some(&Reverse((died, plot))) = in_use.peek()
            && died <= temporary.born
        {
            in_use.pop();
            free.insert(plot);
        }

        let buffer = &mut buffers[temporary.variable.buffer()];
        let bytes = buffer.bytes();
        let of_size = |bytes| Plot { bytes, start: 0 };
        let suitable = of_size(bytes)..of_size(bytes.saturating_mul(MOST_WASTE));
        let plot = match free.range(suitable).next() {
            Some(&plot) => plot,
            None => Plot {
                bytes,
                start: allocate(end, bytes),
            },
        };

        free.remove(&plot);
        in_use.push(Reverse((temporary.dies, plot)));
        buffer.start = plot.start;
    }
}
