//! The calls on arrays, with NumPy's results, and the refusals.

use ndarray::array;
use poplar_sim::prelude::*;
use poplar_sim::{Result, Runner};
use popops::{ArrayOps, Order, SortParams, TopKParams};

#[test]
fn float64_keys_are_not_rounded() -> Result<()> {
    let mut runner = Runner::new();
    let times = array![0.75, 0.0, 0.5, 0.25] + 1.7e9;
    let sorted = runner.sort(&times, &SortParams::default())?;
    assert_eq!(sorted, array![0.0, 0.25, 0.5, 0.75] + 1.7e9);

    let best = runner.top_k(&array![1e50, 3e50, 2e50, -1e-60], &TopKParams::largest(2))?;
    assert_eq!(best.values, array![3e50, 2e50]);
    assert_eq!(best.indices, array![1, 2]);
    Ok(())
}

#[test]
fn argsort_is_stable_along_any_axis() -> Result<()> {
    let keys = array![[-128i8, 5], [127, 5], [-1, 9]];
    let params = SortParams {
        axis: 0,
        order: Order::Descending,
    };
    let order = Runner::new().argsort(&keys, &params)?;
    assert_eq!(order, array![[1, 2], [2, 0], [0, 1]]);
    Ok(())
}

#[test]
fn mistakes_name_their_cause() -> Result<()> {
    let graph = &mut Graph::new(Target::mk2());
    let prog = &mut Sequence::new();
    let x = graph.variable_of("x", DType::F32, [2, 5])?;
    let last = SortParams::default();
    let third = SortParams {
        axis: 2,
        ..SortParams::default()
    };
    let endless = x.slice_axis(1, 0..1)?.broadcast(1 << 32, 1)?;

    let errors = [
        (popops::sort(graph, prog, &x, &third).err(), "axis"),
        (
            popops::sort(graph, prog, &x.index(0)?.index(0)?, &last).err(),
            "axis",
        ),
        (popops::sort(graph, prog, &endless, &last).err(), "limit"),
        (
            popops::sort_key_value(graph, prog, &x, &x.transpose()?, &last).err(),
            "[5, 2]",
        ),
        (
            popops::sort_key_value_in_place(graph, prog, &x, &x, &last).err(),
            "share elements",
        ),
        (
            popops::top_k(graph, prog, &x, &TopKParams::largest(6)).err(),
            "k is 6, but axis 1 has only 5",
        ),
    ];

    for (error, cause) in errors {
        let message = error.expect(cause).to_string();
        assert!(message.contains(cause), "{message}");
    }
    Ok(())
}
