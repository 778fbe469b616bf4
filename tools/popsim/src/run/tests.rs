use std::cell::Cell;

use poplar_sim::{DType, Program};

use super::*;

fn on(target: &str) -> RunFlags {
    RunFlags {
        device: TargetFlags {
            target: Some(target.into()),
            ..Default::default()
        },
        ..Default::default()
    }
}

/// `[[1, 3, 5], [2, 4, 6]]`.
fn fortran_matrix() -> Array {
    let mut memory = crate::array::allocate(24).unwrap();
    memory.copy_from_slice(bytemuck::cast_slice(&[1, 2, 3, 4, 5, 6]));
    Array::new(DType::I32, vec![2, 3], Order::Fortran, memory)
}

fn copy_out(job: &mut Job<'_>, name: &'static str, tensor: &Tensor) {
    let copy = job.graph.clone_like(name, tensor).unwrap();
    job.prog.add(Program::copy(tensor, &copy));
    job.output(name, &copy).unwrap();
}

#[test]
fn fortran_order_reaches_both_kinds_of_input() {
    let array = fortran_matrix();
    for flags in [
        on("host"),
        on("mk2"),
        RunFlags {
            strict: true,
            ..on("mk1")
        },
    ] {
        let mut job = Job::new(&flags).unwrap();
        let linear = job.input("x", &array).unwrap();
        let planned = job.graph.variable_on::<i32>("y", [2, 1, 3], 0).unwrap();
        job.feed("y", &planned, &array).unwrap();
        copy_out(&mut job, "linear", &linear);
        copy_out(&mut job, "planned", &planned.untyped());
        let outcome = job.run().unwrap();
        assert_eq!(outcome.array("linear").shape(), [2, 3]);
        assert_eq!(
            outcome.array("linear").elements::<i32>(),
            [1, 3, 5, 2, 4, 6]
        );
        assert_eq!(
            outcome.array("planned").elements::<i32>(),
            [1, 3, 5, 2, 4, 6]
        );
    }
}

#[test]
fn every_run_is_checked() {
    let flags = RunFlags {
        repeat: Some(3),
        ..on("host")
    };
    let (array, checks) = (fortran_matrix(), Cell::new(0));
    let mut job = Job::new(&flags).unwrap();
    let x = job.input("x", &array).unwrap();
    copy_out(&mut job, "out", &x);
    job.check(|| {
        checks.set(checks.get() + 1);
        Ok(())
    });
    assert_eq!(
        job.run().unwrap().array("out").view::<i32>(),
        array.view::<i32>()
    );
    assert_eq!(checks.get(), 3);
}

#[test]
fn run_time_is_the_median() {
    let median = |runs: &[u64]| {
        Timing::new(
            Duration::ZERO,
            Duration::ZERO,
            runs.iter().copied().map(Duration::from_secs).collect(),
        )
        .run_s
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
    assert_eq!(
        RunFlags {
            threads: Some(5),
            ..Default::default()
        }
        .target()
        .unwrap()
        .num_tiles(),
        1472
    );
}
