//! Decoding `ndarray` views in one call: a [`Runner`] that remembers the search's parameters.

use ndarray::{Array1, ArrayView2, ArrayView3};
use poplar_sim::{Element, Options, Result, Runner, Target};

use super::arrays::CtcOps;
use super::batch::Batch;
use super::labellings::Hypothesis;
use super::params::{Layout, Params};
use super::scoring::Scoring;
use super::stream::Stream;
use crate::strategy::Strategy;

/// A reusable beam search over arrays of any element type.
///
/// Keep it between calls, because it holds the compiled graphs. On `host`, a few of those serve
/// inputs of every length, and the arrays are [read where they lie](Runner#what-is-copied).
///
/// ```
/// use popnn::ctc::{Decoder, InputKind, Params};
///
/// // Three frames of three classes.
/// let probs = ndarray::array![[0.1f32, 0.8, 0.1], [0.7, 0.2, 0.1], [0.1, 0.1, 0.8]];
/// let mut decoder = Decoder::new(Params::new(InputKind::Probs, 0))?;
/// assert_eq!(decoder.decode(probs.view())?[0].labels, [1, 2]);
/// # Ok::<(), popnn::Error>(())
/// ```
#[derive(Debug)]
pub struct Decoder {
    params: Params,
    scoring: Option<Scoring>,
    runner: Runner,
}

impl Decoder {
    /// A decoder that runs on this computer at native speed.
    ///
    /// # Errors
    /// If the beam width or the number of paths is out of range.
    pub fn new(params: Params) -> Result<Self> {
        Self::on(Target::host(), Options::default(), params)
    }

    /// A decoder on any target, with a choice of threads. The results are the same bits.
    ///
    /// # Errors
    /// As [`new`](Self::new).
    pub fn on(target: Target, options: Options, params: Params) -> Result<Self> {
        params.check()?;
        let runner = Runner::on(target, options);
        Ok(Self {
            params,
            scoring: None,
            runner,
        })
    }

    /// Ranks labellings with a language model, hotwords or another scorer as well as by their sound.
    #[must_use]
    pub fn with_scoring(mut self, scoring: Scoring) -> Self {
        self.scoring = Some(scoring);
        self
    }

    /// A new stream that searches as this decoder does. It shares only the scorer's tables with it.
    pub fn stream(&self) -> Stream {
        Stream::new(&self.runner, self.params, self.scoring.clone())
            .expect("the parameters have been checked")
    }

    /// Decodes `[time, classes]`. Trailing frames that are all 0 or all −100 are padding.
    ///
    /// It returns up to `top_paths` labellings, best first, and fewer only if no more are possible.
    ///
    /// # Errors
    /// If the blank is not a class, or the frames hold a [`DataError`](super::DataError).
    pub fn decode<T: Element>(&mut self, frames: ArrayView2<'_, T>) -> Result<Vec<Hypothesis>> {
        let batch = Batch::new(frames, None, None)?;
        Ok(self.search(&batch)?.swap_remove(0))
    }

    /// Decodes `[time, batch, classes]`, of which each entry has `lengths[entry]` valid frames. For
    /// `[batch, time, classes]`, pass `data.permuted_axes([1, 0, 2])`, which copies nothing.
    ///
    /// # Errors
    /// As [`decode`](Self::decode), or if the lengths do not suit the data.
    pub fn decode_batch<T: Element>(
        &mut self,
        data: ArrayView3<'_, T>,
        lengths: &[usize],
    ) -> Result<Vec<Vec<Hypothesis>>> {
        let lengths: Array1<u64> = lengths.iter().map(|&length| length as u64).collect();
        let batch = Batch::new(data, Some(Layout::TimeMajor), Some(lengths.view().into()))?;
        self.search(&batch)
    }

    /// [`decode_batch`](Self::decode_batch) without lengths. Each entry's trailing frames that are
    /// all 0 or all −100 are padding.
    ///
    /// # Errors
    /// As [`decode`](Self::decode).
    pub fn decode_padded<T: Element>(
        &mut self,
        data: ArrayView3<'_, T>,
    ) -> Result<Vec<Vec<Hypothesis>>> {
        self.search(&Batch::new(data, Some(Layout::TimeMajor), None)?)
    }

    /// How many graphs this decoder has compiled.
    pub fn compilations(&self) -> usize {
        self.runner.stats().compilations
    }

    fn search(&mut self, batch: &Batch<'_>) -> Result<Vec<Vec<Hypothesis>>> {
        let Self { params, runner, .. } = self;
        let found = match &self.scoring {
            Some(scoring) => runner.scored_beam_search(batch, params, scoring, Strategy::Auto),
            None => runner.beam_search(batch, params, Strategy::Auto),
        };
        Ok(found?.hypotheses())
    }
}
