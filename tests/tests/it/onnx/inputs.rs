//! What a model is given: wrong inputs, inputs that decide shapes, defaults, and tensors in a
//! graph.

use ndarray::{Array1, Array2, arr0, array};
use poplar_sim::prelude::*;
use poplar_sim::{AnyView, Result, Runner};
use poponnx::{Feed, Model, ModelOps, ModelParams, Outline};
use tests::onnx::{Draft, FLOAT, INT64};

use super::open;

/// The first `count` rows of `x`, times `gain`, which has a default.
fn first_rows() -> Model {
    let draft = Draft::new(17)
        .input("x", FLOAT, &[-1, 2])
        .input("count", INT64, &[])
        .input("gain", FLOAT, &[])
        .floats("gain", &[], [10.0])
        .ints("zero", &[1], &[0])
        .nodes(
            "end = Unsqueeze count zero
             rows = Slice x zero end
             y = Mul rows gain",
        );
    open(draft.outputs("y"))
}

fn run(runner: &mut Runner, model: &Model, inputs: &[(&str, AnyView<'_>)]) -> Result<Array2<f32>> {
    let mut outputs = runner.run_model(model, inputs, &ModelParams::default())?;
    outputs.take("y")?.into_ndarray()
}

#[test]
fn an_input_that_decides_a_shape_is_part_of_the_graph() -> Result<()> {
    let model = first_rows();
    let mut runner = Runner::new();
    for (count, first, compilations) in [(1i64, 1.0, 1), (2, 1.0, 2), (1, 7.0, 2)] {
        let x = array![[first, 2f32], [3.0, 4.0], [5.0, 6.0]];
        let rows = count as usize;
        let count = arr0(count);
        let y = run(
            &mut runner,
            &model,
            &[("x", (&x).into()), ("count", (&count).into())],
        )?;
        assert_eq!(y, &x.slice(ndarray::s![..rows, ..]) * 10.0);
        assert_eq!(runner.stats().compilations, compilations);
    }

    let shapes = [
        ("x", Outline::Shape(&[3, 2])),
        ("count", Outline::Shape(&[])),
    ];
    let error = runner.estimate_model(&model, &shapes, &ModelParams::default());
    assert!(
        error
            .unwrap_err()
            .to_string()
            .contains("`count` decide a shape")
    );
    Ok(())
}

#[test]
fn a_wrong_input_is_named() {
    let model = first_rows();
    let right = array![[1f32, 2.0]];
    let doubles = array![[1f64, 2.0]];
    let flat = array![1f32, 2.0];
    let one = arr0(1i64);
    let count = || ("count", AnyView::from(&one));

    let cases: [(&[(&str, AnyView<'_>)], &str); 5] = [
        (&[count()], "missing: give `x` (float32 [n, 2])"),
        (&[("x", (&doubles).into()), count()], "was given as float64"),
        (
            &[("x", (&flat).into()), count()],
            "was given with shape [2]",
        ),
        (
            &[("X", (&right).into())],
            "no input `X`; it takes `x` (float32 [n, 2]) and `count`",
        ),
        (&[count(), count()], "`count` is given twice"),
    ];
    for (inputs, cause) in cases {
        let message = run(&mut Runner::new(), &model, inputs)
            .unwrap_err()
            .to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_node_that_cannot_take_its_input_is_named() {
    let table = || {
        let draft = Draft::new(17).floats("table", &[2, 2], [1.0, 2.0, 3.0, 4.0]);
        draft.input("indices", INT64, &[-1, 1]).outputs("y")
    };
    let indices = array![[2i64], [0]];
    for (node, cause) in [
        ("y = Add table indices", "node `y`: "),
        ("y = Gather table indices", "index 2"),
        // Unchecked, it would pass for the first element of the next row.
        (
            "y = GatherElements table indices axis=1",
            "out of range for axis 1",
        ),
    ] {
        let model = open(table().nodes(node));
        let error = run(
            &mut Runner::new(),
            &model,
            &[("indices", (&indices).into())],
        );
        let message = error.unwrap_err().to_string();
        assert!(message.contains(cause), "{node}: {message}");
    }
}

#[test]
fn a_model_joins_a_graph() -> Result<()> {
    let mut graph = Graph::new(Target::mk2().with_tiles(3)?.with_ipus(2)?);
    let mut prog = Sequence::new();
    let x = graph.constant("x", [2, 2], &[1f32, 2.0, 3.0, 4.0])?;
    graph.map_to_tile(&x, 5)?;
    let gain = graph.scalar_constant("gain", -1f32, 4)?;
    let count = arr0(1i64);

    let inputs = [
        ("x", Feed::Tensor(x.transpose()?.untyped())),
        ("gain", Feed::Tensor(gain.untyped())),
        ("count", Feed::Constant((&count).into())),
    ];
    let mut outputs =
        first_rows().add_to(&mut graph, &mut prog, &inputs, &ModelParams::default())?;
    let y = graph.host_read("y", &outputs.take("y")?.typed::<f32>()?)?;

    let mut engine = graph.compile(prog)?;
    engine.run()?;
    assert_eq!(Array1::from(engine.read(&y)?), array![-1.0, -3.0]);
    Ok(())
}
