//! Compiles a map's expressions into one kernel, and adds a vertex for each share of the output.
//!
//! The result must be as if every input were read before any output is written. An input that *is*
//! an output, element for element, is safe to update where it lies. One that overlaps an output in
//! any other way is first copied.

use std::sync::Arc;

use codelets::elementwise::{Kernel, KernelBuilder, KernelFields, KernelSource};
use poplar_sim::{
    ComputeSet, DType, Error, Graph, Program, Region, Result, Sequence, Tensor, TensorList, require,
};

use super::operands::{MapInput, used_inputs};
use crate::batches::batches;
use crate::expr::{self, Expr, MAX_NODES};

/// The arguments of a map.
#[derive(Clone, Copy)]
pub(super) struct MapCall<'a> {
    pub exprs: &'a [Expr],
    pub inputs: &'a [&'a Tensor],
    /// One for each expression. They are writeable, disjoint and of one shape.
    pub outputs: &'a [&'a Tensor],
}

impl MapCall<'_> {
    /// Appends the map to `prog`, as a compute set of its own.
    pub(super) fn add_to_program(self, graph: &mut Graph, prog: &mut Sequence) -> Result<()> {
        if self.outputs.is_empty() {
            return Ok(());
        }

        let mut saves = Sequence::new();
        let wiring = MapWiring::new(graph, self, Some(&mut saves))?;
        let compute_set = graph.compute_set("apply");
        wiring.add_vertices(graph, compute_set)?;

        prog.add(saves).add(compute_set);
        Ok(())
    }

    /// Adds the map's vertices to a compute set. There must be an output.
    pub(super) fn add_to_set(self, graph: &mut Graph, compute_set: ComputeSet) -> Result<()> {
        MapWiring::new(graph, self, None)?.add_vertices(graph, compute_set)
    }
}

/// A map's kernel, and its tensors sorted into the fields of its vertices.
struct MapWiring<'a> {
    kernel: Kernel,
    inputs: Vec<MapInput>,
    /// The outputs that are only written, and then those that are inputs too.
    outputs: Vec<&'a Tensor>,
    first_updated: usize,
}

impl<'a> MapWiring<'a> {
    /// Any copies of inputs are appended to `saves`. If there is none, to need one is an error.
    fn new(graph: &mut Graph, call: MapCall<'a>, mut saves: Option<&mut Sequence>) -> Result<Self> {
        let nodes: usize = call.exprs.iter().map(Expr::node_count).sum();
        require!(
            nodes <= MAX_NODES,
            "map",
            "{nodes} values and operations are more than the limit of {MAX_NODES}"
        );

        // For each of the caller's inputs, where the kernel finds it, or the output that it is.
        let mut sources = vec![None; call.inputs.len()];
        let mut twins = vec![None; call.inputs.len()];
        let mut inputs = Vec::new();

        // An input that is not there is reported when the expression is compiled.
        for &index in used_inputs(call.exprs).range(..call.inputs.len()) {
            let mut input = MapInput::new(call.inputs[index], call.outputs[0].shape())?;
            let overlaps = |output: &&Tensor| output.overlaps(&input.tensor);

            if let Some(output) = call.outputs.iter().position(overlaps) {
                if is_twin(graph, &input, call.outputs[output])? {
                    twins[index] = Some(output);
                    continue;
                }
                input.tensor = save(graph, saves.as_deref_mut(), &input.tensor)?;
            }
            sources[index] = Some(input.source(inputs.len() as u16));
            inputs.push(input);
        }

        // The kernel numbers its updated outputs after the others.
        let is_updated = |&output: &usize| twins.contains(&Some(output));
        let mut order: Vec<_> = (0..call.outputs.len()).collect();
        order.sort_by_key(is_updated);
        for (source, twin) in sources.iter_mut().zip(&twins) {
            if let Some(row) = order.iter().position(|&output| Some(output) == *twin) {
                *source = Some(KernelSource::Output(row as u16));
            }
        }

        Ok(Self {
            kernel: compile(graph, call, &order, &sources)?,
            inputs,
            outputs: order.iter().map(|&output| call.outputs[output]).collect(),
            first_updated: order.partition_point(|output| !is_updated(output)),
        })
    }

    fn add_vertices(&self, graph: &mut Graph, compute_set: ComputeSet) -> Result<()> {
        let regions = graph.regions(self.outputs[0])?;
        if self.inputs.iter().any(MapInput::has_pattern) {
            for region in self.split_at_rows(regions) {
                let fields = self.broadcasting_fields(&region)?;
                let tile = region.tile();
                self.kernel.add_vertex(graph, compute_set, tile, fields)?;
            }
        } else {
            for (tile, batch) in batches(&regions) {
                let fields = self.plain_fields(batch)?;
                self.kernel.add_vertex(graph, compute_set, tile, fields)?;
            }
        }
        Ok(())
    }

    /// Cuts regions until each input follows one [pattern](MapInput::share) over each of them.
    fn split_at_rows(&self, mut regions: Vec<Region>) -> Vec<Region> {
        let mut row_lens: Vec<_> = self.inputs.iter().flat_map(MapInput::row_lens).collect();
        row_lens.sort_unstable();
        row_lens.dedup();

        for &len in row_lens.iter().rev() {
            let pieces = regions.iter().flat_map(|region| region.split_at_rows(len));
            regions = pieces.collect();
        }
        regions
    }

    /// The fields for some regions, when each input is full or a single element.
    fn plain_fields(&self, regions: &[Region]) -> Result<KernelFields> {
        let share = |input: &MapInput| {
            if input.is_full() {
                input.tensor.take_all(regions)
            } else {
                Ok(input.tensor.clone())
            }
        };
        let inputs = self.inputs.iter().map(share).collect::<Result<_>>()?;
        self.fields(regions, inputs)
    }

    fn broadcasting_fields(&self, region: &Region) -> Result<KernelFields> {
        let shares = self.inputs.iter().map(|input| input.share(region));
        let (inputs, patterns): (Vec<_>, Vec<_>) = shares.collect::<Result<_>>()?;

        let regions = std::slice::from_ref(region);
        Ok(KernelFields {
            patterns: patterns.into(),
            ..self.fields(regions, inputs.into_iter().collect())?
        })
    }

    fn fields(&self, regions: &[Region], inputs: TensorList) -> Result<KernelFields> {
        let share = |output: &&Tensor| output.take_all(regions);
        let (fresh, updated) = self.outputs.split_at(self.first_updated);
        Ok(KernelFields {
            inputs,
            patterns: Arc::default(),
            outputs: fresh.iter().map(share).collect::<Result<_>>()?,
            updated: updated.iter().map(share).collect::<Result<_>>()?,
            len: regions.iter().map(Region::len).sum(),
        })
    }
}

/// Whether an input is an output, element for element.
fn is_twin(graph: &Graph, input: &MapInput, output: &Tensor) -> Result<bool> {
    Ok(input.tensor.dtype() == output.dtype()
        && input.is_full()
        && graph.regions(&input.tensor).ok() == Some(graph.regions(output)?))
}

/// A copy of an input that the map will overwrite.
fn save(graph: &mut Graph, saves: Option<&mut Sequence>, input: &Tensor) -> Result<Tensor> {
    let Some(saves) = saves else {
        let message = "an input overlaps the output other than element for element, which takes \
                       a copy before the compute set; copy it yourself, or use `map_into`";
        return Err(Error::argument("map", message));
    };

    let saved = graph.clone_like("saved", input)?;
    saves.add(Program::copy(input, &saved));
    Ok(saved)
}

/// The kernel that computes the call's outputs in this order.
fn compile(
    graph: &Graph,
    call: MapCall<'_>,
    order: &[usize],
    sources: &[Option<KernelSource>],
) -> Result<Kernel> {
    let types: Vec<DType> = call.inputs.iter().map(|input| input.dtype()).collect();
    let source = |index: usize| sources[index].expect("each input in use has a source");

    let mut builder = KernelBuilder::default();
    let mut values = Vec::new();
    for &output in order {
        let expr = &call.exprs[output];
        let wanted = call.outputs[output].dtype();
        let value = expr::emit(expr, &types, Some(wanted), &source, &mut builder)?;

        let found = value.dtype();
        require!(
            found == wanted,
            "map",
            "the result is {found} but the output is {wanted}; convert it with `cast`"
        );
        values.push(value);
    }
    Ok(builder.finish(&values, graph.target(), call.outputs[0].len()))
}
