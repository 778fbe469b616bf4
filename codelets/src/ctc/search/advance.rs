//! Turns a frame's winners into the next beams.
//!
//! Invariant: afterwards the beams descend by total, the best total is 0, and each beam is linked
//! to its parent if that is in the list.
//!
//! **Scores are rebased.** An hour of speech has a log-probability of about −10⁴, where `f32`s are
//! 0.001 apart, so rounding would settle close decisions. Each frame therefore moves the best total
//! out of the beams and into the *base*, a single `f64`. Subtraction keeps the beams' order.
//!
//! **Links follow the winners.** A beam's parent is wherever the copy of its old parent went. That
//! misses only a parent that had left the list and now comes back as an extension. Such a parent is
//! found by its [`Spelling`], so the search never has to read its history.

use super::beam::{Beam, Paths};
use super::candidate::Candidate;
use crate::ctc::frame::Shortlisted;
use crate::ctc::record::{BeamId, IMPOSSIBLE};
use crate::ctc::spelling::{Fingerprint, Spelling};

/// The beams of one frame.
pub(in crate::ctc) struct Beams<'a> {
    pub(in crate::ctc) beams: &'a mut [Beam],
    pub(in crate::ctc) spellings: &'a mut [Spelling],
}

impl Beams<'_> {
    /// The ids of room that [`advance`](Self::advance) needs.
    pub(in crate::ctc) fn room_len(width: usize) -> usize {
        width + 1 + Newcomers::slots_for(width)
    }

    /// Fills the first beams from `winners`, which are possible and in order. Returns what it took
    /// out of their totals, for the caller to add to the base.
    #[inline(always)]
    pub(in crate::ctc) fn advance(
        &mut self,
        old: &Beams<'_>,
        winners: &[Candidate],
        copies: &[Paths],
        shortlist: &[Shortlisted],
        room: &mut [BeamId],
    ) -> f64 {
        let width = old.beams.len();
        let (moved_to, slots) = room.split_at_mut(width + 1);
        let extensions = find_moves(winners, moved_to);
        let mut newcomers = Newcomers::new(&mut slots[..Newcomers::slots_for(extensions)]);

        let best = winners.first().map_or(0.0, |best| best.total());
        let beams = &mut self.beams[..winners.len()];
        let spellings = &mut self.spellings[..winners.len()];
        let places = beams.iter_mut().zip(spellings.iter_mut());
        for (position, ((beam, spelling), winner)) in places.zip(winners).enumerate() {
            let from = winner.origin().beam().index();
            let total = winner.total() - best;
            if let Some(rank) = winner.origin().rank() {
                let last = shortlist[rank].class;
                *beam = Beam {
                    last,
                    paths: Paths {
                        blank: IMPOSSIBLE,
                        non_blank: total,
                    },
                    total,
                    parent: moved_to[from],
                    ..Beam::DEAD
                };
                *spelling = old.spellings[from].extended(last);
                newcomers.insert(spelling.whole, BeamId::new(position));
            } else {
                let Beam { last, parent, .. } = old.beams[from];
                *beam = Beam {
                    last,
                    paths: Paths {
                        blank: copies[from].blank - best,
                        non_blank: copies[from].non_blank - best,
                    },
                    total,
                    parent: moved_to[parent.index().min(width)],
                    ..Beam::DEAD
                };
                *spelling = old.spellings[from];
            }
        }

        for position in 0..beams.len() {
            if extensions > 0 {
                let returned = newcomers.find(spellings[position].prefix, spellings);
                if returned != BeamId::NONE {
                    beams[position].parent = returned;
                }
            }
            Beam::link(beams, BeamId::new(position));
        }
        best.into()
    }
}

/// Writes where the copy of each old beam went, and returns how many winners are extensions.
///
/// `moved_to` has one more place, which stands for no beam and spares its users a branch.
#[inline(always)]
fn find_moves(winners: &[Candidate], moved_to: &mut [BeamId]) -> usize {
    let nowhere = moved_to.len() - 1;
    moved_to.fill(BeamId::NONE);

    let mut extensions = 0;
    for (position, winner) in winners.iter().enumerate() {
        let is_extension = winner.origin().rank().is_some();
        let from = winner.origin().beam().index();
        moved_to[if is_extension { nowhere } else { from }] = BeamId::new(position);
        extensions += usize::from(is_extension);
    }

    moved_to[nowhere] = BeamId::NONE;
    extensions
}

/// The beams that are new in this frame, in a hash table with open addressing.
struct Newcomers<'a> {
    slots: &'a mut [BeamId],
}

impl<'a> Newcomers<'a> {
    /// The table is kept mostly empty, so that a look-up seldom takes a second probe.
    #[inline(always)]
    fn slots_for(beams: usize) -> usize {
        (8 * beams).next_power_of_two()
    }

    #[inline(always)]
    fn new(slots: &'a mut [BeamId]) -> Self {
        slots.fill(BeamId::NONE);
        Self { slots }
    }

    #[inline(always)]
    fn insert(&mut self, fingerprint: Fingerprint, beam: BeamId) {
        self.slots[self.probe(fingerprint, |_| false)] = beam;
    }

    /// The newcomer with this fingerprint, or [`BeamId::NONE`].
    #[inline(always)]
    fn find(&self, fingerprint: Fingerprint, spellings: &[Spelling]) -> BeamId {
        let matches = |beam: BeamId| spellings[beam.index()].whole == fingerprint;
        self.slots[self.probe(fingerprint, matches)]
    }

    /// The slot of the first beam that matches, or the empty slot that ends the search.
    #[inline(always)]
    fn probe(&self, fingerprint: Fingerprint, matches: impl Fn(BeamId) -> bool) -> usize {
        let mask = self.slots.len() - 1;
        let mut slot = fingerprint[1] as usize & mask;
        while self.slots[slot] != BeamId::NONE && !matches(self.slots[slot]) {
            slot = (slot + 1) & mask;
        }
        slot
    }
}
