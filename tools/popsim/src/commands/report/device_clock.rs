//! Time with the host's transfers cut out.
//!
//! Loading a chip often takes far longer than its work, and would leave that a sliver of the
//! timeline. So this clock stops while some chip transfers and none does anything else:
//!
//! ```text
//! chip 0    hhhhhhaaaabb....hhh           aaaabb....
//! chip 1    hhhhhhhh....cccc        →     hh....cccc
//! ```

use std::ops::Range;

pub(super) struct DeviceClock {
    /// The stretches in which it stands still, in order, each with the clock's reading there.
    stops: Vec<(Range<u64>, u64)>,
}

/// A stretch of the run on one chip.
pub(super) struct Activity {
    pub span: Range<u64>,
    pub is_transfer: bool,
}

impl DeviceClock {
    pub(super) fn new(activities: impl Iterator<Item = Activity>) -> Self {
        let mut changes = Vec::new();
        for Activity { span, is_transfer } in activities {
            changes.extend([(span.start, is_transfer, 1), (span.end, is_transfer, -1)]);
        }
        changes.sort_unstable();

        let mut clock = Self { stops: Vec::new() };
        let mut transferring = 0;
        let mut working = 0;
        let mut since = 0;
        for (cycle, is_transfer, change) in changes {
            if transferring > 0 && working == 0 && since < cycle {
                let reading = clock.at(since);
                clock.stops.push((since..cycle, reading));
            }
            since = cycle;
            if is_transfer {
                transferring += change;
            } else {
                working += change;
            }
        }
        clock
    }

    /// What it reads at a cycle of the run.
    pub(super) fn at(&self, cycle: u64) -> u64 {
        let begun = self.stops.partition_point(|(stop, _)| stop.start <= cycle);
        let last_stop = self.stops[..begun].last();
        last_stop.map_or(cycle, |(stop, reading)| {
            reading + cycle.saturating_sub(stop.end)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_stops_only_while_no_chip_works() {
        // The drawing at the top of this file.
        let transfers = [0..6, 16..19, 0..8].map(|span| (span, true));
        let work = [6..10, 10..12, 12..16].map(|span| (span, false));
        let activities = transfers.into_iter().chain(work);
        let clock =
            DeviceClock::new(activities.map(|(span, is_transfer)| Activity { span, is_transfer }));

        let readings = [0, 3, 6, 8, 12, 16, 17, 19].map(|cycle| clock.at(cycle));
        assert_eq!(readings, [0, 0, 0, 2, 6, 10, 10, 10]);
    }
}
