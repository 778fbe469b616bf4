//! Gathers and scatters of host arrays that are large enough for threads to share.

use ndarray::{Array1, ArrayD, Axis, Slice};
use poplar_sim::{Result, Runner, Target};
use popops::{ArrayOps, Combine, GatherParams, ScatterParams};

use super::scatter::reference;

#[test]
fn any_layout_is_read_where_it_lies() -> Result<()> {
    let stored = ArrayD::from_shape_fn(&[300, 200][..], |at| (at[0] * 1000 + at[1]) as i32);
    let stepped = stored.slice_axis(Axis(0), Slice::new(0, None, -2));
    let narrowed = stored.slice_axis(Axis(1), Slice::from(10..160));
    let entries = Vec::from_iter((0..333).map(|i| i * i % 150));
    let indices = Array1::from_iter(entries.iter().map(|&entry| entry as u16));

    let mut runner = Runner::on(Target::host().with_tiles(3)?, Default::default());
    for table in [stored.view(), stored.t(), stepped, narrowed] {
        for axis in 0..2 {
            let params = GatherParams {
                axis: axis as isize,
            };
            let rows: ArrayD<i32> = runner.gather(&table, &indices, &params)?.into_ndarray()?;
            assert_eq!(rows, table.select(Axis(axis), &entries));
            assert_eq!(runner.stats().copied_bytes, 0);

            let combine = Combine::Add;
            let params = ScatterParams {
                axis: axis as isize,
                combine,
            };
            let sums = runner.scatter(&table, &indices, &rows, &params)?;
            assert_eq!(
                sums,
                reference(&table.to_owned(), &entries, &rows, axis, combine)
            );
        }
    }
    Ok(())
}
