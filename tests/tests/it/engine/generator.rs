//! Makes random programs, with overlapping copies, scattered fields and nested control flow.
//!
//! Each statement is built twice: as a [`Program`] over views, and as a [`Naive`] over lists of
//! addresses. The generator keeps track of what is defined, so no program reads an undefined value.

use std::ops::Range;

use ndarray::ArrayD;
use poplar_sim::prelude::*;
use rand::prelude::*;
use tests::views::{Pair, random_mapping};

use super::naive::{Addresses, Mix, Naive, NaiveVertex, load};

/// The levels of control flow inside one another.
const MAX_DEPTH: usize = 3;
/// The first variables have initial values, and are never written afresh.
const PRESET_VARIABLES: usize = 2;

/// One statement, for the engine and for the naive interpreter.
#[derive(Clone)]
pub(super) struct Twin {
    pub(super) program: Program,
    pub(super) naive: Naive,
}

impl Twin {
    pub(super) fn sequence(statements: impl IntoIterator<Item = Self>) -> Self {
        let mut programs = Sequence::new();
        let mut naive = Vec::new();
        for statement in statements {
            programs.add(statement.program);
            naive.push(statement.naive);
        }
        Self {
            program: programs.into(),
            naive: Naive::Sequence(naive),
        }
    }

    fn copy(from: &Place, to: &Place) -> Self {
        Self {
            program: Program::copy(&from.tensor, &to.tensor),
            naive: Naive::Copy {
                from: addresses(from),
                to: addresses(to),
            },
        }
    }
}

/// A view whose "values" are its elements' addresses.
pub(super) type Place = Pair<u32>;

pub(super) fn addresses(place: &Place) -> Addresses {
    place.array.iter().copied().collect()
}

/// A range of a place's elements, in row-major order.
pub(super) fn flat(place: &Place, range: Range<usize>) -> Place {
    let kept = addresses(place)[range.clone()].to_vec();
    Place {
        array: ArrayD::from_shape_vec(vec![kept.len()], kept).unwrap(),
        tensor: place.tensor.flatten().slice(range).unwrap(),
    }
}

/// What the fields of a [`Mix`] are connected to.
pub(super) struct MixPlaces {
    pub(super) vector: Place,
    pub(super) list: Place,
    pub(super) sums: Place,
    pub(super) outputs: Place,
}

pub(super) struct Generator {
    pub(super) graph: Graph,
    pub(super) rng: SmallRng,
    /// The naive interpreter's memory, as it is before the first run.
    pub(super) memory: Vec<u32>,
    /// The variables that are certain to be defined here.
    pub(super) defined: Vec<Place>,
    /// One that is read and never written. It comes first in memory.
    pub(super) input: Place,
}

/// A variable on random tiles, with room in the naive memory.
fn declare(graph: &mut Graph, memory: &mut Vec<u32>, shape: &[usize], rng: &mut SmallRng) -> Place {
    let name = format!("v{}", memory.len());
    let tensor = graph.variable::<u32>(&name, shape).unwrap();
    random_mapping(graph, &tensor, rng).unwrap();

    let addresses = (memory.len() as u32..).take(tensor.len()).collect();
    let array = ArrayD::from_shape_vec(shape, addresses).unwrap();
    memory.extend((0..tensor.len()).map(|_| rng.random::<u32>()));
    Place { tensor, array }
}

/// Variables and views.
impl Generator {
    pub(super) fn new(target: Target, seed: u64) -> Self {
        let mut graph = Graph::new(target);
        let mut rng = SmallRng::seed_from_u64(seed);
        let mut memory = Vec::new();
        let input = declare(&mut graph, &mut memory, &[3, 4], &mut rng);
        let mut generator = Self {
            graph,
            rng,
            memory,
            defined: Vec::new(),
            input,
        };

        for _ in 0..PRESET_VARIABLES {
            let place = generator.variable();
            generator.preset(&place);
            generator.defined.push(place);
        }
        generator
    }

    /// Gives a variable the initial value that it has in the naive memory.
    fn preset(&mut self, place: &Place) {
        let values = load(&self.memory, &addresses(place));
        let graph = &mut self.graph;
        graph.set_initial_value(&place.tensor, &values).unwrap();
    }

    fn declare(&mut self, shape: &[usize]) -> Place {
        declare(&mut self.graph, &mut self.memory, shape, &mut self.rng)
    }

    /// Few sizes, so that one variable often takes another's memory.
    pub(super) fn variable(&mut self) -> Place {
        let rank = self.rng.random_range(1..4);
        let size = |_| *[1, 2, 3, 4, 4, 6].choose(&mut self.rng).unwrap();
        let shape: Vec<usize> = (0..rank).map(size).collect();
        self.declare(&shape)
    }

    /// A few random views of a place, one after another, each of them acceptable.
    pub(super) fn view_of(&mut self, mut place: Place, accept: impl Fn(&Place) -> bool) -> Place {
        for _ in 0..self.rng.random_range(0..4) {
            let view = place.clone().random_view(&mut self.rng);
            if accept(&view) {
                place = view;
            }
        }
        place
    }

    pub(super) fn any_defined(&mut self) -> Place {
        self.defined.choose(&mut self.rng).unwrap().clone()
    }

    /// Some elements that can be read.
    pub(super) fn source(&mut self) -> Place {
        let place = if self.rng.random_ratio(1, 5) {
            self.input.clone()
        } else {
            self.any_defined()
        };
        self.view_of(place, |view| !view.array.is_empty())
    }

    fn source_of_len(&mut self, len: usize) -> Place {
        let mut flat_source = || {
            let source = self.source();
            flat(&source, 0..source.array.len())
        };
        let mut joined = flat_source();
        while joined.array.len() < len {
            joined = joined.concat(&flat_source(), 0);
        }
        flat(&joined, 0..len)
    }

    /// A view of a place that can be written.
    fn writeable_part(&mut self, place: Place) -> Place {
        self.view_of(place, |view| !view.tensor.contains_aliases())
    }

    /// A view that shows each element of a place once.
    fn rearranged(&mut self, place: Place) -> Place {
        let len = place.array.len();
        self.view_of(place, |view| {
            !view.tensor.contains_aliases() && view.array.len() == len
        })
    }
}

/// Statements.
impl Generator {
    pub(super) fn statement(&mut self, depth: usize) -> Twin {
        let kinds = if depth < MAX_DEPTH { 13 } else { 9 };
        match self.rng.random_range(0..kinds) {
            0..4 => self.define(),
            4..7 => self.overwrite(),
            7..9 => self.update(),
            9 => self.repeat(depth),
            10 => self.call_twice(depth),
            11 => self.switch(depth),
            _ => self.repeat_while(depth),
        }
    }

    /// A compute set of vertices on random tiles.
    pub(super) fn execute(&mut self, vertices: Vec<MixPlaces>, modulus: u32) -> Twin {
        let step = self.graph.compute_set("mix");
        let mut naive = Vec::new();
        for places in vertices {
            naive.push(NaiveVertex {
                inputs: [addresses(&places.vector), addresses(&places.list)].concat(),
                sums: addresses(&places.sums),
                outputs: addresses(&places.outputs),
                modulus,
            });

            let vertex = Mix {
                vector: places.vector.tensor,
                list: TensorList::rows(&places.list.tensor),
                sums: TensorList::rows(&places.sums.tensor),
                outputs: places.outputs.tensor,
                modulus,
            };
            let tile = self.rng.random_range(0..self.graph.target().num_tiles());
            self.graph.add_vertex(step, tile, vertex).unwrap();
        }
        Twin {
            program: step.into(),
            naive: Naive::Execute(naive),
        }
    }

    /// Writes all of a place from other variables, in one compute set.
    pub(super) fn compute(&mut self, to: &Place, modulus: u32) -> Twin {
        let len = to.array.len();
        let shared = self.source();
        let cut = self.rng.random_range(0..=len);
        let vertices = [0..cut, cut..len].map(|part| MixPlaces {
            vector: shared.clone(),
            list: self.source(),
            sums: flat(to, 0..0),
            outputs: flat(to, part),
        });
        self.execute(vertices.into(), modulus)
    }

    /// Vertices that read, update and write disjoint parts of one variable.
    fn update(&mut self) -> Twin {
        let place = self.any_defined();
        let place = self.writeable_part(place);
        let cut = |_| self.rng.random_range(0..=place.array.len());
        let mut cuts: Vec<usize> = (0..10).map(cut).collect();
        cuts.sort_unstable();
        let part = |ends: &[usize]| flat(&place, ends[0]..ends[1]);
        let parts: Vec<Place> = cuts.windows(2).map(part).collect();

        let vertex = |own: &[Place]| MixPlaces {
            vector: own[0].clone(),
            list: self.view_of(self.input.clone(), |_| true),
            sums: self.writeable_part(own[1].clone()),
            outputs: own[2].clone(),
        };
        let vertices = parts.chunks(3).map(vertex).collect();
        self.execute(vertices, u32::MAX)
    }

    /// A copy into part of a defined variable, which may overlap its own source.
    fn overwrite(&mut self) -> Twin {
        let variable = self.any_defined();
        let to = self.writeable_part(variable);
        Twin::copy(&self.source_of_len(to.array.len()), &to)
    }

    /// Writes all of a variable: a new one, or sometimes an old one that starts a second life.
    fn define(&mut self) -> Twin {
        let is_reborn = self.defined.len() > PRESET_VARIABLES && self.rng.random_ratio(1, 3);
        let variable = if is_reborn {
            let old = self.rng.random_range(PRESET_VARIABLES..self.defined.len());
            self.defined.swap_remove(old)
        } else {
            self.variable()
        };

        let to = self.rearranged(variable.clone());
        let statement = match self.rng.random_range(0..3) {
            0 => Twin::copy(&self.source_of_len(to.array.len()), &to),
            1 => self.compute(&to, u32::MAX),
            _ => self.fill_in_halves(&variable, &to),
        };
        self.defined.push(variable);
        statement
    }

    /// Two steps that together write a variable, most often after a `write_undef`.
    fn fill_in_halves(&mut self, variable: &Place, to: &Place) -> Twin {
        let len = to.array.len();
        let mut steps = vec![
            Twin::copy(&self.source_of_len(len / 2), &flat(to, 0..len / 2)),
            self.compute(&flat(to, len / 2..len), u32::MAX),
        ];
        if self.rng.random_ratio(3, 4) {
            let undefine = Twin {
                program: Program::write_undef(&variable.tensor),
                naive: Naive::Sequence(Vec::new()),
            };
            steps.insert(0, undefine);
        }
        Twin::sequence(steps)
    }

    /// A few statements. What they define is forgotten after them, since they may not run.
    fn block(&mut self, depth: usize) -> Twin {
        let outer = self.defined.clone();
        let count = self.rng.random_range(1..4);
        let block = Twin::sequence((0..count).map(|_| self.statement(depth + 1)));
        self.defined = outer;
        block
    }

    fn repeat(&mut self, depth: usize) -> Twin {
        let count = self.rng.random_range(0..4);
        let body = self.block(depth);
        Twin {
            program: Program::repeat(count, body.program),
            naive: Naive::Repeat(count, Box::new(body.naive)),
        }
    }

    fn call_twice(&mut self, depth: usize) -> Twin {
        let body = self.block(depth);
        let call = Twin {
            program: Program::call(&self.graph.function(body.program)),
            naive: body.naive,
        };
        Twin::sequence([call.clone(), self.update(), call])
    }

    fn switch(&mut self, depth: usize) -> Twin {
        let control = self.declare(&[1]);
        let choose = self.compute(&control, 4);

        let mut programs = Vec::new();
        let mut cases = Vec::new();
        for _ in 0..self.rng.random_range(2..4) {
            let case = self.block(depth);
            programs.push(case.program);
            cases.push(case.naive);
        }
        let default = programs.pop().unwrap();
        let switch = Twin {
            program: Program::switch(&control.tensor, (0..).zip(programs), default),
            naive: Naive::Switch {
                control: addresses(&control)[0],
                cases,
            },
        };
        Twin::sequence([choose, switch])
    }

    /// The condition shifts a queue of flags, by a copy that overlaps itself.
    fn repeat_while(&mut self, depth: usize) -> Twin {
        let flags = self.declare(&[4]);
        let passes = self.rng.random_range(0..3);
        for (position, at) in addresses(&flags).into_iter().enumerate() {
            self.memory[at as usize] = u32::from(position <= passes);
        }
        self.preset(&flags);

        let queue = self.declare(&[4]);
        let front = flat(&queue, 0..1);
        let condition = Twin::copy(&flat(&queue, 1..4), &flat(&queue, 0..3));
        let body = self.block(depth);
        let repeat = Twin {
            program: Program::repeat_while_true(condition.program, &front.tensor, body.program),
            naive: Naive::While {
                condition: Box::new(condition.naive),
                predicate: addresses(&front)[0],
                body: Box::new(body.naive),
            },
        };
        Twin::sequence([Twin::copy(&flags, &queue), repeat])
    }
}
