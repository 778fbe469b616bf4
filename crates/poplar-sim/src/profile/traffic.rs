//! Who sent to whom: between groups of tiles, and between chips.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// The bytes that went between tiles in a run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Traffic {
    /// The tiles of each group, in order. There are at most 64 groups. Each is part of one chip or,
    /// with more than 64 chips, several whole ones. In a version 1 file they may straddle chips.
    #[serde(default)]
    pub groups: Vec<Range<usize>>,
    /// The most tiles in a group.
    pub tiles_per_group: usize,
    /// What tiles received, by the sender's group and then the receiver's.
    pub bytes: Vec<Vec<u64>>,
    /// The pairs of chips between which anything went, in order. A version 1 file has none.
    #[serde(default)]
    pub between_chips: Vec<ChipTraffic>,
}

/// What one chip sent to another. A multicast counts once, however many tiles there hear it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ChipTraffic {
    /// The chip that sent.
    pub from: usize,
    /// The chip that received.
    pub to: usize,
    /// The bytes.
    pub bytes: u64,
}

/// One direction of the connection between two neighbouring chips.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Link {
    /// The chip that it leaves.
    pub from: usize,
    /// The chip that it enters.
    pub to: usize,
}

impl Traffic {
    pub(crate) const MAX_GROUPS: usize = 64;

    /// No traffic, among the first `tiles` of a machine.
    pub(crate) fn none(tiles: usize, tiles_per_ipu: usize) -> Self {
        let groups = Self::groups_of(tiles, tiles_per_ipu);
        Self {
            tiles_per_group: groups[0].len(),
            bytes: vec![vec![0; groups.len()]; groups.len()],
            groups,
            between_chips: Vec::new(),
        }
    }

    /// The smallest groups for the first `tiles` of a machine that respect its chips.
    pub(crate) fn groups_of(tiles: usize, tiles_per_ipu: usize) -> Vec<Range<usize>> {
        let chips = tiles.div_ceil(tiles_per_ipu);
        if chips > Self::MAX_GROUPS {
            let chips_per_group = chips.div_ceil(Self::MAX_GROUPS);
            return chunks(0..tiles, chips_per_group * tiles_per_ipu).collect();
        }

        let groups_per_chip = Self::MAX_GROUPS / chips.max(1);
        let len = tiles.min(tiles_per_ipu).div_ceil(groups_per_chip);
        let on_each_chip = chunks(0..tiles, tiles_per_ipu);
        on_each_chip.flat_map(|chip| chunks(chip, len)).collect()
    }
}

fn chunks(tiles: Range<usize>, len: usize) -> impl Iterator<Item = Range<usize>> {
    let end = tiles.end;
    let starts = tiles.step_by(len);
    starts.map(move |start| start..end.min(start + len))
}
