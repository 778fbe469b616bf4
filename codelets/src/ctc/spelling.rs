//! How a search recognises a labelling without reading its history.

use bytemuck::{Pod, Zeroable};

use super::record::Class;

/// A 128-bit hash of a labelling. That of the empty one is zero.
pub(super) type Fingerprint = [u64; 2];

/// The fingerprints of a labelling, and of the same without its last label.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Spelling {
    pub(super) whole: Fingerprint,
    pub(super) prefix: Fingerprint,
}

impl Spelling {
    /// The empty labelling.
    pub const EMPTY: Self = Self {
        whole: [0; 2],
        prefix: [0; 2],
    };

    /// The labelling with one more label.
    #[inline(always)]
    pub fn extended(&self, label: Class) -> Self {
        // Two Feistel rounds, which can be undone. Labellings whose fingerprints differ therefore
        // still differ after gaining the same label.
        let round = |half: u64, constant: u64| {
            let mixed = half ^ constant.rotate_left(32) ^ u64::from(label.0);
            let product = u128::from(mixed) * u128::from(constant);
            product as u64 ^ (product >> 64) as u64
        };
        let left = self.whole[0] ^ round(self.whole[1], 0x9E37_79B9_7F4A_7C15);
        let right = self.whole[1] ^ round(left.rotate_left(29), 0xD6E8_FEB8_6659_FD93);
        Self {
            whole: [left, right],
            prefix: self.whole,
        }
    }
}

/// A hash of a labelling's last 8 labels. That of the empty one is zero.
#[derive(Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub(super) struct Recent([u32; 2]);

impl Recent {
    /// The labelling with one more label. Each moves those before it a byte nearer the end.
    #[inline(always)]
    pub(super) fn extended(self, label: Class) -> Self {
        let earlier = bytemuck::cast::<Self, u64>(self) << u8::BITS;
        let [_, scattered] = Spelling::EMPTY.extended(label).whole;
        bytemuck::cast(earlier.wrapping_add(scattered))
    }
}
