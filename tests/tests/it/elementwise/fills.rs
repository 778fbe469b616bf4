//! Fills and numberings.

use poplar_sim::Result;
use poplar_sim::prelude::*;
use popops::{fill, iota, zero};
use proptest::prelude::{any, prop_assert_eq, proptest};
use rand::prelude::*;
use tests::device::{devices, seeded};
use tests::elementwise::Number;

use super::{Rig, assert_refused};

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn fill_and_iota_write_any_view_with_no_exchange(device in devices(), seed in any::<u64>()) {
        let mut rig = Rig::new(device);
        let rng = &mut SmallRng::seed_from_u64(seed);
        let filled = rig.random_writeable_view(rng).tensor;
        let numbered = rig.random_writeable_view(rng).tensor;
        fill(&mut rig.graph, &mut rig.prog, &filled, -7)?;
        iota(&mut rig.graph, &mut rig.prog, &numbered, -3)?;

        let ran = rig.run(&[&filled, &numbered])?;
        prop_assert_eq!(ran.get::<i32>(0), vec![-7; filled.len()]);
        prop_assert_eq!(ran.get::<i32>(1), (-3..).take(numbered.len()).collect::<Vec<_>>());
        prop_assert_eq!(ran.profile.exchange_bytes, 0);
    }
}

#[test]
fn every_type_of_number_is_filled_and_numbered() -> Result<()> {
    // Long enough for bytes to wrap, and for `float16` to skip whole numbers.
    const LEN: usize = 3000;

    for dtype in DType::ALL.into_iter().filter(|&dtype| dtype != DType::Bool) {
        let mut rig = Rig::small();
        let zeros = vec![0; LEN * dtype.size()];
        let filled = rig.input_bytes(dtype, &[LEN], zeros.clone());
        let numbered = rig.input_bytes(dtype, &[LEN], zeros).reverse(0)?;
        fill(&mut rig.graph, &mut rig.prog, &filled, 100)?;
        iota(&mut rig.graph, &mut rig.prog, &numbered, 100)?;

        let ran = rig.run(&[&filled, &numbered])?;
        let bytes = |value| Number::Int(value).cast(dtype).to_bytes(dtype);
        let numbers: Vec<_> = (100..).take(LEN).flat_map(bytes).collect();
        assert_eq!(ran.outputs[0], bytes(100).repeat(LEN), "{dtype}");
        assert_eq!(ran.outputs[1], numbers, "{dtype}");
    }
    Ok(())
}

#[test]
fn a_value_takes_the_tensor_s_type() -> Result<()> {
    let mut rig = Rig::small();
    let halves = rig.input(&[1], &[f16::ZERO]);
    let doubles = rig.input(&[2], &[0f64; 2]);
    let flags = rig.input(&[2], &[Bool::TRUE; 2]);
    let longs = rig.input(&[2], &[0u64; 2]);
    let bytes = rig.input(&[2], &[0i8; 2]);

    let Rig { graph, prog, .. } = &mut rig;
    // By way of `float32` this would be a tie, and round down.
    fill(graph, prog, &halves, 2_049.000_000_1)?;
    iota(graph, prog, &doubles, 0.1)?;
    zero(graph, prog, &flags)?;
    iota(graph, prog, &longs, u64::MAX)?;
    fill(graph, prog, &bytes, -128)?;
    assert_refused(fill(graph, prog, &longs, -1), "-1 is not a value of uint64");
    assert_refused(fill(graph, prog, &bytes, 128), "128 is not a value of int8");
    assert_refused(iota(graph, prog, &flags, 0), "not bool");

    let ran = rig.run(&[&halves, &doubles, &flags, &longs, &bytes])?;
    assert_eq!(ran.get::<f16>(0), [f16::from_f32(2050.0)]);
    assert_eq!(ran.get::<f64>(1), [0.1, 1.1]);
    assert_eq!(ran.get::<Bool>(2), [Bool::FALSE; 2]);
    assert_eq!(ran.get::<u64>(3), [u64::MAX, 0]);
    assert_eq!(ran.get::<i8>(4), [-128; 2]);
    Ok(())
}
