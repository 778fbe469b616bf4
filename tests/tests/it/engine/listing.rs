//! An executable prints itself.

use poplar_sim::Result;
use poplar_sim::prelude::*;

use super::naive::Mix;
use super::{Shift, counting, sequence, shift};

#[test]
fn a_listing_shows_buffers_control_flow_moves_and_vertices() -> Result<()> {
    let mut graph = Graph::new(Target::mk2());
    let matrix = graph.variable_on::<u32>("matrix", [4, 6], 0)?;
    let sums = counting(&mut graph, "sums", 8, 1)?;
    let flag = counting(&mut graph, "flag", 1, 0)?;
    let column = graph.scope("layer").variable_on::<u32>("column", [4], 2)?;
    let stream = graph.output_stream::<u32>("columns", 4)?;
    graph.host_write("matrix", &matrix)?;
    graph.host_read("sums", &sums)?;

    let mix = graph.scope("layer").compute_set("mix");
    let vertex = Mix {
        vector: matrix.index_axis(1, 5)?,
        list: TensorList::rows(&matrix.slice_axis(1, 0..2)?),
        sums: TensorList::rows(&sums),
        outputs: column.reverse(0)?,
        modulus: 7,
    };
    graph.add_vertex(mix, 2, vertex)?;
    let decide = shift(&mut graph, "decide", 0, &column, &flag)?;

    let body = sequence([mix.into(), Program::send(&column, &stream)]);
    let program = sequence([
        Program::set_stochastic_rounding(true),
        Program::repeat(3, body),
        Program::repeat_while_false(decide, &flag, mix),
        Program::copy(&sums.slice(0..6)?, &sums.slice(2..8)?),
        Program::abort_if(&sums.index(7)?, "too\nlarge"),
    ]);
    let engine = graph.compile(program)?;
    insta::assert_snapshot!(engine.executable());
    Ok(())
}

#[test]
fn a_whole_chip_prints_briefly_unless_everything_is_asked_for() -> Result<()> {
    let mut graph = Graph::new(Target::mk2());
    let tiles = graph.target().num_tiles();
    let matrix = graph.variable::<u32>("matrix", [8, tiles])?;
    graph.map_linearly(&matrix)?;
    graph.host_write("matrix", &matrix)?;

    let step = graph.compute_set("columns");
    for tile in 0..tiles {
        let from = matrix.index_axis(1, tile)?;
        let to = graph.variable_on("column", [8], tile)?;
        graph.add_vertex(step, tile, Shift { from, to, add: 1 })?;
    }
    let engine = graph.compile(step)?;
    insta::assert_snapshot!(engine.executable());

    let everything = format!("{:#}", engine.executable());
    assert!(!everything.contains('…'));
    assert_eq!(everything.matches("to writes column#").count(), tiles);
    Ok(())
}
