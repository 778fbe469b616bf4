//! What the tiles would send to each other in a step, and how long it would take.
//!
//! An exchange costs a sync, the latency of its most distant pair, and the time of the tile that sends or
//! receives the most. Tiles that want the same elements share one multicast. This only counts: the data
//! moves, if it must, by [`Move`](crate::executable::Move)s.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::tiles::TileMap;
use crate::Target;
use crate::executable::{StepCost, TileCost};
use crate::profile::Traffic;
use crate::strided::Block;
use crate::target::LinkLoad;

/// Accumulates the cost of one step after another.
pub(crate) struct CostModel<'a> {
    target: &'a Target,
    tiles: &'a TileMap,
    cost: StepCost,
    per_tile: Sparse<TileCost>,
    traffic: Sparse<u64>,
    tiles_per_group: usize,
    /// Who wants each block of a variable in the exchange under way, and the size of its elements.
    wanted: FxHashMap<(u32, Block<1>, u8), SmallVec<[u32; 2]>>,
    busy: Sparse<Busy>,
    links: Sparse<[LinkLoad; 2]>,
    widest_gap: Option<usize>,
}

/// A tile's cycles in the exchange under way.
#[derive(Clone, Copy, Default)]
struct Busy {
    sending: u64,
    receiving: u64,
    copying: u64,
}

/// Runs of equal length. Each is rounded up to whole cycles of the exchange.
#[derive(Clone, Copy)]
struct Message {
    runs: u64,
    run_bytes: u64,
}

impl Message {
    fn of(footprint: &Block<1>, element_size: u8) -> Self {
        let run = footprint
            .dims
            .last()
            .filter(|dim| dim.stride == [1])
            .map_or(1, |dim| dim.size);
        Self {
            runs: (footprint.len() / run) as u64,
            run_bytes: run as u64 * u64::from(element_size),
        }
    }

    fn bytes(self) -> u64 {
        self.runs * self.run_bytes
    }
}

impl<'a> CostModel<'a> {
    pub(crate) fn new(target: &'a Target, tiles: &'a TileMap) -> Self {
        Self {
            target,
            tiles,
            cost: StepCost::default(),
            per_tile: Sparse::new(tiles.tiles_in_use),
            traffic: Sparse::new(Traffic::MAX_GROUPS * Traffic::MAX_GROUPS),
            tiles_per_group: Traffic::tiles_per_group(tiles.tiles_in_use),
            wanted: FxHashMap::default(),
            busy: Sparse::new(tiles.tiles_in_use),
            links: Sparse::new(target.ipus),
            widest_gap: None,
        }
    }

    pub(crate) fn tile(&mut self, tile: u32) -> &mut TileCost {
        self.per_tile.entry(tile as usize)
    }

    pub(crate) fn vertices(&mut self, tile: u32, cycles: u64) {
        self.tile(tile).vertex_cycles = cycles;
        self.cost.vertices = self.cost.vertices.max(cycles);
    }

    /// A tile needs the elements at coordinate `k` of a block. Repeats travel once and are copied there.
    pub(crate) fn fetch(
        &mut self,
        variable: u32,
        block: &Block<2>,
        k: usize,
        element_size: u8,
        to: u32,
    ) {
        let footprint = block.footprint(k);
        let repeats = (block.len() - footprint.len()) as u64;
        if repeats > 0 {
            self.copy(
                to,
                Message {
                    runs: 1,
                    run_bytes: repeats * u64::from(element_size),
                },
            );
        }
        self.wanted
            .entry((variable, footprint, element_size))
            .or_default()
            .push(to);
    }

    /// A tile has made the elements at coordinate `k` of a block, and sends them home.
    pub(crate) fn store(
        &mut self,
        variable: u32,
        block: &Block<2>,
        k: usize,
        element_size: u8,
        from: u32,
    ) {
        self.tiles.cut(variable, block.footprint(k), 0, |to, part| {
            self.send(from, &[to], Message::of(&part, element_size))
        });
    }

    fn copy(&mut self, tile: u32, message: Message) {
        self.busy.entry(tile as usize).copying +=
            message.runs * self.target.local_run_cycles(message.run_bytes);
    }

    /// `receivers` are sorted.
    fn send(&mut self, from: u32, receivers: &[u32], message: Message) {
        if receivers.iter().all(|&to| to == from) {
            return receivers.iter().for_each(|_| self.copy(from, message));
        }
        let target = self.target;
        let cycles = message.runs * target.message_cycles(message.run_bytes, receivers.len());
        let home = from as usize / target.tiles_per_ipu;
        let group = from as usize / self.tiles_per_group * Traffic::MAX_GROUPS;
        let mut last_chip = home;
        for &to in receivers {
            // A tile that wants what it multicasts listens like the others.
            self.busy.entry(to as usize).receiving += cycles;
            if to == from {
                continue;
            }
            self.tile(to).received_bytes += message.bytes();
            *self
                .traffic
                .entry(group + to as usize / self.tiles_per_group) += message.bytes();
            self.widest_gap = self.widest_gap.max(Some(from.abs_diff(to) as usize));
            let chip = to as usize / target.tiles_per_ipu;
            if chip != home && chip != std::mem::replace(&mut last_chip, chip) {
                for (chip, direction) in [(home, 0), (chip, 1)] {
                    let link = &mut self.links.entry(chip)[direction];
                    (link.bytes, link.messages) = (link.bytes + message.bytes(), link.messages + 1);
                }
            }
        }
        self.busy.entry(from as usize).sending += cycles;
        self.tile(from).sent_bytes += message.bytes();
    }

    /// Ends the exchange under way. One in which nothing leaves a tile needs no sync.
    pub(crate) fn end_exchange(&mut self) {
        for ((variable, footprint, element_size), mut receivers) in std::mem::take(&mut self.wanted)
        {
            receivers.sort_unstable();
            self.tiles.cut(variable, footprint, 0, |from, part| {
                self.send(from, &receivers, Message::of(&part, element_size))
            });
        }
        let target = self.target;
        let (mut busiest, mut longest_copy) = (0, 0);
        for (
            tile,
            Busy {
                sending,
                receiving,
                copying,
            },
        ) in self.busy.drain()
        {
            let copying = if copying > 0 {
                target.local_copy_cycles + copying
            } else {
                0
            };
            let cost = self.per_tile.entry(tile as usize);
            cost.exchange_cycles += sending.max(receiving);
            cost.copy_cycles += copying;
            (busiest, longest_copy) = (
                busiest.max(sending).max(receiving),
                longest_copy.max(copying),
            );
        }
        self.cost.copies += longest_copy;
        if let Some(gap) = self.widest_gap.take() {
            let loads = self.links.drain().into_iter().flat_map(|(_, both)| both);
            let busiest_link = loads.map(|load| target.link_cycles(load)).max();
            self.charge(gap, busiest, busiest_link);
        }
    }

    fn charge(&mut self, gap: usize, busiest_tile: u64, busiest_link: Option<u64>) {
        let price = self.target.exchange_price(gap, busiest_tile, busiest_link);
        self.cost.sync += price.sync;
        self.cost.exchange += price.transfer;
    }

    /// Every tile in use learns a word, to take the same branch.
    pub(crate) fn broadcast_control(&mut self) {
        let tiles = self.tiles.tiles_in_use;
        if tiles > 1 {
            self.charge(
                tiles - 1,
                1,
                (tiles > self.target.tiles_per_ipu).then_some(0),
            );
        }
    }

    /// The host sends or takes elements. Each chip has a connection of its own.
    pub(crate) fn host_transfer<'b>(
        &mut self,
        pieces: impl Iterator<Item = (u32, &'b Block<2>)>,
        k: usize,
        element_size: u8,
    ) {
        let mut chips = vec![0; self.target.ipus];
        for (variable, block) in pieces {
            self.tiles.cut(
                variable,
                block.map(|at| [at[k]]).ordered(0),
                0,
                |tile, part| {
                    chips[tile as usize / self.target.tiles_per_ipu] +=
                        part.len() as u64 * u64::from(element_size);
                    self.per_tile.entry(tile as usize);
                },
            );
        }
        self.cost.host_bytes = chips.iter().sum();
        if let Some(most) = chips.into_iter().max().filter(|&bytes| bytes > 0) {
            self.cost.host = self.target.host_transfer_cycles(most);
        }
    }

    pub(crate) fn end_step(&mut self) -> StepCost {
        StepCost {
            tiles: self.per_tile.drain(),
            traffic: self.traffic.drain(),
            ..std::mem::take(&mut self.cost)
        }
    }
}

/// An array that is emptied at the cost of the entries that were touched.
struct Sparse<T> {
    values: Vec<Option<T>>,
    touched: Vec<u32>,
}

impl<T: Clone + Default> Sparse<T> {
    fn new(len: usize) -> Self {
        Self {
            values: vec![None; len],
            touched: Vec::new(),
        }
    }

    fn entry(&mut self, index: usize) -> &mut T {
        self.values[index].get_or_insert_with(|| {
            self.touched.push(index as u32);
            T::default()
        })
    }

    /// Takes the entries, in order.
    fn drain(&mut self) -> Vec<(u32, T)> {
        self.touched.sort_unstable();
        self.touched
            .drain(..)
            .filter_map(|index| Some((index, self.values[index as usize].take()?)))
            .collect()
    }
}
