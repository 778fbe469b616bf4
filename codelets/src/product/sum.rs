//! The codelet that adds up a product whose terms were shared among tiles.

use bytemuck::cast_slice_mut;
use fearless_simd::{Level, dispatch};
use poplar_sim::prelude::*;

use super::finish::{self, Bounds, Finish};
use crate::elementwise::{ArithmeticError, HalfRounding};
use crate::wide::{Wide, computed_in, scratch_words};

/// The rows that a [`SumPartials`] makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SumShape {
    /// The type of the product's operands and results.
    pub dtype: DType,
    /// The partial sums of each result.
    pub partials: usize,
    /// The rows.
    pub rows: usize,
    /// The length of each.
    pub columns: usize,
}

impl SumShape {
    /// The scratch that a vertex needs, for its sums before they are rounded.
    pub fn scratch_len(&self) -> usize {
        scratch_words(self.dtype, self.rows * self.columns)
    }
}

codelet! {
    /// `clamp(Σ partials + bias + addend)`
    pub struct SumPartials {
        /// A vector of all the rows from each tile, in the type that the product is computed in.
        partials: InputList<Dyn>,
        /// A vector that is added to every row, or none.
        bias: InputList<Dyn>,
        /// A vector to add to each row, or none at all.
        addend: InputList<Dyn>,
        /// The rows.
        output: OutputList<Dyn>,
        /// Of [`SumShape::scratch_len`].
        scratch: Scratch<u64>,
        /// The sizes of the fields.
        shape: Param<SumShape>,
        /// Applied last.
        bounds: Param<Bounds>,
    }
}

impl Codelet for SumPartials {
    const WORKERS: Workers = Workers::Supervisor;

    #[inline(always)]
    fn compute<S: Simd>(simd: S, cx: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        Ok(computed_in!(v.shape.dtype, run(simd.level(), cx, v))?)
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        let passes = finish::passes(n.bias, n.addend, n.bounds);
        n.shape.worker_cycles(passes, target)
    }
}

#[inline(never)]
fn run<T: Wide>(
    level: Level,
    cx: &Context,
    v: View<'_, SumPartials>,
) -> Result<(), ArithmeticError> {
    dispatch!(level, _simd => sum::<T>(cx, v))
}

#[inline(always)]
fn sum<T: Wide>(cx: &Context, v: View<'_, SumPartials>) -> Result<(), ArithmeticError> {
    let SumShape { rows, columns, .. } = v.shape;
    let sums: &mut [T] = &mut cast_slice_mut(v.scratch)[..rows * columns];
    sums.fill(T::zero());
    for partials in v.partials {
        finish::add(sums, partials);
    }

    let finish = Finish::new(v.bias.iter().next().unwrap_or_default(), v.bounds);
    let mut addends = v.addend.iter();
    let mut rounding = HalfRounding::new(cx);
    for (sums, row) in sums.chunks_mut(columns).zip(v.output) {
        finish.apply(sums, addends.next().unwrap_or_default());
        T::narrow(sums, row, &mut rounding)?;
    }
    Ok(())
}
