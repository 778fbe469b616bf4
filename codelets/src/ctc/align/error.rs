//! The ways in which a text cannot be aligned with valid frames.

/// A text that cannot be aligned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message shows what its fields mean")]
pub enum AlignError {
    /// The text is too long for its frames.
    #[error(
        "entry {entry} has too few frames for its text: it has {frames} and needs {needed}, which \
         is one for each of {labels} labels and one for a blank between any two that are equal"
    )]
    TooFewFrames {
        entry: usize,
        frames: usize,
        labels: usize,
        needed: usize,
    },
    /// Every alignment has a frame in which its class has probability zero.
    #[error("the frames of entry {entry} give every alignment of its text a probability of zero")]
    Impossible { entry: usize },
    /// A label is the blank, or is not a class.
    #[error("label {position} of entry {entry} is {label}, which is the blank or is not a class")]
    Label {
        entry: usize,
        position: usize,
        label: u32,
    },
    /// A text claims more labels than there is room for.
    #[error("the text of entry {entry} has length {length}, but there are only {labels} labels")]
    Length {
        entry: usize,
        length: usize,
        labels: usize,
    },
}
