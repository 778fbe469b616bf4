//! The flags that every operation takes: the device that runs it, and where its results go.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::builder::RangedU64ValueParser;
use poplar_sim::limits::MAX_THREADS;
use poplar_sim::profile::display::Name;
use poplar_sim::{Options, Target};
use popnn::Strategy;

use super::names::file_stems;
use crate::console::shown;
use crate::{files, npy};

/// The target of a command that asks about a machine. The grammar gives the others `host`.
const DEFAULT_MACHINE: &str = "mk2";
const MAX_REPEAT: u64 = 10_000_000;

// These structs have no doc comments, because clap would show them as a command's help.

#[derive(clap::Args, Clone, Default)]
pub(crate) struct TargetFlags {
    /// The device: host, mk1, mk2, bow, or a FILE.toml that describes one [default: mk2]
    #[arg(long, help_heading = "Device")]
    pub target: Option<String>,
    /// Tiles on each chip [default: the target's own]
    #[arg(long, value_name = "N", help_heading = "Device")]
    pub tiles: Option<usize>,
    /// Chips [default: the target's own]
    #[arg(long, value_name = "N", help_heading = "Device")]
    pub ipus: Option<usize>,
    /// Change one figure of the target, by its key in a target file. May be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_setting, help_heading = "Device")]
    pub set: Vec<(String, String)>,
}

#[derive(clap::Args, Default)]
pub(crate) struct RunFlags {
    #[command(flatten)]
    pub device: TargetFlags,
    /// Host threads that run the tiles [default: all]
    #[arg(long, value_name = "N", help_heading = "Device")]
    #[arg(value_parser = from_one_to(MAX_THREADS as u64))]
    pub threads: Option<usize>,
    /// Really move every exchanged byte, poison dead memory, and report a read of an undefined
    /// value
    #[arg(long, help_heading = "Device")]
    pub strict: bool,
    /// Write each output as DIR/NAME.npy
    #[arg(long, value_name = "DIR", help_heading = "Output")]
    pub out: Option<PathBuf>,
    /// Print the whole result as JSON
    #[arg(long, help_heading = "Output")]
    pub json: bool,
    /// Write the mapping, memory, exchange and cycle profile, also of a graph that does not fit
    #[arg(long, value_name = "FILE.json", help_heading = "Output")]
    pub profile: Option<PathBuf>,
    /// Run N times, then print the seconds to build, to compile and of the median run as a line
    /// of JSON
    #[arg(long, value_name = "N", value_parser = from_one_to(MAX_REPEAT), help_heading = "Output")]
    pub repeat: Option<usize>,
}

#[derive(clap::Args, Default)]
pub(crate) struct PlanFlag {
    /// How a batch entry's work is laid out. Every plan gives the same bits
    #[arg(long, value_enum, default_value_t, help_heading = "Device")]
    pub plan: PlanChoice,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub(crate) enum PlanChoice {
    /// The one that fits and costs the fewest cycles on the target
    #[default]
    Auto,
    /// Spread over tiles, in stages
    Staged,
    /// All in one vertex
    Fused,
}

fn parse_setting(text: &str) -> Result<(String, String), &'static str> {
    let parts = text.split_once('=');
    let (key, value) = parts.ok_or("give a figure and its value, such as sync_cycles=40")?;
    Ok((key.trim().into(), value.trim().into()))
}

fn from_one_to(most: u64) -> RangedU64ValueParser<usize> {
    (1..=most).into()
}

impl PlanFlag {
    pub(crate) fn strategy(&self) -> Strategy {
        match self.plan {
            PlanChoice::Auto => Strategy::Auto,
            PlanChoice::Staged => Strategy::Staged,
            PlanChoice::Fused => Strategy::Fused,
        }
    }
}

impl TargetFlags {
    pub(crate) fn target(&self) -> Result<Target> {
        let name = self.target.as_deref().unwrap_or(DEFAULT_MACHINE);
        let target = match (Target::named(name), self.file()) {
            (Some(target), _) => target,
            (None, Some(path)) => {
                Target::load(path).with_context(|| format!("cannot read {}", shown(path)))?
            }
            (None, None) => bail!(
                "there is no target `{}`; choose {}, or a FILE.toml",
                Name(name),
                Target::NAMES.join(", ")
            ),
        };

        let settings = self
            .set
            .iter()
            .map(|(key, value)| (key.as_str(), value.as_str()));
        let target = target.with_settings(settings).context("--set")?;

        let tiles = self.tiles.unwrap_or(target.tiles_per_ipu);
        let ipus = self.ipus.unwrap_or(target.ipus);
        Ok(target.with_figures(|spec| {
            spec.tiles_per_ipu = tiles;
            spec.ipus = ipus;
        })?)
    }

    fn gives_tiles(&self) -> bool {
        self.tiles.is_some() || self.set.iter().any(|(key, _)| key == "tiles_per_ipu")
    }

    /// The target file, if `--target` names one.
    fn file(&self) -> Option<&Path> {
        let name = self.target.as_deref()?;
        let path = Path::new(name);
        let is_a_path = path.extension().is_some() || path.exists();
        (is_a_path && !Target::NAMES.contains(&name)).then_some(path)
    }
}

impl RunFlags {
    /// The device. Unless `--tiles` says otherwise, `host` has a tile for each of `--threads`.
    pub(crate) fn target(&self) -> Result<Target> {
        let target = self.device.target()?;
        let is_this_computer = self.device.target.as_deref() == Some("host");
        tracing::debug!("the operation runs on {}", Name(&target.name));
        match self.threads {
            Some(threads) if is_this_computer && !self.device.gives_tiles() => {
                Ok(target.with_tiles(threads)?)
            }
            _ => Ok(target),
        }
    }

    /// Refuses to write the profile, or one of these outputs, over a file that the command reads:
    /// one of these inputs, the archive that holds one, or the target file.
    pub(crate) fn protect<'a>(
        &self,
        inputs: impl IntoIterator<Item = &'a PathBuf>,
        outputs: &[&str],
    ) -> Result<()> {
        self.protect_also(inputs, outputs, None)
    }

    /// [`protect`](Self::protect), for a command that may also write the file that a flag names.
    pub(crate) fn protect_also<'a>(
        &self,
        inputs: impl IntoIterator<Item = &'a PathBuf>,
        outputs: &[&str],
        own: Option<(&str, &Path)>,
    ) -> Result<()> {
        let arrays = self.paths_of(outputs).into_iter();
        let mut written = Vec::from_iter(arrays.map(|path| ("--out", path)));
        written.extend(self.profile.clone().map(|path| ("--profile", path)));
        if let Some((flag, path)) = own {
            let clash = written.iter().find(|(_, other)| other == path);
            if let Some((other_flag, _)) = clash {
                bail!("{flag} and {other_flag} would both write {}", shown(path));
            }
            written.push((flag, path.into()));
        }

        let mut read = Vec::from_iter(inputs.into_iter().map(|input| npy::file_of(input)));
        read.extend(self.device.file());

        for input in read {
            for (flag, output) in &written {
                ensure!(
                    !files::would_replace(output, input),
                    "{flag} would replace the input {}; choose another place",
                    shown(input)
                );
            }
        }
        Ok(())
    }

    /// Where each of a command's outputs is saved. There are no paths without `--out`.
    pub(super) fn paths_of(&self, outputs: &[&str]) -> Vec<PathBuf> {
        let Some(folder) = &self.out else {
            return Vec::new();
        };
        let stems = file_stems(outputs).into_iter();
        stems.map(|stem| folder.join(stem + ".npy")).collect()
    }

    pub(crate) fn options(&self) -> Options {
        let defaults = Options::default();
        Options {
            strict: self.strict,
            threads: self.threads.unwrap_or(defaults.threads),
            ..defaults
        }
    }
}
