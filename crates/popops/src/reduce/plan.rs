//! Chooses how partial results come together on an IPU, by modelled cycles. It sees sizes alone.

use codelets::reduce::{Group, Method, ReduceOp};
use poplar_sim::Target;

/// Three rounds with a fan-in of 16 already join the tiles of the largest machine.
const MAX_MERGES: usize = 3;

/// The partial results that are still to be joined.
#[derive(Clone, Copy, Debug)]
pub(super) struct Load {
    pub(super) columns: usize,
    /// The most values in a column.
    pub(super) depth: usize,
    /// The most values on a tile, which must send them all.
    pub(super) fullest: usize,
}

/// A round in which each vertex takes `width` columns of `fan_in` values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Round {
    pub(super) fan_in: usize,
    pub(super) width: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Plan {
    /// The intermediate-to-intermediate stages.
    pub(super) merges: Vec<Round>,
    /// The columns of each vertex of the last stage, or `None` to run it where the output lies.
    pub(super) last_width: Option<usize>,
    pub(super) cycles: u64,
}

pub(super) struct Planner<'a> {
    pub(super) target: &'a Target,
    /// The arithmetic of every round but the first.
    pub(super) later: Method,
    /// If the output is mapped, the most columns that it has on a tile.
    pub(super) output_share: Option<usize>,
}

impl Planner<'_> {
    /// The quickest way to join a load, whose first round has the arithmetic of `method`.
    pub(super) fn plan(&self, load: Load, method: Method) -> Plan {
        self.search(load, method, MAX_MERGES)
    }

    fn search(&self, load: Load, method: Method, merges_left: usize) -> Plan {
        let mut best = self.last_round(load, method);
        let fan_ins = (2..)
            .map(|power| 1usize << power)
            .take_while(|&fan_in| merges_left > 0 && fan_in < load.depth);
        for most in fan_ins {
            let depth = load.depth.div_ceil(most);
            let (fan_in, width) = (
                load.depth.div_ceil(depth),
                self.band(load.columns, depth, method),
            );
            let waves = depth.div_ceil(self.target.num_tiles());
            let cycles = self.cycles(load, method, Round { fan_in, width }) * waves as u64;
            if cycles < best.cycles {
                let mut plan = self.search(
                    Load {
                        depth,
                        fullest: width * waves,
                        ..load
                    },
                    self.later,
                    merges_left - 1,
                );
                plan.merges.insert(0, Round { fan_in, width });
                plan.cycles += cycles;
                best = if plan.cycles < best.cycles {
                    plan
                } else {
                    best
                };
            }
        }
        best
    }

    fn last_round(&self, load: Load, method: Method) -> Plan {
        let cost = |width| {
            self.cycles(
                load,
                method,
                Round {
                    fan_in: load.depth,
                    width,
                },
            )
        };
        let width = self.band(load.columns, 1, method);
        let spread = Plan {
            merges: Vec::new(),
            last_width: Some(width),
            cycles: cost(width),
        };
        let Some(share) = self.output_share else {
            return spread;
        };
        let sent_on = spread.cycles
            + self
                .target
                .exchange_cycles((share * self.later.output.size()) as u64);
        match cost(share) {
            cycles if cycles <= sent_on => Plan {
                last_width: None,
                cycles,
                ..spread
            },
            _ => Plan {
                cycles: sent_on,
                ..spread
            },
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

    fn cycles(&self, load: Load, method: Method, Round { fan_in, width }: Round) -> u64 {
        let bytes = |values: usize| (values * method.input.size()) as u64;
        let received =
            fan_in as u64 * bytes(width).next_multiple_of(self.target.exchange_bytes_per_cycle);
        let group = Group {
            batch: 1,
            vectors: 1,
            width,
            inner: 1,
            depth: fan_in,
            pieces: 1,
        };
        self.target
            .exchange_cycles(received.max(bytes(load.fullest)))
            + self
                .target
                .compute_cycles(method.cycles(&[group], self.target))
    }
}

#[cfg(test)]
mod tests {
    use poplar_sim::DType::F32;

    use super::*;

    fn plan(columns: usize, depth: usize, output_share: Option<usize>) -> Plan {
        let later = Method {
            op: ReduceOp::Add,
            input: F32,
            accumulator: F32,
            output: F32,
        };
        Planner {
            target: &Target::mk2(),
            later,
            output_share,
        }
        .plan(
            Load {
                columns,
                depth,
                fullest: columns,
            },
            later,
        )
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
