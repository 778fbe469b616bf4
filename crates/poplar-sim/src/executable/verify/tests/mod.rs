//! Shows that the verifier works, by corrupting a valid executable and asking it again.

mod corruptions;
mod random;

use fearless_simd::Simd;

use super::check;
use super::flaw::Flaw;
use crate::codelet::{Codelet, Context, Input, InputList, OutputList, Scratch, Sizes, View};
use crate::compile::compile;
use crate::error::{Fault, Result};
use crate::executable::Executable;
use crate::graph::Graph;
use crate::ids::{BufferId, StepId};
use crate::program::{Program, Sequence};
use crate::target::Target;
use crate::tensor::TensorList;

/// Each variable of the sample is a square of `u32`s with this side.
const SIDE: usize = 12;

// The sample's variables, steps, and the fields of each of its vertices.
const INPUT: BufferId = BufferId::new(0);
const MIDDLE: BufferId = BufferId::new(1);
const OUTPUT: BufferId = BufferId::new(2);

const COMPUTE: StepId = StepId::new(0);
const COPY: StepId = StepId::new(1);
const HOST_WRITE: StepId = StepId::new(2);
const HOST_READ: StepId = StepId::new(3);

const GATHERED: usize = 0;
const EMPTY: usize = 1;
const SOURCES: usize = 2;
const RESULTS: usize = 3;
const FIRST_SCRATCH: usize = 4;
const SECOND_SCRATCH: usize = 5;

crate::codelet! {
    /// Has a field of each kind. It is never run.
    struct Assorted {
        gathered: Input<u32>,
        empty: Input<u32>,
        sources: InputList<u32>,
        results: OutputList<u32>,
        first_scratch: Scratch<u32>,
        second_scratch: Scratch<u32>,
    }
}

impl Codelet for Assorted {
    fn compute<S: Simd>(_: S, _: &mut Context, _: View<'_, Self>) -> Result<(), Fault> {
        Ok(())
    }

    fn cycles(_: Sizes<'_, Self>, _: &Target) -> u64 {
        1
    }
}

/// A valid executable. Two vertices read the input, and each writes half of the columns of the
/// middle. That is then transposed into the output.
fn sample() -> Executable {
    let build = || {
        let mut graph = Graph::new(Target::mk2());
        let input = graph.variable_on::<u32>("input", [SIDE, SIDE], 0)?;
        let middle = graph.variable_on::<u32>("middle", [SIDE, SIDE], 1)?;
        let output = graph.variable_on::<u32>("output", [SIDE, SIDE], 2)?;
        graph.host_write("input", &input)?;
        graph.host_read("output", &output)?;

        let set = graph.compute_set("assorted");
        for tile in 0..2 {
            let half = tile * SIDE / 2..(tile + 1) * SIDE / 2;
            let mut sources = TensorList::rows(&input.slice(0..2)?);
            sources.push(&input.index(5)?);
            let vertex = Assorted {
                gathered: input.index_axis(1, tile)?,
                empty: input.slice(0..0)?,
                sources,
                results: TensorList::rows(&middle.slice_axis(1, half)?),
                first_scratch: 4,
                second_scratch: 4,
            };
            graph.add_vertex(set, tile, vertex)?;
        }

        let mut program = Sequence::new();
        program.add(set);
        program.add(Program::copy(&middle.transpose()?, &output));
        compile(graph, &[program.into()], false)
    };
    build().expect("the sample is valid")
}

fn flaw_of(executable: &Executable) -> Option<Flaw> {
    check(executable).err().map(|(_, flaw)| flaw)
}
