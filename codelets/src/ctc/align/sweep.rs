//! Finds the best path while it fills only a *band* of each row, and yet provably loses nothing.
//!
//! A path's cost never falls. So once some whole path is known to cost `C`, no cell that costs more
//! than `C` is on the best one, and it can be dropped. `C` is the *ceiling*. Where the text is what
//! was said, the ceiling is low, and being a label out of step costs several nats, so few cells
//! stay under it. Where it is not, the band just widens, at worst to the whole row.
//!
//! The ceiling comes from sweeps that also drop what is more than a *margin* behind the row's best.
//! Those are quick, and may lose the best path, but any path gives a true ceiling. The last sweep
//! has no margin that matters, and only its result is used.
//!
//! ```text
//!  with a margin      with the ceiling alone
//!  ▓░░░░░░░░░░░       ▓▓░░░░░░░░░░
//!  ░░▓▓░░░░░░░░       ▓▓▓▓▓▓░░░░░░       the band narrows as the best path's own
//!  ░░░░░▓▓░░░░░       ░░░░▓▓▓▓░░░░       cost comes near the ceiling
//!  ░░░░░░░░▓▓░░       ░░░░░░░▓▓▓░░
//!  ░░░░░░░░░░░▓       ░░░░░░░░░░░▓
//! ```
//!
//! A sweep keeps its band at every so many rows. From those *checkpoints* the path is traced back,
//! an interval at a time.

use std::ops::Range;

use poplar_sim::prelude::{Context, Fault};

use super::column::Column;
use super::cost;
use super::row::{Row, UNREACHED, cheaper};
use super::table::{Block, Table};
use super::trace::{Cursor, Spans};

/// The rows between two trimmings of the band. It can grow by as many cells in that time.
pub(super) const ROWS_PER_TRIM: usize = 16;
/// The first sweep's margin, in nats. It allows for a few words that are not in the text.
const FIRST_MARGIN: f64 = 256.0;
/// A sweep's time is in proportion to its margin, so all earlier ones add a seventh to the latest.
const MARGIN_GROWTH: f64 = 8.0;

/// The bands that a sweep keeps.
pub(super) struct Checkpoints<'a> {
    /// The rows from one to the next. It is a multiple of [`ROWS_PER_TRIM`].
    pub(super) interval: usize,
    /// The first and the end column of each.
    pub(super) bands: &'a mut [[u32; 2]],
    /// Room for a whole row for each. Only the start is touched, as far as the band needs.
    pub(super) costs: &'a mut [f64],
}

impl Checkpoints<'_> {
    fn save(&mut self, index: usize, band: Range<usize>, row: &mut Row<'_>) {
        self.bands[index] = [band.start as u32, band.end as u32];
        self.get(index).1.copy_from(&row.part(band));
    }

    fn get(&mut self, index: usize) -> (Range<usize>, Row<'_>) {
        let [start, end] = self.bands[index].map(|column| column as usize);
        let room = self.costs.len() / self.bands.len();
        let costs = &mut self.costs[index * room..][..2 * (end - start)];
        (start..end, Row::new(costs))
    }
}

/// The state of one entry's alignment.
pub(super) struct Sweeper<'a> {
    pub(super) table: Table<'a>,
    /// The text's labels, and the last column.
    pub(super) columns: &'a [Column],
    /// A cell for each column. Only those of the band mean anything.
    pub(super) row: Row<'a>,
    pub(super) checkpoints: Checkpoints<'a>,
}

impl Sweeper<'_> {
    /// The best path's log-probability, or `None` if no path is possible. `moves` has room for
    /// those of an interval.
    pub(super) fn align(
        &mut self,
        cx: &Context,
        moves: &mut [u32],
        spans: &mut Spans<'_>,
    ) -> Result<Option<f64>, Fault> {
        let mut ceiling = self.least_cost(cx)?;
        if ceiling == UNREACHED {
            return Ok(None);
        }

        let frames = self.table.frames.length;
        let interval = self.checkpoints.interval;
        let mut cursor = Cursor::at_end(frames as u32, self.columns.len() as u32 - 1);
        for index in (0..=frames / interval).rev() {
            cx.check_cancelled()?;
            let (band, mut saved) = self.checkpoints.get(index);

            // The path enters the interval under the cost that it leaves with, and moves on by at
            // most a column in each row.
            let end = cursor.column as usize + 1;
            let reachable = band.start.max(end.saturating_sub(interval + 1))..band.end.min(end);
            let is_cheap = |column: &usize| saved.cheapest(column - band.start) <= ceiling;
            let first = reachable.clone().find(is_cheap);
            let first = first.expect("the best path crosses each checkpoint");

            let kept = saved.part(first - band.start..reachable.end - band.start);
            self.row.part(first..reachable.end).copy_from(&kept);
            self.row.part(reachable.end..end).clear();

            let block = Block {
                rows: index * interval..cursor.rows as usize,
                first_column: first,
                columns: &self.columns[first..end],
                left: &[],
            };
            let row = &mut self.row.part(first..end);
            let is_crossed = cursor.cross(&mut self.table, &block, row, moves, spans);
            assert!(is_crossed, "the sweep has found a path");
            ceiling = cursor.cost_in(&saved, band.start);
        }
        Ok(Some(cursor.log_prob))
    }

    /// The best path's cost. It leaves the checkpoints of a sweep that kept that path.
    fn least_cost(&mut self, cx: &Context) -> Result<f64, Fault> {
        let mut ceiling = UNREACHED;
        let mut margin = FIRST_MARGIN;
        loop {
            // Whatever a margin drops costs more than that margin.
            let cost = self.sweep(cx, margin, ceiling)?;
            if cost <= margin {
                return Ok(cost);
            }

            // Once a wider margin finds nothing better, the ceiling is probably as low as it gets.
            if cost < ceiling {
                ceiling = cost;
                margin *= MARGIN_GROWTH;
            } else {
                margin = f64::INFINITY;
            }
        }
    }

    /// The cost of the best path that stays within a margin and under a ceiling.
    fn sweep(&mut self, cx: &Context, margin: f64, ceiling: f64) -> Result<f64, Fault> {
        let frames = self.table.frames.length;
        let interval = self.checkpoints.interval;
        let mut stragglers = Stragglers::new(self.columns);
        let mut band = 0..1;
        self.row.part(band.clone()).clear();
        self.row.blanks[0] = 0.0;

        for first_row in (0..=frames).step_by(ROWS_PER_TRIM) {
            cx.check_cancelled()?;
            if first_row % interval == 0 {
                let index = first_row / interval;
                self.checkpoints.save(index, band.clone(), &mut self.row);
            }

            let rows = first_row..(first_row + ROWS_PER_TRIM).min(frames + 1);
            let end = (band.end + rows.len()).min(self.columns.len());
            self.row.part(band.end..end).clear();
            let block = Block {
                rows,
                first_column: band.start,
                columns: &self.columns[band.start..end],
                left: &[],
            };
            let row = &mut self.row.part(band.start..end);
            self.table.fill(&block, row, |_, _, _| {});

            let in_time = stragglers.first_in_time(frames.saturating_sub(block.rows.end));
            match self.trim(band.start.max(in_time)..end, margin, ceiling) {
                Some(trimmed) => band = trimmed,
                None => return Ok(UNREACHED),
            }
        }

        let last = self.columns.len() - 1;
        Ok(if band.contains(&last) {
            self.row.blanks[last]
        } else {
            UNREACHED
        })
    }

    /// Drops the cells at the ends of a band that cost too much. It is `None` if they all do.
    fn trim(&mut self, mut band: Range<usize>, margin: f64, ceiling: f64) -> Option<Range<usize>> {
        let mut most = ceiling.min(f64::MAX);
        if margin < ceiling {
            let costs = band.clone().map(|cell| self.row.cheapest(cell));
            most = most.min(costs.fold(UNREACHED, cheaper) + margin);
            self.table.cycles += cost::trim(self.table.workers, band.len());
        }

        let is_kept = |cell: &usize| self.row.cheapest(*cell) <= most;
        let first = band.find(is_kept)?;
        Some(first..band.rfind(is_kept).unwrap_or(first) + 1)
    }
}

/// Tells which columns are too far behind to finish the text. A margin must not be measured from
/// those, or a text that is longer than what was said would be left with no path at all.
struct Stragglers<'a> {
    labels: &'a [Column],
    /// The first column that was still in time when last asked.
    first: usize,
    /// The frames that the labels after it need.
    needed: usize,
}

impl<'a> Stragglers<'a> {
    fn new(columns: &'a [Column]) -> Self {
        let labels = &columns[..columns.len() - 1];
        let later = labels.iter().skip(1);
        Self {
            labels,
            first: 0,
            needed: later.map(|label| label.least_frames()).sum(),
        }
    }

    /// The first column from whose label the rest of the text fits in so many frames.
    fn first_in_time(&mut self, frames: usize) -> usize {
        while self.needed > frames {
            self.first += 1;
            self.needed -= self.labels[self.first].least_frames();
        }
        self.first
    }
}
