//! The end of a pass: its picks go into the result, and the loop learns whether to go on.

use poplar_sim::prelude::*;

use crate::nms::cost::{IDLE_CYCLES, Pace, WorkCount};

codelet! {
    /// Copies those of a pass's picks whose slots lie here.
    pub struct Store {
        /// For each part of a slot, such as its score, those of the pass's picks.
        picks: InputList<Dyn>,
        /// The entry's picks before the pass.
        earlier: InputScalar<i32>,
        /// The entry's picks after it.
        length: InputScalar<i32>,
        /// For each part of a slot, those of some of the entry's slots.
        parts: InOutList<Dyn>,
        /// The number of the first of those slots within the entry.
        first_slot: Param<u32>,
        /// How many there are.
        slots: Param<u32>,
        /// For the report of its work.
        pace: Param<Pace>,
    }
}

impl Codelet for Store {
    const WORKERS: Workers = Workers::Supervisor;

    fn compute<S: Simd>(_: S, cx: &mut Context, mut v: View<'_, Self>) -> Result<(), Fault> {
        let first_slot = v.first_slot as usize;
        let start = first_slot.max(v.earlier as usize);
        let end = (first_slot + v.slots as usize).min(v.length as usize);
        if start >= end {
            cx.report_cycles(IDLE_CYCLES);
            return Ok(());
        }

        for (from, to) in v.picks.iter().zip(v.parts.iter_mut()) {
            let each = to.len() / v.slots as usize;
            let from = &from[(start - v.earlier as usize) * each..][..(end - start) * each];
            to[(start - first_slot) * each..][..from.len()].copy_from_slice(from);
        }
        cx.report_cycles(WorkCount::copy(end - start).cycles(v.pace));
        Ok(())
    }

    fn cycles(_: Sizes<'_, Self>, _: &Target) -> u64 {
        IDLE_CYCLES
    }
}

codelet! {
    /// The loop's condition. Entries run dry at different times, and it goes on for the last.
    pub struct AnyLive {
        /// Whether each entry needs another pass.
        live: Input<Bool>,
        /// Whether some entry does.
        any: OutputScalar<Bool>,
    }
}

impl Codelet for AnyLive {
    const WORKERS: Workers = Workers::Supervisor;

    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        *v.any = v.live.contains(&Bool::TRUE).into();
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        // Four flags fill a word.
        WorkCount::scan(n.live.div_ceil(4)).cycles(Pace::of(target, DType::F32, DType::F32))
    }
}
