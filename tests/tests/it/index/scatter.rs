//! `scatter` against a plain loop.

use ndarray::{ArrayD, Axis};
use poplar_sim::prelude::*;
use poplar_sim::{Result, Scalar};
use popops::{Combine, IndexError, ScatterParams, scatter, scatter_in_place};
use proptest::prelude::{any, prop_assert_eq, proptest};
use rand::prelude::*;
use tests::device::{Device, devices, seeded};
use tests::views::random_mapping;

use super::steps_named;
use crate::rig::{Rig, assert_refused, flat};

impl Rig {
    pub(super) fn scatter(
        &mut self,
        [table, indices, updates]: [&Tensor; 3],
        combine: Combine,
    ) -> Result<Tensor> {
        let params = ScatterParams { axis: 0, combine };
        scatter(
            &mut self.graph,
            &mut self.prog,
            table,
            indices,
            updates,
            &params,
        )
    }
}

fn combined(combine: Combine, value: i32, update: i32) -> i32 {
    match combine {
        Combine::Replace => update,
        Combine::Add => value.wrapping_add(update),
        Combine::Mul => value.wrapping_mul(update),
        Combine::Min => value.min(update),
        Combine::Max => value.max(update),
    }
}

/// `updates` has an entry on `axis` for each of `entries`.
pub(super) fn reference(
    table: &ArrayD<i32>,
    entries: &[usize],
    updates: &ArrayD<i32>,
    axis: usize,
    combine: Combine,
) -> ArrayD<i32> {
    let mut table = table.clone();
    for (&entry, update) in entries.iter().zip(updates.axis_iter(Axis(axis))) {
        let mut values = table.index_axis_mut(Axis(axis), entry);
        values.zip_mut_with(&update, |value, &update| {
            *value = combined(combine, *value, update)
        });
    }
    table
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn any_table_on_any_device_matches_a_loop(device in devices(), seed in any::<u64>()) {
        let mut rig = Rig::new(device);
        let rng = &mut SmallRng::seed_from_u64(seed);
        let (table, axis) = rig.random_table(rng);
        let mut shape = table.array.shape().to_vec();
        let indices = rig.random_indices(shape[axis], rng);

        shape[axis] = indices.entries.len();
        let updates = rig.random_input(&shape, rng);
        let shaped = updates.tensor.reshape_partial(axis..axis + 1, indices.tensor.shape())?;
        let combine = *Combine::ALL.choose(rng).unwrap();
        let params = ScatterParams { axis: axis as isize, combine };

        let Rig { graph, prog, .. } = &mut rig;
        let is_in_place = !table.tensor.contains_aliases() && rng.random();
        let out = if is_in_place {
            scatter_in_place(graph, prog, &table.tensor, &indices.tensor, &shaped, &params)?;
            table.tensor.untyped()
        } else {
            scatter(graph, prog, &table.tensor, &indices.tensor, &shaped, &params)?
        };

        let ran = rig.run(&[&out, &table.tensor])?;
        let want = reference(&table.array, &indices.entries, &updates.array, axis, combine);
        prop_assert_eq!(ran.get::<i32>(0), flat(&want));
        prop_assert_eq!(ran.get::<i32>(1), flat(if is_in_place { &want } else { &table.array }));
    }
}

#[test]
fn shared_lookups_and_passes_keep_their_order() -> Result<()> {
    let rng = &mut SmallRng::seed_from_u64(1);
    for combine in Combine::ALL {
        let many_tiles = Rig::new(Device::new("mk2", 37, 1).strict());
        let cases = [
            (many_tiles, [50, 2], "collect", 1),
            (Rig::cramped(), [8000, 1], "update", 2),
        ];
        for (mut rig, [entries, width], step, least) in cases {
            let table = rig.random_input(&[entries, width], rng);
            let updates = rig.random_input(&[3001, width], rng);
            rig.graph.map_linearly(&table.tensor)?;
            rig.graph.map_linearly(&updates.tensor)?;
            let indices = rig.spread_indices(3001, entries);
            let params = ScatterParams { axis: 0, combine };

            let Rig { graph, prog, .. } = &mut rig;
            scatter_in_place(
                graph,
                prog,
                &table.tensor,
                &indices.tensor,
                &updates.tensor,
                &params,
            )?;
            let ran = rig.run(&[&table.tensor])?;
            let want = reference(&table.array, &indices.entries, &updates.array, 0, combine);
            assert_eq!(ran.get::<i32>(0), flat(&want), "{combine}");
            assert!(
                steps_named(&ran.profile, step) >= least,
                "{combine}: {step}"
            );
        }
    }
    Ok(())
}

#[test]
fn every_type_combines_in_every_way() -> Result<()> {
    let number = |scalar| match scalar {
        Scalar::Bool(value) => i32::from(value),
        Scalar::Integer(value) => value as i32,
        Scalar::Float(value) => value as i32,
    };
    let table = ndarray::array![0, 3, 2, 5].into_dyn();
    let updates = ndarray::array![4, 0, 2, 6].into_dyn();

    for dtype in DType::ALL {
        let mut rig = Rig::small();
        let typed = [&table, &updates].map(|array| {
            let tensor = rig.input(&[4], &flat(array));
            popops::cast(&mut rig.graph, &mut rig.prog, &tensor, dtype).unwrap()
        });
        let indices = rig.input(&[4], &[0u8, 1, 3, 3]);
        let outs =
            Combine::ALL.map(|way| rig.scatter([&typed[0], &indices, &typed[1]], way).unwrap());

        let ran = rig.run(&outs.each_ref())?;
        for (combine, bytes) in Combine::ALL.into_iter().zip(ran.outputs) {
            let elements = bytes.chunks(dtype.size());
            let got =
                Vec::from_iter(elements.map(|bytes| number(Scalar::from_bytes(dtype, bytes))));
            let mut want = reference(&table, &[0, 1, 3, 3], &updates, 0, combine);
            if dtype == DType::Bool {
                want.mapv_inplace(|value| value.min(1));
            }
            assert_eq!(got, flat(&want), "{combine} of {dtype}");
        }
    }
    Ok(())
}

#[test]
fn a_nan_stays_in_a_minimum_or_a_maximum() -> Result<()> {
    for combine in [Combine::Min, Combine::Max] {
        let mut rig = Rig::small();
        let table = rig.input(&[2], &[f32::NAN, 1.0]);
        let indices = rig.input(&[3], &[0, 1, 1]);
        let updates = rig.input(&[3], &[1.0, f32::NAN, 2.0]);
        let out = rig.scatter([&table, &indices, &updates], combine)?;
        assert!(rig.run(&[&out])?.get::<f32>(0).iter().all(|x| x.is_nan()));
    }
    Ok(())
}

#[test]
fn float_sums_have_the_same_bits_on_any_mapping() -> Result<()> {
    for (entries, lookups) in [(9, 2000), (300, 600), (3000, 40)] {
        let terms = Vec::from_iter((1..=lookups).map(|i| 1.0 / i as f32));
        let sums = |seed| -> Result<Vec<u8>> {
            let mut rig = Rig::new(Device::new("mk2", 13, 1));
            let table = rig.input(&[entries], &vec![0.1f32; entries]);
            random_mapping(&mut rig.graph, &table, &mut SmallRng::seed_from_u64(seed))?;
            let indices = rig.spread_indices(lookups, entries);
            let updates = rig.input(&[lookups], &terms);
            let out = rig.scatter([&table, &indices.tensor, &updates], Combine::Add)?;
            Ok(rig.run(&[&out])?.outputs.remove(0))
        };
        for seed in 1..6 {
            assert_eq!(sums(seed)?, sums(0)?);
        }
    }
    Ok(())
}

#[test]
fn the_table_can_be_its_own_indices_and_updates() -> Result<()> {
    let mut rig = Rig::small();
    let x = rig.input(&[4], &[2, 3, 1, 0]);
    let params = ScatterParams::default();
    scatter_in_place(&mut rig.graph, &mut rig.prog, &x, &x, &x, &params)?;
    assert_eq!(rig.run(&[&x])?.get::<i32>(0), [0, 1, 2, 3]);
    Ok(())
}

#[test]
fn a_bad_index_leaves_the_table_as_it_was() -> Result<()> {
    let mut graph = Graph::new(Target::mk2());
    let mut prog = Sequence::new();
    let table = graph.variable_on::<i32>("table", [2], 0)?;
    graph.set_initial_value(&table, &[7, 8])?;
    let indices = graph.variable_on::<i32>("indices", [2], 1)?;
    scatter_in_place(
        &mut graph,
        &mut prog,
        &table,
        &indices,
        &indices,
        &ScatterParams::default(),
    )?;

    let table = graph.host_read("table", &table)?;
    let indices = graph.host_write("indices", &indices)?;
    let mut engine = graph.compile(prog)?;
    let error = engine
        .run_with(Io::new().input(&indices, &[1, 2]))
        .unwrap_err();
    assert_eq!(
        error.fault::<IndexError>().map(|error| error.index),
        Some(2)
    );

    engine.run_with(Io::new().input(&indices, &[0, 0]))?;
    assert_eq!(engine.read(&table)?, [0, 8]);
    Ok(())
}

#[test]
fn updates_that_do_not_fit_are_refused() {
    let mut rig = Rig::small();
    let table = rig.input(&[3], &[0.0f32; 3]);
    let indices = rig.input(&[2], &[0, 1]);
    let way = Combine::Add;
    assert_refused(
        rig.scatter([&table, &indices, &indices], way),
        "the updates are int32",
    );
    assert_refused(
        rig.scatter([&table, &indices, &table], way),
        "[3] do not broadcast to [2]",
    );
}
