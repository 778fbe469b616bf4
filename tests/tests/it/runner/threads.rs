//! The pool that all runners share, and stopping a run.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use ndarray::Array2;
use poplar_sim::prelude::*;
use poplar_sim::{Builder, Cancellation, Operation, Result, Runner};

use super::Echo;

/// A test that has waited this long has hung.
const PATIENCE: Duration = Duration::from_secs(120);

type Action = Arc<dyn Fn(&Context) -> Result<(), Fault> + Send + Sync>;

codelet! {
    struct Act { action: Table<Action> }
}

impl Codelet for Act {
    fn compute<S: Simd>(_: S, cx: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        v.action[0](cx)
    }

    fn cycles(_: Sizes<'_, Self>, _: &Target) -> u64 {
        // Long enough to be worth a thread of its own.
        10_000_000
    }
}

/// One step, whose vertices all do what a test says.
#[derive(Clone)]
struct Script {
    vertices: usize,
    action: Action,
}

impl PartialEq for Script {
    fn eq(&self, other: &Self) -> bool {
        self.vertices == other.vertices && Arc::ptr_eq(&self.action, &other.action)
    }
}

impl Operation for Script {
    fn build(&self, builder: &mut Builder<'_>) -> Result<()> {
        let step = builder.graph.compute_set("act");
        for _ in 0..self.vertices {
            let action = Arc::from([Arc::clone(&self.action)]);
            builder.graph.add_vertex(step, 0, Act { action })?;
        }
        builder.prog.add(step);
        Ok(())
    }
}

fn runner_with(threads: usize) -> Runner {
    let options = Options {
        threads,
        ..Options::default()
    };
    Runner::on(Target::host(), options)
}

/// Runs a step until a helper has taken part. Other tests may hold the helpers for a while.
fn gets_help(runner: &mut Runner) -> bool {
    let seen = Arc::new(Mutex::new(HashSet::<ThreadId>::new()));
    let seen_by_vertices = Arc::clone(&seen);
    let script = Script {
        vertices: 8,
        action: Arc::new(move |_| {
            seen_by_vertices
                .lock()
                .unwrap()
                .insert(thread::current().id());
            thread::sleep(Duration::from_millis(1));
            Ok(())
        }),
    };

    let started = Instant::now();
    while seen.lock().unwrap().len() < 2 && started.elapsed() < PATIENCE {
        runner.run(&script, &[]).expect("the script runs");
    }
    seen.lock().unwrap().len() >= 2
}

#[test]
fn many_threads_share_the_pool_at_once() {
    thread::scope(|scope| {
        for caller in 0..6 {
            scope.spawn(move || {
                let matrix =
                    Array2::from_shape_fn((500, 400), |(i, j)| (caller + i * 400 + j) as u32);
                let expected = matrix.t().iter().copied().collect::<Vec<_>>();
                let mut runner = runner_with(3);
                for _ in 0..20 {
                    let outputs = runner.run(&Echo, &[matrix.t().into()]).unwrap();
                    assert!(outputs.get("echo").unwrap().as_slice::<u32>().unwrap() == expected);
                }
                assert_eq!(runner.stats().helper_threads, 2);
            });
        }
    });
}

#[cfg(unix)]
#[test]
#[expect(unsafe_code, reason = "`fork` has no safe form")]
fn a_forked_child_keeps_its_runner_and_gets_helpers_of_its_own() {
    let mut runner = runner_with(2);
    assert!(gets_help(&mut runner));

    // SAFETY: the child runs only the engine, and leaves without unwinding into the test harness.
    let child = unsafe { libc::fork() };
    if child == 0 {
        // SAFETY: a hang then kills the child, and fails the test.
        unsafe { libc::alarm(PATIENCE.as_secs() as u32) };
        let work = std::panic::AssertUnwindSafe(move || gets_help(&mut runner));
        let is_helped = std::panic::catch_unwind(work).unwrap_or(false);
        // SAFETY: it only ends the process.
        unsafe { libc::_exit((!is_helped).into()) };
    }

    let mut status = -1;
    // SAFETY: `status` is a valid place to write.
    assert_eq!(unsafe { libc::waitpid(child, &mut status, 0) }, child);
    assert_eq!(status, 0);
    assert!(gets_help(&mut runner));
}

#[test]
fn a_long_kernel_is_cancelled_and_the_runner_runs_again() -> Result<()> {
    let cancellation = Cancellation::new();
    let button = cancellation.clone();
    let script = Script {
        vertices: 1,
        action: Arc::new(move |cx| {
            cx.check_cancelled()?;
            button.cancel();
            cx.check_cancelled()?;
            unreachable!("the kernel has seen the flag")
        }),
    };
    let mut runner = Runner::new().with_cancellation(cancellation.clone());
    assert!(runner.run(&script, &[]).unwrap_err().is_cancelled());

    let values = ndarray::array![1u8, 2];
    assert!(
        runner
            .run(&Echo, &[values.view().into()])
            .unwrap_err()
            .is_cancelled()
    );
    cancellation.reset();
    assert_eq!(
        runner
            .run(&Echo, &[values.view().into()])?
            .get("echo")?
            .bytes(),
        [1, 2]
    );
    Ok(())
}

#[test]
fn a_step_of_many_vertices_stops_part_way() {
    for threads in [1, 3] {
        let cancellation = Cancellation::new();
        let button = cancellation.clone();
        let calls = Arc::new(Mutex::new(0));
        let counted = Arc::clone(&calls);
        let script = Script {
            vertices: 10_000,
            action: Arc::new(move |_| {
                button.cancel();
                *counted.lock().unwrap() += 1;
                Ok(())
            }),
        };

        let mut runner = runner_with(threads).with_cancellation(cancellation);
        assert!(runner.run(&script, &[]).unwrap_err().is_cancelled());
        assert!((1..100).contains(&*calls.lock().unwrap()));
    }
}
