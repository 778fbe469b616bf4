//! The map as tables for people: a row for each variable, of the whole machine or of one tile.

use std::cmp::Reverse;
use std::io::{self, Write};

use poplar_sim::Profile;
use poplar_sim::profile::display::{Bytes, Count, Name};
use poplar_sim::profile::{Balance, VariableGroup};

use super::selection::{LISTED, Selection, intervals_on};
use crate::console::list;
use crate::profiles;

/// The headings of the columns before a variable's name.
const FIGURES: &str = "      size   tiles     fullest  imbalance  ";

pub(super) fn write_variables(out: &mut dyn Write, selection: &Selection<'_>) -> io::Result<()> {
    write_machine_summary(out, selection.profile)?;
    writeln!(out, "\n{FIGURES}variable")?;

    // A mapping of several lines stays within the last column.
    let new_line = format!("\n{}", " ".repeat(FIGURES.len()));
    for group in &selection.groups {
        let mapping = if selection.in_full {
            group.to_string()
        } else {
            format!("{group:.LISTED$}")
        };
        let balance = Balance::of(group.bytes_by_tile());
        writeln!(
            out,
            "{:>10}  {:>6}  {:>10}  {:>9.2}  {}",
            Bytes(balance.bytes),
            balance.tiles,
            Bytes(balance.max_tile_bytes),
            balance.imbalance,
            mapping.replace('\n', &new_line),
        )?;
    }
    Ok(())
}

pub(super) fn write_tile(
    out: &mut dyn Write,
    selection: &Selection<'_>,
    tile: usize,
) -> io::Result<()> {
    write_tile_summary(out, selection.profile, tile)?;
    writeln!(out, "\n{:>12}  {:<12}  variable", "bytes", "live")?;

    let mut held: Vec<_> = (selection.groups.iter())
        .map(|group| (group, group.bytes_on(tile)))
        .filter(|&(_, bytes)| bytes > 0)
        .collect();
    held.sort_by_key(|&(_, bytes)| Reverse(bytes));

    let most = if selection.in_full {
        usize::MAX
    } else {
        LISTED
    };
    for (group, bytes) in held {
        let intervals = intervals_on(&group.mapping(), tile).into_iter();
        let elements = list(intervals.map(|interval| format!("{interval:?}")), most);
        writeln!(
            out,
            "{:>12}  {:<12}  {}: {}, elements {elements}",
            Count(bytes),
            life(group),
            Name(&group.name),
            group.signature(),
        )?;
    }
    Ok(())
}

fn write_machine_summary(out: &mut dyn Write, profile: &Profile) -> io::Result<()> {
    let target = &profile.target;
    write!(
        out,
        "{}: {} of {} tiles used. ",
        Name(&target.name),
        profile.tiles_used,
        target.num_tiles(),
    )?;

    let memory = profiles::balance(&profile.tiles.memory_bytes);
    write!(
        out,
        "The fullest, tile {}, needs {} of {}",
        memory.fullest_tile,
        Bytes(memory.max_tile_bytes),
        Bytes(target.bytes_per_tile),
    )?;
    if !profile.fits() {
        write!(out, " and DOES NOT FIT")?;
    }
    writeln!(out, ". Imbalance (fullest / mean): {:.2}", memory.imbalance)
}

fn write_tile_summary(out: &mut dyn Write, profile: &Profile, tile: usize) -> io::Result<()> {
    // The lists stop at the last tile that is used.
    let of_tile = |figures: &[u64]| Count(figures.get(tile).copied().unwrap_or(0));
    let tiles = &profile.tiles;
    writeln!(
        out,
        "tile {tile} needs {} of {} bytes at its peak",
        of_tile(&tiles.memory_bytes),
        Count(profile.target.bytes_per_tile),
    )?;

    if let Some(memory) = profile.tile_memory(tile).filter(|memory| memory.total > 0) {
        let step = profile.steps.get(memory.peak_step);
        let name = Name(step.map_or("the start", |step| &step.name));
        let is_fullest = tile == profile.memory.fullest_tile;
        let peak = if is_fullest {
            "it is the fullest,"
        } else {
            "it peaks"
        };
        writeln!(out, "{peak} at step {}, `{name}`", memory.peak_step)?;
        writeln!(
            out,
            "beside variables: buffers and scratch {}, vertex state {}, exchange code {}, \
             code and stacks {}",
            Count(memory.temporaries),
            Count(memory.vertex_state),
            Count(memory.exchange_code),
            Count(memory.reserved),
        )?;
    }

    if profile.has_run() {
        writeln!(
            out,
            "cycles: compute {}, exchange {}; bytes: sent {}, received {}",
            of_tile(&tiles.compute_cycles),
            of_tile(&tiles.exchange_cycles),
            of_tile(&tiles.sent_bytes),
            of_tile(&tiles.received_bytes),
        )?;
    }
    Ok(())
}

/// From the first step at which any of the variables is live to the last.
fn life(group: &VariableGroup<'_>) -> String {
    let lives = group
        .variables
        .iter()
        .map(|variable| variable.live.as_ref());
    let Some(lives) = Option::<Vec<_>>::from_iter(lives) else {
        return "always".into();
    };

    let stretches = lives.into_iter().flatten();
    let first = stretches.clone().map(|steps| steps.start).min();
    let end = stretches.map(|steps| steps.end).max();
    match first.zip(end) {
        Some((first, end)) => format!("steps {first}..{end}"),
        None => "never".into(),
    }
}
