//! What a kernel may know besides its fields.
//!
//! Nothing here depends on the host's threads, so a kernel cannot tell how its step was shared out.

use std::ops::Range;

use bytemuck::Pod;

use crate::cancel::Cancellation;
use crate::error::Fault;
use crate::float::FloatBehaviour;

/// A kernel's place in the machine, and its way to report the work that it did.
#[derive(Debug)]
pub struct Context {
    pub(crate) worker: usize,
    pub(crate) workers: usize,
    pub(crate) float: FloatBehaviour,
    pub(crate) is_strict: bool,
    pub(crate) step_seed: u64,
    pub(crate) call: usize,
    pub(crate) reported: u64,
    pub(crate) cancellation: Option<Cancellation>,
}

impl Context {
    /// The worker that this call runs on. Always 0 unless the codelet uses
    /// [`Workers::Each`](super::Workers).
    #[inline(always)]
    pub fn worker(&self) -> usize {
        self.worker
    }

    /// The workers of a tile.
    #[inline(always)]
    pub fn workers(&self) -> usize {
        self.workers
    }

    /// This worker's even share of `0..len`, cut at multiples of `grain`.
    #[inline(always)]
    pub fn share(&self, len: usize, grain: usize) -> Range<usize> {
        let grain = grain.max(1);
        let each = len
            .div_ceil(grain)
            .div_ceil(self.workers)
            .saturating_mul(grain);
        each.saturating_mul(self.worker).min(len)..each.saturating_mul(self.worker + 1).min(len)
    }

    /// How to round, and when to trap.
    #[inline(always)]
    pub fn float_behaviour(&self) -> FloatBehaviour {
        self.float
    }

    /// Random bits that differ for each vertex, worker and execution. They follow from
    /// [`Options::seed`](crate::Options::seed), and never from the threads.
    #[inline(always)]
    pub fn random_seed(&self) -> u64 {
        mix(mix(self.step_seed) ^ ((self.call as u64) << 8 | self.worker as u64))
    }

    /// Fails if the run has been [cancelled](Cancellation). A kernel that can run for seconds calls
    /// this in its outer loop, and passes the failure on with `?`.
    ///
    /// # Errors
    /// If it has been.
    #[inline(always)]
    pub fn check_cancelled(&self) -> Result<(), Fault> {
        match &self.cancellation {
            Some(cancellation) if cancellation.is_cancelled() => Err(Fault::new("cancelled")),
            _ => Ok(()),
        }
    }

    /// Says that no result depends on these elements of an output, unless the kernel goes on to
    /// write them. That saves filling a large output of which little is used.
    ///
    /// Strict mode counts them as written, and fills them with nonsense to expose any reader.
    #[inline(always)]
    pub fn disregard<T: Pod>(&self, elements: &mut [T]) {
        const NONSENSE: u8 = 0xA5;
        if self.is_strict {
            bytemuck::cast_slice_mut(elements).fill(NONSENSE);
        }
    }

    /// Replaces the vertex's [estimate](super::Codelet::cycles), for this execution, with the
    /// worker cycles that its data really needed. Of several reports, the largest counts.
    #[inline(always)]
    pub fn report_cycles(&mut self, worker_cycles: u64) {
        self.reported = self.reported.max(worker_cycles.max(1));
    }
}

/// The SplitMix64 finaliser.
#[inline(always)]
pub(crate) fn mix(x: u64) -> u64 {
    let x = x.wrapping_add(0x9E37_79B9_7F4A_7C15);
    let x = (x ^ x >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let x = (x ^ x >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
    x ^ x >> 31
}
