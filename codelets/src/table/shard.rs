//! How tables are cut into shards, and the vertices of a round of look-ups.
//!
//! A table is cut by position, so a hash table is cut by hash. Each table starts a new shard, and
//! lines are numbered through all the shards as if each were full.

use std::ops::Range;

use bytemuck::cast_slice_mut;
use poplar_sim::prelude::*;

use super::MAX_TABLES;

/// The words of a line, which is what one request fetches.
pub const LINE_WORDS: usize = 8;
pub(super) const LINE_BYTES: usize = LINE_WORDS * size_of::<u32>();

/// The slots that a kernel has in all, unless there are more shards. Every slot's answer is
/// exchanged in every round, used or not.
const SLOTS: usize = 64;

/// A line's number plus one, so that zero is an empty slot.
pub(super) type LineTag = u32;

/// The shards of some tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sharding {
    table_bytes: [usize; MAX_TABLES],
    first_shards: [usize; MAX_TABLES],
    shards: usize,
    slots: usize,
    pub(super) lines_per_shard: usize,
}

/// A part of one table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shard {
    /// Which table.
    pub table: usize,
    /// Which of its bytes.
    pub bytes: Range<usize>,
    /// The number of its first line.
    pub first_line: u32,
}

impl Sharding {
    /// Cuts up to [`MAX_TABLES`] tables of these sizes into shards of about `shard_bytes`. A shard's
    /// tile also has the requests and answers of so many `kernels`, and they get as much room again.
    pub fn new(sizes: &[usize], shard_bytes: usize, kernels: usize) -> Self {
        let lines_per_shard = shard_bytes.div_ceil(LINE_BYTES).max(1);
        let mut sharding = Self {
            table_bytes: [0; MAX_TABLES],
            first_shards: [0; MAX_TABLES],
            shards: 0,
            slots: 0,
            lines_per_shard,
        };
        for (table, &bytes) in sizes.iter().enumerate().take(MAX_TABLES) {
            sharding.table_bytes[table] = bytes;
            sharding.first_shards[table] = sharding.shards;
            sharding.shards += bytes.div_ceil(lines_per_shard * LINE_BYTES);
        }

        let bytes_a_slot = kernels.max(1) * (size_of::<LineTag>() + LINE_BYTES);
        let wanted = SLOTS / sharding.shards.max(1);
        sharding.slots = wanted.min(shard_bytes / bytes_a_slot).max(1);
        sharding
    }

    /// How many shards there are.
    pub fn count(&self) -> usize {
        self.shards
    }

    /// The requests that a kernel can make of one shard in one round.
    pub fn slots(&self) -> usize {
        self.slots
    }

    /// The shards, in order.
    pub fn shards(self) -> impl Iterator<Item = Shard> {
        let shard_bytes = self.lines_per_shard * LINE_BYTES;
        (0..MAX_TABLES).flat_map(move |table| {
            let len = self.table_bytes[table];
            (0..len).step_by(shard_bytes).map(move |start| Shard {
                table,
                bytes: start..len.min(start + shard_bytes),
                first_line: (self.first_line(table) + start / LINE_BYTES) as u32,
            })
        })
    }

    /// The line that has a byte of a table, if the table is that long.
    pub(super) fn line_of(&self, table: usize, offset: usize) -> Option<LineTag> {
        let is_inside = offset < *self.table_bytes.get(table)?;
        is_inside.then(|| (self.first_line(table) + offset / LINE_BYTES + 1) as LineTag)
    }

    fn first_line(&self, table: usize) -> usize {
        self.first_shards[table] * self.lines_per_shard
    }
}

codelet! {
    /// Answers the requests that kernels have made of one shard.
    pub struct ReadLines {
        /// The shard.
        bytes: Input<u8>,
        /// Each kernel's slots for this shard.
        requests: InputList<u32>,
        /// A line for each slot. Those of empty slots are left as they are.
        answers: InOut<u32>,
        /// The number of the shard's first line.
        first_line: Param<u32>,
    }
}

/// Loading a slot, and testing it.
const TEST_SLOT: u64 = 3;
/// Finding a line, and moving it two words at a time.
const COPY_LINE: u64 = 4 + LINE_WORDS as u64;
/// Unpacking the vertex's pointers, and finding a worker's share.
const PROLOGUE: u64 = 22;

impl Codelet for ReadLines {
    const WORKERS: Workers = Workers::Supervisor;

    fn compute<S: Simd>(_: S, cx: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let answers: &mut [[u8; LINE_BYTES]] = cast_slice_mut(v.answers);
        let slots = answers.len() as u64;

        let mut answered = 0;
        for (answer, &tag) in answers.iter_mut().zip(v.requests.iter().flatten()) {
            let Some(line) = tag.checked_sub(1) else {
                continue;
            };
            let rest = &v.bytes[(line - v.first_line) as usize * LINE_BYTES..];
            let len = rest.len().min(LINE_BYTES);
            answer[..len].copy_from_slice(&rest[..len]);
            answered += 1;
        }

        let cycles = slots * TEST_SLOT + answered * COPY_LINE;
        cx.report_cycles(PROLOGUE + cycles.div_ceil(cx.workers() as u64));
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        PROLOGUE + n.requests.elements.div_ceil(target.workers) as u64 * TEST_SLOT
    }
}

codelet! {
    /// Decides whether there is another round.
    pub struct AnyStalled {
        /// Whether each kernel has stalled.
        are_stalled: Input<Bool>,
        /// Whether any has.
        any: OutputScalar<Bool>,
    }
}

impl Codelet for AnyStalled {
    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        *v.any = v.are_stalled.contains(&Bool::TRUE).into();
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, _: &Target) -> u64 {
        PROLOGUE + n.are_stalled.div_ceil(size_of::<u64>()) as u64 * TEST_SLOT
    }
}
