//! The whole alignment of one entry, in one vertex.

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::Level;
use poplar_sim::prelude::*;

use super::cost;
use super::error::AlignError;
use super::row::Row;
use super::sweep::{Checkpoints, ROWS_PER_TRIM, Sweeper};
use super::table::{Frames, Table};
use super::trace::Spans;
use crate::ctc::cost::serial;
use crate::ctc::format::FrameFormat;

codelet! {
    /// Aligns one entry whose frames and text have been checked and prepared.
    pub struct Align {
        /// The frames as they came.
        frames: InputList<Dyn>,
        /// The same, prepared.
        prepared: Input<u32>,
        /// The valid frames.
        length: InputScalar<u32>,
        /// The prepared text.
        columns: Input<u32>,
        /// Its labels.
        text_length: InputScalar<u32>,
        /// Each label's first frame, and then zeros.
        starts: Output<u32>,
        /// The frame after each label's last, and then zeros.
        ends: Output<u32>,
        /// Each label's mean probability, and then zeros.
        confidences: Output<f32>,
        /// The path's log-probability.
        log_prob: OutputScalar<f32>,
        /// Two costs for each column.
        row: Scratch<f64>,
        /// Such a row for each checkpoint. There is one for each `interval` of rows that is begun.
        checkpoints: Scratch<f64>,
        /// Two words for each checkpoint.
        bands: Scratch<u32>,
        /// [`moves_len`](super::moves_len) of `interval` rows and one more column than that, or of
        /// the table's own if those are fewer.
        moves: Scratch<u32>,
        /// [`workspace_len`](super::workspace_len) of all the columns.
        workspace: Scratch<f64>,
        /// The rows from one checkpoint to the next: a multiple of [`Align::INTERVAL_GRAIN`].
        interval: Param<u32>,
        /// How to read the frames.
        format: Param<FrameFormat>,
        /// The entry's place in the batch.
        entry: Param<u32>,
    }
}

impl Align {
    /// What `interval` must be a multiple of.
    pub const INTERVAL_GRAIN: usize = ROWS_PER_TRIM;
}

impl Codelet for Align {
    const WORKERS: Workers = Workers::Supervisor;

    fn compute<S: Simd>(simd: S, cx: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        align(simd.level(), cx, v)
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        let each_row = cost::typical_fused_row(n.format, target.workers, n.columns);
        serial(n.frames.rows + 1, each_row)
    }
}

fn align(level: Level, cx: &mut Context, v: View<'_, Align>) -> Result<(), Fault> {
    let frames = Frames {
        format: v.format,
        raw: v.frames,
        prepared: v.prepared,
        first: 0,
        length: v.length as usize,
    };
    let mut sweeper = Sweeper {
        table: Table::new(level, cx.workers(), frames, v.workspace),
        columns: cast_slice(&v.columns[..=v.text_length as usize]),
        row: Row::new(v.row),
        checkpoints: Checkpoints {
            interval: v.interval as usize,
            bands: cast_slice_mut(v.bands),
            costs: v.checkpoints,
        },
    };

    v.starts.fill(0);
    v.ends.fill(0);
    v.confidences.fill(0.0);
    let mut spans = Spans {
        first_column: 0,
        starts: v.starts,
        ends: v.ends,
        confidences: v.confidences,
    };

    let entry = v.entry as usize;
    let log_prob = sweeper.align(cx, v.moves, &mut spans)?;
    *v.log_prob = log_prob.ok_or(AlignError::Impossible { entry })? as f32;
    cx.report_cycles(serial(1, sweeper.table.cycles));
    Ok(())
}
