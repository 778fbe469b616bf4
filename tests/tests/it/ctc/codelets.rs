//! Each CTC codelet alone, loaded with the reference's state at a chosen frame.

use anyhow::Result;
use bytemuck::{Pod, cast_slice, pod_collect_to_vec};
use codelets::ctc::*;
use poplar_sim::{Element, Tensor};
use tests::harness::{Downloads, Harness};

use super::scene::{BLANK, FRAMES, paths, scenes};

fn records<R: Pod, T: Element>(h: &mut Harness, records: &[R]) -> Tensor<T> {
    h.input(&pod_collect_to_vec::<R, T>(records))
}

fn download<R: Pod>(downloads: &Downloads, name: &str) -> Vec<R> {
    pod_collect_to_vec(&downloads.get::<u32>(name))
}

/// Integers must be equal, and log-probabilities close. Both are compared as words: small integers are
/// subnormal as floats, and `NONE` is NaN.
#[track_caller]
fn assert_close<R: Pod + std::fmt::Debug>(found: &[R], expected: &[R]) {
    let close = |(&a, &b): (&u32, &u32)| {
        let (x, y) = (f32::from_bits(a), f32::from_bits(b));
        a == b || ((x.is_normal() || y.is_normal()) && (x - y).abs() < 1e-4)
    };
    let (found_words, expected_words): (&[u32], &[u32]) = (cast_slice(found), cast_slice(expected));
    assert!(
        found.len() == expected.len() && found_words.iter().zip(expected_words).all(close),
        "{found:?}\nis not\n{expected:?}"
    );
}

#[track_caller]
fn assert_candidates(found: &[Candidate], expected: &[Candidate]) {
    let unpack = |list: &[Candidate]| {
        list.iter()
            .map(|candidate| [candidate.score().to_bits(), candidate.number()])
            .collect::<Vec<_>>()
    };
    assert_close(&unpack(found), &unpack(expected));
}

#[test]
fn prepare_frames() -> Result<()> {
    for scene in scenes() {
        let (format, words) = (scene.format, scene.format.prepared_words());
        let out = Harness::run(|h| PrepareFrames {
            frames: scene.connect_frames(h),
            length: h.input(&[100 + scene.time as u32]),
            prepared: h.output("prepared", FRAMES * words),
            contenders: format.contender_len(),
            widened: 0,
            format,
            entry: 0,
            first: 100,
            capacity: 200,
        })?;
        assert_close(
            &out.get::<u32>("prepared")[..scene.time * words],
            &scene.all_prepared()[..scene.time * words],
        );
    }
    Ok(())
}

#[test]
fn fetch_frame() -> Result<()> {
    for scene in scenes() {
        let (format, lasts) = (
            scene.format,
            scene
                .beams()
                .iter()
                .map(|beam| beam.last)
                .collect::<Vec<_>>(),
        );
        let idle = vec![7; format.slot_last_log_probs().end];
        let fetch = |time: usize, length: u32| {
            Harness::run(|h| FetchFrame {
                frames: scene.connect_frames(h),
                prepared: h.input(&scene.all_prepared()),
                length: h.input(&[length]),
                time: h.input(&[time as u32]),
                lasts: h.input(&lasts),
                slot: h.in_out("slot", &idle),
                format,
                first: 100,
            })
        };
        let blank = [(scene.frame()[BLANK] as f32).to_bits()];
        let expected = [
            &blank,
            cast_slice(&scene.shortlist()),
            cast_slice(&scene.last_log_probs()),
        ]
        .concat();
        assert_close(&fetch(100 + scene.time, 200)?.get("slot"), &expected);
        assert_eq!(fetch(scene.time, 200)?.get::<u32>("slot"), idle);
        let finished = fetch(100 + scene.time, 50)?.get::<f32>("slot");
        assert!(
            finished[0] == 0.0
                && finished[format.slot_last_log_probs()]
                    .iter()
                    .all(|&p| p == f32::NEG_INFINITY)
        );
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
            blank: h.input(&[scene.frame()[BLANK] as f32]),
            last_log_probs: h.input(&scene.last_log_probs()),
            copies: h.output("copies", 2 * scene.width()),
        })?;
        assert_close(
            &download(&out, "copies"),
            &scene.copies().iter().map(paths).collect::<Vec<_>>(),
        );
    }
    Ok(())
}

#[test]
fn generate_extensions() -> Result<()> {
    for scene in scenes() {
        let expected: Vec<_> = scene
            .extensions()
            .into_iter()
            .map(|(extension, _)| extension)
            .collect();
        assert_eq!(
            expected.len(),
            extension_count(scene.width(), scene.format.shortlist_len())
        );
        let first = scene.time % expected.len();
        let out = Harness::run(|h| GenerateExtensions {
            beams: records(h, &scene.beams()),
            shortlist: records(h, &scene.shortlist()),
            extensions: h.output("extensions", expected.len() - first),
            first: GenerateExtensions::locate(scene.width(), first),
        })?;
        assert_candidates(&download(&out, "extensions"), &expected[first..]);
    }
    Ok(())
}

#[test]
fn merge_candidates() -> Result<()> {
    let mut merges = 0;
    for scene in scenes() {
        let [copies, merged] = [scene.copies(), scene.merged_copies()]
            .map(|list| list.iter().map(paths).collect::<Vec<_>>());
        let out = Harness::run(|h| MergeCandidates {
            beams: records(h, &scene.beams()),
            last_log_probs: h.input(&scene.last_log_probs()[1..]),
            copies: h.in_out("copies", cast_slice(&copies[1..])),
            candidates: h.output("candidates", scene.width() - 1),
            first: 1,
        })?;
        assert_close(&download(&out, "copies"), &merged[1..]);
        assert_candidates(
            &download(&out, "candidates"),
            &scene.candidates()[1..scene.width()],
        );
        merges += usize::from(copies[1..] != merged[1..]);
    }
    assert!(merges >= 5);
    Ok(())
}

#[test]
fn select_extensions() -> Result<()> {
    for scene in scenes() {
        let extensions: Vec<_> = scene
            .extensions()
            .into_iter()
            .map(|(extension, _)| extension)
            .collect();
        let out = Harness::run(|h| SelectExtensions {
            beams: records(h, &scene.beams()),
            shortlist: records(h, &scene.shortlist()),
            extensions: h.in_out("extensions", cast_slice(&extensions)),
        })?;
        assert_eq!(
            download::<Candidate>(&out, "extensions"),
            scene.selected_extensions()
        );
    }
    Ok(())
}

#[test]
fn rank_and_reduce_candidates() -> Result<()> {
    for (scene, run_len) in scenes().zip((1..=4).cycle()) {
        let (mut group, winners) = (scene.candidates(), scene.winners());
        group.chunks_mut(run_len).for_each(<[_]>::sort);
        let rank = |candidate| {
            winners
                .iter()
                .position(|winner| winner == candidate)
                .unwrap_or(winners.len()) as u32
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
            copies: records(
                h,
                &scene.merged_copies().iter().map(paths).collect::<Vec<_>>(),
            ),
            shortlist: records(h, &scene.shortlist()),
            beams: h.in_out("beams", cast_slice(&scene.beams())),
            spellings: h.in_out("spellings", cast_slice(&scene.spellings())),
            workspace: UpdateBeams::workspace_len(scene.width()),
        })?;
        let next = scene.at(scene.time + 1);
        assert_close(&download(&out, "beams"), &next.beams());
        let live = next
            .beams()
            .iter()
            .filter(|beam| beam.total.is_finite())
            .count();
        assert_eq!(
            download::<Spelling>(&out, "spellings")[..live],
            next.spellings()[..live]
        );
    }
    Ok(())
}

#[test]
fn record_winners() -> Result<()> {
    for scene in scenes() {
        let (width, mut expected) = (scene.width(), vec![7; 4 * scene.width()]);
        let out = Harness::run(|h| RecordWinners {
            winners: records(h, &scene.winners()),
            time: h.input(&[scene.time as u32]),
            history: h.in_out("history", &expected),
            first: 1,
        })?;
        if let time @ 1..5 = scene.time {
            expected[(time - 1) * width..][..width]
                .copy_from_slice(&scene.history()[time * width..][..width]);
        }
        assert_eq!(out.get::<u32>("history"), expected);
    }
    Ok(())
}

#[test]
fn trace_paths_and_write_output() -> Result<()> {
    for scene in scenes() {
        let traced = Harness::run(|h| TracePaths {
            history: h.input(&scene.history()),
            prepared: h.input(&scene.all_prepared()),
            length: h.input(&[scene.time as u32]),
            after: h.input(&[0, NONE, 3]),
            before: h.output("before", 3),
            gained: h.in_out("gained", &[NONE; 3 * FRAMES]),
            format: scene.format,
            first: 0,
        })?;
        assert_eq!(traced.get::<u32>("before")[..2], [0, NONE]);
        for (path, beam) in [(0, &scene.labellings()[0]), (2, &scene.labellings()[3])] {
            let out = Harness::run(|h| WriteOutput {
                gained: h.input(
                    &traced
                        .get("gained")
                        .into_iter()
                        .skip(path)
                        .step_by(3)
                        .collect::<Vec<_>>(),
                ),
                total: h.input(&[beam.total() as f32]),
                labels: h.output("labels", FRAMES),
                length: h.output("length", 1),
                log_prob: h.output("log_prob", 1),
            })?;
            assert_eq!(
                out.get::<u32>("labels"),
                [beam.labels.clone(), vec![0; FRAMES - beam.labels.len()]].concat()
            );
            assert_eq!(
                (out.get("length"), out.get("log_prob")),
                (vec![beam.labels.len() as u32], vec![beam.total() as f32])
            );
        }
    }
    Ok(())
}

#[test]
fn decode() -> Result<()> {
    for scene in scenes() {
        let (format, width) = (scene.format, scene.width());
        let out = Harness::run(|h| Decode {
            frames: scene.connect_frames(h),
            prepared: h.input(&scene.all_prepared()),
            length: h.input(&[scene.time as u32]),
            labels: h.output("labels", width * FRAMES),
            lengths: h.output("lengths", width),
            log_probs: h.output("log_probs", width),
            history: width * FRAMES,
            workspace: Decode::workspace_len(format),
            format,
        })?;
        let (labels, lengths) = (out.get::<u32>("labels"), out.get::<u32>("lengths"));
        let found = labels
            .chunks(FRAMES)
            .zip(lengths)
            .map(|(labels, length)| labels[..length as usize].to_vec());
        assert!(found.eq(scene.labellings().into_iter().map(|beam| beam.labels)));
        assert_close(
            &out.get::<f32>("log_probs"),
            &scene
                .beams()
                .iter()
                .map(|beam| beam.total)
                .collect::<Vec<_>>(),
        );
    }
    Ok(())
}
