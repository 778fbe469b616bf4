//! Wires the staged plan: a loop on the device that makes several picks for every entry in each
//! pass.
//!
//! | step | tiles | what travels to them |
//! | --- | --- | --- |
//! | those of [`placing`](super::placing), once, with a grid | every shard's | all the boxes |
//! | `load`, once | every shard's | |
//! | `select` | each entry's leader | an offer from each shard |
//! | `fetch`, with a gather copy | each row's | the shortlist's indices; numbers go back |
//! | `decide` | each entry's leader | |
//! | `suppress` | every shard's | the picks, which are stored in the same step |
//!
//! Without a gather copy, an offer carries its candidates' boxes, so selecting them also fetches
//! them. No other score or box leaves its shard during the loop.

use codelets::nms::cost::Pace;
use codelets::nms::{
    AnyLive, Decide, Fetch, LoadShard, Method, Real, Select, Store, Suppress, news_words,
    shard_words,
};
use poplar_sim::{Bool, ComputeSet, Element, Graph, Program, Result, Sequence, Tensor};
use popops::{TopK, TopKParams};

use super::operands::Operands;
use super::outputs::{ResultTensors, SlotTensors, fresh};
use super::placing::by_place;
use super::tiling::{Pass, Shard, Tiling};

/// `C` and `P` are the types that boxes and scores are computed in.
pub(super) fn build<C: Real, P: Real>(
    graph: &mut Graph,
    prog: &mut Sequence,
    tiling: &Tiling,
    pass: Pass,
    operands: &Operands<P>,
    result: &ResultTensors,
) -> Result<()> {
    let placed = pass
        .grid_side
        .map(|side| by_place::<C, P>(graph, prog, tiling, side, operands));
    let placed = placed.transpose()?;

    result.pad(graph, prog, 0)?;
    popops::zero(graph, prog, &result.lengths)?;

    let job = &tiling.job;
    let offer_shape = [
        job.shape.batch,
        tiling.shards_per_entry(),
        pass.form.words(),
    ];
    let stages = PassWiring {
        tiling,
        pass,
        operands,
        result,
        offers: graph.variable("offers", offer_shape)?,
        leaders: LeaderTensors::new(graph, prog, tiling, pass)?,
        pace: Pace::of(graph.target(), C::DTYPE, P::DTYPE),
    };

    let suppress =
        stages.load_and_suppress::<C>(graph, prog, placed.as_ref().unwrap_or(operands))?;
    stages.add_stores(graph, suppress)?;
    let any = graph.variable_on("any_live", [], 0)?;
    let condition = AnyLive {
        live: stages.leaders.live.clone(),
        any: any.clone(),
    };
    graph.add_vertex(suppress, 0, condition)?;

    let mut steps = Sequence::new();
    steps.add(stages.select(graph)?);
    if pass.gathers {
        steps.add(stages.fetch(graph, prog)?);
    }
    steps.add(stages.decide::<C>(graph)?);
    steps.add(suppress);
    if job.most_picks > 0 {
        prog.add(Program::repeat_while_true(steps, &any, Sequence::new()));
    }
    Ok(())
}

/// What lies on each entry's leader. The first axis of each is the batch.
struct LeaderTensors<P: Real> {
    /// The shortlist, as are the next four.
    scores: Tensor<P>,
    indices: Tensor<u32>,
    classes: Tensor<i32>,
    boxes: Tensor,
    bar: Tensor<u32>,
    /// The picks of one pass.
    picks: SlotTensors,
    news: Tensor<u32>,
    earlier: Tensor<i32>,
    live: Tensor<Bool>,
    tallies: Tensor<u32>,
}

impl<P: Real> LeaderTensors<P> {
    fn new(graph: &mut Graph, prog: &mut Sequence, tiling: &Tiling, pass: Pass) -> Result<Self> {
        let job = &tiling.job;
        let batch = job.shape.batch;
        let layout = job.rules.layout;
        let listed = pass.shortlist;
        let box_shape = [batch, listed, layout.row_len as usize];
        let leaders = Self {
            scores: graph.variable("listed_scores", [batch, listed])?,
            indices: graph.variable("listed_indices", [batch, listed])?,
            classes: graph.variable("listed_classes", [batch, listed])?,
            boxes: fresh(graph, prog, "listed_boxes", layout.box_type, &box_shape)?,
            bar: graph.variable("bar", [batch, pass.form.key_words()])?,
            picks: SlotTensors::new(graph, prog, job, "new", listed)?,
            news: graph.variable("news", [batch, news_words(listed, &layout)])?,
            earlier: graph.variable("earlier", [batch])?,
            live: graph.variable("live", [batch])?,
            tallies: graph.variable("tallies", [batch, job.tally_words()])?,
        };

        let own: [&Tensor; 9] = [
            &leaders.scores,
            &leaders.indices,
            &leaders.classes,
            &leaders.boxes,
            &leaders.bar,
            &leaders.news,
            &leaders.earlier,
            &leaders.live,
            &leaders.tallies,
        ];
        for tensor in own.into_iter().chain(leaders.picks.tensors()) {
            for entry in 0..batch {
                graph.map_to_tile(&tensor.index(entry)?, tiling.leader(entry))?;
            }
        }
        if !leaders.tallies.is_empty() {
            popops::zero(graph, prog, &leaders.tallies)?;
        }
        Ok(leaders)
    }
}

/// The tensors that the steps of a pass share.
struct PassWiring<'a, P: Real> {
    tiling: &'a Tiling,
    pass: Pass,
    /// In the order that they were given in.
    operands: &'a Operands<P>,
    result: &'a ResultTensors,
    /// `[batch, shards, words]`, each on its shard's tile.
    offers: Tensor<u32>,
    leaders: LeaderTensors<P>,
    pace: Pace,
}

impl<P: Real> PassWiring<'_, P> {
    /// Loads the shards, in `prog`, and returns the step that suppresses in them.
    fn load_and_suppress<C: Real>(
        &self,
        graph: &mut Graph,
        prog: &mut Sequence,
        operands: &Operands<P>,
    ) -> Result<ComputeSet> {
        let tiling = self.tiling;
        let cut = self.cut(graph, prog)?;
        let words_for = |boxes| shard_words(boxes, &tiling.job.rules.layout);
        let shape = [
            tiling.job.shape.batch,
            tiling.shards_per_entry(),
            words_for(tiling.shard_len),
        ];
        let states = fresh(graph, prog, "shards", u32::DTYPE, &shape)?.typed()?;

        let no_scores = operands.scores.slice_axis(2, 0..0)?;
        let (scores, table) = match tiling.has_score_table() {
            true => (&no_scores, &operands.scores),
            false => (&operands.scores, &no_scores),
        };

        let load = graph.compute_set("load");
        let suppress = graph.compute_set("suppress");
        for shard in tiling.loop_shards() {
            let entry = shard.entries.start;
            let vertex = Suppress::<C, P> {
                news: self.leaders.news.index(entry)?,
                listed_boxes: self.leaders.boxes.index(entry)?,
                bar: self.leaders.bar.index(entry)?,
                boxes: shard.of(&operands.boxes)?,
                origins: shard.of(&operands.origins)?,
                classes: shard.of(&operands.classes)?,
                table: shard.of(table)?,
                state: place(graph, &states, &shard)?.slice(0..words_for(shard.boxes.len()))?,
                offer: place(graph, &self.offers, &shard)?,
                setting: tiling.shard_setting(self.pass, shard.span(), self.pace),
            };
            let loader = LoadShard {
                boxes: vertex.boxes.clone(),
                scores: shard.of(scores)?,
                table: vertex.table.clone(),
                classes: vertex.classes.clone(),
                origins: vertex.origins.clone(),
                extent: operands.extent.clone(),
                cut_score: cut.values.index(entry)?.typed()?,
                cut_index: cut.indices.index(entry)?,
                state: vertex.state.clone(),
                offer: vertex.offer.clone(),
                setting: vertex.setting,
            };
            graph.add_vertex(load, shard.tile, loader)?;
            graph.add_vertex(suppress, shard.tile, vertex)?;
        }
        prog.add(load);
        Ok(suppress)
    }

    /// Each entry's best candidate that does not enter, as `[batch, 1]`; or `[batch, 0]` if all do.
    fn cut(&self, graph: &mut Graph, prog: &mut Sequence) -> Result<TopK> {
        let Some(entrants) = self.tiling.job.pre_top_k else {
            return Ok(TopK {
                values: self.leaders.scores.untyped().slice_axis(1, 0..0)?,
                indices: self.leaders.indices.slice_axis(1, 0..0)?,
            });
        };

        let scores = self.operands.scores.flatten_axes(1..3)?;
        let best = popops::top_k(graph, prog, &scores, &TopKParams::largest(entrants + 1))?;
        Ok(TopK {
            values: best.values.slice_axis(1, entrants..entrants + 1)?,
            indices: best.indices.slice_axis(1, entrants..entrants + 1)?,
        })
    }

    fn select(&self, graph: &mut Graph) -> Result<ComputeSet> {
        let leaders = &self.leaders;
        let offered_boxes = if self.pass.gathers {
            0
        } else {
            self.pass.shortlist
        };
        let records = self.tiling.shards_per_entry() * self.pass.form.records();

        let step = graph.compute_set("select");
        for entry in 0..self.tiling.job.shape.batch {
            let vertex = Select::<P> {
                offers: self.offers.index(entry)?,
                scores: leaders.scores.index(entry)?,
                indices: leaders.indices.index(entry)?,
                classes: leaders.classes.index(entry)?,
                boxes: leaders.boxes.index(entry)?.slice(0..offered_boxes)?,
                bar: leaders.bar.index(entry)?,
                workspace: Select::<P>::workspace_len(records),
                form: self.pass.form,
                layout: self.tiling.job.rules.layout,
                pace: self.pace,
            };
            graph.add_vertex(step, self.tiling.leader(entry), vertex)?;
        }
        Ok(step)
    }

    /// Makes the gather copy, in `prog`, and returns the step that completes the shortlists from
    /// it.
    fn fetch(&self, graph: &mut Graph, prog: &mut Sequence) -> Result<ComputeSet> {
        let tiling = self.tiling;
        let shape = tiling.job.shape;
        let layout = tiling.job.rules.layout;
        let row_shape = [
            shape.batch,
            layout.rows_of(shape.boxes),
            tiling.gather_rows(),
        ];
        let columns = self
            .operands
            .boxes
            .reshape(row_shape)?
            .dim_shuffle([0, 2, 1])?;
        let copy = graph.variable_of("gather_copy", columns.dtype(), columns.shape())?;
        prog.add(Program::copy(&columns, &copy));

        let step = graph.compute_set("fetch");
        for entry in 0..shape.batch {
            for number in 0..tiling.gather_rows() {
                let vertex = Fetch {
                    indices: self.leaders.indices.index(entry)?,
                    column: copy.index(entry)?.index(number)?,
                    elements: self.leaders.boxes.index(entry)?.index_axis(1, number)?,
                    layout,
                };
                let tile = tiling.gather_tile(entry, number);
                graph.map_to_tile(&vertex.column, tile)?;
                graph.add_vertex(step, tile, vertex)?;
            }
        }
        Ok(step)
    }

    fn decide<C: Real>(&self, graph: &mut Graph) -> Result<ComputeSet> {
        let job = &self.tiling.job;
        let leaders = &self.leaders;
        let listed = self.pass.shortlist;

        let step = graph.compute_set("decide");
        for entry in 0..job.shape.batch {
            let picks = leaders.picks.part(entry..entry + 1, 0..listed)?;
            let vertex = Decide::<C, P> {
                scores: leaders.scores.index(entry)?,
                indices: leaders.indices.index(entry)?,
                classes: leaders.classes.index(entry)?,
                boxes: leaders.boxes.index(entry)?,
                bar: leaders.bar.index(entry)?,
                picked_indices: picks.indices,
                picked_scores: picks.scores,
                picked_boxes: picks.boxes,
                picked_classes: picks.classes,
                news: leaders.news.index(entry)?,
                earlier: leaders.earlier.index(entry)?,
                length: self.result.lengths.index(entry)?,
                live: leaders.live.index(entry)?,
                tallies: leaders.tallies.index(entry)?,
                workspace: Method::Bands.workspace_len(listed, listed, &job.rules),
                class_thresholds: self.operands.class_thresholds.clone(),
                slots: job.most_picks as u32,
                rules: job.rules.rounded(),
                pace: self.pace,
            };
            graph.add_vertex(step, self.tiling.leader(entry), vertex)?;
        }
        Ok(step)
    }

    fn add_stores(&self, graph: &mut Graph, step: ComputeSet) -> Result<()> {
        for entry in 0..self.tiling.job.shape.batch {
            let picks = self
                .leaders
                .picks
                .part(entry..entry + 1, 0..self.pass.shortlist)?;
            for (range, tile) in self.tiling.slot_shares(entry) {
                let slots = self.result.slots.part(entry..entry + 1, range.clone())?;
                let vertex = Store {
                    picks: picks.tensors().cloned().collect(),
                    earlier: self.leaders.earlier.index(entry)?,
                    length: self.result.lengths.index(entry)?,
                    parts: slots.tensors().cloned().collect(),
                    first_slot: range.start as u32,
                    slots: range.len() as u32,
                    pace: self.pace,
                };
                graph.add_vertex(step, tile, vertex)?;
            }
        }
        Ok(())
    }
}

/// A shard's row of a variable of shape `[batch, shards, width]`, put on its tile.
fn place<T: Element>(graph: &mut Graph, variable: &Tensor<T>, shard: &Shard) -> Result<Tensor<T>> {
    let row = variable.index(shard.entries.start)?.index(shard.number)?;
    graph.map_to_tile(&row, shard.tile)?;
    Ok(row)
}
