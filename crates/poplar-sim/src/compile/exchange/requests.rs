//! The blocks of elements that tiles want in one exchange, and who wants each.
//!
//! Any number of tiles can listen to one sender, so those that want the same block share one
//! multicast. Requests are kept in the order they were first made, which is the order in which the
//! senders serve them.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::ids::{TileId, VariableId};
use crate::strided::Block;

/// Distinct elements of a variable.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Elements {
    pub(super) variable: VariableId,
    pub(super) addresses: Block<1>,
    pub(super) element_size: u8,
}

pub(super) struct Request {
    pub(super) elements: Elements,
    /// A tile is here as often as it asked.
    pub(super) receivers: SmallVec<[TileId; 2]>,
}

#[derive(Default)]
pub(super) struct Requests {
    list: Vec<Request>,
    positions: FxHashMap<Elements, usize>,
}

impl Requests {
    pub(super) fn add(&mut self, elements: Elements, receiver: TileId) {
        let position = match self.positions.entry(elements) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(new) => {
                self.list.push(Request {
                    elements: new.key().clone(),
                    receivers: SmallVec::new(),
                });
                *new.insert(self.list.len() - 1)
            }
        };
        self.list[position].receivers.push(receiver);
    }

    pub(super) fn take(&mut self) -> Vec<Request> {
        std::mem::take(self).list
    }
}
