//! Sorting networks over SIMD registers.
//!
//! An array of vectors stands for the sequence of their lanes, first vector first. Every loop here
//! has constant bounds and unrolls, so the array never leaves the registers.

use fearless_simd::prelude::*;

use super::vectors::MAX_LANES;

/// The vectors that [`sort`] takes.
pub(super) const VECTORS: usize = 16;

/// Sorts the lanes of all the vectors as one sequence.
#[inline(always)]
pub(super) fn sort<S: Simd, V: SimdBase<S>>(v: &mut [V; VECTORS]) {
    sort_columns(v);
    // Each zip rotates the bits of an element's index by one, so these turn the columns into runs.
    for _ in 0..VECTORS.ilog2() {
        let old = *v;
        for i in 0..VECTORS / 2 {
            (v[2 * i], v[2 * i + 1]) = old[i].interleave(old[i + VECTORS / 2]);
        }
    }
    if const { V::LEN >= 16 } {
        merge_runs::<S, V, VECTORS, 1>(v);
    }
    if const { V::LEN >= 8 } {
        merge_runs::<S, V, VECTORS, 2>(v);
    }
    if const { V::LEN >= 4 } {
        merge_runs::<S, V, VECTORS, 4>(v);
    }
    merge_runs::<S, V, VECTORS, 8>(v);
}

/// Sorts the lanes of 1, 2, 4 or 8 vectors as one sequence.
#[inline(always)]
pub(super) fn sort_few<S: Simd, V: SimdBase<S>, const N: usize>(v: &mut [V; N]) {
    for vector in &mut *v {
        *vector = sort_lanes(*vector);
    }
    if const { N > 1 } {
        merge_runs::<S, V, N, 1>(v);
    }
    if const { N > 2 } {
        merge_runs::<S, V, N, 2>(v);
    }
    if const { N > 4 } {
        merge_runs::<S, V, N, 4>(v);
    }
}

/// Sorts one vector with a bitonic network.
#[inline(always)]
fn sort_lanes<S: Simd, V: SimdBase<S>>(mut x: V) -> V {
    macro_rules! rounds {
        ($([$mirror:literal $($distance:literal)*])*) => {$(if const { $mirror < V::LEN } {
            x = order_lanes::<S, V, $mirror>(x);
            $(x = order_lanes::<S, V, $distance>(x);)*
        })*};
    }
    rounds!([1] [3 1] [7 2 1] [15 4 2 1]);
    x
}

/// Orders each lane `i` with lane `i ^ PARTNER`.
#[inline(always)]
fn order_lanes<S: Simd, V: SimdBase<S>, const PARTNER: usize>(x: V) -> V {
    let simd = x.token();
    let bytes = V::ByteVector::from_fn(simd, |byte| {
        (byte ^ (PARTNER * size_of::<V::Element>())) as u8
    });
    let (low, high) = order(x, x.swizzle_dyn(bytes));
    let upper_lanes = [0xAAAA, 0xCCCC, 0xF0F0, 0xFF00][PARTNER.ilog2() as usize];
    V::Mask::from_bitmask(simd, upper_lanes).select(high, low)
}

/// Orders each of some pairs of vectors.
macro_rules! comparators {
    ($v:ident: $($low:literal $high:literal),*) => {
        $(($v[$low], $v[$high]) = order($v[$low], $v[$high]);)*
    };
}

/// Sorts each lane across the vectors with Batcher's network of 19 comparators.
#[inline(always)]
pub(super) fn sort_short_columns<S: Simd, V: SimdBase<S>>(v: &mut [V; 8]) {
    comparators!(v: 0 1, 2 3, 4 5, 6 7);
    comparators!(v: 0 2, 1 3, 4 6, 5 7);
    comparators!(v: 1 2, 5 6);
    comparators!(v: 0 4, 1 5, 2 6, 3 7);
    comparators!(v: 2 4, 3 5);
    comparators!(v: 1 2, 3 4, 5 6);
}

/// Sorts each lane across the vectors with Green's network of 60 comparators.
#[inline(always)]
fn sort_columns<S: Simd, V: SimdBase<S>>(v: &mut [V; VECTORS]) {
    comparators!(v: 0 13, 1 12, 2 15, 3 14, 4 8, 5 6, 7 11, 9 10);
    comparators!(v: 0 5, 1 7, 2 9, 3 4, 6 13, 8 14, 10 15, 11 12);
    comparators!(v: 0 1, 2 3, 4 5, 6 8, 7 9, 10 11, 12 13, 14 15);
    comparators!(v: 0 2, 1 3, 4 10, 5 11, 6 7, 8 9, 12 14, 13 15);
    comparators!(v: 1 2, 3 12, 4 6, 5 7, 8 10, 9 11, 13 14);
    comparators!(v: 1 4, 2 6, 5 8, 7 10, 9 13, 11 14);
    comparators!(v: 2 4, 3 6, 9 12, 11 13);
    comparators!(v: 3 5, 6 8, 7 9, 10 12);
    comparators!(v: 3 4, 5 6, 7 8, 9 10, 11 12);
    comparators!(v: 6 7, 8 9);
}

/// Merges neighbouring sorted runs of `RUN` vectors.
#[inline(always)]
fn merge_runs<S: Simd, V: SimdBase<S>, const N: usize, const RUN: usize>(v: &mut [V; N]) {
    let old = *v;
    for pair in 0..N / 2 {
        let low = lower_of_pair(pair, RUN);
        (v[low], v[low + RUN]) = order(old[low], old[low ^ (2 * RUN - 1)].reverse());
    }
    sort_bitonic::<S, V, N, RUN>(v);
}

/// Sorts each run of `RUN` vectors, which must hold a bitonic sequence.
#[inline(always)]
pub(super) fn sort_bitonic<S: Simd, V: SimdBase<S>, const N: usize, const RUN: usize>(
    v: &mut [V; N],
) {
    sort_bitonic_columns::<S, V, N, RUN>(v);
    sort_bitonic_lanes::<S, V, N, { MAX_LANES.ilog2() }>(v);
}

/// Sorts each lane across each run of `RUN` vectors, where it must be bitonic.
#[inline(always)]
pub(super) fn sort_bitonic_columns<S: Simd, V: SimdBase<S>, const N: usize, const RUN: usize>(
    v: &mut [V; N],
) {
    for step in 0..RUN.ilog2() {
        let distance = RUN >> (step + 1);
        for pair in 0..N / 2 {
            let low = lower_of_pair(pair, distance);
            (v[low], v[low + distance]) = order(v[low], v[low + distance]);
        }
    }
}

/// Sorts each bitonic run of 2 to the `STAGES` lanes, or each vector if that is shorter.
#[inline(always)]
pub(super) fn sort_bitonic_lanes<S: Simd, V: SimdBase<S>, const N: usize, const STAGES: u32>(
    v: &mut [V; N],
) {
    for i in 0..N / 2 {
        (v[2 * i], v[2 * i + 1]) = sort_lanes_of_pair::<S, V, STAGES>(v[2 * i], v[2 * i + 1]);
    }
}

/// Each zip brings the next lower bit of the lanes' numbers to lie between the two vectors, so that
/// every comparison uses all lanes.
#[inline(always)]
fn sort_lanes_of_pair<S: Simd, V: SimdBase<S>, const STAGES: u32>(mut x: V, mut y: V) -> (V, V) {
    let skipped = V::LEN.ilog2().saturating_sub(STAGES);

    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = super::avx2::token(x) {
        if skipped == 0 {
            (x, y) = super::avx2::swap_halves(avx2, x, y);
        }
        for stage in 0..V::LEN.ilog2() {
            if stage >= skipped {
                (x, y) = order(x, y);
            }
            (x, y) = super::avx2::interleave_halves(avx2, x, y);
        }
        if skipped == 0 {
            (x, y) = super::avx2::swap_halves(avx2, x, y);
        }
        return (x, y);
    }

    for stage in 0..V::LEN.ilog2() {
        (x, y) = x.interleave(y);
        if stage >= skipped {
            (x, y) = order(x, y);
        }
    }
    x.interleave(y)
}

/// The columns of a square of as many vectors as each has lanes. The rest of the array is padding.
#[inline(always)]
pub(super) fn transpose<S: Simd, V: SimdBase<S>>(simd: S, square: &[V::Element]) -> [V; MAX_LANES] {
    let mut v = [V::from_slice(simd, &square[..V::LEN]); MAX_LANES];
    for i in 1..V::LEN {
        v[i] = V::from_slice(simd, &square[i * V::LEN..][..V::LEN]);
    }
    let half = V::LEN / 2;

    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = super::avx2::token(v[0]) {
        // Each quarter of the square is transposed where it lies, and then two of them trade places.
        for _ in 0..half.ilog2() {
            let old = v;
            for pair in 0..half {
                let low = lower_of_pair(pair, half / 2);
                (v[2 * pair], v[2 * pair + 1]) =
                    super::avx2::interleave_halves(avx2, old[low], old[low + half / 2]);
            }
        }
        for i in 0..half {
            (v[i], v[i + half]) = super::avx2::swap_halves(avx2, v[i], v[i + half]);
        }
        return v;
    }

    for _ in 0..V::LEN.ilog2() {
        let old = v;
        for i in 0..half {
            (v[2 * i], v[2 * i + 1]) = old[i].interleave(old[i + half]);
        }
    }
    v
}

/// The lower index of the `pair`th pair of indices that lie `distance` apart.
#[inline(always)]
const fn lower_of_pair(pair: usize, distance: usize) -> usize {
    pair + (pair & !(distance - 1))
}

#[inline(always)]
fn order<S: Simd, V: SimdBase<S>>(x: V, y: V) -> (V, V) {
    (x.min(y), x.max(y))
}
