//! The ways in which data cannot be decoded, and in which a scorer can fail.

/// Data that cannot be decoded.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message shows what its fields mean")]
pub enum DataError {
    /// A valid frame holds something that its [`InputKind`](super::InputKind) rules out.
    #[error("frame {frame} of entry {entry} has {problem}")]
    Frame {
        frame: usize,
        entry: usize,
        problem: DataProblem,
    },
    /// An entry claims more frames than there are.
    #[error("entry {entry} has length {length}, but there are only {frames} frames")]
    Length {
        entry: usize,
        length: usize,
        frames: usize,
    },
    /// The kind of input was not stated, and reading it as logits is almost certainly wrong.
    #[error("most frames are non-negative and sum to 1, so the data looks like probabilities")]
    LooksLikeProbabilities,
}

/// What is wrong with a frame.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message shows what its fields mean")]
pub enum DataProblem {
    /// NaN or +∞.
    #[error("{value} for class {class}")]
    NotFinite { class: usize, value: f64 },
    /// A number that is no probability, or no log of one. The data is probably of another kind.
    #[error("{} for class {class}, which is not a {what}", shortest(*value))]
    OutOfRange {
        class: usize,
        value: f64,
        what: &'static str,
    },
    /// Logits that give no class any probability.
    #[error("logits that are all -inf")]
    AllImpossible,
    /// Integer logits so large that `float64` would lose the differences between them.
    #[error("integer logits whose largest is beyond ±2^52")]
    TooLarge,
}

/// A [`Scorer`](super::Scorer) that has stopped a search.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message shows what its fields mean")]
pub enum ScorerError {
    /// A method returned `None`, though every byte that it read was at hand.
    #[error("a look-up of the scorer failed, so its language model or other table is damaged")]
    Damaged,
    /// A bonus is NaN or +∞, or exceeds its [`Bound`](super::Bound).
    #[error("the scorer gave label {label} a bonus of {bonus}, but promised at most {bound}")]
    OverBound { label: u32, bonus: f32, bound: f32 },
    /// The bonus for ending a labelling is NaN or +∞.
    #[error("the scorer gave the end of a labelling a bonus of {bonus}")]
    BadEnding { bonus: f32 },
}

/// A number without the digits that widening it from `f32` would add.
fn shortest(value: f64) -> String {
    let single = value as f32;
    if f64::from(single) == value {
        format!("{single:?}")
    } else {
        format!("{value:?}")
    }
}
