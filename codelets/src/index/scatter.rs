//! Combines a slice into a cell, in the order of its lookups.
//!
//! [`Scatter`] must see every lookup. Where there are too many for one tile, several tiles each
//! *collect* a run of them into a blank copy of the cell, and the copies are then *applied* in
//! turn:
//!
//! ```text
//! lookups   2 0 2 | 1 2       updates   a b c | d e
//! collected b . a+c           . d e              a dot is an entry that no lookup named
//! table     x+b  y+d  (z+(a+c))+e
//! ```

use poplar_sim::prelude::*;

use super::cell::{Cell, Lookups, OffsetError, shared_cycles};
use super::combine::Combine;

codelet! {
    /// Combines a slice into a cell, as far as the cell has its entries.
    pub struct Scatter {
        /// The cell's elements.
        table: InOutList<Dyn>,
        /// Which entries to change.
        positions: Input<u32>,
        /// For each slab, a vector with an entry for each lookup.
        slice: InputList<Dyn>,
        /// Where the cell lies.
        cell: Param<Cell>,
        /// What `positions` means.
        lookups: Param<Lookups>,
        /// How an update joins a value.
        combine: Param<Combine>,
    }
}

impl Scatter {
    /// The worker cycles for `len` lookups, if they are spread evenly over the axis. The workers
    /// share the search, and then the entries that were found.
    pub fn worker_cycles(
        target: &Target,
        cell: Cell,
        lookups: Lookups,
        len: usize,
        combine: Combine,
    ) -> u64 {
        let found = match lookups {
            Lookups::Listed => len.saturating_mul(cell.entries).div_ceil(cell.axis_len),
            Lookups::Window { .. } => len.min(cell.entries),
        };
        let per_vector = combine.vector_cycles(target, cell.dtype);
        let search = cell.search_cycles(lookups, len);
        let updates = cell.pass_cycles(target, lookups, found, per_vector);
        shared_cycles(target, search + updates)
    }
}

impl Codelet for Scatter {
    const WORKERS: Workers = Workers::Supervisor;

    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        Ok(scatter(v)?)
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        let len = n.cell.lookups_in(n.slice.elements);
        Self::worker_cycles(target, n.cell, n.lookups, len, n.combine)
    }
}

#[inline(never)]
fn scatter(mut v: View<'_, Scatter>) -> Result<(), OffsetError> {
    let cell = v.cell;
    let loops = v.combine.loops(cell.dtype);
    if cell.width == 1 && v.lookups == Lookups::Listed && !cell.has_entry_vectors {
        for (values, updates) in v.table.into_iter().zip(v.slice) {
            (loops.scattered)(values, cell.first, v.positions, updates);
        }
        return Ok(());
    }

    for (slab, slice) in v.slice.into_iter().enumerate() {
        cell.for_each_run(v.lookups, v.positions, |run| {
            let (vector, bytes) = cell.find(slab, run.entry, run.len);
            let updates = &slice[cell.bytes(run.lookup, run.len)];
            (loops.run)(&mut v.table.row_mut(vector)[bytes], updates);
        })?;
    }
    Ok(())
}

codelet! {
    /// Combines a slice's updates with one another, into a blank copy of a cell.
    pub struct CollectUpdates {
        /// A vector for each slab. Entries that no lookup names become zero bits.
        collected: OutputList<Dyn>,
        /// For each entry, whether a lookup names it.
        named: Output<Bool>,
        /// The lookups.
        positions: Input<u32>,
        /// For each slab, a vector with an entry for each lookup.
        slice: InputList<Dyn>,
        /// Where the cell lies.
        cell: Param<Cell>,
        /// What `positions` means.
        lookups: Param<Lookups>,
        /// How two updates join.
        combine: Param<Combine>,
    }
}

impl CollectUpdates {
    /// As [`Scatter::worker_cycles`], with the clearing of the copy.
    pub fn worker_cycles(
        target: &Target,
        cell: Cell,
        lookups: Lookups,
        len: usize,
        combine: Combine,
    ) -> u64 {
        let bytes = cell.entries * (cell.slabs * cell.entry_bytes() + size_of::<Bool>());
        let clearing = bytes.div_ceil(target.workers * target.vector_bytes) as u64;
        clearing + Scatter::worker_cycles(target, cell, lookups, len, combine)
    }
}

impl Codelet for CollectUpdates {
    const WORKERS: Workers = Workers::Supervisor;

    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        Ok(collect(v)?)
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        let len = n.cell.lookups_in(n.slice.elements);
        Self::worker_cycles(target, n.cell, n.lookups, len, n.combine)
    }
}

#[inline(never)]
fn collect(v: View<'_, CollectUpdates>) -> Result<(), OffsetError> {
    let cell = v.cell;
    let loops = v.combine.loops(cell.dtype);
    for (collected, slice) in v.collected.into_iter().zip(v.slice) {
        collected.fill(0);
        v.named.fill(Bool::FALSE);

        cell.for_each_run(v.lookups, v.positions, |run| {
            for (entry, lookup) in (run.entry..).zip(run.lookup..).take(run.len) {
                let values = &mut collected[cell.bytes(entry, 1)];
                let updates = &slice[cell.bytes(lookup, 1)];
                if std::mem::replace(&mut v.named[entry], Bool::TRUE).get() {
                    (loops.run)(values, updates);
                } else {
                    values.copy_from_slice(updates);
                }
            }
        })?;
    }
    Ok(())
}

codelet! {
    /// Combines what several [`CollectUpdates`] made into a cell, in turn.
    pub struct ApplyUpdates {
        /// The cell's elements.
        table: InOutList<Dyn>,
        /// For each copy, a vector for each slab.
        collected: InputList<Dyn>,
        /// For each copy, which entries count.
        named: InputList<Bool>,
        /// The cell's sizes.
        cell: Param<Cell>,
        /// How an update joins a value.
        combine: Param<Combine>,
    }
}

impl ApplyUpdates {
    /// The worker cycles for so many copies of a cell, if every entry of each counts.
    pub fn worker_cycles(target: &Target, cell: Cell, copies: usize, combine: Combine) -> u64 {
        let entries = copies * cell.entries;
        let per_vector = combine.vector_cycles(target, cell.dtype);
        let search = cell.search_cycles(Lookups::Listed, entries);
        let updates = cell.pass_cycles(target, Lookups::Listed, entries, per_vector);
        shared_cycles(target, search + updates)
    }
}

impl Codelet for ApplyUpdates {
    const WORKERS: Workers = Workers::Supervisor;

    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        apply(v);
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        Self::worker_cycles(target, n.cell, n.named.rows, n.combine)
    }
}

#[inline(never)]
fn apply(mut v: View<'_, ApplyUpdates>) {
    let cell = v.cell;
    let loops = v.combine.loops(cell.dtype);
    let mut slabs = v.collected.into_iter();
    for named in v.named {
        for (slab, collected) in slabs.by_ref().take(cell.slabs).enumerate() {
            for entry in (0..cell.entries).filter(|&entry| named[entry].get()) {
                let (vector, bytes) = cell.find(slab, entry, 1);
                let updates = &collected[cell.bytes(entry, 1)];
                (loops.run)(&mut v.table.row_mut(vector)[bytes], updates);
            }
        }
    }
}
