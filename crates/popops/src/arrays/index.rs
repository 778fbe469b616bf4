//! The graphs behind the calls that gather and scatter.

use poplar_sim::{Builder, Operation, Result, Tensor};

use crate::index::{GatherParams, ScatterParams, create_gather_table, gather, scatter};

#[derive(Clone, PartialEq)]
pub(super) struct GatherArray(pub(super) GatherParams);

#[derive(Clone, PartialEq)]
pub(super) struct ScatterArray(pub(super) ScatterParams);

impl Operation for GatherArray {
    fn build(&self, builder: &mut Builder<'_>) -> Result<()> {
        let indices = builder.input(1, "indices")?;
        let table = table(builder, &indices, self.0.axis)?;
        let out = gather(
            &mut builder.graph,
            &mut builder.prog,
            &table,
            &indices,
            &self.0,
        )?;
        builder.output("out", &out)
    }
}

impl Operation for ScatterArray {
    fn build(&self, builder: &mut Builder<'_>) -> Result<()> {
        let indices = builder.input(1, "indices")?;
        let updates = builder.input(2, "updates")?;
        let table = table(builder, &indices, self.0.axis)?;

        let Builder { graph, prog, .. } = builder;
        let out = scatter(graph, prog, &table, &indices, &updates, &self.0)?;
        builder.output("out", &out)
    }
}

/// The first input, laid out for these indices.
fn table(builder: &mut Builder<'_>, indices: &Tensor, axis: isize) -> Result<Tensor> {
    let dtype = builder.dtype(0)?;
    let shape = builder.shape(0)?;
    builder.placed_input(0, "table", |graph| {
        create_gather_table(
            graph,
            "table",
            dtype,
            shape,
            indices.len(),
            &GatherParams { axis },
        )
    })
}
