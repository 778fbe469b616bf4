//! `popsim map`: where each variable lies, or what one tile holds.

use std::io::{self, Write};
use std::ops::Range;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use poplar_sim::profile::display::{Bytes, Count, Name};
use poplar_sim::profile::{Balance, Mapping, VariableGroup};
use poplar_sim::{DType, Profile};
use serde::Serialize;

use crate::console::{self, list};
use crate::profiles;

/// How many patterns, intervals or names are listed before the rest are only counted.
const LISTED: usize = 6;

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
    let mut groups = profile.variable_groups();
    if let Some(name) = &args.tensor {
        groups = select(groups, name)?;
    }
    if !args.json && args.tensor.is_none() {
        groups = VariableGroup::join_numbered(groups);
    }
    if let Some(tile) = args.tile {
        let tiles = profile.target.num_tiles();
        ensure!(
            tile < tiles,
            "there is no tile {tile}: the target has tiles 0 to {}",
            tiles - 1
        );
    }
    let most = if args.tensor.is_some() {
        usize::MAX
    } else {
        LISTED
    };
    console::print(|out| match args.tile {
        _ if args.json => write_json(out, &profile, &groups, args.tile),
        Some(tile) => write_tile(out, &profile, &groups, tile, most),
        None => write_variables(out, &profile, &groups, args.tensor.is_some()),
    })
}

fn select<'a>(mut groups: Vec<VariableGroup<'a>>, name: &str) -> Result<Vec<VariableGroup<'a>>> {
    let is_exact = groups.iter().any(|group| group.name == name);
    if !is_exact && name.contains('*') {
        groups = VariableGroup::join_numbered(groups);
    }
    let parts = format!("/{}/", name.trim_matches('/'));
    let matches = |path: &str| {
        if is_exact {
            path == name
        } else {
            format!("/{path}/").contains(&parts)
        }
    };
    let (chosen, mut others): (Vec<_>, Vec<_>) =
        groups.into_iter().partition(|group| matches(&group.name));
    if chosen.is_empty() {
        others.sort_by_key(|group| !group.name.contains(name));
        let names = others
            .iter()
            .map(|group| format!("`{}`", Name(&group.name)));
        bail!(
            "no variable is named `{}`; the profile has {}",
            Name(name),
            list(names, LISTED)
        );
    }
    Ok(chosen)
}

fn memory_balance(profile: &Profile) -> Balance {
    Balance::of(profile.tiles.memory_bytes.iter().copied().enumerate())
}

fn write_variables(
    out: &mut dyn Write,
    profile: &Profile,
    groups: &[VariableGroup],
    in_full: bool,
) -> io::Result<()> {
    let (target, memory) = (&profile.target, memory_balance(profile));
    writeln!(
        out,
        "{}: {} of {} tiles used. The fullest, tile {}, needs {} of {}{}. Imbalance (fullest / mean): {:.2}\n",
        Name(&target.name),
        profile.tiles_used,
        target.num_tiles(),
        memory.fullest_tile,
        Bytes(memory.max_tile_bytes),
        Bytes(target.bytes_per_tile),
        if profile.fits() {
            ""
        } else {
            " and DOES NOT FIT"
        },
        memory.imbalance,
    )?;
    let header = "      size   tiles     fullest  imbalance  ";
    writeln!(out, "{header}variable")?;
    let new_line = format!("\n{}", " ".repeat(header.len()));
    for group in groups {
        let Balance {
            bytes,
            tiles,
            max_tile_bytes,
            imbalance,
            ..
        } = Balance::of(group.bytes_by_tile());
        let entry = if in_full {
            group.to_string()
        } else {
            format!("{group:.LISTED$}")
        };
        let (size, fullest, entry) = (
            Bytes(bytes),
            Bytes(max_tile_bytes),
            entry.replace('\n', &new_line),
        );
        writeln!(
            out,
            "{size:>10}  {tiles:>6}  {fullest:>10}  {imbalance:>9.2}  {entry}"
        )?;
    }
    Ok(())
}

fn write_tile(
    out: &mut dyn Write,
    profile: &Profile,
    groups: &[VariableGroup],
    tile: usize,
    most: usize,
) -> io::Result<()> {
    let (tiles, memory) = (&profile.tiles, &profile.memory);
    let total = |list: &[u64]| Count(list.get(tile).copied().unwrap_or(0));
    let (needed, available) = (
        total(&tiles.memory_bytes),
        Count(profile.target.bytes_per_tile),
    );
    writeln!(
        out,
        "tile {tile} needs {needed} of {available} bytes at its peak"
    )?;
    if tile == memory.fullest_tile {
        let (buffers, state, code) = (
            Count(memory.temporaries),
            Count(memory.vertex_state),
            Count(memory.reserved),
        );
        writeln!(
            out,
            "it is the fullest, at step {}, `{}`",
            memory.peak_step,
            Name(profile.peak_step_name())
        )?;
        writeln!(
            out,
            "beside variables: buffers and scratch {buffers}, vertex state {state}, code and stacks {code}"
        )?;
    }
    if profile.has_run() {
        let (compute, exchange) = (total(&tiles.compute_cycles), total(&tiles.exchange_cycles));
        let (sent, received) = (total(&tiles.sent_bytes), total(&tiles.received_bytes));
        writeln!(
            out,
            "cycles: compute {compute}, exchange {exchange}; bytes: sent {sent}, received {received}"
        )?;
    }

    let mut held: Vec<_> = groups
        .iter()
        .map(|group| (group, group.bytes_on(tile)))
        .filter(|held| held.1 > 0)
        .collect();
    held.sort_by_key(|&(_, bytes)| std::cmp::Reverse(bytes));
    writeln!(out, "\n{:>12}  {:<12}  variable", "bytes", "live")?;
    for (group, bytes) in held {
        let intervals = intervals_on(&group.mapping(), tile)
            .into_iter()
            .map(|interval| format!("{interval:?}"));
        let (name, signature, elements) =
            (Name(&group.name), group.signature(), list(intervals, most));
        writeln!(
            out,
            "{:>12}  {:<12}  {name}: {signature}, elements {elements}",
            Count(bytes),
            life(group)
        )?;
    }
    Ok(())
}

/// From the first step at which any of the variables is live to the last.
fn life(group: &VariableGroup) -> String {
    let Some(lives) = group
        .variables
        .iter()
        .map(|v| v.live.as_ref())
        .collect::<Option<Vec<_>>>()
    else {
        return "always".into();
    };
    let hull = lives
        .into_iter()
        .flatten()
        .cloned()
        .reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
    hull.map_or("never".into(), |steps| format!("steps {steps:?}"))
}

fn intervals_on(mapping: &Mapping, tile: usize) -> Vec<Range<usize>> {
    let mut intervals = Vec::<Range<usize>>::new();
    mapping.for_each_run(|run, other| match intervals.last_mut() {
        _ if other != tile => {}
        Some(last) if last.end == run.start => last.end = run.end,
        _ => intervals.push(run),
    });
    intervals
}

#[derive(Serialize)]
struct Json<'a> {
    tiles_used: usize,
    memory: Balance,
    #[serde(skip_serializing_if = "Option::is_none")]
    tile: Option<usize>,
    variables: Vec<JsonGroup<'a>>,
}

#[derive(Serialize)]
struct JsonGroup<'a> {
    name: String,
    dtype: DType,
    shapes: Vec<&'a [usize]>,
    #[serde(flatten)]
    balance: Balance,
    mapping: Mapping,
    #[serde(skip_serializing_if = "Option::is_none")]
    on_tile: Option<JsonShare>,
}

#[derive(Serialize)]
struct JsonShare {
    bytes: u64,
    elements: Vec<Range<usize>>,
}

fn write_json<'a>(
    out: &mut dyn Write,
    profile: &Profile,
    groups: &[VariableGroup<'a>],
    tile: Option<usize>,
) -> io::Result<()> {
    let describe = |group: &VariableGroup<'a>| {
        let mapping = group.mapping();
        JsonGroup {
            name: group.name.to_string(),
            dtype: group.dtype,
            shapes: group
                .variables
                .iter()
                .map(|&variable| &variable.shape[..])
                .collect(),
            balance: Balance::of(group.bytes_by_tile()),
            on_tile: tile.map(|tile| JsonShare {
                bytes: group.bytes_on(tile),
                elements: intervals_on(&mapping, tile),
            }),
            mapping,
        }
    };
    let is_there = |group: &JsonGroup| group.on_tile.as_ref().is_none_or(|share| share.bytes > 0);
    let variables = groups.iter().map(describe).filter(is_there).collect();
    let json = Json {
        tiles_used: profile.tiles_used,
        memory: memory_balance(profile),
        tile,
        variables,
    };
    console::write_json_line(out, json)
}
