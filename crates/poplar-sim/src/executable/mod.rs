//! A compiled graph: flat, resolved and immutable.
//!
//! The engine keeps each variable as one array, whatever its tiles, so a vertex can read a contiguous
//! edge where it lies even if the model exchanges it. What the tiles would do is recorded beside that, in
//! each step's [`StepCost`]. Offsets and lengths count elements of their buffer.

mod code;
mod cost;
mod step;

use std::ops::Range;

pub(crate) use self::code::*;
pub(crate) use self::cost::*;
pub(crate) use self::step::*;
use crate::graph::GraphId;
use crate::{DType, Profile, Target};

pub(crate) struct Executable {
    pub(crate) graph: GraphId,
    pub(crate) target: Target,
    pub(crate) strict: bool,
    /// The graph's variables first, then staging buffers.
    pub(crate) buffers: Vec<Buffer>,
    pub(crate) variables: Vec<VariableInfo>,
    pub(crate) arena_bytes: usize,
    /// The most scratch that one vertex needs.
    pub(crate) scratch_bytes: usize,
    pub(crate) steps: Vec<Step>,
    pub(crate) code: Code,
    pub(crate) ports: Vec<PortInfo>,
    /// For each program, the ports that a run must have data for.
    pub(crate) needs: Vec<Vec<usize>>,
    /// The profile of a run in which nothing was executed.
    pub(crate) blank_profile: Profile,
    /// For each step of the profile, what it counts.
    pub(crate) profiled: Vec<Counted>,
}

impl Executable {
    /// The variables that have no storage of their own.
    pub(crate) fn borrowed_variables(&self) -> impl Iterator<Item = u32> {
        self.ports.iter().filter_map(PortInfo::borrowed_variable)
    }

    /// About how much memory the executable itself takes.
    pub(crate) fn table_bytes(&self) -> usize {
        /// Names, mappings, parameters and the spare room of vectors are not counted one by one.
        /// With them, a graph takes up to about this many times its tables.
        const OVERHEAD: usize = 3;

        let of_step = |step: &Step| {
            let compute = &step.compute;
            size_of::<Step>()
                + size_of_val(&step.before.list[..])
                + size_of_val(&step.after.list[..])
                + size_of_val(&compute.calls[..])
                + size_of_val(&compute.details[..])
                + size_of_val(&compute.slots[..])
                + size_of_val(&compute.strips[..])
                + size_of_val(&step.cost.tiles[..])
        };
        let steps: usize = self.steps.iter().map(of_step).sum();
        let initial = self.variables.iter().flat_map(|variable| &variable.initial);
        let initial: usize = initial.map(|(_, bytes)| bytes.len()).sum();
        let variables = size_of_val(&self.variables[..]) + size_of_val(&self.buffers[..]);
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
    pub(crate) variable: u32,
}

impl Buffer {
    pub(crate) fn bytes(&self) -> usize {
        self.len * usize::from(self.element_size)
    }
}

/// In a [`Move`], the host's array of the transfer under way.
pub(crate) const HOST: u32 = u32::MAX;
/// In a [`Slot`] or a [`Strip`], no memory at all.
pub(crate) const NOWHERE: u32 = u32::MAX - 1;

pub(crate) struct VariableInfo {
    pub(crate) name: String,
    pub(crate) initial: Vec<(usize, Vec<u8>)>,
    pub(crate) life: Life,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Life {
    Always,
    /// Ascending ranges of instructions. None, for a variable that nothing uses.
    During(std::sync::Arc<[Range<u32>]>),
}

impl Life {
    pub(crate) fn includes(&self, instruction: u32) -> bool {
        match self {
            Self::Always => true,
            Self::During(ranges) => ranges.iter().any(|range| range.contains(&instruction)),
        }
    }
}

pub(crate) struct PortInfo {
    pub(crate) name: String,
    pub(crate) dtype: DType,
    pub(crate) shape: Vec<usize>,
    pub(crate) is_input: bool,
    /// The transfer of a host write or read. Streams have theirs in the code.
    pub(crate) step: Option<usize>,
    /// The variable whose storage the host's own array can replace for one run.
    pub(crate) lendable: Option<u32>,
    /// Whether that variable has no storage of its own, and only ever is the host's array.
    pub(crate) is_borrowed: bool,
}

impl PortInfo {
    pub(crate) fn borrowed_variable(&self) -> Option<u32> {
        self.lendable.filter(|_| self.is_borrowed && self.is_input)
    }

    pub(crate) fn bytes(&self) -> usize {
        self.shape.iter().product::<usize>() * self.dtype.size()
    }
}

/// What the counts of a profile's step come from.
#[derive(Clone, Copy)]
pub(crate) enum Counted {
    Instruction(usize),
    Port(usize),
}
