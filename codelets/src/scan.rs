//! Running sums.
//!
//! A vertex holds slabs of `[entries, width]`, and sums down each column. The axis is cut into
//! *blocks*. A sum starts afresh in each, and a result is that local sum plus the *carry*, which is
//! the sum of the earlier blocks' totals:
//!
//! ```text
//! input    1 2 3 | 4  5  6 | 7
//! local    1 3 6 | 4  9 15 | 7
//! carry    0     | 6       | 21
//! result   1 3 6 | 10 15 21 | 28
//! ```
//!
//! Invariant: the order of the additions depends on the blocks alone. So floats have the same bits
//! whether one vertex takes a whole axis, or [`BlockTotals`] first finds the carries of several.

use bytemuck::{cast_slice, cast_slice_mut};
use poplar_sim::prelude::*;

// In worker cycles, by our count of the instructions.

/// To enter a vertex and to divide its work.
const ENTRY_CYCLES: u64 = 30;
/// For a vector of a running sum: a load, two additions and a store, of which one pair issues
/// together.
const SCAN_CYCLES: u64 = 3;
/// For a vector of a total: a load and an addition, which issue together.
const TOTAL_CYCLES: u64 = 1;

/// The columns that are summed together. Their running sums stay in the first-level cache.
const STRIP: usize = 256;

/// What a vertex sums, and in which order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ScanShape {
    /// The entries of a slab: at least one. The first to be summed starts a block.
    pub entries: usize,
    /// The elements of an entry: at least one.
    pub width: usize,
    /// The entries of a block: at least one.
    pub block_len: usize,
    /// Whether the sums run from the last entry to the first.
    pub reverse: bool,
    /// A float or an integer of 32 or 64 bits.
    pub dtype: DType,
}

impl ScanShape {
    /// The worker cycles for some slabs. A column is serial, so the workers share the columns.
    fn cycles(self, target: &Target, slabs: usize, per_vector: u64) -> u64 {
        let lanes = match self.dtype.is_float() {
            true => target.vector_width(self.dtype),
            false => 1,
        };
        let columns = (slabs * self.width.div_ceil(lanes)).div_ceil(target.workers);
        let vectors = (columns * self.entries) as u64;
        ENTRY_CYCLES + vectors * per_vector * target.slowdown(self.dtype)
    }

    /// The entry that is summed `turn`th.
    #[inline]
    fn entry(self, turn: usize) -> usize {
        match self.reverse {
            true => self.entries - 1 - turn,
            false => turn,
        }
    }

    /// The turns of each block.
    fn blocks(self) -> impl Iterator<Item = std::ops::Range<usize>> {
        let starts = (0..self.entries).step_by(self.block_len);
        starts.map(move |start| start..self.entries.min(start + self.block_len))
    }
}

/// Names `$function` for the type in which `$dtype` is added.
macro_rules! for_type {
    ($dtype:expr, $function:ident) => {
        match $dtype {
            DType::F32 => $function::<f32>,
            DType::F64 => $function::<f64>,
            DType::I32 | DType::U32 => $function::<u32>,
            DType::I64 | DType::U64 => $function::<u64>,
            other => return Err(Fault::new(format!("{other} must be widened to be summed"))),
        }
    };
}

trait Summand: Element {
    fn plus(self, other: Self) -> Self;
}

macro_rules! summands {
    ($($T:ty: $plus:path;)+) => {$(
        impl Summand for $T {
            #[inline]
            fn plus(self, other: Self) -> Self {
                $plus(self, other)
            }
        }
    )+};
}

summands! {
    f32: std::ops::Add::add;
    f64: std::ops::Add::add;
    u32: u32::wrapping_add;
    u64: u64::wrapping_add;
}

codelet! {
    /// Writes the running sums of slabs.
    pub struct RunningSums {
        /// The slabs, end to end.
        input: Input<Dyn>,
        /// For each slab, the entry that is carried into its first block. Empty if all are zero.
        carries: Input<Dyn>,
        /// The sums, like `input`.
        sums: Output<Dyn>,
        /// The sizes and the order.
        shape: Param<ScanShape>,
        /// Whether a sum leaves out its own element.
        exclusive: Param<bool>,
    }
}

impl RunningSums {
    /// The worker cycles for so many slabs.
    pub fn worker_cycles(target: &Target, shape: ScanShape, slabs: usize) -> u64 {
        shape.cycles(target, slabs, SCAN_CYCLES)
    }
}

impl Codelet for RunningSums {
    const WORKERS: Workers = Workers::Supervisor;

    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        scan_any_type(v)
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        let slabs = n.input / (n.shape.entries * n.shape.width).max(1);
        Self::worker_cycles(target, n.shape, slabs)
    }
}

#[inline(never)]
fn scan_any_type(v: View<'_, RunningSums>) -> Result<(), Fault> {
    for_type!(v.shape.dtype, scan)(v);
    Ok(())
}

fn scan<T: Summand>(v: View<'_, RunningSums>) {
    let ScanShape { entries, width, .. } = v.shape;
    let inputs = cast_slice::<u8, T>(v.input).chunks_exact(entries * width);
    let sums = cast_slice_mut::<u8, T>(v.sums).chunks_exact_mut(entries * width);
    // An empty slice of bytes is not aligned for anything else.
    let carries: &[T] = bytemuck::try_cast_slice(v.carries).unwrap_or_default();
    let carried = |at: usize| carries.get(at).copied().unwrap_or_default();

    let mut carry = [T::default(); STRIP];
    let mut local = [T::default(); STRIP];
    for (slab, (input, sums)) in inputs.zip(sums).enumerate() {
        if width == 1 {
            scan_column(v.shape, v.exclusive, carried(slab), input, sums);
            continue;
        }

        for first in (0..width).step_by(STRIP) {
            let len = STRIP.min(width - first);
            let carry = &mut carry[..len];
            let local = &mut local[..len];
            for (column, carry) in (first..).zip(carry.iter_mut()) {
                *carry = carried(slab * width + column);
            }

            for block in v.shape.blocks() {
                local.fill(T::default());
                for turn in block {
                    let at = v.shape.entry(turn) * width + first;
                    let pairs = input[at..at + len].iter().zip(&mut sums[at..at + len]);
                    for ((&x, sum), (local, &carry)) in pairs.zip(local.iter_mut().zip(&*carry)) {
                        *sum = advance(local, x, carry, v.exclusive);
                    }
                }
                add_to(carry, local);
            }
        }
    }
}

/// A slab of one column, whose sums stay in registers.
#[inline]
fn scan_column<T: Summand>(
    shape: ScanShape,
    exclusive: bool,
    mut carry: T,
    input: &[T],
    sums: &mut [T],
) {
    let mut start = 0;
    while start < shape.entries {
        let end = shape.entries.min(start + shape.block_len);
        let mut local = T::default();
        let step = |(&x, sum): (&T, &mut T)| *sum = advance(&mut local, x, carry, exclusive);
        if shape.reverse {
            let block = shape.entries - end..shape.entries - start;
            let pairs = input[block.clone()].iter().zip(&mut sums[block]);
            pairs.rev().for_each(step);
        } else {
            let pairs = input[start..end].iter().zip(&mut sums[start..end]);
            pairs.for_each(step);
        }

        carry = carry.plus(local);
        start = end;
    }
}

/// Adds `x` to a block's sum, and returns the result at `x`.
#[inline]
fn advance<T: Summand>(local: &mut T, x: T, carry: T, exclusive: bool) -> T {
    let before = *local;
    *local = before.plus(x);
    carry.plus(if exclusive { before } else { *local })
}

#[inline]
fn add_to<T: Summand>(sums: &mut [T], terms: &[T]) {
    for (sum, &term) in sums.iter_mut().zip(terms) {
        *sum = sum.plus(term);
    }
}

codelet! {
    /// Writes the total of each block of one slab.
    pub struct BlockTotals {
        /// The slab.
        input: Input<Dyn>,
        /// An entry for each block, in the order in which they are summed.
        totals: Output<Dyn>,
        /// The sizes and the order.
        shape: Param<ScanShape>,
    }
}

impl BlockTotals {
    /// The worker cycles.
    pub fn worker_cycles(target: &Target, shape: ScanShape) -> u64 {
        shape.cycles(target, 1, TOTAL_CYCLES)
    }
}

impl Codelet for BlockTotals {
    const WORKERS: Workers = Workers::Supervisor;

    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        total_any_type(v)
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        Self::worker_cycles(target, n.shape)
    }
}

#[inline(never)]
fn total_any_type(v: View<'_, BlockTotals>) -> Result<(), Fault> {
    for_type!(v.shape.dtype, total)(v);
    Ok(())
}

fn total<T: Summand>(v: View<'_, BlockTotals>) {
    let width = v.shape.width;
    let input: &[T] = cast_slice(v.input);
    let totals = cast_slice_mut::<u8, T>(v.totals).chunks_exact_mut(width);
    for (block, total) in v.shape.blocks().zip(totals) {
        let entries = block.map(|turn| v.shape.entry(turn));
        if let [total] = total {
            *total = entries.fold(T::default(), |sum, entry| sum.plus(input[entry]));
        } else {
            total.fill(T::default());
            entries.for_each(|entry| add_to(total, &input[entry * width..][..width]));
        }
    }
}
