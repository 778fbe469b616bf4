//! Folds runs of any length, by turning the awkward ones into work that suits the loops.
//!
//! The loop for runs takes four at a time, and ends each by joining a vector's lanes. That wastes
//! most of a vector on a tiny run, and most of its streams on a single long one:
//!
//! ```text
//! tiny   a a b b c c d d     is copied into rows     a b c d
//!                                                    a b c d
//! long   a a a a a a a a     is cut into runs        w w x x y y z z,  and w x y z is a run too
//! ```

use bytemuck::{Pod, cast_slice_mut};
use fearless_simd::{Level, dispatch};

use super::loops::{Earlier, Elements, Loops, RowSteps, STREAMS};

/// The most pieces that a long run is cut into.
pub(super) const PIECES: usize = 64;
/// Pieces are multiples of this, so that they are aligned like the run.
const PIECE_GRAIN: usize = 8;
/// A shorter run is quicker to fold in every stream at once than to cut up.
const WORTH_CUTTING: usize = 1024;
/// Fewer runs than this leave too many streams idle.
pub(super) const ENOUGH_RUNS: usize = STREAMS - 1;

/// Fewer tiny runs do not repay the copy.
const WORTH_COPYING: usize = 32;
/// The bytes of each row that tiny runs are copied into. All stay in the nearest cache.
const ROW_BYTES: usize = 2048;

/// Loops over elements, and the loops that join their results.
#[derive(Clone, Copy)]
pub(super) struct Arithmetic<'a, A> {
    pub(super) elements: &'a dyn Loops<A>,
    pub(super) partials: &'a dyn Loops<A>,
    pub(super) level: Level,
}

impl<A: Pod> Arithmetic<'_, A> {
    /// For elements that are running results.
    pub(super) fn on_partials(self) -> Self {
        Self {
            elements: self.partials,
            ..self
        }
    }

    /// As [`Loops::runs`], for runs up to [`PIECES`] times as long.
    pub(super) fn runs(self, data: Elements<'_>, stride: usize, len: usize, out: &mut [A]) {
        if stride == len && len == 1 {
            return self
                .elements
                .rows(RowSteps::one(&[data]), Earlier::Dropped, out);
        }
        if stride == len && len <= STREAMS && out.len() >= WORTH_COPYING {
            return self.tiny_runs(data, len, out);
        }

        let odd = out.len() % STREAMS;
        let uncut = match len {
            _ if len > self.elements.longest_run() => 0,
            WORTH_CUTTING.. if odd < ENOUGH_RUNS => out.len() - odd,
            _ => out.len(),
        };
        if uncut > 0 {
            self.elements.runs(data, stride, len, &mut out[..uncut]);
        }
        for (number, out) in out.iter_mut().enumerate().skip(uncut) {
            *out = self.long_run(data.skip(number * stride), len);
        }
    }

    fn long_run(self, data: Elements<'_>, len: usize) -> A {
        let fewest = len.div_ceil(self.elements.longest_run());
        let mut count = fewest.next_multiple_of(STREAMS);
        let piece = len / count / PIECE_GRAIN * PIECE_GRAIN;
        let rest = len - count * piece;

        let mut pieces = [A::zeroed(); PIECES + 1];
        self.elements.runs(data, piece, piece, &mut pieces[..count]);
        if rest > 0 {
            let last = &mut pieces[count..=count];
            self.elements.runs(data.skip(len - rest), rest, rest, last);
            count += 1;
        }

        let mut result = [A::zeroed()];
        self.partials
            .runs(Elements::of(&pieces), count, count, &mut result);
        result[0]
    }

    /// Out of line, so that other runs do not pay for the buffer on the stack.
    #[inline(never)]
    fn tiny_runs(self, data: Elements<'_>, len: usize, out: &mut [A]) {
        let mut buffer = [0u64; STREAMS * ROW_BYTES / size_of::<u64>()];
        let buffer: &mut [u8] = cast_slice_mut(&mut buffer);
        let at_once = ROW_BYTES / data.size();

        for (block, out) in out.chunks_mut(at_once).enumerate() {
            let runs = data.skip(block * at_once * len).take(out.len() * len);
            transpose(self.level, runs, len, buffer);

            let all = Elements::new(buffer, data.size());
            let rows: [_; STREAMS] = std::array::from_fn(|row| all.skip(row * at_once));
            self.elements
                .rows(RowSteps::one(&rows[..len]), Earlier::Dropped, out);
        }
    }
}

/// Copies element `i` of each run into row `i`.
fn transpose(level: Level, runs: Elements<'_>, len: usize, rows: &mut [u8]) {
    fn of_type<T: Pod>(level: Level, runs: Elements<'_>, len: usize, rows: &mut [u8]) {
        let runs: &[T] = runs.cast();
        let rows = cast_slice_mut(rows);
        match len {
            2 => dispatch!(level, _ => of_length::<T, 2>(runs, rows)),
            3 => dispatch!(level, _ => of_length::<T, 3>(runs, rows)),
            _ => dispatch!(level, _ => of_length::<T, 4>(runs, rows)),
        }
    }

    /// With the length known, the compiler finds the shuffles.
    #[inline(always)]
    fn of_length<T: Pod, const LEN: usize>(runs: &[T], rows: &mut [T]) {
        let row_len = ROW_BYTES / size_of::<T>();
        let rows = &mut rows[..LEN * row_len];
        let runs = runs.as_chunks::<LEN>().0;
        for column in 0..runs.len().min(row_len) {
            for row in 0..LEN {
                rows[row * row_len + column] = runs[column][row];
            }
        }
    }

    match runs.size() {
        1 => of_type::<u8>(level, runs, len, rows),
        2 => of_type::<u16>(level, runs, len, rows),
        4 => of_type::<u32>(level, runs, len, rows),
        _ => of_type::<u64>(level, runs, len, rows),
    }
}
