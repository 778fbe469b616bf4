//! Dynamic slices and updates.

use ndarray::{Axis, Dimension};
use poplar_sim::Result;
use poplar_sim::prelude::*;
use popops::{OffsetError, SliceStart, dynamic_slice, dynamic_update};
use proptest::prelude::{any, prop_assert_eq, proptest};
use rand::prelude::*;
use tests::device::{devices, seeded};

use crate::rig::{Rig, assert_refused, flat};

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn dynamic_slices_and_updates_match_ndarray(device in devices(), seed in any::<u64>()) {
        let mut rig = Rig::new(device);
        let rng = &mut SmallRng::seed_from_u64(seed);
        let mut base = if rng.random_bool(0.3) {
            let thin = [rng.random_range(1..3), rng.random_range(1..3000)];
            rig.random_input(&thin, rng)
        } else {
            rig.random_view(rng)
        };
        let shape = base.array.shape().to_vec();

        let mut axes: Vec<_> = (0..shape.len()).collect();
        axes.retain(|&axis| shape[axis] > 0 && rng.random_bool(0.7));
        axes.shuffle(rng);

        let mut offsets = Vec::new();
        let mut sizes = Vec::new();
        let mut want = base.array.clone();
        for &axis in &axes {
            let offset = rng.random_range(0..shape[axis]);
            let size = rng.random_range(0..=shape[axis].min(40));
            let entries: Vec<_> = (0..size).map(|i| (offset + i) % shape[axis]).collect();
            want = want.select(Axis(axis), &entries);
            offsets.push(offset as u32);
            sizes.push(size);
        }

        let start = SliceStart {
            axes: &axes,
            offsets: &rig.input(&[axes.len()], &offsets),
            remap_out_of_bounds: false,
        };
        let slice = dynamic_slice(&mut rig.graph, &mut rig.prog, &base.tensor, start, &sizes)?;

        if !base.tensor.contains_aliases() {
            let update = rig.random_input(want.shape(), rng);
            dynamic_update(&mut rig.graph, &mut rig.prog, &base.tensor, start, &update.tensor)?;
            for (mut index, &value) in update.array.indexed_iter() {
                for (&axis, &offset) in axes.iter().zip(&offsets) {
                    index[axis] = (index[axis] + offset as usize) % shape[axis];
                }
                base.array[index.slice()] = value;
            }
        }

        let ran = rig.run(&[&slice, &base.tensor])?;
        prop_assert_eq!(slice.shape(), want.shape());
        prop_assert_eq!(ran.get::<i32>(0), flat(&want));
        prop_assert_eq!(ran.get::<i32>(1), flat(&base.array));
    }
}

#[test]
fn every_type_is_sliced_and_updated() -> Result<()> {
    for dtype in DType::ALL {
        let size = dtype.size();
        let mut bytes: Vec<u8> = (0..5001 * size).map(|i| (i % 251) as u8).collect();
        let mut rig = Rig::small();
        let base = rig.input_bytes(dtype, &[5001], bytes.clone());
        let update = rig.input_bytes(dtype, &[3], vec![1; 3 * size]);

        let start = SliceStart {
            axes: &[0],
            offsets: &rig.input(&[], &[999]),
            remap_out_of_bounds: false,
        };
        let slice = dynamic_slice(&mut rig.graph, &mut rig.prog, &base, start, &[3])?;
        dynamic_update(&mut rig.graph, &mut rig.prog, &base, start, &update)?;

        let ran = rig.run(&[&slice, &base])?;
        let sliced = &mut bytes[999 * size..1002 * size];
        assert_eq!(ran.outputs[0], sliced, "{dtype}");
        sliced.fill(1);
        assert_eq!(ran.outputs[1], bytes, "{dtype}");
    }
    Ok(())
}

/// Two elements of the numbers below `len`.
fn two_from(mut rig: Rig, len: u32, offset: u32, remap_out_of_bounds: bool) -> Result<Vec<u32>> {
    let numbers = rig.input(&[len as usize], &(0..len).collect::<Vec<_>>());
    let start = SliceStart {
        axes: &[0],
        offsets: &rig.input(&[], &[offset]),
        remap_out_of_bounds,
    };
    let slice = dynamic_slice(&mut rig.graph, &mut rig.prog, &numbers, start, &[2])?;
    Ok(rig.run(&[&slice])?.get(0))
}

#[test]
fn an_offset_past_the_end_is_an_error_unless_remapped() {
    let error = two_from(Rig::small(), 5, 5, false).unwrap_err();
    let past_the_end = OffsetError {
        offset: 5,
        axis_len: 5,
    };
    assert_eq!(error.fault(), Some(&past_the_end));

    assert_eq!(two_from(Rig::small(), 5, u32::MAX, true).unwrap(), [0, 1]);
    assert_refused(two_from(Rig::small(), 1, 0, false), "shorter than 2");
}

#[test]
fn a_vector_larger_than_a_tile_can_be_sliced() {
    let rig = Rig::new(Target::mk2().into());
    let len = 1 << 20;
    assert_eq!(two_from(rig, len, len - 1, false).unwrap(), [len - 1, 0]);
}
