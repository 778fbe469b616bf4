//! The cycles of a product on a tile.
//!
//! The matrix unit holds a small block of the right operand, and streams the rows of the left one
//! through it. Each such *pass* adds to the partial sums of all those rows:
//!
//! ```text
//! | load the block | row | row | row | … | load the next block | row | row | …
//! ```
//!
//! So short streams pay for the loading. A row takes as long as its multiply-adds do at the
//! target's rate, or as its `float32` sums take to be written, whichever is longer. On the Mk2 it
//! is the writing that limits `float16`, to half the peak rate; the vendor's own figures agree, as
//! they show a tile of the Mk2 hardly faster than one of the Mk1.

use poplar_sim::{DType, Target};

use super::{BlockShape, SumShape};

/// The block in the matrix unit has this many bytes of each column: 16 `float16` or 8 `float32`.
const UNIT_DEPTH_BYTES: usize = 32;
/// Its columns.
const UNIT_COLUMNS: usize = 16;
/// The tile cycles from the end of one pass to the start of the next, in which the workers stop,
/// the block is loaded, and they start again. A fitted constant, from the vendor's table of
/// products on the Mk2.
const PASS_CYCLES: u64 = 200;
/// The tile cycles to turn to the next row of an image, within a pass. Our count.
const IMAGE_ROW_CYCLES: u64 = 6;
/// The worker cycles to start a dot product and store it, from the vendor's tutorial.
const DOT_CYCLES: u64 = 5;
/// The worker cycles to unpack a vertex's state, as in the vendor's element-wise vertices.
const SETUP_CYCLES: u64 = 29;

impl BlockShape {
    /// The worker cycles of a vertex that also makes so many more `passes` over its results: one
    /// each for a bias, an addend and a clamp.
    pub fn worker_cycles(&self, passes: u64, target: &Target) -> u64 {
        let by_vectors = self.dot_product_cycles(target);
        let products = match target.slowdown(self.dtype) {
            1 => by_vectors.min(self.matrix_unit_cycles(target)),
            slowdown => by_vectors.saturating_mul(slowdown),
        };

        let passes = passes + u64::from(self.rounds_its_sums());
        let finishing = passes * pass_cycles(self.dtype, self.rows * self.columns, target);
        let tile_cycles = (products.saturating_add(finishing)).saturating_mul(self.groups as u64);
        SETUP_CYCLES + tile_cycles.div_ceil(target.workers as u64)
    }

    fn matrix_unit_cycles(&self, target: &Target) -> u64 {
        let unit_depth = UNIT_DEPTH_BYTES / self.dtype.size();
        let multiplying =
            ((unit_depth * UNIT_COLUMNS) as u64).div_ceil(target.matrix_rate(self.dtype));
        let writing = pass_cycles(self.dtype, UNIT_COLUMNS, target);
        let mut stream = self.rows as u64 * multiplying.max(writing);

        // A pass takes its terms from one run of memory, so each run of a patch is rounded up.
        let mut run = self.depth;
        if let Some(windows) = &self.patches {
            let adjacent_taps = if windows.x.dilation == 1 {
                windows.x.taps
            } else {
                1
            };
            run = adjacent_taps * windows.channels;
            stream += (windows.images * windows.y.outputs) as u64 * IMAGE_ROW_CYCLES;
        }
        let runs = self.depth.checked_div(run).unwrap_or(0);

        let passes = runs * run.div_ceil(unit_depth) * self.columns.div_ceil(UNIT_COLUMNS);
        (passes as u64).saturating_mul(PASS_CYCLES + stream)
    }

    /// Without the matrix unit, a worker multiplies and adds one vector in a cycle. That is quicker
    /// for a block of very few rows or columns.
    fn dot_product_cycles(&self, target: &Target) -> u64 {
        // A core of the host has only the one way, whose speed the matrix unit's figures stand for.
        if target.is_host() {
            return u64::MAX;
        }
        let vectors = self.depth.div_ceil(target.vector_width(self.dtype)) as u64;
        let dots = (self.rows * self.columns).next_multiple_of(target.workers) as u64;
        dots.saturating_mul(DOT_CYCLES + vectors)
    }
}

impl SumShape {
    /// As [`BlockShape::worker_cycles`].
    pub fn worker_cycles(&self, passes: u64, target: &Target) -> u64 {
        // The last pass stores.
        let passes = passes + self.partials as u64 + 1;
        let tile_cycles = passes * pass_cycles(self.dtype, self.rows * self.columns, target);
        let tile_cycles = tile_cycles.saturating_mul(target.slowdown(self.dtype));
        SETUP_CYCLES + tile_cycles.div_ceil(target.workers as u64)
    }
}

/// The tile cycles to read or to write so many sums.
fn pass_cycles(dtype: DType, sums: usize, target: &Target) -> u64 {
    sums.div_ceil(target.vector_width(dtype.computed_in())) as u64
}
