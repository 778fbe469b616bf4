//! The greatest element along an axis, with its index.
//!
//! Many rows are shared out whole. Few long rows are cut into segments, whose winners meet in later
//! rounds. Each vertex runs where the middle of its input lies, unless that tile has one already.
//!
//! ```text
//! scan      3 9 1 | 4 4 2 | 9 0 5      each segment gives its winner and that winner's index
//! winners   9 at 1, 4 at 3, 9 at 6     they are in order, so a tie still goes to the lower index
//! result    9 at 1
//! ```

use std::collections::BTreeSet;

use codelets::argmax::{ArgMax, cycles};
use poplar_sim::mapping::Split;
use poplar_sim::{DType, Graph, Result, Sequence, Target, Tensor, TensorList, require};

const OPERATION: &str = "max_and_argmax";

/// The result of [`max_and_argmax`]. Both have the input's shape without the axis.
#[derive(Clone, Debug)]
pub struct MaxAndArgMax {
    /// The greatest elements, in the input's type.
    pub values: Tensor,
    /// Their positions along the axis.
    pub indices: Tensor<u32>,
}

/// The greatest element along an axis, and its index. NaN is greatest, −0 equals +0, and the lowest
/// index wins a tie.
///
/// ```
/// use poplar_sim::prelude::*;
///
/// let mut graph = Graph::new(Target::mk2());
/// let mut prog = Sequence::new();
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
/// If the input is not mapped, or the axis is missing, empty or too long for `u32` indices.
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
    let mut winners = play_round(graph, prog, &rows, None)?;
    while winners.values.shape()[1] > 1 {
        winners = play_round(graph, prog, &winners.values, Some(&winners.indices))?;
    }

    Ok(MaxAndArgMax {
        values: winners.values.reshape(&shape)?,
        indices: winners.indices.reshape(&shape)?,
    })
}

/// The rows and the columns that one vertex takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct VertexShare {
    rows: usize,
    len: usize,
}

/// Cuts rows over the tiles that would be idle, into the segments for which this round and one more
/// cost least.
fn plan(target: &Target, rows: usize, len: usize, dtype: DType) -> VertexShare {
    let round_over = |len: usize| {
        let fetch = target.exchange_cycles((len * dtype.size()) as u64);
        fetch + target.compute_cycles(cycles(target, dtype, 1, len))
    };
    let two_rounds = |segments: usize| round_over(len.div_ceil(segments)) + round_over(segments);

    let most_segments = (target.num_tiles() / rows.max(1)).min(len / 2);
    match (2..=most_segments).min_by_key(|&segments| two_rounds(segments)) {
        Some(segments) if two_rounds(segments) < round_over(len) => VertexShare {
            rows: 1,
            len: len.div_ceil(segments),
        },
        _ => VertexShare {
            rows: rows.div_ceil(target.num_tiles()).max(1),
            len,
        },
    }
}

/// The winners of each row's segments, as `[rows, segments]`. `labels` has the indices of a matrix
/// that holds an earlier round's winners.
fn play_round(
    graph: &mut Graph,
    prog: &mut Sequence,
    matrix: &Tensor,
    labels: Option<&Tensor<u32>>,
) -> Result<MaxAndArgMax> {
    let rows = matrix.shape()[0];
    let len = matrix.shape()[1];
    let dtype = matrix.dtype();
    let share = plan(graph.target(), rows, len, dtype);
    let segments = Split::among(len.div_ceil(share.len)).parts(len);

    let shape = [rows, segments.len()];
    let values = graph.variable_of("values", dtype, shape)?;
    let indices = graph.variable::<u32>("indices", shape)?;
    let compute_set = graph.compute_set(if labels.is_some() { "winners" } else { "scan" });

    let mut idle: BTreeSet<_> = (0..graph.target().num_tiles()).collect();
    for rows in Split::among(rows.div_ceil(share.rows)).parts(rows) {
        for (segment, columns) in segments.clone().enumerate() {
            let read = [rows.clone(), columns.clone()];
            let written = [rows.clone(), segment..segment + 1];
            let part = matrix.slice_leading(read.clone())?;
            let vertex = ArgMax {
                rows: TensorList::rows(&part),
                labels: match labels {
                    Some(labels) => TensorList::rows(&labels.slice_leading(read)?),
                    None => TensorList::new(),
                },
                first: columns.start as u32,
                dtype,
                values: values.slice_leading(written.clone())?,
                indices: indices.slice_leading(written)?,
            };

            let tile = take_tile_near(graph, &part, &mut idle)?;
            graph.map_to_tile(&vertex.values, tile)?;
            graph.map_to_tile(&vertex.indices, tile)?;
            graph.add_vertex(compute_set, tile, vertex)?;
        }
    }

    prog.add(compute_set);
    Ok(MaxAndArgMax { values, indices })
}

/// The first idle tile from the one that holds the middle of `part`, or else the last idle one.
fn take_tile_near(graph: &Graph, part: &Tensor, idle: &mut BTreeSet<usize>) -> Result<usize> {
    let middle = part.flatten().index(part.len() / 2)?;
    let home = graph.regions(&middle)?[0].tile();

    let nearest = idle.range(home..).next().or(idle.last());
    let tile = nearest.copied().unwrap_or(home);
    idle.remove(&tile);
    Ok(tile)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_few_long_rows_are_cut() {
        let plan = |rows, len| plan(&Target::mk2(), rows, len, DType::F32);
        assert_eq!(
            plan(14720, 1000),
            VertexShare {
                rows: 10,
                len: 1000
            }
        );
        assert_eq!(plan(4, 30), VertexShare { rows: 1, len: 30 });
        assert_eq!(plan(64, 46000), VertexShare { rows: 1, len: 2000 });
    }
}
