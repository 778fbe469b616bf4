//! What the tiles would send to each other in a step, and how long it would take.
//!
//! Lowering tells this model which elements each tile needs or has made. The model cuts them by the
//! tiles that hold them, adds up what each tile and each link carries, and asks the target's price
//! list what that costs. Tiles that want the same elements share one multicast.
//!
//! This only counts. The data moves, if it must, by [`Move`](crate::executable::Move)s.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::sparse::Sparse;
use super::tiles::TileMap;
use crate::executable::{GroupTraffic, StepCost, TileCost};
use crate::ids::{TileId, VariableId};
use crate::profile::Traffic;
use crate::strided::Block;
use crate::target::{LinkLoad, Target};
use crate::tensor::view::{MEMORY, Piece};

/// Accumulates the cost of one step after another.
pub(super) struct CostModel<'a> {
    target: &'a Target,
    tiles: &'a TileMap,
    tiles_per_group: usize,

    // The step under way.
    cost: StepCost,
    per_tile: Sparse<TileCost>,
    /// Bytes between groups of tiles, at `from × MAX_GROUPS + to`.
    traffic: Sparse<u64>,

    // The exchange under way. A compute set has one before its vertices, and one after.
    wanted: FxHashMap<Elements, SmallVec<[TileId; 2]>>,
    busy: Sparse<Busy>,
    links: Sparse<ChipLinks>,
    /// The distance between its furthest sender and receiver, if anything has left a tile.
    widest_gap: Option<usize>,
}

/// Distinct elements of a variable.
#[derive(PartialEq, Eq, Hash)]
struct Elements {
    variable: VariableId,
    addresses: Block<1>,
    element_size: u8,
}

/// A tile's cycles in one exchange. It can send and receive at once.
#[derive(Clone, Copy, Default)]
struct Busy {
    sending: u64,
    receiving: u64,
    copying: u64,
}

#[derive(Clone, Copy, Default)]
struct ChipLinks {
    outward: LinkLoad,
    inward: LinkLoad,
}

/// Runs of equal length. Each is rounded up to whole cycles.
#[derive(Clone, Copy)]
struct Message {
    runs: u64,
    run_bytes: u64,
}

impl Message {
    fn of(addresses: &Block<1>, element_size: u8) -> Self {
        let run = match addresses.dims.last() {
            Some(dim) if dim.stride == [1] => dim.size,
            _ => 1,
        };
        Self {
            runs: (addresses.len() / run) as u64,
            run_bytes: run as u64 * u64::from(element_size),
        }
    }

    fn bytes(self) -> u64 {
        self.runs * self.run_bytes
    }

    fn add_to(self, load: &mut LinkLoad) {
        load.bytes += self.bytes();
        load.messages += 1;
    }
}

impl<'a> CostModel<'a> {
    pub(super) fn new(target: &'a Target, tiles: &'a TileMap) -> Self {
        Self {
            target,
            tiles,
            tiles_per_group: Traffic::tiles_per_group(tiles.tiles_in_use),
            cost: StepCost::default(),
            per_tile: Sparse::new(tiles.tiles_in_use),
            traffic: Sparse::new(Traffic::MAX_GROUPS * Traffic::MAX_GROUPS),
            wanted: FxHashMap::default(),
            busy: Sparse::new(tiles.tiles_in_use),
            links: Sparse::new(target.ipus),
            widest_gap: None,
        }
    }

    /// A tile's part in the step under way. Asking for it counts the tile as taking part.
    pub(super) fn tile(&mut self, tile: TileId) -> &mut TileCost {
        self.per_tile.entry(tile)
    }

    pub(super) fn vertices(&mut self, tile: TileId, cycles: u64) {
        self.tile(tile).vertex_cycles = cycles;
        self.cost.vertex_cycles = self.cost.vertex_cycles.max(cycles);
    }

    /// A tile needs the elements at a block's second coordinate. Repeats travel once and are copied
    /// there.
    pub(super) fn fetch(
        &mut self,
        variable: VariableId,
        block: &Block<2>,
        element_size: u8,
        to: TileId,
    ) {
        let addresses = block.footprint(MEMORY);
        let repeats = (block.len() - addresses.len()) as u64;
        if repeats > 0 {
            let run_bytes = repeats * u64::from(element_size);
            self.copy(to, Message { runs: 1, run_bytes });
        }

        let elements = Elements {
            variable,
            addresses,
            element_size,
        };
        self.wanted.entry(elements).or_default().push(to);
    }

    /// A tile has made the elements at a block's second coordinate, and sends them home.
    pub(super) fn store(
        &mut self,
        variable: VariableId,
        block: &Block<2>,
        element_size: u8,
        from: TileId,
    ) {
        let addresses = block.footprint(MEMORY);
        self.tiles.cut(variable, addresses, 0, |to, part| {
            self.send(from, &[to], Message::of(&part, element_size));
        });
    }

    fn copy(&mut self, tile: TileId, message: Message) {
        let cycles = message.runs * self.target.local_run_cycles(message.run_bytes);
        self.busy.entry(tile).copying += cycles;
    }

    /// `receivers` are sorted.
    fn send(&mut self, from: TileId, receivers: &[TileId], message: Message) {
        if receivers.iter().all(|&to| to == from) {
            for _ in receivers {
                self.copy(from, message);
            }
            return;
        }

        let target = self.target;
        let cycles = message.runs * target.message_cycles(message.run_bytes, receivers.len());
        self.busy.entry(from).sending += cycles;
        self.tile(from).sent_bytes += message.bytes();

        let home = from.index() / target.tiles_per_ipu;
        let traffic_row = from.index() / self.tiles_per_group * Traffic::MAX_GROUPS;
        let mut last_chip = home;
        for &to in receivers {
            // A tile that wants what it multicasts listens like the others.
            self.busy.entry(to).receiving += cycles;
            if to == from {
                continue;
            }
            self.tile(to).received_bytes += message.bytes();
            let traffic_column = to.index() / self.tiles_per_group;
            *self.traffic.entry(traffic_row + traffic_column) += message.bytes();
            self.widest_gap = self.widest_gap.max(Some(from.index().abs_diff(to.index())));

            // A multicast crosses to each other chip once.
            let chip = to.index() / target.tiles_per_ipu;
            if chip != home && chip != last_chip {
                message.add_to(&mut self.links.entry(home).outward);
                message.add_to(&mut self.links.entry(chip).inward);
                last_chip = chip;
            }
        }
    }

    /// Ends the exchange under way. One in which nothing leaves a tile needs no sync.
    pub(super) fn end_exchange(&mut self) {
        for (elements, mut receivers) in std::mem::take(&mut self.wanted) {
            receivers.sort_unstable();
            let size = elements.element_size;
            self.tiles
                .cut(elements.variable, elements.addresses, 0, |from, part| {
                    self.send(from, &receivers, Message::of(&part, size));
                });
        }

        let mut busiest_tile = 0;
        let mut longest_copy = 0;
        for (tile, busy) in self.busy.drain::<TileId>() {
            let exchanging = busy.sending.max(busy.receiving);
            let copying = match busy.copying {
                0 => 0,
                cycles => self.target.local_copy_cycles + cycles,
            };
            let cost = self.per_tile.entry(tile);
            cost.exchange_cycles += exchanging;
            cost.copy_cycles += copying;
            busiest_tile = busiest_tile.max(exchanging);
            longest_copy = longest_copy.max(copying);
        }
        self.cost.copy_cycles += longest_copy;

        if let Some(gap) = self.widest_gap.take() {
            let chips = self.links.drain::<usize>().into_iter();
            let loads = chips.flat_map(|(_, links)| [links.outward, links.inward]);
            let busiest_link = loads.map(|load| self.target.link_cycles(load)).max();
            self.charge(gap, busiest_tile, busiest_link);
        }
    }

    /// Every tile in use learns a word, so that all take the same branch.
    pub(super) fn broadcast_control(&mut self) {
        /// The word takes a cycle. On the links it travels with the sync, and adds nothing.
        const WORD_CYCLES: u64 = 1;

        let tiles = self.tiles.tiles_in_use;
        if tiles > 1 {
            let crosses_chips = tiles > self.target.tiles_per_ipu;
            self.charge(tiles - 1, WORD_CYCLES, crosses_chips.then_some(0));
        }
    }

    fn charge(&mut self, gap: usize, busiest_tile: u64, busiest_link: Option<u64>) {
        let price = self.target.exchange_price(gap, busiest_tile, busiest_link);
        self.cost.sync_cycles += price.sync;
        self.cost.exchange_cycles += price.transfer;
    }

    /// The host sends or takes some elements. Each chip has a connection of its own.
    pub(super) fn host_transfer(&mut self, pieces: &[Piece], element_size: u8) {
        let mut chip_bytes = vec![0; self.target.ipus];
        for Piece { variable, block } in pieces {
            // Unlike a tile, the host is sent a repeated element each time.
            let addresses = block.map(|at| [at[MEMORY]]).ordered(0);
            self.tiles.cut(*variable, addresses, 0, |tile, part| {
                let chip = tile.index() / self.target.tiles_per_ipu;
                chip_bytes[chip] += part.len() as u64 * u64::from(element_size);
                self.per_tile.entry(tile);
            });
        }

        self.cost.host_bytes = chip_bytes.iter().sum();
        if let Some(most) = chip_bytes.into_iter().max().filter(|&bytes| bytes > 0) {
            self.cost.host_cycles = self.target.host_transfer_cycles(most);
        }
    }

    pub(super) fn end_step(&mut self) -> StepCost {
        let between_groups = |(pair, bytes): (usize, u64)| GroupTraffic {
            from: (pair / Traffic::MAX_GROUPS) as u16,
            to: (pair % Traffic::MAX_GROUPS) as u16,
            bytes,
        };
        let traffic = self.traffic.drain().into_iter().map(between_groups);
        StepCost {
            tiles: self.per_tile.drain(),
            traffic: traffic.collect(),
            ..std::mem::take(&mut self.cost)
        }
    }
}
