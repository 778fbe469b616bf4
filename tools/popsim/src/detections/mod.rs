//! What `popsim nms` and `popsim detect` share: their flags, their outputs, and how those are
//! shown.

mod drawing;
mod flags;
mod picture;
mod table;

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use poplar_sim::Runner;
use popnn::nms::{BoxFormat, DataError, DetectionArrays};

pub(crate) use self::flags::PickFlags;
use self::flags::Presentation;
use crate::run::{self, Outcome, Results, RunFlags};

const OUTPUTS: [&str; 6] = ["indices", "scores", "boxes", "extras", "classes", "lengths"];

/// What a run kept.
pub(crate) struct Kept<'a> {
    pub outcome: Outcome<'a>,
}

impl<'a> Kept<'a> {
    /// Makes a call as the flags ask.
    pub(crate) fn by(
        flags: &'a RunFlags,
        mut call: impl FnMut(&mut Runner) -> poplar_sim::Result<DetectionArrays>,
    ) -> Result<Self> {
        let outcome = run::call(flags, |runner| {
            let kept = call(runner).map_err(without_the_vertex)?;
            let mut results: Results = vec![
                ("indices", kept.indices.into()),
                ("scores", kept.scores),
                ("boxes", kept.boxes),
            ];
            results.extend(kept.extras.map(|extras| ("extras", extras)));
            results.extend(kept.classes.map(|classes| ("classes", classes.into())));
            results.push(("lengths", kept.lengths.into()));
            Ok(results)
        })?;
        Ok(Self { outcome })
    }

    /// Writes a table of each entry's detections.
    pub(crate) fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        table::write(out, &self.slots(), &[])
    }

    /// Prints and saves the results, and any drawing of them. The boxes have this format.
    pub(crate) fn finish(mut self, presentation: &Presentation, format: BoxFormat) -> Result<()> {
        let names = &presentation.class_names;
        if let Some(canvas) = &presentation.canvas {
            let svg = drawing::svg(canvas, &self.slots(), format, names)?;
            self.outcome.attach(canvas.path.clone(), svg);
        }
        self.outcome
            .finish_with((), |out| table::write(out, &self.slots(), names))
    }

    fn slots(&self) -> table::Slots<'_> {
        let array = |name| self.outcome.array(name);
        table::Slots {
            indices: array("indices"),
            scores: array("scores"),
            boxes: array("boxes"),
            classes: self.outcome.has("classes").then(|| array("classes")),
            lengths: bytemuck::cast_slice(array("lengths").bytes()),
        }
    }
}

/// Refuses to write any output over these inputs, or over a file that a flag names.
pub(crate) fn protect<'a>(
    flags: &'a PickFlags,
    inputs: impl IntoIterator<Item = &'a PathBuf>,
) -> Result<()> {
    let inputs = inputs.into_iter().chain(flags.inputs());
    let drawing = flags.svg().map(|path| ("--svg", path));
    flags.run.protect_also(inputs, &OUTPUTS, drawing)
}

/// Bad data is about boxes, so the vertex that found it is left out.
fn without_the_vertex(error: poplar_sim::Error) -> anyhow::Error {
    match error.fault::<DataError>() {
        Some(fault) => fault.clone().into(),
        None => error.into(),
    }
}
