//! The reference's state at a chosen frame, in the records that the codelets use.

use bytemuck::cast_slice;
use codelets::ctc::*;
use ndarray::{Array2, ArrayView1, Axis, s};
use poplar_sim::{DType, TensorList};
use tests::ctc::{self as reference, IMPOSSIBLE};
use tests::harness::Harness;

use super::seeded_logits;

const BLANK: usize = 2;
pub(super) const FRAMES: usize = 15;

/// The reference search, stopped before a frame.
#[derive(Clone)]
pub(super) struct Scene {
    pub(super) format: FrameFormat,
    pub(super) time: usize,
    logits: Array2<f32>,
    log_probs: Array2<f64>,
}

/// The original's grid, and the narrow alphabets of its rank tests, which leave beams dead.
pub(super) fn scenes() -> Vec<Scene> {
    let mut scenes = Vec::new();
    for (width, classes) in [(5, 25), (4, 5), (5, 6), (4, 7), (8, 3)] {
        for time in [0, 1, 4, 10, 14] {
            let seed = scenes.len() as u64;
            let logits = seeded_logits([FRAMES, 1, classes], 0.0, seed).remove_axis(Axis(1)) / 2.0;
            let format = FrameFormat {
                kind: InputKind::Logits,
                dtype: DType::F32,
                f64_slowdown: 1,
                classes: classes as u32,
                blank: Class(BLANK as u32),
                width,
                is_scored: false,
            };
            scenes.push(Scene {
                format,
                time,
                log_probs: reference::log_softmax(logits.view()),
                logits,
            });
        }
    }
    scenes
}

/// A scene's frames, as if they were held from the time `first` on.
pub(super) fn held_from(first: u32) -> HeldFrames {
    HeldFrames {
        entry: 0,
        first,
        count: FRAMES as u32,
        capacity: 1000,
    }
}

fn is_live(beam: &reference::Beam) -> bool {
    beam.total() > IMPOSSIBLE
}

pub(super) fn paths(beam: &reference::Beam) -> Paths {
    Paths {
        blank: beam.blank as f32,
        non_blank: beam.non_blank as f32,
    }
}

impl Scene {
    pub(super) fn width(&self) -> usize {
        self.format.width as usize
    }

    pub(super) fn at(&self, time: usize) -> Self {
        Self {
            time,
            ..self.clone()
        }
    }

    fn frame(&self) -> ArrayView1<'_, f64> {
        self.log_probs.row(self.time)
    }

    pub(super) fn blank(&self) -> f32 {
        self.frame()[BLANK] as f32
    }

    fn live_beams(&self) -> Vec<reference::Beam> {
        let frames = self.log_probs.slice(s![..self.time, ..]);
        reference::search(frames, BLANK, self.width()).beams
    }

    /// The best total, which the beams are relative to.
    pub(super) fn base(&self) -> f64 {
        self.live_beams()[0].total()
    }

    /// As many as the width, with dead ones last.
    pub(super) fn labellings(&self) -> Vec<reference::Beam> {
        let base = self.base();
        let mut beams = self.live_beams();
        for beam in &mut beams {
            beam.blank -= base;
            beam.non_blank -= base;
        }

        let dead = reference::Beam {
            blank: IMPOSSIBLE,
            ..reference::Beam::root()
        };
        beams.resize(self.width(), dead);
        beams
    }

    /// The log-probability of each beam, with the base.
    pub(super) fn log_probs(&self) -> Vec<f32> {
        let absolute = |beam: &reference::Beam| (self.base() + beam.total()) as f32;
        self.labellings().iter().map(absolute).collect()
    }

    pub(super) fn beams(&self) -> Vec<Beam> {
        let labellings = self.labellings();
        let record = |beam: &reference::Beam| {
            let split = beam.labels.split_last();
            let parent = split.and_then(|(_, prefix)| {
                let is_parent = |other: &reference::Beam| other.labels == prefix && is_live(other);
                labellings.iter().position(is_parent)
            });
            Beam {
                last: split.map_or(Class::NONE, |(&last, _)| Class(last)),
                paths: paths(beam),
                total: beam.total() as f32,
                parent: parent.map_or(BeamId::NONE, BeamId::new),
                ..Beam::DEAD
            }
        };

        let mut beams: Vec<Beam> = labellings.iter().map(record).collect();
        for position in 0..beams.len() {
            Beam::link(&mut beams, BeamId::new(position));
        }
        beams
    }

    pub(super) fn spellings(&self) -> Vec<Spelling> {
        let spell = |beam: &reference::Beam| {
            let labels = beam.labels.iter();
            labels.fold(Spelling::EMPTY, |so_far, &label| {
                so_far.extended(Class(label))
            })
        };
        self.labellings().iter().map(spell).collect()
    }

    pub(super) fn shortlist(&self) -> Vec<Shortlisted> {
        let listed = |class: u32| Shortlisted {
            class: Class(class),
            log_prob: self.frame()[class as usize] as f32,
        };
        let classes = reference::by_probability(self.frame(), BLANK).into_iter();
        classes
            .take(self.format.shortlist_len())
            .map(listed)
            .collect()
    }

    pub(super) fn head(&self) -> FrameHead {
        let logits = self.logits.row(self.time).mapv(f64::from);
        let max = logits.fold(IMPOSSIBLE, |max, &logit| max.max(logit));
        let log_sum = logits[0] - max - self.frame()[0];
        FrameHead {
            normaliser: Normaliser { max, log_sum },
            blank: self.blank(),
        }
    }

    pub(super) fn all_prepared(&self) -> Vec<u32> {
        let mut prepared = Vec::new();
        for scene in (0..FRAMES).map(|time| self.at(time)) {
            prepared.extend(cast_slice::<_, u32>(&[scene.head()]));
            prepared.extend(cast_slice::<_, u32>(&scene.shortlist()));
        }
        prepared
    }

    pub(super) fn last_log_probs(&self) -> Vec<f32> {
        let frame = self.frame();
        let of_last = |beam: &Beam| *frame.get(beam.last.index()).unwrap_or(&IMPOSSIBLE) as f32;
        self.beams().iter().map(of_last).collect()
    }

    pub(super) fn copies(&self) -> Vec<reference::Beam> {
        let copy = |beam: &reference::Beam| beam.copied(self.frame(), BLANK);
        self.labellings().iter().map(copy).collect()
    }

    pub(super) fn merged_copies(&self) -> Vec<reference::Beam> {
        let mut live = self.labellings();
        live.retain(is_live);
        let all = reference::candidates(&live, self.frame(), BLANK);

        let merged = |copy: reference::Beam| {
            let same = all.iter().find(|other| other.labels == copy.labels);
            same.filter(|_| is_live(&copy)).cloned().unwrap_or(copy)
        };
        self.copies().into_iter().map(merged).collect()
    }

    /// The extensions that can be among the best. Those that spell a beam get `absorbed_total`.
    fn extensions_with(&self, absorbed_total: Option<f64>) -> Vec<Candidate> {
        let labellings = self.labellings();
        let mut extensions = Vec::new();
        for (rank, listed) in self.shortlist().into_iter().enumerate() {
            for (position, beam) in labellings.iter().enumerate() {
                if rank * (position + 1) > self.width() {
                    break;
                }
                let extended = beam.extended(self.frame(), listed.class.0);
                let is_absorbed = labellings
                    .iter()
                    .any(|other| other.labels == extended.labels);
                let total = absorbed_total
                    .filter(|_| is_absorbed)
                    .unwrap_or(extended.total());
                extensions.push(Candidate::new(
                    total as f32,
                    Origin::extension(rank, position),
                ));
            }
        }
        extensions
    }

    pub(super) fn extensions(&self) -> Vec<Candidate> {
        self.extensions_with(None)
    }

    pub(super) fn selected_extensions(&self) -> Vec<Candidate> {
        self.extensions_with(Some(IMPOSSIBLE))
    }

    pub(super) fn candidates(&self) -> Vec<Candidate> {
        let copies = self.merged_copies().into_iter().enumerate();
        let copies =
            copies.map(|(beam, copy)| Candidate::new(copy.total() as f32, Origin::copy(beam)));
        copies.chain(self.selected_extensions()).collect()
    }

    pub(super) fn winners(&self) -> Vec<Candidate> {
        let mut all = self.candidates();
        all.sort_by(|a, b| b.total().total_cmp(&a.total()));
        all[..self.width()].to_vec()
    }

    pub(super) fn history_format(&self) -> HistoryFormat {
        HistoryFormat {
            width: self.format.width,
            has_times: false,
        }
    }

    pub(super) fn descents(&self) -> Vec<Descent> {
        let descent = |winner: Candidate| {
            let origin = winner.origin();
            let label = origin.rank().map(|rank| self.shortlist()[rank].class);
            self.history_format().descent(origin.beam().index(), label)
        };
        self.winners().into_iter().map(descent).collect()
    }

    pub(super) fn history(&self) -> Vec<Descent> {
        (0..FRAMES)
            .flat_map(|time| self.at(time).descents())
            .collect()
    }

    pub(super) fn connect_frames(&self, harness: &mut Harness) -> TensorList {
        let flat = harness.input(self.logits.as_slice().unwrap());
        TensorList::rows(&flat.reshape(self.logits.shape()).unwrap())
    }
}
