//! Lowers copies between tensors, and between a tensor and the host.
//!
//! Neighbouring copies that cannot affect each other share one step, and so one sync. A copy acts
//! as if it read all of its source first, so one that overlaps itself goes through a buffer.

use rustc_hash::FxHashSet;

use super::{Lowering, Phases};
use crate::codelet::call::Access;
use crate::error::{Result, require};
use crate::executable::{FROM, TO, TransferArray};
use crate::ids::{BufferId, StepId, VariableId};
use crate::profile::StepKind;
use crate::strided::Block;
use crate::strided::overlap::Claims;
use crate::tensor::Tensor;
use crate::tensor::view::{MEMORY, Piece, VIEW};

/// Which way a transfer goes.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::compile) enum TransferDirection {
    ToDevice,
    ToHost,
}

/// One copy of the program.
struct ResolvedCopy<'a> {
    from: &'a Tensor,
    to: &'a Tensor,
    parts: Vec<CopyPart>,
}

/// The elements of a copy that go from one variable to one other.
struct CopyPart {
    from: VariableId,
    to: VariableId,
    /// Their addresses, as `[to, from]`.
    block: Block<2>,
}

impl Lowering<'_> {
    /// Lowers neighbouring copies, given as `(from, to)`.
    pub(in crate::compile) fn copies(
        &mut self,
        copies: &[(&Tensor, &Tensor)],
    ) -> Result<Vec<StepId>> {
        let mut steps = Vec::new();
        let mut group = Vec::new();
        let mut read = FxHashSet::default();
        let mut written = FxHashSet::default();
        for &(from, to) in copies {
            let copy = self.resolve(from, to)?;
            let depends_on_group =
                |part: &CopyPart| written.contains(&part.from) || read.contains(&part.to);
            if copy.parts.iter().any(depends_on_group) {
                self.group(&std::mem::take(&mut group), &mut steps)?;
                read.clear();
                written.clear();
            }

            read.extend(copy.parts.iter().map(|part| part.from));
            written.extend(copy.parts.iter().map(|part| part.to));
            if !copy.parts.is_empty() {
                group.push(copy);
            }
        }
        self.group(&group, &mut steps)?;
        Ok(steps)
    }

    fn resolve<'t>(&self, from: &'t Tensor, to: &'t Tensor) -> Result<ResolvedCopy<'t>> {
        let graph = self.graph;
        graph.check_owner("copy", from.raw.graph, "tensor")?;
        graph.check_writeable("copy", to)?;
        require!(
            from.dtype() == to.dtype() && from.len() == to.len(),
            "copy",
            "`{}`, {from:?}, does not fit `{}`, {to:?}",
            graph.name_of(from),
            graph.name_of(to)
        );

        // Each piece of the destination carries its addresses along while its positions are
        // resolved in the source.
        let mut parts = Vec::new();
        for destination in to.view().pieces() {
            let positions = destination.block.map(|at| [at[MEMORY], at[VIEW]]);
            from.view().resolve(positions, &mut |source| {
                parts.push(CopyPart {
                    from: source.variable,
                    to: destination.variable,
                    block: source.block,
                });
            });
        }
        Ok(ResolvedCopy { from, to, parts })
    }

    /// Lowers copies that read nothing that the others write. They may still write the same
    /// elements, and then each gets a step of its own.
    fn group(&mut self, copies: &[ResolvedCopy<'_>], steps: &mut Vec<StepId>) -> Result<()> {
        let Some(first) = copies.first() else {
            return Ok(());
        };
        let parts = || copies.iter().flat_map(|copy| &copy.parts);

        let mut claims = Claims::new();
        for part in parts() {
            claims.add(part.to, &part.block, TO, true, ());
            claims.add(part.from, &part.block, FROM, false, ());
        }
        let overlaps = claims.conflict().is_some();
        if overlaps && copies.len() > 1 {
            let mut singly = copies.chunks(1);
            return singly.try_for_each(|copy| self.group(copy, steps));
        }

        let to = self.graph.name_of(first.to);
        let from = self.graph.name_of(first.from);
        let name = match copies.len() - 1 {
            0 => format!("{to} ← {from}"),
            others => format!("{to} ← {from} and {others} more"),
        };

        let mut phases = Phases::default();
        for part in parts() {
            self.touch(&name, part.to, part.block.len(), Access::Write)?;
            self.touch(&name, part.from, part.block.len(), Access::Read)?;
            self.charge_copy(part, overlaps);
            if overlaps {
                self.move_through_buffer(part, &mut phases);
            } else {
                let buffers = [part.to.buffer(), part.from.buffer()];
                let size = self.element_size(part.to);
                phases.before.push(buffers, part.block.clone(), size);
            }
        }
        self.model.end_exchange();

        let step = self.finish(&name, StepKind::Copy, phases);
        self.steps[step].layer = self.graph.variables[first.parts[0].to].layer.clone();
        steps.push(step);
        Ok(())
    }

    /// In the model, each tile of the destination fetches its own elements.
    fn charge_copy(&mut self, part: &CopyPart, is_buffered: bool) {
        let size = self.element_size(part.to);
        let block = part.block.clone();
        self.tiles.cut(part.to, block, TO, |tile, share| {
            self.model.fetch(part.from, &share, size, tile);
            let cost = self.model.tile(tile);
            if is_buffered {
                cost.buffer_bytes += share.len() as u64 * u64::from(size);
            }
        });
    }

    fn move_through_buffer(&mut self, part: &CopyPart, phases: &mut Phases) {
        let size = self.element_size(part.to);
        let buffer = self.stage(part.from, part.block.len());
        let numbered = number_elements(&part.block);

        let inward = numbered.map(|[_, from, number]| [number, from]);
        let outward = numbered.map(|[to, _, number]| [to, number]);
        phases
            .before
            .push([buffer, part.from.buffer()], inward, size);
        phases.after.push([part.to.buffer(), buffer], outward, size);
    }

    /// A step that fills a tensor from the host's array, or the array from the tensor.
    pub(in crate::compile) fn transfer(
        &mut self,
        name: &str,
        tensor: &Tensor,
        direction: TransferDirection,
    ) -> Result<StepId> {
        let (kind, access) = match direction {
            TransferDirection::ToDevice => (StepKind::HostWrite, Access::Write),
            TransferDirection::ToHost => (StepKind::HostRead, Access::Read),
        };
        let pieces = tensor.view().pieces();
        let element_size = tensor.dtype().size() as u8;

        // A position in the view is an address in the host's array.
        let mut phases = Phases::default();
        for Piece { variable, block } in &pieces {
            self.touch(name, *variable, block.len(), access)?;
            let (buffers, addresses) = match direction {
                TransferDirection::ToDevice => (
                    [variable.buffer(), BufferId::HOST],
                    block.map(|at| [at[MEMORY], at[VIEW]]),
                ),
                TransferDirection::ToHost => ([BufferId::HOST, variable.buffer()], block.clone()),
            };
            phases.before.push(buffers, addresses, element_size);
        }
        self.model.host_transfer(&pieces, element_size);

        let step = self.finish(name, kind, phases);
        self.steps[step].host = Some(TransferArray {
            len: tensor.len(),
            element_size,
            is_written: direction == TransferDirection::ToHost,
        });
        Ok(step)
    }
}

/// Adds a third coordinate that counts the block's elements.
fn number_elements(block: &Block<2>) -> Block<3> {
    let mut numbered = block.map(|[to, from]| [to, from, 0]);
    let mut stride = 1;
    for dim in numbered.dims.iter_mut().rev() {
        dim.stride[2] = stride;
        stride *= dim.size as isize;
    }
    numbered
}
