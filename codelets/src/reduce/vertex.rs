//! The codelet, and its choice of loops.

use bytemuck::{cast_slice_mut, pod_read_unaligned};
use fearless_simd::Level;
use poplar_sim::codelet::Rows;
use poplar_sim::prelude::*;

use super::fold::{Emit, Folder};
use super::group::{self, Group};
use super::log_add::{Exponential, with_log_add};
use super::loops::Loops;
use super::op::{Method, ReduceOp};
use super::results::{Float, FloatResults, ResultVectors};
use super::runs::Arithmetic;
use super::scalar::OneByOne;
use super::vectorised::Vectorised;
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
        let lanes = group::lanes(target, method.op);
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

    #[inline(always)]
    fn compute<S: Simd>(simd: S, cx: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        reduce(simd.level(), cx, v)
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        n.method.cycles(n.groups, target)
    }
}

/// Not generic, so that the kernels are compiled once, in this crate.
fn reduce(level: Level, cx: &Context, v: View<'_, Reduce>) -> Result<(), Fault> {
    let method = v.method;
    if !method.is_valid() {
        return Err(Fault::new(format!("there is no kernel for {method:?}")));
    }

    let update = !v.updated.is_empty();
    let vectors = if update { v.updated } else { v.out };
    let destination = ResultVectors::new(vectors.into_iter(), update, method, level);
    let running = running_type(method);
    let work = Reducer {
        groups: v.groups,
        input: v.input,
        scratch: v.scratch,
        lanes: v.lanes,
        method,
        running,
        level,
    };

    if running.is_float() {
        let results = FloatResults::new(cx, destination, read_scale(v.scale), v.input);
        return match running {
            DType::F16 => work.in_half(results),
            DType::F32 => work.floats::<f32>(results),
            _ => work.floats::<f64>(results),
        };
    }
    match running.size() {
        1 => work.exact::<u8>(destination),
        2 => work.exact::<u16>(destination),
        4 => work.exact::<u32>(destination),
        _ => work.exact::<u64>(destination),
    }
}

/// The type that the loops work in. Selecting rounds nothing, so it takes the quickest.
fn running_type(method: Method) -> DType {
    match method.input {
        _ if !method.op.selects() => method.accumulator,
        input if input == method.output && !input.is_float() => input,
        _ => method.accumulator.computed_in(),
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
    running: DType,
    level: Level,
}

impl Reducer<'_> {
    /// Reduces integers or `bool`. `A` is the unsigned type of the running results' size.
    fn exact<A: Accumulator>(self, mut destination: ResultVectors<'_>) -> Result<(), Fault> {
        self.vectorised::<A>(|results, partials| {
            destination.store_exact(results, partials);
            Ok(())
        })
    }

    fn floats<F: Float + Exponential>(self, mut finished: FloatResults<'_>) -> Result<(), Fault> {
        if self.method.op == ReduceOp::LogAdd {
            return self.log_add::<F>(finished);
        }
        self.vectorised::<F>(|results, partials| finished.store(results, partials))
    }

    fn log_add<F: Float + Exponential>(self, mut finished: FloatResults<'_>) -> Result<(), Fault> {
        let elements = |group: &Group| group.batch * group.width * group.depth.max(1);
        let most = self.groups.iter().map(elements).max().unwrap_or(0);
        with_log_add::<F, _>(self.level, most, |loops| {
            self.run(loops, loops, &mut |results| finished.store(results, loops))
        })
    }

    fn in_half(self, mut finished: FloatResults<'_>) -> Result<(), Fault> {
        let op = self.method.op;
        let elements = OneByOne::new(op, DType::F16);
        let partials = OneByOne::new(op.on_partials(), DType::F16);
        // An update is rounded with the output, and not with the running results.
        let update = OneByOne::new(op.on_partials(), DType::F32);
        self.run(&elements, &partials, &mut |results| {
            finished.store(results, &update)
        })
    }

    /// `store` gets each block of results, and the loops that can join earlier ones into it.
    fn vectorised<A: Accumulator>(
        self,
        mut store: impl FnMut(&mut [A], &dyn Loops<A>) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let Method { op, input, .. } = self.method;
        let partials = Vectorised::of(self.level, op.on_partials(), self.running);
        let emit = &mut |results: &mut [A]| store(results, &partials);

        match Vectorised::widening(self.level, op, input, self.running) {
            Some(elements) => self.fold(&elements, &partials, emit),
            None => {
                let elements = Vectorised::of(self.level, op, self.running);
                self.run(&elements, &partials, emit)
            }
        }
    }

    /// `elements` reads the type of the running results, to which narrower input is converted.
    fn run<A: Accumulator>(
        self,
        elements: &dyn Loops<A>,
        partials: &dyn Loops<A>,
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
        elements: &dyn Loops<A>,
        partials: &dyn Loops<A>,
        emit: Emit<'_, A>,
    ) -> Result<(), Fault> {
        let widening = Widening::new(elements, self.level, self.method.input);
        self.fold(&widening, partials, emit)
    }

    fn fold<A: Accumulator>(
        self,
        elements: &dyn Loops<A>,
        partials: &dyn Loops<A>,
        emit: Emit<'_, A>,
    ) -> Result<(), Fault> {
        let folder = Folder {
            arithmetic: Arithmetic {
                elements,
                partials,
                level: self.level,
            },
            input: self.input,
            element_size: self.method.input.size(),
            lanes: self.lanes,
        };
        folder.reduce(self.groups, cast_slice_mut(self.scratch), emit)
    }
}
