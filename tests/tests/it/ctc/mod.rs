//! CTC beam search against the `f64` reference.

mod codelets;
mod decoder;
mod grids;
mod placement;
mod scene;
mod search;

use anyhow::Result;
use ndarray::{Array3, ArrayView3, Axis, s};
use poplar_sim::Profile;
use poplar_sim::prelude::*;
use popnn::Strategy;
use popnn::ctc::{self, InputKind, Layout, Params, Plan, Shape};
use tests::ctc as reference;
use tests::device::Device;

/// Each entry's paths: their labels, and the bits of their log-probabilities.
type Paths = Vec<Vec<(Vec<u32>, u32)>>;

fn params(blank: usize, beam_width: usize, top_paths: usize) -> Params {
    Params {
        input: InputKind::Logits,
        blank,
        beam_width,
        top_paths,
    }
}

fn plan<T: Element>(
    device: &Device,
    data: ArrayView3<'_, T>,
    params: Params,
    strategy: Strategy,
) -> Result<Plan> {
    let (frames, batch, classes) = data.dim();
    Ok(Plan::new(
        &device.target,
        Shape {
            dtype: T::DTYPE,
            frames,
            batch,
            classes,
        },
        params,
        strategy,
    )?)
}

fn decode<T: Element>(
    device: &Device,
    data: ArrayView3<'_, T>,
    lengths: &[u32],
    params: Params,
    strategy: Strategy,
) -> Result<Paths> {
    Ok(run(
        device,
        data,
        lengths,
        &plan(device, data, params, strategy)?,
    )?
    .0)
}

fn run<T: Element>(
    device: &Device,
    data: ArrayView3<'_, T>,
    lengths: &[u32],
    plan: &Plan,
) -> Result<(Paths, Profile)> {
    let (mut graph, mut prog) = (Graph::new(device.target.clone()), Sequence::new());
    let input = ctc::create_input(&mut graph, "data", plan, Layout::TimeMajor)?.typed::<T>()?;
    let valid = graph.variable_on("lengths", [lengths.len()], 0)?;
    let decoded = ctc::beam_search(&mut graph, &mut prog, &input, Some(&valid), plan)?;
    let (input, valid) = (
        graph.host_write("data", &input)?,
        graph.host_write("lengths", &valid)?,
    );
    let labels = graph.host_read("labels", &decoded.labels)?;
    let counts = graph.host_read("counts", &decoded.lengths)?;
    let log_probs = graph.host_read("log_probs", &decoded.log_probs)?;
    let mut engine = graph.compile_with([prog], &device.options)?;
    engine.run_with(Io::new().input_array(&input, data).input(&valid, lengths))?;

    let (labels, counts, log_probs) = (
        engine.read_array(&labels)?,
        engine.read_array(&counts)?,
        engine.read_array(&log_probs)?,
    );
    let path = |entry: usize, path: usize| {
        let labels = labels.slice(s![entry, path, ..]).to_vec();
        let (labels, padding) = labels.split_at(counts[[entry, path]] as usize);
        assert!(padding.iter().all(|&label| label == 0));
        (labels.to_vec(), log_probs[[entry, path]].to_bits())
    };
    let paths = (0..lengths.len()).map(|entry| {
        (0..counts.shape()[1])
            .map(|rank| path(entry, rank))
            .collect()
    });
    Ok((paths.collect(), engine.profile()))
}

/// Decodes logits with both strategies, which must agree to the bit, and compares with the reference.
/// Returns how many entries it could compare: rounding decides the others.
fn check(device: &Device, logits: &Array3<f32>, lengths: &[u32], params: Params) -> Result<usize> {
    let paths = decode(device, logits.view(), lengths, params, Strategy::Staged)?;
    assert_eq!(
        paths,
        decode(device, logits.view(), lengths, params, Strategy::Fused)?,
        "{params:?} on {device:?}"
    );
    let entries = paths.iter().zip(logits.axis_iter(Axis(1))).zip(lengths);
    Ok(entries
        .filter(|&((paths, logits), &length)| {
            let log_probs = reference::log_softmax(logits.slice(s![..length as usize, ..]));
            matches_reference(
                paths,
                &reference::search(log_probs.view(), params.blank, params.beam_width),
            )
        })
        .count())
}

fn matches_reference(paths: &[(Vec<u32>, u32)], expected: &reference::Searched) -> bool {
    const ROUNDING: f64 = 5e-5;
    if expected.margin < ROUNDING {
        return false;
    }
    for (rank, (labels, bits)) in paths.iter().enumerate() {
        let log_prob = f64::from(f32::from_bits(*bits));
        let Some(at_rank) = expected.beams.get(rank) else {
            assert_eq!((&labels[..], log_prob), (&[][..], reference::IMPOSSIBLE));
            continue;
        };
        // Paths that tie to within rounding may swap places.
        let same = expected.beams.iter().find(|beam| beam.labels == *labels);
        let same = same.unwrap_or_else(|| panic!("{labels:?} is not among {:?}", expected.beams));
        for total in [same.total(), at_rank.total()] {
            assert!(
                (log_prob - total).abs() <= ROUNDING * (1.0 - total),
                "path {rank}: {log_prob} for {total}"
            );
        }
    }
    true
}
