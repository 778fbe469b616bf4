//! The whole search of one entry, in one vertex.

use poplar_sim::prelude::*;

use crate::ctc::cost;
use crate::ctc::format::SearchFormat;
use crate::ctc::history::Place;
use crate::ctc::scorer::AnyScorer;
use crate::ctc::serial::{Search, Stop, Window};
use crate::table::Tables;

codelet! {
    /// Decodes one entry whose frames have been checked and prepared.
    pub struct Decode {
        /// The frames as they came.
        frames: InputList<Dyn>,
        /// The same, prepared.
        prepared: Input<u32>,
        /// The valid frames.
        length: InputScalar<u32>,
        /// The whole of each of the scorer's tables.
        tables: InputList<u8>,
        /// A row for each field of a [`TimedLabel`](crate::ctc::TimedLabel) that is wanted. For each
        /// path, a row has a value or a zero for each frame.
        labels: OutputList<u32>,
        /// The number of labels in each path.
        lengths: Output<u32>,
        /// The log-probability of each path.
        log_probs: Output<f32>,
        /// The total of each path. Without a scorer it may be empty.
        totals: Output<f32>,
        /// The history of each frame.
        history: Scratch<u32>,
        /// [`search_len`](crate::ctc::search_len) long.
        memory: Scratch<u64>,
        /// The scorer, if there is one.
        scorer: Table<AnyScorer>,
        /// What to search for.
        format: Param<SearchFormat>,
    }
}

impl Codelet for Decode {
    fn compute<S: Simd>(simd: S, cx: &mut Context, mut v: View<'_, Self>) -> Result<(), Fault> {
        let format = v.format.history();
        let length = v.length as usize;
        let history = &mut v.history[..length * format.frame_words()];
        let tables = Tables::new(v.tables);

        Search::start(v.memory, v.format, v.scorer.first());
        let mut search = Search::open(v.memory, v.format, v.scorer.first(), &tables);
        let window = Window {
            frames: v.frames,
            prepared: v.prepared,
            history,
            first: 0,
            count: length,
        };
        let outcome = search.take_frames(simd.level(), cx, window);
        // Tables that are at hand never stall it.
        if let Err(Stop::Failed(fault)) = outcome.and_then(|()| search.finish()) {
            return Err(fault);
        }

        let paths = v.lengths.len();
        let capacity = v.labels.row_mut(0).len() / paths;
        for (path, ending) in search.endings(simd.level()).take(paths).enumerate() {
            let mut fields: [&mut [u32]; _] = Default::default();
            for (field, row) in fields.iter_mut().zip(v.labels.iter_mut()) {
                *field = &mut row[path * capacity..][..capacity];
            }

            v.lengths[path] = write_path(v.format, history, ending.place, fields) as u32;
            v.log_probs[path] = ending.log_prob;
            if let Some(total) = v.totals.get_mut(path) {
                *total = ending.total;
            }
        }

        let zeroing = (format.label_words() * paths * capacity) as u64 / 2;
        let tracing = cost::serial(paths * length, cost::TRACE);
        cx.report_cycles(search.close() + tracing + zeroing);
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, _: &Target) -> u64 {
        let each_frame = cost::typical_serial_frame(n.format) + n.lengths as u64 * cost::TRACE;
        cost::serial(n.frames.rows, each_frame)
    }
}

/// Fills each field that is not empty with one path's values, and then zeros. Returns its length.
fn write_path(
    format: SearchFormat,
    history: &[u32],
    place: Place,
    mut fields: [&mut [u32]; 4],
) -> usize {
    let format = format.history();
    let fields = &mut fields[..format.label_words()];

    let mut count = 0;
    if place != Place::NONE {
        format.trace(history, 0, place, |_, label| {
            for (field, value) in fields.iter_mut().zip(label.to_words()) {
                field[count] = value;
            }
            count += 1;
        });
    }

    for field in fields {
        let (values, padding) = field.split_at_mut(count);
        values.reverse();
        padding.fill(0);
    }
    count
}
