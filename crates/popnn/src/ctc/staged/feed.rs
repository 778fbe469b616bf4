//! Wires the fetch of the current frame, and its relay from the tile that holds it.

use std::mem::offset_of;

use codelets::ctc::{Beam, FetchFrame, RelayFrame};
use poplar_sim::{Graph, Result, Sequence, Tensor};

use super::{Search, beam_field, with_holders};
use crate::ctc::frames::Span;
use crate::ctc::plan::Holder;

/// What the search needs of the current frame of each entry.
pub(super) struct Frame {
    /// `[batch]`.
    pub(super) blank: Tensor<f32>,
    /// `[batch, words]`.
    pub(super) shortlist: Tensor<u32>,
    /// `[batch, width]`.
    pub(super) last_log_probs: Tensor<f32>,
}

impl Search<'_> {
    /// Slots keep their contents while idle, so `start` clears them before the loop.
    pub(super) fn feed(
        &self,
        graph: &mut Graph,
        start: &mut Sequence,
        body: &mut Sequence,
    ) -> Result<Frame> {
        let (plan, format) = (self.plan, self.plan.format());
        let slot_words = format.slot_last_log_probs().end;
        let mut slots = with_holders(graph, "slots", plan, 1, slot_words)?;
        let (lasts, fetch) = (
            beam_field(&self.beams, offset_of!(Beam, last))?,
            graph.compute_set("fetch"),
        );
        for Holder {
            entry,
            index,
            frames: held,
            tile,
        } in plan.holders()
        {
            let Span {
                frames,
                prepared,
                length,
            } = self.frames.span(entry, held.clone())?;
            let (time, lasts, slot) = (
                self.time.clone(),
                lasts.index(entry)?,
                slots.index(entry)?.index(index)?,
            );
            let first = held.start as u32;
            graph.add_vertex(
                fetch,
                tile,
                FetchFrame {
                    frames,
                    prepared,
                    length,
                    time,
                    lasts,
                    slot,
                    format,
                    first,
                },
            )?;
        }
        body.add(fetch);

        let (mut all_slots, mut spacing, fan_in) =
            (vec![slots.flatten()], 1, self.stages.relay_fan_in);
        while let count @ 2.. = slots.shape()[1] {
            let (relayed, relay) = (
                with_holders(graph, "slots", plan, spacing * fan_in, slot_words)?,
                graph.compute_set("relay"),
            );
            for entry in 0..plan.shape.batch {
                for (index, first) in (0..count).step_by(fan_in).enumerate() {
                    let vertex = RelayFrame {
                        slots: slots
                            .index(entry)?
                            .slice(first..count.min(first + fan_in))?,
                        time: self.time.clone(),
                        slot: relayed.index(entry)?.index(index)?,
                        first: (first * spacing * plan.frames_per_holder) as u32,
                        frames_each: (spacing * plan.frames_per_holder) as u32,
                    };
                    graph.add_vertex(
                        relay,
                        plan.tile(entry, plan.holder_position(first * spacing)),
                        vertex,
                    )?;
                }
            }
            body.add(relay);
            all_slots.push(relayed.flatten());
            (slots, spacing) = (relayed, spacing * fan_in);
        }
        popops::zero(graph, start, &Tensor::concat(&all_slots, 0)?.untyped())?;

        let slot = slots.squeeze([1])?;
        Ok(Frame {
            blank: slot.index_axis(1, 0)?.reinterpret()?,
            shortlist: slot.slice_axis(1, format.slot_shortlist())?,
            last_log_probs: slot
                .slice_axis(1, format.slot_last_log_probs())?
                .reinterpret()?,
        })
    }
}
