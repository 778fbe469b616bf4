//! A bitonic sort of a few thousand words, which stay in the nearest cache.
//!
//! Comparing two vectors lane by lane is cheap, and comparing the lanes of one takes shuffles. The
//! network compares neighbours most often and distant words least. So the sequence is numbered down
//! the *columns*, which leaves only 6 of the 55 stages for 1,024 words to cross eight lanes:
//!
//! ```text
//!            lane 0  lane 1
//! vector 0  │   0       4   │                    │ 0 1 │
//! vector 1  │   1       5   │   ── transpose ─▶  │ 2 3 │
//! vector 2  │   2       6   │                    │ 4 5 │
//! vector 3  │   3       7   │                    │ 6 7 │
//! ```
//!
//! Each *round* doubles the length of the sorted runs, and every other run must descend. Such a run
//! is held with its bits inverted, so that all the comparators ascend.

use std::hint::black_box;

use fearless_simd::prelude::*;

use super::network;
use super::vectors::{load, store};
use super::words::Word;

/// The vectors that a pass holds at once. With sixteen, AVX2 has no register left to compare in.
const GROUP: usize = 8;

/// The most vectors that three passes can join.
pub(super) const MAX_VECTORS: usize = GROUP.pow(3);

/// Sorts `words`. `columns` is at least as long, and is a power of two of vectors, from
/// [`MAX_LANES`](super::vectors::MAX_LANES) to [`MAX_VECTORS`]. `native` only names their type.
#[inline(always)]
pub(super) fn sort<S: Simd, V: SimdInt<S, Element: Word>>(
    native: V,
    words: &mut [V::Element],
    columns: &mut [V::Element],
) {
    let simd = native.token();
    let height = columns.len() / V::LEN;
    let group_len = GROUP * V::LEN;

    let mut places = first_places::<S, V>(simd, height);
    for (number, group) in columns.chunks_exact_mut(group_len).enumerate() {
        let mut vectors = load(simd, words.get(number * group_len..).unwrap_or_default());
        invert(&mut vectors, has_bit(places, GROUP));
        network::sort_short_columns(&mut vectors);
        invert(&mut vectors, turns_after(places, GROUP));
        store(vectors, group);
        places += V::Element::from(GROUP as i32);
    }

    for round in GROUP.ilog2() + 1..=columns.len().ilog2() {
        let run = 1 << round;
        let block = height.min(run);
        split_blocks::<S, V, { GROUP * GROUP }>(simd, columns, block);
        split_blocks::<S, V, GROUP>(simd, columns, block);

        // The next round opens with a stage for each doubling of its runs beyond a column.
        match (2 * run / height).max(1).ilog2() {
            1 => end_round::<S, V, 1>(simd, columns, run),
            2 if V::LEN >= 4 => end_round::<S, V, 2>(simd, columns, run),
            3 if V::LEN >= 8 => end_round::<S, V, 3>(simd, columns, run),
            4 if V::LEN >= 16 => end_round::<S, V, 4>(simd, columns, run),
            _ => end_round::<S, V, 0>(simd, columns, run),
        }
    }

    write_columns::<S, V>(simd, columns, words);
}

/// The places in the sequence of the first vector's words.
#[inline(always)]
fn first_places<S: Simd, V: SimdInt<S, Element: Word>>(simd: S, height: usize) -> V {
    V::from_fn(simd, |lane| ((lane * height) as i32).into())
}

/// All ones in the lanes that have a bit. A run descends if its places have its length's bit.
#[inline(always)]
fn has_bit<S: Simd, V: SimdInt<S, Element: Word>>(lanes: V, bit: usize) -> V {
    let bit = V::splat(lanes.token(), (bit as i32).into());
    let zeros = V::splat(lanes.token(), 0.into());
    (lanes & bit).simd_eq(bit).select(!zeros, zeros)
}

/// All ones for those places whose direction changes once runs have this length.
#[inline(always)]
fn turns_after<S: Simd, V: SimdInt<S, Element: Word>>(places: V, run: usize) -> V {
    // Doubling moves the bit for these runs onto the bit for the next.
    has_bit(places ^ (places + places), 2 * run)
}

#[inline(always)]
fn invert<S: Simd, V: SimdInt<S>>(vectors: &mut [V; GROUP], bits: V) {
    for vector in vectors {
        *vector ^= bits;
    }
}

/// Takes up to three stages of a round that has blocks of so many vectors: those that compare
/// vectors which lie from `PART` to `4 * PART` apart.
#[inline(always)]
fn split_blocks<S: Simd, V: SimdBase<S>, const PART: usize>(
    simd: S,
    columns: &mut [V::Element],
    block: usize,
) {
    match block / PART {
        0 | 1 => {}
        2 => split_in::<S, V, 2, PART>(simd, columns),
        4 => split_in::<S, V, 4, PART>(simd, columns),
        _ => split_in::<S, V, GROUP, PART>(simd, columns),
    }
}

/// With both sizes known, every address is a constant offset and needs no check.
#[inline(always)]
fn split_in<S: Simd, V: SimdBase<S>, const PARTS: usize, const PART: usize>(
    simd: S,
    columns: &mut [V::Element],
) {
    for block in columns.chunks_exact_mut(PARTS * PART * V::LEN) {
        for number in 0..PART {
            let start = |part: usize| (part * PART + number) * V::LEN;
            let mut vectors = [V::from_slice(simd, &block[start(0)..][..V::LEN]); PARTS];
            for part in 1..PARTS {
                vectors[part] = V::from_slice(simd, &block[start(part)..][..V::LEN]);
            }
            network::sort_bitonic_columns::<S, V, PARTS, PARTS>(&mut vectors);
            if PARTS == 2 && size_of::<V::Element>() == size_of::<i64>() {
                // A minimum of these is a choice, which the compiler would turn into a masked
                // store if it knew what the memory held. That is slow on AMD's processors.
                black_box(&mut *block);
            }
            for part in 0..PARTS {
                vectors[part].store_slice(&mut block[start(part)..][..V::LEN]);
            }
        }
    }
}

/// Takes the last three stages of the round that makes runs of this length, and the `LANE_STAGES`
/// that open the next.
#[inline(always)]
fn end_round<S: Simd, V: SimdInt<S, Element: Word>, const LANE_STAGES: u32>(
    simd: S,
    columns: &mut [V::Element],
    run: usize,
) {
    let mut places = first_places::<S, V>(simd, columns.len() / V::LEN);
    for group in columns.chunks_exact_mut(GROUP * V::LEN) {
        let mut vectors: [V; GROUP] = load(simd, group);
        network::sort_bitonic_columns::<S, V, GROUP, GROUP>(&mut vectors);
        invert(&mut vectors, turns_after(places, run));
        if LANE_STAGES > 0 {
            network::sort_bitonic_lanes::<S, V, GROUP, LANE_STAGES>(&mut vectors);
        }
        store(vectors, group);
        places += V::Element::from(GROUP as i32);
    }
}

/// Writes one column after another, as far as `words` reaches.
#[inline(always)]
fn write_columns<S: Simd, V: SimdBase<S, Element: Word>>(
    simd: S,
    columns: &[V::Element],
    words: &mut [V::Element],
) {
    let height = columns.len() / V::LEN;
    let ragged = words.len() - words.len() % V::LEN;
    for (number, square) in columns.chunks_exact(V::LEN * V::LEN).enumerate() {
        let transposed = network::transpose::<S, V>(simd, square);
        for (lane, vector) in transposed[..V::LEN].iter().enumerate() {
            let start = lane * height + number * V::LEN;
            if let Some(whole) = words.get_mut(start..start + V::LEN) {
                vector.store_slice(whole);
            }
        }
    }

    for (place, word) in words.iter_mut().enumerate().skip(ragged) {
        *word = columns[place % height * V::LEN + place / height];
    }
}
