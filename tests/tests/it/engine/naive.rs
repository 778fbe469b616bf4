//! An interpreter over one flat memory, which knows nothing of tiles, liveness or strides, and the
//! one codelet that it shares with the engine.

use poplar_sim::prelude::*;

/// Depends on every input and on their order. `sums` and `outputs` are the written fields.
fn mix<'a>(
    inputs: impl Iterator<Item = u32>,
    sums: impl Iterator<Item = &'a mut u32>,
    outputs: &mut [u32],
    modulus: u32,
) {
    let mut state = inputs.fold(1u32, |state, input| {
        state.rotate_left(5).wrapping_mul(0x9E37_79B9) ^ input
    });
    for sum in sums {
        *sum = sum.wrapping_add(state);
        state = state.wrapping_mul(31) ^ *sum;
    }
    for output in outputs {
        state = state.wrapping_mul(0x0101_0101).wrapping_add(7);
        *output = (state >> 8) % modulus;
    }
}

codelet! {
    pub(super) struct Mix {
        vector: Input<u32>,
        list: InputList<u32>,
        sums: InOutList<u32>,
        outputs: Output<u32>,
        modulus: Param<u32>,
    }
}

impl Codelet for Mix {
    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let inputs = v.vector.iter().chain(v.list.iter().flatten()).copied();
        let sums = v.sums.into_iter().flatten();
        mix(inputs, sums, v.outputs, v.modulus);
        Ok(())
    }

    /// Large, so that the engine shares these tiny steps among its threads.
    fn cycles(_: Sizes<'_, Self>, _: &Target) -> u64 {
        1_000_000
    }
}

/// Positions in the interpreter's memory.
pub(super) type Addresses = Vec<u32>;

/// A vertex of [`Mix`], with its vector and its list as one list of inputs.
#[derive(Clone)]
pub(super) struct NaiveVertex {
    pub(super) inputs: Addresses,
    pub(super) sums: Addresses,
    pub(super) outputs: Addresses,
    pub(super) modulus: u32,
}

#[derive(Clone)]
pub(super) enum Naive {
    Copy {
        from: Addresses,
        to: Addresses,
    },
    Execute(Vec<NaiveVertex>),
    Sequence(Vec<Naive>),
    Repeat(usize, Box<Naive>),
    While {
        condition: Box<Naive>,
        predicate: u32,
        body: Box<Naive>,
    },
    /// Runs the case at the control's value, or else the last.
    Switch {
        control: u32,
        cases: Vec<Naive>,
    },
}

pub(super) fn load(memory: &[u32], addresses: &Addresses) -> Vec<u32> {
    addresses.iter().map(|&at| memory[at as usize]).collect()
}

fn store(memory: &mut [u32], addresses: &Addresses, values: Vec<u32>) {
    for (&at, value) in addresses.iter().zip(values) {
        memory[at as usize] = value;
    }
}

impl NaiveVertex {
    /// Reads memory as it was before the compute set.
    fn run(&self, before: &[u32], memory: &mut [u32]) {
        let inputs = load(before, &self.inputs).into_iter();
        let mut sums = load(before, &self.sums);
        let mut outputs = vec![0; self.outputs.len()];
        mix(inputs, sums.iter_mut(), &mut outputs, self.modulus);

        store(memory, &self.sums, sums);
        store(memory, &self.outputs, outputs);
    }
}

impl Naive {
    pub(super) fn run(&self, memory: &mut [u32]) {
        match self {
            Self::Copy { from, to } => store(memory, to, load(memory, from)),
            Self::Execute(vertices) => {
                let before = memory.to_vec();
                for vertex in vertices {
                    vertex.run(&before, memory);
                }
            }
            Self::Sequence(steps) => steps.iter().for_each(|step| step.run(memory)),
            Self::Repeat(count, body) => (0..*count).for_each(|_| body.run(memory)),
            Self::While {
                condition,
                predicate,
                body,
            } => {
                condition.run(memory);
                while memory[*predicate as usize] != 0 {
                    body.run(memory);
                    condition.run(memory);
                }
            }
            Self::Switch { control, cases } => {
                let value = memory[*control as usize] as usize;
                cases[value.min(cases.len() - 1)].run(memory);
            }
        }
    }
}
