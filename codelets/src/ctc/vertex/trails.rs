//! Follows the best beams back through a history that is spread over tiles.
//!
//! The holders take turns, from the last to the first. Each is handed a [`Trail`] for every path
//! that is wanted, follows it through its own frames, and hands it on. It leaves a
//! [gain](HistoryFormat::gain_words) at one frame of each of the path's labels.

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use poplar_sim::prelude::*;

use super::prepare::HeldFrames;
use crate::ctc::cost;
use crate::ctc::history::{HistoryFormat, Place, TimedLabel};
use crate::ctc::record::{BeamId, IMPOSSIBLE, absolute, words};
use crate::ctc::search::Beam;

/// How far one path has been followed back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Trail {
    /// Its [`Place`] at that time, in the low half. All ones is none, with nothing to follow.
    place: u32,
    /// The labels that it gained after that time.
    pub labels: u32,
}

impl Trail {
    /// Where the path was at that time.
    pub fn place(self) -> Place {
        Place(self.place as u16)
    }
}

impl From<Place> for Trail {
    fn from(place: Place) -> Self {
        Self {
            place: place.0.into(),
            labels: 0,
        }
    }
}

impl HistoryFormat {
    /// The words of a *gain*, which is a label of a path on its way to the output. The first is its
    /// place counted back from the path's last label, which has 1. The others are the fields of a
    /// [`TimedLabel`] that are filled. All zeros stands for none.
    pub fn gain_words(self) -> usize {
        1 + self.label_words()
    }
}

codelet! {
    /// Starts a trail at each of the best beams, and reports their log-probabilities.
    pub struct StartTrails {
        /// The best [`Beam`]s after the last frame.
        beams: Input<u32>,
        /// What has been taken out of their totals.
        base: InputScalar<f64>,
        /// A [`Trail`] for each.
        trails: Output<u32>,
        /// The log-probability of each.
        log_probs: Output<f32>,
    }
}

impl Codelet for StartTrails {
    const WORKERS: Workers = Workers::Supervisor;

    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let trails: &mut [Trail] = cast_slice_mut(v.trails);
        trails.fill(Place::NONE.into());
        for (position, beam) in cast_slice::<u32, Beam>(v.beams).iter().enumerate() {
            v.log_probs[position] = absolute(beam.total, v.base);
            if beam.total > IMPOSSIBLE {
                trails[position] = Place::of(BeamId::new(position)).into();
            }
        }
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        let add_base = target.slowdown(DType::F64);
        cost::shared(target, n.log_probs, add_base + cost::UNPACK)
    }
}

codelet! {
    /// Follows some trails back through the frames that it holds.
    pub struct FollowTrails {
        /// The history of each frame.
        history: Input<u32>,
        /// The entry's valid frames.
        length: InputScalar<u32>,
        /// The [`Trail`] of each path after the last of these frames.
        after: Input<u32>,
        /// The same before the first.
        before: Output<u32>,
        /// For each frame, a gain for each path. It writes those where a path gains a label.
        gains: InOut<u32>,
        /// What the history holds.
        format: Param<HistoryFormat>,
        /// Which frames it holds.
        held: Param<HeldFrames>,
    }
}

impl Codelet for FollowTrails {
    const WORKERS: Workers = Workers::Supervisor;

    #[inline(always)]
    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        v.before.copy_from_slice(v.after);
        let trails: &mut [Trail] = cast_slice_mut(v.before);
        let paths = trails.len();
        let gain_words = v.format.gain_words();
        let history = &v.history[..v.held.valid(v.length)? * v.format.frame_words()];

        for (path, trail) in trails.iter_mut().enumerate() {
            if trail.place() == Place::NONE {
                continue;
            }
            let mut labels = trail.labels;
            let leave_gain = |index: usize, label: TimedLabel| {
                labels += 1;
                let gain = &mut v.gains[(index * paths + path) * gain_words..][..gain_words];
                gain[0] = labels;
                gain[1..].copy_from_slice(&label.to_words()[..gain_words - 1]);
            };

            let place = (v.format).trace(history, v.held.first, trail.place(), leave_gain);
            *trail = Trail {
                labels,
                ..place.into()
            };
        }
        Ok(())
    }

    /// The one whose turn it is sets the step's length, so all are charged as if it were theirs.
    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        let paths = n.after / words::<Trail>();
        let each_path = cost::UNPACK + u64::from(n.held.count) * cost::TRACE;
        cost::shared(target, paths, each_path)
    }
}
