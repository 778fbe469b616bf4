//! The reference's state at a chosen frame, in the records that the codelets use.

use bytemuck::{Zeroable, cast_slice};
use codelets::ctc::*;
use ndarray::{Array2, ArrayView1, Axis, s};
use poplar_sim::TensorList;
use rand::prelude::*;
use tests::ctc::{self as reference, IMPOSSIBLE};
use tests::harness::Harness;

pub(super) const BLANK: usize = 2;
pub(super) const FRAMES: usize = 15;

/// The reference search, stopped before a frame.
pub(super) struct Scene {
    pub(super) format: Format,
    pub(super) time: usize,
    logits: Array2<f32>,
    log_probs: Array2<f64>,
}

/// The original's grid, and the narrow alphabets of its rank tests, which leave beams dead.
pub(super) fn scenes() -> impl Iterator<Item = Scene> {
    let sizes = [(5, 25), (4, 5), (5, 6), (4, 7), (8, 3)];
    (0..)
        .zip(
            sizes
                .into_iter()
                .flat_map(|size| [0, 1, 4, 10, 14].map(|time| (size, time))),
        )
        .map(|(seed, ((width, classes), time))| {
            let logits = reference::random_logits(
                [FRAMES, 1, classes],
                0.0,
                &mut SmallRng::seed_from_u64(seed),
            )
            .remove_axis(Axis(1))
                / 2.0;
            let format = Format {
                kind: InputKind::Logits,
                is_half: false,
                classes: classes as u32,
                blank: BLANK as u32,
                width,
            };
            Scene {
                format,
                time,
                log_probs: reference::log_softmax(logits.view()),
                logits,
            }
        })
}

impl Scene {
    pub(super) fn width(&self) -> usize {
        self.format.width as usize
    }

    pub(super) fn frame(&self) -> ArrayView1<'_, f64> {
        self.log_probs.row(self.time)
    }

    pub(super) fn at(&self, time: usize) -> Self {
        Self {
            time,
            format: self.format,
            logits: self.logits.clone(),
            log_probs: self.log_probs.clone(),
        }
    }

    /// As many as the width, with dead ones last.
    pub(super) fn labellings(&self) -> Vec<reference::Beam> {
        let mut beams = reference::search(
            self.log_probs.slice(s![..self.time, ..]),
            BLANK,
            self.width(),
        )
        .beams;
        beams.resize(
            self.width(),
            reference::Beam {
                blank: IMPOSSIBLE,
                ..reference::Beam::root()
            },
        );
        beams
    }

    pub(super) fn beams(&self) -> Vec<Beam> {
        let labellings = self.labellings();
        let position = |labels: &[u32]| {
            labellings
                .iter()
                .position(|beam| beam.labels == labels && beam.total() > IMPOSSIBLE)
        };
        let parents: Vec<_> = labellings
            .iter()
            .map(|beam| {
                beam.labels
                    .split_last()
                    .and_then(|(_, prefix)| position(prefix))
            })
            .collect();
        let link = |position: Option<usize>| position.map_or(NONE, |position| position as u32);
        let beam = |(i, beam): (usize, &reference::Beam)| Beam {
            last: beam.labels.last().copied().unwrap_or(NONE),
            paths: paths(beam),
            total: beam.total() as f32,
            parent: link(parents[i]),
            ..Beam::DEAD
        };
        let mut beams: Vec<_> = labellings.iter().enumerate().map(beam).collect();
        (0..beams.len()).for_each(|position| Beam::link(&mut beams, position));
        beams
    }

    pub(super) fn spellings(&self) -> Vec<Spelling> {
        let spell = |beam: &reference::Beam| {
            beam.labels
                .iter()
                .fold(Spelling::zeroed(), |so_far, &label| so_far.extended(label))
        };
        self.labellings().iter().map(spell).collect()
    }

    pub(super) fn shortlist(&self) -> Vec<Shortlisted> {
        let classes = reference::by_probability(self.frame(), BLANK)
            .into_iter()
            .take(self.format.shortlist_len());
        classes
            .map(|class| Shortlisted {
                class,
                log_prob: self.frame()[class as usize] as f32,
            })
            .collect()
    }

    pub(super) fn prepared(&self) -> Vec<u32> {
        let max = self
            .logits
            .row(self.time)
            .fold(f32::MIN, |max, &logit| max.max(logit));
        let log_sum = (f64::from(self.logits[[self.time, 0]] - max) - self.frame()[0]) as f32;
        [
            cast_slice(&[FrameHead {
                max,
                log_sum,
                blank: self.frame()[BLANK] as f32,
            }]),
            cast_slice(&self.shortlist()),
        ]
        .concat()
    }

    pub(super) fn all_prepared(&self) -> Vec<u32> {
        (0..FRAMES)
            .flat_map(|time| self.at(time).prepared())
            .collect()
    }

    pub(super) fn last_log_probs(&self) -> Vec<f32> {
        self.beams()
            .iter()
            .map(|beam| {
                self.frame()
                    .get(beam.last as usize)
                    .map_or(IMPOSSIBLE, |&p| p) as f32
            })
            .collect()
    }

    pub(super) fn copies(&self) -> Vec<reference::Beam> {
        self.labellings()
            .iter()
            .map(|beam| beam.copied(self.frame(), BLANK))
            .collect()
    }

    pub(super) fn merged_copies(&self) -> Vec<reference::Beam> {
        let live: Vec<_> = self
            .labellings()
            .into_iter()
            .filter(|beam| beam.total() > IMPOSSIBLE)
            .collect();
        let all = reference::candidates(&live, self.frame(), BLANK);
        let merged = |copy: reference::Beam| {
            all.iter()
                .find(|other| other.labels == copy.labels && copy.total() > IMPOSSIBLE)
                .cloned()
                .unwrap_or(copy)
        };
        self.copies().into_iter().map(merged).collect()
    }

    /// Those that can be among the best, each with whether it spells a beam.
    pub(super) fn extensions(&self) -> Vec<(Candidate, bool)> {
        let (labellings, mut extensions) = (self.labellings(), Vec::new());
        for (place, listed) in self.shortlist().into_iter().enumerate() {
            for (position, beam) in labellings
                .iter()
                .enumerate()
                .filter(|(position, _)| place * (position + 1) <= self.width())
            {
                let extended = beam.extended(self.frame(), listed.class);
                let spells_a_beam = beam.total() > IMPOSSIBLE
                    && labellings
                        .iter()
                        .any(|other| other.labels == extended.labels);
                extensions.push((
                    Candidate::extension(extended.total() as f32, place, position),
                    spells_a_beam,
                ));
            }
        }
        extensions
    }

    pub(super) fn selected_extensions(&self) -> Vec<Candidate> {
        let rule_out = |extension: Candidate| {
            let (beam, place) = Candidate::origin(extension.number());
            Candidate::extension(f32::NEG_INFINITY, place.unwrap(), beam)
        };
        self.extensions()
            .into_iter()
            .map(|(extension, merged)| {
                if merged {
                    rule_out(extension)
                } else {
                    extension
                }
            })
            .collect()
    }

    pub(super) fn candidates(&self) -> Vec<Candidate> {
        let copies = self
            .merged_copies()
            .into_iter()
            .enumerate()
            .map(|(beam, copy)| Candidate::copy(copy.total() as f32, beam));
        copies.chain(self.selected_extensions()).collect()
    }

    pub(super) fn winners(&self) -> Vec<Candidate> {
        let mut all = self.candidates();
        all.sort_by(|a, b| b.score().total_cmp(&a.score()));
        all[..self.width()].to_vec()
    }

    pub(super) fn history(&self) -> Vec<u32> {
        (0..FRAMES)
            .flat_map(|time| self.at(time).winners())
            .map(Candidate::number)
            .collect()
    }

    pub(super) fn connect_frames(&self, h: &mut Harness) -> TensorList {
        TensorList::rows(
            &h.input(self.logits.as_slice().unwrap())
                .reshape(self.logits.shape())
                .unwrap(),
        )
    }
}

pub(super) fn paths(beam: &reference::Beam) -> Paths {
    Paths {
        blank: beam.blank as f32,
        non_blank: beam.non_blank as f32,
    }
}
