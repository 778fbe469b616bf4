//! `popsim eval`.

use npyz::{NpyFile, Order, WriteOptions, WriterBuilder};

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

#[test]
fn fortran_order_is_kept_in_the_file_and_not_seen_in_print() {
    let sandbox = Sandbox::new();
    let file = std::fs::File::create(sandbox.path("x.npy")).unwrap();
    let options = WriteOptions::new().default_dtype().order(Order::Fortran);
    let mut writer = options.shape(&[2, 3]).writer(file).begin_nd().unwrap();
    writer.extend([1i32, 4, 2, 5, 3, 6]).unwrap();
    writer.finish().unwrap();

    let json = sandbox.run("eval _1*10 x.npy --json --out result");
    assert_eq!(json.trim(), r#"{"out":[[10,20,30],[40,50,60]]}"#);

    let bytes = std::fs::read(sandbox.path("result/out.npy")).unwrap();
    let saved = NpyFile::new(bytes.as_slice()).unwrap();
    assert_eq!(
        (saved.shape(), saved.order()),
        (&[2, 3][..], Order::Fortran)
    );
    assert_eq!(saved.into_vec::<i32>().unwrap(), [10, 40, 20, 50, 30, 60]);
}
