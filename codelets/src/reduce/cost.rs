//! The cycles of a reduction vertex.
//!
//! The figures are worker cycles, from the loop costs in PopLibs' estimators for its reduction
//! vertices. A type that an IPU lacks is charged [`Target::slowdown`] for each element.

use poplar_sim::{DType, Target};

use super::group::Group;
use super::op::{Method, ReduceOp};

/// A worker's entry and exit.
const PROLOGUE: u64 = 16;
/// Starting and storing one vector of results.
const PER_RESULT: u64 = 10;
/// Converting that vector from `float32` to `float16`.
const CONVERSION: u64 = 3;
/// Finding another stretch of memory.
const PER_PIECE: u64 = 10;

/// A float sum, minimum or maximum loads and joins a vector in one instruction bundle.
const FLOAT_VECTOR: u64 = 1;
/// A float product has no such assembly loop.
const FLOAT_PRODUCT_VECTOR: u64 = 6;
/// A `log-add` of one vector of columns, in `float16` and in `float32`.
const LOG_ADD_HALF_VECTOR: u64 = 13;
const LOG_ADD_VECTOR: u64 = 23;
/// A `log-add` along a run, which takes the elements one by one.
const LOG_ADD_ELEMENT: u64 = 20;
/// Integers have no vector instructions: each is loaded and joined on its own.
const INTEGER_ELEMENT: u64 = 3;
/// The same goes for `bool`, whose loop also reads and writes parts of words.
const LOGICAL_ELEMENT: u64 = 25;

/// Like jobs that a worker can do without help: the result of a run, or a vector of strided
/// results.
struct Jobs {
    count: u64,
    /// The cycles of one job outside its loop.
    fixed: u64,
    /// The cycles of its loop.
    looping: u64,
}

impl Method {
    /// The worker cycles of the slowest worker of a vertex.
    ///
    /// The workers either take whole results, or share the elements evenly and join their parts in
    /// a second pass, whichever ends first.
    pub fn cycles(self, groups: &[Group], target: &Target) -> u64 {
        let mut count = 0;
        let mut fixed = 0;
        let mut looping = 0u64;
        let mut longest = 0;
        for jobs in groups.iter().map(|group| self.jobs(group, target)) {
            count += jobs.count;
            fixed += jobs.count * jobs.fixed;
            looping = looping.saturating_add(jobs.count.saturating_mul(jobs.looping));
            longest = longest.max(jobs.fixed + jobs.looping);
        }

        let workers = target.workers as u64;
        let rounds = count.div_ceil(workers);
        let mean_job = looping.saturating_add(fixed) / count.max(1);
        let by_results = longest.max(rounds.saturating_mul(mean_job));

        let mean_fixed = fixed / count.max(1);
        let second_pass = PROLOGUE + PER_RESULT + workers * self.vector_cycles(target, true);
        let by_elements = looping.div_ceil(workers) + rounds * mean_fixed + second_pass;

        PROLOGUE + by_results.min(by_elements)
    }

    fn jobs(self, group: &Group, target: &Target) -> Jobs {
        let lanes = target.vector_width(self.input);
        let run = group.run();
        let is_strided = run <= 1;
        let (count, vectors) = if is_strided {
            (group.width.div_ceil(lanes), group.depth)
        } else {
            // Elements past a run's last whole vector are taken one by one.
            (group.width, group.depth / run * (run / lanes + run % lanes))
        };

        let conversion = match self.output {
            DType::F16 => CONVERSION,
            _ => 0,
        };
        let further_pieces = group.pieces.saturating_sub(1) as u64;
        Jobs {
            count: (group.batch * count) as u64,
            fixed: PER_RESULT + conversion + PER_PIECE * further_pieces,
            looping: vectors as u64 * self.vector_cycles(target, is_strided),
        }
    }

    /// Loading and joining one vector of the input.
    fn vector_cycles(self, target: &Target, is_strided: bool) -> u64 {
        let slowdown = target.slowdown(self.accumulator);
        let in_software = slowdown > 1;
        let one_by_one = |cycles: u64| cycles * slowdown * target.vector_width(self.input) as u64;

        match self.op {
            _ if self.accumulator == DType::Bool => one_by_one(LOGICAL_ELEMENT),
            _ if self.accumulator.is_integer() => one_by_one(INTEGER_ELEMENT),
            ReduceOp::LogAdd if in_software || !is_strided => one_by_one(LOG_ADD_ELEMENT),
            ReduceOp::LogAdd if self.input == DType::F16 => LOG_ADD_HALF_VECTOR,
            ReduceOp::LogAdd => LOG_ADD_VECTOR,
            _ if in_software => one_by_one(FLOAT_VECTOR),
            ReduceOp::Mul => FLOAT_PRODUCT_VECTOR,
            _ => FLOAT_VECTOR,
        }
    }
}
