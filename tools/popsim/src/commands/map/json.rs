//! The map as one line of JSON, with nothing left out.

use std::io::{self, Write};
use std::ops::Range;

use poplar_sim::DType;
use poplar_sim::profile::{Balance, Mapping, VariableGroup};
use serde::Serialize;

use super::selection::{Selection, intervals_on};
use crate::{console, profiles};

#[derive(Serialize)]
struct MapJson<'a> {
    tiles_used: usize,
    memory: Balance,
    #[serde(skip_serializing_if = "Option::is_none")]
    tile: Option<usize>,
    variables: Vec<VariableJson<'a>>,
}

#[derive(Serialize)]
struct VariableJson<'a> {
    name: &'a str,
    dtype: DType,
    shapes: Vec<&'a [usize]>,
    #[serde(flatten)]
    balance: Balance,
    mapping: Mapping,
    #[serde(skip_serializing_if = "Option::is_none")]
    on_tile: Option<ShareJson>,
}

/// What one tile holds of a variable.
#[derive(Serialize)]
struct ShareJson {
    bytes: u64,
    elements: Vec<Range<usize>>,
}

/// With a tile, it writes only the variables that have elements there.
pub(super) fn write(
    out: &mut dyn Write,
    selection: &Selection<'_>,
    tile: Option<usize>,
) -> io::Result<()> {
    let variables = (selection.groups.iter())
        .filter(|group| tile.is_none_or(|tile| group.bytes_on(tile) > 0))
        .map(|group| describe(group, tile));

    let profile = selection.profile;
    let json = MapJson {
        tiles_used: profile.tiles_used,
        memory: profiles::balance(&profile.tiles.memory_bytes),
        tile,
        variables: variables.collect(),
    };
    console::write_json_line(out, json)
}

fn describe<'a>(group: &'a VariableGroup<'_>, tile: Option<usize>) -> VariableJson<'a> {
    let shapes = group.variables.iter().map(|variable| &variable.shape[..]);
    let mapping = group.mapping();
    let on_tile = tile.map(|tile| ShareJson {
        bytes: group.bytes_on(tile),
        elements: intervals_on(&mapping, tile),
    });

    VariableJson {
        name: &group.name,
        dtype: group.dtype,
        shapes: shapes.collect(),
        balance: Balance::of(group.bytes_by_tile()),
        mapping,
        on_tile,
    }
}
