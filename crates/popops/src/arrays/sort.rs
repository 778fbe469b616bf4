//! The graphs behind the calls that sort arrays.

use poplar_sim::{Builder, Operation, Result, Tensor, require};

use crate::sort::{SortParams, argsort, create_sort_input, sort, sort_key_value};
use crate::topk::{TopKParams, create_top_k_input, top_k};

#[derive(Clone, PartialEq)]
pub(super) struct Sort(pub(super) SortParams);

#[derive(Clone, PartialEq)]
pub(super) struct Argsort(pub(super) SortParams);

#[derive(Clone, PartialEq)]
pub(super) struct SortKeyValue(pub(super) SortParams);

#[derive(Clone, PartialEq)]
pub(super) struct SelectTopK(pub(super) TopKParams);

impl Operation for Sort {
    fn build(&self, builder: &mut Builder<'_>) -> Result<()> {
        let keys = sort_input(builder, 0, "keys", &self.0)?;
        let sorted = sort(&mut builder.graph, &mut builder.prog, &keys, &self.0)?;
        builder.output("keys", &sorted)
    }
}

impl Operation for Argsort {
    fn build(&self, builder: &mut Builder<'_>) -> Result<()> {
        let keys = sort_input(builder, 0, "keys", &self.0)?;
        let indices = argsort(&mut builder.graph, &mut builder.prog, &keys, &self.0)?;
        builder.output("indices", &indices)
    }
}

impl Operation for SortKeyValue {
    fn build(&self, builder: &mut Builder<'_>) -> Result<()> {
        let key_shape = builder.shape(0)?;
        let value_shape = builder.shape(1)?;
        require!(
            key_shape == value_shape,
            "sort",
            "the keys have shape {key_shape:?}, but the values have shape {value_shape:?}"
        );

        let keys = sort_input(builder, 0, "keys", &self.0)?;
        let values = sort_input(builder, 1, "values", &self.0)?;
        let sorted = sort_key_value(
            &mut builder.graph,
            &mut builder.prog,
            &keys,
            &values,
            &self.0,
        )?;
        builder.output("keys", &sorted.keys)?;
        builder.output("values", &sorted.values)
    }
}

impl Operation for SelectTopK {
    fn build(&self, builder: &mut Builder<'_>) -> Result<()> {
        let dtype = builder.dtype(0)?;
        let shape = builder.shape(0)?;
        let keys = builder.placed_input(0, "input", |graph| {
            create_top_k_input(graph, "input", dtype, shape, &self.0)
        })?;

        let best = top_k(&mut builder.graph, &mut builder.prog, &keys, &self.0)?;
        builder.output("values", &best.values)?;
        builder.output("indices", &best.indices)
    }
}

/// An input that lies where a sort wants it.
fn sort_input(
    builder: &mut Builder<'_>,
    input: usize,
    name: &str,
    params: &SortParams,
) -> Result<Tensor> {
    let dtype = builder.dtype(input)?;
    let shape = builder.shape(input)?;
    builder.placed_input(input, name, |graph| {
        create_sort_input(graph, name, dtype, shape, params)
    })
}
