//! NMS in one call, for those who have arrays and want the answer.
//!
//! Invariant: it only moves data. Padding has NaN scores, which are never candidates, so a padded graph
//! gives the bits of an exact one.

use ndarray::{ArrayView, ArrayView1, ArrayView2, ArrayView3, ArrayViewMut3, Axis, Dimension};
use poplar_sim::{
    DType, Element, Engine, Graph, HostRead, HostWrite, Io, Options, Result, Sequence, Target,
    Tensor,
};

use super::{Inputs, NmsParams, Shape, nms};
use crate::cache::{Cache, bucket, zeroed};

/// A box that was kept.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Detection {
    /// Its position among the entry's boxes.
    pub index: usize,
    /// Its class, or 0 if there are none.
    pub class: i32,
    /// Its score, after any decay.
    pub score: f32,
    /// Its four numbers, as they came.
    pub coordinates: [f32; 4],
}

/// Filters boxes of `f32` or `f16`, and keeps its compiled graphs for the next call.
///
/// ```
/// use ndarray::array;
/// use popnn::nms::{NmsParams, Suppressor};
///
/// let boxes = array![[0., 0., 10., 10.], [1., 0., 11., 10.], [30., 30., 40., 40f32]];
/// let scores = array![0.8, 0.9, 0.7];
/// let mut suppressor = Suppressor::new(NmsParams { iou_threshold: 0.45, ..NmsParams::default() })?;
/// let kept = suppressor.filter(boxes.view(), scores.view())?;
/// assert_eq!(kept.iter().map(|detection| detection.index).collect::<Vec<_>>(), [1, 2]);
/// # Ok::<(), poplar_sim::Error>(())
/// ```
///
/// Row-major arrays of the first call's shape are borrowed. Other orders are copied, and other sizes are
/// padded to a power of two, so a few graphs serve any stream of inputs. Only the latest dozen are kept.
pub struct Suppressor {
    params: NmsParams,
    target: Target,
    options: Options,
    graphs: Cache<Shape, Compiled>,
    /// Copies of the boxes, scores and classes, where they cannot be borrowed.
    staging: [Vec<u32>; 3],
}

struct Compiled {
    engine: Engine,
    slots: usize,
    boxes: HostWrite,
    scores: HostWrite,
    classes: Option<HostWrite>,
    /// The lengths, indices, scores, boxes and any classes, each as 32-bit words.
    results: Vec<(HostRead<u32>, Vec<u32>)>,
}

impl Suppressor {
    /// A suppressor that runs on this computer. `max_detections` may be `usize::MAX`, to keep all.
    ///
    /// # Errors
    /// If a parameter is out of range.
    pub fn new(params: NmsParams) -> Result<Self> {
        Self::on(Target::host(), Options::default(), params)
    }

    /// A suppressor for any target, with the engine's options.
    ///
    /// # Errors
    /// If a parameter is out of range.
    pub fn on(target: Target, options: Options, params: NmsParams) -> Result<Self> {
        params.check()?;
        Ok(Self {
            params,
            target,
            options,
            graphs: Cache::new(),
            staging: Default::default(),
        })
    }

    /// The picks among `[n, 4]` boxes, best first. The scores are `[n]`, or `[n, classes]` for multi-class
    /// NMS.
    ///
    /// # Errors
    /// As [`nms`]. The suppressor can be used again afterwards.
    pub fn filter<T: Element, D: Dimension>(
        &mut self,
        boxes: ArrayView2<'_, T>,
        scores: ArrayView<'_, T, D>,
    ) -> Result<Vec<Detection>> {
        let mut batch = self.filter_batch(
            boxes.insert_axis(Axis(0)),
            scores.insert_axis(Axis(0)),
            None,
        )?;
        Ok(batch.swap_remove(0))
    }

    /// [`filter`](Self::filter), where each box has a class and suppresses only that class.
    ///
    /// # Errors
    /// As [`filter`](Self::filter).
    pub fn filter_by_class<T: Element>(
        &mut self,
        boxes: ArrayView2<'_, T>,
        scores: ArrayView1<'_, T>,
        classes: ArrayView1<'_, i32>,
    ) -> Result<Vec<Detection>> {
        let classes = Some(classes.insert_axis(Axis(0)));
        let mut batch = self.filter_batch(
            boxes.insert_axis(Axis(0)),
            scores.insert_axis(Axis(0)),
            classes,
        )?;
        Ok(batch.swap_remove(0))
    }

    /// The picks of each entry of a batch, which threads share. The shapes are those of [`Inputs`].
    ///
    /// # Errors
    /// As [`filter`](Self::filter).
    pub fn filter_batch<T: Element, D: Dimension>(
        &mut self,
        boxes: ArrayView3<'_, T>,
        scores: ArrayView<'_, T, D>,
        classes: Option<ArrayView2<'_, i32>>,
    ) -> Result<Vec<Vec<Detection>>> {
        let exact = Shape::of(
            boxes.shape(),
            scores.shape(),
            classes.as_ref().map(|classes| classes.shape()),
        )?;
        let exact = Shape {
            box_type: T::DTYPE,
            score_type: T::DTYPE,
            ..exact
        };
        exact.check()?;
        let padded = Shape {
            batch: exact.batch.next_power_of_two(),
            boxes: bucket(exact.boxes),
            ..exact
        };

        let build = |shape: &Shape| Compiled::new(&self.target, &self.options, shape, &self.params);
        let (shape, compiled) = self.graphs.serve(exact, padded, build)?;

        let [box_copy, score_copy, class_copy] = &mut self.staging;
        let mut io = Io::new()
            .input(&compiled.boxes, bytes_of(boxes, &shape, box_copy)?)
            .input(&compiled.scores, bytes_of(scores, &shape, score_copy)?);
        if let Some((handle, classes)) = compiled.classes.as_ref().zip(classes) {
            io = io.input(handle, bytes_of(classes, &shape, class_copy)?);
        }
        for (handle, words) in &mut compiled.results {
            io = io.output(handle, words);
        }
        compiled.engine.run_with(io)?;
        Ok((0..exact.batch)
            .map(|entry| compiled.detections(entry))
            .collect())
    }

    /// The graphs that have been compiled so far.
    pub fn compilations(&self) -> usize {
        self.graphs.builds()
    }

    /// The threads that its engines have started. Small calls start none.
    pub fn helper_threads(&self) -> usize {
        self.graphs
            .values()
            .map(|compiled| compiled.engine.helper_threads())
            .sum()
    }
}

impl std::fmt::Debug for Suppressor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Suppressor")
            .field("params", &self.params)
            .field("target", &self.target.name)
            .finish_non_exhaustive()
    }
}

impl Compiled {
    fn new(target: &Target, options: &Options, shape: &Shape, params: &NmsParams) -> Result<Self> {
        let params = NmsParams {
            max_detections: params.max_detections.min(shape.scores()),
            ..*params
        };
        let (mut graph, mut prog) = (Graph::new(target.clone()), Sequence::new());
        let inputs = Inputs::new(&mut graph, shape, &params)?;
        let kept = nms(&mut graph, &mut prog, &inputs, &params)?;

        let (lengths, indices) = (kept.lengths.untyped(), kept.indices.untyped());
        let classes = kept.classes.map(|classes| ("classes", classes.untyped()));
        let named = [
            ("lengths", lengths),
            ("indices", indices),
            ("scores", kept.scores),
            ("boxes", kept.boxes),
        ];
        let read = |(name, tensor): (&str, Tensor)| {
            let is_half = tensor.dtype() == DType::F16;
            let wide = if is_half {
                popops::cast(&mut graph, &mut prog, &tensor, DType::F32)?
            } else {
                tensor
            };
            Ok((
                graph.host_read(name, &wide.reinterpret()?)?,
                zeroed(wide.len())?,
            ))
        };
        Ok(Self {
            results: named
                .into_iter()
                .chain(classes)
                .map(read)
                .collect::<Result<_>>()?,
            slots: params.max_detections,
            boxes: graph.host_write("boxes", &inputs.boxes)?,
            scores: graph.host_write("scores", &inputs.scores)?,
            classes: inputs
                .classes
                .map(|classes| graph.host_write("classes", &classes.untyped()))
                .transpose()?,
            engine: graph.compile_with([prog], options)?,
        })
    }

    fn detections(&self, entry: usize) -> Vec<Detection> {
        let [lengths, indices, scores, boxes] = [0, 1, 2, 3].map(|result| &self.results[result].1);
        let detection = |slot: usize| Detection {
            index: indices[slot] as usize,
            class: self
                .results
                .get(4)
                .map_or(0, |(_, classes)| classes[slot] as i32),
            score: f32::from_bits(scores[slot]),
            coordinates: boxes.as_chunks().0[slot].map(f32::from_bits),
        };
        (entry * self.slots..)
            .take(lengths[entry] as usize)
            .map(detection)
            .collect()
    }
}

/// An array of `[batch, n]` or `[batch, n, width]` in row-major order, with its first axes as `shape` has
/// them.
fn bytes_of<'a, 'b: 'a, T: Element, D: Dimension>(
    array: ArrayView<'b, T, D>,
    shape: &Shape,
    copy: &'a mut Vec<u32>,
) -> Result<&'a [u8]> {
    let (batch, boxes) = (array.shape()[0], array.shape()[1]);
    if let Some(elements) = array
        .to_slice()
        .filter(|_| (batch, boxes) == (shape.batch, shape.boxes))
    {
        return Ok(bytemuck::cast_slice(elements));
    }
    let array = if array.ndim() == 2 {
        array.into_dyn().insert_axis(Axis(2))
    } else {
        array.into_dyn()
    };
    let padded = [shape.batch, shape.boxes, array.shape()[2]];
    let bytes = padded.iter().product::<usize>() * size_of::<T>();
    let words = bytes.div_ceil(4);
    if copy.len() < words {
        *copy = zeroed(words)?;
    }
    let copy = &mut copy[..words];
    // All ones are NaN in both float types, and an ordinary class.
    copy.fill(u32::MAX);
    let mut rows = ArrayViewMut3::from_shape(padded, bytemuck::cast_slice_mut(copy))
        .expect("the copy is as long as the shape");
    for (entry, from) in array.outer_iter().enumerate() {
        rows.index_axis_mut(Axis(0), entry)
            .slice_axis_mut(Axis(0), (..boxes).into())
            .assign(&from);
    }
    Ok(&bytemuck::cast_slice(copy)[..bytes])
}
