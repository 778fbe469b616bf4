//! Chooses how a collective uses the links.
//!
//! Chips are joined in a ladder, and an exchange between them has a long latency. So little data
//! wants few exchanges, and much data wants no link to carry more than it must:
//!
//! | algorithm | exchanges, for each phase | the busiest link carries, of one chip's whole array |
//! | --- | --- | --- |
//! | one shot | 1 for both phases | about chips² / 8 |
//! | direct | 1 | about chips / 8 |
//! | ring | chips − 1 | less than a half |

use std::fmt;

use codelets::index::{Combine, CombineVectors};
use poplar_sim::limits::MAX_ELEMENTS;
use poplar_sim::mapping::Split;
use poplar_sim::{DType, LinkLoad, Target};

/// A tile gets no less of an array than this, as in a linear mapping.
const MIN_PIECE_BYTES: usize = 128;
/// So many tiles together are several times quicker than a chip's links.
const TILES_TO_FILL_LINKS: usize = 64;
/// More tiles than those are used only for pieces of this size, since each piece is a message.
const AMPLE_PIECE_BYTES: usize = 4096;
/// What a tile receives at once may take one part in this many of its memory.
const BUFFER_SHARE: u64 = 4;

/// An operation across chips.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Collective {
    /// [`all_reduce`](crate::all_reduce).
    AllReduce,
    /// [`reduce_scatter`](crate::reduce_scatter).
    ReduceScatter,
    /// [`all_gather`](crate::all_gather).
    AllGather,
}

/// How the data of a collective travels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Algorithm {
    /// Each chip fetches all that its result depends on, in one exchange. Only in an all-reduce
    /// does that differ from `Direct`.
    OneShot,
    /// Each chip owns a chunk, and exchanges it with every other chip at once.
    Direct,
    /// Chunks pass from neighbour to neighbour round the edge of the ladder, half of each in either
    /// direction.
    Ring,
}

impl Algorithm {
    /// Every algorithm.
    pub const ALL: [Self; 3] = [Self::Direct, Self::OneShot, Self::Ring];
}

/// The algorithm for a collective of some size. It displays as one line, fit for a log or a
/// snapshot.
///
/// ```
/// use poplar_sim::{DType, Target};
/// use popops::{Algorithm, Collective, CollectivePlan};
///
/// let target = Target::mk2().with_ipus(16)?;
/// let plan = CollectivePlan::new(&target, Collective::AllReduce, 1 << 24, DType::F32);
/// assert_eq!(plan.algorithm, Algorithm::Ring);
/// # Ok::<(), poplar_sim::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CollectivePlan {
    /// The quickest algorithm whose buffers fit.
    pub algorithm: Algorithm,
    /// An estimate of its cycles.
    pub cycles: u64,
    /// The most that a tile receives at once.
    buffer_bytes: u64,
}

impl CollectivePlan {
    /// The plan for arrays of `len` elements on each chip. That is a chip's input in the two
    /// reductions, and its result in an all-gather.
    pub fn new(target: &Target, collective: Collective, len: usize, dtype: DType) -> Self {
        let job = Job {
            target,
            collective,
            len: len.clamp(1, MAX_ELEMENTS / target.ipus),
            dtype,
        };
        let budget = target.usable_bytes_per_tile() / BUFFER_SHARE;
        let plans = Algorithm::ALL
            .into_iter()
            .map(|algorithm| job.plan(algorithm));
        let best = plans.min_by_key(|plan| (plan.buffer_bytes.max(budget), plan.cycles));
        best.expect("there are algorithms")
    }
}

impl fmt::Display for CollectivePlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match self.algorithm {
            Algorithm::OneShot => "one shot",
            Algorithm::Direct => "direct",
            Algorithm::Ring => "ring",
        };
        write!(f, "{name}, about {} cycles", self.cycles)
    }
}

/// How to spread `len` elements over the tiles of one chip.
pub(super) fn spread(target: &Target, len: usize, dtype: DType) -> Split {
    let bytes = len * dtype.size();
    let tiles = (bytes / MIN_PIECE_BYTES)
        .min(TILES_TO_FILL_LINKS)
        .max(bytes / AMPLE_PIECE_BYTES);
    Split::among(tiles.min(target.tiles_per_ipu)).grain(target.vector_width(dtype))
}

/// The chips in the order of a walk round the ladder: up one rail, and down the other.
pub(super) fn ring(chips: usize) -> Vec<usize> {
    let evens = (0..chips).step_by(2);
    let odds = (1..chips).step_by(2);
    evens.chain(odds.rev()).collect()
}

struct Job<'a> {
    target: &'a Target,
    collective: Collective,
    len: usize,
    dtype: DType,
}

/// One exchange, in which all chips take part alike.
#[derive(Clone, Copy)]
struct Round {
    /// The elements that one chip sends to another.
    len: usize,
    /// How many such transfers the busiest link carries.
    transfers: usize,
    /// How many a chip receives for the same elements of its result.
    sources: usize,
}

impl Job<'_> {
    fn plan(&self, algorithm: Algorithm) -> CollectivePlan {
        let chips = self.target.ipus;
        let chunk = self.len.div_ceil(chips);
        // The middle of a rail carries what the chips on one side send to that rail on the other.
        let cards = chips.div_ceil(2);
        let across_the_middle = (2 * (cards / 2) * cards.div_ceil(2)).max(1);
        let all_to_all = |len| Round {
            len,
            transfers: across_the_middle,
            sources: chips - 1,
        };

        let (reduces, gathers) = match (self.collective, algorithm) {
            (Collective::AllReduce, Algorithm::OneShot) | (Collective::ReduceScatter, _) => (1, 0),
            (Collective::AllReduce, _) => (1, 1),
            (Collective::AllGather, _) => (0, 1),
        };
        let (round, rounds) = match (self.collective, algorithm) {
            (Collective::AllReduce, Algorithm::OneShot) => (all_to_all(self.len), 1),
            (_, Algorithm::OneShot | Algorithm::Direct) => (all_to_all(chunk), 1),
            (_, Algorithm::Ring) => {
                let round = Round {
                    len: chunk.div_ceil(2),
                    // With two chips, both directions are the same link.
                    transfers: if chips == 2 { 2 } else { 1 },
                    sources: 1,
                };
                (round, chips.max(2) as u64 - 1)
            }
        };

        let piece = self.piece_bytes(round.len);
        let buffer_bytes = (round.sources * piece) as u64;
        let combine = CombineVectors::worker_cycles(
            self.target,
            round.sources + 1,
            piece,
            self.dtype,
            Combine::Add,
        );
        let reduce =
            self.exchange_cycles(round, buffer_bytes) + self.target.compute_cycles(combine);
        // What a chip gathers goes straight into its result, which is spread as a whole array is.
        let gathered = self.piece_bytes(self.len).max(round.sources * piece) as u64;
        let gather = self.exchange_cycles(round, gathered);
        CollectivePlan {
            algorithm,
            cycles: rounds.saturating_mul(reduces * reduce + gathers * gather),
            buffer_bytes: reduces * buffer_bytes,
        }
    }

    /// The bytes that a tile has of an array of `len` elements.
    fn piece_bytes(&self, len: usize) -> usize {
        let pieces = spread(self.target, len, self.dtype).parts(len).len();
        len.div_ceil(pieces) * self.dtype.size()
    }

    /// All the chips meet, so every round has the latency of the ladder's whole length.
    fn exchange_cycles(&self, round: Round, tile_bytes: u64) -> u64 {
        let bytes = round.len * self.dtype.size();
        let messages = bytes.div_ceil(self.piece_bytes(round.len));
        let load = LinkLoad {
            bytes: (round.transfers as u64).saturating_mul(bytes as u64),
            messages: (round.transfers * messages) as u64,
        };
        let far_corner = self.target.ipus - 1;
        self.target
            .exchange_cycles_between(0, far_corner, tile_bytes, load)
    }
}
