//! A search whose frames come a chunk at a time.
//!
//! `graph` wires the programs and `device` runs them. This module cuts chunks into the pieces that
//! those take, holds back what may be padding, and joins the settled labels to the rest.

mod chunks;
mod device;
mod graph;

use codelets::ctc::{DataError, Page, TimedLabel};
use poplar_sim::{
    AnyArray, AnyView, DType, Error, Profile, Result, RunError, Runner, RunnerStats, require,
};

use self::device::{Device, Machine};
use super::labellings::{Hypothesis, Span};
use super::params::{MAX_AXIS, OPERATION, Params, Shape};
use super::plan::Plan;
use super::scoring::Scoring;

/// The search of a recording that arrives in chunks. Any cutting gives the bits of one call.
///
/// A chunk costs the same however many came before it. Labels that every beam shares are *settled*:
/// they can no longer change, and their history is freed.
///
/// ```
/// use ndarray::array;
/// use popnn::ctc::{Decoder, InputKind, Params};
///
/// let mut stream = Decoder::new(Params::new(InputKind::Probs, 0))?.stream();
/// stream.feed(&array![[0.0f32, 1.0, 0.0], [1.0, 0.0, 0.0]])?;
/// stream.feed(&array![[0.4f32, 0.0, 0.6]])?;
///
/// let so_far = stream.best()?.expect("some labelling is possible");
/// assert_eq!(so_far.labels, [1, 2]);
/// assert_eq!(stream.settled(), 1);
///
/// assert_eq!(stream.finish()?[0].labels, [1, 2]);
/// # Ok::<(), popnn::Error>(())
/// ```
pub struct Stream {
    machine: Machine,
    params: Params,
    scoring: Option<Scoring>,
    stats: RunnerStats,
    /// It is compiled for the first chunk's type and classes.
    device: Option<Device>,
    /// A piece's worth of frames, for the device to borrow.
    piece: Option<AnyArray>,
    recording: Recording,
}

/// What a stream knows of the recording that it is in.
#[derive(Default)]
struct Recording {
    has_started: bool,
    /// Whether a run stopped part of the way, so that the device's state cannot be trusted.
    is_broken: bool,
    /// The frames that the search has taken.
    time: usize,
    /// The frames after those, which are padding unless a real frame follows.
    held_back: Vec<Repeated>,
    settled: Vec<TimedLabel>,
    /// Its place in a batch, whose earlier entries stay in the profile.
    entry: usize,
}

/// Consecutive frames that are all alike.
struct Repeated {
    frame: Vec<u8>,
    count: usize,
}

impl Stream {
    /// A stream with the target, options and cancellation of a runner. It has a graph of its own,
    /// which it compiles at the first chunk.
    ///
    /// # Errors
    /// If a parameter is out of range.
    pub fn new(runner: &Runner, params: Params, scoring: Option<Scoring>) -> Result<Self> {
        params.check()?;
        Ok(Self {
            machine: Machine {
                target: runner.target().clone(),
                options: runner.options().clone(),
                cancellation: runner.cancellation().cloned(),
            },
            params,
            scoring,
            stats: RunnerStats::default(),
            device: None,
            piece: None,
            recording: Recording::default(),
        })
    }

    /// Takes the next frames, as `[time, classes]` or as a batch of one entry. All the chunks of a
    /// recording have one type. Frames that are all 0 or all −100 wait for a real one to follow, as
    /// they are padding if none does.
    ///
    /// # Errors
    /// If the chunk does not suit the earlier ones, holds a [`DataError`], or needs a larger graph than
    /// fits. The stream has then taken the recording's first [`frames`](Self::frames), which may end
    /// inside the chunk, and can go on from there. After a run is cancelled or a scorer fails, it must
    /// be [restarted](Self::restart).
    pub fn feed<'a>(&mut self, chunk: impl Into<AnyView<'a>>) -> Result<()> {
        self.take_chunk(chunk.into(), true)
    }

    /// The frames that it has taken in this recording.
    pub fn frames(&self) -> usize {
        let held_back = self.recording.held_back.iter().map(|run| run.count);
        self.recording.time + held_back.sum::<usize>()
    }

    /// The beam of the highest rank, if any labelling is possible. Its total is that rank, which has
    /// guesses for an unfinished word or hotword and nothing for the end of the sentence.
    ///
    /// # Errors
    /// If the stream must be restarted.
    pub fn best(&mut self) -> Result<Option<Hypothesis>> {
        Ok(self.best_paths(false)?.pop())
    }

    /// How many labels at the start of the [best](Self::best) path can no longer change, with their
    /// times if there are any.
    pub fn settled(&self) -> usize {
        self.recording.settled.len()
    }

    /// Drops up to so many settled labels from the start of all later results. A caller that is done
    /// with them so keeps the memory of an endless stream flat.
    pub fn forget(&mut self, labels: usize) {
        self.recording.settled.drain(..labels.min(self.settled()));
    }

    /// Ends the recording, and returns up to `top_paths` labellings, best first. The next chunk
    /// starts another recording.
    ///
    /// # Errors
    /// If the frames were of an unstated kind and look like probabilities, or the stream must be
    /// restarted.
    pub fn finish(&mut self) -> Result<Vec<Hypothesis>> {
        let paths = self.best_paths(true)?;
        self.restart();
        Ok(paths)
    }

    /// Abandons the recording. The next chunk starts another.
    pub fn restart(&mut self) {
        self.recording = Recording::default();
    }

    /// The placement and memory of its graph, with the cycles and exchange of the last recording. If
    /// the labels in doubt outgrew a graph, it covers the time since the move to a larger one.
    pub fn profile(&self) -> Option<Profile> {
        self.device.as_ref().map(Device::profile)
    }

    /// How many graphs it has compiled, and the time that they took.
    pub fn stats(&self) -> RunnerStats {
        self.stats
    }

    fn take_chunk(&mut self, chunk: AnyView<'_>, may_be_padded: bool) -> Result<()> {
        let (time_axis, classes) = match *chunk.shape() {
            [_, classes] | [_, 1, classes] => (0, classes),
            [1, _, classes] => (1, classes),
            _ => {
                let reason = format!("a chunk is [time, classes], not {:?}", chunk.shape());
                return Err(Error::argument(OPERATION, reason));
            }
        };
        let piece_len = self.prepare_for(chunk.dtype(), classes)?.frames;

        let frames = chunk.shape()[time_axis];
        for first in (0..frames).step_by(piece_len) {
            let piece = first..frames.min(first + piece_len);
            let piece = chunk.clone().slice_axis(time_axis, piece).to_array()?;
            self.take_piece(piece.bytes(), may_be_padded)?;
        }
        Ok(())
    }

    /// Starts the recording if it has not started. Returns the shape of a piece.
    fn prepare_for(&mut self, dtype: DType, classes: usize) -> Result<Shape> {
        let recording = &mut self.recording;
        require!(
            !recording.is_broken,
            OPERATION,
            "the stream has failed, and must be restarted"
        );

        let mut shape = self.device.as_ref().map(|device| device.plan.shape());
        if shape.is_none_or(|shape| shape.dtype != dtype || shape.classes != classes) {
            if let Some(earlier) = shape.filter(|_| recording.has_frames()) {
                let reason = format!(
                    "this chunk has {classes} classes of {dtype}, and earlier ones had {} of {}",
                    earlier.classes, earlier.dtype
                );
                return Err(Error::argument(OPERATION, reason));
            }

            let target = &self.machine.target;
            let plan =
                Plan::for_stream(target, dtype, classes, self.params, self.scoring.as_ref())?;
            shape = Some(plan.shape());
            self.piece = Some(AnyArray::zeros(dtype, &[plan.shape().frames, classes])?);
            self.device = Some(Device::new(&self.machine, plan, &mut self.stats)?);
            recording.has_started = false;
        }

        let (Some(device), Some(shape)) = (&mut self.device, shape) else {
            unreachable!("there is a device by now");
        };
        if !recording.has_started {
            device.start(recording.entry > 0)?;
            recording.has_started = true;
        }
        Ok(shape)
    }

    /// Takes the bytes of up to a piece of frames.
    fn take_piece(&mut self, bytes: &[u8], may_be_padded: bool) -> Result<()> {
        let (Some(device), Some(piece)) = (&mut self.device, &mut self.piece) else {
            unreachable!("the stream has been prepared");
        };
        let piece_bytes = piece.bytes().len();
        let frame_bytes = piece_bytes / device.plan.shape().frames;

        let mut real = bytes.len() / frame_bytes;
        if may_be_padded {
            piece.bytes_mut()[..bytes.len()].copy_from_slice(bytes);
            real = device.real_frames(piece.bytes(), real as u32)?;
        }
        let (real, padding) = bytes.split_at(real * frame_bytes);

        if !real.is_empty() {
            let piece_len = piece_bytes / frame_bytes;
            for Repeated { frame, count } in std::mem::take(&mut self.recording.held_back) {
                for first in (0..count).step_by(piece_len) {
                    let count = piece_len.min(count - first);
                    self.advance(&frame.repeat(count), count)?;
                }
            }
            self.advance(real, real.len() / frame_bytes)?;
        }

        for frame in padding.chunks(frame_bytes) {
            self.recording.hold_back(frame);
        }
        Ok(())
    }

    fn advance(&mut self, frames: &[u8], count: usize) -> Result<()> {
        let (Some(device), Some(piece)) = (&mut self.device, &mut self.piece) else {
            unreachable!("the stream has been prepared");
        };
        let recording = &mut self.recording;
        require!(
            recording.time + count <= MAX_AXIS,
            OPERATION,
            "a recording is past the limit of {MAX_AXIS} frames"
        );
        device.make_room(&self.machine, &mut self.stats)?;

        piece.bytes_mut()[..frames.len()].copy_from_slice(frames);
        let pages = device.advance(piece.bytes(), count as u32, recording.time as u32);
        let pages = pages.map_err(|error| recording.failed(error))?;
        recording
            .settled
            .extend(pages.iter().flat_map(Page::labels));
        recording.time += count;
        Ok(())
    }

    fn best_paths(&mut self, is_final: bool) -> Result<Vec<Hypothesis>> {
        // Without any frames, the type and the classes make no difference.
        let known = self.scoring.as_ref().and_then(|scoring| scoring.classes);
        let (dtype, classes) = match &self.device {
            Some(device) => (device.plan.shape().dtype, device.plan.shape().classes),
            None => (
                DType::F32,
                known.unwrap_or(self.params.blank.saturating_add(1)),
            ),
        };
        self.prepare_for(dtype, classes)?;

        let device = self.device.as_mut().expect("the stream has been prepared");
        let best = device.best_paths(is_final);
        let best = best.map_err(|error| self.recording.failed(error))?;

        let paths = best.pages.chunk_by(|a, b| a.path == b.path);
        let paths = paths.zip(best.log_probs).zip(best.totals);
        let possible = paths.filter(|&(_, total)| total > f32::NEG_INFINITY);
        let hypotheses = possible.map(|((pages, log_prob), total)| {
            let in_doubt = pages.iter().flat_map(Page::labels).rev();
            let labels = self.recording.settled.iter().chain(in_doubt);
            let timed = labels.clone().filter(|_| self.params.times);
            Hypothesis {
                labels: labels.map(|label| label.label.0).collect(),
                log_prob,
                total,
                spans: timed.map(span_of).collect(),
            }
        });
        Ok(hypotheses.collect())
    }
}

impl Recording {
    fn has_frames(&self) -> bool {
        self.time > 0 || !self.held_back.is_empty()
    }

    fn hold_back(&mut self, frame: &[u8]) {
        match self.held_back.last_mut() {
            Some(run) if run.frame == frame => run.count += 1,
            _ => self.held_back.push(Repeated {
                frame: frame.into(),
                count: 1,
            }),
        }
    }

    /// Notes a failed run. Bad data is found before anything changes, and its error is given the
    /// frame's place in the recording instead of in the piece.
    fn failed(&mut self, mut error: Error) -> Error {
        let data_error = error.fault::<DataError>().copied();
        self.is_broken = data_error.is_none();

        if let Some(DataError::Frame { frame, problem, .. }) = data_error
            && let Error::Run(run_error) = &mut error
            && let RunError::Fault { fault, .. } = &mut **run_error
        {
            let in_recording = DataError::Frame {
                frame: self.time + frame,
                entry: self.entry,
                problem,
            };
            *fault = in_recording.into();
        }
        error
    }
}

fn span_of(label: &TimedLabel) -> Span {
    Span {
        start: label.start,
        end: label.end,
        confidence: label.confidence,
    }
}

impl std::fmt::Debug for Stream {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Stream")
            .field("params", &self.params)
            .field("frames", &self.frames())
            .field("settled", &self.settled())
            .finish_non_exhaustive()
    }
}
