//! The alignment as one call on host arrays.

use ndarray::{Array1, Array2, Array3, ArrayView1, ArrayView2, Axis, Slice};
use poplar_sim::{Builder, Operation, Result, Runner, require};

use super::operands::Texts;
use super::operation::add_alignment;
use super::plan::{AlignParams, AlignPlan};
use crate::ctc::batch::Batch;
use crate::ctc::input::BatchInputs;
use crate::ctc::labellings::{Labellings, Times};
use crate::ctc::params::OPERATION;
use crate::strategy::Strategy;

/// The numbers of the operation's inputs.
const DATA: usize = 0;
const LABELS: usize = 1;
const TEXT_LENGTHS: usize = 2;
const LENGTHS: usize = 3;

/// On `host`, all texts up to this long share a graph.
const MIN_LABEL_CAPACITY: usize = 256;

/// Forced alignment on a [`Runner`].
pub trait AlignOps {
    /// [Aligns](crate::ctc::align()) the labels of a text with each entry of a batch. The result has
    /// one path for each entry, with its times.
    ///
    /// On `host`, calls that differ only in their frames and texts share a few graphs.
    ///
    /// ```
    /// use poplar_sim::Runner;
    /// use popnn::Strategy;
    /// use popnn::ctc::{AlignOps, AlignParams, Batch, InputKind};
    ///
    /// let probs = ndarray::array![[0.1f32, 0.8, 0.1], [0.7, 0.2, 0.1], [0.1, 0.1, 0.8]];
    /// let batch = Batch::new(&probs, None, None)?;
    /// let params = AlignParams { input: InputKind::Probs, blank: 0 };
    ///
    /// let aligned = Runner::new().align(&batch, &[vec![1, 2]], &params, Strategy::Auto)?;
    /// let second_label = aligned.hypotheses()[0][0].spans[1];
    /// assert_eq!((second_label.start, second_label.end), (2, 3));
    /// # Ok::<(), popnn::Error>(())
    /// ```
    ///
    /// # Errors
    /// If there is not one text for each entry, or the alignment does not fit the target. If the
    /// data or a text is at fault, [`Error::fault`](poplar_sim::Error::fault) finds a
    /// [`DataError`](crate::ctc::DataError) or an [`AlignError`](crate::ctc::AlignError).
    fn align(
        &mut self,
        batch: &Batch<'_>,
        texts: &[Vec<u32>],
        params: &AlignParams,
        strategy: Strategy,
    ) -> Result<Labellings>;
}

impl AlignOps for Runner {
    fn align(
        &mut self,
        batch: &Batch<'_>,
        texts: &[Vec<u32>],
        params: &AlignParams,
        strategy: Strategy,
    ) -> Result<Labellings> {
        let shape = batch.shape();
        require!(
            texts.len() == shape.batch,
            OPERATION,
            "{} entries need as many texts, not {}",
            shape.batch,
            texts.len()
        );

        let mut capacity = texts.iter().map(Vec::len).max().unwrap_or(0);
        if self.target().is_host() {
            capacity = capacity.max(MIN_LABEL_CAPACITY).next_power_of_two();
        }
        let mut labels = Array2::zeros([shape.batch, capacity]);
        for (mut row, text) in labels.rows_mut().into_iter().zip(texts) {
            let mut row = row.slice_axis_mut(Axis(0), Slice::from(..text.len()));
            row.assign(&ArrayView1::from(text));
        }
        let text_lengths = Array1::from_iter(texts.iter().map(|text| text.len() as u32));

        let operation = Alignment {
            params: *params,
            inputs: BatchInputs::new(batch, DATA, LENGTHS),
            strategy,
        };
        let mut inputs = vec![
            batch.data.clone(),
            labels.view().into(),
            text_lengths.view().into(),
        ];
        inputs.extend(
            batch
                .lengths()
                .map(|lengths| ArrayView1::from(lengths).into()),
        );
        let mut outputs = self.run(&operation, &inputs)?;

        let log_probs: Array1<f32> = outputs.take("log_probs")?.into_ndarray()?;
        let log_probs = log_probs.insert_axis(Axis(1));
        let starts = outputs.take("starts")?.into_ndarray()?;
        let ends = outputs.take("ends")?.into_ndarray()?;
        let confidences = outputs.take("confidences")?.into_ndarray()?;
        Ok(Labellings {
            labels: as_paths(labels.view(), shape.frames),
            lengths: text_lengths.clone().insert_axis(Axis(1)),
            totals: log_probs.clone(),
            log_probs,
            times: Some(Times {
                starts: as_paths(starts.view(), shape.frames),
                ends: as_paths(ends.view(), shape.frames),
                confidences: as_paths(confidences.view(), shape.frames),
            }),
        })
    }
}

/// Lays `[batch, labels]` out as a search's `[batch, 1, frames]`. No text that was aligned has more
/// labels than frames, so only zeros are added or cut off.
fn as_paths<T: Copy + Default>(rows: ArrayView2<'_, T>, frames: usize) -> Array3<T> {
    let common = Slice::from(..rows.ncols().min(frames));
    let mut paths = Array2::default([rows.nrows(), frames]);
    let mut start = paths.slice_axis_mut(Axis(1), common);
    start.assign(&rows.slice_axis(Axis(1), common));
    paths.insert_axis(Axis(1))
}

#[derive(Clone, PartialEq)]
struct Alignment {
    params: AlignParams,
    inputs: BatchInputs,
    strategy: Strategy,
}

impl Operation for Alignment {
    fn build(&self, builder: &mut Builder<'_>) -> Result<()> {
        let shape = self.inputs.shape(builder)?;
        let max_labels = builder.shape(LABELS)?[1];
        let target = builder.graph.target();
        let plan = AlignPlan::new(target, shape, max_labels, self.params, self.strategy)?;

        let (data, lengths) = self.inputs.connect(builder, &plan.frames)?;
        let texts = Texts {
            labels: builder.input(LABELS, "labels")?.typed()?,
            lengths: builder.input(TEXT_LENGTHS, "text_lengths")?.typed()?,
        };

        let Builder { graph, prog, .. } = builder;
        let aligned = add_alignment(graph, prog, &data, lengths, &texts, &plan)?;
        builder.output("starts", &aligned.starts)?;
        builder.output("ends", &aligned.ends)?;
        builder.output("confidences", &aligned.confidences)?;
        builder.output("log_probs", &aligned.log_probs)
    }

    fn varying_axis(&self, input: usize) -> Option<usize> {
        self.inputs.varying_axis(input)
    }
}
