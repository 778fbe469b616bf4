//! Lowers copies between tensors, and between a tensor and the host.

use rustc_hash::FxHashSet;

use super::Lowering;
use crate::executable::{Access, Compute, HOST, HostArray, Moves};
use crate::profile::StepKind;
use crate::strided::Block;
use crate::strided::overlap::Claims;
use crate::tensor::view::{MEMORY, VIEW};
use crate::{Result, Tensor, require};

const TO: usize = 0;
const FROM: usize = 1;

/// One copy of the program, as blocks between pairs of variables. Pairs are `[to, from]`.
struct Copy<'a> {
    from: &'a Tensor,
    to: &'a Tensor,
    blocks: Vec<([u32; 2], Block<2>)>,
}

impl Lowering<'_> {
    /// Lowers neighbouring copies, given as `(from, to)`. Those that cannot affect each other share a step.
    pub(crate) fn copies(&mut self, copies: &[(&Tensor, &Tensor)]) -> Result<Vec<usize>> {
        let (mut steps, mut group) = (Vec::new(), Vec::new());
        let mut touched = [FxHashSet::default(), FxHashSet::default()];
        for &(from, to) in copies {
            let copy = self.resolve(from, to)?;
            let depends = |(pair, _): &([u32; 2], _)| {
                touched[TO].contains(&pair[FROM]) || touched[FROM].contains(&pair[TO])
            };
            if copy.blocks.iter().any(depends) {
                self.group(&std::mem::take(&mut group), &mut steps)?;
                touched.iter_mut().for_each(FxHashSet::clear);
            }
            for side in [TO, FROM] {
                touched[side].extend(copy.blocks.iter().map(|(pair, _)| pair[side]));
            }
            group.extend((!copy.blocks.is_empty()).then_some(copy));
        }
        self.group(&group, &mut steps)?;
        Ok(steps)
    }

    fn resolve<'t>(&self, from: &'t Tensor, to: &'t Tensor) -> Result<Copy<'t>> {
        let graph = self.graph;
        graph.check_owner("copy", from.raw.graph, "tensor")?;
        graph.check_writeable("copy", to)?;
        let alike = from.dtype() == to.dtype() && from.len() == to.len();
        require!(
            alike,
            "copy",
            "`{}`, {from:?}, does not fit `{}`, {to:?}",
            graph.name_of(from),
            graph.name_of(to)
        );
        let mut blocks = Vec::new();
        for target in to.view().pieces() {
            let positions = target.block.map(|at| [at[MEMORY], at[VIEW]]);
            from.view().resolve(positions, &mut |source| {
                blocks.push(([target.variable, source.variable], source.block))
            });
        }
        Ok(Copy { from, to, blocks })
    }

    /// Lowers copies that read nothing that the others write. They may still write the same elements.
    fn group(&mut self, copies: &[Copy<'_>], steps: &mut Vec<usize>) -> Result<()> {
        let Some(first) = copies.first() else {
            return Ok(());
        };
        let blocks = || copies.iter().flat_map(|copy| &copy.blocks);
        let mut claims = Claims::new();
        blocks().for_each(|(pair, block)| {
            [TO, FROM]
                .into_iter()
                .for_each(|side| claims.add(pair[side], block, side, side == TO, ()))
        });
        let overlaps = claims.conflict().is_some();
        if overlaps && copies.len() > 1 {
            return copies
                .chunks(1)
                .try_for_each(|copy| self.group(copy, steps));
        }

        let others = if copies.len() > 1 {
            format!(" and {} more", copies.len() - 1)
        } else {
            String::new()
        };
        let name = format!(
            "{} ← {}{others}",
            self.graph.name_of(first.to),
            self.graph.name_of(first.from)
        );
        let (mut before, mut after) = (Moves::default(), Moves::default());
        for (pair, block) in blocks() {
            self.touch(&name, pair[TO], block.len(), Access::Write)?;
            self.touch(&name, pair[FROM], block.len(), Access::Read)?;
            let size = self.element_size(pair[TO]);
            self.tiles.cut(pair[TO], block.clone(), TO, |tile, part| {
                self.model.fetch(pair[FROM], &part, FROM, size, tile);
                self.model.tile(tile).buffer_bytes += if overlaps {
                    part.len() as u64 * u64::from(size)
                } else {
                    0
                };
            });
            if overlaps {
                let (staged, packed) = (self.stage(pair[FROM], block.len()), packed(block));
                before.push(
                    [staged, pair[FROM]],
                    packed.map(|[_, from, position]| [position, from]),
                    size,
                );
                after.push(
                    [pair[TO], staged],
                    packed.map(|[to, _, position]| [to, position]),
                    size,
                );
            } else {
                before.push(*pair, block.clone(), size);
            }
        }
        self.model.end_exchange();
        steps.push(self.finish(&name, StepKind::Copy, before, Compute::default(), after));
        Ok(())
    }

    /// A step that fills a tensor from the host's array, or the array from the tensor.
    pub(crate) fn transfer(
        &mut self,
        name: &str,
        tensor: &Tensor,
        to_device: bool,
    ) -> Result<usize> {
        let (pieces, element_size) = (tensor.view().pieces(), tensor.dtype().size() as u8);
        let mut moves = Moves::default();
        for piece in &pieces {
            if to_device {
                self.touch(name, piece.variable, piece.block.len(), Access::Write)?;
                moves.push(
                    [piece.variable, HOST],
                    piece.block.map(|at| [at[MEMORY], at[VIEW]]),
                    element_size,
                );
            } else {
                self.touch(name, piece.variable, piece.block.len(), Access::Read)?;
                moves.push([HOST, piece.variable], piece.block.clone(), element_size);
            }
        }
        self.model.host_transfer(
            pieces.iter().map(|piece| (piece.variable, &piece.block)),
            MEMORY,
            element_size,
        );
        let kind = if to_device {
            StepKind::HostWrite
        } else {
            StepKind::HostRead
        };
        let step = self.finish(name, kind, moves, Compute::default(), Moves::default());
        self.steps[step].host = Some(HostArray {
            len: tensor.len(),
            element_size,
            is_written: !to_device,
        });
        Ok(step)
    }
}

/// Adds a third coordinate that counts the block's elements.
fn packed(block: &Block<2>) -> Block<3> {
    let mut packed = block.map(|[to, from]| [to, from, 0]);
    let mut stride = 1;
    for dim in packed.dims.iter_mut().rev() {
        dim.stride[2] = stride;
        stride *= dim.size as isize;
    }
    packed
}
