//! Wires the way of the current frame from the tile that holds it to the tiles that search.
//!
//! Each holder of a section has a slot, which it fills if it has the frame. Relays then pick the
//! filled one from among `fan_in`, level by level, until it is in the slot that the search reads:
//!
//! ```text
//! fetch    ·  ·  ·  x  ·  ·  ·  ·
//! relay    ·     x     ·     ·
//! relay    x           ·
//! relay    x
//! ```

use std::mem::offset_of;
use std::ops::Range;

use codelets::ctc::{Beam, Class, FetchFrame, LookUpLabels, RelayFrame};
use poplar_sim::{ComputeSet, Graph, Result, Sequence, Tensor, TensorList};

use super::state::SearchState;
use crate::ctc::plan::{Plan, TileShare};
use crate::ctc::variables;

/// What the search needs of the current frame of each entry.
pub(super) struct FrameSlot {
    /// `[batch, 1, words]`, of which the others are views.
    whole: Tensor<u32>,
    /// `[batch]`.
    pub(super) blank: Tensor<f32>,
    /// `[batch, words]`.
    pub(super) shortlist: Tensor<u32>,
    /// `[batch, width]`.
    pub(super) last_log_probs: Tensor<f32>,
}

/// One level of the tree, with a slot for each run of `spacing` holders of a section.
struct RelayLevel {
    /// `[batch, count, words]`.
    slots: Tensor<u32>,
    spacing: usize,
}

impl FrameSlot {
    pub(super) fn new(graph: &mut Graph, plan: &Plan) -> Result<Self> {
        let format = plan.format();
        let whole = variables::per_holder(graph, "slot", plan, 0..1, 1, format.slot_words())?;

        let words = whole.squeeze([1])?;
        let last_log_probs = words.slice_axis(1, format.slot_last_log_probs())?;
        Ok(Self {
            blank: words.index_axis(1, 0)?.reinterpret()?,
            shortlist: words.slice_axis(1, format.slot_shortlist())?,
            last_log_probs: last_log_probs.reinterpret()?,
            whole,
        })
    }

    /// Adds to `pass` the steps that fill this slot from the holders of a section. A slot keeps its
    /// contents while it is idle, so `before` gets a step that clears them all.
    pub(super) fn feed(
        &self,
        graph: &mut Graph,
        before: &mut Sequence,
        pass: &mut Sequence,
        state: &SearchState<'_>,
        section: Range<usize>,
    ) -> Result<()> {
        let levels = self.levels(graph, state, &section)?;
        let all_slots: Vec<_> = levels.iter().map(|level| level.slots.flatten()).collect();
        popops::zero(graph, before, &Tensor::concat(&all_slots, 0)?.untyped())?;

        fetch(graph, pass, state, &section, &levels[0].slots)?;
        for (from, to) in levels.iter().zip(&levels[1..]) {
            pass.add(relay(graph, state, &section, from, to)?);
        }
        Ok(())
    }

    /// The levels of a section's tree, from its holders' own slots to this one.
    fn levels(
        &self,
        graph: &mut Graph,
        state: &SearchState<'_>,
        section: &Range<usize>,
    ) -> Result<Vec<RelayLevel>> {
        let plan = state.plan;
        let words = plan.format().slot_words();

        let mut levels = Vec::new();
        let mut spacing = 1;
        while spacing < section.len() {
            let slots =
                variables::per_holder(graph, "slots", plan, section.clone(), spacing, words)?;
            levels.push(RelayLevel { slots, spacing });
            spacing *= state.stages.relay_fan_in;
        }

        let slots = self.whole.clone();
        levels.push(RelayLevel { slots, spacing });
        Ok(levels)
    }
}

fn fetch(
    graph: &mut Graph,
    pass: &mut Sequence,
    state: &SearchState<'_>,
    section: &Range<usize>,
    slots: &Tensor<u32>,
) -> Result<()> {
    let SearchState { plan, frames, .. } = state;
    let last_word = offset_of!(Beam, last) / size_of::<u32>();
    let lasts = state.beams.index_axis(2, last_word)?;
    let elsewhere = look_up_in_other_slices(graph, pass, state, section, &lasts)?;

    let step = graph.compute_set("fetch");
    for holder in plan.holders(section.clone()) {
        let row = holder.index - section.start;
        let vertex = FetchFrame {
            frames: TensorList::rows(&holder.slices_of(&frames.raw)?),
            prepared: holder.rows_of(&frames.prepared)?,
            length: frames.lengths.index(holder.entry)?,
            time: state.time.clone(),
            lasts: lasts.index(holder.entry)?,
            elsewhere: elsewhere.index(holder.entry)?.index(row)?,
            slot: slots.index(holder.entry)?.index(row)?,
            format: plan.format(),
            held: holder.held,
        };
        graph.add_vertex(step, holder.tile, vertex)?;
    }
    pass.add(step);
    Ok(())
}

/// Returns `[batch, holders, slices − 1, width]`: the log-probabilities of the beams' last labels
/// in each slice but the first. It is empty if the frames are whole.
fn look_up_in_other_slices(
    graph: &mut Graph,
    pass: &mut Sequence,
    state: &SearchState<'_>,
    section: &Range<usize>,
    lasts: &Tensor<u32>,
) -> Result<Tensor<f32>> {
    let SearchState { plan, frames, .. } = state;
    let other_slices = 1..plan.holding.slices;
    let axes = [
        plan.shape().batch,
        section.len(),
        other_slices.len(),
        plan.params().beam_width,
    ];
    let found = graph.variable("found", axes)?;
    let Some(heads) = &frames.slice_heads else {
        return Ok(found);
    };

    let step = graph.compute_set("look_up");
    for holder in plan.holders_of(section.clone(), other_slices) {
        let row = holder.index - section.start;
        let log_probs = found
            .index(holder.entry)?
            .index(row)?
            .index(holder.slice - 1)?;
        graph.map_to_tile(&log_probs, holder.tile)?;

        let vertex = LookUpLabels {
            slices: TensorList::rows(&holder.slices_of(&frames.raw)?),
            heads: holder.own_row(heads)?,
            length: frames.lengths.index(holder.entry)?,
            time: state.time.clone(),
            lasts: lasts.index(holder.entry)?,
            log_probs,
            format: plan.format(),
            held: holder.held,
            first_class: Class(holder.classes.start as u32),
        };
        graph.add_vertex(step, holder.tile, vertex)?;
    }
    pass.add(step);
    Ok(found)
}

fn relay(
    graph: &mut Graph,
    state: &SearchState<'_>,
    section: &Range<usize>,
    from: &RelayLevel,
    to: &RelayLevel,
) -> Result<ComputeSet> {
    let plan = state.plan;
    let frames_per_holder = plan.holding.frames_per_holder;
    let count = from.slots.shape()[1];
    let fan_in = state.stages.relay_fan_in;

    let step = graph.compute_set("relay");
    for entry in 0..plan.shape().batch {
        for (row, first_slot) in (0..count).step_by(fan_in).enumerate() {
            let first_holder = section.start + row * to.spacing;
            // The last relay of every section runs where the search's slot lies.
            let beside = if count <= fan_in { 0 } else { first_holder };
            let choices = TileShare {
                items: first_slot..count.min(first_slot + fan_in),
                position: plan.holder_position(beside, 0),
            };

            let vertex = RelayFrame {
                slots: choices.of(&from.slots, entry)?,
                time: state.time.clone(),
                slot: to.slots.index(entry)?.index(row)?,
                first: (first_holder * frames_per_holder) as u32,
                frames_each: (from.spacing * frames_per_holder) as u32,
            };
            graph.add_vertex(step, plan.tile(entry, choices.position), vertex)?;
        }
    }
    Ok(step)
}
