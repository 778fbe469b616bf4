//! `gather` against `ndarray`'s `select`.

use ndarray::Axis;
use poplar_sim::Result;
use poplar_sim::prelude::*;
use popops::{GatherParams, IndexError, gather};
use proptest::prelude::{any, prop_assert_eq, proptest};
use rand::prelude::*;
use tests::device::{devices, seeded};

use super::steps_named;
use crate::rig::{Rig, assert_refused, flat};

impl Rig {
    pub(super) fn gather(
        &mut self,
        table: &Tensor,
        indices: &Tensor,
        axis: isize,
    ) -> Result<Tensor> {
        gather(
            &mut self.graph,
            &mut self.prog,
            table,
            indices,
            &GatherParams { axis },
        )
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn any_table_on_any_device_matches_ndarray(device in devices(), seed in any::<u64>()) {
        let mut rig = Rig::new(device);
        let rng = &mut SmallRng::seed_from_u64(seed);
        let (table, axis) = rig.random_table(rng);
        let shape = table.array.shape();
        let indices = rig.random_indices(shape[axis], rng);

        let out = rig.gather(&table.tensor, &indices.tensor, axis as isize)?;
        let want_shape = [&shape[..axis], indices.tensor.shape(), &shape[axis + 1..]].concat();
        prop_assert_eq!(out.shape(), want_shape);

        let want = table.array.select(Axis(axis), &indices.entries);
        prop_assert_eq!(rig.run(&[&out])?.get::<i32>(0), flat(&want));
    }
}

#[test]
fn every_type_and_width_keeps_its_bits() -> Result<()> {
    for dtype in DType::ALL {
        for width in [1, 2, 3, 5] {
            let entry = width * dtype.size();
            let bytes = Vec::from_iter((0..900 * entry).map(|i| (i * 7 % 256) as u8));
            let mut rig = Rig::small();
            let table = rig.input_bytes(dtype, &[900, width], bytes.clone());
            let indices = rig.spread_indices(11, 900);
            let out = rig.gather(&table, &indices.tensor, -2)?;

            let rows = indices
                .entries
                .iter()
                .map(|at| &bytes[at * entry..][..entry]);
            let want = Vec::from_iter(rows).concat();
            assert_eq!(rig.run(&[&out])?.outputs[0], want, "{dtype} × {width}");
        }
    }
    Ok(())
}

#[test]
fn lookups_that_would_fill_a_tile_are_taken_in_passes() -> Result<()> {
    let mut rig = Rig::cramped();
    let values = Vec::from_iter((0..12_000).map(|i| 3 * i + 1));
    let table = rig.input(&[values.len()], &values);
    let indices = rig.spread_indices(3001, values.len());
    let out = rig.gather(&table, &indices.tensor, 0)?;

    let ran = rig.run(&[&out])?;
    let want = Vec::from_iter(indices.entries.iter().map(|&entry| values[entry]));
    assert_eq!(ran.get::<i32>(0), want);
    assert!(steps_named(&ran.profile, "select") > 1);
    Ok(())
}

/// The error from gathering at 100 zeros and then `index`, from an axis of 5.
fn error_at<T: Element>(index: T) -> Option<IndexError> {
    let mut indices = vec![T::default(); 101];
    indices[100] = index;

    let mut rig = Rig::small();
    let table = rig.input(&[5], &[0i32; 5]);
    let indices = rig.input(&[101], &indices);
    let out = rig.gather(&table, &indices, 0).unwrap();
    rig.run(&[&out]).err()?.fault().copied()
}

#[test]
fn an_index_out_of_range_is_named() {
    let named = |index: i128| {
        Some(IndexError {
            index,
            position: 100,
            axis_len: 5,
        })
    };
    assert_eq!(error_at(4u8), None);
    assert_eq!(error_at(-5i8), None);
    assert_eq!(error_at(5u8), named(5));
    assert_eq!(error_at(-6i16), named(-6));
    assert_eq!(error_at(1i64 << 32), named(1 << 32));
    assert_eq!(error_at(i64::MIN), named(i64::MIN.into()));
    assert_eq!(error_at(i64::MAX), named(i64::MAX.into()));
    assert_eq!(error_at(u64::MAX), named(u64::MAX.into()));
}

#[test]
fn bad_arguments_are_refused() -> Result<()> {
    let mut rig = Rig::small();
    let table = rig.input(&[2, 2], &[0.0f32; 4]);
    let indices = rig.input(&[1], &[0u32]);

    assert_refused(rig.gather(&table, &indices, 2), "has no axis 2");
    assert_refused(
        rig.gather(&table, &table, 0),
        "must be integers, not float32",
    );
    assert_refused(
        rig.gather(&table.slice(0..0)?.untyped(), &indices, 0),
        "no index is in range",
    );

    let long = table.broadcast(1 << 31, 0)?;
    assert_refused(rig.gather(&long, &indices, 0), "past the limit");
    let many = indices.broadcast(1 << 36, 0)?;
    assert_refused(rig.gather(&table, &many, 0), "past the limit");
    Ok(())
}
