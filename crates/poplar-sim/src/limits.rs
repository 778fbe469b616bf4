//! The largest graphs and targets that the simulator accepts. Anything larger is refused with an
//! error.

/// Axes of a tensor. NumPy allows 64, and operations add a few of their own.
pub const MAX_RANK: usize = 80;
/// Elements of a tensor, a broadcast one included, or of a vertex's scratch field.
pub const MAX_ELEMENTS: usize = 1 << 36;
/// Tiles of a target, over all its chips.
pub const MAX_TILES: usize = 1 << 17;
/// Workers of a tile.
pub const MAX_WORKERS: usize = 64;
/// Host threads of an engine.
pub const MAX_THREADS: usize = 1024;
/// Levels of loops, branches and calls inside one another.
pub const MAX_NESTING: usize = 128;
/// Steps of a program, with each call written out and each loop body counted once.
pub const MAX_STEPS: usize = 1 << 22;
/// Steps that the chips take in all, in a run on several chips that is
/// [estimated](crate::Graph::estimate).
pub const MAX_ESTIMATED_STEPS: u64 = 1 << 28;
/// Worker cycles of one vertex. A larger estimate or report counts as this many, so that sums over
/// tiles and steps stay within 64 bits.
pub(crate) const MAX_VERTEX_CYCLES: u64 = 1 << 40;
/// Bytes of a profile's file.
pub const MAX_PROFILE_BYTES: u64 = 256 << 20;
/// Runs of elements on one tile that the mappings of a profile's file unfold to, in all.
pub const MAX_PROFILE_RUNS: usize = 1 << 26;

/// The most rows that the blocks of one [`map_blocks`](crate::Graph::map_blocks) may have in all.
/// A mapping keeps 16 bytes for each. An Mk2 that is full of rows of 16 bytes has nearly as many.
pub const MAX_BLOCK_ROWS: usize = 1 << 26;
