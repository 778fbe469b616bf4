//! Mistakes surface at compile time, in the user's own names.

use poplar_sim::Result;
use poplar_sim::limits::MAX_NESTING;
use poplar_sim::prelude::*;

use super::{Shift, assert_says, counting, sequence, shift};

fn graph() -> Graph {
    Graph::new(Target::mk2())
}

#[test]
fn an_unmapped_element() -> Result<()> {
    let mut graph = graph();
    let from = counting(&mut graph, "from", 8, 0)?;
    let to = graph.scope("layer").variable::<u32>("to", [8])?;
    graph.map_to_tile(&to.slices(0, [0..3, 5..8])?, 1)?;
    assert_says(graph.regions(&to), &["`layer/to`[3]", "no tile"]);
    assert_says(
        graph.compile(Program::copy(&from, &to)),
        &["`layer/to`[3..5]", "no tile"],
    );
    Ok(())
}

#[test]
fn races_name_both_vertices() -> Result<()> {
    for (reads, phrases) in [
        (false, ["both write `x`[3]", "`to` of vertex 1"]),
        (true, ["writes `x`[3]", "`from` of vertex 1"]),
    ] {
        let mut graph = graph();
        let x = counting(&mut graph, "x", 8, 0)?;
        let y = counting(&mut graph, "y", 8, 0)?;
        let step = shift(&mut graph, "step", 4, &y.slice(0..1)?, &x.slice(0..4)?)?;
        let contested = x.slice(3..6)?;
        let other = y.slice(5..8)?;
        let (from, to) = if reads {
            (contested, other)
        } else {
            (other, contested)
        };
        graph.add_vertex(step, 9, Shift { from, to, add: 0 })?;
        assert_says(
            graph.compile(step),
            &[
                &phrases[..],
                &["`step`", "Shift on tile 4", "Shift on tile 9"],
            ]
            .concat(),
        );
    }
    Ok(())
}

#[test]
fn writes_to_constants_and_aliases() -> Result<()> {
    let mut graph = graph();
    let x = counting(&mut graph, "x", 2, 0)?;
    let one = graph.scalar_constant("one", 1u32, 0)?;
    assert_eq!(graph.constant_value(&one.broadcast_to([3, 2])?), Some(1));
    assert_says(
        graph.host_write("x", &x.broadcast(2, 0)?),
        &["`x`", "repeats"],
    );
    assert_says(graph.set_initial_value(&one, &[2]), &["`one`", "constant"]);
    let step = shift(&mut graph, "step", 0, &x, &one)?;
    assert_says(graph.compile(step), &["`step`", "constant `one`"]);
    Ok(())
}

#[test]
fn only_a_certain_read_of_an_unwritten_variable_is_refused() -> Result<()> {
    /// Arranges a write, a read and a `write_undef` of `x`, given a flag to branch on.
    type Build = fn(Program, Program, Program, &Tensor<u32>) -> Program;
    let cases: [(Build, bool); 6] = [
        (|write, read, _, _| sequence([write, read]).into(), true),
        (|write, read, _, _| sequence([read, write]).into(), false),
        (
            |write, read, _, _| Program::repeat(2, sequence([read, write])),
            false,
        ),
        (
            |write, read, _, _| sequence([Program::repeat(0, write), read]).into(),
            false,
        ),
        (
            |write, read, undefine, _| sequence([write, undefine, read]).into(),
            false,
        ),
        (
            |write, read, _, flag| {
                sequence([Program::if_else(flag, write, Sequence::new()), read]).into()
            },
            true,
        ),
    ];
    for (build, compiles) in cases {
        let mut graph = graph();
        let flag = counting(&mut graph, "flag", 1, 0)?;
        let x = graph.variable_on("x", [1], 0)?;
        let write = Program::copy(&flag, &x);
        let read = shift(&mut graph, "reader", 0, &x, &flag)?.into();
        let compiled = graph.compile(build(write, read, Program::write_undef(&x), &flag));
        if compiles {
            drop(compiled?)
        } else {
            assert_says(compiled, &["`reader` reads `x` before"])
        }
    }
    Ok(())
}

#[test]
fn malformed_steps() -> Result<()> {
    type Build = fn(&Tensor<u32>) -> Result<Program>;
    let cases: [(Build, &str); 6] = [
        (
            |x| Ok(Program::copy(&x.slice(0..1)?, &x.slice(1..3)?)),
            "does not fit",
        ),
        (
            |x| Ok(Program::copy(&x.reinterpret_as(DType::F32)?, x)),
            "float32",
        ),
        (|x| Ok(Program::abort_if(x, "stop")), "one bool or integer"),
        (
            |x| {
                Ok(Program::abort_if(
                    &x.index(0)?.reinterpret::<f32>()?,
                    "stop",
                ))
            },
            "one bool or integer",
        ),
        (
            |x| {
                Ok(Program::switch(
                    &x.index(0)?,
                    [5, 5].map(|case| (case, Program::abort(""))),
                    Sequence::new(),
                ))
            },
            "value 5",
        ),
        (
            |_| Ok((0..100_000).fold(Program::abort(""), |body, _| Program::repeat(1, body))),
            "nesting",
        ),
    ];
    for (build, phrase) in cases {
        let mut graph = graph();
        let x = counting(&mut graph, "x", 4, 0)?;
        assert_says(graph.compile(build(&x)?), &[phrase]);
    }
    Ok(())
}

#[test]
fn nesting_is_limited_where_the_limit_says() {
    let nested = |levels| {
        (0..levels).fold(Sequence::new(), |body, _| {
            sequence([Program::repeat(1, body)])
        })
    };
    assert!(graph().compile(nested(MAX_NESTING)).is_ok());
    assert_says(graph().compile(nested(MAX_NESTING + 1)), &["nesting"]);
}

#[test]
fn a_virtual_graph_confines_placement() -> Result<()> {
    let mut graph = graph();
    let outside = counting(&mut graph, "outside", 1, 0)?;
    let x = {
        let mut odd = graph.on_tiles((1..20).step_by(2))?;
        let mut inner = odd.on_tiles(4..6)?;
        assert_eq!(inner.target().num_tiles(), 2);
        assert_says(
            inner.regions(&outside),
            &["`outside`", "outside this virtual graph"],
        );
        assert_says(inner.map_to_tile(&outside, 2), &["no tile 2"]);
        counting(&mut inner, "x", 1, 1)?
    };
    assert_eq!(graph.regions(&x)?[0].tile(), 11);
    assert_says(graph.on_tiles([3, 3]).map(drop), &["repeated"]);
    Ok(())
}

#[test]
fn an_initial_value_given_twice_does_not_stand_for_the_rest() -> Result<()> {
    let mut graph = graph();
    let x = graph.variable_on::<u32>("x", [4], 0)?;
    for _ in 0..2 {
        graph.set_initial_value(&x.slice(0..2)?, &[1, 2])?;
    }
    graph.host_write("rest", &x.slice(2..4)?)?;

    let mut engine = graph.compile(Program::print("x", &x))?;
    assert_says(engine.run(), &["`rest` has no data"]);
    Ok(())
}

codelet! {
    struct Pairwise { from: Input<u32>, to: Output<u32> }
}

impl Codelet for Pairwise {
    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        v.to.copy_from_slice(v.from);
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, _: &Target) -> u64 {
        assert_eq!(n.from, n.to, "the estimate sees only vertices that pass");
        1
    }

    fn check(n: Sizes<'_, Self>, _: &Target) -> Result<(), String> {
        match n.from == n.to {
            true => Ok(()),
            false => Err(format!("{} elements do not fill {}", n.from, n.to)),
        }
    }
}

#[test]
fn a_codelet_s_own_check_refuses_a_vertex_and_leaves_the_graph_sound() -> Result<()> {
    let mut graph = Graph::new(Target::mk2());
    let from = super::counting(&mut graph, "from", 4, 0)?;
    let to = graph.variable_on("to", [3], 0)?;
    let step = graph.scope("layer").compute_set("step");
    let vertex = |from| Pairwise {
        from,
        to: to.clone(),
    };

    assert_says(
        graph.add_vertex(step, 7, vertex(from.clone())),
        &[
            "Pairwise in `layer/step` on tile 7",
            "4 elements do not fill 3",
        ],
    );
    graph.add_vertex(step, 7, vertex(from.slice(1..4)?))?;
    let to = graph.host_read("to", &to)?;
    let mut engine = graph.compile(step)?;
    engine.run()?;
    assert_eq!(engine.read(&to)?, [1, 2, 3]);
    Ok(())
}

#[test]
fn a_result_whose_writer_was_left_out() -> Result<()> {
    let mut graph = graph();
    let x = counting(&mut graph, "x", 4, 0)?;
    let y = graph.variable_on("y", [4], 0)?;
    shift(&mut graph, "step", 0, &x, &y)?;
    graph.host_read("result", &y)?;
    assert_says(
        graph.compile(Sequence::new()),
        &[
            "the host reads `y` through the handle `result`",
            "`step`",
            "never added",
        ],
    );
    Ok(())
}
