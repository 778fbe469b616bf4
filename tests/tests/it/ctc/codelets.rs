//! The codelets of the search, each alone and loaded with the reference's state at a chosen frame.
//!
//! Those for padding and for slices are tested in whole graphs, by `inputs` and `large`.

use anyhow::Result;
use bytemuck::{Pod, cast_slice, pod_collect_to_vec, pod_read_unaligned};
use codelets::ctc::*;
use poplar_sim::{DType, Element, Tensor, TensorList};
use rand::prelude::*;
use tests::harness::{Downloads, Harness};

use super::scene::{FRAMES, Scene, held_from, paths, scenes};

const TOLERANCE: f32 = 1e-4;

fn records<R: Pod, T: Element>(h: &mut Harness, records: &[R]) -> Tensor<T> {
    h.input(&pod_collect_to_vec::<R, T>(records))
}

fn download<R: Pod>(downloads: &Downloads, name: &str) -> Vec<R> {
    pod_collect_to_vec(&downloads.get::<u32>(name))
}

fn all_paths(beams: &[tests::ctc::Beam]) -> Vec<Paths> {
    beams.iter().map(paths).collect()
}

/// Integers must be equal, and `f32`s close. Both are compared as words: small integers are
/// subnormal as floats, and the ids for none are NaN.
#[track_caller]
fn assert_close<R: Pod + std::fmt::Debug>(found: &[R], expected: &[R]) {
    let is_close = |(&a, &b): (&u32, &u32)| {
        let [x, y] = [a, b].map(f32::from_bits);
        a == b || ((x.is_normal() || y.is_normal()) && (x - y).abs() < TOLERANCE)
    };
    let mut pairs = cast_slice(found).iter().zip(cast_slice(expected));
    assert!(
        found.len() == expected.len() && pairs.all(is_close),
        "{found:?}\nis not\n{expected:?}"
    );
}

#[track_caller]
fn assert_candidates(found: &[Candidate], expected: &[Candidate]) {
    let origins = |list: &[Candidate]| list.iter().map(|one| one.origin()).collect::<Vec<_>>();
    assert_eq!(origins(found), origins(expected));

    let totals = |list: &[Candidate]| list.iter().map(|one| one.total()).collect::<Vec<_>>();
    assert_close(&totals(found), &totals(expected));
}

#[test]
fn prepare_frames() -> Result<()> {
    let floats = |head: FrameHead| {
        let Normaliser { max, log_sum } = head.normaliser;
        [max as f32, log_sum as f32, head.blank]
    };

    for scene in scenes() {
        let format = scene.format;
        let out = Harness::run(|h| PrepareFrames {
            frames: scene.connect_frames(h),
            length: h.input(&[100 + scene.time as u32]),
            prepared: h.output("prepared", FRAMES * format.prepared_words()),
            votes: h.output("votes", 1),
            workspace: PrepareFrames::workspace_len(format),
            format,
            held: held_from(100),
        })?;
        assert_eq!(out.get::<i64>("votes"), [-(scene.time as i64)]);

        let prepared = out.get::<u32>("prepared");
        for (time, frame) in (0..scene.time).zip(prepared.chunks(format.prepared_words())) {
            let (head, shortlist) = frame.split_at(words::<FrameHead>());
            let head = pod_read_unaligned(cast_slice(head));
            assert_close(&floats(head), &floats(scene.at(time).head()));
            assert_close(cast_slice(shortlist), &scene.at(time).shortlist());
        }
    }
    Ok(())
}

#[test]
fn frames_are_prepared_alike_together_and_alone() -> Result<()> {
    const TOGETHER: usize = 11;

    let rng = &mut SmallRng::seed_from_u64(1);
    for (classes, width) in [(1, 1), (2, 1), (7, 3), (32, 16), (33, 100), (128, 5)] {
        for kind in [InputKind::Unstated, InputKind::LogProbs, InputKind::Probs] {
            // A few values make ties, among them the two zeros.
            let few = match kind {
                InputKind::Probs => [0.0, -0.0, 0.25, 1e-42],
                _ => [0.0, -0.0, -3.0, f32::NEG_INFINITY],
            };
            let sign = if kind == InputKind::Probs { 1.0 } else { -90.0 };
            let draw = |index: usize| match !index.is_multiple_of(classes) && rng.random() {
                true => *few.choose(rng).unwrap(),
                false => sign * rng.random::<f32>().powi(4),
            };
            let values = Vec::from_iter((0..TOGETHER * classes).map(draw));

            let format = FrameFormat {
                kind,
                dtype: DType::F32,
                f64_slowdown: 1,
                classes: classes as u32,
                blank: Class(classes as u32 / 2),
                width,
                // Otherwise a lone beam needs only some of its shortlist.
                is_scored: true,
            };
            let mut alone = (Vec::new(), 0);
            for frame in values.chunks(classes) {
                let (prepared, votes) = prepared_and_votes(format, frame)?;
                alone.0.extend(prepared);
                alone.1 += votes;
            }
            assert_eq!(prepared_and_votes(format, &values)?, alone, "{format:?}");
        }
    }
    Ok(())
}

fn prepared_and_votes(format: FrameFormat, values: &[f32]) -> Result<(Vec<u32>, i64)> {
    let classes = format.classes as usize;
    let frames = values.len() / classes;
    let out = Harness::run(|h| PrepareFrames {
        frames: TensorList::rows(
            &h.input(values)
                .reshape([frames, classes])
                .unwrap()
                .untyped(),
        ),
        length: h.input(&[frames as u32]),
        prepared: h.output("prepared", frames * format.prepared_words()),
        votes: h.output("votes", 1),
        workspace: PrepareFrames::workspace_len(format),
        format,
        held: held_from(0),
    })?;
    Ok((out.get("prepared"), out.get::<i64>("votes")[0]))
}

#[test]
fn fetch_frame() -> Result<()> {
    for scene in scenes() {
        let format = scene.format;
        let lasts: Vec<u32> = scene.beams().iter().map(|beam| beam.last.0).collect();
        let idle = vec![7; format.slot_words()];
        let fetch = |time: usize, length: u32| -> Result<Vec<u32>> {
            let out = Harness::run(|h| FetchFrame {
                frames: scene.connect_frames(h),
                prepared: h.input(&scene.all_prepared()),
                length: h.input(&[length]),
                time: h.input(&[time as u32]),
                lasts: h.input(&lasts),
                elsewhere: h.input(&[]),
                slot: h.in_out("slot", &idle),
                format,
                held: held_from(100),
            })?;
            Ok(out.get("slot"))
        };

        let mut filled = vec![scene.blank().to_bits()];
        filled.extend(cast_slice::<_, u32>(&scene.shortlist()));
        filled.extend(cast_slice::<_, u32>(&scene.last_log_probs()));
        assert_close(&fetch(100 + scene.time, 200)?, &filled);
        assert_eq!(fetch(scene.time, 200)?, idle);

        let past_the_end: Vec<f32> = pod_collect_to_vec(&fetch(100 + scene.time, 50)?);
        let lasts = &past_the_end[format.slot_last_log_probs()];
        assert_eq!(past_the_end[0], 0.0);
        assert!(lasts.iter().all(|&log_prob| log_prob == f32::NEG_INFINITY));
    }
    Ok(())
}

#[test]
fn relay_frame() -> Result<()> {
    for (time, expected) in [
        (9, [0, 0]),
        (10, [1, 2]),
        (14, [3, 4]),
        (21, [5, 6]),
        (22, [0, 0]),
    ] {
        let out = Harness::run(|h| RelayFrame {
            slots: h.input(&[1, 2, 3, 4, 5, 6]),
            time: h.input(&[time]),
            slot: h.in_out("slot", &[0, 0]),
            first: 10,
            frames_each: 4,
        })?;
        assert_eq!(out.get::<u32>("slot"), expected);
    }
    Ok(())
}

#[test]
fn generate_copies() -> Result<()> {
    for scene in scenes() {
        let out = Harness::run(|h| GenerateCopies {
            beams: records(h, &scene.beams()),
            blank: h.input(&[scene.blank()]),
            last_log_probs: h.input(&scene.last_log_probs()),
            copies: h.output("copies", 2 * scene.width()),
        })?;
        assert_close(&download(&out, "copies"), &all_paths(&scene.copies()));
    }
    Ok(())
}

#[test]
fn generate_extensions() -> Result<()> {
    for scene in scenes() {
        let expected = scene.extensions();
        let count = extension_count(scene.width(), scene.format.shortlist_len());
        assert_eq!(count, expected.len());

        let first = scene.time % count;
        let out = Harness::run(|h| GenerateExtensions {
            beams: records(h, &scene.beams()),
            shortlist: records(h, &scene.shortlist()),
            extensions: h.output("extensions", count - first),
            first: GenerateExtensions::locate(scene.width(), first),
        })?;
        assert_candidates(&download(&out, "extensions"), &expected[first..]);
    }
    Ok(())
}

#[test]
fn merge_candidates() -> Result<()> {
    let mut scenes_with_a_merge = 0;
    for scene in scenes() {
        let copies = &all_paths(&scene.copies())[1..];
        let out = Harness::run(|h| MergeCandidates {
            beams: records(h, &scene.beams()),
            last_log_probs: h.input(&scene.last_log_probs()[1..]),
            copies: h.in_out("copies", cast_slice(copies)),
            candidates: h.output("candidates", copies.len()),
            first: BeamId::new(1),
        })?;

        let merged = &all_paths(&scene.merged_copies())[1..];
        let candidates = &scene.candidates()[1..scene.width()];
        assert_close(&download(&out, "copies"), merged);
        assert_candidates(&download(&out, "candidates"), candidates);
        scenes_with_a_merge += usize::from(copies != merged);
    }
    assert!(scenes_with_a_merge >= 5);
    Ok(())
}

#[test]
fn select_extensions() -> Result<()> {
    for scene in scenes() {
        let out = Harness::run(|h| SelectExtensions {
            beams: records(h, &scene.beams()),
            shortlist: records(h, &scene.shortlist()),
            extensions: h.in_out("extensions", cast_slice(&scene.extensions())),
        })?;
        let found: Vec<Candidate> = download(&out, "extensions");
        assert_eq!(found, scene.selected_extensions());
    }
    Ok(())
}

#[test]
fn rank_and_reduce_candidates() -> Result<()> {
    for (scene, run_len) in scenes().into_iter().zip((1..=4).cycle()) {
        let mut group = scene.candidates();
        group.chunks_mut(run_len).for_each(<[_]>::sort);
        let winners = scene.winners();
        let rank = |candidate| {
            let position = winners.iter().position(|winner| winner == candidate);
            position.unwrap_or(winners.len()) as u32
        };
        let ranks: Vec<u32> = group.iter().map(rank).collect();

        let out = Harness::run(|h| RankCandidates {
            group: records(h, &group),
            ranks: h.output("ranks", group.len() - 3),
            first: 3,
            run_len: run_len as u32,
            keep: scene.format.width,
        })?;
        assert_eq!(out.get::<u32>("ranks"), ranks[3..]);

        let out = Harness::run(|h| ReduceCandidates {
            group: records(h, &group),
            ranks: h.input(&ranks),
            best: h.output("best", winners.len()),
        })?;
        assert_eq!(download::<Candidate>(&out, "best"), winners);
    }
    Ok(())
}

#[test]
fn update_beams() -> Result<()> {
    for scene in scenes() {
        let out = Harness::run(|h| UpdateBeams {
            winners: records(h, &scene.winners()),
            copies: records(h, &all_paths(&scene.merged_copies())),
            shortlist: records(h, &scene.shortlist()),
            beams: h.in_out("beams", cast_slice(&scene.beams())),
            spellings: h.in_out("spellings", cast_slice(&scene.spellings())),
            base: h.in_out("base", &[scene.base()]),
            workspace: UpdateBeams::workspace_len(scene.width()),
            format: scene.format,
        })?;

        let next = scene.at(scene.time + 1);
        assert_close(&download(&out, "beams"), &next.beams());
        assert_close(&[out.get::<f64>("base")[0] as f32], &[next.base() as f32]);

        let live = next.beams().partition_point(|beam| beam.total.is_finite());
        let spellings: Vec<Spelling> = download(&out, "spellings");
        assert_eq!(spellings[..live], next.spellings()[..live]);
    }
    Ok(())
}

#[test]
fn record_winners() -> Result<()> {
    for scene in scenes() {
        let width = scene.width();
        let untouched = vec![Descent::NONE; FRAMES * width];
        let record = |time: usize| -> Result<Vec<Descent>> {
            let out = Harness::run(|h| RecordWinners {
                winners: records(h, &scene.winners()),
                time: h.input(&[time as u32]),
                prepared: h.input(&scene.all_prepared()),
                history: h.in_out("history", cast_slice(&untouched)),
                format: scene.format,
                held: held_from(100),
            })?;
            Ok(download(&out, "history"))
        };

        let mut expected = untouched.clone();
        expected[scene.time * width..][..width].copy_from_slice(&scene.descents());
        assert_eq!(record(100 + scene.time)?, expected);
        assert_eq!(record(scene.time)?, untouched);
    }
    Ok(())
}

/// The labels of a beam, as the output has them.
fn padded_labels(scene: &Scene, beam: usize) -> Vec<u32> {
    let mut labels = scene.labellings().swap_remove(beam).labels;
    labels.resize(FRAMES, 0);
    labels
}

#[test]
fn trails_lead_to_the_labels() -> Result<()> {
    for scene in scenes() {
        let width = scene.width();
        let format = scene.history_format();
        let started = Harness::run(|h| StartTrails {
            beams: records(h, &scene.beams()),
            base: h.input(&[scene.base()]),
            trails: h.output("trails", width * words::<Trail>()),
            log_probs: h.output("log_probs", width),
        })?;
        assert_close(&started.get("log_probs"), &scene.log_probs());

        let followed = Harness::run(|h| FollowTrails {
            history: records(h, &scene.history()),
            length: h.input(&[scene.time as u32]),
            after: h.input(&started.get("trails")),
            before: h.output("before", width * words::<Trail>()),
            gains: h.in_out("gains", &vec![0; FRAMES * width * format.gain_words()]),
            format,
            held: held_from(0),
        })?;

        let all_gains: Vec<[u32; 2]> = download(&followed, "gains");
        for (path, trail) in download::<Trail>(&followed, "before").iter().enumerate() {
            assert_eq!(trail.labels as usize, scene.labellings()[path].labels.len());

            let gains: Vec<[u32; 2]> = all_gains[path..].iter().copied().step_by(width).collect();
            let packed = Harness::run(|h| ShiftLabels {
                near: records(h, &gains),
                far: h.input(&[]),
                length: h.input(&[trail.labels]),
                shifted: h.output("shifted", FRAMES * format.gain_words()),
                near_start: 0,
                far_start: 16,
                bits: 15,
                format,
            })?;
            let written = Harness::run(|h| WriteLabels {
                gains: h.input(&packed.get("shifted")),
                labels: TensorList::from_iter([h.output("labels", FRAMES)]),
            })?;
            assert_eq!(written.get::<u32>("labels"), padded_labels(&scene, path));
        }
    }
    Ok(())
}

#[test]
fn decode() -> Result<()> {
    for scene in scenes() {
        let width = scene.width();
        let format = SearchFormat {
            frames: scene.format,
            margin: f32::INFINITY,
            top_paths: scene.format.width,
            has_times: false,
        };
        let out = Harness::run(|h| Decode {
            frames: scene.connect_frames(h),
            prepared: h.input(&scene.all_prepared()),
            length: h.input(&[scene.time as u32]),
            tables: TensorList::new(),
            labels: TensorList::from_iter([h.output("labels", width * FRAMES)]),
            lengths: h.output("lengths", width),
            log_probs: h.output("log_probs", width),
            history: width * FRAMES,
            totals: h.output("totals", width),
            memory: search_len(format, None),
            scorer: [].into(),
            format,
        })?;

        let labels = out.get::<u32>("labels");
        let lengths = out.get::<u32>("lengths");
        for (path, beam) in scene.labellings().iter().enumerate() {
            assert_eq!(
                labels[path * FRAMES..][..FRAMES],
                padded_labels(&scene, path)
            );
            assert_eq!(lengths[path] as usize, beam.labels.len());
        }
        assert_close(&out.get("log_probs"), &scene.log_probs());
    }
    Ok(())
}
