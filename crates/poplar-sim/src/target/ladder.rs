//! How chips are joined: a ladder, whose rungs are cards of two chips.
//!
//! ```text
//!   0 ─── 2 ─── 4 ─── 6      a rail has one link from each card to the next
//!   ║     ║     ║     ║      a rung has two links
//!   1 ─── 3 ─── 5 ─── 7
//! ```
//!
//! Data that changes sides does so on the card where it starts, and then follows the rail. So a
//! gather loads one rail with nearly everything, while a scatter shares its load between a rail and
//! a rung, as Jia's measurements of the two suggest (tables 4.11 and 4.13).

use std::ops::Range;

use crate::profile::Link;

const CHIPS_PER_CARD: usize = 2;
/// Jia finds 55 GB/s between the chips of a card, and 27.7 between cards (table 4.6).
pub(super) const LINKS_PER_RUNG: u64 = 2;

/// The ways in which a link can leave a chip: to the next card, to the one before, or across.
const WAYS: usize = 3;
const UP: usize = 0;
const DOWN: usize = 1;
const ACROSS: usize = 2;

/// Numbers the links among some chips, so that a stretch of one rail is a range of numbers.
#[derive(Clone, Copy)]
pub(crate) struct Ladder {
    pub(crate) chips: usize,
}

impl Ladder {
    /// One more than the highest number of a link.
    pub(crate) fn links(self) -> usize {
        WAYS * CHIPS_PER_CARD * self.cards()
    }

    /// The links that data takes from one chip to another. Of an odd number of chips, the last has
    /// no rung, so its data makes a detour to the card before.
    pub(crate) fn route(self, from: usize, to: usize) -> [Range<usize>; 3] {
        let links_from = |way: usize, side: usize, cards: Range<usize>| {
            let first = (way * CHIPS_PER_CARD + side) * self.cards();
            first + cards.start..first + cards.end
        };
        let crossings = side(from).abs_diff(side(to));
        let has_no_rung = (card(from) + 1) * CHIPS_PER_CARD > self.chips;
        let turn = card(from) - usize::from(has_no_rung) * crossings;

        let detour = links_from(DOWN, side(from), turn + 1..card(from) + 1);
        let rung = links_from(ACROSS, side(from), turn..turn + crossings);
        let rail = if turn <= card(to) {
            links_from(UP, side(to), turn..card(to))
        } else {
            links_from(DOWN, side(to), card(to) + 1..turn + 1)
        };
        [detour, rung, rail]
    }

    /// The link with a number that some route has.
    pub(crate) fn link(self, number: usize) -> Link {
        let card = number % self.cards();
        let side = number / self.cards() % CHIPS_PER_CARD;
        let from = card * CHIPS_PER_CARD + side;
        let to = match number / self.cards() / CHIPS_PER_CARD {
            UP => from + CHIPS_PER_CARD,
            DOWN => from - CHIPS_PER_CARD,
            _ => card * CHIPS_PER_CARD + (1 - side),
        };
        Link { from, to }
    }

    fn cards(self) -> usize {
        self.chips.div_ceil(CHIPS_PER_CARD)
    }
}

/// The length of the route between two chips.
pub(super) fn hops(from: usize, to: usize) -> usize {
    card(from).abs_diff(card(to)) + side(from).abs_diff(side(to))
}

/// The longest route among some chips, which are in order.
pub(crate) fn most_hops(chips: impl DoubleEndedIterator<Item = usize> + Clone) -> usize {
    let ends_of_side = |wanted| {
        let mut on_side = chips.clone().filter(|&chip| side(chip) == wanted);
        [on_side.next(), on_side.next_back()]
    };
    let corners = [0, 1].map(ends_of_side).into_iter().flatten().flatten();
    let from_corner = |from| corners.clone().map(move |to| hops(from, to));
    corners.clone().flat_map(from_corner).max().unwrap_or(0)
}

pub(super) fn share_a_card(one: usize, other: usize) -> bool {
    card(one) == card(other)
}

fn card(chip: usize) -> usize {
    chip / CHIPS_PER_CARD
}

fn side(chip: usize) -> usize {
    chip % CHIPS_PER_CARD
}

#[cfg(test)]
mod tests {
    use super::*;

    const LADDER: Ladder = Ladder { chips: 7 };

    fn route(from: usize, to: usize) -> Vec<(usize, usize)> {
        let numbers = LADDER.route(from, to).into_iter().flatten();
        let links = numbers.map(|number| LADDER.link(number));
        links.map(|link| (link.from, link.to)).collect()
    }

    #[test]
    fn a_route_takes_its_own_rung_first() {
        assert_eq!(route(0, 5), [(0, 1), (1, 3), (3, 5)]);
        assert_eq!(route(5, 0), [(5, 4), (2, 0), (4, 2)]);
        assert_eq!(route(6, 3), [(6, 4), (4, 5), (5, 3)]);
        assert_eq!(route(6, 4), [(6, 4)]);
        assert_eq!(route(3, 3), []);
    }

    #[test]
    fn the_longest_route_is_between_corners() {
        for members in 1..1usize << 7 {
            let chips = (0..7).filter(|chip| members >> chip & 1 == 1);
            let from_each = |from| chips.clone().map(move |to| route(from, to).len());
            let longest = chips.clone().flat_map(from_each).max();
            assert_eq!(Some(most_hops(chips.clone())), longest);
        }
    }
}
