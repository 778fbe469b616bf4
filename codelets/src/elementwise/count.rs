//! The counter of a loop whose limit is known only at run time.
//!
//! Counts are compared in 64 bits, so a step past the limit, or past the type's range, ends the
//! loop.

use poplar_sim::prelude::*;

/// Our count of the instructions: three loads, an add, a comparison and two stores, with the entry
/// and the exit.
const CYCLES: u64 = 12;

fn is_before(count: i64, limit: i64, step: i32) -> bool {
    if step > 0 {
        count < limit
    } else {
        count > limit
    }
}

/// The value of a counter's bits.
fn value(bits: u32, signed: bool) -> i64 {
    if signed {
        bits.cast_signed().into()
    } else {
        bits.into()
    }
}

codelet! {
    /// Sets a counter to its first value, and says whether the loop has a first pass.
    pub struct StartCount {
        /// The bits of the counter.
        count: OutputScalar<u32>,
        /// The bits of the limit, which no pass reaches.
        limit: InputScalar<u32>,
        /// Whether to run a pass.
        running: OutputScalar<Bool>,
        /// The bits of the first value.
        first: Param<u32>,
        /// What each pass adds. Not zero.
        step: Param<i32>,
        /// Whether the bits are `i32`.
        signed: Param<bool>,
    }
}

impl Codelet for StartCount {
    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let first = value(v.first, v.signed);
        let limit = value(v.limit, v.signed);

        *v.count = v.first;
        *v.running = is_before(first, limit, v.step).into();
        Ok(())
    }

    fn cycles(_: Sizes<'_, Self>, _: &Target) -> u64 {
        CYCLES
    }
}

codelet! {
    /// Steps a counter, and says whether the loop has another pass.
    pub struct AdvanceCount {
        /// The bits of the counter.
        count: InOutScalar<u32>,
        /// The bits of the limit, which no pass reaches.
        limit: InputScalar<u32>,
        /// Whether to run a pass.
        running: OutputScalar<Bool>,
        /// What each pass adds. Not zero.
        step: Param<i32>,
        /// Whether the bits are `i32`.
        signed: Param<bool>,
    }
}

impl Codelet for AdvanceCount {
    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let next = value(*v.count, v.signed) + i64::from(v.step);
        let limit = value(v.limit, v.signed);

        *v.count = next as u32;
        *v.running = is_before(next, limit, v.step).into();
        Ok(())
    }

    fn cycles(_: Sizes<'_, Self>, _: &Target) -> u64 {
        CYCLES
    }
}
