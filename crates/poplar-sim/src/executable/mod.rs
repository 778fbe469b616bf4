//! A compiled graph: flat, resolved and immutable. The compiler writes it and the engine runs it,
//! and it knows neither.
//!
//! ```text
//! code        instructions with jumps          0 repeat 3   1 run ─┐   2 back to 1   3 exit
//! steps       moves in, vertices, moves out    ◀───────────────────┘
//! buffers     arrays in one arena, which the moves and the vertices' fields point into
//! ports       the host's ways in and out, each with a step that transfers it
//! ```
//!
//! The engine keeps each variable as one array, whatever its tiles, so a vertex can read a
//! contiguous edge where it lies even if the model exchanges it. What the tiles would do is
//! recorded beside that, in each step's [`StepCost`]. Offsets and lengths count elements of their
//! buffer.

mod code;
mod cost;
mod listing;
mod step;
mod verify;
pub(crate) mod workers;

use std::ops::Range;
use std::sync::Arc;

use typed_index_collections::TiVec;

pub(crate) use self::code::{Code, ControlElement, Instruction, Opcode};
pub(crate) use self::cost::{ChipCost, GroupTraffic, Meeting, StepCost, TileCost};
pub(crate) use self::step::{
    CallDetail, Compute, Effect, FROM, Move, Moves, Schedule, Superstep, TO, TransferArray, Use,
};
pub(crate) use self::verify::Verified;
use crate::dtype::DType;
use crate::error::UnusedWriter;
use crate::graph::InitialValue;
use crate::ids::{BufferId, GraphId, InstructionId, PortId, StepId, VariableId};
use crate::profile::Profile;
use crate::target::Target;
use crate::tensor::view::PerAxis;

/// What a graph was compiled to, from [`Engine::executable`](crate::Engine::executable). Print it
/// to see its buffers, control flow, moves and vertices, in the graph's own names.
///
/// `{}` shows only the ends of each long list, so a graph on 1,472 tiles prints as briefly as one
/// on five. `{:#}` leaves nothing out. The text is for people, and may change between releases.
///
/// ```
/// use poplar_sim::prelude::*;
///
/// let mut graph = Graph::new(Target::mk2());
/// let x = graph.variable_on::<f32>("x", [4], 0)?;
/// let y = graph.variable_on::<f32>("y", [4], 1)?;
/// graph.host_write("x", &x)?;
///
/// let engine = graph.compile(Program::copy(&x.reverse(0)?, &y))?;
/// let listing = engine.executable().to_string();
/// assert!(listing.contains("move y[0] ← x[3], 4 times by (+1, -1)"));
/// # Ok::<(), poplar_sim::Error>(())
/// ```
pub struct Executable {
    pub(crate) graph: GraphId,
    pub(crate) target: Target,
    pub(crate) strict: bool,
    /// The graph's variables first, then staging buffers.
    pub(crate) buffers: TiVec<BufferId, Buffer>,
    pub(crate) variables: TiVec<VariableId, VariableInfo>,
    pub(crate) arena_bytes: usize,
    /// The most scratch that one vertex needs.
    pub(crate) scratch_bytes: usize,
    pub(crate) steps: TiVec<StepId, Superstep>,
    pub(crate) code: Code,
    pub(crate) ports: TiVec<PortId, PortInfo>,
    /// For each program, the ports that a run must have data for.
    pub(crate) needs: Vec<Vec<PortId>>,
    /// The profile of a run in which nothing was executed.
    pub(crate) blank_profile: Profile,
    /// What each step of that profile stands for.
    pub(crate) occurrences: Vec<Occurrence>,
}

impl Executable {
    /// The variables that have no storage of their own.
    pub(crate) fn borrowed_variables(&self) -> impl Iterator<Item = VariableId> {
        self.ports.iter().filter_map(PortInfo::borrowed_variable)
    }

    /// One more than the highest chip with a variable or a vertex.
    pub(crate) fn chips_in_use(&self) -> usize {
        let tiles_in_use = self.blank_profile.tiles.memory_bytes.len();
        tiles_in_use.div_ceil(self.target.tiles_per_ipu)
    }

    /// About how much memory the executable itself takes.
    pub(crate) fn table_bytes(&self) -> usize {
        /// Names, mappings, parameters and the spare room of vectors are not counted one by one.
        /// With them, a graph takes up to about this many times its tables.
        const OVERHEAD: usize = 3;

        let steps: usize = self.steps.iter().map(Superstep::table_bytes).sum();
        let initial = self.variables.iter().flat_map(|variable| &variable.initial);
        let initial: usize = initial.map(InitialValue::bytes).sum();
        let variables = size_of_val(&self.variables.raw[..]) + size_of_val(&self.buffers.raw[..]);
        OVERHEAD * (size_of::<Self>() + steps + variables) + initial
    }
}

/// An array of the engine's memory.
#[derive(Clone, Copy)]
pub(crate) struct Buffer {
    /// In bytes from the start of the arena. Buffers that are never live together may overlap.
    pub(crate) start: usize,
    pub(crate) len: usize,
    pub(crate) element_size: u8,
    /// The variable that this is, or whose elements it stages.
    pub(crate) variable: VariableId,
}

impl Buffer {
    pub(crate) fn bytes(&self) -> usize {
        self.len * usize::from(self.element_size)
    }
}

pub(crate) struct VariableInfo {
    pub(crate) name: String,
    pub(crate) dtype: DType,
    pub(crate) shape: PerAxis,
    pub(crate) initial: Vec<InitialValue>,
    pub(crate) life: Life,
    /// A likely reason, should a read find part of it undefined.
    pub(crate) unused_writer: Option<UnusedWriter>,
}

/// When a variable takes memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Life {
    Always,
    /// Ascending ranges of instructions. There are none for a variable that nothing uses.
    During(Arc<[Range<InstructionId>]>),
}

impl Life {
    pub(crate) fn includes(&self, instruction: InstructionId) -> bool {
        match self {
            Self::Always => true,
            Self::During(ranges) => ranges.iter().any(|range| range.contains(&instruction)),
        }
    }

    pub(crate) fn is_unused(&self) -> bool {
        matches!(self, Self::During(ranges) if ranges.is_empty())
    }
}

pub(crate) struct PortInfo {
    pub(crate) name: String,
    pub(crate) dtype: DType,
    pub(crate) shape: Vec<usize>,
    pub(crate) is_input: bool,
    /// The transfer of a host write or read. Streams have theirs in the code.
    pub(crate) step: Option<StepId>,
    /// The variable whose storage the host's own array can replace for one run.
    pub(crate) lendable: Option<VariableId>,
    /// Whether that variable has no storage of its own, and only ever is the host's array.
    pub(crate) is_borrowed: bool,
}

impl PortInfo {
    pub(crate) fn borrowed_variable(&self) -> Option<VariableId> {
        self.lendable.filter(|_| self.is_borrowed && self.is_input)
    }

    pub(crate) fn bytes(&self) -> usize {
        self.shape.iter().product::<usize>() * self.dtype.size()
    }
}

/// One place at which a superstep runs. A profile has a step for each, so a compute set that is
/// executed from two places appears twice.
#[derive(Clone, Copy)]
pub(crate) struct Occurrence {
    pub(crate) step: StepId,
    pub(crate) site: Site,
}

/// What starts a superstep, and so what the engine counts.
#[derive(Clone, Copy)]
pub(crate) enum Site {
    Instruction(InstructionId),
    Port(PortId),
}
