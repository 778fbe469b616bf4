//! What a kernel costs on a tile.
//!
//! The model is the vertex that PopLibs would generate: a fixed number of cycles to enter it, and
//! then a loop for each operation, at the rate that the [table of operations](super::op) gives. The
//! workers share the elements evenly.
//!
//! Widening and narrowing are how this simulator computes, and not how a tile does, so they are
//! charged only in a kernel that does nothing else. A type for which the tile has no instructions
//! is charged its [`Target::slowdown`] instead.

use poplar_sim::{DType, Target};

use super::op::{BinaryOp, Rate, UnaryOp};
use super::schedule::KernelProgram;
use super::step::{Action, KernelSource, KernelStep};

// The worker cycles to enter a vertex of each kind, from PopLibs' estimators. A kernel of several
// operations pays the dearest of theirs, once.
const UNARY_ENTRY: u64 = 18;
const EXP_ENTRY: u64 = 34;
const BINARY_ENTRY: u64 = 26;
const FLOAT32_BINARY_ENTRY: u64 = 29;
const CAST_ENTRY: u64 = 37;
const IN_PLACE_ENTRY: u64 = 58;

/// PopLibs' rate for a cast from `float16` to `float32`. Integers are widened at the same.
const WIDEN: Rate = Rate::new(1, 2);
/// PopLibs' rate for a cast from `float32` to `float16`. Integers are narrowed at the same.
const NARROW: Rate = Rate::new(2, 4);
/// Any other cast: our count of a conversion and a store.
const CONVERT: Rate = Rate::new(2, 1);

/// To step to a further run and to start its loops, by our count of the instructions.
const RUN_CYCLES: u64 = 6;

/// A worker loads or stores this many bytes in a cycle.
const MOVE_BYTES: u64 = 8;

/// The sizes of the groups in which a loop takes its elements.
const GROUP_SIZES: [u64; 3] = [1, 2, 4];

/// A kernel's cost in worker cycles.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct KernelCost {
    fixed: u64,
    /// The cycles for one group of each of the [`GROUP_SIZES`].
    per_group: [u64; 3],
}

impl KernelCost {
    pub(super) fn of(stepwise: &KernelProgram, target: &Target) -> Self {
        let KernelProgram { prologue, body } = stepwise;
        let only_moves = !body.iter().any(computes);
        let mut per_group = [0; 3];
        let mut entry = 0;
        for step in body {
            if only_moves || computes(step) {
                let Rate { cycles, elements } = rate(step, target);
                per_group[elements.ilog2() as usize] += cycles;
                entry = entry.max(entry_cycles(step));
            }
            if matches!(step.action, Action::Read(KernelSource::Output(_))) {
                entry = entry.max(IN_PLACE_ENTRY);
            }
        }

        let once: u64 = prologue.iter().map(|step| rate(step, target).cycles).sum();
        Self {
            fixed: entry + once,
            per_group,
        }
    }

    /// The cycles of the slowest worker, when those of a tile share `len` elements.
    pub(super) fn worker_cycles(&self, len: usize, target: &Target) -> u64 {
        let elements = len.div_ceil(target.workers) as u64;
        let loops = std::iter::zip(self.per_group, GROUP_SIZES)
            .map(|(cycles, group)| cycles * elements.div_ceil(group));
        self.fixed + loops.sum::<u64>()
    }
}

/// What it adds to the slowest worker's cycles that a vertex's elements lie in several runs.
pub(super) fn further_runs_cycles(runs: usize, target: &Target) -> u64 {
    RUN_CYCLES * runs.saturating_sub(1).div_ceil(target.workers) as u64
}

/// The cycles of the slowest worker, when those of a tile share the copying or filling of `bytes`.
pub(super) fn store_cycles(bytes: usize, target: &Target) -> u64 {
    bytes.div_ceil(target.workers * target.vector_bytes) as u64
}

/// Whether a tile would run a loop for the step. It reads operands within the loops that use them.
fn computes(step: &KernelStep) -> bool {
    match step.action {
        Action::Unary(_) | Action::Binary(_) | Action::Select | Action::Radicand => true,
        Action::Cast(to) => to.computed_in() != step.dtype.computed_in(),
        _ => false,
    }
}

fn entry_cycles(step: &KernelStep) -> u64 {
    match step.action {
        Action::Unary(UnaryOp::Exp | UnaryOp::ExpUnfused) => EXP_ENTRY,
        Action::Unary(_) => UNARY_ENTRY,
        Action::Cast(_) | Action::Widen | Action::Narrow => CAST_ENTRY,
        _ if step.dtype == DType::F32 => FLOAT32_BINARY_ENTRY,
        _ => BINARY_ENTRY,
    }
}

fn rate(step: &KernelStep, target: &Target) -> Rate {
    let dtype = step.dtype;
    let slowdown = target.slowdown(dtype);
    match step.action {
        Action::Unary(op) => op.rate(dtype).slowed(slowdown),
        Action::Binary(op) => op.rate(dtype).slowed(slowdown),
        Action::Radicand => UnaryOp::Abs.rate(dtype).slowed(slowdown),
        Action::Cast(to) if !computes(step) && to.size() > dtype.size() => WIDEN,
        Action::Cast(_) if !computes(step) => NARROW,
        Action::Cast(to) => CONVERT.slowed(slowdown.max(target.slowdown(to))),
        // Choosing between two elements is the second half of a maximum, whatever their type.
        Action::Select => BinaryOp::Max.rate(DType::I32),
        Action::Widen => WIDEN,
        Action::Narrow => NARROW,
        Action::Read(_) | Action::Constant(_) | Action::Copy => {
            let [.., largest_group] = GROUP_SIZES;
            Rate::new(1, (MOVE_BYTES / dtype.size() as u64).min(largest_group))
        }
        Action::Locate(_) | Action::Chain(_) | Action::Pair(_) | Action::Clamp => {
            unreachable!("the stepwise program is not fused")
        }
    }
}
