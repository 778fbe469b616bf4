//! Profiles without a run, and the cycle counter against hardware.

use poplar_sim::prelude::*;
use poplar_sim::{AnyArray, Builder, Operation, Result, Runner};
use popops::expr::{_1, _2};
use popops::{ReduceOp, ReduceParams};

use super::{assert_says, counting, sequence, shift};

/// Nested loops of steps that go round three tiles, which may be on different chips.
fn loops(target: Target, outer: usize) -> Result<(Graph, Program)> {
    let mut graph = Graph::new(target);
    let a = counting(&mut graph, "a", 10, 0)?;
    let b = counting(&mut graph, "b", 200, 1)?;
    let c = counting(&mut graph, "c", 30, 2)?;
    let body = sequence([
        shift(&mut graph, "first", 1, &a, &b)?.into(),
        Program::repeat(3, shift(&mut graph, "second", 2, &b, &c)?),
        Program::abort_if(&graph.scalar_constant("failed", 0u32, 0)?, "it failed"),
        Program::repeat(1, shift(&mut graph, "third", 0, &c, &a)?),
    ]);
    Ok((graph, Program::repeat(outer, body)))
}

fn three_chips() -> Result<Target> {
    Target::mk2().with_tiles(1)?.with_ipus(3)
}

#[test]
fn an_estimate_is_the_profile_of_a_run() -> Result<()> {
    for target in [Target::mk2(), three_chips()?] {
        let (graph, program) = loops(target.clone(), 7)?;
        let mut engine = graph.compile(program)?;
        engine.run()?;

        let (graph, program) = loops(target, 7)?;
        assert_eq!(graph.estimate(program)?, engine.profile());
    }
    Ok(())
}

#[test]
fn a_long_loop_is_multiplied_out_or_refused_at_once() -> Result<()> {
    let estimate = |target, passes| {
        let (graph, program) = loops(target, passes)?;
        graph.estimate(program)
    };
    let once = estimate(Target::mk2(), 1)?.cycles.total;
    assert_eq!(estimate(Target::mk2(), 1 << 40)?.cycles.total, once << 40);
    assert_says(estimate(three_chips()?, 1 << 40), &["shorten the loops"]);
    Ok(())
}

#[test]
fn a_course_that_depends_on_data_cannot_be_estimated() -> Result<()> {
    let programs: [fn(&Tensor<u32>, Program) -> Program; 3] = [
        |flag, step| Program::if_else(flag, step, Sequence::new()),
        |flag, step| Program::repeat_while_true(Sequence::new(), flag, step),
        |flag, step| {
            let body = Program::repeat_while_false(Sequence::new(), flag, step);
            sequence([body, Program::abort("done")]).into()
        },
    ];
    for program in programs {
        let mut graph = Graph::new(Target::mk2());
        let flag = counting(&mut graph, "flag", 1, 0)?;
        let other = counting(&mut graph, "other", 1, 0)?;
        let step = shift(&mut graph, "step", 0, &other, &flag)?;
        let estimate = graph.estimate(program(&flag, step.into()));
        assert_says(estimate, &["depends on the value of `flag`"]);
    }
    Ok(())
}

#[derive(Clone, PartialEq)]
struct SumOfRows;

impl Operation for SumOfRows {
    fn build(&self, builder: &mut Builder<'_>) -> Result<()> {
        let input = builder.input(0, "input")?;
        let params = ReduceParams::new(ReduceOp::Add, [0]);
        let sums = popops::reduce(&mut builder.graph, &mut builder.prog, &input, &params)?;
        builder.output("sums", &sums)
    }
}

#[test]
fn a_runner_estimates_from_types_and_shapes() -> Result<()> {
    let mut runner = Runner::on(
        Target::mk2().with_tiles(9)?.with_ipus(2)?,
        Options::default(),
    );
    let shape = [300, 1, 70];
    let estimate = runner.estimate(&SumOfRows, &[(DType::F32, &shape)])?;
    runner.run(&SumOfRows, &[AnyArray::zeros(DType::F32, &shape)?.view()])?;
    assert_eq!(Some(estimate), runner.profile());

    // No computer that runs this test could allocate the input.
    let huge = Runner::new().estimate(&SumOfRows, &[(DType::F64, &[1 << 34, 4])])?;
    assert_eq!(huge.host_bytes, (1 << 39) + 32);
    assert_says(
        runner.estimate(&SumOfRows, &[(DType::F32, &[usize::MAX, 3])]),
        &["limit"],
    );
    Ok(())
}

/// TessellateIPU's measurements on a Bow, between two reads of the cycle counter.
#[test]
fn small_kernels_take_what_hardware_counts() -> Result<()> {
    let sum = _1 + _2;
    for (len, measured, percent) in [(10, 329, 0), (64, 375, 12), (128, 467, 10), (512, 1043, 5)] {
        let mut graph = Graph::new(Target::bow());
        let x = graph.variable_on::<f32>("x", [len], 0)?;
        graph.set_initial_value(&x, &vec![1.0; len])?;
        let times = graph.variable_on::<u64>("times", [2], 0)?;
        let result = graph.host_read("times", &times)?;

        let mut prog = Sequence::new();
        prog.add(Program::read_cycle_counter(&times.index(0)?));
        popops::map(&mut graph, &mut prog, &sum, &[&x.untyped(), &x.untyped()])?;
        prog.add(Program::read_cycle_counter(&times.index(1)?));

        let mut engine = graph.compile(prog)?;
        engine.run()?;
        let times = engine.read(&result)?;
        let counted = times[1] - times[0];
        assert!(
            100 * counted.abs_diff(measured) <= percent * measured,
            "{len}: {counted}"
        );
    }
    Ok(())
}
