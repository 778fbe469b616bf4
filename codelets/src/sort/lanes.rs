//! Sorts many short rows of words at once, with each row in a lane of its own.
//!
//! A sorting network makes the same comparisons whatever the data. So once a group of rows has been
//! turned into columns, each comparator is a minimum and a maximum of whole vectors:
//!
//! ```text
//! rows   7 2 5      columns   7 4 ─┐   2 1      rows   2 5 7
//!        4 9 1                2 9 ─┘┐  5 4             1 4 9
//!                             5 1 ──┘  7 9
//! ```

use std::hint::select_unpredictable;

use fearless_simd::{Level, Simd, dispatch};

use super::words::Word;
use crate::stream::{Upcoming, has_line_wide_vectors};

/// The rows of a group. With fewer, finding a comparator's columns takes longer than ordering them.
pub(super) const LANES: usize = 32;

/// An *origin* holds a word's place in its row, above this many bits for its index among all rows.
const INDEX_BITS: u32 = 16;

/// Two places in a row. The first gets the record that comes first.
pub type Comparator = [u8; 2];

/// One place of each row of a group.
type Column<W> = [W; LANES];

/// The comparators that put the first `keep` of `len` places in order.
pub(super) fn network(len: u8, keep: usize) -> Vec<Comparator> {
    let whole_sort = pruned(merge_exchange(len), len, keep);
    if keep > usize::from(len) / 2 {
        return whole_sort;
    }
    let tournament = pruned(tournament(len, keep), len, keep);
    std::cmp::min_by_key(whole_sort, tournament, Vec::len)
}

/// Batcher's merge exchange. The names are those of Knuth's Algorithm 5.2.2M.
fn merge_exchange(len: u8) -> Vec<Comparator> {
    let half = (usize::from(len).next_power_of_two() / 2) as u8;
    let halvings = |from: u8| std::iter::successors(Some(from), |x| Some(x / 2));

    let mut comparators = Vec::new();
    for p in halvings(half).take_while(|&p| p > 0) {
        let later_rounds = halvings(half).take_while(|&q| q > p).map(|q| (q - p, p));
        for (d, r) in std::iter::once((p, 0)).chain(later_rounds) {
            let firsts = (0..len - d).filter(|i| i & p == r);
            comparators.extend(firsts.map(|i| [i, i + d]));
        }
    }
    comparators
}

/// A merge sort that goes on with only the front of each run, which must hold its first `keep`.
fn tournament(len: u8, keep: usize) -> Vec<Comparator> {
    let len = usize::from(len);
    let mut pairs = Vec::new();
    for run in (0..len.next_power_of_two().ilog2()).map(|level| 1 << level) {
        let front = keep.next_power_of_two().min(run);
        for start in (0..len).step_by(2 * run) {
            let fronts = [start, start + run].map(|start| start..start + front);
            odd_even_merge(&Vec::from_iter(fronts.into_iter().flatten()), &mut pairs);
        }
    }

    // Places past the end count as holding the greatest words, which no comparator would move.
    let within = pairs.into_iter().filter(|&[_, high]| high < len);
    within.map(|pair| pair.map(|place| place as u8)).collect()
}

/// Batcher's merge of the two sorted halves of some places, which are a power of two in number.
fn odd_even_merge(places: &[usize], pairs: &mut Vec<[usize; 2]>) {
    if let &[low, high] = places {
        return pairs.push([low, high]);
    }
    for parity in 0..2 {
        let every_other = places[parity..].iter().copied().step_by(2);
        odd_even_merge(&Vec::from_iter(every_other), pairs);
    }
    pairs.extend(places[1..].as_chunks::<2>().0);
}

/// A network for `len` places, less the comparators that cannot reach the first `keep`.
fn pruned(mut comparators: Vec<Comparator>, len: u8, keep: usize) -> Vec<Comparator> {
    let mut matters: Vec<_> = (0..len.into()).map(|place| place < keep).collect();
    comparators.reverse();
    comparators.retain(|comparator| {
        let [low, high] = comparator.map(usize::from);
        let is_needed = matters[low] || matters[high];
        matters[low] = is_needed;
        matters[high] = is_needed;
        is_needed
    });
    comparators.reverse();
    comparators
}

/// Sorts each row of `len` words in whole groups of rows. `spare` has room for one group.
pub(super) fn sort<W: Word>(
    level: Level,
    network: &[Comparator],
    len: usize,
    rows: &mut [W],
    spare: &mut [W],
    mut upcoming: Upcoming<'_>,
) {
    let columns = &mut spare.as_chunks_mut().0[..len];
    for group in rows.chunks_exact_mut(LANES * len) {
        to_columns(group, columns);
        dispatch!(level, _ => for &comparator in network {
            upcoming.prefetch_line();
            let [low, high] = pair(columns, comparator);
            for (low, high) in low.iter_mut().zip(high) {
                (*low, *high) = ((*low).min(*high), (*low).max(*high));
            }
        });
        to_rows::<W, W>(columns, group);
    }
}

/// For each row of `len` words in whole groups of rows, writes the [origins](INDEX_BITS) of the
/// first `keep` in a stable sort. `spare` has room for two groups.
pub(super) fn argsort<W: Word>(
    level: Level,
    network: &[Comparator],
    [len, keep]: [usize; 2],
    rows: &[W],
    order: &mut [i64],
    spare: &mut [W],
    mut upcoming: Upcoming<'_>,
) {
    let (columns, origins) = spare.as_chunks_mut().0[..2 * len].split_at_mut(len);
    let groups = rows.chunks_exact(LANES * len);
    for (number, (group, order)) in groups.zip(order.chunks_exact_mut(LANES * keep)).enumerate() {
        to_columns(group, columns);
        let first_row = number * LANES;
        let mut next_origins: Column<W> =
            std::array::from_fn(|lane| W::from(((first_row + lane) * len) as i32));
        dispatch!(level, simd => {
            for column in &mut *origins {
                *column = next_origins;
                for origin in &mut next_origins {
                    *origin = *origin + W::from((1 << INDEX_BITS) + 1);
                }
            }
            for &comparator in network {
                upcoming.prefetch_line();
                order_stably(simd, pair(columns, comparator), pair(origins, comparator));
            }
        });
        to_rows(&origins[..keep], order);
    }
}

/// [`argsort`] for a `keep` of 1, which takes less than turning the rows into columns does.
pub(super) fn argmin<W: Word>(level: Level, len: usize, rows: &[W], order: &mut [i64]) {
    // For a length that it knows, the compiler takes several rows at a time.
    macro_rules! knowing_lengths {
        ($($known:literal)*) => {
            dispatch!(level, _ => match len {
                $($known => first_of_each($known, rows, order),)*
                _ => first_of_each(len, rows, order),
            })
        };
    }
    knowing_lengths!(2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24)
}

/// Leaves only the index in each origin, and writes the places if there is room for any.
pub(super) fn split_origins(level: Level, origins: &mut [i64], places: &mut [u32]) {
    dispatch!(level, _ => {
        for (place, &origin) in places.iter_mut().zip(&*origins) {
            *place = origin as u32 >> INDEX_BITS;
        }
        for origin in origins {
            *origin &= (1 << INDEX_BITS) - 1;
        }
    })
}

#[inline(always)]
fn first_of_each<W: Word>(len: usize, rows: &[W], order: &mut [i64]) {
    for (number, (origin, row)) in order.iter_mut().zip(rows.chunks_exact(len)).enumerate() {
        let mut least = row[0];
        let mut place = 0;
        for (i, &word) in row.iter().enumerate().skip(1) {
            place = select_unpredictable(word < least, i as i32, place);
            least = least.min(word);
        }
        *origin = ((place << INDEX_BITS) + (number * len) as i32 + place).into();
    }
}

/// Takes the columns in parts, of as many lanes as let four of them fit the registers.
#[inline(always)]
fn order_stably<S: Simd, W: Word>(_: S, words: [&mut Column<W>; 2], origins: [&mut Column<W>; 2]) {
    if const { has_line_wide_vectors::<S>() } {
        order_parts::<W, 16>(words, origins);
    } else {
        order_parts::<W, 8>(words, origins);
    }
}

#[inline(always)]
fn order_parts<W: Word, const PART: usize>(
    words: [&mut Column<W>; 2],
    origins: [&mut Column<W>; 2],
) {
    let [low, high] = words;
    let [low_origin, high_origin] = origins;
    for first in (0..LANES).step_by(PART) {
        // The compiler keeps copies in vectors, since no store to one can change another.
        let part = |column: &Column<W>| column.as_chunks::<PART>().0[first / PART];
        let mut words = [part(low), part(high)];
        let mut origins = [part(low_origin), part(high_origin)];
        for lane in 0..PART {
            let [a, b] = [words[0][lane], words[1][lane]];
            let [i, j] = [origins[0][lane], origins[1][lane]];
            let swaps = (b < a) | (b == a) & (j < i);
            words[0][lane] = a.min(b);
            words[1][lane] = a.max(b);
            origins[0][lane] = select_unpredictable(swaps, j, i);
            origins[1][lane] = select_unpredictable(swaps, i, j);
        }

        low[first..][..PART].copy_from_slice(&words[0]);
        high[first..][..PART].copy_from_slice(&words[1]);
        low_origin[first..][..PART].copy_from_slice(&origins[0]);
        high_origin[first..][..PART].copy_from_slice(&origins[1]);
    }
}

#[inline(always)]
fn pair<W>(columns: &mut [Column<W>], [low, high]: Comparator) -> [&mut Column<W>; 2] {
    let (before, from_high) = columns.split_at_mut(high.into());
    [&mut before[usize::from(low)], &mut from_high[0]]
}

/// Takes four rows at a time, whose words are neighbours in a column.
fn to_columns<W: Copy>(group: &[W], columns: &mut [Column<W>]) {
    let len = columns.len();
    for (first, rows) in (0..LANES).step_by(4).zip(group.chunks_exact(4 * len)) {
        let row = |i: usize| &rows[i * len..][..len];
        let (a, b, c, d) = (row(0), row(1), row(2), row(3));
        for place in 0..len {
            let words = [a[place], b[place], c[place], d[place]];
            columns[place][first..][..4].copy_from_slice(&words);
        }
    }
}

/// The reverse of [`to_columns`].
fn to_rows<W: Copy + Into<T>, T>(columns: &[Column<W>], group: &mut [T]) {
    let len = columns.len();
    for (first, rows) in (0..LANES).step_by(4).zip(group.chunks_exact_mut(4 * len)) {
        let (a, rows) = rows.split_at_mut(len);
        let (b, rows) = rows.split_at_mut(len);
        let (c, rows) = rows.split_at_mut(len);
        let d = &mut rows[..len];
        for place in 0..len {
            let words = &columns[place][first..][..4];
            a[place] = words[0].into();
            b[place] = words[1].into();
            c[place] = words[2].into();
            d[place] = words[3].into();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A network that orders every row of zeros and ones orders every row.
    #[test]
    fn a_network_puts_the_least_first() {
        for len in 1..=13 {
            for keep in 1..=usize::from(len) {
                let network = network(len, keep);
                for bits in 0..1u32 << len {
                    let mut row = Vec::from_iter((0..len).map(|place| bits >> place & 1));
                    let mut sorted = row.clone();
                    sorted.sort_unstable();

                    for comparator in &network {
                        let [low, high] = comparator.map(usize::from);
                        if row[low] > row[high] {
                            row.swap(low, high);
                        }
                    }
                    assert_eq!(row[..keep], sorted[..keep], "{len}: {bits:b}");
                }
            }
        }
    }
}
