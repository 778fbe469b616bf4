//! Codelets that write values and read none.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use poplar_sim::RegionDim;
use poplar_sim::codelet::ListSize;
use poplar_sim::prelude::*;

use super::block::by_size;
use super::cost::{further_runs_cycles, store_cycles};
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

/// Sets every element to one whose bytes are given.
#[inline]
pub(super) fn repeat(element: &[u8], elements: &mut [u8]) {
    by_size!(element.len(), T => cast_slice_mut::<u8, T>(elements).fill(cast_slice(element)[0]));
}

codelet! {
    /// Writes one value everywhere.
    pub struct Fill {
        /// What to fill.
        out: OutputList<Dyn>,
        /// The type of `out`.
        dtype: Param<DType>,
        /// The value's bits.
        bits: Param<u64>,
    }
}

impl Codelet for Fill {
    const WORKERS: Workers = Workers::Supervisor;

    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        for row in v.out {
            fill(row, v.dtype.size(), v.bits);
        }
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        let stores = store_cycles(n.out.elements * n.dtype.size(), target);
        ENTRY_CYCLES + stores + further_runs_cycles(n.out.rows, target)
    }
}

codelet! {
    /// Writes `first + position` to each element, where the positions count in a nest of loops.
    /// An integer wraps, and a float is added in `float64` and then rounded.
    pub struct Iota {
        /// An element for each turn of the innermost loop. It has one row, or one for each turn of
        /// some outer loops.
        out: OutputList<Dyn>,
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
        let (outer, inner) = split_loops(v.loops, v.out.len()).expect("the fields were checked");
        for (index, row) in v.out.into_iter().enumerate() {
            let start = v.start.wrapping_add(distance(outer, index));
            number(row, v.dtype, v.first, start, inner);
        }
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        let numbers = n.out.elements.div_ceil(target.workers) as u64;
        let counting = numbers * NUMBER_CYCLES * target.slowdown(n.dtype);
        ENTRY_CYCLES + counting + further_runs_cycles(n.out.rows, target)
    }

    fn check(n: Sizes<'_, Self>, _: &Target) -> Result<(), String> {
        let ListSize { rows, elements } = n.out;
        if turns_of(n.loops) != elements || split_loops(n.loops, rows).is_none() {
            return Err(format!(
                "the loops do not make {elements} elements in {rows} rows"
            ));
        }
        Ok(())
    }
}

fn turns_of(loops: &[RegionDim]) -> usize {
    let sizes = loops.iter().map(|dim| dim.size);
    sizes.fold(1, usize::saturating_mul)
}

/// The outer loops that make so many rows, and the rest.
fn split_loops(loops: &[RegionDim], rows: usize) -> Option<(&[RegionDim], &[RegionDim])> {
    let mut splits = (0..=loops.len()).map(|outer| loops.split_at(outer));
    splits.find(|(outer, _)| turns_of(outer) == rows)
}

/// How far some loops have moved after so many turns of the innermost. It wraps if negative.
fn distance(loops: &[RegionDim], mut turns: usize) -> u64 {
    let mut distance = 0;
    for dim in loops.iter().rev() {
        distance += (turns % dim.size) as isize * dim.stride;
        turns /= dim.size;
    }
    distance as u64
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
