//! The inputs of an entry, and what can be wrong with them.

use super::block::Candidate;
use super::{NO_CLASS, Rules};

/// Data that NMS cannot work on. [`Error::fault`](poplar_sim::Error::fault) gets it from a failed run.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message shows what its fields mean")]
pub enum DataError {
    /// A candidate's box is not finite.
    #[error(
        "box {index} of batch entry {entry} is {coordinates:?}; a candidate's coordinates must be finite"
    )]
    Coordinate {
        entry: usize,
        index: usize,
        coordinates: [f32; 4],
    },
    /// A class is the one that marks an unused slot.
    #[error("box {index} of batch entry {entry} has class {NO_CLASS}; a class must be lower")]
    Class { entry: usize, index: usize },
    /// Soft NMS has a negative candidate, which a decay would raise.
    #[error(
        "box {index} of batch entry {entry} has the negative score {score}, which soft NMS cannot decay; \
         apply a sigmoid first, or set a score threshold of 0"
    )]
    NegativeScore {
        entry: usize,
        index: usize,
        score: f32,
    },
}

/// A run of an entry's boxes.
#[derive(Clone, Copy)]
pub(super) struct Boxes<'a> {
    pub(super) coordinates: &'a [[f32; 4]],
    pub(super) scores: &'a [f32],
    /// One for each box, or none.
    pub(super) classes: &'a [i32],
    pub(super) rules: Rules,
}

impl Boxes<'_> {
    #[inline(always)]
    pub(super) fn candidate(&self, index: u32) -> Candidate {
        let (row, column) = self.rules.split(index);
        let class = self.classes.get(row).copied().unwrap_or(column as i32);
        Candidate {
            corners: self.rules.format.corners(self.coordinates[row]),
            class,
            index,
        }
    }

    /// Reports the first bad box. `first` is the number of this run's first box within the entry.
    #[inline(always)]
    pub(super) fn check(&self, entry: usize, first: usize) -> Result<(), DataError> {
        // These loops have no early exit, so that they vectorise.
        let mut largest = 0;
        for coordinate in self.coordinates.as_flattened() {
            largest = largest.max(coordinate.abs().to_bits());
        }
        let mut suspect = largest >= f32::INFINITY.to_bits();
        for &class in self.classes {
            suspect |= class == NO_CLASS;
        }
        if self.rules.is_soft() && self.rules.score_threshold < 0.0 {
            for &score in self.scores {
                suspect |= score < 0.0;
            }
        }
        if suspect {
            self.find_fault(entry, first)
        } else {
            Ok(())
        }
    }

    #[cold]
    fn find_fault(&self, entry: usize, first: usize) -> Result<(), DataError> {
        let rows = self.scores.chunks(self.rules.scores_per_box as usize);
        for (row, (&coordinates, scores)) in self.coordinates.iter().zip(rows).enumerate() {
            let index = first + row;
            let candidates = || {
                scores
                    .iter()
                    .copied()
                    .filter(|&score| score > self.rules.score_threshold)
            };
            if self.classes.get(row) == Some(&NO_CLASS) {
                return Err(DataError::Class { entry, index });
            }
            if !coordinates.iter().all(|coordinate| coordinate.is_finite())
                && candidates().next().is_some()
            {
                return Err(DataError::Coordinate {
                    entry,
                    index,
                    coordinates,
                });
            }
            if self.rules.is_soft()
                && let Some(score) = candidates().find(|&score| score < 0.0)
            {
                return Err(DataError::NegativeScore {
                    entry,
                    index,
                    score,
                });
            }
        }
        Ok(())
    }
}
