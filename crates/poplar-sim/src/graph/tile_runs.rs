//! The tile of each element of one variable, kept as runs of elements.
//!
//! A network has hundreds of variables, each with a run on every tile. Nearly all are mapped from
//! front to back, or are clones of one that was. So runs are appended to a list that clones share,
//! and move into a tree only when a call maps elements out of order.
//!
//! Invariant: runs that touch are on different tiles.

use std::ops::Range;
use std::sync::Arc;

use rangemap::RangeMap;

use crate::ids::TileId;

pub(crate) enum TileRuns {
    /// The end and the tile of each run, from element 0 on and with no gaps.
    Listed(Arc<Vec<(usize, TileId)>>),
    Edited(RangeMap<usize, TileId>),
}

/// The end of a stretch of elements, and their tile if they have one.
type Stretch = (usize, Option<TileId>);

/// The stretch after the last run.
const UNMAPPED_TAIL: Stretch = (isize::MAX as usize, None);

impl TileRuns {
    pub(super) fn new() -> Self {
        Self::Listed(Arc::default())
    }

    /// Puts some elements on a tile, wherever they were.
    pub(super) fn insert(&mut self, run: Range<usize>, tile: TileId) {
        let ends = match self {
            Self::Listed(ends) => ends,
            Self::Edited(tree) => return tree.insert(run, tile),
        };

        if run.start == ends.last().map_or(0, |&(end, _)| end) {
            let ends = Arc::make_mut(ends);
            ends.pop_if(|&mut (_, last_tile)| last_tile == tile);
            ends.push((run.end, tile));
        } else {
            let mut tree: RangeMap<_, _> = listed_runs(ends).collect();
            tree.insert(run, tile);
            *self = Self::Edited(tree);
        }
    }

    /// The end and the tile of each run, unless some of the first `len` elements have no tile. The
    /// first of those are then the error.
    pub(crate) fn whole(&self, len: usize) -> Result<Arc<Vec<(usize, TileId)>>, Range<usize>> {
        match self {
            Self::Listed(ends) => match ends.last().map_or(0, |&(end, _)| end) {
                mapped if mapped < len => Err(mapped..len),
                _ => Ok(Arc::clone(ends)),
            },
            Self::Edited(tree) => match tree.gaps(&(0..len)).next() {
                Some(gap) => Err(gap),
                None => {
                    let ends = tree.iter().map(|(run, &tile)| (run.end, tile));
                    Ok(Arc::new(ends.collect()))
                }
            },
        }
    }

    /// The same mapping for another variable, if each of the `len` elements has a tile.
    pub(super) fn share(&mut self, len: usize) -> Option<Self> {
        let ends = self.whole(len).ok()?;
        *self = Self::Listed(Arc::clone(&ends));
        Some(Self::Listed(ends))
    }

    /// A function that finds the stretch that holds an element. It is quickest from one run to the
    /// next.
    pub(super) fn locator(&self) -> impl FnMut(usize) -> Stretch {
        let mut last = 0;
        move |at| match self {
            Self::Listed(ends) => {
                let is_next = matches!(
                    ends.get(last..last + 2),
                    Some(&[(start, _), (end, _)]) if (start..end).contains(&at)
                );
                last = if is_next {
                    last + 1
                } else {
                    ends.partition_point(|&(end, _)| end <= at)
                };
                let run = ends.get(last);
                run.map_or(UNMAPPED_TAIL, |&(end, tile)| (end, Some(tile)))
            }
            Self::Edited(tree) => match tree.overlapping(at..usize::MAX).next() {
                Some((run, &tile)) if run.start <= at => (run.end, Some(tile)),
                Some((run, _)) => (run.start, None),
                None => UNMAPPED_TAIL,
            },
        }
    }
}

fn listed_runs(ends: &[(usize, TileId)]) -> impl Iterator<Item = (Range<usize>, TileId)> {
    let mut start = 0;
    let ends = ends.iter();
    ends.map(move |&(end, tile)| (std::mem::replace(&mut start, end)..end, tile))
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::strided::tests::config;

    const LEN: usize = 12;

    proptest! {
        #![proptest_config(config())]

        /// A call with no start carries on from the last one.
        #[test]
        fn agrees_with_a_tile_for_each_element(
            calls in vec((prop::option::weighted(0.3, 0..LEN), 1..8usize, 0..3usize), 0..10),
        ) {
            let mut runs = TileRuns::new();
            let mut expected = [None; LEN];
            let mut end = 0;
            for (start, len, tile) in calls {
                let start = start.unwrap_or(end % LEN);
                end = LEN.min(start + len);

                let shared = runs.share(LEN).map(|shared| (shared, expected));
                runs.insert(start..end, TileId::new(tile));
                expected[start..end].fill(Some(TileId::new(tile)));

                for (runs, expected) in shared.iter().map(|(a, b)| (a, b)).chain([(&runs, &expected)]) {
                    let mut locate = runs.locator();
                    for (at, &tile) in expected.iter().enumerate() {
                        let same = expected[at..].iter().take_while(|&&other| other == tile);
                        let (end, found) = locate(at);
                        prop_assert_eq!((end.min(LEN), found), (at + same.count(), tile));
                    }
                    prop_assert_eq!(runs.whole(LEN).is_ok(), !expected.contains(&None));
                }
            }
        }
    }
}
