//! How an error points at one vertex.

use crate::profile::display::Name;

/// Names one vertex in an error.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VertexName {
    /// The path of its compute set.
    pub compute_set: String,
    /// Its codelet.
    pub codelet: &'static str,
    /// Its position among the vertices of the compute set, in the order they were added.
    pub index: usize,
    /// Its tile.
    pub tile: usize,
}

impl std::fmt::Display for VertexName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self {
            compute_set,
            codelet,
            index,
            tile,
        } = self;
        write!(
            f,
            "vertex {index} of `{}`, {codelet} on tile {tile}",
            Name(compute_set)
        )
    }
}
