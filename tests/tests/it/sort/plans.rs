//! How sorts are spread over the tiles.

use poplar_sim::Result;
use poplar_sim::prelude::*;
use popops::{SortJob, SortParams, SortPlan, TopKParams};

use super::float_keys;

#[test]
fn rows_in_a_planned_input_exchange_nothing() -> Result<()> {
    let mut graph = Graph::new(Target::mk2().with_tiles(8)?);
    let mut prog = Sequence::new();
    let params = SortParams {
        axis: 0,
        ..SortParams::default()
    };
    let keys = popops::create_sort_input(&mut graph, "keys", DType::F32, &[100, 4, 16], &params)?;
    assert_eq!(keys.shape(), [100, 4, 16]);
    graph.set_initial_value(&keys.typed()?, &[1.0f32; 6400])?;
    popops::sort(&mut graph, &mut prog, &keys, &params)?;

    let mut engine = graph.compile(prog)?;
    engine.run()?;
    assert_eq!(
        (engine.profile().tiles_used, engine.profile().exchange_bytes),
        (8, 0)
    );
    Ok(())
}

/// The vertices of the graph that takes the `k` largest of so many keys.
fn vertices(target: Target, len: usize, k: usize) -> Result<u64> {
    let mut graph = Graph::new(target);
    let mut prog = Sequence::new();
    let params = TopKParams::largest(k);
    let keys = popops::create_top_k_input(&mut graph, "keys", DType::F32, &[len], &params)?;
    graph.host_write("keys", &keys)?;
    popops::top_k_keys(&mut graph, &mut prog, &keys, &params)?;
    Ok(graph.compile(prog)?.profile().vertices as u64)
}

#[test]
fn more_chips_add_no_vertices_to_a_small_job() -> Result<()> {
    let len = 1 << 18;
    for k in [len, 10_000, 100] {
        let on_one_chip = vertices(Target::mk2(), len, k)?;
        let on_sixteen = vertices(Target::mk2().with_ipus(16)?, len, k)?;
        assert!(on_sixteen <= on_one_chip, "{k}: {on_sixteen}");
    }
    Ok(())
}

#[test]
fn the_rounds_of_a_network_share_their_vertices() -> Result<()> {
    let len = 1 << 20;
    let plan = SortPlan::new(&Target::mk2(), float_keys(1, len));
    let executed = (plan.tiles() * plan.steps()) as u64;
    assert!(3 * vertices(Target::mk2(), len, len)? < 2 * executed);
    Ok(())
}

#[test]
fn more_chips_are_used_for_their_memory_or_for_more_rows() -> Result<()> {
    let target = Target::mk2().with_ipus(16)?;
    let tiles = |rows, len| SortPlan::new(&target, float_keys(rows, len)).tiles();
    assert!(tiles(1, 4 << 20) <= 1472);
    assert!(tiles(1, 64 << 20) > 2 * 1472);
    assert!(tiles(100_000, 1000) > 13 * 1472);
    Ok(())
}

#[test]
fn a_row_that_cannot_fit_is_still_spread() -> Result<()> {
    let job = float_keys(1, 300_000);
    for tiles in [2, 3, 4] {
        assert_eq!(
            SortPlan::new(&Target::mk2().with_tiles(tiles)?, job).tiles(),
            tiles
        );
    }
    Ok(())
}

#[test]
fn plans() -> Result<()> {
    let jobs = [
        ("1024 × 1024 keys", float_keys(1024, 1024)),
        ("4M keys", float_keys(1, 4 << 20)),
        (
            "1M pairs",
            SortJob {
                value: Some(DType::I32),
                ..float_keys(1, 1 << 20)
            },
        ),
        (
            "top 50 of 64 × 50257",
            SortJob {
                keep: 50,
                indices: true,
                ..float_keys(64, 50257)
            },
        ),
        ("100 keys", float_keys(1, 100)),
    ];

    let mut text = String::new();
    for target in [Target::mk2(), Target::host().with_tiles(8)?] {
        for (name, job) in jobs {
            text += &format!("{}, {name}: {}\n", target.name, SortPlan::new(&target, job));
        }
    }
    insta::assert_snapshot!(text);
    Ok(())
}
