//! The settings of a compiled graph.

use fearless_simd::Level;

/// How a graph is compiled and run. No option changes a result, except `seed` under stochastic
/// rounding.
///
/// ```
/// let options = poplar_sim::Options { strict: true, ..Default::default() };
/// ```
#[derive(Clone, Debug)]
pub struct Options {
    /// Checks the graph as it runs, which makes it several times slower. Every
    /// exchanged byte is really moved, and dead memory is poisoned. It is an error to hand a
    /// vertex, a branch or the host an undefined element, to leave an output unwritten, to
    /// depend on what an output or scratch held on entry, or for one worker of a vertex to use
    /// what another writes.
    pub strict: bool,
    /// The most host threads that run the tiles. The default is all that the process can use.
    pub threads: usize,
    /// The instruction set of the kernels. The default is the best that the processor has.
    pub simd: Level,
    /// Seeds stochastic rounding. Every run starts from it afresh.
    pub seed: u64,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            strict: false,
            threads: crate::target::host_threads(),
            simd: Level::new(),
            seed: 0,
        }
    }
}
