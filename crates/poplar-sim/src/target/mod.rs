//! The machines that a graph can be planned for.
//!
//! `spec` has the figures of each machine, with their sources, and `prices` turns those into the
//! cycles of a compute set, an exchange or a transfer. `ladder` says how chips are joined, and
//! `file` reads figures from TOML.

#[cfg(feature = "toml")]
mod file;
pub(crate) mod ladder;
mod prices;
mod spec;

use std::num::NonZero;
use std::ops::Deref;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

pub use self::prices::LinkLoad;
pub(crate) use self::prices::{COUNTER_READ_CYCLES, Crossing, ExchangePrice, Pace};
pub use self::spec::{TargetKind, TargetSpec};
use crate::dtype::DType;
use crate::error::{Error, Result};

/// A machine: a [`TargetSpec`] that has been checked. Read its figures through the spec's fields.
///
/// ```
/// use poplar_sim::Target;
///
/// let target = Target::mk2().with_tiles(64)?.with_ipus(2)?;
/// assert_eq!(target.num_tiles(), 128);
/// assert_eq!(target.workers, 6);
/// # Ok::<(), poplar_sim::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "TargetSpec")]
pub struct Target(TargetSpec);

impl Target {
    /// The names that [`Target::named`] knows.
    pub const NAMES: [&str; 4] = ["host", "mk1", "mk2", "bow"];

    /// The GC2: 1,216 tiles of 256 KiB.
    pub fn mk1() -> Self {
        Self(TargetSpec::mk1())
    }

    /// The GC200: 1,472 tiles of 624 KiB.
    pub fn mk2() -> Self {
        Self(TargetSpec::mk2())
    }

    /// The Mk2 at a higher clock.
    pub fn bow() -> Self {
        Self(TargetSpec::bow())
    }

    /// This computer: one large tile, with one worker, for each thread.
    pub fn host() -> Self {
        Self(TargetSpec::host(host_threads()))
    }

    /// The target with one of [`Target::NAMES`].
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "host" => Some(Self::host()),
            "mk1" => Some(Self::mk1()),
            "mk2" => Some(Self::mk2()),
            "bow" => Some(Self::bow()),
            _ => None,
        }
    }

    /// The same machine with some of its figures changed.
    ///
    /// ```
    /// use poplar_sim::Target;
    ///
    /// let wide = Target::mk2().with_figures(|spec| spec.exchange_bytes_per_cycle = 8)?;
    /// assert!(wide.exchange_cycles(4096) < Target::mk2().exchange_cycles(4096));
    /// assert!(Target::mk2().with_figures(|spec| spec.workers = 0).is_err());
    /// # Ok::<(), poplar_sim::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a figure is then out of range. The message names it.
    pub fn with_figures(mut self, change: impl FnOnce(&mut TargetSpec)) -> Result<Self> {
        change(&mut self.0);
        self.0.try_into()
    }

    /// The same machine with this many tiles on each chip.
    ///
    /// # Errors
    /// If that makes no tiles, or more than [`MAX_TILES`](crate::limits::MAX_TILES).
    pub fn with_tiles(self, tiles_per_ipu: usize) -> Result<Self> {
        self.with_figures(|spec| spec.tiles_per_ipu = tiles_per_ipu)
    }

    /// The same machine with this many chips.
    ///
    /// # Errors
    /// As [`Target::with_tiles`].
    pub fn with_ipus(self, ipus: usize) -> Result<Self> {
        self.with_figures(|spec| spec.ipus = ipus)
    }

    /// The tiles of all chips. Tile `t` is on chip `t / tiles_per_ipu`.
    pub fn num_tiles(&self) -> usize {
        self.tiles_per_ipu * self.ipus
    }

    /// Whether this describes the computer that runs the simulator.
    pub fn is_host(&self) -> bool {
        self.kind == TargetKind::Host
    }

    /// The elements that one instruction handles.
    pub fn vector_width(&self, dtype: DType) -> usize {
        (self.vector_bytes / dtype.size()).max(1)
    }

    /// The multiply-adds that a tile's matrix unit does in a cycle, at best. It has no rate of its
    /// own for types other than `float16`, so they are measured against that of `float32`.
    pub fn matrix_rate(&self, dtype: DType) -> u64 {
        match dtype {
            DType::F16 => self.matrix_f16_rate,
            _ => self.matrix_f32_rate,
        }
    }

    /// How many times dearer arithmetic on a type is than on the 32-bit type of its kind, for want
    /// of an instruction. It is 1 on `host`, which has them all.
    ///
    /// ```
    /// use poplar_sim::{DType, Target};
    ///
    /// assert_eq!(Target::mk2().slowdown(DType::F16), 1);
    /// assert_eq!(Target::mk2().slowdown(DType::F64), 40);
    /// assert_eq!(Target::host().slowdown(DType::F64), 1);
    /// ```
    pub fn slowdown(&self, dtype: DType) -> u64 {
        match self.kind {
            TargetKind::Ipu => dtype.ipu_slowdown(),
            TargetKind::Host => 1,
        }
    }

    /// The bytes of a tile that are left for variables, buffers and vertex state.
    pub fn usable_bytes_per_tile(&self) -> u64 {
        self.bytes_per_tile.saturating_sub(self.reserved_bytes())
    }

    /// What each tile in use keeps for code and stacks.
    pub(crate) fn reserved_bytes(&self) -> u64 {
        self.code_bytes + self.stack_bytes * self.workers as u64
    }
}

impl Deref for Target {
    type Target = TargetSpec;

    fn deref(&self) -> &TargetSpec {
        &self.0
    }
}

impl TryFrom<TargetSpec> for Target {
    type Error = Error;

    fn try_from(spec: TargetSpec) -> Result<Self> {
        spec.check().map_err(Error::Target)?;
        Ok(Self(spec))
    }
}

/// The threads that this process can run at once. Finding out reads files, so it is done once.
pub(crate) fn host_threads() -> usize {
    static THREADS: OnceLock<usize> = OnceLock::new();
    let count = || std::thread::available_parallelism().map_or(1, NonZero::get);
    *THREADS.get_or_init(|| count().min(crate::limits::MAX_THREADS))
}
