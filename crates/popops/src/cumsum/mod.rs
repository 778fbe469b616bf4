//! Running sums along an axis.
//!
//! A tile that has whole columns sums them in one step. A long axis is cut between its blocks, and
//! takes three:
//!
//! ```text
//! tile       0        1          2
//! input      1 2 3    4 5 6      7
//! totals     6        15         7
//! carries    0        6          21       summed on one tile
//! sums       1 3 6    10 15 21   28
//! ```

mod plan;

use std::ops::Range;

use codelets::reduce::ReduceOp;
use codelets::scan::{BlockTotals, RunningSums, ScanShape};
use poplar_sim::{DType, Graph, Result, Sequence, Tensor, require};

pub use self::plan::CumsumPlan;
use self::plan::block_len;
use crate::about_axis::AboutAxis;
use crate::elementwise::cast;
use crate::layout::{Layout, Stack, TileOrder};
use crate::reduce::default_type;

const OPERATION: &str = "cumsum";

/// How to sum. The default is along the first axis, forwards, and with each element in its own sum.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CumsumParams {
    /// The axis to sum along; a negative one counts from the end.
    pub axis: isize,
    /// Whether each sum leaves out its own element, so that the first is 0.
    pub exclusive: bool,
    /// Whether the sums run from the last entry to the first.
    pub reverse: bool,
    /// The type of the result, with the choices and the default of
    /// [`ReduceParams::output_type`](crate::ReduceParams::output_type).
    pub output_type: Option<DType>,
}

impl CumsumParams {
    /// The default, along another axis.
    pub fn along(axis: isize) -> Self {
        Self {
            axis,
            ..Self::default()
        }
    }
}

/// A new tensor of the input's shape, with the running sums along an axis.
///
/// Integers wrap, and `float16` is summed in `float32`. Floats are added in an order that depends
/// only on the length of the axis, so the bits are the same on any target and mapping.
///
/// ```
/// use poplar_sim::prelude::*;
/// use popops::CumsumParams;
///
/// let mut graph = Graph::new(Target::mk2());
/// let mut prog = Sequence::new();
/// let lengths = graph.constant("lengths", [4], &[3u32, 1, 4, 1])?;
/// graph.map_linearly(&lengths)?;
/// let params = CumsumParams { exclusive: true, ..CumsumParams::default() };
/// let starts = popops::cumsum(&mut graph, &mut prog, &lengths, &params)?;
/// let starts = graph.host_read("starts", &starts.typed::<u32>()?)?;
///
/// let mut engine = graph.compile(prog)?;
/// engine.run()?;
/// assert_eq!(engine.read(&starts)?, [0, 3, 4, 8]);
/// # Ok::<(), poplar_sim::Error>(())
/// ```
///
/// # Errors
/// If the axis does not exist, or the input cannot be summed to the output type.
pub fn cumsum(
    graph: &mut Graph,
    prog: &mut Sequence,
    input: &Tensor,
    params: &CumsumParams,
) -> Result<Tensor> {
    let axis = input.axis(OPERATION, params.axis)?;
    let from = input.dtype();
    let to = params
        .output_type
        .unwrap_or(default_type(ReduceOp::Add, from));
    require!(
        to != DType::Bool && ReduceOp::Add.converts(from, to),
        OPERATION,
        "{from} cannot be summed to {to}; `cast` the input or the result"
    );

    let graph = &mut *graph.scope(OPERATION);
    if input.is_empty() {
        return graph.variable_of("out", to, input.shape());
    }

    let summed_in = std::cmp::max_by_key(from, to, |dtype| dtype.size()).computed_in();
    let wide = converted(graph, prog, input, summed_in)?;
    let about = AboutAxis::new(&wide, axis)?;
    let sums = Scan::new(graph, &about, params).add(graph, prog)?;
    let sums = about.restore(sums, input.shape())?;
    converted(graph, prog, &sums, to)
}

fn converted(
    graph: &mut Graph,
    prog: &mut Sequence,
    tensor: &Tensor,
    dtype: DType,
) -> Result<Tensor> {
    match tensor.dtype() == dtype {
        true => Ok(tensor.clone()),
        false => cast(graph, prog, tensor, dtype),
    }
}

/// A running sum of `[outer, entries, inner]`, in a type that the kernels have.
struct Scan<'a> {
    input: &'a Tensor,
    params: &'a CumsumParams,
    sizes: [usize; 3],
    block_len: usize,
    /// Its cells count blocks, in the order in which they are summed, and not entries.
    layout: Layout,
}

impl<'a> Scan<'a> {
    fn new(graph: &Graph, about: &'a AboutAxis, params: &'a CumsumParams) -> Self {
        let input = &about.view;
        let sizes @ [outer, entries, inner] = about.sizes();
        let block_len = block_len(entries);
        let blocks = entries.div_ceil(block_len);
        let plan = CumsumPlan::new(graph.target(), sizes, input.dtype());

        let in_place = whole_columns(graph, input, blocks, &plan);
        tracing::debug!(%plan, is_in_place = in_place.is_some(), "cumsum");
        Self {
            input,
            params,
            sizes,
            block_len,
            layout: in_place.unwrap_or_else(|| {
                plan.grid
                    .layout([outer, blocks, inner], TileOrder::RowMajor, 1)
            }),
        }
    }

    fn add(&self, graph: &mut Graph, prog: &mut Sequence) -> Result<Tensor> {
        let carries = match self.layout.depth() {
            1 => None,
            _ => Some(self.carries(graph, prog)?),
        };

        let out = self
            .layout
            .variable(graph, "out", self.input.dtype(), self.sizes)?;
        let step = graph.compute_set("sums");
        for (stack, cell) in self.layout.cells() {
            let (entries, shape) = self.cell(stack, &cell.entries);
            let first_block = cell.entries.start;
            let vertex = RunningSums {
                input: stack.of(self.input, &entries)?,
                carries: match &carries {
                    Some(carries) => stack.of(carries, &(first_block..first_block + 1))?,
                    None => self.input.slice(0..0)?,
                },
                sums: stack.of(&out, &entries)?,
                shape,
                exclusive: self.params.exclusive,
            };
            graph.map_to_tile(&vertex.sums, cell.tile)?;
            graph.add_vertex(step, cell.tile, vertex)?;
        }
        prog.add(step);
        Ok(out)
    }

    /// For each block, the sum of those before it.
    fn carries(&self, graph: &mut Graph, prog: &mut Sequence) -> Result<Tensor> {
        let [outer, entries, inner] = self.sizes;
        let blocks = entries.div_ceil(self.block_len);
        let dtype = self.input.dtype();
        let totals = self
            .layout
            .variable(graph, "totals", dtype, [outer, blocks, inner])?;
        let carries = self
            .layout
            .variable(graph, "carries", dtype, [outer, blocks, inner])?;

        let step = graph.compute_set("totals");
        for (stack, cell) in self.layout.cells() {
            let (entries, shape) = self.cell(stack, &cell.entries);
            let vertex = BlockTotals {
                input: stack.of(self.input, &entries)?,
                totals: stack.of(&totals, &cell.entries)?,
                shape,
            };
            graph.map_to_tile(&vertex.totals, cell.tile)?;
            graph.add_vertex(step, cell.tile, vertex)?;
        }
        prog.add(step);

        let step = graph.compute_set("carries");
        for stack in &self.layout.stacks {
            let vertex = RunningSums {
                input: stack.of(&totals, &(0..blocks))?,
                carries: totals.slice(0..0)?,
                sums: stack.of(&carries, &(0..blocks))?,
                shape: ScanShape {
                    entries: blocks,
                    width: stack.inner.len(),
                    block_len: blocks,
                    reverse: false,
                    dtype,
                },
                exclusive: true,
            };
            let tile = stack.cells[0].tile;
            graph.map_to_tile(&vertex.sums, tile)?;
            graph.add_vertex(step, tile, vertex)?;
        }
        prog.add(step);
        Ok(carries)
    }

    /// The entries of some blocks of a stack, and how a kernel sees them.
    fn cell(&self, stack: &Stack, blocks: &Range<usize>) -> (Range<usize>, ScanShape) {
        let len = self.sizes[1];
        let turns = blocks.start * self.block_len..len.min(blocks.end * self.block_len);
        let shape = ScanShape {
            entries: turns.len(),
            width: stack.inner.len(),
            block_len: self.block_len,
            reverse: self.params.reverse,
            dtype: self.input.dtype(),
        };
        match self.params.reverse {
            true => (len - turns.end..len - turns.start, shape),
            false => (turns, shape),
        }
    }
}

/// The input's own layout, if that gives each tile whole columns, and is no slower than the plan.
fn whole_columns(
    graph: &Graph,
    input: &Tensor,
    blocks: usize,
    plan: &CumsumPlan,
) -> Option<Layout> {
    let target = graph.target();
    if target.is_host() {
        return None;
    }
    let mut layout = Layout::following(graph, input).filter(|layout| layout.depth() == 1)?;

    let entries = input.shape()[1];
    let mut cycles = vec![0; target.num_tiles()];
    for stack in &mut layout.stacks {
        let shape = ScanShape {
            entries,
            width: stack.inner.len(),
            block_len: block_len(entries),
            reverse: false,
            dtype: input.dtype(),
        };
        let cell = &mut stack.cells[0];
        cell.entries = 0..blocks;
        cycles[cell.tile] += RunningSums::worker_cycles(target, shape, stack.outer.len());
    }
    let slowest = target.compute_cycles(cycles.into_iter().max()?);
    (slowest <= plan.cycles).then_some(layout)
}
