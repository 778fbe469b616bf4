//! Makes an entry's shortlist from its shards' offers.

use bytemuck::cast_slice_mut;
use poplar_sim::prelude::*;

use super::record::{OfferForm, read_key, write_key};
use crate::nms::cost::{Pace, WorkCount};
use crate::nms::key::{Key, first_left_out};
use crate::nms::layout::Layout;
use crate::nms::numbers::{carve, copy_row};
use crate::nms::real::Real;

codelet! {
    /// Lists the offered candidates that beat every bar, in the order of their indices. If there
    /// is no room for all, it lists the best.
    pub struct Select<P: Real> {
        /// One from each shard.
        offers: Input<u32>,
        /// The shortlist's scores, and −∞ past its end.
        scores: Output<P>,
        /// Their indices.
        indices: Output<u32>,
        /// Their classes.
        classes: Output<i32>,
        /// Their rows; or none, to leave them to [`Fetch`].
        boxes: Output<Dyn>,
        /// The key of the best candidate that is not listed.
        bar: Output<u32>,
        /// Of [`Select::workspace_len`].
        workspace: Scratch<u64>,
        /// The form of an offer.
        form: Param<OfferForm>,
        /// The form of the rows, and how an index gives a class.
        layout: Param<Layout>,
        /// For the report of its work.
        pace: Param<Pace>,
    }
}

impl<P: Real> Select<P> {
    /// The length of its workspace, for so many records in all.
    pub fn workspace_len(records: usize) -> usize {
        records * size_of::<P::Rank>() / size_of::<u64>()
    }
}

impl<P: Real> Codelet for Select<P> {
    const WORKERS: Workers = Workers::Supervisor;

    fn compute<S: Simd>(_: S, cx: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let bar = bar_of_shortlist::<P>(v.offers, v.form, v.scores.len(), v.workspace);
        write_key(v.bar, bar);
        v.scores.fill(P::GONE);
        v.indices.fill(Key::<P>::NONE.index);
        v.classes.fill(0);
        v.boxes.fill(0);

        let row_bytes = v.layout.row_bytes();
        let list = list_above(v.offers, v.form, bar, v.workspace);
        for (place, &item) in list.iter().enumerate() {
            let record = &v.offers[item as u32 as usize..][..v.form.record_words()];
            let key = read_key::<P>(record);
            let (_, column) = v.layout.split(key.index);
            v.scores[place] = key.score;
            v.indices[place] = key.index;
            v.classes[place] = v.form.class(record).unwrap_or(column as i32);
            if !v.boxes.is_empty() {
                copy_row(
                    &v.form.row(record)[..row_bytes],
                    &mut v.boxes[place * row_bytes..],
                );
            }
        }

        let shards = v.offers.len() / v.form.words();
        cx.report_cycles(WorkCount::shortlist(shards, list.len()).cycles(v.pace));
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, _: &Target) -> u64 {
        WorkCount::shortlist(n.offers / n.form.words(), n.scores).cycles(n.pace)
    }
}

impl WorkCount {
    /// The work of [`Select`], if it lists so many candidates from so many shards.
    pub fn shortlist(shards: usize, listed: usize) -> Self {
        // Each shard's bar is read, and its first record twice.
        let reading = Self {
            updates: 3 * shards,
            ..Self::default()
        };
        reading + Self::select(0, listed) + Self::copy(listed)
    }
}

/// The best of the shards' bars, or a better key if more than `room` records beat that.
fn bar_of_shortlist<P: Real>(
    offers: &[u32],
    form: OfferForm,
    room: usize,
    workspace: &mut [u64],
) -> Key<P> {
    let offers = offers.chunks_exact(form.words());
    let better = |best: Key<P>, bar: Key<P>| if bar.beats(best) { bar } else { best };
    let bar = offers.clone().map(read_key).fold(Key::NONE, better);

    let records = offers.len() * form.records();
    let ranks: &mut [P::Rank] = carve(&mut cast_slice_mut(workspace), records);
    let mut len = 0;
    for offer in offers {
        for key in form.keys_above(offer, bar) {
            ranks[len] = key.rank();
            len += 1;
        }
    }
    better(bar, first_left_out(&mut ranks[..len], room))
}

/// The records that beat a bar, in the order of their indices. Each is given as its index, above
/// 32 bits that say where it starts among the offers.
fn list_above<'a, P: Real>(
    offers: &[u32],
    form: OfferForm,
    bar: Key<P>,
    workspace: &'a mut [u64],
) -> &'a [u64] {
    let mut len = 0;
    let starts = (0..).step_by(form.words());
    for (offer, start) in offers.chunks_exact(form.words()).zip(starts) {
        for (number, key) in form.keys_above(offer, bar).enumerate() {
            let start = start + form.record_start(number);
            workspace[len] = u64::from(key.index) << u32::BITS | start as u64;
            len += 1;
        }
    }

    let list = &mut workspace[..len];
    list.sort_unstable();
    list
}

codelet! {
    /// Looks up one element of each shortlisted row, in a copy that holds that element of every
    /// row.
    pub struct Fetch {
        /// The shortlist's indices.
        indices: Input<u32>,
        /// The element of each of the entry's rows.
        column: Input<Dyn>,
        /// That of each shortlisted row, and zeros past the list's end.
        elements: Output<Dyn>,
        /// How an index gives a row.
        layout: Param<Layout>,
    }
}

impl Codelet for Fetch {
    const WORKERS: Workers = Workers::Supervisor;

    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let size = v.layout.box_type.size();
        for (element, &index) in v.elements.chunks_exact_mut(size).zip(v.indices) {
            if index == Key::<f32>::NONE.index {
                element.fill(0);
            } else {
                element.copy_from_slice(&v.column[v.layout.row_of(index) * size..][..size]);
            }
        }
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        WorkCount::copy(n.indices).cycles(Pace::of(target, DType::F32, DType::F32))
    }
}
