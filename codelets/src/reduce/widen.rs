//! Reading elements that are narrower than the running results.
//!
//! Only the common pairs of types have loops of their own. Other elements are converted a block at
//! a time, in a buffer that stays in the nearest cache. So a product of bytes needs no loop of its
//! own and no wide copy of its input, and an element is widened before it is squared.

use std::cell::RefCell;

use bytemuck::{Pod, cast_slice};
use fearless_simd::{Level, dispatch};
use half::f16;
use poplar_sim::{Bool, DType};

use super::loops::{Earlier, Elements, Loops, RowSteps, STREAMS};
use crate::math;

/// The elements that are converted at a time.
const BLOCK: usize = 4096;

/// A type of running results.
pub(super) trait Accumulator: Pod {
    /// Converts the bytes of some elements, whose type is narrower than this one.
    fn widen(level: Level, dtype: DType, from: &[u8], to: &mut [Self]);
}

// Running results are this narrow only if the elements have their type, which needs no conversion.

impl Accumulator for u8 {
    fn widen(_: Level, _: DType, from: &[u8], to: &mut [u8]) {
        to.copy_from_slice(from);
    }
}

impl Accumulator for u16 {
    fn widen(_: Level, _: DType, from: &[u8], to: &mut [u16]) {
        to.copy_from_slice(cast_slice(from));
    }
}

impl Accumulator for f32 {
    fn widen(_: Level, _: DType, from: &[u8], to: &mut [f32]) {
        math::widen(cast_slice(from), to);
    }
}

impl Accumulator for f64 {
    fn widen(level: Level, dtype: DType, from: &[u8], to: &mut [f64]) {
        match dtype {
            DType::F16 => convert(level, from, to, f16::to_f64_const),
            _ => convert(level, from, to, |x: f32| x.into()),
        }
    }
}

// The new high bits follow the sign of the element, so these serve signed running results too.

impl Accumulator for u32 {
    fn widen(level: Level, dtype: DType, from: &[u8], to: &mut [u32]) {
        match dtype {
            DType::Bool => convert(level, from, to, |x: Bool| x.get().into()),
            DType::I8 => convert(level, from, to, |x: i8| x as u32),
            DType::U8 => convert(level, from, to, |x: u8| x.into()),
            DType::I16 => convert(level, from, to, |x: i16| x as u32),
            _ => convert(level, from, to, |x: u16| x.into()),
        }
    }
}

impl Accumulator for u64 {
    fn widen(level: Level, dtype: DType, from: &[u8], to: &mut [u64]) {
        match dtype {
            DType::Bool => convert(level, from, to, |x: Bool| x.get().into()),
            DType::I8 => convert(level, from, to, |x: i8| x as u64),
            DType::U8 => convert(level, from, to, |x: u8| x.into()),
            DType::I16 => convert(level, from, to, |x: i16| x as u64),
            DType::U16 => convert(level, from, to, |x: u16| x.into()),
            DType::I32 => convert(level, from, to, |x: i32| x as u64),
            _ => convert(level, from, to, |x: u32| x.into()),
        }
    }
}

fn convert<I: Pod, A>(level: Level, from: &[u8], to: &mut [A], widen: impl Fn(I) -> A) {
    let from: &[I] = cast_slice(from);
    dispatch!(level, _ => for (to, &from) in to.iter_mut().zip(from) {
        *to = widen(from);
    })
}

/// Loops that read a narrower type, made of loops over running results.
pub(super) struct Widening<'a, A> {
    loops: &'a dyn Loops<A>,
    level: Level,
    input: DType,
    buffer: RefCell<[A; BLOCK]>,
}

impl<'a, A: Accumulator> Widening<'a, A> {
    #[inline(always)]
    pub(super) fn new(loops: &'a dyn Loops<A>, level: Level, input: DType) -> Self {
        Self {
            loops,
            level,
            input,
            buffer: RefCell::new([A::zeroed(); BLOCK]),
        }
    }

    /// Converts some elements into the start of `room`, and returns all of that.
    fn widen<'r>(&self, elements: Elements<'_>, room: &'r mut [A]) -> Elements<'r> {
        let widened = &mut room[..elements.len()];
        A::widen(self.level, self.input, elements.cast(), widened);
        Elements::of(room)
    }
}

impl<A: Accumulator> Loops<A> for Widening<'_, A> {
    fn identity(&self) -> A {
        self.loops.identity()
    }

    /// The buffer has room for a run in each stream.
    fn longest_run(&self) -> usize {
        self.loops.longest_run().min(BLOCK / STREAMS)
    }

    fn rows(&self, rows: RowSteps<'_>, mut earlier: Earlier, out: &mut [A]) {
        const COLUMNS: usize = BLOCK / STREAMS;
        let mut buffer = self.buffer.borrow_mut();

        for step in rows.steps {
            for (block, out) in out.chunks_mut(COLUMNS).enumerate() {
                let start = step * rows.stride + block * COLUMNS;
                let mut widened = [Elements::of::<A>(&[]); STREAMS];
                let rooms = buffer.chunks_mut(COLUMNS).zip(&mut widened);
                for (stream, (room, widened)) in rows.streams.iter().zip(rooms) {
                    *widened = self.widen(stream.skip(start).take(out.len()), room);
                }

                let step = RowSteps::one(&widened[..rows.streams.len()]);
                self.loops.rows(step, earlier, out);
            }
            earlier = Earlier::Joined;
        }
    }

    fn runs(&self, data: Elements<'_>, stride: usize, len: usize, out: &mut [A]) {
        let at_once = BLOCK / len;
        let mut buffer = self.buffer.borrow_mut();

        for (block, out) in out.chunks_mut(at_once).enumerate() {
            let runs = data.skip(block * at_once * stride);
            if stride == len {
                self.widen(runs.take(out.len() * len), &mut *buffer);
            } else {
                for (number, room) in buffer.chunks_mut(len).take(out.len()).enumerate() {
                    self.widen(runs.skip(number * stride).take(len), room);
                }
            }
            self.loops.runs(Elements::of(&*buffer), len, len, out);
        }
    }

    fn entries(&self, data: Elements<'_>, depth: usize, width: usize, out: &mut [A]) {
        let results = BLOCK / (depth * width) * width;
        let mut buffer = self.buffer.borrow_mut();

        for (block, out) in out.chunks_mut(results).enumerate() {
            let entries = data.skip(block * results * depth).take(out.len() * depth);
            let widened = self.widen(entries, &mut *buffer);
            self.loops.entries(widened, depth, width, out);
        }
    }
}
