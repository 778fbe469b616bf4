//! A graph that does not fit says why. Each test then follows the advice, to show that it works.

use std::sync::Arc;

use poplar_sim::prelude::*;
use poplar_sim::{Error, MemoryCause, Result};

use super::{Shift, assert_says, counting, shift};

/// More `u32`s than a tile of the Mk2 holds.
const TOO_MANY: usize = 200_000;

/// Checks that a graph failed to fit for one cause, which its message gives, and returns the cause.
#[track_caller]
fn blamed(compiled: Result<Engine>, phrases: &[&str]) -> MemoryCause {
    let error = compiled.expect_err("the graph does not fit");
    let shortage = error.out_of_memory().expect("an error about memory");
    let [cause] = &shortage.causes[..] else {
        panic!("there is not one cause in: {error}");
    };
    let cause = cause.clone();

    let message = format!("{}. {}", shortage.facts(), shortage.advice());
    assert_eq!(error.to_string(), message);
    assert_eq!(format!("{error:?}"), message);
    assert!(message.len() < 600, "{message}");
    assert!(!shortage.facts().contains("map"), "{message}");
    assert_says(Err::<(), _>(error), &[phrases, &["memory"]].concat());
    cause
}

#[test]
fn a_variable_on_one_tile_is_cured_by_spreading_it() -> Result<()> {
    let build = |spread: bool| {
        let mut graph = Graph::new(Target::mk2());
        let table = graph.variable_on::<u32>("table", [TOO_MANY], 7)?;
        if spread {
            graph.map_linearly(&table)?;
        }
        graph.host_write("table", &table)?;
        counting(&mut graph, "small", 10, 7)?;
        graph.compile(Sequence::new())
    };

    let phrases = ["tile 7", "`table` (800,000 bytes), `small` (40 bytes)"];
    let variables = vec!["table".into()];
    assert_eq!(
        blamed(build(false), &phrases),
        MemoryCause::UnevenMapping { variables }
    );
    build(true).map(drop)
}

#[test]
fn variables_that_are_already_spread_need_more_tiles() -> Result<()> {
    let build = |tiles: usize| {
        let mut graph = Graph::new(Target::mk2().with_tiles(tiles)?);
        let table = graph.variable::<u32>("table", [4 * TOO_MANY])?;
        graph.map_linearly(&table)?;
        graph.host_write("table", &table)?;
        graph.compile(Sequence::new())
    };

    let total_bytes = 16 * TOO_MANY as u64;
    assert_eq!(
        blamed(build(4), &["`table`", "more tiles or chips"]),
        MemoryCause::LargeVariables { total_bytes }
    );
    build(8).map(drop)
}

#[test]
fn a_gather_names_its_vertex_and_field() -> Result<()> {
    let build = |vertices: usize| {
        let mut graph = Graph::new(Target::mk2());
        let table = graph.variable::<u32>("table", [TOO_MANY])?;
        graph.map_linearly(&table)?;
        graph.host_write("table", &table)?;

        let step = graph.compute_set("scan");
        let len = TOO_MANY / vertices;
        for vertex in 0..vertices {
            let from = table.slice(vertex * len..(vertex + 1) * len)?;
            let to = graph.variable_on("first", [1], 9 + vertex)?;
            graph.add_vertex(step, 9 + vertex, Shift { from, to, add: 0 })?;
        }
        graph.compile(step)
    };

    let phrases = [
        "Field `from` of vertex 0 of `scan`, Shift on tile 9, needs an exchange buffer of 800,000",
        "variables: `table`",
        "each with a part of `from`",
    ];
    assert!(matches!(blamed(build(1), &phrases), MemoryCause::Gather(_)));
    build(2).map(drop)
}

codelet! {
    /// Takes as much scratch and state as it is given.
    struct Greedy { spare: Scratch<u32>, table: Table<u32> }
}

impl Codelet for Greedy {
    fn compute<S: Simd>(_: S, _: &mut Context, _: View<'_, Self>) -> Result<(), Fault> {
        Ok(())
    }

    fn cycles(_: Sizes<'_, Self>, _: &Target) -> u64 {
        1
    }
}

/// Compiles some vertices that are dealt out over the first `tiles` tiles.
fn greedy(vertices: usize, tiles: usize, spare: usize, entries: usize) -> Result<Engine> {
    let mut graph = Graph::new(Target::mk2());
    let step = graph.compute_set("hoard");
    let table: Arc<[u32]> = vec![0; entries].into();
    for vertex in 0..vertices {
        let table = Arc::clone(&table);
        graph.add_vertex(step, vertex % tiles, Greedy { spare, table })?;
    }
    graph.compile(step)
}

#[test]
fn scratch_names_its_vertex_and_field() -> Result<()> {
    let phrases = ["Field `spare` of vertex 0", "scratch of 800,000", "shorter"];
    let cause = blamed(greedy(1, 1, TOO_MANY, 0), &phrases);
    assert!(matches!(cause, MemoryCause::Scratch(_)));
    greedy(2, 2, TOO_MANY / 2, 0).map(drop)
}

#[test]
fn vertex_state_tells_many_vertices_from_long_tables() -> Result<()> {
    let phrases = ["`hoard` has 10,000 vertices", "fewer vertices"];
    blamed(greedy(10_000, 1, 0, 16), &phrases);
    greedy(5_000, 1, 0, 16)?;
    greedy(10_000, 2, 0, 16)?;

    blamed(greedy(1, 1, 0, TOO_MANY), &["1 vertex", "`Table`"]);
    greedy(1, 1, 0, TOO_MANY / 2).map(drop)
}

#[test]
fn a_copy_onto_itself_blames_its_buffer() -> Result<()> {
    let build = |tiles: usize| {
        let mut graph = Graph::new(Target::mk2());
        let ring = graph.variable::<u32>("ring", [TOO_MANY / 2])?;
        graph.map_split(&ring, poplar_sim::mapping::Split::among(tiles), 0..)?;
        graph.host_write("ring", &ring)?;
        graph.compile(Program::copy(&ring.reverse(0)?, &ring))
    };

    assert_eq!(
        blamed(build(1), &["overlaps its own source"]),
        MemoryCause::OverlappingCopy { bytes: 400_000 }
    );
    build(2).map(drop)
}

#[test]
fn a_tile_smaller_than_its_reserve_blames_the_target() -> Result<()> {
    let mut graph = Graph::new(Target::from_toml("bytes_per_tile = 4096")?);
    counting(&mut graph, "x", 1, 0)?;
    assert_eq!(
        blamed(graph.compile(Sequence::new()), &["`bytes_per_tile`"]),
        MemoryCause::Reserve { bytes: 17_920 }
    );
    Ok(())
}

#[test]
fn several_causes_are_given_where_one_cure_is_not_enough() -> Result<()> {
    let mut graph = Graph::new(Target::mk2());
    let far = counting(&mut graph, "far", 150_000, 1)?;
    let near = graph.variable_on("near", [TOO_MANY], 0)?;
    let step = shift(&mut graph, "step", 0, &far.broadcast(2, 0)?, &near)?;

    let error = graph.compile(step).unwrap_err();
    let causes = &error.out_of_memory().unwrap().causes[..];
    assert!(
        matches!(
            causes,
            [MemoryCause::Gather(_), MemoryCause::UnevenMapping { .. }]
        ),
        "{error}"
    );
    Ok(())
}

#[test]
fn every_error_debugs_as_its_message() {
    let graph = || Graph::new(Target::mk2());
    let errors: [Error; 4] = [
        Target::mk2().with_tiles(0).unwrap_err(),
        graph().variable_on::<u32>("x", [1], 5000).unwrap_err(),
        greedy(1, 1, TOO_MANY, 0).unwrap_err(),
        (graph().compile(Program::abort("stop")).unwrap().run()).unwrap_err(),
    ];
    for error in errors {
        assert_eq!(format!("{error:?}"), error.to_string());
    }
}
