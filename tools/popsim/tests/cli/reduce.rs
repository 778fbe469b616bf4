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
fn refuses_what_has_no_meaning() {
    let sandbox = one_matrix();
    sandbox.fails("reduce x.npy --op mean", 2, "square-add");
    sandbox.fails("reduce x.npy --op add --axes -1,1", 1, "repeated");
    sandbox.fails("reduce x.npy --op or", 1, "bool");
}
