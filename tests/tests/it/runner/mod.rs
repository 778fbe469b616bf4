//! The `Runner`, mostly through two small operations of its own.

mod arrays;
mod cache;
mod extents;
mod threads;

use poplar_sim::prelude::*;
use poplar_sim::{Builder, Operation, Result};

/// Gives its input back, in row-major order.
#[derive(Clone, PartialEq)]
struct Echo;

impl Operation for Echo {
    fn build(&self, builder: &mut Builder<'_>) -> Result<()> {
        let input = builder.input(0, "input")?;
        builder.output("echo", &input)
    }
}

/// Sums each entry of `[batch, time, width]`, whose time varies. Each frame counts once more than
/// the one before, so one out of place shows.
#[derive(Clone, PartialEq)]
struct WeightedSums {
    /// Whether a vertex takes its entry as one vector, or as a list of frames.
    as_vector: bool,
}

codelet! {
    struct WeighFrames {
        vector: Input<i64>,
        list: InputList<i64>,
        frames: InputScalar<u32>,
        width: Param<usize>,
        sum: OutputScalar<i64>,
    }
}

impl Codelet for WeighFrames {
    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let frames = v.vector.chunks(v.width).chain(v.list);
        let weighted = frames.zip(1..=i64::from(v.frames));
        *v.sum = weighted
            .map(|(frame, weight)| weight * frame.iter().sum::<i64>())
            .sum();
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, _: &Target) -> u64 {
        (n.vector + n.list.elements) as u64
    }
}

impl Operation for WeightedSums {
    fn build(&self, builder: &mut Builder<'_>) -> Result<()> {
        let data = builder.input(0, "data")?.typed::<i64>()?;
        let [batch, time, width] = data.shape().try_into().expect("three axes");
        let frames = match builder.extent()? {
            Some(extent) => extent,
            None => builder.graph.scalar_constant("frames", time as u32, 0)?,
        };

        let graph = &mut builder.graph;
        let sums = graph.variable_on::<i64>("sums", [batch], 0)?;
        let step = graph.compute_set("weigh");
        for entry in 0..batch {
            let all = data.index(entry)?;
            let none = all.slice(0..0)?;
            let (vector, list) = if self.as_vector {
                (all, none)
            } else {
                (none, all)
            };
            let vertex = WeighFrames {
                vector,
                list: TensorList::rows(&list),
                frames: frames.clone(),
                width,
                sum: sums.index(entry)?,
            };
            graph.add_vertex(step, entry % graph.target().num_tiles(), vertex)?;
        }
        builder.prog.add(step);
        builder.output("sums", &sums)
    }

    fn varying_axis(&self, _: usize) -> Option<usize> {
        Some(1)
    }
}
