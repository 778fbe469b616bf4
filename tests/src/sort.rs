//! A stable sort as the manual defines it, and keys that are awkward to sort.

use std::cmp::Ordering;

use ndarray::{ArrayD, Axis};
use poplar_sim::{DType, Element, f16};
use rand::prelude::*;

/// NaN is the largest key, and −0 equals +0.
pub fn compare<T: PartialOrd>(a: &T, b: &T) -> Ordering {
    let is_nan = |x: &T| x.partial_cmp(x).is_none();
    a.partial_cmp(b)
        .unwrap_or_else(|| is_nan(a).cmp(&is_nan(b)))
}

/// Sorts indices by their keys, stably.
pub fn sort_indices<T: PartialOrd>(indices: &mut [u32], keys: &[T], descending: bool) {
    indices.sort_by(|&i, &j| {
        let (first, second) = if descending { (j, i) } else { (i, j) };
        compare(&keys[first as usize], &keys[second as usize])
    });
}

/// The indices that sort a row stably.
pub fn argsort<T: PartialOrd>(keys: &[T], descending: bool) -> Vec<u32> {
    let mut indices: Vec<_> = (0..keys.len() as u32).collect();
    sort_indices(&mut indices, keys, descending);
    indices
}

/// The indices of the `k` largest or smallest keys along an axis, in ascending or descending order
/// of key.
pub fn top_k<T: Element>(
    keys: &ArrayD<T>,
    axis: usize,
    k: usize,
    largest: bool,
    descending: bool,
) -> ArrayD<u32> {
    let mut shape = keys.shape().to_vec();
    shape[axis] = k;
    let mut indices = ArrayD::zeros(shape);

    for (row, mut out) in keys
        .lanes(Axis(axis))
        .into_iter()
        .zip(indices.lanes_mut(Axis(axis)))
    {
        let row = row.to_vec();
        let best = &mut argsort(&row, largest)[..k];
        best.sort_unstable();
        sort_indices(best, &row, descending);
        out.assign(&ndarray::aview1(best));
    }
    indices
}

/// NumPy's `take_along_axis`.
pub fn take<T: Copy>(array: &ArrayD<T>, indices: &ArrayD<u32>, axis: usize) -> ArrayD<T> {
    ArrayD::from_shape_fn(indices.shape(), |mut at| {
        at[axis] = indices[&at] as usize;
        array[at]
    })
}

/// Random bit patterns, with a random share of repeats: zeros of both signs, infinities, NaNs of
/// several payloads, the extreme integers, and wide integers that differ only in one half. In some
/// rows the patterns lie in a short range, and some rows come in order.
pub fn awkward_keys<T: Element>(len: usize, rng: &mut SmallRng) -> Vec<T> {
    let bits = 8 * size_of::<T>();
    let ones = u64::MAX >> (64 - bits);
    let sign = 1 << (bits - 1);
    let infinity = match bits {
        16 => f16::INFINITY.to_bits().into(),
        32 => f32::INFINITY.to_bits().into(),
        _ => f64::INFINITY.to_bits(),
    };
    let integers = [0, sign, 1, sign | 1, ones, ones ^ sign, 1 << 31, 1 << 32];
    let special = [&integers[..], &[infinity, infinity | sign, infinity | 1]].concat();

    let share = *[0.0, 0.0, 0.02, 0.5, 1.0]
        .choose(rng)
        .expect("there are shares");
    let range = *[1 << 5, 1 << 9, 1 << 20, 1 << 32, ones, ones, ones]
        .choose(rng)
        .expect("there are ranges");
    let starts = [
        (range / 2).wrapping_neg(),
        sign,
        ones.wrapping_sub(range),
        rng.random(),
    ];
    let start = *starts.choose(rng).expect("there are starts");

    let key = |_| {
        let mut word: u64 = if rng.random_bool(share) {
            special[rng.random_range(0..special.len())]
        } else {
            start.wrapping_add(rng.random_range(0..=range))
        };
        if T::DTYPE == DType::Bool {
            word &= 1;
        }
        bytemuck::pod_read_unaligned(&word.to_le_bytes()[..size_of::<T>()])
    };

    let keys: Vec<T> = (0..len).map(key).collect();
    match rng.random_range(0..8) {
        direction @ (0 | 1) => argsort(&keys, direction == 1)
            .iter()
            .map(|&i| keys[i as usize])
            .collect(),
        _ => keys,
    }
}
