//! The whole search of one entry, in one vertex.

use bytemuck::{Pod, Zeroable, cast_slice_mut};
use poplar_sim::prelude::*;

use super::beam::{self, Beams};
use super::candidate::{self, beams_worth_extending, extension_total};
use super::frame::split_prepared;
use super::{
    Beam, Candidate, Format, IMPOSSIBLE, Paths, Shortlisted, Spelling, cost, extension_count,
    history, words,
};

codelet! {
    /// Decodes one entry whose frames [`PrepareFrames`](super::PrepareFrames) has checked.
    pub struct Decode {
        /// The frames as they came.
        frames: InputList<Dyn>,
        /// The same, prepared.
        prepared: Input<u32>,
        /// The valid frames.
        length: InputScalar<u32>,
        /// For each path, a label or a zero for each frame.
        labels: Output<u32>,
        /// The labels of each path.
        lengths: Output<u32>,
        /// The log-probability of each path.
        log_probs: Output<f32>,
        /// A word for each beam of each frame.
        history: Scratch<u32>,
        /// [`Decode::workspace_len`] long.
        workspace: Scratch<i64>,
        /// How to read the frames.
        format: Param<Format>,
    }
}

impl Decode {
    /// The length of the `workspace` field.
    pub fn workspace_len(format: Format) -> usize {
        let width = format.width as usize;
        let each_beam = 2 * (words::<Beam>() + words::<Spelling>()) + words::<Paths>() + 1;
        2 * candidate_count(format) + (width * each_beam + beam::workspace_words(width)).div_ceil(2)
    }
}

/// With one more, for a write that a comparison then disowns.
fn candidate_count(format: Format) -> usize {
    format.width as usize + extension_count(format.width as usize, format.shortlist_len()) + 1
}

/// Cuts typed arrays off the front of a workspace. The most aligned must come first.
fn carve<'a, R: Pod>(workspace: &mut &'a mut [u32], len: usize) -> &'a mut [R] {
    let (front, rest) = std::mem::take(workspace).split_at_mut(len * words::<R>());
    *workspace = rest;
    cast_slice_mut(front)
}

impl Codelet for Decode {
    #[inline(always)]
    fn compute<S: Simd>(simd: S, cx: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let (format, width) = (v.format, v.format.width as usize);
        let rest = &mut cast_slice_mut(v.workspace);
        let [candidates, spare] =
            [(); 2].map(|()| carve::<Candidate>(rest, candidate_count(format)));
        let spellings = [(); 2].map(|()| carve(rest, width));
        let [mut now, mut next] = spellings.map(|spellings| Beams {
            spellings,
            beams: carve(rest, width),
        });
        let (copies, last_log_probs) = (carve::<Paths>(rest, width), carve::<f32>(rest, width));
        (now.beams[0], now.spellings[0]) = (Beam::ROOT, Spelling::zeroed());

        let (mut live, mut cycles) = (1, 0);
        let prepared = &v.prepared[..v.length as usize * format.prepared_words()];
        let frames = v
            .frames
            .iter()
            .zip(prepared.chunks_exact(format.prepared_words()));
        for ((frame, prepared), history) in frames.zip(v.history.chunks_exact_mut(width)) {
            let (beams, (head, shortlist)) = (&now.beams[..live], split_prepared(prepared));
            format.last_log_probs(frame, head, beams, |beam| beam.last, last_log_probs);
            candidate::generate_copies(beams, head.blank, last_log_probs, copies);
            candidate::merge(beams, 0, last_log_probs, &mut copies[..live], candidates);
            let (count, tried) = add_extensions(beams, width, shortlist, candidates, spare);
            candidate::sort(simd, &mut candidates[..count], spare);
            cycles += cost::fused_frame(format, live, tried, count);

            let winners = &candidates[..count.min(width)];
            history
                .iter_mut()
                .zip(winners)
                .for_each(|(step, winner)| *step = winner.number());
            next.advance(&now, winners, copies, shortlist, rest);
            (now, next, live) = (next, now, winners.len());
        }

        let capacity = v.frames.len();
        for (path, (length, log_prob)) in v.lengths.iter_mut().zip(v.log_probs).enumerate() {
            let (labels, mut count) = (&mut v.labels[path * capacity..][..capacity], 0);
            if path < live {
                history::trace(format, v.history, prepared, path, |_, label| {
                    labels[count] = label;
                    count += 1;
                });
            }
            labels[..count].reverse();
            labels[count..].fill(0);
            (*length, *log_prob) = (
                count as u32,
                if path < live {
                    now.beams[path].total
                } else {
                    IMPOSSIBLE
                },
            );
        }
        cx.report_cycles(
            cycles
                + cost::serial(v.lengths.len() * v.length as usize, cost::TRACE)
                + v.labels.len() as u64 / 2,
        );
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, _: &Target) -> u64 {
        cost::serial(
            n.frames.rows,
            cost::typical_fused_frame(n.format) + n.lengths as u64 * cost::TRACE,
        )
    }
}

/// Takes the copies in `candidates`, and leaves there every possible candidate that can be among the best.
/// Returns how many those are, and how many extensions it tried.
///
/// The better of each beam's copy and best extension makes `width` candidates, so the worst of those is a bar
/// that the winners must reach. Rows and columns descend, so the first to miss it ends its row.
#[inline(always)]
fn add_extensions(
    beams: &[Beam],
    width: usize,
    shortlist: &[Shortlisted],
    candidates: &mut [Candidate],
    spare: &mut [Candidate],
) -> (usize, usize) {
    let least_possible = Candidate::new(f32::MIN, u32::MAX);
    let (copies, first_row) = (&mut candidates[..beams.len()], &mut spare[..=beams.len()]);
    let listed = shortlist.first().copied().unwrap_or(Shortlisted::FILLER);
    for (position, (extension, beam)) in first_row.iter_mut().zip(beams).enumerate() {
        *extension = Candidate::extension(extension_total(beam, listed), 0, position);
    }
    for child in beams {
        let merged = if child.last == listed.class {
            child.parent as usize
        } else {
            usize::MAX
        };
        first_row[merged.min(beams.len())] = Candidate::new(IMPOSSIBLE, 0);
    }
    let better = copies
        .iter()
        .zip(&*first_row)
        .map(|(&copy, &extension)| copy.min(extension));
    let bar = better
        .max()
        .filter(|_| beams.len() == width)
        .map_or(least_possible, |bar| bar.min(least_possible));

    let (mut count, mut tried) = (0, beams.len());
    for position in 0..beams.len() {
        candidates[count] = candidates[position];
        count += usize::from(candidates[count] <= bar);
    }
    for &extension in &first_row[..beams.len()] {
        candidates[count] = extension;
        count += usize::from(extension <= bar);
    }
    let least_score = bar.score();
    for (place, &listed) in shortlist.iter().enumerate().skip(1) {
        let reaching = beams
            .iter()
            .take(beams_worth_extending(width, place))
            .take_while(|beam| beam.total + listed.log_prob >= least_score);
        let before = tried;
        for (position, beam) in reaching.enumerate() {
            candidates[count] =
                Candidate::extension(extension_total(beam, listed), place, position);
            count += usize::from(
                candidates[count] <= bar && !Beam::has_child(beams, position, listed.class),
            );
            tried += 1;
        }
        if tried == before {
            break;
        }
    }
    (count, tried)
}
