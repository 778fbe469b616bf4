//! The graph behind the call that pads an array.

use poplar_sim::{Builder, Operation, Program, Result};

use crate::pad::{PadParams, pad};

#[derive(Clone, PartialEq)]
pub(super) struct PadArray(pub(super) PadParams);

impl Operation for PadArray {
    fn build(&self, builder: &mut Builder<'_>) -> Result<()> {
        let input = builder.input(0, "input")?;
        let padded = pad(&mut builder.graph, &input, &self.0)?;

        // Left to the builder, the copy of each border would lie where its source does.
        let out = builder
            .graph
            .variable_of("out", padded.dtype(), padded.shape())?;
        builder.graph.map_linearly(&out)?;
        builder.prog.add(Program::copy(&padded, &out));
        builder.output("out", &out)
    }
}
