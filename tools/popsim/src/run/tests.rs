use npyz::Order;
use poplar_sim::DType;
use popops::{ArrayOps, SortParams};

use super::*;
use crate::array::Array;

fn on(target: &str) -> RunFlags {
    RunFlags {
        device: TargetFlags {
            target: Some(target.into()),
            ..Default::default()
        },
        ..Default::default()
    }
}

#[test]
fn every_repeat_is_a_whole_call_on_one_graph() -> Result<()> {
    let mut matrix = Array::zeros(DType::U8, &[2, 3], Order::Fortran)?;
    matrix.bytes_mut().copy_from_slice(&[5, 6, 3, 2, 1, 4]);

    for target in ["host", "mk2"] {
        let flags = RunFlags {
            repeat: Some(3),
            ..on(target)
        };
        let mut compilations = Vec::new();
        let outcome = call(&flags, |runner| {
            let sorted = runner.sort(matrix.any_view(), &SortParams::default())?;
            compilations.push(runner.stats().compilations);
            Ok(vec![("keys", sorted)])
        })?;
        assert_eq!(outcome.array("keys").bytes(), [1, 3, 5, 2, 4, 6]);
        assert_eq!(compilations, [1, 1, 1]);
    }
    Ok(())
}

#[test]
fn run_time_is_the_median() {
    let median = |seconds: &[u64]| {
        let runs = seconds.iter().copied().map(Duration::from_secs);
        Timing::new(Duration::ZERO, Duration::ZERO, runs.collect()).run_s
    };
    assert_eq!(
        [median(&[7]), median(&[9, 1, 2]), median(&[9, 1, 2, 3])],
        [7.0, 2.0, 2.5]
    );
}

#[test]
fn host_has_a_tile_for_each_thread_unless_told_otherwise() {
    let mut flags = RunFlags {
        threads: Some(5),
        ..on("host")
    };
    assert_eq!(flags.target().unwrap().num_tiles(), 5);

    flags.device.tiles = Some(7);
    assert_eq!(flags.target().unwrap().num_tiles(), 7);

    flags.device = on("mk2").device;
    assert_eq!(flags.target().unwrap().num_tiles(), 1472);
}
