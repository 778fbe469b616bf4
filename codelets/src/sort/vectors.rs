//! Moving words between slices and arrays of vectors.
//!
//! The networks take a fixed number of whole vectors. A slice that is too short is padded with the
//! greatest word, which sorts to the end and is dropped again.

use fearless_simd::prelude::*;

/// The most lanes in a vector of words.
pub(super) const MAX_LANES: usize = 16;

/// An integer that the lanes of a vector hold.
pub(crate) trait Lane: Copy + Ord {
    /// The greatest value, which pads partial vectors.
    const LAST: Self;
}

impl Lane for i32 {
    const LAST: Self = Self::MAX;
}

impl Lane for i64 {
    const LAST: Self = Self::MAX;
}

/// Loads the first words, padding if there are too few.
#[inline(always)]
pub(super) fn load<S: Simd, V: SimdBase<S, Element: Lane>, const N: usize>(
    simd: S,
    words: &[V::Element],
) -> [V; N] {
    let mut vectors = [V::splat(simd, Lane::LAST); N];
    let mut padded;
    let words = if words.len() >= N * V::LEN {
        words
    } else {
        padded = [[V::Element::LAST; MAX_LANES]; N];
        padded.as_flattened_mut()[..words.len()].copy_from_slice(words);
        padded.as_flattened()
    };

    for (vector, lanes) in vectors
        .iter_mut()
        .zip(words[..N * V::LEN].chunks_exact(V::LEN))
    {
        *vector = V::from_slice(simd, lanes);
    }
    vectors
}

/// Stores as many lanes as fit.
#[inline(always)]
pub(super) fn store<S: Simd, V: SimdBase<S, Element: Lane>, const N: usize>(
    vectors: [V; N],
    words: &mut [V::Element],
) {
    if words.len() >= N * V::LEN {
        store_all(vectors, words);
    } else {
        let mut padded = [[V::Element::LAST; MAX_LANES]; N];
        store_all(vectors, padded.as_flattened_mut());
        words.copy_from_slice(&padded.as_flattened()[..words.len()]);
    }
}

#[inline(always)]
fn store_all<S: Simd, V: SimdBase<S>, const N: usize>(vectors: [V; N], words: &mut [V::Element]) {
    for i in 0..N {
        vectors[i].store_slice(&mut words[i * V::LEN..][..V::LEN]);
    }
}
