//! What strict mode catches.

use poplar_sim::Result;
use poplar_sim::prelude::*;

use super::{assert_says, counting, sequence, shift, strict};

#[derive(Clone, Copy)]
enum Habit {
    Tidy,
    SkipsAnElement,
    AddsToItsOutput,
    ReadsItsScratch,
    DisregardsAnElement,
}

codelet! {
    struct Sloppy { out: Output<u32>, spare: Scratch<u32>, habit: Param<Habit> }
}

impl Codelet for Sloppy {
    fn compute<S: Simd>(_: S, cx: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        // Both poisons are values that a kernel may really write.
        v.out[..2].copy_from_slice(&[0, u32::MAX]);
        match v.habit {
            Habit::Tidy => v.out[2] = 7,
            Habit::SkipsAnElement => {}
            Habit::AddsToItsOutput => v.out[2] = v.out[2].wrapping_add(7),
            Habit::ReadsItsScratch => v.out[2] = v.spare[0] / 2,
            Habit::DisregardsAnElement => cx.disregard(&mut v.out[2..]),
        }
        Ok(())
    }

    fn cycles(_: Sizes<'_, Self>, _: &Target) -> u64 {
        4
    }
}

#[test]
fn a_kernel_must_write_its_outputs_and_not_read_them() -> Result<()> {
    let run = |habit| {
        let mut graph = Graph::new(Target::mk2());
        let out = graph.variable_on("result", [3], 0)?;
        let step = graph.compute_set("step");
        let vertex = Sloppy {
            out,
            spare: 1,
            habit,
        };
        graph.add_vertex(step, 5, vertex)?;
        graph.compile_with([step], &strict())?.run()
    };
    let place = [
        "element 2",
        "`out`",
        "vertex 0 of `step`",
        "Sloppy on tile 5",
    ];
    assert_says(
        run(Habit::SkipsAnElement),
        &[&place[..], &["unwritten"]].concat(),
    );
    assert_says(
        run(Habit::AddsToItsOutput),
        &[&place[..], &["undefined memory"]].concat(),
    );
    assert_says(
        run(Habit::ReadsItsScratch),
        &[&place[..], &["undefined memory"]].concat(),
    );
    run(Habit::DisregardsAnElement)?;
    run(Habit::Tidy)
}

#[test]
fn an_undefined_element_is_followed_through_copies_to_its_reader() -> Result<()> {
    for reader in 0..4 {
        let mut graph = Graph::new(Target::mk2());
        let seed = counting(&mut graph, "seed", 3, 0)?;
        let half = graph.variable_on("half", [4], 1)?;
        let moved = graph.variable_on("moved", [4], 2)?;
        let sink = graph.variable_on("sink", [1], 3)?;
        let (read, phrases): (Program, &[&str]) = match reader {
            0 => (
                shift(&mut graph, "reader", 3, &moved.reverse(0)?, &sink)?.into(),
                &["element 3 of field `from`", "`moved`[0]", "tile 3"],
            ),
            1 => (
                Program::print("title", &moved),
                &["`title` reads `moved`[0]"],
            ),
            2 => (Program::abort_if(&moved.index(0)?, ""), &["`moved`[0]"]),
            _ => (
                sequence([
                    Program::write_undef(&seed.slice(1..2)?),
                    Program::print("title", &seed),
                ])
                .into(),
                &["`seed`[1]"],
            ),
        };
        let prog = sequence([
            Program::copy(&seed, &half.slice(0..3)?),
            Program::copy(&half.reverse(0)?, &moved),
            read,
        ]);
        assert_says(
            graph.compile_with([prog], &strict())?.run(),
            &[phrases, &["undefined"]].concat(),
        );
    }
    Ok(())
}

#[test]
fn a_variable_that_was_wholly_defined_is_checked_again_once_it_is_not() -> Result<()> {
    for is_copied_in in [false, true] {
        let mut graph = Graph::new(Target::mk2());
        let table = counting(&mut graph, "table", 4, 0)?;
        let half = graph.variable_on("half", [2], 0)?;
        let sink = graph.variable_on("sink", [1], 0)?;
        let read = shift(&mut graph, "reader", 0, &table, &sink)?;

        let spoilt = table.slice(2..3)?;
        let spoil = match is_copied_in {
            true => sequence([
                Program::copy(&table.slice(0..1)?, &half.slice(0..1)?),
                Program::copy(&half, &table.slice(1..3)?),
            ]),
            false => sequence([Program::write_undef(&spoilt)]),
        };
        let prog = sequence([Program::repeat(9, read), spoil.into(), read.into()]);
        let outcome = graph
            .compile_with([prog], &strict())
            .and_then(|mut engine| engine.run());
        assert_says(outcome, &["element 2 of field `from`", "undefined"]);
    }
    Ok(())
}

#[test]
fn an_undefined_read_names_the_writer_that_was_left_out() -> Result<()> {
    let run = |writes_half: bool, is_copied: bool| {
        let mut graph = Graph::new(Target::mk2());
        let seed = counting(&mut graph, "seed", 1, 0)?;
        let data = graph.variable_on("data", [4], 1)?;
        let moved = graph.variable_on("moved", [4], 2)?;
        let front = shift(&mut graph, "front", 1, &seed, &data.slice(0..2)?)?;
        shift(&mut graph, "back", 1, &seed, &data.slice(2..4)?)?;

        let mut prog = Sequence::new();
        if writes_half {
            prog.add(front);
        }
        if is_copied {
            prog.add(Program::copy(&data, &moved));
            prog.add(Program::print("title", &moved));
        } else {
            prog.add(shift(&mut graph, "reader", 2, &data, &moved)?);
        }
        graph.compile_with([prog], &strict())?.run()
    };

    let never_added = "would write `data`, but was never added to the program";
    assert_says(
        run(false, false),
        &["before anything writes it", "`front`", never_added],
    );
    assert_says(
        run(true, false),
        &["element 2 of field `from`", "`back`", never_added],
    );
    assert_says(run(true, true), &["`moved`[2]", "`back`", never_added]);
    Ok(())
}

#[test]
fn a_gathered_input_names_the_element_that_it_came_from() -> Result<()> {
    let mut graph = Graph::new(Target::mk2());
    let own = counting(&mut graph, "own", 3, 0)?;
    let grid = graph.variable_on::<u32>("grid", [3, 5], 1)?;
    let sink = graph.variable_on("sink", [1], 0)?;
    let with_halo = Tensor::concat(&[own.clone(), grid.index_axis(1, 4)?], 0)?;

    let prog = sequence([
        Program::copy(&own, &grid.index(0)?.slice(2..5)?),
        shift(&mut graph, "reader", 0, &with_halo, &sink)?.into(),
    ]);
    assert_says(
        graph.compile_with([prog], &strict())?.run(),
        &["element 4 of field `from`, from `grid`[1, 4], is undefined"],
    );
    Ok(())
}
