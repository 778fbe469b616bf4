//! The order of keys, as a map to signed integers called ranks. The lesser rank comes first.
//!
//! With ranks, one sort of plain integers serves every type and both directions, and so does the
//! search for a greatest element. Nothing else knows that NaN is the largest key and that −0 equals
//! +0.
//!
//! ```text
//! float   −∞ … −1 …  −0 +0  … 1 … +∞   every NaN
//! rank    −(magnitude)  0   magnitude   one more
//! ```

use std::ops::Range;

use bytemuck::Pod;
use fearless_simd::{Level, dispatch, f32x16, f64x8, prelude::*, u8x64};
use poplar_sim::{Bool, DType, Kind, f16};

use super::vectors::{Lane, MAX_LANES};
use super::words::Word;

/// So many integers of any width make whole vectors.
const WHOLE_VECTORS: usize = 32;

/// A type that holds the bits of keys. Integers of one size share one, whatever their sign.
pub(crate) trait Key: Pod {
    /// The Rust type of the keys' [`DType::sort_key`].
    type Rank: Word;

    /// The ascending ranks that several bit patterns share, so that only stability orders them.
    const SHARED_RANKS: &[Self::Rank] = &[];

    /// For an integer, its own kind and its top bit.
    const INTEGER: Option<(Kind, Self::Rank)> = None;

    /// The rank in ascending order.
    fn rank(self) -> Self::Rank;

    /// A key of that ascending rank.
    fn from_rank(rank: Self::Rank) -> Self;

    /// Whether [`Key::from_rank`] may give other bits for this key's rank.
    #[inline(always)]
    fn is_lost_in_rank(self) -> bool {
        false
    }

    /// The least `rank ^ flip` of one or more keys. A search for the best keys does little else, so
    /// most types have a way that ranks only the winner.
    #[inline(always)]
    fn least_rank<S: Simd>(_: S, keys: &[Self], flip: Self::Rank) -> Self::Rank {
        least_of_all_ranks(keys, flip)
    }

    /// A bit for each key, the first lowest, which is set only if `rank ^ flip` is greater than
    /// `bar`. It may be left clear where the key or the bar is NaN.
    #[inline(always)]
    fn losers<S: Simd>(
        simd: S,
        keys: &[Self; MAX_LANES],
        flip: Self::Rank,
        bar: Self::Rank,
    ) -> u64 {
        let mut ranks = [bar; MAX_LANES];
        for i in 0..MAX_LANES {
            ranks[i] = keys[i].rank() ^ flip;
        }
        Word::above(simd, &ranks, bar)
    }
}

/// Inverts the bits of a vector that are set in `flips`.
#[inline(always)]
fn flipped<S: Simd, V: SimdBase<S, ByteVector = u8x64<S>>>(vector: V, flips: V) -> V {
    V::from_bytes(vector.to_bytes() ^ flips.to_bytes())
}

#[inline(always)]
fn least_of_all_ranks<K: Key>(keys: &[K], flip: K::Rank) -> K::Rank {
    let mut least = K::Rank::LAST;
    for &key in keys {
        least = least.min(key.rank() ^ flip);
    }
    least
}

impl Key for Bool {
    type Rank = i32;

    #[inline(always)]
    fn rank(self) -> i32 {
        self.get().into()
    }

    #[inline(always)]
    fn from_rank(rank: i32) -> Self {
        (rank != 0).into()
    }
}

macro_rules! integer_key {
    ($($key:ty, $kind:ident => $rank:ty;)*) => {$(
        impl Key for $key {
            type Rank = $rank;

            const INTEGER: Option<(Kind, $rank)> = Some((Kind::$kind, 1 << (<$key>::BITS - 1)));

            #[inline(always)]
            fn rank(self) -> $rank {
                self.into()
            }

            #[inline(always)]
            fn from_rank(rank: $rank) -> Self {
                rank as Self
            }

            /// Keeps to the keys' own width, so that a vector holds more of them.
            #[inline(always)]
            fn least_rank<S: Simd>(_: S, keys: &[Self], flip: $rank) -> $rank {
                // The end of a ragged row overlaps the rest, so that no key is taken on its own.
                let mut least = Self::MAX;
                let mut whole = keys;
                if let Some(last) = keys.last_chunk::<WHOLE_VECTORS>() {
                    whole = keys.as_chunks::<WHOLE_VECTORS>().0.as_flattened();
                    if whole.len() < keys.len() {
                        for &key in last {
                            least = least.min(key ^ flip as Self);
                        }
                    }
                }
                for &key in whole {
                    least = least.min(key ^ flip as Self);
                }
                (least ^ flip as Self).rank() ^ flip
            }
        }
    )*};
}
integer_key! {
    u8, Unsigned => i32;
    u16, Unsigned => i32;
    i32, Signed => i32;
    i64, Signed => i64;
}

macro_rules! float_key {
    ($($key:ty as $signed:ty => $rank:ty $(, in $vector:ident of $lanes:literal)?;)*) => {$(
        impl Key for $key {
            type Rank = $rank;

            const SHARED_RANKS: &[$rank] = &[0, <$key>::INFINITY.to_bits() as $rank + 1];

            #[inline(always)]
            fn rank(self) -> $rank {
                let nan = Self::SHARED_RANKS[1];
                let bits = <$rank>::from(self.to_bits() as $signed);
                let magnitude = bits & <$rank>::from(<$signed>::MAX);
                let sign = bits >> (<$rank>::BITS - 1);
                if magnitude < nan { (magnitude ^ sign).wrapping_sub(sign) } else { nan }
            }

            #[inline(always)]
            fn from_rank(rank: $rank) -> Self {
                let sign = if rank < 0 { <$signed>::MIN } else { 0 };
                Self::from_bits((rank.wrapping_abs() as $signed | sign) as _)
            }

            #[inline(always)]
            fn is_lost_in_rank(self) -> bool {
                (self.to_bits() as $signed == <$signed>::MIN) | self.is_nan()
            }

            $(
                /// Compares floats as floats. Their sum tells whether one may be NaN.
                #[inline(always)]
                fn least_rank<S: Simd>(simd: S, keys: &[Self], flip: $rank) -> $rank {
                    let Some(last) = keys.last_chunk::<$lanes>() else {
                        return least_of_all_ranks(keys, flip);
                    };
                    let sign = Self::from_bits((flip & <$rank>::MIN) as _);
                    let signs = $vector::splat(simd, sign);

                    // The last vector may overlap the one before it.
                    let mut least = flipped($vector::from_slice(simd, last), signs);
                    let mut sum = least;
                    for chunk in keys[..keys.len() - 1].as_chunks::<$lanes>().0 {
                        let vector = flipped($vector::from_slice(simd, chunk), signs);
                        least = least.min(vector);
                        sum += vector;
                    }

                    if sum.is_nan().any_true() {
                        return least_of_all_ranks(keys, flip);
                    }
                    Self::from_bits(least.reduce_min().to_bits() ^ sign.to_bits()).rank() ^ flip
                }

                #[inline(always)]
                fn losers<S: Simd>(simd: S, keys: &[Self; MAX_LANES], flip: $rank, bar: $rank) -> u64 {
                    let signs = $vector::splat(simd, Self::from_bits((flip & <$rank>::MIN) as _));
                    let bar = flipped($vector::splat(simd, Self::from_rank(bar ^ flip)), signs);

                    let mut bits = 0;
                    for (i, chunk) in keys.as_chunks::<$lanes>().0.iter().enumerate() {
                        let vector = flipped($vector::from_slice(simd, chunk), signs);
                        bits |= vector.simd_gt(bar).to_bitmask() << (i * $lanes);
                    }
                    bits
                }
            )?
        }
    )*};
}
float_key! {
    f16 as i16 => i32;
    f32 as i32 => i32, in f32x16 of 16;
    f64 as i64 => i64, in f64x8 of 8;
}

/// Calls a function with the [`Key`] that holds a [`DType`] as its type parameter.
macro_rules! with_key {
    ($dtype:expr, $function:ident($($argument:expr),*)) => {
        match $dtype {
            DType::Bool => $function::<Bool>($($argument),*),
            DType::I8 | DType::U8 => $function::<u8>($($argument),*),
            DType::I16 | DType::U16 => $function::<u16>($($argument),*),
            DType::I32 | DType::U32 => $function::<i32>($($argument),*),
            DType::I64 | DType::U64 => $function::<i64>($($argument),*),
            DType::F16 => $function::<f16>($($argument),*),
            DType::F32 => $function::<f32>($($argument),*),
            DType::F64 => $function::<f64>($($argument),*),
        }
    };
}
pub(crate) use with_key;

/// Ranks keys of one type in one direction, with the vector instructions of one level.
#[derive(Clone, Copy)]
pub(crate) struct Ranker<K: Key> {
    pub(crate) level: Level,
    /// The bits that are inverted in every rank. All of them reverse the order, and an integer's
    /// top bit turns the order of signed numbers into that of unsigned ones, or back.
    flip: K::Rank,
}

impl<K: Key> Ranker<K> {
    /// Whether ranks have 64 bits.
    pub(super) const WIDE: bool = size_of::<K::Rank>() == 8;

    /// `K` is what [`with_key`] gives for `dtype`.
    pub(crate) fn new(level: Level, dtype: DType, descending: bool) -> Self {
        let direction = K::Rank::from(-i32::from(descending));
        let sign = match K::INTEGER {
            Some((kind, top_bit)) if kind != dtype.kind() => top_bit,
            _ => K::Rank::from(0),
        };
        Self {
            level,
            flip: direction ^ sign,
        }
    }

    #[inline(always)]
    pub(crate) fn rank(self, key: K) -> K::Rank {
        key.rank() ^ self.flip
    }

    /// The least rank of one or more keys.
    #[inline(always)]
    pub(super) fn least<S: Simd>(self, simd: S, keys: &[K]) -> K::Rank {
        K::least_rank(simd, keys, self.flip)
    }

    /// The greatest rank of one or more keys.
    #[inline(always)]
    pub(super) fn greatest<S: Simd>(self, simd: S, keys: &[K]) -> K::Rank {
        !K::least_rank(simd, keys, !self.flip)
    }

    /// As [`Key::losers`].
    #[inline(always)]
    pub(super) fn losers<S: Simd>(self, simd: S, keys: &[K; MAX_LANES], bar: K::Rank) -> u64 {
        K::losers(simd, keys, self.flip, bar)
    }

    /// A key of that rank.
    #[inline(always)]
    pub(super) fn key(self, rank: K::Rank) -> K {
        K::from_rank(rank ^ self.flip)
    }

    /// [`Key::SHARED_RANKS`] in this direction.
    pub(super) fn shared_ranks(self) -> impl Iterator<Item = K::Rank> {
        K::SHARED_RANKS.iter().map(move |&rank| rank ^ self.flip)
    }

    /// Where the keys of one rank lie in a sorted run.
    pub(super) fn range_of(self, rank: K::Rank, run: &[K]) -> Range<usize> {
        let start = match run {
            [first, .., last] if rank < self.rank(*first) || self.rank(*last) < rank => {
                return 0..0;
            }
            _ => run.partition_point(|&key| self.rank(key) < rank),
        };
        match run.get(start) {
            Some(&key) if self.rank(key) == rank => {
                start..run.partition_point(|&key| self.rank(key) <= rank)
            }
            _ => 0..0,
        }
    }

    /// Writes the rank of each key, and says whether [any is lost](Key::is_lost_in_rank) in it.
    pub(super) fn encode(self, keys: &[K], ranks: &mut [K::Rank]) -> bool {
        dispatch!(self.level, _ => {
            // As wide as the ranks, so that the loop keeps to whole vectors of them.
            let mut lost = 0u32;
            for (rank, &key) in ranks.iter_mut().zip(keys) {
                *rank = self.rank(key);
                lost |= u32::from(key.is_lost_in_rank());
            }
            lost != 0
        })
    }

    /// Writes a key of each rank.
    pub(super) fn decode(self, ranks: &[K::Rank], keys: &mut [K]) {
        dispatch!(self.level, _ => for (key, &rank) in keys.iter_mut().zip(ranks) {
            *key = self.key(rank);
        })
    }

    /// [`Self::decode`] for keys that are as wide as their ranks, and hold them.
    pub(super) fn decode_in_place(self, keys: &mut [K]) {
        dispatch!(self.level, _ => for key in keys {
            *key = self.key(bytemuck::cast(*key));
        })
    }
}
