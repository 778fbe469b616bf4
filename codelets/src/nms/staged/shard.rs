//! The stages that run where the boxes lie. A *shard* is a run of one entry's boxes, on one tile.

use poplar_sim::prelude::*;

use super::record::{News, OfferForm, read_key};
use super::state::Shard;
use crate::nms::boxes::{BoxFields, Boxes, Span};
use crate::nms::contest::work_to_arrange;
use crate::nms::cost::{IDLE_CYCLES, Pace, WorkCount};
use crate::nms::key::Key;
use crate::nms::lanes::LANES;
use crate::nms::real::Real;
use crate::nms::rules::Rules;

/// What does not change about a shard.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ShardSetting<C = f64, P = f64> {
    /// Its boxes, which are of one entry.
    pub span: Span,
    /// Whether to arrange them by place, which pays if there are many picks.
    pub arranges: bool,
    /// The form of its offer.
    pub form: OfferForm,
    /// The length of the entry's shortlist.
    pub shortlist: u32,
    /// What to pick.
    pub rules: Rules<C, P>,
    /// For the reports of its work.
    pub pace: Pace,
}

impl<C, P> ShardSetting<C, P> {
    fn rows(&self) -> usize {
        self.rules.layout.rows_of(self.span.room as usize)
    }

    fn scores(&self) -> usize {
        self.span.room as usize * self.rules.layout.scores_per_box as usize
    }

    /// The typical work of making an offer, in which each record displaces a few others.
    fn offer_work(&self) -> WorkCount {
        let records = self.form.records();
        WorkCount {
            scores: self.rows() + records * self.rules.layout.scores_per_row as usize,
            updates: self.rows().min(LANES + 2 * records),
            ..WorkCount::copy(records)
        }
    }

    /// The work of [`LoadShard`], if every row has a candidate.
    pub fn load_work(&self) -> WorkCount {
        let rows = self.rows();
        let filling = WorkCount {
            scores: self.scores(),
            hulls: rows,
            ..WorkCount::copy(rows)
        };
        let checking = WorkCount::check_and_pad(rows * self.rules.layout.row_bytes(), 0);
        let arranging = work_to_arrange(if self.arranges { rows } else { 0 });
        checking + arranging + filling + self.offer_work()
    }

    /// Typical of [`Suppress`] on an entry's busiest shard, in a pass of so many picks, of which
    /// some are `near` its hull.
    pub fn suppress_work(&self, picks: usize, near: usize) -> WorkCount {
        /// A pick is near one leaf in about this many of such a shard, unless they are arranged.
        const LEAVES_PER_NEAR_ONE: usize = 3;

        let leaves = self.rows().div_ceil(LANES);
        let near_leaves = match self.arranges {
            true => near * leaves.isqrt() / LEAVES_PER_NEAR_ONE,
            false => near * leaves / LEAVES_PER_NEAR_ONE,
        };
        let applying = WorkCount {
            hulls: picks.next_multiple_of(LANES) + near * leaves,
            overlaps: near_leaves * LANES,
            decays: if self.rules.is_soft() {
                near_leaves * LANES
            } else {
                0
            },
            joins: 1,
            ..WorkCount::default()
        };
        applying + self.offer_work()
    }
}

codelet! {
    /// Checks a shard, lays its candidates out in leaves, and makes its first offer.
    pub struct LoadShard<C: Real, P: Real> {
        /// The shard's rows.
        boxes: Input<Dyn>,
        /// Its scores, if each row has one.
        scores: Input<P>,
        /// Its scores otherwise. One that is removed becomes −∞.
        table: InOut<P>,
        /// One for each box, or none.
        classes: Input<i32>,
        /// The number that each box came with, or none if they have not been moved.
        origins: Input<u32>,
        /// The entry's boxes in this run, or nothing if it always has them all.
        extent: Input<u32>,
        /// The score of the entry's best candidate that does not enter, or nothing if all do.
        cut_score: Input<P>,
        /// That candidate's index, or nothing.
        cut_index: Input<u32>,
        /// Of [`shard_words`](super::shard_words).
        state: Output<u32>,
        /// Of [`OfferForm::words`].
        offer: Output<u32>,
        /// The rest.
        setting: Param<ShardSetting<C, P>>,
    }
}

impl<C: Real, P: Real> Codelet for LoadShard<C, P> {
    const WORKERS: Workers = Workers::Supervisor;

    #[inline(always)]
    fn compute<S: Simd>(simd: S, cx: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let ShardSetting { span, rules, .. } = v.setting;
        let has_table = !v.table.is_empty();
        let fields = BoxFields {
            rows: v.boxes,
            scores: if has_table { v.table } else { v.scores },
            classes: v.classes,
            extent: v.extent,
            span,
        };
        let (_, scores) = fields.checked(0, rules)?;
        let present = scores.len();
        let (scores, table) = match has_table {
            true => (&[][..], &mut v.table[..present]),
            false => (&v.scores[..present], v.table),
        };

        let cut = v.cut_score.first().zip(v.cut_index.first());
        let cut = cut.map_or(Key::NONE, |(&score, &index)| Key { score, index });
        v.state.fill(0);
        v.offer.fill(0);
        let boxes = boxes_of(v.boxes, v.classes, &v.setting);
        let mut shard = Shard::new(boxes, table, v.origins, v.state, span.room as usize);
        shard.load(simd, scores, cut, v.setting.arranges);
        shard.make_offer(simd, v.offer, v.setting.form);

        let work = shard.work + WorkCount::check_and_pad(v.boxes.len(), 0);
        cx.report_cycles(work.cycles(v.setting.pace));
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, _: &Target) -> u64 {
        n.setting.load_work().cycles(n.setting.pace)
    }
}

codelet! {
    /// Applies the news of a pass to a shard, and brings its offer up to date.
    pub struct Suppress<C: Real, P: Real> {
        /// From [`Decide`](super::Decide).
        news: Input<u32>,
        /// The rows of the shortlist that the picks came from.
        listed_boxes: Input<Dyn>,
        /// The key of the best candidate that was not on that list.
        bar: Input<u32>,
        /// The shard's rows.
        boxes: Input<Dyn>,
        /// One for each box, or none.
        classes: Input<i32>,
        /// As for [`LoadShard`].
        origins: Input<u32>,
        /// As [`LoadShard`] left it.
        table: InOut<P>,
        /// As [`LoadShard`] left it.
        state: InOut<u32>,
        /// As [`LoadShard`] left it.
        offer: InOut<u32>,
        /// The rest.
        setting: Param<ShardSetting<C, P>>,
    }
}

impl<C: Real, P: Real> Codelet for Suppress<C, P> {
    const WORKERS: Workers = Workers::Supervisor;

    #[inline(always)]
    fn compute<S: Simd>(simd: S, cx: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let form = v.setting.form;
        let has_nothing = read_key::<P>(form.record(v.offer, 0)).is_none();
        let news = News::<C>::read(v.news, v.listed_boxes, v.setting.shortlist as usize);
        if has_nothing || news.settled.is_empty() {
            cx.report_cycles(IDLE_CYCLES);
            return Ok(());
        }

        let boxes = boxes_of(v.boxes, v.classes, &v.setting);
        let room = v.setting.span.room as usize;
        let mut shard = Shard::new(boxes, v.table, v.origins, v.state, room);
        // Only a candidate that was listed can have been settled.
        for (record, key) in form.keys_above(v.offer, read_key::<P>(v.bar)).enumerate() {
            shard.work.words += news.settled.len();
            if news.settled.contains(&{ key.index }) {
                shard.remove(simd, record);
            }
        }

        shard.apply(simd, news.picks);
        if !shard.stands_by(v.offer, form) {
            shard.make_offer(simd, v.offer, form);
        }
        cx.report_cycles(shard.work.cycles(v.setting.pace));
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, _: &Target) -> u64 {
        let picks = n.setting.shortlist as usize / 4;
        n.setting.suppress_work(picks, picks).cycles(n.setting.pace)
    }
}

#[inline(always)]
fn boxes_of<'a, C: Real, P: Real>(
    rows: &'a [u8],
    classes: &'a [i32],
    setting: &ShardSetting<C, P>,
) -> Boxes<'a, C, P> {
    Boxes {
        rows,
        classes,
        first_index: setting.span.first_box * setting.rules.layout.scores_per_box,
        rules: setting.rules,
    }
}
