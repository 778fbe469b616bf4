//! Cuts the work of a phase into chunks that the host's threads can claim.
//!
//! It knows nothing of how many threads there will be, and the modelled machine depends on none of
//! this. Its times are our rough guesses for a core of today. They need only be in proportion,
//! since the engine times each phase as it runs.

use crate::executable::{FROM, Move, Moves, Schedule, TO};
use crate::ids::BufferId;
use crate::strided::Block;

/// Enough for many threads to finish together, and few enough that claiming them costs nothing.
const MAX_CHUNKS: usize = 128;
/// Below this, claiming a chunk costs a noticeable part of running it.
const MIN_CHUNK_NANOSECONDS: u64 = 1_000;
/// A larger move is split, so that threads can share it.
const MAX_MOVE_BYTES: usize = 256 << 10;
/// A part of a transposition should read a few cache lines together.
const MIN_READ_BYTES: usize = 256;

/// Binding a vertex's fields.
const CALL_NANOSECONDS: u64 = 10;
/// The host is several times faster than one worker.
const WORKER_CYCLES_PER_NANOSECOND: u64 = 4;
/// Starting a move.
const MOVE_NANOSECONDS: usize = 3;
/// Starting one of its runs.
const RUN_NANOSECONDS: usize = 1;
/// The speed of a long copy.
const BYTES_PER_NANOSECOND: usize = 16;

/// Makes chunks of about equal time, from a guess at each item's.
pub(super) fn chunk(nanoseconds: impl Iterator<Item = u64> + Clone) -> Schedule {
    let total = nanoseconds.clone().fold(0, u64::saturating_add);
    let wanted = (total / MAX_CHUNKS as u64).max(MIN_CHUNK_NANOSECONDS);

    let mut ends = Vec::new();
    let mut items = 0;
    let mut gathered = 0u64;
    for time in nanoseconds {
        items += 1;
        gathered = gathered.saturating_add(time);
        if gathered >= wanted {
            ends.push(items);
            gathered = 0;
        }
    }
    if ends.last().copied().unwrap_or(0) < items {
        ends.push(items);
    }

    Schedule {
        ends,
        nanoseconds: total,
    }
}

/// From the cycles of all the vertex's workers together.
pub(super) fn vertex_nanoseconds(worker_cycles: u64) -> u64 {
    CALL_NANOSECONDS + worker_cycles / WORKER_CYCLES_PER_NANOSECOND
}

fn move_nanoseconds(copy: &Move) -> u64 {
    let runs: usize = copy.loops.iter().map(|dim| dim.size).product();
    let run_bytes = copy.run * usize::from(copy.element_size);
    let each_run = RUN_NANOSECONDS + run_bytes / BYTES_PER_NANOSECOND;
    (MOVE_NANOSECONDS + runs * each_run) as u64
}

/// The outermost loop, unless it reads neighbours and its parts would be so narrow that each read a
/// little of every cache line of the source. Then it is the longest loop.
fn loop_to_split(block: &Block<2>, parts: usize, element_size: u8) -> usize {
    let outermost = block.dims[0];
    let part_bytes = outermost.size / parts * usize::from(element_size);
    if outermost.stride[FROM] != 1 || part_bytes >= MIN_READ_BYTES {
        return 0;
    }
    let longest = (0..block.dims.len()).max_by_key(|&d| block.dims[d].size);
    longest.unwrap_or(0)
}

/// The moves of a phase, as lowering adds them.
#[derive(Default)]
pub(super) struct MoveList(Vec<Move>);

impl MoveList {
    /// Adds the copy of a block whose coordinates, like `buffers`, are `[to, from]`.
    pub(super) fn push(&mut self, buffers: [BufferId; 2], block: Block<2>, element_size: u8) {
        let mut block = block.ordered(TO);
        let bytes = block.len() * usize::from(element_size);
        let parts = bytes.div_ceil(MAX_MOVE_BYTES).min(MAX_CHUNKS);
        if parts > 1 {
            let split = loop_to_split(&block, parts, element_size);
            let turns = block.dims[split].size;
            let turns_per_part = turns.div_ceil(parts);
            for _ in 1..turns.div_ceil(turns_per_part) {
                let part = block.split_front(split, turns_per_part);
                self.push_whole(buffers, part, element_size);
            }
        }
        self.push_whole(buffers, block, element_size);
    }

    fn push_whole(&mut self, buffers: [BufferId; 2], mut block: Block<2>, element_size: u8) {
        let run = block.take_run();
        // The engine copies the two innermost loops in bands. The last has the destination's
        // shortest stride, so give the one before it the source's.
        if let Some((_, outer)) = block.dims.split_last_mut() {
            outer.sort_by_key(|dim| dim.stride[FROM].abs() == 1);
        }
        self.0.push(Move {
            buffers,
            offsets: block.offset,
            loops: block.dims[..].into(),
            run,
            element_size,
        });
    }

    pub(super) fn scheduled(self) -> Moves {
        Moves {
            schedule: chunk(self.0.iter().map(move_nanoseconds)),
            list: self.0,
        }
    }
}
