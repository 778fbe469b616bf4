//! `popsim matmul`.

use crate::sandbox::Sandbox;

#[test]
fn multiplies_a_batch_by_one_matrix_on_any_target() {
    let sandbox = Sandbox::new();
    sandbox.save("a.npy", &[2, 1, 3], &[1., 2., 3., 4., 5., 6f32]);
    sandbox.save("b.npy", &[3, 2], &[1., 0., 0., 1., 1., -1f32]);
    for device in [
        "--target host",
        "--target mk2 --strict",
        "--target mk1 --tiles 3",
    ] {
        sandbox.run(&format!("matmul a.npy b.npy {device} --out product"));
        let product = sandbox.load::<f32>("product/out.npy");
        assert_eq!(product, (vec![2, 1, 2], vec![4., -1., 10., -1.]));
    }
}

#[test]
fn refuses_operands_that_do_not_suit_each_other() {
    let sandbox = Sandbox::new();
    sandbox.save("single.npy", &[1, 2], &[1., 2f32]);
    sandbox.save("double.npy", &[2], &[1., 2f64]);
    sandbox.save("whole.npy", &[2], &[1, 2i32]);
    sandbox.fails("matmul single.npy double.npy", 1, "float32 and float64");
    sandbox.fails("matmul whole.npy whole.npy", 1, "int32");
    sandbox.fails("matmul single.npy single.npy", 1, "rows have 2 elements");
}
