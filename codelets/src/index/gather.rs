//! Reads a slice from a cell, and joins the slices of several cells.

use poplar_sim::codelet::{Rows, RowsMut};
use poplar_sim::prelude::*;

use super::cell::{Cell, Lookups, OffsetError, RUN_CYCLES, shared_cycles};

// In worker cycles, by our count of the instructions.

/// To copy or to clear one vector. A load and a store issue together.
const COPY_CYCLES: u64 = 1;
/// To merge one vector: a load, with the `or` after it.
const MERGE_CYCLES: u64 = 2;

codelet! {
    /// Copies the looked-up entries out of a cell. Those that the cell lacks become zero bits.
    pub struct Gather {
        /// The cell's elements.
        table: InputList<Dyn>,
        /// Which entries to read.
        positions: Input<u32>,
        /// For each slab, a vector with an entry for each lookup.
        slice: OutputList<Dyn>,
        /// Where the cell lies.
        cell: Param<Cell>,
        /// What `positions` means.
        lookups: Param<Lookups>,
    }
}

impl Gather {
    /// The worker cycles for `len` lookups in a cell.
    pub fn worker_cycles(target: &Target, cell: Cell, lookups: Lookups, len: usize) -> u64 {
        let search = cell.search_cycles(lookups, len);
        let copies = cell.pass_cycles(target, lookups, len, COPY_CYCLES);
        shared_cycles(target, search + copies)
    }
}

impl Codelet for Gather {
    const WORKERS: Workers = Workers::Supervisor;

    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        Ok(gather(v)?)
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        let len = n.cell.lookups_in(n.slice.elements);
        Self::worker_cycles(target, n.cell, n.lookups, len)
    }
}

#[inline(never)]
fn gather(v: View<'_, Gather>) -> Result<(), OffsetError> {
    let cell = v.cell;
    let is_simple = v.lookups == Lookups::Listed && !cell.has_entry_vectors;
    let short = match cell.entry_bytes() {
        1 if is_simple => gather_short::<1>,
        2 if is_simple => gather_short::<2>,
        4 if is_simple => gather_short::<4>,
        8 if is_simple => gather_short::<8>,
        12 if is_simple => gather_short::<12>,
        16 if is_simple => gather_short::<16>,
        _ => return gather_runs(v),
    };
    short(v.table, cell.first, v.positions, v.slice);
    Ok(())
}

/// For entries so short that a call to copy one would cost more than the copy.
fn gather_short<const BYTES: usize>(
    table: Rows<'_, u8>,
    first: usize,
    positions: &[u32],
    slice: RowsMut<'_, u8>,
) {
    for (slab, slice) in table.into_iter().zip(slice) {
        let (entries, _) = slab.as_chunks::<BYTES>();
        let (slice, _) = slice.as_chunks_mut::<BYTES>();
        for (to, &position) in slice.iter_mut().zip(positions) {
            let entry = entries.get((position as usize).wrapping_sub(first));
            *to = entry.copied().unwrap_or([0; BYTES]);
        }
    }
}

fn gather_runs(v: View<'_, Gather>) -> Result<(), OffsetError> {
    let cell = v.cell;
    for (slab, slice) in v.slice.into_iter().enumerate() {
        if cell.entries < cell.axis_len {
            slice.fill(0);
        }
        cell.for_each_run(v.lookups, v.positions, |run| {
            let (vector, bytes) = cell.find(slab, run.entry, run.len);
            slice[cell.bytes(run.lookup, run.len)].copy_from_slice(&v.table.row(vector)[bytes]);
        })?;
    }
    Ok(())
}

codelet! {
    /// Joins what [`Gather`] took from several cells. Each element is zero bits in all but one of
    /// them at most.
    pub struct MergeSlices {
        /// A vector from each cell.
        parts: InputList<Dyn>,
        /// The slice.
        slice: Output<Dyn>,
        /// Its type.
        dtype: Param<DType>,
    }
}

impl MergeSlices {
    /// The worker cycles to join `parts` vectors of `bytes` each.
    pub fn worker_cycles(target: &Target, parts: usize, bytes: usize) -> u64 {
        let vectors = bytes.div_ceil(target.vector_bytes) as u64;
        let merges = parts as u64 * (RUN_CYCLES + vectors * MERGE_CYCLES);
        shared_cycles(target, merges + vectors * COPY_CYCLES)
    }
}

impl Codelet for MergeSlices {
    const WORKERS: Workers = Workers::Supervisor;

    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        merge(v.parts, v.slice);
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        Self::worker_cycles(target, n.parts.rows, n.slice * n.dtype.size())
    }
}

#[inline(never)]
fn merge(parts: Rows<'_, u8>, slice: &mut [u8]) {
    slice.fill(0);
    for part in parts {
        for (merged, bits) in slice.iter_mut().zip(part) {
            *merged |= bits;
        }
    }
}
