//! What is to be computed, whatever the plan: the inputs' shape and the settings, checked and put
//! in the kernels' terms.

use codelets::nms::{
    Decay, HeadChannels, Layout, Method, ParcelForm, Rules, Sieve, computed_in, tally_words,
};
use poplar_sim::{DType, Result, require};

use super::filter::NmsSettings;
use super::shape::{Classes, Shape};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Job {
    /// The inputs as the caller has them.
    pub(super) source: Shape,
    /// The inputs as the loop sees them.
    pub(super) shape: Shape,
    /// Whether each box comes to the loop with its best class alone, as if that had been given.
    pub(super) takes_best_class: bool,
    /// The type of the classes, if they are given.
    pub(super) class_type: DType,
    /// How the scores are read, if they are sifted.
    pub(super) sieve: Sieve,
    /// Whether they must be, under any plan.
    pub(super) needs_sifting: bool,
    /// The elements of the class filter's tables.
    pub(super) filter_len: usize,
    /// How many of an entry's candidates enter, unless all can.
    pub(super) pre_top_k: Option<usize>,
    pub(super) rules: Rules,
    /// The slots of each entry's result.
    pub(super) slots: usize,
    /// Those of them that can ever be used.
    pub(super) most_picks: usize,
}

impl Job {
    pub(super) fn new(
        source: &Shape,
        class_type: DType,
        head: Option<HeadChannels>,
        settings: &NmsSettings,
    ) -> Result<Self> {
        let NmsSettings { params, filter } = settings;
        source.check()?;
        settings.check()?;
        filter.check_against(source.classes)?;
        require!(
            params.decay() == Decay::Hard || source.score_type.is_float(),
            "nms",
            "the scores are {}, which cannot hold the decayed scores of soft NMS; \
             convert them to floats, or use hard NMS",
            source.score_type
        );

        let best_class = params.best_class && matches!(source.classes, Classes::Multi(1..));
        let takes_best_class = best_class && !source.box_per_class;
        let shape = Shape {
            classes: if takes_best_class {
                Classes::Given
            } else {
                source.classes
            },
            ..*source
        };
        let is_converted = computed_in(source.score_type) != source.score_type;
        let most_picks = params.most_picks(source);

        Ok(Self {
            source: *source,
            shape,
            takes_best_class,
            class_type,
            sieve: Sieve {
                dtype: source.score_type,
                is_by_channel: false,
                classes: source.scores_per_box() as u32,
                head,
                best_class,
                score_threshold: params.score_threshold,
            },
            needs_sifting: is_converted || best_class || head.is_some() || filter.has_rules(),
            filter_len: filter.table_len(source),
            pre_top_k: Some(params.pre_top_k).filter(|&entrants| entrants < shape.scores()),
            rules: Rules {
                score_threshold: params.score_threshold,
                overlap: params.overlap,
                overlap_threshold: if params.sigma > 0.0 {
                    0.0
                } else {
                    params.iou_threshold
                },
                decay: params.decay(),
                is_agnostic: params.agnostic,
                max_per_class: (params.max_per_class < most_picks)
                    .then_some(params.max_per_class as u32),
                layout: Layout {
                    format: params.box_format,
                    box_type: shape.box_type,
                    score_type: shape.score_type,
                    row_len: params.box_format.numbers() as u32
                        + head.map_or(0, |head| head.extras),
                    scores_per_box: shape.scores_per_box() as u32,
                    scores_per_row: if shape.box_per_class {
                        1
                    } else {
                        shape.scores_per_box() as u32
                    },
                    reports_corners: head.is_some(),
                },
            },
            slots: params.slots(source)?,
            most_picks,
        })
    }

    /// The elements of one entry's boxes and scores, as the caller has them.
    pub(super) fn input_elements(&self) -> usize {
        let layout = self.rules.layout;
        let numbers = layout.rows_of(self.source.boxes) * layout.row_len as usize;
        numbers + self.source.scores()
    }

    /// When the candidates of a whole entry enter the loop.
    pub(super) fn method(&self) -> Method {
        Method::suited_to(self.shape.scores(), self.most_picks)
    }

    /// The workspace for a whole entry, in 64-bit elements.
    pub(super) fn workspace_len(&self) -> usize {
        self.method()
            .workspace_len(self.shape.scores(), self.most_picks, &self.rules)
    }

    /// The form in which a box travels to another shard.
    pub(super) fn parcel_form(&self) -> ParcelForm {
        ParcelForm::new(&self.rules.layout, self.shape.has_class_input())
    }

    /// The words in which an entry's picks are counted by class, if classes have a cap.
    pub(super) fn tally_words(&self) -> usize {
        let classes = match self.source.classes {
            Classes::Given => self.most_picks,
            Classes::None | Classes::Multi(_) => self.source.scores_per_box().min(self.most_picks),
        };
        self.rules.max_per_class.map_or(0, |_| tally_words(classes))
    }
}
