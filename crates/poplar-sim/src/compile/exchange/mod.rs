//! What the tiles would send to each other in a step, and how long it would take.
//!
//! Lowering tells this model which elements each tile needs or has made. The model cuts them by the
//! tiles that hold them, adds up what each tile and each link carries, and asks the target's price
//! list what that costs.
//!
//! ```text
//! messages   fetches and stores, to what each tile sends, receives and copies
//!   requests   who wants the same elements, and so shares a multicast
//!   audience   whether they can hear it in the 64-bit mode
//!   windows    multicasts that overlap, whose common elements are sent once
//!   activity   one tile's tally
//! links      what crosses between chips, to the chips that must meet and their busiest link
//! ```
//!
//! This only counts. The data moves, if it must, by [`Move`](crate::executable::Move)s.

mod activity;
mod audience;
mod links;
mod messages;
mod requests;
mod windows;

use typed_index_collections::TiVec;

use self::activity::Activity;
use self::links::Links;
use self::requests::Requests;
use self::windows::Window;
use super::sparse::Sparse;
use super::tiles::TileMap;
use crate::executable::{ChipCost, GroupTraffic, Meeting, StepCost, TileCost};
use crate::ids::{ChipId, TileId};
use crate::profile::{Cycles, Traffic};
use crate::target::{COUNTER_READ_CYCLES, Crossing, ExchangePrice, Target, ladder};
use crate::tensor::view::{MEMORY, Piece};

/// Accumulates the cost of one step after another.
pub(super) struct CostModel<'a> {
    target: &'a Target,
    tiles: &'a TileMap,
    places: TiVec<TileId, Place>,

    // The step under way.
    cost: StepCost,
    per_tile: Sparse<TileCost>,
    per_chip: Sparse<ChipCost>,
    /// Bytes between groups of tiles, at `from × MAX_GROUPS + to`.
    traffic: Sparse<u64>,
    links: Links,
    /// Whether its first exchange has ended. A compute set has a second, after its vertices.
    is_after_vertices: bool,

    // The exchange under way.
    requests: Requests,
    activity: Sparse<Activity>,
    /// What each tile sends that may overlap. The lists are kept for their room.
    windows: TiVec<TileId, Vec<Window>>,
    loads: Sparse<ChipLoad>,
}

/// Where a tile is. Looking it up saves two divisions for each message.
#[derive(Clone, Copy)]
struct Place {
    chip: ChipId,
    /// Its number within that chip.
    position: u32,
    /// Its row and column of the profile's traffic.
    group: u16,
}

/// What one chip's tiles do in an exchange.
#[derive(Clone, Copy, Default)]
struct ChipLoad {
    /// When its last tile finishes, counted from the sync. It is 0 if nothing leaves a tile.
    slowest_tile: u64,
    longest_copy: u64,
    /// The price, if it is shared with other chips.
    shared_price: Option<ExchangePrice>,
}

impl<'a> CostModel<'a> {
    pub(super) fn new(target: &'a Target, tiles: &'a TileMap) -> Self {
        let in_use = tiles.tiles_in_use;
        let chips = in_use.div_ceil(target.tiles_per_ipu);
        let groups = Traffic::groups_of(in_use, target.tiles_per_ipu);

        let mut places = TiVec::with_capacity(in_use);
        for (group, members) in groups.into_iter().enumerate() {
            places.extend(members.map(|tile| Place {
                chip: ChipId::new(tile / target.tiles_per_ipu),
                position: (tile % target.tiles_per_ipu) as u32,
                group: group as u16,
            }));
        }
        Self {
            target,
            tiles,
            places,
            cost: StepCost::default(),
            per_tile: Sparse::new(in_use),
            per_chip: Sparse::new(chips),
            traffic: Sparse::new(Traffic::MAX_GROUPS * Traffic::MAX_GROUPS),
            links: Links::default(),
            is_after_vertices: false,
            requests: Requests::default(),
            activity: Sparse::new(in_use),
            windows: vec![Vec::new(); in_use].into(),
            loads: Sparse::new(chips),
        }
    }

    /// A tile's part in the step under way. Asking for it counts the tile as taking part.
    pub(super) fn tile(&mut self, tile: TileId) -> &mut TileCost {
        self.per_tile.entry(tile)
    }

    pub(super) fn chip_of(&self, tile: TileId) -> ChipId {
        self.places[tile].chip
    }

    pub(super) fn chips_in_use(&self) -> impl Iterator<Item = ChipId> + use<> {
        (0..self.tiles.tiles_in_use.div_ceil(self.target.tiles_per_ipu)).map(ChipId::new)
    }

    pub(super) fn vertices(&mut self, tile: TileId, cycles: u64) {
        self.tile(tile).vertex_cycles = cycles;
        let chip = self.per_chip.entry(self.places[tile].chip);
        chip.vertex_cycles = chip.vertex_cycles.max(cycles);
    }

    /// Ends the exchange under way. A chip on which nothing leaves a tile needs no sync.
    pub(super) fn end_exchange(&mut self) {
        let target = self.target;
        self.serve_requests();
        for (tile, mut activity) in self.activity.drain::<TileId>() {
            self.send_windows(tile, &mut activity);
            let copying = activity.copy_cycles(target);
            let cost = self.per_tile.entry(tile);
            cost.exchange_cycles += activity.sending.max(activity.receiving);
            cost.copy_cycles += copying;
            cost.sent_bytes += activity.sent_bytes;
            cost.received_bytes += activity.received_bytes;
            cost.code_bytes += activity.instructions * target.exchange_instruction_bytes;

            let load = self.loads.entry(self.places[tile].chip);
            load.slowest_tile = load.slowest_tile.max(activity.finish(target));
            load.longest_copy = load.longest_copy.max(copying);
        }

        for (meeting, crossing) in self.links.end_exchange(target) {
            self.meet(meeting, crossing);
        }
        self.charge_chips();
    }

    /// Chips that exchange with each other start together, and finish together.
    fn meet(&mut self, chips: Meeting, crossing: Crossing) {
        let slowest = chips
            .iter()
            .map(|&chip| self.loads.entry(chip).slowest_tile);
        let slowest_tile = slowest.max().unwrap_or(0);
        let price = self.target.exchange_price(slowest_tile, Some(crossing));
        for &chip in &chips {
            self.loads.entry(chip).shared_price = Some(price);
        }

        if self.is_after_vertices {
            self.cost.meetings_after.push(chips);
        } else {
            self.cost.meetings_before.push(chips);
        }
    }

    fn charge_chips(&mut self) {
        for (chip, load) in self.loads.drain::<ChipId>() {
            let cost = self.per_chip.entry(chip);
            let cycles = if self.is_after_vertices {
                &mut cost.after
            } else {
                &mut cost.before
            };
            *cycles = Cycles::computing(load.longest_copy);

            if load.slowest_tile > 0 {
                let alone = || self.target.exchange_price(load.slowest_tile, None);
                let price = load.shared_price.unwrap_or_else(alone);
                cycles.add(Cycles::exchanging(price.sync, price.transfer), 1);
                cost.link_cycles += price.owed_to_links;
            }
        }
        self.is_after_vertices = true;
    }

    /// Every tile in use on some chips learns a word, so that all take the same branch. The chips
    /// are in order.
    pub(super) fn broadcast_control(&mut self, chips: Vec<ChipId>) {
        /// The word takes a cycle. On the links it travels with the sync, and adds nothing.
        const WORD_CYCLES: u64 = 1;

        let target = self.target;
        let is_shared = chips.len() > 1;
        for &chip in &chips {
            let first_tile = chip.index() * target.tiles_per_ipu;
            let tiles = (self.tiles.tiles_in_use - first_tile).min(target.tiles_per_ipu);
            if tiles > 1 || is_shared {
                let cycles = target.sender_cycles(WORD_CYCLES, tiles - 1, target.fans_out(tiles));
                self.loads.entry(chip).slowest_tile = cycles;
            }
        }

        if is_shared {
            let crossing = Crossing {
                hops: ladder::most_hops(chips.iter().map(|chip| chip.index())),
                busiest_link: 0,
            };
            self.meet(chips, crossing);
        }
        self.charge_chips();
    }

    /// A tile reads its chip's cycle counter.
    pub(super) fn read_counter(&mut self, tile: TileId) {
        let chip = self.per_chip.entry(self.places[tile].chip);
        chip.before = Cycles::computing(COUNTER_READ_CYCLES);
    }

    /// The host sends or takes some elements. Each chip has a connection of its own.
    pub(super) fn host_transfer(&mut self, pieces: &[Piece], element_size: u8) {
        let mut chip_bytes = Sparse::<u64>::new(self.chips_in_use().count());
        for Piece { variable, block } in pieces {
            // Unlike a tile, the host is sent a repeated element each time.
            let addresses = block.map(|at| [at[MEMORY]]).ordered(0);
            self.tiles.cut(*variable, addresses, 0, |tile, part| {
                let bytes = part.len() as u64 * u64::from(element_size);
                *chip_bytes.entry(self.places[tile].chip) += bytes;
                self.per_tile.entry(tile);
            });
        }

        for (chip, bytes) in chip_bytes.drain::<ChipId>() {
            let cycles = self.target.host_transfer_cycles(bytes);
            self.per_chip.entry(chip).before = Cycles::with_host(cycles);
            self.cost.host_bytes += bytes;
        }
    }

    pub(super) fn end_step(&mut self) -> StepCost {
        let between_groups = |(pair, bytes): (usize, u64)| GroupTraffic {
            from: (pair / Traffic::MAX_GROUPS) as u16,
            to: (pair % Traffic::MAX_GROUPS) as u16,
            bytes,
        };
        let traffic = self.traffic.drain().into_iter().map(between_groups);
        let links = std::mem::take(&mut self.links);

        self.is_after_vertices = false;
        StepCost {
            chips: self.per_chip.drain(),
            tiles: self.per_tile.drain(),
            traffic: traffic.collect(),
            busiest_link: links.busiest(),
            between_chips: links.traffic(),
            ..std::mem::take(&mut self.cost)
        }
    }
}
