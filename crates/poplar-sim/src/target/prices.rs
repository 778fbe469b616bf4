//! The price list: what computing and moving data cost on a target, in tile cycles.
//!
//! Planners, the compiler and so the profile all ask these functions, which is why a plan that is
//! priced lower also runs in fewer cycles. They differ only in what they know: the compiler counts
//! the messages of a real step, and a planner estimates them from sizes.
//!
//! ```text
//! a compute set               | dispatch    | launch       | the slowest worker          |
//! an exchange on one chip     | sync        | the last tile to finish, with its latency  |
//! an exchange between chips   | longer sync | further hops | that, or the busiest link   |
//! a transfer with the host    | the host's latency         | the chip's bytes            |
//! ```
//!
//! "Jia" is the paper that [`TargetSpec`](super::TargetSpec) names.

use super::{Target, ladder};

/// The columns of a chip, over all of which latency grows to `far_latency_cycles`.
const COLUMNS: usize = 16;
/// A multicast to more tiles than this pays `fan_out_cycles`. Fitted: Jia's broadcast to 38 tiles
/// has that cost, and the one to 16 does not (table 4.8).
const FAN_OUT_RECEIVERS: usize = 32;
/// The share of its usual rate at which a tile exchanges with another chip, since the data goes in
/// packets. It is the vendor's efficiency of a link, and Jia's 5.46 of 6.3 GB/s (table 4.4).
const PACKET_EFFICIENCY_PERCENT: u64 = 85;
/// Two reads of the cycle counter in a row differ by this much, on a Bow in TessellateIPU's tests.
pub(crate) const COUNTER_READ_CYCLES: u64 = 45;

/// What the busiest link between chips carries, in one direction, during one exchange.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LinkLoad {
    /// The bytes of all the messages.
    pub bytes: u64,
    /// The messages. A tile sends one for each block of elements and each other chip that wants it.
    pub messages: u64,
}

/// How fast a message leaves its sender and enters its receivers.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Pace {
    /// On a tile's own half of the bus that it shares with its neighbour.
    Narrow,
    /// On both halves: the 64-bit mode.
    Wide,
    /// In packets, to another chip.
    Packets,
}

/// What the links add to an exchange between chips.
#[derive(Clone, Copy)]
pub(crate) struct Crossing {
    /// The links on the longest route between the chips that take part.
    pub(crate) hops: usize,
    /// The cycles for which the busiest link is occupied.
    pub(crate) busiest_link: u64,
}

/// The cycles of one exchange, in the parts that a profile tells apart.
#[derive(Clone, Copy)]
pub(crate) struct ExchangePrice {
    /// The barrier.
    pub(crate) sync: u64,
    /// The latency, and the time that the data takes.
    pub(crate) transfer: u64,
    /// How much of those two the links are to blame for.
    pub(crate) owed_to_links: u64,
}

impl ExchangePrice {
    fn total(self) -> u64 {
        self.sync.saturating_add(self.transfer)
    }
}

/// The prices that planners ask for.
impl Target {
    /// The tile cycles of a compute set whose slowest worker takes `worker_cycles`.
    pub fn compute_cycles(&self, worker_cycles: u64) -> u64 {
        self.vertex_cycles(worker_cycles)
            .saturating_add(self.dispatch_cycles)
    }

    /// The tile cycles of a sync and an exchange from one end of a chip to the other, in which the
    /// busiest tile sends or receives `bytes`.
    pub fn exchange_cycles(&self, bytes: u64) -> u64 {
        let slowest_tile = self.cycles_across_a_chip(bytes, Pace::Narrow);
        self.exchange_price(slowest_tile, None).total()
    }

    /// As [`exchange_cycles`](Self::exchange_cycles), for an exchange that may also cross between
    /// the two chips of a card. If it does, `links` is the load of the busier direction.
    ///
    /// ```
    /// use poplar_sim::{LinkLoad, Target};
    ///
    /// let target = Target::mk1().with_ipus(2)?;
    /// let one_word = LinkLoad { bytes: 4, messages: 1 };
    /// assert_eq!(target.exchange_cycles_with_links(4, None), 264);
    /// assert_eq!(target.exchange_cycles_with_links(4, Some(one_word)), 1128);
    /// # Ok::<(), poplar_sim::Error>(())
    /// ```
    pub fn exchange_cycles_with_links(&self, bytes: u64, links: Option<LinkLoad>) -> u64 {
        match links {
            Some(load) => self.exchange_cycles_between(0, 1, bytes, load),
            None => self.exchange_cycles(bytes),
        }
    }

    /// As [`exchange_cycles`](Self::exchange_cycles), for an exchange that puts a `load` on each
    /// link from one chip to another.
    ///
    /// ```
    /// use poplar_sim::{LinkLoad, Target};
    ///
    /// let target = Target::mk1().with_ipus(16)?;
    /// let one_word = LinkLoad { bytes: 4, messages: 1 };
    /// assert_eq!(target.link_hops(0, 15), 8);
    /// assert_eq!(target.exchange_cycles_between(0, 1, 4, one_word), 1128);
    /// assert_eq!(target.exchange_cycles_between(0, 15, 4, one_word), 1128 + 7 * 260);
    /// # Ok::<(), poplar_sim::Error>(())
    /// ```
    pub fn exchange_cycles_between(
        &self,
        from_chip: usize,
        to_chip: usize,
        bytes: u64,
        load: LinkLoad,
    ) -> u64 {
        if from_chip == to_chip {
            return self.exchange_cycles(bytes);
        }
        let hops = self.link_hops(from_chip, to_chip);
        let busiest_link = self.link_cycles(from_chip, to_chip, load);
        let slowest_tile = self.cycles_across_a_chip(bytes, Pace::Packets);
        self.exchange_price(slowest_tile, Some(Crossing { hops, busiest_link }))
            .total()
    }

    /// The links that data takes from one chip to another. Chips `2k` and `2k + 1` share a card,
    /// and each chip is also joined to those whose numbers differ from its own by 2.
    pub fn link_hops(&self, from_chip: usize, to_chip: usize) -> usize {
        ladder::hops(from_chip, to_chip)
    }

    /// The cycles for which a run of `bytes` occupies its sender and each of its `receivers`.
    ///
    /// Enough receivers make it a 64-bit multicast, which goes at twice the rate. That needs each
    /// receiver's neighbour (tiles `2k` and `2k + 1` are neighbours) to take the same run, or to
    /// receive nothing in the whole exchange. Where that does not hold, ask for one receiver.
    pub fn message_cycles(&self, bytes: u64, receivers: usize) -> u64 {
        self.run_cycles(bytes, self.pace_of_multicast(receivers))
    }

    /// As [`message_cycles`](Self::message_cycles), for a tile in whose memory the message is
    /// `rows` runs that lie apart.
    ///
    /// ```
    /// let target = poplar_sim::Target::mk2();
    /// assert_eq!(target.rows_cycles(1, 4000, 1), 1000);
    /// assert_eq!(target.rows_cycles(1000, 4, 1), 1999);
    /// ```
    pub fn rows_cycles(&self, rows: u64, row_bytes: u64, receivers: usize) -> u64 {
        let jumping = rows.saturating_sub(1).saturating_mul(self.jump_cycles);
        rows.saturating_mul(self.message_cycles(row_bytes, receivers))
            .saturating_add(jumping)
    }

    fn cycles_across_a_chip(&self, bytes: u64, pace: Pace) -> u64 {
        self.sender_cycles(self.run_cycles(bytes, pace), self.tiles_per_ipu - 1, false)
    }
}

/// The terms of those prices, from which the compiler adds up a real step.
impl Target {
    /// The tile cycles from the launch of some workers to the end of the slowest.
    pub(crate) fn vertex_cycles(&self, worker_cycles: u64) -> u64 {
        worker_cycles
            .saturating_mul(self.workers as u64)
            .saturating_add(self.launch_cycles)
    }

    /// The pace of a message within a chip, if no receiver's neighbour wants the bus for another.
    pub(crate) fn pace_of_multicast(&self, receivers: usize) -> Pace {
        if receivers >= self.wide_multicast_receivers {
            Pace::Wide
        } else {
            Pace::Narrow
        }
    }

    /// Whether one multicast to this many tiles pays `fan_out_cycles`.
    pub(crate) fn fans_out(&self, receivers: usize) -> bool {
        receivers > FAN_OUT_RECEIVERS
    }

    /// The cycles for which a run of `bytes` occupies a tile that sends or receives it.
    pub(crate) fn run_cycles(&self, bytes: u64, pace: Pace) -> u64 {
        let narrow = || bytes.div_ceil(self.exchange_bytes_per_cycle);
        match pace {
            Pace::Narrow => narrow(),
            Pace::Wide => bytes.div_ceil(2 * self.exchange_bytes_per_cycle),
            Pace::Packets => narrow().saturating_mul(100) / PACKET_EFFICIENCY_PERCENT,
        }
    }

    /// The cycles after the sync by which all that a tile sends has arrived, if it is `busy` for so
    /// many and its furthest receiver is `gap` tiles away.
    pub(crate) fn sender_cycles(&self, busy: u64, gap: usize, fans_out: bool) -> u64 {
        let fan_out = if fans_out { self.fan_out_cycles } else { 0 };
        busy.saturating_add(self.latency_cycles(gap) + fan_out)
    }

    /// The cycles after the sync by which a tile that is `busy` for so many has received all. It
    /// listens to its near senders while the words of the far ones are on their way.
    pub(crate) fn receiver_cycles(&self, busy: u64) -> u64 {
        let first_word = (self.near_latency_cycles).saturating_sub(self.gather_lead_cycles);
        busy.saturating_add(first_word)
    }

    /// The price of an exchange, from the most of its tiles' [sending](Self::sender_cycles) and
    /// [receiving](Self::receiver_cycles) times.
    pub(crate) fn exchange_price(
        &self,
        slowest_tile: u64,
        crossing: Option<Crossing>,
    ) -> ExchangePrice {
        let Some(Crossing { hops, busiest_link }) = crossing else {
            return ExchangePrice {
                sync: self.sync_cycles,
                transfer: slowest_tile,
                owed_to_links: 0,
            };
        };

        // `link_latency_cycles` was measured for a whole exchange, so it includes a chip's own.
        let on_a_chip = self.sync_cycles + self.near_latency_cycles;
        let longer_sync = self.link_latency_cycles.saturating_sub(on_a_chip);
        let further_hops = (hops as u64 - 1).saturating_mul(self.link_hop_cycles);
        let slowest_link = busiest_link.saturating_add(self.near_latency_cycles);
        let delay = further_hops.saturating_add(slowest_link.saturating_sub(slowest_tile));
        ExchangePrice {
            sync: self.sync_cycles + longer_sync,
            transfer: slowest_tile.saturating_add(delay),
            owed_to_links: longer_sync.saturating_add(delay),
        }
    }

    /// The cycles for which a load occupies the slowest link between two chips.
    pub(crate) fn link_cycles(&self, from_chip: usize, to_chip: usize, load: LinkLoad) -> u64 {
        let bytes_per_second = if ladder::share_a_card(from_chip, to_chip) {
            self.link_bytes_per_second
        } else {
            self.link_bytes_per_second / ladder::LINKS_PER_RUNG
        };
        let overhead = load.messages.saturating_mul(self.link_message_cycles);
        self.cycles_at_rate(load.bytes, bytes_per_second)
            .saturating_add(overhead)
    }

    /// The cycles in which a chip moves `bytes` to or from the host.
    pub(crate) fn host_transfer_cycles(&self, bytes: u64) -> u64 {
        self.cycles_at_rate(bytes, self.host_bytes_per_second)
            .saturating_add(self.host_latency_cycles)
    }

    /// The cycles in which a tile copies a run of `bytes` within its own memory, once it has
    /// started. Starting costs `local_copy_cycles`, once for all its copies of an exchange.
    pub(crate) fn local_run_cycles(&self, bytes: u64) -> u64 {
        bytes.div_ceil(self.vector_bytes as u64)
    }

    /// Latency grows evenly down a column, and then more slowly across the other columns.
    fn latency_cycles(&self, gap: usize) -> u64 {
        let near = self.near_latency_cycles;
        let far = self.far_latency_cycles;
        let column = self.column_latency_cycles.clamp(near, far);
        let growth =
            |cycles: u64, tiles: usize, over: usize| cycles * tiles.min(over) as u64 / over as u64;

        let past_column = gap.saturating_sub(self.column_tiles);
        let other_columns = (COLUMNS - 1) * self.column_tiles - 1;
        near + growth(column - near, gap, self.column_tiles)
            + growth(far - column, past_column, other_columns)
    }

    fn cycles_at_rate(&self, bytes: u64, bytes_per_second: u64) -> u64 {
        let cycles =
            (u128::from(bytes) * u128::from(self.clock_hz)).div_ceil(bytes_per_second.into());
        cycles.try_into().unwrap_or(u64::MAX)
    }
}
