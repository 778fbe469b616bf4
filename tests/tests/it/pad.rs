//! `pad` against a reference that works out each element's source.

use ndarray::{ArrayD, array};
use poplar_sim::prelude::*;
use poplar_sim::{Result, Runner};
use popops::{ArrayOps, PadMode, PadParams, pad, pad_with};
use proptest::prelude::{any, prop_assert_eq, proptest};
use rand::prelude::*;
use tests::device::{devices, seeded};

use crate::rig::{Rig, assert_refused, flat};

const FILLER: i32 = 1000;

/// The entry that stands at `at`, which may be outside an axis of `len`.
fn source(mode: PadMode, mut at: isize, len: isize) -> Option<isize> {
    while !(0..len).contains(&at) {
        at = match mode {
            PadMode::Constant(_) => return None,
            PadMode::Reflect if len > 1 && at < 0 => -at,
            PadMode::Reflect if len > 1 => 2 * (len - 1) - at,
            PadMode::Edge | PadMode::Reflect => at.clamp(0, len - 1),
            PadMode::Wrap => at.rem_euclid(len),
        };
    }
    Some(at)
}

fn reference(array: &ArrayD<i32>, params: &PadParams) -> ArrayD<i32> {
    let axes = || params.amounts.iter().zip(array.shape());
    let shape = axes().map(|([before, after], &len)| (before + len as isize + after) as usize);
    ArrayD::from_shape_fn(Vec::from_iter(shape), |at| {
        let sources = axes().enumerate().map(|(axis, (&[before, after], &len))| {
            let kept = len as isize + before.min(0) + after.min(0);
            let entry = source(params.mode, at[axis] as isize - before.max(0), kept)?;
            Some((entry - before.min(0)) as usize)
        });
        let index: Option<Vec<usize>> = sources.collect();
        index.map_or(FILLER, |index| array[&index[..]])
    })
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn any_view_matches_the_reference(device in devices(), seed in any::<u64>()) {
        let mut rig = Rig::new(device);
        let rng = &mut SmallRng::seed_from_u64(seed);
        let input = rig.random_view(rng);

        let modes = [PadMode::Constant(FILLER.into()), PadMode::Edge, PadMode::Reflect, PadMode::Wrap];
        let choices = if input.array.is_empty() { 1 } else { modes.len() };
        let mode = modes[rng.random_range(0..choices)];
        let amounts = input.array.shape().iter().map(|&len| {
            let most_cropped = (len.saturating_sub(1) / 2) as i32;
            [(); 2].map(|()| rng.random_range(-most_cropped..8) as isize)
        });
        let params = PadParams { amounts: amounts.collect(), mode };

        let out = pad(&mut rig.graph, &input.tensor, &params)?;
        let want = reference(&input.array, &params);
        prop_assert_eq!(out.shape(), want.shape());
        prop_assert_eq!(rig.run(&[&out])?.get::<i32>(0), flat(&want));
    }
}

#[test]
fn the_constant_takes_the_arrays_type() -> Result<()> {
    let mut runner = Runner::new();
    let before = |value| PadParams {
        amounts: vec![[1, 0]],
        mode: PadMode::Constant(value),
    };
    let half = f16::from_f32;

    assert_eq!(
        runner.pad(&array![true], &before(0.into()))?,
        array![false, true]
    );
    assert_eq!(
        runner.pad(&array![1i8], &before((-2).into()))?,
        array![-2, 1]
    );
    assert_eq!(
        runner.pad(&array![half(1.0)], &before(0.5.into()))?,
        array![half(0.5), half(1.0)]
    );
    assert_eq!(
        runner.pad(&array![1.0f64], &before(0.1.into()))?,
        array![0.1, 1.0]
    );
    assert_refused(
        runner.pad(&array![1u8], &before(256.into())),
        "not a value of uint8",
    );
    Ok(())
}

#[test]
fn bad_arguments_are_refused() -> Result<()> {
    let mut rig = Rig::small();
    let x = rig.input(&[3], &[1, 2, 3]);
    let mut padded = |amounts: &[[isize; 2]], mode| {
        pad(
            &mut rig.graph,
            &x,
            &PadParams {
                amounts: amounts.to_vec(),
                mode,
            },
        )
    };

    assert_refused(padded(&[], PadMode::Edge), "needs 1 pairs");
    assert_refused(padded(&[[-2, -2]], PadMode::Edge), "crops more");
    assert_refused(padded(&[[isize::MIN; 2]], PadMode::Edge), "crops more");
    assert_refused(padded(&[[-3, 1]], PadMode::Wrap), "no entries to repeat");
    for mode in [
        PadMode::Constant(0.into()),
        PadMode::Edge,
        PadMode::Reflect,
        PadMode::Wrap,
    ] {
        assert_refused(padded(&[[isize::MAX; 2]], mode), "past the limit");
    }
    assert_refused(pad_with(&x, &[[1, 1]], &x), "one element");
    Ok(())
}
