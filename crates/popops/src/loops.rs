//! Loops whose bodies can read which pass they are in.
//!
//! The count is a tensor, and a vertex on its tile steps it between passes. With fixed bounds the
//! loop is a plain repeat. With a limit that is read at run time, the same vertex also sets the
//! flag that the loop tests.

use std::ops::Range;

use codelets::elementwise::{AdvanceCount, StartCount};
use poplar_sim::{Bool, DType, Graph, Program, Result, Sequence, Tensor, require};

use crate::elementwise::map_in_place;
use crate::expr::{_1, Literal};
use crate::fill::fill;

/// The values that the counter of a [`counted_for_loop`] takes.
#[derive(Clone, Copy, Debug)]
pub struct Count<'a> {
    /// The counter: one mapped `i32` or `u32`, which the body may read.
    pub counter: &'a Tensor,
    /// Its value in the first pass.
    pub first: i64,
    /// One element of the counter's type, read before each pass. No pass reaches it.
    pub limit: &'a Tensor,
    /// What each pass adds. A negative step counts down.
    pub step: i32,
}

/// Appends `for (counter = first; counter < limit; counter += step) body`, with `>` for a negative
/// step.
///
/// ```
/// use poplar_sim::prelude::*;
/// use popops::expr::{_1, _2};
/// use popops::{Count, counted_for_loop, map_in_place, zero};
///
/// let mut graph = Graph::new(Target::mk2());
/// let mut prog = Sequence::new();
/// let counter = graph.variable_on::<u32>("i", [], 0)?;
/// let limit = graph.scalar_constant("limit", 8u32, 0)?;
/// let sum = graph.variable_on::<u32>("sum", [], 0)?;
/// zero(&mut graph, &mut prog, &sum)?;
///
/// let mut body = Sequence::new();
/// map_in_place(&mut graph, &mut body, &(_1 + _2), &[&sum, &counter])?;
/// let count = Count { counter: &counter, first: 1, limit: &limit, step: 3 };
/// counted_for_loop(&mut graph, &mut prog, count, body)?;
/// let sum = graph.host_read("sum", &sum)?;
///
/// let mut engine = graph.compile(prog)?;
/// engine.run()?;
/// assert_eq!(engine.read(&sum)?, [1 + 4 + 7]);
/// # Ok::<(), poplar_sim::Error>(())
/// ```
///
/// # Errors
/// If the counter and the limit are not single elements of `i32` or of `u32`, the counter is not
/// mapped or cannot be written, `first` is not a value of their type, or the step is zero.
pub fn counted_for_loop(
    graph: &mut Graph,
    prog: &mut Sequence,
    count: Count<'_>,
    body: impl Into<Program>,
) -> Result<()> {
    const OPERATION: &str = "counted_for_loop";
    let Count {
        counter,
        first,
        limit,
        step,
    } = count;

    let dtype = counter.dtype();
    let alike = matches!(dtype, DType::I32 | DType::U32) && limit.dtype() == dtype;
    require!(
        alike && counter.len() == 1 && limit.len() == 1,
        OPERATION,
        "the counter and the limit must both be one int32 or one uint32, \
         not {counter:?} and {limit:?}"
    );
    require!(step != 0, OPERATION, "the step is zero");
    graph.check_writeable(OPERATION, counter)?;
    let first = Literal::from(first).bits_for(OPERATION, dtype)? as u32;

    let mut graph = graph.scope("loop");
    let tile = graph.regions(counter)?[0].tile();
    let running = graph.variable_on::<Bool>("running", [], tile)?;
    let signed = dtype == DType::I32;

    let start = graph.compute_set("start");
    let vertex = StartCount {
        count: counter.reinterpret()?,
        limit: limit.reinterpret()?,
        running: running.clone(),
        first,
        step,
        signed,
    };
    graph.add_vertex(start, tile, vertex)?;

    let advance = graph.compute_set("advance");
    let vertex = AdvanceCount {
        count: counter.reinterpret()?,
        limit: limit.reinterpret()?,
        running: running.clone(),
        step,
        signed,
    };
    graph.add_vertex(advance, tile, vertex)?;

    let pass = Sequence::from_iter([body.into(), advance.into()]);
    prog.add(start);
    prog.add(Program::repeat_while_true(Sequence::new(), &running, pass));
    Ok(())
}

/// Appends a loop over `range`, `step` apart. `body` is called once, to build the pass from the
/// counter, a scalar on tile 0. An empty range makes no pass.
///
/// # Errors
/// If the step is zero, or `body` fails.
pub fn counted_loop(
    graph: &mut Graph,
    prog: &mut Sequence,
    range: Range<u32>,
    step: u32,
    body: impl FnOnce(&mut Graph, &mut Sequence, &Tensor<u32>) -> Result<()>,
) -> Result<()> {
    require!(step != 0, "counted_loop", "the step is zero");

    let counter = graph.scope("loop").variable_on::<u32>("counter", [], 0)?;
    let mut pass = Sequence::new();
    body(graph, &mut pass, &counter)?;

    let mut graph = graph.scope("loop");
    map_in_place(&mut graph, &mut pass, &(_1 + step), &[&counter])?;
    fill(&mut graph, prog, &counter, range.start)?;
    prog.add(Program::repeat(range.len().div_ceil(step as usize), pass));
    Ok(())
}
