//! The search as one call on host arrays.
//!
//! The time axis is the operation's varying one. A graph may so have room for more frames than a
//! run brings, and the run's extent then takes the place of the frame count.

use ndarray::{Array2, ArrayView1};
use poplar_sim::{Builder, Operation, Result, Runner, Tensor};

use super::batch::{Batch, shape_of};
use super::labellings::Labellings;
use super::params::{Layout, Params};
use super::plan::Plan;
use super::prepare::Lengths;
use super::search::{create_input, search};
use crate::strategy::Strategy;

/// The numbers of the operation's inputs.
const DATA: usize = 0;
const LENGTHS: usize = 1;

/// CTC decoding on a [`Runner`].
pub trait CtcOps {
    /// The [`beam_search`](super::beam_search) of a batch.
    ///
    /// On `host`, batches that differ only in their frames share a few graphs: one for each power
    /// of two.
    ///
    /// ```
    /// use poplar_sim::Runner;
    /// use popnn::Strategy;
    /// use popnn::ctc::{Batch, CtcOps, InputKind, Params};
    ///
    /// // One entry of three frames, of which the last is padding.
    /// let logits = ndarray::array![[[0.0, 9.0, 1.0], [0.0, 1.0, 9.0], [0.0, 0.0, 0.0]]];
    /// let batch = Batch::new(&logits, None, None)?;
    /// let params = Params::new(InputKind::Unstated, 0);
    ///
    /// let found = Runner::new().beam_search(&batch, &params, Strategy::Auto)?;
    /// assert_eq!(found.labels, ndarray::array![[[1, 2, 0]]]);
    /// # Ok::<(), popnn::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the parameters do not suit the batch, or the search does not fit the target. If the data
    /// is at fault, [`Error::fault`](poplar_sim::Error::fault) finds a
    /// [`DataError`](super::DataError).
    fn beam_search(
        &mut self,
        batch: &Batch<'_>,
        params: &Params,
        strategy: Strategy,
    ) -> Result<Labellings>;
}

impl CtcOps for Runner {
    fn beam_search(
        &mut self,
        batch: &Batch<'_>,
        params: &Params,
        strategy: Strategy,
    ) -> Result<Labellings> {
        let operation = BeamSearch {
            params: *params,
            layout: batch.layout(),
            strategy,
        };
        let data = batch.data.clone();
        let mut outputs = match &batch.lengths {
            Some(lengths) => self.run(&operation, &[data, ArrayView1::from(lengths).into()])?,
            None => self.run(&operation, &[data])?,
        };

        // A graph with room to spare gives longer rows than the batch has frames.
        let frames = batch.shape().frames;
        let whole = outputs.get("labels")?;
        let labels = if whole.shape()[2] == frames {
            outputs.take("labels")?
        } else {
            whole.view().slice_axis(2, 0..frames).to_array()?
        };
        let log_probs: Array2<f32> = outputs.take("log_probs")?.into_ndarray()?;
        Ok(Labellings {
            labels: labels.into_ndarray()?,
            lengths: outputs.take("lengths")?.into_ndarray()?,
            totals: log_probs.clone(),
            log_probs,
            times: None,
        })
    }
}

#[derive(Clone, PartialEq)]
struct BeamSearch {
    params: Params,
    layout: Layout,
    strategy: Strategy,
}

impl Operation for BeamSearch {
    fn build(&self, builder: &mut Builder<'_>) -> Result<()> {
        let axes = builder.shape(DATA)?;
        let shape = shape_of(builder.dtype(DATA)?, axes, self.layout);
        let plan = Plan::new(builder.graph.target(), shape, self.params, self.strategy)?;

        let data = builder.placed_input(DATA, "data", |graph| {
            let data = create_input(graph, "data", &plan, self.layout)?;
            self.rearrange(&data)?.reshape(axes)
        })?;
        let [first, second] = self.layout.arrange([shape.frames, shape.batch]);
        let data = self.rearrange(&data.reshape([first, second, shape.classes])?)?;

        // A batch's lengths are within its frames, so with them the extent has nothing to add.
        let extent = builder.extent()?;
        let lengths = if builder.inputs() > LENGTHS {
            Lengths::Given(builder.input(LENGTHS, "lengths")?.typed()?)
        } else {
            Lengths::BeforePadding { extent }
        };

        let decoded = search(&mut builder.graph, &mut builder.prog, &data, lengths, &plan)?;
        builder.expect_iterations(shape.frames as u64);
        builder.output("labels", &decoded.labels)?;
        builder.output("lengths", &decoded.lengths)?;
        builder.output("log_probs", &decoded.log_probs)
    }

    fn varying_axis(&self, input: usize) -> Option<usize> {
        let [time_axis, _] = self.layout.arrange([0, 1]);
        (input == DATA).then_some(time_axis)
    }
}

impl BeamSearch {
    /// Turns a time-major view into one in the batch's layout, or back.
    fn rearrange(&self, data: &Tensor) -> Result<Tensor> {
        let [first, second] = self.layout.arrange([0, 1]);
        data.dim_shuffle([first, second, 2])
    }
}
