//! Decides which extensions are worth asking a scorer about.
//!
//! A frame has dozens of classes that some bonus could lift to the floor, and few that really are
//! lifted. So this test is made for a block of beams at a time, from bounds alone.

use bytemuck::{Pod, Zeroable};
use fearless_simd::{f32x16, prelude::*, u32x16};

use super::Stop;
use super::memory::{Beams, Search, blocks};
use crate::ctc::frame::Shortlisted;
use crate::ctc::record::{Class, LANES};
use crate::ctc::scorer::{Bound, Outlook};

/// The bounds that are remembered, which is all of them for an alphabet of letters.
pub(super) const KNOWN_BOUNDS: usize = 128;

/// A class's [`Bound`]. Its place is the class modulo [`KNOWN_BOUNDS`].
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct KnownBound {
    /// Zero for none.
    class_plus_one: u32,
    most: f32,
    refunds: u32,
    groups: u32,
}

impl Beams<'_> {
    #[inline(always)]
    pub(super) fn outlook(&self, beam: usize) -> Outlook {
        Outlook {
            deposit: self.deposits[beam],
            expected: self.expected[beam],
            if_expected: self.if_expected[beam],
            otherwise: self.otherwise[beam],
        }
    }

    #[inline(always)]
    pub(super) fn set_outlook(&mut self, beam: usize, outlook: Outlook) {
        self.deposits[beam] = outlook.deposit;
        self.expected[beam] = outlook.expected;
        self.if_expected[beam] = outlook.if_expected;
        self.otherwise[beam] = outlook.otherwise;
    }
}

impl Search<'_> {
    /// The bound of a class that [`list_waiting`](Self::list_waiting) has just been called for.
    #[inline(always)]
    pub(super) fn bound_of(&self, class: Class) -> Bound {
        let known = self.bounds[class.index() % KNOWN_BOUNDS];
        Bound {
            most: known.most,
            refunds: known.refunds == 1,
            groups: known.groups,
        }
    }

    #[cold]
    fn learn_bound(&mut self, class: Class) -> Result<(), Stop> {
        let Some(judge) = self.judge else {
            return Ok(());
        };
        let bound = judge.scorer.bound(judge.tables, class.0);
        let bound = judge.answer(bound)?.ok_or(Stop::Stalled)?;

        self.bounds[class.index() % KNOWN_BOUNDS] = KnownBound {
            class_plus_one: class.0 + 1,
            // A bonus that is over the lesser promise is reported when it is met.
            most: bound.most.min(judge.max_bonus),
            refunds: bound.refunds.into(),
            groups: bound.groups,
        };
        Ok(())
    }

    /// Lists the beams that a class may lift to the floor. Returns whether there are any.
    #[inline(always)]
    pub(super) fn list_waiting<S: Simd>(
        &mut self,
        simd: S,
        listed: Shortlisted,
    ) -> Result<bool, Stop> {
        let Shortlisted { class, log_prob } = listed;
        if self.bounds[class.index() % KNOWN_BOUNDS].class_plus_one != class.0 + 1 {
            self.learn_bound(class)?;
        }
        let bound = self.bound_of(class);
        if !bound.refunds && (self.head.lead + bound.most) + log_prob < self.head.floor {
            return Ok(false);
        }

        let lanes = self.lanes();
        let beams = &self.now;
        let mut waiting = 0;
        for block in 0..lanes / LANES {
            let load = |array| f32x16::load_array_ref(simd, &blocks(array, lanes)[block]);
            let mut most = f32x16::splat(simd, bound.most);
            if bound.refunds {
                most += load(beams.deposits);
            }
            if bound.groups != 0 {
                let expected = u32x16::load_array_ref(simd, &blocks(beams.expected, lanes)[block]);
                let is_unexpected = (expected & bound.groups).simd_eq(0);
                most =
                    most.min(is_unexpected.select(load(beams.otherwise), load(beams.if_expected)));
            }

            let highest = ((load(beams.totals()) + load(beams.bonuses)) + most) + log_prob;
            let mut reaching = highest.simd_ge(self.head.floor).to_bitmask();
            while reaching != 0 {
                self.row.waiting[waiting] = (block * LANES) as u32 + reaching.trailing_zeros();
                waiting += 1;
                reaching &= reaching - 1;
            }
        }
        self.head.waiting = waiting as u32;
        Ok(waiting > 0)
    }
}
