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

use crate::profile::Link;

const CHIPS_PER_CARD: usize = 2;
/// Jia finds 55 GB/s between the chips of a card, and 27.7 between cards (table 4.6).
pub(super) const LINKS_PER_RUNG: u64 = 2;

/// The links that data takes from one chip to another, in order. Of an odd number of `chips`, the
/// last has no rung, so its data changes sides on the next card.
pub(crate) fn route(from: usize, to: usize, chips: usize) -> impl Iterator<Item = Link> {
    let mut at = from;
    std::iter::from_fn(move || {
        let from = at;
        let across = card(from) * CHIPS_PER_CARD + side(to);
        at = if from == to {
            return None;
        } else if across != from && (across < chips || across == to) {
            across
        } else if from < to {
            from + CHIPS_PER_CARD
        } else {
            from - CHIPS_PER_CARD
        };
        Some(Link { from, to: at })
    })
}

/// The length of the [`route`] between two chips.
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

pub(super) fn is_rung(link: Link) -> bool {
    card(link.from) == card(link.to)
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

    #[test]
    fn a_route_takes_its_own_rung_first() {
        let stops = |from, to| Vec::from_iter(route(from, to, 7).map(|link| link.to));
        assert_eq!(stops(0, 5), [1, 3, 5]);
        assert_eq!(stops(5, 0), [4, 2, 0]);
        assert_eq!(stops(6, 1), [4, 5, 3, 1]);
        assert_eq!(stops(3, 3), [0; 0]);
    }

    #[test]
    fn the_longest_route_is_between_corners() {
        for members in 1..1usize << 7 {
            let chips = (0..7).filter(|chip| members >> chip & 1 == 1);
            let from_each = |from| chips.clone().map(move |to| route(from, to, 7).count());
            let longest = chips.clone().flat_map(from_each).max();
            assert_eq!(Some(most_hops(chips.clone())), longest);
        }
    }
}
