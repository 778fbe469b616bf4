//! The cycles of a reduction vertex, from the loop costs in the vendor's estimators.

use poplar_sim::{DType, Target};

use super::{Group, Method, ReduceOp};

/// A worker's entry and exit.
const PROLOGUE: u64 = 16;
/// Starting and storing one vector of results, and the extra for converting it from `float32`.
const PER_RESULT: u64 = 10;
const CONVERSION: u64 = 3;
/// Finding another stretch of memory.
const PER_PIECE: u64 = 10;

/// Work that one worker does without help: a run's result, or a vector of strided results.
struct Unit {
    count: u64,
    fixed: u64,
    looping: u64,
}

impl Method {
    /// The worker cycles of the slowest worker of a vertex. The workers either take whole results, or share
    /// the elements evenly and join their parts in a second pass, whichever ends first.
    pub fn cycles(self, groups: &[Group], target: &Target) -> u64 {
        let workers = target.workers as u64;
        let (mut count, mut fixed, mut looping, mut longest) = (0, 0, 0u64, 0);
        for unit in groups.iter().map(|group| self.unit(group, target)) {
            count += unit.count;
            fixed += unit.count * unit.fixed;
            looping = looping.saturating_add(unit.count.saturating_mul(unit.looping));
            longest = longest.max(unit.fixed + unit.looping);
        }
        let (rounds, total) = (count.div_ceil(workers), looping.saturating_add(fixed));
        let by_results = longest.max(rounds.saturating_mul(total / count.max(1)));
        let second_pass = PROLOGUE + PER_RESULT + workers * self.vector_cycles(target, true);
        let by_elements = looping.div_ceil(workers) + rounds * (fixed / count.max(1)) + second_pass;
        PROLOGUE + by_results.min(by_elements)
    }

    fn unit(self, group: &Group, target: &Target) -> Unit {
        let lanes = target.vector_width(self.input);
        let conversion = if self.output == DType::F16 {
            CONVERSION
        } else {
            0
        };
        let fixed = PER_RESULT + conversion + PER_PIECE * group.pieces.saturating_sub(1) as u64;
        let (count, vectors, strided) = match group.run() {
            0 | 1 => (group.width.div_ceil(lanes), group.depth, true),
            // Elements past a run's last whole vector are taken one by one.
            run => (
                group.width,
                group.depth / run * (run / lanes + run % lanes),
                false,
            ),
        };
        let looping = vectors as u64 * self.vector_cycles(target, strided);
        Unit {
            count: (group.batch * count) as u64,
            fixed,
            looping,
        }
    }

    /// Loading and joining one vector of elements.
    fn vector_cycles(self, target: &Target, strided: bool) -> u64 {
        let lanes = target.vector_width(self.input) as u64;
        match (self.op, self.input) {
            (ReduceOp::LogAdd, DType::F16) if strided => 13,
            (ReduceOp::LogAdd, _) if strided => 23,
            (ReduceOp::LogAdd, _) => 20 * lanes,
            (ReduceOp::And | ReduceOp::Or, _) => 25 * lanes,
            (ReduceOp::Mul, _) | (_, DType::I32 | DType::U32 | DType::I64 | DType::U64) => 6,
            _ => 1,
        }
    }
}
