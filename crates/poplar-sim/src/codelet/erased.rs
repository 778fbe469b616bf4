//! A codelet with its type erased, so that one compute set can hold vertices of several.
//!
//! This is where each codelet's `compute` is compiled for each SIMD level. The virtual call and the
//! choice of level are paid once for a stretch of vertices, and not for each.

use std::any::Any;

use fearless_simd::{Level, Simd, dispatch};

use super::raw::Calls;
use super::{Codelet, Workers};
use crate::error::Fault;
use crate::ids::CodeletId;

/// A codelet, with the parameters of its vertices in one compute set.
pub(crate) trait AnyCodelet: Any + Send + Sync {
    fn name(&self) -> &'static str;

    fn workers(&self) -> Workers;

    /// The name of the field at a position.
    fn field(&self, position: u8) -> &'static str;

    /// Runs calls for as long as they are this codelet's, which the compute set knows as `id`.
    fn run(&self, simd: Level, id: CodeletId, calls: &mut Calls<'_>) -> Result<(), Fault>;
}

/// The parameters of each vertex.
pub(crate) struct CodeletStates<C: Codelet>(pub(crate) Vec<C::State>);

impl<C: Codelet> AnyCodelet for CodeletStates<C> {
    fn name(&self) -> &'static str {
        C::NAME
    }

    fn workers(&self) -> Workers {
        C::WORKERS
    }

    fn field(&self, position: u8) -> &'static str {
        C::FIELDS.get(usize::from(position)).unwrap_or(&"?")
    }

    fn run(&self, simd: Level, id: CodeletId, calls: &mut Calls<'_>) -> Result<(), Fault> {
        dispatch!(simd, simd => self.run_at(simd, id, calls))
    }
}

impl<C: Codelet> CodeletStates<C> {
    #[inline(always)]
    fn run_at<S: Simd>(&self, simd: S, id: CodeletId, calls: &mut Calls<'_>) -> Result<(), Fault> {
        let workers = match C::WORKERS {
            Workers::Each => calls.workers(),
            Workers::One | Workers::Supervisor => 0..1,
        };
        while let Some(state) = calls.state_for(id) {
            for worker in workers.clone() {
                let (context, binder) = calls.bind(worker);
                C::compute(simd, context, C::bind(&self.0[state], binder))?;
            }
            calls.finish_call();
        }
        Ok(())
    }
}
