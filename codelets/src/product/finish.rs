//! What happens to a row of sums before it is stored: a bias, an addend and a clamp.

use bytemuck::cast_slice;
use poplar_sim::codelet::ListSize;

use crate::wide::Wide;

/// The least and the greatest value of a result. NaN stays NaN.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds {
    /// −∞ for none.
    pub low: f64,
    /// +∞ for none. It wins if it is less than `low`.
    pub high: f64,
}

impl Bounds {
    /// They change no value.
    pub const NONE: Self = Self {
        low: f64::NEG_INFINITY,
        high: f64::INFINITY,
    };
}

/// The passes over its results that a vertex with these fields makes to finish them.
pub(super) fn passes(bias: ListSize, addend: ListSize, bounds: Bounds) -> u64 {
    let passes = [bias.rows > 0, addend.rows > 0, bounds != Bounds::NONE];
    passes.into_iter().map(u64::from).sum()
}

/// What is the same for each row of a block.
#[derive(Clone, Copy)]
pub(crate) struct Finish<'a, T> {
    /// The stored elements, or none.
    bias: &'a [u8],
    bounds: Option<[T; 2]>,
}

impl<'a, T: Wide> Finish<'a, T> {
    #[inline(always)]
    pub(crate) fn new(bias: &'a [u8], bounds: Bounds) -> Self {
        let as_sums = [bounds.low, bounds.high].map(T::from_f64);
        Self {
            bias,
            bounds: (bounds != Bounds::NONE).then_some(as_sums),
        }
    }

    /// Whether rows without an addend stay as they are.
    #[inline(always)]
    pub(super) fn is_idle(&self) -> bool {
        self.bias.is_empty() && self.bounds.is_none()
    }

    /// `addend` is the row's stored elements, or none.
    #[inline(always)]
    pub(crate) fn apply(&self, sums: &mut [T], addend: &[u8]) {
        add(sums, self.bias);
        add(sums, addend);
        if let Some([low, high]) = self.bounds {
            for sum in sums {
                let raised = if *sum < low { low } else { *sum };
                *sum = if raised > high { high } else { raised };
            }
        }
    }
}

/// Adds stored elements, of which there are as many as sums or else none.
#[inline(always)]
pub(super) fn add<T: Wide>(sums: &mut [T], stored: &[u8]) {
    if stored.len() == size_of_val(sums) {
        let terms: &[T] = cast_slice(stored);
        for (sum, &term) in sums.iter_mut().zip(terms) {
            *sum += term;
        }
    } else if !stored.is_empty() {
        add_halves(sums, stored);
    }
}

#[inline(never)]
fn add_halves<T: Wide>(sums: &mut [T], stored: &[u8]) {
    const AT_ONCE: usize = 64;
    const HALF_BYTES: usize = 2;

    let mut buffer = [T::zero(); AT_ONCE];
    let parts = stored.chunks(AT_ONCE * HALF_BYTES);
    for (sums, stored) in sums.chunks_mut(AT_ONCE).zip(parts) {
        let terms = &mut buffer[..sums.len()];
        T::widen(stored, terms);
        for (sum, &term) in sums.iter_mut().zip(&*terms) {
            *sum += term;
        }
    }
}
