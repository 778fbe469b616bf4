//! What crosses between chips in a step.
//!
//! Chips that send to each other in an exchange, directly or through a chain of others, *meet*:
//! they start it together. Other chips go on undisturbed, even if the data passes their links. But
//! two meetings whose routes share a link both wait for all that it carries.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::executable::Meeting;
use crate::ids::ChipId;
use crate::profile::{ChipTraffic, Link};
use crate::target::ladder::{self, Ladder};
use crate::target::{Crossing, LinkLoad, Target};

#[derive(Default)]
pub(super) struct Links {
    /// What one chip sends to another in the exchange under way.
    loads: FxHashMap<(ChipId, ChipId), LinkLoad>,
    /// The bytes of the same, in the whole step.
    bytes: BTreeMap<(ChipId, ChipId), u64>,
    /// The most cycles for which one exchange of the step occupied a link, and that link.
    busiest: Option<(u64, Link)>,
}

impl Links {
    pub(super) fn carry(&mut self, from: ChipId, to: ChipId, load: LinkLoad) {
        add(self.loads.entry((from, to)).or_default(), load);
    }

    /// The meetings of the exchange under way, each with what its links add.
    pub(super) fn end_exchange(&mut self, target: &Target) -> Vec<(Meeting, Crossing)> {
        if self.loads.is_empty() {
            return Vec::new();
        }
        let ladder = Ladder { chips: target.ipus };
        let loads = BTreeMap::from_iter(self.loads.drain());
        let cycles = cycles_of_links(target, ladder, &loads);

        let most = cycles.iter().copied().max().unwrap_or(0);
        if self.busiest.is_none_or(|(earlier, _)| most > earlier) {
            let number = cycles.iter().position(|&cycles| cycles == most);
            self.busiest = number.map(|number| (most, ladder.link(number)));
        }

        // For each sender, the cycles of the busiest link on its routes.
        let mut slowest = FxHashMap::<ChipId, u64>::default();
        let mut partners = BTreeMap::<ChipId, Vec<ChipId>>::new();
        for (&(from, to), load) in &loads {
            *self.bytes.entry((from, to)).or_default() += load.bytes;
            partners.entry(from).or_default().push(to);
            partners.entry(to).or_default().push(from);

            let slowest = slowest.entry(from).or_default();
            for stretch in ladder.route(from.index(), to.index()) {
                *slowest = cycles[stretch].iter().copied().fold(*slowest, u64::max);
            }
        }

        let with_crossing = |chips: Meeting| {
            let busiest_link = chips.iter().filter_map(|chip| slowest.get(chip)).max();
            let crossing = Crossing {
                hops: ladder::most_hops(chips.iter().map(|chip| chip.index())),
                busiest_link: busiest_link.copied().unwrap_or(0),
            };
            (chips, crossing)
        };
        meetings(partners).into_iter().map(with_crossing).collect()
    }

    pub(super) fn busiest(&self) -> Option<Link> {
        self.busiest.map(|(_, link)| link)
    }

    pub(super) fn traffic(&self) -> Vec<ChipTraffic> {
        let traffic = |(&(from, to), &bytes): (&(ChipId, ChipId), &u64)| ChipTraffic {
            from: from.index(),
            to: to.index(),
            bytes,
        };
        self.bytes.iter().map(traffic).collect()
    }
}

/// How long each link is occupied, by its number. A load is noted only where each stretch of its
/// route starts and ends, so a long route costs no more than a short one.
fn cycles_of_links(
    target: &Target,
    ladder: Ladder,
    loads: &BTreeMap<(ChipId, ChipId), LinkLoad>,
) -> Vec<u64> {
    let mut starting = vec![LinkLoad::default(); ladder.links() + 1];
    let mut ending = starting.clone();
    for (&(from, to), &load) in loads {
        for stretch in ladder.route(from.index(), to.index()) {
            add(&mut starting[stretch.start], load);
            add(&mut ending[stretch.end], load);
        }
    }

    let mut cycles = vec![0; ladder.links()];
    let mut load = LinkLoad::default();
    for (number, cycles) in cycles.iter_mut().enumerate() {
        add(&mut load, starting[number]);
        load.bytes -= ending[number].bytes;
        load.messages -= ending[number].messages;
        if load.bytes > 0 {
            let link = ladder.link(number);
            *cycles = target.link_cycles(link.from, link.to, load);
        }
    }
    cycles
}

fn add(total: &mut LinkLoad, load: LinkLoad) {
    total.bytes += load.bytes;
    total.messages += load.messages;
}

/// The sets of chips that are connected, given the partners of each.
fn meetings(mut partners: BTreeMap<ChipId, Vec<ChipId>>) -> Vec<Meeting> {
    let mut meetings = Vec::new();
    while let Some((first, mut to_visit)) = partners.pop_first() {
        let mut chips = vec![first];
        while let Some(chip) = to_visit.pop() {
            if let Some(further) = partners.remove(&chip) {
                chips.push(chip);
                to_visit.extend(further);
            }
        }
        chips.sort_unstable();
        meetings.push(chips);
    }
    meetings
}
