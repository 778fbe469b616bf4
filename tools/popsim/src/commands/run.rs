//! `popsim run`: a whole ONNX model.

use std::path::PathBuf;

use anyhow::{Context, Error, Result, anyhow, bail};
use poplar_sim::{OutOfMemory, Runner, Target};
use poponnx::{Model, ModelOps, ModelParams, Outline};

use crate::array::Array;
use crate::console::{self, shown};
use crate::npy;
use crate::run::{self, RunFlags, out_of_memory};

/// Each try at a cure for a model that does not fit takes as long as compiling it.
const MOST_CHIP_COUNTS_TRIED: usize = 3;

/// Runs an ONNX model
///
/// It builds one graph for the model at its inputs' shapes. The outputs have the model's own names,
/// and so do the layers in a profile. With --ipus, the layers are spread over the chips by memory.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  popsim run resnet50.onnx --input image=cat.npy --out results
  popsim run bert.onnx --input input_ids=ids.npy --input attention_mask=mask.npy --profile bert.json
  popsim run resnet50.onnx --shape image=8,3,224,224 --half --ipus 2 --profile resnet.json")]
pub(crate) struct Args {
    /// The model. Any files of weights lie in its folder
    #[arg(value_name = "MODEL.onnx")]
    model: PathBuf,
    /// The array for one input, of the type that the model declares. A model with one input needs
    /// no NAME=
    #[arg(long = "input", value_name = "NAME=FILE.npy")]
    inputs: Vec<String>,
    /// In place of an input's array: plan and compile the model, and give its profile without
    /// running it. The default target is then mk2
    #[arg(
        long = "shape",
        value_name = "NAME=1,3,224,224",
        conflicts_with = "repeat"
    )]
    shapes: Vec<String>,
    /// Store and multiply float32 weights and activations as float16
    #[arg(long)]
    half: bool,
    /// The most of a tile's memory that a product may take for its copies and partial sums
    #[arg(long, value_name = "S", help_heading = "Device")]
    #[arg(default_value_t = ModelParams::default().memory_share)]
    memory_share: f64,
    #[command(flatten)]
    run: RunFlags,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let unreadable = || format!("cannot read {}", shown(&args.model));
    let model = Model::open(&args.model).with_context(unreadable)?;
    let params = ModelParams {
        half: args.half,
        memory_share: args.memory_share,
    };

    let mut files = Vec::new();
    for argument in &args.inputs {
        let (name, path) = name_and_value(&model, "--input", argument)?;
        files.push((name, PathBuf::from(path)));
    }
    let mut shapes = Vec::new();
    for argument in &args.shapes {
        let (name, sizes) = name_and_value(&model, "--shape", argument)?;
        shapes.push((name, parse_shape(sizes)?));
    }

    let read = files.iter().map(|(_, path)| path).chain([&args.model]);
    let outputs = Vec::from_iter(model.outputs().iter().map(|output| &output.name[..]));
    args.run
        .protect(read.chain(model.weight_files()), &outputs)?;

    let arrays = files
        .iter()
        .map(|(name, path)| Ok((*name, npy::read(path)?)));
    let arrays: Vec<(&str, Array)> = arrays.collect::<Result<_>>()?;
    let views = Vec::from_iter(arrays.iter().map(|(name, array)| (*name, array.any_view())));

    let mut outlines = Vec::new();
    outlines.extend(
        views
            .iter()
            .map(|(name, view)| (*name, Outline::Array(view.clone()))),
    );
    outlines.extend(
        shapes
            .iter()
            .map(|(name, shape)| (*name, Outline::Shape(shape))),
    );

    let done = if shapes.is_empty() {
        let outcome = run::call(&args.run, |runner| {
            Ok(Vec::from_iter(runner.run_model(&model, &views, &params)?))
        });
        outcome.and_then(|outcome| outcome.finish())
    } else {
        if args.run.out.is_some() {
            console::say("note: nothing runs with --shape, so --out gets no files");
        }
        run::estimate(&args.run, |runner| {
            Ok(runner.estimate_model(&model, &outlines, &params)?)
        })
    };

    let trial = Trial {
        flags: &args.run,
        model: &model,
        inputs: &outlines,
        params,
    };
    done.map_err(|error| trial.advise(error))
}

/// Splits `NAME=VALUE`. Either part may hold an `=`, so the model's own names settle where.
fn name_and_value<'a>(
    model: &'a Model,
    flag: &str,
    argument: &'a str,
) -> Result<(&'a str, &'a str)> {
    let cuts = argument.match_indices('=');
    let mut cuts = cuts.map(|(at, _)| (&argument[..at], &argument[at + 1..]));
    let named = cuts.clone().rfind(|(name, _)| model.input(name).is_ok());

    match (named.or_else(|| cuts.next()), model.inputs()) {
        (Some((name, value)), _) => Ok((&model.input(name)?.name, value)),
        (None, [only]) => Ok((&only.name, argument)),
        (None, inputs) => bail!(
            "{flag} {argument} does not say which input it is for; put NAME= before it. The \
             inputs are {}",
            console::list(inputs.iter().map(ToString::to_string), inputs.len())
        ),
    }
}

/// No sizes at all are a scalar's shape.
fn parse_shape(sizes: &str) -> Result<Vec<usize>> {
    let parsed = sizes.split_terminator(',').map(|size| size.trim().parse());
    let parsed: Result<_, _> = parsed.collect();
    parsed.map_err(|_| anyhow!("--shape takes sizes such as 1,3,224,224, and not `{sizes}`"))
}

/// Finds flags with which a model fits, by compiling it with them.
struct Trial<'a> {
    flags: &'a RunFlags,
    model: &'a Model,
    inputs: &'a [(&'a str, Outline<'a>)],
    params: ModelParams,
}

impl Trial<'_> {
    /// Gives an error about tile memory the cures that work. Any other passes through.
    fn advise(&self, error: Error) -> Error {
        let (Some(full), Ok(target)) = (out_of_memory(&error), self.flags.target()) else {
            return error;
        };

        let mut cures = Vec::new();
        let half = ModelParams {
            half: true,
            ..self.params
        };
        if !self.params.half && self.fits(&target, &half) {
            cures.push("--half".into());
        }
        cures.extend(
            self.enough_chips(full, &target)
                .map(|ipus| format!("--ipus {ipus}")),
        );
        if cures.is_empty() {
            return error;
        }
        anyhow!(
            "{}. It fits with {}. To run it in this computer's memory, use --target host",
            full.facts(),
            cures.join(", or with ")
        )
    }

    /// Starts from the chips that would do if the fullest tile's bytes could be shared evenly.
    fn enough_chips(&self, full: &OutOfMemory, target: &Target) -> Option<usize> {
        let least = (target.ipus as u64 * full.needed).div_ceil(full.available) as usize;
        let mut counts = (0..MOST_CHIP_COUNTS_TRIED).map(|doublings| least << doublings);
        counts.find(|&ipus| {
            let larger = target.clone().with_ipus(ipus);
            larger.is_ok_and(|larger| self.fits(&larger, &self.params))
        })
    }

    fn fits(&self, target: &Target, params: &ModelParams) -> bool {
        let mut runner = Runner::on(target.clone(), self.flags.options());
        runner
            .estimate_model(self.model, self.inputs, params)
            .is_ok()
    }
}
