//! Turns the values of a kernel into steps, and gives each value a place.
//!
//! An unused value is not computed, and one that is the same for every element only for the first block.
//! Invariant: no step, and no chain of steps, writes a place that it also reads.

use std::collections::HashMap;

use poplar_sim::DType;

use super::chain::{Link, MAX_LINKS};
use super::kernel::{Op, Place, Source, Step};

/// The most values that keep a register from block to block. Any more are computed again for each block.
const MAX_HOISTED: usize = 16;

/// A value, as an operation on earlier values. Values are numbered by their position.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Definition {
    pub op: Op,
    pub dtype: DType,
    pub operands: Vec<usize>,
}

/// The steps for the first block alone, and then those for every block, which leave `results` in the outputs.
pub(super) fn schedule(
    definitions: &[Definition],
    results: &[(usize, DType)],
) -> (Vec<Step>, Vec<Step>) {
    let mut uses = vec![0; definitions.len()];
    for &(id, _) in results {
        uses[id] += 1;
    }
    for (id, definition) in definitions.iter().enumerate().rev() {
        if uses[id] > 0 {
            definition
                .operands
                .iter()
                .for_each(|&operand| uses[operand] += 1);
        }
    }
    let places = vec![Place::None; definitions.len()];
    let mut scheduler = Scheduler {
        definitions,
        uses,
        places,
        ..Scheduler::default()
    };
    let prologue = scheduler.prologue();
    (prologue, scheduler.body(results))
}

#[derive(Default)]
struct Scheduler<'a> {
    definitions: &'a [Definition],
    /// How many reads of each value are still to come.
    uses: Vec<usize>,
    places: Vec<Place>,
    steps: Vec<Step>,
    /// The position of the step that starts the latest chain.
    chain_start: usize,
    registers: usize,
    free: Vec<u16>,
    /// Registers that are free once the latest chain ends.
    held_by_chain: Vec<u16>,
}

impl Scheduler<'_> {
    fn prologue(&mut self) -> Vec<Step> {
        for (id, definition) in self.definitions.iter().enumerate() {
            let uniform = match definition.op {
                Op::Read(source) => matches!(source, Source::Scalar(_)),
                // Stochastic rounding differs from element to element.
                Op::Narrow => false,
                _ => definition
                    .operands
                    .iter()
                    .all(|&operand| self.places[operand] != Place::None),
            };
            if uniform && self.uses[id] > 0 && self.steps.len() < MAX_HOISTED {
                // A use that never comes keeps the register from being freed.
                self.uses[id] += 1;
                self.emit(id, None);
            }
        }
        std::mem::take(&mut self.steps)
    }

    fn body(mut self, results: &[(usize, DType)]) -> Vec<Step> {
        let output = |k: usize| Place::Output {
            index: short(k),
            size: results[k].1.size() as u8,
        };
        let numbered = results.iter().enumerate();
        let written_directly: HashMap<_, _> = numbered
            .clone()
            .filter(|&(_, &(id, _))| self.uses[id] == 1)
            .map(|(k, &(id, _))| (id, output(k)))
            .collect();

        let is_pending = |&id: &usize| self.uses[id] > 0 && self.places[id] == Place::None;
        let mut pending: Vec<_> = (0..self.uses.len()).filter(is_pending).collect();
        // What the outputs hold is saved before any is written.
        pending.sort_by_key(|&id| !matches!(self.definitions[id].op, Op::Read(Source::Output(_))));
        for id in pending {
            let Definition { op, dtype, .. } = self.definitions[id];
            match op {
                Op::Read(Source::Input(index)) => {
                    self.places[id] = Place::Input {
                        index,
                        size: dtype.size() as u8,
                    }
                }
                Op::Read(Source::Output(_)) => self.emit(id, None),
                _ => self.emit(id, written_directly.get(&id).copied()),
            }
        }

        for (k, &(id, dtype)) in numbered.filter(|&(k, &(id, _))| self.places[id] != output(k)) {
            let operands = [self.places[id], Place::None, Place::None];
            self.steps.push(Step {
                op: Op::Copy,
                dtype,
                operands,
                result: output(k),
                links: 0,
            });
        }
        self.steps
    }

    /// Adds the step that computes a value, into `output` or else into a register.
    fn emit(&mut self, id: usize, output: Option<Place>) {
        let &Definition {
            op,
            dtype,
            ref operands,
        } = &self.definitions[id];
        let running = self.running_operand(id);
        if running.is_some() {
            self.steps[self.chain_start].links += 1;
        } else {
            self.chain_start = self.steps.len();
            self.free.append(&mut self.held_by_chain);
        }

        let result = output.unwrap_or_else(|| Place::Register {
            index: self.allocate(),
            size: op.result_size(dtype),
        });
        self.places[id] = result;
        let links = u8::from(running.is_none() && is_link(op, dtype));
        let mut step = Step {
            op,
            dtype,
            operands: [Place::None; 3],
            result,
            links,
        };
        for (slot, &operand) in step.operands.iter_mut().zip(operands) {
            *slot = self.places[operand];
            self.uses[operand] -= 1;
            if let (0, Place::Register { index, .. }) = (self.uses[operand], *slot) {
                if running == Some(operand) {
                    &mut self.free
                } else {
                    &mut self.held_by_chain
                }
                .push(index);
            }
        }
        self.steps.push(step);
    }

    /// The operand through which a value continues the latest chain, if it can.
    fn running_operand(&self, id: usize) -> Option<usize> {
        let (last, next) = (self.steps.last()?, &self.definitions[id]);
        let has_room = self.steps.len() - self.chain_start < MAX_LINKS;
        let feeds_only_this =
            |&operand: &usize| self.places[operand] == last.result && self.uses[operand] == 1;
        let running = next.operands.iter().copied().find(feeds_only_this)?;
        (has_room && is_link(last.op, last.dtype) && is_link(next.op, next.dtype))
            .then_some(running)
    }

    fn allocate(&mut self) -> u16 {
        self.free.pop().unwrap_or_else(|| {
            self.registers += 1;
            short(self.registers - 1)
        })
    }
}

fn is_link(op: Op, dtype: DType) -> bool {
    dtype.is_float() && Link::new(op, false).is_some()
}

fn short(index: usize) -> u16 {
    index
        .try_into()
        .expect("a kernel has fewer than 65,536 registers and outputs")
}
