//! Walks the runs of a vertex, and hands their operands to the interpreter.
//!
//! A long run is computed where it lies. The rows of a narrow block would each take longer to
//! start than to compute, so neighbouring short runs are *packed* into one, and their results are
//! put back afterwards:
//!
//! ```text
//! input     . . a a a . . . . b b b . . . . c c c . .      a a a b b b c c c
//! column        x             y             z              x x x y y y z z z
//! ```
//!
//! Packing is how this simulator computes. A tile would step from row to row, so it is charged
//! neither a copy nor the room for one.

use std::ops::Range;

use bytemuck::cast_slice_mut;
use fearless_simd::Level;
use poplar_sim::codelet::{Rows, RowsIter, RowsMut};

use super::broadcast::RunPattern;
use super::error::ArithmeticError;
use super::fill::repeat;
use super::run::{KernelCode, KernelInput, RunComputer, RunOperands};

/// The room for packed operands, which is half of a first-level cache.
const PACKED_WORDS: usize = 2048;
/// A run of this many elements takes longer to copy than to start.
const LONG_RUN: usize = 256;
/// Fewer runs than this take less time to start than the room for packing takes to clear.
const FEW_RUNS: usize = 4;

/// Where some runs of a vertex start in the output, as its [patterns] count.
///
/// [patterns]: super::BroadcastPattern
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RunStarts {
    /// Where the first starts.
    pub first: usize,
    /// How far each starts after the one before.
    pub stride: isize,
    /// How many there are.
    pub runs: usize,
}

/// The start of each run in turn. Where no table gives them, they do not matter.
fn each_start(table: &[RunStarts]) -> impl Iterator<Item = usize> + Clone {
    let starts_of =
        |&RunStarts {
             first,
             stride,
             runs,
         }| { (0..runs).map(move |run| first.wrapping_add_signed(run as isize * stride)) };
    table.iter().flat_map(starts_of).chain(std::iter::repeat(0))
}

/// The fields of a vertex, as [`KernelFields`](super::KernelFields) describes them.
pub(super) struct VertexRuns<'a> {
    pub code: &'a KernelCode,
    pub inputs: Rows<'a, u8>,
    pub fresh: RowsMut<'a, u8>,
    pub updated: RowsMut<'a, u8>,
    /// The number of runs.
    pub count: usize,
}

/// Neighbouring runs that are packed together.
struct Batch {
    runs: Range<usize>,
    /// The elements of them all.
    len: usize,
}

impl Batch {
    /// Its rows in a list that has `count` for each tensor.
    fn rows_of(&self, tensor: usize, count: usize) -> Range<usize> {
        tensor * count + self.runs.start..tensor * count + self.runs.end
    }
}

impl<'a> VertexRuns<'a> {
    pub(super) fn compute(
        &mut self,
        starts: &[RunStarts],
        computer: &mut RunComputer<'_>,
    ) -> Result<(), ArithmeticError> {
        if self.count >= FEW_RUNS {
            return self.compute_packing(starts, computer);
        }
        for (run, start) in (0..self.count).zip(each_start(starts)) {
            self.compute_in_place(run, start, computer)?;
        }
        Ok(())
    }

    fn compute_in_place(
        &mut self,
        run: usize,
        start: usize,
        computer: &mut RunComputer<'_>,
    ) -> Result<(), ArithmeticError> {
        let len = self.lens(run..run + 1).sum();
        let mut operands = RunOperands {
            len,
            fresh_len: self.fresh_len(),
            is_in_place: true,
            ..RunOperands::default()
        };
        for (input, mut rows) in self.input_rows(run..run + 1) {
            let row = rows.next().unwrap_or_default();
            operands.inputs.push(row);
            operands.patterns.push(input.over(start..start + len, row));
        }

        for list in [&mut self.fresh, &mut self.updated] {
            if !list.is_empty() {
                for row in list.range_mut(run..list.len()).step_by(self.count) {
                    operands.outputs.push(row);
                }
            }
        }
        computer.compute(&mut operands)
    }

    /// This is apart so that other vertices do not pay for its stack.
    #[inline(never)]
    fn compute_packing(
        &mut self,
        starts: &[RunStarts],
        computer: &mut RunComputer<'_>,
    ) -> Result<(), ArithmeticError> {
        let mut room = [0u64; PACKED_WORDS];
        let input_sizes = self.code.inputs.iter().map(|input| input.dtype.size());
        let sizes = input_sizes.chain(self.code.output_sizes.iter().copied());
        // Each operand takes whole words, so that all are aligned.
        let capacity = PACKED_WORDS / sizes.sum::<usize>() * size_of::<u64>();

        let mut starts = each_start(starts);
        let mut done = 0;
        while done < self.count {
            let batch = self.batch_from(done, capacity);
            if batch.runs.len() < 2 {
                self.compute_in_place(done, starts.next().unwrap_or_default(), computer)?;
                done += 1;
                continue;
            }

            let room = cast_slice_mut(&mut room);
            let mut packed = self.pack(computer.level, &batch, starts.clone(), room);
            computer.compute(&mut packed)?;
            self.unpack(&batch, &packed.outputs);

            starts.nth(batch.runs.len() - 1);
            done = batch.runs.end;
        }
        Ok(())
    }

    /// The short runs from `first` on, up to `capacity` elements.
    fn batch_from(&self, first: usize, capacity: usize) -> Batch {
        let mut batch = Batch {
            runs: first..first,
            len: 0,
        };
        for len in self.lens(first..self.count) {
            if len >= LONG_RUN || batch.len + len > capacity {
                break;
            }
            batch.runs.end += 1;
            batch.len += len;
        }
        batch
    }

    fn fresh_len(&self) -> usize {
        self.fresh.len() / self.count
    }

    /// The elements of each of some runs.
    #[inline]
    fn lens(&self, runs: Range<usize>) -> impl Iterator<Item = usize> {
        let list = if self.fresh.is_empty() {
            self.updated.as_rows()
        } else {
            self.fresh.as_rows()
        };
        let size = self.code.output_sizes[0];
        list.range(runs).map(move |row| elements_in(row, size))
    }

    /// Each input, with its rows for some runs.
    #[inline]
    fn input_rows(
        &self,
        runs: Range<usize>,
    ) -> impl Iterator<Item = (&'a KernelInput, RowsIter<'a, u8>)> + use<'a> {
        let list = self.inputs;
        let count = self.count;
        let mut next_row = 0;
        self.code.inputs.iter().map(move |input| {
            let first_row = next_row;
            let rows = if input.pattern.is_scalar() {
                next_row += 1;
                first_row..next_row
            } else {
                next_row += count;
                first_row + runs.start..first_row + runs.end
            };
            (input, list.range(rows))
        })
    }

    /// Lays the runs of each operand end to end, with broadcast inputs expanded.
    fn pack<'room>(
        &self,
        level: Level,
        batch: &Batch,
        starts: impl Iterator<Item = usize> + Clone,
        mut room: &'room mut [u8],
    ) -> RunOperands<'room>
    where
        'a: 'room,
    {
        let mut take_room = |size: usize| {
            let bytes = batch.len * size;
            let words = take(&mut room, bytes.next_multiple_of(size_of::<u64>()));
            &mut words[..bytes]
        };

        let mut operands = RunOperands {
            len: batch.len,
            fresh_len: self.fresh_len(),
            ..RunOperands::default()
        };
        for (input, mut rows) in self.input_rows(batch.runs.clone()) {
            operands.patterns.push(RunPattern::MOVING);
            if input.pattern.is_scalar() {
                operands.inputs.push(rows.next().unwrap_or_default());
                continue;
            }

            let packed = take_room(input.dtype.size());
            if input.pattern.is_broadcast() {
                let runs = starts.clone().zip(self.lens(batch.runs.clone()));
                input.expand(level, runs, rows, packed);
            } else {
                join(rows, packed);
            }
            operands.inputs.push(packed);
        }

        for (output, &size) in self.code.output_sizes.iter().enumerate() {
            let packed = take_room(size);
            if let Some(updated) = output.checked_sub(operands.fresh_len) {
                let rows = batch.rows_of(updated, self.count);
                join(self.updated.as_rows().range(rows), packed);
            }
            operands.outputs.push(packed);
        }
        operands
    }

    fn unpack(&mut self, batch: &Batch, outputs: &[&mut [u8]]) {
        let (fresh, updated) = outputs.split_at(self.fresh_len());
        for (list, outputs) in [(&mut self.fresh, fresh), (&mut self.updated, updated)] {
            for (output, packed) in outputs.iter().enumerate() {
                let mut rest = &packed[..];
                for row in list.range_mut(batch.rows_of(output, self.count)) {
                    let (own, later) = rest.split_at(row.len());
                    row.copy_from_slice(own);
                    rest = later;
                }
            }
        }
    }
}

impl KernelInput {
    /// How the input's row lines up with a run.
    #[inline]
    fn over(&self, run: Range<usize>, row: &[u8]) -> RunPattern<'_> {
        RunPattern::new(&self.pattern, run, elements_in(row, self.dtype.size()))
    }

    /// Writes an element for each of those of some runs, which are given by start and length.
    fn expand(
        &self,
        level: Level,
        runs: impl Iterator<Item = (usize, usize)>,
        rows: RowsIter<'_, u8>,
        mut packed: &mut [u8],
    ) {
        let size = self.dtype.size();
        for ((start, len), row) in runs.zip(rows) {
            let block = take(&mut packed, len * size);
            if row.len() == block.len() {
                block.copy_from_slice(row);
            } else if row.len() == size {
                repeat(row, block);
            } else {
                let pattern = self.over(start..start + len, row);
                pattern.gather(level, size, row, 0, block);
            }
        }
    }
}

/// Sizes are powers of two, and a division would cost as much as copying a short run.
#[inline(always)]
fn elements_in(row: &[u8], size: usize) -> usize {
    row.len() >> size.trailing_zeros()
}

fn join(rows: RowsIter<'_, u8>, mut packed: &mut [u8]) {
    for row in rows {
        take(&mut packed, row.len()).copy_from_slice(row);
    }
}

/// Splits off the first bytes.
#[inline]
fn take<'a>(bytes: &mut &'a mut [u8], len: usize) -> &'a mut [u8] {
    bytes
        .split_off_mut(..len)
        .expect("the operands fit their room")
}
