//! The beams, and how a frame's winners become the next ones.
//!
//! Invariant: beams descend by total, and each is linked to the beam that spells its labelling without the
//! last label, if there is one. Links follow the winners from frame to frame. A parent that left the beam
//! and comes back is found by its [`Spelling`], so the search never reads its history.

use bytemuck::{Pod, Zeroable};

use super::{Candidate, IMPOSSIBLE, NONE, Paths, Shortlisted};

/// A labelling in the beam. Links are positions in the list of beams, or [`NONE`].
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Beam {
    /// Its last label, unless it is empty.
    pub last: u32,
    /// Its paths.
    pub paths: Paths,
    /// The log-probability of all its paths.
    pub total: f32,
    /// The beam that spells it without its last label.
    pub parent: u32,
    /// The root of a tree of the beams whose parent it is.
    pub children: u32,
    /// Its subtrees among its parent's children. Level `n` of a tree branches on bit `n` of the last label.
    pub siblings: [u32; 2],
}

impl Beam {
    /// A place in the beam that no labelling fills.
    pub const DEAD: Self = Self {
        last: NONE,
        paths: Paths {
            blank: IMPOSSIBLE,
            non_blank: IMPOSSIBLE,
        },
        total: IMPOSSIBLE,
        parent: NONE,
        children: NONE,
        siblings: [NONE; 2],
    };

    /// The empty labelling, before the first frame.
    pub const ROOT: Self = Self {
        paths: Paths {
            blank: 0.0,
            non_blank: IMPOSSIBLE,
        },
        total: 0.0,
        ..Self::DEAD
    };

    #[inline(always)]
    pub(super) fn has_parent(&self) -> bool {
        self.parent != NONE
    }

    /// Enters a beam among its parent's children, if it has a parent.
    #[inline(always)]
    pub fn link(beams: &mut [Self], position: usize) {
        let Self {
            parent,
            last: mut bits,
            ..
        } = beams[position];
        let Some(parent) = beams.get_mut(parent as usize) else {
            return;
        };
        let mut link = &mut parent.children;
        while *link != NONE {
            let sibling = *link as usize;
            (link, bits) = (&mut beams[sibling].siblings[bits as usize & 1], bits >> 1);
        }
        *link = position as u32;
    }

    /// Whether extending a beam by a class spells another beam, whose copy has absorbed the extension.
    #[inline(always)]
    pub(super) fn has_child(beams: &[Self], position: usize, class: u32) -> bool {
        let (mut link, mut bits) = (beams[position].children, class);
        while let Some(child) = beams.get(link as usize) {
            if child.last == class {
                return true;
            }
            (link, bits) = (child.siblings[bits as usize & 1], bits >> 1);
        }
        false
    }
}

/// 128-bit fingerprints of a labelling, and of the same without its last label. All zeros is the empty one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Spelling {
    whole: [u64; 2],
    prefix: [u64; 2],
}

impl Spelling {
    /// The labelling with one more label.
    #[inline(always)]
    pub fn extended(&self, label: u32) -> Self {
        // Two Feistel rounds: for one label, different labellings never come to share a fingerprint.
        let round = |half: u64, constant: u64| {
            let product = u128::from(half ^ constant.rotate_left(32) ^ u64::from(label))
                * u128::from(constant);
            product as u64 ^ (product >> 64) as u64
        };
        let left = self.whole[0] ^ round(self.whole[1], 0x9E37_79B9_7F4A_7C15);
        let right = self.whole[1] ^ round(left.rotate_left(29), 0xD6E8_FEB8_6659_FD93);
        Self {
            whole: [left, right],
            prefix: self.whole,
        }
    }
}

/// The beams of one frame.
pub(super) struct Beams<'a> {
    pub(super) beams: &'a mut [Beam],
    pub(super) spellings: &'a mut [Spelling],
}

/// The words of workspace that [`Beams::advance`] needs.
pub(super) fn workspace_words(width: usize) -> usize {
    width + 1 + table_len(width)
}

/// Mostly empty, so that a look-up seldom takes a second probe.
fn table_len(width: usize) -> usize {
    (8 * width).next_power_of_two()
}

impl Beams<'_> {
    /// Fills the first beams from `winners`, which are possible and in order.
    #[inline(always)]
    pub(super) fn advance(
        &mut self,
        old: &Beams<'_>,
        winners: &[Candidate],
        copies: &[Paths],
        shortlist: &[Shortlisted],
        workspace: &mut [u32],
    ) {
        let width = old.beams.len();
        let (moved_to, table) = workspace.split_at_mut(width + 1);
        moved_to.fill(NONE);
        let mut extensions = 0;
        for (winner, position) in winners.iter().zip(0..) {
            let (from, place) = Candidate::origin(winner.number());
            moved_to[if place.is_none() { from } else { width }] = position;
            extensions += usize::from(place.is_some());
        }
        moved_to[width] = NONE;

        let (beams, spellings) = (
            &mut self.beams[..winners.len()],
            &mut self.spellings[..winners.len()],
        );
        let mut newcomers = Table::new(&mut table[..table_len(extensions)]);
        for (((beam, spelling), winner), position) in beams
            .iter_mut()
            .zip(spellings.iter_mut())
            .zip(winners)
            .zip(0..)
        {
            let ((from, place), total) = (Candidate::origin(winner.number()), winner.score());
            if let Some(place) = place {
                let (last, paths) = (
                    shortlist[place].class,
                    Paths {
                        blank: IMPOSSIBLE,
                        non_blank: total,
                    },
                );
                *beam = Beam {
                    last,
                    paths,
                    total,
                    parent: moved_to[from],
                    ..Beam::DEAD
                };
                *spelling = old.spellings[from].extended(last);
                newcomers.insert(spelling.whole, position);
            } else {
                let Beam { last, parent, .. } = old.beams[from];
                *beam = Beam {
                    last,
                    paths: copies[from],
                    total,
                    parent: moved_to[(parent as usize).min(width)],
                    ..Beam::DEAD
                };
                *spelling = old.spellings[from];
            }
        }

        for position in 0..beams.len() {
            if extensions > 0 {
                let prefix = spellings[position].prefix;
                if let Some(returned) =
                    newcomers.find(prefix, |found| spellings[found as usize].whole == prefix)
                {
                    beams[position].parent = returned;
                }
            }
            Beam::link(beams, position);
        }
    }
}

/// Positions by fingerprint, with open addressing.
struct Table<'a>(&'a mut [u32]);

impl<'a> Table<'a> {
    /// The length is a power of two, above the number of positions.
    #[inline(always)]
    fn new(slots: &'a mut [u32]) -> Self {
        slots.fill(NONE);
        Self(slots)
    }

    /// The slot of the first position that `stops` the search, or the empty one that ends it.
    #[inline(always)]
    fn probe(&self, fingerprint: [u64; 2], stops: impl Fn(u32) -> bool) -> usize {
        let mask = self.0.len() - 1;
        let mut slot = fingerprint[1] as usize & mask;
        while self.0[slot] != NONE && !stops(self.0[slot]) {
            slot = (slot + 1) & mask;
        }
        slot
    }

    #[inline(always)]
    fn insert(&mut self, fingerprint: [u64; 2], position: u32) {
        self.0[self.probe(fingerprint, |_| false)] = position;
    }

    #[inline(always)]
    fn find(&self, fingerprint: [u64; 2], matches: impl Fn(u32) -> bool) -> Option<u32> {
        Some(self.0[self.probe(fingerprint, matches)]).filter(|&position| position != NONE)
    }
}
