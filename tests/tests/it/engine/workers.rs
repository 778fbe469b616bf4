//! The races among a vertex's workers that strict mode catches, and the kernels that it lets be.

use std::sync::atomic::{AtomicUsize, Ordering};

use poplar_sim::Result;
use poplar_sim::prelude::*;

use super::{assert_says, counting, strict};

/// Each of the six workers has two elements of each field.
const LEN: usize = 12;

struct Fields<'a> {
    state: &'a mut [u32],
    out: &'a mut [u32],
    spare: &'a mut [u32],
}

type Kernel = fn(&mut Context, Fields<'_>);

codelet! {
    struct Team { state: InOut<u32>, out: Output<u32>, spare: Scratch<u32>, kernel: Param<Kernel> }
}

impl Codelet for Team {
    const WORKERS: Workers = Workers::Each;

    fn compute<S: Simd>(_: S, cx: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let fields = Fields {
            state: v.state,
            out: v.out,
            spare: v.spare,
        };
        (v.kernel)(cx, fields);
        Ok(())
    }

    fn cycles(_: Sizes<'_, Self>, _: &Target) -> u64 {
        10
    }
}

struct Outcome {
    state: Vec<u32>,
    out: Vec<u32>,
    cycles: u64,
}

/// The state starts as 0, 1, 2 and so on.
fn run_with(kernel: Kernel, lens: [usize; 2], times: usize, options: &Options) -> Result<Outcome> {
    let [state_len, out_len] = lens;
    let mut graph = Graph::new(Target::mk2());
    let state = counting(&mut graph, "state", state_len, 0)?;
    let out = graph.variable_on("out", [out_len], 1)?;
    let handles = [
        graph.host_read("state", &state)?,
        graph.host_read("out", &out)?,
    ];

    let step = graph.compute_set("step");
    let vertex = Team {
        state,
        out,
        spare: LEN,
        kernel,
    };
    graph.add_vertex(step, 0, vertex)?;

    let mut engine = graph.compile_with([Program::repeat(times, step)], options)?;
    engine.run()?;
    Ok(Outcome {
        state: engine.read(&handles[0])?,
        out: engine.read(&handles[1])?,
        cycles: engine.profile().cycles.total,
    })
}

/// With an output of `out_len` elements.
#[track_caller]
fn assert_caught(out_len: usize, kernel: Kernel, phrase: &str) {
    let outcome = run_with(kernel, [LEN, out_len], 1, &strict()).map(drop);
    assert_says(outcome, &[phrase, "vertex 0 of `step`, Team on tile 0"]);
}

#[test]
fn two_workers_may_not_write_one_element() {
    assert_caught(
        0,
        |_, v| v.state.iter_mut().for_each(|x| *x += 1),
        "workers 0 and 1 both write element 0 of field `state`",
    );
    // Both poisons are values that a kernel may really write.
    assert_caught(
        LEN,
        |_, v| v.out.fill(0),
        "workers 0 and 1 both write element 0 of field `out`",
    );
    assert_caught(
        LEN,
        |cx, v| {
            v.out[cx.share(LEN, 1)].fill(0);
            if cx.worker() == 1 {
                v.out[9] = u32::MAX;
            }
        },
        "workers 1 and 4 both write element 9 of field `out`",
    );
    assert_caught(
        0,
        |cx, v| v.state[7] += [0, 0, 1, 0, 0, 256][cx.worker()],
        "workers 2 and 5 both write element 7 of field `state`",
    );
    assert_caught(
        0,
        |cx, v| v.spare[3] = cx.worker() as u32,
        "workers 0 and 1 both write element 3 of field `spare`",
    );
    // The last worker writes what the element held anyway.
    assert_caught(
        0,
        |cx, v| match cx.worker() {
            0 => v.state[4] = 99,
            5 => v.state[4] = 4,
            _ => {}
        },
        "workers 0 and 5 both write element 4 of field `state`",
    );
}

#[test]
fn a_worker_may_not_read_what_another_writes() {
    assert_caught(
        0,
        |cx, v| {
            for i in cx.share(LEN, 1) {
                v.state[i] += 1 + v.state[i.saturating_sub(1)];
            }
        },
        "worker 1 reads element 1 of field `state`, which worker 0 writes",
    );
    // In the order in which the engine calls the workers, this one gives the intended result.
    assert_caught(
        0,
        |cx, v| {
            for i in cx.share(LEN - 1, 1) {
                v.state[i] = v.state[i + 1];
            }
        },
        "worker 0 reads element 2 of field `state`, which worker 1 writes",
    );
    assert_caught(
        LEN,
        |cx, v| {
            for i in cx.share(LEN, 1) {
                v.out[i] = if i == 6 { v.out[11] } else { u32::MAX };
            }
        },
        "worker 3 reads element 11 of field `out`, which worker 5 writes",
    );
    // Alone, the reader finds a poison for its index, and panics.
    assert_caught(
        1,
        |cx, v| match cx.worker() {
            0 => v.spare[2] = 5,
            4 => v.out[0] = v.state[v.spare[2] as usize],
            _ => {}
        },
        "worker 4 reads element 2 of field `spare`, which worker 0 writes",
    );
}

#[test]
fn a_correct_kernel_gives_the_same_bits_and_cycles() -> Result<()> {
    let kernels: [Kernel; 3] = [
        |cx, v| {
            for i in cx.share(LEN, 1) {
                v.spare[i] = v.state[i] + 1;
                v.state[i] = v.spare[i] * 2;
                v.out[i] = cx.random_seed() as u32;
            }
            cx.report_cycles(u64::from(v.state[2 * cx.worker()]));
        },
        // All of them read an element that none changes.
        |cx, v| {
            for i in (cx.worker()..LEN).step_by(cx.workers()) {
                v.state[i] *= v.state[1] + u32::from(i > 1);
                v.out[i] = [0, u32::MAX][i % 2];
            }
        },
        |cx, v| {
            if cx.worker() == 3 {
                v.state.reverse();
                v.out.copy_from_slice(v.state);
            }
        },
    ];
    for kernel in kernels {
        let fast = run_with(kernel, [LEN; 2], 3, &Options::default())?;
        let checked = run_with(kernel, [LEN; 2], 3, &strict())?;
        assert_eq!(checked.state, fast.state);
        assert_eq!(checked.out, fast.out);
        assert_eq!(checked.cycles, fast.cycles);
    }
    Ok(())
}

#[test]
fn a_race_is_caught_in_whichever_pass_has_it() {
    let late: Kernel = |cx, v| match cx.worker() {
        0 => v.state[1] += 1,
        1 => v.state[2] = u32::from(v.state[1] == 101),
        _ => {}
    };
    let outcome = run_with(late, [LEN, 0], 200, &strict()).map(drop);
    assert_says(outcome, &["worker 1 reads element 1"]);
}

#[test]
fn a_long_loop_over_a_large_field_is_tested_in_few_passes() -> Result<()> {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    let count_calls: Kernel = |cx, v| {
        CALLS.fetch_add(usize::from(cx.worker() == 0), Ordering::Relaxed);
        v.state[cx.worker()] += 1;
    };

    // Every pass runs twice, and a test runs each worker four more times.
    let passes = 200;
    run_with(count_calls, [100_000, 0], passes, &strict())?;
    let tests = (CALLS.load(Ordering::Relaxed) - 2 * passes) / 4;
    assert!((8..60).contains(&tests), "{tests}");
    Ok(())
}
