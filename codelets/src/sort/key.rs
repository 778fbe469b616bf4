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

use std::num::NonZero;
use std::ops::Range;

use bytemuck::Pod;
use fearless_simd::{Level, dispatch};
use poplar_sim::{Bool, DType, Kind, f16};

use super::words::Word;

/// The keys that [`Ranker::scan`] tests at once.
pub(super) const SCAN: usize = 64;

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
    ($($key:ty as $signed:ty => $rank:ty;)*) => {$(
        impl Key for $key {
            type Rank = $rank;

            const SHARED_RANKS: &[$rank] = &[0, <$key>::INFINITY.to_bits() as $rank + 1];

            #[inline(always)]
            fn rank(self) -> $rank {
                let nan = Self::SHARED_RANKS[1];
                let bits = self.to_bits() as $signed;
                let magnitude = <$rank>::from(bits & <$signed>::MAX).min(nan);
                if bits < 0 && magnitude != nan { -magnitude } else { magnitude }
            }

            #[inline(always)]
            fn from_rank(rank: $rank) -> Self {
                let sign = if rank < 0 { <$signed>::MIN } else { 0 };
                Self::from_bits((rank.wrapping_abs() as $signed | sign) as _)
            }
        }
    )*};
}
float_key! {
    f16 as i16 => i32;
    f32 as i32 => i32;
    f64 as i64 => i64;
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

    /// The indices of the keys, at most [`SCAN`] of them, whose ranks pass a test.
    #[inline]
    pub(super) fn scan(
        self,
        keys: &[K],
        test: impl Fn(K::Rank) -> bool,
    ) -> impl Iterator<Item = usize> {
        let add = |bits: u64, (i, &key): (usize, &K)| bits | u64::from(test(self.rank(key))) << i;
        let mut bits = match <&[K; SCAN]>::try_from(keys) {
            Ok(keys) => dispatch!(self.level, _ => {
                let mut bits = 0;
                for key in keys.iter().enumerate() {
                    bits = add(bits, key);
                }
                bits
            }),
            Err(_) => keys.iter().enumerate().fold(0, add),
        };

        std::iter::from_fn(move || {
            let lowest = NonZero::new(bits)?.trailing_zeros();
            bits &= bits - 1;
            Some(lowest as usize)
        })
    }

    /// Writes the rank of each key, and says whether any is one of the shared ranks.
    pub(super) fn encode(self, keys: &[K], ranks: &mut [K::Rank]) -> bool {
        dispatch!(self.level, _ => {
            // As wide as the ranks, so that the loop keeps to whole vectors of them.
            let mut shared = 0u32;
            for (rank, &key) in ranks.iter_mut().zip(keys) {
                *rank = self.rank(key);
                for &other in K::SHARED_RANKS {
                    shared |= u32::from(key.rank() == other);
                }
            }
            shared != 0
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
