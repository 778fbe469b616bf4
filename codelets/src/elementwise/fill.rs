//! Kernels that write values and read none.

use bytemuck::cast_slice_mut;
use poplar_sim::RegionDim;
use poplar_sim::prelude::*;

use super::block::by_size;
use super::cost::store_cycles;

/// The worker cycles to enter a vertex and to divide its work.
const ENTRY_CYCLES: u64 = 20;

/// Sets every element of `size` bytes to the low bits of `bits`.
#[inline(never)]
pub(super) fn fill(elements: &mut [u8], size: usize, bits: u64) {
    by_size!(size, T => cast_slice_mut::<u8, T>(elements).fill(bits as T));
}

codelet! {
    /// Writes one value everywhere.
    pub struct Fill {
        /// What to fill.
        out: Output<Dyn>,
        /// The type of `out`.
        dtype: Param<DType>,
        /// The value's bits.
        bits: Param<u64>,
    }
}

impl Codelet for Fill {
    const WORKERS: Workers = Workers::Supervisor;

    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        fill(v.out, v.dtype.size(), v.bits);
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        ENTRY_CYCLES + store_cycles(n.out * n.dtype.size(), target)
    }
}

codelet! {
    /// Writes integers that count in a nest of loops, and wrap.
    pub struct Iota {
        /// An element for each turn of the innermost loop.
        out: Output<Dyn>,
        /// The type of `out`, an integer.
        dtype: Param<DType>,
        /// The bits of the first value.
        first: Param<u64>,
        /// The loops, outermost first. Each turn adds its `stride`.
        loops: Table<RegionDim>,
    }
}

impl Codelet for Iota {
    const WORKERS: Workers = Workers::Supervisor;

    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        count(v.out, v.dtype.size(), v.first, v.loops);
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        // An add and a store for each word.
        ENTRY_CYCLES + 2 * (n.out * n.dtype.size() / 4).div_ceil(target.workers) as u64
    }
}

fn count(out: &mut [u8], size: usize, first: u64, loops: &[RegionDim]) {
    let stride = loops.first().map_or(0, |outer| outer.stride as u64);
    let values = (0..).map(|turn: u64| first.wrapping_add(turn.wrapping_mul(stride)));
    if let [outer, _, ..] = loops {
        let parts = out.chunks_exact_mut(out.len() / outer.size);
        parts
            .zip(values)
            .for_each(|(part, first)| count(part, size, first, &loops[1..]));
    } else {
        by_size!(size, T => cast_slice_mut::<u8, T>(out).iter_mut().zip(values).for_each(|(x, value)| *x = value as T));
    }
}
