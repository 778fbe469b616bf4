//! The graph behind the calls that make random arrays.

use codelets::random::Distribution;
use poplar_sim::{AnyArray, Builder, DType, Operation, Result, Runner};

use crate::random::draw;

#[derive(Clone, PartialEq)]
struct RandomArray {
    dtype: DType,
    shape: Vec<usize>,
    distribution: Distribution,
}

/// The seed is an input, so another one needs no new graph.
pub(super) fn first_draw(
    runner: &mut Runner,
    dtype: DType,
    shape: &[usize],
    seed: u64,
    distribution: Distribution,
) -> Result<AnyArray> {
    let operation = RandomArray {
        dtype,
        shape: shape.to_vec(),
        distribution,
    };
    let state = [seed, 0];
    runner
        .run(&operation, &[ndarray::aview1(&state).into()])?
        .take("out")
}

impl Operation for RandomArray {
    fn build(&self, builder: &mut Builder<'_>) -> Result<()> {
        let state = builder.input(0, "state")?.typed()?;
        let Builder { graph, prog, .. } = builder;
        let out = graph.variable_of("out", self.dtype, &self.shape)?;
        graph.map_linearly(&out)?;

        draw(graph, prog, &state, &out, self.distribution)?;
        builder.output("out", &out)
    }
}
