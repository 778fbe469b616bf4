//! Turns compute sets, copies and transfers into steps.
//!
//! Invariant: afterwards each vertex field is rows of contiguous elements, and nothing that a phase writes
//! is touched by anything else in that phase.

mod copies;
mod vertices;

use rustc_hash::FxHashMap;

use super::exchange::CostModel;
use super::tiles::TileMap;
use crate::executable::{Access, Buffer, Compute, Effect, Moves, Scalar, Step, Use};
use crate::graph::Graph;
use crate::profile::StepKind;
use crate::strided::Block;
use crate::tensor::view::{MEMORY, as_run};
use crate::{CompileError, Result, Tensor, require};

pub(crate) struct Lowering<'a> {
    pub(crate) graph: &'a Graph,
    tiles: &'a TileMap,
    /// Whether to move all that the tiles would, rather than only what a kernel could not use in place.
    strict: bool,
    model: CostModel<'a>,
    /// The variables that the step under way touches.
    uses: FxHashMap<u32, Touched>,
    staged_bytes: usize,
    pub(crate) steps: Vec<Step>,
    /// A staging buffer's start counts from that of the staging area, which all steps share.
    pub(crate) buffers: Vec<Buffer>,
    pub(crate) staging_bytes: usize,
    pub(crate) scratch_bytes: usize,
}

#[derive(Default)]
struct Touched {
    reads: bool,
    written: usize,
    undefined: bool,
}

impl<'a> Lowering<'a> {
    pub(crate) fn new(graph: &'a Graph, tiles: &'a TileMap, strict: bool) -> Self {
        let buffers = graph
            .variables
            .iter()
            .zip(0..)
            .map(|(variable, index)| Buffer {
                start: 0,
                len: variable.len(),
                element_size: variable.dtype.size() as u8,
                variable: index,
            });
        Self {
            graph,
            tiles,
            strict,
            model: CostModel::new(&graph.device, tiles),
            uses: FxHashMap::default(),
            staged_bytes: 0,
            steps: Vec::new(),
            buffers: buffers.collect(),
            staging_bytes: 0,
            scratch_bytes: 0,
        }
    }

    /// A step in which the control program reads or writes one element.
    pub(crate) fn control(
        &mut self,
        operation: &'static str,
        tensor: &Tensor,
        access: Access,
    ) -> Result<(usize, Scalar)> {
        self.graph
            .check_owner(operation, tensor.raw.graph, "tensor")?;
        let name = self.graph.name_of(tensor);
        let suits = tensor.len() == 1 && !tensor.dtype().is_float();
        require!(
            suits,
            operation,
            "`{name}` must be one bool or integer, not {tensor:?}"
        );
        let (variable, element) = as_run(&tensor.view().pieces()).unwrap_or_default();
        self.touch(name, variable, 1, access)?;
        if access.reads() {
            self.model.broadcast_control();
        }
        let step = self.finish(
            name,
            StepKind::Control,
            Moves::default(),
            Compute::default(),
            Moves::default(),
        );
        Ok((
            step,
            Scalar {
                variable,
                element,
                dtype: tensor.dtype(),
            },
        ))
    }

    /// A step that ends the life of each variable that a tensor covers wholly. Also returns its elements.
    pub(crate) fn undefine(&mut self, tensor: &Tensor) -> Result<(usize, Vec<(u32, Block<1>)>)> {
        self.graph.check_writeable("write_undef", tensor)?;
        let (name, pieces) = (self.graph.name_of(tensor), tensor.view().pieces());
        for piece in &pieces {
            self.touch(name, piece.variable, piece.block.len(), Access::Write)?
                .undefined = true;
        }
        let step = self.finish(
            name,
            StepKind::Control,
            Moves::default(),
            Compute::default(),
            Moves::default(),
        );
        Ok((
            step,
            pieces
                .iter()
                .map(|piece| (piece.variable, piece.block.footprint(MEMORY)))
                .collect(),
        ))
    }

    /// Notes that the step under way uses some elements of a variable, and checks that it can.
    fn touch(
        &mut self,
        step: &str,
        variable: u32,
        elements: usize,
        access: Access,
    ) -> Result<&mut Touched> {
        let declared = &self.graph.variables[variable as usize];
        if let Some(elements) = self.tiles.gap(variable) {
            return Err(CompileError::Unmapped {
                variable: declared.name.clone(),
                elements,
            }
            .into());
        }
        if declared.is_constant && access.writes() {
            return Err(CompileError::WritesConstant {
                step: step.into(),
                variable: declared.name.clone(),
            }
            .into());
        }
        let touched = self.uses.entry(variable).or_default();
        touched.reads |= access.reads();
        touched.written =
            touched
                .written
                .saturating_add(if access.writes() { elements } else { 0 });
        Ok(touched)
    }

    fn element_size(&self, buffer: u32) -> u8 {
        self.buffers[buffer as usize].element_size
    }

    /// A buffer for `len` elements of a variable, which lasts for the step under way.
    fn stage(&mut self, variable: u32, len: usize) -> u32 {
        let buffer = Buffer {
            start: 0,
            len,
            element_size: self.element_size(variable),
            variable,
        };
        let start = super::layout::allocate(&mut self.staged_bytes, buffer.bytes());
        self.buffers.push(Buffer { start, ..buffer });
        self.buffers.len() as u32 - 1
    }

    fn finish(
        &mut self,
        name: &str,
        kind: StepKind,
        before: Moves,
        compute: Compute,
        after: Moves,
    ) -> usize {
        let uses = self.uses.drain().map(
            |(
                variable,
                Touched {
                    reads,
                    written,
                    undefined,
                },
            )| {
                let replaces = written == self.buffers[variable as usize].len;
                Use {
                    variable,
                    effect: Effect {
                        reads,
                        writes: written > 0 && !undefined,
                        replaces,
                    },
                }
            },
        );
        let mut uses: Vec<_> = uses.collect();
        uses.sort_unstable_by_key(|used| used.variable);
        self.staging_bytes = self
            .staging_bytes
            .max(std::mem::take(&mut self.staged_bytes));
        let (before, after, cost) = (before.scheduled(), after.scheduled(), self.model.end_step());
        self.steps.push(Step {
            name: name.into(),
            kind,
            before,
            compute,
            after,
            host: None,
            uses,
            cost,
        });
        self.steps.len() - 1
    }
}
