//! The host's side of a run: handles, borrowed arrays, streams, prints and several programs.

use poplar_sim::prelude::*;
use poplar_sim::{FloatBehaviour, HalfOverflow, Result};

use super::{assert_says, counting, sequence, shift, strict};

codelet! {
    /// Reveals where the engine keeps its input and its output.
    struct Locate { input: Input<u32>, addresses: Output<u64> }
}

impl Codelet for Locate {
    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        v.addresses.copy_from_slice(&[
            v.input.as_ptr().addr() as u64,
            v.addresses.as_ptr().addr() as u64,
        ]);
        Ok(())
    }

    fn cycles(_: Sizes<'_, Self>, _: &Target) -> u64 {
        4
    }
}

#[test]
fn arrays_are_borrowed_for_one_run() -> Result<()> {
    let mut graph = Graph::new(Target::host());
    let input = graph.variable_on("input", [3], 0)?;
    let addresses = graph.variable_on("addresses", [2], 0)?;
    let write = graph.host_write("input", &input)?;
    let read = graph.host_read("addresses", &addresses)?;
    let step = graph.compute_set("locate");
    graph.add_vertex(step, 0, Locate { input, addresses })?;
    let mut engine = graph.compile(step)?;
    let data = [1, 2, 3];
    let mut found = [0; 2];
    engine.run_with(Io::new().input(&write, &data).output(&read, &mut found))?;
    assert_eq!(
        found,
        [data.as_ptr().addr() as u64, found.as_ptr().addr() as u64]
    );
    assert_says(engine.read(&read), &["`addresses`", "not in the engine"]);
    assert_says(engine.run(), &["`input`", "no data"]);

    engine.write(&write, &data)?;
    engine.run()?;
    assert_ne!(engine.read(&read)?[0], found[0]);
    assert_eq!(engine.helper_threads(), 0);
    Ok(())
}

#[test]
fn an_input_that_the_program_overwrites_is_copied() -> Result<()> {
    let mut graph = Graph::new(Target::host());
    let x = graph.variable_on("x", [2], 0)?;
    let y = graph.variable_on("y", [2], 0)?;
    let write = graph.host_write("x", &x)?;
    let read = graph.host_read("y", &y)?;
    let steps = [(&x, &y), (&y, &x), (&x, &y)]
        .map(|(from, to)| shift(&mut graph, "shift", 0, from, to).unwrap());
    let data = std::hint::black_box([10, 20]);
    let mut result = [0; 2];
    let mut engine = graph.compile(Sequence::from_iter(steps))?;
    engine.run_with(Io::new().input(&write, &data).output(&read, &mut result))?;
    assert_eq!(std::hint::black_box(data), [10, 20]);
    assert_eq!(result, [13, 23]);
    Ok(())
}

#[test]
fn an_input_is_optional_if_something_else_defines_it() -> Result<()> {
    let mut graph = Graph::new(Target::mk2());
    let preset = counting(&mut graph, "preset", 2, 0)?;
    let state = graph.variable_on("state", [2], 0)?;
    let write = graph.host_write("preset", &preset)?;
    graph.host_write("state", &state)?;
    let read = graph.host_read("state", &state)?;
    let set_up = Program::copy(&preset, &state);
    let reverse = Program::copy(&state.reverse(0)?, &state);
    let mut engine = graph.compile_with([set_up, reverse], &strict())?;

    engine.run_with(Io::new().program(0))?;
    engine.run_with(Io::new().program(1))?;
    assert_eq!(engine.read(&read)?, [1, 0]);
    engine.write_array(&write, ndarray::array![7, 8].slice(ndarray::s![..;-1]))?;
    engine.run()?;
    assert_eq!(engine.read(&read)?, [8, 7]);
    let huge = ndarray::arr0(0);
    assert_says(
        engine.write_array(&write, huge.broadcast([1 << 40]).unwrap()),
        &["shape [1099511627776]"],
    );
    Ok(())
}

#[test]
fn every_type_survives_a_transposition_from_unaligned_bytes() -> Result<()> {
    // Ragged squares, matrices too narrow for any, and moves that are split along each loop.
    let shapes = [
        [37, 19],
        [16, 131],
        [300, 3],
        [3, 300],
        [40_000, 7],
        [7, 40_000],
    ];
    let cases = shapes
        .into_iter()
        .flat_map(|shape| DType::ALL.map(|dtype| (shape, dtype)));
    for ([rows, columns], dtype) in cases {
        let mut graph = Graph::new(Target::host().with_tiles(3)?);
        let from = graph.variable_of("from", dtype, [rows, columns])?;
        let to = graph.variable_of("to", dtype, [columns, rows])?;
        graph.map_linearly(&from)?;
        graph.map_linearly(&to)?;
        let write = graph.host_write("from", &from)?;
        let read = graph.host_read("to", &to)?;
        let bytes: Vec<u8> = (0..=from.len() * dtype.size())
            .map(|i| (i % 251) as u8)
            .collect();
        let mut engine = graph.compile(Program::copy(&from.transpose()?, &to))?;
        engine.run_with(Io::new().input(&write, &bytes[1..]))?;
        let elements: Vec<&[u8]> = bytes[1..].chunks(dtype.size()).collect();
        let transposed = (0..from.len()).map(|i| elements[i % rows * columns + i / rows]);
        assert!(engine.read(&read)?.chunks(dtype.size()).eq(transposed));
    }
    Ok(())
}

#[test]
fn streams_move_data_inside_a_loop() -> Result<()> {
    let mut graph = Graph::new(Target::mk2());
    let x = graph.variable_on("x", [2], 0)?;
    let y = graph.variable_on("y", [2], 9)?;
    let source = graph.input_stream("source", 2)?;
    let sink = graph.output_stream("sink", 2)?;
    let step = shift(&mut graph, "shift", 3, &x, &y)?;
    let body = sequence([
        Program::receive(&source, &x.reverse(0)?),
        step.into(),
        Program::send(&y, &sink),
    ]);
    let mut engine = graph.compile_with([Program::repeat(3, body)], &strict())?;

    let mut results = Vec::new();
    let mut passes = 0;
    let mut count = |progress: poplar_sim::Progress| passes = progress.iterations;
    engine.run_with(
        Io::new()
            .stream_from(&source, &[1, 2, 3, 4])
            .stream_to(&sink, &mut results)
            .on_progress(&mut count),
    )?;
    assert_eq!(results, [3, 2, 5, 4, 3, 2]);
    assert_eq!(passes, 3);
    assert_eq!(engine.profile().host_bytes, 48);

    let mut next = 0;
    let mut sum = 0;
    let produce = |pair: &mut [u32]| pair.fill(std::mem::replace(&mut next, 10));
    engine.run_with(
        Io::new()
            .stream_from_fn(&source, produce)
            .stream_to_fn(&sink, |pair| sum += pair[0]),
    )?;
    assert_eq!(sum, 1 + 11 + 11);
    assert_says(
        engine.run_with(Io::new().stream_from(&source, &[1, 2])),
        &["`sink`", "no data"],
    );
    assert_says(
        engine.run_with(Io::new().stream_from(&source, &[1, 2, 3])),
        &["`source`", "12 bytes"],
    );
    Ok(())
}

#[test]
fn programs_share_variables_and_forks_do_not() -> Result<()> {
    let mut graph = Graph::new(Target::mk2());
    let zero = counting(&mut graph, "zero", 1, 0)?;
    let state = graph.variable_on("state", [1], 1)?;
    let next = graph.variable_on("next", [1], 2)?;
    let advance = sequence([
        shift(&mut graph, "advance", 0, &state, &next)?.into(),
        Program::copy(&next, &state),
    ]);
    let reset = Program::copy(&zero, &state);
    let print = Program::print("state", &state);
    let mut engine = graph.compile_with([reset, advance.into(), print], &strict())?;

    let mut text = Vec::new();
    for program in [0, 1, 1, 2, 1, 2] {
        engine.run_with(Io::new().program(program).print_to(&mut text))?;
    }
    assert_eq!(text, b"state: [2]\nstate: [3]\n");
    assert_says(
        engine.fork()?.run_with(Io::new().program(2)),
        &["`state`[0]", "undefined"],
    );
    assert_says(engine.run_with(Io::new().program(3)), &["no program 3"]);
    Ok(())
}

codelet! {
    struct Saturates { answer: OutputScalar<Bool> }
}

impl Codelet for Saturates {
    fn compute<S: Simd>(_: S, cx: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        *v.answer = (cx.float_behaviour().half_overflow == HalfOverflow::Saturate).into();
        Ok(())
    }

    fn cycles(_: Sizes<'_, Self>, _: &Target) -> u64 {
        2
    }
}

#[test]
fn floating_point_behaviour_is_saved_and_restored() -> Result<()> {
    let mut graph = Graph::new(Target::mk2());
    let saved = graph.variable_on("saved", [], 0)?;
    let answers = graph.variable_on("answers", [4], 0)?;
    let mut prog = Sequence::new();
    let changes = [
        sequence([]),
        sequence([
            Program::set_half_overflow(HalfOverflow::Saturate),
            Program::set_stochastic_rounding(true),
        ]),
        sequence([
            Program::save_float_behaviour(&saved),
            Program::set_float_behaviour(FloatBehaviour::default()),
        ]),
        sequence([Program::restore_float_behaviour(&saved)]),
    ];
    for (i, change) in changes.into_iter().enumerate() {
        let ask = graph.compute_set("ask");
        let vertex = Saturates {
            answer: answers.index(i)?,
        };
        graph.add_vertex(ask, 0, vertex)?;
        prog.add(change).add(ask);
    }
    let answers = graph.host_read("answers", &answers)?;
    let mut engine = graph.compile(prog)?;
    for _ in 0..2 {
        engine.run()?;
        assert_eq!(
            engine.read(&answers)?,
            [false, true, false, true].map(Bool::from)
        );
    }
    Ok(())
}
