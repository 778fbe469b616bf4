//! Ways to cut an axis, and the pixels of some images, into blocks.

use std::ops::Range;

use codelets::window::{Reach, Windows};

/// From this many parts on, only counts that differ by one in this many are tried.
const FINEST_STEP: usize = 64;

/// An axis in blocks of one length, but for a shorter last one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Cut {
    pub len: usize,
    pub block: usize,
}

impl Cut {
    /// An axis of no length still has one block, in which a sum of no terms is made.
    pub(crate) fn parts(self) -> usize {
        self.len.div_ceil(self.block.max(1)).max(1)
    }

    pub(crate) fn part(self, index: usize) -> Range<usize> {
        index * self.block..((index + 1) * self.block).min(self.len)
    }

    /// The cuts at multiples of `grain` into at most `most_parts`, from the fewest parts up. Each
    /// has the shortest blocks that its number of parts allows.
    pub(crate) fn choices(len: usize, grain: usize, most_parts: usize) -> Vec<Self> {
        let grains = len.div_ceil(grain).max(1);
        let most_parts = most_parts.clamp(1, grains);

        let mut cuts = Vec::new();
        let mut parts = 1;
        loop {
            let block = (grains.div_ceil(parts) * grain).min(len);
            cuts.push(Self { len, block });
            if parts == most_parts {
                break;
            }
            parts = (parts + 1 + parts / FINEST_STEP).min(most_parts);
        }
        cuts.dedup();
        cuts
    }
}

/// The outputs of a window in rectangles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct PixelCut {
    pub images: Cut,
    pub y: Cut,
    pub x: Cut,
}

/// One rectangle of a [`PixelCut`].
pub(crate) struct PixelBlock {
    /// Its images, rows and columns.
    pub outputs: [Range<usize>; 3],
    /// Those of the inputs that it needs.
    pub inputs: [Range<usize>; 3],
    /// How the window slides down and across those inputs.
    pub reaches: [Reach; 2],
}

impl PixelCut {
    pub(crate) fn parts(&self) -> usize {
        self.images.parts() * self.y.parts() * self.x.parts()
    }

    /// The rectangle at a position in row-major order.
    pub(crate) fn part(&self, index: usize, [y, x]: [Reach; 2]) -> PixelBlock {
        let across = self.x.part(index % self.x.parts());
        let index = index / self.x.parts();
        let down = self.y.part(index % self.y.parts());
        let images = self.images.part(index / self.y.parts());

        let (inputs_down, y) = y.part(down.clone());
        let (inputs_across, x) = x.part(across.clone());
        PixelBlock {
            outputs: [images.clone(), down, across],
            inputs: [images, inputs_down, inputs_across],
            reaches: [y, x],
        }
    }

    /// The windows of a rectangle that is as large as any, and needs as many inputs.
    pub(crate) fn largest(&self, [y, x]: [Reach; 2], channels: usize) -> Windows {
        let widest = |reach: Reach, outputs| Reach {
            inputs: reach.span(outputs).min(reach.inputs),
            outputs,
            ..reach
        };
        Windows {
            images: self.images.block,
            y: widest(y, self.y.block),
            x: widest(x, self.x.block),
            channels,
        }
    }
}

/// The pixels that some windows read.
pub(crate) fn input_pixels(windows: &Windows) -> usize {
    windows.images * windows.y.inputs * windows.x.inputs
}

/// The best cut of some pixels for each number of parts.
pub(crate) struct PixelCuts(
    /// Each has more parts than the one before, and smaller ones.
    Vec<PixelCut>,
);

impl PixelCuts {
    pub(crate) fn new(images: usize, reaches: [Reach; 2], most_parts: usize) -> Self {
        let mut cuts = Vec::new();
        for images in Cut::choices(images, 1, most_parts) {
            let for_each_image = most_parts / images.parts();
            for y in Cut::choices(reaches[0].outputs, 1, for_each_image) {
                let across = Cut::choices(reaches[1].outputs, 1, for_each_image / y.parts());
                cuts.extend(across.into_iter().map(|x| PixelCut { images, y, x }));
            }
        }

        // Counting the inputs too favours squares, whose halos are small. Of equals, whole rows
        // are best, since they are runs of memory.
        let size = |cut: &PixelCut| {
            let windows = cut.largest(reaches, 1);
            windows.outputs() + input_pixels(&windows)
        };
        cuts.sort_by_cached_key(|cut| (cut.parts(), size(cut), cut.x.parts()));
        cuts.dedup_by(|finer, kept| size(finer) >= size(kept));
        Self(cuts)
    }

    /// The best of those with at most so many parts, or else the one with one.
    pub(crate) fn within(&self, parts: usize) -> PixelCut {
        let allowed = self.0.partition_point(|cut| cut.parts() <= parts);
        self.0[allowed.max(1) - 1]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_axis_is_cut_at_whole_grains() {
        let blocks = |len, grain, most| {
            Vec::from_iter(Cut::choices(len, grain, most).iter().map(|cut| cut.block))
        };
        assert_eq!(blocks(70, 16, 100), [70, 48, 32, 16]);
        assert_eq!(blocks(70, 16, 2), [70, 48]);
        assert_eq!(blocks(0, 16, 5), [0]);
        assert_eq!(blocks(1_000_000, 1, 1472).last(), Some(&680));
    }

    #[test]
    fn a_wide_window_gets_square_blocks() {
        let reach = Reach {
            taps: 7,
            start: -3,
            ..Reach::pointwise(64)
        };
        let cut = PixelCuts::new(1, [reach; 2], 16).within(16);
        assert_eq!((cut.y.block, cut.x.block), (16, 16));
    }
}
