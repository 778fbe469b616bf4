//! Turns what tiles fetch and store into messages, and charges each to the tiles at its two ends.
//!
//! A block is cut into one message for each tile that holds part of it. All of its receivers hear
//! all of those messages, so they are charged once, for the sum. The work is then the senders plus
//! the receivers of a block, and not their product.

use smallvec::SmallVec;

use super::CostModel;
use super::activity::{Activity, Message};
use super::audience::Audience;
use super::requests::{Elements, Request};
use super::windows::{self, Carrier, Window};
use crate::ids::{TileId, VariableId};
use crate::profile::Traffic;
use crate::strided::Block;
use crate::target::LinkLoad;
use crate::tensor::view::MEMORY;

/// The sum of the messages that an audience hears.
#[derive(Default)]
struct Heard {
    messages: u64,
    cycles: u64,
    /// The bytes from each sender's group of tiles. A group may be here several times.
    bytes: SmallVec<[(u16, u64); 8]>,
    /// The bytes that members of the audience sent themselves. They listen like the others, but
    /// that is no traffic.
    own_bytes: SmallVec<[(TileId, u64); 2]>,
}

impl CostModel<'_> {
    /// A tile needs the elements at a block's second coordinate, in a buffer at its first. Repeats
    /// travel once and are copied there.
    pub(in crate::compile) fn fetch(
        &mut self,
        variable: VariableId,
        block: &Block<2>,
        element_size: u8,
        to: TileId,
    ) {
        let target = self.target;
        let addresses = block.footprint(MEMORY);
        let repeated_bytes = (block.len() - addresses.len()) as u64 * u64::from(element_size);

        let receiver = self.activity.entry(to);
        let jumping = receiver.visit_buffer(block) * target.jump_cycles;
        receiver.copying += target.local_run_cycles(repeated_bytes);
        if self.tiles.is_local(variable, &addresses, 0, to) {
            receiver.copying += jumping;
        } else {
            receiver.receiving += jumping;
            receiver.is_listening = true;
        }

        let elements = Elements {
            variable,
            addresses,
            element_size,
        };
        self.requests.add(elements, to);
    }

    /// A tile has made the elements at a block's second coordinate, and sends them home.
    pub(in crate::compile) fn store(
        &mut self,
        variable: VariableId,
        block: &Block<2>,
        element_size: u8,
        from: TileId,
    ) {
        let target = self.target;
        let mut messages = 0;
        let mut is_local = true;
        let addresses = block.footprint(MEMORY);
        self.tiles.cut(variable, addresses, 0, |to, part| {
            let message = Message::of(&part, element_size);
            let home = self.activity.entry(to);
            let starts_with_jump = home.visit_home(from, variable, part.hull(0), message);
            let jumping = (message.runs - 1 + u64::from(starts_with_jump)) * target.jump_cycles;

            messages += 1;
            if to == from {
                home.copying += message.local_cycles(target) + jumping;
            } else {
                home.receiving += jumping;
                is_local = false;
                self.unicast(from, to, message);
            }
        });

        let sender = self.activity.entry(from);
        let jumping = sender.visit_buffer(block) * target.jump_cycles;
        sender.add_code(messages);
        if is_local {
            sender.copying += jumping;
        } else {
            sender.sending += jumping;
        }
    }

    fn unicast(&mut self, from: TileId, to: TileId, message: Message) {
        let receivers = [to];
        let audience = self.audience(&receivers);
        let pace = self.address(from, &audience);
        let cycles = message.cycles(self.target, pace);
        self.send(from, &audience, message, cycles);

        let receiver = self.activity.entry(to);
        receiver.receiving += cycles;
        receiver.received_bytes += message.bytes();
        *self.traffic_between(self.places[from].group, to) += message.bytes();
    }

    /// Sends all that was fetched in the exchange under way.
    pub(super) fn serve_requests(&mut self) {
        let requests = self.requests.take();
        // The host's cycles predict nothing, and are not worth the time that this search takes.
        let overlapping = match self.target.is_host() {
            true => Default::default(),
            false => windows::overlapping_variables(&requests),
        };

        for mut request in requests {
            self.copy_repeats(&mut request);
            let may_overlap = overlapping.contains(&request.elements.variable);
            self.multicast(request, may_overlap);
        }
    }

    /// A tile that asked for a block several times receives it once, and copies it.
    fn copy_repeats(&mut self, request: &mut Request) {
        let elements = &request.elements;
        let bytes = elements.addresses.len() as u64 * u64::from(elements.element_size);
        request.receivers.sort_unstable();
        request.receivers.dedup_by(|tile, earlier| {
            if tile == earlier {
                let receiver = self.activity.entry(*tile);
                receiver.copying += self.target.local_run_cycles(bytes);
                receiver.add_code(1);
            }
            tile == earlier
        });
    }

    /// If it may overlap another, its senders and links are not charged yet. Its runs are listed.
    fn multicast(&mut self, request: Request, may_overlap: bool) {
        let target = self.target;
        let Elements {
            variable,
            addresses,
            element_size,
        } = request.elements;
        let audience = self.audience(&request.receivers);

        let mut heard = Heard::default();
        self.tiles.cut(variable, addresses, 0, |from, part| {
            let message = Message::of(&part, element_size);
            let home = self.activity.entry(from);
            let partner = audience.tiles[0];
            let starts_with_jump = home.visit_home(partner, variable, part.hull(0), message);
            let jumping = (message.runs - 1 + u64::from(starts_with_jump)) * target.jump_cycles;

            heard.messages += 1;
            if audience.tiles == [from] {
                home.copying += message.local_cycles(target) + jumping;
                return;
            }

            let pace = self.address(from, &audience);
            let cycles = message.cycles(target, pace);
            heard.add(from, self.places[from].group, &audience, message, cycles);
            if !may_overlap {
                return self.send(from, &audience, message, cycles + jumping);
            }

            let windows = &mut self.windows[from];
            let mut is_first = true;
            part.for_each_run(0, |run| {
                let size = u64::from(element_size);
                let window = |carrier, pays_to_start| Window {
                    variable,
                    carrier,
                    bytes: run.start as u64 * size..run.end as u64 * size,
                    pace,
                    pays_to_start,
                };
                windows.push(window(Carrier::Sender, starts_with_jump || !is_first));
                let other_chips = audience.chips_besides(self.places[from].chip);
                windows.extend(other_chips.map(|chip| window(Carrier::LinksTo(chip), is_first)));
                is_first = false;
            });
        });
        self.receive(&audience, &heard);
    }

    /// Charges a message's sender, and the links to each other chip that hears it.
    #[inline]
    fn send(&mut self, from: TileId, audience: &Audience<'_>, message: Message, cycles: u64) {
        let bytes = message.bytes();
        let sender = self.activity.entry(from);
        sender.sending += cycles;
        sender.sent_bytes += bytes;

        let home = self.places[from].chip;
        for chip in audience.chips_besides(home) {
            self.links
                .carry(home, chip, LinkLoad { bytes, messages: 1 });
        }
    }

    /// Charges a tile, and the links from its chip, for the windows that it was asked for.
    pub(super) fn send_windows(&mut self, from: TileId, sender: &mut Activity) {
        let target = self.target;
        windows::remove_overlaps(&mut self.windows[from]);
        for window in self.windows[from].drain(..) {
            let bytes = window.bytes.end - window.bytes.start;
            let starts = u64::from(window.pays_to_start);
            match window.carrier {
                Carrier::Sender => {
                    sender.sending += target.run_cycles(bytes, window.pace);
                    sender.sending += starts * target.jump_cycles;
                    sender.sent_bytes += bytes;
                }
                Carrier::LinksTo(chip) => {
                    let load = LinkLoad {
                        bytes,
                        messages: starts,
                    };
                    self.links.carry(self.places[from].chip, chip, load);
                }
            }
        }
    }

    fn receive(&mut self, audience: &Audience<'_>, heard: &Heard) {
        let all_bytes: u64 = heard.bytes.iter().map(|&(_, bytes)| bytes).sum();
        for &to in audience.tiles {
            let receiver = self.activity.entry(to);
            receiver.receiving += heard.cycles;
            receiver.received_bytes += all_bytes;
            receiver.add_code(heard.messages);
        }

        let mut rest = audience.tiles;
        while let Some(&first) = rest.first() {
            let group = self.places[first].group;
            let members = rest.partition_point(|&tile| self.places[tile].group == group);
            for &(from_group, bytes) in &heard.bytes {
                *self.traffic_between(from_group, first) += bytes * members as u64;
            }
            rest = &rest[members..];
        }

        for &(tile, bytes) in &heard.own_bytes {
            self.activity.entry(tile).received_bytes -= bytes;
            *self.traffic_between(self.places[tile].group, tile) -= bytes;
        }
    }

    /// The step's bytes from a group of tiles to the group that has `to`.
    fn traffic_between(&mut self, from_group: u16, to: TileId) -> &mut u64 {
        let row = usize::from(from_group) * Traffic::MAX_GROUPS;
        self.traffic.entry(row + usize::from(self.places[to].group))
    }
}

impl Heard {
    #[inline]
    fn add(
        &mut self,
        from: TileId,
        group: u16,
        audience: &Audience<'_>,
        message: Message,
        cycles: u64,
    ) {
        self.cycles += cycles;
        match self.bytes.last_mut() {
            Some((last_group, bytes)) if *last_group == group => *bytes += message.bytes(),
            _ => self.bytes.push((group, message.bytes())),
        }
        if audience.tiles.binary_search(&from).is_ok() {
            self.own_bytes.push((from, message.bytes()));
        }
    }
}
