//! Nothing that safe code does can corrupt the engine.

use poplar_sim::codelet::{Binder, Connector, Field, Fields};
use poplar_sim::prelude::*;
use poplar_sim::{HostRead, HostWrite, Result};

use super::{Shift, assert_says, counting};

codelet! {
    /// Doubles its input, but returns an error on 1 and panics on 2.
    struct Fussy { input: InputScalar<u32>, output: OutputScalar<u32> }
}

impl Codelet for Fussy {
    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        assert!(v.input != 2, "two is too many");
        *v.output = if v.input == 1 {
            "one".parse()?
        } else {
            2 * v.input
        };
        Ok(())
    }

    /// Large, so that the engine shares the step among its threads.
    fn cycles(_: Sizes<'_, Self>, _: &Target) -> u64 {
        u64::MAX
    }
}

const TILES: usize = 64;

fn fussy(threads: usize) -> Result<(Engine, HostWrite<u32>, HostRead<u32>)> {
    let mut graph = Graph::new(Target::mk2());
    let input = graph.variable_on("input", [TILES], 0)?;
    let output = graph.variable_on("output", [TILES], 0)?;
    let step = graph.compute_set("fuss");
    for tile in 0..TILES {
        let vertex = Fussy {
            input: input.index(tile)?,
            output: output.index(tile)?,
        };
        graph.add_vertex(step, tile, vertex)?;
    }
    let write = graph.host_write("input", &input)?;
    let read = graph.host_read("output", &output)?;

    let options = Options {
        threads,
        ..Options::default()
    };
    let engine = graph.compile_with([Program::repeat(3, step)], &options)?;
    Ok((engine, write, read))
}

#[test]
fn the_lowest_failure_is_reported_and_the_engine_runs_again() -> Result<()> {
    for threads in 1..=4 {
        let (mut engine, write, read) = fussy(threads)?;
        let mut data = [5; TILES];
        data[9] = 2;
        data[50] = 1;
        assert_says(
            engine.run_with(Io::new().input(&write, &data)),
            &["two is too many", "Fussy on tile 9", "`fuss`"],
        );
        assert_eq!(engine.helper_threads(), threads - 1);
        assert_says(engine.read(&read), &["no run has finished"]);
        data[9] = 5;
        let error = engine.run_with(Io::new().input(&write, &data)).unwrap_err();
        assert!(error.fault::<std::num::ParseIntError>().is_some());
        assert!(error.to_string().contains("tile 50"));

        engine.run_with(Io::new().input(&write, &[5; TILES]))?;
        assert_eq!(engine.read(&read)?, [10; TILES]);
    }
    Ok(())
}

#[test]
fn engines_on_several_threads_do_not_disturb_each_other() -> Result<()> {
    let (engine, write, read) = fussy(3)?;
    std::thread::scope(|scope| {
        for thread in 1..=4 {
            let mut engine = engine.fork().unwrap();
            scope.spawn(move || {
                for value in (0..50).map(|run| 1000 * thread + run) {
                    let mut doubled = [0; TILES];
                    let input = [value; TILES];
                    let io = Io::new().input(&write, &input).output(&read, &mut doubled);
                    engine.run_with(io).unwrap();
                    assert_eq!(doubled, [2 * value; TILES]);
                }
            });
        }
    });
    Ok(())
}

#[test]
fn a_wrong_buffer_or_another_graphs_handle_is_an_error() -> Result<()> {
    let (mut engine, write, read) = fussy(1)?;
    let (_, foreign_write, foreign_read) = fussy(1)?;

    assert_says(
        engine.write(&write, &[0; TILES - 1]),
        &["`input`", "[64]", "252 bytes"],
    );
    assert_says(
        engine.write_array(&write, ndarray::Array2::zeros([8, 8]).view()),
        &["`input`", "shape [8, 8]"],
    );
    assert_says(
        engine.run_with(
            Io::new()
                .input(&write, &[0; TILES])
                .output(&read, &mut [0; TILES + 1]),
        ),
        &["`output`"],
    );
    assert_says(
        engine.run_with(
            Io::new()
                .input(&write, &[0; TILES])
                .input(&write, &[0; TILES]),
        ),
        &["twice"],
    );
    assert_says(
        engine.write(&foreign_write, &[0; TILES]),
        &["another graph"],
    );
    assert_says(engine.read(&foreign_read), &["another graph"]);
    Ok(())
}

#[test]
fn another_graphs_parts_are_errors() -> Result<()> {
    let mut other = Graph::new(Target::mk2());
    counting(&mut other, "padding", 1, 0)?;
    let foreign = counting(&mut other, "foreign", 1, 0)?;
    let foreign_step = other.compute_set("foreign");
    let function = other.function(Sequence::new());
    let stream = other.input_stream::<u32>("stream", 1)?;
    for case in 0..8 {
        let mut graph = Graph::new(Target::mk2());
        let own = counting(&mut graph, "own", 1, 0)?;
        let step = graph.compute_set("own");
        let vertex = |from: &Tensor<u32>| Shift {
            from: from.clone(),
            to: own.clone(),
            add: 0,
        };
        assert_says(
            graph.add_vertex(step, 0, vertex(&foreign)),
            &["`from`", "another graph"],
        );
        assert_says(
            graph.add_vertex(foreign_step, 0, vertex(&own)),
            &["another graph"],
        );
        assert_says(graph.map_to_tile(&foreign, 0), &["another graph"]);
        assert_says(graph.clone_like("clone", &foreign), &["another graph"]);
        assert_says(graph.host_read("foreign", &foreign), &["another graph"]);
        let programs = [
            foreign_step.into(),
            Program::copy(&foreign, &own),
            Program::copy(&own, &foreign),
            Program::call(&function),
            Program::receive(&stream, &own),
            Program::print("", &foreign),
            Program::write_undef(&foreign),
            Program::abort_if(&foreign, ""),
        ];
        assert_says(graph.compile(programs[case].clone()), &["another graph"]);
    }
    Ok(())
}

/// Connects some `u32` inputs, and then asks for two fields of kind `F`.
struct Liar<F>(Vec<Tensor<u32>>, std::marker::PhantomData<F>);

impl<F: Field<State = ()> + 'static> Fields for Liar<F> {
    const NAME: &'static str = "Liar";
    const FIELDS: &'static [&'static str] = &[];
    type View<'a> = [F::View<'a>; 2];
    type Sizes<'a> = ();
    type State = ();

    fn sizes(&self) {}

    fn connect(self, connector: &mut Connector<'_>) -> Result<()> {
        self.0
            .into_iter()
            .try_for_each(|input| Input::<u32>::connect(input, connector))
    }

    fn bind<'a>(state: &'a (), mut binder: Binder<'a>) -> Self::View<'a> {
        [F::bind(state, &mut binder), F::bind(state, &mut binder)]
    }
}

impl<F: Field<State = ()> + 'static> Codelet for Liar<F> {
    fn compute<S: Simd>(_: S, _: &mut Context, _: View<'_, Self>) -> Result<(), Fault> {
        Ok(())
    }

    fn cycles(_: (), _: &Target) -> u64 {
        1
    }
}

#[test]
fn a_codelet_that_lies_about_its_fields_only_fails() -> Result<()> {
    fn run<F: Field<State = ()> + 'static>(inputs: usize) -> Result<()> {
        let mut graph = Graph::new(Target::mk2());
        let x = counting(&mut graph, "x", 3, 0)?;
        let step = graph.compute_set("lie");
        graph.add_vertex(
            step,
            0,
            Liar::<F>(vec![x; inputs], std::marker::PhantomData),
        )?;
        graph.compile(step)?.run()
    }
    run::<Input<u32>>(2)?;
    for outcome in [
        run::<Input<u32>>(1),
        run::<Output<u32>>(2),
        run::<Input<u64>>(2),
        run::<InputList<u32>>(2),
    ] {
        assert_says(
            outcome,
            &["other fields than it connected", "Liar on tile 0"],
        );
    }
    Ok(())
}
