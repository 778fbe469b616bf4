//! Arrays of any type, strides, alignment and byte order reach a graph intact.

use anyhow::Result;
use ndarray::{Array, Array1, Array2, ArrayD, ArrayViewD, Axis, Ix2, IxDyn, Slice, array, s};
use poplar_sim::{
    AnyArray, AnyView, Builder, DType, Operation, Options, Program, Runner, Scalar, Target,
};
use popops::{ArrayOps, ArrayReduceParams, ReduceOp};
use proptest::prelude::*;
use tests::device::{devices, seeded};

use super::Echo;

/// How one axis of a view is cut from that of its array.
#[derive(Clone, Debug)]
struct AxisCut {
    size: usize,
    skipped: usize,
    step: isize,
}

fn axis_cuts() -> impl Strategy<Value = Vec<AxisCut>> {
    let steps = prop::sample::select(vec![1, 1, 1, -1, 2, -3]);
    let cut = (0..7usize, 0..2usize, steps).prop_map(|(size, skipped, step)| AxisCut {
        size: size + skipped,
        skipped,
        step,
    });
    prop::collection::vec(cut, 0..4)
}

fn echo(runner: &mut Runner, view: AnyView<'_>) -> Result<AnyArray> {
    Ok(runner.run(&Echo, &[view])?.take("echo")?)
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn any_slice_of_an_array_arrives_as_it_is(
        device in devices(),
        cuts in axis_cuts(),
        order in Just(vec![0, 1, 2]).prop_shuffle(),
        repeats in 1..3usize,
    ) {
        let shape: Vec<usize> = cuts.iter().map(|cut| cut.size).collect();
        let whole = Array::from_iter(0..shape.iter().product::<usize>() as i16);
        let whole = whole.into_shape_with_order(IxDyn(&shape))?;
        let mut view = whole.view();
        for (axis, cut) in cuts.iter().enumerate() {
            view.slice_axis_inplace(Axis(axis), Slice::new(cut.skipped as isize, None, cut.step));
        }
        let order: Vec<usize> = order.into_iter().filter(|&axis| axis < cuts.len()).collect();
        let view = view.permuted_axes(order);
        let view = view.broadcast([&[repeats], view.shape()].concat()).expect("a new first axis");

        let any = AnyView::from(view.clone());
        prop_assert_eq!(&any.typed::<i16>()?, &view);
        prop_assert!(any.scalars().eq(view.iter().map(|&value| Scalar::from(value))));

        let reads_in_place = device.target.is_host() && !device.options.strict;
        let mut runner = Runner::on(device.target, device.options);
        let result: ArrayD<i16> = runner.run(&Echo, &[any])?.take("echo")?.into_ndarray()?;
        prop_assert_eq!(result.view(), view);
        prop_assert!(!reads_in_place || runner.stats().copied_bytes == 0);
    }
}

#[test]
fn strict_mode_sums_a_strided_array_in_the_same_order() -> Result<()> {
    let values = Array::from_shape_fn((9, 40, 6), |(i, j, k)| {
        let position = (i * 240 + j * 6 + k) as i32;
        (-1.7f32).powi(position * 7 % 31)
    });
    let views = [
        values.slice(s![..;-1, .., ..]),
        values.slice(s![.., ..;-1, ..;-1]).reversed_axes(),
        values.slice(s![1.., ..;3, ..5]).reversed_axes(),
        values.slice(s![.., 2.., ..]).permuted_axes([1, 0, 2]),
    ];

    let strict = Options {
        strict: true,
        ..Options::default()
    };
    let mut runners = [Runner::new(), Runner::on(Target::host(), strict)];
    for view in views {
        for axes in [&[0, 1, 2][..], &[0], &[1], &[0, 2]] {
            let params = ArrayReduceParams::new(ReduceOp::Add, axes.iter().copied());
            let [plain, strict] = runners
                .each_mut()
                .map(|runner| runner.reduce(view, &params));
            assert_eq!(
                plain?.bytes(),
                strict?.bytes(),
                "{:?} {axes:?}",
                view.strides()
            );
        }
    }
    Ok(())
}

#[test]
fn a_shape_past_the_limits_is_an_error() {
    let wide = AnyArray::from(Array2::<u8>::zeros((0, 1 << 40)));
    let error = echo(&mut Runner::new(), wide.view()).unwrap_err();
    assert!(error.to_string().contains("past the limit"), "{error}");
}

#[test]
fn a_transposed_array_is_not_copied_on_a_simulated_chip_either() -> Result<()> {
    let matrix = array![[1.5, 2.5, 3.5], [4.5, 5.5, 6.5]];
    let mut runner = Runner::on(Target::mk2(), Options::default());
    assert_eq!(
        echo(&mut runner, matrix.t().into())?.into_ndarray::<f64, Ix2>()?,
        matrix.t()
    );
    assert_eq!(runner.stats().copied_bytes, 0);
    Ok(())
}

#[test]
fn packed_and_foreign_arrays_of_every_type_are_put_right() -> Result<()> {
    let mut runner = Runner::new();
    for dtype in DType::ALL {
        // Records of a byte and an element, as a packed NumPy structure has them.
        let size = dtype.size();
        let records: Vec<u8> = (0..5 * (size as u8 + 1)).collect();
        let elements = records.chunks(size + 1).map(|record| &record[1..]);
        let view = AnyView::from_strided_bytes(dtype, &[5], &[size as isize + 1], 1, &records)?;

        let plain: Vec<u8> = elements.clone().flatten().copied().collect();
        assert_eq!(echo(&mut runner, view.clone())?.bytes(), plain, "{dtype}");

        let swapped: Vec<u8> = elements
            .flat_map(|bytes| bytes.iter().rev())
            .copied()
            .collect();
        assert_eq!(
            echo(&mut runner, view.byte_swapped())?.bytes(),
            swapped,
            "{dtype}"
        );
    }
    Ok(())
}

#[test]
fn overlapping_windows_are_copied() -> Result<()> {
    let windows = AnyView::from_strided_bytes(DType::U8, &[3, 2], &[1, 1], 0, &[1, 2, 3, 4])?;
    let mut runner = Runner::new();
    assert_eq!(echo(&mut runner, windows)?.bytes(), [1, 2, 2, 3, 3, 4]);
    assert_eq!(runner.stats().copied_bytes, 6);
    Ok(())
}

#[test]
fn a_view_must_lie_within_its_bytes() {
    let bytes = [0; 8];
    let view = |strides: &[isize], first| {
        AnyView::from_strided_bytes(DType::U16, &[2, 2], strides, first, &bytes).is_ok()
    };
    assert!(view(&[4, 2], 0) && view(&[-4, 2], 4));
    assert!(!view(&[4, 2], 1) && !view(&[-4, 2], 3) && !view(&[isize::MAX, isize::MAX], 0));
    assert!(!view(&[4], 0));
    assert!(AnyView::from_bytes(DType::U16, &[3], &bytes).is_err());
}

#[test]
fn rusts_bools_go_in_and_come_back() -> Result<()> {
    let flags = array![true, false, true];
    let back: Array1<bool> = echo(&mut Runner::new(), (&flags).into())?.into_ndarray()?;
    assert_eq!(back, flags);
    Ok(())
}

#[test]
fn a_large_result_changes_hands_without_a_copy() -> Result<()> {
    let values = Array2::from_shape_fn((300, 300), |(row, column)| (row * 1000 + column) as u32);
    let result = echo(&mut Runner::new(), values.view().into())?;
    let address = result.bytes().as_ptr();

    let typed: Array2<u32> = result.into_ndarray()?;
    assert_eq!((&typed, typed.as_ptr().cast()), (&values, address));
    let again = AnyArray::from(typed);
    assert_eq!(again.bytes().as_ptr(), address);
    assert_eq!(
        again.view().typed::<u32>()?,
        ArrayViewD::from(&values.into_dyn())
    );
    Ok(())
}

#[test]
fn a_step_that_writes_the_callers_array_never_reaches_it() -> Result<()> {
    #[derive(Clone, PartialEq)]
    struct Overwrite;

    impl Operation for Overwrite {
        fn build(&self, builder: &mut Builder<'_>) -> poplar_sim::Result<()> {
            let input = builder.input(0, "input")?;
            builder
                .prog
                .add(Program::copy(&input.index(0)?, &input.index(1)?));
            builder.output("result", &input)
        }
    }

    let values = array![1u8, 2, 3];
    let mut runner = Runner::new();
    let dense = runner
        .run(&Overwrite, &[values.view().into()])?
        .take("result")?;
    assert_eq!(dense.bytes(), [1, 1, 3]);

    let error = runner
        .run(&Overwrite, &[values.slice(s![..;2]).into()])
        .unwrap_err();
    assert!(error.to_string().contains("must not write"), "{error}");
    assert_eq!(values, array![1, 2, 3]);
    Ok(())
}
