//! The greatest element along an axis, with its index.
//!
//! Many rows are shared out whole. Few long rows are cut into segments, whose winners meet in later rounds.
//! Each vertex runs where the middle of its input lies, unless that tile has one already.

use std::collections::BTreeSet;

use codelets::argmax::{ArgMax, Ranked, cycles};
use poplar_sim::mapping::Split;
use poplar_sim::{DType, Error, Graph, Result, Sequence, Target, Tensor, TensorList, f16, require};

const OPERATION: &str = "max_and_argmax";

/// The result of [`max_and_argmax`]. Both have the input's shape without the axis.
#[derive(Clone, Debug)]
pub struct MaxAndArgMax {
    /// The greatest elements, in the input's type.
    pub values: Tensor,
    /// Their positions along the axis.
    pub indices: Tensor<u32>,
}

/// The greatest element along an axis, and its index. NaN is greatest, −0 equals +0, and the lowest index
/// wins a tie.
///
/// ```
/// use poplar_sim::prelude::*;
///
/// let (mut graph, mut prog) = (Graph::new(Target::mk2()), Sequence::new());
/// let scores = graph.constant("scores", [2, 3], &[0.1f32, 0.7, 0.7, 0.9, 0.0, 0.1])?;
/// graph.map_linearly(&scores)?;
/// let best = popnn::max_and_argmax(&mut graph, &mut prog, &scores, -1)?;
/// let classes = graph.host_read("classes", &best.indices)?;
///
/// let mut engine = graph.compile(prog)?;
/// engine.run()?;
/// assert_eq!(engine.read(&classes)?, [1, 0]);
/// # Ok::<(), poplar_sim::Error>(())
/// ```
///
/// # Errors
/// If the input is not mapped or is `bool`, or the axis is missing, empty or too long for `u32` indices.
pub fn max_and_argmax(
    graph: &mut Graph,
    prog: &mut Sequence,
    input: &Tensor,
    axis: isize,
) -> Result<MaxAndArgMax> {
    let graph = &mut *graph.scope(OPERATION);
    let axis = input.axis(OPERATION, axis)?;
    let mut shape = input.shape().to_vec();
    let len = shape.remove(axis);
    require!(
        len > 0,
        OPERATION,
        "axis {axis} is empty, so it has no greatest element"
    );
    require!(
        u32::try_from(len).is_ok(),
        OPERATION,
        "axis {axis} has {len} entries, too many for uint32 indices"
    );
    graph.regions(input)?;

    let rows = input
        .dim_roll(axis, shape.len())?
        .reshape([input.len() / len, len])?;
    let MaxAndArgMax { values, indices } = match input.dtype() {
        DType::F16 => tournament::<f16>(graph, prog, &rows),
        DType::F32 => tournament::<f32>(graph, prog, &rows),
        DType::I32 => tournament::<i32>(graph, prog, &rows),
        DType::U32 => tournament::<u32>(graph, prog, &rows),
        DType::I64 => tournament::<i64>(graph, prog, &rows),
        DType::U64 => tournament::<u64>(graph, prog, &rows),
        DType::Bool => Err(Error::argument(
            OPERATION,
            "it takes numbers, not bool; `cast` the input",
        )),
        other => unimplemented!("no kernel takes {other} yet"),
    }?;
    Ok(MaxAndArgMax {
        values: values.reshape(&shape)?,
        indices: indices.reshape(&shape)?,
    })
}

/// The rows and the columns that one vertex takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Share {
    rows: usize,
    len: usize,
}

/// Cuts rows over the tiles that would be idle, into the segments for which this round and one more cost
/// least.
fn plan(target: &Target, rows: usize, len: usize, dtype: DType) -> Share {
    let round = |rows: usize, len: usize| {
        target.exchange_cycles((rows * len * dtype.size()) as u64)
            + target.compute_cycles(cycles(rows, len, target))
    };
    let whole = Share {
        rows: rows.div_ceil(target.num_tiles()).max(1),
        len,
    };
    let most = (target.num_tiles() / rows.max(1)).min(len / 2);
    let cuts = (2..=most).map(|segments| {
        (
            round(1, len.div_ceil(segments)) + round(1, segments),
            segments,
        )
    });
    match cuts.min() {
        Some((cost, segments)) if cost < round(1, len) => Share {
            rows: 1,
            len: len.div_ceil(segments),
        },
        _ => whole,
    }
}

/// Plays rounds until each row has one winner.
fn tournament<T: Ranked>(
    graph: &mut Graph,
    prog: &mut Sequence,
    matrix: &Tensor,
) -> Result<MaxAndArgMax> {
    let (mut values, mut indices) = round(graph, prog, &matrix.typed::<T>()?, None)?;
    while values.shape()[1] > 1 {
        (values, indices) = round(graph, prog, &values, Some(&indices))?;
    }
    Ok(MaxAndArgMax {
        values: values.untyped(),
        indices,
    })
}

/// The winners of each row's segments, and their indices.
fn round<T: Ranked>(
    graph: &mut Graph,
    prog: &mut Sequence,
    matrix: &Tensor<T>,
    labels: Option<&Tensor<u32>>,
) -> Result<(Tensor<T>, Tensor<u32>)> {
    let (rows, len) = (matrix.shape()[0], matrix.shape()[1]);
    let share = plan(graph.target(), rows, len, T::DTYPE);
    let segments = Split::among(len.div_ceil(share.len)).parts(len);
    let shape = [rows, segments.len()];
    let (values, indices) = (
        graph.variable::<T>("values", shape)?,
        graph.variable::<u32>("indices", shape)?,
    );
    let step = graph.compute_set(if labels.is_some() { "winners" } else { "scan" });

    let mut idle: BTreeSet<_> = (0..graph.target().num_tiles()).collect();
    for rows in Split::among(rows.div_ceil(share.rows)).parts(rows) {
        for (segment, columns) in segments.clone().enumerate() {
            let (block, winners) = (
                [rows.clone(), columns.clone()],
                [rows.clone(), segment..segment + 1],
            );
            let part = matrix.slice_leading(block.clone())?;
            let home = graph.regions(&part.flatten().index(part.len() / 2)?)?[0].tile();
            let tile = idle
                .range(home..)
                .chain(idle.last())
                .next()
                .copied()
                .unwrap_or(home);
            idle.remove(&tile);

            let labels = labels
                .map(|labels| labels.slice_leading(block))
                .transpose()?;
            let vertex = ArgMax {
                rows: TensorList::rows(&part),
                labels: labels.as_ref().map(TensorList::rows).unwrap_or_default(),
                first: columns.start as u32,
                values: values.slice_leading(winners.clone())?,
                indices: indices.slice_leading(winners)?,
            };
            graph.map_to_tile(&vertex.values, tile)?;
            graph.map_to_tile(&vertex.indices, tile)?;
            graph.add_vertex(step, tile, vertex)?;
        }
    }
    prog.add(step);
    Ok((values, indices))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_few_long_rows_are_cut() {
        let plan = |rows, len| plan(&Target::mk2(), rows, len, DType::F32);
        assert_eq!(
            plan(14720, 1000),
            Share {
                rows: 10,
                len: 1000
            }
        );
        assert_eq!(plan(4, 30), Share { rows: 1, len: 30 });
        assert_eq!(plan(64, 46000), Share { rows: 1, len: 2000 });
    }
}
