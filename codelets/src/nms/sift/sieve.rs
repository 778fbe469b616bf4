//! Where a box's scores lie among its channels, and which of them can be candidates.

use poplar_sim::DType;

use crate::nms::cost::WorkCount;

/// The numbers of a head's box, which are its first channels.
pub(super) const BOX_CHANNELS: usize = 4;

/// The boxes that are read together, by channel. Their bests stay in the cache meanwhile.
pub(super) const BOXES_AT_ONCE: usize = 4096;

/// The classes that are held against the bests together, which saves loading and storing those.
pub(super) const CLASSES_AT_ONCE: usize = 4;

/// The channels that a head has besides its classes and its four numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HeadChannels {
    /// Whether one comes before the classes, which multiplies their scores.
    pub has_objectness: bool,
    /// How many come after the classes, and ride along with the box.
    pub extras: u32,
}

/// Where the scores are, and which of them can be candidates.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sieve {
    /// The type of the channels.
    pub dtype: DType,
    /// Whether each vector is a channel, and not a box.
    pub is_by_channel: bool,
    /// The scores of a box.
    pub classes: u32,
    /// The other channels, if the scores lie in a head.
    pub head: Option<HeadChannels>,
    /// Whether only the best score of each box can be a candidate.
    pub best_class: bool,
    /// Only greater scores are candidates.
    pub score_threshold: f64,
}

impl Sieve {
    /// The channels of a box.
    pub fn channels(&self) -> usize {
        self.first_extra() + self.head.map_or(0, |head| head.extras as usize)
    }

    /// The length of [`Sift`](super::Sift)'s workspace, for entries of so many boxes.
    pub fn workspace_len(&self, boxes: usize) -> usize {
        match self.is_by_channel {
            true if self.is_one_plain_channel() => 0,
            true => (CLASSES_AT_ONCE + 1) * boxes.min(BOXES_AT_ONCE),
            false => self.classes as usize,
        }
    }

    /// The work of [`Sift`](super::Sift) on so many boxes.
    pub fn work(&self, boxes: usize) -> WorkCount {
        // A score is read, and then either written or held against the best so far.
        WorkCount {
            scores: 2 * boxes * self.classes as usize,
            words: boxes * self.row_len(),
            joins: 2,
            ..WorkCount::default()
        }
    }

    /// The elements of a row that is taken from a head.
    pub(super) fn row_len(&self) -> usize {
        self.head
            .map_or(0, |head| BOX_CHANNELS + head.extras as usize)
    }

    pub(super) fn is_one_plain_channel(&self) -> bool {
        self.channels() == 1 && !self.best_class
    }

    pub(super) fn objectness(&self) -> Option<usize> {
        self.head?.has_objectness.then_some(BOX_CHANNELS)
    }

    pub(super) fn first_class(&self) -> usize {
        self.head
            .map_or(0, |head| BOX_CHANNELS + usize::from(head.has_objectness))
    }

    pub(super) fn first_extra(&self) -> usize {
        self.first_class() + self.classes as usize
    }
}
