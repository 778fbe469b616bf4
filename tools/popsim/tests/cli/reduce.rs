//! `popsim reduce`.

use crate::sandbox::Sandbox;

fn one_matrix() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.save("x.npy", &[2, 3], &[1., 2., 3., 4., 5., 6f32]);
    sandbox
}

#[test]
fn reduces_the_named_axes_or_all() {
    let sandbox = one_matrix();
    sandbox.run("reduce x.npy --op square-add --axes -1 --scale -0.5 --out rows");
    assert_eq!(
        sandbox.load::<f32>("rows/out.npy"),
        (vec![2], vec![-7.0, -38.5])
    );
    sandbox.run("reduce x.npy --op mul --out all");
    assert_eq!(sandbox.load::<f32>("all/out.npy"), (vec![], vec![720.0]));
}

#[test]
fn gives_numpys_type_and_keeps_a_float64_scale() {
    let sandbox = Sandbox::new();
    sandbox.save("counts.npy", &[2], &[i32::MAX, 9]);
    sandbox.run("reduce counts.npy --op add --out total");
    assert_eq!(sandbox.load::<i64>("total/out.npy").1, [2_147_483_656]);

    sandbox.save("prices.npy", &[2], &[1.0f64, 2.0]);
    sandbox.run("reduce prices.npy --op add --scale 0.1 --out tax");
    assert_eq!(sandbox.load::<f64>("tax/out.npy").1, [3.0 * 0.1]);
}

#[test]
fn refuses_what_has_no_meaning() {
    let sandbox = one_matrix();
    sandbox.fails("reduce x.npy --op mean", 2, "square-add");
    sandbox.fails("reduce x.npy --op add --axes -1,1", 1, "repeated");
    sandbox.fails("reduce x.npy --op or", 1, "bool");
}
