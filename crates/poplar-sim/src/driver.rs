//! The calls that join the compiler to the engine.
//!
//! They are methods of [`Graph`] for the user's convenience. They live here, above both, so that a
//! graph knows of neither, and the engine knows nothing of the compiler.

use std::sync::Arc;

use crate::compile::compile;
use crate::engine::{Engine, Options};
use crate::error::Result;
use crate::graph::Graph;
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
        let executable = compile(self, &programs, options.strict)?;
        Engine::new(Arc::new(executable), options.clone())
    }
}
