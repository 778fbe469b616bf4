//! Decoding `ndarray` views in one call: a thin layer that builds, keeps and runs the graph.

use bytemuck::{cast_slice, cast_slice_mut};
use ndarray::{ArrayView2, ArrayView3, ArrayViewMut3, Axis};
use poplar_sim::{
    Element, Engine, Error, Graph, HostRead, HostWrite, Io, Options, Result, Sequence, Target,
    require,
};

use super::{Layout, OPERATION, Params, Plan, Shape, beam_search, create_input};
use crate::Strategy;
use crate::cache::{Cache, bucket, zeroed};

/// A labelling that the search found.
#[derive(Clone, Debug, PartialEq)]
pub struct Hypothesis {
    /// Its classes, without blanks or repeats that stand for one label.
    pub labels: Vec<u32>,
    /// The natural log of the probability of its paths that stayed in the beam.
    pub log_prob: f32,
}

/// A reusable beam search over `f32` or `f16` arrays in any memory order.
///
/// It keeps the graphs of its last few shapes, and pads frames and entries to a power of two, so inputs of
/// varying length seldom compile anything.
///
/// ```
/// use popnn::ctc::{Decoder, InputKind, Params};
///
/// let probs = ndarray::array![[0.1f32, 0.8, 0.1], [0.7, 0.2, 0.1], [0.1, 0.1, 0.8]]; // [time, classes]
/// let mut decoder = Decoder::new(Params::new(InputKind::Probs, 0))?;
/// assert_eq!(decoder.decode(probs.view())?[0].labels, [1, 2]);
/// # Ok::<(), popnn::Error>(())
/// ```
pub struct Decoder {
    params: Params,
    target: Target,
    options: Options,
    graphs: Cache<(Shape, Layout), Compiled>,
    /// The input, when it must be padded or rearranged. Words keep it aligned.
    staged: Vec<u32>,
}

struct Compiled {
    engine: Engine,
    data: HostWrite,
    frames: HostWrite<u32>,
    labels: (HostRead<u32>, Vec<u32>),
    lengths: (HostRead<u32>, Vec<u32>),
    log_probs: (HostRead<f32>, Vec<f32>),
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
        Ok(Self {
            params,
            target,
            options,
            graphs: Cache::new(),
            staged: Vec::new(),
        })
    }

    /// Decodes `[time, classes]`. Returns up to `top_paths` labellings, best first: fewer only if no more
    /// have any probability.
    ///
    /// # Errors
    /// If the blank is not a class, or a frame holds a [`DataError`](super::DataError).
    pub fn decode<T: Element>(&mut self, frames: ArrayView2<'_, T>) -> Result<Vec<Hypothesis>> {
        Ok(self
            .decode_batch(frames.insert_axis(Axis(1)), &[frames.nrows()])?
            .swap_remove(0))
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
        let (frames, batch, classes) = data.dim();
        require!(
            lengths.len() == batch,
            OPERATION,
            "{batch} entries need as many lengths, not {}",
            lengths.len()
        );
        if let Some((entry, length)) = lengths
            .iter()
            .enumerate()
            .find(|&(_, &length)| length > frames)
        {
            return Err(Error::argument(
                OPERATION,
                super::DataError::Length {
                    entry,
                    length: *length,
                    frames,
                }
                .to_string(),
            ));
        }
        let exact = Shape {
            dtype: T::DTYPE,
            frames,
            batch,
            classes,
        };
        let padded = Shape {
            frames: bucket(frames),
            batch: batch.next_power_of_two(),
            ..exact
        };
        let (layout, in_order) = match data.to_slice() {
            Some(elements) => (Layout::TimeMajor, Some(elements)),
            None => (Layout::BatchMajor, data.permuted_axes([1, 0, 2]).to_slice()),
        };

        let compile = |&(shape, layout): &_| {
            Compiled::new(&self.target, &self.options, self.params, shape, layout)
        };
        let (key, compiled) =
            self.graphs
                .serve((exact, layout), (padded, Layout::BatchMajor), compile)?;
        let elements = match in_order.filter(|_| key == (exact, layout)) {
            Some(elements) => elements,
            None => stage(data, lengths, key.0, &mut self.staged)?,
        };
        compiled.run(cast_slice(elements), lengths, key.0, self.params.top_paths)
    }

    /// How many graphs this decoder has compiled.
    pub fn compilations(&self) -> usize {
        self.graphs.builds()
    }
}

/// Copies the valid frames into `[batch, time, classes]` of a larger shape. The rest is never read.
fn stage<'a, T: Element>(
    data: ArrayView3<'_, T>,
    lengths: &[usize],
    shape: Shape,
    words: &'a mut Vec<u32>,
) -> Result<&'a [T]> {
    let len = shape.batch * shape.frames * shape.classes;
    let bytes = len * size_of::<T>();
    if size_of_val(&words[..]) < bytes {
        *words = zeroed(bytes.div_ceil(4))?;
    }
    let elements = &mut cast_slice_mut(words)[..len];
    let padded =
        ArrayViewMut3::from_shape((shape.batch, shape.frames, shape.classes), &mut *elements);
    let mut padded = padded.map_err(|error| Error::argument(OPERATION, error.to_string()))?;
    for ((to, from), &length) in padded
        .outer_iter_mut()
        .zip(data.axis_iter(Axis(1)))
        .zip(lengths)
    {
        to.split_at(Axis(0), length)
            .0
            .assign(&from.split_at(Axis(0), length).0);
    }
    Ok(elements)
}

impl Compiled {
    fn new(
        target: &Target,
        options: &Options,
        params: Params,
        shape: Shape,
        layout: Layout,
    ) -> Result<Self> {
        let (mut graph, mut prog) = (Graph::new(target.clone()), Sequence::new());
        let plan = Plan::new(target, shape, params, Strategy::Auto)?;
        let data = create_input(&mut graph, "data", &plan, layout)?;
        let frames = graph.variable_on("frames", [shape.batch], 0)?;
        let decoded = beam_search(&mut graph, &mut prog, &data, Some(&frames), &plan)?;
        let stored = if layout == Layout::TimeMajor {
            data
        } else {
            data.dim_shuffle([1, 0, 2])?
        };

        Ok(Self {
            data: graph.host_write("data", &stored)?,
            frames: graph.host_write("frames", &frames)?,
            labels: (
                graph.host_read("labels", &decoded.labels)?,
                zeroed(decoded.labels.len())?,
            ),
            lengths: (
                graph.host_read("lengths", &decoded.lengths)?,
                vec![0; decoded.lengths.len()],
            ),
            log_probs: (
                graph.host_read("log_probs", &decoded.log_probs)?,
                vec![0.0; decoded.log_probs.len()],
            ),
            engine: graph.compile_with([prog], options)?,
        })
    }

    fn run(
        &mut self,
        data: &[u8],
        valid: &[usize],
        shape: Shape,
        paths: usize,
    ) -> Result<Vec<Vec<Hypothesis>>> {
        let Self {
            engine,
            labels,
            lengths,
            log_probs,
            ..
        } = self;
        let frames: Vec<u32> = (0..shape.batch)
            .map(|entry| valid.get(entry).map_or(0, |&length| length as u32))
            .collect();
        let io = Io::new()
            .input(&self.data, data)
            .input(&self.frames, &frames);
        engine.run_with(
            io.output(&labels.0, &mut labels.1)
                .output(&lengths.0, &mut lengths.1)
                .output(&log_probs.0, &mut log_probs.1),
        )?;

        let hypothesis = |path: usize| Hypothesis {
            labels: labels.1[path * shape.frames..][..lengths.1[path] as usize].to_vec(),
            log_prob: log_probs.1[path],
        };
        let possible = |entry: usize| {
            (entry * paths..(entry + 1) * paths).filter(|&path| log_probs.1[path].is_finite())
        };
        Ok((0..valid.len())
            .map(|entry| possible(entry).map(hypothesis).collect())
            .collect())
    }
}

impl std::fmt::Debug for Decoder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Decoder")
            .field("params", &self.params)
            .field("target", &self.target.name)
            .finish_non_exhaustive()
    }
}
