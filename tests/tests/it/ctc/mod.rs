//! CTC beam search against the `f64` reference. This module has what the tests share.

mod codelets;
mod decoder;
mod grids;
mod inputs;
mod large;
mod placement;
mod scene;
mod search;

use anyhow::Result;
use ndarray::{Array2, Array3, ArrayView3, Axis, s};
use poplar_sim::Profile;
use poplar_sim::prelude::*;
use popnn::Strategy;
use popnn::ctc::{self, DataError, InputKind, Layout, Params, Plan, Shape};
use rand::prelude::*;
use tests::ctc as reference;
use tests::device::Device;

const STRATEGIES: [Strategy; 2] = [Strategy::Staged, Strategy::Fused];

/// A path's labels, and the bits of its log-probability.
type PathBits = (Vec<u32>, u32);
/// The paths of each entry.
type BatchBits = Vec<Vec<PathBits>>;

fn mk2() -> Device {
    Target::mk2().into()
}

fn host() -> Device {
    Target::host().into()
}

fn params(blank: usize, beam_width: usize, top_paths: usize) -> Params {
    Params {
        beam_width,
        top_paths,
        ..Params::new(InputKind::Logits, blank)
    }
}

/// The parameters for input of any kind whose blank is first.
fn params_for(input: InputKind, beam_width: usize, top_paths: usize) -> Params {
    Params {
        input,
        ..params(0, beam_width, top_paths)
    }
}

fn seeded_logits(shape: [usize; 3], peak: f32, seed: u64) -> Array3<f32> {
    reference::random_logits(shape, peak, &mut SmallRng::seed_from_u64(seed))
}

/// Some data with what to search it for. Its lengths may be left to the padding.
#[derive(Clone, Copy)]
struct Case<'a, T> {
    data: ArrayView3<'a, T>,
    lengths: Option<&'a [u32]>,
    params: Params,
}

impl<'a, T: Element> Case<'a, T> {
    fn new(data: &'a Array3<T>, lengths: &'a [u32], params: Params) -> Self {
        Self {
            lengths: Some(lengths),
            ..Self::padded(data, params)
        }
    }

    fn padded(data: &'a Array3<T>, params: Params) -> Self {
        Self {
            data: data.view(),
            lengths: None,
            params,
        }
    }

    fn plan(&self, device: &Device, strategy: Strategy) -> Result<Plan> {
        let (frames, batch, classes) = self.data.dim();
        let shape = Shape {
            dtype: T::DTYPE,
            frames,
            batch,
            classes,
        };
        Ok(Plan::new(&device.target, shape, self.params, strategy)?)
    }

    fn run(&self, device: &Device, plan: &Plan) -> Result<(BatchBits, Profile)> {
        let mut graph = Graph::new(device.target.clone());
        let mut prog = Sequence::new();

        let data = ctc::create_input(&mut graph, "data", plan, Layout::TimeMajor)?.typed::<T>()?;
        let mut io = Io::new().input_array(&graph.host_write("data", &data)?, self.data);
        let mut lengths = None;
        if let Some(values) = self.lengths {
            let tensor = graph.variable_on("lengths", [values.len()], 0)?;
            io = io.input(&graph.host_write("lengths", &tensor)?, values);
            lengths = Some(tensor);
        }

        let decoded = ctc::beam_search(&mut graph, &mut prog, &data, lengths.as_ref(), plan)?;
        let labels = graph.host_read("labels", &decoded.labels)?;
        let counts = graph.host_read("counts", &decoded.lengths)?;
        let log_probs = graph.host_read("log_probs", &decoded.log_probs)?;
        let mut engine = graph.compile_with([prog], &device.options)?;
        engine.run_with(io)?;

        let labels = engine.read_array(&labels)?;
        let counts = engine.read_array(&counts)?;
        let log_probs = engine.read_array(&log_probs)?;
        let path = |entry: usize, path: usize| {
            let row = labels.slice(s![entry, path, ..]).to_vec();
            let (labels, padding) = row.split_at(counts[[entry, path]] as usize);
            assert!(padding.iter().all(|&label| label == 0));
            (labels.to_vec(), log_probs[[entry, path]].to_bits())
        };
        let of_entry = |entry| {
            (0..self.params.top_paths)
                .map(|rank| path(entry, rank))
                .collect()
        };
        let paths = (0..self.data.dim().1).map(of_entry).collect();
        Ok((paths, engine.profile()))
    }

    fn decode(&self, device: &Device, strategy: Strategy) -> Result<BatchBits> {
        let (paths, _) = self.run(device, &self.plan(device, strategy)?)?;
        Ok(paths)
    }

    /// Decodes with both strategies, which must agree to the bit or fail alike.
    fn decode_both(&self, device: &Device) -> Result<BatchBits> {
        let [staged, fused] = STRATEGIES.map(|strategy| self.decode(device, strategy));
        let params = self.params;
        assert_eq!(
            staged.as_ref().ok(),
            fused.as_ref().ok(),
            "{params:?} on {device:?}"
        );
        assert_eq!(data_error(&staged), data_error(&fused));
        staged
    }
}

/// The message of the [`DataError`] that stopped a run, if one did.
fn data_error<T>(result: &Result<T>) -> Option<String> {
    let error = result.as_ref().err()?.downcast_ref::<poplar_sim::Error>()?;
    error.fault::<DataError>().map(ToString::to_string)
}

/// Decodes all the frames of one entry, in strict mode with both strategies.
fn decode_one<T: Element>(frames: Array2<T>, params: Params) -> Result<Vec<(Vec<u32>, f32)>> {
    let lengths = [frames.nrows() as u32];
    let data = frames.insert_axis(Axis(1));
    let mut entries = Case::new(&data, &lengths, params).decode_both(&mk2().strict())?;

    let paths = entries.remove(0).into_iter();
    Ok(paths
        .map(|(labels, bits)| (labels, f32::from_bits(bits)))
        .collect())
}

/// How many entries were compared with the reference. A near-tie excuses an entry, as rounding then
/// decides its beams, so a test must check that this has not happened to too many.
#[must_use]
#[derive(Clone, Copy, Default)]
struct Tally {
    entries: usize,
    compared: usize,
}

impl Tally {
    fn add(&mut self, other: Self) {
        self.entries += other.entries;
        self.compared += other.compared;
    }

    #[track_caller]
    fn assert_all(self) {
        assert_eq!(self.compared, self.entries);
    }

    #[track_caller]
    fn assert_most(self) {
        let Self { entries, compared } = self;
        assert!(
            compared > 0 && 10 * compared >= 9 * entries,
            "compared {compared} of {entries}"
        );
    }
}

/// Decodes logits with both strategies, and compares the result with the reference.
fn check<T: Element + Into<f64>>(
    device: &Device,
    logits: &Array3<T>,
    lengths: &[u32],
    params: Params,
) -> Result<Tally> {
    let entries = Case::new(logits, lengths, params).decode_both(device)?;
    Ok(compare(&entries, logits, lengths, params))
}

fn compare<T: Element + Into<f64>>(
    entries: &BatchBits,
    logits: &Array3<T>,
    lengths: &[u32],
    params: Params,
) -> Tally {
    /// More than `f32` can be off by in these tests, relative to 1 less the log-probability.
    const ROUNDING: f64 = 5e-5;

    let mut tally = Tally::default();
    for (entry, paths) in entries.iter().enumerate() {
        let frames = logits.slice(s![..lengths[entry] as usize, entry, ..]);
        let log_probs = reference::log_softmax(frames);
        let expected = reference::search(log_probs.view(), params.blank, params.beam_width);

        tally.entries += 1;
        if expected.margin >= ROUNDING {
            assert_paths(paths, &expected.beams, ROUNDING);
            tally.compared += 1;
        }
    }
    tally
}

fn assert_paths(paths: &[PathBits], expected: &[reference::Beam], rounding: f64) {
    for (rank, (labels, bits)) in paths.iter().enumerate() {
        let log_prob = f64::from(f32::from_bits(*bits));
        let Some(at_rank) = expected.get(rank) else {
            assert_eq!((labels.len(), log_prob), (0, reference::IMPOSSIBLE));
            continue;
        };

        // Paths that tie to within rounding may swap places.
        let same = expected.iter().find(|beam| beam.labels == *labels);
        let same = same.unwrap_or_else(|| panic!("{labels:?} is not among {expected:?}"));
        for total in [same.total(), at_rank.total()] {
            let is_close = (log_prob - total).abs() <= rounding * (1.0 - total);
            assert!(is_close, "path {rank}: {log_prob} for {total}");
        }
    }
}
