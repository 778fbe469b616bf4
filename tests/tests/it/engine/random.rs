//! Random graphs, on the fast engine, in strict mode, and on a naive interpreter.

use std::collections::BTreeSet;

use poplar_sim::prelude::*;
use poplar_sim::{CompileError, Error, Profile, Progress, Result};
use proptest::prelude::*;
use tests::device::{Device, devices, seeded};

use super::generator::{Generator, MixPlaces, Place, Twin, addresses, flat};
use super::naive::load;

/// Runs a random graph three times, so that variables carry over, and compares after each run.
fn compare(Device { target, options }: Device, seed: u64) -> Result<Profile> {
    let mut generator = Generator::new(target, seed);
    let mut statements: Vec<Twin> = (0..8).map(|_| generator.statement(0)).collect();
    let digest = generator.variable();
    statements.push(generator.compute(&digest, u32::MAX));
    let Twin { program, naive } = Twin::sequence(statements);
    let observed = [
        ("digest", digest),
        ("carried", generator.defined[0].clone()),
        ("view", generator.source()),
    ];

    let mut graph = generator.graph;
    let write = graph.host_write("input", &generator.input.tensor)?;
    let mut reads = Vec::new();
    for (name, place) in &observed {
        reads.push(graph.host_read(name, &place.tensor)?);
    }
    let mut engine = graph.compile_with([program], &options)?;

    let mut memory = generator.memory;
    for lends_outputs in [true, false, true] {
        let input = load(&memory, &addresses(&generator.input));
        let mut found = observed
            .each_ref()
            .map(|(_, place)| vec![0; place.array.len()]);
        let mut watchdog =
            |progress: Progress| assert!(progress.iterations < 100_000, "a loop does not end");
        let mut io = Io::new().input(&write, &input).on_progress(&mut watchdog);
        if lends_outputs {
            for (read, found) in reads.iter().zip(&mut found) {
                io = io.output(read, found);
            }
            engine.run_with(io)?;
        } else {
            engine.run_with(io)?;
            for (read, found) in reads.iter().zip(&mut found) {
                *found = engine.read(read)?;
            }
        }

        naive.run(&mut memory);
        for (found, (name, place)) in found.into_iter().zip(&observed) {
            assert_eq!(found, load(&memory, &addresses(place)), "{name}");
        }
        // The next run has another input.
        memory[0] += 1;
    }
    Ok(engine.profile())
}

/// A view of few elements, so that four of them do not always meet.
fn small_view(generator: &mut Generator) -> Place {
    let mut place = generator.any_defined();
    for _ in 0..3 {
        place = generator.view_of(place, |_| true);
    }

    let len = place.array.len();
    let start = generator.rng.random_range(0..=len);
    if len < 9 {
        place
    } else {
        flat(&place, start..len.min(start + 3))
    }
}

/// Whether some element is written, and also read or written again.
fn races(places: &MixPlaces) -> bool {
    let read = [addresses(&places.vector), addresses(&places.list)].concat();
    let written = [addresses(&places.sums), addresses(&places.outputs)].concat();
    let distinct: BTreeSet<u32> = written.iter().copied().collect();
    distinct.len() < written.len() || read.iter().any(|at| distinct.contains(at))
}

fn is_race(error: &Error) -> bool {
    use CompileError::{ReadWriteRace, WriteRace};
    let Error::Compile(error) = error else {
        return false;
    };
    matches!(**error, WriteRace { .. } | ReadWriteRace { .. })
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn the_engine_and_strict_mode_agree_with_a_naive_interpreter(device in devices(), seed: u64) {
        let mut fast = device.clone();
        fast.options.strict = false;
        prop_assert_eq!(compare(fast, seed)?, compare(device.strict(), seed)?);
    }

    #[test]
    fn a_compute_set_compiles_unless_it_races(seed: u64) {
        let mut generator = Generator::new(Target::mk2().with_tiles(3)?, seed);
        let places = MixPlaces {
            vector: small_view(&mut generator),
            list: small_view(&mut generator),
            sums: small_view(&mut generator),
            outputs: small_view(&mut generator),
        };
        let races = races(&places);

        let step = generator.execute(vec![places], 2);
        match generator.graph.compile(step.program) {
            Ok(_) => prop_assert!(!races),
            Err(error) => prop_assert!(races && is_race(&error), "{}", error),
        }
    }
}
