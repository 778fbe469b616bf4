//! `popsim run`.

#[expect(
    dead_code,
    unreachable_pub,
    reason = "the libraries' tests use more of it"
)]
#[path = "../../../../tests/src/onnx.rs"]
mod onnx;

use std::fs;

use self::onnx::{Draft, FLOAT};
use crate::sandbox::Sandbox;

/// `model.onnx` multiplies rows of two by a matrix, and gives that and its negation.
fn small_model() -> Sandbox {
    let draft = Draft::new(17)
        .input("x", FLOAT, &[-1, 2])
        .floats("w", &[2, 2], [1.0, 2.0, 3.0, 4.0])
        .nodes("y = MatMul x w \n ../minus:0 = Neg y")
        .outputs("y ../minus:0");

    let sandbox = Sandbox::new();
    fs::write(sandbox.path("model.onnx"), draft.finish()).unwrap();
    sandbox.save("x.npy", &[1, 2], &[1f32, 10.0]);
    sandbox
}

#[test]
fn outputs_have_the_model_s_names_and_safe_files() {
    let sandbox = small_model();
    let json = sandbox.run("run model.onnx --input x=x.npy --json --out out");
    assert_eq!(
        json.trim(),
        r#"{"../minus:0":[[-31.0,-42.0]],"y":[[31.0,42.0]]}"#
    );
    assert_eq!(sandbox.load::<f32>("out/y.npy").1, [31.0, 42.0]);
    assert_eq!(sandbox.load::<f32>("out/_._minus_0.npy").1, [-31.0, -42.0]);

    assert_eq!(
        sandbox.run("run model.onnx --input x.npy --json --half"),
        json
    );
}

#[test]
fn a_shape_gives_the_profile_of_a_run() {
    let sandbox = small_model();
    sandbox.run("run model.onnx --input x.npy --profile run.json");
    sandbox.run("run model.onnx --shape x=1,2 --profile planned.json");

    let part = |file: &str, key: &str| {
        let profile: serde_json::Value = serde_json::from_str(&sandbox.read(file)).unwrap();
        profile[key].as_object().unwrap().clone()
    };
    assert_eq!(part("planned.json", "cycles"), part("run.json", "cycles"));
    assert_eq!(part("planned.json", "memory"), part("run.json", "memory"));
}

#[test]
fn mistakes_are_explained() {
    let sandbox = small_model();
    sandbox.fails("run model.onnx", 1, "give `x` (float32 [n, 2])");
    sandbox.fails("run model.onnx --input image=x.npy", 1, "no input `image`");
    sandbox.fails("run model.onnx --shape x=1x2", 1, "sizes such as");
    sandbox.fails("run x.npy", 1, "cannot read x.npy: it is damaged");
    sandbox.fails(
        "run model.onnx --input x.npy --profile model.onnx",
        1,
        "would replace",
    );
}

#[test]
fn a_model_that_does_not_fit_gets_cures_that_work() {
    const WIDTH: usize = 256;
    let mut draft = Draft::new(17).input("v0", FLOAT, &[1, WIDTH as i64]);
    for layer in 0..3 {
        draft = draft
            .floats(
                &format!("w{layer}"),
                &[WIDTH, WIDTH],
                vec![0.0; WIDTH * WIDTH],
            )
            .nodes(&format!("v{} = MatMul v{layer} w{layer}", layer + 1));
    }
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("model.onnx"), draft.outputs("v3").finish()).unwrap();
    sandbox.save("x.npy", &[1, WIDTH as u64], &[0f32; WIDTH]);

    let command = "run model.onnx --input x.npy --tiles 1";
    let message = sandbox.fails(command, 1, "It fits with --half, or with --ipus 2.");
    assert!(message.contains("out of memory"));
    sandbox.run(&format!("{command} --half"));
    sandbox.run(&format!("{command} --ipus 2"));
}
