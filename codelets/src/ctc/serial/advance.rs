//! Turns a frame's winners into the next beams.
//!
//! Invariant: afterwards the beams descend by rank, the first has a total and a bonus of zero, and
//! each beam is linked to its parent if that is a beam too.
//!
//! A beam's parent is wherever the copy of its old parent went. That misses only a parent that had
//! been dropped and now comes back as an extension, which is found by its spelling.

use bytemuck::{cast, cast_slice_mut};

use super::memory::{Beams, Search, blocks_mut};
use crate::ctc::history::Descent;
use crate::ctc::record::{Class, IMPOSSIBLE, LANES};
use crate::ctc::spelling::{Fingerprint, Spelling};
use crate::stream::for_each_loaded;

impl Search<'_> {
    /// Ends a frame whose winners have their places. Without times, it writes the frame's history.
    #[inline(always)]
    pub(super) fn advance(&mut self, winners: usize, history: &mut [u32]) {
        let descents = if self.beams_keep_their_places(winners) {
            self.update_in_place();
            &mut *self.pile.descents
        } else {
            self.move_winners();
            &mut *self.descents
        };
        if !self.format.has_times {
            descents[winners..history.len()].fill(cast(Descent::NONE));
            history.copy_from_slice(&descents[..history.len()]);
        }

        self.head.live = winners as u32;
        if winners > 0 {
            self.rebase();
        }
    }

    /// Whether the winners are the copies, in their old order. That is so for most frames of blanks.
    #[inline(always)]
    fn beams_keep_their_places(&self, winners: usize) -> bool {
        let live = self.live();
        let places = self.pile.places[..live].iter().zip(0..);
        winners == live
            && self.head.piled_copies as usize == live
            && places.fold(true, |all, (&place, beam)| all & (place == beam))
    }

    #[inline(always)]
    fn update_in_place(&mut self) {
        let lanes = self.lanes();
        let beams = &mut self.now;
        let (totals, blanks) = beams.totals_then_blanks.split_at_mut(beams.lasts.len());
        for first in (0..lanes).step_by(LANES) {
            let block = first..first + LANES;
            totals[block.clone()].copy_from_slice(&self.copies.totals[block.clone()]);
            blanks[block.clone()].copy_from_slice(&self.copies.blanks[block.clone()]);
            beams.non_blanks[block.clone()].copy_from_slice(&self.copies.non_blanks[block]);
        }
    }

    #[inline(always)]
    fn move_winners(&mut self) {
        let nowhere = self.nowhere();
        let copies = self.head.piled_copies as usize;
        self.moved_to.fill(nowhere);
        let moved_to = &mut *self.moved_to;
        let places = &self.pile.places[..copies];
        for_each_loaded(&self.pile.descents[..copies], |index, beam| {
            moved_to[beam as usize] = places[index];
        });

        self.move_extensions();
        self.move_copies();
        if self.judge.is_some() {
            self.move_states();
        }

        (self.next).set_paths(nowhere as usize, IMPOSSIBLE, IMPOSSIBLE, IMPOSSIBLE);
        std::mem::swap(&mut self.now, &mut self.next);
        self.head.generation ^= 1;
    }

    #[inline(always)]
    fn move_extensions(&mut self) {
        let history = self.format.history();
        let stamp = self.head.time as u8;
        let extensions = self.head.piled_copies as usize..self.head.piled as usize;
        let descents = &self.pile.descents[extensions.clone()];
        let places = &self.pile.places[extensions.clone()];
        let scores = &self.pile.scores[extensions];

        let len = self.descents.len();
        let spellings = &self.now.spellings[..len];
        let moved_to = &self.moved_to[..len];
        let newcomers = &mut *self.newcomers;
        let marks: &mut [[u32; 2]] = &mut cast_slice_mut(self.pile.keys)[..descents.len()];
        let mut next = Destination::new(&mut self.next, self.descents);
        let piled = descents.iter().zip(places).zip(scores);
        for (((&descent, &place), &score), marks) in piled.zip(&mut *marks) {
            let (beam, label) = history.unpack(cast(descent));
            let last = label.unwrap_or(Class::NONE);
            let spelling = spellings[beam].extended(last);
            *marks = buckets(spelling.whole, newcomers);

            let winner = Winner {
                spelling,
                last,
                parent: moved_to[beam],
                total: score,
                blank: IMPOSSIBLE,
                non_blank: score,
                descent,
            };
            next.put(place, winner);
        }

        // In the loop above, each hash would hold up the next.
        for_each_loaded(marks.as_flattened(), |_, bucket| {
            newcomers[bucket as usize] = stamp
        });
    }

    #[inline(always)]
    fn move_copies(&mut self) {
        let stamp = self.head.time as u8;
        let copies = self.head.piled_copies as usize;
        let (places, new_places) = self.pile.places[..self.head.piled as usize].split_at(copies);
        let nowhere = self.nowhere();

        let len = self.descents.len();
        let spellings = &self.now.spellings[..len];
        let lasts = &self.now.lasts[..len];
        let parents = &self.now.parents[..len];
        let totals = &self.copies.totals[..len];
        let blanks = &self.copies.blanks[..len];
        let non_blanks = &self.copies.non_blanks[..len];
        let moved_to = &self.moved_to[..len];
        let newcomers = &*self.newcomers;
        let mut next = Destination::new(&mut self.next, self.descents);
        for (&descent, &place) in self.pile.descents.iter().zip(places) {
            let beam = descent as usize;
            let spelling = spellings[beam];
            let mut parent = moved_to[parents[beam] as usize];
            let [one, other] = buckets(spelling.prefix, newcomers);
            let is_marked = |bucket: u32| newcomers[bucket as usize] == stamp;
            if is_marked(one) & is_marked(other) {
                let mut winners = new_places.iter().copied().filter(|&place| place != nowhere);
                let is_parent =
                    |&place: &u32| next.spellings[place as usize].whole == spelling.prefix;
                parent = winners.find(is_parent).unwrap_or(parent);
            }

            let winner = Winner {
                spelling,
                last: lasts[beam],
                parent,
                total: totals[beam],
                blank: blanks[beam],
                non_blank: non_blanks[beam],
                descent,
            };
            next.put(place, winner);
        }
    }

    /// Moves the first beam's total and bonus into the bases, so that the numbers which are compared
    /// stay near zero, where `f32` is finest. It also clears the lanes that have no beam.
    #[inline(always)]
    fn rebase(&mut self) {
        let lanes = self.lanes();
        let live = self.head.live;
        let nowhere = self.nowhere();
        let beams = &mut self.now;
        let best = beams.totals()[0];
        self.head.base += f64::from(best);

        let (totals, blanks) = beams.totals_then_blanks.split_at_mut(beams.lasts.len());
        for log_probs in [totals, blanks, &mut *beams.non_blanks] {
            update_lanes(blocks_mut(log_probs, lanes), live, IMPOSSIBLE, |x| x - best);
        }
        update_lanes(blocks_mut(beams.parents, lanes), live, nowhere, |x| x);

        if let Some(&best) = beams.bonuses.first() {
            self.head.bonus_base += f64::from(best);
            update_lanes(blocks_mut(beams.bonuses, lanes), live, 0.0, |x| x - best);
            update_lanes(blocks_mut(beams.deposits, lanes), live, 0.0, |x| x);
        }
    }
}

/// One of the next beams.
struct Winner {
    spelling: Spelling,
    last: Class,
    parent: u32,
    total: f32,
    blank: f32,
    non_blank: f32,
    descent: u32,
}

/// The arrays of the next beams, cut to one length so that a place needs one bounds check.
struct Destination<'a> {
    spellings: &'a mut [Spelling],
    lasts: &'a mut [Class],
    parents: &'a mut [u32],
    totals: &'a mut [f32],
    blanks: &'a mut [f32],
    non_blanks: &'a mut [f32],
    descents: &'a mut [u32],
}

impl<'a> Destination<'a> {
    #[inline(always)]
    fn new(beams: &'a mut Beams<'_>, descents: &'a mut [u32]) -> Self {
        let len = descents.len();
        let (totals, blanks) = beams.totals_then_blanks.split_at_mut(len);
        Self {
            spellings: &mut beams.spellings[..len],
            lasts: &mut beams.lasts[..len],
            parents: &mut beams.parents[..len],
            totals,
            blanks: &mut blanks[..len],
            non_blanks: &mut beams.non_blanks[..len],
            descents,
        }
    }

    #[inline(always)]
    fn put(&mut self, place: u32, winner: Winner) {
        let place = place as usize;
        self.spellings[place] = winner.spelling;
        self.lasts[place] = winner.last;
        self.parents[place] = winner.parent;
        self.totals[place] = winner.total;
        self.blanks[place] = winner.blank;
        self.non_blanks[place] = winner.non_blank;
        self.descents[place] = winner.descent;
    }
}

/// Updates the first `live` lanes, and gives the others, which are in the last block, the value `dead`.
#[inline(always)]
fn update_lanes<T: Copy>(blocks: &mut [[T; LANES]], live: u32, dead: T, update: impl Fn(T) -> T) {
    let Some((last, full)) = blocks.split_last_mut() else {
        return;
    };
    for block in &mut *full {
        for value in block {
            *value = update(*value);
        }
    }

    let live_in_last = live - (full.len() * LANES) as u32;
    let mut values = *last;
    for (lane, value) in (0..).zip(&mut values) {
        let updated = update(*value);
        *value = if lane < live_in_last { updated } else { dead };
    }
    *last = values;
}

/// Where a fingerprint is marked in a table whose length is a power of two. With two marks, few
/// beams are wrongly suspected of having a new parent.
#[inline(always)]
fn buckets([left, right]: Fingerprint, table: &[u8]) -> [u32; 2] {
    let mask = table.len() as u32 - 1;
    [left as u32 & mask, right as u32 & mask]
}
