//! A search whose frames come a chunk at a time.
//!
//! A run that is cancelled would leave the beams half updated. So a long chunk is fed in parts, and
//! Ctrl-C is heard between them, which leaves a stream that can go on.

use std::sync::{Arc, Mutex, MutexGuard, TryLockError};

use popnn::ctc::{self, Hypothesis};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::NAMES;
use super::decoder::Decoder;
use super::labelling::Labelling;
use super::meanings::Meanings;
use crate::argument::named;
use crate::arrays::{Borrowed, NumpyArray};
use crate::device::{Device, without_gil};

/// The frames between looks at Python's signals: milliseconds, even for a wide beam.
const PART_FRAMES: usize = 1024;

#[pyclass(frozen, module = "popsim._native")]
pub(crate) struct Stream {
    decoder: Py<Decoder>,
    device: Py<Device>,
    /// The first chunk makes it, since that shows the classes.
    search: Mutex<Option<Search>>,
}

struct Search {
    stream: ctc::Stream,
    meanings: Arc<Meanings>,
}

#[pymethods]
impl Stream {
    #[new]
    fn new(decoder: Py<Decoder>, device: Py<Device>) -> Self {
        Self {
            decoder,
            device,
            search: Mutex::new(None),
        }
    }

    /// Takes `[time, classes]`, and returns the best labelling so far.
    fn feed(&self, chunk: &NumpyArray<'_>) -> PyResult<Labelling> {
        let py = chunk.py();
        let chunk = Borrowed::new("chunk", chunk)?;
        let chunk = chunk.view();
        let &[frames, classes] = chunk.shape() else {
            return Err(PyValueError::new_err("chunk must be [time, classes]"));
        };

        let mut search = self.search()?;
        let search = match &mut *search {
            Some(search) => search,
            none => none.insert(self.start(py, classes)?),
        };
        if classes != search.meanings.classes {
            return Err(PyValueError::new_err(format!(
                "this chunk has {classes} classes, and earlier ones had {}",
                search.meanings.classes
            )));
        }

        for first in (0..frames).step_by(PART_FRAMES) {
            py.check_signals()?;
            let part = (chunk.clone()).slice_axis(0, first..frames.min(first + PART_FRAMES));
            self.run(py, search, |stream| stream.feed(part))?;
        }
        let best = self.run(py, search, ctc::Stream::best)?;
        Ok(self.first_of(Vec::from_iter(best), search))
    }

    fn finish(&self, py: Python<'_>) -> PyResult<Labelling> {
        let mut search = self.search()?;
        let mut without_frames;
        let search = match &mut *search {
            Some(search) => search,
            None => {
                let classes = self.decoder.get().description.likely_classes();
                without_frames = self.start(py, classes.unwrap_or(0))?;
                &mut without_frames
            }
        };

        let paths = self.run(py, search, ctc::Stream::finish)?;
        let device = self.device.get();
        if device.is_simulated() {
            device.record(py, search.stream.profile())?;
        }
        Ok(self.first_of(paths, search))
    }

    fn restart(&self) -> PyResult<()> {
        if let Some(search) = &mut *self.search()? {
            search.stream.restart();
        }
        Ok(())
    }

    fn forget(&self, labels: &Bound<'_, PyAny>) -> PyResult<()> {
        let labels = named("labels", labels).integer()?;
        if let Some(search) = &mut *self.search()? {
            search.stream.forget(labels);
        }
        Ok(())
    }

    fn frames(&self) -> PyResult<usize> {
        Ok(self.search()?.as_ref().map_or(0, |it| it.stream.frames()))
    }

    fn settled(&self) -> PyResult<usize> {
        Ok(self.search()?.as_ref().map_or(0, |it| it.stream.settled()))
    }
}

impl Stream {
    /// It never waits, since the holder may need the GIL, or be a thread that a `fork` left behind.
    fn search(&self) -> PyResult<MutexGuard<'_, Option<Search>>> {
        match self.search.try_lock() {
            Ok(search) => Ok(search),
            Err(TryLockError::Poisoned(poisoned)) => Ok(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => Err(PyValueError::new_err(
                "the stream is in use by another thread",
            )),
        }
    }

    fn start(&self, py: Python<'_>, classes: usize) -> PyResult<Search> {
        let decoder = self.decoder.get();
        let device = self.device.get();
        let meanings = decoder.description.settle(py, classes)?;

        let params = decoder.params(&meanings, 1);
        let stream = ctc::Stream::new(&device.new_runner()?, params, meanings.scoring.clone());
        Ok(Search {
            stream: stream.map_err(|error| device.fail(py, &error, NAMES))?,
            meanings,
        })
    }

    fn run<T: Send>(
        &self,
        py: Python<'_>,
        search: &mut Search,
        call: impl FnOnce(&mut ctc::Stream) -> poplar_sim::Result<T> + Send,
    ) -> PyResult<T> {
        let outcome = without_gil(py, || call(&mut search.stream))?;
        outcome.map_err(|error| self.device.get().fail(py, &error, NAMES))
    }

    fn first_of(&self, paths: Vec<Hypothesis>, search: &Search) -> Labelling {
        let frame_length = self.decoder.get().frame_length;
        Labelling::at_least_one(paths, &search.meanings, frame_length).swap_remove(0)
    }
}
