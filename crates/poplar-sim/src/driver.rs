//! The calls that join the compiler to the engine.
//!
//! They are methods of [`Graph`] for the user's convenience. They live here, above both, so that a
//! graph knows of neither, and the engine knows nothing of the compiler.

use std::sync::Arc;

use crate::compile::compile;
use crate::engine::{Engine, Options, estimate};
use crate::error::Result;
use crate::executable::Verified;
use crate::graph::Graph;
use crate::profile::Profile;
use crate::program::Program;

impl Graph {
    /// Checks the graph, lowers a program for it, and loads both into a new engine.
    ///
    /// # Errors
    /// A [`CompileError`](crate::CompileError) if the graph is incomplete, has a race or does not
    /// fit; an argument error if a step of the program is malformed.
    pub fn compile(self, program: impl Into<Program>) -> Result<Engine> {
        self.compile_with([program], &Options::default())
    }

    /// [`compile`](Self::compile), with options, and with several programs that share the
    /// variables. [`Io::program`](crate::Io::program) picks the one to run.
    ///
    /// # Errors
    /// As [`compile`](Self::compile).
    pub fn compile_with(
        self,
        programs: impl IntoIterator<Item = impl Into<Program>>,
        options: &Options,
    ) -> Result<Engine> {
        let programs: Vec<Program> = programs.into_iter().map(Into::into).collect();
        let executable = Verified::new(compile(self, &programs, options.strict)?)?;
        Engine::new(Arc::new(executable), options.clone())
    }

    /// The profile that one run of a program would have, with every host write and read, but
    /// without the run. It needs no data, and allocates no memory for the variables.
    ///
    /// It equals a real run's unless a vertex [reports](crate::codelet::Context::report_cycles) its
    /// own cycles, since here each counts at its estimate. A check made with
    /// [`Program::abort_if`] is taken to pass.
    ///
    /// ```
    /// use poplar_sim::prelude::*;
    ///
    /// let mut graph = Graph::new(Target::mk2());
    /// let from = graph.variable_on::<f32>("from", [1000], 0)?;
    /// let to = graph.variable_on::<f32>("to", [1000], 1)?;
    /// graph.host_write("from", &from)?;
    ///
    /// let profile = graph.estimate(Program::repeat(1_000_000, Program::copy(&from, &to)))?;
    /// assert_eq!(profile.device_cycles, 1_149_000_000);
    /// # Ok::<(), poplar_sim::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`compile`](Self::compile), or if the program has any other branch or a `repeat_while`,
    /// whose course depends on the data. On several chips, also if it is past
    /// [`MAX_ESTIMATED_STEPS`](crate::limits::MAX_ESTIMATED_STEPS).
    pub fn estimate(self, program: impl Into<Program>) -> Result<Profile> {
        estimate(&compile(self, &[program.into()], false)?)
    }
}
