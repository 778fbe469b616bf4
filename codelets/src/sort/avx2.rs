//! Shuffles for AVX2, where the portable forms take two or three times the instructions.

use std::arch::x86_64::*;

use fearless_simd::{Avx2, kernel, prelude::*, u8x32};

/// The token, if `V` is an AVX2 register. Folds to a constant.
#[inline(always)]
pub(super) fn token<S: Simd, V: SimdBase<S>>(vector: V) -> Option<Avx2> {
    vector
        .token()
        .level()
        .as_avx2()
        .filter(|_| V::ByteVector::LEN == 32)
}

/// Trades the upper half of `x` for the lower half of `y`.
#[inline(always)]
pub(super) fn swap_halves<S: Simd, V: SimdBase<S>>(avx2: Avx2, x: V, y: V) -> (V, V) {
    kernel!(
        #[inline(always)]
        fn run(avx2: Avx2, x: __m256i, y: __m256i) -> (__m256i, __m256i) {
            (
                _mm256_permute2x128_si256::<0x20>(x, y),
                _mm256_permute2x128_si256::<0x31>(x, y),
            )
        }
    );
    let (low, high) = run(avx2, register(avx2, x), register(avx2, y));
    (vector(avx2, x.token(), low), vector(avx2, x.token(), high))
}

/// Interleaves the lanes of each half on its own.
#[inline(always)]
pub(super) fn interleave_halves<S: Simd, V: SimdBase<S>>(avx2: Avx2, x: V, y: V) -> (V, V) {
    kernel!(
        #[inline(always)]
        fn run(avx2: Avx2, lanes: usize, x: __m256i, y: __m256i) -> (__m256i, __m256i) {
            match lanes {
                8 => (_mm256_unpacklo_epi32(x, y), _mm256_unpackhi_epi32(x, y)),
                _ => (_mm256_unpacklo_epi64(x, y), _mm256_unpackhi_epi64(x, y)),
            }
        }
    );
    let (low, high) = run(avx2, V::LEN, register(avx2, x), register(avx2, y));
    (vector(avx2, x.token(), low), vector(avx2, x.token(), high))
}

/// Moves the chosen lanes to the bottom and the others to the top.
#[inline(always)]
pub(super) fn split<S: Simd, V: SimdBase<S>>(avx2: Avx2, x: V, chosen: V::Mask) -> V {
    kernel!(
        #[inline(always)]
        fn run(avx2: Avx2, x: __m256i, order: [u32; 8]) -> __m256i {
            _mm256_permutevar8x32_epi32(x, bytemuck::cast(order))
        }
    );
    static OF_8: [[u32; 8]; 256] = split_orders();
    static OF_4: [[u32; 8]; 16] = split_orders();
    let bits = chosen.to_bitmask() as usize;
    let order = if V::LEN == 8 {
        OF_8[bits % 256]
    } else {
        OF_4[bits % 16]
    };
    vector(avx2, x.token(), run(avx2, register(avx2, x), order))
}

/// For each mask, the order of 32-bit parts that puts its lanes first.
const fn split_orders<const MASKS: usize>() -> [[u32; 8]; MASKS] {
    let parts_per_lane = 8 / MASKS.ilog2();
    let mut orders = [[0; 8]; MASKS];
    let mut mask = 0;
    while mask < MASKS {
        let mut next = [mask.count_ones() * parts_per_lane, 0];
        let mut part = 0;
        while part < 8 {
            let side = mask >> (part / parts_per_lane) & 1;
            orders[mask][next[side] as usize] = part;
            next[side] += 1;
            part += 1;
        }
        mask += 1;
    }
    orders
}

#[inline(always)]
fn register<S: Simd, V: SimdBase<S>>(avx2: Avx2, x: V) -> __m256i {
    u8x32::from_slice(avx2, x.to_bytes().as_slice()).into()
}

#[inline(always)]
fn vector<S: Simd, V: SimdBase<S>>(avx2: Avx2, simd: S, x: __m256i) -> V {
    let bytes: u8x32<_> = x.simd_into(avx2);
    V::from_bytes(V::ByteVector::from_slice(simd, bytes.as_slice()))
}
