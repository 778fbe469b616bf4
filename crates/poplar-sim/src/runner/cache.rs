//! The graphs that a runner used last, within a limit on their bytes.
//!
//! A call nearly always wants the graph that the last one did, or one of a handful. So the cache is
//! a list in order of use, searched from the latest, and nothing is hashed.

use std::any::Any;

use super::compiled::Compiled;
use crate::engine::raw::AnyView;

/// The most graphs, however small they are. It keeps a search that finds none short.
const MAX_GRAPHS: usize = 1024;

pub(super) struct Cache {
    /// The latest is last.
    entries: Vec<Entry>,
    bytes: usize,
    limit: usize,
}

struct Entry {
    operation: Box<dyn Any + Send + Sync>,
    compiled: Box<Compiled>,
    bytes: usize,
}

impl Entry {
    fn is_of<O: PartialEq + 'static>(&self, operation: &O) -> bool {
        self.operation.downcast_ref() == Some(operation)
    }
}

impl Cache {
    pub(super) fn new(limit: usize) -> Self {
        Self {
            entries: Vec::new(),
            bytes: 0,
            limit,
        }
    }

    pub(super) fn set_limit(&mut self, limit: usize) {
        self.limit = limit;
        self.evict();
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    /// From the oldest to the latest.
    pub(super) fn graphs(&self) -> impl DoubleEndedIterator<Item = &Compiled> {
        self.entries.iter().map(|entry| &*entry.compiled)
    }

    pub(super) fn latest_mut(&mut self) -> Option<&mut Compiled> {
        self.entries.last_mut().map(|entry| &mut *entry.compiled)
    }

    /// Whether it has a graph of this operation, for any inputs.
    pub(super) fn knows<O: PartialEq + 'static>(&self, operation: &O) -> bool {
        self.entries.iter().any(|entry| entry.is_of(operation))
    }

    /// Makes a graph that serves this call the latest. Returns whether there is one.
    pub(super) fn select<O: PartialEq + 'static>(
        &mut self,
        operation: &O,
        inputs: &[AnyView<'_>],
    ) -> bool {
        let serves =
            |entry: &Entry| entry.compiled.signature.takes(inputs) && entry.is_of(operation);
        let Some(found) = self.entries.iter().rposition(serves) else {
            return false;
        };
        self.entries[found..].rotate_left(1);
        true
    }

    /// Adds the latest graph.
    pub(super) fn insert<O: Clone + Send + Sync + 'static>(
        &mut self,
        operation: &O,
        compiled: Compiled,
    ) {
        let bytes = compiled.bytes();
        self.bytes += bytes;
        self.entries.push(Entry {
            operation: Box::new(operation.clone()),
            compiled: Box::new(compiled),
            bytes,
        });
        self.evict();
    }

    /// Drops the oldest graphs until the rest are within the limits. The latest always stays.
    fn evict(&mut self) {
        while self.entries.len() > 1 && (self.bytes > self.limit || self.entries.len() > MAX_GRAPHS)
        {
            self.bytes -= self.entries.remove(0).bytes;
        }
    }
}
