//! Reductions over any axes of any view.
//!
//! The input is seen as a matrix with a column for each result. Every tile first reduces what it
//! holds, which leaves it one *partial* for each column that it has part of. Further stages bring
//! each column's partials together:
//!
//! ```text
//!            input       partials     output
//! tile 0     a b a b     a b  ─┐
//! tile 1     a b a b     a b  ─┼──►   a b
//! tile 2     a b         a b  ─┘
//! ```
//!
//! | module | job |
//! | --- | --- |
//! | `params` | checks the axes and the types |
//! | `canonical` | views the input as the matrix |
//! | `pattern`, `task` | describe a tile's share in strides, as the work of one vertex |
//! | `blocks` | on `host`, cuts the matrix into fixed blocks instead |
//! | `partials`, `stages` | list the tasks of each later stage |
//! | `plan`, `route` | choose those stages by their cycles |
//! | `wire` | adds them to the graph |
//! | `placement` | apart from all this, maps a runner's input to suit its reduction |
//!
//! Invariant: the input is never remapped, and each of its elements is read by exactly one vertex.

mod blocks;
mod canonical;
mod params;
mod partials;
mod pattern;
mod placement;
mod plan;
mod route;
mod stages;
mod task;
mod wire;

use poplar_sim::{ComputeSet, Graph, Result, Sequence, Tensor, require};

use self::canonical::Canonical;
use self::params::OPERATION;
pub(crate) use self::params::default_type;
pub use self::params::{Accumulation, ReduceParams};
pub(crate) use self::placement::place_input;
use self::route::{Supersteps, route};
use self::wire::Routed;

/// One of the reductions of [`reduce_many`].
#[derive(Clone, Debug)]
pub struct Reduction {
    /// What to reduce.
    pub input: Tensor,
    /// How.
    pub params: ReduceParams,
    /// Where the result goes, as for [`reduce_into`]. `None` makes a new tensor.
    pub output: Option<Tensor>,
}

/// A new tensor of the input's shape without the reduced axes. Each result lies on the tile that
/// computes it.
///
/// Float sums are pairwise, and an empty reduction gives the operation's identity.
///
/// ```
/// use poplar_sim::prelude::*;
/// use popops::{ReduceOp, ReduceParams};
///
/// let mut graph = Graph::new(Target::mk2());
/// let mut prog = Sequence::new();
/// let x = graph.constant("x", [2, 3], &[1, 5, 2, 7, 0, 3])?;
/// graph.map_linearly(&x)?;
/// let params = ReduceParams::new(ReduceOp::Max, [-1]);
/// let maxima = popops::reduce(&mut graph, &mut prog, &x, &params)?;
/// let maxima = graph.host_read("maxima", &maxima.typed::<i32>()?)?;
///
/// let mut engine = graph.compile(prog)?;
/// engine.run()?;
/// assert_eq!(engine.read(&maxima)?, [5, 7]);
/// # Ok::<(), poplar_sim::Error>(())
/// ```
///
/// # Errors
/// If the input is not mapped, an axis is missing or repeated, the types do not suit the operation
/// or the scale, or `update` is set.
pub fn reduce(
    graph: &mut Graph,
    prog: &mut Sequence,
    input: &Tensor,
    params: &ReduceParams,
) -> Result<Tensor> {
    let reduction = Reduction {
        input: input.clone(),
        params: params.clone(),
        output: None,
    };
    Ok(reduce_many(graph, prog, &[reduction])?.remove(0))
}

/// [`reduce`], into a given tensor, which may have more or fewer axes of size 1. If that is not
/// wholly mapped, it is mapped as a new output would be.
///
/// # Errors
/// As [`reduce`], but `update` is allowed. Also if the output has another shape, cannot be written,
/// or shares elements with the input or the scale.
pub fn reduce_into(
    graph: &mut Graph,
    prog: &mut Sequence,
    input: &Tensor,
    params: &ReduceParams,
    output: &Tensor,
) -> Result<()> {
    let reduction = Reduction {
        input: input.clone(),
        params: params.clone(),
        output: Some(output.clone()),
    };
    reduce_many(graph, prog, &[reduction]).map(drop)
}

/// Runs independent reductions in as many supersteps as the longest takes alone, and returns their
/// outputs.
///
/// # Errors
/// As [`reduce`] and [`reduce_into`], or if an output shares elements with any other tensor of the
/// call.
pub fn reduce_many(
    graph: &mut Graph,
    prog: &mut Sequence,
    reductions: &[Reduction],
) -> Result<Vec<Tensor>> {
    let mut compute_sets = Vec::new();
    let outputs = reduce_in_sets(graph, &mut compute_sets, reductions)?;
    for compute_set in compute_sets {
        prog.add(compute_set);
    }
    Ok(outputs)
}

/// [`reduce_many`] into the caller's compute sets, so that other vertices can share its supersteps.
///
/// Stage `i` goes into `compute_sets[i]`, and the list grows if it is too short. The caller must
/// execute them all, in order. The inputs are read in the first, and the outputs are ready after
/// the last.
///
/// ```
/// use poplar_sim::prelude::*;
/// use popops::{ReduceOp, ReduceParams, Reduction};
///
/// let mut graph = Graph::new(Target::mk2());
/// let x = graph.constant("x", [3], &[4, 9, 2])?;
/// graph.map_linearly(&x)?;
///
/// let mut compute_sets = vec![graph.compute_set("statistics")];
/// let mut results = Vec::new();
/// for op in [ReduceOp::Min, ReduceOp::Max] {
///     let reduction = Reduction {
///         input: x.untyped(),
///         params: ReduceParams::all(op),
///         output: None,
///     };
///     let outputs = popops::reduce_in_sets(&mut graph, &mut compute_sets, &[reduction])?;
///     results.extend(outputs);
/// }
/// let range = graph.host_read("range", &Tensor::stack(&results)?.typed::<i32>()?)?;
///
/// let mut prog = Sequence::new();
/// for compute_set in compute_sets {
///     prog.add(compute_set);
/// }
/// let mut engine = graph.compile(prog)?;
/// engine.run()?;
/// assert_eq!(engine.read(&range)?, [2, 9]);
/// # Ok::<(), poplar_sim::Error>(())
/// ```
///
/// # Errors
/// As [`reduce_many`], or if a compute set belongs to another graph.
pub fn reduce_in_sets(
    graph: &mut Graph,
    compute_sets: &mut Vec<ComputeSet>,
    reductions: &[Reduction],
) -> Result<Vec<Tensor>> {
    let graph = &mut *graph.scope(OPERATION);
    check_independent(reductions)?;

    let mut supersteps = Supersteps::default();
    let routed = reductions
        .iter()
        .map(|reduction| prepare(graph, reduction, &mut supersteps))
        .collect::<Result<Vec<_>>>()?;

    let longest = routed.iter().map(|one| one.stages.len()).max();
    for number in compute_sets.len()..longest.unwrap_or(0) {
        compute_sets.push(graph.compute_set(&superstep_name(&routed, number)));
    }
    for one in &routed {
        one.wire(graph, compute_sets)?;
    }
    Ok(routed.into_iter().map(|one| one.output).collect())
}

/// The kinds of stage that run in a superstep, joined by `+`.
fn superstep_name(routed: &[Routed], number: usize) -> String {
    let stages = routed.iter().filter_map(|one| one.stages.get(number));
    let mut names: Vec<_> = stages.map(|stage| stage.kind.name()).collect();
    names.sort_unstable();
    names.dedup();
    names.join("+")
}

/// Checks one reduction, makes its output if need be, and chooses its stages.
fn prepare<'a>(
    graph: &mut Graph,
    reduction: &'a Reduction,
    supersteps: &mut Supersteps,
) -> Result<Routed<'a>> {
    let input = &reduction.input;
    let params = &reduction.params;
    let reduced = params.reduced_axes(input)?;
    let types = params.types(input.dtype(), reduction.output.as_ref().map(Tensor::dtype))?;
    // The plan for `host` never looks at the mapping, so this is where a missing one is reported.
    if graph.target().is_host() {
        graph.regions(input)?;
    }

    let canonical = Canonical::new(input, &reduced)?;
    let output = match &reduction.output {
        Some(output) => {
            check_output(graph, input, &reduced, output)?;
            output.clone()
        }
        None => {
            require!(
                !params.update,
                OPERATION,
                "there is no output to update; use `reduce_into`"
            );
            canonical.new_output(graph, types.output)?
        }
    };

    let results = canonical.by_column(&output)?;
    let is_mapped = graph.is_mapped(&results);
    let mapped_results = is_mapped.then_some(&results);
    let stages = route(graph, &canonical, types, mapped_results, supersteps)?;
    Ok(Routed {
        params,
        types,
        elements: canonical.elements,
        output,
        results,
        maps_results: !is_mapped,
        stages,
    })
}

fn check_output(graph: &Graph, input: &Tensor, reduced: &[bool], output: &Tensor) -> Result<()> {
    let kept_axes = (0..input.rank()).filter(|&axis| !reduced[axis]);
    let shape: Vec<_> = kept_axes.map(|axis| input.shape()[axis]).collect();
    let squeezed = |shape: &[usize]| Vec::from_iter(shape.iter().copied().filter(|&n| n != 1));
    require!(
        squeezed(&shape) == squeezed(output.shape()),
        OPERATION,
        "the result has shape {shape:?}, and the output {:?}",
        output.shape()
    );
    graph.check_writeable(OPERATION, output)
}

/// The reductions run at once, so none may write what another, or it itself, reads or writes.
fn check_independent(reductions: &[Reduction]) -> Result<()> {
    for (i, writer) in reductions.iter().enumerate() {
        let Some(output) = &writer.output else {
            continue;
        };
        for (j, other) in reductions.iter().enumerate() {
            let tensors = [
                ("input", Some(&other.input)),
                ("scale", other.params.any_scale()),
                ("output", other.output.as_ref().filter(|_| i < j)),
            ];
            for (role, tensor) in tensors {
                require!(
                    !tensor.is_some_and(|tensor| tensor.overlaps(output)),
                    OPERATION,
                    "output {i} shares elements with {role} {j}; reduce into a new tensor"
                );
            }
        }
    }
    Ok(())
}
