//! What can be wrong with the data.

use super::layout::NO_CLASS;

/// Data that NMS cannot work on. [`Error::fault`](poplar_sim::Error::fault) gets it from a failed
/// run.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message shows what its fields mean")]
pub enum DataError {
    /// A candidate's box is not finite.
    #[error(
        "box {index} of batch entry {entry} is {coordinates:?}; \
         a candidate's coordinates must be finite"
    )]
    Coordinate {
        entry: usize,
        index: usize,
        coordinates: [f64; 4],
    },
    /// A rotated candidate's angle is not finite.
    #[error("box {index} of batch entry {entry} has the angle {angle}, which must be finite")]
    Angle {
        entry: usize,
        index: usize,
        angle: f64,
    },
    /// A class is not whole, does not fit an `i32`, or is the one that marks an unused slot.
    #[error(
        "box {index} of batch entry {entry} has class {class}; \
         a class must be a whole number from {lowest} to {highest}",
        lowest = i32::MIN,
        highest = NO_CLASS - 1
    )]
    Class {
        entry: usize,
        index: usize,
        class: f64,
    },
    /// There are thresholds by class, and none for a box's class.
    #[error(
        "box {index} of batch entry {entry} has class {class}, but there are thresholds only for \
         the first {thresholds} classes, from 0"
    )]
    ClassWithoutThreshold {
        entry: usize,
        index: usize,
        class: i32,
        thresholds: usize,
    },
    /// A candidate in a detector's head has a score that is no probability.
    #[error(
        "box {index} of batch entry {entry} has the score {score}, which is no probability, so the \
         head's channels are not where they were said to be"
    )]
    HeadScore {
        entry: usize,
        index: usize,
        score: f64,
    },
    /// Soft NMS has a negative candidate, which a decay would raise.
    #[error(
        "box {index} of batch entry {entry} has the negative score {score}, which soft NMS cannot \
         decay; apply a sigmoid first, or set a score threshold of 0"
    )]
    NegativeScore {
        entry: usize,
        index: usize,
        score: f64,
    },
    /// A 64-bit integer score would be rounded, and so might tie with another.
    #[error(
        "box {index} of batch entry {entry} has an integer score near {score:e}, which float64 \
         cannot hold exactly; subtract an offset from the scores, or give their ranks"
    )]
    InexactScore {
        entry: usize,
        index: usize,
        score: f64,
    },
}
