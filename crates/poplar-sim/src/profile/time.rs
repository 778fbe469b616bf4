//! The time of a run: cycles with their parts, and a lane for each chip.
//!
//! A profile has totals for each step, and no record of single executions. Each chip's waits and
//! cycles, laid end to end in the order of the steps, are its lane. That is exact outside loops.
//! Inside one, a step appears once, as long as all its executions together:
//!
//! ```text
//! the run    a b c b c b c d
//! the lane   a bbb ccc d
//! ```

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Profile, accumulate};

/// A time, and the parts that add up to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Cycles {
    /// The sum of the others.
    pub total: u64,
    /// Vertices, and copies within tiles.
    pub compute: u64,
    /// Sending and receiving, with their latency.
    pub exchange: u64,
    /// Barriers.
    pub sync: u64,
    /// Transfers to and from the host.
    pub host: u64,
}

impl Cycles {
    /// The parts by name, in the order that a step goes through them.
    pub fn parts(&self) -> [(&'static str, u64); 4] {
        [
            ("sync", self.sync),
            ("exchange", self.exchange),
            ("host", self.host),
            ("compute", self.compute),
        ]
    }

    /// The time on the device: all but the transfers with the host.
    pub fn device(&self) -> u64 {
        self.total.saturating_sub(self.host)
    }

    pub(crate) fn computing(cycles: u64) -> Self {
        Self {
            total: cycles,
            compute: cycles,
            ..Self::default()
        }
    }

    pub(crate) fn exchanging(sync: u64, exchange: u64) -> Self {
        Self {
            total: sync.saturating_add(exchange),
            sync,
            exchange,
            ..Self::default()
        }
    }

    pub(crate) fn with_host(cycles: u64) -> Self {
        Self {
            total: cycles,
            host: cycles,
            ..Self::default()
        }
    }

    /// The longest of some times, or no time if there are none.
    pub(crate) fn longest(times: impl IntoIterator<Item = Self>) -> Self {
        let longest = times.into_iter().max_by_key(|time| time.total);
        longest.unwrap_or_default()
    }

    /// Adds the parts of `other` so many times over, and brings the total up to date.
    pub(crate) fn add(&mut self, other: Self, times: u64) {
        accumulate(&mut self.compute, other.compute, times);
        accumulate(&mut self.exchange, other.exchange, times);
        accumulate(&mut self.sync, other.sync, times);
        accumulate(&mut self.host, other.host, times);

        let parts = self.parts().map(|(_, cycles)| cycles);
        self.total = parts.into_iter().fold(0, u64::saturating_add);
    }
}

impl std::iter::Sum for Cycles {
    fn sum<I: Iterator<Item = Self>>(times: I) -> Self {
        let mut sum = Self::default();
        for time in times {
            sum.add(time, 1);
        }
        sum
    }
}

/// One chip's part in a step, over all its executions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ChipTime {
    /// The chip.
    pub chip: usize,
    /// How long it stood idle, waiting for other chips.
    pub waited: u64,
    /// How long it was busy.
    pub cycles: Cycles,
}

/// What one chip did, and when. It comes from [`Profile::lanes`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Lane {
    /// The chip.
    pub chip: usize,
    /// The steps that it took part in, in order. They never overlap.
    pub bars: Vec<Bar>,
}

/// A step on one chip's [`Lane`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Bar {
    /// Its position among the profile's steps.
    pub step: usize,
    /// How long the chip stood idle just before it.
    pub waited: u64,
    /// When the chip was busy with it, in cycles from the start of the run.
    pub span: Range<u64>,
    /// The parts of that time.
    pub cycles: Cycles,
}

impl Lane {
    /// From the start of the first of some steps on this chip to the end of the last, if it takes
    /// part in any.
    pub fn span(&self, steps: &Range<usize>) -> Option<Range<u64>> {
        let bars_before = |step| self.bars.partition_point(|bar| bar.step < step);
        let bars = self
            .bars
            .get(bars_before(steps.start)..bars_before(steps.end))?;
        Some(bars.first()?.span.start..bars.last()?.span.end)
    }
}

impl Profile {
    /// A lane for each chip that took part in a step, in order. A step in a loop has one bar, as
    /// long as all its executions together.
    ///
    /// ```
    /// use poplar_sim::prelude::*;
    ///
    /// let mut graph = Graph::new(Target::mk2().with_tiles(2)?.with_ipus(2)?);
    /// let mut prog = Sequence::new();
    /// for first_tile in [0, 2] {
    ///     let from = graph.scalar_constant("from", 1.0f32, first_tile)?;
    ///     let to = graph.variable_on("to", [], first_tile + 1)?;
    ///     prog.add(Program::repeat(10, Program::copy(&from, &to)));
    /// }
    ///
    /// let profile = graph.estimate(prog)?;
    /// for lane in profile.lanes() {
    ///     assert_eq!(lane.bars[0].span, 0..profile.cycles.total); // side by side
    /// }
    /// # Ok::<(), poplar_sim::Error>(())
    /// ```
    pub fn lanes(&self) -> Vec<Lane> {
        let mut lanes = BTreeMap::<usize, Vec<Bar>>::new();
        for (position, step) in self.steps.iter().enumerate() {
            for time in &step.chips {
                let bars = lanes.entry(time.chip).or_default();
                let last_end = bars.last().map_or(0, |bar| bar.span.end);
                let start = last_end.saturating_add(time.waited);
                bars.push(Bar {
                    step: position,
                    waited: time.waited,
                    span: start..start.saturating_add(time.cycles.total),
                    cycles: time.cycles,
                });
            }
        }
        let lane = |(chip, bars)| Lane { chip, bars };
        lanes.into_iter().map(lane).collect()
    }
}
