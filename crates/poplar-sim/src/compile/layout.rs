//! Places buffers in the engine's arena, reusing the bytes of variables that have died.
//!
//! The arena holds what the graph uses, packed, and has nothing to do with the capacity of the tiles.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use crate::executable::{Buffer, Life, PortInfo};

const CACHE_LINE: usize = 64;

/// Takes `bytes` from the end of an area. Larger buffers start on a cache line, for whole-vector loads.
pub(crate) fn allocate(end: &mut usize, bytes: usize) -> usize {
    let alignment = if bytes >= 4 * CACHE_LINE {
        CACHE_LINE
    } else {
        size_of::<u64>()
    };
    let start = end.div_ceil(alignment).saturating_mul(alignment);
    *end = start.saturating_add(bytes);
    start
}

/// Sets every buffer's start, and returns the size of the arena.
pub(crate) fn place(
    buffers: &mut [Buffer],
    lives: &[Life],
    ports: &[PortInfo],
    staging_bytes: usize,
) -> usize {
    // Staging buffers already count from 0, so their area comes first.
    let mut end = staging_bytes;
    let borrowed: BTreeSet<u32> = ports
        .iter()
        .filter_map(PortInfo::borrowed_variable)
        .collect();
    let mut transient = Vec::new();
    for (index, life) in lives.iter().enumerate() {
        match life {
            _ if borrowed.contains(&(index as u32)) => {}
            Life::Always => buffers[index].start = allocate(&mut end, buffers[index].bytes()),
            Life::During(ranges) => match (ranges.first(), ranges.last()) {
                (Some(first), Some(last)) => transient.push((first.start, last.end, index)),
                _ => buffers[index].len = 0,
            },
        }
    }
    transient.sort_unstable();

    let mut in_use = BinaryHeap::<Reverse<(u32, usize, usize)>>::new();
    let mut free = BTreeSet::new();
    for (born, dies, index) in transient {
        while let Some(&Reverse((_, bytes, start))) =
            in_use.peek().filter(|&&Reverse((died, ..))| died <= born)
        {
            free.insert((bytes, start));
            in_use.pop();
        }
        let needed = buffers[index].bytes();
        let best_fit = free
            .range((needed, 0)..(needed.saturating_mul(4), 0))
            .next()
            .copied();
        let (bytes, start) = best_fit.unwrap_or_else(|| (needed, allocate(&mut end, needed)));
        free.remove(&(bytes, start));
        in_use.push(Reverse((dies, bytes, start)));
        buffers[index].start = start;
    }

    // These have addresses only for the verifier's sake. The engine ends its arena before them.
    for variable in borrowed {
        let buffer = &mut buffers[variable as usize];
        buffer.start = allocate(&mut end, buffer.bytes());
    }
    end
}
