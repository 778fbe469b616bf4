//! Files that are damaged, that need what is not supported, or that keep their weights elsewhere.

use std::fs;
use std::path::Path;

use ndarray::{ArrayD, array};
use poplar_sim::Runner;
use poponnx::{Model, ModelError, ModelOps, ModelParams};
use rand::prelude::*;
use tests::device::Device;
use tests::onnx::{Draft, FLOAT, Message};

use super::{open, run};

fn with_input() -> Draft {
    Draft::new(17).input("x", FLOAT, &[2]).outputs("y")
}

fn result(model: &Model) -> ArrayD<f64> {
    let x = array![1.0, 2.0].into_dyn();
    let host = Device::new("host", 1, 1);
    run(host, model, &[("x", &x)], &ModelParams::default()).0
}

fn refusal(draft: Draft) -> String {
    Model::from_bytes(draft.finish()).unwrap_err().to_string()
}

#[test]
fn all_that_is_not_supported_is_listed_at_once() {
    let draft = with_input()
        .weight("brain", 16, &[1], Message::default().bytes(9, [0, 0]))
        .nodes(
            "a = LSTM x
             b = LSTM a brain
             c = Relu b slope=2
             d = Pad c x mode=mirror
             e = Conv d x kernel_shape=[1,1,1]
             y = Cast e to=8
             dead = Det x",
        );
    let lines = [
        "it needs what is not supported:",
        "Conv over 3 spatial axes (kernel_shape), in `e`",
        "Pad with mode = mirror, in `d`",
        "the attribute slope of Relu, in `c`",
        "the operator LSTM, in `a`, `b`",
        "the type bfloat16, in `brain`",
        "the type string, in `y`",
    ];
    assert_eq!(refusal(draft), lines.join("\n  "));

    let old = Draft::new(9).input("x", FLOAT, &[2]).outputs("x");
    assert!(refusal(old).contains("opset 9"));
}

#[test]
fn a_broken_graph_is_explained() {
    for (nodes, cause) in [
        ("y = Add x z", "nothing gives `z` a value"),
        ("y = Neg z \n z = Neg y", "a circle of nodes"),
        ("y = Neg x \n y = Abs x", "two values have the name `y`"),
        ("y = Add x", "gives Add 1 inputs"),
        (
            "y = Add x short",
            "`short` has 4 bytes, but float32 of shape [2] takes 8",
        ),
    ] {
        let message = refusal(with_input().floats("short", &[2], [1.0]).nodes(nodes));
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn nodes_may_come_in_any_order() {
    let model = open(with_input().nodes("y = Add z x \n z = Mul x x"));
    assert_eq!(result(&model), array![2.0, 6.0].into_dyn());
}

#[test]
fn no_damage_causes_a_panic() {
    let whole = Draft::new(17)
        .input("x", FLOAT, &[-1, 1, 4, 4])
        .floats("w", &[2, 1, 2, 2], [1.0; 8])
        .ints("shape", &[2], &[2, -1])
        .ints("pads", &[4], &[0, 1, 1, 0])
        .ints("picks", &[2], &[1, 0])
        .nodes(
            "a = Conv x w strides=[1,1] pads=[1,1,1,1] group=1
             b i = MaxPool a kernel_shape=[2,2] strides=[2,2]
             c = Reshape b shape
             d = Pad c pads mode=edge
             e f = Split d axis=1
             g = Gather e picks axis=0
             h = Transpose g perm=[1,0]
             y = Softmax h axis=1",
        )
        .outputs("y i")
        .finish();
    let x = ndarray::Array4::<f32>::ones([1, 1, 4, 4]);
    let runs = |bytes: Vec<u8>| {
        let inputs = [("x", (&x).into())];
        let run = |model| Runner::new().run_model(&model, &inputs, &ModelParams::default());
        Model::from_bytes(bytes).is_ok_and(|model| run(model).is_ok())
    };
    assert!(runs(whole.clone()));

    let rng = &mut SmallRng::seed_from_u64(0);
    for at in 0..whole.len() {
        assert!(!runs(whole[..at].to_vec()));
        for byte in [0, whole[at].wrapping_add(1), rng.random_range(0..16)] {
            let mut damaged = whole.clone();
            damaged[at] = byte;
            runs(damaged);
        }
    }
}

/// Writes a model that adds a weight from `location`, and opens it.
fn open_with_weights(path: &Path, location: &str, offset: usize) -> Result<Model, ModelError> {
    let draft = with_input().external("w", &[2], location, offset);
    fs::write(path, draft.nodes("y = Add x w").finish()).unwrap();
    Model::open(path)
}

fn write_weights(path: &Path) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, [0f32, 10.0, 20.0].map(f32::to_le_bytes).concat()).unwrap();
}

#[test]
fn weights_may_lie_only_within_the_folder() {
    let root = tempfile::tempdir().unwrap();
    let outside = root.path().join("outside.bin");
    write_weights(&outside);
    write_weights(&root.path().join("model/data/w.bin"));
    let path = root.path().join("model/model.onnx");

    let model = open_with_weights(&path, "./data/w.bin", 4).unwrap();
    assert_eq!(result(&model), array![11.0, 22.0].into_dyn());

    for (location, offset, cause) in [
        ("../outside.bin", 0, "outside the model's folder"),
        (outside.to_str().unwrap(), 0, "outside the model's folder"),
        ("data/w.bin", 8, "ends at byte 16"),
        ("data", 0, "no ordinary file"),
        ("missing.bin", 0, "missing.bin cannot be read"),
    ] {
        let message = open_with_weights(&path, location, offset)
            .unwrap_err()
            .to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[cfg(unix)]
#[test]
fn links_may_lead_to_where_the_model_really_is_and_no_further() {
    use std::os::unix::fs::symlink;

    let root = tempfile::tempdir().unwrap();
    write_weights(&root.path().join("blobs/weights"));
    let snapshot = root.path().join("snapshot");
    fs::create_dir(&snapshot).unwrap();
    symlink("../blobs/weights", snapshot.join("w.bin")).unwrap();
    symlink("../blobs/model", snapshot.join("linked.onnx")).unwrap();

    let model = open_with_weights(&snapshot.join("linked.onnx"), "w.bin", 0).unwrap();
    assert_eq!(result(&model), array![1.0, 12.0].into_dyn());

    let error = open_with_weights(&snapshot.join("plain.onnx"), "w.bin", 0).unwrap_err();
    assert!(error.to_string().contains("outside the model's folder"));
}
