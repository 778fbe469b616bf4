//! From a sound file to its text in one graph on a simulated Mk2: wav2vec 2.0, then the CTC beam
//! search. The logits never leave the chip. `docs/networks.md` says how to export the model.
//!
//! ```sh
//! cargo run --release -p poponnx --example transcribe -- \
//!     wav2vec2.onnx vocab.json speech.wav profile.json
//! popsim report profile.json -o report.html
//! ```

use std::io::{Write, stdout};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use hound::{SampleFormat, WavReader};
use poplar_sim::prelude::*;
use popnn::ctc::{self, InputKind, Params, Plan, Shape, Vocabulary};
use popnn::{Affine, LayerNormParams, Strategy};
use poponnx::{Feed, Model, ModelParams};

/// What the model was trained on: 16 kHz, with a mean of 0 and a variance of 1.
const SAMPLE_RATE: u32 = 16_000;
const NORMALISATION: LayerNormParams = LayerNormParams {
    axis: -1,
    epsilon: 1e-7,
};

fn main() -> Result<()> {
    let arguments: Vec<PathBuf> = std::env::args_os().skip(1).map(Into::into).collect();
    let [model, vocabulary, sound, profile] = &arguments[..] else {
        bail!("usage: transcribe MODEL.onnx VOCAB.json SOUND.wav PROFILE.json");
    };
    let model = Model::open(model).context("cannot read the model")?;
    let vocabulary = Vocabulary::read(vocabulary)?;
    let samples = read_sound(sound).context("cannot read the sound")?;

    let mut graph = Graph::new(Target::mk2());
    let mut prog = Sequence::new();
    let audio = graph.variable::<f32>("audio", [1, samples.len()])?;
    graph.map_linearly(&audio)?;

    let logits = add_network(&mut graph, &mut prog, &model, &audio)?;
    let &[batch, frames, classes] = logits.shape() else {
        bail!("the model gives {logits:?}, and not [batch, time, classes]");
    };
    let alphabet = vocabulary.alphabet(classes, None)?;

    let shape = Shape {
        dtype: logits.dtype(),
        frames,
        batch,
        classes,
    };
    let params = Params::new(InputKind::Logits, alphabet.blank());
    let plan = Plan::new(graph.target(), shape, params, Strategy::Auto)?;
    let time_major = logits.dim_shuffle([1, 0, 2])?;
    let paths = ctc::beam_search(
        &mut graph.layer("search"),
        &mut prog,
        &time_major,
        None,
        &plan,
    )?;

    let audio = graph.host_write("audio", &audio)?;
    let labels = graph.host_read("labels", &paths.labels)?;
    let lengths = graph.host_read("lengths", &paths.lengths)?;
    let mut engine = graph.compile(prog)?;
    engine.run_with(Io::new().input(&audio, &samples))?;

    let length = engine.read(&lengths)?[0] as usize;
    let text = alphabet.text(&engine.read(&labels)?[..length]);
    let costs = engine.profile();
    costs.save(profile).context("cannot write the profile")?;
    Ok(writeln!(stdout(), "{text}\n\n{}", costs.cost_summary())?)
}

/// Normalises the audio, and adds the model. Returns its first output.
fn add_network(
    graph: &mut Graph,
    prog: &mut Sequence,
    model: &Model,
    audio: &Tensor,
) -> Result<Tensor> {
    let unscaled = Affine::default();
    let audio = popnn::layer_norm(
        &mut graph.layer("normalise"),
        prog,
        audio,
        &unscaled,
        &NORMALISATION,
    )?;

    let input = model.inputs().first().context("the model has no input")?;
    let inputs = [(&input.name[..], Feed::Tensor(audio))];
    let mut outputs = model.add_to(graph, prog, &inputs, &ModelParams::default())?;
    Ok(outputs.take(&model.outputs()[0].name)?)
}

/// The samples from −1 to 1, with the channels mixed.
fn read_sound(path: &Path) -> Result<Vec<f32>> {
    let reader = WavReader::open(path)?;
    let spec = reader.spec();
    ensure!(
        spec.sample_rate == SAMPLE_RATE,
        "it has {} samples a second, and the model takes {SAMPLE_RATE}; convert it with \
         `ffmpeg -i IN.wav -ar {SAMPLE_RATE} OUT.wav`",
        spec.sample_rate
    );

    let full_scale = 2f32.powi(i32::from(spec.bits_per_sample) - 1);
    let samples: Result<Vec<f32>, _> = match spec.sample_format {
        SampleFormat::Float => reader.into_samples().collect(),
        SampleFormat::Int => (reader.into_samples::<i32>())
            .map(|sample| sample.map(|sample| sample as f32 / full_scale))
            .collect(),
    };
    let mix = |channels: &[f32]| channels.iter().sum::<f32>() / channels.len() as f32;
    Ok(samples?.chunks(spec.channels.into()).map(mix).collect())
}
