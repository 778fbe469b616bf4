//! How a product is shared out: its blocks, and the tile and the round of each.
//!
//! The output is cut into *blocks*, and the channels that each sum runs over into *chunks*. One
//! vertex multiplies one chunk for one block. If there are several chunks, the same tiles then
//! exchange their partial sums, and each adds up some of the block's rows.
//!
//! ```text
//!   tile       0    1    2    3    4    5    6    7
//!   chunk      0    0    1    1    0    0    1    1
//!   round 0    b0   b1   b0   b1   b2   b3   b2   b3
//!   round 1    b4   b5   b4   b5   b6   b7   b6   b7
//! ```
//!
//! Blocks are numbered with their columns fastest and placed in pairs, so the two tiles that share
//! a bus want the same part of the left operand, which lets the exchange send it at twice the rate.
//! A block's partial sums stay among near neighbours. There are several *rounds* only if the tiles
//! have no room for larger blocks.

use std::fmt;
use std::ops::Range;

use codelets::product::{Batch, BlockShape, RightLayout, SumShape};
use codelets::window::Windows;

use crate::cut::{Cut, PixelBlock, PixelCut};
use crate::product::Product;

/// The plan of one [`Product`].
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Tiling {
    pub product: Product,
    /// If there are several chunks, each block has one group.
    pub groups: Cut,
    pub pixels: PixelCut,
    pub columns: Cut,
    pub channels: Cut,
    pub blocks_per_round: usize,
    /// The tiles that it may use, counted from 0.
    pub tiles: usize,
    pub batch: Batch,
}

/// A block's part of each axis.
pub(crate) struct Block {
    pub groups: Range<usize>,
    pub pixels: PixelBlock,
    pub columns: Range<usize>,
}

impl Tiling {
    pub(crate) fn blocks(&self) -> usize {
        self.groups.parts() * self.pixels.parts() * self.columns.parts()
    }

    pub(crate) fn chunks(&self) -> usize {
        self.channels.parts()
    }

    pub(crate) fn tiles_used(&self) -> usize {
        self.tiles.min(self.chunks() * self.blocks_per_round)
    }

    /// The blocks of each round.
    pub(crate) fn rounds(&self) -> impl ExactSizeIterator<Item = Range<usize>> {
        let rounds = Cut {
            len: self.blocks(),
            block: self.blocks_per_round,
        };
        (0..rounds.parts()).map(move |round| rounds.part(round))
    }

    /// The number of the block with these parts of the groups, the pixels and the columns.
    pub(crate) fn block_number(&self, groups: usize, pixels: usize, columns: usize) -> usize {
        (groups * self.pixels.parts() + pixels) * self.columns.parts() + columns
    }

    pub(crate) fn block(&self, number: usize) -> Block {
        let of_left = number / self.columns.parts();
        let reaches = [self.product.y, self.product.x];
        Block {
            groups: self.groups.part(of_left / self.pixels.parts()),
            pixels: self.pixels.part(of_left % self.pixels.parts(), reaches),
            columns: self.columns.part(number % self.columns.parts()),
        }
    }

    /// The tile that multiplies a chunk for a block. On `host`, a tile may have several.
    pub(crate) fn tile(&self, block: usize, chunk: usize) -> usize {
        let position = block % self.blocks_per_round;
        let first_of_pair = position - position % 2;
        let pair_len = (self.blocks_per_round - first_of_pair).min(2);
        let vertex = first_of_pair * self.chunks() + chunk * pair_len + position % 2;

        let vertices = self.chunks() * self.blocks_per_round;
        vertex * self.tiles / vertices.max(self.tiles)
    }

    /// The windows of a vertex that is as large as any.
    pub(crate) fn largest_windows(&self) -> Windows {
        let reaches = [self.product.y, self.product.x];
        self.pixels.largest(reaches, self.channels.block)
    }

    /// What a vertex with these sizes is told.
    pub(crate) fn block_shape(
        &self,
        groups: usize,
        windows: Windows,
        columns: usize,
        right: RightLayout,
    ) -> BlockShape {
        BlockShape {
            dtype: self.product.dtype,
            is_partial: self.chunks() > 1,
            groups,
            rows: windows.outputs(),
            depth: windows.taps() * windows.channels,
            columns,
            patches: self.product.has_patches().then_some(windows),
            right,
            batch: self.batch,
        }
    }

    /// What a vertex that adds up some rows is told.
    pub(crate) fn sum_shape(&self, rows: usize, columns: usize) -> SumShape {
        SumShape {
            dtype: self.product.dtype,
            partials: self.chunks(),
            rows,
            columns,
        }
    }
}

/// Such as `6 × 12 × 20 blocks of 42 × 64 × 48 (rows × depth × columns) on 1440 tiles`.
impl fmt::Display for Tiling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let windows = self.largest_windows();
        if self.product.groups > 1 {
            let groups = self.groups;
            write!(f, "{} groups, {} at a time, in ", groups.len, groups.block)?;
        }
        write!(
            f,
            "{} × {} × {} blocks of {} × {} × {} (rows × depth × columns) on {} tiles",
            self.pixels.parts(),
            self.chunks(),
            self.columns.parts(),
            windows.outputs(),
            windows.taps() * windows.channels,
            self.columns.block,
            self.tiles_used(),
        )?;
        match self.rounds().len() {
            1 => Ok(()),
            rounds => write!(f, ", in {rounds} rounds"),
        }
    }
}
