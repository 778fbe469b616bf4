//! `popsim map`: where each variable lies, or what one tile holds.
//!
//! The flags make a [`Selection`] of a profile's variables, which `text` writes for people and
//! `json` for programs. Both depend only on the profile, so either can serve as a snapshot.

mod json;
mod selection;
mod text;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use poplar_sim::profile::VariableGroup;

use self::selection::Selection;
use crate::{console, profiles};

/// Shows which elements of each tensor lie on which tiles
#[derive(clap::Args)]
#[command(after_help = "Examples:
  popsim map profile.json
  popsim map profile.json --tensor keys
  popsim map profile.json --tile 0 --json")]
pub(crate) struct Args {
    /// A profile, from --profile or Profile::save
    #[arg(value_name = "PROFILE.json")]
    profile: PathBuf,
    /// Only this variable, in full. NAME is its path, or else whole parts of paths, such as a scope
    #[arg(long, value_name = "NAME")]
    tensor: Option<String>,
    /// Only what this tile holds, largest first
    #[arg(long, value_name = "N")]
    tile: Option<usize>,
    /// Print JSON, with nothing left out
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let profile = profiles::load(&args.profile)?;
    let groups = match &args.tensor {
        Some(name) => selection::named(profile.variable_groups(), name)?,
        None if args.json => profile.variable_groups(),
        None => VariableGroup::join_numbered(profile.variable_groups()),
    };
    let selection = Selection {
        profile: &profile,
        groups,
        in_full: args.tensor.is_some(),
    };

    if let Some(tile) = args.tile {
        let last = profile.target.num_tiles() - 1;
        ensure!(
            tile <= last,
            "there is no tile {tile}: the target has tiles 0 to {last}"
        );
    }

    console::print(|out| match args.tile {
        _ if args.json => json::write(out, &selection, args.tile),
        Some(tile) => text::write_tile(out, &selection, tile),
        None => text::write_variables(out, &selection),
    })
}
