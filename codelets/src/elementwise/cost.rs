//! What a kernel costs on a tile: the fixed cycles of PopLibs' vertices, and the sum of its operations'
//! loops.

use poplar_sim::{DType, Target};

use super::kernel::{Op, Step};
use super::op::Rate;
use super::{BinaryOp, Source, UnaryOp};

/// A kernel's cost in worker cycles.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Cost {
    fixed: u64,
    /// The cycles for each group of 1, 2 and 4 elements.
    per_group: [u64; 3],
}

impl Cost {
    pub(super) fn of(prologue: &[Step], body: &[Step]) -> Self {
        let mut cost = Self::default();
        // On a tile, operands are read within an operation's loop, and `float16` arithmetic needs no
        // conversion.
        let computes = |step: &&Step| {
            matches!(
                step.op,
                Op::Unary(_) | Op::Binary(_) | Op::Select | Op::Cast(_)
            )
        };
        let only_moves = !body.iter().any(|step| computes(&step));
        for step in body.iter().filter(|step| only_moves || computes(step)) {
            let Rate { cycles, elements } = rate(step);
            cost.per_group[elements.ilog2() as usize] += cycles;
            cost.fixed = cost.fixed.max(entry_cycles(step));
        }
        if body
            .iter()
            .any(|step| matches!(step.op, Op::Read(Source::Output(_))))
        {
            cost.fixed = cost.fixed.max(IN_PLACE_ENTRY_CYCLES);
        }
        cost.fixed += prologue.iter().map(|step| rate(step).cycles).sum::<u64>();
        cost
    }

    /// The cycles of the slowest worker, when those of a tile share `len` elements.
    pub(super) fn worker_cycles(&self, len: usize, target: &Target) -> u64 {
        let elements = len.div_ceil(target.workers) as u64;
        let loops = self
            .per_group
            .iter()
            .zip([1, 2, 4])
            .map(|(cycles, group)| cycles * elements.div_ceil(group));
        self.fixed + loops.sum::<u64>()
    }
}

/// The cycles of the slowest worker, when those of a tile share the copying or filling of `bytes`.
pub(super) fn store_cycles(bytes: usize, target: &Target) -> u64 {
    bytes.div_ceil(target.workers * target.vector_bytes) as u64
}

const IN_PLACE_ENTRY_CYCLES: u64 = 58;

fn entry_cycles(step: &Step) -> u64 {
    match step.op {
        Op::Unary(UnaryOp::Exp) => 34,
        Op::Unary(_) => 18,
        Op::Cast(_) | Op::Widen | Op::Narrow => 37,
        _ if step.dtype == DType::F32 => 29,
        _ => 26,
    }
}

fn rate(step: &Step) -> Rate {
    match step.op {
        Op::Unary(op) => op.rate(step.dtype),
        Op::Binary(op) => op.rate(step.dtype),
        Op::Select => BinaryOp::Max.rate(DType::I32),
        Op::Widen => Rate {
            cycles: 1,
            elements: 2,
        },
        Op::Narrow => Rate {
            cycles: 2,
            elements: 4,
        },
        Op::Cast(_) => Rate {
            cycles: 2,
            elements: 1,
        },
        // One load or store of 64 bits a cycle.
        Op::Read(_) | Op::Constant(_) | Op::Copy => Rate {
            cycles: 1,
            elements: (8 / step.dtype.size() as u64).min(4),
        },
    }
}
