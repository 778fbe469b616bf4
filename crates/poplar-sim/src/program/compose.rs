//! Sequences and functions: the two ways to put programs together that add no control flow.

use std::sync::Arc;

use super::{Program, Statement};
use crate::graph::{ComputeSet, Graph};
use crate::ids::GraphId;

/// Steps in order. Operations append theirs to one.
#[derive(Clone, Debug, Default)]
pub struct Sequence {
    steps: Vec<Program>,
}

impl Sequence {
    /// A sequence that does nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Appends a step.
    pub fn add(&mut self, step: impl Into<Program>) -> &mut Self {
        let step = step.into();
        match &*step.statement {
            Statement::Sequence(steps) => self.steps.extend_from_slice(steps),
            _ => self.steps.push(step),
        }
        self
    }
}

impl<P: Into<Program>> FromIterator<P> for Sequence {
    fn from_iter<I: IntoIterator<Item = P>>(steps: I) -> Self {
        let mut sequence = Self::new();
        for step in steps {
            sequence.add(step);
        }
        sequence
    }
}

/// A body that [calls](Program::call) share, made by [`Graph::function`].
#[derive(Clone, Debug)]
pub struct Function {
    pub(crate) graph: GraphId,
    pub(crate) body: Program,
}

impl Graph {
    /// Makes a body that several [calls](Program::call) share.
    pub fn function(&mut self, body: impl Into<Program>) -> Function {
        Function {
            graph: self.id,
            body: body.into(),
        }
    }
}

impl From<Sequence> for Program {
    fn from(Sequence { steps }: Sequence) -> Self {
        // Sequences are spliced as they are added, so they never nest directly and add no level.
        let depth = steps.iter().map(|step| step.depth).max().unwrap_or(0);
        Self {
            statement: Arc::new(Statement::Sequence(steps)),
            depth,
        }
    }
}

impl From<ComputeSet> for Program {
    fn from(compute_set: ComputeSet) -> Self {
        Self::execute(compute_set)
    }
}

impl From<&Function> for Program {
    fn from(function: &Function) -> Self {
        Self::call(function)
    }
}
