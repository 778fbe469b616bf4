//! What becomes of a model's layers: which are joined, where they lie, and in what type.

use std::collections::BTreeSet;

use ndarray::{ArrayD, Axis, array};
use poplar_sim::{Options, Profile, Runner};
use poplin::{ConvParams, Slide};
use poponnx::{ModelOps, ModelParams, Outline};
use rand::prelude::*;
use tests::device::Device;
use tests::floats::small_integers;
use tests::layers::{convolve, matmul, standardise};
use tests::onnx::{Draft, FLOAT};

use super::{assert_close, open, run};

fn chip() -> Device {
    Device::new("mk2", 7, 1).strict()
}

fn layers_with_steps(profile: &Profile) -> Vec<&str> {
    let layers = profile
        .steps
        .iter()
        .filter_map(|step| step.layer.as_deref());
    BTreeSet::from_iter(layers).into_iter().collect()
}

fn half() -> ModelParams {
    ModelParams {
        half: true,
        ..ModelParams::default()
    }
}

#[test]
fn a_residual_block_is_one_layer() {
    let rng = &mut SmallRng::seed_from_u64(0);
    // As many columns as channels, so that only its axis tells a bias from a row.
    let x = small_integers(&[2, 3, 4, 3], rng);
    let weights = small_integers(&[3, 3, 3, 3], rng);
    let slide = Slide {
        padding: [1, 1],
        ..Slide::default()
    };
    let product = convolve(&x, &weights, &ConvParams::new(vec![slide; 2]));

    for (shape, layers) in [(&[3, 1, 1][..], &["conv"][..]), (&[3], &["conv", "y"])] {
        let bias = small_integers(shape, rng);
        let draft = Draft::new(17)
            .input("x", FLOAT, &[2, 3, 4, 3])
            .floats("w", weights.shape(), weights.iter().copied())
            .floats("b", shape, bias.iter().copied())
            .nodes(
                "conv = Conv x w auto_pad=SAME_UPPER
                 biased = Add conv b
                 sum = Add x biased
                 y = Relu sum
                 dead = Exp y",
            );

        let model = open(draft.outputs("y"));
        let (y, profile) = run(chip(), &model, &[("x", &x)], &ModelParams::default());
        assert_eq!(y, (&product + &bias + &x).mapv(|sum| sum.max(0.0)));
        assert_eq!(layers_with_steps(&profile), layers);
    }
}

#[test]
fn spelt_out_norms_are_one_layer() {
    const LAYER_NORM: &str = "mean = ReduceMean x axes=[-1]
                              centred = Sub x mean
                              squares = Pow centred two
                              variance = ReduceMean squares axes=[-1]
                              padded = Add variance epsilon
                              deviation = Sqrt padded
                              norm = Div centred deviation";
    const RMS_NORM: &str = "squares = Mul x x
                            variance = ReduceMean squares axes=[2]
                            padded = Add epsilon variance
                            deviation = Sqrt padded
                            factor = Reciprocal deviation
                            norm = Mul x factor";

    let rng = &mut SmallRng::seed_from_u64(0);
    let x = small_integers(&[2, 3, 8], rng);
    let scale = small_integers(&[8], rng);
    for (nodes, is_centred) in [(LAYER_NORM, true), (RMS_NORM, false)] {
        let draft = Draft::new(11)
            .input("x", FLOAT, &[2, 3, 8])
            .floats("two", &[], [2.0])
            .floats("epsilon", &[], [0.25])
            .floats("scale", &[1, 1, 8], scale.iter().copied())
            .nodes(nodes)
            .nodes("scaled = Mul scale norm \n y = Add scaled two");

        let model = open(draft.outputs("y"));
        let (y, profile) = run(chip(), &model, &[("x", &x)], &ModelParams::default());
        assert_close(
            &y,
            &(standardise(&x, 8, is_centred, 0.25) * &scale + 2.0),
            1e-5,
        );
        assert_eq!(layers_with_steps(&profile), ["norm"]);
    }
}

#[test]
fn a_chain_that_doubles_at_each_node_is_cut() {
    let mut draft = Draft::new(17).input("v0", FLOAT, &[1]);
    for node in 0..100 {
        draft = draft.nodes(&format!("v{} = Add v{node} v{node}", node + 1));
    }
    let model = open(draft.nodes("y = Neg v100").outputs("y"));

    let x = array![1.0].into_dyn();
    let (y, profile) = run(chip(), &model, &[("v0", &x)], &ModelParams::default());
    assert_eq!(y[0], -2f64.powi(100));
    assert!((2..25).contains(&layers_with_steps(&profile).len()));
}

#[test]
fn half_keeps_masks_and_sums_finite() {
    let rng = &mut SmallRng::seed_from_u64(0);
    let x = small_integers(&[2, 4], rng);
    let weights = small_integers(&[4, 3], rng);
    let start = || {
        Draft::new(17)
            .input("x", FLOAT, &[2, 4])
            .floats("w", &[4, 3], weights.iter().copied())
            .nodes("scores = MatMul x w")
    };

    let attention = start()
        .input("hidden", FLOAT, &[2, 3])
        .floats("lowest", &[], [f32::MIN.into()])
        .nodes(
            "column = Mul hidden lowest
             mask = Transpose column perm=[0,1]
             masked = Add scores mask
             y = Softmax masked",
        );
    let hidden = array![[1.0, 0.0, 1.0], [1.0, 1.0, 1.0]].into_dyn();
    let inputs = [("x", &x), ("hidden", &hidden)];
    let (y, _) = run(chip(), &open(attention.outputs("y")), &inputs, &half());
    assert_close(
        &y,
        &(array![[0.0, 3.0, 0.0], [1.0, 1.0, 1.0]] / 3.0).into_dyn(),
        1e-3,
    );

    let running = start().ints("axis", &[], &[1]).nodes(
        "sums = CumSum scores axis
         back = Transpose w
         y = MatMul sums back",
    );
    let (y, _) = run(chip(), &open(running.outputs("y")), &[("x", &x)], &half());
    let mut sums = matmul(&x, &weights);
    sums.accumulate_axis_inplace(Axis(1), |before, sum| *sum += before);
    assert_eq!(y, matmul(&sums, &weights.t().to_owned()));

    let energy = start().nodes("squares = Mul scores scores \n y = ReduceSum squares keepdims=0");
    let loud = &x * 256.0;
    let (y, _) = run(chip(), &open(energy.outputs("y")), &[("x", &loud)], &half());
    let wanted = matmul(&loud, &weights).mapv(|score| score * score);
    assert!(wanted.iter().any(|&square| square > 65_504.0));
    assert_close(&y, &wanted.sum_axis(Axis(0)).sum_axis(Axis(0)), 1e-3);
}

#[test]
fn half_narrows_nothing_that_should_stay_wide() {
    let x = array![[300.0, 400.0]].into_dyn();
    let y = |nodes| {
        let draft = Draft::new(17)
            .input("x", FLOAT, &[1, 2])
            .floats("identity", &[2, 2], [1.0, 0.0, 0.0, 1.0])
            .floats("gain", &[], [1e5])
            .nodes("p = MatMul x identity")
            .nodes(nodes);
        let (y, _) = run(chip(), &open(draft.outputs("y")), &[("x", &x)], &half());
        Vec::from_iter(y)
    };

    assert_eq!(y("sharp = Mul p gain \n y = Softmax sharp"), [0.0, 1.0]);
    assert_eq!(
        y("energy = ReduceSumSquare p \n y = Concat energy p axis=1"),
        [250_000.0, 300.0, 400.0]
    );
    assert_eq!(
        y("squares = Mul p p \n column = Transpose squares \n y = ReduceMean column"),
        [125_000.0]
    );
}

#[test]
fn a_view_that_is_joined_to_itself_again_and_again_is_stored() {
    let mut draft = Draft::new(17).input("v0", FLOAT, &[1]);
    for depth in 0..14 {
        draft = draft.nodes(&format!("v{} = Concat v{depth} v{depth} axis=0", depth + 1));
    }
    let model = open(draft.nodes("y = ReduceSum v14").outputs("y"));

    let x = array![1.0].into_dyn();
    let (y, profile) = run(chip(), &model, &[("v0", &x)], &ModelParams::default());
    assert_eq!(y, array![16_384.0].into_dyn());
    assert_eq!(layers_with_steps(&profile), ["v13", "y"]);
}

#[test]
fn a_mean_of_integers_does_not_overflow() {
    const INT32: i64 = 6;
    let nodes =
        format!("whole = Cast x to={INT32} \n mean = ReduceMean whole \n y = Cast mean to={FLOAT}");
    let model = open(
        Draft::new(17)
            .input("x", FLOAT, &[4])
            .nodes(&nodes)
            .outputs("y"),
    );

    let x = ArrayD::from_elem(&[4][..], 2f64.powi(30));
    let (y, _) = run(chip(), &model, &[("x", &x)], &ModelParams::default());
    assert_eq!(y, array![2f64.powi(30)].into_dyn());
}

#[test]
fn an_antialiased_resize_may_have_thousands_of_taps() {
    let draft = Draft::new(18)
        .input("x", FLOAT, &[5000, 2])
        .floats("none", &[0], [])
        .ints("sizes", &[2], &[1, 2])
        .nodes("y = Resize x none none sizes mode=linear antialias=1");

    // The filter is symmetrical, so a ramp gives its middle.
    let x = ArrayD::from_shape_fn(&[5000, 2][..], |at| (at[0] * (at[1] + 1)) as f64);
    let (y, _) = run(
        Device::new("host", 3, 1),
        &open(draft.outputs("y")),
        &[("x", &x)],
        &ModelParams::default(),
    );
    assert_close(&y, &array![[2499.5, 4999.0]].into_dyn(), 1e-5);
}

/// Six products, whose weights take 1.5 MiB in all.
fn deep_model(rng: &mut SmallRng) -> (poponnx::Model, ArrayD<f64>, ArrayD<f64>) {
    const WIDTH: usize = 256;
    let x = small_integers(&[2, WIDTH], rng);
    let mut draft = Draft::new(17).input("v0", FLOAT, &[-1, WIDTH as i64]);
    let mut y = x.clone();
    for layer in 0..6 {
        let weights = small_integers(&[WIDTH, WIDTH], rng) / 32.0;
        let next = layer + 1;
        draft = draft
            .floats(
                &format!("w{layer}"),
                weights.shape(),
                weights.iter().copied(),
            )
            .nodes(&format!("v{next} = Gemm v{layer} w{layer} transB=1"));
        y = matmul(&y, &weights.t().to_owned());
    }
    (
        open(draft.nodes("y = Add v6 v0").outputs("y")),
        x.clone(),
        y + x,
    )
}

#[test]
fn a_model_that_is_too_large_for_a_chip_fits_several_or_in_half() {
    let (model, x, wanted) = deep_model(&mut SmallRng::seed_from_u64(0));
    let chips = |ipus| Device::new("mk2", 2, ipus);

    let mut runner = Runner::on(chips(1).target, Options::default());
    let shapes = [("v0", Outline::Shape(x.shape()))];
    let full = runner.estimate_model(&model, &shapes, &ModelParams::default());
    assert!(full.unwrap_err().out_of_memory().is_some());

    let (y, _) = run(chips(1), &model, &[("v0", &x)], &half());
    assert_close(&y, &wanted, 1e-2);

    let (y, profile) = run(
        chips(3).strict(),
        &model,
        &[("v0", &x)],
        &ModelParams::default(),
    );
    assert_close(&y, &wanted, 1e-5);
    let bytes_by_chip = profile
        .tiles
        .memory_bytes
        .chunks(2)
        .map(|chip| chip.iter().sum::<u64>());
    let two_layers = 2 * 256 * 256 * 4;
    for bytes in bytes_by_chip {
        assert!((two_layers..two_layers * 3 / 2).contains(&bytes), "{bytes}");
    }
}

#[test]
fn a_group_norm_may_be_spelt_as_an_instance_norm_between_reshapes() {
    let x = small_integers(&[2, 6, 3, 5], &mut SmallRng::seed_from_u64(0));
    let draft = Draft::new(17)
        .input("x", FLOAT, &[2, 6, 3, 5])
        .ints("by_group", &[3], &[2, 2, -1])
        .floats("scale", &[2], [1.0, 2.0])
        .floats("shift", &[2], [0.0, 0.0])
        .nodes(
            "groups = Reshape x by_group
             standard = InstanceNormalization groups scale shift
             shape = Shape x
             y = Reshape standard shape",
        );

    let (y, _) = run(
        chip(),
        &open(draft.outputs("y")),
        &[("x", &x)],
        &ModelParams::default(),
    );
    let scales = array![[[1.0]], [[1.0]], [[1.0]], [[2.0]], [[2.0]], [[2.0]]];
    assert_close(&y, &(standardise(&x, 3 * 15, true, 1e-5) * scales), 1e-5);
}
