//! The figures that describe a machine, and where each comes from.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::limits::{MAX_TILES, MAX_WORKERS};

/// Whether a target is a simulated chip or the computer that runs the simulator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TargetKind {
    /// Many small tiles that share nothing.
    Ipu,
    /// A few threads that share memory, for which planners choose algorithms of their own.
    Host,
}

/// The figures of a machine. Each field is also a key of a target file, which `Target::from_toml`
/// reads.
///
/// "Jia" is Jia, Tillman, Maggioni and Scarpazza, *Dissecting the Graphcore IPU Architecture via
/// Microbenchmarking* (arXiv:1912.03413), which measured the Mk1. No measurement of the Mk2's
/// exchange is public, so it keeps the Mk1's cycle counts. Cycles are tile cycles. A figure that
/// is marked *fitted* was chosen to match measurements, which their source does not explain.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct TargetSpec {
    /// What profiles call the machine.
    pub name: String,
    /// Which family of algorithms suits it.
    pub kind: TargetKind,
    /// Tiles on each chip.
    pub tiles_per_ipu: usize,
    /// Chips.
    pub ipus: usize,
    /// Workers on each tile. They take turns, so a worker cycle is this many tile cycles.
    pub workers: usize,
    /// Tile cycles a second.
    pub clock_hz: u64,
    /// The width of the data path, and so the bytes that a local copy moves in a cycle.
    pub vector_bytes: usize,
    /// The multiply-adds of `float16`, into `float32` sums, that a tile's matrix unit does in a
    /// cycle at best. From the vendor's 124.5 TFlop/s for the Mk1, and 250 for the Mk2.
    pub matrix_f16_rate: u64,
    /// The same for `float32`, from 31.1 and 62.5 TFlop/s.
    pub matrix_f32_rate: u64,

    /// The memory of a tile, code included.
    pub bytes_per_tile: u64,
    /// Kept on each tile for code: the 8 KiB that Jia finds unavailable, and an allowance of 8 KiB.
    pub code_bytes: u64,
    /// Kept for each worker's stack. An allowance.
    pub stack_bytes: u64,
    /// One instruction of a tile's exchange code, which grows with its messages.
    pub exchange_instruction_bytes: u64,

    /// The supervisor's work to enter and leave a compute set. Fitted: it is what a small addition
    /// takes on a Bow beyond the vendor's estimate, in TessellateIPU's measurement.
    pub dispatch_cycles: u64,
    /// The supervisor's work to start a vertex on all workers, from the vendor's estimators.
    pub launch_cycles: u64,
    /// Starting a copy within a tile: Jia's 12 ns for one word.
    pub local_copy_cycles: u64,
    /// Moving a pointer, where the next word of an exchange or a copy is not the next in memory.
    /// It is taken to be one instruction.
    pub jump_cycles: u64,

    /// A barrier on one chip, as the vendor's CTC loss planner charges it.
    pub sync_cycles: u64,
    /// What a tile sends, and at the same time receives, in a cycle: Jia's 6.3 GB/s.
    pub exchange_bytes_per_cycle: u64,
    /// The receivers from which a multicast can use the 64-bit mode, at twice the rate (Jia, table
    /// 4.9).
    pub wide_multicast_receivers: usize,
    /// The latency between neighbours: the least of Jia's 59 to 95 cycles within a column.
    pub near_latency_cycles: u64,
    /// The latency from one end of a column to the other: the most of those. If it is not between
    /// the near and the far latency, the closer of the two counts.
    pub column_latency_cycles: u64,
    /// The latency across 16 columns: Jia's 165 ns with every tile sending, less the sync (table
    /// 4.2).
    pub far_latency_cycles: u64,
    /// The tiles of one column.
    pub column_tiles: usize,
    /// What a tile takes longer if it sends different data to several tiles, or the same to more
    /// than 32. Fitted to Jia's broadcasts and scatters (tables 4.8 and 4.14).
    pub fan_out_cycles: u64,
    /// How much of the latency a tile does not wait for if it has many senders to listen to.
    /// Fitted to Jia's gather of single words (table 4.11).
    pub gather_lead_cycles: u64,

    /// The barrier and latency of an exchange over one link: Jia's 0.633 µs for one word (table
    /// 4.2).
    pub link_latency_cycles: u64,
    /// The latency of each further link on a route. Fitted to Jia's broadcasts to 2, 4 and 16 chips
    /// (table 4.8).
    pub link_hop_cycles: u64,
    /// What goes each way between the two chips of a card in a second: Jia's 55 GB/s. Between cards
    /// it is half of this (table 4.6).
    pub link_bytes_per_second: u64,
    /// A link's time for each message: Jia's 2.52 µs with every tile sending one word (table 4.2).
    pub link_message_cycles: u64,

    /// The fixed time of a transfer to or from the host: Jia's 8.81 µs (table 4.19).
    pub host_latency_cycles: u64,
    /// What one chip moves to or from the host in a second: Jia's 5.86 GB/s (table 4.20), and for
    /// the Mk2 the 6 bytes a cycle of the vendor's model.
    pub host_bytes_per_second: u64,
}

impl TargetSpec {
    pub(super) fn mk1() -> Self {
        Self {
            name: "mk1".into(),
            kind: TargetKind::Ipu,
            tiles_per_ipu: 1216,
            ipus: 1,
            workers: 6,
            clock_hz: 1_600_000_000,
            vector_bytes: 8,
            matrix_f16_rate: 32,
            matrix_f32_rate: 8,
            bytes_per_tile: 256 << 10,
            code_bytes: 16 << 10,
            stack_bytes: 256,
            exchange_instruction_bytes: 4,
            dispatch_cycles: 81,
            launch_cycles: 11,
            local_copy_cycles: 19,
            jump_cycles: 1,
            sync_cycles: 90,
            exchange_bytes_per_cycle: 4,
            wide_multicast_receivers: 4,
            near_latency_cycles: 59,
            column_latency_cycles: 95,
            far_latency_cycles: 173,
            column_tiles: 76,
            fan_out_cycles: 52,
            gather_lead_cycles: 31,
            link_latency_cycles: 1013,
            link_hop_cycles: 260,
            link_bytes_per_second: 55_000_000_000,
            link_message_cycles: 2,
            host_latency_cycles: 14_096,
            host_bytes_per_second: 5_860_000_000,
        }
    }

    pub(super) fn mk2() -> Self {
        Self {
            name: "mk2".into(),
            tiles_per_ipu: 1472,
            clock_hz: 1_330_000_000,
            matrix_f16_rate: 64,
            matrix_f32_rate: 16,
            bytes_per_tile: 624 << 10,
            host_bytes_per_second: 7_980_000_000,
            ..Self::mk1()
        }
    }

    pub(super) fn bow() -> Self {
        Self {
            name: "bow".into(),
            clock_hz: 1_850_000_000,
            ..Self::mk2()
        }
    }

    /// Round figures for a core with shared memory. They steer planners, and predict nothing.
    pub(super) fn host(threads: usize) -> Self {
        Self {
            name: "host".into(),
            kind: TargetKind::Host,
            tiles_per_ipu: threads,
            workers: 1,
            clock_hz: 3_000_000_000,
            vector_bytes: 64,
            matrix_f16_rate: 16,
            matrix_f32_rate: 16,
            bytes_per_tile: 1 << 40,
            code_bytes: 0,
            stack_bytes: 0,
            exchange_instruction_bytes: 0,
            dispatch_cycles: 0,
            sync_cycles: 10_000,
            exchange_bytes_per_cycle: 16,
            host_latency_cycles: 0,
            host_bytes_per_second: 1 << 40,
            ..Self::mk1()
        }
    }

    /// The bounds keep every sum and product of the cost model within 64 bits.
    pub(super) fn check(&self) -> Result<(), String> {
        const TILES: RangeInclusive<u64> = 1..=MAX_TILES as u64;
        const CYCLES: RangeInclusive<u64> = 0..=1 << 24;
        const BYTES_PER_SECOND: RangeInclusive<u64> = 1 << 20..=1 << 50;

        macro_rules! check {
            ($($field:ident in $range:expr,)*) => {$(
                within(stringify!($field), self.$field as u64, $range)?;
            )*};
        }
        check! {
            tiles_per_ipu in TILES,
            ipus in TILES,
            workers in 1..=MAX_WORKERS as u64,
            clock_hz in 1..=1 << 36,
            vector_bytes in 1..=1 << 10,
            matrix_f16_rate in 1..=1 << 16,
            matrix_f32_rate in 1..=1 << 16,
            bytes_per_tile in 1..=1 << 44,
            code_bytes in 0..=1 << 32,
            stack_bytes in 0..=1 << 32,
            exchange_instruction_bytes in 0..=1 << 10,
            dispatch_cycles in CYCLES,
            launch_cycles in CYCLES,
            local_copy_cycles in CYCLES,
            jump_cycles in 0..=1 << 10,
            sync_cycles in CYCLES,
            exchange_bytes_per_cycle in 1..=1 << 16,
            wide_multicast_receivers in 1..=1 << 31,
            far_latency_cycles in CYCLES,
            near_latency_cycles in 0..=self.far_latency_cycles,
            column_latency_cycles in CYCLES,
            column_tiles in TILES,
            fan_out_cycles in CYCLES,
            gather_lead_cycles in CYCLES,
            link_latency_cycles in CYCLES,
            link_hop_cycles in CYCLES,
            link_bytes_per_second in BYTES_PER_SECOND,
            link_message_cycles in 0..=1 << 16,
            host_latency_cycles in CYCLES,
            host_bytes_per_second in BYTES_PER_SECOND,
        }

        let tiles = self.tiles_per_ipu.saturating_mul(self.ipus);
        within("tiles_per_ipu × ipus", tiles as u64, TILES)
    }
}

fn within(name: &str, value: u64, range: RangeInclusive<u64>) -> Result<(), String> {
    if range.contains(&value) {
        return Ok(());
    }
    let (least, most) = range.into_inner();
    Err(format!(
        "`{name}` is {value}, and must be from {least} to {most}"
    ))
}
