//! Cuts the work of a phase into chunks that the host's threads can claim.
//!
//! Knows nothing of how many threads there will be. The modelled machine does not depend on any of this.

use crate::executable::{Move, Moves, Schedule};
use crate::strided::Block;

const MAX_CHUNKS: u64 = 128;
/// Below this, claiming a chunk costs a noticeable part of running it.
const MIN_CHUNK_NANOSECONDS: u64 = 1_000;
/// A larger move is split, so that threads can share it.
const MAX_MOVE_BYTES: usize = 256 << 10;

/// Makes chunks of about equal time, from a guess at each item's.
pub(crate) fn chunk(nanoseconds: impl Iterator<Item = u64> + Clone) -> Schedule {
    let total = nanoseconds.clone().fold(0, u64::saturating_add);
    let wanted = (total / MAX_CHUNKS).max(MIN_CHUNK_NANOSECONDS);
    let (mut ends, mut gathered, mut items) = (Vec::new(), 0u64, 0);
    for time in nanoseconds {
        (gathered, items) = (gathered.saturating_add(time), items + 1);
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

/// A rough guess: the host does a few worker cycles' work in a nanosecond.
pub(crate) fn vertex_nanoseconds(worker_cycles: u64) -> u64 {
    10 + worker_cycles / 4
}

impl Moves {
    /// Adds the copy of a block whose coordinates are `[to, from]`.
    pub(crate) fn push(&mut self, buffers: [u32; 2], block: Block<2>, element_size: u8) {
        let mut block = block.ordered(0);
        let parts = (block.len() * usize::from(element_size))
            .div_ceil(MAX_MOVE_BYTES)
            .min(MAX_CHUNKS as usize);
        if parts > 1 {
            let turns = block.dims[0].size;
            let each = turns.div_ceil(parts);
            for _ in 1..turns.div_ceil(each) {
                self.push_whole(buffers, block.split_front(0, each), element_size);
            }
        }
        self.push_whole(buffers, block, element_size);
    }

    fn push_whole(&mut self, buffers: [u32; 2], mut block: Block<2>, element_size: u8) {
        let run = block.take_run();
        // The two innermost loops are copied in bands, so give them the shortest stride of each side.
        if let Some((_, outer)) = block.dims.split_last_mut() {
            outer.sort_by_key(|dim| dim.stride[1].abs() == 1);
        }
        self.list.push(Move {
            buffers,
            offsets: block.offset,
            loops: block.dims[..].into(),
            run,
            element_size,
        });
    }

    pub(crate) fn scheduled(self) -> Self {
        let nanoseconds = |copy: &Move| {
            let runs: usize = copy.loops.iter().map(|dim| dim.size).product();
            (3 + runs * (1 + copy.run * usize::from(copy.element_size) / 16)) as u64
        };
        Self {
            schedule: chunk(self.list.iter().map(nanoseconds)),
            ..self
        }
    }
}
