//! The table of vector kernels: which operations and types have one of their own.
//!
//! Every operation but `log-add` has one for elements that are running results already. The common
//! widenings have one too, and the rest go through [`widen`](super::widen).

use bytemuck::{Pod, bytes_of, cast_slice_mut, pod_read_unaligned};
use fearless_simd::{Level, dispatch};
use half::f16;
use poplar_sim::{Bool, DType};

use super::kernel::{Kernel, SEQUENCE};
use super::loops::{Earlier, Elements, Loops, RowSteps};
use super::op::ReduceOp;
use super::operators::{Add, And, Join, Lane, Lift, Max, Min, Mul, Or, Same, Squared, Widened};

/// One kernel's loops. They see running results as bytes, so that signs need no types elsewhere.
pub(super) struct Vectorised {
    level: Level,
    identity: [u8; size_of::<u64>()],
    longest_run: usize,
    rows: fn(Level, RowSteps<'_>, Earlier, &mut [u8]),
    runs: fn(Level, Elements<'_>, usize, usize, &mut [u8]),
    entries: fn(Level, Elements<'_>, usize, usize, &mut [u8]),
}

impl Vectorised {
    /// The loops for elements of the running results' own type.
    ///
    /// # Panics
    /// If there are none, as for `log-add` or for a sum that runs in bytes.
    pub(super) fn of(level: Level, op: ReduceOp, running: DType) -> Self {
        use DType::{F32, F64, I8, I16, I32, I64, U8, U16, U32, U64};

        let new = match (op, running) {
            // With a `bool` result, as in NumPy, a product or a minimum is `and`.
            (ReduceOp::And | ReduceOp::Mul | ReduceOp::Min, DType::Bool) => {
                Some(Self::new::<u8, And, Widened<Bool>> as Constructor)
            }
            (_, DType::Bool) => Some(Self::new::<u8, Or, Widened<Bool>> as Constructor),
            (_, F32) => extreme::<f32, Same>(op).or(arithmetic::<f32>(op)),
            (_, F64) => extreme::<f64, Same>(op).or(arithmetic::<f64>(op)),
            (_, I8) => extreme::<i8, Same>(op),
            (_, U8) => extreme::<u8, Same>(op),
            (_, I16) => extreme::<i16, Same>(op),
            (_, U16) => extreme::<u16, Same>(op),
            (_, I32) => extreme::<i32, Same>(op).or(arithmetic::<u32>(op)),
            (_, U32) => extreme::<u32, Same>(op).or(arithmetic::<u32>(op)),
            (_, I64) => extreme::<i64, Same>(op).or(arithmetic::<u64>(op)),
            (_, U64) => extreme::<u64, Same>(op).or(arithmetic::<u64>(op)),
            _ => None,
        };
        new.expect("a valid method's running results have loops")(level)
    }

    /// The loops that widen elements of a narrower type as they load them, if there are any.
    pub(super) fn widening(
        level: Level,
        op: ReduceOp,
        input: DType,
        running: DType,
    ) -> Option<Self> {
        let new: Constructor = match (op, input, running) {
            (ReduceOp::Add, DType::F16, DType::F32) => Self::new::<f32, Add, Widened<f16>>,
            (_, DType::F16, DType::F32) => extreme::<f32, Widened<f16>>(op)?,
            (ReduceOp::Add, _, DType::I64 | DType::U64) => match input {
                DType::Bool => Self::new::<u64, Add, Widened<Bool>>,
                DType::I8 => Self::new::<u64, Add, Widened<i8>>,
                DType::U8 => Self::new::<u64, Add, Widened<u8>>,
                DType::I16 => Self::new::<u64, Add, Widened<i16>>,
                DType::U16 => Self::new::<u64, Add, Widened<u16>>,
                DType::I32 => Self::new::<u64, Add, Widened<i32>>,
                DType::U32 => Self::new::<u64, Add, Widened<u32>>,
                _ => return None,
            },
            _ => return None,
        };
        Some(new(level))
    }

    fn new<T: Lane, J: Join<T>, L: Lift<T>>(level: Level) -> Self {
        let mut identity = [0; size_of::<u64>()];
        identity[..size_of::<T>()].copy_from_slice(bytes_of(&J::IDENTITY));

        // A run's kernel has two levels of steps, each of two vectors. Integers lose nothing.
        let accurate_run = SEQUENCE * SEQUENCE * 2 * T::LANES;
        Self {
            level,
            identity,
            longest_run: if T::IS_FLOAT {
                accurate_run
            } else {
                usize::MAX
            },
            rows: |level, rows, earlier, out| {
                let out = cast_slice_mut(out);
                dispatch!(level, simd => Kernel::<_, T, J, L>::new(simd).rows(rows, earlier, out));
            },
            runs: |level, data, stride, len, out| {
                let out = cast_slice_mut(out);
                dispatch!(level, simd => {
                    Kernel::<_, T, J, L>::new(simd).runs(data.cast(), stride, len, out);
                });
            },
            entries: |level, data, depth, width, out| {
                let out = cast_slice_mut(out);
                dispatch!(level, simd => {
                    Kernel::<_, T, J, L>::new(simd).entries(data.cast(), depth, width, out);
                });
            },
        }
    }
}

type Constructor = fn(Level) -> Vectorised;

fn extreme<T: Lane, L: Lift<T>>(op: ReduceOp) -> Option<Constructor> {
    match op {
        ReduceOp::Min => Some(Vectorised::new::<T, Min, L>),
        ReduceOp::Max => Some(Vectorised::new::<T, Max, L>),
        _ => None,
    }
}

fn arithmetic<T: Lane>(op: ReduceOp) -> Option<Constructor> {
    match op {
        ReduceOp::Add => Some(Vectorised::new::<T, Add, Same>),
        ReduceOp::Mul => Some(Vectorised::new::<T, Mul, Same>),
        ReduceOp::SquareAdd => Some(Vectorised::new::<T, Add, Squared>),
        _ => None,
    }
}

/// `A` is any type of the running results' size.
impl<A: Pod> Loops<A> for Vectorised {
    fn identity(&self) -> A {
        pod_read_unaligned(&self.identity[..size_of::<A>()])
    }

    fn longest_run(&self) -> usize {
        self.longest_run
    }

    fn rows(&self, rows: RowSteps<'_>, earlier: Earlier, out: &mut [A]) {
        (self.rows)(self.level, rows, earlier, cast_slice_mut(out));
    }

    fn runs(&self, data: Elements<'_>, stride: usize, len: usize, out: &mut [A]) {
        (self.runs)(self.level, data, stride, len, cast_slice_mut(out));
    }

    fn entries(&self, data: Elements<'_>, depth: usize, width: usize, out: &mut [A]) {
        (self.entries)(self.level, data, depth, width, cast_slice_mut(out));
    }
}
