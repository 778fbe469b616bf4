//! The codelet, and its choice of loops.
//!
//! The loops follow from the operation and the type of the running results, and never from the
//! type of the input. Sums and products of signed integers use the unsigned loops, whose wrapping
//! arithmetic has the same bits.

use bytemuck::{Pod, cast_slice_mut, pod_read_unaligned};
use fearless_simd::Level;
use poplar_sim::codelet::Rows;
use poplar_sim::prelude::*;

use super::fold::{Emit, Folder};
use super::group::{self, Group};
use super::loops::{VectorLoops, Vectorised};
use super::op::{Method, ReduceOp};
use super::operators::{Add, And, InHalf, LogAdd, Max, Min, Mul, Operator, Or, SquareAdd};
use super::results::{Float, FloatResults, ResultVectors};
use super::widen::{Accumulator, Widening};

codelet! {
    /// Reduces one tile's share of a stage. [`Reduce::new`] makes one with no vectors.
    pub struct Reduce {
        /// The vectors of each group in turn.
        input: InputList<Dyn>,
        /// Nothing, or one `float32` or `float64` that multiplies each float result. `log-add`
        /// adds it.
        scale: InputList<Dyn>,
        /// Takes the results in order. Those of one group lie in one vector.
        out: OutputList<Dyn>,
        /// In place of `out`: earlier results, which the new ones join.
        updated: InOutList<Dyn>,
        /// Room for the running results.
        scratch: Scratch<u64>,
        /// The work.
        groups: Table<Group>,
        /// The arithmetic.
        method: Param<Method>,
        /// The most running results that one pass keeps.
        lanes: Param<usize>,
    }
}

impl Reduce {
    /// A vertex for some groups, whose lists are yet to be filled.
    pub fn new(target: &Target, method: Method, groups: &[Group]) -> Self {
        let lanes = group::lanes(target);
        let accumulators = groups.iter().map(|group| group.accumulators(lanes)).max();
        let bytes = accumulators.unwrap_or(0) * method.accumulator.computed_in().size();

        Self {
            input: TensorList::new(),
            scale: TensorList::new(),
            out: TensorList::new(),
            updated: TensorList::new(),
            scratch: bytes.div_ceil(size_of::<u64>()),
            groups: groups.into(),
            method,
            lanes,
        }
    }
}

impl Codelet for Reduce {
    const WORKERS: Workers = Workers::Supervisor;

    fn compute<S: Simd>(simd: S, cx: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let method = v.method;
        if !method.is_valid() {
            return Err(Fault::new(format!("there is no kernel for {method:?}")));
        }

        let level = simd.level();
        let update = !v.updated.is_empty();
        let vectors = if update { v.updated } else { v.out };
        let destination = ResultVectors::new(vectors.into_iter(), update, method, level);
        let work = Reducer {
            groups: v.groups,
            input: v.input,
            scratch: v.scratch,
            lanes: v.lanes,
            method,
            level,
        };

        let selects = method.op.selects();
        match method.accumulator {
            DType::F16 | DType::F32 => {
                let results = FloatResults::new(cx, destination, read_scale(v.scale), v.input);
                work.floats(|op, accumulator| singles(simd, op, accumulator), results)
            }
            DType::F64 => {
                let results = FloatResults::new(cx, destination, read_scale(v.scale), v.input);
                work.floats(|op, _| floats::<S, f64>(simd, op), results)
            }
            DType::Bool => work.exact(|op| logical(simd, op), destination),
            DType::I32 if selects => work.exact(|op| extreme::<S, i32>(simd, op), destination),
            DType::I64 if selects => work.exact(|op| extreme::<S, i64>(simd, op), destination),
            DType::I64 | DType::U64 => work.exact(|op| numbers::<S, u64>(simd, op), destination),
            _ => work.exact(|op| numbers::<S, u32>(simd, op), destination),
        }
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        n.method.cycles(n.groups, target)
    }
}

fn read_scale(list: Rows<'_, u8>) -> Option<f64> {
    let bytes = list.iter().next()?;
    Some(if bytes.len() == size_of::<f32>() {
        pod_read_unaligned::<f32>(bytes).into()
    } else {
        pod_read_unaligned(bytes)
    })
}

/// What a vertex reads, and the room that it works in.
struct Reducer<'a> {
    groups: &'a [Group],
    input: Rows<'a, u8>,
    scratch: &'a mut [u64],
    lanes: usize,
    method: Method,
    level: Level,
}

impl Reducer<'_> {
    /// Reduces integers or `bool`, with the loops that `loops` gives for an operation.
    fn exact<A: Accumulator, L: VectorLoops<A, A>>(
        self,
        loops: impl Fn(ReduceOp) -> L,
        mut destination: ResultVectors<'_>,
    ) -> Result<(), Fault> {
        let elements = loops(self.method.op);
        let partials = loops(self.method.op.on_partials());
        self.run(&elements, &partials, &mut |results| {
            destination.store_exact(results, &partials);
            Ok(())
        })
    }

    /// Reduces floats, with the loops that `loops` gives for an operation and a type to round to.
    fn floats<F: Float + Element, L: VectorLoops<F, F>>(
        self,
        loops: impl Fn(ReduceOp, DType) -> L,
        mut finished: FloatResults<'_>,
    ) -> Result<(), Fault> {
        let op = self.method.op;
        let elements = loops(op, self.method.accumulator);
        let partials = loops(op.on_partials(), self.method.accumulator);
        // An update is rounded with the output, and not with the running results.
        let update = loops(op.on_partials(), F::DTYPE);
        self.run(&elements, &partials, &mut |results| {
            finished.store(results, &update)
        })
    }

    fn run<A: Accumulator>(
        self,
        elements: &dyn VectorLoops<A, A>,
        partials: &dyn VectorLoops<A, A>,
        emit: Emit<'_, A>,
    ) -> Result<(), Fault> {
        if self.method.input.size() == size_of::<A>() {
            self.fold(elements, partials, emit)
        } else {
            self.widen_and_fold(elements, partials, emit)
        }
    }

    /// Out of line, so that other types do not pay for the buffer on the stack.
    #[inline(never)]
    fn widen_and_fold<A: Accumulator>(
        self,
        elements: &dyn VectorLoops<A, A>,
        partials: &dyn VectorLoops<A, A>,
        emit: Emit<'_, A>,
    ) -> Result<(), Fault> {
        let widening = Widening::new(elements, self.level, self.method.input);
        // The walk only counts and copies elements, so one copy of it serves all types of a size.
        match self.method.input.size() {
            1 => self.fold::<u8, A>(&widening, partials, emit),
            2 => self.fold::<u16, A>(&widening, partials, emit),
            _ => self.fold::<u32, A>(&widening, partials, emit),
        }
    }

    fn fold<I: Pod, A: Pod>(
        self,
        elements: &dyn VectorLoops<I, A>,
        partials: &dyn VectorLoops<A, A>,
        emit: Emit<'_, A>,
    ) -> Result<(), Fault> {
        let folder = Folder {
            elements,
            partials,
            lanes: self.lanes,
        };
        folder.reduce(self.groups, self.input, cast_slice_mut(self.scratch), emit)
    }
}

/// The `float32` loops, which round each step to `float16` if that is the accumulator.
fn singles<S: Simd>(simd: S, op: ReduceOp, accumulator: DType) -> Vectorised<S, f32> {
    match (op, accumulator) {
        (ReduceOp::Add, DType::F16) => Vectorised::new::<InHalf<Add>>(simd),
        (ReduceOp::Mul, DType::F16) => Vectorised::new::<InHalf<Mul>>(simd),
        (ReduceOp::SquareAdd, DType::F16) => Vectorised::new::<InHalf<SquareAdd>>(simd),
        (ReduceOp::LogAdd, DType::F16) => Vectorised::new::<InHalf<LogAdd>>(simd),
        _ => floats(simd, op),
    }
}

fn floats<S: Simd, T: Pod>(simd: S, op: ReduceOp) -> Vectorised<S, T>
where
    LogAdd: Operator<T>,
    Add: Operator<T>,
    Mul: Operator<T>,
    SquareAdd: Operator<T>,
    Min: Operator<T>,
    Max: Operator<T>,
{
    match op {
        ReduceOp::LogAdd => Vectorised::new::<LogAdd>(simd),
        _ => numbers(simd, op),
    }
}

fn numbers<S: Simd, T: Pod>(simd: S, op: ReduceOp) -> Vectorised<S, T>
where
    Add: Operator<T>,
    Mul: Operator<T>,
    SquareAdd: Operator<T>,
    Min: Operator<T>,
    Max: Operator<T>,
{
    match op {
        ReduceOp::Add => Vectorised::new::<Add>(simd),
        ReduceOp::Mul => Vectorised::new::<Mul>(simd),
        ReduceOp::SquareAdd => Vectorised::new::<SquareAdd>(simd),
        _ => extreme(simd, op),
    }
}

fn extreme<S: Simd, T: Pod>(simd: S, op: ReduceOp) -> Vectorised<S, T>
where
    Min: Operator<T>,
    Max: Operator<T>,
{
    match op {
        ReduceOp::Min => Vectorised::new::<Min>(simd),
        _ => Vectorised::new::<Max>(simd),
    }
}

/// With a `bool` result, as in NumPy, a product or a minimum is `and`, and the rest are `or`.
fn logical<S: Simd>(simd: S, op: ReduceOp) -> Vectorised<S, u8> {
    match op {
        ReduceOp::And | ReduceOp::Mul | ReduceOp::Min => Vectorised::new::<And>(simd),
        _ => Vectorised::new::<Or>(simd),
    }
}
