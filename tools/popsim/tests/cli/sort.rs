//! `popsim sort` of files in Fortran order.

use npyz::{NpyFile, Order, WriteOptions, WriterBuilder};

use crate::sandbox::Sandbox;

/// Has `[[3, 1, 2], [0, 5, 4]]` in `f.npy`, in Fortran order, and `[[1, 2, 3], [4, 5, 6]]` in
/// `c.npy`.
fn both_orders() -> Sandbox {
    let sandbox = Sandbox::new();
    let file = std::fs::File::create(sandbox.path("f.npy")).unwrap();
    let options = WriteOptions::new().default_dtype().order(Order::Fortran);
    let mut writer = options.shape(&[2, 3]).writer(file).begin_nd().unwrap();
    writer.extend([3i32, 0, 1, 5, 2, 4]).unwrap();
    writer.finish().unwrap();

    sandbox.save("c.npy", &[2, 3], &[1i32, 2, 3, 4, 5, 6]);
    sandbox
}

#[test]
fn the_order_of_a_file_changes_no_result() {
    let sandbox = both_orders();
    for (arguments, expected) in [
        ("", r#"{"keys":[[1,2,3],[0,4,5]]}"#),
        ("--axis 0", r#"{"keys":[[0,1,2],[3,5,4]]}"#),
        (
            "--axis 1 --values f.npy",
            r#"{"keys":[[1,2,3],[0,4,5]],"values":[[1,2,3],[0,4,5]]}"#,
        ),
        (
            "--axis -2 --values c.npy",
            r#"{"keys":[[0,1,2],[3,5,4]],"values":[[4,2,3],[1,5,6]]}"#,
        ),
    ] {
        let json = sandbox.run(&format!("sort f.npy {arguments} --json"));
        assert_eq!(json.trim(), expected);
    }
    sandbox.fails("sort f.npy --axis 2", 1, "axis 2");
}

#[test]
fn fortran_order_is_kept_in_the_saved_file() {
    let sandbox = both_orders();
    sandbox.run("sort f.npy --out result");

    let bytes = std::fs::read(sandbox.path("result/keys.npy")).unwrap();
    let saved = NpyFile::new(bytes.as_slice()).unwrap();
    assert_eq!(saved.shape(), [2, 3]);
    assert_eq!(saved.order(), Order::Fortran);
    assert_eq!(saved.into_vec::<i32>().unwrap(), [1, 0, 2, 4, 3, 5]);
}
