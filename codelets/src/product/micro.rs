//! The innermost loop: one strip times a batch of panels, with the sums in registers.

use bytemuck::{Zeroable, cast_slice};
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::prefetch::{Prefetch, prefetch_all};
use super::shape::STRIP_ROWS;
use crate::stream::{LINE_BYTES, has_line_wide_vectors, prefetch_address, prefetch_at};
use crate::wide::Wide;

/// Counting, branching and prefetching are shared by this many terms, so that a processor that
/// issues four instructions a cycle can still keep its multipliers busy.
const TERMS_IN_A_TURN: usize = 4;

/// A strip's share of a product.
pub(super) struct Strip<'s, 'a, T: Wide> {
    /// From one to [`STRIP_ROWS`] rows of the left operand.
    pub rows: &'s [&'s [T]],
    /// For each row, a sum for each column.
    pub sums: &'s mut [&'a mut [T]],
    /// Whether to add to the sums, rather than to set them.
    pub accumulates: bool,
}

/// Multiplies by panels that are as deep as the strip's rows are long, and gives each prefetch a turn
/// for each. The last panel may have more columns than there are sums.
pub(super) fn multiply<T: Wide>(
    level: Level,
    strip: Strip<'_, '_, T>,
    panels: &[&[T::Line]],
    ahead: &mut [Prefetch<'_>],
) {
    dispatch!(level, simd => multiply_at(simd, strip, panels, ahead));
}

#[inline(always)]
fn multiply_at<T: Wide, S: Simd>(
    simd: S,
    strip: Strip<'_, '_, T>,
    panels: &[&[T::Line]],
    ahead: &mut [Prefetch<'_>],
) {
    // Where a line is one register, one panel would leave most of them idle.
    if const { has_line_wide_vectors::<S>() } {
        by_rows::<T, S, true>(simd, strip, panels, ahead);
    } else {
        by_rows::<T, S, false>(simd, strip, panels, ahead);
    }
}

#[inline(always)]
fn by_rows<T: Wide, S: Simd, const JOINS_PANELS: bool>(
    simd: S,
    strip: Strip<'_, '_, T>,
    panels: &[&[T::Line]],
    ahead: &mut [Prefetch<'_>],
) {
    match strip.rows.len() {
        1 => by_panels::<T, S, 1, JOINS_PANELS>(simd, strip, panels, ahead),
        2 => by_panels::<T, S, 2, JOINS_PANELS>(simd, strip, panels, ahead),
        3 => by_panels::<T, S, 3, JOINS_PANELS>(simd, strip, panels, ahead),
        4 => by_panels::<T, S, 4, JOINS_PANELS>(simd, strip, panels, ahead),
        5 => by_panels::<T, S, 5, JOINS_PANELS>(simd, strip, panels, ahead),
        _ => by_panels::<T, S, STRIP_ROWS, JOINS_PANELS>(simd, strip, panels, ahead),
    }
}

#[inline(always)]
fn by_panels<T: Wide, S: Simd, const ROWS: usize, const JOINS_PANELS: bool>(
    simd: S,
    mut strip: Strip<'_, '_, T>,
    panels: &[&[T::Line]],
    ahead: &mut [Prefetch<'_>],
) {
    let mut first = 0;
    while first < panels.len() {
        let joined = match panels.len() - first {
            4.. if JOINS_PANELS => 4,
            2.. if JOINS_PANELS => 2,
            _ => 1,
        };
        let mut soon: &[u8] = &[];
        for panel in first..first + joined {
            prefetch_for::<T, ROWS>(&strip, panels, panel);
            for prefetch in &mut *ahead {
                prefetch_all(soon);
                soon = prefetch.turn();
            }
        }

        match joined {
            4 if JOINS_PANELS => {
                in_registers::<T, S, ROWS, 4>(simd, &mut strip, panels, first, soon)
            }
            2 if JOINS_PANELS => {
                in_registers::<T, S, ROWS, 2>(simd, &mut strip, panels, first, soon)
            }
            _ => in_registers::<T, S, ROWS, 1>(simd, &mut strip, panels, first, soon),
        }
        first += joined;
    }
}

/// Asks for a panel's sums, and for its share of the next strip. That is guessed to lie as far from
/// this strip as its rows do from each other, and a wrong guess does no harm.
#[inline(always)]
fn prefetch_for<T: Wide, const ROWS: usize>(
    strip: &Strip<'_, '_, T>,
    panels: &[&[T::Line]],
    panel: usize,
) {
    for sums in &strip.sums[..ROWS] {
        prefetch_at(cast_slice(sums), panel * LINE_BYTES);
    }
    if ROWS == 1 {
        return;
    }

    let rows = &strip.rows[..ROWS];
    let row_step = (rows[1].as_ptr().addr()).wrapping_sub(rows[0].as_ptr().addr());
    let strip_step = row_step.wrapping_mul(ROWS);
    let mut offset = panel * LINE_BYTES;
    while offset < size_of_val(rows[0]) {
        for row in rows {
            prefetch_at(cast_slice(row), strip_step.wrapping_add(offset));
        }
        offset += panels.len() * LINE_BYTES;
    }
}

#[inline(always)]
#[expect(
    clippy::needless_range_loop,
    reason = "fixed counts unroll, and leave no arrays"
)]
fn in_registers<T: Wide, S: Simd, const ROWS: usize, const PANELS: usize>(
    simd: S,
    strip: &mut Strip<'_, '_, T>,
    panels: &[&[T::Line]],
    first_panel: usize,
    soon: &[u8],
) {
    // With every length known to be the same, the loop needs no checks.
    let depth = strip.rows[0].len();
    let turns = depth / TERMS_IN_A_TURN;
    let mut rows: [&[[T; TERMS_IN_A_TURN]]; ROWS] = [&[]; ROWS];
    for row in 0..ROWS {
        rows[row] = &strip.rows[row].as_chunks().0[..turns];
    }
    let mut joined: [&[[T::Line; TERMS_IN_A_TURN]]; PANELS] = [&[]; PANELS];
    for panel in 0..PANELS {
        joined[panel] = &panels[first_panel + panel].as_chunks().0[..turns];
    }

    // One request in each turn of the loop costs nothing, and never fills the queue of misses.
    let step = soon.len().div_ceil(turns.max(1)).min(LINE_BYTES);
    prefetch_all(soon.get(turns * step..).unwrap_or_default());
    let mut next = if soon.is_empty() {
        cast_slice(strip.rows[0])
    } else {
        soon
    }
    .as_ptr();

    let zero = T::Vector::splat(simd, T::zero());
    let mut sums = [[zero; PANELS]; ROWS];
    for turn in 0..turns {
        prefetch_address(next);
        next = next.wrapping_add(step);
        for term in 0..TERMS_IN_A_TURN {
            let factors = |row: usize| rows[row][turn][term];
            let lines = |panel: usize| &joined[panel][turn][term];
            add_term(simd, &mut sums, factors, lines);
        }
    }
    for term in turns * TERMS_IN_A_TURN..depth {
        let factors = |row: usize| strip.rows[row][term];
        let lines = |panel: usize| &panels[first_panel + panel][term];
        add_term(simd, &mut sums, factors, lines);
    }

    let columns = first_panel * T::LANES..(first_panel + PANELS) * T::LANES;
    let mut finished: [[T::Line; PANELS]; ROWS] = [[Zeroable::zeroed(); PANELS]; ROWS];
    // Only loops that are sure to unroll may touch the sums, or they would live on the stack.
    for row in 0..ROWS {
        for panel in 0..PANELS {
            sums[row][panel].store_slice(finished[row][panel].as_mut());
        }
    }
    for row in 0..ROWS {
        match strip.sums[row].get_mut(columns.clone()) {
            Some(to) => {
                for panel in 0..PANELS {
                    let line = T::Vector::from_slice(simd, finished[row][panel].as_ref());
                    let to = &mut to[panel * T::LANES..][..T::LANES];
                    store::<T, S>(simd, line, to, strip.accumulates);
                }
            }
            None => {
                let to = &mut strip.sums[row][columns.start..];
                store_few(cast_slice(&finished[row]), to, strip.accumulates);
            }
        }
    }
}

/// Adds one term to every sum, from each row's factor and each panel's line.
#[inline(always)]
#[expect(
    clippy::needless_range_loop,
    reason = "fixed counts unroll, and leave no arrays"
)]
fn add_term<'a, T: Wide, S: Simd, const ROWS: usize, const PANELS: usize>(
    simd: S,
    sums: &mut [[T::Vector<S>; PANELS]; ROWS],
    factor_of: impl Fn(usize) -> T,
    line_of: impl Fn(usize) -> &'a T::Line,
) {
    let mut lines = [T::Vector::splat(simd, T::zero()); PANELS];
    for panel in 0..PANELS {
        lines[panel] = T::Vector::from_slice(simd, line_of(panel).as_ref());
    }
    for row in 0..ROWS {
        let factor = T::Vector::splat(simd, factor_of(row));
        for panel in 0..PANELS {
            sums[row][panel] = factor.mul_add(lines[panel], sums[row][panel]);
        }
    }
}

/// Stores as many of the sums as there is room for.
#[inline(always)]
pub(super) fn store<T: Wide, S: Simd>(
    simd: S,
    sums: T::Vector<S>,
    to: &mut [T],
    accumulates: bool,
) {
    match to.get_mut(..T::LANES) {
        Some(line) if accumulates => (T::Vector::from_slice(simd, line) + sums).store_slice(line),
        Some(line) => sums.store_slice(line),
        None => {
            let mut line: T::Line = Zeroable::zeroed();
            sums.store_slice(line.as_mut());
            store_few(line.as_ref(), to, accumulates);
        }
    }
}

#[inline(never)]
fn store_few<T: Wide>(sums: &[T], to: &mut [T], accumulates: bool) {
    for (to, &sum) in to.iter_mut().zip(sums) {
        *to = if accumulates { *to + sum } else { sum };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Only AVX-512 joins panels, so most processors would never try that.
    #[test]
    fn joined_panels_give_the_right_sums() {
        const DEPTH: usize = 7;
        const COLUMNS: usize = 6 * 16 + 5;

        let left = |row: usize, term: usize| (row * DEPTH + term) as f32;
        let right = |term: usize, column: usize| (column * 2 + term) as f32;
        let rows: [[f32; DEPTH]; 5] =
            std::array::from_fn(|row| std::array::from_fn(|term| left(row, term)));
        let line = |panel: usize, term| std::array::from_fn(|lane| right(term, panel * 16 + lane));
        let panels: [[[f32; 16]; DEPTH]; 7] =
            std::array::from_fn(|panel| std::array::from_fn(|term| line(panel, term)));

        let mut sums = [[1.0f32; COLUMNS]; 5];
        let strip = Strip {
            rows: &rows.each_ref().map(|row| &row[..]),
            sums: &mut sums.each_mut().map(|sums| &mut sums[..]),
            accumulates: true,
        };
        let panels = panels.each_ref().map(|panel| &panel[..]);
        dispatch!(Level::new(), simd => by_panels::<f32, _, 5, true>(simd, strip, &panels, &mut []));

        for (row, sums) in sums.iter().enumerate() {
            for (column, &sum) in sums.iter().enumerate() {
                let terms = (0..DEPTH).map(|term| left(row, term) * right(term, column));
                assert_eq!(sum, 1.0 + terms.sum::<f32>());
            }
        }
    }
}
