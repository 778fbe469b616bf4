//! The tiles that hear a message, and the pace at which they can.
//!
//! Two neighbouring tiles share a bus, and each usually has half of it. A multicast takes both
//! halves, and so half the time, if no receiver's neighbour needs its own for something else:
//!
//! ```text
//! tiles         0 1   2 3   4 5   6 7
//! both fast     a a   a a   b .   b .      a neighbour takes the same, or is idle
//! both slow     a b   a b   a b   a b
//! ```

use std::ops::RangeInclusive;

use smallvec::SmallVec;

use super::CostModel;
use crate::ids::{ChipId, TileId};
use crate::target::Pace;

/// The tiles that hear a message.
pub(super) struct Audience<'a> {
    /// In order, and each once.
    pub(super) tiles: &'a [TileId],
    chips: SmallVec<[ChipId; 4]>,
    /// The least and the greatest of their numbers within their chips.
    positions: RangeInclusive<u32>,
    /// For a sender on their own chip.
    pace: Pace,
}

impl Audience<'_> {
    pub(super) fn chips_besides(&self, home: ChipId) -> impl Iterator<Item = ChipId> {
        self.chips.iter().copied().filter(move |&chip| chip != home)
    }
}

impl CostModel<'_> {
    pub(super) fn audience<'t>(&self, tiles: &'t [TileId]) -> Audience<'t> {
        let mut chips = SmallVec::new();
        let mut least = u32::MAX;
        let mut greatest = 0;
        for place in tiles.iter().map(|&tile| self.places[tile]) {
            least = least.min(place.position);
            greatest = greatest.max(place.position);
            if chips.last() != Some(&place.chip) {
                chips.push(place.chip);
            }
        }

        let pace = match self.target.pace_of_multicast(tiles.len()) {
            Pace::Wide if !self.have_whole_buses(tiles) => Pace::Narrow,
            pace => pace,
        };
        Audience {
            tiles,
            chips,
            positions: least..=greatest,
            pace,
        }
    }

    /// Whether the neighbour of each of these tiles is among them, or is idle.
    fn have_whole_buses(&self, tiles: &[TileId]) -> bool {
        let bus_of = |tile: TileId| (self.places[tile].chip, self.places[tile].position / 2);
        let neighbour_listens = |tile: TileId| {
            let neighbour = match self.places[tile].position % 2 {
                0 => TileId::new(tile.index() + 1),
                _ => TileId::new(tile.index() - 1),
            };
            let activity = self.activity.get(neighbour);
            activity.is_some_and(|other| other.is_listening && bus_of(neighbour) == bus_of(tile))
        };

        let mut on_each_bus = tiles.chunk_by(|&a, &b| bus_of(a) == bus_of(b));
        !on_each_bus.any(|sharers| matches!(sharers, &[alone] if neighbour_listens(alone)))
    }

    /// Notes how far and to whom a tile sends, and returns the pace of its message.
    #[inline]
    pub(super) fn address(&mut self, from: TileId, audience: &Audience<'_>) -> Pace {
        let place = self.places[from];
        let to_least = place.position.abs_diff(*audience.positions.start());
        let to_greatest = place.position.abs_diff(*audience.positions.end());
        let fans_out = self.target.fans_out(audience.tiles.len());
        let sender = self.activity.entry(from);
        sender.address(audience.tiles[0], to_least.max(to_greatest), fans_out);

        if audience.chips[..] == [place.chip] {
            audience.pace
        } else {
            Pace::Packets
        }
    }
}
