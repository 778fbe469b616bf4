//! Chooses how partial results come together on an IPU, by modelled cycles. It sees sizes alone.
//!
//! A tile receives only a few bytes a cycle, so gathering a deep column on one tile is slow. A
//! round of merging first shares that work among many tiles, but costs a superstep. The planner
//! tries each fan-in for up to three such rounds:
//!
//! ```text
//! 1,472 partials  ── fan-in 32 ──►  46 partials  ── last round ──►  1 result
//! ```

use codelets::reduce::{Group, Method, ReduceOp};
use poplar_sim::Target;

/// Three rounds with a fan-in of 16 already join the tiles of the largest machine.
const MAX_MERGES: usize = 3;

/// The partial results that are still to be joined.
#[derive(Clone, Copy, Debug)]
pub(super) struct Backlog {
    pub(super) columns: usize,
    /// The most values in a column.
    pub(super) depth: usize,
    /// The most values on a tile, which must send them all.
    pub(super) fullest: usize,
}

/// A round in which each vertex takes `width` columns of `fan_in` values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct JoinRound {
    pub(super) fan_in: usize,
    pub(super) width: usize,
}

/// The rounds that take a [`Backlog`] to the output, and their cycles together.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct JoinPlan {
    /// The intermediate-to-intermediate stages.
    pub(super) merges: Vec<JoinRound>,
    /// The columns of each vertex of the last stage, or `None` to run it where the output lies.
    pub(super) last_width: Option<usize>,
    pub(super) cycles: u64,
}

pub(super) struct JoinPlanner<'a> {
    pub(super) target: &'a Target,
    /// The arithmetic of every round but the first.
    pub(super) later: Method,
    /// If the output is mapped, the most columns that it has on a tile.
    pub(super) output_share: Option<usize>,
}

impl JoinPlanner<'_> {
    /// The quickest way to join a backlog, whose first round has the arithmetic of `method`.
    pub(super) fn plan(&self, backlog: Backlog, method: Method) -> JoinPlan {
        self.search(backlog, method, MAX_MERGES)
    }

    fn search(&self, backlog: Backlog, method: Method, merges_left: usize) -> JoinPlan {
        let mut best = self.last_round(backlog, method);
        if merges_left == 0 {
            return best;
        }

        let powers_of_two = (2..).map(|exponent| 1usize << exponent);
        for most in powers_of_two.take_while(|&most| most < backlog.depth) {
            let depth = backlog.depth.div_ceil(most);
            let round = JoinRound {
                fan_in: backlog.depth.div_ceil(depth),
                width: self.band(backlog.columns, depth, method),
            };
            let vertices_per_tile = depth.div_ceil(self.target.num_tiles());
            let cycles = self.cycles(backlog, method, round) * vertices_per_tile as u64;
            if cycles >= best.cycles {
                continue;
            }

            let left = Backlog {
                columns: backlog.columns,
                depth,
                fullest: round.width * vertices_per_tile,
            };
            let mut plan = self.search(left, self.later, merges_left - 1);
            plan.merges.insert(0, round);
            plan.cycles += cycles;
            if plan.cycles < best.cycles {
                best = plan;
            }
        }
        best
    }

    /// Finishes on many tiles or, if that is quicker than sending the results on, where they
    /// belong.
    fn last_round(&self, backlog: Backlog, method: Method) -> JoinPlan {
        let fan_in = backlog.depth;
        let cycles_at = |width| self.cycles(backlog, method, JoinRound { fan_in, width });
        let plan = |last_width, cycles| JoinPlan {
            merges: Vec::new(),
            last_width,
            cycles,
        };

        let width = self.band(backlog.columns, 1, method);
        let spread = cycles_at(width);
        let Some(share) = self.output_share else {
            return plan(Some(width), spread);
        };

        let share_bytes = (share * self.later.output.size()) as u64;
        let sent_on = spread + self.target.exchange_cycles(share_bytes);
        let at_home = cycles_at(share);
        if at_home <= sent_on {
            plan(None, at_home)
        } else {
            plan(Some(width), sent_on)
        }
    }

    /// The narrowest band of whole grains for which `vertices` vertices on each band fit the tiles.
    fn band(&self, columns: usize, vertices: usize, method: Method) -> usize {
        // The accumulating instructions take two vectors at a time.
        let vectors = if method.op.on_partials() == ReduceOp::Add {
            2
        } else {
            1
        };
        let grain = vectors * self.target.vector_width(method.input);
        let bands = (self.target.num_tiles() / vertices).max(1);
        columns.div_ceil(bands).next_multiple_of(grain).min(columns)
    }

    /// The exchange and the arithmetic of one round, on a tile that has one vertex.
    fn cycles(&self, backlog: Backlog, method: Method, round: JoinRound) -> u64 {
        let target = self.target;
        let bytes = |values: usize| (values * method.input.size()) as u64;
        let message = bytes(round.width).next_multiple_of(target.exchange_bytes_per_cycle);
        let received = round.fan_in as u64 * message;
        let sent = bytes(backlog.fullest);

        let group = Group {
            batch: 1,
            vectors: 1,
            width: round.width,
            inner: 1,
            depth: round.fan_in,
            pieces: 1,
        };
        let arithmetic = target.compute_cycles(method.cycles(&[group], target));
        target.exchange_cycles(received.max(sent)) + arithmetic
    }
}

#[cfg(test)]
mod tests {
    use poplar_sim::DType::F32;

    use super::*;

    fn plan(columns: usize, depth: usize, output_share: Option<usize>) -> JoinPlan {
        let later = Method {
            op: ReduceOp::Add,
            input: F32,
            accumulator: F32,
            output: F32,
        };
        let planner = JoinPlanner {
            target: &Target::mk2(),
            later,
            output_share,
        };
        let backlog = Backlog {
            columns,
            depth,
            fullest: columns,
        };
        planner.plan(backlog, later)
    }

    #[test]
    fn a_merge_is_planned_only_when_it_saves_more_than_a_sync() {
        assert_eq!(plan(1, 100, None).merges, []);
        assert_eq!(plan(1, 1472, None).merges.len(), 1);
    }

    #[test]
    fn the_last_stage_leaves_the_output_only_if_that_is_crowded() {
        assert_eq!(plan(64, 16, Some(4)).last_width, None);
        assert_eq!(plan(4096, 16, Some(4096)).last_width, Some(4));
    }
}
