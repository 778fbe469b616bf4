//! A vectorised merge of two sorted runs, which emits several vectors a step with no branch on the
//! data.

use fearless_simd::prelude::*;

use super::network;
use super::vectors::{Lane, load, store};

/// The vectors that one step emits.
const STEP: usize = 4;

/// Merges `a` and `b` into `out`, which is as long as both. `native` only names the type of the
/// vectors.
///
/// Works inwards from both ends, because a step must wait for the count of the one before it.
#[inline(always)]
pub(super) fn merge<S: Simd, V: SimdBase<S, Element: Lane>>(
    native: V,
    a: &[V::Element],
    b: &[V::Element],
    out: &mut [V::Element],
) {
    let simd = native.token();
    let step = STEP * V::LEN;

    // What each end has yet to take from each run.
    let mut a_front = a;
    let mut b_front = b;
    let mut a_back = a;
    let mut b_back = b;
    let mut start = 0;
    let mut end = out.len();

    while a_front.len() >= step
        && b_front.len() >= step
        && a_back.len() >= step
        && b_back.len() >= step
    {
        let (least, from_a) = least::<S, V>(load(simd, a_front), load(simd, b_front));
        store(least, &mut out[start..][..step]);
        a_front = &a_front[from_a..];
        b_front = &b_front[step - from_a..];

        let a_rest = a_back.len() - step;
        let b_rest = b_back.len() - step;
        let (greatest, from_b) =
            greatest::<S, V>(load(simd, &a_back[a_rest..]), load(simd, &b_back[b_rest..]));
        store(greatest, &mut out[end - step..][..step]);
        a_back = &a_back[..a_rest + from_b];
        b_back = &b_back[..b_rest + step - from_b];

        start += step;
        end -= step;
        // The two ends may overlap on meeting, where they write the same words.
        if start >= end {
            return;
        }
    }

    let a_middle = &a_back[a.len() - a_front.len()..];
    let b_middle = &b_back[b.len() - b_front.len()..];
    merge_padded::<S, V>(simd, a_middle, b_middle, &mut out[start..end]);
}

/// Finishes a merge in which a run has less than a step left.
#[inline(always)]
fn merge_padded<S: Simd, V: SimdBase<S, Element: Lane>>(
    simd: S,
    mut a: &[V::Element],
    mut b: &[V::Element],
    mut out: &mut [V::Element],
) {
    while !a.is_empty() && !b.is_empty() {
        let (least, from_a) = least::<S, V>(load(simd, a), load(simd, b));
        store(least, out);

        // Padding wins only against its equals, so it does not matter which run they are charged
        // to.
        let emitted = out.len().min(STEP * V::LEN);
        let from_a = from_a.max(emitted.saturating_sub(b.len()));
        a = &a[from_a..];
        b = &b[emitted - from_a..];
        out = &mut out[emitted..];
    }
    out.copy_from_slice(if a.is_empty() { b } else { a });
}

/// The lower half of two sorted runs, in order, and how much of it came from `a`.
///
/// Pairing one run with the mirror image of the other leaves that half as a bitonic sequence.
#[inline(always)]
fn least<S: Simd, V: SimdBase<S>>(mut a: [V; STEP], b: [V; STEP]) -> ([V; STEP], usize) {
    let mut from_a = 0;
    for i in 0..STEP {
        let rival = b[STEP - 1 - i].reverse();
        from_a += a[i].simd_lt(rival).to_bitmask().count_ones() as usize;
        a[i] = a[i].min(rival);
    }
    network::sort_bitonic::<S, V, STEP, STEP>(&mut a);
    (a, from_a)
}

/// The upper half of two sorted runs, in order, and how much of it came from `b`. Breaks ties as
/// [`least`].
#[inline(always)]
fn greatest<S: Simd, V: SimdBase<S>>(mut a: [V; STEP], b: [V; STEP]) -> ([V; STEP], usize) {
    let mut from_b = 0;
    for i in 0..STEP {
        let rival = b[STEP - 1 - i].reverse();
        from_b += a[i].simd_lt(rival).to_bitmask().count_ones() as usize;
        a[i] = a[i].max(rival);
    }
    network::sort_bitonic::<S, V, STEP, STEP>(&mut a);
    (a, from_b)
}
