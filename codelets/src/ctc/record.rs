//! The ids and constants of the search, and how its records lie in tensors of plain integers.

use bytemuck::{Pod, Zeroable, cast_slice_mut};

/// The widest beam. An [`Origin`](super::Origin) has 16 bits for a beam and 16 for a class's rank.
pub const MAX_BEAM_WIDTH: usize = 1 << 14;

/// The log of probability zero.
pub(super) const IMPOSSIBLE: f32 = f32::NEG_INFINITY;

/// The lanes of every sum and batch here. It is fixed, so no result depends on the processor.
pub(super) const LANES: usize = 16;

/// A class of the model's alphabet. In a labelling it is called a label.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Class(pub u32);

impl Class {
    /// The last label of the empty labelling. Its index is past the end of every frame.
    pub const NONE: Self = Self(u32::MAX);

    /// Its position in a frame.
    #[inline(always)]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A position in a frame's list of beams, which is in order from the likeliest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct BeamId(u32);

impl BeamId {
    /// No beam. Its index is past the end of every list.
    pub const NONE: Self = Self(u32::MAX);

    /// The beam at a position.
    #[inline(always)]
    pub fn new(index: usize) -> Self {
        Self(index as u32)
    }

    /// Its position.
    #[inline(always)]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The score that is reported for one that is kept relative to a `base`. It is −∞ only if that is.
#[inline(always)]
pub(super) fn absolute(score: f32, base: f64) -> f32 {
    if score == IMPOSSIBLE {
        return IMPOSSIBLE;
    }
    ((base + f64::from(score)) as f32).clamp(f32::MIN, f32::MAX)
}

/// The `u32`s in a record.
pub const fn words<R>() -> usize {
    size_of::<R>() / size_of::<u32>()
}

/// Cuts `len` records off the front of a workspace. The most aligned must be cut first.
#[inline(always)]
pub(super) fn carve<'a, R: Pod>(workspace: &mut &'a mut [u32], len: usize) -> &'a mut [R] {
    let (front, rest) = std::mem::take(workspace).split_at_mut(len * words::<R>());
    *workspace = rest;
    cast_slice_mut(front)
}
