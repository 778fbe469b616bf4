//! What real cases cost on a whole Mk2.

use std::fmt::Write;

use poplar_sim::prelude::*;
use poplar_sim::{Profile, Result};
use popops::{
    Combine, GatherParams, IndexJob, IndexPlan, ScatterParams, SliceStart, dynamic_slice,
    dynamic_update, scatter_in_place,
};

use crate::rig::Rig;

fn mk2() -> Rig {
    Rig::new(Target::mk2().into())
}

impl Rig {
    /// A linearly mapped table of zeros.
    fn linear_table(&mut self, shape: &[usize]) -> Tensor {
        self.input_bytes(
            DType::I32,
            shape,
            vec![0; 4 * shape.iter().product::<usize>()],
        )
    }

    fn profile(self) -> Result<Profile> {
        Ok(self.run(&[])?.profile)
    }
}

#[test]
fn plans_for_usual_sizes() {
    let target = Target::mk2();
    let mut text = String::new();
    for [outer, entries, inner, lookups] in [
        [1, 30_522, 384, 128],
        [1, 50_257, 768, 512],
        [1, 512, 768, 512],
        [12, 1024, 64, 1],
        [1, 100_000, 1, 1_000_000],
        [1, 1_000_000, 1, 300_000],
        [1, 256, 1, 300_000],
    ] {
        let job = IndexJob {
            outer,
            entries,
            inner,
            lookups,
            dtype: DType::F32,
        };
        let table = IndexPlan::table(&target, job);
        let gather = IndexPlan::gather(&target, job);
        let scatter = IndexPlan::scatter(&target, job, Combine::Add);
        writeln!(text, "{lookups} from [{outer}, {entries}, {inner}]").unwrap();
        writeln!(
            text,
            "  table    {table}\n  gather   {gather}\n  scatter  {scatter}"
        )
        .unwrap();
    }
    insta::assert_snapshot!(text);
}

#[test]
fn an_embedding_stays_where_it_was_created() -> Result<()> {
    let mut rig = mk2();
    let table = rig.created_table(&[30_522, 384], 0, 128);
    popops::zero(&mut rig.graph, &mut rig.prog, &table)?;
    let tokens = rig.spread_indices(128, 30_522).tensor;

    let Rig { graph, prog, .. } = &mut rig;
    let rows = popops::gather(graph, prog, &table, &tokens, &GatherParams::default())?;
    let params = ScatterParams {
        axis: 0,
        combine: Combine::Add,
    };
    scatter_in_place(graph, prog, &table, &tokens, &rows, &params)?;

    let table_bytes = 4 * table.len() as u64;
    let profile = rig.profile()?;
    assert!(
        profile.exchange_bytes < table_bytes / 10,
        "{}",
        profile.exchange_bytes
    );
    assert!(profile.memory.max_tile_bytes < 2 * table_bytes / 1472 + 20_000);
    Ok(())
}

#[test]
fn dynamic_slices_and_updates_follow_a_linear_mapping() -> Result<()> {
    for (shape, axis) in [
        (&[30_522, 96][..], 0),
        (&[12, 4096, 64], 1),
        (&[50_000, 60], 1),
    ] {
        let mut rig = mk2();
        let table = rig.linear_table(shape);
        let offsets = &rig.input(&[1], &[7u32]);
        let start = SliceStart {
            axes: &[axis],
            offsets,
            remap_out_of_bounds: false,
        };
        let row = dynamic_slice(&mut rig.graph, &mut rig.prog, &table, start, &[1])?;
        dynamic_update(&mut rig.graph, &mut rig.prog, &table, start, &row)?;

        // Moving the table for each would take three times its bytes.
        let table_bytes = 4 * table.len() as u64;
        let exchanged = rig.profile()?.exchange_bytes;
        assert!(exchanged < table_bytes / 4, "{shape:?}: {exchanged}");
    }
    Ok(())
}

#[test]
fn many_single_elements_fit() -> Result<()> {
    let mut rig = mk2();
    let values = Vec::from_iter(0..400_000);
    let table = rig.input(&[values.len()], &values);
    let indices = rig.spread_indices(200_000, values.len());
    let found = rig.gather(&table, &indices.tensor, 0)?;
    let doubled = rig.scatter([&table, &indices.tensor, &found], Combine::Add)?;

    let mut want = values.clone();
    for &entry in &indices.entries {
        want[entry] += values[entry];
    }
    let ran = rig.run(&[&doubled])?;
    assert_eq!(ran.get::<i32>(0), want);

    // Sending every tile every index would take a cycle for each, in each operation.
    let cycles = ran.profile.cycles;
    assert!(cycles.exchange < 200_000 / 2, "{cycles:?}");
    Ok(())
}

#[test]
fn little_of_a_table_that_is_moved_changes_chips() -> Result<()> {
    let mut rig = Rig::new(Target::mk2().with_tiles(64)?.with_ipus(2)?.into());
    let table = rig.linear_table(&[20_000, 128]);
    let indices = rig.spread_indices(300, 20_000);
    rig.gather(&table, &indices.tensor, 0)?;

    let table_bytes = 4 * table.len() as u64;
    let profile = rig.profile()?;
    let crossed: u64 = profile
        .traffic
        .between_chips
        .iter()
        .map(|pair| pair.bytes)
        .sum();
    assert!(profile.exchange_bytes > table_bytes / 2);
    assert!(crossed < table_bytes / 4, "{crossed}");
    Ok(())
}
