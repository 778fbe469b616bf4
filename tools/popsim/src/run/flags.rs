//! The flags that every operation takes.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::builder::RangedU64ValueParser;
use poplar_sim::limits::MAX_THREADS;
use poplar_sim::{Options, Target};
use popnn::Strategy;

use crate::files;

const DEFAULT_TARGET: &str = "mk2";
const MAX_TARGET_FILE_MIB: u64 = 1;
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
}

#[derive(clap::Args, Default)]
pub(crate) struct RunFlags {
    #[command(flatten)]
    pub device: TargetFlags,
    /// Host threads that run the tiles [default: all]
    #[arg(long, value_name = "N", value_parser = from_one_to(MAX_THREADS as u64), help_heading = "Device")]
    pub threads: Option<usize>,
    /// Really move every exchanged byte, poison dead memory, and report a read of an undefined value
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
    /// Run N times, then print the seconds to build, to compile and of the median run as a line of JSON
    #[arg(long, value_name = "N", value_parser = from_one_to(MAX_REPEAT), help_heading = "Output")]
    pub repeat: Option<usize>,
}

#[derive(clap::Args, Default)]
pub(crate) struct PlanFlag {
    /// How a batch entry's work is laid out. Every plan gives the same bits
    #[arg(long, value_enum, default_value_t, help_heading = "Device")]
    pub plan: Plan,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub(crate) enum Plan {
    /// The one that fits and costs the fewest cycles on the target
    #[default]
    Auto,
    /// Spread over tiles, in stages
    Staged,
    /// All in one vertex
    Fused,
}

fn from_one_to(most: u64) -> RangedU64ValueParser<usize> {
    (1..=most).into()
}

impl PlanFlag {
    pub(crate) fn strategy(&self) -> Strategy {
        match self.plan {
            Plan::Auto => Strategy::Auto,
            Plan::Staged => Strategy::Staged,
            Plan::Fused => Strategy::Fused,
        }
    }

    /// More tiles do not help a fused entry that is out of memory, so says what does.
    pub(crate) fn advise(&self, error: anyhow::Error) -> anyhow::Error {
        match (
            self.plan,
            error.downcast_ref().and_then(poplar_sim::Error::profile),
        ) {
            (Plan::Fused, Some(_)) => {
                anyhow!("{error}. --plan fused keeps each entry on one tile, so try --plan auto")
            }
            _ => error,
        }
    }
}

impl TargetFlags {
    pub(crate) fn target(&self) -> Result<Target> {
        let name = self.target.as_deref().unwrap_or(DEFAULT_TARGET);
        let path = Path::new(name);
        let target = match Target::named(name) {
            Some(target) => target,
            None if path.extension().is_some() || path.exists() => {
                let text = files::read_text(path, MAX_TARGET_FILE_MIB)?;
                Target::from_toml(&text).with_context(|| format!("cannot read {name}"))?
            }
            None => bail!(
                "there is no target `{name}`; choose {}, or a FILE.toml",
                Target::NAMES.join(", ")
            ),
        };
        let (tiles, ipus) = (
            self.tiles.unwrap_or(target.tiles_per_ipu),
            self.ipus.unwrap_or(target.ipus),
        );
        // By way of one chip, so that only the final size meets the limit on tiles.
        Ok(target.with_ipus(1)?.with_tiles(tiles)?.with_ipus(ipus)?)
    }
}

impl RunFlags {
    /// The device. Unless `--tiles` says otherwise, `host` has a tile for each of `--threads`.
    pub(crate) fn target(&self) -> Result<Target> {
        let target = self.device.target()?;
        match (
            self.device.target.as_deref(),
            self.device.tiles,
            self.threads,
        ) {
            (Some("host"), None, Some(threads)) => Ok(target.with_tiles(threads)?),
            _ => Ok(target),
        }
    }

    /// Refuses to write the profile, or one of these outputs, over a file that the command reads.
    pub(crate) fn protect<'a>(
        &self,
        inputs: impl IntoIterator<Item = &'a PathBuf>,
        outputs: &[&str],
    ) -> Result<()> {
        for input in inputs {
            let arrays = outputs
                .iter()
                .filter_map(|name| self.path_of(name))
                .map(|path| ("--out", path));
            for (flag, path) in arrays.chain(self.profile.clone().map(|path| ("--profile", path))) {
                ensure!(
                    !files::would_replace(&path, input),
                    "{flag} would replace the input {}; choose another place",
                    input.display()
                );
            }
        }
        Ok(())
    }

    /// Where an output is saved, if anywhere.
    pub(super) fn path_of(&self, output: &str) -> Option<PathBuf> {
        self.out
            .as_ref()
            .map(|folder| folder.join(format!("{output}.npy")))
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
