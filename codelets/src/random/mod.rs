//! Random numbers that depend only on a seed, the number of the draw, and an element's position.
//!
//! A draw is an endless row of 32-bit words, made four at a time by `philox` from the counter
//! `[block, draw]` and the seed. Each element has its own words of that row, so a vertex can make
//! any part of a tensor, in any order:
//!
//! ```text
//! words     | w w w w | w w w w |
//! float32     0 1 2 3   4 5 6 7
//! float64     0   1     2   3
//! ```
//!
//! The words become a number in `float64`, by the library's own functions, and that is rounded
//! once.

mod philox;

use std::f64::consts::{FRAC_PI_2, TAU};

use bytemuck::cast_slice_mut;
use fearless_simd::Level;
use poplar_sim::RegionDim;
use poplar_sim::prelude::*;

use self::philox::Row;
use crate::math::narrow_f64;
use crate::math::vector::{COS, LN};

// In worker cycles, by our count of the instructions. The chip's own generator is far quicker, but
// its numbers depend on the worker that draws them.

/// To enter a vertex and to divide its work.
const ENTRY_CYCLES: u64 = 30;
/// A quarter of ten rounds, each with two wide products that take four instructions.
const WORD_CYCLES: u64 = 35;
/// To convert, scale and store one number.
const SCALE_CYCLES: u64 = 4;
/// A logarithm, a root and a polynomial for the cosine.
const NORMAL_CYCLES: u64 = 25;

/// The elements that are made together.
const BATCH: usize = 128;

/// What to draw.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Distribution {
    /// Floats from `low` to `low + span`.
    Floats {
        /// The least, which is a value of the type.
        low: f64,
        /// The width of the range.
        span: f64,
        /// The greatest value of the type that is below the end. Nothing may round past it.
        greatest: f64,
    },
    /// Integers or booleans from `low` to `low + reach`, both included.
    Integers {
        /// The bits of the least.
        low: u64,
        /// How far the greatest is above it.
        reach: u64,
    },
    /// Floats with a normal distribution.
    Normal {
        /// The mean.
        mean: f64,
        /// The standard deviation.
        std_dev: f64,
    },
}

impl Distribution {
    /// The words that an element has. An integer has at least twice its own bits, which makes any
    /// bias negligible.
    fn words(self, dtype: DType) -> usize {
        let own = dtype.computed_in().size().div_ceil(size_of::<u32>());
        match self {
            Self::Integers { .. } => 2 * own,
            Self::Floats { .. } | Self::Normal { .. } => own,
        }
    }
}

codelet! {
    /// Writes random numbers, for positions that count in a nest of loops.
    pub struct Draw {
        /// An element for each turn of the innermost loop, in vectors of any length.
        out: OutputList<Dyn>,
        /// The seed, and then the number of the draw.
        state: Input<u64>,
        /// The type of `out`, which suits the distribution.
        dtype: Param<DType>,
        /// What to draw.
        distribution: Param<Distribution>,
        /// The position of the first element of `out`.
        start: Param<u64>,
        /// The loops, outermost first. Each turn adds its `stride` to the position.
        loops: Table<RegionDim>,
    }
}

impl Codelet for Draw {
    const WORKERS: Workers = Workers::Supervisor;

    fn compute<S: Simd>(simd: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        draw(simd.level(), v);
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        let words = n.distribution.words(n.dtype) as u64;
        let arithmetic = match n.distribution {
            Distribution::Normal { .. } => NORMAL_CYCLES + SCALE_CYCLES,
            _ => SCALE_CYCLES,
        };
        let each = words * WORD_CYCLES + arithmetic * target.slowdown(n.dtype);
        ENTRY_CYCLES + n.out.elements.div_ceil(target.workers) as u64 * each
    }
}

#[inline(never)]
fn draw(level: Level, v: View<'_, Draw>) {
    let words = v.distribution.words(v.dtype);
    let mut row = Row::new(v.state[0], v.state[1]);
    let mut positions = [0; BATCH];
    let mut floats = [0.0; BATCH];

    let size = v.dtype.size();
    let mut turn = 0;
    for out in v
        .out
        .into_iter()
        .flat_map(|run| run.chunks_mut(BATCH * size))
    {
        let positions = &mut positions[..out.len() / size];
        let floats = &mut floats[..positions.len()];
        find_positions(v.start, v.loops, turn, positions);
        turn += positions.len();

        match v.distribution {
            Distribution::Integers { low, reach } => {
                for (to, &position) in out.chunks_exact_mut(size).zip(&*positions) {
                    let number = low.wrapping_add(up_to(reach, row.bits(position, words)));
                    store_integer(number, to);
                }
            }
            Distribution::Floats {
                low,
                span,
                greatest,
            } => {
                for (float, &position) in floats.iter_mut().zip(&*positions) {
                    let fraction = fraction(row.bits(position, words));
                    *float = (low + span * fraction).min(greatest);
                }
                store_floats(floats, v.dtype, out);
            }
            Distribution::Normal { mean, std_dev } => {
                standard_normals(level, &mut row, words, positions, floats);
                floats
                    .iter_mut()
                    .for_each(|float| *float = mean + std_dev * *float);
                store_floats(floats, v.dtype, out);
            }
        }
    }
}

/// The positions at the turns of the loops from `turn` on.
fn find_positions(start: u64, loops: &[RegionDim], mut turn: usize, mut positions: &mut [u64]) {
    while !positions.is_empty() {
        // A negative stride wraps round to the right position.
        let mut position = start;
        let mut outer_turn = turn;
        for dim in loops.iter().rev() {
            let reach = ((outer_turn % dim.size) as u64).wrapping_mul(dim.stride as u64);
            position = position.wrapping_add(reach);
            outer_turn /= dim.size;
        }

        let (size, stride) = loops
            .last()
            .map_or((1, 0), |dim| (dim.size, dim.stride as u64));
        let (run, rest) = positions.split_at_mut(positions.len().min(size - turn % size));
        for to in &mut *run {
            *to = position;
            position = position.wrapping_add(stride);
        }
        turn += run.len();
        positions = rest;
    }
}

/// The highest bits as a fraction from 0 to just below 1.
#[inline]
fn fraction(bits: u128) -> f64 {
    let digits = (bits >> (u128::BITS - f64::MANTISSA_DIGITS)) as i64;
    digits as f64 / (1u64 << f64::MANTISSA_DIGITS) as f64
}

/// The bits, as a fraction, times `reach + 1`, rounded down.
#[inline]
fn up_to(reach: u64, bits: u128) -> u64 {
    let count = u128::from(reach) + 1;
    let high = (bits >> u64::BITS) * count;
    let low = u128::from(bits as u64) * count;
    ((high + (low >> u64::BITS)) >> u64::BITS) as u64
}

/// Box and Muller's method. Two neighbours pool their words for a radius and an angle, and take its
/// cosine and its sine.
fn standard_normals(level: Level, row: &mut Row, words: usize, positions: &[u64], out: &mut [f64]) {
    let mut fractions = [0.0; BATCH];
    let mut angles = [0.0; BATCH];
    for (i, &position) in positions.iter().enumerate() {
        let pair = position & !1;
        // This is never 0, so it has a logarithm.
        fractions[i] = 1.0 - fraction(row.bits(pair, words));
        angles[i] =
            TAU * fraction(row.bits(pair + 1, words)) - FRAC_PI_2 * f64::from(position as u8 & 1);
    }

    let len = positions.len();
    let mut logs = [0.0; BATCH];
    LN.of_f64(level, [&fractions[..len], &[]], &mut logs[..len]);
    COS.of_f64(level, [&angles[..len], &[]], out);
    for (normal, log) in out.iter_mut().zip(logs) {
        *normal *= (-2.0 * log).sqrt();
    }
}

#[inline]
fn store_integer(number: u64, to: &mut [u8]) {
    match to.len() {
        1 => to[0] = number as u8,
        2 => to.copy_from_slice(&(number as u16).to_ne_bytes()),
        4 => to.copy_from_slice(&(number as u32).to_ne_bytes()),
        _ => to.copy_from_slice(&number.to_ne_bytes()),
    }
}

fn store_floats(floats: &[f64], dtype: DType, out: &mut [u8]) {
    fn store<T: Element>(floats: &[f64], out: &mut [u8], round: impl Fn(f64) -> T) {
        for (to, &float) in cast_slice_mut(out).iter_mut().zip(floats) {
            *to = round(float);
        }
    }
    match dtype {
        DType::F16 => store(floats, out, narrow_f64),
        DType::F32 => store(floats, out, |float| float as f32),
        _ => store(floats, out, |float| float),
    }
}
