//! Operations on host arrays in one call: building, keeping and running their graphs.
//!
//! Every front end, from a Rust call to the command line, reaches an operation through a
//! [`Runner`]. A call goes like this:
//!
//! ```text
//!   arrays ─▶ signature ─▶ cache ──────── hit ────────▶ engine ─▶ outputs
//!             types,         └─ miss ─▶ builder ─▶ compile ─┘
//!             shapes, strides
//! ```
//!
//! - `signature` says what a graph must know of its inputs, and which arrays it can then take.
//! - `builder` gives the [`Operation`] a tensor for each input that matches the array's memory.
//! - `compiled` lends the arrays to the engine for one run.
//! - `cache` keeps the graphs that were used last.
//!
//! Invariant: a runner computes nothing. It knows no operation, and only moves data where no view
//! can describe the array.

mod array;
mod builder;
mod cache;
mod compiled;
mod signature;

use std::time::{Duration, Instant};

use smallvec::SmallVec;

pub use self::array::{AnyArray, HostArray};
pub use self::builder::Builder;
use self::cache::Cache;
pub use self::compiled::Outputs;
use self::compiled::{Compiled, Hooks};
use self::signature::Signature;
use crate::cancel::Cancellation;
use crate::dtype::DType;
use crate::engine::raw::AnyView;
use crate::engine::{Options, Progress};
use crate::error::Result;
use crate::profile::Profile;
use crate::target::Target;
use crate::tensor::check_shape;

/// What a [`Runner`] can run: the parameters of a computation, and the way to build its graph.
///
/// The runner keeps a clone, and reuses the graph for a later call with an equal one. So two values
/// must be equal only if they build the same graph.
///
/// ```
/// use poplar_sim::{Builder, Operation, Result, Runner};
///
/// #[derive(Clone, PartialEq)]
/// struct Flip {
///     axis: usize,
/// }
///
/// impl Operation for Flip {
///     fn build(&self, builder: &mut Builder<'_>) -> Result<()> {
///         let input = builder.input(0, "input")?;
///         builder.output("flipped", &input.reverse(self.axis)?)
///     }
/// }
///
/// let matrix = ndarray::array![[1, 2], [3, 4]];
/// let mut runner = Runner::new();
/// let outputs = runner.run(&Flip { axis: 1 }, &[matrix.view().into()])?;
/// assert_eq!(outputs.get("flipped")?.as_slice::<i32>()?, [2, 1, 4, 3]);
/// # Ok::<(), poplar_sim::Error>(())
/// ```
pub trait Operation: Clone + PartialEq + Send + Sync + 'static {
    /// Asks the builder for each input, adds the work to its graph, and names the outputs.
    ///
    /// # Errors
    /// If the parameters do not suit the inputs.
    fn build(&self, builder: &mut Builder<'_>) -> Result<()>;

    /// The axis of an input whose length changes from call to call, such as the frames of a
    /// recording. The inputs that have one agree on its length.
    ///
    /// By default there is none, and each new shape is compiled. With one, the runner may build the
    /// graph for a larger capacity, and the operation must then obey [`Builder::extent`].
    fn varying_axis(&self, input: usize) -> Option<usize> {
        let _ = input;
        None
    }
}

/// Runs operations on host arrays, and keeps their compiled graphs for later calls.
///
/// The libraries add their calls to it through traits, such as `popops::ArrayOps`. Keep one between
/// calls, and give each thread its own; all share the process's helper threads.
///
/// # What is copied
///
/// An array whose elements fill its memory, in any order of the axes, is read where it lies. So on
/// `host` is a sliced, reversed or broadcast one, except in strict mode, which lends nothing. Any
/// other is first copied: one that is unaligned or byte-swapped, or whose axes interleave, as
/// sliding windows do.
pub struct Runner {
    target: Target,
    options: Options,
    cache: Cache,
    hooks: Hooks,
    stats: RunnerStats,
}

/// What a [`Runner`] has done so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct RunnerStats {
    /// The graphs that it has compiled.
    pub compilations: usize,
    /// The time that operations took to build them.
    pub build_time: Duration,
    /// The time that it took to compile them.
    pub compile_time: Duration,
    /// The bytes of the inputs that it [could not read in place](Runner#what-is-copied).
    pub copied_bytes: usize,
    /// About how much memory the graphs that it holds now take.
    pub cached_bytes: usize,
    /// The most helper threads that one of those graphs has asked for. Small calls ask for none.
    pub helper_threads: usize,
}

impl Runner {
    /// The bytes of graphs that a runner keeps, unless [told otherwise](Self::with_cache_bytes).
    pub const DEFAULT_CACHE_BYTES: usize = 256 << 20;

    /// A runner that uses this computer, at native speed.
    pub fn new() -> Self {
        Self::on(Target::host(), Options::default())
    }

    /// A runner for any target, with the engine's options.
    pub fn on(target: Target, options: Options) -> Self {
        Self {
            target,
            options,
            cache: Cache::new(Self::DEFAULT_CACHE_BYTES),
            hooks: Hooks::default(),
            stats: RunnerStats::default(),
        }
    }

    /// Keeps at most this many bytes of graphs. The latest graph stays even if it alone is larger.
    #[must_use]
    pub fn with_cache_bytes(mut self, bytes: usize) -> Self {
        self.cache.set_limit(bytes);
        self
    }

    /// Stops its runs when the flag is raised.
    #[must_use]
    pub fn with_cancellation(mut self, cancellation: Cancellation) -> Self {
        self.hooks.cancellation = Some(cancellation);
        self
    }

    /// Calls a function after every pass through a loop body of a run. Keep it quick.
    #[must_use]
    pub fn with_progress(mut self, report: impl FnMut(Progress) + Send + Sync + 'static) -> Self {
        self.hooks.progress = Some(Box::new(report));
        self
    }

    /// The machine that it plans for.
    pub fn target(&self) -> &Target {
        &self.target
    }

    /// The options of its engines.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// The flag that stops its runs, if it has [one](Self::with_cancellation).
    pub fn cancellation(&self) -> Option<&Cancellation> {
        self.hooks.cancellation.as_ref()
    }

    /// Runs an operation on arrays, which it never changes. It compiles a graph only if none that
    /// it has kept can take them.
    ///
    /// # Errors
    /// If the graph cannot be built or compiled, or its run fails. The runner can be used again.
    pub fn run<O: Operation>(
        &mut self,
        operation: &O,
        inputs: &[AnyView<'_>],
    ) -> Result<Outputs<'_>> {
        // A graph that takes the arrays' strides has shown that it can read them in place.
        if inputs.iter().all(AnyView::is_native) && self.cache.select(operation, inputs) {
            return self.run_latest(inputs);
        }

        // On a simulated chip, the gaps would take tile memory and show in the profile.
        let takes_gaps = self.target.is_host();
        let is_readable = |input: &AnyView<'_>| signature::can_read_in_place(input, takes_gaps);
        let mut copies = Vec::new();
        for input in inputs {
            let copy = (!is_readable(input))
                .then(|| input.to_array())
                .transpose()?;
            self.stats.copied_bytes += copy.as_ref().map_or(0, |copy| copy.bytes().len());
            copies.push(copy);
        }
        let inputs = inputs.iter().zip(&copies);
        let inputs: SmallVec<[_; 4]> = inputs
            .map(|(input, copy)| copy.as_ref().map_or_else(|| input.clone(), AnyArray::view))
            .collect();

        // The copies have other strides, for which there may be a graph.
        let has_copies = copies.iter().any(Option::is_some);
        if !(has_copies && self.cache.select(operation, &inputs)) {
            let compiled = self.compile_for(operation, &inputs)?;
            self.cache.insert(operation, compiled);
        }
        self.run_latest(&inputs)
    }

    /// The profile that [`run`](Self::run) would give for row-major arrays of these types and
    /// shapes, without the arrays and without a run. The graph is not kept.
    ///
    /// # Errors
    /// If the graph cannot be built, or as [`Graph::estimate`](crate::Graph::estimate).
    pub fn estimate<O: Operation>(
        &self,
        operation: &O,
        inputs: &[(DType, &[usize])],
    ) -> Result<Profile> {
        for (_, shape) in inputs {
            check_shape("estimate", shape)?;
        }
        let signature = Signature::row_major(inputs);
        let mut builder = Builder::new(self.target.clone(), &signature, false);
        operation.build(&mut builder)?;
        let built = builder.finish()?;
        built.graph.estimate(built.prog)
    }

    fn run_latest(&mut self, inputs: &[AnyView<'_>]) -> Result<Outputs<'_>> {
        let compiled = self.cache.latest_mut().expect("a graph has been selected");
        compiled.run(inputs, &mut self.hooks, &mut self.stats.copied_bytes)
    }

    /// An operation's first graph fits its arrays exactly, which is all that a user of one shape
    /// needs. A second shape shows that lengths vary, so later graphs have room to spare.
    fn compile_for<O: Operation>(
        &mut self,
        operation: &O,
        inputs: &[AnyView<'_>],
    ) -> Result<Compiled> {
        // A simulated chip's profile should be that of the real shape, and strict mode would find
        // the spare room undefined.
        let takes_room = self.target.is_host() && !self.options.strict;
        if takes_room
            && self.cache.knows(operation)
            && let Some(roomy) = Signature::roomy(inputs, |input| operation.varying_axis(input))
            // The capacity may be past a limit that the arrays are within. And if it is the
            // arguments that are wrong, the message must have the arrays' own shapes.
            && let Ok(compiled) = self.compile(roomy, &|builder| operation.build(builder))
        {
            return Ok(compiled);
        }
        self.compile(Signature::exact(inputs), &|builder| {
            operation.build(builder)
        })
    }

    fn compile(
        &mut self,
        signature: Signature,
        build: &dyn Fn(&mut Builder<'_>) -> Result<()>,
    ) -> Result<Compiled> {
        let started = Instant::now();
        let mut builder = Builder::new(self.target.clone(), &signature, self.options.strict);
        build(&mut builder)?;
        let built = builder.finish()?;
        let build_time = started.elapsed();
        let compiled = Compiled::new(built, signature, &self.options)?;

        self.stats.compilations += 1;
        self.stats.build_time += build_time;
        self.stats.compile_time += started.elapsed() - build_time;
        Ok(compiled)
    }

    /// Takes back a result that is no longer needed. If the next call has an output of its type and
    /// shape, that call neither allocates nor clears memory for it.
    pub fn recycle(&mut self, array: AnyArray) {
        if let Some(compiled) = self.cache.latest_mut() {
            compiled.recycle(array);
        }
    }

    /// The placement, memory, exchange and cycles of the last call that ran, if any has.
    pub fn profile(&self) -> Option<Profile> {
        self.cache.graphs().next_back().map(Compiled::profile)
    }

    /// What it has compiled, copied and kept.
    pub fn stats(&self) -> RunnerStats {
        let helpers = self.cache.graphs().map(Compiled::helper_threads).max();
        RunnerStats {
            cached_bytes: self.cache.bytes(),
            helper_threads: helpers.unwrap_or(0),
            ..self.stats
        }
    }
}

impl Default for Runner {
    fn default() -> Self {
        Self::new()
    }
}

impl std::fmt::Debug for Runner {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Runner")
            .field("target", &self.target.name)
            .field("options", &self.options)
            .finish_non_exhaustive()
    }
}
