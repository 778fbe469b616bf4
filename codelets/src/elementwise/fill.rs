//! Codelets that write values and read none.

use bytemuck::{Pod, cast_slice_mut};
use poplar_sim::RegionDim;
use poplar_sim::prelude::*;

use super::block::by_size;
use super::cost::store_cycles;
use crate::math;

// In worker cycles, by our count of the instructions.

/// To enter a vertex and to divide its work.
const ENTRY_CYCLES: u64 = 20;
/// To add and to store, for one number.
const NUMBER_CYCLES: u64 = 2;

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
    /// Writes `first + position` to each element, where the positions count in a nest of loops.
    /// An integer wraps, and a float is added in `float64` and then rounded.
    pub struct Iota {
        /// An element for each turn of the innermost loop.
        out: Output<Dyn>,
        /// The type of `out`: an integer or a float.
        dtype: Param<DType>,
        /// The bits of the number at position 0, as an integer or as an `f64`.
        first: Param<u64>,
        /// The position of the first element of `out`.
        start: Param<u64>,
        /// The loops, outermost first. Each turn adds its `stride` to the position.
        loops: Table<RegionDim>,
    }
}

impl Codelet for Iota {
    const WORKERS: Workers = Workers::Supervisor;

    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        number(v.out, v.dtype, v.first, v.start, v.loops);
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        let numbers = n.out.div_ceil(target.workers) as u64;
        ENTRY_CYCLES + numbers * NUMBER_CYCLES * target.slowdown(n.dtype)
    }
}

#[inline(never)]
fn number(out: &mut [u8], dtype: DType, first: u64, start: u64, loops: &[RegionDim]) {
    let integer = |position| first.wrapping_add(position);
    let float = |position| f64::from_bits(first) + position as f64;
    match dtype {
        DType::F16 => count(out, start, loops, &|i| math::narrow_f64(float(i))),
        DType::F32 => count(out, start, loops, &|i| float(i) as f32),
        DType::F64 => count(out, start, loops, &float),
        _ => by_size!(dtype.size(), T => count(out, start, loops, &|i| integer(i) as T)),
    }
}

/// Writes `value(position)` for each turn of the loops.
fn count<T: Pod>(out: &mut [u8], start: u64, loops: &[RegionDim], value: &impl Fn(u64) -> T) {
    // A negative stride wraps round to the right position.
    let stride = loops.first().map_or(0, |outer| outer.stride as u64);
    let positions = (0..).map(|turn: u64| start.wrapping_add(turn.wrapping_mul(stride)));

    if let [outer, _, ..] = loops {
        let parts = out.chunks_exact_mut(out.len() / outer.size);
        for (part, position) in parts.zip(positions) {
            count(part, position, &loops[1..], value);
        }
    } else {
        for (element, position) in cast_slice_mut(out).iter_mut().zip(positions) {
            *element = value(position);
        }
    }
}
