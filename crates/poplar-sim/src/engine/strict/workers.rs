//! Finds races among the workers of one vertex.
//!
//! A tile's workers run at once, but the engine calls them one after another, which hides a race.
//! A kernel's reads and writes cannot be watched either. So each worker is run by itself, twice,
//! and what it leaves behind is compared:
//!
//! ```text
//!                                before         after
//! worker 0 alone                 . . . . . .    a a . . . .     what it changes is its own, and
//! worker 1 alone                 . . . . . .    . . b b . .     must be nobody else's
//! worker 2 alone                 . . . . . .    . . . . c c
//! worker 1 after the others      a a . . c c    a a b b c c     it must do as it did alone
//! ```
//!
//! If a worker does something else after the others, a binary search over their writes finds an
//! element that it reads. Only a race that shows in the values is found, so there is no false
//! alarm. Outputs and scratch go through this with each poison, so that every write to them shows.

use std::ops::Range;

use super::POISONS;
use super::subject::{Stretch, Subject};
use crate::codelet::call::Access;
use crate::engine::raw::Session;
use crate::error::{Result, RunError};

/// A step's workers are tested in every execution until the tests have covered so many bytes of
/// fields, which takes some tenths of a second.
const ALWAYS_TESTED_BYTES: usize = 16 << 20;
/// What a test costs however small its fields are, as the bytes that would take as long.
const FIXED_BYTES: usize = 256;
/// Unchanged memory is passed over in pieces of this size, which any element's divides.
const SKIPPED_BYTES: usize = 256;

/// Chooses the executions of a step in which its workers are tested.
///
/// A test copies all that a vertex may write, several times for each worker. So that this adds
/// little to a long loop, only executions 1, 2, 4, 8 and so on are tested once it grows costly.
#[derive(Clone, Copy, Default)]
pub(super) struct TestSchedule {
    executions: u64,
    tested_bytes: usize,
}

impl TestSchedule {
    /// Returns whether to test this one.
    pub(super) fn start_execution(&mut self) -> bool {
        self.executions += 1;
        self.tested_bytes < ALWAYS_TESTED_BYTES || self.executions.is_power_of_two()
    }

    /// Notes the test of a vertex that may write so many bytes.
    pub(super) fn count(&mut self, bytes: usize) {
        self.tested_bytes = self.tested_bytes.saturating_add(FIXED_BYTES + bytes);
    }
}

/// Tests the workers of a vertex, and returns how many bytes it may write. `on_entry` is what
/// [`Subject::save`] gave before it ran. Its fields are left in no particular state.
pub(super) fn test(
    session: &mut Session<'_, '_>,
    vertex: Subject<'_>,
    on_entry: &[u8],
    workers: usize,
) -> Result<usize> {
    let mut bench = Bench::new(session, vertex);
    let poisons = if vertex.has_undefined_fields() {
        &POISONS[..]
    } else {
        &POISONS[..1]
    };

    let mut trials = Vec::new();
    let mut writes = Vec::new();
    for &poison in poisons {
        vertex.prepare(bench.session, on_entry, poison);
        let trial = bench.run_each_alone(workers)?;
        writes.extend_from_slice(&trial.writes);
        trials.push(trial);
    }

    bench.check_apart(writes)?;
    for trial in &trials {
        for worker in 0..workers {
            bench.check_independent(trial, worker)?;
        }
    }
    Ok(bench.len)
}

/// The contents of all that a vertex may write, stretch after stretch.
type Image = Vec<u8>;

/// Whole elements of an [`Image`] that a worker changed.
#[derive(Clone)]
struct Write {
    bytes: Range<usize>,
    worker: usize,
}

/// What the workers did when each ran alone.
struct Trial {
    before: Image,
    /// With the writes of them all.
    merged: Image,
    writes: Vec<Write>,
    /// Those that faulted or panicked, which they did not when all ran in turn.
    failed: Vec<usize>,
}

/// Runs single workers of a vertex on images of its memory.
struct Bench<'a, 'engine, 'io> {
    session: &'a mut Session<'engine, 'io>,
    vertex: Subject<'a>,
    /// Each with its bytes in an image.
    stretches: Vec<(Stretch<'a>, Range<usize>)>,
    /// The bytes of an image.
    len: usize,
}

impl<'a, 'engine, 'io> Bench<'a, 'engine, 'io> {
    fn new(session: &'a mut Session<'engine, 'io>, vertex: Subject<'a>) -> Self {
        let mut stretches = Vec::new();
        let mut len = 0;
        for stretch in vertex.stretches(Access::writes).chain(vertex.scratch()) {
            let start = len;
            len += stretch.bytes.len();
            stretches.push((stretch, start..len));
        }
        Self {
            session,
            vertex,
            stretches,
            len,
        }
    }

    fn capture(&mut self) -> Image {
        let mut image = Image::with_capacity(self.len);
        for (stretch, _) in &self.stretches {
            image.extend_from_slice(stretch.contents(self.session));
        }
        image
    }

    /// What one worker makes of an image, unless it fails.
    fn run(&mut self, worker: usize, image: &Image) -> Result<Option<Image>> {
        for (stretch, bytes) in &self.stretches {
            let contents = stretch.contents(self.session);
            contents.copy_from_slice(&image[bytes.clone()]);
        }
        match self.vertex.run(self.session, Some(worker)) {
            Ok(_) => Ok(Some(self.capture())),
            Err(error) if error.is_cancelled() => Err(error),
            Err(_) => Ok(None),
        }
    }

    /// Starts each worker from what the fields hold now.
    fn run_each_alone(&mut self, workers: usize) -> Result<Trial> {
        let before = self.capture();
        let mut trial = Trial {
            merged: before.clone(),
            before,
            writes: Vec::new(),
            failed: Vec::new(),
        };
        for worker in 0..workers {
            let Some(after) = self.run(worker, &trial.before)? else {
                trial.failed.push(worker);
                continue;
            };
            for bytes in self.changes(&trial.before, &after) {
                trial.merged[bytes.clone()].copy_from_slice(&after[bytes.clone()]);
                trial.writes.push(Write { bytes, worker });
            }
        }
        Ok(trial)
    }

    /// The elements in which two images differ, as ranges of bytes.
    fn changes(&self, before: &Image, after: &Image) -> Vec<Range<usize>> {
        let mut changes = Vec::<Range<usize>>::new();
        let differs = |bytes: &Range<usize>| before[bytes.clone()] != after[bytes.clone()];
        for (stretch, bytes) in &self.stretches {
            let changed_pieces = pieces(bytes.clone(), SKIPPED_BYTES).filter(differs);
            let elements = changed_pieces.flat_map(|piece| pieces(piece, stretch.element_size));
            for element in elements.filter(differs) {
                match changes.last_mut() {
                    Some(last) if last.end == element.start => last.end = element.end,
                    _ => changes.push(element),
                }
            }
        }
        changes
    }

    /// Checks that no element is written by two workers.
    fn check_apart(&self, mut writes: Vec<Write>) -> Result<()> {
        writes.sort_by_key(|write| (write.bytes.start, write.worker));

        // Of the writes so far, the one that ends last. Any others that reach as far as the next
        // one starts overlap it, and so are the same worker's.
        let mut furthest: Option<&Write> = None;
        for write in &writes {
            if let Some(earlier) = furthest
                && write.bytes.start < earlier.bytes.end
                && write.worker != earlier.worker
            {
                let workers = [earlier.worker, write.worker];
                return Err(self.write_race(write.bytes.start, workers).into());
            }
            if furthest.is_none_or(|earlier| write.bytes.end > earlier.bytes.end) {
                furthest = Some(write);
            }
        }
        Ok(())
    }

    /// Checks that what a worker does is the same after the others' writes.
    fn check_independent(&mut self, trial: &Trial, worker: usize) -> Result<()> {
        let mut disturbed = self.len;
        // A kernel that does not even repeat itself says nothing about its workers.
        if self.does_as_alone(trial, worker, disturbed)? || !self.does_as_alone(trial, worker, 0)? {
            return Ok(());
        }

        let mut undisturbed = 0;
        while disturbed - undisturbed > 1 {
            let middle = undisturbed.midpoint(disturbed);
            if self.does_as_alone(trial, worker, middle)? {
                undisturbed = middle;
            } else {
                disturbed = middle;
            }
        }

        // It is this byte that makes the difference.
        let byte = undisturbed;
        let mut writes = trial.writes.iter();
        let Some(write) = writes.find(|write| write.bytes.contains(&byte)) else {
            return Ok(());
        };

        // The worker may be writing the element's old value, which did not show when it was alone.
        let image = trial.seen_by(worker, disturbed);
        let after = self.run(worker, &image)?;
        if after.is_some_and(|after| after[byte] != image[byte]) {
            return Err(self.write_race(byte, [write.worker, worker]).into());
        }

        let (field, element) = self.element_at(byte);
        let error = RunError::WorkerReadsWrite {
            vertex: self.vertex.step.vertex_name(self.vertex.call),
            field,
            element,
            writer: write.worker,
            reader: worker,
        };
        Err(error.into())
    }

    /// Whether a worker does as it did alone, once the others have written the bytes before `end`.
    fn does_as_alone(&mut self, trial: &Trial, worker: usize, end: usize) -> Result<bool> {
        let mut image = trial.seen_by(worker, end);
        let after = self.run(worker, &image)?;
        if trial.failed.contains(&worker) {
            return Ok(after.is_none());
        }

        trial.copy_writes_of(worker, &trial.merged, &mut image);
        Ok(after == Some(image))
    }

    fn write_race(&self, byte: usize, [one, other]: [usize; 2]) -> RunError {
        let (field, element) = self.element_at(byte);
        RunError::WorkersWriteTwice {
            vertex: self.vertex.step.vertex_name(self.vertex.call),
            field,
            element,
            first: one.min(other),
            second: one.max(other),
        }
    }

    /// The field, and its element, that a byte of an image belongs to.
    fn element_at(&self, byte: usize) -> (&'static str, usize) {
        let position = (self.stretches).partition_point(|(_, bytes)| bytes.end <= byte);
        let (stretch, bytes) = &self.stretches[position];
        let field = self.vertex.step.field_name(self.vertex.call, stretch.slot);
        let element = stretch.first_element + (byte - bytes.start) / stretch.element_size;
        (field, element)
    }
}

impl Trial {
    /// The image in which the other workers have written the bytes before `end`.
    fn seen_by(&self, worker: usize, end: usize) -> Image {
        let mut image = [&self.merged[..end], &self.before[end..]].concat();
        self.copy_writes_of(worker, &self.before, &mut image);
        image
    }

    /// Copies the elements that a worker wrote.
    fn copy_writes_of(&self, worker: usize, from: &Image, to: &mut Image) {
        for Write { bytes, .. } in self.writes.iter().filter(|write| write.worker == worker) {
            to[bytes.clone()].copy_from_slice(&from[bytes.clone()]);
        }
    }
}

/// Cuts a range into pieces of `len`, and a last one that may be shorter.
fn pieces(range: Range<usize>, len: usize) -> impl Iterator<Item = Range<usize>> {
    let end = range.end;
    range
        .step_by(len)
        .map(move |start| start..end.min(start + len))
}
