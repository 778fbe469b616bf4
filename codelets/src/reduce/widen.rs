//! Reading elements that are narrower than the running results.
//!
//! The loops exist only for the types of the running results. Anything narrower is converted a
//! block at a time, in a buffer that stays in the nearest cache. So a sum of bytes needs no loop of
//! its own and no wide copy of its input, and an element is widened before it is squared.

use std::cell::RefCell;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use fearless_simd::{Level, dispatch};
use half::f16;
use poplar_sim::{Bool, DType};

use super::loops::{LONGEST_RUN, STREAMS, VectorLoops};
use crate::math;

/// A type of running results.
pub(super) trait Accumulator: Pod {
    /// Converts the bytes of some elements, whose type is narrower than this one.
    fn widen(level: Level, dtype: DType, from: &[u8], to: &mut [Self]);
}

/// The running result of `bool`, than which no type is narrower.
impl Accumulator for u8 {
    fn widen(_: Level, _: DType, from: &[u8], to: &mut [u8]) {
        to.copy_from_slice(from);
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

impl Accumulator for i32 {
    fn widen(level: Level, dtype: DType, from: &[u8], to: &mut [i32]) {
        match dtype {
            DType::Bool => convert(level, from, to, |x: Bool| x.get().into()),
            DType::I8 => convert(level, from, to, |x: i8| x.into()),
            DType::U8 => convert(level, from, to, |x: u8| x.into()),
            DType::I16 => convert(level, from, to, |x: i16| x.into()),
            _ => convert(level, from, to, |x: u16| x.into()),
        }
    }
}

impl Accumulator for i64 {
    fn widen(level: Level, dtype: DType, from: &[u8], to: &mut [i64]) {
        match dtype {
            DType::Bool => convert(level, from, to, |x: Bool| x.get().into()),
            DType::I8 => convert(level, from, to, |x: i8| x.into()),
            DType::U8 => convert(level, from, to, |x: u8| x.into()),
            DType::I16 => convert(level, from, to, |x: i16| x.into()),
            DType::U16 => convert(level, from, to, |x: u16| x.into()),
            DType::I32 => convert(level, from, to, |x: i32| x.into()),
            _ => convert(level, from, to, |x: u32| x.into()),
        }
    }
}

// The new high bits follow the sign of the element, whatever the sign of the running result.

impl Accumulator for u32 {
    fn widen(level: Level, dtype: DType, from: &[u8], to: &mut [u32]) {
        i32::widen(level, dtype, from, cast_slice_mut(to));
    }
}

impl Accumulator for u64 {
    fn widen(level: Level, dtype: DType, from: &[u8], to: &mut [u64]) {
        i64::widen(level, dtype, from, cast_slice_mut(to));
    }
}

fn convert<I: Pod, A>(level: Level, from: &[u8], to: &mut [A], widen: impl Fn(I) -> A) {
    let from: &[I] = cast_slice(from);
    dispatch!(level, _ => for (to, &from) in to.iter_mut().zip(from) {
        *to = widen(from);
    })
}

/// Loops over `A` that read a narrower type. Their elements may be of any type of its size.
pub(super) struct Widening<'a, A> {
    loops: &'a dyn VectorLoops<A, A>,
    level: Level,
    input: DType,
    buffer: RefCell<[A; LONGEST_RUN]>,
}

impl<'a, A: Accumulator> Widening<'a, A> {
    pub(super) fn new(loops: &'a dyn VectorLoops<A, A>, level: Level, input: DType) -> Self {
        Self {
            loops,
            level,
            input,
            buffer: RefCell::new([A::zeroed(); LONGEST_RUN]),
        }
    }

    /// Converts some elements into the start of `room`.
    fn widen<'r, I: Pod>(&self, elements: &[I], room: &'r mut [A]) -> &'r [A] {
        let widened = &mut room[..elements.len()];
        A::widen(self.level, self.input, cast_slice(elements), widened);
        widened
    }
}

impl<I: Pod, A: Accumulator> VectorLoops<I, A> for Widening<'_, A> {
    fn identity(&self) -> A {
        self.loops.identity()
    }

    fn rows(&self, rows: &[&[I]], out: &mut [A]) {
        const BLOCK: usize = LONGEST_RUN / STREAMS;
        let mut buffer = self.buffer.borrow_mut();

        for (block, out) in out.chunks_mut(BLOCK).enumerate() {
            let mut widened = [&[][..]; STREAMS];
            for (i, room) in buffer.chunks_mut(BLOCK).take(rows.len()).enumerate() {
                widened[i] = self.widen(&rows[i][block * BLOCK..][..out.len()], room);
            }
            self.loops.rows(&widened[..rows.len()], out);
        }
    }

    fn runs(&self, data: &[I], stride: usize, len: usize, out: &mut [A]) {
        let at_once = (LONGEST_RUN - len) / stride + 1;
        let mut buffer = self.buffer.borrow_mut();

        for (block, out) in out.chunks_mut(at_once).enumerate() {
            let span = (out.len() - 1) * stride + len;
            let runs = self.widen(&data[block * at_once * stride..][..span], &mut *buffer);
            self.loops.runs(runs, stride, len, out);
        }
    }
}
