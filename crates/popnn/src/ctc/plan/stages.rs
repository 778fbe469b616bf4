//! Plans the staged strategy: how a frame's candidates are shared out, and how the frame reaches
//! them.

use std::fmt;

use codelets::ctc::{cost, extension_count};

use super::holding::Holding;
use super::setting::{Setting, TileShare};
use super::sort::{self, SortStage};

/// The slots that one relay may choose among.
const RELAY_FAN_INS: [usize; 4] = [16, 8, 4, 2];

#[derive(Clone, Debug, PartialEq)]
pub(in crate::ctc) struct Stages {
    width: usize,
    extensions: usize,
    pub(super) copies_per_tile: usize,
    pub(super) extensions_per_tile: usize,
    pub(in crate::ctc) sort: Vec<SortStage>,
    /// The slots that one relay chooses among.
    pub(in crate::ctc) relay_fan_in: usize,
}

impl Stages {
    pub(super) fn new(setting: &Setting, holding: &Holding) -> Self {
        let width = setting.params.beam_width;
        let extensions = extension_count(width, setting.format().shortlist_len());

        // Copies and extensions share the tiles in proportion to their work.
        let each_copy = cost::COPY + cost::MERGE;
        let each_extension = cost::EXTEND + cost::SELECT;
        let copy_work = width as u64 * each_copy;
        let all_work = copy_work + extensions as u64 * each_extension;
        let copy_tiles = (setting.tiles_per_entry as u64 * copy_work).div_ceil(all_work) as usize;
        let extension_tiles = setting.tiles_per_entry - copy_tiles;

        let relay_fan_in = RELAY_FAN_INS
            .into_iter()
            .min_by_key(|&fan_in| relay_cycles(setting, holding, fan_in));

        Self {
            width,
            extensions,
            copies_per_tile: setting.items_per_tile(copy_tiles, width, each_copy),
            extensions_per_tile: setting.items_per_tile(
                extension_tiles,
                extensions,
                each_extension,
            ),
            sort: sort::cheapest(setting, width + extensions),
            relay_fan_in: relay_fan_in.unwrap_or(2),
        }
    }

    /// The copies, and then the extensions.
    pub(super) fn candidates(&self) -> usize {
        self.width + self.extensions
    }

    pub(in crate::ctc) fn copy_shares(&self) -> impl Iterator<Item = TileShare> {
        TileShare::deal(0..self.width, self.copies_per_tile, 0)
    }

    pub(in crate::ctc) fn extension_shares(&self) -> impl Iterator<Item = TileShare> {
        let extensions = self.width..self.candidates();
        TileShare::deal(extensions, self.extensions_per_tile, self.copy_tiles())
    }

    /// The positions that work on candidates.
    pub(super) fn tiles(&self) -> usize {
        let generating = self.copy_tiles() + self.extensions.div_ceil(self.extensions_per_tile);
        let sorting = self.sort.iter().map(SortStage::tiles);
        sorting.fold(generating, usize::max)
    }

    fn copy_tiles(&self) -> usize {
        self.width.div_ceil(self.copies_per_tile)
    }
}

/// The cycles in which a tree of relays passes on the current frame's slot.
pub(super) fn relay_cycles(setting: &Setting, holding: &Holding, fan_in: usize) -> u64 {
    let slot_words = setting.format().slot_words();
    let moving = setting.compute_cycles(1, cost::moving(&setting.target, slot_words));

    let mut cycles = 0;
    let mut slots = holding.section_len();
    while slots > 1 {
        let received = slots.min(fan_in) * slot_words * size_of::<u32>();
        cycles += setting.exchange_cycles(received) + moving;
        slots = slots.div_ceil(fan_in);
    }
    cycles
}

impl fmt::Display for Stages {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "relay: one slot in {}", self.relay_fan_in)?;
        writeln!(f, "copies: {}, {} a tile", self.width, self.copies_per_tile)?;
        writeln!(
            f,
            "extensions: {}, {} a tile",
            self.extensions, self.extensions_per_tile
        )?;
        for stage in &self.sort {
            writeln!(f, "{stage}")?;
        }
        Ok(())
    }
}
