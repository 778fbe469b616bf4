//! An interpreter over one flat memory, which knows nothing of tiles, liveness or strides, and the one
//! codelet that it shares with the engine.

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
        mix(
            v.vector.iter().chain(v.list.iter().flatten()).copied(),
            v.sums.into_iter().flatten(),
            v.outputs,
            v.modulus,
        );
        Ok(())
    }

    /// Large, so that the engine shares these tiny steps among its threads.
    fn cycles(_: Sizes<'_, Self>, _: &Target) -> u64 {
        1_000_000
    }
}

pub(super) type Addresses = Vec<u32>;

#[derive(Clone)]
pub(super) enum Naive {
    Copy(Addresses, Addresses),
    /// Each vertex's inputs, sums, outputs and modulus.
    Execute(Vec<(Addresses, Addresses, Addresses, u32)>),
    Sequence(Vec<Naive>),
    Repeat(usize, Box<Naive>),
    While(Box<Naive>, u32, Box<Naive>),
    Switch(u32, Vec<Naive>),
}

impl Naive {
    pub(super) fn run(&self, memory: &mut Vec<u32>) {
        let load = |memory: &[u32], addresses: &Addresses| {
            addresses
                .iter()
                .map(|&at| memory[at as usize])
                .collect::<Vec<_>>()
        };
        let store = |memory: &mut [u32], addresses: &Addresses, values: Vec<u32>| {
            addresses
                .iter()
                .zip(values)
                .for_each(|(&at, value)| memory[at as usize] = value);
        };
        match self {
            Self::Copy(from, to) => {
                let values = load(memory, from);
                store(memory, to, values);
            }
            Self::Execute(vertices) => {
                let before = memory.clone();
                for (inputs, sums, outputs, modulus) in vertices {
                    let (mut new_sums, mut new_outputs) =
                        (load(&before, sums), vec![0; outputs.len()]);
                    mix(
                        load(&before, inputs).into_iter(),
                        new_sums.iter_mut(),
                        &mut new_outputs,
                        *modulus,
                    );
                    store(memory, sums, new_sums);
                    store(memory, outputs, new_outputs);
                }
            }
            Self::Sequence(steps) => steps.iter().for_each(|step| step.run(memory)),
            Self::Repeat(count, body) => (0..*count).for_each(|_| body.run(memory)),
            Self::While(condition, predicate, body) => {
                condition.run(memory);
                while memory[*predicate as usize] != 0 {
                    body.run(memory);
                    condition.run(memory);
                }
            }
            Self::Switch(control, cases) => {
                cases[(memory[*control as usize] as usize).min(cases.len() - 1)].run(memory)
            }
        }
    }
}
