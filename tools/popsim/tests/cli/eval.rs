//! `popsim eval`.

use crate::sandbox::Sandbox;

fn one_image() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.save("image.npy", &[3], &[0u8, 51, 255]);
    sandbox
}

#[test]
fn gives_numpy_s_types_and_values() {
    let sandbox = one_image();
    sandbox.run("eval _1/255 image.npy --out scaled");
    assert_eq!(sandbox.load::<f64>("scaled/out.npy").1, [0.0, 0.2, 1.0]);

    sandbox.run("eval -_1 image.npy --out wrapped");
    assert_eq!(sandbox.load::<u8>("wrapped/out.npy").1, [0, 205, 1]);
}

#[test]
fn an_error_says_where_or_why() {
    let sandbox = one_image();
    sandbox.fails(
        "eval _1+300 image.npy",
        1,
        "_1+300\n     ^^^ at character 4",
    );
    sandbox.fails("eval 1//_1 image.npy", 1, "division by zero");
}
