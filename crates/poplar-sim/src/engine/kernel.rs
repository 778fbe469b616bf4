//! The vertices of one codelet in one compute set, with their type erased.

use std::any::Any;

use fearless_simd::{Level, Simd, dispatch};

use super::raw::Calls;
use crate::codelet::Workers;
use crate::{Codelet, Fault};

pub(crate) trait Kernel: Any + Send + Sync {
    fn name(&self) -> &'static str;

    fn field(&self, index: usize) -> &'static str;

    /// Runs calls for as long as they are this kernel's, whose number in the compute set is `kernel`.
    fn run(&self, simd: Level, kernel: u32, calls: &mut Calls<'_>) -> Result<(), Fault>;
}

/// The parameters of each vertex.
pub(crate) struct Vertices<C: Codelet>(pub(crate) Vec<C::State>);

impl<C: Codelet> Kernel for Vertices<C> {
    fn name(&self) -> &'static str {
        C::NAME
    }

    fn field(&self, index: usize) -> &'static str {
        C::FIELDS.get(index).unwrap_or(&"?")
    }

    fn run(&self, simd: Level, kernel: u32, calls: &mut Calls<'_>) -> Result<(), Fault> {
        dispatch!(simd, simd => self.run_at(simd, kernel, calls))
    }
}

impl<C: Codelet> Vertices<C> {
    #[inline(always)]
    fn run_at<S: Simd>(&self, simd: S, kernel: u32, calls: &mut Calls<'_>) -> Result<(), Fault> {
        let workers = if matches!(C::WORKERS, Workers::Each) {
            calls.workers()
        } else {
            1
        };
        while let Some(state) = calls.state_for(kernel) {
            for worker in 0..workers {
                let (context, binder) = calls.bind(worker);
                C::compute(simd, context, C::bind(&self.0[state], binder))?;
            }
            calls.finish_call();
        }
        Ok(())
    }
}
