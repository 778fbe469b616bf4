//! Scopes: a graph seen under a name, or through some of its tiles.
//!
//! A [`Scope`] borrows the graph, changes its name prefix or its window of tiles, and puts them
//! back when it is dropped. An operation therefore takes a plain `&mut Graph`, and works in any
//! scope.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Graph;
use crate::error::{Error, Result, require};
use crate::ids::TileId;
use crate::target::Target;

/// The tiles of a virtual graph.
pub(super) struct Window {
    /// What planners see: one chip with as many tiles as the window has.
    pub(super) target: Target,
    /// The tile that each number of the window stands for.
    device_tiles: Vec<TileId>,
    /// The inverse of `device_tiles`.
    numbers: FxHashMap<TileId, usize>,
}

/// A [`Graph`] with a name prefix or a subset of tiles in force, until this is dropped.
pub struct Scope<'a> {
    graph: &'a mut Graph,
    outer_prefix: String,
    outer_layer: Option<Arc<str>>,
    outer_window: Option<Arc<Window>>,
}

impl Graph {
    /// Puts `name/` before the names of all that is added through the result. Each operation opens
    /// one, so that profiles can total costs by operation.
    pub fn scope(&mut self, name: &str) -> Scope<'_> {
        let prefix = self.path(name) + "/";
        let outer_prefix = std::mem::replace(&mut self.prefix, prefix);
        Scope {
            outer_prefix,
            outer_layer: self.layer.clone(),
            outer_window: self.window.clone(),
            graph: self,
        }
    }

    /// A [scope](Self::scope) that is one layer of a network. Its steps and variables carry the
    /// name as it is given, and a profile totals their costs by it. A copy belongs to the layer of
    /// its destination.
    ///
    /// ```
    /// use poplar_sim::prelude::*;
    ///
    /// let mut graph = Graph::new(Target::mk2());
    /// let x = graph.scalar_constant("x", 1.0f32, 0)?;
    /// let y = graph.layer("/encoder/dense").variable_on::<f32>("y", [], 1)?;
    ///
    /// let profile = graph.compile(Program::copy(&x, &y))?.profile();
    /// assert_eq!(profile.steps[0].name, "encoder/dense/y ← x");
    /// assert_eq!(profile.steps[0].layer.as_deref(), Some("/encoder/dense"));
    /// # Ok::<(), poplar_sim::Error>(())
    /// ```
    pub fn layer(&mut self, name: &str) -> Scope<'_> {
        let mut scope = self.scope(name.trim_matches('/'));
        scope.layer = Some(name.into());
        scope
    }

    /// A virtual graph: the same graph seen through some tiles, renumbered from 0. Operations that
    /// are called on it stay on those tiles, and reading a mapping that leaves them is an error.
    ///
    /// ```
    /// use poplar_sim::{Graph, Target};
    ///
    /// let mut graph = Graph::new(Target::mk2());
    /// let x = graph.variable::<f32>("x", [4096])?;
    /// graph.on_tiles(100..104)?.map_linearly(&x)?;
    /// assert_eq!(graph.tile_mapping(&x)?[103], [3072..4096]);
    /// # Ok::<(), poplar_sim::Error>(())
    /// ```
    ///
    /// # Errors
    /// If there are no tiles, or one is repeated or out of range.
    pub fn on_tiles(&mut self, tiles: impl IntoIterator<Item = usize>) -> Result<Scope<'_>> {
        let mut device_tiles = Vec::new();
        let mut numbers = FxHashMap::default();
        for tile in tiles {
            let device_tile = self.device_tile("on_tiles", tile)?;
            let earlier = numbers.insert(device_tile, device_tiles.len());
            require!(earlier.is_none(), "on_tiles", "tile {tile} is repeated");
            device_tiles.push(device_tile);
        }
        require!(!device_tiles.is_empty(), "on_tiles", "there are no tiles");

        let one_chip = self.device.clone().with_ipus(1)?;
        let window = Window {
            target: one_chip.with_tiles(device_tiles.len())?,
            device_tiles,
            numbers,
        };
        let outer_window = self.window.replace(Arc::new(window));
        Ok(Scope {
            outer_prefix: self.prefix.clone(),
            outer_layer: self.layer.clone(),
            outer_window,
            graph: self,
        })
    }

    /// The tile that a number means in the current virtual graph.
    pub(super) fn device_tile(&self, operation: &'static str, tile: usize) -> Result<TileId> {
        let tiles = self.target().num_tiles();
        require!(
            tile < tiles,
            operation,
            "there is no tile {tile}: the target has {tiles}"
        );
        Ok(match &self.window {
            Some(window) => window.device_tiles[tile],
            None => TileId::new(tile),
        })
    }

    /// The number in the current virtual graph of a tile that holds part of `variable`.
    pub(super) fn tile_number(&self, device_tile: TileId, variable: &str) -> Result<usize> {
        let Some(window) = &self.window else {
            return Ok(device_tile.index());
        };
        window.numbers.get(&device_tile).copied().ok_or_else(|| {
            let reason = format!(
                "part of `{variable}` is on tile {device_tile}, outside this virtual graph"
            );
            Error::argument("tile mapping", reason)
        })
    }
}

impl Deref for Scope<'_> {
    type Target = Graph;

    fn deref(&self) -> &Graph {
        self.graph
    }
}

impl DerefMut for Scope<'_> {
    fn deref_mut(&mut self) -> &mut Graph {
        self.graph
    }
}

impl Drop for Scope<'_> {
    fn drop(&mut self) {
        self.graph.prefix = std::mem::take(&mut self.outer_prefix);
        self.graph.layer = self.outer_layer.take();
        self.graph.window = self.outer_window.take();
    }
}
