//! Reductions over any axes of any view.
//!
//! The input is seen as a matrix with a column for each result (`canonical`). Each tile's share of it becomes
//! strided patterns (`pattern`), lined up into the task of one vertex (`task`); on `host`, fixed blocks take
//! the tiles' place (`blocks`). `route` then picks among the four `stages`, with the costs of `plan`, and
//! `wire` adds them to the graph.
//!
//! Invariant: the input is never remapped, and each of its elements is read by exactly one vertex.

mod blocks;
mod canonical;
mod params;
mod partials;
mod pattern;
mod plan;
mod route;
mod stages;
mod task;
mod wire;

use poplar_sim::{Graph, Result, Sequence, Tensor, require};

use self::canonical::Canonical;
use self::params::OPERATION;
pub use self::params::{Accumulation, ReduceParams};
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

/// A new tensor of the input's shape without the reduced axes. Each result lies on the tile that computes it.
///
/// Float sums are pairwise, and an empty reduction gives the operation's identity.
///
/// ```
/// use poplar_sim::prelude::*;
/// use popops::{ReduceOp, ReduceParams};
///
/// let (mut graph, mut prog) = (Graph::new(Target::mk2()), Sequence::new());
/// let x = graph.constant("x", [2, 3], &[1, 5, 2, 7, 0, 3])?;
/// graph.map_linearly(&x)?;
/// let maxima = popops::reduce(&mut graph, &mut prog, &x, &ReduceParams::new(ReduceOp::Max, [-1]))?;
/// let maxima = graph.host_read("maxima", &maxima.typed::<i32>()?)?;
///
/// let mut engine = graph.compile(prog)?;
/// engine.run()?;
/// assert_eq!(engine.read(&maxima)?, [5, 7]);
/// # Ok::<(), poplar_sim::Error>(())
/// ```
///
/// # Errors
/// If the input is not mapped, an axis is missing or repeated, the types do not suit the operation or the
/// scale, or `update` is set.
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

/// [`reduce`], into a given tensor, which may have more or fewer axes of size 1. If that is not wholly
/// mapped, it is mapped as a new output would be.
///
/// # Errors
/// As [`reduce`], but `update` is allowed. Also if the output has another shape, cannot be written, or shares
/// elements with the input or the scale.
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

/// Runs independent reductions in as many supersteps as the longest takes alone, and returns their outputs.
///
/// # Errors
/// As [`reduce`] and [`reduce_into`], or if an output shares elements with any other tensor of the call.
pub fn reduce_many(
    graph: &mut Graph,
    prog: &mut Sequence,
    reductions: &[Reduction],
) -> Result<Vec<Tensor>> {
    let graph = &mut *graph.scope(OPERATION);
    check_independent(reductions)?;
    let mut supersteps = Supersteps::default();
    let routed = reductions
        .iter()
        .map(|reduction| prepare(graph, reduction, &mut supersteps));
    let (outputs, routed): (Vec<_>, Vec<_>) = routed.collect::<Result<_>>()?;

    let mut steps = Vec::new();
    for i in 0..routed.iter().map(|one| one.stages.len()).max().unwrap_or(0) {
        let mut names: Vec<_> = routed
            .iter()
            .filter_map(|one| Some(one.stages.get(i)?.kind.name()))
            .collect();
        names.sort_unstable();
        names.dedup();
        steps.push(graph.compute_set(&names.join("+")));
    }
    routed.iter().try_for_each(|one| one.wire(graph, &steps))?;
    for step in steps {
        prog.add(step);
    }
    Ok(outputs)
}

/// Checks one reduction, and returns its output and its stages.
fn prepare<'a>(
    graph: &mut Graph,
    reduction: &'a Reduction,
    steps: &mut Supersteps,
) -> Result<(Tensor, Routed<'a>)> {
    let Reduction {
        input,
        params,
        output,
    } = reduction;
    let reduced = params.reduced_axes(input)?;
    let types = params.types(input.dtype(), output.as_ref().map(Tensor::dtype))?;
    // The plan for `host` never looks at the mapping, so this is where a missing one is reported.
    if graph.target().is_host() {
        graph.regions(input)?;
    }
    let canonical = Canonical::new(graph, input, &reduced)?;
    let output = match output {
        Some(output) => check_output(graph, input, &reduced, output).map(|()| output.clone())?,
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
    let mapped = graph.is_mapped(&results);
    let stages = route(graph, &canonical, types, mapped.then_some(&results), steps)?;
    Ok((
        output,
        Routed {
            params,
            types,
            elements: canonical.elements,
            results,
            maps_results: !mapped,
            stages,
        },
    ))
}

fn check_output(graph: &Graph, input: &Tensor, reduced: &[bool], output: &Tensor) -> Result<()> {
    let kept = input
        .shape()
        .iter()
        .zip(reduced)
        .filter(|&(_, &reduced)| !reduced);
    let shape: Vec<_> = kept.map(|(&size, _)| size).collect();
    let fits = shape
        .iter()
        .filter(|&&size| size != 1)
        .eq(output.shape().iter().filter(|&&size| size != 1));
    require!(
        fits,
        OPERATION,
        "the result has shape {shape:?}, and the output {:?}",
        output.shape()
    );
    graph.check_writeable(OPERATION, output)
}

fn check_independent(reductions: &[Reduction]) -> Result<()> {
    for (i, output) in reductions
        .iter()
        .enumerate()
        .filter_map(|(i, one)| Some((i, one.output.as_ref()?)))
    {
        for (
            j,
            Reduction {
                input,
                params,
                output: other,
            },
        ) in reductions.iter().enumerate()
        {
            let others = [
                ("input", Some(input)),
                ("scale", params.scale.as_deref()),
                ("output", other.as_ref().filter(|_| i < j)),
            ];
            for (role, tensor) in others {
                let shared = tensor.is_some_and(|tensor| tensor.overlaps(output));
                require!(
                    !shared,
                    OPERATION,
                    "output {i} shares elements with {role} {j}; reduce into a new tensor"
                );
            }
        }
    }
    Ok(())
}
