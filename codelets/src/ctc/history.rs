//! What a search writes down at each frame, and the way back through it to a beam's labels.
//!
//! Beams do not carry their labels. The *history* has a record for each beam of each frame, which
//! says where the beam came from. Without times that is one word, a [`Descent`].
//!
//! With times, a beam has two best paths: one that ends in a blank and one that ends in its last
//! label. They may come from different beams, so a [`TimedDescent`] leads back from each, and a
//! [`Place`] says which of the two is being followed:
//!
//! ```text
//! frame        0        1            2            3        4
//! class        blank    A            A            blank    B
//! its place    Blank    MidLabel     EndOfLabel   Blank    EndOfLabel
//! ```

use bytemuck::{Pod, Zeroable, cast_slice};

use super::record::{BeamId, Class, MAX_BEAM_WIDTH, words};

/// The bits of a [`Place`] that have its beam.
const BEAM_BITS: u32 = MAX_BEAM_WIDTH.ilog2();

/// What the history of a search holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HistoryFormat {
    /// The beams of a frame.
    pub width: u32,
    /// Whether it has each label's frames.
    pub has_times: bool,
}

/// The beam of the frame before that a beam came from, and the label that it gained, if any.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Descent(u32);

/// Where a beam's two best paths came from, and the last label of the second.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct TimedDescent {
    /// The place in the frame before of the path that ends in a blank.
    pub(super) before_blank: Place,
    /// That of the path that ends in the label.
    pub(super) before_label: Place,
    pub(super) label: Class,
    /// The label's first frame.
    pub(super) start: u32,
    /// The sum of its probabilities since then.
    pub(super) mass: f32,
}

/// A beam in some frame, and how the path that is being followed ends there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Place(pub(super) u16);

/// How a path ends in a frame. Without times, every path counts as ending in a blank.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    Blank,
    EndOfLabel,
    /// The label goes on in the next frame.
    MidLabel,
}

/// A label of a path. Without times, only the first field is filled.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct TimedLabel {
    /// Its class.
    pub label: Class,
    /// Its first frame.
    pub start: u32,
    /// The frame after its last.
    pub end: u32,
    /// Its mean probability over those frames.
    pub confidence: f32,
}

impl Descent {
    /// That of a beam that does not exist.
    pub const NONE: Self = Self(u32::MAX);
}

impl Place {
    /// The place of a path that does not exist.
    pub const NONE: Self = Self(u16::MAX);

    /// The place of a beam in a history without times.
    #[inline(always)]
    pub fn of(beam: BeamId) -> Self {
        Self::new(beam.index(), Phase::Blank)
    }

    #[inline(always)]
    pub(super) fn new(beam: usize, phase: Phase) -> Self {
        Self((phase as u16) << BEAM_BITS | beam as u16)
    }

    #[inline(always)]
    pub(super) fn beam(self) -> usize {
        usize::from(self.0) % MAX_BEAM_WIDTH
    }

    #[inline(always)]
    pub(super) fn phase(self) -> Phase {
        match self.0 >> BEAM_BITS {
            0 => Phase::Blank,
            1 => Phase::EndOfLabel,
            _ => Phase::MidLabel,
        }
    }
}

impl TimedLabel {
    #[inline(always)]
    pub(super) fn untimed(label: Class) -> Self {
        Self {
            label,
            ..Self::zeroed()
        }
    }

    /// Its fields, in order.
    #[inline(always)]
    pub(super) fn to_words(self) -> [u32; words::<Self>()] {
        bytemuck::cast(self)
    }
}

impl TimedDescent {
    /// That of a beam that does not exist.
    pub(super) const NONE: Self = Self {
        before_blank: Place::NONE,
        before_label: Place::NONE,
        label: Class::NONE,
        start: 0,
        mass: 0.0,
    };

    /// The label, if it ends in this record's frame.
    #[inline(always)]
    pub(super) fn label_ending_at(&self, time: u32) -> TimedLabel {
        let end = time + 1;
        TimedLabel {
            label: self.label,
            start: self.start,
            end,
            confidence: self.mass / (end - self.start) as f32,
        }
    }
}

impl HistoryFormat {
    /// The most classes that a [`Descent`] has room for beside a beam.
    pub fn max_classes(self) -> usize {
        (i32::MAX as usize + 1) >> self.beam_bits()
    }

    /// The words of one frame's history.
    #[inline(always)]
    pub fn frame_words(self) -> usize {
        let record = match self.has_times {
            true => words::<TimedDescent>(),
            false => words::<Descent>(),
        };
        self.width as usize * record
    }

    /// The fields of a [`TimedLabel`] that are filled.
    #[inline(always)]
    pub fn label_words(self) -> usize {
        match self.has_times {
            true => words::<TimedLabel>(),
            false => words::<Class>(),
        }
    }

    #[inline(always)]
    fn beam_bits(self) -> u32 {
        u32::BITS - self.width.saturating_sub(1).leading_zeros()
    }

    /// The descent from a beam, by a label or by none. Those by one label are consecutive words.
    #[inline(always)]
    pub fn descent(self, beam: usize, label: Option<Class>) -> Descent {
        let label = label.map_or(0, |label| label.0 + 1);
        Descent(label << self.beam_bits() | beam as u32)
    }

    /// The beam and the label of a descent.
    #[inline(always)]
    pub(super) fn unpack(self, descent: Descent) -> (usize, Option<Class>) {
        let beam = descent.0 & ((1 << self.beam_bits()) - 1);
        let label = (descent.0 >> self.beam_bits()).checked_sub(1);
        (beam as usize, label.map(Class))
    }

    /// Follows a path back through `history`, whose first frame is at the time `first`. It visits
    /// each label, last first, with the index of a frame that no other label is given. Returns the
    /// path's place before the first frame.
    #[inline(always)]
    pub(super) fn trace(
        self,
        history: &[u32],
        first: u32,
        mut place: Place,
        mut visit: impl FnMut(usize, TimedLabel),
    ) -> Place {
        for (index, frame) in history.chunks_exact(self.frame_words()).enumerate().rev() {
            if !self.has_times {
                let (beam, label) = self.unpack(Descent(frame[place.beam()]));
                if let Some(label) = label {
                    visit(index, TimedLabel::untimed(label));
                }
                place = Place::new(beam, Phase::Blank);
                continue;
            }

            let record = &cast_slice::<u32, TimedDescent>(frame)[place.beam()];
            if place.phase() == Phase::EndOfLabel {
                visit(index, record.label_ending_at(first + index as u32));
            }
            place = match place.phase() {
                Phase::Blank => record.before_blank,
                Phase::EndOfLabel | Phase::MidLabel => record.before_label,
            };
        }
        place
    }
}
