//! The search as one call on host arrays.

use ndarray::{Array2, Array3, ArrayView1};
use poplar_sim::{AnyView, Builder, Graph, HostElement, Operation, Outputs, Result, Runner};
use smallvec::SmallVec;

use super::batch::Batch;
use super::input::BatchInputs;
use super::labellings::{Labellings, Times};
use super::lookups::{create_table, table_name};
use super::params::Params;
use super::plan::{Method, Plan};
use super::scoring::Scoring;
use super::search::search;
use crate::strategy::Strategy;

/// The numbers of the operation's inputs. The lengths, if there are any, come after the tables.
const DATA: usize = 0;
const FIRST_TABLE: usize = 1;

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

    /// The same, with labellings ranked by a scorer as well as by their sound.
    ///
    /// # Errors
    /// As [`beam_search`](Self::beam_search). If the scorer is at fault,
    /// [`Error::fault`](poplar_sim::Error::fault) finds a [`ScorerError`](super::ScorerError).
    fn scored_beam_search(
        &mut self,
        batch: &Batch<'_>,
        params: &Params,
        scoring: &Scoring,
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
        run(self, batch, params, None, strategy)
    }

    fn scored_beam_search(
        &mut self,
        batch: &Batch<'_>,
        params: &Params,
        scoring: &Scoring,
        strategy: Strategy,
    ) -> Result<Labellings> {
        run(self, batch, params, Some(scoring), strategy)
    }
}

fn run(
    runner: &mut Runner,
    batch: &Batch<'_>,
    params: &Params,
    scoring: Option<&Scoring>,
    strategy: Strategy,
) -> Result<Labellings> {
    let after_tables = FIRST_TABLE + scoring.map_or(0, |scoring| scoring.tables().len());
    let operation = BeamSearch {
        params: *params,
        scoring: scoring.cloned(),
        inputs: BatchInputs::new(batch, DATA, after_tables),
        strategy,
    };

    let mut inputs: SmallVec<[AnyView<'_>; 2]> = SmallVec::new();
    inputs.push(batch.data.clone());
    let tables = scoring.into_iter().flat_map(Scoring::tables);
    inputs.extend(tables.map(|bytes| ArrayView1::from(bytes).into()));
    inputs.extend((batch.lengths.as_ref()).map(|lengths| ArrayView1::from(lengths).into()));
    let outputs = &mut runner.run(&operation, &inputs)?;

    let frames = batch.shape().frames;
    let log_probs: Array2<f32> = outputs.take("log_probs")?.into_ndarray()?;
    let totals = match scoring {
        Some(_) => outputs.take("totals")?.into_ndarray()?,
        None => log_probs.clone(),
    };
    let mut times = None;
    if params.times {
        times = Some(Times {
            starts: take_rows(outputs, "starts", frames)?,
            ends: take_rows(outputs, "ends", frames)?,
            confidences: take_rows(outputs, "confidences", frames)?,
        });
    }
    Ok(Labellings {
        labels: take_rows(outputs, "labels", frames)?,
        lengths: outputs.take("lengths")?.into_ndarray()?,
        log_probs,
        totals,
        times,
    })
}

/// An output with a value for each frame. A graph with room to spare has longer rows than that.
fn take_rows<T: HostElement>(
    outputs: &mut Outputs<'_>,
    name: &str,
    frames: usize,
) -> Result<Array3<T>> {
    let whole = outputs.get(name)?;
    if whole.shape()[2] == frames {
        return outputs.take(name)?.into_ndarray();
    }
    whole
        .view()
        .slice_axis(2, 0..frames)
        .to_array()?
        .into_ndarray()
}

#[derive(Clone, PartialEq)]
struct BeamSearch {
    params: Params,
    scoring: Option<Scoring>,
    inputs: BatchInputs,
    strategy: Strategy,
}

impl Operation for BeamSearch {
    fn build(&self, builder: &mut Builder<'_>) -> Result<()> {
        let shape = self.inputs.shape(builder)?;
        let target = builder.graph.target();
        let plan = Plan::with(
            target,
            shape,
            self.params,
            self.scoring.as_ref(),
            self.strategy,
        )?;
        let (data, lengths) = self.inputs.connect(builder, &plan)?;

        let mut tables = Vec::new();
        for table in 0..plan.table_sizes().len() {
            let create = |graph: &mut Graph| Ok(create_table(graph, &plan, table)?.untyped());
            let bytes = builder.placed_input(FIRST_TABLE + table, &table_name(table), create)?;
            tables.push(bytes.typed()?);
        }

        let Builder { graph, prog, .. } = builder;
        let decoded = search(graph, prog, &data, lengths, &tables, &plan)?;
        if matches!(plan.method, Method::Staged(_)) {
            builder.expect_iterations(shape.frames as u64);
        }

        if self.scoring.is_some() {
            builder.output("totals", &decoded.totals)?;
        }
        if let Some(times) = &decoded.times {
            builder.output("starts", &times.starts)?;
            builder.output("ends", &times.ends)?;
            builder.output("confidences", &times.confidences)?;
        }
        builder.output("labels", &decoded.labels)?;
        builder.output("lengths", &decoded.lengths)?;
        builder.output("log_probs", &decoded.log_probs)
    }

    fn varying_axis(&self, input: usize) -> Option<usize> {
        self.inputs.varying_axis(input)
    }
}
