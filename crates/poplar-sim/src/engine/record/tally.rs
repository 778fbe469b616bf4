//! Makes a run's profile: each step's cost, times the executions that were counted.
//!
//! A run has three stages, and each starts when every chip has finished the one before:
//!
//! ```text
//!          host writes     the program           host reads
//! chip 0   | x     |       | a     | b   | · · · | y |
//! chip 1   | z | · ·       | c                   |
//! ```

use std::collections::BTreeMap;
use std::ops::Range;

use super::{Counts, Reported};
use crate::executable::{Executable, Occurrence, Site, Superstep};
use crate::profile::{ChipTime, ChipTraffic, Cycles, Profile, accumulate};

impl Counts {
    pub(in crate::engine) fn profile(&self, executable: &Executable) -> Profile {
        let mut profile = executable.blank_profile.clone();
        let mut between_chips = BTreeMap::new();
        let no_reports = Reported::default();
        for (position, occurrence) in executable.occurrences.iter().enumerate() {
            let (executions, reported) = match occurrence.site {
                Site::Instruction(at) => (self.instructions[at], &self.reported[at]),
                Site::Port(port) => (self.ports[port], &no_reports),
            };
            if executions > 0 {
                let tally = Tally {
                    position,
                    step: &executable.steps[occurrence.step],
                    executions,
                    reported,
                    waited: self.waits(occurrence.site),
                };
                tally.add_chips(&mut profile);
                tally.add_tiles(&mut profile);
                tally.add_traffic(&mut profile, &mut between_chips);
            }
        }

        let traffic = |((from, to), bytes)| ChipTraffic { from, to, bytes };
        profile.traffic.between_chips = between_chips.into_iter().map(traffic).collect();
        for (summary, body) in profile.loops.iter_mut().zip(&executable.code.loops) {
            let jump_back = body.end.previous();
            summary.iterations = self.instructions[jump_back];
        }
        self.add_stages(&mut profile, executable);
        profile
    }

    /// How long each chip of a step waited for others. It is empty if none can have.
    fn waits(&self, site: Site) -> &[u64] {
        match (site, &self.clocks) {
            (Site::Instruction(at), Some(clocks)) => &clocks.waited[at],
            _ => &[],
        }
    }

    /// Adds up the time of the run, and makes each chip wait for the start of each stage.
    fn add_stages(&self, profile: &mut Profile, executable: &Executable) {
        let chips = executable.chips_in_use();
        let mut lane_ends = vec![0u64; chips];
        for stage in stages(executable) {
            let start = profile.cycles.total;
            let mut own_cycles = vec![Cycles::default(); chips];
            let mut any_waited = false;
            for time in profile.steps[stage]
                .iter_mut()
                .flat_map(|step| &mut step.chips)
            {
                any_waited |= time.waited > 0;
                own_cycles[time.chip].add(time.cycles, 1);

                let end = &mut lane_ends[time.chip];
                accumulate(&mut time.waited, start.saturating_sub(*end), 1);
                accumulate(end, time.waited.saturating_add(time.cycles.total), 1);
            }

            let critical_path = match &self.clocks {
                Some(clocks) if any_waited => clocks.latest(),
                _ => Cycles::longest(own_cycles),
            };
            profile.cycles.add(critical_path, 1);
        }
        profile.device_cycles = profile.cycles.device();
    }
}

/// The profile's steps that are host writes, those of the programs, and the host reads.
fn stages(executable: &Executable) -> [Range<usize>; 3] {
    let all = &executable.occurrences;
    let is_port = |occurrence: &Occurrence, is_input: bool| matches!(occurrence.site, Site::Port(port) if executable.ports[port].is_input == is_input);
    let writes_end = all.partition_point(|occurrence| is_port(occurrence, true));
    let reads_start = all.partition_point(|occurrence| !is_port(occurrence, false));
    [
        0..writes_end,
        writes_end..reads_start,
        reads_start..all.len(),
    ]
}

/// What one step of the profile did in a run.
struct Tally<'a> {
    /// Its position among the profile's steps.
    position: usize,
    step: &'a Superstep,
    executions: u64,
    reported: &'a Reported,
    waited: &'a [u64],
}

impl Tally<'_> {
    /// The executions whose vertices are charged by their estimates.
    fn estimated(&self) -> u64 {
        self.executions - self.reported.executions
    }

    fn add_chips(&self, profile: &mut Profile) {
        let cost = &self.step.cost;
        let summary = &mut profile.steps[self.position];
        summary.executions = self.executions;
        summary.multiply_adds = cost.multiply_adds.saturating_mul(self.executions);
        summary.peak_cycles = cost.peak_cycles.saturating_mul(self.executions);
        summary.busiest_link = cost.busiest_link;

        for (position, (chip, part)) in cost.chips.iter().enumerate() {
            let of_chip = |list: &[u64]| list.get(position).copied().unwrap_or(0);
            let mut cycles = Cycles::computing(of_chip(&self.reported.chips));
            cycles.add(Cycles::computing(part.vertex_cycles), self.estimated());
            cycles.add(part.besides_vertices(), self.executions);

            if cycles.total > summary.cycles.total {
                summary.cycles = cycles;
                summary.link_cycles = part.link_cycles.saturating_mul(self.executions);
            }
            summary.chips.push(ChipTime {
                chip: chip.index(),
                waited: of_chip(self.waited),
                cycles,
            });
        }
    }

    fn add_traffic(
        &self,
        profile: &mut Profile,
        between_chips: &mut BTreeMap<(usize, usize), u64>,
    ) {
        let cost = &self.step.cost;
        accumulate(&mut profile.host_bytes, cost.host_bytes, self.executions);
        for traffic in &cost.traffic {
            let row = &mut profile.traffic.bytes[usize::from(traffic.from)];
            let total = &mut row[usize::from(traffic.to)];
            accumulate(total, traffic.bytes, self.executions);
        }
        for traffic in &cost.between_chips {
            let total = between_chips.entry((traffic.from, traffic.to)).or_default();
            accumulate(total, traffic.bytes, self.executions);
        }
    }

    fn add_tiles(&self, profile: &mut Profile) {
        let summary = &mut profile.steps[self.position];
        let totals = &mut profile.tiles;
        let add = |total: &mut u64, each: u64| accumulate(total, each, self.executions);

        // The tiles that compute are some of those that take part, in the same order.
        let computing = self.step.compute.tiles();
        let mut reports = computing.zip(&self.reported.tiles).peekable();
        let mut all_busy = 0u128;
        for &(tile, cost) in &self.step.cost.tiles {
            let report = reports.next_if(|&(reporter, _)| reporter == tile);
            let mut computed = report.map_or(0, |(_, &cycles)| cycles);
            accumulate(&mut computed, cost.vertex_cycles, self.estimated());
            add(&mut computed, cost.copy_cycles);

            let tile = tile.index();
            accumulate(&mut totals.compute_cycles[tile], computed, 1);
            add(&mut totals.exchange_cycles[tile], cost.exchange_cycles);
            add(&mut totals.sent_bytes[tile], cost.sent_bytes);
            add(&mut totals.received_bytes[tile], cost.received_bytes);
            add(&mut summary.exchange_bytes, cost.received_bytes);

            let mut busy = computed;
            add(&mut busy, cost.exchange_cycles);
            all_busy += u128::from(busy);
            if busy > summary.slowest_tile_cycles {
                summary.slowest_tile = tile;
                summary.slowest_tile_cycles = busy;
            }
        }

        summary.mean_tile_cycles = (all_busy / summary.active_tiles.max(1) as u128) as u64;
        accumulate(&mut profile.exchange_bytes, summary.exchange_bytes, 1);
    }
}
