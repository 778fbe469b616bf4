//! Control programs: what runs, and in which order.
//!
//! A program is an immutable tree of statements, whose subtrees are shared and so cheap to clone.
//! Building one cannot fail. Its statements are checked when the graph is compiled.

mod compose;

use std::sync::Arc;

pub use self::compose::{Function, Sequence};
use crate::dtype::Type;
use crate::float::{FloatBehaviour, HalfOverflow};
use crate::graph::{ComputeSet, Handle, InputStream, OutputStream};
use crate::limits::MAX_NESTING;
use crate::tensor::Tensor;

/// A step of a control program. A [`ComputeSet`], a [`Sequence`] or a [`Function`] converts into
/// one.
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
    pub(crate) statement: Arc<Statement>,
    /// Counted as the program is built, so that one too deep to walk or drop is never made.
    depth: usize,
}

#[derive(Debug)]
pub(crate) enum Statement {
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
        /// The value of the predicate for which the body runs.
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
    /// Sets the bits of the floating-point behaviour that `mask` selects.
    ChangeFloat {
        mask: u32,
        bits: u32,
    },
    SaveFloat(Tensor),
    RestoreFloat(Tensor),
    ReadCycleCounter(Tensor),
    /// Stands for a program that was nested past the limit, which compiling then refuses.
    TooDeep,
}

impl Program {
    fn leaf(statement: Statement) -> Self {
        Self {
            statement: Arc::new(statement),
            depth: 0,
        }
    }

    /// A statement that holds programs, the deepest of which has `inner_depth`.
    fn around(statement: Statement, inner_depth: usize) -> Self {
        if inner_depth >= MAX_NESTING {
            return Self::leaf(Statement::TooDeep);
        }
        Self {
            statement: Arc::new(statement),
            depth: inner_depth + 1,
        }
    }

    /// Runs every vertex of a compute set, as if at once.
    pub fn execute(compute_set: ComputeSet) -> Self {
        Self::leaf(Statement::Execute(compute_set))
    }

    /// Copies element by element in row-major order, as if all of `from` were read first. The two
    /// need the same type and number of elements. Neighbouring independent copies share one
    /// exchange.
    pub fn copy<T: Type>(from: &Tensor<T>, to: &Tensor<T>) -> Self {
        Self::leaf(Statement::Copy {
            from: from.untyped(),
            to: to.untyped(),
        })
    }

    /// Fills a tensor with the next elements of a stream from the host.
    pub fn receive<T: Type>(stream: &InputStream<T>, to: &Tensor<T>) -> Self {
        Self::leaf(Statement::Receive {
            stream: stream.handle,
            to: to.untyped(),
        })
    }

    /// Appends a tensor to a stream to the host.
    pub fn send<T: Type>(from: &Tensor<T>, stream: &OutputStream<T>) -> Self {
        Self::leaf(Statement::Send {
            from: from.untyped(),
            stream: stream.handle,
        })
    }

    /// Runs `body` a fixed number of times. The count adds nothing to the cost of compiling.
    pub fn repeat(count: usize, body: impl Into<Self>) -> Self {
        let body = body.into();
        let depth = body.depth;
        let count = count as u64;
        Self::around(Statement::Repeat { count, body }, depth)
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
        let statement = Statement::While {
            condition,
            predicate,
            runs_on,
            body,
        };
        Self::around(statement, depth)
    }

    /// Runs `then` if the predicate is true, and `otherwise` if not.
    pub fn if_else<T: Type>(
        predicate: &Tensor<T>,
        then: impl Into<Self>,
        otherwise: impl Into<Self>,
    ) -> Self {
        Self::switch(predicate, [(0, otherwise.into())], then)
    }

    /// Runs the case whose value equals `control`, one integer or `bool` element, or else
    /// `default`.
    pub fn switch<T: Type>(
        control: &Tensor<T>,
        cases: impl IntoIterator<Item = (i64, Self)>,
        default: impl Into<Self>,
    ) -> Self {
        let cases: Vec<_> = cases.into_iter().collect();
        let default = default.into();
        let depths = cases.iter().map(|(_, case)| case.depth);
        let depth = depths.fold(default.depth, usize::max);

        let statement = Statement::Switch {
            control: control.untyped(),
            cases,
            default,
        };
        Self::around(statement, depth)
    }

    /// Runs a function's body.
    pub fn call(function: &Function) -> Self {
        Self::around(Statement::Call(function.clone()), function.body.depth)
    }

    /// Declares that a tensor's contents are dead, and does nothing at run time. A variable that
    /// several steps fill piece by piece needs this before the first, or it counts as always live.
    pub fn write_undef<T: Type>(tensor: &Tensor<T>) -> Self {
        Self::leaf(Statement::WriteUndef(tensor.untyped()))
    }

    /// Prints a tensor on standard output, or where [`Io::print_to`](crate::Io::print_to) says.
    pub fn print<T: Type>(title: impl Into<String>, tensor: &Tensor<T>) -> Self {
        Self::leaf(Statement::Print {
            title: title.into(),
            tensor: tensor.untyped(),
        })
    }

    /// Writes the cycles since the program began into one element, by the clock of the chip that
    /// holds it. Reading takes 45 cycles, so two reads in a row differ by that.
    ///
    /// ```
    /// use poplar_sim::prelude::*;
    ///
    /// let mut graph = Graph::new(Target::mk2());
    /// let from = graph.scalar_constant("from", 1.0f32, 0)?;
    /// let to = graph.variable_on("to", [], 1)?;
    /// let times = graph.variable_on::<u64>("times", [2], 0)?;
    /// let result = graph.host_read("times", &times)?;
    ///
    /// let mut prog = Sequence::new();
    /// prog.add(Program::read_cycle_counter(&times.index(0)?));
    /// prog.add(Program::copy(&from, &to));
    /// prog.add(Program::read_cycle_counter(&times.index(1)?));
    ///
    /// let mut engine = graph.compile(prog)?;
    /// engine.run()?;
    /// assert_eq!(engine.read(&result)?, [0, 45 + 150]);
    /// # Ok::<(), poplar_sim::Error>(())
    /// ```
    pub fn read_cycle_counter(to: &Tensor<u64>) -> Self {
        Self::leaf(Statement::ReadCycleCounter(to.untyped()))
    }

    /// Stops the run with an error.
    pub fn abort(message: impl Into<String>) -> Self {
        Self::leaf(Statement::Abort(message.into()))
    }

    /// Stops the run with an error if the predicate is true.
    pub fn abort_if<T: Type>(predicate: &Tensor<T>, message: impl Into<String>) -> Self {
        Self::if_else(predicate, Self::abort(message), Sequence::new())
    }

    /// Sets all of the floating-point behaviour, on every tile.
    pub fn set_float_behaviour(behaviour: FloatBehaviour) -> Self {
        Self::change_float(u32::MAX, behaviour)
    }

    /// Turns stochastic rounding on or off, and leaves the rest of the behaviour.
    pub fn set_stochastic_rounding(stochastic_rounding: bool) -> Self {
        let behaviour = FloatBehaviour {
            stochastic_rounding,
            ..FloatBehaviour::default()
        };
        Self::change_float(FloatBehaviour::STOCHASTIC_BIT, behaviour)
    }

    /// Sets what `f16` overflow gives, and leaves the rest of the behaviour.
    pub fn set_half_overflow(half_overflow: HalfOverflow) -> Self {
        let behaviour = FloatBehaviour {
            half_overflow,
            ..FloatBehaviour::default()
        };
        Self::change_float(FloatBehaviour::HALF_OVERFLOW_BITS, behaviour)
    }

    fn change_float(mask: u32, behaviour: FloatBehaviour) -> Self {
        let bits = behaviour.to_bits();
        Self::leaf(Statement::ChangeFloat { mask, bits })
    }

    /// Writes the floating-point behaviour into one element.
    pub fn save_float_behaviour(to: &Tensor<u32>) -> Self {
        Self::leaf(Statement::SaveFloat(to.untyped()))
    }

    /// Sets the floating-point behaviour to a [saved](Self::save_float_behaviour) one.
    pub fn restore_float_behaviour(from: &Tensor<u32>) -> Self {
        Self::leaf(Statement::RestoreFloat(from.untyped()))
    }
}
