//! The way back from a beam to its labels.
//!
//! Beams do not carry their labels. The *history* has the [`Origin`] of each frame's winners, one
//! word for each beam, and the frame's shortlist turns the rank in an origin into a label.

use super::candidate::Origin;
use crate::ctc::format::FrameFormat;
use crate::ctc::frame::split_prepared;
use crate::ctc::record::{BeamId, Class};

/// Follows a beam back through the frames of `prepared`, and visits each frame at which it gained a
/// label, last first. Returns the beam that it was before the first frame.
#[inline(always)]
pub(in crate::ctc) fn trace(
    format: FrameFormat,
    history: &[Origin],
    prepared: &[u32],
    mut beam: BeamId,
    mut visit: impl FnMut(usize, Class),
) -> BeamId {
    let frames = prepared.chunks_exact(format.prepared_words());
    for (time, prepared) in frames.enumerate().rev() {
        let origin = history[time * format.width as usize + beam.index()];
        if let Some(rank) = origin.rank() {
            let (_, shortlist) = split_prepared(prepared);
            visit(time, shortlist[rank].class);
        }
        beam = origin.beam();
    }
    beam
}
