//! Typed numbers for the things that a graph and its executable are made of.
//!
//! Each kind of thing lies in one flat array, and others refer to it by its position there. The
//! array is a [`TiVec`](typed_index_collections::TiVec) that only its own kind of id can index, so
//! a tile is never taken for a variable.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub(crate) struct $name(u32);

        impl $name {
            #[inline(always)]
            pub(crate) const fn new(index: usize) -> Self {
                Self(index as u32)
            }

            #[inline(always)]
            pub(crate) const fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl From<usize> for $name {
            #[inline(always)]
            fn from(index: usize) -> Self {
                Self::new(index)
            }
        }

        impl From<$name> for usize {
            #[inline(always)]
            fn from(id: $name) -> Self {
                id.index()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    )*};
}

ids! {
    /// A variable or a constant of a graph.
    VariableId,
    /// A tile of the whole target, whichever virtual graph named it.
    TileId,
    /// A chip of the target.
    ChipId,
    /// A compute set of a graph.
    ComputeSetId,
    /// One of the codelets that a compute set uses.
    CodeletId,
    /// A host write, a host read or a stream of a graph.
    PortId,
    /// An array in the engine's memory: a variable, or a staging buffer.
    BufferId,
    /// A superstep of an executable.
    StepId,
    /// An instruction of an executable's control program.
    InstructionId,
}

impl VariableId {
    /// The buffer that holds the variable. Variables are the first buffers, in the same order.
    #[inline(always)]
    pub(crate) const fn buffer(self) -> BufferId {
        BufferId(self.0)
    }
}

impl BufferId {
    /// In a move, the host's array of the transfer under way.
    pub(crate) const HOST: Self = Self(u32::MAX);
    /// In a field, no buffer at all: the field is empty, or is scratch.
    pub(crate) const NOWHERE: Self = Self(u32::MAX - 1);
}

impl InstructionId {
    /// The instruction that is written after this one.
    #[inline(always)]
    pub(crate) const fn next(self) -> Self {
        Self(self.0 + 1)
    }

    /// The instruction that is written before this one, which must not be the first.
    pub(crate) const fn previous(self) -> Self {
        Self(self.0 - 1)
    }
}

/// Tells graphs apart, so that one never takes another's tensors or handles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct GraphId(u64);

impl GraphId {
    /// An id that no other graph of this process has.
    pub(crate) fn unique() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}
