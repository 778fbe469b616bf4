//! Slices at an offset that is known only at run time.
//!
//! The sliced tensor is seen as `[outer, entries, inner]` about the sliced axis. A vertex holds a
//! *box* of it, whose entries are some or all of that axis, and it holds the same `outer` and
//! `inner` of the slice. It moves the entries that the box and the slice both have:
//!
//! ```text
//! axis    0 1 2 3 4 5 6 7
//! box             # # #
//! slice   # #       # # #    five entries from offset 5, which wrap
//! moved             # #
//! ```

use poplar_sim::prelude::*;

use super::cost::store_cycles;

// In worker cycles, by our count of the instructions.

/// To enter a vertex and find the entries.
const ENTRY_CYCLES: u64 = 30;
/// To start each run of a copy.
const RUN_CYCLES: u64 = 8;
/// To merge one vector: two loads and a store, with the `or` beside them.
const MERGE_CYCLES: u64 = 3;

/// An offset that is not within the sliced axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the offset {offset} is past the end of an axis of {axis_len} entries")]
pub struct OffsetError {
    /// The offset.
    pub offset: u32,
    /// The size of the axis.
    pub axis_len: usize,
}

/// Which part of the sliced axis a vertex holds.
#[derive(Clone, Copy, Debug)]
pub struct SliceWindow {
    /// The entries of the whole axis.
    pub axis_len: usize,
    /// The first entry that the vertex holds.
    pub first: usize,
    /// How many it holds.
    pub entries: usize,
    /// The entries of the slice: from 1 to `axis_len`.
    pub slice_len: usize,
    /// The elements of an entry.
    pub inner: usize,
    /// Their type.
    pub dtype: DType,
    /// Whether an offset past the end counts as 0, and not as an error.
    pub remap_out_of_bounds: bool,
}

impl SliceWindow {
    /// Visits the runs that the box and the slice share, as the byte at which each starts in the
    /// box, the byte at which it starts in the slice, and its length.
    fn for_each_run(
        self,
        offset: u32,
        slice_bytes: usize,
        mut visit: impl FnMut(usize, usize, usize),
    ) -> Result<(), OffsetError> {
        let Self {
            axis_len,
            first,
            entries,
            slice_len,
            ..
        } = self;
        let start = match offset as usize {
            start if start < axis_len => start,
            _ if self.remap_out_of_bounds => 0,
            _ => return Err(OffsetError { offset, axis_len }),
        };
        let entry_bytes = self.inner * self.dtype.size();
        let outer_len = slice_bytes / (slice_len * entry_bytes);

        // On an axis laid twice end to end, the slice does not wrap, and the box appears twice.
        for box_start in [first, first + axis_len] {
            let shared = start.max(box_start)..(start + slice_len).min(box_start + entries);
            if shared.is_empty() {
                continue;
            }

            for outer in 0..outer_len {
                let in_box = outer * entries + shared.start - box_start;
                let in_slice = outer * slice_len + shared.start - start;
                visit(
                    in_box * entry_bytes,
                    in_slice * entry_bytes,
                    shared.len() * entry_bytes,
                );
            }
        }
        Ok(())
    }

    fn cycles(self, slice_elements: usize, target: &Target) -> u64 {
        let runs = slice_elements / (self.slice_len * self.inner).max(1);
        let starts = RUN_CYCLES * runs.div_ceil(target.workers) as u64;
        let copies = store_cycles(slice_elements * self.dtype.size(), target);
        ENTRY_CYCLES + starts + copies
    }
}

codelet! {
    /// Copies a slice out of a box. Entries that the box lacks become zero bits.
    pub struct DynamicSlice {
        /// The box.
        base: Input<Dyn>,
        /// The slice.
        slice: Output<Dyn>,
        /// The entry at which the slice starts.
        offset: InputScalar<u32>,
        /// Where the box lies.
        window: Param<SliceWindow>,
    }
}

impl Codelet for DynamicSlice {
    const WORKERS: Workers = Workers::Supervisor;

    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        if v.window.entries < v.window.axis_len {
            v.slice.fill(0);
        }

        let slice_bytes = v.slice.len();
        let copy = |in_box, in_slice, len| {
            v.slice[in_slice..in_slice + len].copy_from_slice(&v.base[in_box..in_box + len]);
        };
        Ok(v.window.for_each_run(v.offset, slice_bytes, copy)?)
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        n.window.cycles(n.slice, target)
    }
}

codelet! {
    /// Copies a slice into a box, as far as the box holds its entries.
    pub struct DynamicUpdate {
        /// The box.
        base: InOut<Dyn>,
        /// The slice.
        slice: Input<Dyn>,
        /// The entry at which the slice starts.
        offset: InputScalar<u32>,
        /// Where the box lies.
        window: Param<SliceWindow>,
    }
}

impl Codelet for DynamicUpdate {
    const WORKERS: Workers = Workers::Supervisor;

    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let copy = |in_box, in_slice, len| {
            v.base[in_box..in_box + len].copy_from_slice(&v.slice[in_slice..in_slice + len]);
        };
        Ok(v.window.for_each_run(v.offset, v.slice.len(), copy)?)
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        n.window.cycles(n.slice, target)
    }
}

codelet! {
    /// Joins what [`DynamicSlice`] took from several boxes. Each element is zero bits in all but
    /// one of them.
    pub struct MergeSlices {
        /// A row from each box.
        parts: InputList<Dyn>,
        /// The slice.
        slice: Output<Dyn>,
        /// Its type.
        dtype: Param<DType>,
    }
}

impl Codelet for MergeSlices {
    const WORKERS: Workers = Workers::Supervisor;

    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        v.slice.fill(0);
        for part in v.parts.iter() {
            for (merged, bits) in v.slice.iter_mut().zip(part) {
                *merged |= bits;
            }
        }
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        let starts = RUN_CYCLES * n.parts.rows.div_ceil(target.workers) as u64;
        let merges = MERGE_CYCLES * store_cycles(n.parts.elements * n.dtype.size(), target);
        ENTRY_CYCLES + starts + merges
    }
}
