//! The codelet, and its choice of loops.

use bytemuck::{Pod, cast_slice_mut};
use poplar_sim::codelet::Rows;
use poplar_sim::prelude::*;

use super::fold::Folder;
use super::loops::{Loops, Vectorised, Widening};
use super::operators::{Add, And, InHalf, LogAdd, Max, Min, Mul, Operator, Or, SquareAdd};
use super::results::{Destination, FloatResults};
use super::{Group, Method, ReduceOp, group};

codelet! {
    /// Reduces one tile's share of a stage. [`Reduce::new`] makes one with no vectors.
    pub struct Reduce {
        /// The vectors of each group in turn.
        input: InputList<Dyn>,
        /// Nothing, or one element that multiplies each float result. `log-add` adds it.
        scale: InputList<f32>,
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
        let accumulators = groups
            .iter()
            .map(|group| group.accumulators(lanes))
            .max()
            .unwrap_or(0);
        Self {
            input: TensorList::new(),
            scale: TensorList::new(),
            out: TensorList::new(),
            updated: TensorList::new(),
            scratch: (accumulators * method.input.size().max(size_of::<f32>()))
                .div_ceil(size_of::<u64>()),
            groups: groups.into(),
            method,
            lanes,
        }
    }
}

impl Codelet for Reduce {
    const WORKERS: Workers = Workers::Supervisor;

    fn compute<S: Simd>(simd: S, cx: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let (method, update) = (v.method, !v.updated.is_empty());
        let Method {
            op,
            input,
            accumulator,
            ..
        } = method;
        if !op.accepts(input) {
            return Err(Fault::new(format!("`{op}` is not defined on {input}")));
        }
        let destination =
            Destination::new(if update { v.updated } else { v.out }.into_iter(), update);
        let job = Job {
            groups: v.groups,
            input: v.input,
            scratch: v.scratch,
            lanes: v.lanes,
        };
        match input {
            DType::F16 | DType::F32 => {
                let scale = v.scale.iter().flatten().next().copied();
                let mut results = FloatResults::new(cx, destination, method, scale, v.input);
                let [elements, partials] =
                    [op, op.on_partials()].map(|op| float(simd, op, accumulator));
                let exact = float(simd, op.on_partials(), DType::F32);
                let emit = &mut |done: &mut [f32]| results.store(done, &exact);
                match input {
                    DType::F16 => job.widened(&elements, &partials, emit),
                    _ => job.run(&elements, &partials, emit),
                }
            }
            DType::Bool => job.exact(op, |op| logical(simd, op), destination),
            DType::I32 if op.selects() => {
                job.exact(op, |op| extreme::<S, i32>(simd, op), destination)
            }
            DType::I64 if op.selects() => {
                job.exact(op, |op| extreme::<S, i64>(simd, op), destination)
            }
            DType::I32 | DType::U32 => {
                job.exact(op, |op| arithmetic::<S, u32>(simd, op), destination)
            }
            DType::I64 | DType::U64 => {
                job.exact(op, |op| arithmetic::<S, u64>(simd, op), destination)
            }
            other => unimplemented!("no kernel takes {other} yet"),
        }
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        n.method.cycles(n.groups, target)
    }
}

type Emit<'a, A> = &'a mut dyn FnMut(&mut [A]) -> Result<(), Fault>;

struct Job<'a> {
    groups: &'a [Group],
    input: Rows<'a, u8>,
    scratch: &'a mut [u64],
    lanes: usize,
}

impl Job<'_> {
    fn run<I: Pod, A: Pod>(
        self,
        elements: &dyn Loops<I, A>,
        partials: &dyn Loops<A, A>,
        emit: Emit<'_, A>,
    ) -> Result<(), Fault> {
        let folder = Folder {
            elements,
            partials,
            lanes: self.lanes,
        };
        folder.reduce(self.groups, self.input, cast_slice_mut(self.scratch), emit)
    }

    /// Out of line, so that other types do not pay for the buffer on the stack.
    #[inline(never)]
    fn widened(
        self,
        elements: &dyn Loops<f32, f32>,
        partials: &dyn Loops<f32, f32>,
        emit: Emit<'_, f32>,
    ) -> Result<(), Fault> {
        self.run(&Widening::new(elements), partials, emit)
    }

    fn exact<T: Pod, L: Loops<T, T>>(
        self,
        op: ReduceOp,
        loops: impl Fn(ReduceOp) -> L,
        mut destination: Destination<'_>,
    ) -> Result<(), Fault> {
        let partials = loops(op.on_partials());
        self.run(&loops(op), &partials, &mut |done| {
            destination.store(done, &partials);
            Ok(())
        })
    }
}

fn float<S: Simd>(simd: S, op: ReduceOp, accumulator: DType) -> Vectorised<S, f32> {
    match (op, accumulator) {
        (ReduceOp::Add, DType::F16) => Vectorised::new::<InHalf<Add>>(simd),
        (ReduceOp::Mul, DType::F16) => Vectorised::new::<InHalf<Mul>>(simd),
        (ReduceOp::SquareAdd, DType::F16) => Vectorised::new::<InHalf<SquareAdd>>(simd),
        (ReduceOp::LogAdd, DType::F16) => Vectorised::new::<InHalf<LogAdd>>(simd),
        (ReduceOp::LogAdd, _) => Vectorised::new::<LogAdd>(simd),
        _ => arithmetic(simd, op),
    }
}

fn arithmetic<S: Simd, T: Pod>(simd: S, op: ReduceOp) -> Vectorised<S, T>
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
    if op == ReduceOp::Min {
        Vectorised::new::<Min>(simd)
    } else {
        Vectorised::new::<Max>(simd)
    }
}

fn logical<S: Simd>(simd: S, op: ReduceOp) -> Vectorised<S, u8> {
    if op == ReduceOp::And {
        Vectorised::new::<And>(simd)
    } else {
        Vectorised::new::<Or>(simd)
    }
}
