//! Compiles a map's expressions into one kernel, and adds a vertex for each share of the output.

use std::sync::Arc;

use codelets::elementwise::{Kernel, KernelBuilder, Map, Pattern, Source};
use poplar_sim::{Graph, Program, Region, Result, Sequence, Target, Tensor, TensorList, require};

use super::operands::{Operand, used_inputs};
use crate::batches::batches;
use crate::expr::{self, Expr, MAX_NODES};

/// Appends the step that computes `exprs` into `outputs`, which are writeable, disjoint and of one shape.
pub(super) fn add(
    graph: &mut Graph,
    prog: &mut Sequence,
    exprs: &[Expr],
    inputs: &[&Tensor],
    outputs: &[&Tensor],
) -> Result<()> {
    let nodes: usize = exprs.iter().map(Expr::node_count).sum();
    require!(
        nodes <= MAX_NODES,
        "map",
        "{nodes} values and operations are more than the limit of {MAX_NODES}"
    );
    let Some(&model) = outputs.first() else {
        return Ok(());
    };
    let mut steps = Sequence::new();
    let fields = Fields::new(graph, &mut steps, exprs, inputs, outputs)?;
    let kernel = fields.compile(graph.target(), exprs, inputs)?;

    let step = graph.compute_set("apply");
    let mut regions = graph.regions(model)?;
    if fields.inputs.iter().any(Operand::has_pattern) {
        let mut row_lens: Vec<_> = fields.inputs.iter().flat_map(Operand::row_lens).collect();
        row_lens.sort_unstable_by(|a, b| b.cmp(a));
        row_lens.dedup();
        for len in row_lens {
            regions = regions
                .iter()
                .flat_map(|region| region.split_at_rows(len))
                .collect();
        }
        for region in &regions {
            graph.add_vertex(
                step,
                region.tile(),
                fields.broadcasting_vertex(&kernel, region)?,
            )?;
        }
    } else {
        for (tile, batch) in batches(&regions) {
            graph.add_vertex(step, tile, fields.plain_vertex(&kernel, batch)?)?;
        }
    }
    prog.add(steps).add(step);
    Ok(())
}

/// The tensors of a map, sorted into the fields of its vertices.
struct Fields<'a> {
    inputs: Vec<Operand>,
    /// The outputs that no input shows, and then those that one does; each with the number of its expression.
    outputs: Vec<(usize, &'a Tensor)>,
    first_updated: usize,
    /// Where the kernel finds each of the caller's inputs that it uses.
    sources: Vec<Option<Source>>,
}

impl<'a> Fields<'a> {
    /// An input that overlaps an output, other than element for element, is first saved by a step in `prog`.
    fn new(
        graph: &mut Graph,
        prog: &mut Sequence,
        exprs: &[Expr],
        inputs: &[&Tensor],
        outputs: &[&'a Tensor],
    ) -> Result<Self> {
        let (mut operands, mut sources, mut aliases) =
            (Vec::new(), vec![None; inputs.len()], Vec::new());
        // An input that is not there is reported when the expression is compiled.
        for &index in used_inputs(exprs).range(..inputs.len()) {
            let mut operand = Operand::new(inputs[index], outputs[0].shape())?;
            if let Some(output) = outputs
                .iter()
                .position(|output| output.overlaps(&operand.tensor))
            {
                let same_type = operand.tensor.dtype() == outputs[output].dtype();
                if same_type
                    && operand.is_full()
                    && graph.regions(&operand.tensor).ok() == Some(graph.regions(outputs[output])?)
                {
                    aliases.push((index, output));
                    continue;
                }
                let saved = graph.clone_like("saved", &operand.tensor)?;
                prog.add(Program::copy(&operand.tensor, &saved));
                operand.tensor = saved;
            }
            let row = operands.len() as u16;
            sources[index] = Some(match (operand.is_full(), operand.has_pattern()) {
                (true, _) => Source::Input(row),
                (_, true) => Source::Broadcast(row),
                _ => Source::Scalar(row),
            });
            operands.push(operand);
        }

        let is_updated = |output: usize| aliases.iter().any(|&(_, aliased)| aliased == output);
        let mut outputs: Vec<_> = outputs.iter().copied().enumerate().collect();
        outputs.sort_by_key(|&(number, _)| is_updated(number));
        for &(index, output) in &aliases {
            let row = outputs.iter().position(|&(number, _)| number == output);
            sources[index] = row.map(|row| Source::Output(row as u16));
        }
        let first_updated = outputs.partition_point(|&(number, _)| !is_updated(number));
        Ok(Self {
            inputs: operands,
            outputs,
            first_updated,
            sources,
        })
    }

    fn compile(&self, target: &Target, exprs: &[Expr], inputs: &[&Tensor]) -> Result<Kernel> {
        let types: Vec<_> = inputs.iter().map(|input| input.dtype()).collect();
        let source = |index: usize| self.sources[index].expect("each input in use has a source");
        let (mut builder, mut values) = (KernelBuilder::default(), Vec::new());
        for &(number, output) in &self.outputs {
            let wanted = output.dtype();
            let value = expr::lower(&exprs[number], &types, Some(wanted), &source, &mut builder)?;
            let found = value.dtype();
            require!(
                found == wanted,
                "map",
                "the result is {found} but the output is {wanted}; convert it with `cast`"
            );
            values.push(value);
        }
        Ok(builder.finish(&values, target, self.outputs[0].1.len()))
    }

    fn plain_vertex(&self, kernel: &Kernel, regions: &[Region]) -> Result<Map> {
        let share = |input: &Operand| {
            if input.is_full() {
                input.tensor.take_all(regions)
            } else {
                Ok(input.tensor.clone())
            }
        };
        self.vertex(
            kernel,
            regions,
            self.inputs.iter().map(share).collect::<Result<_>>()?,
            Arc::default(),
        )
    }

    fn broadcasting_vertex(&self, kernel: &Kernel, region: &Region) -> Result<Map> {
        let shares = self.inputs.iter().map(|input| input.share(region));
        let (inputs, patterns): (Vec<_>, Vec<_>) = shares.collect::<Result<_>>()?;
        self.vertex(
            kernel,
            std::slice::from_ref(region),
            inputs.into_iter().collect(),
            patterns.into(),
        )
    }

    fn vertex(
        &self,
        kernel: &Kernel,
        regions: &[Region],
        inputs: TensorList,
        patterns: Arc<[Pattern]>,
    ) -> Result<Map> {
        let shares = |outputs: &[(usize, &Tensor)]| {
            outputs
                .iter()
                .map(|(_, output)| output.take_all(regions))
                .collect::<Result<_>>()
        };
        let (fresh, updated) = self.outputs.split_at(self.first_updated);
        let len = regions.iter().map(Region::len).sum();
        let Kernel { steps, layout } = kernel.clone();
        Ok(Map {
            inputs,
            outputs: shares(fresh)?,
            updated: shares(updated)?,
            patterns,
            registers: layout.scratch(len),
            steps,
            layout,
            len,
        })
    }
}
