//! Delivers the results of a run.
//!
//! Printing can fail, on a full disk for one. So the files are drafted first, then the results and
//! the timing are printed, and only then do the drafts replace any earlier files.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use poplar_sim::Profile;
use serde::Serialize;

use super::{Executor, RunFlags};
use crate::array::Array;
use crate::files::Transaction;
use crate::{console, npy, render};

#[must_use]
pub(crate) struct Outcome<'a> {
    pub(super) flags: &'a RunFlags,
    pub(super) executor: Box<dyn Executor>,
    pub(super) outputs: Vec<Output>,
    /// A file of the command's own, and its text.
    pub(super) attachment: Option<(PathBuf, String)>,
    pub(super) timing: Timing,
}

pub(super) struct Output {
    pub(super) name: String,
    pub(super) array: Array,
}

#[derive(Serialize)]
pub(super) struct Timing {
    build_s: f64,
    compile_s: f64,
    pub(super) run_s: f64,
}

#[derive(Serialize)]
struct ResultsJson<'a, A, T> {
    #[serde(flatten)]
    outputs: BTreeMap<&'a str, A>,
    #[serde(flatten)]
    extra: T,
}

impl Timing {
    pub(super) fn new(build: Duration, compile: Duration, mut runs: Vec<Duration>) -> Self {
        runs.sort_unstable();
        let median = (runs[(runs.len() - 1) / 2] + runs[runs.len() / 2]) / 2;
        Self {
            build_s: build.as_secs_f64(),
            compile_s: compile.as_secs_f64(),
            run_s: median.as_secs_f64(),
        }
    }
}

impl Outcome<'_> {
    /// An output. Panics if the call gave none of that name.
    pub(crate) fn array(&self, name: &str) -> &Array {
        &self
            .outputs
            .iter()
            .find(|output| output.name == name)
            .expect("the call gave this output")
            .array
    }

    /// Whether the call gave an output of this name.
    pub(crate) fn has(&self, name: &str) -> bool {
        self.outputs.iter().any(|output| output.name == name)
    }

    /// Takes each result as the transpose of its output, which is then saved in Fortran order.
    pub(crate) fn transpose_outputs(&mut self) {
        for output in &mut self.outputs {
            output.array.transpose();
        }
    }

    pub(crate) fn profile(&self) -> Profile {
        self.executor.profile().expect("a call has run")
    }

    /// Adds a file that is delivered with the outputs, or not at all.
    pub(crate) fn attach(&mut self, path: PathBuf, text: String) {
        self.attachment = Some((path, text));
    }

    /// Delivers the outputs, printing them as arrays.
    pub(crate) fn finish(&self) -> Result<()> {
        self.finish_with((), |out| {
            self.outputs
                .iter()
                .try_for_each(|o| render::write_array(out, &o.name, &o.array))
        })
    }

    /// Delivers the outputs, with the command's own text for people. The fields of `extra_json`,
    /// which may be `()`, join the outputs under `--json`.
    pub(crate) fn finish_with(
        &self,
        extra_json: impl Serialize,
        text: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<()> {
        let files = self.draft_files()?;
        console::print(|out| {
            if self.flags.json {
                self.write_json(out, extra_json)?;
            } else {
                text(out)?;
            }
            if self.flags.repeat.is_some() {
                console::write_json_line(out, &self.timing)?;
            }
            Ok(())
        })?;
        files.commit()
    }

    fn write_json(&self, out: &mut dyn Write, extra: impl Serialize) -> io::Result<()> {
        let outputs = (self.outputs.iter())
            .map(|output| (&output.name[..], render::nested_lists(&output.array)))
            .collect();
        console::write_json_line(out, ResultsJson { outputs, extra })
    }

    fn draft_files(&self) -> Result<Transaction> {
        let _span = tracing::info_span!("save").entered();
        let mut files = Transaction::default();
        if let Some(path) = &self.flags.profile {
            let json = self.profile().to_json();
            files.add(path, |out| out.write_all(json.as_bytes()))?;
        }
        if let Some((path, text)) = &self.attachment {
            files.add(path, |out| out.write_all(text.as_bytes()))?;
        }
        let names = Vec::from_iter(self.outputs.iter().map(|output| &output.name[..]));
        for (output, path) in self.outputs.iter().zip(self.flags.paths_of(&names)) {
            files.add(&path, |out| npy::write(&output.array, out))?;
        }
        Ok(files)
    }
}
