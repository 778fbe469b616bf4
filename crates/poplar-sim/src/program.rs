//! Control programs: what runs, and in which order. They are checked when the graph is compiled.

use std::sync::Arc;

use crate::graph::{GraphId, Handle};
use crate::{ComputeSet, FloatBehaviour, HalfOverflow, InputStream, OutputStream, Tensor, Type};

/// A step of a control program. A [`ComputeSet`], a [`Sequence`] or a [`Function`] converts into one.
///
/// A *predicate* is one `bool` or integer element, and is true unless it is zero.
///
/// ```
/// use poplar_sim::prelude::*;
///
/// let mut graph = Graph::new(Target::mk2());
/// let flag = graph.scalar_constant("flag", Bool::TRUE, 0)?;
/// let mut program = Sequence::new();
/// program.add(Program::if_else(&flag, Program::abort("the flag is set"), Sequence::new()));
/// let error = graph.compile(program)?.run().unwrap_err();
/// assert_eq!(error.to_string(), "the program aborted: the flag is set");
/// # Ok::<(), poplar_sim::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Program {
    pub(crate) node: Arc<Node>,
    /// Counted as the program is built, so that one too deep to walk or drop is never made.
    depth: usize,
}

#[derive(Debug)]
pub(crate) enum Node {
    Sequence(Vec<Program>),
    Execute(ComputeSet),
    Copy {
        from: Tensor,
        to: Tensor,
    },
    Receive {
        stream: Handle,
        to: Tensor,
    },
    Send {
        from: Tensor,
        stream: Handle,
    },
    Repeat {
        count: u64,
        body: Program,
    },
    While {
        condition: Program,
        predicate: Tensor,
        runs_on: bool,
        body: Program,
    },
    Switch {
        control: Tensor,
        cases: Vec<(i64, Program)>,
        default: Program,
    },
    Call(Function),
    WriteUndef(Tensor),
    Print {
        title: String,
        tensor: Tensor,
    },
    Abort(String),
    ChangeFloat {
        mask: u32,
        bits: u32,
    },
    SaveFloat(Tensor),
    RestoreFloat(Tensor),
    TooDeep,
}

impl Program {
    fn leaf(node: Node) -> Self {
        Self {
            node: Arc::new(node),
            depth: 0,
        }
    }

    fn around(node: Node, inner_depth: usize) -> Self {
        if inner_depth >= crate::limits::MAX_NESTING {
            return Self::leaf(Node::TooDeep);
        }
        Self {
            node: Arc::new(node),
            depth: inner_depth + 1,
        }
    }

    /// Runs every vertex of a compute set, as if at once.
    pub fn execute(compute_set: ComputeSet) -> Self {
        Self::leaf(Node::Execute(compute_set))
    }

    /// Copies element by element in row-major order, as if all of `from` were read first. The two need
    /// the same type and number of elements. Neighbouring independent copies share one exchange.
    pub fn copy<T: Type>(from: &Tensor<T>, to: &Tensor<T>) -> Self {
        Self::leaf(Node::Copy {
            from: from.untyped(),
            to: to.untyped(),
        })
    }

    /// Fills a tensor with the next elements of a stream from the host.
    pub fn receive<T: Type>(stream: &InputStream<T>, to: &Tensor<T>) -> Self {
        Self::leaf(Node::Receive {
            stream: stream.handle,
            to: to.untyped(),
        })
    }

    /// Appends a tensor to a stream to the host.
    pub fn send<T: Type>(from: &Tensor<T>, stream: &OutputStream<T>) -> Self {
        Self::leaf(Node::Send {
            from: from.untyped(),
            stream: stream.handle,
        })
    }

    /// Runs `body` a fixed number of times. The count adds nothing to the cost of compiling.
    pub fn repeat(count: usize, body: impl Into<Self>) -> Self {
        let body = body.into();
        let depth = body.depth;
        Self::around(
            Node::Repeat {
                count: count as u64,
                body,
            },
            depth,
        )
    }

    /// Runs `condition`, then while `predicate` is true, `body` and `condition` again.
    pub fn repeat_while_true<T: Type>(
        condition: impl Into<Self>,
        predicate: &Tensor<T>,
        body: impl Into<Self>,
    ) -> Self {
        Self::repeat_while(condition.into(), predicate.untyped(), true, body.into())
    }

    /// Runs `condition`, then while `predicate` is false, `body` and `condition` again.
    pub fn repeat_while_false<T: Type>(
        condition: impl Into<Self>,
        predicate: &Tensor<T>,
        body: impl Into<Self>,
    ) -> Self {
        Self::repeat_while(condition.into(), predicate.untyped(), false, body.into())
    }

    fn repeat_while(condition: Self, predicate: Tensor, runs_on: bool, body: Self) -> Self {
        let depth = condition.depth.max(body.depth);
        Self::around(
            Node::While {
                condition,
                predicate,
                runs_on,
                body,
            },
            depth,
        )
    }

    /// Runs `then` if the predicate is true, and `otherwise` if not.
    pub fn if_else<T: Type>(
        predicate: &Tensor<T>,
        then: impl Into<Self>,
        otherwise: impl Into<Self>,
    ) -> Self {
        Self::switch(predicate, [(0, otherwise.into())], then)
    }

    /// Runs the case whose value equals `control`, one integer or `bool` element, or else `default`.
    pub fn switch<T: Type>(
        control: &Tensor<T>,
        cases: impl IntoIterator<Item = (i64, Self)>,
        default: impl Into<Self>,
    ) -> Self {
        let (cases, default): (Vec<_>, _) = (cases.into_iter().collect(), default.into());
        let depth = cases
            .iter()
            .fold(default.depth, |depth, (_, case)| depth.max(case.depth));
        Self::around(
            Node::Switch {
                control: control.untyped(),
                cases,
                default,
            },
            depth,
        )
    }

    /// Runs a function's body.
    pub fn call(function: &Function) -> Self {
        Self::around(Node::Call(function.clone()), function.body.depth)
    }

    /// Declares that a tensor's contents are dead, and does nothing at run time. A variable that several
    /// steps fill piece by piece needs this before the first, or it counts as always live.
    pub fn write_undef<T: Type>(tensor: &Tensor<T>) -> Self {
        Self::leaf(Node::WriteUndef(tensor.untyped()))
    }

    /// Prints a tensor on standard output, or where [`Io::print_to`](crate::Io::print_to) says.
    pub fn print<T: Type>(title: impl Into<String>, tensor: &Tensor<T>) -> Self {
        Self::leaf(Node::Print {
            title: title.into(),
            tensor: tensor.untyped(),
        })
    }

    /// Stops the run with an error.
    pub fn abort(message: impl Into<String>) -> Self {
        Self::leaf(Node::Abort(message.into()))
    }

    /// Stops the run with an error if the predicate is true.
    pub fn abort_if<T: Type>(predicate: &Tensor<T>, message: impl Into<String>) -> Self {
        Self::if_else(predicate, Self::abort(message), Sequence::new())
    }

    /// Sets all of the floating-point behaviour, on every tile.
    pub fn set_float_behaviour(behaviour: FloatBehaviour) -> Self {
        Self::leaf(Node::ChangeFloat {
            mask: u32::MAX,
            bits: behaviour.to_bits(),
        })
    }

    /// Turns stochastic rounding on or off, and leaves the rest of the behaviour.
    pub fn set_stochastic_rounding(stochastic_rounding: bool) -> Self {
        let bits = FloatBehaviour {
            stochastic_rounding,
            ..FloatBehaviour::default()
        }
        .to_bits();
        Self::leaf(Node::ChangeFloat {
            mask: FloatBehaviour::STOCHASTIC_BIT,
            bits,
        })
    }

    /// Sets what `f16` overflow gives, and leaves the rest of the behaviour.
    pub fn set_half_overflow(half_overflow: HalfOverflow) -> Self {
        let bits = FloatBehaviour {
            half_overflow,
            ..FloatBehaviour::default()
        }
        .to_bits();
        Self::leaf(Node::ChangeFloat {
            mask: FloatBehaviour::OVERFLOW_BITS,
            bits,
        })
    }

    /// Writes the floating-point behaviour into one element.
    pub fn save_float_behaviour(to: &Tensor<u32>) -> Self {
        Self::leaf(Node::SaveFloat(to.untyped()))
    }

    /// Sets the floating-point behaviour to a [saved](Self::save_float_behaviour) one.
    pub fn restore_float_behaviour(from: &Tensor<u32>) -> Self {
        Self::leaf(Node::RestoreFloat(from.untyped()))
    }
}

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
        match &*step.node {
            Node::Sequence(steps) => self.steps.extend_from_slice(steps),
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

/// A body that [calls](Program::call) share, made by [`Graph::function`](crate::Graph::function).
#[derive(Clone, Debug)]
pub struct Function {
    pub(crate) graph: GraphId,
    pub(crate) body: Program,
}

impl From<Sequence> for Program {
    fn from(Sequence { steps }: Sequence) -> Self {
        let depth = steps.iter().map(|step| step.depth).max().unwrap_or(0);
        // Sequences are spliced as they are added, so they never nest directly.
        Self {
            node: Arc::new(Node::Sequence(steps)),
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
