//! Makes an entry's next picks from its shortlist.

use poplar_sim::prelude::*;

use super::record::{NewsDraft, read_key};
use crate::nms::boxes::Boxes;
use crate::nms::contest::{Contest, Method};
use crate::nms::cost::{Pace, WorkCount};
use crate::nms::geometry::{BoxCandidate, Pick};
use crate::nms::key::Key;
use crate::nms::layout::Layout;
use crate::nms::real::Real;
use crate::nms::referee::Referee;
use crate::nms::rules::Rules;
use crate::nms::slots::Slots;

codelet! {
    /// Runs the loop of picks on a shortlist, for as long as they beat its bar.
    pub struct Decide<C: Real, P: Real> {
        /// The shortlist's scores, as [`Select`](super::Select) left them.
        scores: Input<P>,
        /// Their indices.
        indices: Input<u32>,
        /// Their classes.
        classes: Input<i32>,
        /// Their rows.
        boxes: Input<Dyn>,
        /// The key of the best candidate that is not listed.
        bar: Input<u32>,
        /// The box number of each of this pass's picks. There is a slot for each of the list's.
        picked_indices: Output<i32>,
        /// The score of each.
        picked_scores: Output<Dyn>,
        /// The row of each.
        picked_boxes: Output<Dyn>,
        /// The class of each, or none.
        picked_classes: Output<i32>,
        /// Of [`news_words`](super::news_words).
        news: Output<u32>,
        /// The entry's picks before this pass.
        earlier: OutputScalar<i32>,
        /// The entry's picks so far.
        length: InOutScalar<i32>,
        /// Whether the entry needs another pass.
        live: OutputScalar<Bool>,
        /// Of [`tally_words`](crate::nms::tally_words) if classes have a cap, and at first zeros.
        tallies: InOut<u32>,
        /// Of [`Method::workspace_len`], for [`Method::Bands`].
        workspace: Scratch<u64>,
        /// For each class, what a decayed score must stay above; or none.
        class_thresholds: Table<P>,
        /// The picks that are wanted of the entry.
        slots: Param<u32>,
        /// What to pick.
        rules: Param<Rules<C, P>>,
        /// For the report of its work.
        pace: Param<Pace>,
    }
}

impl<C: Real, P: Real> Codelet for Decide<C, P> {
    const WORKERS: Workers = Workers::Supervisor;

    fn compute<S: Simd>(simd: S, cx: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        // The list is an entry of its own, with one score and one class to a row.
        let layout = Layout {
            scores_per_box: 1,
            scores_per_row: 1,
            ..v.rules.layout
        };
        let boxes = Boxes {
            rows: v.boxes,
            classes: v.classes,
            first_index: 0,
            rules: Rules { layout, ..v.rules },
        };
        let listed = v.scores.partition_point(|&score| score > P::GONE);
        let bar = read_key::<P>(v.bar);
        let places_below_bar = v.indices.partition_point(|&index| index < bar.index);

        let mut slots = Slots {
            indices: v.picked_indices,
            scores: v.picked_scores,
            rows: v.picked_boxes,
            classes: v.picked_classes,
            layout: v.rules.layout,
        };
        let mut news = NewsDraft::new(v.news, v.scores.len());
        let mut contest = Contest {
            boxes,
            scores: &v.scores[..listed],
            bar: Key {
                index: places_below_bar as u32,
                ..bar
            },
            most_entrants: listed,
            most_picks: listed.min(v.slots as usize - *v.length as usize),
            referee: Referee::new(v.class_thresholds, v.rules.max_per_class, v.tallies),
            record: &mut |slot, key| {
                let place = key.index;
                let index = v.indices[place as usize];
                let key = Key { index, ..key };
                slots.set(slot, key, boxes.class_of(place), boxes.bytes_of(place));
                news.add_pick(
                    &Pick::new(&boxes, BoxCandidate::of(&boxes, place)),
                    &v.rules,
                );
                news.settle(index);
            },
            cx,
            made: 0,
            work: WorkCount::default(),
        };
        contest.run(simd, Method::Bands, v.workspace)?;
        let made = contest.made;
        let work = contest.work + WorkCount::copy(made);

        let referee = Referee::new(v.class_thresholds, v.rules.max_per_class, v.tallies);
        if referee.has_rules() {
            for place in 0..listed {
                if !referee.admits(v.classes[place], v.scores[place]) {
                    news.settle_once(v.indices[place], made);
                }
            }
        }

        slots.clear_from(made);
        *v.earlier = *v.length;
        *v.length += made as i32;
        // Without a bar the list had every candidate, so none is left.
        *v.live = Bool::from(!bar.is_none() && (*v.length as u32) < v.slots);
        cx.report_cycles(work.cycles(v.pace));
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, _: &Target) -> u64 {
        Method::Bands
            .work(n.scores, n.scores / 2, &n.rules)
            .cycles(n.pace)
    }
}
