//! How the frames and their lengths get into a graph, from a caller's tensors or from a [`Batch`].
//!
//! For a batch, time is the varying axis. A graph may so have room for more frames than a run
//! brings, and the run's extent then takes the place of the frame count.

use poplar_sim::{Builder, Graph, Result, Tensor, require};

use super::batch::{Batch, shape_of};
use super::params::{Layout, OPERATION, Shape};
use super::plan::Plan;
use super::prepare::Lengths;
use super::search::create_input;

/// Checks that a caller's graph, `[time, batch, classes]` data and lengths suit a plan.
pub(super) fn check_frames(
    graph: &Graph,
    data: &Tensor,
    lengths: Option<&Tensor<u32>>,
    plan: &Plan,
) -> Result<Lengths> {
    plan.check_target(graph.target())?;
    let shape = plan.shape();
    let axes = [shape.frames, shape.batch, shape.classes];
    require!(
        data.dtype() == shape.dtype && data.shape() == axes,
        OPERATION,
        "the plan is for {} {axes:?}, not {data:?}",
        shape.dtype
    );

    let Some(lengths) = lengths else {
        return Ok(Lengths::BeforePadding { extent: None });
    };
    require!(
        lengths.shape() == [shape.batch],
        OPERATION,
        "{} entries need as many lengths, not shape {:?}",
        shape.batch,
        lengths.shape()
    );
    Ok(Lengths::Given(lengths.clone()))
}

/// Which inputs of a runner's operation are a batch's arrays.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct BatchInputs {
    layout: Layout,
    data: usize,
    lengths: Option<usize>,
}

impl BatchInputs {
    /// Takes the numbers of the data's input and of that of the lengths, if the batch has any.
    pub(super) fn new(batch: &Batch<'_>, data: usize, lengths: usize) -> Self {
        Self {
            layout: batch.layout(),
            data,
            lengths: batch.lengths().map(|_| lengths),
        }
    }

    pub(super) fn shape(self, builder: &Builder<'_>) -> Result<Shape> {
        let dtype = builder.dtype(self.data)?;
        Ok(shape_of(dtype, builder.shape(self.data)?, self.layout))
    }

    pub(super) fn varying_axis(self, input: usize) -> Option<usize> {
        let [time_axis, _] = self.layout.arrange([0, 1]);
        (input == self.data).then_some(time_axis)
    }

    /// The data as `[time, batch, classes]`, and where each entry's valid frames end.
    pub(super) fn connect(
        self,
        builder: &mut Builder<'_>,
        plan: &Plan,
    ) -> Result<(Tensor, Lengths)> {
        let shape = plan.shape();
        let axes = builder.shape(self.data)?;
        let data = builder.placed_input(self.data, "data", |graph| {
            let data = create_input(graph, "data", plan, self.layout)?;
            self.rearrange(&data)?.reshape(axes)
        })?;
        let [first, second] = self.layout.arrange([shape.frames, shape.batch]);
        let data = self.rearrange(&data.reshape([first, second, shape.classes])?)?;

        // A batch's lengths are within its frames, so with them the extent has nothing to add.
        let extent = builder.extent()?;
        let lengths = match self.lengths {
            Some(input) => Lengths::Given(builder.input(input, "lengths")?.typed()?),
            None => Lengths::BeforePadding { extent },
        };
        Ok((data, lengths))
    }

    /// Turns a time-major view into one in the batch's layout, or back.
    fn rearrange(self, data: &Tensor) -> Result<Tensor> {
        let [first, second] = self.layout.arrange([0, 1]);
        data.dim_shuffle([first, second, 2])
    }
}
