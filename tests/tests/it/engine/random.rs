//! Random graphs, on the fast engine, in strict mode, and on a naive interpreter.
//!
//! Each statement is built twice: as a program over views, and as a [`Naive`] over lists of addresses.

use std::collections::BTreeSet;

use ndarray::ArrayD;
use poplar_sim::prelude::*;
use poplar_sim::{CompileError, Error, Progress, Result};
use proptest::prelude::*;
use rand::prelude::*;
use tests::device::{Device, devices, seeded};
use tests::views::{Pair, random_mapping};

use super::naive::{Addresses, Mix, Naive};

type Statement = (Program, Naive);

fn in_sequence(statements: impl IntoIterator<Item = Statement>) -> Statement {
    let (programs, naive): (Vec<_>, Vec<_>) = statements.into_iter().unzip();
    (Sequence::from_iter(programs).into(), Naive::Sequence(naive))
}

/// A view whose "values" are its elements' addresses.
type Place = Pair<u32>;

fn addresses(place: &Place) -> Addresses {
    place.array.iter().copied().collect()
}

fn flat(place: &Place, range: std::ops::Range<usize>) -> Place {
    let array = ArrayD::from_shape_vec(vec![range.len()], addresses(place)[range.clone()].to_vec())
        .unwrap();
    Place {
        tensor: place.tensor.flatten().slice(range).unwrap(),
        array,
    }
}

fn copy(from: &Place, to: &Place) -> Statement {
    (
        Program::copy(&from.tensor, &to.tensor),
        Naive::Copy(addresses(from), addresses(to)),
    )
}

struct Generator {
    graph: Graph,
    rng: SmallRng,
    memory: Vec<u32>,
    /// The variables that are certain to be defined here.
    defined: Vec<Place>,
    /// One that is read and never written.
    input: Place,
}

fn declare(
    graph: &mut Graph,
    memory: &mut Vec<u32>,
    shape: Vec<usize>,
    rng: &mut SmallRng,
) -> Place {
    let tensor = graph
        .variable::<u32>(&format!("v{}", memory.len()), &shape)
        .unwrap();
    random_mapping(graph, &tensor, rng).unwrap();
    let array = ArrayD::from_shape_vec(shape, (memory.len() as u32..).take(tensor.len()).collect())
        .unwrap();
    memory.extend((0..tensor.len()).map(|_| rng.random::<u32>()));
    Place { tensor, array }
}

impl Generator {
    fn new(target: Target, seed: u64) -> Self {
        let (mut graph, mut rng, mut memory) = (
            Graph::new(target),
            SmallRng::seed_from_u64(seed),
            Vec::new(),
        );
        let input = declare(&mut graph, &mut memory, vec![3, 4], &mut rng);
        let mut generator = Self {
            graph,
            rng,
            memory,
            defined: Vec::new(),
            input,
        };
        for _ in 0..2 {
            let place = generator.variable();
            generator
                .graph
                .set_initial_value(&place.tensor, &generator.values(&place))
                .unwrap();
            generator.defined.push(place);
        }
        generator
    }

    fn values(&self, place: &Place) -> Vec<u32> {
        place
            .array
            .iter()
            .map(|&at| self.memory[at as usize])
            .collect()
    }

    /// Few sizes, so that one variable often takes another's memory.
    fn variable(&mut self) -> Place {
        let shape = (0..self.rng.random_range(1..4))
            .map(|_| *[1, 2, 3, 4, 4, 6].choose(&mut self.rng).unwrap())
            .collect();
        declare(&mut self.graph, &mut self.memory, shape, &mut self.rng)
    }

    fn view_of(&mut self, place: Place, acceptable: impl Fn(&Place) -> bool) -> Place {
        (0..self.rng.random_range(0..4)).fold(place, |place, _| {
            Some(place.clone().random_view(&mut self.rng))
                .filter(&acceptable)
                .unwrap_or(place)
        })
    }

    fn any_defined(&mut self) -> Place {
        self.defined.choose(&mut self.rng).unwrap().clone()
    }

    fn source(&mut self) -> Place {
        let place = if self.rng.random_ratio(1, 5) {
            self.input.clone()
        } else {
            self.any_defined()
        };
        self.view_of(place, |place| !place.array.is_empty())
    }

    fn source_of_len(&mut self, len: usize) -> Place {
        let mut joined = None::<Place>;
        while joined
            .as_ref()
            .is_none_or(|joined| joined.array.len() < len)
        {
            let next = self.source();
            let next = flat(&next, 0..next.array.len());
            joined = Some(joined.map_or(next.clone(), |joined| joined.concat(&next, 0)));
        }
        flat(&joined.unwrap(), 0..len)
    }

    fn writeable(&mut self, place: Place, whole: bool) -> Place {
        let len = place.array.len();
        self.view_of(place, |place| {
            !place.tensor.contains_aliases() && (!whole || place.array.len() == len)
        })
    }

    /// Vertices with these `[vector, list, sums, outputs]`, on random tiles.
    fn execute(&mut self, vertices: Vec<[Place; 4]>, modulus: u32) -> Statement {
        let step = self.graph.compute_set("mix");
        let naive = vertices.into_iter().map(|[vector, list, sums, outputs]| {
            let naive = (
                [addresses(&vector), addresses(&list)].concat(),
                addresses(&sums),
                addresses(&outputs),
                modulus,
            );
            let (list, sums) = (
                TensorList::rows(&list.tensor),
                TensorList::rows(&sums.tensor),
            );
            let tile = self.rng.random_range(0..self.graph.target().num_tiles());
            self.graph
                .add_vertex(
                    step,
                    tile,
                    Mix {
                        vector: vector.tensor,
                        list,
                        sums,
                        outputs: outputs.tensor,
                        modulus,
                    },
                )
                .unwrap();
            naive
        });
        let naive = Naive::Execute(naive.collect());
        (step.into(), naive)
    }

    /// Writes all of a place from other variables, in one compute set.
    fn compute(&mut self, to: &Place, modulus: u32) -> Statement {
        let (len, shared) = (to.array.len(), self.source());
        let cut = self.rng.random_range(0..=len);
        let vertices = [0..cut, cut..len].map(|part| {
            [
                shared.clone(),
                self.source(),
                flat(to, 0..0),
                flat(to, part),
            ]
        });
        self.execute(vertices.into(), modulus)
    }

    /// Vertices that read, update and write disjoint parts of one variable.
    fn update(&mut self) -> Statement {
        let place = self.any_defined();
        let place = self.writeable(place, false);
        let mut cuts: Vec<usize> = (0..10)
            .map(|_| self.rng.random_range(0..=place.array.len()))
            .collect();
        cuts.sort_unstable();
        let parts: Vec<Place> = cuts
            .windows(2)
            .map(|pair| flat(&place, pair[0]..pair[1]))
            .collect();
        let vertex = |own: &[Place]| {
            let list = self.view_of(self.input.clone(), |_| true);
            [
                own[0].clone(),
                list,
                self.writeable(own[1].clone(), false),
                own[2].clone(),
            ]
        };
        let vertices = parts.chunks(3).map(vertex).collect();
        self.execute(vertices, u32::MAX)
    }

    fn define(&mut self) -> Statement {
        // Sometimes an old variable starts a second life.
        let reborn = self.defined.len() > 2 && self.rng.random_ratio(1, 3);
        let variable = if reborn {
            self.defined
                .swap_remove(self.rng.random_range(2..self.defined.len()))
        } else {
            self.variable()
        };
        let (to, len) = (self.writeable(variable.clone(), true), variable.array.len());
        let statement = match self.rng.random_range(0..3) {
            0 => copy(&self.source_of_len(len), &to),
            1 => self.compute(&to, u32::MAX),
            _ => {
                let undefine = (
                    Program::write_undef(&variable.tensor),
                    Naive::Sequence(Vec::new()),
                );
                let pieces = [
                    copy(&self.source_of_len(len / 2), &flat(&to, 0..len / 2)),
                    self.compute(&flat(&to, len / 2..len), u32::MAX),
                ];
                in_sequence(
                    self.rng
                        .random_ratio(3, 4)
                        .then_some(undefine)
                        .into_iter()
                        .chain(pieces),
                )
            }
        };
        self.defined.push(variable);
        statement
    }

    /// What a block defines is forgotten after it, since it may not run.
    fn block(&mut self, depth: usize) -> Statement {
        let outer = self.defined.clone();
        let count = self.rng.random_range(1..4);
        let block = in_sequence(
            (0..count)
                .map(|_| self.statement(depth + 1))
                .collect::<Vec<_>>(),
        );
        self.defined = outer;
        block
    }

    fn scalar(&mut self) -> Place {
        declare(&mut self.graph, &mut self.memory, vec![1], &mut self.rng)
    }

    fn statement(&mut self, depth: usize) -> Statement {
        match self.rng.random_range(0..if depth < 3 { 13 } else { 9 }) {
            0..4 => self.define(),
            4..7 => {
                let to = self.any_defined();
                let to = self.writeable(to, false);
                copy(&self.source_of_len(to.array.len()), &to)
            }
            7..9 => self.update(),
            9 => {
                let (count, (program, naive)) = (self.rng.random_range(0..4), self.block(depth));
                (
                    Program::repeat(count, program),
                    Naive::Repeat(count, Box::new(naive)),
                )
            }
            10 => {
                let (program, naive) = self.block(depth);
                let call = (Program::call(&self.graph.function(program)), naive);
                in_sequence([call.clone(), self.update(), call])
            }
            11 => {
                let control = self.scalar();
                let choose = self.compute(&control, 4);
                let (mut cases, naive): (Vec<_>, Vec<_>) = (0..self.rng.random_range(2..4))
                    .map(|_| self.block(depth))
                    .unzip();
                let default = cases.pop().unwrap();
                in_sequence([
                    choose,
                    (
                        Program::switch(&control.tensor, (0..).zip(cases), default),
                        Naive::Switch(addresses(&control)[0], naive),
                    ),
                ])
            }
            _ => self.repeat_while(depth),
        }
    }

    /// The condition shifts a queue of flags, by a copy that overlaps itself.
    fn repeat_while(&mut self, depth: usize) -> Statement {
        let [flags, queue] =
            [(); 2].map(|()| declare(&mut self.graph, &mut self.memory, vec![4], &mut self.rng));
        let passes = self.rng.random_range(0..3);
        addresses(&flags)
            .into_iter()
            .zip(0..)
            .for_each(|(at, i)| self.memory[at as usize] = u32::from(i <= passes));
        self.graph
            .set_initial_value(&flags.tensor, &self.values(&flags))
            .unwrap();
        let (condition, body, front) = (
            copy(&flat(&queue, 1..4), &flat(&queue, 0..3)),
            self.block(depth),
            flat(&queue, 0..1),
        );
        let naive = Naive::While(
            Box::new(condition.1),
            addresses(&front)[0],
            Box::new(body.1),
        );
        in_sequence([
            copy(&flags, &queue),
            (
                Program::repeat_while_true(condition.0, &front.tensor, body.0),
                naive,
            ),
        ])
    }
}

/// Runs a random graph three times, so that variables carry over, and compares after each run.
fn compare(Device { target, options }: Device, seed: u64) -> Result<poplar_sim::Profile> {
    let mut generator = Generator::new(target, seed);
    let mut statements: Vec<_> = (0..8).map(|_| generator.statement(0)).collect();
    let digest = generator.variable();
    statements.push(generator.compute(&digest, u32::MAX));
    let observed = [digest, generator.defined[0].clone(), generator.source()];
    let (program, naive) = in_sequence(statements);

    let Generator {
        mut graph,
        mut memory,
        input,
        ..
    } = generator;
    let write = graph.host_write("input", &input.tensor)?;
    let reads = ["digest", "carried", "view"]
        .into_iter()
        .zip(&observed)
        .map(|(name, place)| graph.host_read(name, &place.tensor));
    let reads = reads.collect::<Result<Vec<_>>>()?;
    let mut engine = graph.compile_with([program], &options)?;
    for run in 0..3 {
        let data = memory[..input.array.len()].to_vec();
        let mut found = observed.each_ref().map(|place| vec![0; place.array.len()]);
        let mut watchdog =
            |progress: Progress| assert!(progress.iterations < 100_000, "a loop does not end");
        let io = Io::new().input(&write, &data).on_progress(&mut watchdog);
        if run == 1 {
            engine.run_with(io)?;
            found = [
                engine.read(&reads[0])?,
                engine.read(&reads[1])?,
                engine.read(&reads[2])?,
            ];
        } else {
            engine.run_with(
                reads
                    .iter()
                    .zip(&mut found)
                    .fold(io, |io, (read, found)| io.output(read, found)),
            )?;
        }
        naive.run(&mut memory);
        for (found, place) in found.into_iter().zip(&observed) {
            assert!(
                found
                    .into_iter()
                    .eq(place.array.iter().map(|&at| memory[at as usize]))
            );
        }
        memory[0] += 1;
    }
    Ok(engine.profile())
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn the_engine_and_strict_mode_agree_with_a_naive_interpreter(device in devices(), seed: u64) {
        let fast = Device { options: Options { strict: false, ..device.options.clone() }, ..device.clone() };
        prop_assert_eq!(compare(fast, seed)?, compare(device.strict(), seed)?);
    }

    #[test]
    fn a_compute_set_compiles_unless_it_races(seed: u64) {
        let mut generator = Generator::new(Target::mk2().with_tiles(3)?, seed);
        let mut small_view = || {
            let place = generator.any_defined();
            let place = (0..3).fold(place, |place, _| generator.view_of(place, |_| true));
            let start = generator.rng.random_range(0..=place.array.len());
            if place.array.len() < 9 { place } else { flat(&place, start..place.array.len().min(start + 3)) }
        };
        let fields = [(); 4].map(|()| small_view());
        let written = [addresses(&fields[2]), addresses(&fields[3])].concat();
        let distinct: BTreeSet<u32> = written.iter().copied().collect();
        let races = distinct.len() < written.len()
            || fields[..2].iter().flat_map(addresses).any(|at| distinct.contains(&at));
        let (program, _) = generator.execute(vec![fields], 2);
        match generator.graph.compile(program) {
            Err(Error::Compile(error)) => {
                let is_race =
                    matches!(*error, CompileError::WriteRace { .. } | CompileError::ReadWriteRace { .. });
                prop_assert!(races && is_race);
            }
            other => prop_assert!(other.is_ok() && !races),
        }
    }
}
