//! Takes one block through a list of steps: finds each step's places, and picks its loop.

use bytemuck::cast_slice_mut;
use fearless_simd::Level;
use poplar_sim::FloatBehaviour;

use super::block::{BlockData, by_size, wide};
use super::cuts::BlockRange;
use super::error::ArithmeticError;
use super::fill::fill;
use super::memory::KernelMemory;
use super::rounding::HalfRounding;
use super::step::{Action, Area, KernelStep};
use super::{cast, chain, float, integer, pair, traps};
use crate::math;
use crate::stream::prefetch_after;

/// The state of a vertex while it computes one run.
pub(super) struct Interpreter<'a, 'rows> {
    pub level: Level,
    pub memory: KernelMemory<'a, 'rows>,
    pub behaviour: FloatBehaviour,
    pub rounding: &'a mut HalfRounding,
}

impl Interpreter<'_, '_> {
    pub(super) fn run(
        &mut self,
        steps: &[KernelStep],
        range: BlockRange,
    ) -> Result<(), ArithmeticError> {
        for step in steps {
            if let Action::Read(source) = step.action {
                self.memory.read(self.level, range, source, step.result);
                continue;
            }

            let (readable, sink) = self.memory.split(range, step.result);
            if let Action::Chain(chain) = step.action {
                chain::run(chain, self.level, step, &readable, sink);
                continue;
            }
            let result = sink.into_block();
            if let Action::Pair(op) = step.action {
                pair::run(self.level, op, step, &readable, result);
                continue;
            }

            let mut block = BlockData {
                operands: [&[]; 3],
                is_second_uniform: step
                    .operands
                    .get(1)
                    .is_some_and(|&b| readable.is_uniform(b)),
                result,
            };
            for (operand, &place) in block.operands.iter_mut().zip(&step.operands) {
                *operand = readable.get(place);
            }

            apply(self.level, step, &mut block, self.rounding)?;
            if self.behaviour.traps() {
                traps::check(self.behaviour, step, &block)?;
            }

            // Memory would be idle during the other steps.
            for (place, operand) in step.operands.iter().zip(block.operands) {
                if place.area == Area::Input && steps.len() > 1 {
                    prefetch_after(operand);
                }
            }
        }
        Ok(())
    }
}

/// Picks the loop for a step, and runs it.
fn apply(
    level: Level,
    step: &KernelStep,
    block: &mut BlockData<'_>,
    rounding: &mut HalfRounding,
) -> Result<(), ArithmeticError> {
    let KernelStep { action, dtype, .. } = *step;
    match action {
        Action::Unary(op) if dtype.is_float() => float::unary(level, op, dtype, block),
        Action::Unary(op) => integer::unary(level, op, dtype, block)?,
        Action::Binary(op) if dtype.is_float() => float::binary(level, op, dtype, block),
        Action::Binary(op) => integer::binary(level, op, dtype, block)?,
        Action::Clamp if dtype.is_float() => float::clamp(level, dtype, block),
        Action::Clamp => integer::clamp(level, dtype, block),
        Action::Radicand => float::radicand(dtype, block),
        Action::Select => by_size!(step.result.size, T => wide!(level, block.select::<T>())),
        Action::Cast(to) => cast::cast(level, dtype, to, block),
        Action::Widen => math::widen(block.operand(0), cast_slice_mut(block.result)),
        Action::Narrow => rounding.narrow(block.operand(0), cast_slice_mut(block.result))?,
        Action::Copy => block.result.copy_from_slice(block.operands[0]),
        Action::Constant(bits) => fill(block.result, step.result.size.into(), bits),
        Action::Read(_) | Action::Locate(_) | Action::Chain(_) | Action::Pair(_) => {
            unreachable!("{action:?} finds its own operands")
        }
    }
    Ok(())
}
