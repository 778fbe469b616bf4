//! Slices at an offset that is known only at run time.
//!
//! A vertex holds a box `[outer, entries, inner]` of the sliced tensor, whose entries are some or all of the
//! sliced axis, and the same `outer` and `inner` of the slice. It moves the entries that both have.

use poplar_sim::prelude::*;

use super::cost::store_cycles;

/// The worker cycles to enter a vertex and find the entries, and to start each run of a copy.
const ENTRY_CYCLES: u64 = 30;
const RUN_CYCLES: u64 = 8;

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
    /// Visits the runs that the box and the slice share, as the byte at which each starts in the box and in
    /// the slice, and its length.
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
        // On an axis laid twice end to end, the slice does not wrap, and the box appears twice.
        for box_start in [first, first + axis_len] {
            let shared = start.max(box_start)..(start + slice_len).min(box_start + entries);
            for outer in
                (0..slice_bytes / (slice_len * entry_bytes)).take_while(|_| !shared.is_empty())
            {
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
        let runs =
            (slice_elements / (self.slice_len * self.inner).max(1)).div_ceil(target.workers) as u64;
        ENTRY_CYCLES + RUN_CYCLES * runs + store_cycles(slice_elements * self.dtype.size(), target)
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
        Ok(v.window
            .for_each_run(v.offset, v.slice.len(), |in_box, in_slice, len| {
                v.slice[in_slice..][..len].copy_from_slice(&v.base[in_box..][..len]);
            })?)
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
        Ok(v.window
            .for_each_run(v.offset, v.slice.len(), |in_box, in_slice, len| {
                v.base[in_box..][..len].copy_from_slice(&v.slice[in_slice..][..len]);
            })?)
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        n.window.cycles(n.slice, target)
    }
}

codelet! {
    /// Joins what [`DynamicSlice`] took from several boxes. Each element is zero bits in all but one.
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
            v.slice
                .iter_mut()
                .zip(part)
                .for_each(|(merged, bits)| *merged |= bits);
        }
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        let rows = n.parts.rows.div_ceil(target.workers) as u64;
        ENTRY_CYCLES
            + RUN_CYCLES * rows
            + 3 * store_cycles(n.parts.elements * n.dtype.size(), target)
    }
}
