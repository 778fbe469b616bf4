//! Where calls run, and the one path that every call takes.
//!
//! A runner serves one thread at a time. So a device keeps those that are idle, with their compiled
//! graphs, and a call takes one out and puts it back. It makes another only when all are in use.
//! The list is locked only under the GIL, which a `fork` holds too.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use poplar_sim::limits::MAX_THREADS;
use poplar_sim::{AnyArray, Options, Runner, Target};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::argument::named;
use crate::errors::{self, Names};
use crate::interrupt::Watch;
use crate::machine::{self, Profile};

/// A smaller result is not worth keeping, since the allocator serves it without faulting in pages.
const WORTH_RECYCLING_BYTES: usize = 64 << 10;

/// The most threads that a call may use.
static THREADS: AtomicUsize = AtomicUsize::new(1);

pub(crate) fn init() {
    THREADS.store(Options::default().threads, Relaxed);
}

#[pyfunction]
pub(crate) fn get_num_threads() -> usize {
    THREADS.load(Relaxed)
}

#[pyfunction]
pub(crate) fn set_num_threads(threads: &Bound<'_, PyAny>) -> PyResult<()> {
    let threads = named("threads", threads).integer()?;
    if !(1..=MAX_THREADS).contains(&threads) {
        let message = format!("threads is {threads}, and must be from 1 to {MAX_THREADS}");
        return Err(PyValueError::new_err(message));
    }
    THREADS.store(threads, Relaxed);
    Ok(())
}

type IdleRunners = Mutex<Vec<Runner>>;

/// This computer, or a simulated machine.
#[pyclass(frozen, module = "popsim._native")]
#[derive(Default)]
pub(crate) struct Device {
    simulation: Option<Simulation>,
    idle: Arc<IdleRunners>,
    /// Whether it belongs to an object that exists to keep its graphs, however large.
    keeps_large_graphs: bool,
}

struct Simulation {
    target: Target,
    strict: bool,
    /// Called with the profile of each call.
    on_profile: Py<PyAny>,
}

#[pymethods]
impl Device {
    #[staticmethod]
    fn host() -> Self {
        Self::default()
    }

    /// This computer, for a model, whose graph holds its weights.
    #[staticmethod]
    fn host_for_model() -> Self {
        Self {
            keeps_large_graphs: true,
            ..Self::default()
        }
    }

    #[staticmethod]
    fn simulated(figures: &str, strict: bool, on_profile: Py<PyAny>) -> PyResult<Self> {
        let simulation = Simulation {
            target: machine::target_of(figures)?,
            strict,
            on_profile,
        };
        Ok(Self {
            simulation: Some(simulation),
            ..Self::default()
        })
    }
}

impl Device {
    /// Makes a call on a runner, without the GIL. `names` are the caller's words for its errors.
    ///
    /// Ctrl-C stops it. If Python's handler then raises nothing, the call starts again.
    pub(crate) fn call<T: Send>(
        &self,
        py: Python<'_>,
        names: Names,
        call: impl Fn(&mut Runner) -> poplar_sim::Result<T> + Sync,
    ) -> PyResult<T> {
        loop {
            let watch = Watch::start(py)?;
            let mut runner = self.take_runner()?.with_cancellation(watch.cancellation());
            let outcome = without_gil(py, || {
                let result = call(&mut runner)?;
                Ok((result, self.is_simulated().then(|| runner.profile())))
            })?;
            drop(watch);
            self.put_back(runner);

            match outcome {
                Ok((result, profile)) => {
                    self.record(py, profile.flatten())?;
                    return Ok(result);
                }
                Err(error) if poplar_sim::Error::is_cancelled(&error) => py.check_signals()?,
                Err(error) => return Err(self.fail(py, &error, names)),
            }
        }
    }

    /// A runner that has compiled nothing, and that nothing cancels.
    pub(crate) fn new_runner(&self) -> PyResult<Runner> {
        let threads = get_num_threads();
        let target = match &self.simulation {
            Some(simulation) => simulation.target.clone(),
            None => Target::host().with_tiles(threads).map_err(errors::plain)?,
        };
        let options = Options {
            strict: self.simulation.as_ref().is_some_and(|it| it.strict),
            threads,
            ..Options::default()
        };
        Ok(Runner::on(target, options))
    }

    pub(crate) fn is_simulated(&self) -> bool {
        self.simulation.is_some()
    }

    /// Gives a profile to the simulation, if this is one.
    pub(crate) fn record(
        &self,
        py: Python<'_>,
        profile: Option<poplar_sim::Profile>,
    ) -> PyResult<()> {
        if let (Some(simulation), Some(profile)) = (&self.simulation, profile) {
            simulation.on_profile.call1(py, (Profile(profile),))?;
        }
        Ok(())
    }

    /// The exception for an error. A graph that does not fit leaves its profile, which shows why.
    pub(crate) fn fail(&self, py: Python<'_>, error: &poplar_sim::Error, names: Names) -> PyErr {
        let recorded = self.record(py, error.profile().cloned());
        recorded.err().unwrap_or_else(|| errors::of(error, names))
    }

    pub(crate) fn recycler(&self) -> Recycler {
        Recycler(Arc::downgrade(&self.idle))
    }

    fn take_runner(&self) -> PyResult<Runner> {
        let mut idle = lock(&self.idle);
        idle.retain(|runner| runner.options().threads == get_num_threads());
        idle.pop().map_or_else(|| self.new_runner(), Ok)
    }

    /// A runner keeps its latest graph however large that is, but nobody expects a function that
    /// has returned to hold on to gigabytes.
    fn put_back(&self, runner: Runner) {
        if self.keeps_large_graphs || runner.stats().cached_bytes <= Runner::DEFAULT_CACHE_BYTES {
            lock(&self.idle).push(runner);
        }
    }
}

/// Gives the memory of a result back to its device, so that a loop of calls need not allocate.
pub(crate) struct Recycler(Weak<IdleRunners>);

impl Recycler {
    pub(crate) fn recycle(&self, array: AnyArray) {
        if array.bytes().len() >= WORTH_RECYCLING_BYTES
            && let Some(idle) = self.0.upgrade()
            && let Some(runner) = lock(&idle).last_mut()
        {
            runner.recycle(array);
        }
    }
}

/// Lets other threads run during some work, and turns a panic of it into an ordinary exception.
pub(crate) fn without_gil<T: Send>(py: Python<'_>, work: impl FnOnce() -> T + Send) -> PyResult<T> {
    let outcome = py.detach(|| panic::catch_unwind(AssertUnwindSafe(work)));
    outcome.map_err(|payload| errors::of_panic(&*payload))
}

/// Locks something that is held only briefly, and only under the GIL.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
