//! What a runner keeps between calls.

use anyhow::Result;
use ndarray::Array1;
use poplar_sim::Runner;

use super::Echo;

const MIB: usize = 1 << 20;

#[test]
fn the_graphs_used_last_stay_within_the_limit() -> Result<()> {
    let bytes = Array1::<u8>::ones(8 * MIB);
    let mut runner = Runner::new().with_cache_bytes(4 * MIB);
    let mut compilations_after = |len: usize| -> Result<usize> {
        runner.run(&Echo, &[bytes.slice(ndarray::s![..len]).into()])?;
        let stats = runner.stats();
        // Each graph holds a result of the input's size.
        assert!((len..=(4 * MIB).max(len + MIB)).contains(&stats.cached_bytes));
        Ok(stats.compilations)
    };

    for other in 1..=10 {
        compilations_after(MIB)?;
        assert_eq!(compilations_after(MIB + other)?, 1 + other);
    }
    assert_eq!(compilations_after(MIB + 9)?, 11, "three fit");
    assert_eq!(compilations_after(MIB + 8)?, 12, "four do not");

    assert_eq!(compilations_after(8 * MIB)?, 13);
    assert_eq!(compilations_after(8 * MIB)?, 13, "the latest stays");
    Ok(())
}

#[test]
fn a_recycled_result_holds_the_next() -> Result<()> {
    let mut runner = Runner::new();
    let first = runner
        .run(&Echo, &[(&Array1::from_elem(9, 1u8)).into()])?
        .take("echo")?;
    let address = first.bytes().as_ptr();
    runner.recycle(first);

    let twos = Array1::from_elem(9, 2u8);
    let mut outputs = runner.run(&Echo, &[(&twos).into()])?;
    let second = outputs.take("echo")?;
    assert_eq!(
        (second.bytes(), second.bytes().as_ptr()),
        (&[2; 9][..], address)
    );
    assert!(outputs.get("echo").is_err() && outputs.get("other").is_err());
    Ok(())
}
