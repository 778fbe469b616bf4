//! Stopping a run from outside it.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

/// A flag that stops the runs that were given it. Its clones are the same flag, so another thread
/// can hold one.
///
/// The engine looks at it between steps and between vertices, and a kernel that runs for long
/// [looks for itself](crate::codelet::Context::check_cancelled). The run then fails with
/// [`RunError::Cancelled`](crate::RunError::Cancelled), and the engine can run again.
///
/// ```
/// use poplar_sim::prelude::*;
/// use poplar_sim::Cancellation;
///
/// let mut graph = Graph::new(Target::host());
/// let x = graph.scalar_constant("x", 1, 0)?;
/// let y = graph.clone_like("y", &x)?;
/// let mut engine = graph.compile(Program::repeat(usize::MAX, Program::copy(&x, &y)))?;
///
/// let cancellation = Cancellation::new();
/// let button = cancellation.clone();
/// std::thread::spawn(move || button.cancel());
///
/// let error = engine.run_with(Io::new().cancel_with(&cancellation)).unwrap_err();
/// assert!(error.is_cancelled());
/// # Ok::<(), poplar_sim::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Cancellation(Arc<AtomicBool>);

impl Cancellation {
    /// A flag that is not raised.
    pub fn new() -> Self {
        Self::default()
    }

    /// Raises the flag, which stops the runs under way and those that start before a
    /// [`reset`](Self::reset). It is safe to call from a signal handler.
    pub fn cancel(&self) {
        self.0.store(true, Relaxed);
    }

    /// Lowers the flag.
    pub fn reset(&self) {
        self.0.store(false, Relaxed);
    }

    /// Whether the flag is raised.
    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.0.load(Relaxed)
    }
}
