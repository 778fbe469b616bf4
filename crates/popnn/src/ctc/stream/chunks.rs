//! Feeds a whole batch to a stream, which shows what a stream of it would give and cost.

use ndarray::{Array2, Array3};
use poplar_sim::{Result, require};

use super::Stream;
use crate::ctc::batch::Batch;
use crate::ctc::labellings::{Hypothesis, Labellings, Times};
use crate::ctc::params::{OPERATION, Shape};

impl Stream {
    /// Decodes each entry of a batch as a recording that comes `chunk_len` frames at a time. The
    /// result is that of [one call](crate::ctc::CtcOps::beam_search), and the
    /// [profile](Self::profile) goes on from entry to entry.
    ///
    /// # Errors
    /// As that call, or if `chunk_len` is zero.
    pub fn decode_in_chunks(&mut self, batch: &Batch<'_>, chunk_len: usize) -> Result<Labellings> {
        require!(chunk_len > 0, OPERATION, "a chunk needs at least one frame");
        let shape = batch.shape();
        shape.check(&self.params)?;
        self.restart();
        self.prepare_for(shape.dtype, shape.classes)?;

        let mut found = Labellings::impossible(shape, self.params.top_paths, self.params.times);
        let [time_axis, batch_axis] = batch.layout().arrange([0, 1]);
        let data = match batch.data.shape().len() {
            2 => batch.data.clone().insert_axis(batch_axis),
            _ => batch.data.clone(),
        };

        for entry in 0..shape.batch {
            let frames = data.clone().slice_axis(batch_axis, entry..entry + 1);
            let length = batch.lengths.as_ref().map(|all| all[entry] as usize);
            let end = length.unwrap_or(shape.frames);

            self.recording.entry = entry;
            for first in (0..end).step_by(chunk_len) {
                let chunk = first..end.min(first.saturating_add(chunk_len));
                self.take_chunk(
                    frames.clone().slice_axis(time_axis, chunk),
                    length.is_none(),
                )?;
            }
            for (path, hypothesis) in self.finish()?.iter().enumerate() {
                found.set([entry, path], hypothesis);
            }
        }
        Ok(found)
    }
}

impl Labellings {
    fn impossible(shape: Shape, paths: usize, has_times: bool) -> Self {
        let each_path = [shape.batch, paths];
        let each_label = [shape.batch, paths, shape.frames];
        Self {
            labels: Array3::zeros(each_label),
            lengths: Array2::zeros(each_path),
            log_probs: Array2::from_elem(each_path, f32::NEG_INFINITY),
            totals: Array2::from_elem(each_path, f32::NEG_INFINITY),
            times: has_times.then(|| Times {
                starts: Array3::zeros(each_label),
                ends: Array3::zeros(each_label),
                confidences: Array3::zeros(each_label),
            }),
        }
    }

    fn set(&mut self, [entry, path]: [usize; 2], hypothesis: &Hypothesis) {
        self.lengths[[entry, path]] = hypothesis.labels.len() as u32;
        self.log_probs[[entry, path]] = hypothesis.log_prob;
        self.totals[[entry, path]] = hypothesis.total;
        for (position, &label) in hypothesis.labels.iter().enumerate() {
            self.labels[[entry, path, position]] = label;
        }

        let Some(times) = &mut self.times else {
            return;
        };
        for (position, span) in hypothesis.spans.iter().enumerate() {
            times.starts[[entry, path, position]] = span.start;
            times.ends[[entry, path, position]] = span.end;
            times.confidences[[entry, path, position]] = span.confidence;
        }
    }
}
