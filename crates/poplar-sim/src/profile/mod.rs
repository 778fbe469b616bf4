//! Where a graph's data lies, what its tiles hold, and where the cycles of a run went.
//!
//! A profile holds no wall-clock time, so the same run always gives the same bytes. A loop's steps
//! appear once, with their counts. Cycles are tile cycles.
//!
//! It is plain data. The compiler fills in placement and memory, and the engine adds cycles and
//! traffic; this module knows neither, and only prints, groups, saves and loads.

pub(crate) mod blocks;
pub mod display;
mod dump;
mod file;
mod fold;
mod groups;
mod layers;
mod mapping;
mod memory;
mod replace;
mod summary;
mod time;
mod traffic;
mod validate;

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

pub use self::file::ReadError;
pub use self::groups::{Balance, StepGroup, VariableGroup};
pub use self::layers::Layer;
pub use self::mapping::{Mapping, Pattern, Spread};
use self::memory::TilePeaks;
pub use self::memory::{Memory, TileMemory};
pub use self::time::{Bar, ChipTime, Cycles, Lane};
pub use self::traffic::{ChipTraffic, Link, Traffic};
use crate::dtype::DType;

/// The profile of one run, from [`Engine::profile`](crate::Engine::profile).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Profile {
    /// The version of the format.
    pub version: u32,
    /// The machine.
    pub target: Machine,
    /// The tiles that hold a variable or a vertex.
    pub tiles_used: usize,
    /// The vertices of the compute sets that the programs execute.
    pub vertices: usize,
    /// The time of the run. Where chips overlap, its parts are those of the critical path: the
    /// chain of steps that the end of the run waited for.
    pub cycles: Cycles,
    /// That time without the transfers to and from the host.
    #[serde(default)]
    pub device_cycles: u64,
    /// The bytes that tiles received from other tiles.
    pub exchange_bytes: u64,
    /// The bytes that went to or came from the host.
    pub host_bytes: u64,
    /// The fullest tile.
    pub memory: Memory,
    /// Totals for each tile.
    pub tiles: Tiles,
    /// The variables that are used, in the order they were made.
    pub variables: Vec<Variable>,
    /// Host writes, then the programs' steps in the order they are written, then host reads.
    pub steps: Vec<Step>,
    /// The loops, each before those inside it.
    pub loops: Vec<Loop>,
    /// Who sent to whom.
    pub traffic: Traffic,
}

impl Profile {
    /// Whether every tile has the memory that it needs. If not, this came from
    /// [`Error::profile`](crate::Error::profile).
    pub fn fits(&self) -> bool {
        self.memory.max_tile_bytes <= self.target.bytes_per_tile
    }

    /// Whether any step ran. If none did, there is placement and memory, but no cycles or traffic.
    pub fn has_run(&self) -> bool {
        self.steps.iter().any(|step| step.executions > 0)
    }

    /// The name of the step at which memory peaks.
    pub fn peak_step_name(&self) -> &str {
        self.steps
            .get(self.memory.peak_step)
            .map_or("the start", |step| &step.name)
    }
}

/// What it takes to read a profile, out of a [`TargetSpec`](crate::TargetSpec). The rest is left
/// out, so that the cost model can change while the format does not.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Machine {
    /// The target's name.
    pub name: String,
    /// Whether it is the computer that ran the simulator. Its memory, its clock and its cycles are
    /// then round figures that steer planners, and no facts.
    #[serde(default)]
    pub is_host: bool,
    /// Tiles on each chip.
    pub tiles_per_ipu: usize,
    /// Chips.
    pub ipus: usize,
    /// The memory of a tile, code included.
    pub bytes_per_tile: u64,
    /// Tile cycles a second.
    pub clock_hz: u64,
}

impl Machine {
    /// The tiles of all chips.
    pub fn num_tiles(&self) -> usize {
        self.tiles_per_ipu * self.ipus
    }

    /// How long some cycles take.
    pub fn seconds(&self, cycles: u64) -> f64 {
        cycles as f64 / self.clock_hz as f64
    }
}

/// Adds `each × times` to a count. Counts saturate, since a loop may run any number of times.
pub(crate) fn accumulate(total: &mut u64, each: u64, times: u64) {
    *total = total.saturating_add(each.saturating_mul(times));
}

/// Totals for each tile, up to the highest in use.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Tiles {
    /// Its peak memory.
    pub memory_bytes: Vec<u64>,
    /// Its own time in vertices and local copies.
    pub compute_cycles: Vec<u64>,
    /// Its own time sending or receiving.
    pub exchange_cycles: Vec<u64>,
    /// What it sent. A multicast counts once.
    pub sent_bytes: Vec<u64>,
    /// What it received.
    pub received_bytes: Vec<u64>,
    /// The parts of its peak memory, which [`Profile::tile_memory`] gives.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) peaks: Option<TilePeaks>,
}

/// A variable or a constant.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Variable {
    /// Its path.
    pub name: String,
    /// The [layer](crate::Graph::layer) that it belongs to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub layer: Option<String>,
    /// Its type.
    pub dtype: DType,
    /// Its shape.
    pub shape: Vec<usize>,
    /// The steps at which it takes memory, or `None` if it always does.
    pub live: Option<Vec<Range<usize>>>,
    /// The tile of each element.
    pub mapping: Mapping,
}

impl Variable {
    /// The memory that some elements take on a tile, where each variable's share starts on a word.
    pub(crate) fn share_bytes(dtype: DType, elements: usize) -> u64 {
        const WORD_BYTES: u64 = 4;
        (elements as u64 * dtype.size() as u64).next_multiple_of(WORD_BYTES)
    }

    /// Whether it takes memory at a step.
    pub fn is_live_at(&self, step: usize) -> bool {
        self.live
            .as_ref()
            .is_none_or(|ranges| ranges.iter().any(|range| range.contains(&step)))
    }
}

/// What a step does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum StepKind {
    /// Executes a compute set, with the exchange around it.
    Compute,
    /// Copies between tensors.
    Copy,
    /// Tests a predicate, reads the cycle counter, or saves or restores floating-point behaviour.
    Control,
    /// Takes data from the host.
    HostWrite,
    /// Gives data to the host.
    HostRead,
}

impl fmt::Display for StepKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Compute => "compute",
            Self::Copy => "copy",
            Self::Control => "control",
            Self::HostWrite => "host-write",
            Self::HostRead => "host-read",
        })
    }
}

/// A step of a program. Cycles and moved bytes are totals over its executions.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Step {
    /// The path of its compute set, handle or predicate. A copy is `to ← from`.
    pub name: String,
    /// The [layer](crate::Graph::layer) that it belongs to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub layer: Option<String>,
    /// What it does.
    pub kind: StepKind,
    /// The codelets of its vertices.
    pub codelets: Vec<String>,
    /// Its vertices.
    pub vertices: usize,
    /// How often it ran.
    pub executions: u64,
    /// Its time on its busiest chip. There, each execution lasts as long as its slowest tile.
    pub cycles: Cycles,
    /// Its time on each chip that takes part, in order.
    #[serde(default)]
    pub chips: Vec<ChipTime>,
    /// How much of its sync and exchange is owed to the links between chips.
    #[serde(default)]
    pub link_cycles: u64,
    /// The link that it occupied for longest, if its data left a chip.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub busiest_link: Option<Link>,
    /// What tiles received from other tiles.
    pub exchange_bytes: u64,
    /// The multiply-adds of its matrix products and convolutions.
    #[serde(default)]
    pub multiply_adds: u64,
    /// The cycles that those would take on all of one chip's matrix units, at their peak rate.
    #[serde(default)]
    pub peak_cycles: u64,
    /// The tiles that compute, send or receive.
    pub active_tiles: usize,
    /// The tile that was busy for longest.
    pub slowest_tile: usize,
    /// That tile's own cycles of compute and exchange.
    pub slowest_tile_cycles: u64,
    /// The mean of that over the active tiles.
    pub mean_tile_cycles: u64,
    /// The memory of the tile that is fullest at this step.
    pub max_tile_bytes: u64,
}

impl Step {
    /// Whether the links between chips held it up for longer than its slowest tile did.
    pub fn waits_for_link(&self) -> bool {
        self.link_cycles > self.slowest_tile_cycles
    }
}

/// A loop of a program.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Loop {
    /// Its steps, with those of its condition.
    pub steps: Range<usize>,
    /// How often its body ran, in all.
    pub iterations: u64,
}
