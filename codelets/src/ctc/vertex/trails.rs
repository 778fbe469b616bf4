//! Follows the best beams back through a history that is spread over tiles.
//!
//! The holders take turns, from the last to the first. Each is handed a [`Trail`] for every path
//! that is wanted, follows it through its own frames, and hands it on. It leaves a [`Gain`] at each
//! frame in which the path gained a label.

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use poplar_sim::prelude::*;

use super::prepare::HeldFrames;
use crate::ctc::cost;
use crate::ctc::format::FrameFormat;
use crate::ctc::record::{BeamId, Class, IMPOSSIBLE, words};
use crate::ctc::search::{Beam, absolute_log_prob, trace};

/// How far one path has been followed back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Trail {
    /// The beam that it was at that time. If there is none, there is nothing to follow.
    pub beam: BeamId,
    /// The labels that it gained after that time.
    pub labels: u32,
}

impl Trail {
    /// The trail of a path that does not exist.
    pub const NONE: Self = Self {
        beam: BeamId::NONE,
        labels: 0,
    };
}

/// A label of a path. All zeros stands for none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Gain {
    /// The label.
    pub label: Class,
    /// Its place, counted back from the path's last label, which is 1.
    pub from_end: u32,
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
        trails.fill(Trail::NONE);
        for (position, beam) in cast_slice::<u32, Beam>(v.beams).iter().enumerate() {
            v.log_probs[position] = absolute_log_prob(beam, v.base);
            if beam.total > IMPOSSIBLE {
                trails[position].beam = BeamId::new(position);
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
        /// An [`Origin`](crate::ctc::Origin) for each beam of each frame.
        history: Input<u32>,
        /// The frames, prepared.
        prepared: Input<u32>,
        /// The entry's valid frames.
        length: InputScalar<u32>,
        /// The [`Trail`] of each path after the last of these frames.
        after: Input<u32>,
        /// The same before the first.
        before: Output<u32>,
        /// For each frame, a [`Gain`] for each path. It writes those where a path gains a label.
        gains: InOut<u32>,
        /// How to read the frames.
        format: Param<FrameFormat>,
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
        let gains: &mut [Gain] = cast_slice_mut(v.gains);
        let paths = trails.len();
        let prepared = &v.prepared[..v.held.valid(v.length)? * v.format.prepared_words()];

        for (path, Trail { beam, labels }) in trails.iter_mut().enumerate() {
            if *beam == BeamId::NONE {
                continue;
            }
            let leave_gain = |index: usize, label: Class| {
                *labels += 1;
                gains[index * paths + path] = Gain {
                    label,
                    from_end: *labels,
                };
            };
            *beam = trace(v.format, cast_slice(v.history), prepared, *beam, leave_gain);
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
