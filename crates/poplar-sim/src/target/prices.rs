//! The price list: what moving data costs on a target, in tile cycles.
//!
//! Planners, the compiler and so the profile all ask these functions, which is why a plan that is
//! priced lower also runs in fewer cycles. They differ only in what they know: the compiler counts
//! the messages of a real step, and a planner estimates them from sizes.
//!
//! ```text
//! an exchange on one chip     | sync        | latency | the busiest tile         |
//! an exchange between chips   | longer sync | latency | the busiest tile or link |
//! a transfer with the host    | the host's latency    | the busiest chip         |
//! ```

use super::Target;

/// What the busiest chip's links carry, in one direction, during one exchange.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LinkLoad {
    /// The bytes of all the messages.
    pub bytes: u64,
    /// The messages. A tile sends one for each block of elements and each other chip that wants it.
    pub messages: u64,
}

/// The cycles of one exchange, in the two parts that a profile tells apart.
#[derive(Clone, Copy)]
pub(crate) struct ExchangePrice {
    /// The barrier.
    pub(crate) sync: u64,
    /// The latency, and the time that the data takes.
    pub(crate) transfer: u64,
}

impl Target {
    /// The tile cycles of a compute set whose slowest worker takes `worker_cycles`.
    pub fn compute_cycles(&self, worker_cycles: u64) -> u64 {
        worker_cycles
            .saturating_mul(self.workers as u64)
            .saturating_add(self.launch_cycles)
    }

    /// The tile cycles of a sync and an exchange across one chip, in which the busiest tile sends
    /// or receives `bytes`.
    pub fn exchange_cycles(&self, bytes: u64) -> u64 {
        self.exchange_cycles_with_links(bytes, None)
    }

    /// As [`exchange_cycles`](Self::exchange_cycles), for an exchange that may also cross between
    /// chips. If it does, `links` is the load of the busiest chip's links.
    ///
    /// ```
    /// use poplar_sim::{LinkLoad, Target};
    ///
    /// let target = Target::mk1().with_ipus(2)?;
    /// let one_word = LinkLoad { bytes: 4, messages: 1 };
    /// assert_eq!(target.exchange_cycles_with_links(4, None), 248);
    /// assert_eq!(target.exchange_cycles_with_links(4, Some(one_word)), 1016);
    /// # Ok::<(), poplar_sim::Error>(())
    /// ```
    pub fn exchange_cycles_with_links(&self, bytes: u64, links: Option<LinkLoad>) -> u64 {
        let busiest_tile = self.message_cycles(bytes, 1);
        let busiest_link = links.map(|load| self.link_cycles(load));
        let price = self.exchange_price(self.column_tiles, busiest_tile, busiest_link);
        price.sync.saturating_add(price.transfer)
    }

    /// The cycles for which a run of `bytes` occupies its sender and each of its `receivers`.
    /// Enough receivers make it a 64-bit multicast, which goes at twice the rate.
    pub fn message_cycles(&self, bytes: u64, receivers: usize) -> u64 {
        let is_wide = receivers >= self.wide_multicast_receivers;
        let lanes = if is_wide { 2 } else { 1 };
        bytes.div_ceil(lanes * self.exchange_bytes_per_cycle)
    }

    /// The price of an exchange whose most distant sender and receiver are `gap` tiles apart, from
    /// the cycles of its busiest tile and, if anything leaves a chip, of its busiest link.
    pub(crate) fn exchange_price(
        &self,
        gap: usize,
        busiest_tile: u64,
        busiest_link: Option<u64>,
    ) -> ExchangePrice {
        let latency = self.latency_cycles(gap);
        // `link_latency_cycles` was measured for a whole exchange, so it includes the latency.
        let sync = match busiest_link {
            Some(_) => (self.link_latency_cycles.saturating_sub(latency)).max(self.sync_cycles),
            None => self.sync_cycles,
        };
        let busiest = busiest_tile.max(busiest_link.unwrap_or(0));
        ExchangePrice {
            sync,
            transfer: latency.saturating_add(busiest),
        }
    }

    /// The cycles for which a load occupies a chip's links.
    pub(crate) fn link_cycles(&self, load: LinkLoad) -> u64 {
        let overhead = load.messages.saturating_mul(self.link_message_cycles);
        self.cycles_at_rate(load.bytes, self.link_bytes_per_second)
            .saturating_add(overhead)
    }

    /// The cycles of a transfer to or from the host in which the busiest chip moves `bytes`.
    pub(crate) fn host_transfer_cycles(&self, bytes: u64) -> u64 {
        self.cycles_at_rate(bytes, self.host_bytes_per_second)
            .saturating_add(self.host_latency_cycles)
    }

    /// The cycles in which a tile copies a run of `bytes` within its own memory, once it has
    /// started. Starting costs `local_copy_cycles`, once for all its copies of an exchange.
    pub(crate) fn local_run_cycles(&self, bytes: u64) -> u64 {
        bytes.div_ceil(self.vector_bytes as u64)
    }

    /// Latency grows evenly from near to far over one column of tiles, and no further.
    fn latency_cycles(&self, gap: usize) -> u64 {
        let growth = self.far_latency_cycles - self.near_latency_cycles;
        let distance = gap.min(self.column_tiles) as u64;
        self.near_latency_cycles + growth * distance / self.column_tiles as u64
    }

    fn cycles_at_rate(&self, bytes: u64, bytes_per_second: u64) -> u64 {
        let cycles =
            (u128::from(bytes) * u128::from(self.clock_hz)).div_ceil(bytes_per_second.into());
        cycles.try_into().unwrap_or(u64::MAX)
    }
}
